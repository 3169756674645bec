"""The exact numbers inside a formula, in LaTeX, as a statistician would have typed them.

Results are floats, and `presentation.numbers` rounds them.
"""

from decimal import Decimal
from math import isqrt

import sympy as sp

from borrowspec.graph.derivation.layout import bracketed

_TYPED_DIGITS, _ROUNDED_DIGITS = 10, 6
"""A number with more significant digits than anyone types was computed, and is rounded."""
_PLAIN_POWERS = range(-4, 10)
"""The powers of ten at which a number is written without an exponent."""
_LARGEST_TERM = 999
"""Of a fraction that is written as one."""


def _decimal_of(number: sp.Number) -> Decimal | None:
    """The number, if it is a short decimal."""
    if not number.is_Rational:
        return None
    short = Decimal(f"{Decimal(number.p) / Decimal(number.q):.{_TYPED_DIGITS}g}")
    return short if short.as_integer_ratio() == (number.p, number.q) else None


def _decimal_latex(number: Decimal) -> str:
    number = number.normalize()
    if number.adjusted() in _PLAIN_POWERS:
        return f"{number:f}"
    mantissa = f"{number.scaleb(-number.adjusted()):f}"
    power = f"10^{{{number.adjusted()}}}"
    if mantissa in ("1", "-1"):
        return mantissa.removesuffix("1") + power
    return rf"{mantissa} \times {power}"


def is_fraction(number: sp.Number) -> bool:
    """Whether it is one like a third, which has no decimal."""
    return bool(number.is_Rational and _decimal_of(number) is None and max(abs(number.p), number.q) <= _LARGEST_TERM)


def short_root(number: sp.Expr) -> sp.Rational | None:
    """The square root, if it is a short decimal."""
    if not (number.is_Rational and number > 0):
        return None
    root = sp.Rational(isqrt(number.p), isqrt(number.q))
    return root if root**2 == number and _decimal_of(root) is not None else None


def number_latex(number: sp.Number) -> str:
    """As a short decimal, a simple fraction or the square of a short decimal; failing those, rounded."""
    short = _decimal_of(number)
    if short is not None:
        return _decimal_latex(short)
    if is_fraction(number):
        sign = "-" if number.p < 0 else ""
        return rf"{sign}\frac{{{abs(number.p)}}}{{{number.q}}}"
    # A variance whose sd was typed.
    root = short_root(number)
    if root is not None:
        text = number_latex(root)
        return f"{bracketed(text) if '^' in text else text}^{{2}}"
    return _decimal_latex(Decimal(f"{float(number):.{_ROUNDED_DIGITS}g}"))
