"""Applies `where`: the rows whose cells have the values that the spec lists."""

import re
from collections.abc import Callable, Iterator, Sequence

from borrowspec.errors import Problem, listing, nearest
from borrowspec.spec.document import Text, shortened, tidied
from borrowspec.spec.tables.formats.grids import Row, Skim
from borrowspec.spec.tables.text.cells import comparable, doubt_about
from borrowspec.spec.tables.text.numbers import value_as_label

_MOST_SHOWN = 8


def _spelling(cell: str) -> str:
    """A whole number is the same label with or without `.0`, which programs add. 1.1 and 1.10 are two."""
    return re.sub(r"^(-?[0-9]+)[.,]00?$", r"\1", comparable(cell))


def _roughly(spelling: str) -> str:
    """Without spaces, and without a full stop, a footnote's mark or quotation marks at its ends."""
    return re.sub(r"[ _]", "", spelling).strip(".,;*†‡\"'“”‘’")


class Condition:
    """One entry of `where`. Each distinct cell is judged once."""

    def __init__(self, title: str, position: int, values: Sequence[Text], rows: Callable[[], Iterator[Row]]) -> None:
        self.title = title
        self.position = position
        self.values = values
        self._rows = rows
        self._spellings = {_spelling(value) for value in values}
        self._numbers = {_spelling(value): value_as_label(value) for value in values}
        self._words = {_roughly(_spelling(value)): value for value in values if any(map(str.isalpha, value))}
        self._verdicts: dict[str, bool | None] = {}
        self._met: set[str] = set()
        self._in_table: set[str] | None = None

    def holds(self, row: Row) -> bool | None:
        """Whether the row has one of the values. None if its cell is in doubt."""
        return self.holds_for(row.cell(self.position))

    def holds_for(self, cell: str) -> bool | None:
        if cell not in self._verdicts:
            self._verdicts[cell] = self._judge(cell)
        return self._verdicts[cell]

    def _judge(self, cell: str) -> bool | None:
        spelling = _spelling(cell)
        matched = {spelling} & self._spellings or self._same_numbers(cell)
        self._met |= matched
        if not matched and self.doubt(cell):
            return None
        return bool(matched)

    def doubt(self, cell: str) -> str | None:
        """Why a cell that has none of the values may yet be meant to, in words that follow the column's name."""
        if value := self._words.get(_roughly(_spelling(cell))):
            return f"has '{shortened(cell)}', which is nearly '{value}'; correct it, or list it too in 'where'"
        return doubt_about(cell)

    def _same_numbers(self, cell: str) -> set[str]:
        """0.5 selects 0.50, but only in a column that has no 0.5."""
        number = value_as_label(cell)
        same = {spelling for spelling, value in self._numbers.items() if number is not None and value == number}
        if same and self._in_table is None:
            self._in_table = set(map(_spelling, {row.cell(self.position) for row in self._rows()}))
        return same - (self._in_table or set())

    def is_met_anywhere(self, row: Row) -> bool:
        """Whether any cell of a row that does not line up has one of the values."""
        return any(_spelling(cell) in self._spellings for cell in row.cells)

    def unmet(self) -> Iterator[Problem]:
        """Each value that no row had, once every row has been judged."""
        for value in self.values:
            if _spelling(value) in self._met:
                continue
            present = list(dict.fromkeys(map(tidied, self._verdicts)))
            shown = listing((f"'{shortened(cell)}'" for cell in present[:_MOST_SHOWN]), "and")
            advice = f"it has {shown}{', among others' if len(present) > _MOST_SHOWN else ''}"
            if meant := nearest(value, present[:1000]):
                advice = f"write '{meant}'"
            yield Problem(value.at, f"no row has '{shortened(value)}' in the column '{self.title}'; {advice}")


def surely_selected(skim: Skim, conditions: Sequence[Condition], needed: int) -> Iterator[int]:
    """In order, the lines that a skim shows to be selected; without conditions, those that fill the column `needed`."""
    if not conditions:
        return (line for line, cell in skim(needed) if cell.strip())
    matches = [
        {line for line, cell in skim(condition.position) if condition.holds_for(cell)} for condition in conditions
    ]
    return iter(sorted(set.intersection(*matches)))
