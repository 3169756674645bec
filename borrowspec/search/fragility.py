"""The nearest prior weight that gives the other verdict, from the exact weight at which each criterion changes."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Probability
from borrowspec.inference.trial import Posteriors, Trial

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


def _probabilities_given(trial: Trial, posteriors: Posteriors, arm: int, components: Sequence[int]) -> Array:
    """The probability in each criterion of success, given that one of these components of an arm holds."""
    densities = [posterior.density for posterior in posteriors.arms]
    densities[arm] = posteriors.arms[arm].component(components)
    parameter = trial.combined(densities)
    return np.array([criterion.region.probability(parameter).value[0] for criterion in trial.success])


def flipping_weight(trial: Trial, outcome: Posteriors, arm: int, components: Sequence[int]) -> float | None:
    """The prior weight of these components of an arm, against the rest; None if no small change flips the verdict.

    It has three decimals, or as many more as it needs.
    """
    posterior = outcome.arms[arm]
    rest = [index for index in posterior.everything if index not in components]
    weight = float(np.exp(posterior.prior.log_weight(components)[0]))
    limits = _small_changes(weight)
    log_bayes_factor = (posterior.log_predictive(components) - posterior.log_predictive(rest))[0]

    def posterior_weights(weights: Array) -> Array:
        return np.asarray(expit(logit(weights) + log_bayes_factor))

    actual, verdicts = zip(*(criterion.judged(outcome.density) for criterion in trial.success), strict=True)
    thresholds = np.array([criterion.threshold for criterion in trial.success])
    distances = np.abs([probability.value[0] for probability in actual] - thresholds)
    # No probability moves further than the posterior weight does.
    if distances.min() > np.ptp(posterior_weights(limits)):
        return None

    # Each probability is a straight line in the posterior weight, between these two.
    given_rest = _probabilities_given(trial, outcome, arm, rest)
    rise = _probabilities_given(trial, outcome, arm, components) - given_rest
    roots = expit(logit((thresholds - given_rest) / rise) - log_bayes_factor)
    for decimals in _DECIMALS:
        weights = _round_weights_near(roots[~np.isnan(roots)], decimals)
        weights = weights[(limits[0] <= weights) & (weights <= limits[1])]
        succeeds = np.ones(len(weights), bool)
        for index, criterion in enumerate(trial.success):
            probabilities = given_rest[index] + rise[index] * posterior_weights(weights)
            succeeds &= criterion.met(Probability(probabilities, actual[index].error))
        flipping = weights[succeeds != np.all(verdicts)]
        if len(flipping):
            return float(flipping[np.argmin(np.abs(flipping - weight))])
    return None
