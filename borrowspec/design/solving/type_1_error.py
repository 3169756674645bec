"""From the safer end of a constant's range, the last value before the type I error first passes its limit."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from borrowspec.design.counts.space import CountSpace
from borrowspec.design.solving.attempts import SLACK, Attempt, attempt_at, solution, whole_values
from borrowspec.design.solving.windows import values_in_windows
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.trial import Trial
from borrowspec.progress import steps
from borrowspec.results.design import Solution
from borrowspec.spec.plan import Solve

_MOST_ATTEMPTS, _KEPT_ATTEMPTS = 5000, 32
_FIRST_TRIES = 9
_DIGITS = 6
"""Of the answer, relative to the length of the range."""

Neighbours = tuple[float, float]
"""Two values with none between them that could be given, in the order of the search."""


def _resized(met: Array, shape: tuple[int, ...]) -> Array:
    """A table of verdicts, cut to the shape or filled up to it with the verdict on the highest count."""
    indices = [np.minimum(np.arange(new), old - 1) for new, old in zip(shape, met.shape, strict=True)]
    return met[np.ix_(*indices)]


def _bound_from_verdicts(first: Attempt, second: Attempt, upper: bool) -> float | None:
    """For counts, an upper or lower bound on the type I error between two near attempts; None for estimates.

    An outcome meets a criterion between them only if it does in one of them, and surely if it does in both.
    """
    combine = np.logical_or if upper else np.logical_and
    bounds = []
    for attempt, other in ((first, second), (second, first)):
        space, other_space = attempt.design.final, other.design.final
        if not (isinstance(space, CountSpace) and isinstance(other_space, CountSpace)):
            return None
        succeeds = np.ones(space.posteriors.shape, bool)
        for criterion, other_criterion in zip(space.look.success, other_space.look.success, strict=True):
            succeeds &= combine(space.met([criterion]), _resized(other_space.met([other_criterion]), succeeds.shape))
        bounds.append(float(space.average(succeeds, attempt.truths).max()))
    return max(bounds) if upper else min(bounds)


class _ErrorSearch:
    """The type I error at values of the constant, and the search among them for where it passes its limit."""

    def __init__(self, trial: Trial, solve: Solve) -> None:
        self.trial = trial
        self.solve = solve
        self.limit = trial.value(solve.level) + SLACK
        self.whole = whole_values(trial, solve) if trial.must_be_whole(solve.vary) else None
        ends: Sequence[float] = self.whole or [trial.value(end) for end in solve.within]
        self.low, self.high = ends[0], ends[-1]
        self.attempt = lru_cache(maxsize=_KEPT_ATTEMPTS)(self._attempt)

    def _attempt(self, value: float) -> Attempt:
        if self.attempt.cache_info().misses > _MOST_ATTEMPTS:
            message = f"the type I error stays so near its limit that {_MOST_ATTEMPTS:,} values of '{self.solve.vary}'"
            raise refusal(self.solve.at, f"{message} do not show where it is first passed; narrow 'within'")
        return attempt_at(self.trial, self.solve, value)

    def error(self, value: float) -> float:
        """The greatest probability of success over the truths."""
        return float(self.attempt(value).success.max())

    def holds(self, value: float) -> bool:
        return self.error(value) <= self.limit

    @property
    def decimals(self) -> int:
        """Of a value that need not be whole."""
        return _DIGITS - int(np.ceil(np.log10(self.high - self.low)))

    def _allowed(self, value: float) -> float:
        """The nearest whole value, or a round one, so that the answer still holds once it is typed into a plan."""
        if self.whole:
            return self.whole[min(bisect_left(self.whole, value), len(self.whole) - 1)]
        return round(value, self.decimals)

    def next_allowed(self, value: float, side: int) -> float | None:
        """The allowed value just above this one, or with a `side` of -1 just below; None beyond the range."""
        if self.whole:
            index = bisect_left(self.whole, value) + side
            return self.whole[index] if 0 <= index < len(self.whole) else None
        neighbour = self._allowed(value + side * 10.0**-self.decimals)
        return neighbour if self.low <= neighbour <= self.high else None

    def _between(self, first: float, second: float) -> float | None:
        """An allowed value about halfway between two; None if there is none."""
        middle = self._allowed((first + second) / 2)
        return middle if min(first, second) < middle < max(first, second) else None

    def first_values(self) -> list[float]:
        """In rising order. The probability of success has no window between two of them."""
        marks = values_in_windows(self.trial, self.solve, self.low, self.high)
        for mark in marks[1:-1]:
            if self.holds(mark) != self.holds(self._allowed(mark)):
                message = f"the type I error passes its limit very near {self.solve.vary} = {mark:.10g}"
                raise refusal(self.solve.at, f"{message}; narrow 'within' to a range around that")
        inner = map(self._allowed, [*np.linspace(self.low, self.high, _FIRST_TRIES).tolist(), *marks])
        return sorted({self.low, self.high, *(value for value in inner if self.low < value < self.high)})

    def _bisected(self, start: float, end: float) -> Neighbours:
        """Where the error passes its limit, between two values at which it does so exactly once."""
        while True:
            middle = self._between(start, end)
            if middle is None:
                return start, end
            if self.holds(middle) == self.holds(start):
                start = middle
            else:
                end = middle

    def _first_change_between(self, start: float, end: float) -> Neighbours | None:
        holds = self.holds(start)
        ends_differ = holds != self.holds(end)
        middle = self._between(start, end)
        if middle is None:
            return (start, end) if ends_differ else None
        bound = _bound_from_verdicts(self.attempt(start), self.attempt(end), upper=holds)
        if bound is None:
            # For estimates the error is smooth, so three values show whether it could turn, and how far.
            errors = [self.error(value) for value in (start, middle, end)]
            bend = abs(errors[0] - 2 * errors[1] + errors[2])
            if 4 * bend <= abs(errors[2] - errors[0]):
                return self._bisected(start, end) if ends_differ else None
            bound = max(errors) + 2 * bend if holds else min(errors) - 2 * bend
        if not ends_differ and (bound <= self.limit) == holds:
            return None
        return self._first_change_between(start, middle) or self._first_change_between(middle, end)

    def first_change(self, values: Sequence[float]) -> Neighbours | None:
        """From the first of these values to the last: the first neighbours of which just one holds the limit."""
        for start, end in steps(f"Values of {self.solve.vary}", list(pairwise(values))):
            change = self._first_change_between(start, end)
            if change:
                return change
        return None


def solve_type_1_error(trial: Trial, solve: Solve) -> Solution:
    """A range whose ends both break the limit is refused if some value inside it does not."""
    search = _ErrorSearch(trial, solve)
    values = search.first_values()
    larger_are_safer = search.error(values[-1]) < search.error(values[0])
    if larger_are_safer:
        values.reverse()
    change = search.first_change(values)
    if search.holds(values[0]):
        if change is None:
            return solution(trial, solve, values[-1], search.error(values[-1]), larger_also_meet=True)
        return solution(trial, solve, change[0], search.error(change[0]), larger_also_meet=larger_are_safer)
    if change:
        message = f"the type I error is above its limit at both ends of this range, but not at {solve.vary}"
        raise refusal(solve.at, f"{message} = {change[1]:.10g}; narrow 'within', so that one end holds the limit")
    return solution(trial, solve, None, min(map(search.error, values)))


def value_beyond(trial: Trial, solve: Solve, value: float, larger_are_safer: bool) -> float | None:
    """The next value on the unsafe side that `solve_type_1_error` could have given; None if the range has none."""
    return _ErrorSearch(trial, solve).next_allowed(value, -1 if larger_are_safer else 1)
