"""The criteria behind some tipping points, at enough values of the constant to draw them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from borrowspec.analysis.verdicts import criteria_results
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.inference.looks import look_of
from borrowspec.inference.trial import Trial
from borrowspec.results.summaries import Judgement
from borrowspec.spec.planned_arms import Scenario

_BESIDE = 1e-4
"""As a share of the range. Another criterion may change near a tipping point, and yet not decide it."""
_EVEN, _ADDED = 11, 8
"""How many values are spaced evenly, and how many more go where a curve is steepest."""


@dataclass(frozen=True)
class TippingCurve:
    """One criterion against the constant."""

    criterion: int
    """Counted through those of success, and then those of futility."""
    at: list[float]
    values: list[float | None]
    thresholds: list[float]
    roots: list[float]
    """The tipping points at which its verdict changes."""


class _Criteria:
    """Those that decide on one scenario, at each value of the constant that is tried."""

    def __init__(self, trial: Trial, scenario: Scenario, constant: str, by_factors: bool) -> None:
        self.trial, self.scenario, self.constant, self.by_factors = trial, scenario, constant, by_factors
        self.is_whole = trial.must_be_whole(constant)
        self.results: dict[float, tuple[Judgement, ...]] = {}
        self.thresholds: dict[float, list[float]] = {}

    def try_at(self, value: float) -> None:
        """A value without a result is passed over."""
        value = float(round(value) if self.is_whole else value)
        if value in self.results:
            return
        with suppress(SpecError, AccuracyError):
            changed = self.trial.with_constants({self.constant: value})
            look = look_of(changed, self.scenario)
            criteria = [*look.success, *(look.futility if self.scenario.look is not None else ())]
            self.results[value] = criteria_results(criteria, changed.posteriors_of(self.scenario).density)
            self.thresholds[value] = [criterion.threshold for criterion in criteria]

    def spaced(self, low: float, high: float, count: int) -> list[float]:
        return list(np.geomspace(low, high, count) if self.by_factors else np.linspace(low, high, count))

    def halve_steepest(self) -> None:
        at = sorted(self.results)
        values = np.array([[result.value for result in self.results[value]] for value in at], float)
        rises = np.nan_to_num(np.abs(np.diff(values, axis=0)) / np.ptp(values, axis=0)).max(axis=1)
        if self.is_whole:
            rises[np.diff(at) <= 1] = 0
        steepest = int(rises.argmax())
        self.try_at(self.spaced(at[steepest], at[steepest + 1], 3)[1])

    def changing_between(self, low: float, high: float) -> list[int]:
        """The criteria whose verdicts differ at these two values."""
        self.try_at(low)
        self.try_at(high)
        pairs = zip(self.results.get(low, ()), self.results.get(high, ()), strict=False)
        return [index for index, (first, second) in enumerate(pairs) if first.met != second.met]

    def beside(self, root: float, edges: Sequence[float]) -> tuple[float, float]:
        """A value just before a tipping point and one just after. `edges` are all those, and the ends of the range."""
        if self.is_whole:
            # The root is the first value with the new verdict.
            return root - 1, root
        step = _BESIDE * (root if self.by_factors else max(edges) - min(edges))
        before = max((edge for edge in edges if edge < root), default=root)
        after = min((edge for edge in edges if edge > root), default=root)
        return max(root - step, (before + root) / 2), min(root + step, (root + after) / 2)


def tipping_curves(
    trial: Trial, scenario: Scenario, constant: str, values: Sequence[float], roots: Sequence[float], by_factors: bool
) -> Iterator[TippingCurve]:
    """Of each criterion that tips at some of the `roots`, over the range of the `values`.

    With `by_factors`, the curves are meant for a log axis.
    """
    criteria = _Criteria(trial, scenario, constant, by_factors)
    low, high = min(values), max(values)
    for value in (*criteria.spaced(low, high, _EVEN), *roots):
        criteria.try_at(value)
    changing = {root: criteria.changing_between(*criteria.beside(root, [low, *roots, high])) for root in roots}
    if not any(changing.values()):
        return
    for _ in range(_ADDED):
        criteria.halve_steepest()
    at = sorted(criteria.results)
    for index in sorted(set().union(*changing.values())):
        heights = [criteria.results[value][index].value for value in at]
        thresholds = [criteria.thresholds[value][index] for value in at]
        yield TippingCurve(index, at, heights, thresholds, [root for root in roots if index in changing[root]])
