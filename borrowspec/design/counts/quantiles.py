"""Quantiles of two arms' contrast after many pairs of counts, from series through the pair table's tails."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike
from scipy.special import ndtri

from borrowspec.design.convolution import convolved_quantiles
from borrowspec.design.counts.pair_table import PairTable
from borrowspec.design.counts.posteriors import CountPosteriors, pair_table
from borrowspec.design.space import OutcomePosteriors
from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Density
from borrowspec.quadrature.roots import solve_between
from borrowspec.quadrature.transforms import to_natural

_POINTS = chebyshev.chebpts2(32)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))
_PANEL = 6.0
"""The length of the first panels, in typical posterior sds."""
_ROUNDS = 12
"""How often a search moves to another panel, or into half of its own."""
_FEW_FOR_A_TABLE, _FEW_FOR_A_PANEL = 200, 6
"""So few outcomes are quicker to work out in full."""
_TABLE_TOLERANCE, _TOLERANCE = 1e-11, 3e-9
"""Of a tail in the table, and of one that is taken from a series."""
_STEEPNESS = 20
"""Makes the root search as strict for a tail of 2.5% as it would be for one of a half."""


class _TabulatedContrasts(OutcomePosteriors):
    """Where no Fourier series serves, the upper tails are tabulated on panels that all the pairs share.

    Panels meet at 0, where a tail has a corner if both arms are near one end of their range. A quantile is NaN if it is
    not `wanted`, or if no series is accurate enough.
    """

    def __init__(self, density: Density, tabulate: Callable[[], PairTable | None], wanted: Array) -> None:
        super().__init__(density, len(wanted))
        self._tabulate, self.wanted = tabulate, wanted
        self.hints = density.hints.sized(len(wanted))
        self.unit = _PANEL * float(np.median(self.hints.width[wanted]))
        self._panels: dict[tuple[float, float], tuple[Array, float]] = {}

    @cached_property
    def table(self) -> PairTable | None:
        return self._tabulate()

    def _tails_on(self, low: float, length: float) -> tuple[Array, float]:
        """As (points, outcomes), with their error. The panel is given in units."""
        assert self.table is not None
        if (low, length) not in self._panels:
            shifts = self.unit * (low + length * (_POINTS + 1) / 2)
            by_shift = [list(self.table.blocks(shift)) for shift in shifts]
            tails = [np.vstack([block.probabilities for block in blocks]).T.ravel() for blocks in by_shift]
            error = np.max([block.error for blocks in by_shift for block in blocks])
            self._panels[low, length] = np.stack(tails), error
        return self._panels[low, length]

    def _with_upper_tail(self, tail: float, wanted: Array) -> Array:
        """On the working scale."""
        found = np.full(len(self.wanted), np.nan)
        lows = np.floor((self.hints.centre - ndtri(tail) * self.hints.width) / self.unit)
        lengths = np.ones(len(lows))
        is_open = wanted & np.isfinite(lows)
        for _ in range(_ROUNDS):
            for low, length in np.unique(np.stack([lows, lengths], 1)[is_open], axis=0).tolist():
                outcomes = np.flatnonzero(is_open & (lows == low) & (lengths == length))
                if len(outcomes) <= _FEW_FOR_A_PANEL and (low, length) not in self._panels:
                    continue
                tails, error = self._tails_on(low, length)
                if not error < _TOLERANCE:
                    return found
                excess = _STEEPNESS * (tails[:, outcomes] - tail)
                series = _TO_SERIES @ excess
                below = (excess > 0).sum(0)
                is_inside = (excess[0] > 0) & (excess[-1] <= 0)
                is_found = is_inside & (np.abs(series[-3:]).sum(0) < _STEEPNESS * (_TOLERANCE - error))
                places = _roots(series[:, is_found], excess[:, is_found], below[is_found])
                found[outcomes[is_found]] = self.unit * (low + length * (places + 1) / 2)
                is_open[outcomes[is_found]] = False
                outward = np.where(excess[0] > 0, 1, -1)
                lows[outcomes] += length * np.where(is_inside, (below > len(_POINTS) // 2) / 2, outward)
                lengths[outcomes[is_inside]] /= 2
        return found

    def ppf(self, q: ArrayLike) -> Array:
        """For one probability, or a column of them."""
        quantiles = convolved_quantiles(self.density, np.ravel(q), self.wanted)
        left = self.wanted & np.isnan(quantiles).any(0)
        if left.sum() > _FEW_FOR_A_TABLE and self.table:
            quantiles[:, left] = [self._with_upper_tail(1 - probability, left)[left] for probability in np.ravel(q)]
        natural = np.where(np.isnan(quantiles), np.nan, to_natural(self.density.scale, quantiles))
        return natural.reshape(np.broadcast_shapes(np.shape(q), self.shape))


def _roots(series: Array, values: Array, below: Array) -> Array:
    """Of falling series (terms, outcomes), from their values at the points and how many points lie below each root."""
    if not len(below):
        return np.zeros(0)
    outcomes = np.arange(len(below))

    def at(index: Array, points: Array) -> Array:
        return np.asarray(chebyshev.chebval(points, series[:, index], tensor=False))

    return solve_between(at, _POINTS[below - 1], _POINTS[below], values[below - 1, outcomes], values[below, outcomes])


def tabulated_contrasts(posteriors: CountPosteriors, nodes: Sequence[Array], wanted: Array) -> OutcomePosteriors:
    """After every pair of these counts of each arm, with the control's changing faster."""
    arms = [posteriors.of_arm(arm, counts) for arm, counts in enumerate(nodes)]
    treatment, control = np.divmod(np.arange(len(wanted)), len(nodes[1]))
    density = posteriors.trial.combined([arm.density for arm in arms], (treatment, control))
    return _TabulatedContrasts(density, partial(pair_table, posteriors.trial, arms, _TABLE_TOLERANCE), wanted)
