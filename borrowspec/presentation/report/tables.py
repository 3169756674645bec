"""A table in a document: as Markdown for the page, and as CSV for a second programmer."""

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from numbers import Integral, Real

import numpy as np

from borrowspec.presentation.numbers import Numbers, given
from borrowspec.presentation.report.markup import Markup, escape, plain
from borrowspec.presentation.tables.spreadsheet import as_csv
from borrowspec.presentation.tables.table import Table, yes_or_no

_WORDS_IN_A_NAME = 5
_LONGEST_NAME = 60


def _cell(value: object, numbers: Numbers) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return numbers.num(None)
    if isinstance(value, bool | np.bool_):
        return yes_or_no(bool(value))
    if isinstance(value, Integral):
        return given(int(value))
    if isinstance(value, Real):
        return numbers.num(float(value))
    return str(value)


def table_of_values(header: Sequence[object], rows: Iterable[Sequence[object]], numbers: Numbers) -> Table:
    """From what a template gives, which may hold numbers that are not yet rounded."""
    titles = [_cell(title, numbers) for title in header]
    return Table(titles, [[_cell(value, numbers) for value in row] for row in rows])


def _bars_escaped(part: re.Match[str]) -> str:
    is_code = part[1] is not None
    return part[0].replace("|", r"\|") if is_code else part[0]


def _line(cells: Iterable[str]) -> str:
    """A row on one line. A bar would end a cell even inside code, where `escape` leaves it."""
    escaped = [re.sub(r"\\.|(`+).*?\1", _bars_escaped, escape(cell)) for cell in cells]
    return "| " + " | ".join(cell.replace("\n", " ").strip() for cell in escaped) + " |"


def as_markdown(table: Table) -> str:
    rule = "|" + "|".join("--:" if is_numeric else ":--" for is_numeric in table.numeric_columns) + "|"
    return "\n".join([_line(table.header), rule, *map(_line, table.rows)])


def csv_file(table: Table, caption: str, number: int, resolved: Callable[[str], str]) -> tuple[str, bytes]:
    """The name and the content of a table's file. `resolved` puts words in place of references."""

    def unmarked(cell: str) -> object:
        if isinstance(cell, Markup) and re.fullmatch(r"\$-?\d+(\.\d+)?\$", cell):
            return Decimal(cell.strip("$"))
        return resolved(plain(cell))

    without_math = re.sub(r"\$.*?\$", "", resolved(plain(caption)))
    words = re.findall("[a-z0-9]+", without_math.lower())[:_WORDS_IN_A_NAME]
    stem = "-".join([f"table-{number:02}", *words])[:_LONGEST_NAME]
    return f"{stem}.csv", as_csv(table, unmarked)
