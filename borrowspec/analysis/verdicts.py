"""The verdict on one set of data: each criterion's value, and what the lists of criteria come to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from borrowspec.inference.criteria import ForecastCriterion, LookCriterion, MeanCriterion, NoMeanError
from borrowspec.inference.densities.density import Density
from borrowspec.inference.looks import Look
from borrowspec.results.serialise import number
from borrowspec.results.summaries import CriterionResult, Judgement, MeanResult
from borrowspec.spec.plan import Scenario


def unjudged(criterion: LookCriterion) -> Judgement:
    """The result of a criterion that has no value."""
    return MeanResult() if isinstance(criterion, MeanCriterion) else CriterionResult()


def _judgement(criterion: LookCriterion, density: Density, forecast: float | None) -> Judgement:
    if isinstance(criterion, ForecastCriterion):
        if forecast is None:
            return unjudged(criterion)
        return CriterionResult(forecast, bool(criterion.met(np.array(forecast))))
    if isinstance(criterion, MeanCriterion):
        try:
            mean = criterion.mean(density)
        except NoMeanError:
            return unjudged(criterion)
        return MeanResult(number(mean), bool(criterion.met(mean)[0]))
    probability, met = criterion.judged(density)
    return CriterionResult(number(probability.value), bool(met[0]))


def criteria_results(
    criteria: Sequence[LookCriterion], density: Density, forecast: float | None = None
) -> tuple[Judgement, ...]:
    """Each criterion under this density of the parameter. `forecast` is the predictive probability of success.

    A criterion has no value and no verdict if it needs a forecast and there is none, or a mean that does not exist.
    """
    return tuple(_judgement(criterion, density, forecast) for criterion in criteria)


def all_met(results: Sequence[Judgement]) -> bool | None:
    """Whether a list is met. An empty one never is. None if that turns on a criterion without a verdict."""
    verdicts = [result.met for result in results]
    if not verdicts or False in verdicts:
        return False
    return None if None in verdicts else True


def _decision(succeeds: bool | None, is_futile: bool | None, otherwise: str) -> str | None:
    """Success wins where both lists are met."""
    if succeeds:
        return "go"
    if succeeds is None or is_futile is None:
        return None
    return "stop" if is_futile else otherwise


@dataclass(frozen=True)
class Verdict:
    """The fields of these names in a `ScenarioResult`."""

    criteria: tuple[Judgement, ...]
    futility: tuple[Judgement, ...]
    success: bool | None
    decision: str | None


def verdict_on(scenario: Scenario, look: Look, density: Density, forecast: float | None = None) -> Verdict:
    """By the criteria of `look`, the analysis that judges the scenario. `density` is the parameter's posterior."""
    criteria = criteria_results(look.success, density, forecast)
    futility = criteria_results(look.futility, density, forecast)
    succeeds = all_met(criteria)
    if scenario.look is not None:
        # A trial that does not succeed at a look may still do so later.
        return Verdict(criteria, futility, succeeds or None, _decision(succeeds, all_met(futility), "continue"))
    if scenario.interim or not criteria:
        return Verdict(criteria, futility, None, None)
    decision = _decision(succeeds, all_met(futility), "consider") if futility else None
    return Verdict(criteria, futility, succeeds, decision)
