"""A table of historical studies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain

from borrowspec.errors import Location, Problem, in_full
from borrowspec.expressions.parser import Tree
from borrowspec.spec.document import shortened
from borrowspec.spec.tables.reading import Reading
from borrowspec.spec.tables.rows.exclusions import Exclusions, keeps_in, name_key
from borrowspec.spec.tables.rows.request import Layout, Request
from borrowspec.spec.tables.rows.table import InputTable, Record
from borrowspec.spec.tables.rows.unread import Unread, check_arms_in_labels
from borrowspec.spec.tables.studies import estimates
from borrowspec.spec.tables.studies.columns import StudyColumns
from borrowspec.spec.tables.studies.figures import figures_of
from borrowspec.spec.tables.studies.measures import Measure
from borrowspec.spec.tables.studies.pooled import pooled_lines
from borrowspec.spec.tables.studies.settings import RowSetting, SettingColumns, read_setting
from borrowspec.spec.tables.text.vocabulary import is_summary

MAX_STUDIES = 500

_LABELS = ("study", "exclude")
_OTHER_HEADERS = {
    "study": ("trial", "study name", "study id"),
    "exclude": ("excluded", "exclusion", "exclusion reason", "reason for exclusion"),
    "estimate": ("mean",),
    "treatment_estimate": ("treatment mean",),
    "control_estimate": ("control mean",),
    "ci_lower": ("lower", "lower ci", "ci low", "lcl", "ci.lb", "conf.low"),
    "ci_upper": ("upper", "upper ci", "ci high", "ucl", "ci.ub", "conf.high"),
    "se": ("standard error", "std error"),
    "sd": ("standard deviation",),
}
_LEAVE_OUT = "leave it out with 'exclude'"


@dataclass(frozen=True)
class StudyRow:
    """One study, as its row gives it."""

    at: Location
    label: str
    reason: str | None
    """Why it is left out, by its own cell or by the spec."""
    numbers: Mapping[str, Tree]
    """By key. An excluded study has none, if any of them is lacking or wrong."""
    setting: RowSetting | None
    """None if any of it is lacking or wrong."""


@dataclass(frozen=True)
class Studies:
    """All that a table of studies gave."""

    rows: list[StudyRow]
    """The sound ones."""
    problems: list[Problem]
    """The mistakes of the rest."""
    reading: Reading


def study_layout(columns: StudyColumns, settings: SettingColumns) -> Layout:
    """What a table with these numbers holds."""
    headers = {key: _OTHER_HEADERS.get(key, ()) for key in (*_LABELS, *columns.domains)}
    required = ("study",) if columns.are_estimates else ("study", *columns.domains)
    counts = [key for key, domain in columns.domains.items() if domain.whole]
    headers |= dict.fromkeys(settings.keys, ())
    labels = (*_LABELS, *settings.labels)
    # A stratum may well be called "trial", as a header may.
    values = {name.casefold() for name in chain(settings.strata, *(levels for _, levels in settings.covariates))}
    return Layout("studies", headers, (*required, *settings.keys), labels, counts, MAX_STUDIES, values)


def _check_together(table: InputTable, record: Record, numbers: Mapping[str, Tree], columns: StudyColumns) -> None:
    """Refuses numbers that cannot stand in one row, and an empty study."""
    plain = {key: number for key, number in numbers.items() if isinstance(number, Fraction)}
    for low, high in columns.at_most.items():
        if low in plain and high in plain and plain[low] > plain[high]:
            excess = f"has {in_full(plain[low])}, which is more than the {in_full(plain[high])}"
            table.refuse(record.line, low, f"{excess} in column '{table.title(high)}'; correct one of them")
    for key, number in plain.items():
        if key in columns.amounts and number == 0:
            table.refuse(record.line, key, f"has 0, so the study says nothing; {_LEAVE_OUT}")


def _level(table: InputTable, record: Record, level: Tree) -> Tree:
    """The level of an interval, as a fraction. One of 50 or more is a percentage without its sign."""
    if not isinstance(level, Fraction) or level < 1:
        return level
    if level < 50:
        table.refuse(record.line, "ci_level", f"has {float(level):g}, which is no level; write one such as 0.95")
    return level / 100


def _numbers(table: InputTable, record: Record, columns: StudyColumns) -> dict[str, Tree]:
    """The row's numbers by their keys, or none if it has a mistake."""
    before = len(table.problems)
    numbers = {}
    domains = estimates.row_columns(table, record, columns.domains) if columns.are_estimates else columns.domains
    for key, domain in domains.items():
        number = table.number(record, key, domain, may_be_percent=key == "ci_level")
        if number is not None:
            numbers[key] = _level(table, record, number) if key == "ci_level" else number
    _check_together(table, record, numbers, columns)
    return numbers if len(table.problems) == before else {}


def _row(
    table: InputTable, record: Record, columns: StudyColumns, settings: SettingColumns, exclusions: Exclusions
) -> StudyRow | None:
    """The study in a row, or None after a mistake."""
    label = table.label(record, "study")
    reason = exclusions.reason(label) if label else None
    if label and reason and record.fault:
        return StudyRow(table.at(record), label, reason, {}, None)
    if record.fault:
        table.refuse_row(record.line, record.fault)
        return None
    if label is not None and not table.cells(record, "study")[0].strip():
        table.refuse(record.line, "study", "is empty; name the study or, if the row holds totals or a note, delete it")
    cell = reason or table.label(record, "exclude")
    reason = None if cell is None or keeps_in(cell) else cell
    before = len(table.problems)
    numbers = _numbers(table, record, columns)
    setting = read_setting(table, record, settings)
    if reason:
        # Its faults may be the very reason for leaving it out.
        del table.problems[before:]
    if not label or cell is None or not (numbers or reason):
        return None
    return StudyRow(table.at(record), label, reason, numbers, setting)


def _check_pooled(table: InputTable, rows: Mapping[int, StudyRow], columns: StudyColumns) -> None:
    """Refuses a row that pools others, whether or not it covers the excluded ones.

    A study that `where` names is the user's choice, and is not doubted.
    """
    if table.selects_by("study"):
        return
    used = {line: row for line, row in rows.items() if row.reason is None}
    named = {line for line, row in used.items() if is_summary(row.label)}
    labels = {line: row.label for line, row in rows.items()}
    figures = figures_of({line: row.numbers for line, row in rows.items()}, labels, columns)
    by_numbers = pooled_lines([row for row in figures if row.line in used])
    if len(used) < len(rows):
        by_numbers |= pooled_lines(figures) & used.keys()
    by_study = defaultdict(list)
    for row in figures:
        if row.line in used:
            by_study[name_key(labels[row.line])].append(row)
    for own in by_study.values():
        # A study may report all its patients beside its subgroups.
        by_numbers |= pooled_lines(own) if len(own) > 2 else set()
    advice = f"{_LEAVE_OUT} or, if it is a study, list the studies in 'where'"
    for line in named | by_numbers:
        why = "which looks like a summary of the other rows" if line in named else "whose numbers pool the other rows"
        table.refuse(line, "study", f"has '{shortened(rows[line].label)}', {why}; {advice}")


def _check_unread(
    table: InputTable, keys: Sequence[str], used: Sequence[Record], measure: Measure | None, settings: SettingColumns
) -> None:
    """Refuses a column that is not read, although it may change which studies count or what they say."""
    # A column that lost to another in `columns` was seen and settled.
    unread = Unread(table, table.columns, used)
    if "exclude" not in table.request.columns:
        unread.check_flags()
    if measure is None:
        # A table with a row for each arm has at least as many treated arms as controls.
        unread.check_arms(least_treated=0.5, covariates=dict(settings.covariates))
        check_arms_in_labels(table, used)
    if {"estimate", "ratio"} & set(keys):
        estimates.check_unread(table, unread, keys)


def read_studies(
    request: Request, columns: StudyColumns, settings: SettingColumns, measure: Measure | None, has_sd: bool
) -> Studies:
    """The studies of a table. `has_sd` is whether the likelihood gives a patient's sd, so that `n` alone will do."""
    table = InputTable(request, study_layout(columns, settings))
    exclusions = Exclusions(request.exclude)
    if columns.are_estimates:
        estimates.settle_columns(table, has_sd)
    read = {record.line: _row(table, record, columns, settings, exclusions) for record in table.records}
    rows = {line: row for line, row in read.items() if row}
    table.problems += exclusions.problems((table.text(record, "study") for record in table.records), "studies")
    used = [record for record in table.records if record.line in rows and rows[record.line].reason is None]
    keys = [key for key in table.layout.headers if key in _LABELS or any(key in row.numbers for row in rows.values())]
    keys += settings.keys
    _check_pooled(table, rows, columns)
    _check_unread(table, keys, used, measure, settings)
    reading = table.reading(keys, used, [(row.label, row.reason) for row in rows.values() if row.reason])
    if len({name_key(rows[record.line].label) for record in used}) < len(used):
        reading = replace(reading, noun="rows")
    if measure:
        studies = (rows[record.line] for record in used)
        corrected = tuple(row.label for row in studies if measure.correction(row.numbers) == Fraction(1, 2))
        reading = replace(reading, measure=measure.words, corrected=corrected)
    sound = [row for row in rows.values() if row.setting or row.reason]
    return Studies(sound, table.mistakes(), reading)
