"""Decides whether nine evenly spaced values of a criterion's parts show every change of its verdict between them.

Each part is bounded between the values: by a polynomial through them and its error, or by its neighbouring values
if it is known to be monotone. Bounds on the parts give bounds on the mixture.

Arrays of parts are (cells, points, 5, components). The 8 gaps of a cell are each divided into 4 steps.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import ndtr, ndtri

from borrowspec.expressions.arrays import Array
from borrowspec.search.parts import ABOVE_LOWER, ABOVE_UPPER, LOG_PREDICTIVE, THRESHOLD, log_joint

GAPS = 8
"""Between the values of one cell."""
_STEPS = 4
"""Into which the polynomial divides each gap."""
_HUGE = 1e100
"""Stands for infinity, so that differences stay numbers."""
_LOG_OF_HUGE = np.log(_HUGE)
_SOFTENING = 1e-7
"""Keeps the error of an integral from being magnified in the probit of a tiny probability."""
_NEGLIGIBLE = -25.0
"""The log of a posterior weight too small to move any probability."""
_MISFIT, _RELATIVE_MISFIT = 0.02, 0.01
"""A polynomial is trusted if it misses a part by no more than the first, plus the second times the part's range."""
_ROUNDING = 1e-12
_NOISE = 0.01
"""By how much a monotone part may seem to move the wrong way."""


def _interpolation(known: int, wanted: int) -> Array:
    """The matrix that takes evenly spaced values to those of their polynomial at more points."""
    at_known = chebyshev.chebvander(np.linspace(-1, 1, known), known - 1)
    at_wanted = chebyshev.chebvander(np.linspace(-1, 1, wanted), known - 1)
    return np.asarray(at_wanted @ np.linalg.inv(at_known))


_FROM_EVERY_SECOND = _interpolation(GAPS // 2 + 1, GAPS + 1)
_TO_STEPS = _interpolation(GAPS + 1, GAPS * _STEPS + 1)
_STEP_POSITIONS = np.arange(GAPS * _STEPS + 1) / _STEPS


@dataclass(frozen=True)
class SmoothScale:
    """The scale on which the tails and the threshold change gently enough for a polynomial, and the way back."""

    to_smooth: Callable[[Array], Array]
    from_smooth: Callable[[Array], Array]


FOR_PROBABILITIES = SmoothScale(
    lambda probability: ndtri(_SOFTENING + (1 - 2 * _SOFTENING) * probability),
    lambda probit: np.clip((ndtr(probit) - _SOFTENING) / (1 - 2 * _SOFTENING), 0, 1),
)
FOR_MEANS = SmoothScale(np.arcsinh, lambda smooth: np.sinh(np.clip(smooth, -_LOG_OF_HUGE, _LOG_OF_HUGE)))
"""A mean far from its bound may move by many units without mattering, so it is then taken in logs."""


def _on_smooth_scales(parts: Array, scale: SmoothScale) -> Array:
    """With finite logs, and with the tails and the threshold on their smooth scale."""
    values = np.clip(np.nan_to_num(parts, nan=-_HUGE), -_HUGE, _HUGE)
    values[:, :, ABOVE_LOWER:] = scale.to_smooth(parts[:, :, ABOVE_LOWER:])
    return np.asarray(values)


def _interpolate(matrix: Array, values: Array) -> Array:
    """Applies the matrix to the points of each cell."""
    result = matrix @ values.reshape(*values.shape[:2], -1)
    return np.asarray(result.reshape(len(values), len(matrix), *values.shape[2:]))


def _misfit(values: Array) -> tuple[Array, Array]:
    """How far the polynomial through every second value misses the others, and whether that is near enough to trust."""
    error = np.abs(_interpolate(_FROM_EVERY_SECOND, values[:, ::2]) - values).max(1, keepdims=True)
    rounding = _ROUNDING * np.abs(values).max(1, keepdims=True)
    return error, error <= _MISFIT + _RELATIVE_MISFIT * np.ptp(values, axis=1, keepdims=True) + rounding


def _part_bounds(values: Array, monotone: Array) -> tuple[Array, Array]:
    """Lower and upper bounds of each part at the ends of each step; none for a part that is not resolved."""
    error, resolved = _misfit(values)
    fitted = _interpolate(_TO_STEPS, values)
    bend = np.abs(np.diff(fitted, 2, axis=1)).max(1, keepdims=True)
    # Within a step, a part that may turn can pass its values at the ends. A parabola does so by bend / 8.
    may_turn = np.abs(np.diff(fitted, axis=1)).min(1, keepdims=True) < 2 * bend
    slack = error + np.where(may_turn, bend / 4, 0)
    lower = np.where(resolved, fitted - slack, -_HUGE)
    upper = np.where(resolved, fitted + slack, _HUGE)

    changes = np.diff(values, axis=1)
    ordered = (changes >= -_NOISE).all(1, keepdims=True) | (changes <= _NOISE).all(1, keepdims=True)
    by_neighbours = monotone[:, None] & ordered & ~resolved
    before = values[:, np.floor(_STEP_POSITIONS).astype(int)]
    after = values[:, np.ceil(_STEP_POSITIONS).astype(int)]
    return (
        np.where(by_neighbours, np.minimum(before, after), lower),
        np.where(by_neighbours, np.maximum(before, after), upper),
    )


def _excess_bound(favourable: Array, unfavourable: Array, side: int, scale: SmoothScale) -> Array:
    """A bound on the sign of probability minus threshold: from above if `side` is 1, and from below if it is -1.

    `favourable` holds the parts' bounds on that side, and `unfavourable` those on the other.
    """
    excess = scale.from_smooth(favourable[..., ABOVE_LOWER, :]) - scale.from_smooth(unfavourable[..., ABOVE_UPPER, :])
    excess -= scale.from_smooth(unfavourable[..., THRESHOLD, :])
    # A component that pulls towards this side gets its greatest weight, and any other its least.
    logs = log_joint(favourable), log_joint(unfavourable)
    chosen = np.where(side * excess > 0, np.maximum(*logs), np.minimum(*logs))
    weights = np.exp(chosen - chosen.max(-1, keepdims=True))
    return np.asarray((weights * excess).sum(-1) / weights.sum(-1))


def _is_gentle(lower: Array, upper: Array) -> Array:
    """Whether no component that counts changes much, so that the mixture is as smooth as its parts."""
    least, most = log_joint(lower), log_joint(upper)
    slow = (upper - lower)[..., ABOVE_LOWER:, :].max(-2) <= 1
    if least.shape[-1] > 1:
        slow &= most - least <= 1
    negligible = most < least.max(-1, keepdims=True) + _NEGLIGIBLE
    return np.asarray((slow | negligible).all(-1))


def _by_curvature(lower: Array, upper: Array, accuracy: float, scale: SmoothScale) -> tuple[Array, Array, Array]:
    """For each step of a gentle mixture: whether it stays above the threshold, stays below it, or moves steadily."""
    least = _excess_bound(lower, upper, -1, scale)
    most = _excess_bound(upper, lower, 1, scale)
    middle = (least + most) / 2
    doubt = most - least
    bends = np.pad(np.abs(np.diff(middle, 2)), ((0, 0), (1, 1)), "edge")
    bend = _highest_in_step(bends)
    return (
        _lowest_in_step(least) - bend > -accuracy,
        _highest_in_step(most) + bend < accuracy,
        np.abs(np.diff(middle)) > 2 * bend + _highest_in_step(doubt),
    )


def _lowest_in_step(values: Array) -> Array:
    return np.asarray(np.minimum(values[:, :-1], values[:, 1:]))


def _highest_in_step(values: Array) -> Array:
    return np.asarray(np.maximum(values[:, :-1], values[:, 1:]))


def _throughout_gap(holds: Array) -> Array:
    """For each gap, whether something holds in all its steps."""
    return np.asarray(holds.reshape(len(holds), GAPS, _STEPS).all(-1))


def is_clear(parts: Array, monotone: Array, accuracy: float, scale: SmoothScale) -> Array:
    """For each cell of `parts`, whether the verdict changes at most once in each gap.

    `monotone` says which of the five parts are known to be. A probability may pass the threshold by `accuracy` unseen.
    """
    values = _on_smooth_scales(parts, scale)
    # Where a predictive is not resolved, the component may do anything between the values.
    predictable = _misfit(values[:, :, LOG_PREDICTIVE])[1].all((1, 2))
    # Only ratios of predictives count, so what they have in common is taken out.
    heaviest = np.median(log_joint(values), 1).argmax(1)
    values[:, :, LOG_PREDICTIVE] -= values[np.arange(len(values)), :, LOG_PREDICTIVE, heaviest][..., None]

    lower, upper = _part_bounds(values, monotone)
    step_lower, step_upper = _lowest_in_step(lower), _highest_in_step(upper)
    above = _excess_bound(step_lower, step_upper, -1, scale) > -accuracy
    below = _excess_bound(step_upper, step_lower, 1, scale) < accuracy

    # Those bounds are wide where the parts offset one another. A gentle mixture is bounded by its own curvature.
    gentle = _is_gentle(step_lower, step_upper)
    curves_above, curves_below, steady = _by_curvature(lower, upper, accuracy, scale)
    clear_gaps = (
        _throughout_gap(above | (gentle & curves_above))
        | _throughout_gap(below | (gentle & curves_below))
        | _throughout_gap(gentle & steady)
    )
    return np.asarray(predictable & clear_gaps.all(1))
