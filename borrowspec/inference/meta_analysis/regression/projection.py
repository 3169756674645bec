"""The posterior of one combination of a meta-regression's unknowns, jointly with the new trial's sd."""

from dataclasses import dataclass

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.inference.meta_analysis.regression.grid import Grid
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.trapezoid import Steps, sum_error

_ORDER = 12
_CELLS_AT_ONCE = 40_000


@dataclass(frozen=True)
class Projection:
    """`joint` are probabilities as (sds, nodes), where the combination is centre + slope * sinh(t)."""

    joint: Logs
    steps: Steps
    centre: float
    slope: float


def summed_across(logs: Array, errors: Array) -> Logs:
    """For log masses (nodes, *other axes, sds), which are overwritten, and their errors: the sums as (sds, nodes)."""
    flat = logs.reshape(len(logs), -1, logs.shape[-1])
    top = flat.max(1, keepdims=True)
    flat -= top
    masses = np.exp(np.maximum(flat, -100, out=flat), out=flat)
    error = np.einsum("ijk,ijk->ik", masses, errors.reshape(masses.shape))
    cells = masses.reshape(logs.shape)
    for axis in range(1, logs.ndim - 1):
        marginal = cells.sum(tuple(other for other in range(1, logs.ndim - 1) if other != axis))
        error += sum_error(marginal, 1)
    sums = masses.sum(1)
    return Logs((np.log(sums) + top[:, 0]).T.copy(), np.minimum(error / sums, 1).T.copy())


def _weights(nodes: Array, points: Array, order: int) -> Array:
    """As (*points, nodes): those of the polynomial through the `order` nodes nearest to each point."""
    windows = np.lib.stride_tricks.sliding_window_view(nodes, order)
    first = np.clip(np.searchsorted(nodes, points) - order // 2, 0, len(nodes) - order)
    barycentric = 1 / (windows[:, :, None] - windows[:, None] + np.eye(order)).prod(2)
    gaps = points[..., None] - windows[first]
    terms = barycentric[first] / np.where(gaps == 0, 1e-100, gaps)
    weights = np.zeros((*points.shape, len(nodes)))
    np.put_along_axis(weights, first[..., None] + np.arange(order), terms / terms.sum(-1, keepdims=True), -1)
    return weights


def _interpolated(logs: Logs, nodes: Array, points: Array) -> Logs:
    """From (lines, nodes, sds) to (lines, points, sds), where each line has points of its own."""
    inside = np.clip(points, nodes[0], nodes[-1])
    fine, coarse, straight = (_weights(nodes, inside, order) for order in (_ORDER, _ORDER - 2, 2))
    value, error = fine @ logs.value, np.abs((fine - coarse) @ logs.value)
    # A polynomial that has not begun to converge may overshoot by any amount; a straight line cannot.
    is_wild = ~(error < 0.1)
    # Beyond the nodes only the level at the end is known, which is a bound.
    is_wild[inside != points] = True
    np.copyto(value, straight @ logs.value, where=is_wild)
    np.copyto(error, 1.0, where=is_wild)
    error += straight @ logs.error
    return Logs(value, error)


def projected(grid: Grid, joint: Logs, direction: Array) -> Projection:
    """From probabilities (nodes of the grid, sds), for a combination that several axes of the grid change.

    Each line along the axis that changes it most is interpolated where it takes each value, and the lines are summed.
    """
    centre, slopes = grid.affine(direction)
    axis, offsets = grid.across(direction)
    own, slope = grid.steps[axis], float(np.linalg.norm(slopes))
    steps = Steps(own.low, own.high, own.spacing / 1.4, own.limits)
    others, count = np.delete(grid.shape, axis), joint.value.shape[1]
    logs, inherited = (
        np.moveaxis(part.reshape(*grid.shape, count), axis, -2).reshape(-1, len(own), count)
        for part in (joint.value, joint.error)
    )
    logs = np.maximum(logs, -1e12) - np.log(own.spacing * np.cosh(own.nodes) * abs(slopes[axis]))[:, None]
    nodes = np.sinh(own.nodes)
    points = (centre + slope * np.sinh(steps.nodes) - offsets[:, None]) / slopes[axis]
    value, error = np.empty((2, len(steps), len(offsets), count))
    size = max(_CELLS_AT_ONCE // (len(steps) * count), 1)
    for start in range(0, len(offsets), size):
        part = slice(start, start + size)
        found = _interpolated(Logs(logs[part], inherited[part]), nodes, points[part])
        value[:, part], error[:, part] = found.value.swapaxes(0, 1), found.error.swapaxes(0, 1)
    summed = summed_across(value.reshape(len(steps), *others, count), error)
    return Projection(summed + np.log(slope * steps.spacing * np.cosh(steps.nodes)), steps, centre, slope)
