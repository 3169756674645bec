"""Printed integrals, and sums over a variable's values. An integral takes in every atom within its limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Exhausted, Unchecked
from borrowspec.audit.direct.integration.formulas import cleaned
from borrowspec.audit.direct.integration.panels import INTEGRAL_COST, log_integrals
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span
from borrowspec.audit.direct.integration.tabulation import tabulate
from borrowspec.audit.steps import arithmetic
from borrowspec.audit.steps.arithmetic import ZERO, from_log
from borrowspec.audit.steps.context import Bindings, Evaluate
from borrowspec.audit.steps.meta_regression import over_deviation, placed
from borrowspec.audit.steps.sampling import log_integral
from borrowspec.audit.steps.variables import is_same
from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation import terms
from borrowspec.graph.derivation.forms import Applied, SumOver
from borrowspec.graph.derivation.steps.survival.terms import ALL_EVENTS, HAZARD, WEIGHTED_EXPOSURE
from borrowspec.graph.pooling import HETEROGENEITY, POOLED_MEAN

_MOST_PEAKS, _MOST_INNER_PEAKS = 60, 3
_MOST_INNER_INTEGRALS = 20_000
_MOST_SAMPLED_AT_ONCE = 8192


@dataclass(frozen=True)
class _Limits:
    """One variable of an integral or of a sum."""

    variable: sp.Symbol
    lower: sp.Expr
    upper: sp.Expr
    is_sum: bool = False


def _opened(formula: sp.Integral | SumOver, context: Bindings) -> tuple[list[_Limits], sp.Expr]:
    """Its variables, outermost first, and its integrand. The vector of coefficients counts as all its entries."""
    if isinstance(formula, SumOver):
        return [_Limits(formula.variable, formula.lower, sp.oo, is_sum=True)], formula.term
    limits = []
    for variable, lower, upper in reversed(formula.limits):
        entries = context.scope.arm.graph.coefficients if variable == terms.COEFFICIENTS else [variable]
        if context.scope.regression:
            entries = context.scope.regression.entries(variable)
        limits += [_Limits(entry, lower, upper) for entry in entries]
    return limits, formula.function


def _is_hyperparameter(variable: sp.Symbol, context: Bindings) -> bool:
    arm = context.scope.arm
    return variable in arm.hyperpriors or variable in arm.shared_priors


def _flattened(formula: sp.Integral | SumOver, context: Bindings) -> tuple[list[_Limits], sp.Expr]:
    """The same, with any average over further hyperparameters that is a factor of the integrand taken in."""
    limits, integrand = _opened(formula, context)
    factors = sp.Mul.make_args(integrand)
    for factor in factors:
        if isinstance(factor, sp.Integral | SumOver):
            inner_limits, inner_integrand = _flattened(factor, context)
            if _is_hyperparameter(inner_limits[0].variable, context):
                others = (other for other in factors if other is not factor)
                return limits + inner_limits, sp.Mul(*others, inner_integrand)
    return limits, integrand


def _span(limits: _Limits, context: Bindings, evaluate: Evaluate) -> Span:
    return Span(evaluate(limits.lower, context).x, evaluate(limits.upper, context).x)


def _atoms(limits: _Limits, context: Bindings, evaluate: Evaluate) -> Iterator[tuple[Points, Points]]:
    """Each atom of the variable, with 1 where it lies within the limits and 0 where it does not."""
    span = _span(limits, context, evaluate)
    for atom in context.variables.atoms(limits.variable):
        is_within = (
            ((span.lower <= atom) & (atom <= span.upper)) | is_same(atom, span.lower) | is_same(atom, span.upper)
        )
        yield Points(np.float64(atom)), Points(1.0 * is_within)


def _names_density(integrand: sp.Expr, variable: sp.Symbol) -> bool:
    """Whether the integrand holds a named density of the variable, such as p(κ)."""
    return any(call.function.is_density and variable in call.arguments for call in integrand.atoms(Applied))


def _moving_peaks(variable: sp.Symbol, context: Bindings, evaluate: Evaluate) -> list[Peak]:
    """In a meta-analysis or a baseline: the peaks, on the working scale, that move with the other variables."""
    if variable == HAZARD:
        events, exposure = evaluate(ALL_EVENTS, context).x + 0.5, evaluate(WEIGHTED_EXPOSURE, context).x
        return [(np.log(events / exposure), events**-0.5)] if np.all(exposure > 0) else []
    if variable == terms.STUDY_EFFECT:
        row = {symbol: evaluate(symbol, context).x for symbol in context.variables.table}
        around_mean = evaluate(POOLED_MEAN, context).x, evaluate(HETEROGENEITY, context).x
        return [around_mean, context.variables.study_estimates(row)]
    if variable != POOLED_MEAN:
        return []
    centres, widths = context.variables.study_estimates(context.variables.table)
    heterogeneity = evaluate(HETEROGENEITY, context).x
    peaks = [(np.mean(centres), np.hypot(np.mean(widths), heterogeneity) / np.sqrt(len(centres)))]
    if X in context.record.variables:
        peaks.append((evaluate(context.scope.scale.coordinate, context).x, heterogeneity))
    return peaks


def _peaks(variable: sp.Symbol, span: Span, context: Bindings, evaluate: Evaluate) -> list[Peak]:
    peaks = _moving_peaks(variable, context, evaluate) + context.variables.peaks(variable, span.envelope)
    return peaks[:_MOST_PEAKS] or [(0.0, 1.0)]


def _one_integral(limits: _Limits, integrand: sp.Expr, context: Bindings, evaluate: Evaluate) -> Points:
    """On panels that are halved until they follow the integrand, which may change its sign."""
    span, variable = _span(limits, context, evaluate), limits.variable
    if not span.lower < span.upper:
        return ZERO
    has_mass = has_negative_part = has_values = False

    def log_size(points: Points) -> Array:
        nonlocal has_mass, has_negative_part, has_values
        value = evaluate(integrand, context.binding(variable, points))
        has_values = True
        has_mass |= bool(np.any(value.log_size > -np.inf))
        has_negative_part |= bool(np.any(arithmetic.is_negative(value) & (value.log_size > -np.inf)))
        return value.log_size

    try:
        table = tabulate(log_size, span, _peaks(variable, span, context, evaluate), context.effort)
    except Unchecked as reason:
        # Only an integrand that was seen to vanish has an integral of 0.
        if has_mass or not has_values or isinstance(reason, Exhausted):
            raise
        return ZERO
    if not has_negative_part:
        return from_log(table.log_mass)
    is_negative = arithmetic.is_negative(evaluate(integrand, context.binding(variable, table.points)))
    net = np.sum(np.where(is_negative, -table.masses, table.masses))
    return from_log(table.log_mass + np.log(np.abs(net)), net < 0)


def _many_integrals(limits: _Limits, integrand: sp.Expr, context: Bindings, evaluate: Evaluate) -> Points:
    """One for each node of the integrals outside, on panels around its peak. These integrands are all densities."""
    count = int(np.prod(context.shape))
    if count > _MOST_INNER_INTEGRALS:
        raise Unchecked("its integrals are nested too deeply for the audit")
    context.effort.spend(INTEGRAL_COST * count)
    inner = context.deeper()
    span = _span(limits, inner, evaluate)

    def logs(u: Array) -> Array:
        found = evaluate(integrand, inner.binding(limits.variable, span.at(u))).log + span.log_slope(u)
        return np.broadcast_to(found, np.broadcast_shapes(np.shape(found), u.shape))

    peaks = _peaks(limits.variable, span, inner, evaluate)
    edges = [centre for centre, _ in peaks[_MOST_INNER_PEAKS:]]
    return from_log(log_integrals(logs, span, peaks[:_MOST_INNER_PEAKS], context.effort, edges)[..., 0])


def _nested(all_limits: Sequence[_Limits], integrand: sp.Expr, context: Bindings, evaluate: Evaluate) -> Points:
    """One variable after another."""
    limits, *inner = all_limits
    if inner:
        integrand = sp.Integral(integrand, *((one.variable, one.lower, one.upper) for one in reversed(inner)))
    parts = []
    # A density that is written out as a formula is that of a continuous part alone.
    atoms = _atoms(limits, context, evaluate) if _names_density(integrand, limits.variable) else ()
    for atom, is_within in atoms:
        value = evaluate(integrand, context.binding(limits.variable, atom, is_atom=True))
        parts.append(arithmetic.product([is_within, value]))
    if not limits.is_sum and context.variables.has_density(limits.variable):
        quadrature = _many_integrals if context.shape else _one_integral
        parts.append(quadrature(limits, integrand, context, evaluate))
    return arithmetic.total(parts)


def _sampled_part(all_limits: Sequence[_Limits], integrand: sp.Expr, context: Bindings, evaluate: Evaluate) -> Points:
    """The integral over the continuous parts of these variables, all at once."""
    if not all_limits:
        return evaluate(integrand, context)
    regression = context.scope.regression
    standardised = [POOLED_MEAN, *regression.slopes.values()] if regression else []

    def logs(u: Array) -> Array:
        if len(u) > _MOST_SAMPLED_AT_ONCE:
            return np.concatenate([logs(half) for half in np.array_split(u, 2)])
        inner, log_slopes = context, 0.0
        context.effort.spend(u.size)
        for limits, coordinate in zip(all_limits, u.T, strict=True):
            span = _span(limits, inner, evaluate)
            inner = inner.binding(limits.variable, span.at(coordinate))
            log_slopes = log_slopes + span.log_slope(coordinate)
        standard = {symbol: inner.bound[symbol].x for symbol in standardised if symbol not in context.bound}
        if regression and standard:
            inner, log_jacobian = placed(regression, standard, integrand, inner, evaluate)
            log_slopes = log_slopes + log_jacobian
        return cleaned(evaluate(integrand, inner).log + log_slopes)

    def start(limits: _Limits) -> Peak:
        if limits.variable in standardised:
            return 0.0, 1.0
        return _peaks(limits.variable, _span(limits, context, evaluate), context, evaluate)[0]

    centre, widths = np.array(list(map(start, all_limits)), float).T
    return from_log(log_integral(logs, centre, np.minimum(widths, 1), context.effort))


def _sampled(all_limits: Sequence[_Limits], integrand: sp.Expr, context: Bindings, evaluate: Evaluate) -> Points:
    """By importance sampling: once for each way to put some of the variables on their atoms."""
    context.record.is_sampled = True
    choices = []
    for limits in all_limits:
        atoms: list[Points | None] = [atom for atom, is_within in _atoms(limits, context, evaluate) if is_within.x]
        is_continuous = not limits.is_sum and context.variables.has_density(limits.variable)
        choices.append([*atoms, None] if is_continuous else atoms)
    parts = []
    for choice in product(*choices):
        inner, continuous = context, []
        for limits, atom in zip(all_limits, choice, strict=True):
            if atom is None:
                continuous.append(limits)
            else:
                inner = inner.binding(limits.variable, atom, is_atom=True)
        parts.append(_sampled_part(continuous, integrand, inner, evaluate))
    return arithmetic.total(parts)


def _must_be_sampled(all_limits: Sequence[_Limits], context: Bindings) -> bool:
    """Whether the integral has more than two dimensions, counting one for any integral in its prior predictive."""
    scope = context.scope
    dimensions = sum(not limits.is_sum for limits in all_limits)
    if scope.regression:
        return True
    if scope.arm.covariates and any(limits.variable in scope.arm.graph.nuisance for limits in all_limits):
        return True
    is_over_hyperparameters = _is_hyperparameter(all_limits[0].variable, context)
    return dimensions + (is_over_hyperparameters and not scope.numbered.has_closed_form) > 2


def integrate(formula: sp.Integral | SumOver, context: Bindings, evaluate: Evaluate) -> Points:
    """The value of an integral, or of a sum over a variable's atoms."""
    all_limits, integrand = _flattened(formula, context)
    regression = context.scope.regression
    if regression and all_limits == [_Limits(regression.deviation, -sp.oo, sp.oo)]:
        return over_deviation(integrand, regression, context, evaluate)
    if not context.shape and _must_be_sampled(all_limits, context):
        return _sampled(all_limits, integrand, context, evaluate)
    return _nested(*_opened(formula, context), context, evaluate)
