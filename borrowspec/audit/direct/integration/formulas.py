"""Evaluates a spec's expressions by walking them, with nothing compiled."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.spec.plan import Analysis

Array = Any
"""Floats of any shape."""
Values = Mapping[sp.Symbol, Array]


def _floor(x: Array) -> Array:
    """A float that falls short of a whole number only in its thirteenth digit is that number."""
    return np.floor(x + 1e-12 * np.maximum(np.abs(x), 1))


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "Add": lambda *terms: reduce(np.add, terms),
    "Mul": lambda *factors: reduce(np.multiply, factors),
    "Min": lambda *terms: reduce(np.minimum, terms),
    "Max": lambda *terms: reduce(np.maximum, terms),
    "Pow": np.power,
    "exp": np.exp,
    "log": np.log,
    "Abs": np.abs,
    "re": np.real,
    "Floor": _floor,
    "Ceil": lambda x: -_floor(-x),
    "Round": lambda x: _floor(x + 0.5),
    "Logit": special.logit,
    "Expit": special.expit,
    "LogGamma": special.gammaln,
    "LogBeta": special.betaln,
    "NormalCdf": special.ndtr,
    "NormalQuantile": special.ndtri,
}


def value_of(expression: sp.Expr, values: Values) -> Array:
    """`values` holds every symbol's, and may hold that of a larger part which is known more exactly."""
    if expression in values:
        return values[expression]
    if expression.is_Symbol:
        raise Unchecked(f"the audit has no value for '{expression}' here")
    if expression.is_Atom:
        return np.float64(expression)
    if (name := type(expression).__name__) not in _FUNCTIONS:
        raise Unchecked(f"the audit cannot evaluate '{name}'")
    return _FUNCTIONS[name](*(value_of(argument, values) for argument in expression.args))


def log_size_of(expression: sp.Expr, values: Values, known: Values | None = None) -> Array:
    """The logarithm of its absolute value, where the value itself may leave the floats.

    `known` holds that logarithm for parts of the expression, if it is known more exactly than their values.
    """
    if known and expression in known:
        return known[expression]
    if expression.is_Mul:
        return sum(log_size_of(factor, values, known) for factor in expression.args)
    if isinstance(expression, sp.exp):
        return value_of(expression.args[0], values)
    if expression.is_Pow:
        return value_of(expression.exp, values) * log_size_of(expression.base, values, known)
    if type(expression).__name__ == "Expit":
        return special.log_expit(value_of(expression.args[0], values))
    plain = np.log(np.abs(value_of(expression, values)))
    if not expression.is_Add or np.all(np.abs(plain) < 650):
        return plain
    # A term that has underflowed to zero still has its sign.
    logs = np.broadcast_arrays(*(log_size_of(term, values, known) for term in expression.args))
    signs = np.broadcast_arrays(*(np.copysign(1, value_of(term, values)) for term in expression.args))
    return np.where(np.abs(plain) < 650, plain, special.logsumexp(logs, 0, signs, return_sign=True)[0])


def constants_of(analysis: Analysis) -> dict[sp.Symbol, Array]:
    values: dict[sp.Symbol, Array] = {}
    for symbol, expression in analysis.constants.items():
        values[symbol] = value_of(expression, values)
    return values


def deeper(values: Values) -> Values:
    """With one more axis, for one more integral."""
    return {symbol: value[..., None] if np.ndim(value) else value for symbol, value in values.items()}


def log_sum(logs: Array, axis: int | tuple[int, ...] | None = None, keepdims: bool = False) -> Array:
    top = np.max(logs, axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    total = top + np.log(np.sum(np.exp(logs - top), axis, keepdims=True))
    return total if keepdims else np.squeeze(total, axis)[()]
