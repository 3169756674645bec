"""Goes through the paths that the control's outcome can take from one analysis to the next.

Given a path, the arms are independent. Each is carried along it by itself, so the cost grows with the number of arms
and not with the number of their joint outcomes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from borrowspec.expressions.arrays import Array

UNLIKELY = 1e-15
"""An outcome or a path with less probability than this is left out."""


@dataclass(frozen=True)
class Walk:
    """How one arm's outcome moves under one truth, among its likely outcomes or nodes at each analysis."""

    likely: Sequence[slice]
    steps: Sequence[Array]
    """As (outcomes before, outcomes): probabilities, or for a treatment's estimate densities. The first has one row."""


@dataclass(frozen=True)
class Rules:
    """One analysis of a comparison, as tables (the arm's outcomes, the control's) that sum over a region."""

    succeeds: Array
    goes_on: Array | None
    """None at the final analysis."""


def likely_part(masses: Array) -> slice:
    (likely,) = np.nonzero(masses > UNLIKELY)
    return slice(likely[0], likely[-1] + 1)


class ControlPaths:
    """The likely paths under one truth, as a tree with a level for each analysis."""

    def __init__(self, walk: Walk) -> None:
        self.likely = walk.likely
        self.levels: list[tuple[Array, Array]] = []
        """For each path up to an analysis: the index of the path that it continues, and that of its last outcome."""
        self.masses: list[Array] = []
        masses, outcomes = np.ones(1), np.zeros(1, np.intp)
        for step in walk.steps:
            continued = masses[:, None] * step[outcomes]
            earlier, outcomes = np.nonzero(continued > UNLIKELY)
            masses = continued[earlier, outcomes]
            self.levels.append((earlier, outcomes))
            self.masses.append(masses)

    def follow(self, arm: Walk, rules: Sequence[Rules]) -> tuple[Array, list[Array]]:
        """Given each whole path, the chance that the arm succeeds; and given each up to a look, that it goes on."""
        running, success = np.ones((1, 1)), np.zeros(1)
        going_on = []
        for index, (earlier, outcomes) in enumerate(self.levels):
            here = (arm.likely[index], self.likely[index])
            step, succeeds, goes_on = arm.steps[index], rules[index].succeeds[here], rules[index].goes_on
            success = success[earlier] + np.linalg.multi_dot([running, step, succeeds.astype(float)])[earlier, outcomes]
            if goes_on is not None:
                running = (running @ step)[earlier] * goes_on[here].T[outcomes]
                going_on.append(running.sum(1))
        return success, going_on
