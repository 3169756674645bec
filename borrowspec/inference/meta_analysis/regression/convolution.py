"""The density of a new trial's value, from the joint posterior of its mean and its between-study sd."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from borrowspec.expressions.arrays import Array
from borrowspec.inference.meta_analysis.regression.projection import Projection
from borrowspec.inference.meta_analysis.regression.sds import SdNodes
from borrowspec.quadrature.hermite import centred
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.trapezoid import LocalPolynomials, Steps, end_error, spacing_error

_RULES = hermegauss(5), hermegauss(10)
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


def convolved(mean: Projection, sds: SdNodes, z: Array, accuracy: float) -> Logs:
    """The log density at flat z."""
    joint, steps, centre, slope = mean.joint, mean.steps, mean.centre, mean.slope
    means, z, taus = np.sinh(steps.nodes), (z - centre) / slope, sds.taus / slope
    logs = (z[:, None, None] - means) ** 2 * (-0.5 / taus[:, None] ** 2)
    logs += joint.value
    top = logs.max(2)
    logs -= top[..., None]
    masses = np.exp(np.maximum(logs, -100, out=logs), out=logs)
    sums, coarseness = masses.sum(2), spacing_error(masses)
    value = np.log(sums) + top
    error = np.minimum((coarseness + end_error(masses) + np.einsum("ijk,jk->ij", masses, joint.error)) / sums, 1)

    # A small sd makes a kernel that the nodes do not resolve. It can raise the sum to the higher node beside z at most.
    density = Logs(joint.value - np.log(steps.spacing * np.cosh(steps.nodes)), joint.error)
    after = np.clip(np.searchsorted(means, z), 1, len(means) - 1)
    beside = np.maximum(density.value[:, after - 1], density.value[:, after]).T + np.log(taus)
    is_inside = ((z > means[0]) & (z < means[-1]))[:, None]
    log_shares = np.where(is_inside, np.maximum(value, beside), -np.inf) - np.log(taus)
    log_shares -= (value - np.log(taus)).max(1, keepdims=True)
    point, node = np.nonzero((coarseness > sums * accuracy / 100) & (log_shares > np.log(accuracy) - 7))
    if len(point):
        finer = _between_nodes(density, steps, node, taus[node], z[point])
        is_better = (finer.error < error[point, node]) | (error[point, node] > 0.1)
        point, node = point[is_better], node[is_better]
        value[point, node], error[point, node] = finer.value[is_better], np.minimum(finer.error[is_better], 1)

    value -= np.log(sds.taus) + _LOG_ROOT_OF_TWO_PI
    total = Logs(value, error).total()
    return Logs(total.value, np.minimum(total.error + sds.errors(np.exp(value - total.value[:, None])), 1))
