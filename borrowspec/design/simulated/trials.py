"""How each of some simulated trials ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.design.simulated.posteriors import SimulatedPosteriors
from borrowspec.design.simulated.sampler import Sampler, Snapshot
from borrowspec.design.space import covering_criteria, error_targets
from borrowspec.design.truths import Truths
from borrowspec.expressions.arrays import Array
from borrowspec.metrics import Statistic


@dataclass(frozen=True)
class Course:
    """How each trial ends, with futility obeyed."""

    ends_at: Array
    """The index of the analysis."""
    succeeds: Array
    is_futile: Array


class SimulatedTrials:
    """It answers the questions of `RepeatedTrials`, with an entry for each trial where that has one for each truth.

    A probability is thus 0 or 1, and the mean of any answer over the trials estimates that of endless repetition.
    """

    def __init__(self, sampler: Sampler, snapshots: Sequence[Snapshot], truths: Truths, binds_futility: bool) -> None:
        """`truths` has an entry for each trial."""
        self.sampler, self.snapshots, self.truths = sampler, snapshots, truths
        self.binds_futility = binds_futility
        self.truth = truths.value
        self.level = sampler.trial.level

    @cached_property
    def _only_analysis(self) -> SimulatedPosteriors:
        return SimulatedPosteriors(self.sampler, self.snapshots[0])

    def _posteriors(self, analysis: int, trials: Array) -> SimulatedPosteriors:
        """Without looks every question is about all the trials, so they share one table."""
        if len(self.snapshots) == 1:
            return self._only_analysis
        return SimulatedPosteriors(self.sampler, self.snapshots[analysis][trials])

    @cached_property
    def _tallies(self) -> tuple[Course, Array]:
        """A trial that stops for futility is followed further, to see whether it would ever have succeeded."""
        ends_at = np.full(len(self.truth), len(self.snapshots) - 1)
        succeeds, is_futile, ever_succeeds = np.zeros((3, len(self.truth)), bool)
        for analysis, (look, snapshot) in enumerate(zip(self.sampler.looks, self.snapshots, strict=True)):
            trials = np.flatnonzero(snapshot.takes_place & ~ever_succeeds)
            posteriors = self._posteriors(analysis, trials)
            success, futility = posteriors.meets(look.success), posteriors.meets(look.futility)
            is_running = ~is_futile[trials]
            ends_at[trials[is_running & (success | futility)]] = analysis
            succeeds[trials[is_running & success]] = True
            is_futile[trials[is_running & futility & ~success]] = True
            ever_succeeds[trials[success]] = True
        return Course(ends_at, succeeds, is_futile), ever_succeeds

    @property
    def _course(self) -> Course:
        return self._tallies[0]

    @cached_property
    def _ends_by_look(self) -> Array:
        return np.asarray(np.arange(len(self.snapshots))[:, None] == self._course.ends_at)

    @property
    def success(self) -> Array:
        return self._course.succeeds.astype(float)

    @property
    def futility(self) -> Array:
        return self._course.is_futile.astype(float)

    @property
    def success_by_look(self) -> Array:
        return np.asarray(self._ends_by_look * self.success)

    @property
    def futility_by_look(self) -> Array:
        return np.asarray(self._ends_by_look * self.futility)

    @property
    def success_ignoring_futility(self) -> Array:
        return self._tallies[1].astype(float)

    @property
    def type_1_error(self) -> Array:
        return self.success if self.binds_futility else self.success_ignoring_futility

    @property
    def expected_size(self) -> Array:
        return np.asarray((self._ends_by_look * [snapshot.patients for snapshot in self.snapshots]).sum(0), float)

    def unanalysable(self) -> Array:
        """A design is refused if one of its trials has no posterior."""
        return np.zeros(len(self.truth))

    @cached_property
    def _endings(self) -> list[tuple[Array, SimulatedPosteriors]]:
        """For each analysis at which some trials end: those trials, and their posteriors there."""
        endings = []
        for analysis, ends_here in enumerate(self._ends_by_look):
            trials = np.flatnonzero(ends_here)
            if len(trials):
                endings.append((trials, self._posteriors(analysis, trials)))
        return endings

    def _at_end(self, question: Callable[[SimulatedPosteriors], Array]) -> Array:
        answers = np.empty(len(self.truth))
        for trials, posteriors in self._endings:
            answers[trials] = question(posteriors)
        return answers

    @cached_property
    def error_moments(self) -> tuple[Array, Array]:
        errors = self._at_end(SimulatedPosteriors.estimate) - error_targets(self.sampler.trial, self.truths)
        return errors, errors**2

    def coverage(self, level: float) -> Array:
        """All the trials must have the same truth."""
        (value,) = np.unique(self.truth)
        criteria = covering_criteria(self.sampler.trial, level, value)
        return self._at_end(lambda posteriors: posteriors.meets(criteria))

    def mean_of(self, statistic: Statistic) -> Array:
        return self._at_end(statistic)
