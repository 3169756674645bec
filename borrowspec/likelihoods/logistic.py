"""Two binomial groups with a latent intercept. The parameter is their log odds ratio."""

import sympy as sp

from borrowspec.expressions.symbols import ESTIMATE, SE, X
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.groups import INTERCEPT, Group, Regression
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD

_TREATMENT = Group(BINOMIAL, "treatment", predictor=INTERCEPT + X)
_CONTROL = Group(BINOMIAL, "control", predictor=INTERCEPT)


def _sample_log_odds(group: Group) -> sp.Expr:
    return sp.log(group.outcome / (group.size - group.outcome))


def _wald_variance(group: Group) -> sp.Expr:
    return 1 / group.outcome + 1 / (group.size - group.outcome)


LOGISTIC = Regression(
    key="logistic",
    description="Two binomial arms; the parameter is their log odds ratio",
    groups=(_TREATMENT, _CONTROL),
    approximation=NORMAL_LIKELIHOOD,
    statistics={
        ESTIMATE: _sample_log_odds(_TREATMENT) - _sample_log_odds(_CONTROL),
        SE: sp.sqrt(_wald_variance(_TREATMENT) + _wald_variance(_CONTROL)),
    },
    ratio="odds ratio",
    intercept="log odds",
    method="logistic regression",
    data="binomial counts of events",
    patient_data="a binary outcome for each of",
)
