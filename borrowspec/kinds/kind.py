"""What every kind of trial can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from borrowspec.expressions.environment import quiet
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.loading.data import GivenData
from borrowspec.loading.origins import Origin
from borrowspec.loading.sources import Loaded, load_checked

if TYPE_CHECKING:
    from borrowspec.graph.derivation import Derivation
    from borrowspec.presentation.report.context import AnyContext
    from borrowspec.presentation.report.options import Options
    from borrowspec.presentation.tables.table import Table

AnyTrial = TypeVar("AnyTrial", Trial, ProtocolTrial)
AnyAnalysis = TypeVar("AnyAnalysis")
AnyDesign = TypeVar("AnyDesign")


@dataclass(frozen=True)
class Choice:
    """The keywords by which a call names a part of the trial."""

    arm: str | None = None
    comparison: str | None = None
    group: str | None = None

    @property
    def name(self) -> str:
        return self.arm or self.comparison or self.group or ""


class Kind(ABC, Generic[AnyTrial, AnyAnalysis, AnyDesign]):
    """The trials of one loaded spec, and their results. Methods import late, so a command loads only what it needs."""

    def __init__(self, loaded: Loaded) -> None:
        self.loaded = loaded
        self.plan = loaded.plan
        self.main: AnyTrial = cast(AnyTrial, loaded.main)
        self.alternatives: dict[str, AnyTrial] = cast(dict[str, AnyTrial], loaded.alternatives)

    def __reduce__(self) -> tuple[Any, ...]:
        """Trials hold compiled formulas and large tables of nodes, so a copy is loaded from the same origin."""
        return _loaded_again, (type(self), self.loaded.origin)

    @property
    @abstractmethod
    def first(self) -> Trial:
        """The main model's only trial, or that of its first substudy."""

    @abstractmethod
    def _analyse(self) -> AnyAnalysis: ...

    @abstractmethod
    def _design(self) -> AnyDesign: ...

    @cached_property
    @quiet
    def results(self) -> AnyAnalysis:
        return self._analyse()

    @cached_property
    @quiet
    def design_results(self) -> AnyDesign:
        return self._design()

    @cached_property
    def derivation(self) -> "Derivation":
        from borrowspec.analysis.derivation import derivation_of, notation_of

        return derivation_of(self.main, notation_of([self.main, *self.alternatives.values()]))

    @abstractmethod
    def _context_class(self) -> "type[AnyContext]": ...

    def context(self, options: "Options") -> "AnyContext":
        """What the report's sections are built from."""
        return self._context_class()(
            self.plan,
            self.main,
            self.alternatives,
            options,
            analyse=lambda: self.results,
            operate=lambda: self.design_results,
            derive=lambda: self.derivation,
        )

    @abstractmethod
    def chosen(self, choice: Choice) -> tuple[Trial, int | None]:
        """The trial that holds what is asked for, and the index of the arm in it; None for the parameter."""

    @abstractmethod
    def after(self, choice: Choice, data: GivenData) -> Posteriors:
        """The posteriors of the chosen trial, after all these sets of data at once."""

    def after_scenario(self, choice: Choice, name: str) -> Posteriors:
        return self.chosen(choice)[0].scenario_posteriors[name]

    @abstractmethod
    def show_check(self, spec: Path) -> None:
        """Prints what `check` does, as the next two print what `analyze` and `design` do."""

    @abstractmethod
    def show_analysis(self, everything: bool) -> None: ...

    @abstractmethod
    def show_design(self) -> None: ...

    def show_left_out(self) -> None:
        """Prints what `analyze --leave-out` adds."""
        from borrowspec.presentation.terminal.left_out import show_left_out

        show_left_out(cast(Any, self.results).main, self.first)

    @abstractmethod
    def points_table(self) -> "Table":
        """Every point of the design."""


def _loaded_again(kind: type[Kind[Any, Any, Any]], origin: Origin) -> Kind[Any, Any, Any]:
    return kind(load_checked(origin))
