"""Whether an estimate is a meta-analysis of some others, and how easily a study of its own could look the same."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_LOOSE, _CLOSE = 0.08, 0.02
"""In standard errors, how far a common-effect and a random-effects mean may lie from the one computed here.

The first allows for other weights, such as Mantel and Haenszel's.
"""
_USUAL_SPREAD = 0.5
"""The standard deviation of the log standard errors in a review. It counts as two studies beside the table's own."""


@dataclass(frozen=True)
class Figure:
    """A number as it is printed."""

    value: float
    rounding: float
    """The most by which rounding may have moved it."""


@dataclass(frozen=True)
class StudyEstimates:
    """The estimates of the studies that a row may pool, their standard errors, and the rounding of both."""

    values: NDArray[np.float64]
    value_roundings: NDArray[np.float64]
    errors: NDArray[np.float64]
    error_roundings: NDArray[np.float64]


def _heterogeneities(studies: StudyEstimates) -> Iterator[float]:
    """The between-study variances that a review is likely to use: DerSimonian and Laird's, and that by REML."""
    values = studies.values
    variances = studies.errors**2
    weights = 1 / variances
    spread = weights @ (values - weights @ values / weights.sum()) ** 2
    between = max(0.0, (spread - len(weights) + 1) / (weights.sum() - weights @ weights / weights.sum()))
    yield between
    for _ in range(15):
        weights = 1 / (variances + between)
        excess = (values - weights @ values / weights.sum()) ** 2 - variances
        between = max(0.0, weights**2 @ excess / (weights @ weights) + 1 / weights.sum())
    yield between


def _pooled(studies: StudyEstimates, between: float) -> tuple[Figure, Figure]:
    """The inverse-variance mean and its error, with what the rounding of the studies does to each."""
    weights = 1 / (studies.errors**2 + between)
    shares = weights / weights.sum()
    error = weights.sum() ** -0.5
    mean = shares @ studies.values
    # Rounding an error changes its study's weight by up to this fraction.
    reweighting = 2 * weights * studies.errors * studies.error_roundings
    mean_moves = shares * np.hypot(studies.value_roundings, reweighting * (studies.values - mean))
    error_moves = shares * reweighting * error / 2
    # Independent roundings add in squares. Each is uniform, so 1.5 times their bound is 2.6 standard deviations.
    return Figure(mean, 1.5 * math.hypot(*mean_moves)), Figure(error, 1.5 * math.hypot(*error_moves))


def _error_density(error: float, studies: StudyEstimates) -> float:
    """The density of a further study's standard error. Its log is logistic, for tails that allow a far larger trial."""
    logs = np.log(studies.errors)
    count = len(logs)
    variance = (count * logs.var() + 2 * _USUAL_SPREAD**2) / (count + 1) * (1 + 1 / count)
    scale = np.sqrt(3 * variance) / np.pi
    return float(1 / (4 * scale * error * np.cosh((np.log(error) - logs.mean()) / (2 * scale)) ** 2))


def _chance(estimate: Figure, error: Figure, studies: StudyEstimates, between: float, slack: float) -> float | None:
    """The chance of a match at least this close, under one between-study variance. None if the row does not match."""
    mean, mean_error = _pooled(studies, between)
    estimate_gap = abs(mean.value - estimate.value)
    error_gap = abs(mean_error.value - error.value)
    is_centred = estimate_gap <= slack * error.value + estimate.rounding + mean.rounding
    is_as_precise = error_gap <= slack * error.value / 3 + error.rounding + mean_error.rounding
    if not (is_centred and is_as_precise):
        return None
    # A study with this error would scatter around the mean by its own error, the mean's and the heterogeneity.
    scatter = math.sqrt(error.value**2 + mean_error.value**2 + between)
    of_estimate = math.erf(max(estimate_gap, estimate.rounding) / (scatter * math.sqrt(2)))
    of_error = 2 * max(error_gap, error.rounding) * _error_density(error.value, studies)
    return of_estimate * min(of_error, 1)


def chance_of_match(estimate: Figure, error: Figure, studies: StudyEstimates, may_be_random: bool) -> float | None:
    """Roughly the probability that a further study agrees with a meta-analysis of these as closely as this row does.

    None if the row is no such meta-analysis, with a common effect or, if `may_be_random`, with random effects.
    """
    variances = studies.errors**2
    chances = []
    if error.value**2 <= variances.min():
        chances.append(_chance(estimate, error, studies, 0, _LOOSE))
    largest_random = 2 * np.mean(variances + studies.values.var()) / len(variances)
    if may_be_random and error.value**2 <= largest_random:
        chances += [_chance(estimate, error, studies, between, _CLOSE) for between in _heterogeneities(studies)]
    return min((chance for chance in chances if chance is not None), default=None)
