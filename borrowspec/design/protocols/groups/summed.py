"""Sums over every joint outcome of some groups with counts."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from borrowspec.design.protocols.groups.endings import SUCCEEDED, Reading, RepeatedGroups
from borrowspec.design.protocols.groups.outcomes import JointOutcomes, LikeGroups, rules_of, sets_of
from borrowspec.design.protocols.groups.paths import Partition, Paths, SummedStage, most_rows
from borrowspec.design.protocols.groups.posteriors import GroupPosteriors
from borrowspec.design.protocols.repetitions import Predictive, SummedJointDesign
from borrowspec.design.protocols.truths import ProtocolTruths
from borrowspec.expressions.arrays import Array
from borrowspec.inference.protocols.trial import ProtocolTrial

_LEEWAY = 3e-6
"""Of the coarser of two tables, relative to a posterior's sd. The finer one's error is a small part of that."""
_LEEWAY_OF_RARE = 1e-7
"""What the further errors of unlikely outcomes may come to, all together."""
_FEW_ROWS = 100_000
"""So few are gone through once for all truths, without regard to symmetry."""
_KEPT_ROWS = 1_000_000
_WEIGHTS_AT_ONCE, _TRUTHS_AT_ONCE = 500_000, 200


def _padded(by_analysis: Sequence[Array]) -> Array:
    """Arrays (..., counts) of several lengths, as one array (..., analyses, counts)."""
    table = np.zeros((*by_analysis[0].shape[:-1], len(by_analysis), max(part.shape[-1] for part in by_analysis)))
    for analysis, part in enumerate(by_analysis):
        table[..., analysis, : part.shape[-1]] = part
    return table


class SummedGroups(SummedJointDesign):
    """For truths within the ranges of the like groups."""

    def __init__(self, trial: ProtocolTrial, kinds: Sequence[LikeGroups], like: GroupPosteriors | None) -> None:
        self.trial, self.kinds = trial, kinds
        self.posteriors = GroupPosteriors(trial, kinds, self._leeway, like)
        labels = {group: index for index, kind in enumerate(kinds) for group in kind.members}
        self._labels = [(labels[index], rules_of(group)) for index, group in enumerate(trial.substudies.values())]
        self._courses: dict[tuple[Partition, bool], list[SummedStage]] = {}

    def _leeway(self, outcomes: JointOutcomes) -> Array:
        """An error counts only as far as its outcome can occur."""
        weight = np.full(len(outcomes), float(self._outcomes))
        for kind in self.kinds:
            weight *= _padded(kind.chances)[outcomes.analyses[:, kind.members], outcomes.values[:, kind.members]].prod(
                1
            )
        return np.asarray(_LEEWAY + _LEEWAY_OF_RARE / weight)

    @cached_property
    def _apart(self) -> Partition:
        return tuple((group,) for group in range(len(self._labels)))

    @cached_property
    def _outcomes(self) -> int:
        return most_rows(self.kinds, self._apart)

    def partition(self, *of_groups: Sequence[Hashable]) -> Partition:
        """The sets of groups that have one model and the same criteria, and agree in each of these things."""
        if self._outcomes <= _FEW_ROWS:
            return self._apart
        return tuple(map(tuple, sets_of(list(zip(self._labels, *of_groups, strict=True)))))

    @cached_property
    def _paths(self) -> Paths:
        return Paths(self.posteriors)

    def course(self, partition: Partition, obeys_futility: bool) -> list[SummedStage]:
        key = partition, obeys_futility
        if key not in self._courses:
            while sum(len(stages[-1].shares) for stages in self._courses.values()) > _KEPT_ROWS:
                del self._courses[next(iter(self._courses))]
            self._courses[key] = self._paths.course(partition, obeys_futility)
        return self._courses[key]

    def repeated(self, truths: ProtocolTruths) -> "SummedGroupTrials":
        return SummedGroupTrials(self, truths)

    def success_if_independent(self, predictive: Predictive) -> float:
        last = self.course(self._apart, obeys_futility=True)[-1]
        outcomes, names, chances = last.stage.outcomes, list(self.trial.substudies), last.shares.copy()
        for kind in self.kinds:
            counts = [kind.counts(analysis, kind.truths) for analysis in range(len(kind.sizes))]
            for group in kind.members:
                masses = _padded([predictive(names[group], each.masses) for each in counts])
                chances *= masses[outcomes.analyses[:, group], outcomes.values[:, group]]
        return float(min(chances[(last.stage.status == SUCCEEDED).any(1)].sum(), 1))


class SummedGroupTrials(RepeatedGroups):
    """The trial, repeated endlessly under each of some truths."""

    def __init__(self, design: SummedGroups, truths: ProtocolTruths) -> None:
        super().__init__(design.posteriors, truths)
        self.design = design

    @cached_property
    def _masses(self) -> dict[int, tuple[Array, Array]]:
        """For each group: the probabilities (its distinct truths, analyses, counts), and the row of each truth."""
        masses = {}
        for kind in self.design.kinds:
            counts = [kind.counts(analysis, kind.truths) for analysis in range(len(kind.sizes))]
            for group in kind.members:
                distinct, rows = np.unique(self.values[group], return_inverse=True)
                masses[group] = _padded([each.masses(distinct) for each in counts]), rows
        return masses

    def _sums(self, summed: SummedStage, readings: Array, truths: Array) -> Array:
        """From (trials, columns) to (columns, these truths)."""
        outcomes = summed.stage.outcomes
        sums = np.zeros((readings.shape[1], len(truths)))
        step = max(_WEIGHTS_AT_ONCE // (len(truths) + readings.shape[1]), 1)
        tables = {group: np.moveaxis(masses[rows[truths]], 0, -1) for group, (masses, rows) in self._masses.items()}
        for start in range(0, len(outcomes), step):
            part = slice(start, start + step)
            chances = summed.shares[part, None]
            for group, table in tables.items():
                chances = chances * table[outcomes.analyses[part, group], outcomes.values[part, group]]
            sums += readings[part].T @ chances
        return sums

    def _batches(self, given: Array) -> list[tuple[Partition, Array, Array]]:
        """The truths that have one partition and are given the same, each time with both."""
        columns = [tuple(column) for column in given.T.tolist()]
        partitions = [self.design.partition(*both) for both in zip(self.values.T.tolist(), columns, strict=True)]
        batches = sets_of(list(zip(partitions, columns, strict=True)))
        batches = [
            each[start : start + _TRUTHS_AT_ONCE] for each in batches for start in range(0, len(each), _TRUTHS_AT_ONCE)
        ]
        batches.sort(key=lambda truths: partitions[truths[0]])
        return [(partitions[truths[0]], given[:, truths[0]], np.array(truths)) for truths in batches]

    def by_group(self, reading: Reading, given: Array | None = None, obeys_futility: bool = True) -> Array:
        means = np.zeros((self.posteriors.analyses, *self.values.shape))
        for partition, own, truths in self._batches(np.zeros(self.values.shape) if given is None else given):
            stages = self.design.course(partition, obeys_futility)
            sums = np.array([self._sums(summed, reading(summed.stage, own), truths) for summed in stages])
            for groups in partition:
                # A row stands for all its rearrangements, in which each of these groups takes each place as often.
                means[:, np.array(groups)[:, None], truths] = sums[:, groups].mean(1, keepdims=True)
        return means

    def at_end(self, reading: Reading, given: Array, obeys_futility: bool) -> Array:
        parts, order = [], []
        for partition, own, truths in self._batches(given):
            last = self.design.course(partition, obeys_futility)[-1]
            parts.append(self._sums(last, reading(last.stage, own), truths))
            order.append(truths)
        return np.asarray(np.clip(np.hstack(parts)[:, np.argsort(np.concatenate(order))], 0, 1))
