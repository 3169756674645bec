"""The few questions from which every operating characteristic of several arms, or of groups, follows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from borrowspec.design.looks import TrialDesign
from borrowspec.design.protocols.truths import ProtocolTruths
from borrowspec.design.simulated.design import Simulation
from borrowspec.expressions.arrays import Array
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.metrics import Repetitions


class SubstudyRepetitions(Repetitions, Protocol):
    """How one substudy ends. `expected_size` is that of its group, or of its arm and the control."""

    @property
    def success_by_look(self) -> Array:
        """The probability of ending at each analysis with success, as (analyses, truths)."""

    @property
    def futility_by_look(self) -> Array: ...


@dataclass(frozen=True)
class Tally:
    """Which successes are counted."""

    among: Array
    """For each substudy and each truth, whether its success counts."""
    obeys_futility: bool = True
    most: int | None = None
    """Any more successes than this may be counted as so many, where that is quicker."""


class JointRepetitions(Protocol):
    """The whole trial, repeated under each of some truths.

    Simulated trials have an entry for each trial where this says truths, so that a probability is 0 or 1.
    """

    @property
    def truths(self) -> ProtocolTruths: ...

    @property
    def substudies(self) -> Mapping[str, SubstudyRepetitions]:
        """It may leave out those that the design has `alone`."""

    def successes(self, tally: Tally) -> Array:
        """The probability that 0, 1, 2 and so on of the counted substudies succeed, as (substudies + 1, truths)."""

    @property
    def expected_size(self) -> Array:
        """Of all arms or groups together. A control takes patients while any comparison is open."""


Question = Callable[[JointRepetitions], Array]
"""Its answer has the truths on its last axis."""


Predictive = Callable[[str, Callable[[Array], Array]], Array]
"""From an arm's or group's name, and its probabilities as (true values, outcomes), to their mean under its prior."""


def count_distribution(chances: Iterable[Array], most: int | None = None) -> Array:
    """As (counts, ...): the probability that 0, 1, 2 and so on of some independent events occur, or `most` and more."""
    chances = list(chances)
    most = len(chances) if most is None else most
    counts = np.zeros((most + 1, *np.broadcast_shapes(*map(np.shape, chances))))
    counts[0] = 1
    for seen, chance in enumerate(chances, 1):
        reached = min(seen, most)
        occurs = counts[:reached] * chance
        counts[:reached] -= occurs
        counts[1 : reached + 1] += occurs
    return counts


class JointDesign(ABC):
    """A trial's outcomes with their verdicts, which are free of the truth."""

    trial: ProtocolTrial
    alone: Mapping[str, TrialDesign] = {}
    """The ordinary designs of any substudies that depend on no other. Those give their metrics and boundaries."""

    @abstractmethod
    def expectations(self, truths: ProtocolTruths, questions: Sequence[Question]) -> list[Array]:
        """The answer to each question, with the truths first. Every truth must be possible."""

    def success_if_independent(self, predictive: Predictive) -> float | None:
        """That any substudy succeeds, if each arm or group has a design prior of its own. None if it must be drawn."""
        return None


class SummedJointDesign(JointDesign):
    """One whose outcomes are summed or integrated."""

    @abstractmethod
    def repeated(self, truths: ProtocolTruths) -> JointRepetitions:
        """Every truth must be possible, and within the ranges that the design was made for."""

    def expectations(self, truths: ProtocolTruths, questions: Sequence[Question]) -> list[Array]:
        trials = self.repeated(truths)
        return [np.moveaxis(question(trials), -1, 0) for question in questions]


class SimulatedJointDesign(Simulation[ProtocolTruths, JointRepetitions], JointDesign):
    """One that has `trials`, and need only `simulate` them. Its answers are `Simulated`."""

    def __init__(self, trial: ProtocolTrial, numbers_per_trial: int) -> None:
        super().__init__(trial.first, numbers_per_trial)
        self.trial = trial
