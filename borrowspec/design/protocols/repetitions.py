"""The few questions from which every operating characteristic of several arms, or of groups, follows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from borrowspec.design.truths import Truths
from borrowspec.expressions.arrays import Array
from borrowspec.metrics import Repetitions

ProtocolTruths = Mapping[str, Truths]
"""A batch of truths, as each substudy sees them. Comparisons have the same control, and the same nuisance values."""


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


class JointRepetitions(Protocol):
    """The whole trial, repeated under each of some truths."""

    @property
    def substudies(self) -> Mapping[str, SubstudyRepetitions]: ...

    def successes(self, tally: Tally) -> Array:
        """The probability that 0, 1, 2 and so on of the counted substudies succeed, as (substudies + 1, truths)."""

    @property
    def expected_size(self) -> Array:
        """Of all arms or groups together. A control takes patients while any comparison is open."""


class JointDesign(Protocol):
    """A trial's outcomes with their verdicts, which are free of the truth."""

    @property
    def trials(self) -> int | None:
        """How many are simulated at each truth; None if outcomes are summed or integrated."""

    def repeated(self, truths: ProtocolTruths) -> JointRepetitions:
        """Every truth must be possible."""
