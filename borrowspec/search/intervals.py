"""From samples of a function to the intervals in which it is positive, for a batch of rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.roots import RowFunction, solve_between

Intervals = tuple[Array, Array]
"""Lower and upper ends (rows, intervals). An unused place has its lower end at or above its upper."""


@dataclass(frozen=True)
class Samples:
    """Margins, in order of row and position. Between two neighbours in a row, the sign changes at most once."""

    rows: Array
    positions: Array
    margins: Array

    @classmethod
    def in_order(cls, rows: Array, positions: Array, margins: Array) -> "Samples":
        """From samples in any order, some of which may repeat."""
        if np.isnan(margins).any():
            raise AccuracyError("a criterion's probability has no value at some point of the range that is searched")
        order = np.lexsort((positions, rows))
        is_new = np.append(True, (np.diff(rows[order]) != 0) | (np.diff(positions[order]) != 0))
        kept = order[is_new]
        return cls(rows[kept], positions[kept], margins[kept])

    @classmethod
    def on_grid(cls, margin: RowFunction, grid: Array) -> "Samples":
        """On a grid (rows, points), for margins that are known to change sign at most once."""
        rows = np.repeat(np.arange(len(grid)), grid.shape[1])
        return cls.in_order(rows, grid.ravel(), margin(rows, grid.ravel()))

    def changes(self) -> Array:
        """The index of the sample before each change of sign."""
        positive = self.margins > 0
        return np.flatnonzero((positive[:-1] != positive[1:]) & (self.rows[:-1] == self.rows[1:]))


def first_whole(is_past: Callable[[Array, Array], Array], low: Array, high: Array) -> Array:
    """For each of some problems, the first whole number above `low` at which `is_past(problems, numbers)` holds.

    It must hold from there on, and is taken to hold at `high`. Neither end is tried.
    """
    low, high = low.copy(), high.copy()
    while True:
        unsolved = np.flatnonzero(high - low > 1)
        if not len(unsolved):
            return high
        middle = (low[unsolved] + high[unsolved]) // 2
        past = is_past(unsolved, middle)
        high[unsolved[past]] = middle[past]
        low[unsolved[~past]] = middle[~past]


def _whole_changes(margin: RowFunction, samples: Samples) -> Array:
    """For each change of sign, the first whole position with the new sign."""
    before = samples.changes()
    rows = samples.rows[before]
    was_positive = samples.margins[before] > 0

    def has_changed(changes: Array, positions: Array) -> Array:
        return np.asarray((margin(rows[changes], positions) > 0) != was_positive[changes])

    return first_whole(has_changed, samples.positions[before], samples.positions[before + 1])


def _roots(margin: RowFunction, samples: Samples) -> Array:
    """For each change of sign, its position."""
    before = samples.changes()
    if not len(before):
        return np.zeros(0)
    rows = samples.rows[before]
    roots = solve_between(
        lambda changes, positions: margin(rows[changes], positions),
        samples.positions[before],
        samples.positions[before + 1],
        samples.margins[before],
        samples.margins[before + 1],
    )
    if np.isnan(roots).any():
        raise AccuracyError("the point at which a verdict changes could not be found")
    return roots


def positive_intervals(margin: RowFunction, samples: Samples, whole: bool = False) -> Intervals:
    """Where each row's margin is positive. An interval that reaches the row's first or last sample has no end there.

    Among `whole` numbers, an interval holds its lower end and not its upper.
    """
    change_after = np.full(len(samples.rows), np.inf)
    change_after[samples.changes()] = _whole_changes(margin, samples) if whole else _roots(margin, samples)

    positive = samples.margins > 0
    opens_row = np.diff(samples.rows, prepend=-1) > 0
    closes_row = np.roll(opens_row, -1)
    starts = np.flatnonzero(positive & (opens_row | ~np.roll(positive, 1)))
    ends = np.flatnonzero(positive & (closes_row | ~np.roll(positive, -1)))

    rows = samples.rows[starts]
    per_row = np.bincount(rows, minlength=samples.rows[-1] + 1)
    places = np.arange(len(starts)) - (np.cumsum(per_row) - per_row)[rows]
    lower, upper = np.zeros((2, len(per_row), max(per_row.max(), 1)))
    lower[rows, places] = np.where(opens_row[starts], -np.inf, change_after[starts - 1])
    upper[rows, places] = change_after[ends]
    return lower, upper


def intersect(first: Intervals, second: Intervals) -> Intervals:
    """Row by row, what lies in both."""
    lower = np.maximum(first[0][:, :, None], second[0][:, None])
    upper = np.minimum(first[1][:, :, None], second[1][:, None])
    return lower.reshape(len(lower), -1), upper.reshape(len(upper), -1)


def everything(rows: int) -> Intervals:
    return np.full((rows, 1), -np.inf), np.full((rows, 1), np.inf)


def nothing(rows: int) -> Intervals:
    return np.full((rows, 1), np.inf), np.full((rows, 1), np.inf)


def tidied(intervals: Intervals) -> Intervals:
    """In rising order, with the unused places last and at infinity, and without those that no row uses."""
    lower, upper = intervals
    is_used = lower < upper
    lower, upper = np.where(is_used, lower, np.inf), np.where(is_used, upper, np.inf)
    if is_used.shape[1] == 1:
        return lower, upper
    width = max(int(is_used.sum(1).max()), 1)
    return np.sort(lower)[:, :width], np.sort(upper)[:, :width]


def without(whole: Intervals, part: Intervals) -> Intervals:
    """Row by row, what lies in the first and not in the second."""
    lower, upper = tidied(part)
    start, end = everything(len(lower))
    return tidied(intersect(whole, (np.hstack([start, upper]), np.hstack([lower, end]))))
