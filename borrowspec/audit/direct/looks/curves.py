"""A costly function of an estimate, read from polynomials on panels that are halved until those follow it."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.panels import legendre_series, nodes_between
from borrowspec.audit.direct.integration.spans import Array

_MOST_HALVINGS = 7
_WORK_OF_READING = 2000


def nodes_with_ends(lows: Array, highs: Array, order: int) -> tuple[Array, Array]:
    """For each panel, a row of its lower end, its nodes and its upper end; and a row of the nodes' weights."""
    nodes, weights = nodes_between(lows, highs, order)
    return np.column_stack([lows, nodes, highs]), weights


def misfits(values: Array) -> Array:
    """For each row of values at `nodes_with_ends`: by how much the polynomial through the nodes misses the ends.

    That shows a corner too, even one that lies beyond the outermost node.
    """
    at_ends = legendre.legval(np.array([-1.0, 1.0]), legendre_series(values[:, 1:-1]).T)
    return np.abs(at_ends - values[:, [0, -1]]).max(1)


class PiecewiseCurve:
    """A function of an estimate. A panel is tabulated when it is first read, and its place depends on no truth."""

    def __init__(self, function: Callable[[float], float], se: float, tolerance: float, effort: Effort) -> None:
        """`se` is that of the estimate, and `tolerance` is the misfit that a panel may have."""
        self._function = cache(function)
        self._width = effort(9.0, 11.0) * se
        self._tolerance = tolerance
        self._effort = effort
        self._series = cache(self._series_on)

    def _series_on(self, low: float, high: float) -> Array | None:
        """The polynomial's Legendre coefficients, or None if it does not follow the function."""
        points, _ = nodes_with_ends(np.array([low]), np.array([high]), self._effort(9, 11))
        values = np.array([[self._function(point) for point in points[0].tolist()]])
        if np.all(values == values[0, 0]):
            return values[0, :1]
        if not misfits(values)[0] <= self._tolerance:
            return None
        return legendre_series(values[:, 1:-1])[0]

    def _on_panel(self, x: Array, low: float, high: float, halvings: int) -> Array:
        if not len(x):
            return x
        series = self._series(low, high)
        if series is not None and len(series) == 1:
            # This may be infinite.
            return np.full(len(x), series[0])
        if series is not None:
            return legendre.legval(2 * (x - low) / (high - low) - 1, series)
        if halvings == _MOST_HALVINGS:
            return np.array([self._function(point) for point in x.tolist()])
        middle = (low + high) / 2
        values, is_left = np.empty(len(x)), x < middle
        values[is_left] = self._on_panel(x[is_left], low, middle, halvings + 1)
        values[~is_left] = self._on_panel(x[~is_left], middle, high, halvings + 1)
        return values

    def __call__(self, x: Array) -> Array:
        self._effort.spend(_WORK_OF_READING)
        values, panels = np.empty(len(x)), np.floor(x / self._width)
        for panel in np.unique(panels).tolist():
            is_inside = panels == panel
            values[is_inside] = self._on_panel(x[is_inside], panel * self._width, (panel + 1) * self._width, 0)
        return values
