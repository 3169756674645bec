"""What it takes to state the conjugate prior of a likelihood."""

from dataclasses import dataclass

import sympy as sp

from borrowspec.distributions.family import Family
from borrowspec.expressions.symbols import positive, real

MEAN, VARIANCE = real("E"), positive("V")
"""Of a prior or a posterior."""
WIDEST = real("V_{max}")
"""The largest variance of a component."""
DILUTION = 100
"""How much vaguer the reference prior of Morita's effective sample size is: RBesT's default."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ConjugateRule:
    """Formulas are in the family's parameters and the likelihood's data.

    The outcome's mean must be the parameter, or the size times it. The posterior mean is then a weighted average of
    the prior mean and the estimate, and the prior is worth a fixed size.
    """

    family: Family
    posterior: tuple[sp.Expr, ...]
    """The family's parameters after the data."""
    predictive: sp.Expr
    """The density of the outcome under the prior."""
    predictive_title: str
    size: sp.Expr
    """How many patients (of unit sd) or units of exposure the prior is worth."""
    matched: tuple[sp.Expr, ...]
    """The parameters of the prior with mean MEAN and variance VARIANCE."""
    vague: tuple[sp.Expr, ...]
    """The parameters of Morita's reference prior, for a prior whose mode is X."""
    limit: tuple[sp.Expr, ...] | None = None
    """The limit of `posterior` as the prior becomes improper, if it cannot be had by putting in the values."""
