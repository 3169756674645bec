"""Arithmetic on `Points`: arrays of values that keep their logarithms, where the values leave the floats."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial, reduce

import numpy as np
import sympy as sp
from scipy import special

from borrowspec.audit.direct.integration.formulas import LARGEST_SAFE_LOG, log_size_of, value_of
from borrowspec.audit.direct.integration.spans import UNIT, Array, Points
from borrowspec.expressions.special import BetaCdf, Expit, GammaCdf, Logit

_KEPT_FUNCTIONS = 256


class Computed(Points):
    """Values with one route to themselves, and another to the logs of their sizes. Each is taken only if needed."""

    def __init__(
        self, value: Callable[[], Array], log_size: Callable[[], Array], is_positive: Callable[[], bool] = lambda: False
    ) -> None:
        """`is_positive` may show, without the values, that none is negative."""
        self._value = value
        self._log_size = log_size
        self.is_positive = is_positive

    @cached_property
    def x(self) -> Array:
        return self._value()

    @cached_property
    def log_size(self) -> Array:
        return self._log_size()

    @cached_property
    def log(self) -> Array:
        return np.where(is_negative(self), -np.inf, self.log_size)


class _Reshaped(Points):
    """Other points, with one more axis at the end."""

    def __init__(self, points: Points) -> None:
        for name in ("x", "log", "log_rest", "log_size", "log_size_of_rest"):
            setattr(self, name, np.asarray(getattr(points, name))[..., None])


def with_new_axis(points: Points) -> Points:
    """For the nodes of one more integral. A single value needs none."""
    return _Reshaped(points) if np.ndim(points.x) else points


def is_negative(points: Points) -> Array:
    """A value that has underflowed to zero still has its sign."""
    if isinstance(points, Computed) and points.is_positive():
        return np.False_
    return np.signbit(points.x)


def _are_positive(*parts: Points) -> bool:
    return not any(is_negative(part).any() for part in parts)


def from_log(logs: Array, negative: Array = False) -> Points:
    """The values whose sizes have these logarithms."""
    return Computed(lambda: np.where(negative, -1.0, 1.0) * np.exp(logs), lambda: logs, lambda: not np.any(negative))


ZERO = Points(np.float64(0))


def product(factors: Sequence[Points]) -> Points:
    """Zero times anything is zero, even times what does not exist."""

    def log_size() -> Array:
        logs = reduce(np.add, (factor.log_size for factor in factors))
        if not np.isnan(logs).any():
            return logs
        is_zero = reduce(np.logical_or, (np.isneginf(factor.log_size) for factor in factors))
        return np.where(is_zero, -np.inf, logs)

    def value() -> Array:
        direct = reduce(np.multiply, (factor.x for factor in factors))
        is_safe = np.isfinite(direct) & (direct != 0)
        if is_safe.all():
            return direct
        negative = reduce(np.logical_xor, map(is_negative, factors))
        return np.where(is_safe, direct, from_log(log_size(), negative).x)

    return Computed(value, log_size, partial(_are_positive, *factors))


def total(terms: Sequence[Points]) -> Points:
    if len(terms) == 1:
        return terms[0]
    direct = reduce(np.add, (term.x for term in terms), ZERO.x)

    def log_size() -> Array:
        logs = np.log(np.abs(direct))
        is_safe = np.abs(logs) < LARGEST_SAFE_LOG
        if is_safe.all() or not terms:
            return logs
        sizes = np.stack([np.broadcast_to(term.log_size, logs.shape) for term in terms])
        signs = np.stack([np.broadcast_to(np.where(is_negative(term), -1.0, 1.0), logs.shape) for term in terms])
        highest = sizes.max(0)
        scaled = np.log(np.abs((signs * np.exp(sizes - highest)).sum(0))) + highest
        return np.where(is_safe | np.isinf(highest), logs, scaled)

    return Computed(lambda: direct, log_size)


def complement(points: Points) -> Points:
    """1 - x, which keeps its digits where x has rounded to 1."""

    def value() -> Array:
        return np.where(
            np.abs(points.x - 1) < 0.5, np.copysign(np.exp(points.log_size_of_rest), 1 - points.x), 1 - points.x
        )

    return Computed(value, lambda: points.log_size_of_rest)


def power(base: Points, exponent: Points) -> Points:
    """Any power 0 is 1, even of 0 or of infinity."""
    return Computed(
        lambda: np.power(base.x, exponent.x),
        lambda: np.where(exponent.x == 0, 0.0, exponent.x * base.log_size),
        partial(_are_positive, base),
    )


def _logarithm(points: Points) -> Points:
    return Points(np.where(points.x < 0, np.nan, points.log_size))


def _beta_cdf(a: Points, b: Points, logit: Points) -> Points:
    """From the nearer end. Where the value itself underflows, the first term of the series is exact."""
    is_low = logit.x < 0
    near, far, log = np.where(is_low, a.x, b.x), np.where(is_low, b.x, a.x), -np.abs(logit.x)
    first_term = np.exp(near * log - special.betaln(near, far)) / near
    tail = np.where(log < -LARGEST_SAFE_LOG, first_term, special.betainc(near, far, special.expit(log)))
    return Points(np.where(is_low, tail, 1 - tail))


def _gamma_cdf(shape: Points, log: Points) -> Points:
    first_term = np.exp(shape.x * log.x - special.gammaln(shape.x + 1))
    return Points(np.where(log.x < -LARGEST_SAFE_LOG, first_term, special.gammainc(shape.x, np.exp(log.x))))


_FUNCTIONS: dict[type, Callable[..., Points]] = {
    sp.Pow: power,
    sp.exp: lambda exponent: from_log(exponent.x),
    sp.log: _logarithm,
    Logit: lambda points: Points(points.log - points.log_rest),
    Expit: lambda logit: UNIT.at(logit.x),
    BetaCdf: _beta_cdf,
    GammaCdf: _gamma_cdf,
}


@lru_cache(_KEPT_FUNCTIONS)
def _in_symbols(function: type, arity: int) -> tuple[sp.Expr, tuple[sp.Symbol, ...]]:
    symbols = tuple(sp.Dummy() for _ in range(arity))
    return function(*symbols, evaluate=False), symbols


def call(function: type, arguments: Sequence[Points]) -> Points:
    """A SymPy function, given as its class, at these arguments."""
    if function in _FUNCTIONS:
        return _FUNCTIONS[function](*arguments)
    formula, symbols = _in_symbols(function, len(arguments))
    values = {symbol: argument.x for symbol, argument in zip(symbols, arguments, strict=True)}
    log_size = lru_cache(1)(lambda: log_size_of(formula, values))
    if formula.is_positive:
        return Computed(lambda: np.exp(log_size()), log_size, lambda: True)
    return Computed(lambda: value_of(formula, values), log_size)
