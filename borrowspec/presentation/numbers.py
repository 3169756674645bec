"""Numbers as a reader wants them. Rounding is for display only: each keeps its full value."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_ACCURATE_DECIMALS = 8
LARGEST_LOG = 700
"""The exponential of a larger number may be beyond a float."""
OWN_LEVEL = "Interval at the level of the row"


class Number(str):
    """Plain text, with the `value` that it rounds and its form inside math, `tex`."""

    value: Any
    tex: str

    def __new__(cls, text: str, value: Any, tex: str | None = None) -> Self:
        self = super().__new__(cls, text.replace("-", "−").replace(" × ", "\u00a0×\u00a0"))
        self.value, self.tex = value, text.replace(",", "{,}").replace("%", r"\%") if tex is None else tex
        return self


MISSING = Number("—", None, r"\text{—}")


def _scientific(value: float, digits: int, trim: bool) -> Number:
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    mantissa, power = f"{float(mantissa):.15g}" if trim else mantissa, str(int(exponent))
    return Number(f"{mantissa} × 10{power.translate(SUPERSCRIPTS)}", value, rf"{mantissa} \times 10^{{{power}}}")


def _significant(value: float | None, digits: int) -> Number:
    """Trailing zeros are dropped only from a value that has no further digits, and 1.000 is printed only for 1."""
    if value is None or math.isnan(value := value if isinstance(value, int) else float(value)):
        return MISSING
    if math.isinf(value):
        return Number("∞", value, r"\infty") if value > 0 else Number("-∞", value, r"-\infty")
    rounded = float(f"{value:.{digits - 1}e}")
    exact, power = math.isclose(rounded, value, rel_tol=10.0 ** -min(digits + 5, 13)), int(f"{rounded:e}".split("e")[1])
    if rounded == 1 and abs(value - 1) > 10**-_ACCURATE_DECIMALS:
        return _significant(value, digits + 1)
    if not -5 < power < 9:
        return _scientific(value, digits, exact)
    text = f"{value + 0.0:{',' * (power > 3)}.{max(digits - 1 - power, 0)}f}"
    return Number(text.rstrip("0").rstrip(".") if exact and "." in text else text, value)


def given(value: float | None) -> Number:
    """A value of the spec, with all the digits that anyone types."""
    return _significant(value, 10)


def percent(value: float | None) -> Number:
    if value is None:
        return MISSING
    typed = math.isclose(round(value, 6), value, rel_tol=1e-13)
    if not typed and 0.9995 <= value < 1:
        return Number(">\u00a099.9%", value, r"> 99.9\%")
    shown = _significant(100 * value, 10 if typed else 3)
    return Number(f"{shown}%", value, shown.tex + r"\%")


def size(value: float | None) -> Number:
    """A number of patients, which need not be whole."""
    if value and abs(value) < 1e-3:
        return Number("≈\u00a00", float(value), r"\approx 0")
    if value is None or not 1 <= abs(value) < 1e4:
        return _significant(value, 2)
    whole = math.isclose(value, round(value), rel_tol=1e-6)
    return Number(f"{value:.{0 if whole else 1}f}", float(value))


@dataclass(frozen=True)
class Numbers:
    digits: int = 4

    given = staticmethod(given)
    percent = staticmethod(percent)
    size = staticmethod(size)

    def num(self, value: float | None, digits: int | None = None) -> Number:
        return _significant(value, digits or self.digits)

    def prob(self, value: float | None, exact: bool = False, against: float | None = None) -> Number:
        """A computed 0 or 1 is a bound unless it is `exact`. It gets digits enough to be told from `against`."""
        if value is None or math.isnan(value := float(value)):
            return MISSING
        if exact and value in (0, 1):
            return given(value)
        decimals, limit = min(self.digits, _ACCURATE_DECIMALS), _ACCURATE_DECIMALS
        if against is not None:
            while decimals < limit and abs(value - against) < 10**-decimals:
                decimals += 1
        if value < 10**-limit:
            return Number(f"<\u00a010{str(-limit).translate(SUPERSCRIPTS)}", value, f"< 10^{{{-limit}}}")
        if value < 10**-decimals:
            return _scientific(value, 2, False)
        if round(value, decimals) >= 1:
            return Number(f">\u00a00.{'9' * decimals}", value, f"> 0.{'9' * decimals}")
        return Number(f"{value:.{decimals}f}", value)

    def interval(self, low: Mapping[str, Any] | float | None, high: float | None = None) -> Number:
        """Of a summary, or between two ends. Ends that would print alike get more digits."""
        ends = (low["lower"], low["upper"]) if isinstance(low, Mapping) else (low, high)
        if ends == (None, None):
            return Number(MISSING, ends, MISSING.tex)
        for digits in range(self.digits, max(self.digits, 12) + 1):
            first, second = (self.num(end, digits) for end in ends)
            if first != second or ends[0] == ends[1]:
                break
        return Number(f"{first} to {second}", ends, rf"{first.tex} \text{{ to }} {second.tex}")
