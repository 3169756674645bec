"""The largest type I error over the control's true value, on a grid of the audit's own whose peaks are then climbed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Protocol

import numpy as np
from scipy.optimize import minimize_scalar

from borrowspec.audit.direct.design.outcomes import TrueValues
from borrowspec.audit.direct.design.truths import TruthScales, truth_grid
from borrowspec.audit.direct.integration.effort import Absent, Exhausted, Unchecked
from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.direct.integration.tables import moments_of
from borrowspec.audit.direct.model.priors.densities import span_of_scale
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart
from borrowspec.audit.direct.results.summaries import may_diverge
from borrowspec.expressions.symbols import X

_PREDICTIVE_SDS = 10
_MOST_CONTROLS = 5000
_INSIDE = 1e-12
"""A ratio has no truth at the very end of the control's range, so the control is kept this far inside."""
_CLIMBED = 0.85
"""A peak on the grid is climbed if it has this share of the highest one's height."""
_FLAT = 1e-8
"""A peak that exceeds its lower neighbour by less hides nothing that matters."""
_PLACE_TOLERANCE = 1e-3
"""Of a peak, as a share of the gap in which it lies."""
_CLEARLY_RISING = 1e-5
"""If the type I error changes by less over the last step of the grid, it is open whether it still rises."""
_BESIDE = 0.01
"""How far to look beside a range of one value, as a share of that value."""
_SAME_RANGE = 1e-4
_LEAST_NARROWED = 60
"""A default range may be narrowed for its cost only if it spans this many standard errors."""
_NO_RANGE = "the audit has no default range for a historical prior that depends on the data or may lack a variance"


class NullDesign(Protocol):
    """What the search asks of a design."""

    trial: DirectTrial
    scales: TruthScales

    def type_1_error(self, truths: Sequence[TrueValues]) -> RecomputedNumber:
        """From the treatment's true value and the control's."""


def _around_history(trial: DirectTrial) -> Array | None:
    """The mean of the control's historical components, give or take 10 predictive sds; None without any."""
    arm = trial.arms[-1]
    if not arm.historical:
        return None
    try:
        history = arm.prior.of(arm.historical)
        is_in_doubt = may_diverge(history, 2, lambda points: np.log(np.abs(arm.scale.coordinate(points))))
    except Absent:
        is_in_doubt = True
    if is_in_doubt:
        raise Unchecked(_NO_RANGE)
    mean, variance = moments_of(*history.on_scale(arm.scale, 0))
    # A prediction is of the control's estimate, or of the treatment's if there are no controls.
    for group, planned in [(each.groups[0], each.planned) for each in reversed(trial.arms)]:
        size = planned[group.size]
        if size != group.likelihood.empty_size:
            information = value_of(group.likelihood.information, {X: arm.scale.at(np.float64(mean)).x})
            variance += size**2 if group.likelihood.is_normal else 1 / (size * information)
            break
    return arm.scale.at(mean + _PREDICTIVE_SDS * np.sqrt(variance) * np.array([-1, 1])).x


def _controls_of_truths(trial: DirectTrial) -> list[float]:
    design = trial.analysis.design
    assert design
    controls = []
    for truths in (design.truth, *(solve.truth for solve in design.solve.values())):
        controls += [truth["control"] for truth in truth_grid(trial, truths)]
    return controls


def range_of_controls(trial: DirectTrial, main: DirectTrial) -> tuple[float, float]:
    """The stated range, or else the default. An analysis without history takes that of the `main` model."""
    design = trial.analysis.design
    assert design
    if design.control_range:
        return trial.value(design.control_range[0]), trial.value(design.control_range[1])
    scale = trial.analysis.arms[0].sampling.group_likelihood.scale
    span = span_of_scale(scale)
    if all(span.bounded):
        return float(span.lower), float(span.upper)
    around = _around_history(trial)
    if around is None and len(main.arms) > 1 and main.analysis.arms[0].sampling.scale == scale:
        around = _around_history(main)
    held = np.append(_controls_of_truths(trial), [] if around is None else around)
    return float(held.min()), float(held.max())


def is_range_of(trial: DirectTrial, main: DirectTrial, reported: Sequence[float]) -> bool:
    """Whether the spec states the range, or else the reported one is about the audit's default."""
    assert trial.analysis.design
    if trial.analysis.design.control_range:
        return True
    try:
        return bool(np.allclose(range_of_controls(trial, main), reported, rtol=_SAME_RANGE, atol=0))
    except Exhausted:
        raise
    except Unchecked:
        return False


class NullCurve:
    """The type I error as a function of the control's true value, within a range."""

    def __init__(self, sequence: NullDesign, controls: Sequence[float]) -> None:
        """`controls` are the ends of the range."""
        self._sequence = sequence
        self._trial = trial = sequence.trial
        if trial.analysis.parameter.null_value is None:
            raise Absent
        self.null = trial.value(trial.analysis.parameter.null_value)
        scales = sequence.scales
        assert scales.common
        at_treatment_ends = scales.common.at(scales.common.coordinate(Points(scales.ends)) - scales.shift(self.null)).x
        self.bounds = np.clip(at_treatment_ends, *scales.ends)
        """Of the controls that leave the treatment a possible truth."""
        self.ends = np.clip(controls, *self.bounds)
        self.at = cache(self._type_1_error)

    def _truths(self, control: float) -> list[TrueValues]:
        scales = self._sequence.scales
        inside = float(np.clip(control, scales.group.lower + _INSIDE, scales.group.upper - _INSIDE))
        truths = scales.of_groups(self.null, control) or scales.of_groups(self.null, inside)
        if truths is None:
            raise Absent
        return truths

    def _type_1_error(self, control: float) -> RecomputedNumber:
        self._trial.effort.spend()
        return self._sequence.type_1_error(self._truths(control))

    @property
    def is_costly(self) -> bool:
        """Whether the range is wide. Overdispersed counts span few sds, and cost as much as Poisson counts even so."""
        for arm in self._trial.arms:
            group = arm.groups[0]
            if group.likelihood.has_count:
                given = {X: self.grid[-1], group.likelihood.size: arm.planned[group.size]}
                if value_of(group.likelihood.outcomes.mean, given) > (_LEAST_NARROWED / 2) ** 2:
                    return True
        return bool(self.distances(self.grid).sum() > _LEAST_NARROWED)

    def distances(self, controls: Array) -> Array:
        """How far the expected outcomes move between neighbouring controls, in their sds, all groups together."""
        truths = np.array([[truth.values[0] for truth in self._truths(control)] for control in controls.tolist()])
        groups = [(group, arm.planned[group.size]) for arm in self._trial.arms for group in arm.groups]
        squares = np.zeros(len(controls) - 1)
        for (group, size), values in zip(groups, truths.T, strict=True):
            if size != group.likelihood.empty_size:
                given = {X: values, group.likelihood.size: size}
                means = value_of(group.likelihood.outcomes.mean, given)
                variances = value_of(group.likelihood.outcomes.variance, given) + np.zeros(len(values))
                squares += np.nan_to_num(np.diff(means) ** 2 / ((variances[:-1] + variances[1:]) / 2))
        return np.sqrt(squares)

    @cached_property
    def grid(self) -> Array:
        """Controls that are less than an sd apart. A mean over the outcomes cannot turn within much less than one."""
        controls = np.unique(self.ends)
        while len(controls) <= _MOST_CONTROLS:
            is_long = self.distances(controls) > self._trial.effort(0.9, 0.7)
            if not is_long.any():
                return controls
            controls = np.union1d(controls, (controls[:-1] + controls[1:])[is_long] / 2)
        raise Unchecked("the range of the worst case is too wide for the audit's grid")

    def _climbed(self, low: float, high: float) -> float:
        options = {"xatol": _PLACE_TOLERANCE * (high - low)}
        found = minimize_scalar(lambda control: -self.at(control).value, bounds=(low, high), options=options)
        return float(found.x)

    @cached_property
    def highest(self) -> float:
        """The control with the largest type I error that the audit finds."""
        grid = self.grid
        errors = np.array([self.at(control).value for control in grid.tolist()])
        before, after = np.append(errors[1:2], errors[:-1]), np.append(errors[1:], errors[-2:-1])
        is_peak = (errors >= np.maximum(before, after)) & (errors > np.minimum(before, after) + _FLAT)
        candidates = [float(grid[np.argmax(errors)])]
        for peak in np.flatnonzero(is_peak & (errors >= _CLIMBED * errors.max())).tolist():
            candidates.append(self._climbed(grid[max(peak - 1, 0)], grid[min(peak + 1, len(grid) - 1)]))
        return max(candidates, key=lambda control: self.at(control).value)

    def largest(self) -> RecomputedNumber:
        return self.at(self.highest)


class WorstCaseCheck:
    """Checks a reported worst case: its range, its value at its own truth, and that none is higher in that range."""

    def __init__(self, sequence: NullDesign, main: DirectTrial, reported: RecomputedPart) -> None:
        """`main` is the main model, whose history sets the default range of an analysis that has none."""
        self._sequence = sequence
        self._main = main
        self._reported = reported
        self._curve = NullCurve(sequence, reported["range"]["control"])
        self._control = reported["truth"]["control"]

    def _place(self) -> RecomputedNumber:
        """The reported control, or the nearest one in the range."""
        ends = self._curve.ends
        return RecomputedNumber(float(np.clip(self._control, *ends)), float(np.ptp(ends)) or 1.0)

    def _maximum(self) -> RecomputedNumber:
        """The largest type I error among those at the reported control and at the audit's own."""
        curve = self._curve
        control = max(self._place().value, curve.highest, key=lambda value: curve.at(value).value)
        return replace(
            curve.at(control), note=f"The audit finds the largest type I error at a control of {control:.6g}."
        )

    def _is_at_least(self) -> bool:
        """Whether the type I error still rises at an end that is no bound. If it is level there, the report decides."""
        curve = self._curve
        is_at_end = np.isclose(self._control, curve.ends, rtol=_INSIDE, atol=0)
        is_at_bound = np.isclose(self._control, curve.bounds, rtol=0, atol=_INSIDE)
        if not is_at_end.any() or is_at_bound.any():
            return False
        if len(curve.grid) > 1:
            neighbour = float(curve.grid[1] if is_at_end[0] else curve.grid[-2])
            rise = curve.at(self._control).value - curve.at(neighbour).value
        else:
            # A single value is both ends, so the error may rise beyond it on either side.
            beside = np.clip(self._control + _BESIDE * (abs(self._control) or 1) * np.array([-1, 1]), *curve.bounds)
            rise = max(curve.at(control).value for control in beside.tolist()) - curve.at(self._control).value
        return rise > _CLEARLY_RISING or bool(self._reported["at_least"])

    def _range(self) -> list[RecomputedNumber]:
        trial = self._sequence.trial
        low, high = range_of_controls(trial, self._main)
        reported_low, reported_high = reported = self._reported["range"]["control"]
        if not (all(self._sequence.scales.group.bounded) or is_range_of(trial, self._main, reported)):
            holds_truths = all(reported_low <= control <= reported_high for control in _controls_of_truths(trial))
            if holds_truths and self._curve.is_costly:
                raise Unchecked("the default range was narrowed for its cost, as a diagnostic says")
        return [RecomputedNumber(end, max(high - low, abs(end), _INSIDE)) for end in (low, high)]

    def recomputed(self) -> RecomputedPart:
        """In the shape of the reported worst case. `maximum` is compared with its `type_1_error` too."""
        name = self._sequence.trial.analysis.parameter.name
        return {
            "type_1_error": partial(self._curve.at, self._control),
            "maximum": self._maximum,
            "truth": {name: self._curve.null, "control": self._place},
            "range": {"control": self._range},
            "at_least": self._is_at_least,
        }
