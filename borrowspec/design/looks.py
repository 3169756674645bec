"""A design is a sequence of looks with stopping rules, each over the outcomes that the groups can have by then."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from math import prod
from typing import cast

import numpy as np

from borrowspec.design.counts import resizing as resizing_counts
from borrowspec.design.counts.bounds import BoundingDesign
from borrowspec.design.counts.space import CountSpace
from borrowspec.design.counts.stages import CountBranch, count_stages, verdicts_of
from borrowspec.design.estimates import resizing as resizing_estimates
from borrowspec.design.estimates.resizing import EstimateBranch
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.design.estimates.tiles import Tiles
from borrowspec.design.samples.course import SampleCourse
from borrowspec.design.samples.sds import has_unknown_sd
from borrowspec.design.samples.space import SampleSpace, course_of, sample_stages
from borrowspec.design.space import OutcomeSpace, Outlook
from borrowspec.design.stages import MAX_CELLS, OnlyStage, Stage, SummedOverLooks, as_probability
from borrowspec.design.truths import TruthRange, Truths
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.inference.looks import Look, amounts_of, final_look, interim_looks
from borrowspec.inference.resizing import check_count_of_sizes, check_priors_at, resized_look, resizes_of
from borrowspec.inference.trial import Trial
from borrowspec.metrics import Statistic

Branch = CountBranch | EstimateBranch
"""The final analysis at one size, with the outcomes of the last look that lead to it."""


def space_at(
    trial: Trial,
    look: Look,
    ranges: Sequence[TruthRange],
    seen: Sequence[Values] | None = None,
    outlook: Outlook | None = None,
) -> OutcomeSpace:
    """The outcomes of a look, for truths within each group's range.

    With `seen`, each arm's data so far, counts that can no longer occur are left out. A look that predicts the final
    success needs an `outlook`.
    """
    sampling = trial.arms[0].sampling
    if has_unknown_sd(trial):
        return SampleSpace(trial, look, ranges)
    if sampling.group_likelihood.is_normal:
        return EstimateSpace(trial, look, ranges, outlook)
    return CountSpace(trial, look, ranges, seen, outlook)


class TrialDesign:
    """A trial's analyses, for truths within each group's range."""

    def __init__(self, trial: Trial, ranges: Sequence[TruthRange]) -> None:
        self.trial = trial
        self.ranges = ranges
        self.looks = (*interim_looks(trial), final_look(trial))
        """In order, and last the final analysis at the planned size."""
        self.spaces = tuple(space_at(trial, look, ranges, outlook=lambda: self._outlook) for look in self.looks)
        self._count_stages: dict[bool, list[Stage]] = {}
        self._courses: dict[bool, SampleCourse] = {}

    @property
    def final(self) -> OutcomeSpace:
        """The outcomes of the final analysis at the planned size."""
        return self.spaces[-1]

    @property
    def has_looks(self) -> bool:
        return len(self.looks) > 1

    @cached_property
    def _outlook(self) -> OutcomeSpace:
        """The same outcomes, as far out as any look's predictions go."""
        predicted = np.array([space.predicted_truths() for space in self.spaces if space.look.has_forecast])
        ranges = list(zip(predicted[..., 0].min(0).tolist(), predicted[..., 1].max(0).tolist(), strict=True))
        if all(low <= start and end <= high for (start, end), (low, high) in zip(ranges, self.ranges, strict=True)):
            return self.final
        return space_at(self.trial, self.final.look, ranges)

    def _space_of_size(self, amounts: tuple[float, ...]) -> OutcomeSpace:
        if list(amounts) == amounts_of(self.trial, self.final.look.sizes):
            return self.final
        return space_at(self.trial, resized_look(self.trial, amounts), self.ranges)

    def _resized(self, sizes: Sequence[tuple[float, ...]]) -> list[tuple[float, ...]]:
        """The final sizes in rising order. Too many are refused, and so is one at which a prior fails."""
        if resizes := resizes_of(self.trial):
            check_count_of_sizes(resizes[0], len(sizes))
            check_priors_at(self.trial, sizes)
        return sorted(sizes, key=lambda amounts: (sum(amounts), amounts))

    @cached_property
    def branches(self) -> list[Branch]:
        """The final analysis at each size that it can have, in rising order."""
        last = self.spaces[-2] if self.has_looks else self.final
        if isinstance(last, CountSpace):
            tables = resizing_counts.final_sizes(last)
            return [
                CountBranch(cast(CountSpace, self._space_of_size(key)), tables[key]) for key in self._resized([*tables])
            ]
        assert isinstance(last, EstimateSpace)
        stretches = resizing_estimates.final_sizes(last)
        return [
            EstimateBranch(cast(EstimateSpace, self._space_of_size(key)), stretches[key])
            for key in self._resized([*stretches])
        ]

    @property
    def analyses(self) -> list[OutcomeSpace]:
        """Each look, and then each branch. There is a stage for each."""
        if not resizes_of(self.trial):
            return list(self.spaces)
        return [*self.spaces[:-1], *(branch.space for branch in self.branches)]

    @property
    def largest_sizes(self) -> tuple[Values, ...]:
        """For each arm, the sizes of its groups when it is as large as it can become."""
        if not resizes_of(self.trial):
            return self.final.look.sizes
        amounts = [amounts_of(self.trial, branch.space.look.sizes) for branch in self.branches]
        return resized_look(self.trial, np.max(amounts, 0).tolist()).sizes

    def largest_jump(self, truths: Truths) -> float:
        """How far the probability of success can jump when each boundary moves by one outcome."""
        return min(sum(space.largest_jump(truths) for space in self.spaces), 1.0)

    @cached_property
    def has_futility_at_looks(self) -> bool:
        return any(look.futility for look in self.looks[:-1])

    @property
    def binds_futility(self) -> bool:
        """Whether a type I error counts on the stops for futility."""
        request = self.trial.analysis.design
        return request is not None and request.binding_futility

    @cached_property
    def _tiles(self) -> Tiles:
        return Tiles(cast(list[EstimateSpace], self.spaces[:-1]), cast(list[EstimateBranch], self.branches))

    @cached_property
    def _counts(self) -> tuple[list[CountSpace], list[CountBranch]]:
        """The looks and the branches of a design with counts. One that is past the limit is refused."""
        analyses = cast(list[CountSpace], self.analyses)
        if self.has_looks and sum(prod(space.posteriors.shape) for space in analyses) > MAX_CELLS:
            message = f"the analyses have too many outcomes together: the limit is {MAX_CELLS:,}"
            raise refusal(self.trial.analysis.looks[0].at, f"{message}; plan fewer looks, or use a normal likelihood")
        return analyses[: len(self.looks) - 1], cast(list[CountBranch], self.branches)

    def stages(self, truths: Truths, obeys_futility: bool) -> Iterator[tuple[Array | slice, Sequence[Stage]]]:
        """The stages of the `analyses`, each time with those of the truths that they serve."""
        if not self.has_looks:
            yield slice(None), [OnlyStage(self.final)]
        elif isinstance(self.final, SampleSpace):
            if obeys_futility not in self._courses:
                self._courses[obeys_futility] = course_of(cast(Sequence[SampleSpace], self.spaces), obeys_futility)
            yield slice(None), sample_stages(self._courses[obeys_futility], self.final, truths)
        elif isinstance(self.final, EstimateSpace):
            yield from self._tiles.stages(truths, obeys_futility)
        else:
            if obeys_futility not in self._count_stages:
                self._count_stages[obeys_futility] = count_stages(*self._counts, partial(verdicts_of, obeys_futility))
            yield slice(None), self._count_stages[obeys_futility]

    def share_posteriors(self, other: "TrialDesign") -> None:
        """For counts: takes over the posteriors of a design that differs from this one only in its thresholds."""
        for space, known in zip(self.spaces, other.spaces, strict=True):
            assert isinstance(space, CountSpace) and isinstance(known, CountSpace)
            if space.posteriors.shape == known.posteriors.shape:
                space.posteriors = known.posteriors

    def bounding(self, other: "TrialDesign", upper: bool) -> BoundingDesign:
        """For counts: the design that succeeds most often, or least often, between this and a near one."""
        return BoundingDesign(self._counts, other._counts, upper)

    def success_bound(self, other: "TrialDesign", upper: bool) -> Callable[[Truths], Array] | None:
        """For counts: a bound on the type I error, by truth, of any design between this and a near one.

        It is worked out at this design's sizes. None for estimates.
        """
        if not isinstance(self.final, CountSpace):
            return None
        stages = self.bounding(other, upper).stages(self.binds_futility)
        return lambda truths: np.sum([stage.success(truths) for stage in stages], 0)


class RepeatedTrials(SummedOverLooks):
    """How a design's trials end under each of some truths. It answers the questions of `metrics.Repetitions`.

    This is the only place where the analyses are put together. Each answer is a sum over their stages.
    """

    def __init__(self, design: TrialDesign, truths: Truths) -> None:
        self.design = design
        self.truths = truths
        self.truth = truths.value
        self.level = design.trial.level

    def _by_stage(self, question: Callable[[Stage, Truths], Array], obeys_futility: bool = True) -> Array:
        """The answers, as (analyses, ..., truths)."""
        answers = None
        for chosen, stages in self.design.stages(self.truths, obeys_futility and self.design.has_futility_at_looks):
            truths = self.truths[chosen]
            part = np.stack([question(stage, truths) for stage in stages])
            if answers is None:
                answers = np.zeros((*part.shape[:-1], len(self.truths)))
            answers[..., chosen] = part
        assert answers is not None
        return answers

    def _by_look(self, by_stage: Array) -> Array:
        """As (looks, truths), with all the sizes of the final analysis taken together."""
        looks = len(self.design.looks) - 1
        return as_probability(np.vstack([by_stage[:looks], by_stage[looks:].sum(0)]))

    @cached_property
    def success_by_look(self) -> Array:
        """The probability of ending at each analysis with success, as (looks, truths)."""
        return self._by_look(self._by_stage(lambda stage, truths: stage.success(truths)))

    @cached_property
    def futility_by_look(self) -> Array:
        return self._by_look(self._by_stage(lambda stage, truths: stage.futility(truths)))

    @cached_property
    def success_ignoring_futility(self) -> Array:
        if not self.design.has_futility_at_looks:
            return self.success
        return as_probability(self._by_stage(lambda stage, truths: stage.success(truths), obeys_futility=False).sum(0))

    @property
    def type_1_error(self) -> Array:
        """The probability of success as a type I error counts it: ignoring futility, unless that binds."""
        return self.success if self.design.binds_futility else self.success_ignoring_futility

    @cached_property
    def _ended(self) -> Array:
        return self._by_stage(lambda stage, truths: stage.ended(truths))

    @property
    def final_sizes(self) -> Array:
        """The probability of going on to the final analysis at each size, as (branches, truths)."""
        return as_probability(self._ended[len(self.design.looks) - 1 :])

    @property
    def expected_size(self) -> Array:
        sizes = np.array([sum(amounts_of(self.design.trial, space.look.sizes)) for space in self.design.analyses])
        # With one final size, the trials that end elsewhere are those that stop for success or futility.
        is_known = 1 < len(sizes) == len(self.design.looks)
        ended = self.success_by_look + self.futility_by_look if is_known else self._ended
        # Counted from the last size, a trial that always ends there has just that size.
        return np.asarray(sizes[-1] + (sizes - sizes[-1]) @ ended)

    @cached_property
    def _unanalysable(self) -> Array:
        return np.asarray(self._by_stage(lambda stage, truths: stage.unanalysable(truths)).sum(0))

    def unanalysable(self) -> Array:
        """The probability of ending with an outcome that has no posterior."""
        return self._unanalysable

    def _mean(self, question: Callable[[Stage, Truths], Array]) -> Array:
        """From each stage's sum, to the mean over the trials that end with a posterior."""
        return np.asarray(self._by_stage(question).sum(0) / (1 - self._unanalysable))

    @cached_property
    def error_moments(self) -> tuple[Array, Array]:
        bias, mse = self._mean(lambda stage, truths: stage.error_sums(truths))
        return bias, mse

    def coverage(self, level: float) -> Array:
        return as_probability(self._mean(lambda stage, truths: stage.covered(level, truths)))

    def mean_of(self, statistic: Statistic) -> Array:
        return self._mean(lambda stage, truths: stage.sum_of(statistic, truths))
