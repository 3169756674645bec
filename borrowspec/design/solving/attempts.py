"""What both searches share: the design at one value of the constant, and the form of the answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.truths import Truths, ranges_of, truth_grid
from borrowspec.errors import AccuracyError, refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.trial import Trial
from borrowspec.results.design import Solution
from borrowspec.spec.plan import Solve

SLACK = 1e-12
"""By how much a probability may miss its target, which only rounding can make it do."""


@dataclass(frozen=True)
class Attempt:
    """The design at one value of the constant."""

    design: TrialDesign
    truths: Truths
    """Those of the entry's truths that are possible."""
    success: Array
    """Its probability at each."""


def attempt_at(trial: Trial, solve: Solve, value: float) -> Attempt:
    """Works out the probability of success with the constant set to this value."""
    trial = trial.with_constants({solve.vary: value})
    _, truths = truth_grid(trial, solve.truth)
    truths = truths[truths.possible]
    if not len(truths):
        raise refusal(solve.at, "none of these truths is possible; move them into the parameter's range")
    design = TrialDesign(trial, ranges_of([truths]))
    success = RepeatedTrials(design, truths).success
    if not np.isfinite(success).all():
        raise AccuracyError(f"the probability of success could not be computed with {solve.vary} = {value:g}")
    return Attempt(design, truths, success)


def whole_values(trial: Trial, solve: Solve) -> Sequence[int]:
    """The whole values in the entry's range at which every size is whole too."""
    values = trial.whole_values(solve.vary, *map(trial.value, solve.within))
    if not values:
        raise refusal(solve.at, f"no whole value of '{solve.vary}' in this range gives whole sizes; widen it")
    return values


def solution(
    trial: Trial,
    solve: Solve,
    value: float | None,
    achieved: float,
    larger_also_meet: bool = False,
    stable_from: float | None = None,
) -> Solution:
    """The answer to the entry, with the question beside it."""
    return Solution(
        constant=solve.vary,
        target=solve.target,
        level=trial.value(solve.level),
        value=value,
        achieved=achieved,
        larger_also_meet=larger_also_meet,
        stable_from=stable_from,
    )
