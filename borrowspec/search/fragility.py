"""The nearest prior weight that gives the other verdict, from the exact weight at which each criterion changes."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Probability
from borrowspec.inference.trial import Posteriors, Trial

NUDGE, ODDS_FACTOR = 0.05, 2
"""A change of weight is small if it is at most the first, and multiplies the odds by at most the second."""


def _round_weights(marks: Array, digits: int) -> Array:
    """Those with so many decimals that lie next to each mark."""
    return np.unique(np.round(np.round(marks, digits)[:, None] + 10.0**-digits * np.array([-1, 0, 1]), digits))


def flipping_weight(trial: Trial, outcome: Posteriors, arm: int, components: Sequence[int]) -> float | None:
    """Of these leaves of an arm, against the rest; None if no small change flips the verdict.

    It has three decimals, or as many more as it needs.
    """
    posterior = outcome.arms[arm]
    rest = [i for i in posterior.everything if i not in components]
    weight = float(np.exp(posterior.prior.log_weight(components)[0]))
    low = max(weight - NUDGE, expit(logit(weight) - np.log(ODDS_FACTOR))) * (1 - 1e-12)
    high = min(weight + NUDGE, expit(logit(weight) + np.log(ODDS_FACTOR))) * (1 + 1e-12)
    log_factor = (posterior.log_predictive(components) - posterior.log_predictive(rest))[0]

    def updated(weights: Array) -> Array:
        return np.asarray(expit(logit(weights) + log_factor))

    judged = [test.judged(outcome.density) for test in trial.success]
    gaps = [
        abs(probability.value[0] - test.threshold) for (probability, _), test in zip(judged, trial.success, strict=True)
    ]
    # No probability moves further than the posterior weight does.
    if min(gaps) > np.ptp(updated(np.array([low, high]))):
        return None

    densities = [each.density for each in outcome.arms]
    given = [
        trial.combined([*densities[:arm], posterior.component(part), *densities[arm + 1 :]])
        for part in (components, rest)
    ]
    with_components, with_rest = np.array(
        [[test.region.probability(each).value[0] for test in trial.success] for each in given]
    )
    thresholds = np.array([test.threshold for test in trial.success])
    roots = expit(logit((thresholds - with_rest) / (with_components - with_rest)) - log_factor)
    for digits in range(3, 16):
        near = _round_weights(roots[~np.isnan(roots)], digits)
        near = near[(low <= near) & (near <= high)]
        probabilities = with_rest[:, None] + (with_components - with_rest)[:, None] * updated(near)
        met = [
            test.met(Probability(each, actual.error))
            for test, each, (actual, _) in zip(trial.success, probabilities, judged, strict=True)
        ]
        if len(flipped := near[np.all(met, 0) != all(holds[0] for _, holds in judged)]):
            return float(flipped[np.argmin(np.abs(flipped - weight))])
    return None
