"""Decides an equation: by rewriting its two sides until their difference is zero, or else at many points."""

import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import sympy as sp

from borrowspec.expressions.special import Total, defined
from borrowspec.expressions.symbols import X

POINTS, DIGITS = 24, 40
VERDICTS = ("proved", "tested", "failed")

Point = Mapping[sp.Symbol, sp.Expr]


@dataclass(frozen=True)
class Decision:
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
    if formula.is_Rational and 0 < max(abs(formula.p), formula.q) < 10**12 and formula:
        return sp.Add(*(power * sp.log(prime) for prime, power in sp.factorrat(abs(formula)).items()))
    if isinstance(formula, sp.gamma):
        shifted = sp.expand_func(sp.gamma(sp.expand(formula.args[0])))
        return sp.log(shifted, evaluate=False) if isinstance(shifted, sp.gamma) else _log_size(shifted)
    if formula.is_Add and not (formula := factored(formula)).is_Add:
        return _log_size(formula)
    return sp.log(formula, evaluate=False)


def _logs_split(formula: sp.Expr) -> sp.Expr:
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


def _points(symbols: Iterable[sp.Symbol]) -> Iterator[Point]:
    """Inside every family's range: the variable below 1, shapes above 2, and fewer events than patients."""
    draw, ordered = random.Random(1), sorted(symbols, key=str)
    for _ in range(4 * POINTS):
        point = {}
        for symbol in ordered:
            low, high = (0.02, 0.98) if symbol == X else (9, 40) if symbol.name.endswith(".n") else (2.1, 8)
            point[symbol] = sp.Float(draw.uniform(low, high), DIGITS)
        yield point


def value_at(expression: sp.Expr, point: Point) -> sp.Float | None:
    """In high precision; None where it has no real value."""
    try:
        value = expression.xreplace({symbol: own.evalf(2 * DIGITS) for symbol, own in point.items()}).evalf(DIGITS)
    except (TypeError, ValueError, OverflowError, ZeroDivisionError):
        return None
    return value if value.is_Number and value.is_finite else None


def differ(first: sp.Float, second: sp.Float | None, tolerance: float) -> bool:
    return second is None or bool(abs(first - second) > tolerance * max(abs(first), abs(second), 1e-8))


@lru_cache(maxsize=1024)
def decide(left: sp.Expr, right: sp.Expr, tolerance: float = 1e-25) -> Decision:
    """A proof must also hold at one point, which settles the sign. Where the left side has no value is skipped."""
    if left == right:
        return Decision("proved")
    left, right = defined(left), defined(right)
    proved, count = reduces(left, right), 0
    for point in _points(left.free_symbols | right.free_symbols):
        if (first := value_at(left, point)) is None:
            continue
        if differ(first, second := value_at(right, point), tolerance):
            where = {symbol.name: float(value) for symbol, value in point.items()}
            return Decision("failed", where, None if second is None else (float(first), float(second)))
        count += 1
        if proved or count == POINTS:
            break
    return Decision("proved" if proved else "tested" if count else "failed")


def by_linearity(formula: sp.Expr, varying: Iterable[sp.Symbol], known: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """Each `Total` as a combination of sums of products of the `varying` symbols, so for any number of terms.

    Such a sum is its entry in `known`, or else a symbol of its own.
    """
    varying = tuple(varying)

    def split(term: sp.Expr) -> sp.Expr:
        pairs = (part.as_independent(*varying, as_Add=False) for part in sp.Add.make_args(_multiplied_out(term)))
        return sp.Add(*(factor * known.get(own, sp.Symbol(f"sum of {own}", positive=True)) for factor, own in pairs))

    return formula.replace(Total, split)


def _multiplied_out(term: sp.Expr) -> sp.Expr:
    """Denominators are left whole."""
    hidden = {power: sp.Dummy() for power in term.atoms(sp.Pow) if power.exp.is_negative}
    return sp.expand(term.xreplace(hidden)).xreplace({dummy: power for power, dummy in hidden.items()})
