"""The one root search: secant steps, kept safe by bisection, for many functions at once."""

from collections.abc import Callable

import numpy as np

from borrowspec.expressions.arrays import Array

RowFunction = Callable[[Array, Array], Array]
"""From the indices of some problems, and a point for each, to the values there."""

_FARTHEST = 1e40
_MAX_STEPS = 200


def _midpoint(low: Array, high: Array, origin: Array, width: Array) -> Array:
    """Halfway on a scale that is logarithmic far from the origin, so that a huge bracket shrinks quickly."""
    # A bracket far narrower than the expected width shows that the function has a finer scale of its own. A float
    # can hold that only near zero.
    is_finer = high - low < 1e-6 * width
    origin = np.where(is_finer, 0, origin)
    width = np.where(is_finer, np.minimum(width, 1), width)
    middle = origin + width * np.sinh((np.arcsinh((low - origin) / width) + np.arcsinh((high - origin) / width)) / 2)
    return np.asarray(np.where((middle > low) & (middle < high), middle, (low + high) / 2))


def solve_increasing(
    function: RowFunction,
    start: Array,
    width: Array,
    tolerance: float = 1e-10,
    bracket: tuple[Array, Array] | None = None,
) -> Array:
    """Where each function passes from negative to positive. It should rise by about 1 over `width`.

    `tolerance` is that of the function's value. A root more than 1e40 widths from `start` is -inf or inf, and one
    that is not found is NaN.
    """
    size = len(start)
    lows, highs = np.full(size, -np.inf), np.full(size, np.inf)
    if bracket:
        lows[:], highs[:] = bracket
    root = np.array(start, float)
    previous, previous_value = np.full(size, np.nan), np.full(size, np.nan)
    last_two_steps = np.full((2, size), np.inf)
    unsolved = np.arange(size)
    for attempt in range(_MAX_STEPS):
        x, origin, unit = root[unsolved], start[unsolved], width[unsolved]
        value = function(unsolved, x)
        low = np.where(value < 0, x, lows[unsolved])
        high = np.where(value < 0, highs[unsolved], x)
        enclosed = np.isfinite(high - low)

        stride = 4 * unit + np.abs(x - origin) * (2.0 if attempt < 5 else 2.0**attempt)
        inverse_slope = (x - previous[unsolved]) / (value - previous_value[unsolved]) if attempt else unit
        secant = x - value * inverse_slope
        within = (secant > low) & (secant < high)
        longest = np.where(enclosed, last_two_steps[0, unsolved] / 2, stride if attempt < 12 else 0)
        following = secant
        is_trusted = within & (np.abs(secant - x) < longest)
        if not is_trusted.all():
            # The safe step halves the bracket, or strides outward ever faster while there is none.
            safe = np.where(enclosed, _midpoint(low, high, origin, unit), np.where(value < 0, x + stride, x - stride))
            following = np.where(is_trusted, secant, safe)

        # The secant's next error is about the product of its last two.
        next_error = np.abs(value * previous_value[unsolved])
        settled = within & (next_error < tolerance / 100) & (np.abs(value) < 1e3 * tolerance)
        found = (np.abs(value) <= tolerance) | (high - low <= 1e-15 * (np.abs(x) + np.minimum(unit, 1)))
        lost = ~enclosed & (np.abs(x - origin) > _FARTHEST * unit)
        following = np.where(found, x, np.where(settled, secant, following))
        root[unsolved] = np.where(lost & ~found, np.copysign(np.inf, -value), following)
        root[unsolved[np.isnan(value)]] = np.nan

        lows[unsolved], highs[unsolved] = low, high
        previous[unsolved], previous_value[unsolved] = x, value
        last_two_steps[:, unsolved] = last_two_steps[1, unsolved], np.abs(following - x)
        unsolved = unsolved[~(found | settled | lost | np.isnan(value))]
        if not len(unsolved):
            return root
    root[unsolved] = np.nan
    return root


def solve_between(
    function: RowFunction, low: Array, high: Array, at_low: Array, at_high: Array, tolerance: float = 1e-10
) -> Array:
    """The change of sign between two points whose values are known, in either direction."""
    sign = np.where(at_high > at_low, 1.0, -1.0)
    share = np.clip(np.nan_to_num(at_low / (at_low - at_high), nan=0.5), 0.02, 0.98)
    width = (high - low) / np.clip(np.abs(at_high - at_low), 1e-3, 1e3)

    def rising(problems: Array, x: Array) -> Array:
        return np.asarray(sign[problems] * function(problems, x))

    return solve_increasing(rising, low + share * (high - low), width, tolerance, (low, high))
