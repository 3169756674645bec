"""Nodes for an integral over what the arms or the groups share, by importance sampling. They are the same in every run.

A point z of a standard normal space is carried to the variables by the quantiles of a reference distribution.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import log_sum
from borrowspec.audit.direct.integration.spans import Array

_PILOT_SIZE, _MOST_PILOTS = 512, 6
_LEAST_SHARE = 0.15
"""Of a pilot's points, so many must count in effect. Its weights are flattened until they do."""
_WIDENINGS = (0.5, 1.0, 1.0, 1.0, 1.0, 2.0, 4.0)
_LEAST_EFFECTIVE = 50
_FARTHEST = 8.0
"""Beyond this z, a normal probability has rounded to 1."""


def _points(centre: Array, axes: Array, size: int, seed: int) -> tuple[Array, Array]:
    """From normals around this centre, on these axes at several widths, and the standard one; and log weights."""
    from scipy.stats.qmc import Sobol

    dimensions = len(centre)
    proposals = [(centre, widening * axes) for widening in _WIDENINGS] + [(0 * centre, np.eye(dimensions))]
    draws = special.ndtri(Sobol(dimensions, seed=seed).random(size)).reshape(len(proposals), -1, dimensions)
    points = np.vstack([middle + own @ scale.T for (middle, scale), own in zip(proposals, draws, strict=True)])

    def log_density(middle: Array, scale: Array) -> Array:
        return -0.5 * (np.linalg.solve(scale, (points - middle).T) ** 2).sum(0) - np.linalg.slogdet(scale)[1]

    logs = np.array([log_density(*proposal) for proposal in proposals])
    log_weights = logs[-1] - log_sum(logs, 0) + np.log(len(proposals) / size)
    return np.clip(points, -_FARTHEST, _FARTHEST), log_weights


def _flattened(logs: Array) -> tuple[Array, float]:
    """Weights that sum to 1, in proportion to the highest power of these that leaves enough of them; and that power."""
    for power in 0.7 ** np.arange(100):
        weights = np.exp(power * (logs - logs.max()))
        weights /= weights.sum()
        if np.sum(weights**2) * _LEAST_SHARE * len(weights) < 1:
            return weights, power
    raise Unchecked("the audit could not find where the posterior of the hyperparameters lies")


def located(log_ratio: Callable[[Array], Array], centre: Array, widths: Array) -> tuple[Array, Array]:
    """The centre and the axes of the standard normal density times exp(log_ratio), which takes points in rows.

    The search starts from this centre, with these widths.
    """
    axes = np.diag(widths)
    for seed in range(_MOST_PILOTS):
        points, log_weights = _points(centre, axes, _PILOT_SIZE, seed)
        weights, power = _flattened(log_weights + log_ratio(points))
        centre = weights @ points
        axes = np.linalg.cholesky((points - centre).T * weights @ (points - centre))
        if power == 1:
            break
    return centre, axes


def require_enough(logs: Array) -> None:
    """Refuses a sample, given the logs of its masses, that rests on a few points."""
    if not 2 * log_sum(logs) - log_sum(2 * logs) > np.log(_LEAST_EFFECTIVE):
        raise Unchecked("the audit's sample of the hyperparameters is too uneven to judge it")


def sampled(centre: Array, axes: Array, size: int) -> tuple[Array, Array]:
    """Points in rows, and the log weights with which they integrate against the standard normal density."""
    return _points(centre, axes, size, seed=size)
