"""Resolves the covariates of a regression: numbers, and factors with a coefficient for each level but the first."""

from collections.abc import Mapping, Sequence

import sympy as sp

from borrowspec.likelihoods.groups import Regression
from borrowspec.spec.document import tidied
from borrowspec.spec.schema.likelihoods import HazardKeys, RegressionKeys
from borrowspec.spec.schema.priors import CovariateKeys
from borrowspec.spec.scope import Scope
from borrowspec.spec.tables.patients.reader import OTHER_HEADERS
from borrowspec.spec.tables.text.cells import comparable, header_key
from borrowspec.spec.tree import MetaAnalysis, Setting

NEEDS_PATIENTS = "the likelihood has 'covariates', so counts by arm are not enough"


def coefficient_names(covariate: str, levels: Sequence[str]) -> list[str]:
    """One for a number. A factor has one for each level beside the first, which is the reference."""
    return [f"{covariate} ({level} against {levels[0]})" for level in levels[1:]] or [covariate]


def setting_at(
    levels: Mapping[str, Sequence[str]], values: Mapping[str, sp.Expr | str], stratum: str | None = None
) -> Setting:
    """From each covariate's number or level. A factor gives 1 or 0 for each of its levels but the first."""
    covariates: dict[str, sp.Expr] = {}
    for name, value in values.items():
        numbers = [sp.Integer(int(value == level)) for level in levels[name][1:]] or [value]
        covariates.update(zip(coefficient_names(name, levels[name]), numbers, strict=True))
    return Setting(covariates, stratum)


def by_column(analysis: MetaAnalysis, setting: Setting) -> dict[str, sp.Expr | str]:
    """A row's covariates as its table has them: numbers, and each factor's level. An excluded row may lack them."""
    values: dict[str, sp.Expr | str] = {}
    for name, levels in analysis.levels.items() if setting.covariates else ():
        numbers = [setting.covariates[coefficient] for coefficient in coefficient_names(name, levels)]
        values[name] = levels[numbers.index(1) + 1 if 1 in numbers else 0] if levels else numbers[0]
    return values


def levels_of(scope: Scope, covariate: CovariateKeys) -> tuple[str, ...]:
    """The labels of a factor. A number has none."""
    levels = () if covariate.broken else tuple(map(tidied, covariate.levels or ()))
    if levels and not len(levels) == len(set(map(comparable, levels))) > 1:
        message = "'levels' needs two or more different labels, with the reference first"
        scope.refuse(covariate.line_of("levels"), message)
    return levels


def resolve_levels(
    scope: Scope, node: RegressionKeys | HazardKeys, regression: Regression
) -> Mapping[str, tuple[str, ...]]:
    """Each covariate with its levels, which only a factor has."""
    rows = regression.group_likelihood.inputs.patients
    taken = {*OTHER_HEADERS, *rows.columns, *rows.negations.values()}
    found = {}
    for name, covariate in (node.covariates or {}).items():
        if header_key(name) in taken:
            message = f"'{name}' names a column that every patient table has; rename the covariate"
            scope.refuse(node.line_of("covariates", name), message)
        found[name] = levels_of(scope, covariate)
    return found
