"""Data that no total sums up: a row for each patient, with the density of one row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.errors import Location
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.symbols import datum, named

_PREFIX = "data.row."
_ROUNDING = 1e-12

ROWS = datum("patients")
"""In an arm's data, it stands for their `PatientColumns`. One table serves every row of a batch."""


def column_symbol(name: str) -> sp.Symbol:
    """What stands for one patient's value in the column of this name."""
    return named(_PREFIX + name)


def column_name(symbol: sp.Symbol) -> str | None:
    """The name that `column_symbol` was given; None for any other symbol."""
    name = str(symbol.name)
    return name.removeprefix(_PREFIX) if name.startswith(_PREFIX) else None


@dataclass(frozen=True)
class RowDensity:
    """The density of one patient's row. Rows are independent, given the parameter and the settings."""

    columns: tuple[str, ...]
    density: sp.Expr
    """In X, the settings, and the `column_symbol` of each column."""
    planned: Mapping[sp.Symbol, sp.Symbol] = field(default_factory=dict, compare=False)
    """For the symbol of a column, the setting that plans its value. Totals take every row to have that value."""
    assumptions: str = ""
    """The derivation's sentences about one row, with {} for each column."""

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(map(column_symbol, self.columns))

    def are_as_planned(self, data: Values) -> bool:
        """Whether every row of an arm's data has the values that its settings plan."""
        columns = data[ROWS].distinct.values
        return all(
            np.allclose(columns[column], data[setting], _ROUNDING, 0) for column, setting in self.planned.items()
        )


@dataclass(frozen=True, eq=False)
class PatientColumns:
    """The rows of one arm, by column."""

    columns: Mapping[sp.Symbol, tuple[float | sp.Expr, ...]]
    """Under each `column_symbol`, every patient's number, or a formula in the constants."""
    places: tuple[Location, ...]
    """Where each row stands."""

    @cached_property
    def formulas(self) -> set[sp.Expr]:
        """The values that are no plain numbers."""
        return {value for column in self.columns.values() for value in column if isinstance(value, sp.Expr)}

    def at(self, value: Callable[[sp.Expr], float]) -> "PatientColumns":
        """With its `value` in place of each formula."""
        if not self.formulas:
            return self
        numbers = {formula: value(formula) for formula in self.formulas}
        columns = {symbol: tuple(numbers.get(x, x) for x in column) for symbol, column in self.columns.items()}
        return replace(self, columns=columns)

    @cached_property
    def distinct(self) -> "DistinctRows":
        """Of a table without formulas."""
        table = np.array(list(self.columns.values()), float).T
        rows, first, counts = np.unique(table, axis=0, return_index=True, return_counts=True)
        values = dict(zip(self.columns, np.ascontiguousarray(rows.T), strict=True))
        return DistinctRows(values, counts.astype(float), first)


@dataclass(frozen=True)
class DistinctRows:
    """Each row of a table once."""

    values: Values
    counts: Array
    """How many patients have it."""
    first: Array
    """The position in the table of the first who does."""
