"""Grids of values that are in memory already: a data frame, a SAS data set, or rows typed in a spec."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from borrowspec.errors import Location
from borrowspec.spec.document import Entries
from borrowspec.spec.tables.formats.grids import MAX_COLUMNS, MAX_LINES, CellGrid, Row, too_large
from borrowspec.spec.tables.text.cells import Inline, text_of


class _Cells(Sequence[str]):
    """A record's values, each turned into text only if it is asked for."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, position: Any) -> Any:
        return text_of(self.values[position])


def record_grid(
    source: str, form: str, headers: Sequence[Any], records: Callable[[], Iterable[Sequence[Any]]], count: int
) -> CellGrid:
    """`records` gives the values of each of the `count` rows, which are numbered from 1."""
    if len(headers) > MAX_COLUMNS or count > MAX_LINES:
        raise too_large(source, 0)

    def rows() -> Iterator[Row]:
        yield Row(0, [str(header) for header in headers])
        for line, values in enumerate(records(), 1):
            cells = _Cells(values)
            # In a single column, an empty row is a missing value.
            if any(cells) or len(cells) == 1:
                yield Row(line, cells)

    return CellGrid(source, rows, form, is_records=True)


def frame_grid(frame: Any, source: str) -> CellGrid:
    """The grid of a pandas or a polars frame. A pandas index that has a name is a column too."""
    if hasattr(frame, "iter_rows"):
        return record_grid(source, "a data frame", frame.columns, frame.iter_rows, len(frame))
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    table = frame.reset_index(levels) if levels else frame
    headers = list(table.columns)
    return record_grid(source, "a data frame", headers, lambda: table.itertuples(index=False, name=None), len(table))


def _inline_cells(row: Entries) -> dict[str, str]:
    """A pair, such as `ci: [low, high]`, fills the two columns `ci_lower` and `ci_upper`."""
    cells: dict[str, str] = {}
    for header, value in row.items():
        if isinstance(value, list):
            cells[f"{header}_lower"], cells[f"{header}_upper"] = map(Inline, value)
        else:
            cells[header] = Inline(value)
    return cells


def inline_grid(rows: Sequence[Entries], at: Location) -> CellGrid:
    """The grid of rows in a spec, which `at` names. Each key that some row has is a column."""
    records = [_inline_cells(row) for row in rows]
    headers = list(dict.fromkeys(header for record in records for header in record))
    lines = [Row(line, [record.get(header, "") for header in headers]) for line, record in enumerate(records, 1)]
    places = [at, *(row.at for row in rows)]
    return CellGrid(at.file, lambda: iter([Row(0, headers), *lines]), "inline rows", is_records=True, places=places)
