"""Exact numbers in LaTeX, as a statistician would have typed them."""

from decimal import Decimal
from math import isqrt

import sympy as sp

_TYPED, _ROUNDED = 10, 6
"""A number with more significant digits than anyone types was computed, and is rounded."""


def decimal_of(number: sp.Number) -> Decimal | None:
    """The number, if it is a short decimal."""
    if not number.is_Rational:
        return None
    short = Decimal(f"{Decimal(number.p) / Decimal(number.q):.{_TYPED}g}")
    return short if short.as_integer_ratio() == (number.p, number.q) else None


def decimal_latex(number: Decimal) -> str:
    number = number.normalize()
    if -5 < number.adjusted() < 10:
        return f"{number:f}"
    mantissa, power = f"{number.scaleb(-number.adjusted()):f}", f"10^{{{number.adjusted()}}}"
    return mantissa[:-1] + power if mantissa in ("1", "-1") else rf"{mantissa} \times {power}"


def is_fraction(number: sp.Number) -> bool:
    """Whether it is one like a third, which has no decimal."""
    return bool(number.is_Rational and decimal_of(number) is None and max(abs(number.p), number.q) < 1000)


def number_latex(number: sp.Number) -> str:
    if (short := decimal_of(number)) is not None:
        return decimal_latex(short)
    if is_fraction(number):
        return ("-" if number.p < 0 else "") + rf"\frac{{{abs(number.p)}}}{{{number.q}}}"
    # A variance whose sd was typed.
    if (root := short_root(number)) is not None:
        text = number_latex(root)
        return rf"\left({text}\right)^{{2}}" if "^" in text else f"{text}^{{2}}"
    return decimal_latex(Decimal(f"{float(number):.{_ROUNDED}g}"))


def short_root(number: sp.Expr) -> sp.Rational | None:
    """The square root, if it is a short decimal."""
    if not (number.is_Rational and number > 0):
        return None
    root = sp.Rational(isqrt(number.p), isqrt(number.q))
    return root if root**2 == number and decimal_of(root) is not None else None
