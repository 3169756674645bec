"""The control's estimates at one analysis, on which every comparison is integrated.

The paths multiply, so the nodes must be few. Evenly spaced ones are the fewest wherever the boundaries are smooth.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import comb

import numpy as np

from borrowspec.design.estimates.arrivals import Arrivals
from borrowspec.design.estimates.bridge import normal_densities
from borrowspec.design.estimates.cubature import EstimateRegion, masses_near_ends
from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.piecewise import PanelGrid

_TOLERANCE = 1e-9
"""Of a probability, from one panel."""
_LATTICE_TOLERANCE = 4e-8
"""By how much a probability on a lattice may differ from that on its midpoints, which is twice its error."""
_FIRST_STEP, _SHRINKING = 0.7, 0.85
"""In sds of the control's narrowest kernel; and the factor by which the step falls until it is short enough."""
_MARGIN = 6
"""In the same unit: how far beyond the nodes that check reaches, so that no kernel is cut short."""


@dataclass(frozen=True)
class Lattice:
    nodes: Array
    weights: Array


def _regions(kinds: Sequence[Arrivals], obeys_futility: bool) -> Iterator[tuple[Arrivals, EstimateRegion]]:
    for arrivals in kinds:
        look = arrivals.space.look
        if look.success:
            yield arrivals, arrivals.succeeds
        if look.futility and obeys_futility and not arrivals.is_final:
            yield arrivals, arrivals.is_futile


def _sharpest(arrivals: Arrivals, region: EstimateRegion, arms: int, controls: Array) -> Array:
    """That all of so many arms fall inside a region, or half, or none, turns faster with the control than one does."""
    cubature = arrivals.cubature
    span = (cubature.treatment.lows[0], cubature.treatment.highs[-1])
    inside = np.clip(masses_near_ends(region, span, cubature.kernel_sd, controls), 0, 1)
    half = arms // 2
    return np.vstack(
        [inside**arms, (1 - inside) ** arms, comb(arms, half) * inside**half * (1 - inside) ** (arms - half)]
    )


def _lattice(kinds: Sequence[Arrivals], obeys_futility: bool, arms: int, panels: PanelGrid) -> Lattice | None:
    """None if it would need more nodes than twice the panels', as it does where a boundary has a corner."""
    low, high, sd = panels.lows[0], panels.highs[-1], kinds[0].kernel_sds[1]
    step = _FIRST_STEP * sd
    while (high - low) / step < 2 * len(panels):
        points = np.arange(low - _MARGIN * sd, high + _MARGIN * sd, step / 2)
        signs = step * (-1.0) ** np.arange(len(points))
        kernels = signs * normal_densities(np.arange(low, high, sd), points, sd)
        differences = (kernels @ _sharpest(*region, arms, points).T for region in _regions(kinds, obeys_futility))
        if all(np.abs(difference).max() < _LATTICE_TOLERANCE for difference in differences):
            nodes = points[::2][(low <= points[::2]) & (points[::2] <= high)]
            return Lattice(nodes, np.full(len(nodes), step))
        step *= _SHRINKING
    return None


def control_nodes(kinds: Sequence[Arrivals], obeys_futility: bool, arms: int) -> Lattice | PanelGrid | None:
    """For one analysis of each kind of comparison, among so many in all. None if the control has no patients."""
    grid, control = kinds[0].cubature.control, kinds[0].space.control
    if grid is None or control is None:
        return None
    for arrivals in kinds:
        assert arrivals.cubature.control is not None
        grid = grid.cut_at(arrivals.cubature.control.edges)
    is_alone = kinds[0].is_final and kinds[0].earlier is None
    looks = [arrivals.space.look for arrivals in kinds]
    has_corners = any(len(own.corners(look.success, look.futility)) for own, look in zip(kinds, looks, strict=True))
    if not (is_alone or has_corners) and (lattice := _lattice(kinds, obeys_futility, arms, grid)):
        return lattice
    for region in _regions(kinds, obeys_futility):
        grid = grid.refined(partial(_sharpest, *region, arms), _TOLERANCE * control.se, interpolating=False)
    return grid
