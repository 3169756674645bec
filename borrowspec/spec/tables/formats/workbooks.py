"""An xlsx workbook as grids, one for each sheet. This module is imported only when a workbook is read."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from warnings import catch_warnings
from xml.etree.ElementTree import fromstring, iterparse

from openpyxl import load_workbook
from openpyxl.cell.text import Text
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import SHEET_MAIN_NS

from borrowspec.errors import Location, SpecError, refusal
from borrowspec.spec.tables.formats.grids import MAX_COLUMNS, MAX_LINES, CellGrid, Row, too_large
from borrowspec.spec.tables.text.cells import Merged, Unknown, text_of

_UNSAVED = Unknown("has a formula without a saved value; open the workbook in a spreadsheet program, and save it")
_COVERED = Unknown("is merged with the cell to its left; unmerge them, and give each its own value")
_BULK = re.compile(rb"[^<]{0,9}(?:<[?!][^>]*>\s*)*<(?:\w+:)?(worksheet|sst)\b")
"""The start of a part that holds a sheet's cells, or the strings that they share."""
_MERGED_RANGE = re.compile(rb"""mergeCell\s[^<>]*?ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_NEVER_CALCULATED = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
_CELL_START = f'<c xmlns="{SHEET_MAIN_NS}"'.encode()
_MOST_SKIMMED = 20_000
"""With more distinct cells than this, skimming a column saves little."""


class _Range(NamedTuple):
    """Merged cells. Columns and rows count from 1."""

    left: int
    top: int
    right: int
    bottom: int


class _SharedStrings:
    """The texts that cells refer to by number. They are parsed as rows need them, so that a refusal comes early."""

    def __init__(self, content: bytes) -> None:
        self._nodes = (node for _, node in iterparse(io.BytesIO(content)) if node.tag.endswith("}si"))
        self._texts: list[str] = []

    def __getitem__(self, index: int) -> str:
        for node in islice(self._nodes, max(0, index + 1 - len(self._texts))):
            is_plain = len(node) == 1 and node[0].tag.endswith("}t")
            text = (node[0].text or "") if is_plain else Text.from_tree(node).content
            self._texts.append(text.replace("x005F_", ""))
            node.clear()
        return self._texts[index]


class _Book(NamedTuple):
    """What the sheets of a workbook share."""

    source: str
    outline: Any
    """openpyxl's workbook, without any cell."""
    strings: _SharedStrings
    is_calculated: bool


class _SheetParser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's public readers show a formula without a value as an empty cell. This one tells them apart."""

    def __init__(self, content: bytes, book: _Book) -> None:
        super().__init__(io.BytesIO(content), book.strings, True, book.outline.epoch, book.outline._date_formats)
        self.is_calculated = book.is_calculated

    def parse_cell(self, element: Any) -> Any:
        cell = super().parse_cell(element)
        if element.find(FORMULA_TAG) is not None:
            saved = element.findtext(VALUE_TAG)
            is_lacking = saved is None or (saved == "" and element.get("t") != "str")
            # Some programs that write workbooks save 0 with every formula.
            if is_lacking or (saved == "0" and not self.is_calculated):
                cell["value"] = _UNSAVED
        return cell


def _damaged(source: str, error: Exception) -> SpecError:
    return refusal(Location(source), f"this is no readable xlsx file ({error}); save it again, as xlsx or CSV")


def _filled_rows(content: bytes, book: _Book) -> Iterator[tuple[int, dict[int, str]]]:
    """Each row that holds anything, with its cells by column."""
    rows = _SheetParser(content, book).parse()
    while True:
        try:
            with catch_warnings(action="ignore"):
                line, parsed = next(rows, (0, None))
        except Exception as error:
            # openpyxl has no exception of its own for a damaged file.
            raise _damaged(book.source, error) from None
        if parsed is None:
            return
        cells = {cell["column"]: text_of(cell["value"]) for cell in parsed if cell["value"] is not None}
        if any(map(str.strip, cells.values())):
            if line > MAX_LINES or max(cells) > MAX_COLUMNS:
                raise too_large(book.source, line)
            yield line, cells


def _unmerged(rows: Iterable[tuple[int, dict[int, str]]], ranges: list[_Range]) -> Iterator[Row]:
    """The rows, with the text of each merged cell repeated down its first column."""
    waiting = sorted(ranges, key=lambda merged: merged.top, reverse=True)
    texts: dict[_Range, str] = {}
    for line, cells in rows:
        while waiting and waiting[-1].top <= line:
            merged = waiting.pop()
            texts[merged] = cells.get(merged.left, "") if merged.top == line else ""
        texts = {merged: text for merged, text in texts.items() if text and merged.bottom >= line}
        for merged, text in texts.items():
            if line > merged.top:
                cells[merged.left] = text if isinstance(text, Unknown) else Merged(text)
            cells |= dict.fromkeys(range(merged.left + 1, min(merged.right, MAX_COLUMNS) + 1), _COVERED)
        yield Row(line, [cells.get(column, "") for column in range(1, max(cells) + 1)])


def _sheet_rows(content: bytes, book: _Book) -> Iterator[Row]:
    # The merged ranges follow the last row, so a parser would come to them too late.
    ranges = [_Range(*range_boundaries(found.decode())) for found in _MERGED_RANGE.findall(content)]
    return _unmerged(_filled_rows(content, book), ranges)


def _skimmed(content: bytes, book: _Book, position: int) -> Iterator[tuple[int, str]]:
    """The cells of one column that are written as spreadsheet programs write them. Equal ones are parsed once."""
    pattern = (
        rb'<c r="%b([0-9]{1,7})"([^<>/]*>(?:[^<]++|<(?!/?c[ >]))*+</c>)' % get_column_letter(position + 1).encode()
    )
    parser = _SheetParser(b"", book)
    texts: dict[bytes, str] = {}
    # Whatever cannot be parsed here is refused when its row is.
    with suppress(Exception):
        for found in re.finditer(pattern, content):
            line, rest = found.groups()
            if rest not in texts:
                if len(texts) == _MOST_SKIMMED:
                    return
                with catch_warnings(action="ignore"):
                    texts[rest] = text_of(parser.parse_cell(fromstring(_CELL_START + rest))["value"])
            yield int(line), texts[rest]


def _unpacked(content: bytes, limit: int) -> Mapping[str, bytes] | None:
    """The workbook's parts by name, or None if together they exceed the limit."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > limit:
            return None
        # Asking for no more than its stated size keeps a part that understates it from filling the memory.
        return {member.filename: archive.open(member).read(member.file_size + 1) for member in members}


def _opened(parts: Mapping[str, bytes], source: str) -> _Book:
    """The workbook without its strings and rows, all of which openpyxl would parse before the first is read."""
    outline = io.BytesIO()
    strings = b""
    with zipfile.ZipFile(outline, "w") as archive:
        for name, content in parts.items():
            bulk = _BULK.match(content)
            archive.writestr(name, b"<empty/>" if bulk else content)
            if bulk and bulk[1] == b"sst":
                strings = content
    with catch_warnings(action="ignore"):
        book = load_workbook(outline, read_only=True, keep_links=False)
    is_calculated = not _NEVER_CALCULATED.search(parts.get("xl/workbook.xml", b""))
    return _Book(source, book, _SharedStrings(strings), is_calculated)


def workbook_grids(content: bytes, source: str, limit: int, named_at: Location) -> list[CellGrid]:
    """A grid for each sheet. `limit` is on the workbook's bytes once unpacked."""
    try:
        parts = _unpacked(content, limit)
        book = None if parts is None else _opened(parts, source)
    except Exception as error:
        raise _damaged(source, error) from None
    if parts is None or book is None:
        raise refusal(named_at, f"'{source}' unpacks to more than the limit of {limit:,} bytes; save the table as CSV")
    return [
        CellGrid(
            source,
            partial(_sheet_rows, parts[sheet._worksheet_path], book),
            "a workbook",
            sheet=sheet.title,
            is_hidden=sheet.sheet_state != "visible",
            skim=partial(_skimmed, parts[sheet._worksheet_path], book),
        )
        for sheet in book.outline.worksheets
    ]
