"""Scans ranges, halving each cell until it is clear, and finds the changes of verdict between the values taken."""

from dataclasses import dataclass

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, flat
from borrowspec.inference.trial import Criterion, Trial
from borrowspec.quadrature.logs import ACCURACY
from borrowspec.quadrature.roots import Function, solve_between
from borrowspec.search.cells import GAPS, is_clear
from borrowspec.search.parts import ABOVE_LOWER, ABOVE_UPPER, LOG_WEIGHT, THRESHOLD, margin_of

MOST_VALUES = 4000
"""That one row of a scan may add to its first cells."""
_AT_ONCE = 20_000
"""How many cells, times their components, are bounded together."""

Intervals = tuple[Array, Array]
"""Lower and upper ends (rows, intervals). An unused place has its lower end at or above its upper."""


def accuracy_of(trial: Trial) -> float:
    """By how much a probability may pass its threshold unseen: the noise that no finer scan would remove."""
    if any(arm.covariates for arm in trial.derived):
        return 1e-4
    # Next to a bound the top of a predictive is so flat that its position has only about six digits.
    return 1e-5 if any(arm.maximised for arm in trial.derived) else ACCURACY


@dataclass(frozen=True)
class Samples:
    """Margins, in order of row and position. Between two neighbours in a row, the sign changes at most once."""

    rows: Array
    positions: Array
    margins: Array

    def changes(self) -> Array:
        """The index of the sample before each change of sign."""
        positive = self.margins > 0
        return np.flatnonzero((positive[:-1] != positive[1:]) & (self.rows[:-1] == self.rows[1:]))


@dataclass(frozen=True)
class Scan:
    """A batch of searches for the positions at which a criterion is met."""

    test: Criterion
    parts: Function
    """From rows and positions to the criterion's parts there."""
    shortest: float
    """A gap this short is not divided. It is 1 where positions are whole numbers."""
    accuracy: float
    monotone_tails: bool = False

    def margin(self, rows: Array, positions: Array) -> Array:
        return margin_of(self.parts(rows, positions), self.test)

    def _are_clear(self, parts: Array) -> Array:
        # Cells end where a formula turns, so within one the weights and the threshold are monotone.
        monotone = np.zeros(5, bool)
        monotone[[LOG_WEIGHT, THRESHOLD]], monotone[[ABOVE_LOWER, ABOVE_UPPER]] = True, self.monotone_tails
        chunks = np.array_split(parts, min(len(parts), 1 + len(parts) * parts.shape[-1] * GAPS // _AT_ONCE))
        return np.concatenate([is_clear(chunk, monotone, self.accuracy) for chunk in chunks])

    def _parts_in(self, rows: Array, positions: Array) -> Array:
        parts = self.parts(np.repeat(rows, positions.shape[1]), positions.ravel())
        return parts.reshape(*positions.shape, *parts.shape[1:])

    def samples(self, size: int, starts: Array, ends: Array) -> Samples:
        """For `size` rows, over cells that end wherever a formula turns. Raises AccuracyError if any stays in doubt.

        The cells' ends are shared by all rows, or given as (rows, cells).
        """
        shape = (size, starts.shape[-1])
        rows = np.repeat(np.arange(size), shape[1])
        positions = np.linspace(flat(starts, shape), flat(ends, shape), GAPS + 1, axis=1)
        parts, added, found = self._parts_in(rows, positions), np.zeros(size), []
        while True:
            gap = positions[:, 1] - positions[:, 0]
            done = (gap <= np.maximum(self.shortest, 1e-12 * np.abs(positions[:, 0]))) | self._are_clear(parts)
            margins = margin_of(parts[done], self.test)
            found.append([np.repeat(rows[done], GAPS + 1), positions[done].ravel(), margins.ravel()])
            if done.all():
                return _in_order(*map(np.concatenate, zip(*found, strict=True)))
            rows, positions, parts = rows[~done], positions[~done], parts[~done]
            added += GAPS * np.bincount(rows, minlength=size)
            if added.max() > MOST_VALUES:
                raise AccuracyError(f"{MOST_VALUES:,} values did not rule out a change of verdict between them")
            middles = (positions[:, :-1] + positions[:, 1:]) / 2
            parts = _halves(parts, self._parts_in(rows, middles))
            rows, positions = np.tile(rows, 2), _halves(positions, middles)


def _halves(known: Array, middles: Array) -> Array:
    """The first half of every cell, and then the second, each with a value added in each of its gaps."""
    merged = np.empty((len(known), 2 * GAPS + 1, *known.shape[2:]))
    merged[:, ::2], merged[:, 1::2] = known, middles
    return np.concatenate([merged[:, : GAPS + 1], merged[:, GAPS:]])


def _in_order(rows: Array, positions: Array, margins: Array) -> Samples:
    if np.isnan(margins).any():
        raise AccuracyError("a criterion's probability has no value at some point of the range that is searched")
    order = np.lexsort((positions, rows))
    rows, positions, margins = rows[order], positions[order], margins[order]
    distinct = np.append(True, (np.diff(rows) != 0) | (np.diff(positions) != 0))
    return Samples(rows[distinct], positions[distinct], margins[distinct])


def sampled(margin: Function, grid: Array) -> Samples:
    """On a grid (rows, points), for margins that are known to change sign at most once."""
    rows = np.repeat(np.arange(len(grid)), grid.shape[1])
    return _in_order(rows, grid.ravel(), margin(rows, grid.ravel()))


def whole_cells(edges: Array) -> tuple[Array, Array]:
    """Cells that cover the whole numbers from the first edge to the last, at least 8 apart, and halve into such."""
    starts, ends = [], []
    for first, last in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        if last - first < GAPS:
            first = min(first, edges[-1] - GAPS)
            last = first + GAPS
        length = 2 ** int(np.log2(last - first))
        starts += [first, last - length]
        ends += [first + length, last]
    cells = np.unique([starts, ends], axis=1)
    return cells[0].astype(float), cells[1].astype(float)


def _whole_changes(margin: Function, samples: Samples) -> Array:
    """For each change of sign, the first whole position with the new sign."""
    before = samples.changes()
    rows, positive = samples.rows[before], samples.margins[before] > 0
    low, high = samples.positions[before], samples.positions[before + 1]
    while len(left := np.flatnonzero(high - low > 1)):
        middle = (low[left] + high[left]) // 2
        same = (margin(rows[left], middle) > 0) == positive[left]
        low[left[same]], high[left[~same]] = middle[same], middle[~same]
    return np.asarray(high)


def _roots(margin: Function, samples: Samples) -> Array:
    """For each change of sign, its position."""
    before, x, values = samples.changes(), samples.positions, samples.margins
    if not len(before):
        return np.zeros(0)
    rows, after = samples.rows[before], before + 1
    roots = solve_between(lambda i, y: margin(rows[i], y), x[before], x[after], values[before], values[after])
    if np.isnan(roots).any():
        raise AccuracyError("the point at which a verdict changes could not be found")
    return roots


def positive_intervals(margin: Function, samples: Samples, whole: bool = False) -> Intervals:
    """Where each row's margin is positive. An interval that reaches the row's first or last sample has no end there.

    Among `whole` numbers, an interval holds its lower end and not its upper.
    """
    rows, values, roots = samples.rows, samples.margins, np.full(len(samples.rows), np.inf)
    roots[samples.changes()] = _whole_changes(margin, samples) if whole else _roots(margin, samples)
    positive, first = values > 0, np.diff(rows, prepend=-1) > 0
    last = np.roll(first, -1)
    starts = np.flatnonzero(positive & (first | ~np.roll(positive, 1)))
    ends = np.flatnonzero(positive & (last | ~np.roll(positive, -1)))
    counts = np.bincount(rows[starts], minlength=rows[-1] + 1)
    lower, upper = np.zeros((2, len(counts), max(counts.max(), 1)))
    place = rows[starts], np.arange(len(starts)) - (np.cumsum(counts) - counts)[rows[starts]]
    lower[place], upper[place] = np.where(first[starts], -np.inf, roots[starts - 1]), roots[ends]
    return lower, upper


def intersect(first: Intervals, second: Intervals) -> Intervals:
    lower = np.maximum(first[0][:, :, None], second[0][:, None])
    upper = np.minimum(first[1][:, :, None], second[1][:, None])
    return lower.reshape(len(lower), -1), upper.reshape(len(upper), -1)
