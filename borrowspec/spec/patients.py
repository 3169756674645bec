"""Resolves data that are a table of patients into each arm's totals, and into the columns of a regression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, compress

import sympy as sp

from borrowspec.errors import Location, listing
from borrowspec.expressions.domains import COUNT, Domain
from borrowspec.expressions.parser import Call, Tree, folded
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.inputs import BINARY
from borrowspec.likelihoods.rows import PatientColumns, column_symbol
from borrowspec.spec.planned_arms import Patients, Sampling
from borrowspec.spec.schema.base import Expression, Parsed
from borrowspec.spec.schema.data import DataKeys, OutcomeKeys
from borrowspec.spec.scope import Scope
from borrowspec.spec.substudy import Substudy, quoted
from borrowspec.spec.table_requests import read_table, sign
from borrowspec.spec.tables.patients.reader import Coding, PatientTable, Value, Wanted, read_patients
from borrowspec.spec.tables.text.cells import comparable

_SIDES = dict(zip(ARMS, (1, 0), strict=True))


def _coded_number(scope: Scope, typed: Expression, label: str, domain: Domain | None) -> Value:
    """The number that a label is coded as, or 0 after a mistake."""
    value = scope.formula(typed)
    if value is sp.nan:
        return 0
    if value.is_number and (domain is None or domain.holds(float(value))):
        return Fraction(value.p, value.q) if value.is_Rational else Fraction(float(value))
    wanted = "a number" if domain is None else domain.words
    scope.refuse(typed.at, f"'{label}' is coded as '{typed.text}'; write {'0 or 1' if domain is BINARY else wanted}")
    return 0


def _code(scope: Scope, typed: Expression, column: str, label: str, wanted: Wanted) -> Value:
    """The number that `coding` gives a label. It may name an arm, or a factor's level."""
    levels = wanted.names if column == wanted.divider else wanted.covariates.get(column, ())
    is_side = column == "treatment" and not levels
    numbers = _SIDES if is_side else {level: i for i, level in enumerate(levels)}
    for name, number in numbers.items():
        if comparable(typed.text) == comparable(name):
            return number
    if is_side:
        return _coded_number(scope, typed, label, BINARY)
    if levels:
        advice = quoted(levels, "or") if column == wanted.divider else f"a level, {listing(numbers)}"
        scope.refuse(typed.at, f"'{label}' is coded as '{typed.text}'; write {advice}")
        return 0
    is_negation = column in wanted.rows.negations.values()
    return _coded_number(scope, typed, label, COUNT if is_negation else wanted.outcome.get(column))


def _coding(scope: Scope, node: DataKeys, wanted: Wanted) -> Coding:
    """The spec's `coding` of the columns that this model reads."""
    coding = {}
    for column, labels in (node.coding or {}).items():
        if column in wanted.known:
            coding[column] = {label: _code(scope, typed, column, label, wanted) for label, typed in labels.items()}
    return coding


def _declare_columns(scope: Scope, node: DataKeys, used: Sequence[str]) -> None:
    """A column that this model lacks may serve an alternative, so only the whole spec shows that it is unused."""
    ledger = scope.workspace.ledger
    for key in node.given("columns", "coding"):
        for column in getattr(node, key):
            ledger.declared[node.line_of(key, column), column] = "column"
            if column in used or (column, key) == ("patient", "columns"):
                ledger.used.add((node.line_of(key, column), column))


def _check_formulas(scope: Scope, node: DataKeys, table: PatientTable, wanted: Wanted) -> bool:
    """Whether the values that use the spec's constants may stand where they do."""
    at = node.line_of("patients")
    for key, values in table.columns.items():
        for tree in dict.fromkeys(value for value in values if not isinstance(value, Fraction | int)):
            if key not in wanted.outcome:
                scope.refuse(at, f"the covariate '{key}' cannot depend on a constant; write numbers in its formula")
                return False
            if scope.value(Parsed("a patient's value", tree, at), key, wanted.outcome[key]) is sp.nan:
                return False
    return True


def _signed_values(table: PatientTable, wanted: Wanted) -> dict[str, list[int | float | str]]:
    """The columns as the fingerprint has them. Arms, binary outcomes, flags and a coded 0 are whole numbers."""

    def signed(value: Value, is_whole: bool) -> int | float | str:
        if isinstance(value, Fraction):
            return int(value) if is_whole else float(value)
        return value if isinstance(value, int) else str(value)

    whole = {"treatment", *(key for key, domain in wanted.outcome.items() if domain is BINARY)}
    return {key: [signed(value, key in whole) for value in values] for key, values in table.columns.items()}


def _total(values: Sequence[Value]) -> Tree:
    return folded(Call("+", tuple(Fraction(value) if isinstance(value, int) else value for value in values)))


def _totals(columns: Mapping[str, Sequence[Value]], wanted: Wanted) -> dict[str, Tree]:
    """The data of one arm, as a scenario would state them."""
    rows = len(next(iter(columns.values())))
    if not rows:
        return {wanted.amount or "n": Fraction(0)}
    sums = {key: _total(values) for key, values in columns.items()}
    for key in wanted.rows.squared:
        sums[f"{key} squared"] = _total([Call("*", (_total([value]),) * 2) for value in columns[key]])
    return wanted.rows.totals(sums, Fraction(rows))


def _of_substudy(table: PatientTable, wanted: Wanted, substudy: Substudy) -> PatientTable:
    """The rows of one group; or those of one arm and of the control, marked as in a table of two arms."""
    assert wanted.divider is not None
    sides: dict[Value, Value] = {wanted.names.index(name): int(name == substudy.name) for name in substudy.own}
    is_kept = [position in sides for position in table.columns[wanted.divider]]
    columns = {key: list(compress(values, is_kept)) for key, values in table.columns.items()}
    columns[wanted.divider] = [sides[position] for position in columns[wanted.divider]]
    return PatientTable(columns, table.reading, tuple(compress(table.places, is_kept)))


def _by_arm(table: PatientTable, wanted: Wanted) -> list[dict[str, list[Value]]]:
    """The columns of the outcome, for each arm."""
    if not wanted.has_arms:
        return [{key: table.columns[key] for key in wanted.outcome}]
    by_arm = []
    for side in _SIDES.values():
        in_arm = [arm == side for arm in table.columns["treatment"]]
        by_arm.append({key: list(compress(table.columns[key], in_arm)) for key in wanted.outcome})
    return by_arm


def _regression(table: PatientTable, wanted: Wanted) -> Patients:
    """Every patient's row, with a column of 1 and 0 for each level of a factor but the first."""
    numbers = {key: [x for x in values if isinstance(x, Fraction | int)] for key, values in table.columns.items()}
    covariates: list[tuple[float, ...]] = []
    for name, levels in wanted.covariates.items():
        indicators = [tuple(float(level == i) for level in numbers[name]) for i in range(1, len(levels))]
        covariates += indicators or [tuple(map(float, numbers[name]))]
    (outcome,) = (key for key, domain in wanted.outcome.items() if domain is BINARY)
    outcomes = tuple(map(int, numbers[outcome]))
    treated = tuple(map(int, numbers["treatment"])) if wanted.has_arms else (1,) * len(outcomes)
    times = tuple(map(float, numbers["time"])) if "time" in wanted.outcome else ()
    return Patients(table.reading.name, treated, outcomes, tuple(covariates), times)


def _rows_by_arm(scope: Scope, table: PatientTable, wanted: Wanted, at: Location) -> tuple[PatientColumns, ...]:
    """Each arm's rows, for a likelihood that takes them one by one."""

    def entry(value: Value) -> float | sp.Expr:
        return (
            float(value) if isinstance(value, Fraction | int) else scope.formula(Parsed("a patient's value", value, at))
        )

    places = [table.places]
    if wanted.has_arms:
        in_arms = ([arm == side for arm in table.columns["treatment"]] for side in _SIDES.values())
        places = [tuple(compress(table.places, in_arm)) for in_arm in in_arms]
    rows = []
    for columns, of_arm in zip(_by_arm(table, wanted), places, strict=True):
        values = {column_symbol(key): tuple(map(entry, column)) for key, column in columns.items()}
        rows.append(PatientColumns(values, of_arm))
    return tuple(rows)


@dataclass(frozen=True)
class TableData:
    """What a table of patients comes to."""

    totals: list[OutcomeKeys]
    """Each arm's, as a scenario would state them."""
    patients: Patients | None = None
    """With covariates or survival times: every row."""
    rows: tuple[PatientColumns, ...] = ()
    """Under a likelihood of rows: each arm's."""


def _has_formulas(table: PatientTable) -> bool:
    """Whether any value uses the spec's constants."""
    return not all(isinstance(value, Fraction | int) for value in chain.from_iterable(table.columns.values()))


def resolve_patients(scope: Scope, node: DataKeys, sampling: Sampling, has_arms: bool, real: bool) -> TableData | None:
    """The data in the table that `node` names. None stands for a reported mistake.

    Real data are no part of the plan, so they stay out of its fingerprint.
    """
    likelihood = sampling.group_likelihood
    # Historical counts have their exposure under the key that a patient's has. A declared column may mean anything.
    amount = (likelihood.history or likelihood).inputs.amount.name if likelihood.has_totals else ""
    substudy = scope.substudy
    # In this order their positions, which the fingerprint holds, do not depend on how the spec is laid out.
    names = sorted(substudy.roster.names) if substudy else ()
    wanted = Wanted(has_arms, likelihood.inputs.patients, amount, sampling.levels, names)
    _declare_columns(scope, node, wanted.known)
    coding = _coding(scope, node, wanted)
    how = (sampling.key, tuple(wanted.keys), tuple(sampling.levels.items()))
    keys = [*wanted.known, "patient"]
    table = read_table(scope, node, "patients", keys, lambda request: read_patients(request, wanted, coding), how)
    if table is None:
        return None
    whole, table = table, _of_substudy(table, wanted, substudy) if substudy else table
    if not _check_formulas(scope, node, table, wanted):
        return None
    if not real and (substudy is None or substudy.name == substudy.roster.substudies[0]):
        sign(scope, node, "patients", _signed_values(whole, wanted), by_name_alone=sampling.regression is not None)
    at = node.line_of("patients")
    totals = [OutcomeKeys.with_values(_totals(columns, wanted), at) for columns in _by_arm(table, wanted)]
    if likelihood.rows:
        return TableData(totals, rows=_rows_by_arm(scope, table, wanted, at))
    if not wanted.covariates and not likelihood.is_survival:
        return TableData(totals)
    if not _has_formulas(table):
        return TableData(totals, _regression(table, wanted))
    if sampling.regression:
        scope.refuse(at, "a patient's row cannot depend on a constant here; write numbers in the formula of its column")
        return None
    return TableData(totals)
