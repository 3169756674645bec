"""Fits a family of two parameters to points of a distribution function, by least squares.

Two members of one of these families cross at most once. So the residuals of any local minimum change sign twice,
which is to say that it meets the broken line through the points in two places. The search lays a grid over all such
pairs of places, and descends from the lowest point of every valley in that grid.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.numpy_functions import FUNCTIONS

Residuals = Callable[[Array, Array, Array], Array]
"""From the indices of some searches, and centres and log widths for each, to residuals along a further axis."""

_NO_FIT = (np.nan, np.nan)
_EMPTY = 1e-13
"""A bin with less than this share of the chips is empty but for rounding."""
_STEP = 1e-4
_STENCIL = _STEP * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1)])
_SHORTER = np.array([1, 0.3, 0.03, 1e-3])
_MOST_STEPS, _STEPS_TO_A_PAIR = 100, 12
_MOST_DESCENTS, _ALWAYS_DESCENDED = 40, 6
_ROUGH, _SETTLED, _ACCURATE, _DISTINCT = 1e-2, 1e-9, 5e-7, 1e-3
"""Distances between members, in their widths."""
_TIE = 1e-9
"""Sums of squares that differ by less than this share are equal."""


@dataclass(frozen=True)
class _Shape:
    """A family in terms of a centre and a width on its working scale, in which the search is well conditioned."""

    working: Callable[[Array], Array]
    cdf: Callable[[Array, Array, Array], Array]
    arguments: Callable[[Any, Any], tuple[Any, Any]]
    widest_unit: float = np.inf
    """A skewed member changes its form as its centre moves by 1, however wide it is."""


def _beta_shapes(centre: Array, width: Array) -> tuple[Array, Array]:
    return (1 + np.exp(centre)) / width**2, (1 + np.exp(-centre)) / width**2


def _normal_on(working: Callable[[Array], Array]) -> _Shape:
    return _Shape(working, lambda z, mean, sd: special.ndtr((z - mean) / sd), lambda mean, sd: (mean, sd))


_SHAPES = {
    "normal": _normal_on(np.asarray),
    "logit_normal": _normal_on(special.logit),
    "log_normal": _normal_on(np.log),
    "beta": _Shape(
        special.logit, lambda z, centre, width: FUNCTIONS["BetaCdf"](*_beta_shapes(centre, width), z), _beta_shapes, 1
    ),
    "gamma": _Shape(
        np.log,
        lambda z, centre, width: FUNCTIONS["GammaCdf"](width**-2, z - centre - 2 * np.log(width)),
        lambda centre, width: (width**-2, np.exp(-centre) / width**2),
        1,
    ),
}


def cumulative_shares(chips: Sequence[float]) -> Array:
    """The share of the chips below each inner edge. It is exactly 0 or 1 where there are none on one side."""
    counted = np.array(chips, float)
    counted[np.abs(counted) < _EMPTY * counted.sum()] = 0
    totals = np.cumsum(counted)
    return np.asarray(totals[:-1] / totals[-1])


def _solved(first: Array, mixed: Array, second: Array, gradient: Array) -> Array:
    """The step of each symmetric system of two equations. NaN unless it is positive definite."""
    determinant = first * second - mixed**2
    step = np.stack([mixed * gradient[1] - second * gradient[0], mixed * gradient[0] - first * gradient[1]], -1)
    return np.asarray(step / np.where((determinant > 0) & (first > 0), determinant, np.nan)[:, None])


def _directions(around: Array) -> Array:
    """Newton's step and the Gauss-Newton one, as (searches, 2, 2), from the residuals on the stencil."""
    here, right, left, up, down, both, neither = np.moveaxis(around, 1, 0)
    slopes = np.array([right - left, up - down]) / (2 * _STEP)
    first, second = right + left - 2 * here, up + down - 2 * here
    bends = np.array([first, (both + neither - 2 * here - first - second) / 2, second]) / _STEP**2
    gradient = (slopes * here).sum(-1)
    squares = np.array([slopes[0] ** 2, slopes[0] * slopes[1], slopes[1] ** 2]).sum(-1)
    full = squares + (bends * here).sum(-1)
    # The ridge leaves a direction to follow where only one of the points lies within the member's bulk.
    ridge = 1e-14 * (squares[0] + squares[2])
    gauss = _solved(squares[0] + ridge, squares[1], squares[2] + ridge, gradient)
    return np.stack([_solved(full[0], full[1], full[2], gradient), gauss], 1)


def _descend(
    shape: _Shape, residuals: Residuals, starts: Array, tolerance: float, most_steps: int
) -> tuple[Array, Array, Array]:
    """From rows of a centre and a log width: where each ends, its sum of squares, and its distance from a minimum."""
    members = starts.copy()
    sums, distances = np.full((2, len(members)), np.inf)
    moving = np.arange(len(members))
    for _ in range(most_steps):
        here = members[moving, None]
        width = np.exp(here[..., 1])
        units = np.stack([np.minimum(width, shape.widest_unit), np.ones_like(width)], -1)
        around = residuals(moving, *np.moveaxis(here + units * _STENCIL, -1, 0))
        steps = _directions(around) * units
        lengths = np.maximum(np.abs(steps[..., 0]) / width, np.abs(steps[..., 1]))
        sums[moving] = np.nan_to_num((around[:, 0] ** 2).sum(-1), nan=np.inf)
        distances[moving] = np.where(np.isnan(lengths[:, 0]), lengths[:, 1], lengths[:, 0])

        steps /= np.maximum(lengths / 2, 1)[..., None]
        tried = here + np.nan_to_num(steps[:, :, None] * _SHORTER[:, None]).reshape(len(moving), -1, 2)
        found = np.nan_to_num((residuals(moving, *np.moveaxis(tried, -1, 0)) ** 2).sum(-1), nan=np.inf)
        # So near a minimum the sums differ only by rounding, and Newton's step is the better guide.
        is_near = lengths[:, 0] < 1e-5
        best = np.where(is_near, 0, found.argmin(1))
        goes_on = (is_near | (found.min(1) < sums[moving])) & (distances[moving] > tolerance)
        members[moving[goes_on]] = tried[np.arange(len(moving)), best][goes_on]
        moving = moving[goes_on]
        if not len(moving):
            break
    return members, sums, distances


def _bisected(is_too_low: Callable[[Array], Array], middle: Array, reach: Array | float, halvings: int) -> Array:
    for halving in range(1, halvings + 1):
        middle = middle + np.where(is_too_low(middle), reach, -reach) / 2**halving
    return middle


def _bracketed(shape: _Shape, z: Array, shares: Array, log_width: Array) -> Array:
    """Roughly the member through each pair of points, by a slow search that no skewness leads astray."""

    def through_first(width: Array) -> Array:
        reach = np.minimum(40 * width * (1 + width), 600)
        return _bisected(lambda centre: shape.cdf(z[:, 0], centre, width) > shares[:, 0], z[:, 0], reach, 24)

    def is_too_narrow(log_width: Array) -> Array:
        width = np.exp(log_width)
        return np.asarray(shape.cdf(z[:, 1], through_first(width), width) > shares[:, 1])

    log_width = _bisected(is_too_narrow, log_width, 4, 13)
    return np.column_stack([through_first(np.exp(log_width)), log_width])


def _through(shape: _Shape, z: Array, shares: Array, tolerance: float) -> tuple[Array, Array]:
    """The member through each pair of points, with its distance from the exact one. The arrays are (pairs, 2)."""
    probits = special.ndtri(shares)
    width = (z[:, 1] - z[:, 0]) / (probits[:, 1] - probits[:, 0])

    def residuals(pairs: Array, centre: Array, log_width: Array) -> Array:
        cdf = shape.cdf(z[pairs, None], centre[..., None], np.exp(log_width[..., None]))
        return np.asarray(special.ndtri(cdf) - probits[pairs, None])

    if np.isfinite(shape.widest_unit):
        # A skewed member's variance on the working scale is nearer width^2 + width^4.
        width = width * np.sqrt(2 / (1 + np.sqrt(1 + 4 * width**2)))
    starts = np.column_stack([z.mean(1) - np.minimum(width, shape.widest_unit) * probits.mean(1), np.log(width)])
    members, _, distances = _descend(shape, residuals, starts, tolerance, _STEPS_TO_A_PAIR)
    is_lost = ~(distances < max(tolerance, _ACCURATE))
    if is_lost.any():
        members[is_lost] = _bracketed(shape, z[is_lost], shares[is_lost], starts[is_lost, 1])
        members, _, distances = _descend(shape, residuals, members, tolerance, _STEPS_TO_A_PAIR)
    return members, distances


def _starts(shape: _Shape, z: Array, shares: Array) -> Array:
    """The lowest member in each valley of the grid, and the few that are lowest of all."""
    pieces = int(np.clip(40 // len(z), 1, 4))
    places = np.arange((len(z) - 1) * pieces + 1) / pieces
    line_z, line_shares = (np.interp(places, np.arange(len(z)), each) for each in (z, shares))
    pairs = np.argwhere(line_shares[:, None] < line_shares)
    members, _ = _through(shape, line_z[pairs], line_shares[pairs], _ROUGH)
    cdf = shape.cdf(z, members[:, :1], np.exp(members[:, 1:]))
    sums = np.nan_to_num(((cdf - shares) ** 2).sum(-1), nan=np.inf)
    grid = np.full((len(places) + 2,) * 2, np.inf)
    rows, columns = pairs.T + 1
    grid[rows, columns] = sums
    neighbours = [grid[rows + down, columns + across] for down, across in ((1, 0), (-1, 0), (0, 1), (0, -1))]
    order = np.argsort(sums)
    is_chosen = (sums <= np.min(neighbours, 0))[order]
    is_chosen[:_ALWAYS_DESCENDED] = True
    return np.asarray(members[order[is_chosen][:_MOST_DESCENTS]])


def _best_member(shape: _Shape, z: Array, shares: Array) -> Array | None:
    """Its centre and log width. None if it cannot be found accurately, or if another is just as good."""
    if len(z) == 2:
        members, distances = _through(shape, z[None], shares[None], _SETTLED / 100)
        return members[0] if distances[0] < _ACCURATE else None

    def residuals(_: Array, centre: Array, log_width: Array) -> Array:
        return np.asarray(shape.cdf(z, centre[..., None], np.exp(log_width[..., None])) - shares)

    members, sums, distances = _descend(shape, residuals, _starts(shape, z, shares), _SETTLED, _MOST_STEPS)
    tied = np.flatnonzero(sums <= sums.min() * (1 + _TIE) + 1e-28)
    best = tied[np.nan_to_num(distances[tied], nan=np.inf).argmin()]
    gaps = np.abs(members[tied] - members[best]) / [np.exp(members[best, 1]), 1]
    return members[best] if distances[best] < _ACCURATE and gaps.max() < _DISTINCT else None


@lru_cache(maxsize=4096)
@np.errstate(all="ignore")
def best_fit(family: str, values: tuple[float, ...], weights: tuple[float, ...]) -> tuple[float, float]:
    """The shapes of a beta, the shape and rate of a gamma, or a mean and an sd. NaN if there is no one best fit.

    `weights` are the probabilities below the `values`; or, if there is one more, the chips around those edges.
    """
    shape = _SHAPES[family]
    is_histogram = len(weights) > len(values)
    shares = cumulative_shares(weights) if is_histogram else np.array(weights)
    order = np.arange(len(values)) if is_histogram else np.argsort(shares)
    z, shares = shape.working(np.array(values)[order]), shares[order]
    if not (np.all(np.diff(z) > 0) and np.all(np.diff([0, *shares, 1]) >= 0)):
        return _NO_FIT
    is_used = (shares > 0) & (shares < 1)
    z, shares = z[is_used], shares[is_used]
    if len(set(shares)) < 2 or not np.isfinite(z).all():
        return _NO_FIT
    # Only a beta changes its form as it is moved. The others are fitted around 0, where no digits are lost.
    origin = 0 if family == "beta" else z[np.abs(shares - 0.5).argmin()]
    member = _best_member(shape, z - origin, shares)
    if member is None:
        return _NO_FIT
    centre, width = member[0] + origin, np.exp(member[1])
    # What is 0 by symmetry would otherwise be printed as 1e-17.
    first, second = shape.arguments(0.0 if abs(centre) < 1e-11 * min(width, shape.widest_unit) else centre, width)
    return (float(first), float(second)) if np.isfinite([first, second]).all() and second > 0 else _NO_FIT
