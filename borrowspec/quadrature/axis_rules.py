"""Turns the panels of an adaptive integral into the nodes along one axis of a product rule."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.adaptive import NODES, ORDER, WEIGHTS, Panels


@dataclass(frozen=True)
class AxisRule:
    """Nodes and log weights (rows, nodes) along one axis, padded with weights of zero."""

    points: Array
    log_weights: Array


@cache
def _gauss(order: int) -> tuple[Array, Array]:
    nodes, weights = leggauss(order)
    return np.pad(nodes, (0, ORDER - order)), np.pad(weights, (0, ORDER - order))


def _compact(keep: Array, rows: Array, size: int, points: Array, log_weights: Array) -> AxisRule:
    rows = np.broadcast_to(rows, keep.shape)[keep]
    counts = np.bincount(rows, minlength=size)
    place = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    rule = AxisRule(np.zeros((size, max(counts.max(), 1))), np.full((size, max(counts.max(), 1)), -np.inf))
    rule.points[rows[place == 0]] = points[keep][place == 0, None]
    rule.points[rows, place], rule.log_weights[rows, place] = points[keep], log_weights[keep]
    return rule


def rule_from(result: Panels, tolerance: float, thin: bool) -> AxisRule:
    """With `thin`, each panel gets the shortest Gauss rule that the decay of its coefficients allows."""
    panels, share = result.panels, result.scale * result.panels["mass"]
    nodes, weights, needed = NODES, WEIGHTS, result.scale[:, None] * result.values > tolerance * 1e-4
    if thin:
        degree = np.log(tolerance / 10 / share) / np.log(np.clip(np.nan_to_num(panels["decay"]), 1e-3, 0.9))
        orders = np.clip(np.nan_to_num(np.ceil(degree / 2)), 2, ORDER - 1).astype(int)
        nodes, weights = np.array([_gauss(order) for order in orders]).transpose(1, 0, 2)
        after = np.clip(np.searchsorted(NODES, np.asarray(nodes)), 1, ORDER - 1)
        needed = (weights > 0) & (np.take_along_axis(needed, after, 1) | np.take_along_axis(needed, after - 1, 1))
    points, slope = result.place(panels, nodes)
    return _compact(needed, panels["row"][:, None], len(result.centre), points, np.log(weights * slope))
