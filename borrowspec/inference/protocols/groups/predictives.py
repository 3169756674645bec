"""A component's predictive of each of a batch of data, given the hyperparameters at many nodes."""

import numpy as np

from borrowspec.expressions.arrays import Array, Values, flat, flattened, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.arrangements import Linked
from borrowspec.graph.cases import Block, HyperpriorCase
from borrowspec.graph.nodes import Member, Node, is_normal
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.cases import CasePrior, CaseUpdate
from borrowspec.inference.densities.density import Continuous
from borrowspec.inference.likelihoods import LogLikelihood, Sample
from borrowspec.inference.protocols.groups.smoothing import smoothed_carefully, smoothed_quickly
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.lattice import line_roughness
from borrowspec.quadrature.logs import TOLERANCE, Logs, in_chunks

_STEP = 0.065
_T = _STEP * np.arange(-115, 116)
"""The rule that rows share, where v = centre + 2 width sinh(t)."""
_AT_ONCE = 4000


def update_given(arm: ArmModel, component: int, values: Values, data: Values, likelihood: LogLikelihood) -> CaseUpdate:
    """The ordinary update of a component whose hyperparameters have these values."""
    distribution = arm.reduced.components[component].distribution
    case = HyperpriorCase((), (), (), Block(), distribution, (Block(), distribution))
    rule = arm.reduced.rule_for(distribution) if isinstance(likelihood, Sample) else None
    return CaseUpdate(CasePrior(case, arm.scale, values, 1, arm.evaluator), rule, likelihood, data)


def _means_and_sds(distribution: Node, values: Values, shape: tuple[int, ...]) -> tuple[Array, Array]:
    assert isinstance(distribution, Member)
    mean, variance = (evaluate(formula, values) for formula in distribution.parameters)
    return flat(mean, shape), flat(np.sqrt(variance), shape)


def _shape_of(distribution: Node, values: Values) -> tuple[int, ...]:
    return np.broadcast_shapes(*(np.shape(values[symbol]) for symbol in distribution.symbols))


def has_quick_route(arm: ArmModel, component: int, likelihood: LogLikelihood) -> bool:
    """Whether `log_predictives` can use a lattice of the parameter. That route has no error estimate."""
    if not isinstance(likelihood, Sample) or likelihood.is_empty or likelihood.likelihood.is_normal:
        return False
    return likelihood.concave and is_normal(arm.reduced.components[component].distribution, arm.scale)


def checked_log_predictives(arm: ArmModel, component: int, values: Values, likelihood: LogLikelihood) -> Array:
    """As (rows of the data, nodes): what the quick route should have given, at a few nodes."""
    assert isinstance(likelihood, Sample)
    distribution = arm.reduced.components[component].distribution
    return smoothed_carefully(likelihood, *_means_and_sds(distribution, values, _shape_of(distribution, values)))


def is_laborious(arm: ArmModel, component: int, likelihood: LogLikelihood) -> bool:
    """Whether its predictives have neither a formula nor the ways that a normal component has."""
    distribution = arm.reduced.components[component].distribution
    has_rule = isinstance(likelihood, Sample) and arm.reduced.rule_for(distribution) is not None
    return not (likelihood.is_empty or has_rule or is_normal(distribution, arm.scale))


def _is_smooth(distribution: Node) -> bool:
    """Whether it is known to have no corner and no second peak, which a plain sum could miss."""
    if isinstance(distribution, Linked):
        return _is_smooth(distribution.historical)
    return isinstance(distribution, Member) and distribution.family.smooth and distribution.family.centre is not None


def _by_shared_rule(priors: Continuous, likelihood: Sample) -> Logs:
    """As (priors, rows): each prior is evaluated once for all the rows. Where that will not do, the error is inf."""
    focus, each = likelihood.focus, np.arange(priors.size)
    low, high = np.min(focus.centre - focus.width), np.max(focus.centre + focus.width)
    hints = priors.transformed_hints.sized(priors.size)
    if not priors.transform.is_whole:
        # Where a bound cuts off the prior's peak, its hints are too rough for a rule that does not adapt.
        v = hints.centre[:, None] + hints.width[:, None] * np.sinh(_T[1::2])
        heights = np.fmax(priors.transformed_log_density(each[:, None], v).value, -np.inf)
        hints = NodeHints.one(v[each, heights.argmax(1)], hints.width, priors.size)
    around = NodeHints.one((low + high) / 2, (high - low) / 2, 1).sized(priors.size)
    hints *= priors.transform.at(each).inward(around)
    width = 2 * np.minimum(hints.width[:, None], np.inf if priors.transform.support == IDENTITY else 1)
    v = hints.centre[:, None] + width * np.sinh(_T)
    prior = priors.transformed_log_density(each[:, None], v) + np.log(_STEP * width * np.cosh(_T))
    z = np.broadcast_to(priors.transform.working(each[:, None], v), v.shape)
    terms = likelihood.log(np.arange(likelihood.size)[:, None, None], z[None]) + prior
    top = terms.value.max(-1, keepdims=True)
    shares = np.exp(np.maximum(terms.value - top, -300))
    totals = shares.sum(-1)
    # The sum converges geometrically, so its error is about the square of that with every other node.
    errors = 10 * (line_roughness(shares).max(-1) / totals) ** 2 + 100 * (shares[..., 0] + shares[..., -1]) / totals
    inherited = (shares * np.fmin(terms.error, 1)).sum(-1) / totals if np.any(terms.error) else np.zeros(errors.shape)
    # No other rule would be spared the prior's own errors, unless it is so narrow as to be taken as a point.
    failed = ~((errors < 5 * TOLERANCE + inherited) & (inherited < 1e-6))
    return Logs((top[..., 0] + np.log(totals)).T, np.where(failed, np.inf, errors + inherited).T)


def log_predictives(
    arm: ArmModel, component: int, values: Values, data: Values, likelihood: LogLikelihood, quick: bool
) -> Logs:
    """As (rows of the data, *nodes), where `values` broadcast to the nodes.

    `quick` needs `has_quick_route`, and the caller must check some of its results against `checked_log_predictives`.
    """
    distribution = arm.reduced.components[component].distribution
    shape = _shape_of(distribution, values)
    count = int(np.prod(shape))
    if quick:
        assert isinstance(likelihood, Sample)
        return Logs(smoothed_quickly(likelihood, *_means_and_sds(distribution, values, shape)).reshape(-1, *shape))
    used = flattened({symbol: values[symbol] for symbol in distribution.symbols}, shape)
    update = update_given(arm, component, used, data, likelihood)
    may_share = count > 1 and likelihood.size > 1 and is_laborious(arm, component, likelihood)

    def one_by_one(nodes: Array, rows: Array) -> Logs:
        logs = update.predictive_given(distribution, take(data, rows) | take(used, nodes), rows)
        return Logs(np.broadcast_to(logs.value, rows.shape), logs.error)

    def at_nodes(part: slice) -> Logs:
        chosen = np.arange(count)[part]
        nodes, rows = np.repeat(chosen, likelihood.size), np.tile(np.arange(likelihood.size), len(chosen))
        priors = arm.evaluator.density(distribution, arm.scale, take(used, chosen), len(chosen)) if may_share else None
        if not (isinstance(priors, Continuous) and isinstance(likelihood, Sample) and _is_smooth(distribution)):
            return one_by_one(nodes, rows)
        logs = _by_shared_rule(priors, likelihood).reshape(rows.shape)
        rest = np.flatnonzero(np.isinf(logs.error))
        return logs.replaced(rest, one_by_one(nodes[rest], rows[rest])) if len(rest) else logs

    by_node = in_chunks(at_nodes, count, max(1, _AT_ONCE // likelihood.size))
    return by_node.reshape((count, -1)).map(lambda part: part.T.reshape(-1, *shape))
