"""Decides an equation: by rewriting its two sides until their difference is zero, or else at many points."""

import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import sympy as sp

from borrowspec.expressions.special import Total, defined
from borrowspec.expressions.symbols import X

POINTS, DIGITS = 24, 40
"""An equation that is not proved is tested at so many points, in arithmetic of so many digits."""
EXACT = 1e-25
"""The relative difference that rounding at that many digits can explain."""
VERDICTS = ("proved", "tested", "failed")
"""From the best to the worst."""
_LARGEST_FACTORED = 10**12
_LEAST_SIZE = 1e-8
"""Smaller values are compared in units of this one."""

Assignment = Mapping[sp.Symbol, sp.Expr]


@dataclass(frozen=True)
class Decision:
    """The verdict on one equation."""

    verdict: str
    counterexample: Mapping[str, float] = field(default_factory=dict)
    """The symbols' values, where it failed."""
    sides: tuple[float, float] | None = None


def worst(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=lambda decision: VERDICTS.index(decision.verdict))


def _stand_ins(expression: sp.Expr) -> dict[sp.Expr, sp.Dummy]:
    """A symbol for each part that keeps it from being a rational function."""
    roots = {power for power in expression.atoms(sp.Pow) if not power.exp.is_Integer}
    parts = expression.atoms(sp.Function, sp.Max, sp.Min, sp.Integral) | roots | {sp.pi}
    return {part: sp.Dummy() for part in sorted(parts, key=sp.default_sort_key)}


def factored(expression: sp.Expr) -> sp.Expr:
    """Without looking inside exponentials and roots, which `factor` would multiply out."""
    hidden = _stand_ins(expression)
    return sp.factor(expression.xreplace(hidden)).xreplace({dummy: part for part, dummy in hidden.items()})


def _is_zero(expression: sp.Expr) -> bool:
    """Whether it is, as a rational function of its symbols and of its other parts."""
    if expression == 0:
        return True
    rational = expression.xreplace(_stand_ins(expression))
    if rational.has(sp.Float, sp.nan, sp.zoo, sp.oo, -sp.oo):
        return False
    return not sp.QQ.frac_field(*rational.free_symbols or [X]).from_sympy(rational)


def _log_size(formula: sp.Expr) -> sp.Expr:
    """log |formula|, as a sum over irreducible factors."""
    if formula.is_Mul:
        return sp.Add(*map(_log_size, formula.args))
    if isinstance(formula, sp.exp):
        return formula.args[0]
    if formula.is_Pow:
        return formula.exp * _log_size(formula.base)
    if formula.is_Rational and formula != 0 and max(abs(formula.p), formula.q) < _LARGEST_FACTORED:
        return sp.Add(*(power * sp.log(prime) for prime, power in sp.factorrat(abs(formula)).items()))
    if isinstance(formula, sp.gamma):
        shifted = sp.expand_func(sp.gamma(sp.expand(formula.args[0])))
        return sp.log(shifted, evaluate=False) if isinstance(shifted, sp.gamma) else _log_size(shifted)
    if not formula.is_Add:
        return sp.log(formula, evaluate=False)
    product = factored(formula)
    return sp.log(product, evaluate=False) if product.is_Add else _log_size(product)


def _logs_split(formula: sp.Expr) -> sp.Expr:
    """With the logarithm of each product as a sum."""
    formula = formula.replace(sp.loggamma, lambda x: sp.log(sp.gamma(x)))
    return formula.xreplace({log: _log_size(log.args[0]) for log in formula.atoms(sp.log)})


def reduces(left: sp.Expr, right: sp.Expr) -> bool:
    """Whether the difference, or that of the logarithms of the sizes, is rewritten to zero. Signs are not compared."""
    try:
        if _is_zero(left - right) or _is_zero(_logs_split(left - right)):
            return True
        return 0 not in (left, right) and _is_zero(_logs_split(_log_size(left) - _log_size(right)))
    except (sp.PolynomialError, ValueError, ZeroDivisionError):
        return False


def _range_of(symbol: sp.Symbol) -> tuple[float, float]:
    """Inside every family's range: the variable below 1, shapes above 2, and fewer events than patients."""
    if symbol == X:
        return 0.02, 0.98
    return (9, 40) if symbol.name.endswith(".n") else (2.1, 8)


def _points(symbols: Iterable[sp.Symbol]) -> Iterator[Assignment]:
    """The same on every run. There are more than POINTS, since a formula may have no value at some."""
    draw = random.Random(1)
    ordered = sorted(symbols, key=str)
    for _ in range(4 * POINTS):
        yield {symbol: sp.Float(draw.uniform(*_range_of(symbol)), DIGITS) for symbol in ordered}


def value_at(expression: sp.Expr, point: Assignment) -> sp.Float | None:
    """In high precision; None where it has no real value."""
    try:
        value = expression.xreplace({symbol: number.evalf(2 * DIGITS) for symbol, number in point.items()}).evalf(
            DIGITS
        )
    except (TypeError, ValueError, OverflowError, ZeroDivisionError):
        return None
    return value if value.is_Number and value.is_finite else None


def differ(first: sp.Float, second: sp.Float | None, tolerance: float) -> bool:
    """Whether the second value is missing, or further from the first than this relative tolerance."""
    return second is None or bool(abs(first - second) > tolerance * max(abs(first), abs(second), _LEAST_SIZE))


@lru_cache(maxsize=1024)
def decide(left: sp.Expr, right: sp.Expr, tolerance: float = EXACT) -> Decision:
    """A proof must also hold at one point, which settles the sign. Where the left side has no value is skipped."""
    if left == right:
        return Decision("proved")
    left, right = defined(left), defined(right)
    is_proved = reduces(left, right)
    count = 0
    for point in _points(left.free_symbols | right.free_symbols):
        first = value_at(left, point)
        if first is None:
            continue
        second = value_at(right, point)
        if differ(first, second, tolerance):
            where = {symbol.name: float(value) for symbol, value in point.items()}
            return Decision("failed", where, None if second is None else (float(first), float(second)))
        count += 1
        if is_proved or count == POINTS:
            break
    if is_proved:
        return Decision("proved")
    return Decision("tested" if count else "failed")


def _multiplied_out(term: sp.Expr) -> sp.Expr:
    """Denominators are left whole."""
    hidden = {power: sp.Dummy() for power in term.atoms(sp.Pow) if power.exp.is_negative}
    return sp.expand(term.xreplace(hidden)).xreplace({dummy: power for power, dummy in hidden.items()})


def by_linearity(formula: sp.Expr, varying: Iterable[sp.Symbol], known: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """Each `Total` as a combination of sums of products of the `varying` symbols, so for any number of terms.

    Such a sum is its entry in `known`, or else a new symbol.
    """
    varying = tuple(varying)

    def split(term: sp.Expr) -> sp.Expr:
        combination = sp.S.Zero
        for part in sp.Add.make_args(_multiplied_out(term)):
            factor, summand = part.as_independent(*varying, as_Add=False)
            combination += factor * known.get(summand, sp.Symbol(f"sum of {summand}", positive=True))
        return combination

    return formula.replace(Total, split)
