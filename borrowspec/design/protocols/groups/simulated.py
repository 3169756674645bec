"""Simulates the trials of a design with groups, from the fixed sequence."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from borrowspec.design.protocols.groups.endings import OPEN, GroupStage, Reading, RepeatedGroups
from borrowspec.design.protocols.groups.outcomes import JointOutcomes, LikeGroups
from borrowspec.design.protocols.groups.posteriors import GroupPosteriors
from borrowspec.design.protocols.repetitions import SimulatedJointDesign
from borrowspec.design.protocols.truths import ProtocolTruths
from borrowspec.design.simulated.draws import Draws
from borrowspec.expressions.arrays import Array
from borrowspec.inference.protocols.trial import ProtocolTrial

_LEEWAY = 3e-3
"""Of the coarser of two tables, relative to a posterior's sd. The finer one's mean error is a small part of that."""
_NUMBERS_PER_OUTCOME = 12


def _estimates(kind: LikeGroups, uniforms: Array, truths: Array) -> Array:
    """As (trials, analyses), from independent increments."""
    information = kind.sizes**-2.0
    scores = np.cumsum(np.sqrt(np.diff(information, prepend=0)) * ndtri(uniforms), 1)
    return np.asarray(truths[:, None] + np.where(information > 0, scores / information, 0))


def _counts(kind: LikeGroups, uniforms: Array, truths: Array) -> Array:
    """As (trials, analyses): the running total of the quantiles of the counts that each analysis adds."""
    added = np.zeros(uniforms.shape, np.int32)
    distinct, inverse = np.unique(truths, return_inverse=True)
    for analysis in range(uniforms.shape[1]):
        counts = kind.counts(analysis, (distinct[0], distinct[-1]), before=0)
        for chunk in counts.chunks(len(distinct)):
            trials = np.flatnonzero((chunk.start <= inverse) & (inverse < chunk.stop))
            rows = inverse[trials] - chunk.start
            # Each truth's distribution function is lifted above the one before, so that one search serves them all.
            at_most = np.minimum(np.cumsum(counts.masses(distinct[chunk]), 1), 1)
            lifted = (at_most + np.arange(len(at_most))[:, None]).ravel()
            found = np.searchsorted(lifted, uniforms[trials, analysis] + rows) - rows * len(counts)
            added[trials, analysis] = np.clip(found, 0, len(counts) - 1)
    return np.cumsum(added, 1, dtype=np.int32)


class SimulatedGroupTrials(RepeatedGroups):
    """Its answers have an entry for each trial, where those of endless repetition have one for each truth."""

    def __init__(self, posteriors: GroupPosteriors, truths: ProtocolTruths, drawn: Array) -> None:
        """`drawn` are the outcomes if no group stops, as (trials, groups, analyses)."""
        super().__init__(posteriors, truths)
        self.drawn = drawn
        self._courses: dict[bool, list[GroupStage]] = {}

    def _course(self, obeys_futility: bool) -> list[GroupStage]:
        """Each tally has its own, since a group that goes on gives the others more data."""
        if obeys_futility not in self._courses:
            stages = []
            status = np.full(self.drawn.shape[:2], OPEN, np.int8)
            reached = np.zeros(status.shape, np.int16)
            for analysis in range(self.posteriors.analyses):
                reached = np.where(status == OPEN, np.int16(analysis), reached)
                outcomes = JointOutcomes(reached, np.take_along_axis(self.drawn, reached[..., None], 2)[..., 0])
                stages.append(GroupStage(self.posteriors, analysis, outcomes, status, obeys_futility))
                status = stages[-1].status
            self._courses[obeys_futility] = stages
        return self._courses[obeys_futility]

    def by_group(self, reading: Reading, given: Array | None = None, obeys_futility: bool = True) -> Array:
        of_trials = (self.values if given is None else given).T
        return np.array([reading(stage, of_trials).T for stage in self._course(obeys_futility)], float)

    def at_end(self, reading: Reading, given: Array, obeys_futility: bool) -> Array:
        return reading(self._course(obeys_futility)[-1], given.T).T.astype(float)


class SimulatedGroups(SimulatedJointDesign):
    """A group's numbers depend on its name alone, so that it has the same data in every design that has it."""

    def __init__(self, trial: ProtocolTrial, kinds: Sequence[LikeGroups], like: GroupPosteriors | None) -> None:
        self.posteriors = GroupPosteriors(trial, kinds, lambda outcomes: np.full(len(outcomes), _LEEWAY), like)
        super().__init__(trial, _NUMBERS_PER_OUTCOME * len(trial.substudies) * self.posteriors.analyses)

    def simulate(self, batch: Sequence[Draws], truths: Sequence[ProtocolTruths]) -> Iterator[RepeatedGroups]:
        analyses = self.posteriors.analyses
        uniforms = [
            np.vstack([draws.uniforms(f"outcomes of group {name}", analyses) for draws in batch])
            for name in self.trial.substudies
        ]
        for of_trials in truths:
            values = [own.value for own in of_trials.substudies.values()]
            drawn: dict[int, Array] = {}
            for kind in self.posteriors.kinds:
                draw = _estimates if kind.likelihood.is_normal else _counts
                drawn |= {group: draw(kind, uniforms[group], values[group]) for group in kind.members}
            yield SimulatedGroupTrials(self.posteriors, of_trials, np.stack([drawn[key] for key in sorted(drawn)], 1))
