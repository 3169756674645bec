"""Finds the values of hyperparameters at which the predictive of the data is highest."""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np
from scipy.optimize import minimize

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.spans import Array

_LOG_RANGE_FROM_ZERO, _WIDEST_LOG_RANGE = 7, 14
_WORST = 1e10
"""The loss where the predictive is zero."""
_NEAR_BOUND = 0.2
_ROUNDING = 1e-12
_MAX_CLIMBS = 6

Loss = Callable[[Array], float]
"""Minus the log predictive, at a share of the range of each hyperparameter."""


def _values_at(shares: Array, bounds: Array) -> Array:
    """Values within their bounds, from shares between 0 and 1. Positive values are spread evenly in their logs."""
    lower, upper = bounds.T
    log_range = np.where(lower > 0, np.minimum(np.log(upper / lower), _WIDEST_LOG_RANGE), _LOG_RANGE_FROM_ZERO)
    stretched = np.where(lower < 0, shares, np.expm1(log_range * shares) / np.expm1(log_range))
    return np.clip(lower + (upper - lower) * stretched, lower, upper)


def _starts(loss: Loss, dimensions: int, effort: Effort) -> Array:
    """The best points of a scan, one for each dimension."""
    if dimensions == 1:
        return _best_along_axes(loss, np.zeros(1), effort)[None]
    from scipy.stats.qmc import Halton

    scan = Halton(dimensions, rng=effort(1, 2)).random(effort(24, 32) * dimensions)
    return scan[np.argsort([loss(shares) for shares in scan])[:dimensions]]


def _moved(shares: Array, axis: int, share: float) -> Array:
    return np.where(np.arange(len(shares)) == axis, share, shares)


def _best_along_axes(loss: Loss, shares: Array, effort: Effort) -> Array:
    """The best of the points that differ from this one in one hyperparameter, at even steps."""
    moves = product(range(len(shares)), np.linspace(0, 1, effort(13, 17)))
    return min((_moved(shares, axis, share) for axis, share in moves), key=loss)


def _climbed(loss: Loss, start: Array) -> Array:
    """The peak above a starting point."""
    options = {"ftol": 1e-15, "gtol": 1e-8, "maxls": 8}
    shares = minimize(loss, start, jac="3-point", bounds=[(0, 1)] * len(start), options=options).x
    # The predictive is often level at a bound, where a climb stops short.
    for axis, share in enumerate(shares):
        on_bound = _moved(shares, axis, round(share))
        if abs(share - round(share)) < _NEAR_BOUND and loss(on_bound) <= loss(shares) + _ROUNDING:
            shares = on_bound
    return shares


def maximiser(log_predictive: Callable[[Array], float], bounds: Array, effort: Effort) -> Array:
    """The best values within `bounds`, which has a row for each hyperparameter.

    It climbs from the best points of a scan, and again whenever a line through the peak shows a higher point.
    """
    at = cache(lambda *shares: float(np.fmin(-log_predictive(_values_at(np.array(shares), bounds)), _WORST)))

    def loss(shares: Array) -> float:
        return at(*shares)

    best = min((_climbed(loss, start) for start in _starts(loss, len(bounds), effort)), key=loss)
    for _ in range(_MAX_CLIMBS):
        start = _best_along_axes(loss, best, effort)
        if loss(start) >= loss(best) - _ROUNDING:
            break
        best = _climbed(loss, start)
    return _values_at(best, bounds)
