"""The largest simulated type I error within a range of the control's true value."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter

import numpy as np

from borrowspec.design.simulated.design import SimulatedDesign
from borrowspec.design.truths import Truths, nuisance_points
from borrowspec.design.worst_case.null_truths import NullTruths
from borrowspec.design.worst_case.ranges import ControlRange
from borrowspec.design.worst_case.search import possible_part
from borrowspec.errors import in_full, refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.trial import Trial
from borrowspec.results.design import WorstCase
from borrowspec.results.simulated import Simulated

MOST_CONTROLS = 200
_HALVINGS = 2
_RISE = 2
"""In standard errors: how far an end must lie above the lowest error, to count as risen to."""


class SimulatedWorstCase:
    """A probability changes little while the outcomes move by less than a standard error, so a grid misses no peak.

    Every control has the same trials, which keeps the curve smooth, and its maximum from being one of noise alone.
    """

    def __init__(
        self,
        trial: Trial,
        controls: ControlRange,
        nuisance: Mapping[str, float],
        error: Callable[[Truths], Array],
        controls_across: Callable[[float, float], Array],
    ) -> None:
        """`error` simulates the type I error at each of some null truths. For `controls_across`, see `Sampler`."""
        self.trial, self.controls, self.nuisance = trial, controls, nuisance
        self._error, self._controls_across = error, controls_across
        self.nulls = NullTruths(trial)
        self.low, self.high = possible_part(trial, controls)

    def _errors(self, controls: Array) -> dict[float, Simulated]:
        errors = self._error(self.nulls.at(controls).with_nuisance(self.nuisance))
        return dict(zip(controls.tolist(), errors, strict=True))

    def _first_controls(self) -> Array:
        controls = np.unique(self._controls_across(self.low, self.high))
        if len(controls) > MOST_CONTROLS:
            assert self.trial.analysis.design is not None
            ends = f"the controls {in_full(self.low)} and {in_full(self.high)}"
            fault = f"{ends} lie more than {MOST_CONTROLS} standard errors apart, too far to be simulated"
            raise refusal(self.trial.analysis.design.at, f"{fault}; give 'worst_case' a narrower range")
        return controls

    @cached_property
    def _curve(self) -> list[tuple[float, Simulated]]:
        """Each control with its error, in rising order. The steps are halved on both sides of the highest."""
        errors = self._errors(self._first_controls())
        for _ in range(_HALVINGS if self.low < self.high else 0):
            controls = np.array(sorted(errors))
            highest = int(np.argmax([errors[control] for control in controls]))
            around = controls[max(highest - 1, 0) : highest + 2]
            errors |= self._errors((around[:-1] + around[1:]) / 2)
        return sorted(errors.items())

    @property
    def type_1_error(self) -> Simulated:
        return max(error for _, error in self._curve)

    def _rises_to(self, end: float) -> bool:
        """Whether the error rises to this end by more than chance, and could go on doing so beyond it."""
        if np.isclose(end, self.nulls.bounds, rtol=0).any():
            return False
        # Judged by the whole curve, since a slow rise moves the error by less than chance from step to step.
        largest = self.type_1_error
        return largest - min(error for _, error in self._curve) > _RISE * largest.standard_error

    def result(self) -> WorstCase:
        # Of equal errors, one at an end of the range is taken.
        control, largest = max(self._curve, key=lambda point: (point[1], point[0] in (self.low, self.high)))
        return WorstCase(
            type_1_error=largest,
            standard_error=largest.standard_error,
            truth={self.trial.analysis.parameter.name: self.nulls.value, "control": control, **self.nuisance},
            range={"control": (self.controls.low, self.controls.high)},
            at_least=control in (self.low, self.high) and self._rises_to(control),
            curve=tuple(self._curve),
        )


def highest(searches: Sequence[SimulatedWorstCase]) -> WorstCase:
    return max((search.result() for search in searches), key=attrgetter("type_1_error"))


def simulated_worst_case(design: SimulatedDesign, controls: ControlRange) -> WorstCase:
    """The highest of those at each set of values that the truths give the nuisance parameters."""

    def error(truths: Truths) -> Array:
        return design.expectations(truths, [attrgetter("type_1_error")])[0]

    across = design.sampler.controls_across
    points = nuisance_points(design.trial)
    return highest([SimulatedWorstCase(design.trial, controls, nuisance, error, across) for nuisance in points])
