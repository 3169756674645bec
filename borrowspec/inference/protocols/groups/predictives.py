"""A component's predictive of each of a batch of data, given the hyperparameters at many nodes."""

from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr

from borrowspec.expressions.arrays import Array, Values, flat
from borrowspec.expressions.compiler import evaluate
from borrowspec.graph.cases import Block, HyperpriorCase
from borrowspec.graph.nodes import Member, is_normal
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.cases import CasePrior, CaseUpdate
from borrowspec.inference.likelihoods import LogLikelihood, Sample
from borrowspec.quadrature.lattice import Axis
from borrowspec.quadrature.logs import Logs, in_chunks

_REACH = 1e8
_MOST_POINTS = 4000
"""Of the parameter. Likelihoods too narrow and far apart for so many are integrated one by one."""
_AT_ONCE, _NODES_AT_ONCE = 15_000, 200
_HERMITE_ORDERS = ((0.02, 3), (0.25, 6), (np.inf, 14))
"""For a normal density up to so many steps of a lattice wide, on which its other factor is resolved."""
WIDE = 1.35
"""From so many steps in its sd, a sum over the lattice integrates it."""


@cache
def _hermite(order: int) -> tuple[Array, Array]:
    nodes, weights = hermegauss(order)
    return nodes, weights / weights.sum()


def narrow_rules(steps: Array) -> list[tuple[Array, Array, Array]]:
    """For normal densities whose sds are so many steps: which take each Gauss-Hermite rule, its nodes and weights."""
    rules, least = [], -1.0
    for most, order in _HERMITE_ORDERS:
        chosen = np.flatnonzero((least < steps) & (steps <= min(most, WIDE)))
        if len(chosen):
            rules.append((chosen, *_hermite(order)))
        least = most
    return rules


def update_given(arm: ArmModel, component: int, values: Values, data: Values, likelihood: LogLikelihood) -> CaseUpdate:
    """The ordinary update of a component whose hyperparameters have these values."""
    distribution = arm.reduced.components[component].distribution
    case = HyperpriorCase((), (), (), Block(), distribution, (Block(), distribution))
    rule = arm.reduced.rule_for(distribution) if isinstance(likelihood, Sample) else None
    return CaseUpdate(CasePrior(case, arm.scale, values, 1, arm.evaluator), rule, likelihood, data)


def _lattice_for(likelihood: Sample) -> Axis:
    """Of the parameter: it resolves every row's likelihood."""
    centres, widths = likelihood.focus.centre, np.minimum(likelihood.focus.width, 0.7)
    middle = (centres.min() + centres.max()) / 2
    width = max(centres.max() - middle, 5 * widths.min())
    step = min(float(np.min(0.45 * widths / np.hypot(width, np.abs(centres - middle) + 2 * widths))), 0.1)
    return Axis.between(middle, width, step, middle - _REACH * width, middle + _REACH * width)


def _smoothed_on(axis: Axis, likelihood: Sample, mean: Array, sd: Array) -> Array:
    """As (rows, nodes): the log predictives under normal priors. Every row is evaluated at the same points."""
    rows = np.arange(likelihood.size)[:, None]
    logs = np.empty((likelihood.size, len(mean)))
    steps = sd / axis.spacing(mean)
    for narrow, nodes, weights in narrow_rules(steps):
        for part in np.array_split(narrow, -(-len(narrow) * len(nodes) * likelihood.size // _AT_ONCE)):
            terms = likelihood.log(rows[..., None], (mean[part] + sd[part] * nodes[:, None])[None]).value
            top = np.maximum(terms.max(1), -1e300)
            logs[:, part] = top + np.log(weights @ np.exp(terms - top[:, None]))
    z = axis.points
    heights = likelihood.log(rows, z[None]).value
    top = heights.max(1, keepdims=True)
    heights = np.exp(np.maximum(heights - top, -300))
    masses = heights * axis.spacing(z) / np.sqrt(2 * np.pi)
    ends = axis.point(np.array([-0.5, len(z) - 0.5]))
    wide = np.flatnonzero(~(steps <= WIDE))
    wide = wide[np.argsort(sd[wide])]
    # Each part takes the points that its priors reach, and at which some likelihood is not nil.
    alive = np.flatnonzero(heights.max(0) > 1e-100)
    for start in range(0, len(wide), _NODES_AT_ONCE):
        part = wide[start : start + _NODES_AT_ONCE]
        reached = np.searchsorted(z, [np.min(mean[part] - 13 * sd[part]), np.max(mean[part] + 13 * sd[part])])
        near = slice(*np.clip(reached, alive[0], alive[-1] + 1))
        kernel = z[near, None] - mean[part]
        kernel *= kernel
        kernel *= -0.5 / sd[part] ** 2
        kernel = np.exp(np.maximum(kernel, -300, out=kernel), out=kernel)
        # The likelihood of no events, or of only events, stays level beyond the lattice.
        beyond = ndtr(np.array([[1], [-1]]) * (ends[:, None] - mean[part]) / sd[part])
        logs[:, part] = top + np.log(masses[:, near] @ kernel / sd[part] + heights[:, [0, -1]] @ beyond + 1e-260)
    return logs


def has_quick_route(arm: ArmModel, component: int, likelihood: LogLikelihood) -> bool:
    """Whether `log_predictives` would use one lattice of the parameter for all. That route has no error estimate."""
    if not isinstance(likelihood, Sample) or likelihood.is_empty or likelihood.likelihood.is_normal:
        return False
    is_plain = likelihood.concave and is_normal(arm.reduced.components[component].distribution, arm.scale)
    return is_plain and len(_lattice_for(likelihood)) <= _MOST_POINTS


def log_predictives(
    arm: ArmModel, component: int, values: Values, data: Values, likelihood: LogLikelihood, quick: bool
) -> Logs:
    """As (rows of the data, *nodes), where `values` broadcast to the nodes.

    `quick` needs `has_quick_route`, and the caller must check some of its results against the other route's.
    """
    distribution = arm.reduced.components[component].distribution
    shape = np.broadcast_shapes(*(np.shape(values[symbol]) for symbol in distribution.symbols))
    count = int(np.prod(shape))
    if quick:
        assert isinstance(distribution, Member) and isinstance(likelihood, Sample)
        mean, variance = (flat(evaluate(formula, values), shape) for formula in distribution.parameters)
        logs = _smoothed_on(_lattice_for(likelihood), likelihood, mean, np.sqrt(variance))
        return Logs(logs.reshape(-1, *shape))
    used = {
        symbol: flat(value, shape) if np.ndim(value) else value
        for symbol, value in values.items()
        if symbol in distribution.symbols
    }
    update = update_given(arm, component, used, data, likelihood)
    rows = np.arange(likelihood.size)
    columns = {symbol: value[None] if np.ndim(value) else value for symbol, value in used.items()}

    def at_nodes(part: slice) -> Logs:
        chosen = {symbol: value[:, part].T if np.ndim(value) else value for symbol, value in columns.items()}
        grid = np.broadcast_to(rows, (len(range(count)[part]), len(rows)))
        logs = update.predictive_given(distribution, {**data, **chosen}, grid)
        return Logs(np.broadcast_to(logs.value, grid.shape), logs.error)

    by_node = in_chunks(at_nodes, count, max(1, 4000 // len(rows)))
    return by_node.map(lambda part: part.T.reshape(-1, *shape))
