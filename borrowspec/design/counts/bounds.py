"""Bounds on the type I error of every design that lies between two near ones, for counts.

An outcome meets a criterion between them only if it does in one of them, and surely if it does in both.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from borrowspec.design.counts.space import CountSpace
from borrowspec.design.counts.stages import CountBranch, CountStage, count_stages
from borrowspec.design.stages import Stage
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import LookCriterion

Analyses = tuple[Sequence[CountSpace], Sequence[CountBranch]]
"""A design's looks and its branches."""


def _resized(met: Array, shape: tuple[int, ...]) -> Array:
    """A table of verdicts, cut to the shape or filled up to it with the verdict on the highest count."""
    indices = [np.minimum(np.arange(new), old - 1) for new, old in zip(shape, met.shape, strict=True)]
    return met[np.ix_(*indices)]


def _met(
    space: CountSpace,
    other: CountSpace,
    criteria: Sequence[LookCriterion],
    others: Sequence[LookCriterion],
    in_either: bool,
) -> Array:
    """The outcomes that meet each criterion of a list in either design, or else in both."""
    combine = np.logical_or if in_either else np.logical_and
    met = np.full(space.posteriors.shape, bool(criteria))
    for criterion, other_criterion in zip(criteria, others, strict=True):
        met &= combine(space.met([criterion]), _resized(other.met([other_criterion]), met.shape))
    return met


class BoundingDesign:
    """The design that succeeds most often, or least often, of all that lie between two.

    It has the first one's sizes. Both must have as many looks.
    """

    def __init__(self, first: Analyses, second: Analyses, upper: bool) -> None:
        self.looks, self.branches = first
        other_looks, other_branches = second
        self.upper = upper
        self.partners = dict(zip(self.looks, other_looks, strict=True))
        self.agreed = np.zeros(self.branches[0].after.shape, bool)
        """The table of the last look's outcomes that lead to the same final size in both."""
        for branch in self.branches:
            same_size = [other for other in other_branches if other.space.look.sizes == branch.space.look.sizes]
            if len(self.branches) == len(other_branches) == 1:
                same_size = list(other_branches)
            self.partners[branch.space] = same_size[0].space if same_size else branch.space
            if same_size:
                self.agreed |= branch.after & _resized(same_size[0].after, self.agreed.shape)

    def verdicts(self, obeys_futility: bool, space: CountSpace) -> tuple[Array, Array]:
        other = self.partners[space]
        succeeds = _met(space, other, space.look.success, other.look.success, self.upper)
        stops = np.zeros(succeeds.shape, bool)
        if obeys_futility:
            stops = _met(space, other, space.look.futility, other.look.futility, not self.upper)
        if not self.looks or space is not self.looks[-1]:
            return succeeds, stops
        # Where the final sizes differ, anything may follow.
        if self.upper:
            return succeeds | (~self.agreed & ~stops), stops
        return succeeds, stops | ~self.agreed

    def stages(self, obeys_futility: bool) -> list[Stage]:
        if self.looks:
            return count_stages(self.looks, self.branches, partial(self.verdicts, obeys_futility))
        space = self.branches[0].space
        succeeds, _ = self.verdicts(False, space)
        return [CountStage(space, np.array(True), succeeds, np.array(True))]
