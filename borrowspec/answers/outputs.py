"""The results of `analyze`, `design`, `audit` and `diff`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, KeysView
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from borrowspec.errors import Location, listing, refusal, suggestion
from borrowspec.kinds import AnyKind, kind_of
from borrowspec.kinds.kind import Choice
from borrowspec.loading.sources import load_checked
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.results.serialise import Json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from borrowspec.presentation.report.context import AnyContext

_POSTERIOR = "posterior"


def _copied(content: Any) -> Any:
    """A deep copy of JSON, several times as quick as the general one."""
    if isinstance(content, dict):
        return {key: _copied(value) for key, value in content.items()}
    return list(map(_copied, content)) if isinstance(content, list) else content


class Output(ABC):
    """The result of a command. `to_dict` is its JSON, and `output["results"]` reaches into that."""

    def __init__(self, result: Any) -> None:
        self._result = result

    def to_dict(self) -> Json:
        return worded_json(self._result)

    @cached_property
    def _content(self) -> Json:
        return self.to_dict()

    def __getitem__(self, key: str) -> Any:
        return _copied(self._content[key])

    def keys(self) -> KeysView[str]:
        return self._content.keys()

    def __iter__(self) -> Iterator[str]:
        return iter(self._content)

    def __repr__(self) -> str:
        return f"<borrowspec output with {listing(self._content, 'and')}>"

    def __getstate__(self) -> dict[str, Any]:
        """Without what can be had again."""
        return {name: value for name, value in vars(self).items() if name not in ("_content", "_kind")}

    @abstractmethod
    def _show(self) -> None:
        """Prints it as the command does."""

    def _repr_html_(self) -> str:
        from borrowspec.presentation.notebook.html import page

        return page(self._show)

    @abstractmethod
    def to_frame(self) -> Any:
        """A tidy pandas frame, with all the digits."""

    def plot(self) -> "Figure":
        raise refusal(Location("plot()"), "only the results of analyze() and design() have figures; see to_frame()")


class _OfModel(Output):
    """A result that is shown and drawn with its model's help. A copy loads that again when it first needs it."""

    def __init__(self, kind: AnyKind, result: Any) -> None:
        super().__init__(result)
        self._origin = kind.loaded.origin
        self._kind = kind

    @cached_property
    def _kind(self) -> AnyKind:
        return kind_of(load_checked(self._origin))

    def _context(self) -> "AnyContext":
        from borrowspec.presentation.report.options import Options

        return self._kind.context(Options())


class AnalysisOutput(_OfModel):
    """What `analyze` gives."""

    _SECTIONS = ("results", "model", "influence", "sensitivity")

    def __init__(self, kind: AnyKind, leave_out: bool) -> None:
        super().__init__(kind, kind.results)
        self._leave_out = leave_out

    def to_dict(self) -> Json:
        if self._result is None:
            return dict(_copied(self._content))
        return worded_json(self._result, self._leave_out)

    def __getstate__(self) -> dict[str, Any]:
        """With the JSON in place of the typed result, which would first have to leave out each study in turn."""
        return super().__getstate__() | {"_result": None, "_content": self._content}

    def _show(self) -> None:
        self._kind.show_analysis(everything=False)
        if self._leave_out:
            self._kind.show_left_out()

    def to_frame(self) -> Any:
        """A row for each model and scenario, and for each comparison or group."""
        from borrowspec.presentation.notebook.frames import analysis_frame

        return analysis_frame(self._content)

    def figures(self) -> dict[str, str]:
        """The caption of each figure that `plot` can draw, by its name."""
        from borrowspec.presentation.notebook.figures import captions

        return captions(self._context(), self._SECTIONS)

    def plot(
        self,
        figure: str | None = None,
        *,
        scenario: str | None = None,
        arm: str | None = None,
        comparison: str | None = None,
        group: str | None = None,
    ) -> "Figure":
        """One of the report's `figures`: by default the posterior, or without data the prior.

        `scenario` picks the data. `arm`, `comparison` or `group` picks one posterior, as in `Model.posterior`.
        """
        from borrowspec.presentation.notebook.figures import for_notebook, report_figure
        from borrowspec.presentation.report.figures.updates import one_update

        scenarios = list(self._kind.plan.main.scenarios)
        if scenario is not None and scenario not in scenarios:
            raise refusal(Location("scenario"), f"there is no scenario '{scenario}'; {suggestion(scenario, scenarios)}")
        choice = Choice(arm, comparison, group)
        if choice == Choice():
            sections = self._SECTIONS if scenario is None else self._SECTIONS[:1]
            context = replace(self._context(), scenario=scenario)
            return report_figure(context, sections, figure, [_POSTERIOR, "forest"] if scenarios else ["prior"])
        trial, index = self._kind.chosen(choice)
        if figure not in (None, _POSTERIOR) or not scenarios:
            message = "an arm, a comparison or a group picks the posterior after some data"
            raise refusal(Location("plot()"), f"{message}; for its prior, use model.prior_of(...).plot()")
        name = scenario or ("observed" if "observed" in scenarios else scenarios[0])
        return for_notebook(lambda: one_update(trial, self._kind.after_scenario(choice, name), index, choice.name))


class DesignOutput(_OfModel):
    """What `design` gives."""

    def __init__(self, kind: AnyKind) -> None:
        super().__init__(kind, kind.design_results)

    @property
    def _designed(self) -> AnyKind:
        """A copy's model is given the result, and so never computes it again."""
        self._kind.design_results = self._result
        return self._kind

    def _context(self) -> "AnyContext":
        return replace(super()._context(), operate=lambda: self._result, draws_few=True)

    def _show(self) -> None:
        self._designed.show_design()

    def to_frame(self) -> Any:
        """A row for each analysis and truth, with the columns of `design --csv`."""
        from borrowspec.presentation.notebook.frames import table_frame

        return table_frame(self._designed.points_table())

    def figures(self) -> dict[str, str]:
        """The caption of each figure that `plot` can draw, by its name."""
        from borrowspec.presentation.notebook.figures import captions

        return captions(self._context(), ["design"])

    def plot(self, figure: str | None = None) -> "Figure":
        """One of the report's `figures`: by default the probability of success against the truth."""
        from borrowspec.presentation.notebook.figures import report_figure

        return report_figure(self._context(), ["design"], figure, ["success", "counted", "estimation"])


class AuditOutput(Output):
    """What `audit` gives."""

    def _show(self) -> None:
        from borrowspec.presentation.terminal.audit import show_audit

        show_audit(self._result, everything=False)

    def to_frame(self) -> Any:
        """A row for each number that was recomputed or left unchecked, and for each claim."""
        from borrowspec.presentation.notebook.frames import audit_frame

        return audit_frame(self._content)


class DiffOutput(Output):
    """What `diff` gives."""

    def __init__(self, result: Any, old: str, new: str) -> None:
        """`old` and `new` name the two specs."""
        super().__init__(result)
        self._names = old, new

    def _show(self) -> None:
        from borrowspec.presentation.terminal.diff import show_amendment

        show_amendment(self._result, *map(Path, self._names))

    def to_frame(self) -> Any:
        """A row for each value that was compared."""
        from borrowspec.presentation.notebook.frames import diff_frame

        return diff_frame(self._content)
