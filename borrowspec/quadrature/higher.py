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
    ceiling, doubts = values.copy(), []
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
        doubts.append((doubt + np.minimum(bend, 1) / 8).reshape(*values.shape[:2], -1).max(-1))
    return ceiling.reshape(*values.shape[:2], -1).max(-1), np.stack(doubts, -1)


def _bound(terms: Array) -> tuple[Array, Array]:
    """A bound on the sum in each box, and the side along which it is best halved."""
    ceilings, doubts = _ceiling(terms)
    floor = log_total(terms.reshape(*terms.shape[:2], -1).min(-1), keepdims=True)
    counts = ceilings > floor - 25
    shares = terms - log_total(np.moveaxis(terms, 1, -1))[:, None]
    switching = np.stack(
        [np.abs(np.diff(shares, axis=axis)).reshape(*terms.shape[:2], -1).max(-1) for axis in range(2, terms.ndim)], -1
    )
    switching = np.where(counts[..., None], switching, 0).max(1)
    # The terms peak in different places, so their bounds add up to too much. If none takes over abruptly, the sum
    # is as smooth as they are, and has a closer bound of its own.
    total, total_doubts = _ceiling(log_total(np.moveaxis(terms, 1, -1))[:, None])
    gentle = (switching.max(1) <= 1) & np.isfinite(ceilings).all(1)
    bound = np.minimum(log_total(ceilings), np.where(gentle, total[:, 0], np.inf))
    needs = np.where(gentle[:, None], total_doubts[:, 0], np.where(counts[..., None], doubts, 0).max(1) + switching)
    return bound, needs.argmax(1)


def _halved(low: Array, high: Array, side: Array) -> tuple[Array, Array]:
    cut = np.arange(low.shape[1]) == side[:, None]
    middle = (low + high) / 2
    return np.vstack([low, np.where(cut, middle, low)]), np.vstack([np.where(cut, middle, high), high])


def higher_points(terms: Terms, edges: Sequence[Array], heights: Array, tolerance: float) -> Array:
    """For each row, the highest point found whose log sum passes `heights`; NaN if there is none.

    No point is higher than the result by more than `tolerance`. `edges` cut each side into the first boxes.
    """
    size, dimensions = len(heights), len(edges)
    if _NODES**dimensions > _AT_ONCE:
        raise AccuracyError(f"the highest point in {dimensions} hyperparameters under 'maximize' cannot be found")
    nodes = np.array(list(product(np.linspace(0, 1, _NODES), repeat=dimensions)))
    low, high = (
        np.tile(list(product(*(side[ends] for side in edges))), (size, 1)) for ends in (slice(-1), slice(1, None))
    )
    rows = np.repeat(np.arange(size), len(low) // size)
    best, found, spent = heights + tolerance / 10, np.full((size, dimensions), np.nan), np.zeros(size)
    while len(rows):
        spent += len(nodes) * np.bincount(rows, minlength=size)
        if spent.max() > _MOST_POINTS:
            raise AccuracyError("the highest point in the hyperparameters under 'maximize' could not be singled out")
        bounds, sides = np.zeros(len(rows)), np.zeros(len(rows), int)
        for boxes in np.array_split(np.arange(len(rows)), min(len(rows), 1 + len(rows) * len(nodes) // _AT_ONCE)):
            points = (low[boxes, None] + (high - low)[boxes, None] * nodes).reshape(-1, dimensions)
            owners = np.repeat(rows[boxes], len(nodes))
            logs = np.nan_to_num(terms(owners, points), nan=_ZERO, neginf=_ZERO)
            totals = log_total(logs)
            higher = np.flatnonzero(totals > best[owners])
            higher = higher[np.argsort(totals[higher])]
            best[owners[higher]], found[owners[higher]] = totals[higher], points[higher]
            by_box = np.moveaxis(logs.reshape(len(boxes), *(_NODES,) * dimensions, -1), -1, 1)
            bounds[boxes], sides[boxes] = _bound(by_box)
        wide = (high - low)[np.arange(len(rows)), sides] > 1e-12
        open_boxes = wide & ~(bounds <= best[rows] + tolerance + 1e-12 * np.abs(best[rows]))
        rows = np.tile(rows[open_boxes], 2)
        low, high = _halved(low[open_boxes], high[open_boxes], sides[open_boxes])
    return found
