"""The smallest value of a constant that gives a power."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np

from borrowspec.design.solving.attempts import Answer, Target, Tried
from borrowspec.design.solving.values import candidates_of, has_counts, is_whole, needs_every_value
from borrowspec.design.solving.windows import values_in_windows
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.progress import steps
from borrowspec.results.design import NearbyValue
from borrowspec.results.simulated import standard_error_of

_FIRST_TRIES = 17
"""On each of two scales: evenly spaced in the square root of the index, and in its log."""
_NEARBY = 3
"""How many values are shown on each side of a solution."""


def _first_tries(candidates: Sequence[float], marks: Sequence[float]) -> list[int]:
    """The indices of some candidates across the range, and of those on both sides of each mark."""
    last = len(candidates) - 1
    by_root = np.linspace(0, 1, _FIRST_TRIES) ** 2 * last
    by_log = np.geomspace(1, last + 1, _FIRST_TRIES) - 1
    after_marks = np.array([bisect_left(candidates, mark) for mark in marks])
    indices = np.concatenate([by_root, by_log, after_marks - 1, after_marks])
    return sorted(set(np.clip(np.round(indices), 0, last).astype(int).tolist()))


def _may_cross(powers: Array, jumps: Array, level: float) -> Array:
    """For each gap between the values that were tried, whether the power may cross the target there.

    `jumps` are the heights of the saw-tooth of a count. A power is NaN where the entry that is `given` has no solution.
    """
    # Within a gap the power may stray by a tooth, and next to a turn by as much as it has just moved.
    moves = np.nan_to_num(np.diff(powers))
    is_turn = moves[1:] * moves[:-1] < 0
    turns = np.pad(np.where(is_turn, np.abs(np.diff(moves)), 0), 1)
    stray = np.maximum(jumps[:-1], np.maximum(turns[:-1], turns[1:]))
    if len(moves) > 1:
        # The first and the last gap have no neighbour beyond them to show a turn.
        stray[0] = max(stray[0], abs(moves[1]))
        stray[-1] = max(stray[-1], abs(moves[-2]))
    lowest = np.minimum(powers[:-1], powers[1:]) - stray
    highest = np.maximum(powers[:-1], powers[1:]) + stray
    given_gives_out = np.isnan(powers[:-1]) != np.isnan(powers[1:])
    return np.asarray(((lowest < level) & (level <= highest)) | given_gives_out)


class _PowerSearch:
    """The power at those candidates that have to be tried. Each is known by its index."""

    def __init__(self, target: Target[Any]) -> None:
        self.target = target
        self.candidates = candidates_of(target.trial, target.solve)
        self.tried: dict[int, Tried] = {}
        self._jumps: dict[int, float] = {}
        self._moves_in_steps = has_counts(target.trial) and not is_whole(target.trial, target.solve)

    def _try(self, indices: Sequence[int]) -> None:
        for index in steps(f"Values of {self.target.solve.vary}", indices):
            attempt = self.target.attempt(self.candidates[index])
            self.tried[index] = attempt.tried
            self._jumps[index] = attempt.largest_jump

    def _with_verdict(self, meets: bool) -> list[int]:
        return sorted(index for index, tried in self.tried.items() if self.target.is_met_by(tried) == meets)

    def _near_solution(self) -> range:
        """The first index that is known to meet the target, with its neighbours; none if no index does."""
        meeting = self._with_verdict(True)
        if not meeting:
            return range(0)
        return range(max(meeting[0] - _NEARBY, 0), min(meeting[0] + _NEARBY + 1, len(self.candidates)))

    def _next_tries(self) -> list[int]:
        """Those in a gap that is still in doubt, and at last the solution's neighbours."""
        tried = sorted(self.tried)
        powers = np.array([self.tried[index].probability for index in tried], float)
        jumps = np.array([self._jumps[index] for index in tried])
        in_doubt = _may_cross(powers, jumps, self.target.level)
        if self._moves_in_steps:
            # The very same power means that the same outcomes succeed.
            in_doubt &= np.diff(powers) != 0
        gaps = compress(pairwise(tried), in_doubt)
        doubtful = [(start + end) // 2 for start, end in gaps if end > start + 1]
        return doubtful or [index for index in self._near_solution() if index not in self.tried]

    def search(self, first: Sequence[int]) -> None:
        """Tries these, and then others until none is in doubt."""
        new = first
        while new:
            self._try(new)
            new = self._next_tries()

    def _nearby(self, index: int) -> NearbyValue:
        tried = self.tried[index]
        meets = self.target.is_met_by(tried)
        return NearbyValue(
            tried.value, tried.probability, meets, tried.given_value, standard_error_of(tried.probability)
        )

    def answer(self) -> Answer:
        meeting, missing = self._with_verdict(True), self._with_verdict(False)
        if not meeting:
            return Answer(max(self.tried.values(), key=lambda tried: tried.probability or 0), is_met=False)
        after_last_miss = missing[-1] + 1 if missing else 0
        return Answer(
            self.tried[meeting[0]],
            is_met=True,
            larger_also_meet=after_last_miss <= meeting[0],
            stable_from=self.candidates[after_last_miss] if after_last_miss < len(self.candidates) else None,
            nearby=tuple(map(self._nearby, self._near_solution())),
        )


def _refuse_if_met_between(target: Target[Any], marks: Sequence[float]) -> None:
    """No round value meets the target, which must not be taken to mean that no value does."""
    solve = target.solve
    if is_whole(target.trial, solve):
        return
    for value in marks:
        if target.is_met_by(target.attempt(value).tried):
            message = f"only values of '{solve.vary}' very near {value:.6g} give this power"
            raise refusal(solve.at, f"{message}; narrow 'within' to a range around that")


def solve_power(target: Target[Any]) -> Answer:
    """Power is saw-toothed for counts, so every value is tried wherever a tooth could reach across the target."""
    search = _PowerSearch(target)
    candidates = search.candidates
    if needs_every_value(target.trial, target.solve):
        search.search(range(len(candidates)))
        return search.answer()
    marks = values_in_windows(target.trial, target.solve, candidates[0], candidates[-1])
    search.search(_first_tries(candidates, marks))
    answer = search.answer()
    if not answer.is_met:
        _refuse_if_met_between(target, marks)
    return answer
