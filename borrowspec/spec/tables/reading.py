"""The record of what was read from a table, for `check` and the report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """Which rows and columns of one table were used, and which were not."""

    name: str
    """The file as the spec names it, or the place of inline rows or of a data frame."""
    noun: str
    """What its rows are, in the plural."""
    form: str
    sheet: str | None
    header_line: int
    """0 where the source names its columns itself."""
    used: tuple[int, ...]
    """The lines of the rows that count."""
    where: tuple[tuple[str, tuple[str, ...]], ...]
    """Each header that selects rows, with the values that it keeps."""
    unselected: int
    excluded: tuple[tuple[str, str], ...]
    """Each label that is left out, with the reason."""
    columns: tuple[tuple[str, str], ...]
    """Each key that was read, with the header, the headers or the formula that gave it."""
    unread: tuple[str, ...]
    """The other headers."""
    measure: str | None = None
    corrected: tuple[str, ...] = ()
    """The studies in use whose counts had 0.5 added."""
