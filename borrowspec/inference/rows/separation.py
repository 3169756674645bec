"""Splits a row's log density into the terms that can be summed over the patients once, and the rest.

Those are the terms in which the parameter and the patient's values stand in different factors. Under a Weibull or a
gamma density all are, so that the likelihood at one more point costs nothing more for a longer table.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

from borrowspec.expressions.special import Times
from borrowspec.expressions.symbols import V


@dataclass(frozen=True)
class SeparableTerm:
    """coefficient * exp(offset + exponent) * factor. The first two are free of V, and the last two of the columns."""

    coefficient: sp.Expr
    offset: sp.Expr = sp.S.Zero
    exponent: sp.Expr = sp.S.Zero
    factor: sp.Expr = sp.S.One


def _products(formula: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Pairs of a coefficient without V and a function of V, whose products add up to the formula."""
    if not formula.has(V):
        yield formula, sp.S.One
    elif isinstance(formula, sp.Add):
        for term in formula.args:
            yield from _products(term)
    elif isinstance(formula, sp.Mul | Times) and sum(factor.has(V) for factor in formula.args) == 1:
        (varying,), fixed = sp.sift(formula.args, lambda factor: factor.has(V), binary=True)
        for coefficient, function in _products(varying):
            yield Times(sp.Mul(*fixed), coefficient), function
    else:
        yield sp.S.One, formula


def _collected(formula: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """Each function of V in a sum, with its coefficient."""
    coefficients: dict[sp.Expr, sp.Expr] = {}
    for coefficient, function in _products(formula):
        coefficients[function] = coefficients.get(function, sp.S.Zero) + coefficient
    return coefficients


def _separable(coefficient: sp.Expr, function: sp.Expr, columns: frozenset[sp.Symbol]) -> SeparableTerm | None:
    if columns.isdisjoint(function.free_symbols):
        return SeparableTerm(coefficient, factor=function)
    if isinstance(function, sp.exp):
        parts = _collected(function.args[0])
        offset = parts.pop(sp.S.One, sp.S.Zero)
        exponent = sp.Add(*(Times(slope, part) for part, slope in parts.items()))
        if columns.isdisjoint(exponent.free_symbols):
            return SeparableTerm(coefficient, offset, exponent)
    return None


@lru_cache(maxsize=256)
def separated(formula: sp.Expr, columns: frozenset[sp.Symbol]) -> tuple[tuple[SeparableTerm, ...], sp.Expr]:
    """The separable terms of a formula in V and the `columns`, and the sum of the others."""
    separable, others = [], []
    for function, coefficient in _collected(formula).items():
        term = _separable(coefficient, function, columns)
        if term:
            separable.append(term)
        else:
            others.append(Times(coefficient, function))
    return tuple(separable), sp.Add(*others)
