"""Nodes on fixed panels of the line, which integrate a smooth function over any part of them and interpolate it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.cumulative import TO_INTEGRAL, chebyshev_terms
from borrowspec.quadrature.logs import LARGEST_ERROR, Logs
from borrowspec.quadrature.panels import NODES, ORDER, TO_SERIES, WEIGHTS, gauge

_SHORTEST = 1e-12
"""A panel that is this short, relative to its position, has too few digits to be divided."""


@dataclass(frozen=True, eq=False)
class PanelGrid:
    """Panels in rising order, which need not touch. Values at its nodes are on the last axis, panel after panel."""

    lows: Array
    highs: Array

    @classmethod
    def even(cls, low: float, high: float, widest: float) -> "PanelGrid":
        """Equal panels from `low` to `high`, none longer than `widest`."""
        edges = np.linspace(low, high, max(int(np.ceil((high - low) / widest)), 1) + 1)
        return cls(edges[:-1], edges[1:])

    def __len__(self) -> int:
        """The number of nodes."""
        return ORDER * len(self.lows)

    def __getitem__(self, panels: Array) -> "PanelGrid":
        return PanelGrid(self.lows[panels], self.highs[panels])

    @property
    def edges(self) -> Array:
        return np.union1d(self.lows, self.highs)

    @cached_property
    def middles(self) -> Array:
        return np.asarray((self.lows + self.highs) / 2)

    @cached_property
    def halves(self) -> Array:
        """Half of each panel's length."""
        return np.asarray((self.highs - self.lows) / 2)

    @cached_property
    def nodes(self) -> Array:
        return np.asarray(self.middles[:, None] + self.halves[:, None] * NODES).ravel()

    @cached_property
    def weights(self) -> Array:
        return np.outer(self.halves, WEIGHTS).ravel()

    def _places(self, points: Array) -> tuple[Array, Array]:
        """For each point: the last panel that starts at or before it, and its position in that from -1 to 1."""
        panels = np.maximum(np.searchsorted(self.lows, points, "right") - 1, 0)
        return panels, ((points - self.middles[panels]) / self.halves[panels]).clip(-1, 1)

    def cut_at(self, points: Array) -> "PanelGrid":
        """With an edge at each of the points that lies inside a panel."""
        if not len(self) or not np.size(points):
            return self
        points = np.unique(points)
        panels, _ = self._places(points)
        inside = points[(self.lows[panels] < points) & (points < self.highs[panels])]
        return PanelGrid(np.union1d(self.lows, inside), np.union1d(self.highs, inside))

    def halved(self, panels: Array) -> "PanelGrid":
        return self.cut_at(self.middles[panels])

    def weights_below(self, points: Array) -> Array:
        """As (points, nodes): the weights that integrate the panels' polynomials up to each point."""
        return self.weights_within(np.full((len(points), 1), -np.inf), points[:, None])

    def weights_within(self, lower: Array, upper: Array) -> Array:
        """As (rows, nodes): the same over each row's intervals, whose ends are (rows, intervals)."""
        weights = np.zeros((len(lower), len(self.lows), ORDER))
        every_panel = np.arange(len(self.lows))
        for low, high in zip(lower.T, upper.T, strict=True):
            rows = np.flatnonzero((low < high) & (low < self.highs[-1]) & (high > self.lows[0]))
            if not len(rows):
                continue
            panels, places = self._places(np.array([low[rows], high[rows]]))
            # Each end's own panel counts up to that end.
            partial = np.where(places[..., None] == 1, WEIGHTS, 0.0)
            inside = np.abs(places) < 1
            partial[inside] = chebyshev_terms(places[inside]) @ TO_INTEGRAL.T
            partial *= self.halves[panels, None]
            is_between = np.zeros(weights.shape[:2], bool)
            is_between[rows] = (panels[0, :, None] <= every_panel) & (every_panel < panels[1, :, None])
            weights += is_between[..., None] * self.weights.reshape(-1, ORDER)
            weights[rows, panels[0]] -= partial[0]
            weights[rows, panels[1]] += partial[1]
        return weights.reshape(len(lower), len(self))

    def interpolate(self, values: Array, points: Array) -> Array:
        """From values (..., nodes) to those of the panels' polynomials at some points inside them."""
        panels, places = self._places(points)
        series = values.reshape(*values.shape[:-1], -1, ORDER) @ TO_SERIES
        return np.asarray(np.einsum("...pk,pk->...p", series[..., panels, :], legendre.legvander(places, ORDER - 1)))

    def turning_points(self, values: Array) -> Array:
        """Where the panels' polynomials through these values are level."""
        points = [np.zeros(0)]
        for middle, half, series in zip(self.middles, self.halves, values.reshape(-1, ORDER) @ TO_SERIES, strict=True):
            roots = legendre.legroots(legendre.legtrim(legendre.legder(series)))
            points.append(middle + half * roots.real[(roots.imag == 0) & (np.abs(roots.real) < 1)])
        return np.concatenate(points)

    def errors(self, values: Array, interpolating: bool) -> Array:
        """For each panel, from values (functions, nodes): the largest error of an integral, or of interpolation too."""
        _, errors, _ = gauge(values.reshape(-1, 1, ORDER), interpolating)
        return np.asarray(errors.reshape(-1, len(self.lows)).max(0) * self.halves)

    def log_integrals(self, logs: Logs, ends: Array) -> Logs:
        """From logs (functions, nodes) to the log of each one's integral, over the panels that start by its end."""
        counted = np.where(np.repeat(self.lows <= ends[:, None], ORDER, 1), logs.value, -np.inf)
        top = counted.max(1, keepdims=True)
        values = np.exp(counted - top)
        masses, errors, _ = gauge(values.reshape(-1, 1, ORDER), interpolating=False)
        errors += ((values * logs.error).reshape(-1, ORDER) * WEIGHTS).sum(1)
        # A running sum has the same digits however many empty panels follow.
        total, error = (np.cumsum(part.reshape(len(ends), -1) * self.halves, 1)[:, -1] for part in (masses, errors))
        return Logs(top[:, 0] + np.log(total), np.fmin(error / total, LARGEST_ERROR))

    def refined(self, function: Callable[[Array], Array], tolerance: float, interpolating: bool) -> "PanelGrid":
        """Halves each panel until the `errors` of a function of points are within the tolerance, or are no number."""
        grid = pending = self
        while len(pending):
            is_rough = pending.errors(function(pending.nodes), interpolating) > tolerance
            if not is_rough.any():
                break
            rough = pending[is_rough & (pending.halves > _SHORTEST * np.abs(pending.middles))]
            grid = grid.cut_at(rough.middles)
            pending = rough.cut_at(rough.middles)
        return grid
