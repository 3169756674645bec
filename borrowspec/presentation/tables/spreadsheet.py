"""A table as CSV, with every digit of its numbers."""

import csv
import io
from collections.abc import Callable

from borrowspec.presentation.numbers import Number
from borrowspec.presentation.tables.table import Table


def _inert(field: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(field, str) and field.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{field}"
    return field


def _fields(title: str, cells: list[str], unmarked: Callable[[str], object]) -> list[list[object]]:
    """One column of the file, with its title first; or two, for the ends of intervals."""
    values = [cell.value if isinstance(cell, Number) else unmarked(cell) for cell in cells]
    name = unmarked(title)
    if not any(isinstance(value, tuple) for value in values):
        return [[name, *values]]
    ends = [value if isinstance(value, tuple) else (value, None) for value in values]
    return [[f"{name}, lower", *(lower for lower, _ in ends)], [f"{name}, upper", *(upper for _, upper in ends)]]


def as_csv(table: Table, unmarked: Callable[[str], object] = str) -> bytes:
    """`unmarked` gives the field for a cell of text. The byte order mark makes Excel read the file as UTF-8."""
    columns = []
    for title, cells in zip(table.header, table.columns, strict=True):
        columns += _fields(title, cells, unmarked)
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in zip(*columns, strict=True))
    return text.getvalue().encode("utf-8-sig")
