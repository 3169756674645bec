"""One model's results beside its trial, and the cells that several of its tables have."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from borrowspec.expressions.symbols import datum_name
from borrowspec.inference.criteria import PosteriorCriterion
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import Group
from borrowspec.presentation.numbers import MISSING, Numbers, given
from borrowspec.presentation.tables.summaries import criterion_cell, told_cells
from borrowspec.presentation.tables.table import Cells
from borrowspec.presentation.words import with_unit
from borrowspec.presentation.words.rules import event_text
from borrowspec.presentation.words.telling import AS_IT_IS, Telling, telling
from borrowspec.results.analysis import ModelResult
from borrowspec.results.inputs import CriterionInputs
from borrowspec.results.scenarios import ArmResult, ScenarioResult
from borrowspec.results.summaries import Judgement, Summary
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Arm
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredLook, DeclaredMean, LookRule

NUMBERS = Numbers()
PRIOR_ALONE = "(prior alone)"
_ESTIMATE_DIGITS = 6


def row_names(scenario: str, arm: str) -> Cells:
    """The cells that say what a row is of. A model's only arm has no name, and no column."""
    return [("Scenario", scenario), ("Arm", arm)] if arm else [("Scenario", scenario)]


def data_cell(data: Mapping[str, float | None], group: Group, told: Telling) -> str:
    """One group's data in brief: "15/24" under a bound, "3 in 120" without one, or "1.2 (se 0.5)".

    `told` is how an estimate is told.
    """
    if datum_name(group.outcome) not in data:
        return MISSING
    outcome = data[datum_name(group.outcome)]
    estimate = NUMBERS.num(told.value(outcome), None if told.ratio else _ESTIMATE_DIGITS)
    of_log = " of log" if told.ratio else ""
    if group.likelihood.ancillary:
        statistic, amount = datum_name(group.likelihood.ancillary.statistic), datum_name(group.amount)
        spread = f"{statistic}{of_log} {NUMBERS.num(data[statistic])}, " if statistic in data else ""
        return f"{estimate} ({spread}{amount} {given(data[amount])})" if data[amount] else "no data"
    size = data[datum_name(group.size)]
    outcomes = group.likelihood.outcomes
    if not group.likelihood.has_totals:
        return f"n = {given(size)}"
    if group.likelihood.has_count:
        return f"{given(outcome)}/{given(size)}" if outcomes.is_bounded else f"{given(outcome)} in {given(size)}"
    if not group.likelihood.is_normal:
        return f"{NUMBERS.num(outcome)} (n {given(size)})"
    if size is None:
        return "no data"
    return f"{estimate} (se{of_log} {NUMBERS.num(size)})"


def parameter_title(analysis: Analysis) -> str:
    """For the heading of a table: "the hazard ratio", or the parameter's name with its unit."""
    told = telling(analysis)
    return told.subject if told.ratio else with_unit(told.name, analysis.parameter.unit)


def measure_title(rule: LookRule, analysis: Analysis) -> str:
    """What a criterion compares with its threshold, as a spec types it."""
    if isinstance(rule, DeclaredForecast):
        return "predictive_success"
    return (
        f"mean({rule.event.quantity})" if isinstance(rule, DeclaredMean) else f"P({event_text(rule.event, analysis)})"
    )


def _value_cells(results: Sequence[Judgement], criteria: Sequence[CriterionInputs | PosteriorCriterion]) -> list[str]:
    pairs = zip(results, criteria, strict=False)
    return [criterion_cell(result, criterion.threshold, NUMBERS) for result, criterion in pairs]


@dataclass(frozen=True)
class ArmRow:
    """One arm in one scenario."""

    scenario: str
    arm: Arm
    result: ArmResult

    @property
    def names(self) -> Cells:
        return row_names(self.scenario, self.arm.name)


@dataclass(frozen=True)
class ModelView:
    """The main model, or an alternative."""

    trial: Trial
    result: ModelResult
    look: int | None = None
    """In a view from `by_look`: the index of the look that judges its scenarios."""

    @property
    def scenarios(self) -> Mapping[str, ScenarioResult]:
        return self.result.results

    def arm_rows(self) -> Iterator[ArmRow]:
        for name, scenario in self.scenarios.items():
            for arm in self.trial.analysis.arms:
                yield ArmRow(name, arm, scenario.arms[arm.name])

    @property
    def told(self) -> Telling:
        return telling(self.trial.analysis)

    def summary(self, summary: Summary, told: Telling = AS_IT_IS) -> Cells:
        return told_cells(summary, told, self.trial.level, NUMBERS, variance=False)

    def by_look(self) -> list["ModelView"]:
        """A view of the scenarios that each analysis judges: the final one first, and then each look that has any."""
        grouped: dict[int | None, dict[str, ScenarioResult]] = {None: {}}
        for name, scenario in sorted(self.trial.analysis.scenarios.items(), key=lambda item: item[1].look or 0):
            grouped.setdefault(scenario.look, {})[name] = self.scenarios[name]
        return [ModelView(self.trial, replace(self.result, results=part), look) for look, part in grouped.items()]

    @property
    def rules(self) -> Analysis | DeclaredLook:
        """What declares the criteria that judge these scenarios."""
        return self.trial.analysis if self.look is None else self.trial.analysis.looks[self.look]

    def titled(self, title: str) -> str:
        return title if self.look is None else f"{title}, at look {self.look + 1}"

    def success_cells(self, results: Sequence[Judgement], scenario: ScenarioResult | None = None) -> Cells:
        """A `scenario` at a look has its own thresholds, from which the values must be told apart."""
        criteria = scenario.look.criteria if scenario and scenario.look else self.trial.success
        titles = [measure_title(rule, self.trial.analysis) for rule in self.rules.success]
        return list(zip(titles, _value_cells(results, criteria), strict=True))

    def futility_cells(self, results: Sequence[Judgement], scenario: ScenarioResult | None = None) -> Cells:
        """Dashes, without any results."""
        criteria = scenario.look.futility if scenario and scenario.look else self.trial.futility
        titles = [f"Futility: {measure_title(rule, self.trial.analysis)}" for rule in self.rules.futility]
        cells = _value_cells(results, criteria) or [MISSING for _ in titles]
        return list(zip(titles, cells, strict=True))
