"""Resolves what sets the rows of a meta-analysis apart, covariates and strata, for history and for the new trial."""

from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction

import sympy as sp

from borrowspec.errors import Location, listing, suggestion
from borrowspec.spec.covariates import levels_of, setting_at
from borrowspec.spec.document import shortened, tidied
from borrowspec.spec.schema.base import Expression, Parsed
from borrowspec.spec.schema.priors import MetaAnalysisKeys, StrataKeys
from borrowspec.spec.scope import Scope
from borrowspec.spec.tables.rows.labels import FLAGS
from borrowspec.spec.tables.studies.settings import RowSetting, SettingColumns, named_by
from borrowspec.spec.tables.text.cells import comparable, header_key
from borrowspec.spec.tree import Setting


def setting_columns(scope: Scope, node: MetaAnalysisKeys) -> SettingColumns:
    """The columns that the spec's `covariates` and `heterogeneity` ask for."""
    covariates = tuple((name, levels_of(scope, typed)) for name, typed in (node.covariates or {}).items())
    if not isinstance(node.heterogeneity, StrataKeys):
        return SettingColumns(covariates)
    strata = tuple(node.heterogeneity.strata)
    seen: dict[str, str] = {}
    for name in strata:
        if (first := seen.setdefault(comparable(name), name)) != name:
            at = node.heterogeneity.line_of("strata", name)
            scope.refuse(at, f"no table can tell the stratum '{name}' from '{first}'; remove or rename one")
    return SettingColumns(covariates, node.heterogeneity.by, strata)


def check_column_names(scope: Scope, node: MetaAnalysisKeys, columns: SettingColumns, own: Collection[str]) -> bool:
    """Whether every covariate, and the stratum, has a name other than the `own` keys of a study."""
    taken = {header_key(key) for key in own}
    clashes = [key for key in columns.keys if header_key(key) in taken]
    for key in clashes:
        at = node.line_of("covariates", key) if key in (node.covariates or {}) else node.line_of("heterogeneity", "by")
        advice = f"choose another name and, to use those numbers, add 'columns: {{NAME: {{formula: {key}}}}}'"
        scope.refuse(at, f"'{key}' names a column of the studies' own data; {advice}")
    return not clashes


def _setting(columns: SettingColumns, values: Sequence[sp.Expr | str], stratum: str | None) -> Setting:
    levels = dict(columns.covariates)
    return setting_at(levels, dict(zip(levels, values, strict=True)), stratum)


def setting_of_row(scope: Scope, columns: SettingColumns, row: RowSetting | None, at: Location) -> Setting:
    """What a table's row gave. An excluded row may have given nothing."""
    if row is None:
        return Setting()
    values: list[sp.Expr | str] = []
    for (name, _), value in zip(columns.covariates, row.covariates, strict=True):
        if isinstance(value, Fraction):
            values.append(sp.Rational(value.numerator, value.denominator))
        else:
            values.append(value if isinstance(value, str) else scope.value(Parsed("as computed", value, at), name))
    return _setting(columns, values, row.stratum)


def _current_number(scope: Scope, typed: Expression, name: str) -> sp.Expr:
    """A formula, or a yes or a no as in a table."""
    if typed.text.casefold() in FLAGS and typed.text not in scope.names:
        return sp.Integer(FLAGS[typed.text.casefold()])
    return scope.value(typed, name)


def _current_label(scope: Scope, node: MetaAnalysisKeys, key: str, names: Sequence[str], kind: str) -> str:
    """The level or the stratum of the new trial. After a mistake it is the first."""
    label = tidied(node.typed("current", key))
    name = named_by(label, names)
    if name is None:
        message = f"'{shortened(label)}' is none of the '{kind}' of '{key}'; write {listing(names)}, or add it there"
        scope.refuse(node.line_of("current", key), message)
    return name or names[0]


def _has_every_key(scope: Scope, node: MetaAnalysisKeys, keys: Sequence[str]) -> bool:
    """Whether `current` gives these keys. Any other is refused."""
    given = node.current or {}
    unknown = [key for key in given if key not in keys]
    for key in unknown:
        message = f"'{key}' is no covariate here, and not the 'by' of strata; {suggestion(key, keys)}"
        scope.refuse(node.line_of("current", key), message)
    missing = [key for key in keys if key not in given]
    if missing and not unknown:
        names = listing((f"'{key}'" for key in missing), "and")
        entries = ", ".join(f"{key}: ..." for key in missing)
        if given:
            scope.refuse(node.line_of("current"), f"'current' lacks the new trial's {names}; add '{entries}'")
        else:
            scope.refuse(node.at, f"the prior depends on the new trial's {names}; add 'current: {{{entries}}}'")
    return not missing


def resolve_current(scope: Scope, node: MetaAnalysisKeys, columns: SettingColumns) -> Setting | None:
    """The new trial's own row, or None if it is incomplete."""
    if node.current and not columns.keys:
        scope.refuse(node.line_of("current"), "'current' has no effect without 'covariates' or strata; remove it")
        return None
    if not _has_every_key(scope, node, columns.keys):
        return None
    values: list[sp.Expr | str] = []
    for name, levels in columns.covariates:
        typed = (node.current or {})[name]
        if isinstance(typed, Parsed):
            values.append(_current_number(scope, typed, name))
        else:
            values.append(_current_label(scope, node, name, levels, "levels"))
    stratum = None if columns.by is None else _current_label(scope, node, columns.by, columns.strata, "strata")
    return _setting(columns, values, stratum)


def declare_strata(scope: Scope, node: StrataKeys, settings: Iterable[Setting]) -> None:
    """A stratum that no row has may serve an alternative, so only the whole spec shows that it is unused."""
    ledger = scope.workspace.ledger
    used = {setting.stratum for setting in settings}
    for name in node.strata:
        ledger.declared[node.line_of("strata", name), name] = "stratum"
        if name in used:
            ledger.used.add((node.line_of("strata", name), name))
