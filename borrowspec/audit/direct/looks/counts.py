"""Counts from look to look: each group's total so far, convolved with the count among its new data."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from borrowspec.audit.direct.design.outcomes import CountAxis, LikelyCounts, TrueValues
from borrowspec.audit.direct.design.verdicts import Condition
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.looks.analyses import DirectStage
from borrowspec.audit.direct.looks.arrivals import MOST_CELLS, TOO_MANY_TO_CARRY, Arrivals
from borrowspec.audit.direct.looks.regions import OutcomeSet, ResizedTo

_WORK_OF_INCREMENT = 10_000
_WORK_OF_ROW = 1000
"""In evaluations of a density: to read the verdicts of one row once its search is done, or to convolve it."""


def _new_counts(stage: DirectStage, position: int, size_before: float, truth: float) -> tuple[float, Array]:
    """The least likely count among a group's new data, and the probabilities of all from there on."""
    groups = [group for arm in stage.trial.arms for group in arm.groups]
    likelihood = groups[position].likelihood
    stage.trial.effort.spend(_WORK_OF_INCREMENT)
    likely = CountAxis(likelihood, max(stage.sizes[position] - size_before, 0)).under(TrueValues.known(truth))
    return likely.values[0], np.bincount((likely.values - likely.values[0]).astype(int), likely.masses)


class CountArrivals(Arrivals):
    """Each cell is one count, or one pair of counts."""

    def __init__(self, stage: DirectStage, truths: Sequence[float], least: Sequence[float], masses: Array) -> None:
        """`least` has each group's count in the first cell."""
        values = [first + np.arange(count) for first, count in zip(least, masses.shape, strict=True)]
        super().__init__(stage, truths, values, masses)
        self._verdicts = cache(self._verdicts_of)

    @staticmethod
    def after(
        sizes: Sequence[float], least: Sequence[float], masses: Array, stage: DirectStage, truths: Sequence[float]
    ) -> "CountArrivals":
        """From the running trials at these earlier `sizes`, whose counts start at `least`."""
        least = list(least)
        for position, (size, truth) in enumerate(zip(sizes, truths, strict=True)):
            fewest, chances = _new_counts(stage, position, size, truth)
            rows = masses.size // masses.shape[position]
            if masses.size + rows * len(chances) > MOST_CELLS:
                raise Unchecked(TOO_MANY_TO_CARRY)
            stage.trial.effort.spend(_WORK_OF_ROW * rows + masses.size)
            masses = np.apply_along_axis(np.convolve, position, masses, chances)
            least[position] += fewest
        return CountArrivals(stage, truths, least, masses)

    @staticmethod
    def first(stage: DirectStage, truths: Sequence[float]) -> "CountArrivals":
        """Every trial reaches the first analysis."""
        nothing = [0.0] * len(truths)
        return CountArrivals.after(nothing, nothing, np.ones([1] * len(truths)), stage, truths)

    def carried(self, outcomes: OutcomeSet, stage: DirectStage) -> "CountArrivals":
        least = [counts[0] for counts in self.values]
        return CountArrivals.after(self.stage.sizes, least, self.within(outcomes), stage, self.truths)

    def _verdicts_of(self, condition: Condition) -> Array:
        """Whether each cell meets the condition."""
        design = self.stage.design
        position = design.search.position
        counts = self.values[position]
        held = [(count,) for count in self.values[1 - position].tolist()] if len(self.values) > 1 else [()]
        by_row = np.moveaxis(self.masses, position, -1).reshape(len(held), -1)
        probes = design.probes([condition], LikelyCounts(counts, by_row.sum(0) / by_row.sum()), len(held))
        self.stage.trial.effort.spend(_WORK_OF_ROW * len(held))
        verdicts = np.zeros(by_row.shape, bool)
        for row, outcome in zip(verdicts, held, strict=True):
            for low, high in design.search.stretches(condition, outcome, probes):
                row |= (low <= counts) & (counts <= high)
        return (verdicts if position else verdicts.T).reshape(self.masses.shape)

    @cached_property
    def _final_amounts(self) -> Array:
        return self.stage.resizing.amounts(self.values)

    def final_amounts(self) -> list[tuple[float, ...]]:
        return sorted(set(map(tuple, self._final_amounts.reshape(self.masses.size, -1).tolist())))

    def _share_meeting(self, conditions: Sequence[Condition], resized: ResizedTo | None) -> Array:
        share = np.ones(self.masses.shape)
        if resized:
            share *= np.all(self._final_amounts == resized.amounts, -1)
        for condition in conditions:
            share *= self._verdicts(condition)
        return share
