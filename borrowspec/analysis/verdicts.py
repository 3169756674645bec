"""The verdict on one set of data: each criterion's value, and what the lists of criteria come to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from borrowspec.inference.criteria import ForecastCriterion, LookCriterion, MeanCriterion, NoMeanError
from borrowspec.inference.densities.density import Density
from borrowspec.inference.looks import Look
from borrowspec.results.serialise import number
from borrowspec.results.summaries import CriterionResult, Judgement, MeanResult
from borrowspec.search.decisions import all_met, decision_of
from borrowspec.spec.planned_arms import Scenario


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


@dataclass(frozen=True)
class Verdict:
    """The fields of these names in a `ScenarioResult`."""

    criteria: tuple[Judgement, ...]
    futility: tuple[Judgement, ...]
    success: bool | None
    decision: str | None


def _as_stopped(scenario: Scenario, look: Look) -> Verdict:
    """A substudy that ended at an earlier look keeps the verdict that it had there."""
    criteria, futility = (tuple(map(unjudged, listed)) for listed in (look.success, look.futility))
    if scenario.stopped == "success":
        return Verdict(criteria, futility, True, "go")
    is_final = scenario.look is None and not scenario.interim
    return Verdict(criteria, futility, False if is_final else None, "stop")


def verdict_on(scenario: Scenario, look: Look, density: Density, forecast: float | None = None) -> Verdict:
    """By the criteria of `look`, the analysis that judges the scenario. `density` is the parameter's posterior."""
    if scenario.stopped:
        return _as_stopped(scenario, look)
    criteria = criteria_results(look.success, density, forecast)
    futility = criteria_results(look.futility, density, forecast)
    of_success = [result.met for result in criteria]
    of_futility = [result.met for result in futility]
    if scenario.look is not None:
        # A trial that does not succeed at a look may still do so later.
        return Verdict(
            criteria, futility, all_met(of_success) or None, decision_of(of_success, of_futility, "continue")
        )
    if scenario.interim or not criteria:
        return Verdict(criteria, futility, None, None)
    decision = decision_of(of_success, of_futility, "consider") if futility else None
    return Verdict(criteria, futility, all_met(of_success), decision)
