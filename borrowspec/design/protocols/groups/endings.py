"""How each group ends, in trials that are summed over or simulated."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from borrowspec.design.protocols.groups.outcomes import JointOutcomes
from borrowspec.design.protocols.groups.posteriors import GroupPosteriors
from borrowspec.design.protocols.groups.questions import Mean, PosteriorQuestion, Quantile, Sd
from borrowspec.design.protocols.repetitions import Tally
from borrowspec.design.protocols.truths import ProtocolTruths
from borrowspec.design.stages import SummedOverLooks, as_probability, error_sums
from borrowspec.expressions.arrays import Array
from borrowspec.inference.looks import amounts_of
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.metrics import Statistic

SUCCEEDED, FUTILE, OPEN = range(3)
"""A group's status."""


def size_of_all(trial: ProtocolTrial, sizes: Array) -> Array:
    """From each group's, as (groups, truths). Shares of each one's information make a share of that of them all."""
    sampling = trial.first.arms[0].sampling
    if not sampling.plans_information:
        return np.asarray(sizes.sum(0))
    information = np.array(
        [group.arms[0].planned[sampling.likelihood.size] ** -2.0 for group in trial.substudies.values()]
    )
    return np.asarray(1 + information @ (sizes - 1) / information.sum())


class GroupStage:
    """Some trials at one analysis. Arrays are (trials, groups).

    It is a `metrics.PosteriorBatch` of the groups that end here.
    """

    def __init__(
        self, posteriors: GroupPosteriors, analysis: int, outcomes: JointOutcomes, before: Array, obeys_futility: bool
    ) -> None:
        """`before` is each group's status as the trial arrives."""
        self.posteriors, self.analysis, self.outcomes = posteriors, analysis, outcomes
        is_open = before == OPEN
        self.status = before.copy()
        """After this analysis."""
        self.status[posteriors.meets(analysis, "success", outcomes, is_open)] = SUCCEEDED
        if obeys_futility:
            self.status[posteriors.meets(analysis, "futility", outcomes, self.status == OPEN)] = FUTILE
        self.ends = is_open if analysis == posteriors.analyses - 1 else is_open & (self.status != OPEN)
        self._kept: dict[tuple[PosteriorQuestion, ...], Array] = {}

    def _summaries(self, *questions: PosteriorQuestion) -> Array:
        if questions not in self._kept:
            self._kept[questions] = self.posteriors.summaries(self.analysis, questions, self.outcomes, self.ends)
        return self._kept[questions]

    def mean(self) -> Array:
        return np.asarray(self._summaries(Mean(self.posteriors.parameter))[0])

    def std(self) -> Array:
        return np.asarray(self._summaries(Sd(self.posteriors.parameter))[0])

    def ppf(self, q: float) -> Array:
        return np.asarray(self._summaries(Quantile(self.posteriors.parameter, q))[0])

    def interval(self, confidence: float) -> tuple[Array, Array]:
        lower, upper = self._summaries(*self.posteriors.interval_ends(confidence))
        return lower, upper


Reading = Callable[[GroupStage, Array], Array]
"""From a stage, and what is `given` of each group in its trials, to numbers (trials, groups)."""


class RepeatedGroups(ABC):
    """A `JointRepetitions` of groups. Each answer is the mean of something that is read off the stages."""

    def __init__(self, posteriors: GroupPosteriors, truths: ProtocolTruths) -> None:
        self.posteriors, self.truths = posteriors, truths
        self.values = np.array([own.value for own in truths.substudies.values()])
        """The true values, as (groups, truths)."""
        self._coverage: dict[float, Array] = {}

    @abstractmethod
    def by_group(self, reading: Reading, given: Array | None = None, obeys_futility: bool = True) -> Array:
        """The mean of a reading at each analysis, as (analyses, groups, truths). `given` is (groups, truths)."""

    @abstractmethod
    def at_end(self, reading: Reading, given: Array, obeys_futility: bool) -> Array:
        """The mean of a reading of the last stage, whose columns are no groups, as (columns, truths)."""

    @property
    def substudies(self) -> Mapping[str, "RepeatedGroup"]:
        return {name: RepeatedGroup(self, index, name) for index, name in enumerate(self.truths.substudies)}

    def _obeyed(self, obeys_futility: bool) -> bool:
        """Both tallies are the same unless some look can stop a group for futility."""
        return obeys_futility or not any(look.futility for look in self.posteriors.looks[0][:-1])

    def successes(self, tally: Tally) -> Array:
        def counted(stage: GroupStage, among: Array) -> Array:
            return np.asarray(((stage.status == SUCCEEDED) & among).sum(1)[:, None] == np.arange(len(self.values) + 1))

        among = np.broadcast_to(tally.among, self.values.shape)
        return self.at_end(counted, among, self._obeyed(tally.obeys_futility))

    def _ending(self, status: int, obeys_futility: bool = True) -> Array:
        return self.by_group(lambda stage, _: stage.ends & (stage.status == status), None, obeys_futility)

    @cached_property
    def success(self) -> Array:
        return self._ending(SUCCEEDED)

    @cached_property
    def success_ignoring_futility(self) -> Array:
        return self.success if self._obeyed(False) else self._ending(SUCCEEDED, obeys_futility=False)

    @cached_property
    def futility(self) -> Array:
        return self._ending(FUTILE)

    @cached_property
    def sizes(self) -> Array:
        """Each group's expected size. Counted from the last size, one that always ends there has just that size."""
        groups = zip(self.posteriors.trial.substudies.values(), self.posteriors.looks, strict=True)
        amounts = np.array([[amounts_of(trial, look.sizes)[0] for look in looks] for trial, looks in groups]).T[
            ..., None
        ]
        return np.asarray(amounts[-1] + ((amounts - amounts[-1]) * self.by_group(lambda stage, _: stage.ends)).sum(0))

    @property
    def expected_size(self) -> Array:
        return size_of_all(self.posteriors.trial, self.sizes)

    def mean_of(self, statistic: Callable[[GroupStage], Array]) -> Array:
        """As (groups, truths): of the posterior at whichever analysis ends the group."""
        return np.asarray(self.by_group(lambda stage, _: np.where(stage.ends, statistic(stage), 0)).sum(0))

    @cached_property
    def error_moments(self) -> Array:
        # Measured from a value near the truths, the squares keep their digits.
        origin = self.values[0, 0]
        first = self.mean_of(lambda stage: stage.mean() - origin)
        second = self.mean_of(lambda stage: (stage.mean() - origin) ** 2)
        return error_sums(np.ones(1), first, second, self.values - origin)

    def coverage(self, level: float) -> Array:
        def is_covered(stage: GroupStage, truths: Array) -> Array:
            return self.posteriors.covers(level, truths, stage.outcomes, stage.ends)

        if level not in self._coverage:
            self._coverage[level] = self.by_group(is_covered, self.values).sum(0)
        return self._coverage[level]


class RepeatedGroup(SummedOverLooks):
    """A `SubstudyRepetitions`: one group's part of the answers."""

    def __init__(self, whole: RepeatedGroups, index: int, name: str) -> None:
        self.whole, self.index = whole, index
        self.truth = whole.values[index]
        self.level = whole.posteriors.trial.substudies[name].level

    @property
    def success_by_look(self) -> Array:
        return as_probability(self.whole.success[:, self.index])

    @property
    def futility_by_look(self) -> Array:
        return as_probability(self.whole.futility[:, self.index])

    @property
    def success_ignoring_futility(self) -> Array:
        return as_probability(self.whole.success_ignoring_futility[:, self.index].sum(0))

    @property
    def expected_size(self) -> Array:
        return np.asarray(self.whole.sizes[self.index])

    @property
    def error_moments(self) -> tuple[Array, Array]:
        bias, mse = self.whole.error_moments[:, self.index]
        return bias, mse

    def coverage(self, level: float) -> Array:
        return as_probability(self.whole.coverage(level)[self.index])

    def mean_of(self, statistic: Statistic) -> Array:
        return np.asarray(self.whole.mean_of(statistic)[self.index])
