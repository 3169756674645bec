"""A SAS transport file as a grid. This module is imported only when one is read."""

import io
from typing import Any

import pyreadstat

from borrowspec.errors import Location, SpecError, refusal
from borrowspec.spec.files import text_file
from borrowspec.spec.tables.formats.grids import MAX_LINES, CellGrid
from borrowspec.spec.tables.formats.in_memory import record_grid

_RECORD = 80
_DATA_SET, _OBSERVATIONS = b"HEADER RECORD*******MEMB", b"HEADER RECORD*******OBS"


def _unreadable(source: str, reason: object) -> SpecError:
    advice = "write one data set again with SAS's XPORT engine, or save it as CSV"
    return refusal(Location(source), f"this is no readable SAS transport file ({reason}); {advice}")


def _decoded(column: list[Any], source: str) -> list[Any]:
    """The file does not state its encoding, so its text arrives as Latin-1, which keeps every byte."""
    foreign = {cell for cell in set(column) if isinstance(cell, str) and not cell.isascii()}
    texts = {cell: text_file(cell.encode("latin-1"), source, Location(source)).open().read() for cell in foreign}
    return [texts.get(cell, cell) for cell in column] if texts else column


def transport_grid(content: bytes, source: str) -> CellGrid:
    """The one data set in a transport file. `source` names the file in messages."""
    if content.count(_DATA_SET) > 1:
        raise _unreadable(source, "it holds several data sets")
    try:
        columns, details = pyreadstat.read_xport(
            io.BytesIO(content), encoding="ISO-8859-1", row_limit=MAX_LINES + 1, output_format="dict"
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise _unreadable(source, error) from None
    count = max(map(len, columns.values()), default=0)
    # The library drops a last row that is cut short, without a word.
    end = content.find(_OBSERVATIONS) + _RECORD + count * sum(details.variable_storage_width.values())
    if count <= MAX_LINES and (len(content) % _RECORD or content[end:].strip(b" \0")):
        raise _unreadable(source, "its end is missing")
    values = [
        _decoded(list(column), source) if details.readstat_variable_types[name] == "string" else column
        for name, column in columns.items()
    ]
    return record_grid(source, "a SAS transport file", list(columns), lambda: zip(*values, strict=True), count)
