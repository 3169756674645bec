"""Roots of many functions at once."""

from collections.abc import Callable

import numpy as np

from borrowspec.expressions.arrays import Array

Function = Callable[[Array, Array], Array]
"""From the indices of some problems, and a point for each, to the values there."""

_FARTHEST = 1e40


def solve_increasing(
    function: Function,
    start: Array,
    width: Array,
    tolerance: float = 1e-10,
    bracket: tuple[Array, Array] | None = None,
) -> Array:
    """Where each function passes from negative to positive; it should rise by about 1 over `width`.

    Secant steps, kept safe by bisection. A root more than 1e40 widths away is -inf or inf.
    """
    size = len(start)
    low, high = (np.array(end, float) for end in bracket or (np.full(size, -np.inf), np.full(size, np.inf)))
    root, left = np.array(start, float), np.arange(size)
    before, value_before = np.full(size, np.nan), np.full(size, np.nan)
    steps = np.full((2, size), np.inf)
    for attempt in range(200):
        x, own = root[left], width[left]
        value = function(left, x)
        lo, hi = np.where(value < 0, x, low[left]), np.where(value < 0, high[left], x)
        secant = x - value * ((x - before[left]) / (value - value_before[left]) if attempt else own)
        origin = start[left]
        middle = origin + own * np.sinh((np.arcsinh((lo - origin) / own) + np.arcsinh((hi - origin) / own)) / 2)
        middle = np.where((middle > lo) & (middle < hi), middle, (lo + hi) / 2)
        stride = 4 * own + np.abs(x - origin) * (2.0 if attempt < 5 else 2.0**attempt)
        enclosed, within = np.isfinite(hi - lo), (secant > lo) & (secant < hi)
        quick = np.abs(secant - x) < np.where(enclosed, steps[0, left] / 2, stride if attempt < 12 else 0)
        following = np.where(
            within & quick, secant, np.where(enclosed, middle, np.where(value < 0, x + stride, x - stride))
        )
        # The secant's next error is about the product of its last two.
        settled = within & (np.abs(value * value_before[left]) < tolerance / 100) & (np.abs(value) < 1e3 * tolerance)
        found = (np.abs(value) <= tolerance) | (hi - lo <= 1e-15 * (np.abs(x) + own))
        lost = ~enclosed & (np.abs(x - origin) > _FARTHEST * own)
        following = np.where(found, x, np.where(settled, secant, following))
        root[left] = np.where(np.isnan(value), np.nan, np.where(lost & ~found, np.copysign(np.inf, -value), following))
        low[left], high[left], before[left], value_before[left] = lo, hi, x, value
        steps[:, left] = steps[1, left], np.abs(following - x)
        left = left[~(found | settled | lost | np.isnan(value))]
        if not len(left):
            return root
    root[left] = np.nan
    return root


def solve_between(
    function: Function, low: Array, high: Array, at_low: Array, at_high: Array, tolerance: float = 1e-10
) -> Array:
    """The change of sign between two points whose values are known, in either direction."""
    sign = np.where(at_high > at_low, 1.0, -1.0)
    share = np.clip(np.nan_to_num(at_low / (at_low - at_high), nan=0.5), 0.02, 0.98)
    width = (high - low) / np.clip(np.abs(at_high - at_low), 1e-3, 1e3)
    return solve_increasing(
        lambda own, x: sign[own] * function(own, x), low + share * (high - low), width, tolerance, (low, high)
    )
