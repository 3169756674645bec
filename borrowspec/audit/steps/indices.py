"""Sums and products over the studies of a meta-analysis, patients, covariates, intervals and times of events."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import sympy as sp
from scipy.interpolate import RectBivariateSpline

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.steps import arithmetic
from borrowspec.audit.steps.context import Bindings, Evaluate
from borrowspec.audit.steps.meta_regression import over_studies
from borrowspec.audit.steps.variables import Variables
from borrowspec.graph.derivation import terms
from borrowspec.graph.derivation.forms import Over, ProductOver, Within
from borrowspec.graph.derivation.steps.meta_regression import STUDY
from borrowspec.graph.derivation.steps.survival.terms import FAILING, PATIENT_TIME, PERIOD, TIE, TIES
from borrowspec.graph.pooling import HETEROGENEITY, POOLED_MEAN

INDICES = terms.ROW, STUDY, terms.COLUMN, PERIOD, TIE

_MOST_AT_ONCE = 100_000
"""Rows are taken in blocks, so that no array has many more entries than this."""
_MEAN_REACH, _HETEROGENEITY_REACH = 5.0, 11.0
"""How far the table of the studies' likelihood goes, as asinh of the distance in standard errors."""
_SPLINE_DEGREE = 5


def _over_covariates(formula: Over, context: Bindings, evaluate: Evaluate) -> Points:
    values = []
    for column, coefficient in enumerate(context.scope.arm.graph.coefficients):
        inner = context.binding(terms.COEFFICIENT, evaluate(coefficient, context))
        inner = inner.binding(terms.COVARIATE, evaluate(terms.covariate(column), context))
        values.append(evaluate(formula.term, inner))
    return arithmetic.product(values) if isinstance(formula, ProductOver) else arithmetic.total(values)


def _over_intervals(formula: Over, context: Bindings, evaluate: Evaluate) -> Points:
    """A product over the intervals of a baseline."""
    fit, subject = context.scope.fit, context.scope.subject

    def each_interval() -> list[Variables]:
        return [Variables(fit.scope(replace(subject, interval=place))) for place in range(len(subject.arm.hazards))]

    contexts = (replace(context, scope=one.scope, variables=one) for one in fit.kept((PERIOD, subject), each_interval))
    return arithmetic.product([evaluate(formula.term, inner) for inner in contexts])


def _table_of(formula: Over, context: Bindings) -> Mapping[sp.Symbol, Array]:
    """What an index runs over: the times of events, the events tied at one, or else the studies or the patients."""
    if formula.variable == PERIOD:
        return context.scope.fit.survival.event_times
    if formula.variable == TIE:
        return {TIE: np.arange(1, context.bound[TIES].x.max() + 1)}
    return context.variables.table


def _is_included(formula: Over, context: Bindings, evaluate: Evaluate) -> Array:
    """Whether the context's row meets the condition that is printed under the operator."""
    condition = formula.args[0]
    if isinstance(condition, sp.Le):
        return evaluate(condition.lhs, context).x <= evaluate(condition.rhs, context).x
    if not isinstance(condition, Within):
        return True
    time, now, event = (context.bound[symbol].x for symbol in (PATIENT_TIME, PERIOD, terms.PATIENT_OUTCOME))
    return (time == now) & (event == 1) if condition.rhs == FAILING else time >= now


def _over_rows(formula: Over, context: Bindings, evaluate: Evaluate) -> Points:
    """The rows of a block lie along a new first axis. A product is taken in logs, so its terms must be positive."""
    table, shape = _table_of(formula, context), context.shape
    count, size = len(next(iter(table.values()))), int(np.prod(shape))
    block = 1 if formula.has(sp.Integral) else max(1, _MOST_AT_ONCE // size)
    is_product = isinstance(formula, ProductOver)
    result: Array = 0.0
    for start in range(0, count, block):
        inner = context
        for symbol, column in table.items():
            inner = inner.binding(symbol, Points(column[start : start + block].reshape(-1, *(1 for _ in shape))))
        context.effort.spend(int(np.prod(inner.shape)))
        value = evaluate(formula.term, inner)
        included = np.where(_is_included(formula, inner, evaluate), value.log if is_product else value.x, 0)
        result = result + np.broadcast_to(included, inner.shape).sum(0)
    return arithmetic.from_log(result) if is_product else Points(result)


def _tabulated(formula: Over, context: Bindings, evaluate: Evaluate) -> Callable[[Array, Array], Array]:
    """The log of a product of the studies' integrals, as a smooth function of their mean and their heterogeneity."""
    centres, widths = context.variables.study_estimates(context.variables.table)
    precision = np.sum(widths**-2.0)
    centre, error = np.sum(centres / widths**2) / precision, precision**-0.5
    step = context.effort(0.36, 0.22)

    def spread_of_mean(heterogeneity: Array) -> Array:
        return np.sqrt(error**2 + heterogeneity**2 / len(centres))

    across = np.arange(-_MEAN_REACH, _MEAN_REACH + step, step)
    along = np.arange(step / 2, _HETEROGENEITY_REACH + step, step)
    heterogeneities = error * np.sinh(along)
    means = centre + spread_of_mean(heterogeneities) * np.sinh(across)[:, None]
    grid = context.unbound().binding(POOLED_MEAN, Points(means)).binding(HETEROGENEITY, Points(heterogeneities))
    logs = _over_rows(formula, grid, evaluate).log_size
    if not np.isfinite(logs).all():
        raise Unchecked("the audit's table of the studies' likelihood has gaps")
    # The likelihood is even in the heterogeneity, so its mirror image carries the table across 0.
    mirrored = np.concatenate([-along[::-1], along]), np.hstack([logs[:, ::-1], logs])
    spline = RectBivariateSpline(across, *mirrored, kx=_SPLINE_DEGREE, ky=_SPLINE_DEGREE)

    def log_product(mean: Array, heterogeneity: Array) -> Array:
        place = np.arcsinh((mean - centre) / spread_of_mean(heterogeneity)), np.arcsinh(heterogeneity / error)
        return np.where(place[1] < along[-1], spline.ev(*np.broadcast_arrays(*place)), -np.inf)

    return log_product


def over_index(formula: Over, context: Bindings, evaluate: Evaluate) -> Points:
    """A sum or a product over one of the INDICES.

    The product of the studies' integrals stands inside two more integrals, so it is interpolated from a grid.
    """
    if context.scope.regression:
        return over_studies(formula, context.scope.regression, context, evaluate)
    if formula.variable == terms.COLUMN:
        return _over_covariates(formula, context, evaluate)
    if formula.variable == PERIOD and context.scope.arm.hazards:
        return _over_intervals(formula, context, evaluate)
    if not (isinstance(formula, ProductOver) and formula.has(sp.Integral)):
        return _over_rows(formula, context, evaluate)
    key = formula, context.scope, context.effort.fine
    log_product = context.scope.fit.kept(key, lambda: _tabulated(formula, context, evaluate))
    return arithmetic.from_log(log_product(evaluate(POOLED_MEAN, context).x, evaluate(HETEROGENEITY, context).x))
