"""The nearest prior weight that gives the other verdict, from the exact weight at which each criterion changes."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import MeanCriterion, NoMeanError, PosteriorCriterion
from borrowspec.inference.densities.density import Density, Probability
from borrowspec.inference.looks import Look, look_of
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.search.decisions import deciding_criteria, decision_of
from borrowspec.spec.planned_arms import Scenario

NUDGE, ODDS_FACTOR = 0.05, 2
"""A change of weight is small if it is at most the first, and multiplies the odds by at most the second."""
_ROUNDING = 1e-12
_DECIMALS = range(3, 16)


def _small_changes(weight: float) -> Array:
    """The least and the greatest weight that a small change leads to."""
    low = max(weight - NUDGE, expit(logit(weight) - np.log(ODDS_FACTOR)))
    high = min(weight + NUDGE, expit(logit(weight) + np.log(ODDS_FACTOR)))
    return np.array([low * (1 - _ROUNDING), high * (1 + _ROUNDING)])


def _round_weights_near(marks: Array, decimals: int) -> Array:
    """The weights with so many decimals that lie next to each mark."""
    neighbours = np.round(marks, decimals)[:, None] + 10.0**-decimals * np.array([-1, 0, 1])
    return np.unique(np.round(neighbours, decimals))


def _value(criterion: PosteriorCriterion, density: Density) -> float:
    """The probability or the mean that the criterion compares with its threshold."""
    if not isinstance(criterion, MeanCriterion):
        return float(criterion.region.probability(density).value[0])
    try:
        return float(criterion.mean(density)[0])
    except NoMeanError:
        raise AccuracyError("a part of the mixture has no mean") from None


def _values_given(
    trial: Trial, criteria: Sequence[PosteriorCriterion], outcome: Posteriors, arm: int, components: Sequence[int]
) -> Array:
    """The value in each criterion, given that one of these components of an arm holds."""
    parameter = trial.given_components(outcome, {arm: tuple(components)})
    return np.array([_value(criterion, parameter) for criterion in criteria])


def _verdicts(criterion: PosteriorCriterion, values: Array, actual: Density) -> Array:
    """At these values, which are as accurate as that of the `actual` posterior."""
    if isinstance(criterion, MeanCriterion):
        return criterion.met(values)
    return criterion.met(Probability(values, criterion.region.probability(actual).error))


def _is_out_of_reach(criterion: PosteriorCriterion, actual: Density, shift: float) -> bool:
    """Whether a `shift` of posterior weight cannot change the verdict. No probability moves further than that."""
    return not isinstance(criterion, MeanCriterion) and abs(_value(criterion, actual) - criterion.threshold) > shift


def _decision(look: Look, verdicts: Sequence[bool]) -> str | None:
    """From the verdict on each of the deciding criteria."""
    count = len(look.success)
    return decision_of(verdicts[:count], verdicts[count:], "continue")


def flipping_weight(
    trial: Trial, scenario: Scenario, outcome: Posteriors, arm: int, components: Sequence[int]
) -> tuple[float, str | None] | None:
    """The prior weight of these components of an arm, against the rest; None if no small change flips the verdict.

    It has three decimals, or as many more as it needs, and comes with the decision that it leads to. The verdict is
    success, or at a look its decision. A look's criteria may not use `predictive_success`.
    """
    look = look_of(trial, scenario)
    criteria = deciding_criteria(scenario, look)
    posterior = outcome.arms[arm]
    rest = [index for index in posterior.everything if index not in components]
    weight = float(np.exp(posterior.prior.log_weight(components)[0]))
    limits = _small_changes(weight)
    log_bayes_factor = (posterior.log_predictive(components) - posterior.log_predictive(rest))[0]

    def posterior_weights(weights: Array) -> Array:
        return np.asarray(expit(logit(weights) + log_bayes_factor))

    shift = float(np.ptp(posterior_weights(limits)))
    if all(_is_out_of_reach(criterion, outcome.density, shift) for criterion in criteria):
        return None

    # Each probability or mean is a straight line in the posterior weight, between these two.
    given_rest = _values_given(trial, criteria, outcome, arm, rest)
    rise = _values_given(trial, criteria, outcome, arm, components) - given_rest
    thresholds = np.array([criterion.threshold for criterion in criteria])
    roots = expit(logit((thresholds - given_rest) / rise) - log_bayes_factor)
    actual = _decision(look, [bool(criterion.holds(outcome.density)[0]) for criterion in criteria])
    for decimals in _DECIMALS:
        weights = _round_weights_near(roots[~np.isnan(roots)], decimals)
        weights = weights[(limits[0] <= weights) & (weights <= limits[1])]
        if not len(weights):
            continue
        weights = weights[np.argsort(np.abs(weights - weight), kind="stable")]
        values = given_rest[:, None] + rise[:, None] * posterior_weights(weights)
        verdicts = np.array([_verdicts(*pair, outcome.density) for pair in zip(criteria, values, strict=True)])
        for candidate, at_candidate in zip(weights.tolist(), verdicts.T.tolist(), strict=True):
            decision = _decision(look, at_candidate)
            if decision != actual:
                return candidate, decision
    return None
