"""A table of printed cells. `terminal.tables`, `report.tables` and `spreadsheet` render it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from borrowspec.presentation.numbers import MISSING, Number

Cells = list[tuple[str, str]]
"""A row, or a part of one: each cell after the title of its column."""


@dataclass(frozen=True)
class Table:
    """A cell is text, or a `Number` that still knows the value that it rounds."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    @classmethod
    def of(cls, rows: Iterable[Cells]) -> "Table":
        """From rows that have the same titles."""
        titled = list(rows)
        header = [title for title, _ in titled[0]] if titled else []
        return cls(header, [[cell for _, cell in row] for row in titled])

    @property
    def columns(self) -> list[list[str]]:
        return [[row[index] for row in self.rows] for index in range(len(self.header))]

    @property
    def numeric_columns(self) -> list[bool]:
        """For each column, whether most of what it holds is numbers. Those are set flush right."""
        return [_is_numeric(column) for column in self.columns]

    @property
    def has_dashes(self) -> bool:
        return any(MISSING in row for row in self.rows)

    def without_empty_columns(self) -> "Table":
        kept = [index for index, column in enumerate(self.columns) if set(column) - {"", MISSING}]
        return Table([self.header[index] for index in kept], [[row[index] for index in kept] for row in self.rows])


def _is_numeric(column: list[str]) -> bool:
    """Dashes count only in a column that has nothing else."""
    filled = [cell for cell in column if cell and cell is not MISSING] or [cell for cell in column if cell]
    return 2 * sum(isinstance(cell, Number) for cell in filled) > len(filled)


def yes_or_no(value: bool | None) -> str:
    if value is None:
        return MISSING
    return "yes" if value else "no"
