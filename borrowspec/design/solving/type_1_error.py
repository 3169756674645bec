"""From the safer end of a constant's range, the last value before the type I error first passes its limit."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np

from borrowspec.design.solving.attempts import SLACK, Answer, Attempt, Target, Tried
from borrowspec.design.solving.substudies import first_of, has_groups, is_error_simulated
from borrowspec.design.solving.thresholds import error_is_monotone
from borrowspec.design.solving.values import AllowedValues, has_counts, needs_every_value
from borrowspec.design.solving.windows import values_in_windows
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import probit
from borrowspec.inference.resizing import resizes_of
from borrowspec.progress import steps
from borrowspec.quadrature.roots import solve_between
from borrowspec.results.simulated import standard_error_of

_MOST_ATTEMPTS, _KEPT_ATTEMPTS = 5000, 32
_FIRST_TRIES = 9
_STEPS_OF_SIZES = 128
"""A patient more or less moves whole boundaries, so no bound is near. The range is then tried in so many steps."""
_BEND_BY_CHANCE = 2
"""In its standard errors: a simulated error that bends by less is taken to be straight."""
_ROOT_TOLERANCE = 1e-7
"""Of the probit of a smooth type I error."""

Neighbours = tuple[float, float]
"""Two values with none between them that could be given, in the order of the search."""


def _sizes_may_differ(first: Attempt, second: Attempt) -> bool:
    """Whether some analysis has another size in one than in the other, or has one that depends on the posterior."""
    sizes = [[look.sizes for design in attempt.designs for look in design.looks] for attempt in (first, second)]
    return bool(resizes_of(first.designs[0].trial)) or sizes[0] != sizes[1]


class _ErrorSearch:
    """The type I error at values of the constant, and the search among them for where it passes its limit."""

    def __init__(self, target: Target[Any]) -> None:
        self.target = target
        self.trial, self.solve = target.trial, target.solve
        self.limit = target.level + SLACK
        self.allowed = AllowedValues(self.trial, self.solve)
        self._has_counts, self._has_looks = has_counts(self.trial), bool(first_of(self.trial).analysis.looks)
        self._tried: dict[float, Tried] = {}
        # Designs are large, and only a bound between two of them needs them again.
        needs_designs = self._has_counts and not (self.is_monotone or self.solve.given)
        self._attempt = lru_cache(maxsize=_KEPT_ATTEMPTS if needs_designs else 0)(self._new_attempt)
        self._first: Attempt | None = None

    @cached_property
    def is_monotone(self) -> bool:
        return error_is_monotone(self.trial, self.solve, self.allowed.low, self.allowed.high)

    def _new_attempt(self, value: float) -> Attempt:
        """A constant that moves only thresholds leaves the posteriors after the counts as they were at first."""
        attempt = self.target.attempt(value, like=self._first)
        if self._first is None and self.is_monotone and (self._has_counts or has_groups(self.trial)):
            self._first = attempt
        return attempt

    def tried(self, value: float) -> Tried:
        if value not in self._tried:
            if len(self._tried) >= _MOST_ATTEMPTS:
                message = f"the type I error stays so near its limit that {_MOST_ATTEMPTS:,} values of"
                advice = "do not show where it is first passed; narrow 'within'"
                raise refusal(self.solve.at, f"{message} '{self.solve.vary}' {advice}")
            self._tried[value] = self._attempt(value).tried
        return self._tried[value]

    def error(self, value: float) -> float:
        """The greatest over the truths; infinite where the entry that is `given` has no solution."""
        probability = self.tried(value).probability
        return inf if probability is None else probability

    def holds(self, value: float) -> bool:
        return self.target.is_met_by(self.tried(value))

    def first_values(self) -> list[float]:
        """In rising order. The probability of success has no window between two of them."""
        allowed = self.allowed
        if self.is_monotone:
            return [allowed.low, allowed.high]
        if needs_every_value(self.trial, self.solve):
            return list(allowed.listed)
        marks = values_in_windows(self.trial, self.solve, allowed.low, allowed.high)
        for mark in marks[1:-1]:
            if not allowed.listed and self.holds(mark) != self.holds(allowed.near(mark)):
                message = f"the type I error passes its limit very near {self.solve.vary} = {mark:.10g}"
                raise refusal(self.solve.at, f"{message}; narrow 'within' to a range around that")
        inner = map(allowed.near, [*np.linspace(allowed.low, allowed.high, _FIRST_TRIES).tolist(), *marks])
        return sorted({allowed.low, allowed.high, *(value for value in inner if allowed.low < value < allowed.high)})

    def _near_crossing(self, start: float, end: float) -> list[float]:
        """Allowed values around the point at which a smooth error reaches its limit; none for any other error."""
        if self._has_counts or is_error_simulated(self.trial) or self.allowed.listed or self.solve.given:
            return []

        def excess(values: Array) -> Array:
            errors = np.array([self.error(value) for value in values.tolist()])
            return np.asarray(probit(errors) - probit(np.array(self.limit)))

        low, high = np.sort([[start], [end]], 0)
        (root,) = solve_between(lambda _, values: excess(values), low, high, excess(low), excess(high), _ROOT_TOLERANCE)
        nearest = self.allowed.near(float(root))
        around = [nearest, self.allowed.next_to(nearest, 1), self.allowed.next_to(nearest, -1)]
        return [value for value in around if value is not None]

    def _narrowed(self, start: float, end: float) -> Neighbours:
        """Where the error passes its limit, between two values at which it does so exactly once."""
        guesses = self._near_crossing(start, end)
        while True:
            inside = [guess for guess in guesses if min(start, end) < guess < max(start, end)]
            middle = inside[0] if inside else self.allowed.between(start, end)
            if middle is None:
                return start, end
            if self.holds(middle) == self.holds(start):
                start = middle
            else:
                end = middle

    def _is_plain_for_counts(self, start: float, end: float) -> bool:
        """The outcomes that succeed at either end bound the error between them."""
        holds = self.holds(start)
        if holds != self.holds(end):
            return False
        if self.allowed.listed and (self.solve.is_worst_case or self._has_looks):
            # Sizes between the two have boundaries of their own at each look and for each control.
            return False
        first, second = self._attempt(start), self._attempt(end)
        if not (first.designs and second.designs):
            return False
        is_one_step = abs(end - start) <= (self.allowed.high - self.allowed.low) / _STEPS_OF_SIZES
        if is_one_step and self._has_looks and _sizes_may_differ(first, second):
            return True
        bounds = [first.bound_with(second, upper=holds), second.bound_with(first, upper=holds)]
        return max(bounds) <= self.limit if holds else min(bounds) > self.limit

    def _is_plain_for_estimates(self, start: float, middle: float, end: float) -> bool:
        """The error is smooth, so three values show whether it could turn, and how far."""
        errors = [self.error(value) for value in (start, middle, end)]
        by_chance = _BEND_BY_CHANCE * (standard_error_of(errors[1]) or 0)
        bend = max(abs(errors[0] - 2 * errors[1] + errors[2]) - by_chance, 0)
        if 4 * bend <= abs(errors[2] - errors[0]):
            return True
        holds = self.holds(start)
        bound = max(errors) + 2 * bend if holds else min(errors) - 2 * bend
        return holds == self.holds(end) and (bound <= self.limit) == holds

    def _is_plain(self, start: float, middle: float, end: float) -> bool:
        """Whether the error passes its limit at most once between two values."""
        if self.is_monotone:
            return True
        if self._has_counts:
            return self._is_plain_for_counts(start, end)
        return self._is_plain_for_estimates(start, middle, end)

    def _first_change_between(self, start: float, end: float) -> Neighbours | None:
        ends_differ = self.holds(start) != self.holds(end)
        middle = self.allowed.between(start, end)
        if middle is None:
            return (start, end) if ends_differ else None
        if self._is_plain(start, middle, end):
            return self._narrowed(start, end) if ends_differ else None
        return self._first_change_between(start, middle) or self._first_change_between(middle, end)

    def first_change(self, values: Sequence[float]) -> Neighbours | None:
        """From the first of these values to the last: the first neighbours of which just one holds the limit."""
        for start, end in steps(f"Values of {self.solve.vary}", list(pairwise(values))):
            change = self._first_change_between(start, end)
            if change:
                return change
        return None


def solve_type_1_error(target: Target[Any]) -> Answer:
    """A range whose ends both break the limit is refused if some value inside it does not."""
    search = _ErrorSearch(target)
    values = search.first_values()
    larger_are_safer = search.error(values[-1]) < search.error(values[0])
    if larger_are_safer:
        values.reverse()
    change = search.first_change(values)
    if search.holds(values[0]):
        if change is None:
            return Answer(search.tried(values[-1]), is_met=True, larger_also_meet=True)
        return Answer(search.tried(change[0]), is_met=True, larger_also_meet=larger_are_safer)
    if change:
        solve = target.solve
        message = f"the type I error is above its limit at both ends of this range, but not at {solve.vary}"
        raise refusal(solve.at, f"{message} = {change[1]:.10g}; narrow 'within', so that one end holds the limit")
    return Answer(search.tried(min(values, key=search.error)), is_met=False)
