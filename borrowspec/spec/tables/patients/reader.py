"""A table of patients: each one's arm, outcome and covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from borrowspec.errors import Location, listing
from borrowspec.expressions.domains import COUNT, REAL, Domain
from borrowspec.expressions.parser import Tree
from borrowspec.likelihoods.inputs import BINARY, PatientRows
from borrowspec.spec.document import shortened
from borrowspec.spec.substudy import quoted
from borrowspec.spec.tables.patients.identities import check_patients, find_id, without_excluded
from borrowspec.spec.tables.reading import Reading
from borrowspec.spec.tables.rows.labels import FLAGS, Meanings, label_in
from borrowspec.spec.tables.rows.request import Layout, Request
from borrowspec.spec.tables.rows.table import InputTable, Record
from borrowspec.spec.tables.rows.unread import Unread
from borrowspec.spec.tables.text.cells import Merged, has_digit, is_empty

MAX_PATIENTS = 10_000

OTHER_HEADERS = {
    "treatment": ("arm", "group", "trt", "treated", "treatment group", "treatment arm"),
    "group": ("basket", "subgroup", "cohort"),
}

Value = Tree | int
Coding = Mapping[str, Mapping[str, Value]]
"""For a column, the number that each of its labels stands for."""

_ARMS = {
    **dict.fromkeys(("treatment", "treated", "active", "experimental", "intervention", "t"), 1),
    **dict.fromkeys(("control", "placebo", "untreated", "c"), 0),
}
_EVENTS = {
    **dict.fromkeys(("event", "response", "responder"), 1),
    **dict.fromkeys(("no event", "no response", "non-responder", "nonresponder"), 0),
}


@dataclass(frozen=True)
class Wanted:
    """The columns that a model needs."""

    has_arms: bool
    rows: PatientRows
    amount: str
    """The key of the likelihood's size. If the table has such a column, a patient with 0 there has no outcome."""
    covariates: Mapping[str, Sequence[str]]
    """Each with its levels, which only a factor has."""
    names: Sequence[str] = ()
    """Those of several arms, or of groups. Each patient's value under `divider` is then a position among them."""

    @property
    def divider(self) -> str | None:
        """The key that says which arm or group a patient is in."""
        if self.has_arms:
            return "treatment"
        return "group" if self.names else None

    @property
    def outcome(self) -> Mapping[str, Domain]:
        return self.rows.columns

    @property
    def keys(self) -> list[str]:
        return [*([self.divider] if self.divider else []), *self.outcome, *self.covariates]

    @property
    def known(self) -> list[str]:
        """The keys, and those that may stand in the place of one."""
        return [*self.keys, *self.rows.negations.values()]


@dataclass(frozen=True)
class PatientTable:
    """All that a table of patients gave."""

    columns: Mapping[str, list[Value]]
    """For each wanted key, every patient's value. That of a factor is its level's position."""
    reading: Reading
    places: tuple[Location, ...]
    """Where each patient's row stands."""


def _layout(wanted: Wanted, coding: Coding) -> Layout:
    headers = {}
    for key in ("patient", *wanted.known):
        others = OTHER_HEADERS[key] if key == wanted.divider else ()
        headers[key] = others + wanted.rows.other_headers.get(key, ())
    required = [key for key in wanted.keys if key not in wanted.rows.negations]
    labels = [
        "patient",
        wanted.divider or "treatment",
        *coding,
        *(name for name, levels in wanted.covariates.items() if levels),
    ]
    counts = [key for key, domain in wanted.outcome.items() if domain is COUNT]
    return Layout("patients", headers, required, labels, counts, MAX_PATIENTS, {*_ARMS, *_EVENTS, *FLAGS})


def _label(table: InputTable, record: Record, key: str) -> str | None:
    """A cell that is to be coded, or None after a mistake."""
    is_merged = any(isinstance(cell, Merged) for cell in table.cells(record, key))
    if key == "outcome" and is_merged and not table.request.formula(key):
        table.refuse(record.line, key, "is merged with the cell above; give each patient a value")
        return None
    return label_in(table, record, key)


def _refuse_label(table: InputTable, records: Sequence[Record], key: str, label: str, advice: str) -> None:
    """A missing value is reported in each of its rows, and an unknown label once."""
    if is_empty(label):
        found = f"has '{label}'" if label else "is empty"
        for record in records:
            table.refuse(record.line, key, f"{found}; every patient needs a value, or choose the rows with 'where'")
    elif table.request.formula(key) or table.label(records[0], key) is not None:
        others = f" (and on {len(records) - 1:,} more rows)" if len(records) > 1 else ""
        table.refuse(records[0].line, key, f"has '{shortened(label)}'{others}, whose meaning is not certain; {advice}")


def _coded(
    table: InputTable, records: Sequence[Record], key: str, codes: Mapping[str, Value], advice: str
) -> list[Value]:
    """Each patient's number, from a label. `codes` may give one to a missing value too."""
    labels = [_label(table, record, key) for record in records]
    meanings = Meanings(codes)
    having: dict[str, list[Record]] = {}
    for record, label in zip(records, labels, strict=True):
        if label is not None:
            having.setdefault(label, []).append(record)
    known = {label: meanings.of(label) for label in having}
    for label, value in known.items():
        if value is None:
            _refuse_label(table, having[label], key, label, advice)
    return [0 if label is None else known[label] or 0 for label in labels]


def _column(table: InputTable, records: Sequence[Record], key: str, wanted: Wanted, coding: Coding) -> list[Value]:
    """Every patient's value under one key, from labels or from numbers. A mistake is reported, and gives 0."""
    how = f"'coding: {{{key}: {{LABEL: 1, OTHER: 0}}}}'"
    if wanted.names and key == wanted.divider:
        codes = {name: i for i, name in enumerate(wanted.names)} | dict(coding.get(key, {}))
        advice = f"write {quoted(wanted.names, 'or')}, or give its name with 'coding: {{{key}: {{LABEL: NAME}}}}'"
        return _coded(table, records, key, codes, advice)
    if key in coding:
        return _coded(table, records, key, coding[key], f"correct it, or add it to the 'coding' of '{key}'")
    if levels := wanted.covariates.get(key):
        positions = {level: i for i, level in enumerate(levels)}
        return _coded(table, records, key, positions, f"its 'levels' are {listing(levels, 'and')}")
    if key == "treatment":
        advice = f"write 1 for treatment and 0 for control, give the labels with {how}, or choose arms with 'where'"
        return _coded(table, records, key, _ARMS | FLAGS, advice)
    if wanted.outcome.get(key) is BINARY:
        advice = f"write 1 for an event and 0 for none, or give the labels with {how}"
        return _coded(table, records, key, _EVENTS | FLAGS, advice)
    if key in wanted.covariates and not table.request.formula(key) and not _has_digits(table, records, key):
        return _coded(table, records, key, FLAGS, f"list the covariate's 'levels', or give numbers with {how}")
    domain = wanted.outcome.get(key, REAL)
    return [table.number(record, key, domain) or Fraction(0) for record in records]


def _flags(table: InputTable, records: Sequence[Record], key: str, wanted: Wanted, coding: Coding) -> list[Value]:
    """A column of 1 and 0 that the table may hold as its negation instead, or in both ways if they agree."""
    negation = wanted.rows.negations[key]
    named = [column for column in (key, negation) if column in table.request.columns]
    present = named or [column for column in (key, negation) if column in table.columns]
    if not present:
        ways = f"'columns: {{{key}: HEADER}}' if 1 means an {key}, or 'columns: {{{negation}: HEADER}}' if 0 does"
        table.refuse_row(table.header.line, f"there is no column '{key}' or '{negation}'; name one with {ways}")
        raise table.failure()
    for unused in {key, negation}.difference(present):
        table.columns.pop(unused, None)
    if negation not in present:
        return _column(table, records, key, wanted, coding)
    flags = _negated(table, records, negation, coding)
    if key in present:
        direct = _column(table, records, key, wanted, coding)
        differing = [record for record, one, other in zip(records, direct, flags, strict=True) if one != other]
        if differing and not table.problems:
            advice = "correct it, or name the column to read with 'columns'"
            table.refuse(differing[0].line, negation, f"contradicts column '{table.title(key)}'; {advice}")
    return flags


def _negated(table: InputTable, records: Sequence[Record], key: str, coding: Coding) -> list[Value]:
    """1 for each patient who has 0 under this key, and 0 for one who has a higher count or says yes."""
    values: Sequence[Value | None]
    if key in coding:
        values = _coded(table, records, key, coding[key], f"correct it, or add it to the 'coding' of '{key}'")
    elif table.request.formula(key) or _has_digits(table, records, key):
        values = [table.number(record, key, COUNT) for record in records]
    else:
        values = _coded(table, records, key, FLAGS, f"write 1 for {key} and 0 otherwise, or give a 'coding'")
    for record, value in zip(records, values, strict=True):
        if not isinstance(value, Fraction | int | None):
            table.refuse(record.line, key, "cannot depend on a constant; write numbers in its formula")
            break
    return [int(value == 0) for value in values]


def _has_digits(table: InputTable, records: Sequence[Record], key: str) -> bool:
    return any(has_digit(table.text(record, key)) for record in records)


def _check_two_arms(table: InputTable, records: Sequence[Record]) -> None:
    """Refuses `placebo` beside `control`, or `active` beside `experimental`, which may well be a third arm."""
    first: dict[str, int] = {}
    for record in records:
        first.setdefault(table.text(record, "treatment").casefold(), record.line)
    for side in (0, 1):
        same = [label for label in first if _ARMS.get(label) == side]
        if len(same) > 1:
            message = f"has {listing(map(repr, same), 'and')}, which may be different arms"
            table.refuse(first[same[1]], "treatment", f"{message}; to pool them, say so with 'coding'")


def _check_every_arm(table: InputTable, arms: Sequence[Value], names: Sequence[str]) -> None:
    missing = [name for i, name in enumerate(names) if i not in arms]
    if missing and not table.problems:
        message = f"has no patient of {quoted(missing, 'or')}; the table needs the patients of every arm"
        table.refuse(table.header.line, "treatment", message)


def _check_exposures(
    table: InputTable, records: Sequence[Record], columns: Mapping[str, list[Value]], wanted: Wanted
) -> None:
    """Refuses a patient who has a count without any exposure."""
    for key in wanted.outcome.keys() - {wanted.amount}:
        for record, count, exposure in zip(records, columns[key], columns[wanted.amount], strict=True):
            if exposure == 0 and count != 0:
                table.refuse(record.line, wanted.amount, f"has 0, but the patient has {key}; correct one of them")


def _check_gaps(table: InputTable) -> None:
    """In a table of one column, an empty row is a missing value, unless the whole table is double-spaced."""
    lines = [table.header.line, *(record.line for record in table.records)]
    gaps = [above + 1 for above, below in pairwise(lines) if below > above + 1]
    is_double_spaced = len(gaps) == len(table.records)
    if len(table.titles) == 1 and not table.conditions and not is_double_spaced:
        for line in gaps:
            table.refuse_row(line, "this row is empty; write the patient's value or, if it is no patient, delete it")


def read_patients(request: Request, wanted: Wanted, coding: Coding) -> PatientTable:
    """The wanted columns of a table. A SpecError has its mistakes."""
    table = InputTable(request, _layout(wanted, coding))
    _check_gaps(table)
    find_id(table)
    records, excluded = without_excluded(table)
    columns = {}
    for key in wanted.keys:
        read = _flags if key in wanted.rows.negations else _column
        columns[key] = read(table, records, key, wanted, coding)
    if wanted.amount in wanted.outcome and not table.problems:
        _check_exposures(table, records, columns, wanted)
    unread = Unread(table, table.columns, records)
    unread.check_flags()
    check_patients(table, records, unread, {key: columns[key] for key in wanted.outcome})
    if not wanted.has_arms:
        unread.check_arms(least_treated=0)
    elif wanted.names:
        _check_every_arm(table, columns["treatment"], wanted.names)
    elif "treatment" not in coding:
        _check_two_arms(table, records)
    if wanted.has_arms and not table.problems and len(set(columns["treatment"])) < 2:
        table.refuse(table.header.line, "treatment", "has one arm only; the table needs the patients of both")
    if table.problems:
        raise table.failure()
    return PatientTable(
        columns, table.reading(["patient", *wanted.known], records, excluded), tuple(map(table.at, records))
    )
