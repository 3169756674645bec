"""Finds the values of hyperparameters at which the predictive of the data is highest."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.spans import Array

_LOG_RANGE_FROM_ZERO, _WIDEST_LOG_RANGE = 7, 14
_WORST = 1e10
"""The loss where the predictive is zero."""
_NEAR_BOUND = 0.2


def _values_at(shares: Array, bounds: Array) -> Array:
    """Values within their bounds, from shares between 0 and 1. Positive values are spread evenly in their logs."""
    lower, upper = bounds.T
    log_range = np.where(lower > 0, np.minimum(np.log(upper / lower), _WIDEST_LOG_RANGE), _LOG_RANGE_FROM_ZERO)
    stretched = np.where(lower < 0, shares, np.expm1(log_range * shares) / np.expm1(log_range))
    return np.clip(lower + (upper - lower) * stretched, lower, upper)


def _scan(dimensions: int, effort: Effort) -> Array:
    """Shares in rows: even steps along the diagonal, and with several hyperparameters a Halton sequence too."""
    diagonal = np.tile(np.linspace(0, 1, effort(13, 17))[:, None], dimensions)
    if dimensions == 1:
        return diagonal
    from scipy.stats.qmc import Halton

    return np.concatenate([diagonal, Halton(dimensions, rng=effort(1, 2)).random(effort(24, 32) * dimensions)])


def maximiser(log_predictive: Callable[[Array], float], bounds: Array, effort: Effort) -> Array:
    """The best values within `bounds`, a row for each hyperparameter: a scan, then a climb from its best points."""

    def loss(shares: Array) -> float:
        return float(np.fmin(-log_predictive(_values_at(shares, bounds)), _WORST))

    scan = _scan(len(bounds), effort)
    starts = scan[np.argsort([loss(shares) for shares in scan])[: len(bounds)]]
    options = {"ftol": 1e-15, "gtol": 1e-8, "maxls": 8}
    climbs = [minimize(loss, start, jac="3-point", bounds=[(0, 1)] * len(bounds), options=options) for start in starts]
    best = min(climbs, key=lambda climb: climb.fun)
    shares = best.x
    # The predictive is often level at a bound, where a climb stops short.
    for axis in np.flatnonzero((np.abs(shares - np.round(shares)) < _NEAR_BOUND) & (shares != np.round(shares))):
        on_bound = np.where(np.arange(len(shares)) == axis, np.round(shares), shares)
        if loss(on_bound) <= best.fun + 1e-12:
            shares = on_bound
    return _values_at(shares, bounds)
