"""Takes the logarithm of a formula term by term, so that what is printed as a product is evaluated as a sum."""

from collections.abc import Mapping
from functools import lru_cache, reduce

import sympy as sp
from sympy.codegen.cfunctions import log1p

from borrowspec.expressions import special
from borrowspec.expressions.symbols import Formal, X, is_datum


@lru_cache(maxsize=4096)
def log_of(formula: sp.Expr, signed: bool = False) -> sp.Expr:
    """The log of a formula, which is NaN where that is negative; with `signed`, the log of its absolute value."""
    if signed or _is_declared(formula) or not isinstance(formula, sp.Mul | sp.Pow):
        return _log(formula, signed)
    log_size = _log(formula, signed=True)
    return log_size if formula.is_nonnegative else log_size + special.NanIfNegative(formula)


def in_logs(formula: sp.Expr, logs: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
    """The log of a formula in terms of the real symbols `logs`, which stand for the logs of its own symbols.

    The formula may have products, fixed powers, sums and totals. Anything else, such as a difference, would need
    a value that may have underflowed, and gives a ValueError.
    """
    if formula in logs:
        return logs[formula]
    if formula.is_number and formula.is_nonnegative:
        return sp.log(formula)
    if isinstance(formula, sp.Pow) and formula.exp.is_number:
        return formula.exp * in_logs(formula.base, logs)
    if isinstance(formula, sp.Mul):
        return sp.Add(*(in_logs(factor, logs) for factor in formula.args))
    if isinstance(formula, sp.Add):
        return reduce(special.LogAdd, (in_logs(term, logs) for term in formula.args))
    if isinstance(formula, special.Total):
        return special.LogTotal(in_logs(formula.args[0], logs))
    raise ValueError(f"{formula} cannot be evaluated from the logarithms of its symbols")


def _is_declared(formula: sp.Expr) -> bool:
    """Whether it is a family's or a likelihood's own formula. Those are written with no negative factor.

    A spec's formula is not: the weight (a - 1) / (b - 1) is positive where both its factors are negative.
    """
    symbols = formula.free_symbols
    return formula.has(Formal) and all(isinstance(symbol, Formal) or is_datum(symbol) for symbol in symbols)


def _log(formula: sp.Expr, signed: bool) -> sp.Expr:
    """`signed` is whether this part of the whole may be negative."""
    if isinstance(formula, sp.exp):
        return formula.args[0]
    if isinstance(formula, sp.Mul):
        # Only a declared formula comes here unsigned, and SymPy may have taken a -1 out of one of its factors.
        signed = signed or any(factor.is_number and factor.is_negative for factor in formula.args)
        return sp.Add(*(_log(factor, signed) for factor in formula.args))
    if isinstance(formula, sp.Pow):
        signed = signed or bool(formula.exp.is_number and formula.exp.is_even)
        log_base = _log(formula.base, signed)
        return formula.exp * log_base if formula.exp.is_number else special.Times(formula.exp, log_base)
    log = _log_of_sum(formula)
    if log is None:
        log = _log_of_special(formula)
    if log is not None:
        return log
    if signed and not formula.is_nonnegative:
        return sp.log(sp.Abs(formula, evaluate=False), evaluate=False)
    return sp.log(formula, evaluate=formula.is_Rational and formula.is_positive)


def _log_of_sum(formula: sp.Expr) -> sp.Expr | None:
    """For a sum of terms that are never negative, a form that neither overflows nor loses a small term."""
    if not isinstance(formula, sp.Add | special.Total) or not all(term.is_nonnegative for term in formula.args):
        return None
    if isinstance(formula, special.Total):
        return special.LogTotal(_log(formula.args[0], signed=True))
    if formula.has(sp.exp):
        return reduce(special.LogAdd, (_log(term, signed=True) for term in formula.args))
    if formula.args[0] == 1 and formula.has(X):
        return log1p(formula - 1, evaluate=False)
    return None


def _log_of_special(formula: sp.Expr) -> sp.Expr | None:
    match formula, formula.args:
        case special.Expit(), (x,):
            return special.LogExpit(x)
        case special.NormalCdf(), (x,):
            return special.LogNormalCdf(x)
        case special.Share(), (a, b):
            return -log1p(b / a, evaluate=False)
    return _log_of_gammas(formula)


def _log_of_gammas(formula: sp.Expr) -> sp.Expr | None:
    ratio = special.LogGammaRatio
    match formula, formula.args:
        case special.Gamma(), (x,):
            return special.LogGamma(x)
        case special.Factorial(), (x,):
            return special.LogGamma(x + 1)
        case special.Beta(), (a, b):
            return special.LogBeta(a, b)
        case special.Choose(), (n, k):
            return ratio(n - k + 1, k) - special.LogGamma(k + 1)
        case special.GammaRatio(), (a, k):
            return ratio(a, k)
        case special.BetaRatio(), (a, b, j, k):
            return ratio(a, j) + ratio(b, k) - ratio(a + b, j + k)
    return None
