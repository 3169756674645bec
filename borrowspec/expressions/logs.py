"""Takes the logarithm of a formula term by term, so that what is printed as a product is evaluated as a sum."""

from functools import lru_cache, reduce

import sympy as sp
from sympy.codegen.cfunctions import log1p

from borrowspec.expressions import special as f
from borrowspec.expressions.symbols import X


@lru_cache(maxsize=4096)
def log_of(formula: sp.Expr, signed: bool = False) -> sp.Expr:
    """The log of a product of non-negative factors; with `signed`, of the absolute value of any formula."""
    if isinstance(formula, sp.Mul) and (signed or not any(factor.is_negative for factor in formula.args)):
        return sp.Add(*(log_of(factor, signed) for factor in formula.args))
    if isinstance(formula, sp.exp):
        return formula.args[0]
    if isinstance(formula, sp.Pow) and (signed or not formula.exp.is_even):
        log_base = log_of(formula.base, signed)
        return formula.exp * log_base if formula.exp.is_number else f.Times(formula.exp, log_base)
    if isinstance(formula, f.Total):
        return f.LogTotal(log_of(formula.args[0]))
    if isinstance(formula, sp.Add) and all(term.is_nonnegative for term in formula.args):
        if formula.has(sp.exp):
            return reduce(f.LogAdd, (log_of(term, signed) for term in formula.args))
        if formula.args[0] == 1 and formula.has(X):
            return log1p(formula - 1)
    if isinstance(formula, f.Special) and (log := _log_of_special(formula)) is not None:
        return log
    if signed and not formula.is_nonnegative:
        return sp.log(sp.Abs(formula, evaluate=False), evaluate=False)
    return sp.log(formula, evaluate=formula.is_Rational and formula.is_positive)


def _log_of_special(formula: f.Special) -> sp.Expr | None:
    match formula, formula.args:
        case f.Expit(), (x,):
            return f.LogExpit(x)
        case f.NormalCdf(), (x,):
            return f.LogNormalCdf(x)
        case f.Gamma(), (x,):
            return f.LogGamma(x)
        case f.Factorial(), (x,):
            return f.LogGamma(x + 1)
        case f.Beta(), (a, b):
            return f.LogBeta(a, b)
        case f.Choose(), (n, k):
            return f.LogGammaRatio(n - k + 1, k) - f.LogGamma(k + 1)
        case f.GammaRatio(), (a, k):
            return f.LogGammaRatio(a, k)
        case f.BetaRatio(), (a, b, j, k):
            return f.LogGammaRatio(a, j) + f.LogGammaRatio(b, k) - f.LogGammaRatio(a + b, j + k)
        case f.Share(), (a, b):
            return -log1p(b / a)
    return None
