"""Resolves what is asked of the posterior: the parameter, derived quantities, events and criteria."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from math import isinf

import sympy as sp

from borrowspec.errors import listing
from borrowspec.expressions.domains import FRACTION, POSITIVE, REAL, Domain
from borrowspec.expressions.events import Chain, ParsedForecast, ParsedMean, ParsedRule
from borrowspec.expressions.parser import Identifier, Tree, names
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import LOOK_FRACTION, X
from borrowspec.likelihoods.groups import CONTRASTS
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.spec.plan import Derived, Parameter
from borrowspec.spec.planned_arms import Sampling
from borrowspec.spec.planned_rules import (
    DeclaredCriterion,
    DeclaredForecast,
    DeclaredMean,
    Event,
    LookRule,
    PosteriorRule,
)
from borrowspec.spec.schema.base import Parsed
from borrowspec.spec.schema.spec import ParameterKeys, SpecKeys
from borrowspec.spec.scope import Meaning, Scope


def _name_as_typed(node: ParameterKeys | None) -> str:
    """After a mistake elsewhere in `parameter`, events may still use its name."""
    name = node.typed().get("name") if node else None
    return str(name) if isinstance(name, str) else "theta"


def _is_ratio(contrast: str | None) -> bool:
    return contrast is not None and CONTRASTS[contrast] != IDENTITY


def _null_domain(likelihood: Likelihood | None, contrast: str | None) -> Domain:
    """The values that the parameter, or the contrast of two arms, can take."""
    if _is_ratio(contrast):
        return POSITIVE
    truths = likelihood.truths if likelihood else REAL
    if contrast is None:
        return truths
    width = truths.upper - truths.lower
    return REAL if isinf(width) else Domain(f"between {-width:g} and {width:g}", -width, width)


def _default_null(likelihood: Likelihood | None, contrast: str | None) -> sp.Expr | None:
    """No effect. A single probability or rate has no such value."""
    if _is_ratio(contrast):
        return sp.S.One
    if contrast or (likelihood and likelihood.scale == IDENTITY):
        return sp.S.Zero
    return None


def _check_parameter(scope: Scope, node: ParameterKeys, likelihood: Likelihood | None, contrast: str | None) -> None:
    """Refuses a name, a contrast or a scale that this model cannot have."""
    scope.check_name("parameter", node.name, node.line_of("name"))
    if node.contrast and not contrast:
        scope.refuse(node.line_of("contrast"), "'contrast' has no effect without 'arms'; remove it")
    if likelihood is None:
        return
    key = likelihood.key
    if contrast and contrast not in likelihood.contrasts:
        advice = f"write {listing(likelihood.contrasts)}"
        scope.refuse(node.line_of("contrast"), f"{key} arms have no '{contrast}'; {advice}")
    if node.scale and likelihood.scale != IDENTITY:
        scope.refuse(node.line_of("scale"), f"with a {key} likelihood the parameter is no log; remove 'scale'")


def parameter_name(spec: SpecKeys) -> str:
    return "theta" if spec.parameter is None or spec.parameter.broken else str(spec.parameter.name)


def resolve_parameter(scope: Scope, spec: SpecKeys, samplings: list[Sampling]) -> Parameter:
    """The quantity that is decided on. `samplings` are empty after a mistake in an arm."""
    likelihood = samplings[0].likelihood if samplings else None
    is_log = any(sampling.regression for sampling in samplings)
    contrast = None if spec.arms is None else "difference"
    node = spec.parameter
    if node is None or node.broken:
        return Parameter(_name_as_typed(node), None, None, contrast, None, _default_null(likelihood, contrast), is_log)
    if contrast and node.contrast:
        contrast = node.contrast
    _check_parameter(scope, node, likelihood, contrast)
    if node.null_value:
        null = scope.value(node.null_value, "null_value", _null_domain(likelihood, contrast))
    else:
        null = _default_null(likelihood, contrast)
    is_log = is_log or node.scale == "log"
    # The main model's tables are read first, so an alternative that drops them still has the same name for the ratio.
    measures = (table.reading.measure for table in scope.workspace.ledger.tables.values() if table)
    measure = next(filter(None, measures), None)
    return Parameter(
        node.name, node.description, node.unit, contrast, node.benefit, null, is_log, not node.null_value, measure
    )


def resolve_derived(scope: Scope, spec: SpecKeys, parameter: str) -> dict[str, Derived]:
    """The derived quantities, by name. One may use another, in any order."""
    quantities: dict[str, Meaning] = {parameter: lambda: X}

    def formula(typed: Parsed[Tree]) -> sp.Expr:
        value = scope.plus(quantities).formula(typed)
        if value != sp.nan and not value.has(X):
            return scope.refuse(typed.at, f"'{typed.text}' does not depend on the parameter; use '{parameter}' in it")
        return value

    meanings = {}
    for name, typed in (spec.derived or {}).items():
        scope.check_name("derived quantity", name, typed.at)
        meanings[name] = scope.once(name, typed.at, partial(formula, typed))
        if name == parameter or name in scope.names or name in (spec.hyperparameters or {}):
            scope.refuse(typed.at, f"'{name}' is already a name in this spec; rename the derived quantity")
        quantities.setdefault(name, meanings[name])
    return {name: Derived(meanings[name](), typed.text, typed.at) for name, typed in (spec.derived or {}).items()}


def resolve_event(scope: Scope, typed: Parsed[Chain], quantities: Collection[str]) -> Event | None:
    """An event about one of the quantities, or None after a mistake."""
    chain = typed.tree
    if chain is None:
        scope.skip()
        return None
    found = [i for i, term in enumerate(chain.terms) if isinstance(term, Identifier) and term.name in quantities]
    is_range = len(chain.terms) == 3
    if len(found) != 1 or (is_range and found != [1]):
        example = next(iter(quantities))
        message = f"'{typed.text}' must compare {listing(quantities)} alone with values"
        scope.refuse(typed.at, f"{message}; write it like '{example} > 0' or '0 < {example} < 1'")
        return None

    def end(term: Tree) -> sp.Expr:
        written = Parsed(typed.text, term, typed.at)
        # An end that varies with the look's fraction is checked once that is a number.
        return scope.formula(written) if LOOK_FRACTION.name in names(term) else scope.value(written, "event")

    (position,) = found
    has_lower = position > 0
    has_upper = position < len(chain.terms) - 1
    lower = end(chain.terms[0]) if has_lower else None
    upper = end(chain.terms[-1]) if has_upper else None
    closed = has_lower and not chain.strict[0], has_upper and not chain.strict[-1]
    return Event(typed.text, typed.at, str(chain.terms[position]), lower, upper, closed)


def _threshold(scope: Scope, typed: Parsed[ParsedRule], tree: Tree) -> sp.Expr:
    """Of a probability. One that varies with the look's fraction is checked once that is a number."""
    threshold = scope.formula(Parsed(typed.text, tree, typed.at))
    if not threshold.has(LOOK_FRACTION):
        scope.require(threshold, FRACTION, typed.at, f"the threshold of '{typed.text}'", "write 0.975 or 97.5%")
    return threshold


def _mean_rule(
    scope: Scope, typed: Parsed[ParsedRule], rule: ParsedMean, quantities: Collection[str]
) -> DeclaredMean | None:
    if rule.quantity not in quantities:
        message = f"'{typed.text}' must take the mean of {listing(quantities)} alone"
        scope.refuse(typed.at, f"{message}; for a function of the parameter, give it a name under 'derived'")
        return None
    bound = scope.formula(Parsed(typed.text, rule.threshold, typed.at))
    if not bound.has(LOOK_FRACTION):
        scope.require(bound, REAL, typed.at, f"the bound of '{typed.text}'")
    closed = "=" in rule.comparison
    if ">" in rule.comparison:
        event = Event(typed.text, typed.at, rule.quantity, bound, None, (closed, False))
    else:
        event = Event(typed.text, typed.at, rule.quantity, None, bound, (False, closed))
    return DeclaredMean(typed.text, event, rule.comparison, bound)


def _rule(scope: Scope, typed: Parsed[ParsedRule], quantities: Collection[str]) -> LookRule | None:
    """One criterion, or None after a mistake."""
    rule = typed.tree
    if rule is None:
        scope.skip()
        return None
    if isinstance(rule, ParsedForecast):
        return DeclaredForecast(typed.text, typed.at, rule.comparison, _threshold(scope, typed, rule.threshold))
    if isinstance(rule, ParsedMean):
        return _mean_rule(scope, typed, rule, quantities)
    event = resolve_event(scope, Parsed(typed.text, rule.event, typed.at), quantities)
    if event is None:
        return None
    threshold = _threshold(scope, typed, rule.threshold)
    return DeclaredCriterion(typed.text, replace(event, text=rule.event_text), rule.comparison, threshold)


def resolve_rules(
    scope: Scope, rules: list[Parsed[ParsedRule]] | None, quantities: Collection[str]
) -> tuple[LookRule, ...]:
    """The criteria of a `success` or a `futility`, without those that have a mistake."""
    return tuple(filter(None, (_rule(scope, typed, quantities) for typed in rules or [])))


def resolve_final_rules(
    scope: Scope, rules: list[Parsed[ParsedRule]] | None, quantities: Collection[str]
) -> tuple[PosteriorRule, ...]:
    """The same for the final analysis, where the look's fraction is 1 and nothing is left to predict."""
    criteria = []
    for rule in resolve_rules(scope.plus({LOOK_FRACTION.name: lambda: sp.S.One}), rules, quantities):
        if isinstance(rule, DeclaredForecast):
            scope.refuse(rule.at, "nothing is left to predict at the final analysis; move this criterion to a look")
        else:
            criteria.append(rule)
    return tuple(criteria)
