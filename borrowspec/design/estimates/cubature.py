"""Integrates smooth functions of the arms' estimates over regions, on nodes that all the truths in a box share.

A region is given by intervals of the first arm's estimate for each estimate of the control. Along the first arm, the
weights integrate each panel's polynomial between the intervals' ends, so no rule reaches across a boundary. Along the
control, panels are halved until they follow the ends.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtr

from borrowspec.design.estimates.bridge import normal_densities
from borrowspec.design.estimates.regions import NO_CONTROL
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.design.truths import Truths
from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.piecewise import PanelGrid
from borrowspec.search.intervals import Intervals

EstimateRegion = Callable[[Array], Intervals]
"""From some estimates of the control, to the first arm's intervals for each."""

_TOLERANCE = 1e-9
"""Of a probability, from one panel of the control."""
_PROBE_SPACING, _PROBE_REACH = 2, 7
"""In sds of the narrowest kernel along the first arm."""
_AT_ONCE = 2_000_000


def masses_near_ends(region: EstimateRegion, span: tuple[float, float], sd: float, controls: Array) -> Array:
    """As (probes, controls): the region's mass under kernels of this sd, wherever in the span one of its ends lies."""
    lower, upper = region(controls)
    ends = np.append(lower, upper)
    reach = _PROBE_REACH * sd
    ends = ends[(ends > span[0] - reach) & (ends < span[1] + reach)]
    step = _PROBE_SPACING * sd
    # The span's own ends show a boundary that crosses all of it between two nodes.
    probes = np.append(step * np.unique(np.round(ends / step)), span)[:, None, None]
    masses = ndtr((np.maximum(upper, lower) - probes) / sd) - ndtr((lower - probes) / sd)
    return np.asarray(masses.sum(-1))


@dataclass(frozen=True, eq=False)
class Cubature:
    """Tables are (the first arm's nodes, the control's nodes)."""

    space: EstimateSpace
    treatment: PanelGrid
    control: PanelGrid | None
    """None without a control, or before it has patients. There is then one node, of weight 1."""
    kernel_sd: float
    """Along the first arm, that of the narrowest normal density that its integrands are as smooth as."""

    @property
    def controls(self) -> Array:
        return NO_CONTROL if self.control is None else self.control.nodes

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.treatment), len(self.controls)

    def following(self, regions: Sequence[EstimateRegion], corners: Array) -> "Cubature":
        """With the control's panels cut at the corners, and fine enough for these regions."""
        if self.control is None or self.space.control is None:
            return self
        span = (self.treatment.lows[0], self.treatment.highs[-1])
        control = self.control.cut_at(corners)
        for region in regions:
            masses = partial(masses_near_ends, region, span, self.kernel_sd)
            control = control.refined(masses, _TOLERANCE * self.space.control.se, interpolating=False)
        return replace(self, control=control)

    def weights(self, region: EstimateRegion) -> Array:
        """The table that integrates over a region."""
        weights = self.treatment.weights_within(*region(self.controls)).T
        return weights if self.control is None else weights * self.control.weights

    def means(self, tables: Array, truths: Truths) -> Array:
        """As (tables, truths): each table of weighted values, summed under the density of the estimates."""
        result = np.zeros((len(tables), len(truths)))
        step = max(1, _AT_ONCE // max(self.shape))
        for start in range(0, len(truths), step):
            part = slice(start, start + step)
            result[:, part] = self._means(tables, truths[part])
        return result

    def _means(self, tables: Array, truths: Truths) -> Array:
        densities = normal_densities(truths.groups[0], self.treatment.nodes, self.space.treatment.se)
        if self.control is None or self.space.control is None:
            return np.asarray(tables[..., 0] @ densities.T)
        distinct, inverse = np.unique(truths.groups[1], return_inverse=True)
        given_treatment = normal_densities(distinct, self.control.nodes, self.space.control.se) @ tables.swapaxes(1, 2)
        return np.asarray(np.einsum("ktn,tn->kt", given_treatment[:, inverse], densities))
