"""The values of a constant among which a solution lies."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import sympy as sp

from borrowspec.design.samples.sds import has_unknown_sd
from borrowspec.design.simulated.samplers import is_simulated
from borrowspec.design.solving.substudies import (
    AnyTrial,
    design_of,
    first_of,
    has_groups,
    is_error_simulated,
    varied_by,
)
from borrowspec.design.solving.thresholds import error_is_monotone
from borrowspec.design.truths import trial_groups
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import named
from borrowspec.inference.looks import rises
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial, constant_values
from borrowspec.likelihoods.survival import ALL_EVENTS
from borrowspec.spec.plan import Solve

WHOLE_RANGE = 20
"""A power is solved among whole values if the range spans this much."""
MOST_WITH_GIVEN = 500
"""How many values an entry may have, if each of them must be tried with another entry solved afresh."""
_DIGITS, _DIGITS_WITH_GIVEN = 3, 2
"""Round values divide a range into at least 10^3 steps, or into at most 10^2 if each must be tried."""
_DIGITS_OF_ERROR, _DIGITS_IF_SIMULATED = 6, 3
"""For a type I error they divide it into at most 10^6, or 10^3 if it is simulated."""


def given_entries(trial: AnyTrial, solve: Solve) -> Iterator[Solve]:
    """The entry that this one names as `given`, then the one that that names, and so on."""
    while solve.given:
        solve = design_of(trial).solve[solve.given]
        yield solve


def has_counts(trial: AnyTrial) -> bool:
    """Whether the design is a sum over counts."""
    first = first_of(trial)
    return not (first.arms[0].sampling.group_likelihood.is_normal or is_simulated(first))


def is_whole(trial: AnyTrial, solve: Solve) -> bool:
    """Whether the entry's constant counts patients or events, so that only whole values will do."""
    varied = varied_by(trial, solve).values()
    return any(own.must_be_whole(solve.vary) or own.analysis.solves_for_patients(solve) for own in varied)


def needs_every_value(trial: AnyTrial, solve: Solve) -> bool:
    """Whether the probability has teeth of no known height.

    It has if a `given` entry's solution moves in steps. Groups have no bound on a type I error between two values.
    """
    if has_groups(trial) and solve.target != "power":
        return not error_is_monotone(trial, solve, *map(first_of(trial).value, solve.within))
    for given in given_entries(trial, solve):
        if has_counts(trial) or given.target == "power" or is_whole(trial, given):
            return True
    return False


def _amounts(trial: Trial, constants: Values, count: int) -> Array:
    """As (analyses, groups, values of the constant): how many data there are before the trial, and at each analysis."""
    if trial.analysis.events is not None:
        events = [0, *(look.sizes[0][ALL_EVENTS] for look in trial.analysis.looks), trial.analysis.events]
        return np.array([[np.broadcast_to(evaluate(sp.S(number), constants), count)] for number in events], float)
    planned = tuple(arm.sampling.planned for arm in trial.arms)
    # The size of an estimate is its standard error, which falls as the trial goes on.
    by_error = trial.arms[0].sampling.group_likelihood.is_normal and not has_unknown_sd(trial)
    power = -2.0 if by_error else 1
    symbols = [(arm, group.size if by_error else group.planned_amount) for arm, group in trial_groups(trial)]
    amounts = [np.zeros((len(symbols), count))]
    for sizes in (*(look.sizes for look in trial.analysis.looks), planned):
        by_group = [np.broadcast_to(evaluate(sizes[arm][symbol], constants), count) for arm, symbol in symbols]
        amounts.append(np.array(by_group) ** power)
    return np.array(amounts)


def _have_rising_looks(trial: AnyTrial, solve: Solve, values: Array) -> Array:
    """For each value of the constant, whether the looks' sizes rise from nothing to the plan."""
    given = {named(solve.vary): values}
    varied = varied_by(trial, solve)
    courses = [_amounts(own, constant_values(own.analysis, given), len(values)) for own in varied.values()]
    if isinstance(trial, ProtocolTrial) and has_groups(trial):
        # Groups need only grow together.
        others = [own for name, own in trial.substudies.items() if name not in varied]
        courses = [np.hstack([*courses, *(_amounts(own, own.constants, len(values)) for own in others)])]
    return np.asarray(np.all([rises(*pair) for course in courses for pair in pairwise(course)], 0))


def _with_rising_looks(trial: AnyTrial, solve: Solve, values: Sequence[float]) -> Sequence[float]:
    if not first_of(trial).analysis.looks:
        return values
    have_rising_looks = _have_rising_looks(trial, solve, np.array(values, float))
    if not have_rising_looks.any():
        message = f"no value of '{solve.vary}' in this range lets the looks' sizes rise and stay below the plan"
        raise refusal(solve.at, f"{message}; move 'within', or give the looks a 'fraction'")
    return [value for value, is_kept in zip(values, have_rising_looks, strict=True) if is_kept]


def _whole_values(trial: AnyTrial, solve: Solve) -> Sequence[float]:
    """The whole values in the entry's range at which every size is whole too, and the looks are in order."""
    low, high = map(first_of(trial).value, solve.within)
    values, *others = (own.whole_values(solve.vary, low, high) for own in varied_by(trial, solve).values())
    for other in others:
        if other != values:
            values = sorted(set(values).intersection(other))
    if not values:
        raise refusal(solve.at, f"no whole value of '{solve.vary}' in this range gives whole sizes; widen it")
    return _with_rising_looks(trial, solve, values)


def _round_values(trial: AnyTrial, solve: Solve, per_unit: float) -> Sequence[float]:
    """The multiples of `1 / per_unit` in the entry's range at which the looks are in order."""
    low, high = map(first_of(trial).value, solve.within)
    steps = range(int(np.ceil(low * per_unit)), int(np.floor(high * per_unit)) + 1)
    return _with_rising_looks(trial, solve, [float(step / per_unit) for step in steps])


def candidates_of(trial: AnyTrial, solve: Solve) -> Sequence[float]:
    """In rising order: whole values for a count, or in a range that holds twenty; otherwise round ones."""
    low, high = map(first_of(trial).value, solve.within)
    if is_whole(trial, solve) or high - low >= WHOLE_RANGE:
        values = _whole_values(trial, solve)
    elif needs_every_value(trial, solve):
        values = _round_values(trial, solve, 10.0 ** (_DIGITS_WITH_GIVEN - np.ceil(np.log10(high - low))))
    else:
        values = _round_values(trial, solve, 10.0 ** (_DIGITS - np.floor(np.log10(high - low))))
    if len(values) > MOST_WITH_GIVEN and needs_every_value(trial, solve):
        reason = "with 'given'" if solve.given else "with groups"
        message = f"{reason}, each of the {len(values):,} values of '{solve.vary}' in this range must be tried"
        raise refusal(solve.at, f"{message}, and the limit is {MOST_WITH_GIVEN:,}; narrow 'within'")
    return values


def _decimals_of_error(trial: AnyTrial, solve: Solve) -> int:
    low, high = map(first_of(trial).value, solve.within)
    digits = _DIGITS_IF_SIMULATED if is_error_simulated(trial) else _DIGITS_OF_ERROR
    return digits - int(np.ceil(np.log10(high - low)))


def ends_of(trial: AnyTrial, solve: Solve) -> list[float]:
    """Those of `within`. One at which the looks' sizes do not rise gives way to the nearest value at which they do."""
    ends = [first_of(trial).value(end) for end in solve.within]
    if not first_of(trial).analysis.looks:
        return ends
    are_kept = _have_rising_looks(trial, solve, np.array(ends))
    if are_kept.all():
        return ends
    if solve.target == "power" or is_whole(trial, solve) or needs_every_value(trial, solve):
        inner = candidates_of(trial, solve)
    else:
        inner = _round_values(trial, solve, 10.0 ** _decimals_of_error(trial, solve))
    return [ends[side] if are_kept[side] else inner[side] for side in (0, -1)]


class AllowedValues:
    """The solutions that a type I error can have: those `listed`, or else round values and the ends of the range."""

    def __init__(self, trial: AnyTrial, solve: Solve) -> None:
        self.listed: Sequence[float] = ()
        if needs_every_value(trial, solve):
            self.listed = candidates_of(trial, solve)
        elif is_whole(trial, solve):
            self.listed = _whole_values(trial, solve)
        ends = self.listed or ends_of(trial, solve)
        self.low, self.high = ends[0], ends[-1]
        self._decimals = _decimals_of_error(trial, solve)

    def near(self, value: float) -> float:
        """The next listed value, or the nearest round one, so that the answer holds once it is typed into a plan."""
        if self.listed:
            return self.listed[min(bisect_left(self.listed, value), len(self.listed) - 1)]
        return round(value, self._decimals)

    def next_to(self, value: float, side: int) -> float | None:
        """The allowed value just above this one, or with a `side` of -1 just below; None beyond the range."""
        if self.listed:
            index = bisect_left(self.listed, value) + side
            return self.listed[index] if 0 <= index < len(self.listed) else None
        neighbour = self.near(value + side * 10.0**-self._decimals)
        return neighbour if self.low <= neighbour <= self.high else None

    def between(self, first: float, second: float) -> float | None:
        """An allowed value about halfway between two; None if there is none."""
        low, high = sorted((first, second))
        if self.listed:
            # Listed values need not be evenly spaced.
            start, end = bisect_left(self.listed, low), bisect_left(self.listed, high)
            return self.listed[(start + end + 1) // 2] if end > start + 1 else None
        middle = self.near((low + high) / 2)
        return middle if low < middle < high else None
