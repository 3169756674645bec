"""The likelihoods, one to a module. Every other package learns what it needs from their declarations.

A new likelihood is one module here, and its entry in `LIKELIHOODS`.
"""

from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.declared import DECLARED
from borrowspec.likelihoods.exponential import EXPONENTIAL
from borrowspec.likelihoods.groups import Regression
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.logistic import LOGISTIC
from borrowspec.likelihoods.negative_binomial import NEGATIVE_BINOMIAL
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD
from borrowspec.likelihoods.poisson import POISSON
from borrowspec.likelihoods.proportional_hazards import PROPORTIONAL_HAZARDS

LIKELIHOODS: dict[str, Likelihood | Regression] = {
    likelihood.key: likelihood
    for likelihood in (
        NORMAL_LIKELIHOOD,
        BINOMIAL,
        POISSON,
        LOGISTIC,
        PROPORTIONAL_HAZARDS,
        DECLARED,
        NEGATIVE_BINOMIAL,
        EXPONENTIAL,
    )
}
