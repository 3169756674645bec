"""An estimate with a known standard error."""

import sympy as sp

from borrowspec.distributions.families import NORMAL, m, v
from borrowspec.expressions.domains import REAL
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import ESTIMATE, SE, X
from borrowspec.likelihoods.conjugate import DILUTION, MEAN, VARIANCE, WIDEST, ConjugateRule
from borrowspec.likelihoods.estimates import EstimateInputs
from borrowspec.likelihoods.likelihood import Estimates, Likelihood, Pivot, Words

NORMAL_RULE = ConjugateRule(
    family=NORMAL,
    posterior=((SE**2 * m + v * ESTIMATE) / (SE**2 + v), SE**2 * v / (SE**2 + v)),
    predictive=sp.exp(-((ESTIMATE - m) ** 2) / (2 * (v + SE**2))) / sp.sqrt(2 * sp.pi * (v + SE**2)),
    predictive_title="normal",
    size=1 / v,
    matched=(MEAN, VARIANCE),
    vague=(X, DILUTION * WIDEST),
    limit=(ESTIMATE, SE**2),
)

NORMAL_LIKELIHOOD = Likelihood(
    key="normal",
    description="An estimate with a known standard error",
    inputs=EstimateInputs(),
    scale=IDENTITY,
    truths=REAL,
    contrasts=("difference",),
    outcome=ESTIMATE,
    size=SE,
    outcomes=Estimates(mean=X, variance=SE**2),
    notation="N",
    arguments=(X, SE**2),
    density=sp.exp(-((ESTIMATE - X) ** 2) / (2 * SE**2)) / (sp.sqrt(2 * sp.pi) * SE),
    information=sp.S.One,
    estimate=ESTIMATE,
    centre=ESTIMATE,
    width=SE,
    two_sided=1 / SE,
    words=Words(
        parameter="the mean",
        parameters="means",
        axis="mean",
        data="a normally distributed estimate",
        outcome=("estimate", "estimates"),
        preposition="from",
        unit=("patient", "patients"),
        assumptions="The data are an estimate {} with standard error {}. The estimate is taken to be unbiased and "
        "normally distributed, and its standard error to be known.",
    ),
    conjugate=NORMAL_RULE,
    pivot=Pivot(NORMAL, below=(ESTIMATE, SE**2), above=(ESTIMATE, SE**2)),
    log_concave=True,
    light_tails=True,
)
