"""Finds the largest type I error of one design, and where it lies."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.truths import Truths, ranges_of
from borrowspec.design.worst_case.curve import NOISE, ControlCurve, fitted_curve
from borrowspec.design.worst_case.null_truths import NullTruths
from borrowspec.design.worst_case.ranges import ControlRange
from borrowspec.errors import in_full, refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.trial import Trial
from borrowspec.results.design import WorstCase

_TIE_OF_SMALL = 1e-4
"""A type I error too small for `NOISE` to matter ties with those that are within this share of it."""
_LEAST_DRAWN, _DRAWN_PER_PANEL = 201, 16
"""How many points of the curve a figure gets."""
_NEXT_TO = 0.01
"""In standard errors: how far to each side the error is looked at, if the range is a single value."""
_ROUNDING = 1e-12


def possible_part(trial: Trial, controls: ControlRange) -> tuple[float, float]:
    """The ends of the controls that leave the treatment a possible truth. A range without any is refused."""
    assert trial.analysis.design is not None
    least, greatest = NullTruths(trial).bounds
    low, high = max(controls.low, least), min(controls.high, greatest)
    if low > high + _ROUNDING:
        fault = f"no control from {in_full(controls.low)} to {in_full(controls.high)} leaves the treatment a possible"
        raise refusal(trial.analysis.design.at, f"{fault} truth at the null value; move the range of 'worst_case'")
    return low, max(low, high)


def truths_across(trial: Trial, controls: ControlRange, count: int = 2) -> Truths:
    """Evenly spaced null truths in the range, with both ends among them."""
    low, high = possible_part(trial, controls)
    return NullTruths(trial).at(np.linspace(low, high, count))


class ErrorSearch:
    """Over one range of the control's true values."""

    def __init__(self, nulls: NullTruths, controls: ControlRange, error: Callable[[Truths], Array]) -> None:
        """`error` gives the type I error at each of some null truths."""
        self.trial, self.nulls, self.controls = nulls.trial, nulls, controls
        self.low, self.high = possible_part(self.trial, controls)
        self._error = error

    def _errors(self, controls: Array) -> Array:
        return self._error(self.nulls.at(controls))

    @cached_property
    def _edges(self) -> Array:
        return self.nulls.panel_edges(self.low, self.high)

    @cached_property
    def _curve(self) -> ControlCurve:
        return fitted_curve(self._errors, self._edges)

    def largest(self, probability: Callable[[Truths], Array]) -> float:
        """The maximum, over the same truths, of the probability of any other set of this design's outcomes."""
        if self.low == self.high:
            return float(probability(self.nulls.at(np.array([self.low])))[0])
        curve = fitted_curve(lambda controls: probability(self.nulls.at(controls)), self._edges)
        return float(curve(np.array([curve.highest_point()]))[0])

    def _peak_of_one_value(self) -> tuple[float, bool]:
        """A single value is both ends of its range, so the error rises at an end if it is higher on either side."""
        step = _NEXT_TO * (abs(self.low) or 1)
        _, distances = self.nulls.distances_along(self.low, min(self.low + step, self.nulls.bounds[1]))
        if distances[-1]:
            step *= _NEXT_TO / distances[-1]
        here, *beside = self._errors(np.clip(self.low + step * np.array([0, -1, 1]), *self.nulls.bounds))
        return self.low, bool(max(beside) > here + NOISE)

    @cached_property
    def _peak(self) -> tuple[float, bool]:
        """The control with the largest error, and whether the error has risen to an end that is no bound.

        A plateau that reaches an end has its peak there, and a level curve has it in the middle.
        """
        if self.low == self.high:
            return self._peak_of_one_value()
        curve = self._curve
        highest = curve.highest_point()
        largest, at_low, at_high = curve(np.array([highest, self.low, self.high]))
        as_large = largest - min(NOISE, _TIE_OF_SMALL * largest)
        if curve(curve.nodes).min() >= as_large:
            return (self.low + self.high) / 2, False
        if max(at_low, at_high) < as_large:
            return highest, False
        end = self.high if at_high > at_low else self.low
        return end, not np.isclose(end, self.nulls.bounds, rtol=0, atol=_ROUNDING).any()

    @cached_property
    def type_1_error(self) -> float:
        """The largest. It is worked out afresh where the curve has its peak."""
        return float(self._errors(np.array([self._peak[0]]))[0])

    def _drawn(self) -> tuple[tuple[float, float], ...]:
        """Points of the curve, with the peak among them."""
        points = {}
        if self.low < self.high:
            count = max(_LEAST_DRAWN, _DRAWN_PER_PANEL * len(self._edges))
            # They are as dense as the panels are, and so where the curve can turn fastest.
            controls = np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(self._edges)), self._edges)
            points = dict(zip(controls.tolist(), self._curve(controls).tolist(), strict=True))
        points[self._peak[0]] = self.type_1_error
        return tuple(sorted(points.items()))

    def result(self) -> WorstCase:
        control, at_least = self._peak
        return WorstCase(
            type_1_error=self.type_1_error,
            truth={self.trial.analysis.parameter.name: self.nulls.value, "control": control},
            range={"control": (self.controls.low, self.controls.high)},
            at_least=at_least,
            curve=self._drawn(),
        )


class WorstCaseSearch(ErrorSearch):
    """That of a trial with one treatment."""

    def __init__(self, trial: Trial, controls: ControlRange, at_hand: TrialDesign | None = None) -> None:
        """`at_hand` is the same trial's design for other truths. It is used if it has every outcome."""
        if at_hand and trial.arms[0].sampling.group_likelihood.outcomes.is_bounded:
            design = at_hand
        else:
            design = TrialDesign(trial, ranges_of([truths_across(trial, controls)]))
        self.design = design
        nulls = NullTruths(trial, design.largest_sizes)
        super().__init__(nulls, controls, lambda truths: RepeatedTrials(design, truths).type_1_error)
