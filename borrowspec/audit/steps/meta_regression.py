"""For a meta-analysis with covariates or strata: products over its studies, and where its integrands lie."""

from collections.abc import Sequence

import numpy as np
import sympy as sp
from scipy.special import logsumexp

from borrowspec.audit.direct.integration.spans import Array, Points, Span
from borrowspec.audit.steps import arithmetic
from borrowspec.audit.steps.context import Bindings, Evaluate
from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation.forms import Over, Within
from borrowspec.graph.derivation.steps.meta_regression import STUDY, RegressionTerms
from borrowspec.graph.pooling import POOLED_MEAN
from borrowspec.spec.tree import Setting

_PLACED_SDS = 1e-12, 1e12
"""Beyond these, the points are placed as for the nearer one."""
_STRETCH = 1.5
"""In widths: how far the nodes of a study's integral stay about evenly spaced."""


def _studies(terms: RegressionTerms) -> list[list[int]]:
    """For each study, the positions of its rows among the included ones."""
    analysis = terms.node.analysis
    position = {row: i for i, row in enumerate(analysis.included)}
    return [[position[row] for row in rows] for rows in analysis.rows_by_study]


def _in_row(context: Bindings, row: int) -> Bindings:
    for symbol, column in context.variables.table.items():
        context = context.binding(symbol, Points(column[row]))
    return context


def _rows_in_hand(terms: RegressionTerms, context: Bindings) -> list[int]:
    """Those of the study that an enclosing product has reached."""
    studies = context.scope.fit.kept(terms, lambda: _studies(terms))
    return studies[int(context.bound[STUDY].x)]


def over_studies(formula: Over, terms: RegressionTerms, context: Bindings, evaluate: Evaluate) -> Points:
    """A product over the studies, or over the rows of one."""
    if isinstance(formula.args[0], Within):
        return arithmetic.product([evaluate(formula.term, _in_row(context, i)) for i in _rows_in_hand(terms, context)])
    included = terms.node.analysis.included
    total: Array = 0.0
    for number, rows in enumerate(_studies(terms)):
        sd = evaluate(terms.sds[included[rows[0]].setting.stratum], context)
        inner = _in_row(context, rows[0]).binding(STUDY, Points(np.float64(number))).binding(terms.study_sd, sd)
        total = total + evaluate(formula.term, inner).log
    return arithmetic.from_log(total)


def over_deviation(integrand: sp.Expr, terms: RegressionTerms, context: Bindings, evaluate: Evaluate) -> Points:
    """The integral over the deviation of the study in hand, by a trapezoid rule around its normal approximation."""
    inner = context.deeper()
    centres, widths = context.variables.study_estimates(context.variables.table)
    rows = _rows_in_hand(terms, context)
    precision = np.sum(widths[rows] ** -2.0) + evaluate(terms.study_sd, inner).x ** -2.0
    gaps = sum((centres[i] - evaluate(terms.means[0], _in_row(inner, i)).x) / widths[i] ** 2 for i in rows)
    step, reach = context.effort(0.4, 0.25), context.effort(2.8, 4.5)
    steps = np.arange(-reach, reach + step / 2, step)
    scale = _STRETCH * precision**-0.5
    points = Points(gaps / precision + scale * np.sinh(steps))
    context.effort.spend(np.size(points.x))
    logs = evaluate(integrand, inner.binding(terms.deviation, points)).log + np.log(step * scale * np.cosh(steps))
    return arithmetic.from_log(logsumexp(logs, -1))


def _equations(terms: RegressionTerms, has_new_study: bool, context: Bindings, evaluate: Evaluate) -> list[Array]:
    """The normal approximation given the sds, as least squares: rows of 1, the covariates and the response."""
    analysis = terms.node.analysis
    centres, widths = context.variables.study_estimates(context.variables.table)

    # The multipliers are read off the printed means, so that the points follow a misprint too, and expose it.
    at_units = context.unbound()
    for variable, unit in zip((POOLED_MEAN, *terms.slopes.values()), np.eye(len(terms.slopes) + 1), strict=True):
        at_units = at_units.binding(variable, Points(unit))

    def equation(row: int) -> Array:
        return np.append(evaluate(terms.means[0], _in_row(at_units, row)).x, centres[row])

    def sd_of(setting: Setting) -> Array:
        return np.clip(np.reshape(evaluate(terms.sds[setting.stratum], context).x, (-1, 1, 1)), *_PLACED_SDS)

    blocks = []
    for rows in _studies(terms):
        block = np.array([equation(i) for i in rows])
        weights = widths[rows] ** -2.0
        # The share of their weighted mean that the rows keep makes their errors independent.
        kept = (1 + sd_of(analysis.included[rows[0]].setting) ** 2 * weights.sum()) ** -0.5
        mean = np.average(block, 0, weights)
        blocks.append((block - mean + kept * mean) / widths[rows, None])
    if has_new_study:
        value = evaluate(context.scope.scale.coordinate, context).x
        blocks.append(np.append(evaluate(terms.means[1], at_units).x, value) / sd_of(analysis.current))
    return blocks


def placed(
    terms: RegressionTerms, standard: dict[sp.Symbol, Array], integrand: sp.Expr, context: Bindings, evaluate: Evaluate
) -> tuple[Bindings, Array]:
    """Binds the mean and coefficients, from values in about their standard units given the sds. Also the log Jacobian.

    They narrow as an sd falls, and a year's coefficient is almost collinear with the mean. Sampling needs neither.
    """
    variables: Sequence[sp.Symbol] = [POOLED_MEAN, *terms.slopes.values()]
    blocks = _equations(terms, integrand.has(X), context, evaluate)
    for j, variable in enumerate(variables):
        for centre, width in context.variables.peaks(variable, Span(-np.inf, np.inf))[:1]:
            if variable in standard:
                blocks.append(np.append(np.eye(len(variables))[j], centre)[None, None] / width)
    count = len(next(iter(standard.values())))
    system = np.concatenate([np.broadcast_to(block, (count, *block.shape[1:])) for block in blocks], 1)
    free = [j for j, variable in enumerate(variables) if variable in standard]
    for j, variable in enumerate(variables):
        if variable not in standard:
            system[..., -1] -= system[..., j] * evaluate(variable, context).x
    triangle = np.asarray(np.linalg.qr(system[..., [*free, -1]], mode="r"))[:, : len(free)]
    triangle = triangle * np.sign(np.diagonal(triangle, axis1=1, axis2=2))[..., None]
    units = np.stack([standard[variables[j]] for j in free], -1)
    values = np.linalg.solve(triangle[..., :-1], (triangle[..., -1] + units)[..., None])[..., 0]
    for j, column in zip(free, values.T, strict=True):
        context = context.binding(variables[j], Points(column))
    return context, -np.log(np.diagonal(triangle, axis1=1, axis2=2)).sum(-1)
