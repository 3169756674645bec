"""A table before its header is known: rows of cells, each with its place in the source."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from borrowspec.errors import Location, SpecError, refusal

MAX_COLUMNS, MAX_LINES = 1000, 250_000

Skim = Callable[[int], Iterator[tuple[int, str]]]
"""Gives the lines and the cells of the column at a position, from the top. It may pass over any of them."""


class Row(NamedTuple):
    """The cells of one row, and its line in the source."""

    line: int
    cells: Sequence[str]
    starts_quoted: bool = False

    def cell(self, position: int) -> str:
        """Empty beyond the row's end."""
        return self.cells[position] if position < len(self.cells) else ""


@dataclass(frozen=True, eq=False)
class CellGrid:
    """One sheet, or one way to split a text into cells."""

    source: str
    """The file, as messages name it."""
    rows: Callable[[], Iterator[Row]]
    """From the top, without the empty ones."""
    form: str
    """What kind of source it is, in words."""
    delimiter: str = ""
    sheet: str | None = None
    is_hidden: bool = False
    is_last_resort: bool = False
    """Whether it is never read merely because rows that are too short in another grid are complete in this one."""
    is_records: bool = False
    """Whether the source names its columns itself. They are row 0, and no other row can be a title or a header."""
    places: Sequence[Location] = ()
    """For inline rows, where each line stands in the spec."""
    skim: Skim | None = None
    """For a source whose whole rows are slow to parse."""

    def at(self, line: int) -> Location:
        return self.places[line] if self.places else Location(self.source, line)


def too_large(source: str, line: int) -> SpecError:
    limits = f"the limits are {MAX_COLUMNS:,} columns and {MAX_LINES:,} lines"
    return refusal(Location(source, line), f"the table is too large: {limits}; save only the part that is needed")
