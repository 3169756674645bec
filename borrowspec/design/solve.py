"""Solves for a sample size that gives a power, or for a threshold or weight that holds the type I error."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, starmap

import numpy as np

from borrowspec.design.counts import OneCount
from borrowspec.design.pairs import PairOfCounts
from borrowspec.design.space import Space
from borrowspec.design.spaces import extents_of, space_of
from borrowspec.design.truths import Truths, grid_of
from borrowspec.design.windows import WHOLE_RANGE, windows
from borrowspec.errors import AccuracyError, refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.trial import Trial
from borrowspec.progress import steps
from borrowspec.results.design import Solution
from borrowspec.spec.plan import Solve

_SLACK = 1e-12
_MOST_DESIGNS = 5000
"""That the search for a type I error may work out."""


@dataclass(frozen=True)
class _Design:
    """The trial at one value of the constant."""

    space: Space
    truths: Truths
    chances: Array
    """Of success, at each truth."""


def _design_at(trial: Trial, solve: Solve, value: float) -> _Design:
    trial = trial.with_constants({solve.vary: value})
    truths = grid_of(trial, solve.truth)[1]
    if not len(truths := truths[truths.possible]):
        raise refusal(solve.at, "none of these truths is possible; move them into the parameter's range")
    space = space_of(trial, extents_of([truths]))
    chances = space.chance(trial.success, truths)
    if not np.isfinite(chances).all():
        raise AccuracyError(f"the probability of success could not be computed with {solve.vary} = {value:g}")
    return _Design(space, truths, chances)


def _whole_values(trial: Trial, solve: Solve) -> Sequence[int]:
    if not (values := trial.whole_values(solve.vary, *map(trial.value, solve.within))):
        raise refusal(solve.at, f"no whole value of '{solve.vary}' in this range gives whole sizes; widen it")
    return values


def _candidates(trial: Trial, solve: Solve) -> Sequence[float]:
    """Whole values for a count, or in a range that holds twenty; otherwise round ones, a thousand or more."""
    low, high = map(trial.value, solve.within)
    if trial.must_be_whole(solve.vary) or high - low >= WHOLE_RANGE:
        return _whole_values(trial, solve)
    unit = 10.0 ** (3 - np.floor(np.log10(high - low)))
    return [i / unit for i in range(int(np.ceil(low * unit)), int(np.floor(high * unit)) + 1)]


def _around(values: Sequence[float], marks: Sequence[float]) -> list[int]:
    """The indices of the values on both sides of each mark."""
    after = np.array([bisect_left(values, mark) for mark in marks])
    return [int(index) for index in np.clip([*after - 1, *after], 0, len(values) - 1)]


def _doubtful(tried: list[int], power: Array, tooth: Array, level: float) -> list[int]:
    """The middle of each gap in which the power may cross the target."""
    # Within a gap the power may stray by a tooth, and next to a turn by as much as it has just moved.
    moves = np.diff(power)
    turns = np.pad(np.where(moves[1:] * moves[:-1] < 0, np.abs(moves[1:] - moves[:-1]), 0), 1)
    stray = np.maximum(tooth[:-1], np.maximum(turns[:-1], turns[1:]))
    # The first and the last gap have no neighbour beyond them to show a turn.
    for end, neighbour in ((0, 1), (-1, -2)) if len(moves) > 1 else ():
        stray[end] = max(stray[end], abs(moves[neighbour]))
    near = (np.minimum(power[:-1], power[1:]) - stray < level) & (level <= np.maximum(power[:-1], power[1:]) + stray)
    return [(i + j) // 2 for (i, j), doubt in zip(pairwise(tried), near, strict=True) if doubt and j > i + 1]


def _refuse_if_met_between(trial: Trial, solve: Solve, marks: Sequence[float]) -> None:
    """No round value meets the target, which must not be taken to mean that no value does."""
    for value in () if trial.must_be_whole(solve.vary) else marks:
        if _design_at(trial, solve, value).chances.min() >= trial.value(solve.level):
            message = f"only values of '{solve.vary}' very near {value:.6g} give this power"
            raise refusal(solve.at, f"{message}; narrow 'within' to a range around that")


def _sample_size(trial: Trial, solve: Solve) -> Solution:
    """Power is saw-toothed for counts, so every size is tried wherever a tooth could reach across the target."""
    level, sizes = trial.value(solve.level), _candidates(trial, solve)
    marks = windows(trial, solve, sizes[0], sizes[-1])
    starts = np.concatenate([np.linspace(0, 1, 17) ** 2 * (len(sizes) - 1), np.geomspace(1, len(sizes), 17) - 1])
    new = sorted({*np.round(starts).astype(int).tolist(), *_around(sizes, marks)})
    power: dict[int, float] = {}
    tooth: dict[int, float] = {}
    while new:
        for i in steps(f"Values of {solve.vary}", new):
            design = _design_at(trial, solve, sizes[i])
            power[i], tooth[i] = float(design.chances.min()), design.space.lumpiness(design.truths)
        tried = sorted(power)
        new = _doubtful(tried, np.array([power[i] for i in tried]), np.array([tooth[i] for i in tried]), level)
    meeting = [i for i in tried if power[i] >= level - _SLACK]
    if not meeting:
        _refuse_if_met_between(trial, solve, marks)
        return _solution(trial, solve, None, max(power.values()), False)
    stable = max((i + 1 for i in tried if i not in meeting), default=0)
    return _solution(
        trial,
        solve,
        sizes[meeting[0]],
        power[meeting[0]],
        stable <= meeting[0],
        sizes[stable] if stable < len(sizes) else None,
    )


def _resized(met: Array, shape: tuple[int, ...]) -> Array:
    """Cut to the shape, or filled up to it with the verdict on the highest count."""
    return met[np.ix_(*(np.minimum(np.arange(new), old - 1) for new, old in zip(shape, met.shape, strict=True)))]


def _bound_between(first: _Design, second: _Design, upper: bool) -> float | None:
    """For counts, a bound on the type I error between two near designs; None for estimates.

    An outcome meets a criterion between them only if it does in one of them, and surely if it does in both.
    """
    bounds, combine = [], np.logical_or if upper else np.logical_and
    for design, other in ((first, second), (second, first)):
        space, other_space = design.space, other.space
        if not (isinstance(space, OneCount | PairOfCounts) and isinstance(other_space, OneCount | PairOfCounts)):
            return None
        met = [space.met([test]) for test in space.trial.success]
        others = [_resized(other_space.met([test]), met[0].shape) for test in other_space.trial.success]
        bounds.append(float(space.average(np.asarray(combine(met, others).all(0)), design.truths).max()))
    return max(bounds) if upper else min(bounds)


class _Limit:
    """The search for the last value before the type I error first passes its limit."""

    def __init__(self, trial: Trial, solve: Solve) -> None:
        self.trial, self.solve, self.level = trial, solve, trial.value(solve.level) + _SLACK
        self.whole = _whole_values(trial, solve) if trial.must_be_whole(solve.vary) else None
        ends: Sequence[float] = self.whole or [trial.value(end) for end in solve.within]
        self.low, self.high = ends[0], ends[-1]
        self.design = lru_cache(maxsize=32)(self._design)

    def _design(self, value: float) -> _Design:
        if self.design.cache_info().misses > _MOST_DESIGNS:
            message = f"the type I error stays so near its limit that {_MOST_DESIGNS:,} values of '{self.solve.vary}'"
            raise refusal(self.solve.at, f"{message} do not show where it is first passed; narrow 'within'")
        return _design_at(self.trial, self.solve, value)

    def error(self, value: float) -> float:
        return float(self.design(value).chances.max())

    def _allowed(self, value: float) -> float:
        """The nearest whole value, or a round one, so that the answer still holds once it is typed into a plan."""
        if self.whole:
            return self.whole[min(bisect_left(self.whole, value), len(self.whole) - 1)]
        return round(value, 6 - int(np.ceil(np.log10(self.high - self.low))))

    def _between(self, first: float, second: float) -> float | None:
        middle = self._allowed((first + second) / 2)
        return middle if min(first, second) < middle < max(first, second) else None

    def first_values(self) -> list[float]:
        """In rising order. The probability of success has no window between two of them."""
        marks = windows(self.trial, self.solve, self.low, self.high)
        for mark in marks[1:-1]:
            if self.holds(mark) != self.holds(self._allowed(mark)):
                message = f"the type I error passes its limit very near {self.solve.vary} = {mark:.10g}"
                raise refusal(self.solve.at, f"{message}; narrow 'within' to a range around that")
        inner = map(self._allowed, [*np.linspace(self.low, self.high, 9).tolist(), *marks])
        return sorted({self.low, self.high, *(value for value in inner if self.low < value < self.high)})

    def holds(self, value: float) -> bool:
        return self.error(value) <= self.level

    def _bisected(self, start: float, end: float) -> tuple[float, float]:
        while (middle := self._between(start, end)) is not None:
            start, end = (middle, end) if self.holds(middle) == self.holds(start) else (start, middle)
        return start, end

    def first_change(self, start: float, end: float) -> tuple[float, float] | None:
        """The first two neighbouring values, from `start` to `end`, of which just one holds the limit."""
        holds, changes = self.holds(start), self.holds(start) != self.holds(end)
        if (middle := self._between(start, end)) is None:
            return (start, end) if changes else None
        bound = _bound_between(self.design(start), self.design(end), upper=holds)
        if bound is None:
            # For estimates the error is smooth, so three values show whether it could turn, and how far.
            errors = [self.error(value) for value in (start, middle, end)]
            bend = abs(errors[0] - 2 * errors[1] + errors[2])
            if 4 * bend <= abs(errors[2] - errors[0]):
                return self._bisected(start, end) if changes else None
            bound = max(errors) + 2 * bend if holds else min(errors) - 2 * bend
        if not changes and (bound <= self.level) == holds:
            return None
        return self.first_change(start, middle) or self.first_change(middle, end)


def _limit(trial: Trial, solve: Solve) -> Solution:
    """From the safer end of the range, the last value before the type I error first passes the limit."""
    search = _Limit(trial, solve)
    values = search.first_values()
    if upwards := search.error(values[-1]) < search.error(values[0]):
        values.reverse()
    gaps = steps(f"Values of {solve.vary}", list(pairwise(values)))
    change = next(filter(None, starmap(search.first_change, gaps)), None)
    if search.holds(values[0]):
        good, larger = (change[0], upwards) if change else (values[-1], True)
        return _solution(trial, solve, good, search.error(good), larger)
    if change:
        message = f"the type I error is above its limit at both ends of this range, but not at {solve.vary}"
        raise refusal(solve.at, f"{message} = {change[1]:.10g}; narrow 'within', so that one end holds the limit")
    least = min(map(search.error, values))
    return _solution(trial, solve, None, least, False)


def solved(trial: Trial, solve: Solve) -> Solution:
    return _sample_size(trial, solve) if solve.target == "power" else _limit(trial, solve)


def _solution(
    trial: Trial, solve: Solve, value: float | None, achieved: float, larger: bool, stable: float | None = None
) -> Solution:
    return Solution(
        constant=solve.vary,
        target=solve.target,
        level=trial.value(solve.level),
        value=value,
        achieved=achieved,
        larger_also_meet=larger,
        stable_from=stable,
    )
