"""The criteria behind some tipping points, at enough values of the constant to draw them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from borrowspec.analysis.verdicts import criteria_results
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.inference.looks import look_of
from borrowspec.inference.trial import Trial
from borrowspec.results.summaries import Judgement
from borrowspec.spec.plan import Scenario

_SAME = 1e-6
_EVEN, _ADDED = 11, 10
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

    def changing_at(self, root: float) -> list[int]:
        """The criteria whose verdicts differ on the two sides of a tipping point."""
        # A value that is the root but for its error could lie on either side.
        slack = (
            0 if self.is_whole else _SAME * (abs(root) if self.by_factors else max(self.results) - min(self.results))
        )
        before = max((value for value in self.results if value < root - slack), default=min(self.results))
        after = min((value for value in self.results if value >= root + slack), default=max(self.results))
        pairs = zip(self.results[before], self.results[after], strict=True)
        return [index for index, (first, second) in enumerate(pairs) if first.met != second.met]


def tipping_curves(
    trial: Trial, scenario: Scenario, constant: str, values: Sequence[float], roots: Sequence[float], by_factors: bool
) -> Iterator[TippingCurve]:
    """Of each criterion that tips at some of the `roots`, over the range of the `values`.

    With `by_factors`, the curves are meant for a log axis.
    """
    criteria = _Criteria(trial, scenario, constant, by_factors)
    # A value between each two roots shows the verdict there. A whole constant's root is the first with the new one.
    between = [(first + second) / 2 for first, second in pairwise(roots)]
    just_before = [root - 1 for root in roots if criteria.is_whole]
    for value in (*criteria.spaced(min(values), max(values), _EVEN), *roots, *between, *just_before):
        criteria.try_at(value)
    roots = [root for root in roots if root in criteria.results]
    if not roots or len(criteria.results) < 2:
        return
    changing = {root: criteria.changing_at(root) for root in roots}
    for _ in range(_ADDED):
        criteria.halve_steepest()
    at = sorted(criteria.results)
    for index in sorted(set().union(*changing.values())):
        heights = [criteria.results[value][index].value for value in at]
        thresholds = [criteria.thresholds[value][index] for value in at]
        yield TippingCurve(index, at, heights, thresholds, [root for root in roots if index in changing[root]])
