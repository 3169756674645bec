"""The trials that reach one analysis under a truth, as probabilities on a grid of its outcomes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from borrowspec.audit.direct.design.outcomes import NEGLIGIBLE
from borrowspec.audit.direct.design.verdicts import Condition
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.looks.analyses import DirectStage
from borrowspec.audit.direct.looks.regions import Conjunction, OutcomeSet, ResizedTo

MOST_CELLS = 5e6
TOO_MANY_TO_CARRY = "there are too many outcomes to carry from look to look"


def likely_part(masses: Array, axis: int) -> slice:
    """The positions along an axis, without those at either end that have next to no probability."""
    totals = np.abs(np.moveaxis(masses, axis, 0)).reshape(masses.shape[axis], -1).sum(1)
    kept = np.flatnonzero(totals >= min(NEGLIGIBLE, totals.max()))
    return slice(kept[0], kept[-1] + 1)


class Arrivals(ABC):
    """`masses` has an axis for each group, along which its outcomes are `values`. They are from before any stop."""

    def __init__(self, stage: DirectStage, truths: Sequence[float], values: Sequence[Array], masses: Array) -> None:
        """`truths` has each group's true value."""
        self.stage = stage
        self.truths = truths
        kept = tuple(likely_part(masses, axis) for axis in range(masses.ndim))
        self.values = [of_group[part] for of_group, part in zip(values, kept, strict=True)]
        self.masses = masses[kept]
        self._shares: dict[Conjunction, Array] = {(): np.ones(self.masses.shape)}

    @abstractmethod
    def _share_meeting(self, conditions: Sequence[Condition], resized: ResizedTo | None) -> Array:
        """The share of each cell's probability that meets all the conditions, and is resized as stated if that is."""

    @abstractmethod
    def final_amounts(self) -> list[tuple[float, ...]]:
        """At the last look: each set of final amounts that `resize` gives somewhere on the grid."""

    @abstractmethod
    def carried(self, outcomes: OutcomeSet, stage: DirectStage) -> "Arrivals":
        """Where the trials with these outcomes arrive at a later analysis, by the independent data in between."""

    def _share(self, conjunction: Conjunction) -> Array:
        if conjunction not in self._shares:
            resized = next((condition for condition in conjunction if isinstance(condition, ResizedTo)), None)
            conditions = [condition for condition in conjunction if not isinstance(condition, ResizedTo)]
            self._shares[conjunction] = self._share_meeting(conditions, resized)
        return self._shares[conjunction]

    def within(self, outcomes: OutcomeSet) -> Array:
        """`masses`, as far as they belong to a set of outcomes."""
        self.stage.trial.effort.spend(self.masses.size)
        return self.masses * sum(times * self._share(conjunction) for conjunction, times in outcomes.terms.items())

    def chance(self, outcomes: OutcomeSet) -> float:
        """The probability of arriving here with one of these outcomes."""
        return float(self.within(outcomes).sum()) if outcomes.terms else 0.0
