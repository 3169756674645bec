"""Whether one value of a constant meets the target of an entry of `solve`."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from borrowspec.audit.direct.design.constants import decimal_values, sets_a_count, whole_values, with_looks_in_order
from borrowspec.audit.direct.design.sequences import DirectSequence
from borrowspec.audit.direct.design.truths import truth_grid
from borrowspec.audit.direct.design.worst_case import NullCurve, NullDesign, is_range_of, range_of_controls
from borrowspec.audit.direct.integration.effort import Absent, Meter, Unchecked
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart
from borrowspec.spec.plan import Solve

SLACK = 1e-6
"""A probability this near its target may be said to meet it or to miss it."""
_SAFETY = 10
"""Beyond the slack, a verdict is overturned only by this many times the audit's own error."""
_WHOLE_RANGE = 20
"""A power is solved among whole values if the range spans this much."""
_POWER_STEPS, _LIMIT_STEPS = 3, 6
"""Otherwise the values divide the range into at least 10^3 steps for a power, and at most 10^6 for a type I error."""


@contextmanager
def allowance(meter: Meter, work: float) -> Iterator[None]:
    """Inside it, this much work is allowed, and none is taken from what was left before."""
    left_before = meter.work_left
    meter.work_left = work
    try:
        yield
    finally:
        meter.work_left = left_before


@dataclass(frozen=True)
class GivenValue:
    """The solution of the entry that another is `given`, at one value of that other's constant."""

    constant: str
    value: float | None
    lean: int
    """How near ties are decided at that solution."""


class SolveTarget:
    """The target of one entry of `solve`, and the values of the constant among which a solution lies."""

    def __init__(
        self,
        solve: Solve,
        coarse: DirectTrial,
        fine: DirectTrial,
        reported: RecomputedPart,
        given: Callable[[float], GivenValue] | None = None,
    ) -> None:
        """`reported` is its solution. `given` solves the entry that it is given, at a value of its own constant."""
        self._solve = solve
        self.constant = solve.vary
        self.given = given
        self._reported = reported
        self._trials = {False: coarse, True: fine}
        self.meter = coarse.effort.meter
        self.is_power = solve.target == "power"
        self.level = coarse.value(solve.level)
        self._low, self._high = (coarse.value(end) for end in solve.within)
        self._sets_a_count = sets_a_count(coarse, solve.vary) or coarse.analysis.solves_for_patients(solve)
        self.is_whole = self._sets_a_count or (self.is_power and self._high - self._low >= _WHOLE_RANGE)
        self.chance = cache(self._worst_chance)

    @cached_property
    def values(self) -> Sequence[float]:
        """Every value that a solution could have, in rising order."""
        return with_looks_in_order(self._trials[False], self.constant, self._values_in_range())

    def _values_in_range(self) -> Sequence[float]:
        low, high = self._low, self._high
        if self.is_whole:
            return whole_values(self._trials[False], self._solve.vary, low, high)
        if low == high:
            return [low]
        magnitude = math.log10(high - low)
        if self.is_power:
            return decimal_values(low, high, _POWER_STEPS - math.floor(magnitude))
        inner = decimal_values(low, high, _LIMIT_STEPS - math.ceil(magnitude))
        return [low, *(value for value in inner if low < value < high), high]

    @cached_property
    def _range_in_place_of_default(self) -> Sequence[float] | None:
        """The reported range of the worst case, if that is not the audit's default, as when it was narrowed.

        The range is then listed by itself, as differing or as not checked.
        """
        if "worst_case" not in self._reported or self._reported["value"] is None:
            return None
        reported: Sequence[float] = self._reported["worst_case"]["range"]["control"]
        trial = self._trial_at(self._reported["value"])
        return None if is_range_of(trial, trial, reported) else reported

    def _trial_at(self, value: float) -> DirectTrial:
        return self._trials[False].with_constants(**{self.constant: value})

    def _constants_at(self, value: float, lean: int) -> tuple[dict[str, float], int]:
        """With how near ties are decided there. Raises Absent if the entry that is given has no solution."""
        constants = {self.constant: value}
        if self.given:
            given = self.given(value)
            if given.value is None:
                raise Absent
            constants[given.constant] = given.value
            lean = lean or given.lean
        return constants, lean

    def sequence_at(self, value: float, fine: bool, lean: int) -> NullDesign:
        """The design at a value."""
        constants, lean = self._constants_at(value, lean)
        return DirectSequence(self._trials[fine].with_constants(**constants), lean)

    def _worst_chance(self, value: float, fine: bool, lean: int) -> RecomputedNumber:
        """The least power, or the greatest type I error, over the possible truths. `lean` decides near ties."""
        sequence = self.sequence_at(value, fine, lean)
        assert isinstance(sequence, DirectSequence)
        trial = sequence.trial
        if self._solve.is_worst_case:
            return NullCurve(sequence, self._range_in_place_of_default or range_of_controls(trial, trial)).largest()
        chance_at = sequence.success if self.is_power else sequence.type_1_error
        possible = filter(None, map(sequence.truths, truth_grid(trial, self._solve.truth)))
        chances = [chance_at(truths) for truths in possible]
        if not chances or any(np.isnan(chance.value) for chance in chances):
            raise Unchecked(f"the audit has no probability of success at {self._solve.vary} = {value:.10g}")
        worst = min if self.is_power else max
        return RecomputedNumber(worst(chance.value for chance in chances), 1, max(chance.error for chance in chances))

    def surplus(self, chance: float) -> float:
        """By how much a probability of success is better than the target."""
        return chance - self.level if self.is_power else self.level - chance

    def lean_to(self, meets: bool) -> int:
        """The way of deciding near ties that favours a verdict; 0 where no search can have run into a tie.

        A threshold or a weight that is solved for counts lies next to the value at which some outcome ties.
        """
        has_counts = not self._trials[False].analysis.arms[0].sampling.group_likelihood.is_normal
        if self._sets_a_count or not has_counts:
            return 0
        return 1 if meets == self.is_power else -1

    def _against(self, value: float, expected: bool, fine: bool) -> tuple[float, float]:
        """How far the probability lies on the side of the target that was not expected, and its error."""
        chance = self.chance(value, fine, self.lean_to(expected))
        surplus = self.surplus(chance.value)
        return -surplus if expected else surplus, chance.error

    def meets(self, value: float, expected: bool) -> bool:
        """Whether the value meets the target. The expected verdict stands unless both grids overturn it.

        Raises Unchecked if the fine grid is not accurate enough to do so.
        """
        if self.given and self.given(value).value is None:
            return False
        if self._against(value, expected, fine=False)[0] <= SLACK:
            return expected
        # A doubt is never dropped for lack of work.
        with allowance(self.meter, math.inf):
            against, error = self._against(value, expected, fine=True)
        if against <= SLACK:
            return expected
        if against <= SLACK + _SAFETY * error:
            raise Unchecked("a probability of success is too near its target for the audit's grid to decide")
        return not expected
