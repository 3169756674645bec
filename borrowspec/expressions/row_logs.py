"""The log of a density that a user may have typed: a form of it that does not overflow, and whether it is concave.

`logs` can rely on how the built-in densities are written. Here a log is split only over factors that are shown never to
be negative, so that the result is undefined exactly where the typed formula is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce

import sympy as sp

from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import Scale, on_scale
from borrowspec.expressions.special import Expit, LogAdd, LogExpit, LogNormalCdf, NormalCdf, Share, Special, Times
from borrowspec.expressions.symbols import V


@dataclass(frozen=True)
class _LogTaker:
    """Takes logs of formulas in which the symbols `nonnegative` are known not to be negative."""

    nonnegative: frozenset[sp.Symbol]

    def is_nonnegative(self, formula: sp.Expr) -> bool:
        if isinstance(formula, sp.exp | sp.Abs) or formula in self.nonnegative or formula.is_nonnegative:
            return True
        if isinstance(formula, sp.Add | sp.Mul | sp.Min):
            return all(map(self.is_nonnegative, formula.args))
        if isinstance(formula, sp.Pow):
            return bool(formula.exp.is_even) or self.is_nonnegative(formula.base)
        return isinstance(formula, sp.Max) and any(map(self.is_nonnegative, formula.args))

    def log(self, formula: sp.Expr) -> sp.Expr:
        if isinstance(formula, sp.exp):
            return formula.args[0]
        if isinstance(formula, sp.Mul):
            plain, doubtful = sp.sift(formula.args, self.is_nonnegative, binary=True)
            return sp.Add(*map(self.log, plain)) + sp.log(sp.Mul(*doubtful), evaluate=not doubtful)
        if isinstance(formula, sp.Pow) and self.is_nonnegative(formula.base):
            return Times(formula.exp, self.log(formula.base))
        if isinstance(formula, sp.Add) and formula.has(V) and self.is_nonnegative(formula):
            logs = list(map(self.log, formula.args))
            # A term that can reach 0, such as a square, would give its log a pole that the sum does not have.
            if not any(log.has(V) for term in logs for log in term.atoms(sp.log)):
                return reduce(LogAdd, logs)
        if isinstance(formula, Special) and formula.is_positive:
            return log_of(formula)
        return sp.log(formula, evaluate=formula == 1)

    def rewritten(self, part: sp.Expr) -> sp.Expr:
        """One part of a formula, whose own parts have been rewritten."""
        if isinstance(part, Share):
            return part.definition()
        if isinstance(part, sp.log):
            return self.log(part.args[0])
        if isinstance(part, sp.Pow) and not part.exp.is_number and self.is_nonnegative(part.base):
            return sp.exp(self.log(part), evaluate=False)
        if isinstance(part, sp.Mul):
            exponentials, others = sp.sift(part.args, lambda factor: isinstance(factor, sp.exp), binary=True)
            if len(exponentials) > 1:
                return sp.Mul(*others) * sp.exp(sp.Add(*(factor.args[0] for factor in exponentials)), evaluate=False)
        return part


def _with_upper_tails(formula: sp.Expr) -> sp.Expr:
    """With 1 - F(x) as F(-x) for the symmetric distribution functions, since the difference has no digits far out."""
    tails = {1 - tail: tail.func(-tail.args[0]) for tail in formula.atoms(Expit, NormalCdf)}
    return formula.xreplace(tails)


def _with_zeros_absorbing(part: sp.Expr, columns: frozenset[sp.Symbol]) -> sp.Expr:
    """A product in which a factor such as `event` or `1 - event` switches the rest off, even where that is infinite."""
    if not isinstance(part, sp.Mul):
        return part

    def is_switch(factor: sp.Expr) -> bool:
        return bool(factor.free_symbols) and factor.free_symbols <= columns and bool(factor.is_polynomial())

    switches, others = sp.sift(part.args, is_switch, binary=True)
    rest = sp.Mul(*others)
    return Times(sp.Mul(*switches), rest) if switches and rest.has(sp.Function) else part


def _from_inside(formula: sp.Expr, rewrite: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    if formula.is_number or formula.is_Symbol:
        return formula
    arguments = tuple(_from_inside(argument, rewrite) for argument in formula.args)
    if arguments != formula.args:
        formula = formula.func(*arguments, evaluate=isinstance(formula, sp.Add | sp.Mul))
    return rewrite(formula)


@lru_cache(maxsize=256)
def log_on_scale(
    density: sp.Expr, scale: Scale, columns: frozenset[sp.Symbol], nonnegative: frozenset[sp.Symbol]
) -> sp.Expr:
    """The log of a density in X and in some `columns` of data, as a formula in V. 0 * log(0) counts as 0 in it."""
    taker = _LogTaker(nonnegative)
    log = density.args[0] if isinstance(density, sp.exp) else sp.log(density, evaluate=False)
    log = _from_inside(on_scale(_with_upper_tails(log), scale), taker.rewritten)
    return _from_inside(log, lambda part: _with_zeros_absorbing(part, columns))


@dataclass(frozen=True)
class Curvature:
    """What has been shown of a formula in V. A straight line is both."""

    is_concave: bool
    is_convex: bool


_STRAIGHT, _UNKNOWN = Curvature(True, True), Curvature(False, False)
SignOf = Callable[[sp.Expr], int]
"""For a formula without V: 1 if it is never negative, -1 if it is never positive, and otherwise 0."""


def _curvature_of_product(factors: tuple[sp.Expr, ...], sign_of: SignOf) -> Curvature:
    varying, fixed = sp.sift(factors, lambda factor: factor.has(V), binary=True)
    if len(varying) > 1:
        return _UNKNOWN
    inner = curvature(varying[0], sign_of)
    if inner == _STRAIGHT:
        return inner
    by_sign = {1: inner, -1: Curvature(inner.is_convex, inner.is_concave), 0: _UNKNOWN}
    return by_sign[sign_of(sp.Mul(*fixed))]


def curvature(formula: sp.Expr, sign_of: SignOf) -> Curvature:
    """By the rules for sums, multiples and rising functions of concave and convex functions. It never errs."""
    if formula == V or not formula.has(V):
        return _STRAIGHT
    if isinstance(formula, sp.Mul | Times):
        return _curvature_of_product(formula.args, sign_of)
    parts = [curvature(argument, sign_of) for argument in formula.args]
    are_concave = all(part.is_concave for part in parts)
    are_convex = all(part.is_convex for part in parts)
    if isinstance(formula, sp.Add):
        return Curvature(are_concave, are_convex)
    if isinstance(formula, sp.log | sp.Min | LogExpit | LogNormalCdf):
        return Curvature(are_concave, False)
    if isinstance(formula, sp.exp | sp.Max | LogAdd):
        return Curvature(False, are_convex)
    is_even_power = isinstance(formula, sp.Pow) and formula.exp.is_even and formula.exp.is_positive
    if isinstance(formula, sp.Abs) or is_even_power:
        return Curvature(False, are_concave and are_convex)
    return _UNKNOWN
