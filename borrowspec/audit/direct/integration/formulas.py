"""The audit's own evaluator of SymPy expressions.

A formula in X is walked once for given values of its other symbols. That gives a function of `Points`, in which all
that does not depend on X is a number already.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial, reduce

import numpy as np
import sympy as sp
from scipy import integrate, special

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.refit import refit
from borrowspec.audit.direct.integration.spans import Array, Points, Span
from borrowspec.expressions.fitted import fitted_by
from borrowspec.expressions.special import Logit, Special
from borrowspec.expressions.symbols import X
from borrowspec.spec.plan import Analysis

Values = Mapping[sp.Symbol, Array]
PointFunction = Callable[[Points], Array]

_KEPT_FORMULAS = 4096
LARGEST_SAFE_LOG = 650
"""A sum whose logarithm is larger than this in size may have overflowed, or lost digits to underflow."""
_NOWHERE = Points(np.nan)


def _floor(x: Array) -> Array:
    """A float that falls short of a whole number only in its thirteenth digit is that number."""
    return np.floor(x + 1e-12 * np.maximum(np.abs(x), 1))


def _log_gamma_ratio(shape: Array, step: Array) -> Array:
    """By the beta function, which keeps the digits that two log gammas of a large shape would cancel."""
    plain = special.gammaln(shape + step) - special.gammaln(shape)
    return np.where(step > 0, special.gammaln(step) - special.betaln(shape, step), plain)[()]


def _beta_less(a: Array, b: Array, c: Array, d: Array) -> Array:
    """As an integral over the quantiles of the narrower variable. A small result then rests on levels near 0."""

    def beyond(level: Array, a: Array, b: Array, c: Array, d: Array) -> Array:
        return np.asarray(special.betaincc(c, d, special.betaincinv(a, b, level)))

    shapes = np.array(np.broadcast_arrays(a, b, c, d))
    logit_variances = special.polygamma(1, shapes)
    is_first_narrower = logit_variances[:2].sum(0) < logit_variances[2:].sum(0)
    ordered = np.where(is_first_narrower, shapes, shapes[::-1])
    return np.asarray(integrate.tanhsinh(beyond, 0, 1, args=tuple(ordered), minlevel=4, maxlevel=7).integral)[()]


def _piecewise(*pairs: tuple[Array, Array]) -> Array:
    values, conditions = zip(*pairs, strict=True)
    return np.select(np.broadcast_arrays(*conditions), values, np.nan)[()]


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "Add": lambda *terms: reduce(operator.add, terms),
    "Mul": lambda *factors: reduce(operator.mul, factors),
    "Min": lambda *terms: reduce(np.minimum, terms),
    "Max": lambda *terms: reduce(np.maximum, terms),
    "Pow": np.power,
    "exp": np.exp,
    "log": np.log,
    "Abs": np.abs,
    "re": np.real,
    "sign": np.sign,
    "gamma": special.gamma,
    "loggamma": special.gammaln,
    "erf": special.erf,
    "erfc": special.erfc,
    "Floor": _floor,
    "Ceil": lambda x: -_floor(-x),
    "Round": lambda x: _floor(x + 0.5),
    "Logit": special.logit,
    "Expit": special.expit,
    "LogBeta": special.betaln,
    "GammaRatio": lambda shape, step: np.exp(_log_gamma_ratio(shape, step)),
    "NormalCdf": special.ndtr,
    "NormalQuantile": special.ndtri,
    "WeibullCdf": lambda x, shape, scale: special.gammainc(1, (x / scale) ** shape),
    "BetaLess": _beta_less,
    "GammaLess": lambda a, b, c, d: special.fdtr(2 * a, 2 * c, b * c / (a * d)),
    "Fitted": partial(fitted_by, refit),
    "Piecewise": _piecewise,
    "ExprCondPair": lambda value, condition: (value, np.asarray(condition, bool)),
    "StrictLessThan": np.less,
    "LessThan": np.less_equal,
    "StrictGreaterThan": np.greater,
    "GreaterThan": np.greater_equal,
    "Equality": np.equal,
}
"""By the name of the SymPy class. Any other special function is evaluated through its definition."""

_LOGARITHMS: dict[str, Callable[..., Array]] = {
    "exp": lambda exponent: exponent,
    "Expit": special.log_expit,
    "NormalCdf": special.log_ndtr,
    "gamma": special.gammaln,
    "Beta": special.betaln,
    "Choose": lambda n, k: -np.log(n + 1) - special.betaln(k + 1, n - k + 1),
    "GammaRatio": _log_gamma_ratio,
}
"""The logarithms of functions whose values may leave the floats."""

_EXACT_VALUES: dict[sp.Expr, PointFunction] = {
    X: lambda points: points.x,
    sp.log(X): lambda points: points.log,
    sp.log(1 - X): lambda points: points.log_rest,
    Logit(X): lambda points: points.log - points.log_rest,
}
_EXACT_LOG_SIZES: dict[sp.Expr, PointFunction] = {
    X: lambda points: points.log_size,
    1 - X: lambda points: points.log_size_of_rest,
    X - 1: lambda points: points.log_size_of_rest,
}


@lru_cache(_KEPT_FORMULAS)
def _number(atom: sp.Expr) -> Array:
    return np.float64(bool(atom) if atom.is_Boolean else atom)


@lru_cache(_KEPT_FORMULAS)
def _varies(expression: sp.Expr) -> bool:
    return bool(expression.has(X))


@lru_cache(_KEPT_FORMULAS)
def _defined(expression: sp.Expr) -> sp.Expr:
    """The definition of a function that the tables above lack."""
    if not isinstance(expression, Special):
        raise Unchecked(f"the audit cannot evaluate '{type(expression).__name__}'")
    return expression.definition()


@lru_cache(_KEPT_FORMULAS)
def split(expression: sp.Expr, kind: type[sp.Expr] = sp.Mul) -> tuple[sp.Expr, tuple[sp.Expr, ...]]:
    """A product (or, by `kind`, a sum) as its part without X, and its factors (or terms) with X."""
    parts = kind.make_args(expression)
    fixed = kind(*(part for part in parts if not _varies(part)), evaluate=False)
    return fixed, tuple(filter(_varies, parts))


def value_of(expression: sp.Expr, values: Values) -> Array:
    """Its value, given that of each symbol."""
    if expression.is_Symbol:
        if expression not in values:
            raise Unchecked(f"the audit has no value for '{expression}' here")
        return np.float64(values[expression])
    if expression.is_Atom:
        return _number(expression)
    function = _FUNCTIONS.get(type(expression).__name__)
    if function is None:
        return value_of(_defined(expression), values)
    return function(*[value_of(argument, values) for argument in expression.args])


def _constant(value: Array) -> PointFunction:
    return lambda _: value


def _applied(function: Callable[..., Array], arguments: Sequence[PointFunction]) -> PointFunction:
    return lambda points: function(*[argument(points) for argument in arguments])


def value_function(expression: sp.Expr, values: Values) -> PointFunction:
    """A formula in X as a function of points, given the values of its other symbols."""
    if not _varies(expression):
        return _constant(value_of(expression, values))
    if expression in _EXACT_VALUES:
        return _EXACT_VALUES[expression]
    function = _FUNCTIONS.get(type(expression).__name__)
    if function is None:
        return value_function(_defined(expression), values)
    arguments = expression.args
    if expression.is_Add or expression.is_Mul:
        fixed, varying = split(expression, expression.func)
        arguments = varying if fixed is expression.identity else (*varying, fixed)
    elif expression.is_Pow and expression.exp == 2:
        function, arguments = np.square, (expression.base,)
    return _applied(function, [value_function(argument, values) for argument in arguments])


def _log_power(power: sp.Expr, values: Values) -> PointFunction:
    """Any power 0 is 1, even of 0 or of infinity."""
    log_base = log_size_function(power.base, values)
    exponent = value_function(power.exp, values)
    if not _varies(power.exp):
        is_zero = exponent(_NOWHERE) == 0
        if not is_zero.any():
            return _applied(operator.mul, [exponent, log_base])
        if is_zero.ndim == 0:
            return _constant(0.0)
    return _applied(lambda times, logs: np.where(times == 0, 0.0, times * logs), [exponent, log_base])


def _log_one_plus(term: sp.Expr, values: Values) -> PointFunction:
    """log |1 + term|, for a term that may be tiny, or overflow."""
    value = value_function(term, values)

    def logs(points: Points) -> Array:
        terms = value(points)
        plain = np.log1p(np.maximum(terms, -2 - terms))
        overflows = np.isposinf(plain)
        return np.where(overflows, log_size_function(term, values)(points), plain) if overflows.any() else plain

    return logs


def _log_size_of_sum(total: sp.Expr, values: Values) -> PointFunction:
    if len(total.args) == 2 and total.args[0] == 1:
        return _log_one_plus(total.args[1], values)
    value = value_function(total, values)

    def logs(points: Points) -> Array:
        plain = np.log(np.abs(value(points)))
        is_safe = np.abs(plain) < LARGEST_SAFE_LOG
        if is_safe.all():
            return plain
        sizes = np.broadcast_arrays(*(log_size_function(term, values)(points) for term in total.args))
        # A term that has underflowed to zero still has its sign.
        signs = np.broadcast_arrays(*(np.copysign(1, value_function(term, values)(points)) for term in total.args))
        return np.where(is_safe, plain, special.logsumexp(sizes, 0, signs, return_sign=True)[0])

    return logs


def _log_size(expression: sp.Expr, values: Values) -> PointFunction:
    if expression in _EXACT_LOG_SIZES:
        return _EXACT_LOG_SIZES[expression]
    if expression.is_Mul:
        fixed, varying = split(expression)
        factors = (*varying, fixed) if varying else expression.args
        return _applied(_FUNCTIONS["Add"], [log_size_function(factor, values) for factor in factors])
    if expression.is_Pow:
        return _log_power(expression, values)
    if expression.is_Add:
        return _log_size_of_sum(expression, values)
    name = type(expression).__name__
    if name in _LOGARITHMS:
        return _applied(_LOGARITHMS[name], [value_function(argument, values) for argument in expression.args])
    if not expression.is_Atom and name not in _FUNCTIONS:
        return _log_size(_defined(expression), values)
    return _applied(lambda value: np.log(np.abs(value)), [value_function(expression, values)])


def log_size_function(expression: sp.Expr, values: Values) -> PointFunction:
    """Like `value_function`, but for the log of the absolute value. It holds where the value leaves the floats."""
    if _varies(expression):
        return _log_size(expression, values)
    return _constant(log_size_of(expression, values))


def log_size_of(expression: sp.Expr, values: Values) -> Array:
    """The log of the absolute value of an expression without X."""
    if expression.is_Atom:
        return np.log(np.abs(value_of(expression, values)))
    return _log_size(expression, values)(_NOWHERE)


@lru_cache(_KEPT_FORMULAS)
def _fixed_span(lower: sp.Expr, upper: sp.Expr) -> Span:
    return Span(_number(lower), _number(upper))


def span_of(bounds: tuple[sp.Expr, sp.Expr], values: Values) -> Span:
    lower, upper = bounds
    if lower.is_Number and upper.is_Number:
        return _fixed_span(lower, upper)
    return Span(value_of(lower, values), value_of(upper, values))


def constants_of(analysis: Analysis) -> dict[sp.Symbol, Array]:
    values: dict[sp.Symbol, Array] = {}
    for symbol, expression in analysis.constants.items():
        values[symbol] = value_of(expression, values)
    return values


def with_new_axis(values: Values) -> Values:
    """The values with one more axis at the end, for the nodes of one more integral."""
    return {symbol: value[..., None] if np.ndim(value) else value for symbol, value in values.items()}


def shape_of(values: Values) -> tuple[int, ...]:
    """The shape to which the values broadcast."""
    return np.broadcast_shapes(*map(np.shape, values.values()))


def medians_of(values: Values) -> Values:
    return {symbol: np.median(value) if np.ndim(value) else value for symbol, value in values.items()}


def cleaned(logs: Array) -> Array:
    """Log densities in which a NaN or an overflow, which only a remote node gives, counts as no mass."""
    return np.where(logs < np.inf, logs, -np.inf)


def log_sum(logs: Array, axis: int | tuple[int, ...] | None = None, keepdims: bool = False) -> Array:
    """log(sum(exp(logs))). SciPy's version takes several times as long."""
    top = np.maximum.reduce(logs, axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    total = top + np.log(np.add.reduce(np.exp(logs - top), axis, keepdims=True))
    return total if keepdims else total.squeeze(axis)[()]
