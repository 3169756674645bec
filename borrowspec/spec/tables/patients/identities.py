"""Whether each row of a table is one patient, and a different one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise

from borrowspec.errors import Problem
from borrowspec.expressions.parser import Tree
from borrowspec.spec.document import shortened
from borrowspec.spec.tables.rows.exclusions import Exclusions
from borrowspec.spec.tables.rows.table import InputTable, Record
from borrowspec.spec.tables.rows.unread import Unread
from borrowspec.spec.tables.text.cells import NO, YES, has_digit, is_empty
from borrowspec.spec.tables.text.numbers import rounding_of
from borrowspec.spec.tables.text.vocabulary import is_summary, patient_id_rank

Outcomes = Mapping[str, Sequence[Tree | int]]
"""For each key of the outcome, every patient's value."""

_MOST_SUMMARIES = 10
_POOLS = "so the row seems to pool others; delete it, or select the patients with 'where'"


def _is_flag(table: InputTable, position: int) -> bool:
    """Whether the column says yes or no, as `proband` does in a study of families."""
    cells = {record.cells[position].strip().casefold() for record in table.records}
    return cells <= {*YES, *NO} and not cells.isdisjoint(NO)


def find_id(table: InputTable) -> None:
    """Without a column `patient`, takes the one whose header most surely identifies a patient, if any does."""
    taken = table.positions(table.columns)
    ranks = {i: patient_id_rank(table.titles[i]) for i in table.kinds if i not in taken and not _is_flag(table, i)}
    candidates = [(rank, position) for position, rank in ranks.items() if rank is not None]
    if "patient" not in table.columns and candidates:
        table.columns["patient"] = {"patient": min(candidates)[1]}


def without_excluded(table: InputTable) -> tuple[list[Record], list[tuple[str, str]]]:
    """The rows that count and that line up, and the id and the reason of each patient whom the spec leaves out."""
    exclusions = Exclusions(table.request.exclude)
    records = []
    excluded = []
    if exclusions.typed and "patient" not in table.columns:
        message = "'exclude' names patients by their id; name its column with 'columns: {patient: HEADER}'"
        table.problems.append(Problem(next(iter(exclusions.typed)).at, message))
        raise table.failure()
    for record in table.records:
        reason = exclusions.reason(table.text(record, "patient")) if exclusions.typed else None
        if reason:
            excluded.append((table.text(record, "patient"), reason))
        elif record.fault:
            table.refuse_row(record.line, record.fault)
        else:
            records.append(record)
    table.problems += exclusions.problems((table.text(record, "patient") for record in table.records), "patients")
    if not records and not table.problems:
        table.refuse_row(table.header.line, "every patient is excluded; the table needs at least one")
    return records, excluded


def _check_once(table: InputTable, ids: Mapping[int, str]) -> None:
    first: dict[str, int] = {}
    for line, name in ids.items():
        if first.setdefault(name, line) != line:
            advice = "choose one row to a patient with 'where', or join headers with 'columns: {patient: [SITE, ID]}'"
            table.refuse(line, "patient", f"has '{shortened(name)}' a second time (see row {first[name]}); {advice}")


def _check_names(table: InputTable, records: Sequence[Record]) -> None:
    """Refuses a row that is named as a total, under the id or in the first column.

    A name that many rows have is a label of theirs.
    """
    for position in table.positions(["patient"]) | ({0} - table.positions(table.columns)):
        lines: dict[str, list[int]] = {}
        for record in records:
            lines.setdefault(record.cells[position], []).append(record.line)
        for name, found in lines.items():
            if name[:1].isalpha() and len(found) <= min(3, len(records) / 3) and is_summary(name):
                table.refuse_cell(found[0], position, f"has '{shortened(name)}', {_POOLS}")


def _is_total(row: int, others: Sequence[int], outcomes: Outcomes, may_be_mean: bool) -> bool:
    """Whether in every column the row has the sum of the others or, if that may be, their mean."""
    for column in outcomes.values():
        values = [column[i] for i in (row, *others)]
        numbers = [Fraction(value) for value in values if isinstance(value, Fraction | int)]
        if len(numbers) < len(values) or numbers[0] == 0:
            return False
        total = math.fsum(numbers[1:])
        expected = [total, total / len(others)] if may_be_mean else [total]
        rounding = rounding_of(numbers[0]) if may_be_mean else 0
        if not any(math.isclose(numbers[0], number, abs_tol=rounding) for number in expected):
            return False
    return True


def _rows_apart(records: Sequence[Record], ids: Mapping[int, str]) -> list[int]:
    """The few rows without an id where the rest have one, or without a digit in it where the rest have one."""
    without_digits = [i for i, record in enumerate(records) if not has_digit(ids.get(record.line, ""))]
    without_id = [i for i, record in enumerate(records) if record.line not in ids]
    most = min(_MOST_SUMMARIES, len(records) // 4)
    return next((rows for rows in (without_digits, without_id) if len(rows) <= most), [])


def _totals(records: Sequence[Record], ids: Mapping[int, str], outcomes: Outcomes) -> Iterator[int]:
    """The positions of the rows that total or average others.

    One number may be a sum by chance, so it takes a second one, or an id that sets the row apart.
    """
    apart = _rows_apart(records, ids)
    patients = [i for i in range(len(records)) if i not in apart]
    for start, row in pairwise([-1, *apart]):
        # An event may well be the sum or the mean of other patients' 1s and 0s.
        if all(column[row] == 1 for column in outcomes.values()):
            continue
        blocks = (patients, range(start + 1, row))
        if any(len(block) > 2 and _is_total(row, block, outcomes, may_be_mean=True) for block in blocks):
            yield row
    if len(outcomes) > 1 and len(records) > 3:
        last = len(records) - 1
        for row, others in ((0, range(1, last + 1)), (last, range(last))):
            if _is_total(row, others, outcomes, may_be_mean=False):
                yield row


def check_patients(table: InputTable, records: Sequence[Record], unread: Unread, outcomes: Outcomes) -> None:
    """Refuses a patient in several rows, and a row of several patients. Equal rows without an id are no mistake."""
    labels = {record.line: table.label(record, "patient") for record in records if "patient" in table.columns}
    ids = {line: label for line, label in labels.items() if label is not None and not is_empty(label)}
    _check_once(table, ids)
    _check_names(table, records)
    for row in _totals(records, ids, outcomes):
        table.refuse(records[row].line, next(iter(outcomes)), f"has the total or the mean of its column, {_POOLS}")
    if len(ids) < len(records):
        unread.check_visits()
    if not ids:
        unread.check_frequencies()
