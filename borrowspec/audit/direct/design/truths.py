"""From a design's truth, which states the parameter and perhaps the control's value, to each group's own."""

from collections.abc import Iterable
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.audit.direct.design.outcomes import TrueValues
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.solvers import ArrayFunction, sign_changes
from borrowspec.audit.direct.integration.spans import LINE, POSITIVE, Array, Points, Span
from borrowspec.audit.direct.model.contrasts import CONTRAST_SCALES
from borrowspec.audit.direct.model.priors.densities import span_of_scale
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.spec.plan import Analysis, DeclaredTruths

_ROUNDING = 1e-12
"""A true value that is outside its range by no more than this is taken to be at the end."""
_COORDINATES = np.sinh(np.linspace(-30, 30, 6001))
_HALVINGS = 64
"""A derived quantity is inverted from a bracket between two of those coordinates, which is halved so many times."""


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

    def first_group(self, values: Array, control: Array | None) -> Array:
        """The treatment's true value, or the only group's, at each of the parameter's. NaN where it is impossible."""
        if self.common is None or control is None:
            return self.inside(values)
        position = self.common.coordinate(Points(self.inside(np.float64(control))))
        treatments = self.common.at(position + self.effect.coordinate(Points(values))).x
        return np.where(np.isfinite(position) & (values >= self.effect.lower), self.inside(treatments), np.nan)

    def inside(self, values: Array) -> Array:
        """A group's values, with NaN for those beyond its range."""
        clipped = np.clip(values, self.group.lower, self.group.upper)
        return np.where(np.abs(clipped - values) <= _ROUNDING, clipped, np.nan)

    def of_groups(self, value: float, control: float | None) -> list[TrueValues] | None:
        """Each group's true value, from the parameter's and the control's. None if one is impossible."""
        values = [self.first_group(np.float64(value), control)]
        if self.common is not None and control is not None:
            values.append(self.inside(np.float64(control)))
        return None if np.isnan(values).any() else [TrueValues.known(float(value)) for value in values]

    @property
    def ends(self) -> Array:
        return np.array([self.group.lower, self.group.upper])

    def contrast(self, treatments: Array, control: float) -> Array:
        """The parameter at these values of the treatment."""
        assert self.common
        treatment, start = (self.common.coordinate(Points(values)) for values in (treatments, np.float64(control)))
        return self.effect.at(treatment - start).x

    def controls_for(self, treatments: Array, values: Array) -> Array:
        """For each pair of a treatment's value and the parameter's: the control's value that goes with them."""
        assert self.common
        shifts = self.effect.coordinate(Points(values))
        return self.common.at(np.subtract.outer(self.common.coordinate(Points(treatments)), shifts).ravel()).x


class DirectKey:
    """Of the keys of a truth, the one that stands for the parameter: itself, a derived quantity, or `treatment`."""

    def __init__(self, trial: DirectTrial, keys: Iterable[str]) -> None:
        analysis = trial.analysis
        self.scales = TruthScales(analysis)
        others = {symbol.name for symbol in analysis.nuisance} | ({"control"} if self.scales.common else set())
        (self.name,) = (key for key in keys if key not in others)
        self._derived = trial.derived(self.name) if self.name in analysis.derived else None
        self._is_treatment = self._derived is None and self.name != analysis.parameter.name
        self._range = span_of_scale(analysis.scale)
        """The values that the parameter can have."""
        if analysis.parameter.contrast == "difference":
            width = self.scales.group.upper - self.scales.group.lower
            self._range = Span(-width, width)

    @cached_property
    def _branch(self) -> tuple[Array, Array]:
        """Values of the parameter and of the derived quantity, where that has one, in rising order of the latter."""
        assert self._derived
        x = np.concatenate([[self._range.lower], self._range.at(_COORDINATES).x, [self._range.upper]])
        values = self._derived(x)
        x, values = x[~np.isnan(values)], values[~np.isnan(values)]
        if values[0] > values[-1]:
            x, values = x[::-1], values[::-1]
        if np.any(np.diff(values) < -_ROUNDING * np.abs(values[1:])):
            raise Unchecked("a truth is keyed by a quantity that is monotone only where the prior has mass")
        return x, values

    def _inverse(self, function: ArrayFunction, targets: Array) -> Array:
        """The parameter at which the derived quantity has each value, by bisection. NaN where it never has."""
        x, values = self._branch
        inside = np.clip(targets, values[0], values[-1])
        after = np.clip(np.searchsorted(values, inside), 1, len(x) - 1)
        found = sign_changes(lambda points: function(points) - inside, x[after - 1], x[after], _HALVINGS)
        found = np.where(inside == values[after], x[after], found)
        found = np.where(inside == values[0], x[0], found)
        return np.where(np.isclose(inside, targets, rtol=_ROUNDING, atol=0), found, np.nan)

    def parameter(self, keyed: Array, control: float | None) -> Array:
        """The parameter at these values of the key."""
        if self._derived:
            return self._inverse(self._derived, keyed)
        return self.scales.contrast(keyed, control) if self._is_treatment and control is not None else keyed

    def first_group(self, keyed: Array, control: Array | None) -> Array:
        """The treatment's value, or the only group's, at these values of the key. NaN where a truth is impossible."""
        if not self._is_treatment:
            return self.scales.first_group(self.parameter(keyed, control), control)
        return np.where(np.isnan(self.scales.inside(np.float64(control))), np.nan, self.scales.inside(keyed))

    def cuts(self, control: float | None, null: float) -> Array:
        """The key's values at which a truth becomes impossible or null, given the control's value."""
        scales = self.scales
        if self._is_treatment:
            return np.append(scales.ends, scales.first_group(np.float64(null), control))
        cuts = np.append(scales.ends if control is None else scales.contrast(scales.ends, control), null)
        return self._derived(cuts) if self._derived else cuts

    def control_cuts(self, atoms: Array, null: float) -> Array:
        """The control's values at which it, or one of these values of the key, becomes impossible or null."""
        scales = self.scales
        if self._is_treatment:
            cuts = scales.controls_for(np.append(atoms, scales.ends), np.array([null]))
        else:
            cuts = scales.controls_for(scales.ends, np.append(self.parameter(atoms, None), null))
        return np.append(scales.ends, cuts)


def _true_value(trial: DirectTrial, formula: sp.Expr) -> Any:
    """A number, or a list with a control's hazard in each interval."""
    return list(map(trial.value, formula)) if isinstance(formula, sp.Tuple) else trial.value(formula)


def truth_grid(trial: DirectTrial, truths: DeclaredTruths) -> list[dict[str, float]]:
    """Every combination of each mapping's values, with its first key slowest, by the parameter and any control."""
    points = []
    for grids in truths:
        key = DirectKey(trial, grids)
        axes = [[_true_value(trial, value) for value in grid] for grid in grids.values()]
        for values in product(*axes):
            point = dict(zip(grids, values, strict=True))
            keyed = np.array([point.pop(key.name)])
            point[trial.analysis.parameter.name] = float(key.parameter(keyed, point.get("control"))[0])
            points.append(point)
    return points
