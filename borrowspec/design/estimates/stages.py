"""How the trials that arrive at one analysis of a design with estimates end there."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from borrowspec.design.estimates.arrivals import Arrivals
from borrowspec.design.estimates.bridge import normal_densities
from borrowspec.design.estimates.coverage import covering_estimates
from borrowspec.design.estimates.cubature import Cubature, EstimateRegion
from borrowspec.design.estimates.group import GroupEstimates, OfEstimates, PosteriorCurves
from borrowspec.design.estimates.regions import NO_CONTROL
from borrowspec.design.estimates.surface import StatisticSurface
from borrowspec.design.space import covering_criteria
from borrowspec.design.stages import Stage, error_sums
from borrowspec.design.truths import Truths
from borrowspec.expressions.arrays import Array
from borrowspec.metrics import Statistic
from borrowspec.quadrature.piecewise import PanelGrid
from borrowspec.search.intervals import Intervals, intersect, tidied

_TOLERANCE = 3e-9
"""Of the integral of a posterior summary over one panel, in squared standard errors."""


def _resolving(grid: PanelGrid, group: GroupEstimates, curve: OfEstimates, interpolating: bool) -> PanelGrid:
    """The grid, made fine enough for a function of the arm's estimate."""
    return grid.cut_at(group.turns).refined(curve, _TOLERANCE * group.se**2, interpolating)


class EstimateStage(Stage):
    """For truths within the box of its `arrivals`."""

    def __init__(self, arrivals: Arrivals, obeys_futility: bool) -> None:
        self.arrivals = arrivals
        self.obeys_futility = obeys_futility
        self.space = arrivals.space
        look = self.space.look
        self.can_stop_for_futility = bool(look.futility) and (obeys_futility or arrivals.is_final)
        self.can_end = (arrivals.is_final or bool(look.success) or self.can_stop_for_futility) and all(
            arrivals.cubature.shape
        )

    def _ends(self, controls: Array) -> Intervals:
        return self.arrivals.ends(self.obeys_futility, controls)

    def _seen(self, region: EstimateRegion, controls: Array) -> Intervals:
        return self.arrivals.restricted(region(controls), self.obeys_futility, controls)

    def _sums(self, cubature: Cubature, region: EstimateRegion, values: Sequence[Array], truths: Truths) -> Array:
        """As (values, truths): the sum of each table of values over the trials that arrive in the region."""
        weights = cubature.weights(partial(self._seen, region))
        arriving = weights * self.arrivals.running(self.obeys_futility, cubature)
        return cubature.means(np.stack([arriving * table for table in values]), truths)

    def _mass(self, region: EstimateRegion, truths: Truths, cubature: Cubature | None = None) -> Array:
        if not self.can_end:
            return np.zeros(len(truths))
        return np.asarray(self._sums(cubature or self.arrivals.cubature, region, [np.ones(1)], truths)[0])

    def success(self, truths: Truths) -> Array:
        return self._mass(self.arrivals.succeeds, truths) if self.space.look.success else np.zeros(len(truths))

    def futility(self, truths: Truths) -> Array:
        return self._mass(self.arrivals.is_futile, truths) if self.can_stop_for_futility else np.zeros(len(truths))

    def ended(self, truths: Truths) -> Array:
        return self._mass(self._ends, truths)

    def _with_grids(self, treatment: PanelGrid, control: PanelGrid | None) -> Cubature:
        """The analysis's own cubature if these grids are no finer, so that its share is not carried again."""
        cubature = self.arrivals.cubature
        finer = replace(cubature, treatment=treatment, control=control)
        return cubature if finer.shape == cubature.shape else finer

    def error_sums(self, truths: Truths) -> Array:
        if not self.can_end:
            return np.zeros((2, len(truths)))
        cubature = self.arrivals.cubature
        treatment, control = self.space.treatment, self.space.control
        controls = cubature.control
        if controls and control:
            controls = _resolving(controls, control, control.mean_curve, False)
        cubature = self._with_grids(_resolving(cubature.treatment, treatment, treatment.mean_curve, True), controls)
        estimates = treatment.mean_curve(cubature.treatment.nodes)[:, None]
        if control is not None:
            estimates = estimates - control.mean_curve(cubature.controls)
        # Measured from a truth, the square loses no digits however far from 0 they all lie.
        origin = truths.value[0]
        ended, first, second = self._sums(cubature, self._ends, [(estimates - origin) ** k for k in range(3)], truths)
        return error_sums(ended, first, second, truths.value - origin)

    def sum_of(self, statistic: Statistic, truths: Truths) -> Array:
        if not self.can_end:
            return np.zeros(len(truths))
        cubature = self.arrivals.cubature
        group = self.space.treatment
        if self.space.control is None:

            def after(estimates: Array) -> Array:
                return statistic(PosteriorCurves(group, estimates))

            cubature = self._with_grids(_resolving(cubature.treatment, group, after, True), None)
            values = after(cubature.treatment.nodes)[:, None]
        else:
            surface = StatisticSurface(cubature, statistic)
            controls = cubature.control and surface.control and cubature.control.cut_at(surface.control.edges)
            cubature = self._with_grids(cubature.treatment.cut_at(surface.treatment.edges), controls)
            values = surface.on(cubature)
        return np.asarray(self._sums(cubature, self._ends, [values], truths)[0])

    def _covered_in_one_arm(self, level: float, truths: Array) -> Array:
        """Each truth has its own intervals, and so its own row of weights."""
        grid = self.arrivals.cubature.treatment
        group = self.space.treatment
        lower, upper = (np.repeat(ends, len(truths), 0) for ends in self._seen(self._ends, NO_CONTROL))
        weights = grid.weights_within(
            *intersect(covering_estimates(self.space.trial, group, level, truths), (lower, upper))
        )
        densities = normal_densities(truths, grid.nodes, group.se)
        return np.asarray((weights * densities) @ self.arrivals.running(self.obeys_futility)[:, 0])

    def _ending_within(self, region: Callable[[Array], Intervals], controls: Array) -> Intervals:
        return tidied(intersect(region(controls), self._ends(controls)))

    def covered(self, level: float, truths: Truths) -> Array:
        covered = np.zeros(len(truths))
        if not self.can_end:
            return covered
        if self.space.control is None:
            return self._covered_in_one_arm(level, truths.value)
        for value in np.unique(truths.value):
            criteria = covering_criteria(self.space.trial, level, value)
            region = partial(self._ending_within, partial(self.arrivals.met, criteria))
            cubature = self.arrivals.cubature.following([partial(self._seen, region)], np.zeros(0))
            chosen = truths.value == value
            covered[chosen] = self._mass(region, truths[chosen], cubature)
        return covered
