"""Resolves a likelihood, and the names that it brings into scope."""

from dataclasses import replace
from functools import partial

import sympy as sp

from borrowspec.errors import listing
from borrowspec.expressions.domains import COUNT, NON_NEGATIVE, POSITIVE
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import EXPOSURE, SE, N
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.spec.covariates import coefficient_names, resolve_levels
from borrowspec.spec.observations import standard_error
from borrowspec.spec.plan import Sampling
from borrowspec.spec.priors.resolve import resolve_prior
from borrowspec.spec.schema import likelihoods as schema
from borrowspec.spec.schema.base import Node
from borrowspec.spec.scope import Meaning, Place, Scope
from borrowspec.spec.tree import Prior

MAX_COVARIATES = 15
KEYS = ("normal", "binomial", "poisson", "logistic")


def _sizes(node: schema.Likelihood) -> dict[str, Node]:
    """The part of the spec that holds each planned size, by its name after `likelihood.`."""
    body = None if node.broken else node.normal or node.binomial or node.poisson or node.logistic
    if body is None or body.broken:
        return {}
    if isinstance(body, schema.Logistic):
        return {f"{arm}.n": getattr(body, arm) for arm in ARMS if not getattr(body, arm).broken}
    return dict.fromkeys(body.given(*(key for key in type(body).model_fields if key != "unit")), body)


def size_names(scope: Scope, node: schema.Likelihood) -> dict[str, Meaning]:
    """`likelihood.n` and the like. They are lazy, because a size and a constant may each use the other."""
    names = {}
    for name, holder in _sizes(node).items():
        key = name.rpartition(".")[2]
        domain = POSITIVE if key in ("se", "sd") else COUNT if key == "n" and not node.normal else NON_NEGATIVE
        resolve = partial(scope.fixed, getattr(holder, key), key, domain)
        names[f"likelihood.{name}"] = scope.once(f"likelihood.{name}", holder.line_of(key), resolve)
    if "likelihood.sd" in names and "likelihood.n" in names:
        names.setdefault("likelihood.se", lambda: standard_error(names["likelihood.sd"](), names["likelihood.n"]()))
    return names


def data_names(sampling: Sampling) -> dict[str, Meaning]:
    symbols = () if sampling.key == "logistic" else (sampling.likelihood.outcome, *sampling.planned)
    return {symbol.name: partial(sp.Add, symbol) for symbol in symbols}


def resolve_sampling(scope: Scope, node: schema.Likelihood) -> Sampling | None:
    """`scope` must hold the likelihood's `size_names`."""
    if not node.broken and len(keys := node.given(*KEYS)) != 1:
        scope.refuse(node.at, f"'likelihood' has {listing(keys, 'and')}; write exactly one of {listing(KEYS)}")
        return None
    if node.broken or (body := getattr(node, keys[0])).broken or (node.logistic and len(_sizes(node)) < 2):
        scope.skip()
        return None
    if node.normal and node.normal.given("se", "sd", "n") not in (["se"], ["sd", "n"]):
        found = listing(node.normal.given("se", "sd", "n"), "and")
        scope.refuse(body.at, f"a normal likelihood has {found}; write either 'se', or 'sd' and 'n'")
        return None
    sizes = {
        name.removeprefix("likelihood."): meaning()
        for name, meaning in scope.names.items()
        if name.startswith("likelihood.")
    }
    symbols = {"n": N, "se": SE, "exposure": EXPOSURE} | {f"{arm}.n": CELLS[arm][N] for arm in ARMS}
    planned = {symbol: sizes[name] for name, symbol in symbols.items() if name in sizes}
    sampling = Sampling(LIKELIHOODS[keys[0]], planned, sizes.get("sd"), body.unit or node.unit, body.at)
    return _with_coefficients(scope, node.logistic, sampling) if node.logistic else sampling


def _with_coefficients(scope: Scope, node: schema.Logistic, sampling: Sampling) -> Sampling | None:
    if len(node.given("intercept", "approximation")) != 1:
        message = "'logistic' takes either an 'intercept' prior (exact) or 'approximation: normal'; write exactly one"
        scope.refuse(node.at, message)
        return None
    if node.intercept is None:
        if node.covariates:
            message = "'covariates' need the exact likelihood; give an 'intercept' prior in place of 'approximation'"
            scope.refuse(node.line_of("covariates"), message)
        return None if node.covariates else sampling
    levels = resolve_levels(scope, node)
    coefficients = {name: coefficient_names(name, levels[name]) for name in levels}
    if sum(map(len, coefficients.values())) > MAX_COVARIATES:
        message = (
            f"too many covariates: the limit is {MAX_COVARIATES}, and a factor counts for one less than its levels"
        )
        scope.refuse(node.line_of("covariates"), message)
    scope.workspace.sampling = sampling
    intercept = resolve_prior(scope, node.intercept, Place("the intercept", IDENTITY))
    covariates: dict[str, Prior] = {}
    for name, typed in (node.covariates or {}).items():
        prior = resolve_prior(scope, typed, Place(f"the coefficient of '{name}'", IDENTITY))
        covariates |= dict.fromkeys(coefficients[name], prior)
    return replace(sampling, intercept=intercept, covariates=covariates, levels=levels)
