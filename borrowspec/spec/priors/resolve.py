"""Resolves a prior of any kind for the place where it stands."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import sympy as sp

from borrowspec.distributions.families import FAMILIES, SPREADS
from borrowspec.errors import Location, listing, refusal, suggestion
from borrowspec.expressions.domains import POSITIVE, PROBABILITY
from borrowspec.expressions.scales import IDENTITY, LOG
from borrowspec.expressions.symbols import named
from borrowspec.likelihoods.sample_sd import SAMPLE_SD_LIKELIHOOD
from borrowspec.spec.covariates import coefficient_names
from borrowspec.spec.document import Entries
from borrowspec.spec.planned_arms import Sampling
from borrowspec.spec.priors import distributions, settings, structures, studies
from borrowspec.spec.priors.rbest import resolve_rbest
from borrowspec.spec.priors.supports import check_support
from borrowspec.spec.schema import priors as schema
from borrowspec.spec.schema.base import Keys
from borrowspec.spec.scope import Limit, Place, Scope
from borrowspec.spec.tree import (
    UNBOUNDED,
    Atoms,
    Body,
    Bounds,
    DeclaredComponent,
    DeclaredDistribution,
    DeclaredMixture,
    Hyperparameter,
    Link,
    MetaAnalysis,
    Prior,
    intersection,
)

MAX_PRIORS = 2000
_BELONGS = {"weight": "a component of a mixture", "threshold": "a hyperparameter", "maximize": "a hyperparameter"}


def resolve_prior(scope: Scope, node: schema.PriorKeys, place: Place, allowed: tuple[str, ...] = ()) -> Prior:
    """The prior that stands at a place. `allowed` are those of `weight` and `threshold` that it may have there."""
    at = scope.located(node.at)
    scope.workspace.ledger.priors += 1
    if scope.workspace.ledger.priors > MAX_PRIORS:
        raise refusal(at, f"too many components: the limit is {MAX_PRIORS:,} over the whole spec")
    if node.broken:
        scope.skip()
        return Prior(None, at)
    for key in node.given(*(key for key in _BELONGS if key not in allowed)):
        scope.refuse(node.line_of(key), f"'{key}' has no effect here, as it belongs to {_BELONGS[key]}; remove it")
    link = _link(scope, node.link, place) if node.link else None
    truncate = node.truncate and distributions.resolve_bounds(scope, node.truncate, UNBOUNDED, "truncate")
    place = _place_of_body(place, link, truncate)
    body = _body(scope, node, place)
    if isinstance(body, DeclaredDistribution | Atoms) and sp.nan not in (truncate or ()):
        check_support(scope, body, place, node)
    if not isinstance(body, Prior):
        prior = Prior(body, at)
    elif link or truncate:
        # A structure's input may have a link or a truncation already, so it is wrapped.
        prior = Prior(DeclaredMixture((DeclaredComponent("", sp.S.One, body),)), at)
    else:
        prior = body
    implied_role = "historical" if link or isinstance(body, MetaAnalysis) else None
    return replace(
        prior,
        truncate=truncate or prior.truncate,
        link=link or prior.link,
        role=node.role or prior.role or implied_role,
        rationale=node.rationale or prior.rationale,
        source=node.source or prior.source,
    )


def _place_of_body(place: Place, link: Link | None, truncate: Bounds | None) -> Place:
    """The place under a prior's link and truncation. A truncation outside a link does not bound what is inside it."""
    if link:
        place = replace(place, cut=UNBOUNDED, linked=True, is_whole=False)
    if truncate:
        place = replace(place, is_whole=False)
    if truncate and sp.nan not in truncate:
        place = replace(place, cut=intersection(place.cut, truncate))
    return place


def _body(scope: Scope, node: schema.PriorKeys, place: Place) -> Body | Prior | None:
    """What stands under the prior's one kind, or None after a mistake. A structure's input is a whole prior."""
    kinds = node.given(*schema.KINDS)
    if len(kinds) != 1:
        found = f"is both {listing(kinds, 'and')}" if kinds else "has no distribution"
        scope.refuse(node.at, f"this prior {found}; write exactly one, such as 'normal', 'beta' or 'components'")
        return None
    (kind,) = kinds
    typed = getattr(node, kind)
    if isinstance(typed, Keys) and typed.broken:
        scope.skip()
        return None
    if kind in FAMILIES:
        return distributions.resolve_family(scope, FAMILIES[kind], node, place)
    resolvers: dict[str, Callable[[], Body | Prior | None]] = {
        "flat": lambda: distributions.resolve_flat(scope, node, place),
        "reference": lambda: distributions.resolve_reference(scope, node, place),
        "point": lambda: Atoms((scope.value(typed, "point"),), (sp.S.One,)),
        "discrete": lambda: distributions.resolve_discrete(scope, typed),
        "density": lambda: distributions.resolve_density(scope, typed, (place.scale.lower, place.scale.upper)),
        "components": lambda: _mixture(scope, typed, node.typed(kind), place),
        "structure": lambda: structures.resolve_structure(scope, typed, place, resolve_prior, resolve_hyperparameter),
        "meta_analysis": lambda: _meta_analysis(scope, typed, place),
        "rbest": lambda: resolve_rbest(scope, typed, node.line_of(kind), place.scale),
        "input": lambda: _input(scope, typed, node.line_of(kind), place),
    }
    return resolvers[kind]()


def _input(scope: Scope, name: str, at: Location, place: Place) -> Prior | None:
    """The prior that a structure was given under this name, or None after a mistake."""
    if name not in scope.inputs:
        advice = suggestion(name, scope.inputs) if scope.used_at else "'input' belongs inside a structure"
        scope.refuse(at, f"'{name}' is no input of kind 'prior'; {advice}")
        return None
    given = scope.inputs[name]()
    if given is None:
        return None
    return resolve_prior(given.scope, given.node, replace(place, limits=place.limits + given.limits))


def _link(scope: Scope, node: schema.LinkKeys, place: Place) -> Link | None:
    """The link of a prior, or None after a mistake."""
    if node.broken:
        scope.skip()
        return None
    if not place.is_parameter:
        scope.refuse(node.at, f"the prior of {place.subject} cannot have a 'link'; remove it")
        return None
    spreads = node.given(*SPREADS)
    if len(spreads) != 1:
        scope.refuse(node.at, f"'link' has {listing(spreads, 'and')}; write exactly one of {listing(SPREADS)}")
        return None
    spike = scope.value(node.spike, "spike", PROBABILITY) if node.spike else None
    return Link(spreads[0], scope.value(getattr(node, spreads[0]), spreads[0], POSITIVE), spike)


def _weight(scope: Scope, node: schema.PriorKeys) -> sp.Expr | None:
    # A weight among a family's arguments is reported there.
    if node.broken or any("weight" in getattr(node, key) for key in node.given(*FAMILIES)):
        return scope.skip()
    return scope.value(node.weight, "weight", PROBABILITY) if node.weight else None


def _mixture(scope: Scope, nodes: dict[str, schema.PriorKeys], typed: Entries, place: Place) -> DeclaredMixture:
    """The components with their weights. `typed` are their entries as they were read."""
    weights = [_weight(scope, node) for node in nodes.values()]
    components = []
    shares = distributions.weights_with_rest(scope, weights, typed.at) if typed.complete else [sp.nan for _ in nodes]
    for (name, node), weight in zip(nodes.items(), shares, strict=True):
        if not name or ("/" in name and name.partition("/")[0] in nodes):
            scope.refuse(node.at, f"'{name}' would be mistaken for the path of another component; rename it")
        prior = resolve_prior(scope, node, replace(place, path=(*place.path, name), is_whole=False), ("weight",))
        components.append(DeclaredComponent(name, weight, prior))
    return DeclaredMixture(tuple(components))


def _atoms(prior: Prior) -> list[sp.Expr]:
    """The single values that the prior gives a probability to."""
    values: list[sp.Expr] = []
    for part in prior.walk():
        if isinstance(part.body, Atoms):
            values += part.body.values
    return values


def _meta_analysis(scope: Scope, node: schema.MetaAnalysisKeys, place: Place) -> MetaAnalysis | None:
    """The meta-analysis, or None after a mistake."""
    sampling = scope.workspace.sampling if place.is_parameter else None
    if place.is_sd:
        sampling = Sampling(SAMPLE_SD_LIKELIHOOD, {}, None, None, node.at)
    if sampling is None:
        scope.refuse(node.at, f"the prior of {place.subject} cannot be a 'meta_analysis'; give it a distribution")
        return None
    fixed = scope.without_unknowns("a meta-analysis has its own priors, which take numbers and constants")
    mean = None if node.mean == "flat" else resolve_prior(fixed, node.mean, Place("the mean of the studies", IDENTITY))
    stratified = node.heterogeneity if isinstance(node.heterogeneity, schema.StrataKeys) else None
    if stratified and stratified.broken:
        scope.skip()
        return None
    mistakes = len(scope.workspace.ledger.problems)
    columns = settings.setting_columns(fixed, node)
    if len(scope.workspace.ledger.problems) > mistakes or any(part.broken for part in (node.covariates or {}).values()):
        scope.skip()
        return None
    coefficients: dict[str, Prior | None] = {}
    for name, levels in columns.covariates:
        coefficients |= dict.fromkeys(coefficient_names(name, levels), _coefficient(fixed, node, name))
    sds = _between_study_sds(fixed, node.heterogeneity, mean)
    current = settings.resolve_current(fixed, node, columns)
    rows = studies.resolve_studies(fixed, node, sampling, columns)
    if not rows or current is None:
        scope.skip()
        return None
    if stratified:
        settings.declare_strata(scope, stratified, [current, *(row.setting for row in rows)])
    return MetaAnalysis(
        sampling.historical_likelihood,
        rows,
        mean,
        sds[current.stratum],
        coefficients,
        levels=dict(columns.covariates),
        strata={name: sds[name] for name in columns.strata},
        by=columns.by,
        current=current,
        at=node.at,
    )


def _coefficient(scope: Scope, node: schema.MetaAnalysisKeys, name: str) -> Prior | None:
    """The prior of a covariate's coefficient. None is flat."""
    typed = (node.covariates or {})[name]
    prior = resolve_prior(scope, typed, Place(f"the coefficient of '{name}'", IDENTITY, is_whole=bool(typed.flat)))
    return None if typed.flat else prior


def _between_study_sds(
    scope: Scope, node: schema.PriorKeys | schema.StrataKeys, mean: Prior | None
) -> Mapping[str | None, Prior]:
    """The prior of the between-study sd in each stratum. Without strata the one key is None."""
    priors: dict[str | None, Prior] = {}
    if isinstance(node, schema.StrataKeys):
        for name, typed in node.strata.items():
            priors[name] = resolve_prior(scope, typed, Place(f"the between-study sd of '{name}'", LOG))
    else:
        priors[None] = resolve_prior(scope, node, Place("the between-study sd", LOG))
    if mean and _atoms(mean):
        message = "with a single value as 'mean', a between-study sd of 0 would leave no uncertainty; keep it positive"
        for prior in priors.values():
            for value in _atoms(prior):
                scope.require(value, POSITIVE, prior.at, message, plain=True)
    return priors


def _maximized_within(scope: Scope, node: schema.PriorKeys, limits: tuple[Limit, ...]) -> Bounds | None:
    """The bounds of `maximize`, or None after a mistake."""
    typed = node.maximize
    assert typed is not None
    if typed.broken:
        scope.skip()
        return None
    extra = node.given(*schema.KINDS, "link", "truncate", "weight", "threshold")
    if extra:
        scope.refuse(node.at, f"'maximize' stands in place of a prior; remove {listing(extra, 'and')}")
        return None
    lower = scope.fixed(typed.lower, "lower")
    upper = scope.fixed(typed.upper, "upper")
    scope.require(upper - lower, POSITIVE, typed.at, "'lower' must be below 'upper'", plain=True)
    if not all(scope.within_limits(end, limits, typed.at, "'maximize'") for end in (lower, upper)):
        return None
    return lower, upper


def resolve_hyperparameter(scope: Scope, label: str, node: schema.PriorKeys, limits: tuple[Limit, ...] = ()) -> sp.Expr:
    """Adds a hyperparameter to the arm under `label`. Returns its symbol, or NaN after a mistake."""
    if node.broken:
        return scope.skip()
    if node.input is not None and node.input in scope.inputs and node.model_fields_set == {"input"}:
        # The user's prior stands here, and may have a `threshold` or be `maximize`.
        given = scope.inputs[node.input]()
        return resolve_hyperparameter(given.scope, label, given.node, limits + given.limits) if given else sp.nan
    prior = None
    bounds = None
    if node.maximize is None:
        mistakes = len(scope.workspace.ledger.problems)
        place = Place(f"'{label}'", IDENTITY, path=(label,), limits=limits)
        if label in scope.workspace.sds:
            place = replace(place, scale=LOG, is_whole=True, is_sd=True)
        prior = resolve_prior(scope, node, place, ("threshold",))
        if len(scope.workspace.ledger.problems) > mistakes or prior.has_mistake:
            return scope.skip()
    else:
        bounds = _maximized_within(scope, node, limits)
        if bounds is None:
            return sp.nan
    symbol = named(label)
    threshold = scope.fixed(node.threshold, "threshold") if node.threshold else None
    scope.workspace.hyperparameters[symbol] = Hyperparameter(symbol, scope.located(node.at), prior, bounds, threshold)
    return symbol


def with_hyperparameters(scope: Scope, nodes: Mapping[str, schema.PriorKeys]) -> Scope:
    """The scope in which a prior may use these hyperparameters. Each is added to its workspace when first used."""
    names = dict(scope.names)
    scope = replace(scope, names=names, is_fixed=False)
    for label, node in nodes.items():
        resolve = partial(resolve_hyperparameter, scope, label, node)
        names[label] = scope.define("hyperparameter", label, node.at, resolve)
    return scope
