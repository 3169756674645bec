"""Says what was read from each table, in the same plain words for `check` and the report."""

from collections.abc import Sequence

from borrowspec.errors import listing
from borrowspec.presentation.words.phrases import counted
from borrowspec.spec.tables.reading import Reading

_MOST_RANGES = 6
_MOST_NAMED = 12
_SINGULAR = {"studies": "study", "patients": "patient", "rows": "row"}


def _counted(count: int, noun: str) -> str:
    return counted(f"{count:,}", (_SINGULAR[noun], noun))


def _quoted(names: Sequence[str], conjunction: str = "and") -> str:
    shown = [f"'{name}'" for name in names[:_MOST_NAMED]]
    if len(names) > _MOST_NAMED:
        shown.append(f"{len(names) - _MOST_NAMED:,} more")
    return listing(shown, conjunction)


def _rows(lines: Sequence[int]) -> str:
    """Such as "rows 2 to 4 and 7". Rows that are widely scattered are given by the first and the last."""
    runs: list[list[int]] = []
    for line in lines:
        if runs and line == runs[-1][1] + 1:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    if len(runs) > _MOST_RANGES:
        return f"rows between {lines[0]} and {lines[-1]}"
    ranges = listing((str(first) if first == last else f"{first} to {last}" for first, last in runs), "and")
    return f"row {ranges}" if len(lines) == 1 else f"rows {ranges}"


def source_words(reading: Reading) -> str:
    """Such as "old.xlsx, sheet 'Final'"."""
    return f"{reading.name}, sheet '{reading.sheet}'" if reading.sheet else reading.name


def _left_out(reading: Reading) -> list[str]:
    sentences = []
    if reading.where:
        conditions = listing((f"'{header}' is {_quoted(values, 'or')}" for header, values in reading.where), "and")
        others = _counted(reading.unselected, "rows") if reading.unselected else "no row"
        sentences.append(f"Only rows where {conditions} are read, which leaves out {others}.")
    if reading.excluded:
        reasons = listing((f"{name} ({reason})" for name, reason in reading.excluded), "and")
        sentences.append(f"Excluded: {reasons}.")
    return sentences or ["No row is left out."]


def reading_words(reading: Reading) -> list[str]:
    """Sentences on the form of the table, the rows used and left out, and what was made of which column."""
    header = f", with the header in row {reading.header_line}" if reading.header_line else ""
    used = f"Used: {_counted(len(reading.used), reading.noun)}, from {_rows(reading.used)}."
    columns = listing((f"{key} from '{source}'" for key, source in reading.columns), "and")
    sentences = [f"It is read as {reading.form}{header}.", used, *_left_out(reading), f"Columns: {columns}."]
    if reading.unread:
        sentences.append(f"Not read: {_quoted(reading.unread)}.")
    if reading.measure:
        sentences.append(
            f"Each study is a {reading.measure} of treatment against control, with its Wald standard error."
        )
    if reading.corrected:
        sentences.append(f"Because of a count of zero, 0.5 is added to each count of {_quoted(reading.corrected)}.")
    return sentences
