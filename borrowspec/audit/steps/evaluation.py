"""The value of a printed formula, by walking it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import span_of, value_of
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.steps import arithmetic, indices, integrals, reported
from borrowspec.audit.steps.arithmetic import ZERO, from_log
from borrowspec.audit.steps.conditionals import conditional_value
from borrowspec.audit.steps.context import Bindings
from borrowspec.audit.steps.definitions import Definition
from borrowspec.audit.steps.scope import Cdf, Referent
from borrowspec.audit.steps.variables import is_same
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import X
from borrowspec.graph.arrangements import Linked, MetaAnalytic
from borrowspec.graph.derivation import terms
from borrowspec.graph.derivation.blocks import ConditionalKind, ConditionalValue
from borrowspec.graph.derivation.distributions import DensityAt
from borrowspec.graph.derivation.forms import (
    AmongComponents,
    Applied,
    Chance,
    FunctionName,
    Meaning,
    OfComponent,
    OrderedProduct,
    OrderedSum,
    Over,
)
from borrowspec.graph.nodes import Member, Mixture, Node, Point, Transform
from borrowspec.graph.pooling import HETEROGENEITY
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import LogLikelihood, Sample

_IRRELEVANT = 1e4
"""A conditional prior predictive is raised to this far, in logs, below the average one."""
_CALL_COST, _INTEGRAL_COST = 20, 400
"""The work that is booked for one value of the main computation's densities, and for one of its integrals."""


def evaluate(formula: sp.Basic, context: Bindings) -> Points:
    """The value of a formula, broadcast over the context's bound variables."""
    if formula.is_Symbol:
        return _symbol(formula, context)
    if formula.is_Atom:
        return Points(value_of(formula, {}))
    for kind, rule in _RULES:
        if isinstance(formula, kind):
            return rule(formula, context)
    return arithmetic.call(type(formula), [evaluate(argument, context) for argument in formula.args])


def _defined(definition: Definition, context: Bindings) -> Points:
    context.record.definitions.add(definition)
    return evaluate(definition.formula, context)


def _symbol(symbol: sp.Symbol, context: Bindings) -> Points:
    if symbol in context.bound:
        return context.bound[symbol]
    referent = context.scope.referent(symbol)
    if isinstance(referent, Points):
        context.record.lacks_a_value |= bool(np.isnan(referent.x))
        return referent
    if referent is not None:
        return evaluate(referent, context)
    if definition := context.definitions.of(symbol, context.scope):
        return _defined(definition, context)
    points = context.variables.value(symbol, context.trial).points
    context.record.variables[symbol] = float(points.x)
    return points


def _sum(formula: sp.Expr, context: Bindings) -> Points:
    first, *rest = formula.args
    if first == 1 and len(rest) == 1 and rest[0].could_extract_minus_sign():
        return arithmetic.complement(evaluate(-rest[0], context))
    return arithmetic.total([evaluate(term, context) for term in formula.args])


def _product(formula: sp.Expr, context: Bindings) -> Points:
    return arithmetic.product([evaluate(factor, context) for factor in formula.args])


def _substituted(formula: sp.Subs, context: Bindings) -> Points:
    inner = context
    for symbol, value in zip(formula.variables, formula.point, strict=True):
        inner = inner.binding(symbol, evaluate(value, context))
    return evaluate(formula.expr, inner)


def _piecewise(formula: sp.Piecewise, context: Bindings) -> Points:
    return Points(value_of(formula, {symbol: evaluate(symbol, context).x for symbol in formula.free_symbols}))


def _of_component(formula: OfComponent, context: Bindings) -> Points:
    return evaluate(formula.args[0], context.for_component(int(formula.label) - 1))


def _total(formula: Total, context: Bindings) -> Points:
    (term,) = formula.args
    return arithmetic.total([evaluate(term, context.for_component(position)) for position in context.scope.among])


# Densities


def _flat_values(node: Node, context: Bindings) -> tuple[reported.Numbers, tuple[int, ...]]:
    """The values of a node's symbols as a flat batch for the main computation, and the shape that they had."""
    values = {}
    for symbol in node.symbols:
        value = evaluate(symbol, context).x
        if np.ndim(value):
            value = np.copysign(np.clip(np.abs(value), 1 / reported.FARTHEST, reported.FARTHEST), value)
        values[symbol] = value
    shape = np.broadcast_shapes(*map(np.shape, values.values()))
    for symbol, value in values.items():
        values[symbol] = np.broadcast_to(value, shape).ravel() if np.ndim(value) else np.float64(value)
    return values, shape


def _reported_node(node: Node, scale: Scale, context: Bindings) -> tuple[Density, Array]:
    """The main computation's density of a node, and its row for each value of the bound hyperparameters."""
    values, shape = _flat_values(node, context)
    size = int(np.prod(shape))

    def make() -> Density:
        context.effort.spend(_INTEGRAL_COST * size)
        return context.scope.evaluator.density(node, scale, values, size)

    if shape:
        return make(), np.arange(size).reshape(shape)
    return context.scope.fit.kept((node, scale, frozenset(values.items())), make), 0


def _written_definition(node: Node) -> sp.Expr:
    """The node's definition at X. A member's numbers are not put in, or SymPy would work out 500^300."""
    if isinstance(node, Member):
        return terms.shown_at(terms.in_general(node.family).definition(X), node)
    return node.definition(X)


def _scale_of(node: Node, variable: sp.Expr, context: Bindings) -> Scale:
    """The working scale on which the main computation takes a node's density."""
    if variable in (X, terms.HISTORICAL):
        return context.scope.scale
    return next((part.analysis.likelihood.scale for part in node.walk() if isinstance(part, MetaAnalytic)), IDENTITY)


def _node_density(node: Node, variable: sp.Expr, context: Bindings) -> Points:
    """An explicit density is computed from its definition, and any other is the main computation's."""
    if isinstance(node, Mixture):
        parts = (
            (evaluate(part.weight, context), _node_density(part.distribution, variable, context)) for part in node.parts
        )
        return arithmetic.total([arithmetic.product(part) for part in parts])
    points, is_atom = evaluate(variable, context), context.is_on_atom(variable)
    if isinstance(node, Point):
        return Points(1.0 * is_same(points.x, evaluate(node.value, context).x)) if is_atom else ZERO
    if is_atom:
        return ZERO
    if terms.is_explicit(node) or isinstance(node, Transform):
        lower, upper = (evaluate(end, context).x for end in node.support)
        definition = context.scope.fit.kept(node, lambda: _written_definition(node))
        logs = evaluate(definition, context.binding(X, points)).log_size
        return from_log(np.where((points.x >= lower) & (points.x <= upper), logs, -np.inf))
    density, rows = _reported_node(node, _scale_of(node, variable, context), context)
    return reported.density_value(density, points, is_atom, rows)


def _density_at(formula: DensityAt, context: Bindings) -> Points:
    return _node_density(formula.node, formula.args[1], context)


def _likelihood(likelihood: LogLikelihood, parameter: Points, scale: Scale) -> Points:
    z = np.asarray(span_of((scale.lower, scale.upper), {}).coordinate(parameter), float)
    return from_log(np.reshape(likelihood.log(np.zeros(z.size, np.intp), z.ravel()).value, z.shape))


def _conditional_predictive(context: Bindings) -> Points:
    """The main computation's, for a component without a closed form."""
    scope = context.scope
    node, scale, likelihood = scope.numbered.distribution, scope.arm.graph.scale, scope.whole.log_likelihood
    values, shape = _flat_values(node, context)
    size = int(np.prod(shape))
    context.effort.spend(_INTEGRAL_COST ** len(list(terms.inner_nodes(node))) * size // 10)
    if isinstance(node, Linked):
        historical = scope.evaluator.density(node.historical, scale, values, size)
        logs = reported.behind_link(likelihood, historical, np.broadcast_to(value_of(node.variance, values), size))
    else:
        logs = likelihood.predictive(scope.evaluator.density(node, scale, values, size), np.arange(size)).value
    # A value that is beyond all relevance must still cancel against itself in the conditional posterior.
    least = scope.whole.log_predictive([scope.position])[0] - _IRRELEVANT
    return from_log(np.reshape(np.fmax(logs, least), shape))


def _repeated_table(context: Bindings) -> Points:
    """The posterior predictive probability that a regression's data come again.

    It is the prior predictive of the data taken twice, over that of the data taken once.
    """
    scope = context.scope
    once, groups = scope.whole, scope.arm.graph.groups
    doubled = reported.twice(once.data, groups)
    twice = scope.fit.kept("twice", lambda: scope.model.log_likelihood(doubled, 1, once.prior))

    def log_ratio(rows: Array, z: Array) -> Any:
        return twice.log(rows, z) + -once.log_likelihood.log(rows, z).value

    log = once.density.expect(log_ratio, 1, twice.focus).value[0]
    if not scope.arm.covariates:
        # Counts that are added up no longer say how they were shared between the two trials.
        for group in groups:
            constant = group.likelihood.density.as_independent(X, as_Add=False)[0].xreplace(group.symbols)
            log += 2 * evaluate(constant, context).log_size
            log -= evaluate(
                constant, replace(context, bound={s: Points(doubled[s]) for s in group.symbols.values()})
            ).log_size
    return from_log(log)


def _replicate(context: Bindings) -> Points:
    """The main computation's posterior predictive density."""
    scope = context.scope
    if scope.arm.graph.nuisance:
        return _repeated_table(context)
    outcome = np.float64(evaluate(terms.REPLICATE, context).x)
    data = {**scope.whole.data, scope.numbered.likelihood.outcome: outcome}
    likelihood = Sample(scope.numbered.likelihood.in_repeat, data, 1)
    return from_log(likelihood.predictive(scope.whole.density, reported.ONE_ROW).value[0])


def _given_coefficients(context: Bindings) -> Points:
    """The main computation's likelihood of proportional hazards, at the context's effect and coefficients."""
    scope = context.scope
    coefficients = [evaluate(symbol, context).x for symbol in scope.arm.graph.coefficients]
    context.effort.spend(_CALL_COST * int(np.prod(context.shape)))
    return scope.fit.survival.given_coefficients(float(evaluate(X, context).x), coefficients)


def _referent_value(referent: Referent, name: FunctionName, context: Bindings) -> Points:
    """The value of a named function, at the context's values of its variables."""
    if isinstance(referent, Points):
        return referent
    if isinstance(referent, ConditionalValue):
        return conditional_value(referent, context, evaluate)
    if referent is Meaning.GIVEN_COEFFICIENTS:
        return _given_coefficients(context)
    variable = name.variables[0]
    if isinstance(referent, Node):
        return _node_density(referent, variable, context)
    if isinstance(referent, sp.Basic):
        return evaluate(referent, context)
    if isinstance(referent, Meaning):
        return _replicate(context) if referent is Meaning.REPLICATE else _conditional_predictive(context)
    context.effort.spend(_CALL_COST * int(np.prod(context.shape)))
    if isinstance(referent, LogLikelihood):
        return _likelihood(referent, evaluate(X, context), context.scope.arm.graph.scale)
    if isinstance(referent, Cdf):
        return reported.tail_value(referent.density, evaluate(variable, context))
    assert isinstance(referent, Density)
    within = -np.inf, np.inf
    if name.given and context.shape:
        within = context.scope.fit.kept(referent, lambda: reported.range_of_posterior(referent))
    return reported.density_value(referent, evaluate(variable, context), context.is_on_atom(variable), within=within)


def _normalising_constant(name: FunctionName, definition: Definition, context: Bindings) -> Points:
    limits = [(variable, sp.S.Zero if variable == HETEROGENEITY else -sp.oo, sp.oo) for variable in name.variables]
    integral = sp.Integral(definition.formula, *limits)
    key = definition, context.scope, context.effort.fine
    return context.scope.fit.kept(key, lambda: evaluate(integral, context.unbound()))


def _applied(formula: Applied, context: Bindings) -> Points:
    name, inner = formula.function, context
    for variable, argument in zip(name.variables, formula.arguments, strict=True):
        if argument != variable:
            inner = inner.binding(variable, evaluate(argument, context), context.is_on_atom(argument))
    referent = context.scope.referent(name)
    if referent is not None:
        return _referent_value(referent, name, inner)
    definition = context.definitions.of(name, context.scope)
    if definition is None:
        raise Unchecked(f"no equation defines '{name}'")
    value = _defined(definition, inner)
    # An improper prior stays without its constant, and a posterior gets one.
    if definition.is_up_to_a_constant and name.given:
        return from_log(value.log - _normalising_constant(name, definition, context).log)
    return value


def _chance(formula: Chance, context: Bindings) -> Points:
    """The main computation's probability of an event; for a value of a discrete prior, that in the graph."""
    scope = context.scope
    event, *also = formula.events
    priors = {**scope.arm.hyperpriors, **scope.arm.shared_priors}
    if any(condition in scope.arm.shared_priors for condition in formula.args[1]):
        return conditional_value(ConditionalValue(ConditionalKind.CONTRAST_CDF, scope.arm), context, evaluate)
    if isinstance(event, sp.Eq):
        parts = priors[event.lhs]
        return arithmetic.total(
            [evaluate(part.weight, context) for part in parts if part.distribution == Point(event.rhs)]
        )
    bound = evaluate(event.rhs, context)
    density = scope.whole.hyperparameter(event.lhs) if event.lhs in priors else scope.posteriors.density
    chance = reported.tail_value(density, bound, upper=isinstance(event, sp.Ge))
    if any(isinstance(other, AmongComponents) for other in also):
        return arithmetic.product([chance, from_log(scope.whole.log_weight(scope.whole.users(event.lhs))[0])])
    return chance


def _over(formula: Over, context: Bindings) -> Points:
    if formula.variable in indices.INDICES:
        return indices.over_index(formula, context, evaluate)
    return integrals.integrate(formula, context, evaluate)


_RULES: tuple[tuple[Any, Callable[[Any, Bindings], Points]], ...] = (
    (sp.Mul | OrderedProduct, _product),
    (sp.Add | OrderedSum, _sum),
    (Applied, _applied),
    (OfComponent, _of_component),
    (Total, _total),
    (DensityAt, _density_at),
    (Chance, _chance),
    (sp.Subs, _substituted),
    (sp.Piecewise, _piecewise),
    (Over, _over),
    (sp.Integral, lambda formula, context: integrals.integrate(formula, context, evaluate)),
)
"""How each kind of formula is evaluated. Any other is a function of its arguments."""
