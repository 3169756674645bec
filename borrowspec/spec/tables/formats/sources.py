"""Opens a table's file by the format that its ending names."""

from dataclasses import dataclass
from pathlib import Path

from borrowspec.errors import Location, refusal
from borrowspec.spec.files import read_bytes, text_file
from borrowspec.spec.tables.formats.delimited import text_grids
from borrowspec.spec.tables.formats.grids import CellGrid

MAX_BYTES, MAX_WORKBOOK_BYTES = 50_000_000, 30_000_000

WORKBOOKS, TRANSPORT = (".xlsx", ".xlsm"), (".xpt", ".xport")
_OTHER_FORMATS = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".docx", ".parquet"),
    *(".sas7bdat", ".sav", ".dta", ".rds", ".rda", ".rdata"),
)


@dataclass(frozen=True)
class TableFile:
    """All that a file holds, so that a second use of it reads nothing."""

    grids: list[CellGrid]


def open_table(path: Path, named_at: Location) -> TableFile:
    """The grids of a file. The libraries for workbooks and SAS files are slow to import, so they wait until needed."""
    ending = path.suffix.lower()
    name = str(path)
    if ending in _OTHER_FORMATS:
        raise refusal(named_at, f"'{path}' is not in a format that is read; save it as CSV or xlsx")
    content = read_bytes(path, MAX_BYTES, named_at)
    if ending in WORKBOOKS:
        from borrowspec.spec.tables.formats.workbooks import workbook_grids

        return TableFile(workbook_grids(content, name, MAX_WORKBOOK_BYTES, named_at))
    if ending in TRANSPORT:
        from borrowspec.spec.tables.formats.transport import transport_grid

        return TableFile([transport_grid(content, name)])
    return TableFile(text_grids(text_file(content, name, named_at), name))
