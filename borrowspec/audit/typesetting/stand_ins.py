"""Arbitrary values for names, and arbitrary functions for all that is more than arithmetic.

Two formulas that come to the same value with these have the same terms, signs, brackets and arguments.
"""

import random
from collections.abc import Iterable
from typing import Any

import mpmath

Value = Any
"""A number of mpmath, which does not overflow."""

PRECISE = mpmath.mp.clone()
PRECISE.dps = 40
_LARGEST_POWER = 400


class StandIns:
    """One draw of them, which is the same on every run."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.names: dict[str, Value] = {}
        """The value of each name so far, by its LaTeX. An abbreviation is given that of its formula."""

    def name(self, latex: str) -> Value:
        if latex not in self.names:
            self.names[latex] = PRECISE.mpf(random.Random(f"{self._seed} {latex}").uniform(0.5, 2))
        return self.names[latex]

    def call(self, function: str, arguments: Iterable[Value]) -> Value:
        """The result depends on the function's name, on every argument, and on their order."""
        result = self.name(function)
        for place, argument in enumerate(arguments):
            result += self.name(f"{function} {place}") * PRECISE.asinh(argument)
        return result

    def power(self, base: Value, exponent: Value) -> Value:
        """Whole powers, reciprocals and square roots keep their laws, since the printer rearranges those."""
        if exponent < 0:
            return 1 / self.power(base, -exponent)
        if exponent == 0.5:
            return PRECISE.sign(base) * PRECISE.sqrt(abs(base))
        whole = PRECISE.nint(exponent)
        if whole <= _LARGEST_POWER and PRECISE.almosteq(exponent, whole, 1e-30):
            return base ** int(whole)
        return self.call("^", [base, exponent])
