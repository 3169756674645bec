"""A table of the report: rounded for the page, and with all its digits for a second programmer."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real

import numpy as np

from borrowspec.output import csv_bytes
from borrowspec.presentation.numbers import MISSING, Number, Numbers, given
from borrowspec.presentation.report.markup import Markup, escape, plain


def _cell(value: object, numbers: Numbers) -> str:
    if value is None:
        return MISSING
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return given(int(value))
    if isinstance(value, Real):
        return numbers.num(float(value))
    return value if isinstance(value, str) else str(value)


def _in_cell(cell: str) -> str:
    """On one line, and with the bars inside code escaped too."""
    text = re.sub(r"\\.|(`+).*?\1", lambda part: part[0].replace("|", r"\|") if part[1] else part[0], escape(cell))
    return text.replace("\n", " ").strip()


def _is_interval(cell: str) -> bool:
    return isinstance(cell, Number) and isinstance(cell.value, tuple)


@dataclass(frozen=True)
class Table:
    caption: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, caption: str, header: Sequence[object], rows: Iterable[Sequence[object]], numbers: Numbers) -> "Table":
        titles, *body = (tuple(_cell(value, numbers) for value in row) for row in (header, *rows))
        if any(len(row) != len(titles) for row in body):
            raise ValueError(f"each row of the table '{plain(caption)}' needs {len(titles)} cells, as its header has")
        return cls(caption, titles, tuple(body))

    @property
    def columns(self) -> list[tuple[str, ...]]:
        return list(zip(*self.rows, strict=True))

    def markup(self) -> str:
        def line(cells: Iterable[str]) -> str:
            return "| " + " | ".join(map(_in_cell, cells)) + " |"

        numeric = (2 * sum(isinstance(cell, Number) for cell in own) > sum(map(bool, own)) for own in self.columns)
        rule = "|" + "|".join("--:" if right else ":--" for right in numeric) + "|"
        return "\n".join([line(self.header), rule, *map(line, self.rows)])

    def file_name(self, number: int, resolved: Callable[[str], str]) -> str:
        words = re.findall("[a-z0-9]+", re.sub(r"\$.*?\$", "", resolved(plain(self.caption))).lower())
        return "-".join([f"table-{number:02}", *words[:5]])[:60] + ".csv"

    def csv(self, resolved: Callable[[str], str]) -> bytes:
        """An interval takes two columns."""

        def fields(cell: str) -> tuple[object, ...]:
            value = cell.value if isinstance(cell, Number) else resolved(plain(cell))
            if isinstance(cell, Markup) and re.fullmatch(r"\$-?\d+(\.\d+)?\$", cell):
                value = Decimal(cell.strip("$"))
            return value if isinstance(value, tuple) else (value, None)

        columns: list[list[object]] = []
        for title, cells in zip(self.header, self.columns, strict=True):
            ends = (", lower", ", upper") if any(map(_is_interval, cells)) else ("",)
            name = resolved(plain(title))
            columns += [[name + end, *(fields(cell)[i] for cell in cells)] for i, end in enumerate(ends)]
        return csv_bytes(zip(*columns, strict=True))
