"""Goes through the paths that the control's outcome can take from one analysis to the next.

Given a path, the arms are independent. Each is carried along it by itself, so the cost grows with the number of arms
and not with the number of their joint outcomes. As with two arms, what is carried is free of the truth: the share of
the trials with an outcome that took this path, or are still running on it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array

_UNLIKELY = 1e-12
"""An outcome with less probability than this is left out."""
_UNLIKELY_PATH = 1e-14
_MOST_PATHS = 6_000_000


def likely_part(masses: Array) -> slice:
    """From (truths, outcomes), the stretch of the outcomes that are likely under any of the truths."""
    (likely,) = np.nonzero(masses.max(0) > _UNLIKELY * masses.max())
    return slice(likely[0], likely[-1] + 1)


@dataclass(frozen=True)
class Walk:
    """One arm's outcomes or nodes at each analysis, under some truths."""

    masses: Sequence[Array]
    """As (truths, outcomes): probabilities, or for a treatment's estimate densities."""
    bridge: Callable[[int, slice, slice], Array]
    """At an analysis, as (outcomes at the one before, outcomes): the same of the earlier given the later."""

    @cached_property
    def likely(self) -> list[slice]:
        return list(map(likely_part, self.masses))

    def step(self, analysis: int) -> tuple[Array, Array]:
        """The bridge from the analysis before, and the masses, among the likely outcomes."""
        masses = self.masses[analysis][:, self.likely[analysis]]
        if not analysis:
            return np.ones((1, masses.shape[1])), masses
        return self.bridge(analysis, self.likely[analysis - 1], self.likely[analysis]), masses


@dataclass(frozen=True)
class Rules:
    """One analysis of a comparison, as tables (the arm's outcomes, the control's) that sum over a region."""

    succeeds: Array
    goes_on: Array | None
    """None at the final analysis."""


class ControlPaths:
    """Those that are likely under any of some truths, as a tree with a level for each analysis."""

    def __init__(self, walk: Walk) -> None:
        self.likely = walk.likely
        self.levels: list[tuple[Array, Array]] = []
        """For each path up to an analysis: the index of the path that it continues, and that of its last outcome."""
        self.masses: list[Array] = []
        """As (truths, paths), at each analysis."""
        shares, outcomes = np.ones(1), np.zeros(1, np.intp)
        for analysis in range(len(walk.masses)):
            bridge, masses = walk.step(analysis)
            if len(shares) * bridge.shape[1] > _MOST_PATHS:
                raise AccuracyError("the control's outcomes have too many paths through the looks to integrate over")
            continued = shares[:, None] * bridge[outcomes]
            earlier, outcomes = np.nonzero(continued * masses.max(0) > _UNLIKELY_PATH)
            shares = continued[earlier, outcomes]
            self.levels.append((earlier, outcomes))
            self.masses.append(shares * masses.take(outcomes, 1))

    def follow(self, arm: Walk, rules: Sequence[Rules]) -> tuple[Array, list[Array]]:
        """As (truths, paths): the arm's chance of success given a whole path, and of going on given one to a look."""
        running, success = np.ones((1, 1)), np.zeros((len(arm.masses[0]), 1))
        going_on = []
        for analysis, (earlier, outcomes) in enumerate(self.levels):
            here = (arm.likely[analysis], self.likely[analysis])
            bridge, masses = arm.step(analysis)
            succeeds, goes_on = rules[analysis].succeeds[here], rules[analysis].goes_on
            success = success.take(earlier, 1)
            if succeeds.any():
                cells = earlier * succeeds.shape[1] + outcomes
                for row, gains in enumerate(_successes(running, bridge, masses, succeeds)):
                    success[row] += gains.take(cells)
            if goes_on is not None:
                running = (running @ bridge)[earlier] * goes_on[here].T[outcomes]
                going_on.append(masses @ running.T)
        return success, going_on


def _successes(running: Array, bridge: Array, masses: Array, succeeds: Array) -> Iterator[Array]:
    """For each truth, as (paths so far, the control's next outcomes): the chance of arriving and succeeding."""
    if len(running) > 4 * max(bridge.shape):
        # The paths are many, so they are multiplied only once, and with the fewer outcomes of the earlier look.
        return (running @ (bridge @ (of_truth[:, None] * succeeds)) for of_truth in masses)
    arriving = running @ bridge
    return ((arriving * of_truth) @ succeeds for of_truth in masses)
