"""Resolves a prior of any kind for the place where it stands."""

from dataclasses import replace

import sympy as sp

from borrowspec.distributions.families import FAMILIES, SPREADS
from borrowspec.errors import listing, refusal, suggestion
from borrowspec.expressions.domains import POSITIVE, PROBABILITY
from borrowspec.expressions.scales import IDENTITY, LOG
from borrowspec.expressions.symbols import named
from borrowspec.spec.document import Entries
from borrowspec.spec.priors import distributions, structures, studies
from borrowspec.spec.priors.rbest import resolve_rbest
from borrowspec.spec.priors.supports import check_support
from borrowspec.spec.schema import priors as schema
from borrowspec.spec.scope import Limit, Place, Scope
from borrowspec.spec.tree import (
    UNBOUNDED,
    Atoms,
    Body,
    DeclaredComponent,
    DeclaredMixture,
    Distribution,
    Hyperparameter,
    Link,
    MetaAnalysis,
    Prior,
    intersection,
)

MAX_PRIORS = 2000
_BELONGS = {"weight": "a component of a mixture", "threshold": "a hyperparameter", "maximize": "a hyperparameter"}


def resolve_prior(scope: Scope, node: schema.PriorKeys, place: Place, allowed: tuple[str, ...] = ()) -> Prior:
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
    if link:
        place = replace(place, cut=UNBOUNDED, linked=True)
    if truncate and sp.nan not in truncate:
        place = replace(place, cut=intersection(place.cut, truncate))
    if link or truncate:
        place = replace(place, is_whole=False)
    body = _body(scope, node, place)
    if isinstance(body, Distribution | Atoms) and sp.nan not in (truncate or ()):
        check_support(scope, body, place, node)
    prior = body if isinstance(body, Prior) else Prior(body, at)
    if isinstance(body, Prior) and (link or truncate):
        prior = Prior(DeclaredMixture((DeclaredComponent("", sp.S.One, body),)), at)
    role = node.role or prior.role or ("historical" if link or isinstance(body, MetaAnalysis) else None)
    return replace(
        prior,
        truncate=truncate or prior.truncate,
        link=link or prior.link,
        role=role,
        rationale=node.rationale or prior.rationale,
        source=node.source or prior.source,
    )


def _body(scope: Scope, node: schema.PriorKeys, place: Place) -> Body | Prior | None:
    kinds = node.given(*schema.KINDS)
    if len(kinds) != 1:
        found = f"is both {listing(kinds, 'and')}" if kinds else "has no distribution"
        scope.refuse(node.at, f"this prior {found}; write exactly one, such as 'normal', 'beta' or 'components'")
        return None
    if getattr(getattr(node, kinds[0]), "broken", False):
        scope.skip()
    elif kinds[0] in FAMILIES:
        return distributions.resolve_family(scope, FAMILIES[kinds[0]], node, place)
    elif node.flat is not None:
        return distributions.resolve_flat(scope, node, place)
    elif node.point:
        return Atoms((scope.value(node.point, "point"),), (sp.S.One,))
    elif node.discrete:
        return distributions.resolve_discrete(scope, node.discrete)
    elif node.density:
        return distributions.resolve_density(scope, node.density, (place.scale.lower, place.scale.upper))
    elif node.components:
        return _mixture(scope, node.components, node.typed("components"), place)
    elif node.structure:
        return structures.resolve_structure(scope, node.structure, place, resolve_prior, resolve_hyperparameter)
    elif node.meta_analysis:
        return _meta_analysis(scope, node.meta_analysis, place)
    elif node.rbest is not None:
        return resolve_rbest(scope, node.rbest, node.line_of("rbest"), place.scale)
    elif node.input is not None and node.input in scope.inputs:
        if given := scope.inputs[node.input]():
            return resolve_prior(given.scope, given.node, replace(place, limits=place.limits + given.limits))
    else:
        advice = suggestion(str(node.input), scope.inputs) if scope.used_at else "'input' belongs inside a structure"
        scope.refuse(node.line_of("input"), f"'{node.input}' is no input of kind 'prior'; {advice}")
    return None


def _link(scope: Scope, node: schema.LinkKeys, place: Place) -> Link | None:
    if node.broken:
        scope.skip()
    elif not place.is_parameter:
        scope.refuse(node.at, f"the prior of {place.subject} cannot have a 'link'; remove it")
    elif len(spreads := node.given(*SPREADS)) != 1:
        scope.refuse(node.at, f"'link' has {listing(spreads, 'and')}; write exactly one of {listing(SPREADS)}")
    else:
        spike = scope.value(node.spike, "spike", PROBABILITY) if node.spike else None
        return Link(spreads[0], scope.value(getattr(node, spreads[0]), spreads[0], POSITIVE), spike)
    return None


def _weight(scope: Scope, node: schema.PriorKeys) -> sp.Expr | None:
    # A weight among a family's arguments is reported there.
    if node.broken or any("weight" in getattr(node, key) for key in node.given(*FAMILIES)):
        return scope.skip()
    return scope.value(node.weight, "weight", PROBABILITY) if node.weight else None


def _mixture(scope: Scope, nodes: dict[str, schema.PriorKeys], typed: Entries, place: Place) -> DeclaredMixture:
    weights = [_weight(scope, node) for node in nodes.values()]
    components = []
    shares = distributions.weights_with_rest(scope, weights, typed.at) if typed.complete else [sp.nan] * len(nodes)
    for (name, node), weight in zip(nodes.items(), shares, strict=True):
        if not name or ("/" in name and name.partition("/")[0] in nodes):
            scope.refuse(node.at, f"'{name}' would be mistaken for the path of another component; rename it")
        prior = resolve_prior(scope, node, replace(place, path=(*place.path, name), is_whole=False), ("weight",))
        components.append(DeclaredComponent(name, weight, prior))
    return DeclaredMixture(tuple(components))


def _atoms(prior: Prior) -> list[sp.Expr]:
    return [value for part in prior.walk() if isinstance(part.body, Atoms) for value in part.body.values]


def _meta_analysis(scope: Scope, node: schema.MetaAnalysisKeys, place: Place) -> MetaAnalysis | None:
    sampling = scope.workspace.sampling
    if not place.is_parameter or sampling is None:
        scope.refuse(node.at, f"the prior of {place.subject} cannot be a 'meta_analysis'; give it a distribution")
        return None
    fixed = scope.without_unknowns("a meta-analysis has its own priors, which take numbers and constants")
    mean = None if node.mean == "flat" else resolve_prior(fixed, node.mean, Place("the mean of the studies", IDENTITY))
    heterogeneity = resolve_prior(fixed, node.heterogeneity, Place("the between-study sd", LOG))
    if mean and _atoms(mean):
        message = "with a single value as 'mean', a between-study sd of 0 would leave no uncertainty; keep it positive"
        for value in _atoms(heterogeneity):
            scope.require(value, POSITIVE, heterogeneity.at, message, plain=True)
    rows = studies.resolve_studies(fixed, node, sampling)
    return MetaAnalysis(sampling.likelihood, rows, mean, heterogeneity) if rows else None


def resolve_hyperparameter(scope: Scope, label: str, node: schema.PriorKeys, limits: tuple[Limit, ...] = ()) -> sp.Expr:
    if node.broken:
        return scope.skip()
    if node.input is not None and node.input in scope.inputs and node.model_fields_set == {"input"}:
        # The user's own prior stands here, and may have a `threshold` or be `maximize`.
        given = scope.inputs[node.input]()
        return resolve_hyperparameter(given.scope, label, given.node, limits + given.limits) if given else sp.nan
    symbol, prior, bounds, mistakes = named(label), None, None, len(scope.workspace.ledger.problems)
    if node.maximize is None:
        prior = resolve_prior(scope, node, Place(f"'{label}'", IDENTITY, path=(label,), limits=limits), ("threshold",))
        if len(scope.workspace.ledger.problems) > mistakes or any(part.body is None for part in prior.walk()):
            return scope.skip()
    elif node.maximize.broken:
        return scope.skip()
    elif extra := node.given(*schema.KINDS, "link", "truncate", "weight", "threshold"):
        return scope.refuse(node.at, f"'maximize' stands in place of a prior; remove {listing(extra, 'and')}")
    else:
        bounds = scope.fixed(node.maximize.lower, "lower"), scope.fixed(node.maximize.upper, "upper")
        scope.require(bounds[1] - bounds[0], POSITIVE, node.maximize.at, "'lower' must be below 'upper'", plain=True)
        if not all(scope.within_limits(end, limits, node.maximize.at, "'maximize'") for end in bounds):
            return sp.nan
    threshold = scope.fixed(node.threshold, "threshold") if node.threshold else None
    scope.workspace.hyperparameters[symbol] = Hyperparameter(symbol, scope.located(node.at), prior, bounds, threshold)
    return symbol
