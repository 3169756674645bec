"""Finds every place where a formula turns, however narrow the turn, by interval arithmetic."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import chain

import numpy as np
import sympy as sp

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.rounding import Ceil, Floor, Round
from borrowspec.expressions.special import (
    BetaLess,
    Digamma,
    Expit,
    GammaLess,
    LogAdd,
    LogExpit,
    LogGamma,
    Logit,
    LogNormalCdf,
    NormalCdf,
    NormalQuantile,
    Special,
)
from borrowspec.expressions.symbols import V

Interval = tuple[Array, Array]
"""The least and the greatest value that something can take in each of some steps."""

_RISING = {
    sp.exp: (-np.inf, np.inf),
    sp.log: (0, np.inf),
    Expit: (-np.inf, np.inf),
    Logit: (0, 1),
    NormalCdf: (-np.inf, np.inf),
    NormalQuantile: (0, 1),
    Digamma: (0, np.inf),
    **dict.fromkeys((LogExpit, LogNormalCdf), (-np.inf, np.inf)),
    **dict.fromkeys((Floor, Ceil, Round), (-np.inf, np.inf)),
}
"""The functions that never fall, each with its domain."""
_LOWEST_AT = {sp.Abs: 0.0, LogGamma: 1.4616321449683623, sp.loggamma: 1.4616321449683623}
"""The functions that fall and then rise."""
_RISING_IN_EACH = {sp.Add: np.add, sp.Min: np.minimum, sp.Max: np.maximum, LogAdd: np.logaddexp}
"""The functions of several arguments that never fall as one of those rises."""
_RISES_WITH = dict.fromkeys((BetaLess, GammaLess), (False, True, True, False))
"""The functions that rise with some of their arguments, and fall with the others."""
_KNOWN = (sp.Mul, sp.Pow, sp.Heaviside, *_RISES_WITH, *_RISING_IN_EACH, *_RISING, *_LOWEST_AT)

_UNSEEN = 1e-3
"""By what share of its size a formula may stray, within a step, from its values at the step's ends."""
_MOST_STEPS, _MOST_TURNS = 500_000, 200


def _span(candidates: Iterable[Array]) -> Interval:
    """The least and the greatest of the candidates. A NaN stands for a corner outside a function's domain."""
    candidates = list(candidates)
    return reduce(np.fmin, candidates), reduce(np.fmax, candidates)


def _product(first: Interval, second: Interval) -> Interval:
    return _span(x * y for x in first for y in second)


def _power(base: Interval, exponent: Interval) -> Interval:
    """On each side of zero a power is monotone in both its base and its exponent."""
    low, high = base
    below_zero = np.where(low < 0, np.minimum(high, -0.0), low)
    above_zero = np.where(high > 0, np.maximum(low, 0.0), high)
    return _span(np.power(x, y) for x in (low, below_zero, above_zero, high) for y in exponent)


def _between_corners(kind: type[Special], arguments: Sequence[Interval]) -> Interval:
    """The bounds of a function in `_RISES_WITH`. Neighbouring steps share corners, so all are evaluated together."""
    symbols = sp.symbols(f"v:{len(arguments)}")
    ordered = [ends if rises else ends[::-1] for ends, rises in zip(arguments, _RISES_WITH[kind], strict=True)]
    ends = np.array(np.broadcast_arrays(*chain(*ordered)))
    low, high = evaluate(kind(*symbols), dict(zip(symbols, np.split(ends, len(symbols)), strict=True)))
    return low, high


def _bounds(formula: sp.Expr, known: dict[sp.Expr, Interval]) -> Interval:
    """`known` holds the bounds of the symbols, and gains those of each part of the formula."""
    if formula in known:
        return known[formula]
    if formula.is_number:
        return np.asarray(float(formula)), np.asarray(float(formula))
    if not isinstance(formula, _KNOWN):
        raise AccuracyError("a formula has a part that cannot be bounded")
    kind = formula.func
    arguments = [_bounds(argument, known) for argument in formula.args]
    lows, highs = zip(*arguments, strict=True)
    if kind in _RISING_IN_EACH:
        bounds = reduce(_RISING_IN_EACH[kind], lows), reduce(_RISING_IN_EACH[kind], highs)
    elif kind in _RISES_WITH:
        bounds = _between_corners(kind, arguments)
    elif kind is sp.Heaviside:
        bounds = np.heaviside(lows[0], 0), np.heaviside(highs[0], 1)
    elif kind is sp.Mul:
        bounds = reduce(_product, arguments)
    elif kind is sp.Pow:
        bounds = _power(*arguments)
    elif kind in _RISING:
        bounds = _span(evaluate(kind(V), {V: np.clip(end, *_RISING[kind])}) for end in arguments[0])
    else:
        points = lows[0], highs[0], np.clip(_LOWEST_AT[kind], lows[0], highs[0])
        bounds = _span(evaluate(kind(V), {V: point}) for point in points)
    known[formula] = bounds
    return bounds


@lru_cache(maxsize=1024)
def _plain(formula: sp.Expr) -> sp.Expr:
    """With its definition in place of each special function that has no bounds of its own."""

    def is_special(part: sp.Basic) -> bool:
        return isinstance(part, Special) and not isinstance(part, _KNOWN)

    while formula.find(is_special):
        formula = formula.replace(is_special, lambda part: part.definition())
    return formula


def bounds_of(formula: sp.Expr, known: Mapping[sp.Symbol, Interval]) -> Interval:
    """The bounds of a formula, from those of its symbols. Raises AccuracyError if one of its functions has none."""
    return _bounds(_plain(formula), dict(known))


def _varying_parts(formulas: Iterable[sp.Expr], varying: set[sp.Symbol], fixed: set[sp.Symbol]) -> list[sp.Expr]:
    """Every part of the formulas that varies and has bounds. One with a hyperparameter has none, but its parts may."""
    found: dict[sp.Expr, None] = {}

    def has_bounds(part: sp.Expr) -> bool:
        if part in found or part.is_number or part in varying or part in fixed:
            return True
        arguments = [has_bounds(argument) for argument in part.args]
        if not (isinstance(part, _KNOWN) and all(arguments)):
            return False
        if part.free_symbols & varying:
            found[part] = None
        return True

    for formula in formulas:
        if formula.free_symbols & varying:
            has_bounds(_plain(formula))
    return list(found)


def _turns_among(points: Array, values: Array) -> Array:
    """The points at which the values stop rising and start to fall, or the reverse."""
    changes = np.diff(values)
    rounding = 1e-12 * np.minimum(np.abs(values[:-1]), np.abs(values[1:]))
    moving = np.flatnonzero(np.abs(changes) > rounding)
    turned = np.flatnonzero(np.diff(np.sign(changes[moving])))
    return np.concatenate([points[moving[turned] + 1], points[moving[turned + 1]]])


def turning_points(
    formulas: Iterable[sp.Expr],
    symbol: sp.Symbol,
    within: tuple[float, float],
    fixed: Values,
    dependent: Mapping[sp.Symbol, sp.Expr],
) -> Array:
    """The values of `symbol` between which every formula, and every part of one, only rises or only falls.

    `fixed` gives the symbols that do not vary. `dependent` defines those that do, each after those that it uses.
    """
    varying = {symbol, *dependent}
    parts = _varying_parts([*formulas, *dependent.values()], varying, set(fixed) - varying)
    if not parts:
        return np.zeros(0)

    def bounds_over(low: Array, high: Array) -> Array:
        """As (parts, low or high, steps)."""
        known: dict[sp.Expr, Interval] = {name: (value, value) for name, value in fixed.items() if name not in varying}
        known[symbol] = low, high
        for name, definition in dependent.items():
            known[name] = _bounds(_plain(definition), known)
        return np.array([np.broadcast_arrays(*_bounds(part, known), low)[:2] for part in parts])

    points = np.linspace(*within, 17)
    shortest = 1e-13 * min(within[1] - within[0], 1)
    starts, ends = points[:-1], points[1:]
    while len(starts):
        lowest, highest = np.swapaxes(bounds_over(starts, ends), 0, 1)
        both = np.append(starts, ends)
        first, last = np.split(bounds_over(both, both)[:, 0], 2, 1)
        allowed = _UNSEEN * np.nan_to_num(np.fmax(np.abs(first), np.abs(last)), posinf=0) + 1e-12
        strays = (highest > np.fmax(first, last) + allowed) | (lowest < np.fmin(first, last) - allowed)
        split = strays.any(0) & (ends - starts > np.maximum(shortest, 1e-13 * np.abs(ends)))
        edges = np.linspace(starts[split], ends[split], 9)
        points = np.append(points, edges[1:-1])
        starts, ends = edges[:-1].ravel(), edges[1:].ravel()
        if len(points) > _MOST_STEPS:
            raise AccuracyError(f"the formulas in '{symbol}' could not be bounded over its range")

    points = np.unique(points)
    turns = np.unique(np.concatenate([_turns_among(points, values) for values in bounds_over(points, points)[:, 0]]))
    if len(turns) > _MOST_TURNS:
        raise AccuracyError(f"the formulas in '{symbol}' turn more than {_MOST_TURNS} times over its range")
    return turns
