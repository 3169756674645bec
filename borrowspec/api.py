"""The public object."""

import copy
from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from borrowspec.errors import Location, listing, refusal
from borrowspec.expressions.environment import quiet
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.kinds import kind_of
from borrowspec.kinds.kind import Choice
from borrowspec.loading.sources import Loaded, Source, checked, document_of, load_checked, path_of
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.results.serialise import Json

if TYPE_CHECKING:
    from borrowspec.audit.findings import Findings
    from borrowspec.graph.derivation import Derivation


_LEAST_FINGERPRINT = 12
"""How many characters of a fingerprint identify a spec."""


def _optional_path(path: str | PathLike[str] | None) -> Path | None:
    return None if path is None else Path(path)


class Output:
    """The result of a command. `to_dict` is its JSON, and `output["results"]` reaches into that."""

    def __init__(self, result: object, in_full: bool = False) -> None:
        self._result, self._in_full = result, in_full

    def to_dict(self) -> Json:
        return worded_json(self._result, self._in_full)

    @cached_property
    def _content(self) -> Json:
        return self.to_dict()

    def __getitem__(self, key: str) -> Any:
        return copy.deepcopy(self._content[key])

    def __repr__(self) -> str:
        return f"<borrowspec output with {listing(self._content, 'and')}>"


class Model:
    """A checked spec, with real data if they were given. `load` makes one. It never reads its sources again."""

    def __init__(self, loaded: Loaded, spec_file: Path | None, data_file: Path | None) -> None:
        self._spec = loaded.spec
        self._spec_file = spec_file
        self._data_file = data_file
        self.plan = loaded.plan
        self.kind = kind_of(loaded)
        """Does whatever depends on the kind of trial."""
        self.protocol = loaded.main if isinstance(loaded.main, ProtocolTrial) else None
        """The main model, if the spec has several arms or has groups. There is then no `trial`."""
        self.alternatives = self.protocol_alternatives = self.kind.alternatives
        self.overrides = loaded.plan.overrides
        self.has_data = loaded.plan is not loaded.spec

    def __repr__(self) -> str:
        title = self.plan.main.title or ""
        return f"<borrowspec model {title!r}, fingerprint {self.fingerprint[:_LEAST_FINGERPRINT]}>"

    @property
    def trial(self) -> Trial:
        """The main model of one parameter or of two arms. What needs one is refused for any other spec."""
        if self.protocol:
            protocol = self.protocol.protocol
            raise refusal(protocol.at, f"this is not available for a trial with several {protocol.roster.kind}s")
        return self.kind.first

    @property
    def fingerprint(self) -> str:
        return self.plan.fingerprint

    @property
    def inputs(self) -> list[Path]:
        """Every file that was read, none of which any output may replace."""
        return [Path(file) for file in (self._spec_file, self._data_file, *self.plan.files) if file]

    def with_data(self, data: Source | None) -> "Model":
        """The same spec, with these real data as the result named `observed`."""
        if data is None:
            return self
        return Model(checked(self._spec, data), self._spec_file, path_of(data))

    @property
    def prior(self) -> Distribution:
        """With two arms, the induced prior of their contrast."""
        return self.prior_of(None)

    @property
    def derivation(self) -> "Derivation":
        """The named steps from the prior and the likelihood to the posterior."""
        return self.kind.derivation

    @quiet
    def prior_of(
        self, arm: str | None = None, *, comparison: str | None = None, group: str | None = None
    ) -> Distribution:
        """The prior of one arm's parameter, or else that of the parameter that is decided on.

        With several arms that is the contrast of one `comparison`, which is named by its arm. With groups, name
        the `group`.
        """
        return self.kind.prior(Choice(arm, comparison, group))

    @quiet
    def posterior(
        self, *, arm: str | None = None, comparison: str | None = None, group: str | None = None, **data: Any
    ) -> Distribution:
        """Over all the data at once. They are shaped like a scenario, with arrays for numbers."""
        return self.kind.posterior(Choice(arm, comparison, group), data)

    @property
    def results(self) -> Any:
        """What `analyze` gives, typed: an `AnalysisResult`, or with several arms or groups a `ProtocolAnalysis`."""
        return self.kind.results

    @property
    def design_results(self) -> Any:
        """What `design` gives, typed: a `DesignResult`, or with several arms or groups a `ProtocolDesign`."""
        return self.kind.design_results

    protocol_results, protocol_design_results = results, design_results

    def analyze(self, data: Source | None = None, *, leave_out: bool = False) -> Output:
        """The prior, and the results of each scenario and of any real data.

        `leave_out` adds each meta-analysis with each of its studies left out in turn.
        """
        return Output(self.with_data(data).results, leave_out)

    def design(self) -> Output:
        """The operating characteristics."""
        return Output(self.design_results)

    def audit(
        self, claims: Source | None = None, data: Source | None = None, *, seconds: float | None = None
    ) -> Output:
        """Proves the derivation, recomputes its numbers and judges claims. `seconds` limits the processor time."""
        return Output(self.with_data(data).findings(claims, seconds))

    @quiet
    def findings(self, claims: Source | None, seconds: float | None) -> "Findings":
        """What `audit` gives, as a typed result."""
        from borrowspec.audit.layers import audit, has_short_histories

        stated = None if claims is None else document_of(claims, "claims")

        def compute() -> tuple[Any, Json]:
            results = self.results
            design = {"design": self.design().to_dict()} if self.plan.main.design else {}
            return results, worded_json(results, has_short_histories(worded_json(results))) | design

        trials = [self.kind.main, *self.alternatives.values()]
        return audit(self.plan, trials, compute, stated, seconds)

    def report(
        self,
        path: str | PathLike[str],
        data: Source | None = None,
        *,
        sections: str | Iterable[str] | None = None,
        digits: int = 4,
        templates: str | PathLike[str] | None = None,
        tables: str | PathLike[str] | None = None,
        reference_doc: str | PathLike[str] | None = None,
        fonts: Iterable[str | PathLike[str]] = (),
        pandoc: str | PathLike[str] | None = None,
    ) -> Path:
        """Writes the plan, or with real data the results, in the format that the path's ending names.

        Data at a look get the short report for a monitoring committee, unless `sections` names others or is "all".
        """
        from borrowspec.presentation.report.options import Options, section_names
        from borrowspec.presentation.report.writing import write_report

        model = self.with_data(data)
        observed = model.plan.main.scenarios.get("observed")
        options = Options(
            section_names(sections, at_look=observed is not None and observed.look is not None),
            digits,
            _optional_path(templates),
            _optional_path(tables),
            _optional_path(reference_doc),
            tuple(map(Path, fonts)),
            _optional_path(pandoc),
        )
        write_report(Path(path), model.kind.context(options), model.inputs)
        return Path(path)

    @quiet
    def export(self, to: str, path: str | PathLike[str] | None = None, *, arm: str | None = None) -> str:
        """The analysis as a script in base R (`r`), or a prior as RBesT's JSON (`rbest`); saved, given a path."""
        from borrowspec.export.exporting import exported
        from borrowspec.output import write_whole

        text = exported(self.plan, self.kind.main, self.alternatives, to, arm, self.has_data)
        if path is not None:
            write_whole(Path(path), text.encode("ascii"), self.inputs)
        return text

    def diff(self, new: "Model") -> Output:
        """What changes from this spec to an amended one, in the model and in its numbers."""
        from borrowspec.presentation.amendments import amendment_of

        return Output(amendment_of(self, new))


def _require_fingerprint(model: Model, expect: str) -> None:
    """Refuses a spec whose fingerprint does not start as expected. Case and spaces do not count."""
    signed = "".join(expect.lower().split())
    if len(signed) < _LEAST_FINGERPRINT:
        advice = f"give at least the first {_LEAST_FINGERPRINT} characters of the fingerprint"
        raise refusal(Location(f"--expect {expect}"), advice)
    if not model.fingerprint.startswith(signed):
        change = f"the spec has changed: its fingerprint is {model.fingerprint}, not {signed}"
        raise refusal(model.plan.main.at, f"{change}; use the signed spec, or see what changed with 'borrowspec diff'")


def load(
    source: Source, *, data: Source | None = None, constants: Mapping[str, Any] | None = None, expect: str | None = None
) -> Model:
    """Reads and checks a spec, from a path or a dict.

    `data` are the real data, `constants` override the spec's, and `expect` is the fingerprint that it must have.
    """
    overrides = {name: str(value) for name, value in (constants or {}).items()}
    model = Model(load_checked(source, overrides, data), path_of(source), path_of(data))
    if expect is not None:
        _require_fingerprint(model, expect)
    return model
