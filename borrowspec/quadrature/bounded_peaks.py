"""Finds the peaks of a batch of log functions on the line, by halving cells until a bound shows that none hides one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.hints import NodeHints

UNSEEN = 0.05
"""How far a function may rise, within a cell, above the higher of its values at the cell's ends."""
_NEGLIGIBLE = 1e4
"""A cell that lies this far below the highest value found is left as it is."""
_BULK, _SHOULDER = 2.0, 0.5
"""How far a normal peak has fallen at two sds, and at one."""
_LEAST_RISE = 1e-6
"""A smaller one may be rounding."""
_MOST_POINTS, _MOST_PEAKS, _MOST_ROUNDS = 3000, 40, 80


@dataclass(frozen=True)
class Cells:
    """Some stretches of the line, each in one row of the batch."""

    rows: Array
    low: Array
    high: Array
    highest_end: Array
    """The function's greater value at the two ends."""


Function = Callable[[Array, Array], Array]
"""From flat rows and points to values, which may be -inf but not NaN."""
Ceiling = Callable[[Cells], Array]
"""For each cell, a value that the function does not exceed within it; NaN if none is known."""


@dataclass(frozen=True)
class FoundPeaks:
    """What the search shows of each row."""

    hints: NodeHints
    is_complete: Array
    """Whether every cell was bounded and every peak is among the hints."""
    highest: Array
    """The greatest value found."""


class _Search:
    """The points of all rows in flat arrays, by row and then position. A cell is known by the point at its low end."""

    def __init__(self, function: Function, size: int, edges: Array) -> None:
        self.function, self.size = function, size
        self.rows = np.repeat(np.arange(size), len(edges))
        self.points = np.tile(edges, size)
        self.values = function(self.rows, self.points)
        self.ceilings = np.full(len(self.rows), np.inf)
        self.is_new = np.ones(len(self.rows), bool)

    @property
    def starts(self) -> Array:
        """The position of each row's first point."""
        return np.searchsorted(self.rows, np.arange(self.size))

    def _concave_ceilings(self) -> Array:
        """A concave function lies below the extension of the chord of either neighbouring cell."""
        lengths = np.diff(self.points)
        slopes = np.where(lengths > 0, np.diff(self.values) / lengths, np.nan)
        from_below = self.values[:-1] + np.maximum(np.append(np.nan, slopes[:-1]), 0) * lengths
        from_above = self.values[1:] + np.maximum(-np.append(slopes[1:], np.nan), 0) * lengths
        # Between two points at which it is -inf, it is -inf too, if it is finite anywhere else.
        is_empty = np.isneginf(self.values[:-1]) & np.isneginf(self.values[1:])
        return np.where(is_empty, -np.inf, np.fmin(from_below, from_above))

    def _ceilings(self, ceiling: Ceiling, is_cell: Array, highest_end: Array) -> Array:
        new = np.flatnonzero(self.is_new[:-1] & is_cell)
        self.ceilings[new] = ceiling(Cells(self.rows[new], self.points[new], self.points[new + 1], highest_end[new]))
        self.is_new[:] = False
        return self.ceilings[:-1]

    @property
    def highest(self) -> Array:
        """Each row's greatest value so far."""
        return np.maximum.reduceat(self.values, self.starts)

    def _unsettled(self, ceiling: Ceiling | None, is_wanted: Array) -> tuple[Array, Array]:
        """Whether each cell may hide a peak, and whether it is too steep to show the shape of the highest one."""
        best = self.highest[self.rows[:-1]]
        highest_end = np.maximum(self.values[:-1], self.values[1:])
        is_cell = (np.diff(self.rows) == 0) & is_wanted[self.rows[:-1]]
        allowed = np.maximum(highest_end + UNSEEN + 1e-12 * np.abs(np.nan_to_num(highest_end)), best - _NEGLIGIBLE)
        ceilings = self._ceilings(ceiling, is_cell, highest_end) if ceiling else self._concave_ceilings()
        may_hide = ~(ceilings <= allowed)
        is_steep = (highest_end > best - _BULK) & (np.abs(np.diff(self.values)) > _BULK / 2)
        return may_hide & is_cell, is_steep & is_cell

    def _halve(self, chosen: Array) -> bool:
        """Halves those of the chosen cells that can be. False if there is none."""
        has_room = np.bincount(self.rows)[self.rows[:-1]] < _MOST_POINTS
        cells = np.flatnonzero(chosen & has_room)
        low, high = self.points[cells], self.points[cells + 1]
        middles = np.sinh((np.arcsinh(low) + np.arcsinh(high)) / 2)
        is_long = high - low > 1e-13 * np.maximum(np.abs(low), np.abs(high))
        cells, middles = cells[is_long], middles[is_long]
        if not len(cells):
            return False
        self.is_new[cells] = True
        self.values = np.insert(self.values, cells + 1, self.function(self.rows[cells], middles))
        self.points = np.insert(self.points, cells + 1, middles)
        self.rows = np.insert(self.rows, cells + 1, self.rows[cells])
        self.ceilings = np.insert(self.ceilings, cells + 1, np.inf)
        self.is_new = np.insert(self.is_new, cells + 1, True)
        return True

    def refine(self, ceiling: Ceiling | None, is_wanted: Array) -> Array:
        """Halves the cells of the wanted rows. Returns whether each row is left without a cell that may hide a peak."""
        may_hide, is_steep = self._unsettled(ceiling, is_wanted)
        for _ in range(_MOST_ROUNDS):
            if not self._halve(may_hide | is_steep):
                break
            may_hide, is_steep = self._unsettled(ceiling, is_wanted)
        return np.asarray(np.bincount(self.rows[:-1], may_hide, self.size) == 0)

    def padded(self) -> tuple[Array, Array]:
        """The points and the values as (rows, count), with each row's last repeated."""
        counts = np.bincount(self.rows)
        index = self.starts[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)
        return self.points[index], self.values[index]


def _ends_of_run(points: Array, values: Array, fall: float) -> tuple[Array, Array]:
    """The nearest point on each side of the highest at which the function has fallen so far; NaN if there is none."""
    top = np.argmax(values, 1)[:, None]
    has_fallen = values < values.max(1, keepdims=True) - fall
    is_below = np.arange(points.shape[1]) < top
    low = np.fmax.reduce(np.where(has_fallen & is_below, points, np.nan), 1)
    high = np.fmin.reduce(np.where(has_fallen & ~is_below, points, np.nan), 1)
    return low, high


def _main_peak(points: Array, values: Array) -> NodeHints:
    """The highest peak. If that is a plateau that goes on to one end of the line, its edge."""
    top = points[np.arange(len(points)), np.argmax(values, 1)]
    low, high = _ends_of_run(points, values, _BULK)
    edge = np.fmax(low, high)
    shoulder = np.where(np.isnan(low), *reversed(_ends_of_run(points, values, _SHOULDER / 2)))
    is_peak = ~np.isnan(high - low)
    centre = np.where(is_peak, top, shoulder)
    width = np.where(is_peak, (high - low) / 4, np.abs(edge - shoulder))
    is_flat = ~(width > 0)
    return NodeHints.one(np.where(is_flat, 0, centre), np.where(is_flat, points[:, -1], width), len(points))


def _other_peaks(points: Array, values: Array, is_wanted: Array) -> tuple[NodeHints, Array]:
    """The highest of the remaining peaks, and whether those are all that matter in each row."""
    inner = values[:, 1:-1]
    lower_side = np.minimum(values[:, :-2], values[:, 2:])
    is_peak = (inner > values[:, :-2]) & (inner >= values[:, 2:]) & (points[:, 2:] > points[:, 1:-1])
    is_peak &= inner - lower_side > _LEAST_RISE + 1e-12 * np.abs(inner)
    is_peak &= inner > values.max(1, keepdims=True) - _NEGLIGIBLE
    is_peak &= np.arange(1, points.shape[1] - 1) != np.argmax(values, 1)[:, None]
    is_peak &= is_wanted[:, None]
    counts = is_peak.sum(1)
    order = np.argsort(np.where(is_peak, -inner, np.inf), 1)[:, : min(counts.max(), _MOST_PEAKS)]
    centres = np.where(is_peak, points[:, 1:-1], np.nan)
    widths = (points[:, 2:] - points[:, :-2]) / 2
    hints = NodeHints(np.take_along_axis(centres, order, 1), np.take_along_axis(widths, order, 1))
    return hints, counts <= _MOST_PEAKS


def find_peaks(function: Function, size: int, edges: Array, ceiling: Ceiling | None, floor: float) -> FoundPeaks:
    """The peaks of each of `size` rows, from the first of the `edges` to the last.

    Without a `ceiling` the function must be concave. A peak is missed only if it rises less than UNSEEN above a
    neighbouring point, or lies negligibly low, or its row is marked as incomplete. So is a row in which a first climb
    stays below `floor`.
    """
    search = _Search(function, size, edges)
    search.refine(None, np.ones(size, bool))
    is_wanted = search.highest >= floor
    if ceiling is None:
        return FoundPeaks(_main_peak(*search.padded()), is_wanted, search.highest)
    is_bounded = search.refine(ceiling, is_wanted)
    points, values = search.padded()
    others, has_all = _other_peaks(points, values, is_wanted & is_bounded)
    return FoundPeaks(_main_peak(points, values) + others, is_wanted & is_bounded & has_all, search.highest)
