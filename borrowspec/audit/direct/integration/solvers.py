"""The audit's searches for a root and for a peak. All but `root_between` solve many problems at once."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq

from borrowspec.audit.direct.integration.formulas import cleaned
from borrowspec.audit.direct.integration.spans import Array, Peak

ArrayFunction = Callable[[Array], Array]

_ZOOM = np.linspace(-1, 1, 9)
"""One round of the search for a peak, in units of its reach. The next round reaches as far as one step of this."""
_WIDTH_PROBES = np.outer([-1, 1], 0.3 ** np.arange(7)).ravel()
_MOST_PEAKS, _LOWEST_PEAK = 8, 60
"""How many peaks are followed, and how far below the highest their logs may lie."""
FALL_AT_WIDTH = 0.5
"""A peak's width is the distance at which its log has fallen by this much, as a normal's has at one sd."""


def root_between(function: Callable[[float], float], low: float, high: float, tolerance: float = 1e-300) -> float:
    """Where a function that has opposite signs at `low` and `high` is zero: to 13 digits, or within `tolerance`."""
    return float(brentq(function, low, high, xtol=tolerance, rtol=1e-13, disp=False))


def sign_changes(function: ArrayFunction, low: Array, high: Array, halvings: int, chords: int = 0) -> Array:
    """Where a function that changes its sign once between `low` and `high` does so. If it never does, that is `high`.

    The bracket is halved so many times, and then cut by so many chords, which are quicker for a smooth function.
    """
    at_low, at_high = function(low), function(high)
    middle = high
    for step in range(halvings + chords):
        share = 0.5 if step < halvings else np.fmin(np.fmax(at_low / (at_low - at_high), 0), 1)
        middle = low + share * (high - low)
        at_middle = function(middle)
        is_before = (at_middle > 0) == (at_low > 0)
        low, at_low = np.where(is_before, middle, low), np.where(is_before, at_middle, at_low)
        high, at_high = np.where(is_before, high, middle), np.where(is_before, at_high, at_middle)
    return middle


def _at_highest(points: Array, logs: Array) -> Array:
    return np.take_along_axis(np.broadcast_to(points, logs.shape), logs.argmax(-1)[..., None], -1)


def highest_near(log_function: ArrayFunction, start: Array, reach: Array, rounds: int) -> Array:
    """The place of a peak within `reach` of `start`. Each round leaves a quarter of the doubt.

    The function takes points along the last axis, on which `start`, `reach` and the result have length 1.
    """
    for _ in range(rounds):
        points = start + reach * _ZOOM
        start = _at_highest(points, cleaned(log_function(points)))
        reach = reach * (_ZOOM[1] - _ZOOM[0])
    return start


def highest_peak(log_function: ArrayFunction, scan: Array, rounds: int) -> Peak:
    """The centre and width of the peak next to the highest point of a scan, which is sorted along its last axis."""
    logs = cleaned(log_function(scan))
    gaps = np.diff(scan, prepend=scan[..., :1], append=scan[..., -1:])
    reach = _at_highest(np.maximum(gaps[..., :-1], gaps[..., 1:]), logs)
    centre = highest_near(log_function, _at_highest(scan, logs), reach, rounds)
    distances = reach * np.append(0, _WIDTH_PROBES)
    logs = cleaned(log_function(centre + distances))
    has_fallen = logs < logs[..., :1] - FALL_AT_WIDTH
    return centre, np.where(has_fallen, np.abs(distances), reach).min(-1, keepdims=True)


def local_maxima(logs: Array) -> Array:
    """The positions of the local maxima in a sequence, highest first."""
    tops = 1 + np.flatnonzero((logs[1:-1] > logs[:-2]) & (logs[1:-1] >= logs[2:]))
    return tops[np.argsort(-logs[tops])]


def scanned_peaks(log_function: ArrayFunction, scan: Array) -> list[Peak]:
    """The highest peaks that a sorted scan shows, highest first. A level stretch is none, whatever its rounding."""
    logs = cleaned(log_function(scan))
    tops = local_maxima(logs)
    tops = tops[logs[tops] - np.minimum(logs[tops - 1], logs[tops + 1]) > 1e-9 * (1 + np.abs(logs[tops]))]
    if not len(tops):
        return []
    centres, widths = highest_peak(log_function, scan[tops[:_MOST_PEAKS, None] + np.array([-1, 0, 1])], rounds=6)
    heights = cleaned(log_function(centres))[:, 0]
    kept = [index for index in np.argsort(-heights) if heights[index] > heights.max() - _LOWEST_PEAK]
    return [(centres[index, 0], widths[index, 0]) for index in kept]
