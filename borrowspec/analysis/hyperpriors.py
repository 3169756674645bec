"""A hyperparameter's own distribution before the data."""

import numpy as np
import sympy as sp

from borrowspec.expressions.symbols import ESTIMATE, SE
from borrowspec.inference.arms import ArmPosterior, ArmPrior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.hyperparameters.nested import scale_of
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.priors import mixture_of
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD


def hyperprior(prior: ArmPrior, symbol: sp.Symbol) -> Density:
    """With any hyperparameters in its own prior integrated out, which is its posterior after no data."""
    parts = prior.derived.hyperpriors[symbol]
    if all(part.distribution.symbols | part.weight.free_symbols <= prior.values.keys() for part in parts):
        return mixture_of(parts, scale_of([part.distribution for part in parts], prior.values), prior.values)
    nothing = Sample(NORMAL_LIKELIHOOD, {ESTIMATE: np.float64(0), SE: np.float64(np.inf)}, 1)
    return ArmPosterior(prior, nothing, {}).hyperparameter(symbol)
