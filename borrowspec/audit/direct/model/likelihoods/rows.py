"""The likelihood of a table of patients, as a sum over its rows of the declared log density."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import sympy as sp
from numpy.polynomial import legendre

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import (
    Values,
    cleaned,
    log_size_function,
    medians_of,
    shape_of,
    value_of,
)
from borrowspec.audit.direct.integration.panels import around, both_ways, legendre_series, nodes_of, place_in_panels
from borrowspec.audit.direct.integration.solvers import scanned_peaks
from borrowspec.audit.direct.integration.spans import LINE, Array, Peak, Points, Span
from borrowspec.audit.direct.model.likelihoods.observations import ArmLikelihood
from borrowspec.likelihoods.rows import PatientColumns

_TERMS_AT_ONCE = 100_000
_MANY_ROWS = 12
"""From so many on, it is quicker to read a likelihood from polynomials than to sum it at every point."""
_RUNGS = np.array([3.0, 7, 14, 28, 56])
"""Edges of the panels of those polynomials, in widths from the peak."""
_POLYNOMIAL_ERROR, _LEAST_FALL = 1e-8, 40
"""In the log: the error allowed at the peak, and how far it must have fallen where the panels end."""
_MOST_CELLS = 400
"""How many of the table's own values are looked at as places of a peak."""


class DataWithRows(dict[sp.Symbol, Array]):
    """An arm's totals, with the rows that they sum up. Patients who are alike share a row."""

    def __init__(self, totals: Values, table: PatientColumns, constants: Values) -> None:
        super().__init__(totals)

        def number(cell: float | sp.Expr) -> float:
            return float(value_of(cell, constants)) if isinstance(cell, sp.Expr) else cell

        cells = np.array([list(map(number, column)) for column in table.columns.values()], float)
        distinct, self.counts = np.unique(cells, axis=1, return_counts=True)
        self.columns = dict(zip(table.columns, distinct, strict=True))


class RowsLikelihood:
    """`settings` may be columns, and the likelihood then has a row for each of their values."""

    def __init__(self, density: sp.Expr, data: DataWithRows, settings: Values, scale: Span, effort: Effort) -> None:
        self.density, self.data, self.settings = density, data, settings
        self.scale, self.effort = scale, effort

    def _of_patients(self, patients: slice, dimensions: int) -> Callable[[Points], Array]:
        """The log densities of some rows, along a first axis that stands before so many others."""
        shape = (-1, *(1,) * dimensions)
        cells = {symbol: column[patients].reshape(shape) for symbol, column in self.data.columns.items()}
        return log_size_function(self.density, {**self.settings, **cells})

    def log_likelihood(self, points: Points) -> Array:
        counts = self.data.counts
        total = np.zeros(np.broadcast_shapes(np.shape(points.x), shape_of(self.settings)))
        self.effort.spend(total.size * len(counts))
        step = max(1, _TERMS_AT_ONCE // total.size)
        for start in range(0, len(counts), step):
            patients = slice(start, start + step)
            logs = self._of_patients(patients, total.ndim)(points)
            total += np.einsum("i,i...", counts[patients], np.broadcast_to(logs, (len(counts[patients]), *total.shape)))
        return cleaned(total)

    def _scan(self) -> Array:
        """Places on the working scale. A location may have a narrow peak at any value in the table."""
        reach = 30 if self.scale == LINE else 5
        places = np.sinh(np.linspace(-reach, reach, self.effort(401, 501)))
        cells = np.unique(np.concatenate(list(self.data.columns.values())))
        cells = cells[:: 1 + len(cells) // _MOST_CELLS]
        at_cells = self.scale.coordinate(Points(np.append(cells, (cells[1:] + cells[:-1]) / 2)))
        return np.union1d(places, at_cells[np.isfinite(at_cells)])

    @cached_property
    def peaks(self) -> list[Peak]:
        """On the working scale, at the median of the settings. A likelihood that only rises has a token one."""
        typical = RowsLikelihood(self.density, self.data, medians_of(self.settings), self.scale, self.effort)
        return scanned_peaks(lambda z: typical.log_likelihood(self.scale.at(z)), self._scan()) or [(0.0, 1.0)]


class _InterpolatedRows:
    """A likelihood with a row for each value of its settings, read from polynomials through its logs.

    A row that they do not follow, or that has not died out where they end, is summed as it is.
    """

    def __init__(self, rows: RowsLikelihood) -> None:
        self._scale, effort = rows.scale, rows.effort
        self._edges = around(rows.peaks[0], both_ways(effort(0.9, 1.0) * _RUNGS))
        order = effort(12, 14)
        z = nodes_of(self._edges, order)[0]
        logs = rows.log_likelihood(self._scale.at(z))
        self._series = legendre_series(logs.reshape(-1, order)).reshape(len(logs), -1, order)
        self._falls = np.diff(logs[:, [0, 1, -1, -2]])[:, [0, 2]] / np.abs(np.diff(z[[0, 1, -1, -2]]))[[0, 2]]
        """How steeply each row falls beyond the first edge, and beyond the last."""
        depths = logs.max(1, keepdims=True) - logs
        allowed = _POLYNOMIAL_ERROR * np.exp(np.minimum(depths.reshape(self._series.shape).min(-1) / 3, 12))
        is_followed = np.all(np.abs(self._series[..., -2:]).sum(-1) < allowed, 1)
        has_died_out = np.all((depths[:, [0, -1]] > _LEAST_FALL) & (self._falls > 0), 1)
        self._summed = np.flatnonzero(~(is_followed & has_died_out))
        settings = {symbol: value[self._summed] if np.ndim(value) else value for symbol, value in rows.settings.items()}
        self._rest = RowsLikelihood(rows.density, rows.data, settings, rows.scale, effort)

    def log_likelihood(self, points: Points) -> Array:
        rows = np.arange(len(self._series))[:, None]
        z = self._scale.coordinate(points) + np.zeros(rows.shape)
        panel, place = place_in_panels(self._edges, z)
        logs = legendre.legval(place, np.moveaxis(self._series, -1, 0)[:, rows, panel], tensor=False)
        logs -= self._falls[:, :1] * np.maximum(self._edges[0] - z, 0)
        logs -= self._falls[:, 1:] * np.maximum(z - self._edges[-1], 0)
        if len(self._summed):
            logs[self._summed] = self._rest.log_likelihood(self._scale.at(z[self._summed]))
        return cleaned(logs)


def likelihood_of_rows(
    density: sp.Expr, data: DataWithRows, settings: Values, scale: Span, effort: Effort
) -> ArmLikelihood:
    """From the density of one row. The `settings` may be columns."""
    rows = RowsLikelihood(density, data, settings, scale, effort)
    is_costly = bool(shape_of(settings)) and len(data.counts) >= _MANY_ROWS
    log_likelihood = _InterpolatedRows(rows).log_likelihood if is_costly else rows.log_likelihood
    return ArmLikelihood(log_likelihood, rows.peaks, holds_integral=True)
