"""A statistic of the posterior as a function of two arms' estimates, interpolated because each value is costly."""

import numpy as np

from borrowspec.design.estimates.cubature import Cubature
from borrowspec.design.estimates.group import GroupEstimates
from borrowspec.design.estimates.lattice import NOT_CONVERGED, EstimateLattice
from borrowspec.design.estimates.regions import NO_CONTROL
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.metrics import Statistic
from borrowspec.quadrature.piecewise import PanelGrid

_FIRST_PANELS = (16, 8)
"""In standard errors, for the first arm and the control. The control's prior is the likelier to be a mixture."""
_TOLERANCE = 1e-7
"""Of the statistic's integral over one panel, relative to its size times a standard error."""
_MOST_POINTS = 300_000


def _first_panels(grid: PanelGrid, group: GroupEstimates, length: float) -> PanelGrid:
    return PanelGrid.even(grid.lows[0], grid.highs[-1], length * group.se).cut_at(group.turns)


class StatisticSurface:
    """Over the estimates that a cubature spans. Each arm's panels are halved until they resolve it."""

    def __init__(self, cubature: Cubature, statistic: Statistic) -> None:
        treatment, control = cubature.space.groups
        pairs = EstimateLattice(cubature.space.trial, treatment, control, statistic)
        self.treatment = _first_panels(cubature.treatment, treatment, _FIRST_PANELS[0])
        self.control = cubature.control and _first_panels(cubature.control, control, _FIRST_PANELS[1])
        while True:
            controls = self.control.nodes if self.control else NO_CONTROL
            if len(self.treatment) * len(controls) > _MOST_POINTS:
                raise AccuracyError(NOT_CONVERGED)
            nodes = np.meshgrid(self.treatment.nodes, controls, indexing="ij")
            self.values = np.reshape(pairs.values(*map(np.ravel, nodes)), nodes[0].shape)
            tolerance = _TOLERANCE * np.abs(self.values).mean()
            shape = len(self.treatment), len(controls)
            self.treatment = self.treatment.halved(
                self.treatment.errors(self.values.T, True) > tolerance * treatment.se
            )
            if self.control:
                self.control = self.control.halved(self.control.errors(self.values, True) > tolerance * control.se)
            if shape == (len(self.treatment), len(self.control or NO_CONTROL)):
                return

    def on(self, cubature: Cubature) -> Array:
        """The table of its values at a cubature's nodes."""
        values = self.treatment.interpolate(self.values.T, cubature.treatment.nodes).T
        return self.control.interpolate(values, cubature.controls) if self.control else values
