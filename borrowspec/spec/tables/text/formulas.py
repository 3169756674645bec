"""Works out a formula for one row, in exact fractions as far as its functions allow."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Context, Decimal
from fractions import Fraction

import sympy as sp

from borrowspec.expressions.parser import Call, ExpressionError, Identifier, Tree, build, folded, names

_LARGEST = 10**100
_DECIMALS = Context(prec=20, Emin=-300, Emax=300)
"""Unlike those of floats, its logarithms have the same digits on every machine, as a fingerprint needs."""
_QUICK: dict[str, Callable[..., Decimal]] = {
    "exp": _DECIMALS.exp,
    "log": _DECIMALS.ln,
    "sqrt": _DECIMALS.sqrt,
    "^": _DECIMALS.power,
}


def substituted(tree: Tree, values: Mapping[str, Tree]) -> Tree:
    """With these values for its names, and its arithmetic on plain numbers done."""

    def filled(part: Tree) -> Tree:
        if isinstance(part, Identifier):
            return values.get(part.name, part)
        if isinstance(part, Call):
            return Call(part.function, tuple(map(filled, part.arguments)))
        return part

    return folded(filled(tree))


def _by_sympy(call: Call) -> Fraction:
    value = build(call, sp.Symbol)
    if value.is_Rational:
        return Fraction(value.p, value.q)
    return Fraction(str(value.evalf(_DECIMALS.prec)))


def _by_decimals(function: str, numbers: Sequence[Fraction]) -> Fraction:
    return Fraction(_QUICK[function](*(_DECIMALS.divide(x.numerator, x.denominator) for x in numbers)))


def _value(tree: Tree) -> Fraction:
    """SymPy takes a millisecond for each row, so it is left the rarer functions, and the wording of mistakes."""
    if isinstance(tree, Fraction):
        return tree
    assert isinstance(tree, Call)
    if tree.function in _QUICK:
        with suppress(ArithmeticError):
            return _by_decimals(tree.function, list(map(_value, tree.arguments)))
    elif tree.function in ("+", "-", "*", "/"):
        number = folded(Call(tree.function, tuple(map(_value, tree.arguments))))
        if isinstance(number, Fraction):
            return number
    return _by_sympy(tree)


def evaluated(tree: Tree) -> Tree:
    """A fraction, unless it uses a constant of the spec. An ExpressionError says why it has no value."""
    if any(names(tree)):
        return tree
    number = _value(tree)
    if abs(number) > _LARGEST:
        raise ExpressionError("its value lies beyond 1e100; write it in other units")
    return number


def has_number(tree: Tree, number: Fraction) -> bool:
    if isinstance(tree, Call):
        return any(has_number(argument, number) for argument in tree.arguments)
    return tree == number


def is_sum(tree: Tree | None) -> bool:
    """Whether it only adds and subtracts, so that the terms of a count are counts."""
    return not isinstance(tree, Call) or (tree.function in "+-" and all(map(is_sum, tree.arguments)))
