"""The one gate from SymPy to NumPy."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp
from sympy.printing.numpy import NumPyPrinter

from borrowspec.expressions.arrays import Values
from borrowspec.expressions.logs import in_logs
from borrowspec.expressions.numpy_functions import FUNCTIONS
from borrowspec.expressions.symbols import real

_QUICK_POWERS = {2: "numpy.square({})", -1: "(1 / ({}))", sp.S.Half: "numpy.sqrt({})", -2: "(1 / numpy.square({}))"}
_EXACT_INTEGERS = 2**53
_NAMES = {"exp": np.exp, "log": np.log, "log1p": np.log1p, **FUNCTIONS}
"""The functions that are called by their SymPy names."""


class _Source:
    """Writes an expression as Python, with symbols by position, so that no name from a spec reaches the code.

    Sums, products, powers and calls are written here, since SymPy's printer takes ten times as long over them.
    """

    def __init__(self, symbols: tuple[sp.Symbol, ...]) -> None:
        self.arguments = {symbol: f"x{i}" for i, symbol in enumerate(symbols)}
        self.numbers: dict[str, np.float64] = {}

    def of(self, part: sp.Basic) -> str:
        if part.is_Symbol:
            return self.arguments[part]
        if part.is_Number or part.is_NumberSymbol:
            return self._number(float(part))
        if part.is_Add:
            return self._sum(part.args)
        if part.is_Mul:
            return self._product(part.args)
        if part.is_Pow:
            return self._power(*part.args)
        if type(part).__name__ in _NAMES:
            return f"{type(part).__name__}({', '.join(map(self.of, part.args))})"
        return f"({_Printer(self).rare(part)})"

    def _number(self, value: float) -> str:
        # As NumPy floats, numbers overflow and divide by zero as arrays do.
        name = f"c{len(self.numbers)}"
        self.numbers[name] = np.float64(value)
        return name

    def _sum(self, terms: Sequence[sp.Expr]) -> str:
        text = self.of(terms[0])
        for term in terms[1:]:
            is_subtracted = term.is_Mul and term.args[0] is sp.S.NegativeOne
            text += f" - {self._product(term.args[1:])}" if is_subtracted else f" + {self.of(term)}"
        return text

    def _factor(self, part: sp.Expr) -> str:
        """In brackets only where it needs them, for Python limits their depth."""
        return f"({self.of(part)})" if part.is_Add or part.is_Mul else self.of(part)

    def _product(self, factors: Sequence[sp.Expr]) -> str:
        """A negative power divides, which rounds once where its reciprocal would round twice."""
        sign, above, below = "", [], []
        for factor in factors:
            if factor is sp.S.NegativeOne:
                sign += "-"
            elif factor.is_Rational and factor.q > 1 and max(abs(factor.p), factor.q) < _EXACT_INTEGERS:
                above += [self._number(factor.p)] if factor.p != 1 else []
                below.append(self._number(factor.q))
            elif factor.is_Pow and factor.exp.is_Rational and factor.exp.p < 0:
                below.append(self._power(factor.base, -factor.exp))
            else:
                above.append(self._factor(factor))
        divisor = f" / ({' * '.join(below)})" if below else ""
        return f"{sign}{' * '.join(above) or self._number(1)}{divisor}"

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> str:
        if exponent is sp.S.One:
            return self._factor(base)
        if exponent in _QUICK_POWERS:
            return _QUICK_POWERS[exponent].format(self.of(base))
        return f"numpy.power({self.of(base)}, {self.of(exponent)})"


class _Printer(NumPyPrinter):
    """Writes any other function, and hands its arguments back to the source."""

    def __init__(self, source: _Source) -> None:
        super().__init__({"order": "none"})
        self.source = source

    def rare(self, part: sp.Basic) -> str:
        return str(super()._print(part))

    def _print(self, part: Any, **settings: Any) -> str:
        return f"({self.source.of(part)})" if isinstance(part, sp.Expr) else str(super()._print(part, **settings))


@functools.lru_cache(maxsize=8192)
def compiled(expression: sp.Expr) -> tuple[tuple[sp.Symbol, ...], Callable[..., Any]]:
    """The symbols that the expression takes, and the expression as a function of them."""
    symbols = tuple(expression.free_symbols)
    source = _Source(symbols)
    code = f"lambda {', '.join(source.arguments.values())}: {source.of(expression)}"
    return symbols, eval(code, {**_NAMES, **source.numbers, "numpy": np, "functools": functools})


def evaluate(expression: sp.Expr, values: Values) -> Any:
    """Its value, broadcast over the symbols that it has. The values must be NumPy floats."""
    if expression.is_Symbol:
        return values[expression]
    if expression.is_Number:
        return np.float64(expression)
    symbols, function = compiled(expression)
    return function(*[values[symbol] for symbol in symbols])


@functools.lru_cache(maxsize=256)
def _in_logs(formula: sp.Expr) -> tuple[sp.Expr, dict[sp.Symbol, sp.Symbol]]:
    """The log of the formula, and for each of its symbols the one that stands for that symbol's log."""
    symbols = {symbol: real(rf"\log {symbol.name}") for symbol in formula.free_symbols}
    return in_logs(formula, symbols), symbols


def evaluate_in_logs(formula: sp.Expr, logs: Values) -> Any:
    """The log of a formula, from the logs of its symbols' values. A form that `in_logs` refuses is a ValueError."""
    log, symbols = _in_logs(formula)
    return evaluate(log, {log_symbol: logs[symbol] for symbol, log_symbol in symbols.items()})
