"""A statistic of the posterior after each combination of counts. For two arms, quantiles come from the pair table."""

from functools import cached_property
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from borrowspec.design.counts.pair_table import PairTable
from borrowspec.design.counts.posteriors import CountPosteriors
from borrowspec.design.space import OutcomePosteriors
from borrowspec.expressions.arrays import Array
from borrowspec.metrics import Statistic
from borrowspec.progress import steps
from borrowspec.quadrature.roots import solve_between
from borrowspec.quadrature.transforms import to_natural

_FEW_OUTCOMES = 300
"""For no more than these, a table costs more than it saves."""
_POINTS = chebyshev.chebpts1(56)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))
_REACH = 3.5
"""How many of their widths the series reaches beyond the centres of a tile's posteriors."""
_TOLERANCE = 3e-9
"""Of a tail that is taken from the series."""
_STEEPNESS = 20
"""Makes the root search as strict for a tail of 2.5% as it would be for one of a half."""


class _TabulatedPosteriors(OutcomePosteriors):
    """The posteriors in a tile of the pairs of counts. Their quantiles come from a series through the table's tails.

    A quantile is NaN where the series is not accurate enough, or does not reach it.
    """

    def __init__(self, posteriors: CountPosteriors, table: PairTable, tile: tuple[slice, slice]) -> None:
        ranges = [np.arange(size)[part] for size, part in zip(posteriors.shape, tile, strict=True)]
        cells = tuple(index.ravel() for index in np.meshgrid(*ranges, indexing="ij"))
        super().__init__(posteriors.after(cells).density, len(cells[0]))
        self.table = table
        self.tile = tile
        hints = self.density.hints
        self.low = (hints.centre - _REACH * hints.width).min()
        self.high = (hints.centre + _REACH * hints.width).max()

    def _contrast_at(self, points: Array) -> Array:
        """From the series' own range, -1 to 1, to the contrast on its working scale."""
        return np.asarray((self.high + self.low) / 2 + (self.high - self.low) / 2 * points)

    @cached_property
    def _fit(self) -> tuple[Array, Array, Array]:
        """The upper tails (points, outcomes), their series (terms, outcomes), and whether each series is accurate."""
        rows = []
        error = 0.0
        for shift in self._contrast_at(_POINTS):
            blocks = list(self.table.blocks(shift, *self.tile))
            rows.append(np.vstack([block.probabilities for block in blocks]).T.ravel())
            error = max(error, *(block.error for block in blocks))
        tails = np.stack(rows)
        series = _TO_SERIES @ tails
        return tails, series, np.abs(series[-3:]).sum(0) + error < _TOLERANCE

    def _with_upper_tail(self, tail: float) -> Array:
        tails, series, is_accurate = self._fit
        after = np.clip((tails > tail).sum(0), 1, len(_POINTS) - 1)
        outcomes = np.arange(tails.shape[1])

        def excess(index: Array, points: Array) -> Array:
            return np.asarray(_STEEPNESS * (chebyshev.chebval(points, series[:, index], tensor=False) - tail))

        points = solve_between(
            excess,
            _POINTS[after - 1],
            _POINTS[after],
            _STEEPNESS * (tails[after - 1, outcomes] - tail),
            _STEEPNESS * (tails[after, outcomes] - tail),
        )
        is_found = is_accurate & (tails[0] > tail) & (tails[-1] < tail)
        return np.where(is_found, to_natural(self.density.scale, self._contrast_at(points)), np.nan)

    def ppf(self, q: ArrayLike) -> Array:
        """For one probability, or a column of them."""
        quantiles = np.stack([self._with_upper_tail(1 - probability) for probability in np.ravel(q)])
        return quantiles.reshape(np.broadcast_shapes(np.shape(q), self.shape))


def _tiles(shape: tuple[int, ...]) -> list[tuple[slice, slice]]:
    """Rectangles of outcomes, a few standard errors wide, whose posteriors one series can span."""
    sides = []
    for size in shape:
        step = max(8, int(2 * np.sqrt(size)))
        sides.append([slice(start, start + step) for start in range(0, size, step)])
    treatment, control = sides
    return list(product(treatment, control))


def statistic_table(posteriors: CountPosteriors, statistic: Statistic, wanted: Array) -> Array:
    """The table of a statistic after each outcome that is `wanted`, with zeros elsewhere."""
    values = np.where(wanted, np.nan, 0.0)
    if values.size > _FEW_OUTCOMES and posteriors.fine_pairs:
        for tile in steps("Intervals", _tiles(posteriors.shape)):
            if wanted[tile].any():
                tabulated = statistic(_TabulatedPosteriors(posteriors, posteriors.fine_pairs, tile))
                values[tile] = np.where(wanted[tile], tabulated.reshape(wanted[tile].shape), 0)
    unknown = np.nonzero(np.isnan(values))
    values[unknown] = posteriors.answers(statistic, unknown)
    return values
