"""The density of a new trial's value, from the joint posterior of its mean and its between-study sd."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from borrowspec.expressions.arrays import Array, log_total
from borrowspec.inference.meta_analysis.regression.projection import Projection
from borrowspec.inference.meta_analysis.regression.sds import SdNodes
from borrowspec.quadrature.hermite import centred
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.trapezoid import LocalPolynomials, Steps, end_error, spacing_error

_RULES = hermegauss(5), hermegauss(10)
_NEGLIGIBLE = 100.0
"""A difference of logs that no ratio of two sds can make up."""
_LOG_ROOT_OF_TWO_PI = np.log(2 * np.pi) / 2


def _between_nodes(density: Logs, steps: Steps, sds: Array, taus: Array, z: Array) -> Logs:
    """For each z and its node of the sds, by Gauss-Hermite rules on the interpolated density of the mean."""
    ends, between = np.sinh([steps.low, steps.high]), LocalPolynomials(density, np.sinh(steps.nodes), 10)

    def integrand(index: Array, u: Array) -> Logs:
        mean = z[index] - u
        logs = between(sds[index], mean)
        # Beyond the nodes only the level at the end is known, which is a bound.
        beyond = (mean < ends[0]) | (mean > ends[1])
        return Logs(logs.value - 0.5 * (u / taus[index]) ** 2, logs.error + beyond)

    points = np.arange(len(z))
    centre, width = centred(integrand, points, NodeHints.one(0.0, taus, len(z)))
    coarse, fine = (
        (
            integrand(points[:, None], centre[:, None] + width[:, None] * nodes) + (np.log(weights) + nodes**2 / 2)
        ).total()
        for nodes, weights in _RULES
    )
    # A rule of twice the order has about the square of the error.
    error = np.minimum(np.abs(fine.value - coarse.value), 1) ** 1.6
    return Logs(fine.value + np.log(width), fine.error + error)


def _over_nodes(joint: Logs, means: Array, taus: Array, z: Array) -> tuple[Array, Array, Array]:
    """As (z, sds): the log of the sum over the means, its error, and the part of that which is due to their spacing."""
    # Far from the means nearly every sd is negligible, and a bound on its sum will do.
    gaps = np.maximum(np.maximum(means[0] - z, z - means[-1]), 0)
    value = log_total(joint.value) - 0.5 * (gaps[:, None] / taus) ** 2
    one_term = joint.value.max(1) - 0.5 * ((z[:, None] - means[joint.value.argmax(1)]) / taus) ** 2
    point, node = np.nonzero(~(value < one_term.max(1, keepdims=True) - _NEGLIGIBLE))
    error, coarseness = np.ones(value.shape), np.zeros(value.shape)

    logs = (z[point, None] - means) ** 2 * (-0.5 / taus[node, None] ** 2)
    logs += joint.value[node]
    top = logs.max(1)
    logs -= top[:, None]
    masses = np.exp(np.maximum(logs, -100, out=logs), out=logs)
    sums, spacing = masses.sum(1), spacing_error(masses)
    inherited = np.einsum("ij,ij->i", masses, joint.error[node])
    value[point, node], coarseness[point, node] = np.log(sums) + top, spacing / sums
    error[point, node] = np.minimum((spacing + end_error(masses) + inherited) / sums, 1)
    return value, error, coarseness


def convolved(mean: Projection, sds: SdNodes, z: Array, accuracy: float) -> Logs:
    """The log density at flat z."""
    joint, steps, centre, slope = mean.joint, mean.steps, mean.centre, mean.slope
    means, z, taus = np.sinh(steps.nodes), (z - centre) / slope, sds.taus / slope
    value, error, coarseness = _over_nodes(joint, means, taus, z)

    # A small sd makes a kernel that the nodes do not resolve. It can raise the sum to the higher node beside z at most.
    density = Logs(joint.value - np.log(steps.spacing * np.cosh(steps.nodes)), joint.error)
    after = np.clip(np.searchsorted(means, z), 1, len(means) - 1)
    beside = np.maximum(density.value[:, after - 1], density.value[:, after]).T + np.log(taus)
    is_inside = ((z > means[0]) & (z < means[-1]))[:, None]
    log_shares = np.where(is_inside, np.maximum(value, beside), -np.inf) - np.log(taus)
    log_shares -= (value - np.log(taus)).max(1, keepdims=True)
    point, node = np.nonzero((coarseness > accuracy / 100) & (log_shares > np.log(accuracy) - 7))
    if len(point):
        finer = _between_nodes(density, steps, node, taus[node], z[point])
        is_better = (finer.error < error[point, node]) | (error[point, node] > 0.1)
        point, node = point[is_better], node[is_better]
        value[point, node], error[point, node] = finer.value[is_better], np.minimum(finer.error[is_better], 1)

    value -= np.log(sds.taus) + _LOG_ROOT_OF_TWO_PI
    total = Logs(value, error).total()
    return Logs(total.value, np.minimum(total.error + sds.errors(np.exp(value - total.value[:, None])), 1))
