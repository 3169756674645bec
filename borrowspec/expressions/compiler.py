"""The one gate from SymPy to NumPy."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from sympy.printing.numpy import NumPyPrinter

from borrowspec.expressions.arrays import EXACT_INTEGERS, Values, as_float
from borrowspec.expressions.logs import in_logs
from borrowspec.expressions.numpy_functions import FUNCTIONS
from borrowspec.expressions.symbols import real

_QUICK_POWERS = {2: "numpy.square({})", -1: "(1 / ({}))", sp.S.Half: "numpy.sqrt({})", -2: "(1 / numpy.square({}))"}
_VALUES = sp.Symbol("values")
_NAMES = {**FUNCTIONS, "numpy": np, "functools": functools, "real": np.float64}


def _number(value: float) -> str:
    # As NumPy floats, numbers overflow and divide by zero as arrays do.
    return f"real({float(value)!r})"


class _Printer(NumPyPrinter):
    """Prints symbols by position, so that no name from a spec reaches the code, or shadows `pi` or `gamma` in it.

    Sums and products keep their order and build no new expressions, which is where SymPy's own methods take their time.
    """

    def __init__(self, symbols: tuple[sp.Symbol, ...]) -> None:
        super().__init__({"order": "none"})
        self.symbols = symbols

    def doprint(self, expr: sp.Expr, assign_to: None = None) -> str:
        return str(self._print(expr))

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return f"{_VALUES.name}[{self.symbols.index(symbol)}]"

    def _print_Rational(self, number: sp.Number) -> str:
        return _number(as_float(number))

    _print_Integer = _print_Half = _print_Zero = _print_Float = _print_Rational

    def _print_Function(self, call: sp.Function) -> str:
        name = type(call).__name__
        if name not in FUNCTIONS:
            return str(super()._print_Function(call))
        return f"{name}({', '.join(map(self._print, call.args))})"

    def _print_Add(self, total: sp.Add, order: str | None = None) -> str:
        return " + ".join(map(self._print, total.args)).replace(" + -", " - ")

    def _print_Mul(self, product: sp.Mul) -> str:
        """A negative power divides, which rounds once where its reciprocal would round twice."""
        sign, above, below = "", [], []
        for factor in product.args:
            if factor is sp.S.NegativeOne:
                sign += "-"
            elif factor.is_Rational and factor.q > 1 and max(abs(factor.p), factor.q) < EXACT_INTEGERS:
                above += [_number(factor.p)] if factor.p != 1 else []
                below.append(_number(factor.q))
            elif factor.is_Pow and factor.exp.is_Rational and factor.exp.p < 0:
                below.append(self._power(factor.base, -factor.exp))
            else:
                above.append(self._power(factor, sp.S.One))
        divisor = f" / ({' * '.join(below)})" if below else ""
        return f"{sign}{' * '.join(above) or _number(1)}{divisor}"

    def _print_Pow(self, power: sp.Pow, rational: bool = False) -> str:
        return self._power(*power.args)

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> str:
        """As one factor. It has brackets only where it needs them, for Python limits their depth."""
        text = self._print(base)
        if exponent is sp.S.One:
            return f"({text})" if base.is_Add or base.is_Mul else str(text)
        if exponent in _QUICK_POWERS:
            return _QUICK_POWERS[exponent].format(text)
        return f"numpy.power({text}, {self._print(exponent)})"


@functools.lru_cache(maxsize=8192)
def compiled(expression: sp.Expr) -> tuple[tuple[sp.Symbol, ...], Callable[[list[Any]], list[Any]]]:
    """The symbols that the expression takes, and a function from a list of their values to a list of its value."""
    symbols = tuple(expression.free_symbols)
    # Given a bare expression, lambdify would put its symbols among the names, where one called `real` hides ours.
    return symbols, sp.lambdify([_VALUES], [expression], [_NAMES], _Printer(symbols), use_imps=False, docstring_limit=0)


def evaluate(expression: sp.Expr, values: Values) -> Any:
    """Its value, broadcast over the symbols that it has. The values must be NumPy floats."""
    if expression.is_Symbol:
        return values[expression]
    if expression.is_Number:
        return np.float64(as_float(expression))
    symbols, function = compiled(expression)
    return function([values[symbol] for symbol in symbols])[0]


@functools.lru_cache(maxsize=256)
def _in_logs(formula: sp.Expr) -> tuple[sp.Expr, dict[sp.Symbol, sp.Symbol]]:
    """The log of the formula, and for each of its symbols the one that stands for that symbol's log."""
    symbols = {symbol: real(rf"\log {symbol.name}") for symbol in formula.free_symbols}
    return in_logs(formula, symbols), symbols


def evaluate_in_logs(formula: sp.Expr, logs: Values) -> Any:
    """The log of a formula, from the logs of its symbols' values. A form that `in_logs` refuses is a ValueError."""
    log, symbols = _in_logs(formula)
    return evaluate(log, {log_symbol: logs[symbol] for symbol, log_symbol in symbols.items()})
