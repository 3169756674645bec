"""A design is a sequence of looks with stopping rules, each over the outcomes that the groups can have by then."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from borrowspec.design.counts.space import CountSpace
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.design.space import OutcomeSpace
from borrowspec.design.truths import TruthRange, Truths
from borrowspec.expressions.arrays import Array, Values
from borrowspec.inference.looks import Look, final_look
from borrowspec.inference.trial import Trial
from borrowspec.metrics import Statistic


def space_at(
    trial: Trial, look: Look, ranges: Sequence[TruthRange], seen: Sequence[Values] | None = None
) -> OutcomeSpace:
    """The outcomes of a look, for truths within each group's range.

    With `seen`, each arm's data so far, counts that can no longer occur are left out.
    """
    if trial.arms[0].sampling.group_likelihood.is_normal:
        return EstimateSpace(trial, look, ranges)
    return CountSpace(trial, look, ranges, seen)


class TrialDesign:
    """A trial's looks, in order, for truths within each group's range. A spec plans one look: the final analysis."""

    def __init__(self, trial: Trial, ranges: Sequence[TruthRange]) -> None:
        self.trial = trial
        self.ranges = ranges
        self.looks = (final_look(trial),)
        self.spaces = tuple(space_at(trial, look, ranges) for look in self.looks)

    @property
    def final(self) -> OutcomeSpace:
        """The outcomes of the final analysis."""
        return self.spaces[-1]


class RepeatedTrials:
    """How a design's trials end under each of some truths. It answers the questions of `metrics.Repetitions`.

    This is the only place where the looks are put together. With one look, every trial ends there.
    """

    def __init__(self, design: TrialDesign, truths: Truths) -> None:
        self.truths = truths
        self.truth = truths.value
        self.level = design.trial.level
        (self._ending,) = design.spaces

    @cached_property
    def success(self) -> Array:
        return np.asarray(np.clip(self._ending.probability(self._ending.look.success, self.truths), 0, 1))

    @property
    def success_ignoring_futility(self) -> Array:
        return self.success

    @property
    def type_1_error(self) -> Array:
        """The probability of success as a type I error counts it: ignoring futility, unless that binds."""
        return self.success

    @cached_property
    def futility(self) -> Array:
        look = self._ending.look
        futile = self._ending.probability(look.futility, self.truths)
        futile_but_successful = self._ending.probability(look.futility + look.success, self.truths)
        return np.asarray(np.clip(futile - futile_but_successful, 0, 1))

    @cached_property
    def error_moments(self) -> tuple[Array, Array]:
        return self._ending.error_moments(self.truths)

    def coverage(self, level: float) -> Array:
        return np.asarray(np.clip(self._ending.coverage(level, self.truths), 0, 1))

    def mean_of(self, statistic: Statistic) -> Array:
        return self._ending.mean_of(statistic, self.truths)

    def unanalysable(self) -> Array:
        """The probability of ending with an outcome that has no posterior."""
        return self._ending.unanalysable(self.truths)
