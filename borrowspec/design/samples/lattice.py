"""Even lattices of sample means and spreads, which carry the trials that are still running from look to look.

Means are in true sds. A table is (means, positions on the `SpreadAxis`), and holds the density of arriving with that
spread, given that mean. It is free of the true mean, since the sample mean is sufficient for that.

A smooth function that dies away on both sides is the sum of sinc functions through its values on an even lattice. A
region's weights are the integrals of those over it, so no rule reaches across a boundary.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import sici

from borrowspec.design.samples.sds import SpreadAxis, position_of, root_at
from borrowspec.expressions.arrays import Array
from borrowspec.search.intervals import Intervals

REACH = 6.8
"""In its own sds: how far a normal variable is followed."""
_MEAN_STEP, _SPREAD_STEP = 0.5, 0.33
"""Of the coarsest lattice: in sds of the narrowest integrand along the mean, and in units of position."""
_REFINEMENT = np.sqrt(2)


def normal_density(deviations: Array) -> Array:
    return np.asarray(np.exp(-(deviations**2) / 2) / np.sqrt(2 * np.pi))


@dataclass(frozen=True)
class RegionRows:
    """A region, by its intervals of the mean at the nodes of a rule that integrates over the spread."""

    positions: Array
    weights: Array
    intervals: Intervals

    def measured_from(self, origin: float, unit: float) -> "RegionRows":
        lower, upper = self.intervals
        return replace(self, intervals=((lower - origin) / unit, (upper - origin) / unit))


class SampleLattice:
    """For analyses of so many patients. Each `level` is finer than the last."""

    def __init__(self, sizes: Sequence[int], level: int) -> None:
        self.sizes = sizes
        self.axes = [SpreadAxis(n - 1) for n in sizes]
        self.bridge_sds = [np.sqrt(1 / n - 1 / later) for n, later in pairwise(sizes)]
        """Of each look's mean around that of the next analysis."""
        before, after = np.array([np.inf, *self.bridge_sds]), np.array([*self.bridge_sds, sizes[-1] ** -0.5])
        self.widths = (before**-2 + after**-2) ** -0.5
        """At each analysis: the sd of the narrowest normal density that an integrand along the mean is as smooth as."""
        self.mean_step = float(_MEAN_STEP * self.widths.min() / _REFINEMENT**level)
        self.spread_step = float(_SPREAD_STEP / _REFINEMENT**level)
        self.positions = [axis.nodes(self.spread_step) for axis in self.axes]

    @property
    def cells(self) -> float:
        """About how many numbers its transitions hold."""
        shifts = REACH * np.array(self.bridge_sds) / self.mean_step
        return float(shifts @ np.array([len(nodes) for nodes in self.positions[:-1]]) ** 2)

    def means(self, low: float, high: float) -> Array:
        """The nodes that serve the true means from `low` to `high`."""
        reach = REACH / np.sqrt(self.sizes[0])
        return np.arange(low - reach, high + reach + self.mean_step, self.mean_step)

    def first_arrivals(self, means: Array) -> Array:
        return np.tile(self.axes[0].density(self.positions[0]), (len(means), 1))

    def _shares(self, positions: Array, axis: SpreadAxis, power: float) -> Array:
        """On a new last axis: the weights that interpolate a function at each position from the axis's nodes.

        What is interpolated is the function times this power of the axis's density. A density takes the power -1/2 and
        a probability 1/2, so that both die away at the ends.
        """
        nodes = axis.nodes(self.spread_step)
        tilts = np.exp(power * (axis.log_density(nodes) - axis.log_density(positions)[..., None]))
        return np.asarray(np.sinc((positions[..., None] - nodes) / self.spread_step) * tilts)

    def _weights_below(self, ends: Array, means: Array) -> Array:
        """As (ends, means): the integral of each node's sinc function up to each end, in steps."""
        weights = np.repeat((ends > means[-1])[:, None], len(means), 1).astype(float)
        inside = (means[0] <= ends) & (ends <= means[-1])
        weights[inside] = 0.5 + sici(np.pi * (ends[inside, None] - means) / self.mean_step)[0] / np.pi
        return weights

    def weights(self, analysis: int, rows: RegionRows, means: Array) -> Array:
        """The table that integrates over a region."""
        along_means = np.zeros((len(rows.positions), len(means)))
        for lower, upper in zip(*(ends.T for ends in rows.intervals), strict=True):
            used = lower < upper
            along_means[used] += self._weights_below(upper[used], means) - self._weights_below(lower[used], means)
        along_spreads = rows.weights[:, None] * self._shares(rows.positions, self.axes[analysis], -0.5)
        return np.asarray(self.mean_step * along_means.T @ along_spreads)

    def _transition(self, look: int) -> tuple[Array, Array]:
        """The two things that add to the sum of squares after a look, as matrices from position to position.

        One is the move of the mean, with a matrix for each number of steps that it moves, times the density of that.
        The other is the spread of the new patients around their own mean.
        """
        sd = self.bridge_sds[look]
        moves = np.arange(0, REACH, self.mean_step / sd)
        after_move = SpreadAxis(self.sizes[look])
        between = after_move.nodes(self.spread_step)
        moved = position_of(np.hypot(moves[:, None], root_at(self.positions[look])))
        by_move = self._shares(moved, after_move, 0.5) * normal_density(moves)[:, None, None] / sd

        freedom = self.sizes[look + 1] - self.sizes[look] - 1
        if not freedom:
            return by_move, np.eye(len(between))
        axis, step = SpreadAxis(freedom), self.spread_step / 2
        added = np.zeros((len(between), len(self.positions[look + 1])))
        nodes = axis.nodes(step)
        for root, mass in zip(root_at(nodes), step * axis.density(nodes), strict=True):
            added += mass * self._shares(position_of(np.hypot(root, root_at(between))), self.axes[look + 1], 0.5)
        return by_move, added

    @cached_property
    def _transitions(self) -> list[tuple[Array, Array]]:
        return [self._transition(look) for look in range(len(self.bridge_sds))]

    def carried(self, look: int, masses: Array) -> Array:
        """The arrivals at the next analysis, from those at a look times the weights of the region that continues."""
        by_move, added = self._transitions[look]
        moved = masses @ by_move[0]
        for steps, matrix in enumerate(by_move[1:], 1):
            part = masses @ matrix
            moved[steps:] += part[:-steps]
            moved[:-steps] += part[steps:]
        return np.asarray(moved @ added / self.spread_step)
