"""A group's prior given the hyperparameters at each node, as masses on one grid of the parameter.

Given the hyperparameters, a prior can be far narrower than their nodes are apart, and a tail probability would then
jump from node to node. But the posterior, which averages over them, is smooth. So each narrow prior is passed through
a filter that keeps every frequency that the parameter's lattice can show, and with those the whole posterior.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev, legendre

from borrowspec.design.simulated.nodes import NodeMasses
from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.knots import knots_of
from borrowspec.quadrature.lattice import Axis
from borrowspec.quadrature.panels import ORDER, TO_SERIES
from borrowspec.quadrature.piecewise import PanelGrid

_WINDOW, _REACH = 4.0, 36
"""In steps: the sd of the normal curve that makes the filter local, and how far it is followed."""
_NARROW = 1.5
"""In steps: a prior of less width is filtered."""
_STEPS_IN_PANEL, _STEPS_IN_FINE_PANEL = 14, 4
_LONGEST_PANEL = 1.4
"""In the lattice's even variable, at a stretch of 1."""
_LOCAL_STEP, _LOCAL_REACH = 0.13, 8.0
"""Of a narrow prior's own rule, in t where v = centre + 3 width sinh(t)."""
_NEGLIGIBLE = 1e-15
_FAINTEST = -300.0
"""The least log density. Far smaller ones underflow, which is slow."""


def _filter(distances: Array) -> Array:
    return np.asarray(np.sinc(distances) * np.exp(-0.5 * (distances / _WINDOW) ** 2))


_OFFSETS, _FRACTIONS = np.arange(-_REACH, _REACH + 1), chebyshev.chebpts1(18)
_TAPS = chebyshev.chebfit(_FRACTIONS, _filter(_OFFSETS - _FRACTIONS[:, None] / 2), len(_FRACTIONS) - 1)
"""As (terms, offsets): the filter around a point of the lattice, as a series in twice a node's distance from it."""


class KernelGrid:
    """Its points are the nodes of `grid`, and then the `atoms`. The first two of those hold all beyond its ends."""

    def __init__(self, axis: Axis, stretch: float, depth: float, priors: Sequence[tuple[Density, bool]]) -> None:
        """Each of the `priors` comes with whether it is fixed, so that no continuous hyperparameter shapes it."""
        self.axis, self.stretch = axis, stretch
        fixed = [density for density, is_fixed in priors if is_fixed]
        bounds = [end for density, _ in priors for end in density.working_ends if np.size(end) == 1]
        last = len(axis) - 1
        count = int(np.ceil(last / min(_STEPS_IN_PANEL, _LONGEST_PANEL * stretch / axis.step)))
        edges = axis.point(np.linspace(0, last, count + 1))
        grid = PanelGrid(edges[:-1], edges[1:]).cut_at(np.ravel(bounds))
        for density in (each for each in fixed if isinstance(each, Continuous)):
            grid = self._resolving(grid, density, depth)
        self.grid = grid
        atoms = np.unique(np.concatenate([np.zeros(0), *(density.atoms[0].ravel() for density in fixed)]))
        self.atoms = np.append(edges[[0, -1]], atoms)
        self.points = np.append(grid.nodes, self.atoms)
        self._fine = grid.cut_at(axis.points[::_STEPS_IN_FINE_PANEL])

    @staticmethod
    def _resolving(grid: PanelGrid, density: Continuous, depth: float) -> PanelGrid:
        centre, width = density.hints.centre[0], density.hints.width[0]
        holding = np.searchsorted(grid.highs[:-1], centre)
        around = centre + width * np.array([-6, 6]) if 10 * width < grid.halves[holding] else []
        grid = grid.cut_at(np.append(knots_of(density), around))

        def heights(z: Array) -> Array:
            return np.exp(density.log_density(np.zeros(1, np.intp), z[:, None]).value).T

        return grid.refined(heights, np.exp(-depth), interpolating=True)

    def holding(self, masses: Array) -> NodeMasses:
        """The distributions that have these masses (rows, points). Their errors are found by comparing tables."""
        return NodeMasses(self.grid, self.atoms, masses, beyond=np.zeros((1, 2)), error=np.zeros(1))

    @cached_property
    def _coarsening(self) -> tuple[Array, Array]:
        """The grid's polynomials as (fine panels, nodes, polynomials); and the first fine panel in each of its own."""
        panels = np.searchsorted(self.grid.lows, self._fine.middles) - 1
        places = (self._fine.nodes.reshape(-1, ORDER) - self.grid.middles[panels, None]) / self.grid.halves[
            panels, None
        ]
        return legendre.legvander(places, ORDER - 1) @ TO_SERIES.T, np.flatnonzero(np.diff(panels, prepend=-1))

    def _on_grid(self, fine: Array) -> Array:
        """From masses (rows, fine nodes) to those at the grid's that give any of its polynomials the same mean."""
        polynomials, starts = self._coarsening
        by_panel = fine.reshape(len(fine), -1, ORDER).swapaxes(0, 1) @ polynomials
        return np.hstack([panels.sum(0) for panels in np.split(by_panel, starts[1:])])

    @cached_property
    def _from_lattice(self) -> Array:
        """The same from masses on the lattice, which goes on for `_REACH` steps beyond each end."""
        z = self._fine.nodes
        places = np.arange(-_REACH, len(self.axis) + _REACH)
        return self._on_grid(
            _filter(self.axis.place(z) - places[:, None]) * (self._fine.weights / self.axis.spacing(z))
        )

    def _filtered(self, density: Continuous, rows: Array) -> Array:
        """As (rows, the grid's nodes), from a rule around each row's own peak."""
        step = _LOCAL_STEP * min(self.stretch, 1.5)
        t = np.arange(-_LOCAL_REACH, _LOCAL_REACH, step)
        hints = density.transformed_hints.sized(density.size)[rows]
        # A float cannot hold the shape of a still narrower peak, which is as good as a point.
        is_point = hints.width < 1e-6 * self.axis.step * self.axis.width + 1e-9 * np.abs(hints.centre)
        v = hints.centre[:, None] + 3 * hints.width[:, None] * np.sinh(t)
        masses = np.exp(density.transformed_log_density(rows[:, None], v).value) * np.cosh(t)
        masses[is_point] = np.abs(t) == np.abs(t).min()
        masses /= masses.sum(1, keepdims=True)
        places = self.axis.place(np.broadcast_to(density.transform.working(rows[:, None], v), v.shape))
        length = len(self.axis) + 2 * _REACH
        own, column = np.nonzero((masses > _NEGLIGIBLE) & (places > -_REACH) & (places < len(self.axis) + _REACH))
        nearest = np.round(places[own, column])
        moments = masses[own, column, None] * chebyshev.chebvander(2 * (places[own, column] - nearest), len(_TAPS) - 1)
        # A narrow prior has many nodes around one point of the lattice, and those are spread together.
        starts = np.flatnonzero((np.diff(own, prepend=-1) != 0) | (np.diff(nearest, prepend=np.inf) != 0))
        own, nearby = own[starts], nearest[starts, None].astype(np.intp) + _OFFSETS
        spread = np.add.reduceat(moments, starts) @ _TAPS
        spread[(nearby < -_REACH) | (nearby >= length - _REACH)] = 0
        cells = own[:, None] * length + np.clip(nearby + _REACH, 0, length - 1)
        on_lattice = np.bincount(cells.ravel(), spread.ravel(), len(rows) * length).reshape(-1, length)
        return np.asarray(on_lattice @ self._from_lattice)

    def _below(self, density: Continuous, rows: Array, missing: Array) -> Array:
        """The part of the mass off the grid that lies below it. The filter blurs only the end nearer to the centre."""
        low, high = self.atoms[:2]
        if np.all(density.working_ends[0] >= low):
            return np.zeros(len(rows))
        if np.all(density.working_ends[1] <= high):
            return missing
        below = density.tail(rows, np.full(len(rows), low)).value
        above = density.tail(rows, np.full(len(rows), high), upper=True).value
        return np.where(density.hints.sized(density.size).centre[rows] < self.axis.centre, missing - above, below)

    def _continuous(self, density: Continuous, rows: Array, is_fixed: bool) -> Array:
        hints = density.hints.sized(density.size)[rows]
        is_narrow = (hints.width < _NARROW * self.axis.spacing(hints.centre)) & (not is_fixed)
        masses = np.zeros((len(rows), len(self.points)))
        if is_narrow.any():
            masses[is_narrow, : len(self.grid)] = self._filtered(density, rows[is_narrow])
        if not is_narrow.all():
            logs = density.log_density(rows[~is_narrow, None], self._fine.nodes[None]).value
            masses[~is_narrow, : len(self.grid)] = self._on_grid(
                np.exp(np.maximum(logs, _FAINTEST)) * self._fine.weights
            )
        missing = 1 - masses.sum(1)
        below = self._below(density, rows, missing)
        masses[:, len(self.grid)], masses[:, len(self.grid) + 1] = below, missing - below
        return masses

    def masses(self, density: Density, rows: Array, is_fixed: bool) -> Array:
        """As (rows, points), or one row if the density has only that. Some are negative."""
        rows = density.batch_rows(rows)
        if not isinstance(density, Continuous):
            positions, masses = (part[rows] for part in density.atoms)
            at_atoms = (masses[..., None] * (positions[..., None] == self.atoms[2:])).sum(1)
            return np.pad(at_atoms, ((0, 0), (len(self.grid) + 2, 0)))
        masses = self._continuous(density, rows, is_fixed)
        # Numbers near the smallest float slow every product down.
        return np.where(np.abs(masses) < 1e-100, 0, masses)
