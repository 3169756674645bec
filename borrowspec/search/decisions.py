"""The criteria that judge one set of data, and the decision that their verdicts come to."""

from collections.abc import Sequence

from borrowspec.inference.criteria import ForecastCriterion, PosteriorCriterion
from borrowspec.inference.looks import Look
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Scenario
from borrowspec.spec.planned_rules import DeclaredLook


def rules_for(analysis: Analysis, scenario: Scenario) -> Analysis | DeclaredLook:
    """What declares the `success` and `futility` that judge these data: their look, or else the final analysis."""
    return analysis if scenario.look is None else analysis.looks[scenario.look]


def deciding_criteria(scenario: Scenario, look: Look) -> list[PosteriorCriterion]:
    """Those of success, and at a look then those of futility. `look` judges the scenario, and has no forecast."""
    criteria = look.success if scenario.look is None else look.success + look.futility
    assert not look.has_forecast
    return [criterion for criterion in criteria if not isinstance(criterion, ForecastCriterion)]


def all_met(verdicts: Sequence[bool | None]) -> bool | None:
    """Whether a list is met. An empty one never is. None if that turns on a criterion without a verdict."""
    if not verdicts or False in verdicts:
        return False
    return None if None in verdicts else True


def decision_of(success: Sequence[bool | None], futility: Sequence[bool | None], otherwise: str) -> str | None:
    """Go, stop or `otherwise`, from the verdicts in each list. Success wins. None if a missing verdict could matter."""
    succeeds = all_met(success)
    is_futile = all_met(futility)
    if succeeds:
        return "go"
    if succeeds is None or is_futile is None:
        return None
    return "stop" if is_futile else otherwise
