"""One analysis of a design with looks, with all that is known of it before a truth is chosen."""

from collections.abc import Sequence
from functools import cache, cached_property, partial

import numpy as np

from borrowspec.audit.direct.design.chances import DirectDesign
from borrowspec.audit.direct.design.outcomes import EstimateAxis
from borrowspec.audit.direct.design.verdicts import Condition
from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.looks.curves import PiecewiseCurve
from borrowspec.audit.direct.looks.resizing import DirectResizing
from borrowspec.audit.direct.model.looks import DirectLook, amounts_in
from borrowspec.audit.direct.model.trials import DirectTrial

EDGE_REACH = 2000
"""How many of the treatment's standard errors the search for an edge goes, to either side."""


def sizes_of_groups(trial: DirectTrial, sizes: Sequence[Values]) -> list[float]:
    """Each group's size as its likelihood takes it: patients, exposure, or a standard error."""
    return [float(of_arm[group.size]) for arm, of_arm in zip(trial.arms, sizes, strict=True) for group in arm.groups]


class DirectStage:
    """A look with its outcomes."""

    def __init__(self, look: DirectLook, design: DirectDesign, later: Sequence[Sequence[float]] = ()) -> None:
        """`later` has, for each analysis that can follow, the size of each group."""
        self.look = look
        self.design = design
        self.trial = design.trial
        self.sizes = sizes_of_groups(self.trial, look.sizes)
        self.later = later
        self.amounts = amounts_in(self.trial, look.sizes)
        self.edge_curve = cache(self._edge_curve)

    @cached_property
    def resizing(self) -> DirectResizing:
        """For the last look."""
        return DirectResizing(self.look, self.design)

    def _edge(self, condition: Condition, offset: float, control: float) -> float:
        """The treatment's estimate at which the verdict changes; infinite if it does so nowhere within reach."""
        search = self.design.along_treatment
        probes = control + offset + EDGE_REACH * self.design.axes[0].unit * np.array([-1.0, 0, 1])
        stretches = search.stretches(condition, (control,), probes)
        direction = search.direction(condition)
        if not stretches:
            return direction * np.inf
        return stretches[0][0] if direction > 0 else stretches[0][1]

    def _edge_curve(self, condition: Condition, offset: float) -> PiecewiseCurve:
        """For a monotone condition of two estimates: the treatment's at its edge, as a function of the control's.

        The edge is sought around the control's estimate plus `offset`.
        """
        treatment, control = self.design.axes
        assert isinstance(control, EstimateAxis)
        effort = self.trial.effort
        tolerance = effort(4e-4, 2e-4) * treatment.unit
        return PiecewiseCurve(partial(self._edge, condition, offset), control.se, tolerance, effort)
