"""Summaries of the posterior after many pairs of counts. They are smooth in the counts, so most are interpolated.

The pairs are divided into tiles. A summary is worked out at a few counts along each side of a tile, and the tile is
halved unless a polynomial through those has converged. A short side keeps all of its counts.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev

from borrowspec.design.counts.effects import tabulated_effects
from borrowspec.design.counts.posteriors import Cells, CountPosteriors, Question
from borrowspec.design.counts.quantiles import tabulated_contrasts
from borrowspec.design.space import OutcomePosteriors, interval_ends
from borrowspec.expressions.arrays import Array
from borrowspec.progress import steps

_FEW_OUTCOMES = 40
"""For no more than these, a table costs more than it saves."""
_NODES = 28
"""Along a side that is interpolated."""
_SHORT_SIDE = 80
_LONGEST_SIDE = 16
"""In roots of the count. The nodes are then about a standard error apart, and no posterior's weights turn unseen."""
_TOLERANCE = 2e-8
"""Of an interpolated summary, relative to its largest size in the tile."""


class _Side:
    """The counts of one group in a tile, and the nodes among them. Both are indices of the group's counts."""

    def __init__(self, counts: Array, is_smooth: bool) -> None:
        self.first, last = counts.min(), counts.max()
        self.length = last - self.first + 1
        self.is_interpolated = is_smooth and self.length > _SHORT_SIDE
        offsets = np.arange(self.length)
        self.matrix: Array = np.eye(self.length)
        """Takes the values at the nodes to those at every count."""
        if self.is_interpolated:
            basis = chebyshev.chebvander(np.linspace(-1, 1, self.length), _NODES - 1)
            # Chebyshev's points, moved apart where two would fall on one count.
            nearest = np.round((chebyshev.chebpts2(_NODES) + 1) / 2 * (self.length - 1)).astype(np.intp)
            offsets = np.clip(nearest, offsets[:_NODES], offsets[-_NODES:])
            self._to_series = np.linalg.inv(basis[offsets])
            self.matrix = basis @ self._to_series
        self.nodes = self.first + offsets

    def is_resolved(self, values: Array) -> bool:
        """Whether the polynomials through these values, with the nodes on their last axis, have converged."""
        if not self.is_interpolated:
            return True
        last_terms = np.abs(values @ self._to_series[-3:].T).sum(-1)
        return bool(np.all(last_terms <= _TOLERANCE * np.abs(values).max()))


def _halves(counts: Array) -> tuple[Array, Array]:
    is_low = counts <= (counts.min() + counts.max()) / 2
    return is_low, ~is_low


class PairSummaries:
    """The parameter's posterior after each of some `cells` of two groups. It is a `metrics.PosteriorBatch`."""

    def __init__(self, posteriors: CountPosteriors, cells: Cells) -> None:
        self.posteriors, self.cells = posteriors, cells
        trial = posteriors.trial
        self._tabulated = tabulated_effects if trial.arms[0].sampling.regression else tabulated_contrasts
        # A prior that depends on the data may change at any one count.
        self._is_smooth = [bool(arm.is_improper or arm.prior) for arm in trial.arms] * (2 // len(trial.arms))
        self._intervals: dict[float, Array] = {}
        self._last_table: tuple[list[bytes], OutcomePosteriors | None] = [], None

    def _first_tiles(self, chosen: Array) -> Iterator[Array]:
        """Divides some of the cells, given by their indices, into tiles that are a few standard errors wide."""
        for index, size in zip(self.cells, self.posteriors.shape, strict=True):
            counts = index[chosen]
            middle = (counts.min() + counts.max()) / 2
            if np.ptp(counts) >= max(_SHORT_SIDE, _LONGEST_SIDE * np.sqrt(min(middle, size - middle))):
                for half in _halves(counts):
                    yield from self._first_tiles(chosen[half])
                return
        yield chosen

    def _table(self, nodes: list[Array], wanted: Array) -> OutcomePosteriors | None:
        """The last one is kept. Small groups have only one tile, which then serves every summary."""
        key = [part.tobytes() for part in (*nodes, wanted)]
        if key != self._last_table[0]:
            self._last_table = key, self._tabulated(self.posteriors, nodes, wanted)
        return self._last_table[1]

    def _at_nodes(self, question: Question, sides: list[_Side], wanted: Array) -> Array:
        """As (answers, one side's nodes, the other's). What a table leaves open is worked out as `analyze` would."""
        nodes = [side.nodes for side in sides]
        cells = tuple(index.ravel() for index in np.meshgrid(*nodes, indexing="ij"))
        table = self._table(nodes, wanted.ravel()) if wanted.sum() > _FEW_OUTCOMES else None
        known = np.atleast_2d(question(table)) if table else np.full((1, wanted.size), np.nan)
        unknown = np.isnan(known).any(0) & wanted.ravel()
        if unknown.any():
            in_full = np.atleast_2d(self.posteriors.answers(question, tuple(index[unknown] for index in cells)))
            known = np.array(np.broadcast_to(known, (len(in_full), wanted.size)))
            known[:, unknown] = in_full
        return known.reshape(-1, *wanted.shape)

    def _in_tile(self, question: Question, chosen: Array) -> Iterator[tuple[Array, Array]]:
        """Parts of a tile, each with its answers as (answers, cells)."""
        counts = [index[chosen] for index in self.cells]
        rows, columns = sides = list(map(_Side, counts, self._is_smooth))
        places = (counts[0] - rows.first, counts[1] - columns.first)
        wanted = np.zeros((len(rows.nodes), len(columns.nodes)), bool)
        wanted[tuple(slice(None) if side.is_interpolated else at for side, at in zip(sides, places, strict=True))] = (
            True
        )
        values = np.where(wanted, self._at_nodes(question, sides, wanted), 0)
        if not columns.is_resolved(values):
            halved = counts[1]
        elif not rows.is_resolved(values.swapaxes(1, 2)):
            halved = counts[0]
        else:
            if rows.is_interpolated:
                values = rows.matrix @ values
            if columns.is_interpolated:
                values = values @ columns.matrix.T
            yield chosen, values[:, *places]
            return
        for half in _halves(halved):
            yield from self._in_tile(question, chosen[half])

    def _answers(self, question: Question, count: int = 1) -> Array:
        """As (`count` answers, cells)."""
        answers = np.zeros((count, len(self.cells[0])))
        if not answers.size:
            return answers
        if self.posteriors.trial.arms[0].sampling.is_approximate:
            # Each posterior has a closed form, and some pairs have none.
            return np.atleast_2d(self.posteriors.answers(question, self.cells))
        for tile in steps("Posteriors", list(self._first_tiles(np.arange(answers.shape[1])))):
            for chosen, values in self._in_tile(question, tile):
                answers[:, chosen] = values
        return answers

    def mean(self) -> Array:
        return np.asarray(self._answers(lambda posterior: posterior.mean())[0])

    def std(self) -> Array:
        return np.asarray(self._answers(OutcomePosteriors.std)[0])

    def ppf(self, q: float) -> Array:
        return np.asarray(self._answers(lambda posterior: posterior.ppf(q))[0])

    def interval(self, confidence: float) -> tuple[Array, Array]:
        """It is remembered, since coverage and width both need it."""
        if confidence not in self._intervals:
            self._intervals[confidence] = self._answers(partial(interval_ends, confidence), 2)
        lower, upper = self._intervals[confidence]
        return lower, upper
