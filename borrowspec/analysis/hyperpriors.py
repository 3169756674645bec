"""A hyperparameter's distribution before the data."""

import numpy as np
import sympy as sp

from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.hyperparameters.nested import scale_of
from borrowspec.inference.likelihoods import Sample


def is_top_level(prior: ArmPrior, symbol: sp.Symbol) -> bool:
    """Whether a hyperparameter's prior has only known values in it, and no further hyperparameter."""
    parts = prior.reduced.hyperpriors[symbol]
    return all(part.distribution.symbols | part.weight.free_symbols <= prior.values.keys() for part in parts)


def hyperprior(prior: ArmPrior, symbol: sp.Symbol) -> Density:
    """The marginal prior of a hyperparameter: any further ones in its prior are integrated out."""
    if is_top_level(prior, symbol):
        parts = prior.reduced.hyperpriors[symbol]
        scale = scale_of([part.distribution for part in parts], prior.values)
        return prior.evaluator.mixture(parts, scale, prior.values)
    # That marginal is its posterior after no data.
    likelihood = prior.reduced.arm.sampling.likelihood
    no_data = {likelihood.outcome: np.float64(0), likelihood.size: np.float64(likelihood.empty_size)}
    # Without data, any value of a setting will do.
    no_data |= {key.symbol: np.float64(1) for key in likelihood.settings}
    return ArmPosterior(prior, Sample(likelihood, no_data, 1), {}).hyperparameter(symbol)
