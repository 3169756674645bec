"""What is asked of a trial with several substudies that is repeated under one truth."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.protocols.design.truths import ProtocolTruth, protocol_truths
from borrowspec.audit.direct.protocols.trials import DirectProtocol
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart


class Repeats(ABC):
    """Under one possible truth."""

    @abstractmethod
    def chance(self, among: Array, counts: range, obeys_futility: bool = True) -> RecomputedNumber:
        """The probability that, of the substudies marked in `among`, the number that succeed is one of `counts`."""

    @abstractmethod
    def expected_size(self) -> RecomputedNumber:
        """Of all arms or groups together."""

    @abstractmethod
    def substudy(self, name: str) -> RecomputedPart:
        """Its own operating characteristics."""

    def any_of(self, among: Array, obeys_futility: bool = True) -> RecomputedNumber:
        return self.chance(among, range(1, len(among) + 1), obeys_futility)


class DirectJointDesign(ABC):
    """The outcomes of a whole trial with their verdicts."""

    def __init__(self, trial: DirectProtocol) -> None:
        assert trial.analysis.design
        self.trial, self.declared = trial, trial.analysis.design
        self.everyone = np.ones(len(trial.substudies), bool)
        self.can_stop_for_futility = any(look.futility for look in trial.analysis.looks)

    @property
    def is_sampled(self) -> bool:
        """Whether the audit simulates it under some truth."""
        return False

    @cached_property
    def truths(self) -> list[ProtocolTruth]:
        """The possible ones of the design and of its entries of `solve`."""
        declared = (self.declared.truth, *(solve.truth for solve in self.declared.solve.values()))
        return [truth for listed in declared for truth in protocol_truths(self.trial, listed) if truth.is_possible]

    @abstractmethod
    def under(self, truth: ProtocolTruth) -> Repeats: ...

    def power(self, truth: ProtocolTruth) -> RecomputedNumber:
        return self.under(truth).any_of(~truth.nulls)

    def type_1_error(self, truth: ProtocolTruth, among: Array | None = None) -> RecomputedNumber:
        """The familywise error, ignoring futility unless that binds."""
        return self.under(truth).any_of(truth.nulls if among is None else among, self.declared.binding_futility)


def count_distribution(chances: Array) -> Array:
    """From independent chances as (substudies, ...), the probability that 0, 1, 2 and so on come true."""
    counts = np.zeros((len(chances) + 1, *chances.shape[1:]))
    counts[0] = 1
    for chance in chances:
        counts = counts * (1 - chance) + np.roll(counts, 1, 0) * chance
    return counts
