"""Resolves data that are a table of patients into each arm's totals, and into the columns of a regression."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import sympy as sp

from borrowspec.errors import listing
from borrowspec.expressions.parser import Call, Tree, folded
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.inputs import BINARY
from borrowspec.spec.plan import Patients, Sampling
from borrowspec.spec.schema.base import Expression, Parsed
from borrowspec.spec.schema.data import DataKeys, OutcomeKeys
from borrowspec.spec.scope import Scope
from borrowspec.spec.table_requests import read_table, sign
from borrowspec.spec.tables.patients.reader import Coding, PatientTable, Value, Wanted, read_patients
from borrowspec.spec.tables.text.cells import comparable

_SIDES = dict(zip(ARMS, (1, 0), strict=True))


def _code(scope: Scope, typed: Expression, column: str, label: str, wanted: Wanted) -> Value:
    """The number that `coding` gives a label. It may name an arm, or a factor's level."""
    named = _SIDES if column == "treatment" else {level: i for i, level in enumerate(wanted.covariates.get(column, ()))}
    for name, number in named.items():
        if comparable(typed.text) == comparable(name):
            return number
    if named and column != "treatment":
        scope.refuse(typed.at, f"'{label}' is coded as '{typed.text}'; write a level, {listing(named)}")
        return 0
    value, is_binary = scope.formula(typed), column == "treatment" or wanted.outcome.get(column) is BINARY
    domain = BINARY if is_binary else wanted.outcome.get(column)
    if value is sp.nan:
        return 0
    if not value.is_number or (domain and not domain.holds(float(value))):
        advice = "0 or 1" if is_binary else f"{domain.words if domain else 'a number'}"
        scope.refuse(typed.at, f"'{label}' is coded as '{typed.text}'; write {advice}")
        return 0
    return Fraction(value.p, value.q) if value.is_Rational else Fraction(float(value))


def _coding(scope: Scope, node: DataKeys, wanted: Wanted) -> Coding:
    return {
        column: {label: _code(scope, typed, column, label, wanted) for label, typed in labels.items()}
        for column, labels in (node.coding or {}).items()
        if column in wanted.keys
    }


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
    """As plain JSON. Arms and binary outcomes are whole numbers, as are flags and a coded 0."""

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
    return wanted.rows.totals({key: _total(values) for key, values in columns.items()}, Fraction(rows))


def _by_arm(table: PatientTable, wanted: Wanted) -> list[dict[str, list[Value]]]:
    """The columns of the outcome, for each arm."""
    if not wanted.has_arms:
        return [{key: table.columns[key] for key in wanted.outcome}]
    arms = table.columns["treatment"]
    return [
        {key: [x for x, arm in zip(table.columns[key], arms, strict=True) if arm == side] for key in wanted.outcome}
        for side in _SIDES.values()
    ]


def _regression(table: PatientTable, wanted: Wanted) -> Patients:
    """With a column of 1 and 0 for each level of a factor but the first."""
    numbers = {key: [x for x in values if isinstance(x, Fraction | int)] for key, values in table.columns.items()}
    covariates: list[tuple[float, ...]] = []
    for name, levels in wanted.covariates.items():
        indicators = [tuple(float(level == i) for level in numbers[name]) for i in range(1, len(levels))]
        covariates += indicators or [tuple(map(float, numbers[name]))]
    treated, outcomes = (tuple(map(int, numbers[key])) for key in ("treatment", "outcome"))
    return Patients(table.reading.name, treated, outcomes, tuple(covariates))


def resolve_patients(
    scope: Scope, node: DataKeys, sampling: Sampling, has_arms: bool, real: bool
) -> tuple[list[OutcomeKeys], Patients | None] | None:
    """Each arm's totals and, with covariates, every patient's row. None stands for a reported mistake.

    Real data are no part of the plan, so they stay out of its fingerprint.
    """
    inputs = sampling.groups[0].likelihood.inputs
    wanted = Wanted(has_arms, inputs.patients, inputs.amount.name, sampling.levels)
    _declare_columns(scope, node, wanted.keys)
    coding, how = _coding(scope, node, wanted), (sampling.key, tuple(sampling.levels.items()))
    keys = [*wanted.keys, "patient"]
    table = read_table(scope, node, "patients", keys, lambda request: read_patients(request, wanted, coding), how)
    if table is None or not _check_formulas(scope, node, table, wanted):
        return None
    if not real:
        sign(scope, node, "patients", _signed_values(table, wanted), by_name_alone=sampling.regression is not None)
    at = node.line_of("patients")
    totals = [OutcomeKeys.with_values(_totals(columns, wanted), at) for columns in _by_arm(table, wanted)]
    return totals, _regression(table, wanted) if wanted.covariates else None
