"""What every kind of trial can do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from borrowspec.errors import refusal
from borrowspec.expressions.environment import quiet
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.loading.sources import Loaded

if TYPE_CHECKING:
    from borrowspec.graph.derivation import Derivation
    from borrowspec.presentation.report.context import AnyContext
    from borrowspec.presentation.report.options import Options

AnyTrial = TypeVar("AnyTrial", Trial, ProtocolTrial)
AnyAnalysis = TypeVar("AnyAnalysis")
AnyDesign = TypeVar("AnyDesign")


@dataclass(frozen=True)
class Choice:
    """The keywords by which a call names a part of the trial."""

    arm: str | None = None
    comparison: str | None = None
    group: str | None = None


class Kind(ABC, Generic[AnyTrial, AnyAnalysis, AnyDesign]):
    """The trials of one loaded spec, and their results. Methods import late, so a command loads only what it needs."""

    def __init__(self, loaded: Loaded) -> None:
        self.loaded = loaded
        self.plan = loaded.plan
        self.main: AnyTrial = cast(AnyTrial, loaded.main)
        self.alternatives: dict[str, AnyTrial] = cast(dict[str, AnyTrial], loaded.alternatives)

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

    def prior(self, choice: Choice) -> Distribution:
        trial, index = self.chosen(choice)
        if index is None:
            arms = trial.arms
            if trial.prior is not None:
                return Distribution(trial.prior, extent=trial.extent)
        else:
            arms, prior = [trial.arms[index]], trial.arm_priors[index]
            if prior is not None:
                return Distribution(prior.density)
        reason = "is improper" if any(model.is_improper for model in arms) else "depends on the current data"
        raise refusal(self.plan.main.at, f"this prior {reason}, so it has no distribution before the data")

    @abstractmethod
    def posterior(self, choice: Choice, data: Mapping[str, Any]) -> Distribution:
        """Over all the data at once. They are shaped like a scenario, with arrays for numbers."""

    @abstractmethod
    def show_check(self, spec: Path) -> None:
        """Prints what `check` does, as the next two print what `analyze` and `design` do."""

    @abstractmethod
    def show_analysis(self, everything: bool) -> None: ...

    @abstractmethod
    def show_design(self) -> None: ...

    @abstractmethod
    def points_csv(self) -> bytes:
        """Every point of the design."""
