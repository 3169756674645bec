"""One model's results beside its trial, and the cells that several of its tables have."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from borrowspec.expressions.symbols import datum_name
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import Group
from borrowspec.likelihoods.likelihood import Counts
from borrowspec.presentation.numbers import MISSING, Numbers, given
from borrowspec.presentation.tables.summaries import criterion_cells, summary_cells
from borrowspec.presentation.tables.table import Cells
from borrowspec.results.analysis import ModelResult
from borrowspec.results.scenarios import ArmResult, ScenarioResult
from borrowspec.results.summaries import CriterionResult, Summary
from borrowspec.spec.plan import Arm

NUMBERS = Numbers()
PRIOR_ALONE = "(prior alone)"
_ESTIMATE_DIGITS = 6


def row_names(scenario: str, arm: str) -> Cells:
    """The cells that say what a row is of. A model's only arm has no name, and no column."""
    return [("Scenario", scenario), ("Arm", arm)] if arm else [("Scenario", scenario)]


def data_cell(data: Mapping[str, float | None], group: Group) -> str:
    """One group's data in brief: "15/24" under a bound, "3 in 120" without one, or "1.2 (se 0.5)"."""
    if datum_name(group.outcome) not in data:
        return MISSING
    outcome = data[datum_name(group.outcome)]
    size = data[datum_name(group.size)]
    outcomes = group.likelihood.outcomes
    if isinstance(outcomes, Counts):
        return f"{given(outcome)}/{given(size)}" if outcomes.is_bounded else f"{given(outcome)} in {given(size)}"
    if size is None:
        return "no data"
    return f"{NUMBERS.num(outcome, _ESTIMATE_DIGITS)} (se {NUMBERS.num(size)})"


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

    @property
    def scenarios(self) -> Mapping[str, ScenarioResult]:
        return self.result.results

    def arm_rows(self) -> Iterator[ArmRow]:
        for name, scenario in self.scenarios.items():
            for arm in self.trial.analysis.arms:
                yield ArmRow(name, arm, scenario.arms[arm.name])

    def summary(self, summary: Summary) -> Cells:
        return summary_cells(summary, self.trial.level, NUMBERS, variance=False)

    def success_cells(self, results: Sequence[CriterionResult]) -> Cells:
        titles = [f"P({criterion.event.text})" for criterion in self.trial.analysis.success]
        return list(zip(titles, criterion_cells(results, self.trial.success, NUMBERS), strict=True))

    def futility_cells(self, results: Sequence[CriterionResult]) -> Cells:
        """Dashes, without any results."""
        titles = [f"Futility: P({criterion.event.text})" for criterion in self.trial.analysis.futility]
        cells = criterion_cells(results, self.trial.futility, NUMBERS) or [MISSING for _ in titles]
        return list(zip(titles, cells, strict=True))
