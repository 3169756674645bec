"""The likelihood of a table of patients, as a sum over its rows of the declared log density."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import (
    Values,
    cleaned,
    log_size_function,
    medians_of,
    shape_of,
    value_of,
)
from borrowspec.audit.direct.integration.solvers import scanned_peaks
from borrowspec.audit.direct.integration.spans import LINE, Array, Peak, Points, Span
from borrowspec.likelihoods.rows import PatientColumns

_TERMS_AT_ONCE = 100_000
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
