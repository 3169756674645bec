"""The answers to a simulated design's `solve`, judged by the second simulation at the reported values."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np

from borrowspec.audit.direct.design.simulation.choice import second_simulation
from borrowspec.audit.direct.design.truths import truth_grid
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart
from borrowspec.spec.plan import Solve

_WRONG = "At this value the target is missed, or at the next it is met, by more than chance allows."


class SimulatedSolution:
    """A value agrees if it could meet the target, and its neighbour could miss it, within the standard errors."""

    def __init__(self, trial: DirectTrial, solve: Solve, reported: RecomputedPart) -> None:
        self.trial, self.solve, self.reported = trial, solve, reported
        self.level = trial.value(solve.level)
        self._achieved = cache(self._probability)

    def _constants(self, value: float, given: float | None) -> Mapping[str, float]:
        assert self.trial.analysis.design
        if self.solve.given is None:
            return {self.solve.vary: value}
        inner = self.trial.analysis.design.solve[self.solve.given]
        if inner.given or given is None:
            raise Unchecked("the audit does not repeat a simulated search inside another")
        return {self.solve.vary: value, inner.vary: given}

    def _probability(self, value: float, given: float | None) -> RecomputedNumber:
        """The least power or the greatest type I error."""
        trial = self.trial.with_constants(**self._constants(value, given))
        design = second_simulation(trial)
        if self.solve.is_worst_case:
            return design.mean(partial(design.null_errors, self.reported["worst_case"]["truth"]["control"]))
        endings = map(design.endings, filter(design.is_possible, truth_grid(trial, self.solve.truth)))
        if self.solve.target == "power":
            return design.mean(lambda: min((of_truth.success.sum(0) for of_truth in endings), key=np.mean))
        return design.mean(lambda: max(map(design.errors_of_type_1, endings), key=np.mean))

    def _margin(self, at: RecomputedPart) -> float:
        """By how much the target is met at a reported value, in what chance allows."""
        achieved = self._achieved(at["value"], at.get("given"))
        excess = (achieved.value - self.level) / achieved.play
        return excess if self.solve.target == "power" else -excess

    def _could_be_exceeded(self) -> bool:
        """Whether a better value than the reported one would clearly meet the target too."""
        value = self.reported["value"]
        if self.solve.target == "power":
            smaller = [at for at in self.reported["nearby"] if at["value"] < value and at["achieved"] is not None]
            return bool(smaller) and self._margin(smaller[-1]) > 1
        if value in map(self.trial.value, self.solve.within):
            return False
        if isinstance(value, int):
            further = value - 1 if self.reported["larger_also_meet"] else value + 1
            return self._margin(self.reported | {"value": further}) > 1
        return self._margin(self.reported) > 1

    def _value(self) -> RecomputedNumber:
        if self.reported["value"] is None:
            raise Unchecked("the audit does not repeat a simulated search that found no value")
        is_right = self._margin(self.reported) >= -1 and not self._could_be_exceeded()
        # An infinite number stands for none, which differs from the one that is reported.
        return RecomputedNumber(self.reported["value"] if is_right else np.inf, 1, note=_WRONG, is_simulated=True)

    def _inner(self, trial: DirectTrial, solve: Solve, reported: RecomputedPart) -> "SimulatedSolution":
        return SimulatedSolution(trial, solve, reported)

    def _given(self) -> RecomputedNumber:
        """The inner entry's own target, at both reported values."""
        assert self.trial.analysis.design and self.solve.given
        inner = self.trial.analysis.design.solve[self.solve.given]
        at_value = self.trial.with_constants(**{self.solve.vary: self.reported["value"]})
        if inner.is_worst_case or inner.target == "power":
            raise Unchecked("the audit does not repeat a simulated search inside another")
        return self._inner(at_value, inner, {"value": self.reported["given"], "larger_also_meet": True})._value()

    def _achieved_at(self, at: RecomputedPart) -> RecomputedNumber:
        if at["value"] is None:
            raise Unchecked("the audit does not repeat a simulated search that found no value")
        return self._achieved(at["value"], at.get("given"))

    def recomputed(self) -> RecomputedPart:
        return {
            "level": self.level,
            "value": self._value,
            "given": self._given,
            "achieved": partial(self._achieved_at, self.reported),
            "nearby": [{"achieved": partial(self._achieved_at, at)} for at in self.reported.get("nearby", ())],
        }
