"""The main computation's results as functions of the nuisance parameters, at the nodes of a printed integral."""

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.formulas import log_size_of
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.steps import reported
from borrowspec.audit.steps.arithmetic import from_log
from borrowspec.audit.steps.context import Bindings, Evaluate
from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation import terms
from borrowspec.graph.derivation.blocks import ConditionalKind, ConditionalValue
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.nuisance.posteriors import Conditionals, JointPosterior

_CLOSED_COST, _INTEGRAL_COST = 20, 2000
"""The work that is booked for one conditional posterior: one that has a closed form, and one that has none."""


def _is_likely(symbol: sp.Symbol, value: Array, joint: JointPosterior, context: Bindings) -> Array:
    """Whether a value bears on the posterior. The main computation may have no result for one that is far out."""
    if not np.ndim(value):
        return np.True_
    density = joint.hyperparameter(symbol)
    lower, upper = context.scope.fit.kept(density, lambda: reported.range_of_posterior(density))
    z = reported.span_of_density(density).coordinate(Points(value))
    return (lower < z) & (z < upper) & (np.abs(value) < reported.FARTHEST)


def log_factor(kind: ConditionalKind, posterior: ArmPosterior) -> Array:
    """One arm's prior predictive, or the rest of its likelihood."""
    if kind is ConditionalKind.PREDICTIVE:
        if posterior.prior.is_improper:
            return posterior.components[0][0].log_evidence.value
        return posterior.log_predictive()
    ancillary = posterior.reduced.arm.sampling.likelihood.ancillary
    assert ancillary is not None
    return log_size_of(ancillary.density, {ancillary.statistic: np.float64(0), **posterior.data})


def _in_batch(
    value: ConditionalValue, joint: JointPosterior, given: Conditionals, context: Bindings, evaluate: Evaluate
) -> tuple[Array, bool]:
    """The result for each row of a batch of posteriors, and whether that is its logarithm."""
    posterior = next(arm for arm in given if arm.reduced is value.arm)
    rows = np.arange(posterior.size)
    match value.kind:
        case ConditionalKind.ALL_DATA:
            return joint.integral.given(given).log_factor.value, True
        case ConditionalKind.PREDICTIVE | ConditionalKind.ANCILLARY:
            return log_factor(value.kind, posterior), True
        case ConditionalKind.WEIGHT:
            return posterior.log_weight([context.scope.position]), True
        case ConditionalKind.POSTERIOR:
            return reported.density_value(
                posterior.density, evaluate(X, context), context.is_on_atom(X), rows
            ).log, True
        case ConditionalKind.MEAN | ConditionalKind.VARIANCE:
            moment = posterior.density.moments[value.kind is ConditionalKind.VARIANCE]
            context.record.lacks_a_value |= bool(np.isnan(moment).any())
            return moment, False
    is_contrast = value.kind is ConditionalKind.CONTRAST_CDF
    density = context.scope.fit.trial.combined([arm.density for arm in given]) if is_contrast else posterior.density
    return reported.tail_value(density, evaluate(terms.POINT, context), rows=rows).x, False


def conditional_value(value: ConditionalValue, context: Bindings, evaluate: Evaluate) -> Points:
    """At the context's values of the nuisance parameters. It counts as 0 where their posterior is negligible."""
    fit = context.scope.fit
    joint = fit.joint_of(value.arm)
    symbols = list(joint.prior.parts)
    nodes = [evaluate(symbol, context).x for symbol in symbols]
    is_likely = np.True_
    for symbol, node in zip(symbols, nodes, strict=True):
        is_likely = is_likely & _is_likely(symbol, node, joint, context)
    count = int(np.sum(is_likely))
    if not count:
        return Points(np.zeros(np.shape(is_likely)))

    is_closed = all(arm.reduced.route(part) == "conjugate" for arm in joint.arms for part in arm.reduced.components)
    context.effort.spend(count * (_CLOSED_COST if is_closed else _INTEGRAL_COST))
    batch = [np.broadcast_to(node, np.shape(is_likely))[is_likely] for node in nodes]
    given = joint.conditionals(dict(zip(symbols, batch, strict=True)), np.zeros(count, np.intp))
    found, is_log = _in_batch(value, joint, given, context, evaluate)
    result = np.full(np.shape(is_likely), -np.inf if is_log else 0.0)
    result[is_likely] = found
    return from_log(result[()]) if is_log else Points(result[()])
