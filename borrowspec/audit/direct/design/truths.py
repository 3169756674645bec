"""From a design's truth, which states the parameter and perhaps the control's value, to each group's own."""

from itertools import product

import numpy as np

from borrowspec.audit.direct.design.outcomes import TrueValues
from borrowspec.audit.direct.integration.spans import LINE, POSITIVE, Array, Points, Span
from borrowspec.audit.direct.model.contrasts import CONTRAST_SCALES
from borrowspec.audit.direct.model.priors.densities import span_of_scale
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.spec.plan import Analysis, DeclaredTruths

_ROUNDING = 1e-12
"""A true value that is outside its range by no more than this is taken to be at the end."""


def truth_grid(trial: DirectTrial, truths: DeclaredTruths) -> list[dict[str, float]]:
    """Every combination of the values, with the first key slowest."""
    points = []
    for grids in truths:
        axes = [[trial.value(value) for value in grid] for grid in grids.values()]
        points += [dict(zip(grids, point, strict=True)) for point in product(*axes)]
    return points


class TruthScales:
    """How the parameter of an analysis is related to those of its groups."""

    def __init__(self, analysis: Analysis) -> None:
        sampling, contrast = analysis.arms[0].sampling, analysis.parameter.contrast
        self.group = span_of_scale(sampling.group_likelihood.scale)
        """The range of each group's parameter."""
        self.effect = LINE if contrast in (None, "difference") else POSITIVE
        """In its coordinate the parameter is the difference between the groups: a ratio's is its log."""
        self.common: Span | None = None
        """In its coordinate the groups are compared. None for a single group."""
        if contrast is not None:
            self.common = CONTRAST_SCALES[contrast]
        elif sampling.regression:
            self.common = self.group

    def shift(self, value: float) -> float:
        """The parameter's value as a difference between the groups."""
        return float(self.effect.coordinate(Points(np.float64(value))))

    def of_groups(self, value: float, control: float | None) -> list[TrueValues] | None:
        """Each group's true value, from the parameter's and the control's. None if one is impossible."""
        values = [value]
        if self.common is not None and control is not None:
            position = self.common.coordinate(Points(np.float64(control)))
            if not np.isfinite(position) or value < self.effect.lower:
                return None
            values = [float(self.common.at(position + self.shift(value)).x), control]
        inside = np.clip(values, self.group.lower, self.group.upper)
        if not np.allclose(inside, values, rtol=0, atol=_ROUNDING):
            return None
        return [TrueValues.known(value) for value in inside.tolist()]

    @property
    def ends(self) -> Array:
        return np.array([self.group.lower, self.group.upper])

    def _reach(self, common: Span, shift: float) -> Array:
        return common.coordinate(Points(self.ends)) - shift

    def controls_at_ends(self, value: float) -> Array:
        """The control's values at which this value of the parameter puts the treatment at the ends of its range."""
        assert self.common
        return self.common.at(self._reach(self.common, self.shift(value))).x

    def values_at_ends(self, control: float) -> Array:
        """The parameter's values that put the treatment at the ends of its range, given the control's value."""
        assert self.common
        return self.effect.at(self._reach(self.common, self.common.coordinate(Points(control)))).x
