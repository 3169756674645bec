"""The trials that arrive at each analysis of a design with counts, as a table of shares over its outcomes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.design.counts.bridge import CountBridge
from borrowspec.design.counts.space import CountSpace
from borrowspec.design.space import error_targets
from borrowspec.design.stages import Stage, carried, error_sums
from borrowspec.design.truths import Truths
from borrowspec.expressions.arrays import Array
from borrowspec.metrics import Statistic
from borrowspec.progress import steps


@dataclass(frozen=True)
class CountBranch:
    """The final analysis at one size."""

    space: CountSpace
    after: Array
    """The table of the last look's outcomes that lead to it."""


class CountStage(Stage):
    """Tables are over the outcomes of `space`."""

    def __init__(self, space: CountSpace, running: Array, succeeds: Array, ends: Array) -> None:
        """`running` is the share of the trials with each outcome that get here. The others are verdicts."""
        self.space = space
        self.running = running
        self.succeeds = succeeds
        self.ends = ends

    @property
    def _ending(self) -> Array:
        return np.asarray(self.running * self.ends)

    def _mass(self, chosen: Array, truths: Truths) -> Array:
        if not chosen.any():
            return np.zeros(len(truths))
        return self.space.average(self.running * chosen, truths)

    def success(self, truths: Truths) -> Array:
        return self._mass(self.succeeds, truths)

    @cached_property
    def _is_futile(self) -> Array:
        return np.asarray(self.space.met(self.space.look.futility) & ~self.succeeds & self.ends)

    def futility(self, truths: Truths) -> Array:
        return self._mass(self._is_futile, truths)

    def ended(self, truths: Truths) -> Array:
        return self._mass(self.ends, truths)

    def error_sums(self, truths: Truths) -> Array:
        ending = self._ending * self.space.posteriors.analysable
        if not ending.any():
            return np.zeros((2, len(truths)))
        estimates = np.where(ending > 0, self.space.estimates(truths, ending > 0), 0)
        ended, first, second = (self.space.average(ending * estimates**power, truths) for power in range(3))
        return error_sums(ended, first, second, error_targets(self.space.trial, truths))

    def covered(self, level: float, truths: Truths) -> Array:
        ending = self._ending
        return self.space.coverage(level, truths, ending) if ending.any() else np.zeros(len(truths))

    def sum_of(self, statistic: Statistic, truths: Truths) -> Array:
        ending = self._ending
        return self.space.mean_of(statistic, truths, ending) if ending.any() else np.zeros(len(truths))

    def unanalysable(self, truths: Truths) -> Array:
        return self._mass(self.ends & ~self.space.posteriors.analysable, truths)


Verdicts = Callable[[CountSpace], tuple[Array, Array]]
"""From an analysis to the tables of the outcomes that succeed there, and of those that stop a trial without success."""


def verdicts_of(obeys_futility: bool, space: CountSpace) -> tuple[Array, Array]:
    """The `Verdicts` of a design as it is planned."""
    return space.met(space.look.success), space.met(space.look.futility if obeys_futility else ())


def _running_at(later: CountSpace, earlier: CountSpace, going_on: Array) -> Array:
    """From the share of the trials with each earlier outcome that go on, to the share with each later one."""
    bridges = map(CountBridge, earlier.groups, later.groups)
    return carried(going_on, [bridge.backward() for bridge in bridges], later.posteriors.shape)


def count_stages(looks: Sequence[CountSpace], branches: Sequence[CountBranch], verdicts: Verdicts) -> list[Stage]:
    """One stage for each look, and then one for each branch."""
    stages: list[Stage] = []
    going_on = np.ones(looks[0].posteriors.shape)
    for index, space in enumerate(steps("Looks", looks)):
        running = _running_at(space, looks[index - 1], going_on) if index else going_on
        succeeds, stops = verdicts(space)
        stages.append(CountStage(space, running, succeeds, succeeds | stops))
        going_on = running * ~(succeeds | stops)
    for branch in branches:
        running = _running_at(branch.space, looks[-1], going_on * branch.after)
        all_end = np.broadcast_to(True, running.shape)
        stages.append(CountStage(branch.space, running, verdicts(branch.space)[0], all_end))
    return stages
