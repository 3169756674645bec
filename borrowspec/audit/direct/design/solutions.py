"""Checks a solution of `design` against its definition.

A solution asserts that some stretches of the constant's values meet the target, and that others miss it. The values
next to the solution are always tried, and the others as far as an allowance of work goes. The audit's own solution
then follows from the verdicts on the values that it tried.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, groupby, islice

from borrowspec.audit.direct.design.searches import change_between
from borrowspec.audit.direct.design.targets import SLACK, SolveTarget, allowance
from borrowspec.audit.direct.design.worst_case import WorstCaseCheck
from borrowspec.audit.direct.integration.effort import Absent, Exhausted, Unchecked
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart

_MOST_WHOLE, _MOST_DECIMAL = 1000, 32
"""How many further values are tried in one stretch, at most: of whole ones, and of others."""
_SAME_CHANCE = 1e-5
"""A reported probability this near one on the coarse grid may be the same."""
_ROUNDING = 1e-12
"""The share of itself by which a solved value may be off."""


@dataclass(frozen=True)
class AssertedStretch:
    """Values of the constant that a solution says all to meet the target, or all to miss it."""

    positions: range
    """In the list of values, starting with the one nearest to the solution."""
    meets: bool


@dataclass(frozen=True)
class DirectSolution:
    """The audit's own solution, by positions in the list of values."""

    value: int | None
    larger_also_meet: bool
    stable_from: int | None = None


def _spread(positions: range) -> Iterator[int]:
    """The last position, then the middle one, then those at the quarters, and so on until all have come."""
    yield positions[-1]
    parts = 2
    while parts < 2 * len(positions):
        for numerator in range(1, parts, 2):
            yield positions[numerator * len(positions) // parts]
        parts *= 2


def _nearest(values: Sequence[float], value: float) -> int:
    """The position of the nearest of some values in rising order."""
    after = bisect_left(values, value)
    beside = [position for position in (after - 1, after) if 0 <= position < len(values)]
    return min(beside, key=lambda position: abs(values[position] - value))


class SolutionCheck:
    """The check of one reported solution. It runs once, when a number first needs it."""

    def __init__(self, target: SolveTarget, reported: RecomputedPart, work: float) -> None:
        """`work` is allowed for each stretch of values that the solution asserts something about."""
        self.constant = target.constant
        self.is_done = False
        self._target = target
        self._reported = reported
        self._reported_chance = math.nan if reported["achieved"] is None else reported["achieved"]
        self._work = work
        self._meets: dict[int, bool] = {}
        """The verdict at each position that was tried."""

    # What the solution asserts

    def _reported_position(self, key: str) -> int | None:
        value = self._reported[key]
        return None if value is None else _nearest(self._target.values, value)

    @cached_property
    def _safer_above(self) -> bool:
        """Whether the type I error is less at the upper end of the range. If it is alike, the report decides."""
        values, lean = self._target.values, self._target.lean_to(meets=True)
        # A limit that holds throughout is reported with the value at the less safe end.
        said_above = self._reported["larger_also_meet"] and self._reported["value"] != values[-1]
        for fine in (False, True):
            at_low, at_high = (self._target.chance(end, fine, lean).value for end in (values[0], values[-1]))
            if abs(at_low - at_high) <= SLACK or (at_high < at_low) == said_above:
                return bool(said_above)
        return at_high < at_low

    def _asserted_of_power(self, value: int | None, stable: int | None) -> list[AssertedStretch]:
        count = len(self._target.values)
        if value is None:
            return [AssertedStretch(range(count)[::-1], meets=False)]
        if stable is None:
            stable = count
        return [
            AssertedStretch(range(value, value + 1), meets=True),
            AssertedStretch(range(value)[::-1], meets=False),
            AssertedStretch(range(stable, count), meets=True),
            AssertedStretch(range(stable)[-1:], meets=False),
        ]

    def _from_safer_end(self) -> range:
        positions = range(len(self._target.values))
        return positions[::-1] if self._safer_above else positions

    def _asserted_of_limit(self, value: int | None) -> list[AssertedStretch]:
        positions = self._from_safer_end()
        if value is None:
            return [AssertedStretch(positions, meets=False)]
        safe = positions.index(value) + 1
        return [
            AssertedStretch(positions[:safe][::-1], meets=True),
            AssertedStretch(positions[safe : safe + 1], meets=False),
        ]

    def _asserted_by(self, value: int | None, stable: int | None) -> list[AssertedStretch]:
        """By a solution with `value` and `stable_from` at these positions."""
        stretches = self._asserted_of_power(value, stable) if self._target.is_power else self._asserted_of_limit(value)
        return [stretch for stretch in stretches if stretch.positions]

    @cached_property
    def _asserted(self) -> list[AssertedStretch]:
        return self._asserted_by(self._reported_position("value"), self._reported_position("stable_from"))

    def _expected(self, position: int) -> bool | None:
        """What the solution asserts about a position, if anything."""
        return next((stretch.meets for stretch in self._asserted if position in stretch.positions), None)

    # Trying values

    def _try(self, position: int) -> bool:
        """Whether the value at a position meets the target."""
        if position not in self._meets:
            value = self._target.values[position]
            self._meets[position] = self._target.meets(value, bool(self._expected(position)))
        return self._meets[position]

    def _try_further(self, positions: range) -> None:
        """Tries values spread over a stretch until its work is used up; if they are whole, the nearest ones too."""
        order: Iterator[int] = islice(_spread(positions), _MOST_DECIMAL)
        if self._target.is_whole:
            # The teeth that a count gives to a probability cross the target near the solution.
            in_turn = chain.from_iterable(zip(positions, _spread(positions), strict=False))
            order = islice(in_turn, _MOST_WHOLE)
        with allowance(self._target.meter, self._work):
            for position in order:
                try:
                    self._try(position)
                except Exhausted:
                    return
                except (Unchecked, Absent, ArithmeticError, ValueError):
                    # A value that the audit's grid cannot judge stays among those that were not checked.
                    continue

    def _first(self, positions: range, meets: bool) -> int:
        """How many of the positions come before the first one known to have a verdict; all, if none has it.

        If the one just before that was not tried, which happens only after a wrong solution, the gap is bisected.
        """
        tried = sorted(positions.index(position) for position in self._meets)
        first = next((i for i in tried if self._meets[positions[i]] == meets), len(positions))
        before = max((i for i in tried if i < first), default=-1)
        if first == len(positions) and self._reported["value"] is None:
            return first

        def margin(i: float) -> float:
            return 1.0 if self._try(positions[int(i)]) == meets else -1.0

        return int(change_between(margin, (before, first), rises=True, whole=True)[1])

    def _solution_of_power(self) -> DirectSolution:
        positions = range(len(self._target.values))
        value = self._first(positions, meets=True)
        if value == len(positions):
            return DirectSolution(None, larger_also_meet=False)
        stable = len(positions) - self._first(positions[::-1], meets=False)
        return DirectSolution(value, stable == value, stable if stable in positions else None)

    def _solution_of_limit(self) -> DirectSolution:
        positions = self._from_safer_end()
        if not self._try(positions[0]):
            # No solution is right if the limit holds only inside the range, so null must differ too.
            holding = [position for position, meets in self._meets.items() if meets]
            is_wrongly_null = holding and self._reported["value"] is None
            return DirectSolution(holding[0] if is_wrongly_null else None, larger_also_meet=False)
        safe = self._first(positions, meets=False)
        return DirectSolution(positions[safe - 1], self._safer_above or safe == len(positions))

    def _solution_after(self, stretches: list[AssertedStretch]) -> DirectSolution:
        """Tries values in these stretches, and gives the solution that follows from all verdicts so far."""
        for stretch in stretches:
            self._try(stretch.positions[0])
        for stretch in stretches:
            self._try_further(stretch.positions)
        return self._solution_of_power() if self._target.is_power else self._solution_of_limit()

    @cached_property
    def _solution(self) -> DirectSolution:
        solution = self._solution_after(self._asserted)
        corrected = self._asserted_by(solution.value, solution.stable_from)
        if corrected != self._asserted:
            # The report is wrong. The audit's correction came from a bisection, so it gets the same check.
            solution = self._solution_after(corrected)
        self.is_done = True
        return solution

    def value(self) -> float | None:
        """That of the audit's own solution."""
        position = self._solution.value
        return None if position is None else self._target.values[position]

    # The numbers to compare

    def _chance_at(self, position: int, fine: bool) -> RecomputedNumber:
        """At a position that was tried, with near ties decided as they were then."""
        lean = self._target.lean_to(bool(self._expected(position)))
        return self._target.chance(self._target.values[position], fine, lean)

    def _lacks_given(self, position: int) -> bool:
        given = self._target.given
        return bool(given and given(self._target.values[position]).value is None)

    def _note(self) -> str:
        """Names the lowest value whose verdict is not the asserted one."""
        for position in self.checked:
            meets = self._meets[position]
            if meets != self._expected(position):
                if self._lacks_given(position):
                    return f"At {self.constant} = {self._target.values[position]:.10g} the given entry has no solution."
                what = "power" if self._target.is_power else "type I error"
                return (
                    f"At {self.constant} = {self._target.values[position]:.10g} the audit finds a {what} of "
                    f"{self._chance_at(position, fine=True).value:.7g}, which {'meets' if meets else 'misses'} "
                    "the target."
                )
        return ""

    def _number(self, position: int | None) -> RecomputedNumber:
        """A value of the constant, which must be exact. Infinity stands for null, as it can carry a note."""
        if position is None:
            return RecomputedNumber(math.inf, 0, note=self._note())
        value = self._target.values[position]
        return RecomputedNumber(value, 0, play=_ROUNDING * abs(value), note=self._note())

    def _achieved_at(self, reported: RecomputedPart, fine: bool) -> RecomputedNumber:
        """At a reported value. An outcome that nearly ties with a threshold there may have either verdict."""
        leaning = self._target.chance(reported["value"], fine, self._target.lean_to(meets=True))
        if reported["achieved"] is None or abs(leaning.value - reported["achieved"]) <= SLACK:
            return leaning
        return self._target.chance(reported["value"], fine, 0)

    def _best_achieved(self, solution: DirectSolution, fine: bool) -> RecomputedNumber:
        """What a search without a solution reports: the best probability among the values that it happened to try.

        It must be that of some value, miss the target, and be no worse than at the ends of the range.
        """
        last = len(self._target.values) - 1
        reported = self._target.surplus(self._reported_chance)
        tried = [i for i in self._meets if not self._lacks_given(i)]
        if not tried:
            raise Unchecked("the given entry has no solution at any value that the audit tried")
        surplus = {i: self._target.surplus(self._chance_at(i, fine=False).value) for i in tried}
        best = max(surplus, key=lambda i: surplus[i])
        nearest = min(surplus, key=lambda i: abs(surplus[i] - reported))
        is_worse_than_an_end = any(reported < surplus[end] - _SAME_CHANCE for end in (0, last) if end in surplus)
        if solution.value is not None or reported > _SAME_CHANCE or is_worse_than_an_end:
            return self._chance_at(best, fine)
        if abs(surplus[nearest] - reported) <= _SAME_CHANCE or len(surplus) > last:
            return self._chance_at(nearest, fine)
        raise Unchecked("it is the best that the main search found, at a value that the audit did not try")

    def _achieved(self, fine: bool) -> RecomputedNumber:
        if self._reported["value"] is not None:
            return self._achieved_at(self._reported, fine)
        return self._best_achieved(self._solution, fine)

    def _given_at(self, value: float | None) -> RecomputedNumber | None:
        """The given entry's solution, at a value of this entry's constant."""
        given = self._target.given(value).value if self._target.given and value is not None else None
        return None if given is None else RecomputedNumber(given, 0, play=_ROUNDING * abs(given))

    def _nearby(self, reported: RecomputedPart, fine: bool) -> RecomputedPart:
        """One entry of `nearby`. Which values are listed is a choice, but each must be one that could be a solution."""
        value = self._target.values[_nearest(self._target.values, reported["value"])]
        return {
            "value": RecomputedNumber(value, 0, play=_ROUNDING * abs(value)),
            "achieved": partial(self._achieved_at, reported, fine),
            "meets": partial(self._target.meets, value, reported["meets"]),
            "given": partial(self._given_at, value),
        }

    def _worst_case(self, fine: bool) -> RecomputedPart:
        if self._reported["value"] is None:
            raise Unchecked("it is that of the best value that the main search found, which is not reported")
        sequence = self._target.sequence_at(self._reported["value"], fine, self._target.lean_to(meets=True))
        return WorstCaseCheck(sequence, sequence.trial, self._reported["worst_case"]).recomputed()

    def recomputed(self, fine: bool) -> RecomputedPart:
        """In the shape of the reported solution, for the coarse route or the fine one."""
        return {
            "level": self._target.level,
            "value": lambda: self._number(self._solution.value),
            "achieved": partial(self._achieved, fine),
            "larger_also_meet": lambda: RecomputedNumber(self._solution.larger_also_meet, 1, note=self._note()),
            "stable_from": lambda: self._number(self._solution.stable_from),
            "given": partial(self._given_at, self._reported["value"]),
            "worst_case": partial(self._worst_case, fine),
            "nearby": [self._nearby(reported, fine) for reported in self._reported.get("nearby", ())],
        }

    # How much was checked

    @property
    def claimed(self) -> int:
        """How many values the solution asserts something about. Only a stretch of one value can lie in another."""
        single = {stretch.positions[0] for stretch in self._asserted if len(stretch.positions) == 1}
        longer = [stretch.positions for stretch in self._asserted if len(stretch.positions) > 1]
        apart = [position for position in single if not any(position in positions for positions in longer)]
        return len(apart) + sum(map(len, longer))

    @property
    def checked(self) -> list[int]:
        """The positions of those that were tried, in rising order."""
        return [position for position in sorted(self._meets) if self._expected(position) is not None]

    def checked_runs(self) -> tuple[tuple[float, float], ...]:
        """The first and the last value of each unbroken run of those."""
        runs = []
        # Within a run, a position exceeds its rank by the same amount.
        for _, run in groupby(enumerate(self.checked), lambda ranked: ranked[1] - ranked[0]):
            positions = [position for _, position in run]
            runs.append((self._target.values[positions[0]], self._target.values[positions[-1]]))
        return tuple(runs)
