"""Resolves the studies of a meta-analysis, inline or from a file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial

import sympy as sp

from borrowspec.errors import Location, suggestion
from borrowspec.expressions.domains import POSITIVE
from borrowspec.expressions.parser import Tree
from borrowspec.likelihoods.likelihood import Counts, Likelihood
from borrowspec.spec.observations import TypedEntry, resolve_outcome
from borrowspec.spec.planned_arms import Sampling, Values
from borrowspec.spec.priors.settings import check_column_names, setting_of_row
from borrowspec.spec.schema.base import Expression, Parsed
from borrowspec.spec.schema.data import OutcomeKeys
from borrowspec.spec.schema.priors import MetaAnalysisKeys
from borrowspec.spec.schema.studies import StudyKeys
from borrowspec.spec.scope import Ledger, Scope
from borrowspec.spec.table_requests import read_table, sign
from borrowspec.spec.tables.rows.exclusions import Exclusions, doubt_about_reason, name_key, says_no
from borrowspec.spec.tables.studies.columns import columns_of
from borrowspec.spec.tables.studies.measures import MEASURES, Measure
from borrowspec.spec.tables.studies.reader import MAX_STUDIES, StudyRow, read_studies, study_layout
from borrowspec.spec.tables.studies.settings import SettingColumns
from borrowspec.spec.tree import Setting, Study

_Rows = list[tuple[StudyKeys, Setting, Mapping[str, Expression]]]
"""Each with the columns of both arms, if a `measure` made it from those."""
_ADVICE_ON_REPEATS = "choose one with 'where' or, for two studies, join headers: 'columns: {study: [AUTHOR, YEAR]}'"


def _decimal(number: Tree | str) -> str:
    if not isinstance(number, Fraction):
        return str(number)
    return f"{(Decimal(number.numerator) / number.denominator).normalize():f}"


def _signed(row: StudyRow, settings: SettingColumns) -> Mapping[str, str | list[str]]:
    """The row as the fingerprint has it."""
    numbers = {key: _decimal(number) for key, number in row.numbers.items()}
    interval = [numbers.pop(end) for end in ("ci_lower", "ci_upper") if end in numbers]
    entries: dict[str, str | list[str]] = {"study": row.label, "exclude": row.reason or "", "ci": interval, **numbers}
    if row.setting:
        values = zip(settings.covariates, row.setting.covariates, strict=True)
        entries["covariates"] = sorted(f"{name}: {_decimal(value)}" for (name, _), value in values)
        entries["stratum"] = row.setting.stratum or ""
    return {key: value for key, value in entries.items() if value}


def _check_measure(scope: Scope, node: MetaAnalysisKeys, sampling: Sampling) -> bool:
    """Whether the parameter is a contrast that `measure` can give."""
    at = node.line_of("measure")
    if scope.workspace.arm or not sampling.historical_likelihood.is_normal:
        subject = "one arm's value" if scope.workspace.arm else f"that of a {sampling.key} likelihood"
        advice = "remove it, and name one arm's columns with 'columns'"
        scope.refuse(at, f"'measure' gives a contrast, but this parameter is {subject}; {advice}")
        return False
    if scope.workspace.is_difference and not str(node.measure).endswith("difference"):
        advice = "write a measure that is one, or change the parameter's 'contrast'"
        scope.refuse(at, f"'{node.measure}' is no difference, and this parameter is; {advice}")
        return False
    if sampling.regression:
        effect = f"log {sampling.regression.ratio}"
        measure = effect.replace(" ", "_")
        if node.measure != measure:
            scope.refuse(at, f"this parameter is a {effect}; write 'measure: {measure}'")
            return False
    return True


def _node(row: StudyRow, measure: Measure | None) -> StudyKeys:
    values = measure.contrast(row.numbers) if measure and row.numbers else row.numbers
    return StudyKeys.with_values(values, row.at, study=row.label, exclude=row.reason)


def _of_arms(row: StudyRow) -> dict[str, Expression]:
    return {key: Parsed("as read", tree, row.at) for key, tree in row.numbers.items()}


def _numbers_in(row: StudyKeys) -> dict[str, Expression]:
    typed = {key: getattr(row, key) for key in row.given(*row.known()) if key not in ("study", "exclude")}
    return dict(zip(("ci_lower", "ci_upper"), typed.pop("ci", ()), strict=False)) | typed


def _from_table(scope: Scope, node: MetaAnalysisKeys, sampling: Sampling, settings: SettingColumns) -> _Rows:
    """The rows of a table of studies, as if they had been typed with the keys of a study."""
    if node.measure and not _check_measure(scope, node, sampling):
        return []
    measure = MEASURES[node.measure] if node.measure else None
    columns = measure.columns if measure else columns_of(sampling.historical_likelihood)
    if not check_column_names(scope, node, settings, study_layout(columns, SettingColumns()).headers):
        return []
    known = study_layout(columns, settings).headers
    has_sd = sampling.sd is not None
    for column in node.columns or {}:
        if column in known:
            continue
        advice = f"'columns' has our name first, then the file's: {suggestion(column, known)}"
        kind = node.measure or sampling.key
        scope.refuse(node.line_of("columns", column), f"{kind} studies have no '{column}'; {advice}")
    read = partial(read_studies, columns=columns, settings=settings, measure=measure, has_sd=has_sd)
    how = (sampling.historical_likelihood.key, has_sd, settings)
    table = read_table(scope, node, "studies", known, read, how)
    if table is None:
        return []
    for problem in table.problems:
        scope.refuse(problem.at, problem.message)
    content = [_signed(row, settings) for row in table.rows]
    sign(scope, node, "studies", content, by_name_alone=not (measure or settings.keys))
    return [
        (_node(row, measure), setting_of_row(scope, settings, row.setting, row.at), _of_arms(row) if measure else {})
        for row in table.rows
    ]


def _as_typed(scope: Scope, node: MetaAnalysisKeys, rows: Sequence[StudyKeys]) -> _Rows:
    """Inline rows that have the keys of a study."""
    if node.sheet is not None:
        scope.refuse(node.line_of("sheet"), "'sheet' has no effect unless 'studies' is a workbook; remove it")
    if not 1 <= len(rows) <= MAX_STUDIES:
        message = f"'studies' has {len(rows):,} rows; it needs at least one, and the limit is {MAX_STUDIES}"
        scope.refuse(node.line_of("studies"), message)
        return []
    sound = [row for row in rows if not row.broken]
    if len(sound) < len(rows):
        scope.skip()
    else:
        for problem in _exclusions(node).problems((row.study for row in rows), "studies"):
            scope.refuse(problem.at, problem.message)
    return [(row, Setting(), {}) for row in sound]


def _exclusions(node: MetaAnalysisKeys) -> Exclusions:
    return Exclusions(node.typed("exclude") if node.exclude else {})


def _check_study_keys(scope: Scope, row: StudyKeys, likelihood: Likelihood) -> None:
    """Refuses a key that only the studies of another likelihood have."""
    allowed = {"study", "exclude", *OutcomeKeys.known(), *(key.name for key in likelihood.inputs.study_only)}
    for key in row.given(*row.known()):
        if key not in allowed:
            scope.refuse(getattr(row, key).at, f"'{key}' is no part of {likelihood.key} data; remove it")


def _data(scope: Scope, row: StudyKeys, sampling: Sampling, excluded: bool) -> Values:
    """A study's data. An excluded study that lacks a number, or is empty, has none."""
    inputs = sampling.historical_likelihood.inputs
    if excluded and not inputs.is_complete(TypedEntry(scope, row)):
        return {}
    key = inputs.amount.name
    if row.given(key):
        amount = scope.formula(getattr(row, key))
        if excluded and amount == 0:
            return {}
        message = f"'{key}' must be positive, or the study says nothing; remove the row, or 'exclude' it with a reason"
        scope.require(amount, POSITIVE, row.line_of(key), message, plain=True)
    return resolve_outcome(scope, row, sampling.historical_likelihood, {}, sampling.sd)


def _data_if_sound(scope: Scope, row: StudyKeys, sampling: Sampling) -> Values:
    """The data of a table's excluded row, or none if it has faults: they may be the very reason for leaving it out."""
    aside = replace(scope, workspace=replace(scope.workspace, ledger=Ledger(), requirements=[]))
    data = _data(aside, row, sampling, excluded=True)
    return {} if aside.workspace.ledger.problems else data


def _study(scope: Scope, row: StudyKeys, sampling: Sampling, exclusions: Exclusions, from_table: bool) -> Study:
    """One study, with the reason for leaving it out, if it has one."""
    reason = exclusions.reason(row.study)
    if reason is None and row.exclude is not None and not says_no(row.exclude):
        reason = row.exclude
        if doubt := doubt_about_reason(reason):
            scope.refuse(row.line_of("exclude"), f"'exclude' has '{reason}'; {doubt}")
    _check_study_keys(scope, row, sampling.historical_likelihood)
    data = _data_if_sound(scope, row, sampling) if reason and from_table else _data(scope, row, sampling, bool(reason))
    n_is_implied = sampling.historical_likelihood.inputs.implies_amount(TypedEntry(scope, row))
    return Study(" ".join(row.study.split()), data, reason, n_is_implied)


def _check_names(scope: Scope, rows: Sequence[StudyKeys], exclusions: Exclusions) -> None:
    """Refuses a name that stands twice. One that the spec excludes may, as "Subtotal" does."""
    seen: dict[str, Location] = {}
    for row in rows:
        if exclusions.reason(row.study):
            continue
        name = name_key(row.study)
        if name in seen:
            scope.refuse(row.at, f"'study' has '{row.study}' a second time (see {seen[name]}); {_ADVICE_ON_REPEATS}")
        seen.setdefault(name, row.at)


def _check_rows_of_studies(scope: Scope, rows: Sequence[tuple[Location, Study]]) -> None:
    """Refuses two rows of one study that no covariate tells apart, or that stand in different strata."""
    first: dict[str, tuple[Location, Study]] = {}
    seen: dict[tuple[str | sp.Expr, ...], Location] = {}
    for at, row in rows:
        first_at, first_row = first.setdefault(name_key(row.name), (at, row))
        identity = (name_key(row.name), *row.setting.covariates.values())
        if identity in seen:
            message = f"'study' has '{row.name}' a second time with the same covariates (see {seen[identity]})"
            scope.refuse(at, f"{message}; {_ADVICE_ON_REPEATS}")
        elif row.setting.stratum != first_row.setting.stratum:
            message = f"'{row.name}' is in the stratum '{row.setting.stratum}', but in '{first_row.setting.stratum}'"
            advice = "a study has one random effect, so give its rows one stratum, or different names"
            scope.refuse(at, f"{message} at {first_at}; {advice}")
        seen.setdefault(identity, at)


def _with_one_spelling(rows: Sequence[Study]) -> tuple[Study, ...]:
    """Each included row under the name that the first of its study has, since that is what joins them."""
    names = {name_key(row.name): row.name for row in reversed(rows) if row.excluded is None}
    return tuple(row if row.excluded else replace(row, name=names[name_key(row.name)]) for row in rows)


def _check_flat_mean(scope: Scope, included: Sequence[Study], likelihood: Likelihood, at: Location) -> None:
    """A flat prior needs a study whose likelihood falls off on both sides, as that of an estimate always does."""
    if not isinstance(likelihood.outcomes, Counts):
        return
    informative = sp.Add(*(likelihood.two_sided.xreplace(study.data) ** 2 for study in included))
    one, several = likelihood.words.outcome
    if likelihood.outcomes.is_bounded:
        article = "an" if one[0] in "aeiou" else "a"
        lacking = f"{likelihood.words.unit[1]} both with and without {article} {one}"
    else:
        lacking = f"any {several}"
    message = f"no study has {lacking}, so a flat 'mean' can leave the prior improper; give 'mean' a normal prior"
    scope.require(informative, POSITIVE, at, message, plain=True)


def resolve_studies(
    scope: Scope, node: MetaAnalysisKeys, sampling: Sampling, settings: SettingColumns
) -> tuple[Study, ...]:
    """The studies, or none after a mistake. Under a regression they are estimates of its effect."""
    problems = scope.workspace.ledger.problems
    exclusions = _exclusions(node)
    before = len(problems)
    typed = [row for row in node.studies if isinstance(row, StudyKeys)]
    from_table = isinstance(node.studies, str) or len(typed) < len(node.studies)
    rows = _from_table(scope, node, sampling, settings) if from_table else _as_typed(scope, node, typed)
    read = []
    for row, setting, of_arms in rows:
        study = _study(scope, row, sampling, exclusions, from_table)
        typed_numbers = (of_arms or _numbers_in(row)) if study.data and len(problems) == before else {}
        given = {key: scope.formula(number) for key, number in typed_numbers.items()}
        read.append(replace(study, setting=setting, given=given))
    located = [(row.at, study) for (row, *_), study in zip(rows, read, strict=True)]
    if settings.covariates:
        _check_rows_of_studies(scope, [(at, study) for at, study in located if study.excluded is None])
    else:
        _check_names(scope, [row for row, *_ in rows], exclusions)
    studies = _with_one_spelling(read)
    if len(problems) > before or not studies or len(rows) < len(typed):
        return ()
    included = [study for study in studies if study.excluded is None]
    if not included:
        scope.refuse(node.line_of("studies"), "every study is excluded; a meta-analysis needs at least one")
        return ()
    if node.mean == "flat":
        _check_flat_mean(scope, included, sampling.historical_likelihood, node.line_of("mean"))
    return studies
