"""The one gate from SymPy to NumPy."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from sympy.printing.numpy import NumPyPrinter

from borrowspec.expressions.arrays import Values
from borrowspec.expressions.logs import in_logs
from borrowspec.expressions.numpy_functions import FUNCTIONS
from borrowspec.expressions.symbols import real

_QUICK_POWERS = {2: "numpy.square({})", -1: "(1 / ({}))", sp.S.Half: "numpy.sqrt({})", -2: "(1 / numpy.square({}))"}


class _Printer(NumPyPrinter):
    """Prints symbols by position, so that no name from a spec reaches the code, or shadows `pi` or `gamma` in it."""

    def __init__(self, symbols: tuple[sp.Symbol, ...]) -> None:
        super().__init__({"user_functions": {name: name for name in FUNCTIONS}, "order": "none"})
        self.symbols = symbols

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return f"x{self.symbols.index(symbol)}"

    def _print_Rational(self, number: sp.Number) -> str:
        # As NumPy floats, numbers overflow and divide by zero as arrays do.
        return f"real({float(number)!r})"

    _print_Integer = _print_Half = _print_Zero = _print_Float = _print_Rational

    def _print_Pow(self, power: sp.Pow, rational: bool = False) -> str:
        base = self._print(power.base)
        if power.exp in _QUICK_POWERS:
            return _QUICK_POWERS[power.exp].format(base)
        return f"numpy.power({base}, {self._print(power.exp)})"


@functools.lru_cache(maxsize=8192)
def compiled(expression: sp.Expr) -> tuple[tuple[sp.Symbol, ...], Callable[..., Any]]:
    """The symbols that the expression takes, and the expression as a function of them."""
    symbols = tuple(expression.free_symbols)
    arguments = [sp.Symbol(f"x{i}") for i in range(len(symbols))]
    namespace = {**FUNCTIONS, "numpy": np, "functools": functools, "real": np.float64}
    printer = _Printer(symbols)
    return symbols, sp.lambdify(arguments, expression, [namespace], printer, use_imps=False, docstring_limit=0)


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
