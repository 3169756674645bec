"""A text file as grids: one for each way in which its lines may be split into cells."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from borrowspec.errors import Location, refusal
from borrowspec.spec.files import TextFile
from borrowspec.spec.tables.formats.grids import MAX_COLUMNS, MAX_LINES, CellGrid, Row, too_large
from borrowspec.spec.tables.text.cells import as_on_keyboard

MAX_LINE_LENGTH = 1_000_000

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "vertical bars"}
_GAP = re.compile(r"[ \t]{2,}")
_DECORATION = re.compile(r"```\w*|[-=+|: ]*(---|===)[-=+|: ]*")
"""A code fence, or a rule drawn under the header."""
_PADDING = re.compile(r" \t|\t |  |^\D*\t\t")


def _as_it_is(line: str) -> str:
    return line.rstrip(" \n")


def _split_at_gaps(line: str) -> str:
    """A tab or several spaces part two cells, and one space does not."""
    return _GAP.sub("\t", line.strip())


def _split_at_any_space(line: str) -> str:
    return line.strip().replace("\t", " ")


def _lines(file: TextFile, source: str, prepare: Callable[[str], str], quoted: set[int]) -> Iterator[str]:
    """Each line, made ready for the CSV reader. The number of each that starts with a quote is added to `quoted`."""
    read_line = partial(file.open().readline, MAX_LINE_LENGTH)
    for number, line in enumerate(iter(read_line, ""), 1):
        if len(line) == MAX_LINE_LENGTH:
            message = f"this line is past the limit of {MAX_LINE_LENGTH:,} characters; check the file's line ends"
            raise refusal(Location(source, number), message)
        if "\0" in line:
            raise refusal(Location(source, number), "a null character is not text; save the file as CSV in UTF-8")
        if line[0] == '"':
            quoted.add(number)
        is_decoration = line[0] in "`-=+|:" and _DECORATION.fullmatch(line.strip())
        yield "\n" if is_decoration else prepare(line) + "\n"


def _rows(file: TextFile, source: str, delimiter: str, prepare: Callable[[str], str]) -> Iterator[Row]:
    """The rows that hold anything, when each prepared line is split at this delimiter."""
    quoted: set[int] = set()
    # Without `strict`, a quotation mark that is never closed would swallow the rows below it.
    reader = csv.reader(_lines(file, source, prepare, quoted), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(as_on_keyboard, cells)):
                if len(cells) > MAX_COLUMNS:
                    raise too_large(source, line)
                yield Row(line, cells, line in quoted)
            line = reader.line_num + 1
    except csv.Error as error:
        message = f"this row is not valid CSV ({error}); check its quotation marks"
        raise refusal(Location(source, line), message) from None


def text_grids(file: TextFile, source: str) -> list[CellGrid]:
    """Each way to split the text into cells, in the order in which they are preferred."""
    if max(file.content.count(b"\n"), file.content.count(b"\r")) > MAX_LINES:
        raise too_large(source, MAX_LINES + 1)

    # Any bytes are valid in this encoding, so it is the one that may be the wrong guess.
    kind = "Windows-1252 text" if file.encoding == "cp1252" else "text"

    def grid(delimiter: str, prepare: Callable[[str], str], words: str) -> CellGrid:
        return CellGrid(source, partial(_rows, file, source, delimiter, prepare), f"{kind} {words}", delimiter)

    grids = [grid(sign, _as_it_is, f"with {name} between cells") for sign, name in _DELIMITERS.items()]
    aligned = grid("\t", _split_at_gaps, "aligned in columns")
    spaced = grid(" ", _split_at_any_space, "with spaces between cells")
    # Between plain tabs, "Birch 2008" is one cell, even in a row that would be complete if it were two.
    start = file.open().read(10_000)
    has_plain_tabs = "\t" in start and not _PADDING.search(start)
    return [*grids, aligned, replace(spaced, is_last_resort=has_plain_tabs)]
