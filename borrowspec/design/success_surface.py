"""What the probability of success at one truth says of another, where it can only rise with the benefit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from borrowspec.design.counts.boundary import bounds_of
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.truths import Truths, trial_groups
from borrowspec.expressions.arrays import Array
from borrowspec.inference.looks import Look
from borrowspec.search.ordering import is_ordered

_FIRST_REACH, _WIDENING = 12, 4
"""A remote truth is first replaced by one so many standard errors from the rule's bound, and then so much further."""
_SATURATED = 2e-9
"""A probability this near 0 or 1 stands for those of all the truths beyond."""

Tally = Callable[[RepeatedTrials], Array]
"""The probability of success, with futility obeyed or not."""


def direction_of(looks: Sequence[Look]) -> int:
    """1 if every rule that bears on success favours higher values of the parameter, -1 if lower, and otherwise 0."""
    directions = {criterion.direction for look in looks for criterion in look.success}
    directions |= {-criterion.direction for look in looks[:-1] for criterion in look.futility}
    return directions.pop() if len(directions) == 1 else 0


class SuccessSurface:
    """A design's probability of success at any possible truth, also beyond the ranges that it was made for."""

    def __init__(self, design: TrialDesign, tally: Tally) -> None:
        self.design = design
        self.trial = design.trial
        self.tally = tally

    @cached_property
    def _slopes(self) -> Array:
        """For each group: 1 if a higher truth can only make success likelier, -1 if a lower can, and otherwise 0."""
        trial = self.trial
        slopes = np.zeros(len(trial_groups(trial)))
        direction = direction_of(self.design.looks)
        if not any(look.resize for look in trial.analysis.looks):
            for index, (arm, sign) in enumerate(zip(trial.arms, (1, -1), strict=False)):
                if is_ordered(arm):
                    slopes[index] = sign * direction
        return slopes

    def _doubt(self, success: Array, groups: Sequence[Array] | Array, used: Array) -> Array:
        """How far the probability at each truth can be from `success`, which is that at the truth `used` for it."""
        moves = np.subtract(groups, used)
        has_moved = moves != 0
        if not has_moved.any():
            return np.zeros(len(success))
        gains = self._slopes[:, None] * np.sign(moves)
        is_better, is_worse = ((gains == sign).sum(0) == has_moved.sum(0) for sign in (1, -1))
        return np.select([~has_moved.any(0), is_better, is_worse], [0.0, 1 - success, success], 1.0)

    def _within_ranges(self, groups: Sequence[Array]) -> Array:
        """As (groups, truths): the nearest truths that the design covers."""
        return np.array([np.clip(values, *ends) for values, ends in zip(groups, self.design.ranges, strict=False)])

    def _chance(self, truths: Truths) -> Array:
        """At truths that the design covers."""
        return self.tally(RepeatedTrials(self.design, truths))

    def _at(self, truths: Truths, used: Array) -> Array:
        """The probability at the groups' values `used`, worked out once for the truths that then agree."""
        if np.array_equal(used, truths.groups):
            return self._chance(truths)
        columns = np.vstack([used, *truths.nuisance.values()])
        _, first, inverse = np.unique(columns, return_index=True, return_inverse=True, axis=1)
        return np.asarray(self._chance(replace(truths[first], groups=tuple(used[:, first])))[inverse])

    def _of_estimates(self, truths: Truths, first_look: EstimateSpace) -> tuple[Array, Array]:
        """A truth that is remote from the rule takes the probability of a nearer one, if that is already 0 or 1."""
        covered = self._within_ranges(truths.groups)
        centres = bounds_of(self.trial, self.design.final.look)[0] + covered[1:].sum(0)
        reach = _FIRST_REACH * np.linalg.norm([group.se for group in first_look.groups if not group.is_empty])
        success, used = np.zeros(len(truths)), covered.copy()
        is_open = np.ones(len(truths), bool)
        while is_open.any():
            nearer = np.clip(np.clip(covered[0], centres - reach, centres + reach), *self.design.ranges[0])
            used[0, is_open] = nearer[is_open]
            success[is_open] = self._at(truths[is_open], used[:, is_open])
            is_open = self._doubt(success, covered, used) > _SATURATED
            reach *= _WIDENING
        return success, self._doubt(success, truths.groups, used)

    def __call__(self, truths: Truths) -> tuple[Array, Array]:
        """The probability at each truth, and how much may be wrong with it for having been taken from another."""
        first_look = self.design.spaces[0]
        if isinstance(first_look, EstimateSpace) and not first_look.treatment.is_empty and self._slopes[0]:
            return self._of_estimates(truths, first_look)
        covered = self._within_ranges(truths.groups)
        success = self._at(truths, covered)
        return success, self._doubt(success, truths.groups, covered)
