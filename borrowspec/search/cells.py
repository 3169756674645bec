"""Decides whether nine evenly spaced values of a criterion's parts show every change of its verdict between them.

Each part is bounded between the values: by a polynomial through them and its error, or by its neighbouring values
if it is known to be monotone. Bounds on the parts give bounds on the mixture.
"""

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import ndtr, ndtri

from borrowspec.expressions.arrays import Array
from borrowspec.search.parts import ABOVE_LOWER, ABOVE_UPPER, LOG_PREDICTIVE, LOG_WEIGHT, THRESHOLD

GAPS = 8
"""Between the values of one cell."""
_STEPS = 4
"""Into which the polynomial divides each gap."""
_HUGE = 1e100
"""Stands for infinity, so that differences stay numbers."""
_SOFTENING = 1e-7
"""Keeps the error of an integral from being magnified in the probit of a tiny probability."""
_NEGLIGIBLE = -25.0
"""The log of a posterior weight too small to move any probability."""


def _interpolation(known: int, wanted: int) -> Array:
    """The matrix that takes evenly spaced values to those of their polynomial at more points."""
    at_known, at_wanted = (chebyshev.chebvander(np.linspace(-1, 1, count), known - 1) for count in (known, wanted))
    return np.asarray(at_wanted @ np.linalg.inv(at_known))


_FROM_HALF = _interpolation(GAPS // 2 + 1, GAPS + 1)
_TO_STEPS = _interpolation(GAPS + 1, GAPS * _STEPS + 1)
_POSITIONS = np.arange(GAPS * _STEPS + 1) / _STEPS


def _on_smooth_scales(parts: Array) -> Array:
    values = np.clip(np.nan_to_num(parts, nan=-_HUGE), -_HUGE, _HUGE)
    values[:, :, ABOVE_LOWER:] = ndtri(_SOFTENING + (1 - 2 * _SOFTENING) * parts[:, :, ABOVE_LOWER:])
    return np.asarray(values)


def _probability(probit: Array) -> Array:
    return np.asarray(np.clip((ndtr(probit) - _SOFTENING) / (1 - 2 * _SOFTENING), 0, 1))


def _times(matrix: Array, values: Array) -> Array:
    """Applies the matrix to the points of each cell."""
    result = matrix @ values.reshape(*values.shape[:2], -1)
    return np.asarray(result.reshape(len(values), len(matrix), *values.shape[2:]))


def _fit(values: Array) -> tuple[Array, Array]:
    """How far the polynomial through every second value misses the others, and whether that is near enough to trust."""
    error = np.abs(_times(_FROM_HALF, values[:, ::2]) - values).max(1, keepdims=True)
    rounding = 1e-12 * np.abs(values).max(1, keepdims=True)
    return error, error <= 0.02 + 0.01 * np.ptp(values, axis=1, keepdims=True) + rounding


def _part_bounds(values: Array, monotone: Array) -> tuple[Array, Array]:
    """Lower and upper bounds of each part at the ends of each step; none for a part that is not resolved."""
    error, resolved = _fit(values)
    fitted = _times(_TO_STEPS, values)
    bend = np.abs(np.diff(fitted, 2, axis=1)).max(1, keepdims=True)
    # Within a step, a part that may turn can pass its values at the ends. A parabola does so by bend / 8.
    may_turn = np.abs(np.diff(fitted, axis=1)).min(1, keepdims=True) < 2 * bend
    slack = error + np.where(may_turn, bend / 4, 0)
    lower, upper = np.where(resolved, fitted - slack, -_HUGE), np.where(resolved, fitted + slack, _HUGE)

    changes = np.diff(values, axis=1)
    ordered = (changes >= -0.01).all(1, keepdims=True) | (changes <= 0.01).all(1, keepdims=True)
    by_neighbours = monotone[:, None] & ordered & ~resolved
    before, after = values[:, np.floor(_POSITIONS).astype(int)], values[:, np.ceil(_POSITIONS).astype(int)]
    return (
        np.where(by_neighbours, np.minimum(before, after), lower),
        np.where(by_neighbours, np.maximum(before, after), upper),
    )


def _log_joint(values: Array) -> Array:
    return np.asarray(values[..., LOG_WEIGHT, :] + values[..., LOG_PREDICTIVE, :])


def _excess_bound(favourable: Array, unfavourable: Array, side: int) -> Array:
    """A bound on the sign of probability minus threshold: from above if `side` is 1, and from below if it is -1.

    `favourable` holds the parts' bounds on that side, and `unfavourable` those on the other.
    """
    excess = _probability(favourable[..., ABOVE_LOWER, :]) - _probability(unfavourable[..., ABOVE_UPPER, :])
    excess -= _probability(unfavourable[..., THRESHOLD, :])
    logs = _log_joint(favourable), _log_joint(unfavourable)
    chosen = np.where(side * excess > 0, np.maximum(*logs), np.minimum(*logs))
    shares = np.exp(chosen - chosen.max(-1, keepdims=True))
    return np.asarray((shares * excess).sum(-1) / shares.sum(-1))


def _is_gentle(lower: Array, upper: Array) -> Array:
    """Whether no component that counts changes much, so that the mixture is as smooth as its parts."""
    least, most = _log_joint(lower), _log_joint(upper)
    slow = (upper - lower)[..., ABOVE_LOWER:, :].max(-2) <= 1
    if least.shape[-1] > 1:
        slow &= most - least <= 1
    return np.asarray((slow | (most < least.max(-1, keepdims=True) + _NEGLIGIBLE)).all(-1))


def _in_every_step(holds: Array) -> Array:
    """For each gap."""
    return np.asarray(holds.reshape(len(holds), GAPS, _STEPS).all(-1))


def is_clear(parts: Array, monotone: Array, accuracy: float) -> Array:
    """For each cell of `parts` (cells, 9, 5, components), whether the verdict changes at most once in each gap.

    `monotone` says which of the five parts are known to be. A probability may pass the threshold by `accuracy` unseen.
    """
    values = _on_smooth_scales(parts)
    # Where a predictive is not resolved, the component may do anything between the values.
    predictable = _fit(values[:, :, LOG_PREDICTIVE])[1].all((1, 2))
    # Only ratios of predictives count, so what they have in common is taken out.
    heaviest = np.median(_log_joint(values), 1).argmax(1)
    values[:, :, LOG_PREDICTIVE] -= values[np.arange(len(values)), :, LOG_PREDICTIVE, heaviest][..., None]

    lower, upper = _part_bounds(values, monotone)
    step_lower, step_upper = np.minimum(lower[:, :-1], lower[:, 1:]), np.maximum(upper[:, :-1], upper[:, 1:])
    above = _excess_bound(step_lower, step_upper, -1) > -accuracy
    below = _excess_bound(step_upper, step_lower, 1) < accuracy

    # Those bounds are wide where the parts offset one another. A gentle mixture is bounded by its own curvature.
    gentle = _is_gentle(step_lower, step_upper)
    least, most = _excess_bound(lower, upper, -1), _excess_bound(upper, lower, 1)
    middle, doubt = (least + most) / 2, most - least
    bends = np.pad(np.abs(np.diff(middle, 2)), ((0, 0), (1, 1)), "edge")
    bend = np.maximum(bends[:, :-1], bends[:, 1:])
    above |= gentle & (np.minimum(least[:, :-1], least[:, 1:]) - bend > -accuracy)
    below |= gentle & (np.maximum(most[:, :-1], most[:, 1:]) + bend < accuracy)
    steady = gentle & (np.abs(np.diff(middle)) > 2 * bend + np.maximum(doubt[:, :-1], doubt[:, 1:]))
    return np.asarray(predictable & (_in_every_step(above) | _in_every_step(below) | _in_every_step(steady)).all(1))
