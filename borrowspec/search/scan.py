"""Samples a criterion over a range, halving each cell until no change of verdict can hide between its values."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, flat
from borrowspec.inference.criteria import MeanCriterion, PosteriorCriterion
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.logs import ACCURACY
from borrowspec.quadrature.roots import RowFunction
from borrowspec.search.cells import FOR_MEANS, FOR_PROBABILITIES, GAPS, is_clear
from borrowspec.search.intervals import Samples
from borrowspec.search.parts import ABOVE_LOWER, ABOVE_UPPER, LOG_WEIGHT, PART_COUNT, THRESHOLD, margin_of

MOST_VALUES = 4000
"""That one row of a scan may add to its first cells."""
_AT_ONCE = 20_000
"""How many gaps, times their components, are bounded together."""
_RESOLUTION = 1e-12
"""A gap that is this short, relative to its position, has too few digits to be divided."""
_ACCURACY_WITH_COVARIATES = 1e-4
_ACCURACY_OF_EMPIRICAL_BAYES = 1e-5
"""Next to a bound the top of a predictive is so flat that its position has only about six digits."""


def accuracy_of(trial: Trial) -> float:
    """By how much a probability may pass its threshold unseen: the noise that no finer scan would remove."""
    if any(arm.covariates for arm in trial.reduced):
        return _ACCURACY_WITH_COVARIATES
    if any(arm.maximised for arm in trial.reduced):
        return _ACCURACY_OF_EMPIRICAL_BAYES
    return ACCURACY


@dataclass(frozen=True)
class Scan:
    """A batch of searches for the positions at which a criterion is met."""

    criterion: PosteriorCriterion
    parts: RowFunction
    """From rows and positions to the criterion's parts there."""
    shortest: float
    """A gap this short is not divided. It is 1 where positions are whole numbers."""
    accuracy: float
    monotone_tails: bool = False

    def margin(self, rows: Array, positions: Array) -> Array:
        """Positive where the criterion is met."""
        return margin_of(self.parts(rows, positions), self.criterion)

    def _are_clear(self, parts: Array) -> Array:
        """For each cell, whether its values show every change of verdict."""
        monotone = np.zeros(PART_COUNT, bool)
        # Cells end where a formula turns, so within one the weights and the threshold are monotone.
        monotone[[LOG_WEIGHT, THRESHOLD]] = True
        monotone[[ABOVE_LOWER, ABOVE_UPPER]] = self.monotone_tails
        cells, components = len(parts), parts.shape[-1]
        chunks = np.array_split(parts, min(cells, 1 + cells * components * GAPS // _AT_ONCE))
        scale = FOR_MEANS if isinstance(self.criterion, MeanCriterion) else FOR_PROBABILITIES
        return np.concatenate([is_clear(chunk, monotone, self.accuracy, scale) for chunk in chunks])

    def _parts_in(self, rows: Array, positions: Array) -> Array:
        """At positions (cells, points), where `rows` has each cell's row."""
        parts = self.parts(np.repeat(rows, positions.shape[1]), positions.ravel())
        return parts.reshape(*positions.shape, *parts.shape[1:])

    def samples(self, size: int, starts: Array, ends: Array) -> Samples:
        """For `size` rows, over cells that end wherever a formula turns. Raises AccuracyError if any stays in doubt.

        The cells' ends are shared by all rows, or given as (rows, cells).
        """
        shape = (size, starts.shape[-1])
        rows = np.repeat(np.arange(size), shape[1])
        positions = np.linspace(flat(starts, shape), flat(ends, shape), GAPS + 1, axis=1)
        parts = self._parts_in(rows, positions)
        values_added = np.zeros(size)
        found = []
        while True:
            gap = positions[:, 1] - positions[:, 0]
            is_short = gap <= np.maximum(self.shortest, _RESOLUTION * np.abs(positions[:, 0]))
            done = is_short | self._are_clear(parts)
            margins = margin_of(parts[done], self.criterion)
            found.append([np.repeat(rows[done], GAPS + 1), positions[done].ravel(), margins.ravel()])
            if done.all():
                return Samples.in_order(*map(np.concatenate, zip(*found, strict=True)))

            rows, positions, parts = rows[~done], positions[~done], parts[~done]
            values_added += GAPS * np.bincount(rows, minlength=size)
            if values_added.max() > MOST_VALUES:
                raise AccuracyError(f"{MOST_VALUES:,} values did not rule out a change of verdict between them")
            middles = (positions[:, :-1] + positions[:, 1:]) / 2
            parts = _halves(parts, self._parts_in(rows, middles))
            positions = _halves(positions, middles)
            rows = np.tile(rows, 2)


def _halves(known: Array, middles: Array) -> Array:
    """The first half of every cell, and then the second, each with a value added in each of its gaps."""
    merged = np.empty((len(known), 2 * GAPS + 1, *known.shape[2:]))
    merged[:, ::2] = known
    merged[:, 1::2] = middles
    return np.concatenate([merged[:, : GAPS + 1], merged[:, GAPS:]])


def whole_cells(edges: Array) -> tuple[Array, Array]:
    """The starts and ends of cells that cover the whole numbers from the first edge to the last, at least 8 apart.

    Each length is a power of 2, so that halving a cell gives whole positions. Cells may overlap.
    """
    starts, ends = [], []
    for first, last in pairwise(edges.tolist()):
        if last - first < GAPS:
            first = min(first, edges[-1] - GAPS)
            last = first + GAPS
        length = 2 ** int(np.log2(last - first))
        starts += [first, last - length]
        ends += [first + length, last]
    cells = np.unique([starts, ends], axis=1)
    return cells[0].astype(float), cells[1].astype(float)
