"""Resolves a likelihood that the spec declares by a formula. The formula is parsed, and never run."""

from dataclasses import replace
from functools import partial

import sympy as sp

from borrowspec.expressions.rounding import Rounding
from borrowspec.expressions.symbols import X
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.declared import declared_likelihood
from borrowspec.likelihoods.rows import column_symbol
from borrowspec.spec.planned_arms import Sampling
from borrowspec.spec.schema.likelihoods import DeclaredKeys, LikelihoodKeys
from borrowspec.spec.scope import Meaning, Scope

ARM_PARAMETER = "theta"
"""With arms, the parameter's name is that of their contrast, so an arm's value may be called this as well."""


def declared_keys(node: LikelihoodKeys) -> DeclaredKeys | None:
    """The keys of a declared likelihood; None for any other, or after a mistake in them."""
    bodies = [] if node.broken else [getattr(node, key) for key in node.given(*LIKELIHOODS)]
    return next((body for body in bodies if isinstance(body, DeclaredKeys) and not body.broken), None)


def _fault_of_column(scope: Scope, name: str, earlier: list[str], parameters: list[str]) -> str | None:
    """Why a column cannot have this name, if it cannot."""
    if name in earlier:
        return "stands twice"
    if name in parameters:
        return "is the parameter's name"
    if name in scope.names or name in scope.workspace.labels:
        return "is a constant or a hyperparameter too"
    if name == "patient":
        return "is the column of the patients' ids"
    if name == "treatment" and scope.workspace.arm:
        return "is the column that holds the arm"
    return None


def _column_names(scope: Scope, node: DeclaredKeys, parameters: list[str]) -> dict[str, Meaning]:
    """What each column means in the formula. Something must use it."""
    at = node.line_of("data")
    names: dict[str, Meaning] = {}
    for name in map(str, node.data):
        scope.check_name("column", name, at)
        if fault := _fault_of_column(scope, name, list(names), parameters):
            scope.refuse(at, f"'{name}' in 'data' {fault}; rename it, and give the table's header under 'columns'")
        names[name] = partial(column_symbol, name)
    return names


def with_declared_density(scope: Scope, node: DeclaredKeys, sampling: Sampling, parameter: str) -> Sampling | None:
    """The sampling with the likelihood that `node` declares, or None after a mistake. `parameter` is its name."""
    problems = scope.workspace.ledger.problems
    before = len(problems)
    parameters = [parameter]
    if scope.workspace.arm and ARM_PARAMETER not in scope.names:
        parameters.append(ARM_PARAMETER)
    columns = _column_names(scope, node, parameters)
    log_density = scope.plus(columns | dict.fromkeys(parameters, lambda: X)).formula(node.log_density)
    if log_density is sp.nan or len(problems) > before:
        return None
    at = node.log_density.at
    if not log_density.has(X):
        scope.refuse(at, f"'log_density' does not depend on the parameter; use '{parameter}' in it")
    if any(part.has(X) for part in log_density.atoms(Rounding)):
        scope.refuse(at, "'log_density' cannot round the parameter; remove round, floor or ceil")
    for name in columns:
        if not log_density.has(column_symbol(name)):
            scope.refuse(node.line_of("data"), f"'log_density' does not use the column '{name}'; use it, or remove it")
    if len(problems) > before:
        return None
    likelihood = declared_likelihood(node.support, list(columns), log_density)
    settings = {key.symbol: key.symbol for key in likelihood.settings}
    is_uncertain = bool(scope.varying(*settings))
    return replace(sampling, declared=likelihood, at=at, settings=settings, is_uncertain=is_uncertain)
