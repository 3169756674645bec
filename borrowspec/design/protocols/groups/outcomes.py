"""The data that each group can have at each analysis, and which groups the model treats alike."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.design.counts.group import GroupCounts
from borrowspec.design.protocols.groups.questions import question_of
from borrowspec.design.protocols.truths import Ranges
from borrowspec.design.truths import TruthRange
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import X
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.looks import looks_of
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial

_TRUTHS_ACROSS = 65
_REACH = 7
"""In sds of an outcome: how far from its mean it is taken to be able to lie, where nodes are placed."""


@dataclass(frozen=True)
class JointOutcomes:
    """The data of all the groups in each of some trials. Both arrays are (trials, groups)."""

    analyses: Array
    """The index of the analysis up to which the group has taken patients."""
    values: Array
    """Its count or its estimate there."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, trials: Array | slice) -> "JointOutcomes":
        return JointOutcomes(self.analyses[trials], self.values[trials])


def row_keys(*tables: Array) -> Array:
    """A string of bytes for each row of some tables side by side, by which rows are sorted and told apart."""
    joined = np.hstack([np.ascontiguousarray(table).view(np.uint8) for table in tables])
    return joined.view(f"S{joined.shape[1]}")[:, 0]


def distinct_rows(*tables: Array) -> tuple[Array, Array]:
    """The index of one row of each kind, and the kind of each row."""
    _, first, inverse = np.unique(row_keys(*tables), return_index=True, return_inverse=True)
    return first, inverse


def sets_of(labels: Sequence[Hashable]) -> list[list[int]]:
    """The indices that have each label, in the order in which the labels first occur."""
    sets: dict[Hashable, list[int]] = {}
    for index, label in enumerate(labels):
        sets.setdefault(label, []).append(index)
    return list(sets.values())


def rules_of(trial: Trial) -> Hashable:
    """Equal for two groups that are judged alike at every analysis."""
    lists = [criteria for look in looks_of(trial) for criteria in (look.success, look.futility)]
    return tuple(tuple((question_of(each), each.comparison, each.threshold) for each in ones) for ones in lists)


def _model_of(trial: Trial) -> Hashable:
    """All that sets the prior and the likelihood of one group apart from those of another."""
    symbols = sorted(trial.reduced[0].used_symbols & trial.constants.keys(), key=str)
    sizes = [frozenset((key, float(size)) for key, size in look.sizes[0].items()) for look in looks_of(trial)]
    return tuple(float(trial.constants[symbol]) for symbol in symbols), tuple(sizes)


class LikeGroups:
    """Groups with one prior and the same sizes. Swapping the data of two swaps their posteriors, and no others."""

    def __init__(self, trial: Trial, members: list[int], truths: TruthRange, widest: float) -> None:
        """`trial` is that of any of the `members`, and `truths` hold the true values of them all.

        Where they have no estimate, nodes are placed as if they had one with the standard error `widest`.
        """
        self.trial, self.members, self.truths, self._widest = trial, members, truths, widest
        self.arm = trial.arms[0]
        (self.group,) = self.arm.sampling.groups
        self.likelihood = self.group.likelihood
        self.planned = [look.sizes[0] for look in looks_of(trial)]
        self.sizes = np.array([sizes[self.group.size] for sizes in self.planned], float)
        """At each analysis: patients, exposure or the standard error."""

    @property
    def key(self) -> Hashable:
        """Equal in two designs if these groups have the same outcomes, and the same model of them."""
        return self.trial.reduced[0], _model_of(self.trial), tuple(self.members), self.truths

    def data(self, analysis: int, value: float) -> Values:
        """One outcome, as an analysis takes its data."""
        return {**self.planned[analysis], self.group.outcome: np.float64(value)}

    def sample(self, analyses: Array, values: Array) -> Sample:
        """The likelihood of each of some outcomes."""
        return self._sample(self.sizes[analyses], values)

    def _sample(self, sizes: Array, values: Array) -> Sample:
        data = {**self.arm.settings, self.group.outcome: values.astype(float), self.group.size: sizes}
        return Sample(self.likelihood, data, len(values))

    def counts(self, analysis: int, truths: TruthRange, before: float | None = None) -> GroupCounts:
        """Those at an analysis. With `before`, only those that can follow that count at the one before it."""
        seen = self.data(analysis - 1, before) if analysis and before is not None else None
        return GroupCounts(self.group, self.planned[analysis], truths, seen, self.arm.sampling.at)

    @cached_property
    def chances(self) -> list[Array]:
        """For each analysis: about the highest probability that any of the truths gives each count from 0."""
        truths = np.linspace(*self.truths, _TRUTHS_ACROSS)
        chances = []
        for analysis in range(len(self.sizes)):
            counts = self.counts(analysis, self.truths)
            highest = counts.masses(truths).max(0)
            # Between two of these truths, a count is no less likely than the less likely of the counts beside it.
            chances.append(np.minimum(np.maximum.accumulate(highest), np.maximum.accumulate(highest[::-1])[::-1]))
        return chances

    @cached_property
    def most_outcomes(self) -> int:
        """About how many counts one of these groups is likely to have, at all its analyses together."""
        counts = [self.across(analysis, 2).data[self.likelihood.outcome] for analysis in range(len(self.sizes))]
        return int(sum(np.ptp(each) + 1 for each in counts))

    def across(self, analysis: int, count: int, reach: float = _REACH) -> Sample:
        """The likelihoods of up to `count` outcomes, out to so many sds beyond the lowest truth and the highest."""
        outcomes = self.likelihood.outcomes
        size = self.sizes[analysis] if np.isfinite(self.sizes[analysis]) else np.float64(self._widest)
        values = {**self.planned[analysis], self.group.size: size, X: np.array(self.truths)}
        mean, sd = evaluate(outcomes.mean, values), np.sqrt(evaluate(outcomes.variance, values))
        low, high = np.min(mean - reach * sd), np.max(mean + reach * sd)
        if self.likelihood.is_normal:
            spread = np.linspace(low, high, count)
        else:
            high = min(high + reach, float(evaluate(outcomes.most, values)))
            spread = np.unique(np.round(np.linspace(max(low - reach, 0), high, count)))
        return self._sample(np.full(len(spread), size), spread)


def like_groups(trial: ProtocolTrial, ranges: Ranges) -> list[LikeGroups]:
    """Every group is a member of one of them, by its index."""
    groups = list(trial.substudies.values())
    ends = np.array([ranges[name][0] for name in trial.substudies])
    alike = sets_of([_model_of(group) for group in groups])
    size = trial.first.arms[0].sampling.groups[0].size
    sizes = [float(look.sizes[0][size]) for first, *_ in alike for look in looks_of(groups[first])]
    widest = max(filter(np.isfinite, sizes), default=1.0)
    return [
        LikeGroups(groups[members[0]], members, (float(ends[members].min()), float(ends[members].max())), widest)
        for members in alike
    ]
