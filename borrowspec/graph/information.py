"""The formulas of the effective sample sizes. X is the mode, on the parameter's own scale."""

from functools import cache

import sympy as sp

from borrowspec.expressions.logs import log_of
from borrowspec.expressions.special import Times
from borrowspec.expressions.symbols import X, real
from borrowspec.likelihoods.conjugate import MEAN, ConjugateRule
from borrowspec.likelihoods.likelihood import Likelihood

CURVATURE = real("I")
"""Minus the second derivative of the log density at the mode."""


def _curvature(density: sp.Expr) -> sp.Expr:
    terms = sp.Add.make_args(log_of(density).replace(Times, sp.Mul))
    # With each coefficient set aside, SymPy has the same few derivatives to find for every density.
    parts = [term.as_independent(X, as_Add=False) for term in terms if term.has(X)]
    return -sp.Add(*(coefficient * rest.diff(X).diff(X) for coefficient, rest in parts))


@cache
def moment_size(rule: ConjugateRule) -> sp.Expr:
    """The size of the conjugate prior whose mean and variance are MEAN and VARIANCE."""
    return rule.size.xreplace(dict(zip(rule.family.parameters, rule.matched, strict=True)))


@cache
def morita_size(likelihood: Likelihood, rule: ConjugateRule) -> sp.Expr:
    """The curvature beyond that of a vague prior, over the curvature that one observation is expected to add."""
    vague = dict(zip(rule.family.parameters, rule.vague, strict=True))
    expected = likelihood.outcomes.mean.xreplace({likelihood.size: 1, X: MEAN})
    one = _curvature(likelihood.density).xreplace({likelihood.size: 1, likelihood.outcome: expected})
    return (CURVATURE - _curvature(rule.family.density).xreplace(vague)) / one


@cache
def data_share(likelihood: Likelihood, rule: ConjugateRule) -> sp.Expr:
    """The weight on the data's own estimate in a conjugate posterior's mean."""
    assert rule.family.mean is not None
    mean = rule.family.mean.xreplace(dict(zip(rule.family.parameters, rule.posterior, strict=True)))
    return mean.diff(likelihood.outcome) / likelihood.estimate.diff(likelihood.outcome)
