"""What every section of the report is built from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from borrowspec.inference.trial import Trial
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.options import Options
from borrowspec.presentation.words.telling import Telling, telling
from borrowspec.results.analysis import AnalysisResult
from borrowspec.results.design import DesignResult
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Plan

Variables = dict[str, Any]
"""What a section gives its template. Users' templates read these too, so a name stays, and a result is JSON here."""
AnyTrial = TypeVar("AnyTrial")
AnyAnalysis = TypeVar("AnyAnalysis")
AnyDesign = TypeVar("AnyDesign")


@dataclass(frozen=True)
class Sources(Generic[AnyTrial, AnyAnalysis, AnyDesign]):
    """The costly parts come as callables, so that a section that is left out costs nothing."""

    package: ClassVar[str]
    """That which has a module for each section."""

    plan: Plan
    trial: AnyTrial
    alternatives: Mapping[str, AnyTrial]
    options: Options
    analyse: Callable[[], AnyAnalysis]
    operate: Callable[[], AnyDesign]
    derive: Callable[[], Any]
    scenario: str | None = None
    """The only one whose results are wanted, if there is such a one."""
    draws_few: bool = False
    """Whether a metric is drawn even at so few truths that its table says as much."""

    @cached_property
    def results(self) -> AnyAnalysis:
        return self.analyse()

    @cached_property
    def design_results(self) -> AnyDesign | None:
        return self.operate() if self.plan.main.design else None

    @cached_property
    def analysis(self) -> Json:
        """The JSON of `results`, for the templates."""
        return worded_json(self.results)

    @cached_property
    def design(self) -> Json | None:
        """The JSON of `design_results`, for the templates."""
        return worded_json(self.design_results) if self.design_results else None

    @cached_property
    def derivation(self) -> Any:
        return self.derive()

    @property
    def is_results(self) -> bool:
        """Whether real data were given. Without them the document is the plan."""
        return "observed" in self.plan.main.scenarios

    @cached_property
    def told(self) -> Telling:
        """The scale on which the parameter is told."""
        return telling(self.plan.main)

    def worked(self, most: int) -> list[str]:
        """The scenarios whose results are shown in full: the real data, or else the first so many."""
        if self.scenario is not None:
            return [self.scenario]
        return ["observed"] if self.is_results else list(self.plan.main.scenarios)[:most]

    @property
    def numbers(self) -> Numbers:
        return Numbers(self.options.digits)

    @property
    def sections(self) -> tuple[str, ...]:
        return self.options.sections

    def template_of(self, section: str) -> str:
        return f"{section}.md.j2"

    @property
    def trials(self) -> list[Trial]:
        """Those of the main model: the only one, or one for each substudy."""
        raise NotImplementedError


class Context(Sources[Trial, AnalysisResult, DesignResult]):
    """Of a trial with one parameter, or with two arms."""

    package = "borrowspec.presentation.report.sections"

    @property
    def trials(self) -> list[Trial]:
        return [self.trial]


AnyContext = Sources[Any, Any, Any]
