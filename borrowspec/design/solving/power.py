"""The smallest value of a constant that gives a power."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from borrowspec.design.solving.attempts import SLACK, attempt_at, solution, whole_values
from borrowspec.design.solving.windows import WHOLE_RANGE, values_in_windows
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.trial import Trial
from borrowspec.progress import steps
from borrowspec.results.design import Solution
from borrowspec.spec.plan import Solve

_FIRST_TRIES = 17
"""On each of two scales: evenly spaced in the square root of the index, and in its log."""


def _candidates(trial: Trial, solve: Solve) -> Sequence[float]:
    """Whole values for a count, or in a range that holds twenty; otherwise round ones, a thousand or more."""
    low, high = map(trial.value, solve.within)
    if trial.must_be_whole(solve.vary) or high - low >= WHOLE_RANGE:
        return whole_values(trial, solve)
    per_unit = 10.0 ** (3 - np.floor(np.log10(high - low)))
    return [step / per_unit for step in range(int(np.ceil(low * per_unit)), int(np.floor(high * per_unit)) + 1)]


def _first_tries(candidates: Sequence[float], marks: Sequence[float]) -> list[int]:
    """The indices of some candidates across the range, and of those on both sides of each mark."""
    last = len(candidates) - 1
    by_root = np.linspace(0, 1, _FIRST_TRIES) ** 2 * last
    by_log = np.geomspace(1, last + 1, _FIRST_TRIES) - 1
    after_marks = np.array([bisect_left(candidates, mark) for mark in marks])
    indices = np.concatenate([by_root, by_log, after_marks - 1, after_marks])
    return sorted(set(np.clip(np.round(indices), 0, last).astype(int).tolist()))


def _doubtful(tried: list[int], powers: Array, jumps: Array, level: float) -> list[int]:
    """The middle of each gap between the indices tried in which the power may cross the target.

    `jumps` are the heights of the saw-tooth of a count.
    """
    # Within a gap the power may stray by a tooth, and next to a turn by as much as it has just moved.
    moves = np.diff(powers)
    is_turn = moves[1:] * moves[:-1] < 0
    turns = np.pad(np.where(is_turn, np.abs(np.diff(moves)), 0), 1)
    stray = np.maximum(jumps[:-1], np.maximum(turns[:-1], turns[1:]))
    if len(moves) > 1:
        # The first and the last gap have no neighbour beyond them to show a turn.
        stray[0] = max(stray[0], abs(moves[1]))
        stray[-1] = max(stray[-1], abs(moves[-2]))
    lowest = np.minimum(powers[:-1], powers[1:]) - stray
    highest = np.maximum(powers[:-1], powers[1:]) + stray
    middles = []
    for (start, end), may_cross in zip(pairwise(tried), (lowest < level) & (level <= highest), strict=True):
        if may_cross and end > start + 1:
            middles.append((start + end) // 2)
    return middles


def _powers(trial: Trial, solve: Solve, candidates: Sequence[float], marks: Sequence[float]) -> dict[int, float]:
    """The least power over the truths, by the index of each candidate that had to be tried."""
    powers: dict[int, float] = {}
    jumps: dict[int, float] = {}
    new = _first_tries(candidates, marks)
    while new:
        for index in steps(f"Values of {solve.vary}", new):
            attempt = attempt_at(trial, solve, candidates[index])
            powers[index] = float(attempt.success.min())
            jumps[index] = attempt.design.final.largest_jump(attempt.truths)
        tried = sorted(powers)
        tried_powers = np.array([powers[index] for index in tried])
        tried_jumps = np.array([jumps[index] for index in tried])
        new = _doubtful(tried, tried_powers, tried_jumps, trial.value(solve.level))
    return powers


def _refuse_if_met_between(trial: Trial, solve: Solve, marks: Sequence[float]) -> None:
    """No round value meets the target, which must not be taken to mean that no value does."""
    if trial.must_be_whole(solve.vary):
        return
    for value in marks:
        if attempt_at(trial, solve, value).success.min() >= trial.value(solve.level):
            message = f"only values of '{solve.vary}' very near {value:.6g} give this power"
            raise refusal(solve.at, f"{message}; narrow 'within' to a range around that")


def solve_power(trial: Trial, solve: Solve) -> Solution:
    """Power is saw-toothed for counts, so every value is tried wherever a tooth could reach across the target."""
    candidates = _candidates(trial, solve)
    marks = values_in_windows(trial, solve, candidates[0], candidates[-1])
    powers = _powers(trial, solve, candidates, marks)
    level = trial.value(solve.level) - SLACK
    meeting = [index for index, power in powers.items() if power >= level]
    if not meeting:
        _refuse_if_met_between(trial, solve, marks)
        return solution(trial, solve, None, max(powers.values()))
    first = min(meeting)
    after_last_miss = max((index + 1 for index, power in powers.items() if power < level), default=0)
    stable_from = candidates[after_last_miss] if after_last_miss < len(candidates) else None
    return solution(trial, solve, candidates[first], powers[first], after_last_miss <= first, stable_from)


def candidate_before(trial: Trial, solve: Solve, value: float) -> float | None:
    """The next smaller value that `solve_power` could have given; None if there is none in the range."""
    candidates = _candidates(trial, solve)
    index = bisect_left(candidates, value)
    return candidates[index - 1] if index else None
