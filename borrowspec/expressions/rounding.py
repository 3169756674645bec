"""`floor`, `ceil` and `round`, which take a number as the decimal that was typed.

Numbers in a formula are exact. A constant reaches it as a float, in which 0.28 * 25 is a little more than 7. So
every evaluator takes a float within `SLACK` of a step as lying on that step.
"""

from collections.abc import Callable
from fractions import Fraction
from math import ceil, floor

import sympy as sp

from borrowspec.expressions.special import Special

SLACK = 1e-12
"""Relative to the number, or to 1 if that is larger."""


class Rounding(Special):
    """A function that gives a whole number. `exactly` is the same function of a fraction."""

    is_integer = True
    exactly: Callable[[Fraction], int]

    @classmethod
    def eval(cls, number: sp.Expr) -> sp.Expr | None:
        if number.is_Rational:
            return sp.Integer(cls.exactly(Fraction(number.p, number.q)))
        if not number.is_number:
            return None
        value = number.evalf(30)
        return sp.Integer(cls.exactly(on_step(Fraction(str(value))))) if value.is_Float else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


def on_step(number: Fraction) -> Fraction:
    """The nearest multiple of a half, if the number is within `SLACK` of it, and otherwise the number."""
    step = Fraction(round(2 * number), 2)
    return step if abs(number - step) <= SLACK * max(1.0, abs(float(number))) else number


class Floor(Rounding):
    """Rounds down."""

    exactly = staticmethod(floor)

    def definition(self) -> sp.Expr:
        return sp.floor(self.args[0])

    def _notation(self, *arguments: str) -> str:
        return rf"\left\lfloor {arguments[0]} \right\rfloor"


class Ceil(Rounding):
    """Rounds up."""

    exactly = staticmethod(ceil)

    def definition(self) -> sp.Expr:
        return sp.ceiling(self.args[0])

    def _notation(self, *arguments: str) -> str:
        return rf"\left\lceil {arguments[0]} \right\rceil"


class Round(Rounding):
    """Halves go up, so -2.5 becomes -2."""

    exactly = staticmethod(lambda number: floor(number + Fraction(1, 2)))

    def definition(self) -> sp.Expr:
        return sp.floor(self.args[0] + sp.S.Half)

    def _notation(self, *arguments: str) -> str:
        return rf"\mathrm{{round}}\left({arguments[0]}\right)"
