"""Branch and bound: finds a point at which a sum of smooth terms is higher than at a given one, or rules that out."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, log_total

Terms = Callable[[Array, Array], Array]
"""From rows and points (points, dimensions) to the logs of the terms (points, terms)."""

_NODES = 5
"""Along each side of a box."""
_MOST_POINTS, _AT_ONCE = 1_000_000, 50_000
"""For one row in all, and for one call of the function."""
_ZERO = -1e100
"""Stands for the log of a term that is zero, or has no value."""


def _ceiling(values: Array) -> tuple[Array, Array]:
    """A bound on each term in each box, and how much of its doubt comes from each side.

    `values` are (boxes, terms, nodes, ..., nodes). A term that the nodes do not resolve has no bound.
    """
    ceiling = values.copy()
    doubts = []
    for axis in range(2, values.ndim):
        steps = np.diff(values, axis=axis)
        bend = np.abs(np.diff(steps, axis=axis)).max(axis, keepdims=True)
        misfit = np.abs(np.diff(values, _NODES - 1, axis=axis))
        rounding = 1e-12 * np.abs(values).max(axis, keepdims=True)
        resolved = misfit <= 0.05 + 0.05 * np.ptp(values, axis=axis, keepdims=True) + rounding
        # A line that climbs or falls steadily is highest at a node. Any other passes them by about bend / 8.
        steady = np.abs(steps).min(axis, keepdims=True) > bend + misfit
        doubt = np.where(resolved, np.where(steady, 0, (bend + misfit) / 4), np.inf)
        ceiling += doubt
        doubts.append(_largest_in_box(doubt + np.minimum(bend, 1) / 8))
    return _largest_in_box(ceiling), np.stack(doubts, -1)


def _largest_in_box(values: Array) -> Array:
    """From (boxes, terms, nodes, ..., nodes) to (boxes, terms)."""
    return np.asarray(values.reshape(*values.shape[:2], -1).max(-1))


def _bound(terms: Array) -> tuple[Array, Array]:
    """A bound on the log of the sum in each box, and the side along which the box is best halved."""
    ceilings, doubts = _ceiling(terms)
    floor = log_total(-_largest_in_box(-terms), keepdims=True)
    matters = (ceilings > floor - 25)[..., None]
    log_sum = log_total(np.moveaxis(terms, 1, -1))[:, None]
    shares = terms - log_sum
    steps = [_largest_in_box(np.abs(np.diff(shares, axis=axis))) for axis in range(2, terms.ndim)]
    switching = np.where(matters, np.stack(steps, -1), 0).max(1)
    # The terms peak in different places, so their bounds add up to too much. If none takes over abruptly, the sum
    # is as smooth as they are, and has a closer bound of its own.
    sum_ceiling, sum_doubts = _ceiling(log_sum)
    gentle = (switching.max(1) <= 1) & np.isfinite(ceilings).all(1)
    bound = np.minimum(log_total(ceilings), np.where(gentle, sum_ceiling[:, 0], np.inf))
    needs = np.where(gentle[:, None], sum_doubts[:, 0], np.where(matters, doubts, 0).max(1) + switching)
    return bound, needs.argmax(1)


def _halved(low: Array, high: Array, side: Array) -> tuple[Array, Array]:
    """The corners of each box's first half along its `side`, followed by those of the second halves."""
    cut = np.arange(low.shape[1]) == side[:, None]
    middle = (low + high) / 2
    return np.vstack([low, np.where(cut, middle, low)]), np.vstack([np.where(cut, middle, high), high])


class _Incumbent:
    """The highest point so far in each row, and its log sum."""

    def __init__(self, terms: Terms, heights: Array, dimensions: int) -> None:
        self.terms, self.heights, self.dimensions = terms, heights, dimensions
        self.points = np.full((len(heights), dimensions), np.nan)
        self.nodes = np.array(list(product(np.linspace(0, 1, _NODES), repeat=dimensions)))

    def examine(self, rows: Array, low: Array, high: Array) -> tuple[Array, Array]:
        """Takes any higher point among the nodes of these boxes, and returns their `_bound`."""
        points = (low[:, None] + (high - low)[:, None] * self.nodes).reshape(-1, self.dimensions)
        owners = np.repeat(rows, len(self.nodes))
        logs = np.nan_to_num(self.terms(owners, points), nan=_ZERO, neginf=_ZERO)
        totals = log_total(logs)
        higher = np.flatnonzero(totals > self.heights[owners])
        # In rising order, so that the highest of a row is assigned last.
        higher = higher[np.argsort(totals[higher])]
        self.heights[owners[higher]] = totals[higher]
        self.points[owners[higher]] = points[higher]
        return _bound(np.moveaxis(logs.reshape(len(rows), *(_NODES,) * self.dimensions, -1), -1, 1))


def higher_points(terms: Terms, edges: Sequence[Array], heights: Array, tolerance: float) -> Array:
    """For each row, the highest point found whose log sum passes `heights`; NaN if there is none.

    No point is higher than the result by more than `tolerance`. `edges` cut each side into the first boxes.
    """
    size, dimensions = len(heights), len(edges)
    per_box = _NODES**dimensions
    if per_box > _AT_ONCE:
        raise AccuracyError(f"the highest point in {dimensions} hyperparameters under 'maximize' cannot be found")
    low = np.tile(list(product(*(side[:-1] for side in edges))), (size, 1))
    high = np.tile(list(product(*(side[1:] for side in edges))), (size, 1))
    rows = np.repeat(np.arange(size), len(low) // size)
    best = _Incumbent(terms, heights + tolerance / 10, dimensions)
    spent = np.zeros(size)
    while len(rows):
        spent += per_box * np.bincount(rows, minlength=size)
        if spent.max() > _MOST_POINTS:
            raise AccuracyError("the highest point in the hyperparameters under 'maximize' could not be singled out")
        bounds, sides = np.zeros(len(rows)), np.zeros(len(rows), int)
        for boxes in np.array_split(np.arange(len(rows)), min(len(rows), 1 + len(rows) * per_box // _AT_ONCE)):
            bounds[boxes], sides[boxes] = best.examine(rows[boxes], low[boxes], high[boxes])
        can_be_halved = (high - low)[np.arange(len(rows)), sides] > 1e-12
        ruled_out = bounds <= best.heights[rows] + tolerance + 1e-12 * np.abs(best.heights[rows])
        open_boxes = can_be_halved & ~ruled_out
        rows = np.tile(rows[open_boxes], 2)
        low, high = _halved(low[open_boxes], high[open_boxes], sides[open_boxes])
    return best.points
