"""The highest point of a function within bounds, for each row of a batch."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
import sympy as sp
from numpy.polynomial import polynomial
from scipy.special import expit, logit

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, Values, log_total
from borrowspec.quadrature.higher import higher_points
from borrowspec.quadrature.roots import RowFunction, solve_between

Objective = Callable[[Array, Values], Array]
"""From rows, and each symbol's value for each, to the logs (rows, terms) of smooth terms whose sum is maximised."""

_TOLERANCE, _TOLERANCE_OF_SEVERAL = 1e-6, 1e-3
"""By how much the log of the sum may pass the result's, with one symbol and with more."""
_LOGIT_EDGES = np.array([-27.6, -12, -6, -3, 0, 3, 6, 12, 27.6])

# Even steps across the range, and ever finer ones towards its ends.
_NEAR_END = 10.0 ** np.arange(-12, -1.6, 0.5)
_SHARES = np.concatenate([_NEAR_END, np.linspace(0, 1, 41)[1:-1], 1 - _NEAR_END[::-1]])
_AROUND = np.concatenate([-(10.0 ** -np.arange(2, 13)), [0], 10.0 ** -np.arange(2, 13)])
_STENCIL = np.arange(-2.0, 3)


def _peak_between(function: RowFunction, rows: Array, low: Array, high: Array) -> Array:
    """The peak of each row's function between two shares.

    Heights near a peak agree to twice as many digits as their positions do, so the root of the slope is found.
    """

    def slope(index: Array, x: Array) -> Array:
        reach = np.minimum(np.minimum(x, np.maximum(1 - x, 0.05)), 10 * (high - low)[index] + 1e-4)
        step = 2e-3 * reach
        middle = np.minimum(x, 1 - 2.001 * step)
        points = middle[:, None] + step[:, None] * _STENCIL
        values = function(np.repeat(rows[index], len(_STENCIL)), points.ravel())
        series = polynomial.polyder(polynomial.polyfit(_STENCIL, values.reshape(len(x), -1).T, 4))
        return np.asarray(polynomial.polyval((x - middle) / step, series, tensor=False) / 2e-3)

    return solve_between(slope, low, high, np.full(len(rows), 0.01), np.full(len(rows), -0.01))


def _grid_of_shares(size: int, near: Array | None) -> Array:
    """For each row, shares from 0 to 1 in order; with `near`, ever finer ones around that share too."""
    grid = np.tile(_SHARES, (size, 1))
    if near is None:
        return grid
    near = np.clip(near, 2e-12, 1 - 2e-12)[:, None]
    return np.sort(np.hstack([grid, near + _AROUND * near * (1 - near)]), 1)


def _best_share(function: RowFunction, size: int, near: Array | None) -> Array:
    """The peak next to the highest point of a grid, as a share of the way from the lower bound to the upper."""
    rows, grid = np.arange(size), _grid_of_shares(size, near)
    last = grid.shape[1] - 1
    heights = function(np.repeat(rows, grid.shape[1]), grid.ravel()).reshape(size, -1)
    top, best = heights.max(1), np.argmax(heights, 1)
    # Where the function is flat, as it is without data, the upper bound is taken.
    for end in (0, last):
        best = np.where(heights[:, end] >= top - 1e-13 * (1 + np.abs(top)), end, best)
    share = grid[rows, best]
    at_end = (best == 0) | (best == last)
    inner, outer = rows[~at_end], rows[at_end]
    if len(inner):
        gap = 1e-13 * np.minimum(share, 1 - share)[inner, None]
        low = np.where(grid[inner] < share[inner, None] - gap, grid[inner], 0).max(1)
        high = np.where(grid[inner] > share[inner, None] + gap, grid[inner], 1).min(1)
        share[inner] = _peak_between(function, inner, low, high)
    if len(outer):
        # The bound itself is the answer, unless the function breaks down just there.
        with suppress(AccuracyError):
            bound = np.round(share[outer])
            share[outer] = np.where(function(outer, bound) >= top[outer] - 1e-9, bound, share[outer])
    return np.asarray(share)


class _PeakSearch:
    """Points are shares of the way from each lower bound to its upper, as arrays (rows, symbols)."""

    def __init__(self, objective: Objective, bounds: Mapping[sp.Symbol, tuple[float, float]]) -> None:
        self.objective, self.symbols = objective, list(bounds)
        self.low, self.high = np.array(list(bounds.values())).T

    def values(self, shares: Array) -> dict[sp.Symbol, Array]:
        return dict(zip(self.symbols, (self.low + (self.high - self.low) * shares).T, strict=True))

    def terms(self, rows: Array, shares: Array) -> Array:
        return self.objective(rows, self.values(shares))

    def _along(self, rows: Array, shares: Array, axis: int, index: Array, share: Array) -> Array:
        """The log of the sum at the points `shares[index]`, with one coordinate moved to `share`."""
        moved = shares[index]
        moved[:, axis] = share
        return np.nan_to_num(log_total(self.terms(rows[index], moved)), nan=-np.inf, neginf=-np.inf)

    def climb(self, rows: Array, shares: Array, near: bool) -> Array:
        """One coordinate at a time, until none moves. With `near`, the search is finer around the present point."""
        shares = shares.copy()
        for _ in range(200):
            before = shares.copy()
            for axis in range(len(self.symbols)):
                along_axis = partial(self._along, rows, shares, axis)
                shares[:, axis] = _best_share(along_axis, len(rows), shares[:, axis] if near else None)
            if len(self.symbols) == 1 or np.abs(shares - before).max() < 1e-8:
                return shares
        raise AccuracyError("the predictive has no single highest point in the hyperparameters under 'maximize'")

    def higher(self, heights: Array, turns: Mapping[sp.Symbol, Array]) -> Array:
        """For each row, a point above its height, or NaN."""
        marks = [(turns[symbol] - self.low[i]) / (self.high[i] - self.low[i]) for i, symbol in enumerate(self.symbols)]
        if len(marks) > 1:
            edges = [np.union1d([_SHARES[0], _SHARES[-1]], turning) for turning in marks]
            return higher_points(self.terms, edges, heights, _TOLERANCE_OF_SEVERAL)
        # A predictive may change on every scale next to a bound, which the logit spreads out.
        edges = [np.union1d(_LOGIT_EDGES, logit(np.clip(marks[0], _SHARES[0], _SHARES[-1])))]
        found = higher_points(lambda rows, points: self.terms(rows, expit(points)), edges, heights, _TOLERANCE)
        return np.asarray(expit(found))


def maximise(
    objective: Objective, bounds: Mapping[sp.Symbol, tuple[float, float]], turns: Mapping[sp.Symbol, Array], size: int
) -> dict[sp.Symbol, Array]:
    """Each symbol's best value for each of `size` rows. Climbs to a peak, and then looks for a higher one anywhere.

    `turns` are the values of each symbol at which a formula turns. Raises AccuracyError if a higher peak could hide.
    """
    search = _PeakSearch(objective, bounds)
    rows = np.arange(size)
    shares = search.climb(rows, np.full((size, len(bounds)), 0.5), near=False)
    heights = np.nan_to_num(log_total(search.terms(rows, shares)), nan=-np.inf, neginf=-np.inf)
    higher = search.higher(heights, turns)
    beaten = rows[~np.isnan(higher[:, 0])]
    if len(beaten):
        shares[beaten] = search.climb(beaten, higher[beaten], near=True)
        reached, found = (log_total(search.terms(beaten, point[beaten])) for point in (shares, higher))
        if not np.all(reached >= found - _TOLERANCE):
            raise AccuracyError("the highest point in the hyperparameters under 'maximize' is too narrow to find")
    return search.values(shares)
