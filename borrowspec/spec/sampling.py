"""Resolves a likelihood, and the names that it brings into scope."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

import sympy as sp

from borrowspec.errors import listing
from borrowspec.expressions.domains import COUNT
from borrowspec.expressions.parser import names as names_in
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import datum, datum_name
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.groups import Group, Regression, groups_of
from borrowspec.likelihoods.inputs import Key
from borrowspec.likelihoods.normal_sample import NORMAL_SAMPLE, TRUE_SD
from borrowspec.likelihoods.proportional_hazards import HazardRegression
from borrowspec.likelihoods.rows import column_name
from borrowspec.spec.covariates import coefficient_names, resolve_levels
from borrowspec.spec.planned_arms import Sampling
from borrowspec.spec.priors.resolve import resolve_prior
from borrowspec.spec.schema import likelihoods as schema
from borrowspec.spec.schema.base import Expression, Keys
from borrowspec.spec.scope import Meaning, Place, Scope
from borrowspec.spec.settings import check_timing, setting_meanings
from borrowspec.spec.tree import Prior

MAX_COVARIATES = 15
_PREFIX = "likelihood."


def _typed_sizes(node: schema.LikelihoodKeys) -> dict[Group, Keys]:
    """For each group of the likelihood, the node that holds its planned size, unless that has a mistake."""
    keys = [] if node.broken else node.given(*LIKELIHOODS)
    if not keys or getattr(node, keys[0]).broken:
        return {}
    body = getattr(node, keys[0])
    holders = {group: getattr(body, group.name) if group.name else body for group in groups_of(LIKELIHOODS[keys[0]])}
    return {group: holder for group, holder in holders.items() if not holder.broken}


def hyperparameters_in(typed: Expression, hyperparameters: Collection[str]) -> list[str]:
    """Those of these names that a formula uses."""
    return [] if typed.tree is None else [name for name in names_in(typed.tree) if name in hyperparameters]


def uncertain_keys(node: schema.LikelihoodKeys, hyperparameters: Collection[str]) -> dict[Key, Expression]:
    """The keys of a likelihood in which a hyperparameter may stand, and does."""
    found = {}
    for group, holder in _typed_sizes(node).items():
        for key in (*group.likelihood.inputs.planned, *group.likelihood.settings):
            typed = getattr(holder, key.name) if key.may_be_uncertain else None
            if typed is not None and hyperparameters_in(typed, hyperparameters):
                found[key] = typed
    return found


def size_names(scope: Scope, node: schema.LikelihoodKeys, uncertain: Collection[Key]) -> dict[str, Meaning]:
    """`likelihood.n` and the like, but for the `uncertain` keys.

    They are lazy, because a size and a constant may each use the other.
    """
    names: dict[str, Meaning] = {}
    holders = _typed_sizes(node)
    for group, holder in holders.items():
        inputs = group.likelihood.inputs
        prefix = f"{_PREFIX}{group.name}." if group.name else _PREFIX
        sizes: dict[str, Meaning] = {}
        for key in inputs.planned:
            if holder.given(key.name) and key not in uncertain:
                resolve = partial(scope.fixed, getattr(holder, key.name), key.name, key.domain)
                sizes[key.name] = scope.once(prefix + key.name, holder.line_of(key.name), resolve)
        sizes |= inputs.implied_sizes(sizes)
        names |= {prefix + name: meaning for name, meaning in sizes.items()}
    if holders:
        body = getattr(node, node.given(*LIKELIHOODS)[0])
        known = [key for key in next(iter(holders)).likelihood.settings if key not in uncertain]
        settings = setting_meanings(scope, body, known)
        names |= {_PREFIX + name: meaning for name, meaning in settings.items()}
    return names


def data_names(sampling: Sampling) -> dict[str, Meaning]:
    """`data.events` and the like, which a prior may use. A regression has none, nor have rows alone."""
    if sampling.regression or not sampling.likelihood.has_totals:
        return {}
    likelihood = sampling.likelihood
    sizes = [likelihood.size] if likelihood.is_survival else sampling.planned
    values = {symbol.name: symbol for symbol in (likelihood.outcome, *sizes)}
    for column, setting in likelihood.rows.planned.items() if likelihood.rows else ():
        # The total of a column that is planned for each patient, such as the exposure that a structure may ask for.
        total = datum(str(column_name(column)))
        values[total.name] = likelihood.size * sampling.settings[setting]
        values[_PREFIX + datum_name(total)] = values[total.name].xreplace(sampling.planned)
    return {name: partial(sp.Add, value) for name, value in values.items()}


def uncertain_names(sampling: Sampling, uncertain: Mapping[str, sp.Expr]) -> dict[str, Meaning]:
    """For a prior: `likelihood.sd` and the like where they are uncertain, and what follows from them."""
    values = {_PREFIX + name: value for name, value in uncertain.items()}
    for symbol, formula in sampling.likelihood.implied.items():
        values[symbol.name] = formula.xreplace(sampling.settings)
        values[_PREFIX + datum_name(symbol)] = values[symbol.name].xreplace(sampling.planned)
    return {name: partial(sp.Add, value) for name, value in values.items()}


def _is_planned_in_one_way(scope: Scope, group: Group, holder: Keys) -> bool:
    inputs = group.likelihood.inputs
    given = holder.given(*(key.name for key in inputs.planned))
    if tuple(given) in inputs.ways_to_plan:
        return True
    ways = ", or ".join(" and ".join(map(repr, way)) for way in inputs.ways_to_plan)
    scope.refuse(holder.at, f"a {group.likelihood.key} likelihood has {listing(given, 'and')}; write either {ways}")
    return False


def _with_unknown_sd(scope: Scope, sampling: Sampling, node: Keys) -> Sampling:
    """The likelihood of the observations themselves, in place of that of their mean with a known standard error."""
    assert sampling.sd is not None
    for size in sampling.planned.values():
        scope.require(size, COUNT, node.line_of("n"), "with an unknown sd, 'n'")
    return replace(sampling, declared=NORMAL_SAMPLE, sd=None, settings={TRUE_SD.symbol: sampling.sd})


def resolve_sampling(scope: Scope, node: schema.LikelihoodKeys, uncertain: Mapping[str, sp.Expr]) -> Sampling | None:
    """An arm's likelihood, or None after a mistake.

    `scope` must hold its `size_names`, and `uncertain` has the formula of each of its `uncertain_keys`, by name.
    """
    if node.broken:
        scope.skip()
        return None
    keys = node.given(*LIKELIHOODS)
    if len(keys) != 1:
        scope.refuse(node.at, f"'likelihood' has {listing(keys, 'and')}; write exactly one of {listing(LIKELIHOODS)}")
        return None
    declared = LIKELIHOODS[keys[0]]
    holders = _typed_sizes(node)
    if len(holders) < len(groups_of(declared)):
        scope.skip()
        return None
    if not all(_is_planned_in_one_way(scope, group, holder) for group, holder in holders.items()):
        return None
    sizes = {name.removeprefix(_PREFIX): meaning() for name, meaning in scope.names.items() if name.startswith(_PREFIX)}
    sizes |= uncertain
    sd = sizes.pop("sd", None)
    keys_of_settings = {key.name: key for key in groups_of(declared)[0].likelihood.settings}
    settings = {datum(name): sizes.pop(name) for name in list(sizes) if name.partition(".")[0] in keys_of_settings}
    for key in keys_of_settings.values():
        if key.default is not None:
            settings.setdefault(key.symbol, key.default)
    planned = {datum(name): size for name, size in sizes.items()}
    body = getattr(node, declared.key)
    check_timing(scope, body, settings)
    sampling = Sampling(
        declared, planned, sd, body.unit or node.unit, body.at, settings=settings, is_uncertain=bool(uncertain)
    )
    if isinstance(declared, HazardRegression):
        return _with_covariates(scope, body, declared, sampling)
    if isinstance(declared, Regression):
        return _with_coefficients(scope, body, declared, sampling)
    return _with_unknown_sd(scope, sampling, body) if "sd" in uncertain else sampling


def _with_coefficients(
    scope: Scope, node: schema.RegressionKeys, regression: Regression, sampling: Sampling
) -> Sampling | None:
    """A regression with the priors of its intercept and its covariates. Its approximation has neither."""
    if len(node.given("intercept", "approximation")) != 1:
        ways = f"an 'intercept' prior (exact) or 'approximation: {regression.approximation.key}'"
        scope.refuse(node.at, f"'{regression.key}' takes either {ways}; write exactly one")
        return None
    if node.intercept is None and node.covariates:
        message = "'covariates' need the exact likelihood; give an 'intercept' prior in place of 'approximation'"
        scope.refuse(node.line_of("covariates"), message)
        return None
    if node.intercept is None:
        return sampling
    scope.workspace.sampling = sampling
    intercept = resolve_prior(scope, node.intercept, Place("the intercept", IDENTITY))
    return replace(_with_covariates(scope, node, regression, sampling), intercept=intercept)


def _with_covariates(
    scope: Scope, node: schema.RegressionKeys | schema.HazardKeys, regression: Regression, sampling: Sampling
) -> Sampling:
    """A regression with the priors of the coefficients of any covariates."""
    levels = resolve_levels(scope, node, regression)
    coefficients = {name: coefficient_names(name, levels[name]) for name in levels}
    if sum(map(len, coefficients.values())) > MAX_COVARIATES:
        message = (
            f"too many covariates: the limit is {MAX_COVARIATES}, and a factor counts for one less than its levels"
        )
        scope.refuse(node.line_of("covariates"), message)
    scope.workspace.sampling = sampling
    covariates: dict[str, Prior] = {}
    for name, typed in (node.covariates or {}).items():
        prior = resolve_prior(scope, typed, Place(f"the coefficient of '{name}'", IDENTITY))
        covariates |= dict.fromkeys(coefficients[name], prior)
    return replace(sampling, covariates=covariates, levels=levels)
