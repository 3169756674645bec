"""Carries every joint outcome of some groups with counts from look to look, once for all truths.

A group's total holds all that its data say about the truth. So the probability that a trial arrives with some counts
is that of the counts alone, times a share that is the same under every truth. Groups that nothing tells apart are
kept in order, and the share of such a row is that of all its rearrangements together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, prod

import numpy as np
from scipy.sparse import coo_array, csr_array

from borrowspec.design.protocols.groups.endings import OPEN, GroupStage
from borrowspec.design.protocols.groups.outcomes import JointOutcomes, LikeGroups, distinct_rows
from borrowspec.design.protocols.groups.posteriors import GroupPosteriors
from borrowspec.expressions.arrays import Array

_NEGLIGIBLE = 1e-13
"""A count that no truth makes more likely than this is left out."""

Partition = tuple[tuple[int, ...], ...]
"""Sets of groups whose order is immaterial. Every group is in one."""


@dataclass(frozen=True)
class SummedStage:
    stage: GroupStage
    shares: Array


def _likely(kind: LikeGroups, analysis: int) -> Array:
    return np.flatnonzero(kind.chances[analysis] > _NEGLIGIBLE)


def most_rows(kinds: Sequence[LikeGroups], partition: Partition) -> int:
    """A bound on the distinct data that the groups can have by the end, if each can stop at any count of any look."""
    states: dict[int, int] = {}
    for kind in kinds:
        states |= dict.fromkeys(kind.members, sum(len(_likely(kind, look)) for look in range(len(kind.sizes))))
    multisets = [comb(states[groups[0]] + len(groups) - 1, len(groups)) for groups in partition]
    return prod(multisets)


def _step(kind: LikeGroups, analysis: int) -> csr_array:
    """As (counts before, counts here): the probability of the first, given the second."""
    likely = _likely(kind, analysis)
    if analysis == 0:
        return csr_array((np.ones(len(likely)), (np.zeros(len(likely), int), likely)))
    shares = np.zeros((len(kind.chances[analysis - 1]), likely[-1] + 1))
    for before in _likely(kind, analysis - 1):
        counts = kind.counts(analysis, kind.truths, before)
        is_kept = np.isin(counts.counts, likely)
        shares[before, counts.counts[is_kept].astype(int)] = np.exp(counts.log_share_of_seen()[is_kept])
    return csr_array(shares)


class Paths:
    """A group's state is one number, made of its status, its analysis and its count.

    Of all states, those of open groups that have yet to take the next look's patients are the highest.
    """

    def __init__(self, posteriors: GroupPosteriors) -> None:
        self.posteriors = posteriors
        longest = max(len(chances) for kind in posteriors.kinds for chances in kind.chances)
        self._shape = (OPEN + 1, posteriors.analyses + 1, longest)
        self._whole: type[np.signedinteger] = np.int16 if prod(self._shape) < 2**15 else np.int32
        """The shortest type that holds every state, since there may be millions of rows."""
        self._steps: dict[int, tuple[csr_array, ...]] = {}
        for kind in posteriors.kinds:
            self._steps |= dict.fromkeys(kind.members, tuple(_step(kind, look) for look in range(posteriors.analyses)))

    def _state(self, status: Array | int, analysis: Array | int, count: Array | int) -> Array:
        analyses, longest = (self._whole(size) for size in self._shape[1:])
        return np.asarray((status * analyses + (analyses - 2 - analysis)) * longest + count).astype(self._whole)

    def _parts(self, states: Array) -> tuple[Array, JointOutcomes]:
        _, analyses, longest = self._shape
        rest, counts = np.divmod(states, longest)
        status, remaining = np.divmod(rest, analyses)
        return status.astype(np.int8), JointOutcomes((analyses - 2 - remaining).astype(np.int16), counts)

    def _advanced(self, states: Array, shares: Array, group: int, analysis: int) -> tuple[Array, Array]:
        """After one group has taken its patients up to this analysis, wherever it is open and has not yet."""
        counts = states[:, group] - self._state(OPEN, analysis - 1, 0)
        is_due = counts >= 0
        if not is_due.any():
            return states, shares
        others = states[is_due]
        others[:, group] = 0
        first, inverse = distinct_rows(others)
        step = self._steps[group][analysis]
        after = (coo_array((shares[is_due], (inverse, counts[is_due])), (len(first), step.shape[0])) @ step).tocoo()
        moved = others[first][after.row]
        moved[:, group] = self._state(OPEN, analysis, after.col)
        return np.vstack([states[~is_due], moved]), np.concatenate([shares[~is_due], after.data])

    @staticmethod
    def _merged(states: Array, shares: Array, groups: Sequence[int]) -> tuple[Array, Array]:
        """With these groups in rising order, and each row that then repeats taken once."""
        if len(groups) == 1:
            return states, shares
        states[:, groups] = np.sort(states[:, groups], 1)
        first, inverse = distinct_rows(states)
        return states[first], np.bincount(inverse, shares)

    def course(self, partition: Partition, obeys_futility: bool) -> list[SummedStage]:
        """Every trial at each analysis, even one whose groups have all stopped."""
        states, shares = np.full((1, len(self._steps)), self._state(OPEN, -1, 0)), np.ones(1)
        stages = []
        for analysis in range(self.posteriors.analyses):
            for groups in partition:
                states, shares = self._merged(states, shares, groups)
                for _ in groups:
                    states, shares = self._merged(*self._advanced(states, shares, groups[-1], analysis), groups)
            status, outcomes = self._parts(states)
            stage = GroupStage(self.posteriors, analysis, outcomes, status, obeys_futility)
            stages.append(SummedStage(stage, shares))
            states = self._state(stage.status.astype(self._whole), outcomes.analyses, outcomes.values)
        return stages
