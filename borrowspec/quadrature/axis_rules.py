"""Turns the panels of an adaptive integral into the nodes along one axis of a product rule."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.adaptive import Panels
from borrowspec.quadrature.panels import NODES, ORDER, WEIGHTS


@dataclass(frozen=True)
class AxisRule:
    """Nodes and log weights (rows, nodes) along one axis, padded with weights of zero."""

    points: Array
    log_weights: Array


@cache
def _gauss(order: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights, padded to the length of a panel's."""
    nodes, weights = leggauss(order)
    return np.pad(nodes, (0, ORDER - order)), np.pad(weights, (0, ORDER - order))


def _compact(keep: Array, rows: Array, size: int, points: Array, log_weights: Array) -> AxisRule:
    """Gathers the nodes to `keep` from arrays (panels, nodes) into one line for each of `size` rows."""
    rows = np.broadcast_to(rows, keep.shape)[keep]
    counts = np.bincount(rows, minlength=size)
    place = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    shape = size, max(counts.max(), 1)
    rule = AxisRule(np.zeros(shape), np.full(shape, -np.inf))
    # The padding repeats a real node, where the integrand is known to have a value.
    rule.points[rows[place == 0]] = points[keep][place == 0, None]
    rule.points[rows, place] = points[keep]
    rule.log_weights[rows, place] = log_weights[keep]
    return rule


def _shortest_rules(result: Panels, tolerance: float) -> tuple[Array, Array]:
    """For each panel, the nodes and weights of the shortest Gauss rule that the decay of its coefficients allows."""
    share = result.scale * result.panels["mass"]
    decay = np.clip(np.nan_to_num(result.panels["decay"]), 1e-3, 0.9)
    degree = np.log(tolerance / 10 / share) / np.log(decay)
    orders = np.clip(np.nan_to_num(np.ceil(degree / 2)), 2, ORDER - 1).astype(int)
    nodes, weights = np.array([_gauss(order) for order in orders]).transpose(1, 0, 2)
    return nodes, weights


def rule_from(result: Panels, tolerance: float, thin: bool) -> AxisRule:
    """The nodes of an integral that carry any mass. With `thin`, each panel gets as few as will do."""
    nodes, weights = NODES, WEIGHTS
    needed = result.scale[:, None] * result.values > tolerance * 1e-4
    if thin:
        nodes, weights = _shortest_rules(result, tolerance)
        after = np.clip(np.searchsorted(NODES, nodes), 1, ORDER - 1)
        needed = (weights > 0) & (np.take_along_axis(needed, after, 1) | np.take_along_axis(needed, after - 1, 1))
    points, slope = result.place(result.panels, nodes)
    return _compact(needed, result.panels["row"][:, None], len(result.centre), points, np.log(weights * slope))
