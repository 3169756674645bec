"""One analysis of a design with estimates, for the truths in a box: its nodes, its regions, and who arrives there."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from borrowspec.design.estimates.bridge import bridge_blocks, bridge_sd
from borrowspec.design.estimates.cubature import Cubature
from borrowspec.design.estimates.islands import islands
from borrowspec.design.estimates.resizing import Stretches, is_within
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.design.stages import MAX_CELLS, carried
from borrowspec.design.truths import TruthRange
from borrowspec.errors import SpecError, refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import LookCriterion
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.piecewise import PanelGrid
from borrowspec.search.intervals import Intervals, everything, intersect, nothing, tidied, without

_REACH = 6.5
"""In standard errors beyond the box: estimates further out have a probability of 4e-11."""
_PANELS = (5.0, 8.0)
"""In sds of the narrowest kernel: the longest panel of the first arm, which interpolates, and of the control."""


def too_many_nodes(trial: Trial) -> SpecError:
    message = f"the looks are too many or too close for two normal arms: their nodes pass the limit of {MAX_CELLS:,}"
    return refusal(trial.analysis.looks[0].at, f"{message}; plan fewer looks, or more patients between them")


def _kernel_sd(arm: int, space: EstimateSpace, earlier: "Arrivals | None", later: Sequence[EstimateSpace]) -> float:
    """An integrand is the share that arrives, as smooth as the last bridge, times the next bridge or the density."""
    group = space.groups[arm]
    inward = bridge_sd(earlier.space.groups[arm], group) if earlier else np.inf
    if earlier and not inward:
        return earlier.kernel_sds[arm]
    outward = min(filter(None, [group.se, *(bridge_sd(group, following.groups[arm]) for following in later)]))
    return float((inward**-2 + outward**-2) ** -0.5)


class Arrivals:
    """The trials that come from the `earlier` look, after estimates there that lie in each arm's stretches `after`."""

    def __init__(
        self,
        space: EstimateSpace,
        box: Sequence[TruthRange],
        earlier: "Arrivals | None",
        later: Sequence[EstimateSpace],
        after: Sequence[Stretches] = (),
    ) -> None:
        """`later` are the analyses that can follow. The final analysis has none."""
        self.space = space
        self.box = box
        self.earlier = earlier
        self.is_final = not later
        self.after = after
        self.kernel_sds = [_kernel_sd(arm, space, earlier, later) for arm in range(len(space.groups))]
        self.bridge_sds = list(map(bridge_sd, earlier.space.groups, space.groups)) if earlier else []
        self._running: dict[bool, Array] = {}
        self._last_met: dict[tuple[LookCriterion, ...], tuple[Array, Intervals]] = {}

    def _keeps(self, arm: int) -> bool:
        """Whether the arm has patients, and gains none after the earlier look."""
        return arm < len(self.bridge_sds) and not self.bridge_sds[arm]

    def _panels(self, arm: int) -> PanelGrid:
        group = self.space.groups[arm]
        low, high = self.box[arm]
        reach = _REACH * group.se
        grid = PanelGrid.even(low - reach, high + reach, _PANELS[arm] * self.kernel_sds[arm])
        if not self._keeps(arm):
            return grid
        # Without new patients, nothing smooths the earlier boundaries along this arm.
        assert self.earlier is not None
        earlier = self.earlier.cubature.control if arm else self.earlier.cubature.treatment
        assert earlier is not None
        return self._leading_here(arm, grid.cut_at(earlier.edges) if arm else earlier)

    def _leading_here(self, arm: int, grid: PanelGrid) -> PanelGrid:
        """The part of a grid over the earlier look's estimates that leads to this analysis."""
        if not self.after:
            return grid
        grid = grid.cut_at(self.after[arm].ravel())
        return grid[is_within(self.after[arm], grid.middles)]

    def corners(self, *lists: Sequence[LookCriterion]) -> Array:
        """The control's estimates that a panel must end at, for the regions of these lists of criteria."""
        control = self.space.control
        if control is None:
            return np.zeros(0)
        found = [islands(self.space.regions, control, criteria, self.box[1]) for criteria in lists if criteria]
        return np.concatenate([control.turns, *found])

    @cached_property
    def cubature(self) -> Cubature:
        """Its panels follow both of the look's boundaries."""
        space = self.space
        has_control = space.control is not None and not space.control.is_empty
        cubature = Cubature(space, self._panels(0), self._panels(1) if has_control else None, self.kernel_sds[0])
        if np.prod(cubature.shape) > MAX_CELLS:
            raise too_many_nodes(space.trial)
        if not all(cubature.shape):
            return cubature
        look = space.look
        both = look.success + look.futility if look.success and look.futility else ()
        regions = [self.succeeds, self.is_futile] if look.futility else [self.succeeds]
        return cubature.following(regions, self.corners(look.success, look.futility, both))

    @cached_property
    def cells(self) -> int:
        """How many nodes it has."""
        return int(np.prod(self.cubature.shape))

    def met(self, criteria: Sequence[LookCriterion], controls: Array) -> Intervals:
        """The last answer is kept, since most questions are about the same nodes."""
        if not criteria:
            return nothing(len(controls))
        key = tuple(criteria)
        if key not in self._last_met or self._last_met[key][0] is not controls:
            self._last_met[key] = controls, tidied(self.space.regions.met(criteria, controls))
        return self._last_met[key][1]

    def succeeds(self, controls: Array) -> Intervals:
        return self.met(self.space.look.success, controls)

    def is_futile(self, controls: Array) -> Intervals:
        return without(self.met(self.space.look.futility, controls), self.succeeds(controls))

    def goes_on(self, obeys_futility: bool, controls: Array) -> Intervals:
        undecided = without(everything(len(controls)), self.succeeds(controls))
        return without(undecided, self.met(self.space.look.futility, controls)) if obeys_futility else undecided

    def ends(self, obeys_futility: bool, controls: Array) -> Intervals:
        whole = everything(len(controls))
        return whole if self.is_final else without(whole, self.goes_on(obeys_futility, controls))

    def restricted(self, intervals: Intervals, obeys_futility: bool, controls: Array) -> Intervals:
        """An analysis without new data sees only the estimates at which the earlier look went on."""
        if not self._keeps(0):
            return intervals
        assert self.earlier is not None
        return tidied(intersect(intervals, self.earlier.goes_on(obeys_futility, controls)))

    def running(self, obeys_futility: bool, cubature: Cubature | None = None) -> Array:
        """The table of the share that arrives, on the analysis's own nodes or on those of a finer cubature."""
        if cubature is not None and cubature is not self.cubature:
            return self._running_on(obeys_futility, cubature)
        if obeys_futility not in self._running:
            self._running[obeys_futility] = self._running_on(obeys_futility, self.cubature)
        return self._running[obeys_futility]

    def _source(self, cubature: Cubature) -> Cubature:
        """The earlier look's nodes from which the share is carried to those of this cubature."""
        assert self.earlier is not None
        source = self.earlier.cubature
        if self._keeps(1):
            source = replace(source, control=cubature.control)
        if all(np.isinf(stretches).all() for stretches in self.after):
            return source
        control = source.control and self._leading_here(1, source.control)
        return replace(source, treatment=self._leading_here(0, source.treatment), control=control)

    def _running_on(self, obeys_futility: bool, cubature: Cubature) -> Array:
        earlier = self.earlier
        if earlier is None:
            return np.ones(cubature.shape)
        if not all(cubature.shape):
            return np.zeros(cubature.shape)
        if self._keeps(0):
            return earlier.running(obeys_futility, cubature)
        source = self._source(cubature)
        if not all(source.shape):
            return np.zeros(cubature.shape)
        going_on = earlier.running(obeys_futility, source) * source.weights(partial(earlier.goes_on, obeys_futility))
        bridges = [bridge_blocks(cubature.treatment.nodes, source.treatment.nodes, self.bridge_sds[0]), None]
        if self._keeps(1):
            assert source.control is not None
            going_on /= source.control.weights
        elif cubature.control is not None:
            bridges[1] = bridge_blocks(cubature.controls, source.controls, self.bridge_sds[1])
        return carried(going_on, bridges, cubature.shape)
