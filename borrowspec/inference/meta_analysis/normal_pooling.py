"""A meta-analysis of normal estimates given the heterogeneity tau, in closed form."""

from dataclasses import dataclass

import numpy as np

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import ESTIMATE, SE, X
from borrowspec.graph import pooling
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import Sample


def log_normal(x: Array, mean: Array, variance: Array) -> Array:
    """The log of a normal density."""
    parameters = dict(zip(NORMAL.parameters, (mean, variance), strict=True))
    return np.asarray(evaluate(NORMAL.log_density, {X: x, **parameters}))


@dataclass(frozen=True)
class PooledNormal:
    """What the studies say for each tau: their likelihood up to a constant, and the posterior of their mean mu."""

    log_evidence: Array
    centre: Array
    spread: Array
    """The variance of the mean."""
    variance: Array
    """That of the effect in a new study."""

    def log_joint(self, z: Array) -> Array:
        """The evidence, times the density of a new study's effect at z."""
        return np.asarray(self.log_evidence + log_normal(z, self.centre, self.variance))

    def log_tilted(self, rate: float) -> Array:
        """The evidence, times the mean of exp(rate * mu) given the studies."""
        return np.asarray(self.log_evidence + rate * self.centre + rate**2 * self.spread / 2)


class NormalPool:
    """Exact for normal estimates with a normal or flat mean; for any others, a guide to where the mass lies."""

    def __init__(self, studies: Sample, mean: Density | None) -> None:
        """`mean` is the prior of the studies' mean, or None if that is flat."""
        self.values = {
            ESTIMATE: studies.focus.centre,
            SE: studies.focus.width,
            pooling.PRIOR_MEAN: np.float64(0 if mean is None else mean.hints.centre[0]),
            pooling.PRIOR_PRECISION: np.float64(0 if mean is None else mean.hints.width[0] ** -2),
        }

    def given(self, tau: Array) -> PooledNormal:
        """Its arrays have the shape of `tau`."""
        distinct, inverse = np.unique(tau, return_inverse=True)
        values = self.values | {pooling.HETEROGENEITY: distinct[:, None]}
        values[pooling.SPREAD] = evaluate(pooling.MEAN_VARIANCE, values)
        values[pooling.CENTRE] = evaluate(pooling.MEAN_CENTRE, values)
        formulas = pooling.LOG_EVIDENCE, pooling.CENTRE, pooling.SPREAD, pooling.NEW_STUDY[1]
        return PooledNormal(*(evaluate(formula, values)[:, 0][inverse.reshape(tau.shape)] for formula in formulas))
