"""Whether the cells of a row of text line up under the header."""

from collections.abc import Collection, Sequence

from borrowspec.spec.tables.formats.grids import Row
from borrowspec.spec.tables.text.cells import is_empty
from borrowspec.spec.tables.text.numbers import is_number

SAMPLE_ROWS = 500
"""The first rows, which show how a table is laid out."""


class RowShape:
    """How many cells the rows of a table have, judged by its header and its first rows."""

    def __init__(self, titles: Sequence[str], sample: Sequence[Row], delimiter: str, labels: Collection[int]) -> None:
        """`labels` are the positions of the columns that are known to hold text."""
        self.sample = sample
        self.delimiter = delimiter
        self.labels = labels
        self.width = len(titles)
        self.titled = max((i + 1 for i, title in enumerate(titles) if title), default=0)
        # A delimiter may end every row.
        self.longest = max(self.width, min((len(row.cells) for row in sample), default=0))
        self._short_rows = sum(len(row.cells) < self.titled for row in sample)
        self._last_is_text = not self._holds_numbers(self.titled - 1)
        self._last_but_one_is_numbers = self._holds_numbers(self.titled - 2)

    def _holds_numbers(self, position: int) -> bool:
        """Whether most of the filled cells of that column do, in the rows that are complete."""
        cells = [row.cell(position) for row in self.sample if len(row.cells) >= self.titled and position >= 0]
        filled = [cell for cell in cells if not is_empty(cell)]
        return position not in self.labels and 2 * sum(map(is_number, filled)) > len(filled)

    def _lacks_only_text(self, row: Row) -> bool:
        """Whether a short row only leaves out a last cell of text, such as a note."""
        if len(row.cells) != self.titled - 1 or not self._last_is_text:
            return False
        last = row.cells[-1]
        if not self._last_but_one_is_numbers or is_number(last):
            return True
        # Text where numbers belong has slipped there from the last column. So has a blank, if no other row is short.
        return is_empty(last) and (bool(last.strip()) or self._short_rows > 1)

    def fault(self, row: Row) -> str | None:
        """What is wrong with the row's length, if anything."""
        count = len(row.cells)
        if not self.delimiter or count == self.width:
            return None
        noun = "cells" if count > 1 else "cell"
        found = f"this row has {count} {noun}, but the header has {self.titled}"
        if count > self.longest or any(cell.strip() for cell in row.cells[self.width :]):
            delimiter = {"\t": "a tab", " ": "a space"}.get(self.delimiter, f"'{self.delimiter}'")
            return f"{found}; put a cell that holds {delimiter} in quotes, and write numbers without one"
        if count < self.titled and not self._lacks_only_text(row):
            return f"{found}; write NA in each cell that is missing or, if the row is a note, delete it"
        return None


def has_row_names(shape: RowShape, may_be_text: bool) -> bool:
    """Whether each row starts with a name that has no header. Between commas, a decimal comma looks the same."""
    rows = shape.sample
    if not shape.delimiter or any(len(row.cells) != shape.width + 1 for row in rows):
        return False
    if not any(row.cells[-1].strip() for row in rows):
        return False
    if shape.delimiter == " " and all(row.cells[0] == str(number) for number, row in enumerate(rows, 1)):
        return True
    if shape.delimiter in ", " and not all(row.starts_quoted for row in rows):
        return False
    return may_be_text or all(row.cells[0].isdigit() for row in rows)
