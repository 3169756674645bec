"""The one number format, of the report and the terminal. Rounding is for display only: each keeps its full value."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from borrowspec.results.simulated import Simulated

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
LARGEST_LOG = 700
"""The exponential of a larger number may be beyond a float."""

_LOWERED = {raised: sign for sign, raised in SUPERSCRIPTS.items()}
_ACCURATE_DECIMALS = 8
"""Of a computed probability. None is printed with more."""
_TYPED_DIGITS = 10
"""The most that anyone types in a spec."""
_PLAIN_POWERS = range(-4, 9)
"""The powers of ten at which a number is written without an exponent."""
_MOST_INTERVAL_DIGITS = 12
_UNSEEN = 3
"""The upper 95% limit of the expected number of trials with an event, when none had it."""
_NOISE = 1e-10
"""A mean or a median this small, relative to the width of its interval, is an integral's rounding error."""


class Number(str):
    """Plain text, with the `value` that it rounds and its form inside math, `tex`."""

    value: Any
    tex: str

    def __new__(cls, text: str, value: Any, tex: str | None = None) -> Self:
        self = super().__new__(cls, text.replace("-", "−").replace(" × ", "\u00a0×\u00a0"))
        self.value = value
        self.tex = text.replace(",", "{,}").replace("%", r"\%") if tex is None else tex
        return self


MISSING = Number("—", None, r"\text{—}")


def in_ascii(text: str) -> str:
    """Text with its numbers spelt as a terminal or a program has them: 3.2e-6, <1e-8. No digit changes."""
    text = re.sub("\u00a0×\u00a010([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)", lambda power: "e" + power[1].translate(_LOWERED), text)
    text = re.sub("<\u00a010(⁻[⁰¹²³⁴⁵⁶⁷⁸⁹]+)", lambda power: "<1e" + power[1].translate(_LOWERED), text)
    return text.replace(">\u00a0", ">").replace("≈\u00a00", "~0").replace("−", "-").replace("\u00a0to\u00a0", " to ")


def _times_power(mantissa: str, power: int, value: float | None) -> Number:
    raised = str(power).translate(SUPERSCRIPTS)
    return Number(f"{mantissa} × 10{raised}", value, rf"{mantissa} \times 10^{{{power}}}")


def _scientific(value: float, digits: int, trim: bool) -> Number:
    """With an exponent. With `trim`, the mantissa has no trailing zeros."""
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if trim:
        mantissa = f"{float(mantissa):.15g}"
    return _times_power(mantissa, int(exponent), value)


def _significant(value: float | None, digits: int) -> Number:
    """Trailing zeros are dropped only from a value that has no further digits, and 1.000 is printed only for 1."""
    if value is None or math.isnan(value):
        return MISSING
    if not isinstance(value, int):
        value = float(value)
    if math.isinf(value):
        return Number("∞", value, r"\infty") if value > 0 else Number("-∞", value, r"-\infty")
    rounded = float(f"{value:.{digits - 1}e}")
    if rounded == 1 and abs(value - 1) > 10**-_ACCURATE_DECIMALS:
        return _significant(value, digits + 1)
    is_exact = math.isclose(rounded, value, rel_tol=10.0 ** -min(digits + 5, 13))
    power = int(f"{rounded:e}".split("e")[1])
    if power not in _PLAIN_POWERS:
        return _scientific(value, digits, trim=is_exact)
    separator = "," if power > 3 else ""
    decimals = max(digits - 1 - power, 0)
    text = f"{value + 0.0:{separator}.{decimals}f}"  # adding 0.0 takes the sign off -0.0
    if is_exact and decimals:
        text = text.rstrip("0").rstrip(".")
    return Number(text, value)


def _known_decimals(value: float | None) -> int | None:
    """Of a simulated number: those up to the first digit of its standard error. None if nothing limits them."""
    if not (isinstance(value, Simulated) and 0 < value.standard_error < math.inf):
        return None
    return -int(f"{value.standard_error:.0e}".split("e")[1])


def _within_error(value: float | None, digits: int) -> Number:
    """With so many significant digits, or as few as a simulated number has."""
    decimals = _known_decimals(value)
    if value is None or decimals is None:
        return _significant(value, digits)
    known = int(f"{value:e}".split("e")[1]) + 1 + decimals
    if known >= digits or decimals > _ACCURATE_DECIMALS:
        return _significant(value, max(min(known, digits), 1))
    return Number(f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}", float(value))


def _simulated_probability(value: Simulated, most_decimals: int) -> Number:
    """An event that no trial had is not impossible, so it gets a bound, and so does one that all had."""
    decimals = min(_known_decimals(value) or max(int(math.log10(value.trials / _UNSEEN)), 1), most_decimals)
    if round(value, decimals) <= 0:
        bound = f"{10**-decimals:.{decimals}f}"
        return Number(f"<\u00a0{bound}", float(value), f"< {bound}")
    if round(value, decimals) >= 1:
        return Number(f">\u00a00.{'9' * decimals}", float(value), f"> 0.{'9' * decimals}")
    return Number(f"{value:.{decimals}f}", float(value))


def with_standard_error(shown: Number, value: float | None) -> Number:
    """A number as it is shown, followed in brackets by the standard error of its value if that is simulated."""
    if not (isinstance(value, Simulated) and value.standard_error > 0):
        return shown
    error = f"{float(f'{value.standard_error:.0e}'):.{max(_known_decimals(value) or 0, 0)}f}"
    return Number(f"{shown}\u00a0({error})", shown.value, rf"{shown.tex}\ ({error})")


def _by_interval(parts: Sequence[Number], values: tuple[float, ...]) -> Number:
    """Its full value is text, since a spreadsheet has one cell for it."""
    in_full = " / ".join(map(repr, values))
    return Number(" / ".join(parts), in_full, " / ".join(part.tex for part in parts))


def given(value: float | tuple[float, ...] | None) -> Number:
    """A value of the spec, with all the digits that anyone types. A true hazard may have one for each interval."""
    if isinstance(value, tuple):
        return _by_interval(list(map(given, value)), value)
    return _significant(value, _TYPED_DIGITS)


def percent(value: float | None, decimals: int | None = None) -> Number:
    """A share, to so many `decimals`. Without them it is in full if it looks typed, and 100% only if it is whole."""
    if value is None:
        return MISSING
    if decimals is not None:
        return Number(f"{value:.{decimals}%}", value)
    looks_typed = math.isclose(round(value, 6), value, rel_tol=1e-13)
    if not looks_typed and 0.9995 <= value < 1:
        return Number(">\u00a099.9%", value, r"> 99.9\%")
    shown = _significant(100 * value, _TYPED_DIGITS if looks_typed else 3)
    return Number(f"{shown}%", value, shown.tex + r"\%")


def size(value: float | None) -> Number:
    """A number of patients, which need not be whole."""
    if value and abs(value) < 1e-3:
        return Number("≈\u00a00", float(value), r"\approx 0")
    if value is None or not 1 <= abs(value) < 1e4:
        return _significant(value, 2)
    decimals = 0 if math.isclose(value, round(value), rel_tol=1e-6) else 1
    if isinstance(value, Simulated) and value.standard_error >= 1:
        decimals = 0
    return Number(f"{value:.{decimals}f}", float(value))


def exponential(log: float | None) -> float | None:
    """A ratio from its log; None if it has none, or if that may be beyond a float."""
    if log is None or abs(log) > LARGEST_LOG:
        return None
    return math.exp(log)


def _is_rounded_to(value: float | None, other: float, digits: int) -> bool:
    return value is not None and f"{value:.{digits - 1}e}" == f"{other:.{digits - 1}e}"


def told_apart(
    first: float | None, second: float | None, digits: int, most: int = _MOST_INTERVAL_DIGITS
) -> tuple[Number, Number]:
    """Two numbers with at least `digits`, and with as many more, up to `most`, as it takes to print them unlike."""
    while digits < most and first != second and _significant(first, digits) == _significant(second, digits):
        digits += 1
    return _significant(first, digits), _significant(second, digits)


@dataclass(frozen=True)
class Numbers:
    """The formats whose length a user chooses: `digits` significant ones, or decimals of a probability."""

    digits: int = 4

    given = staticmethod(given)
    percent = staticmethod(percent)
    size = staticmethod(size)

    def num(self, value: float | None, digits: int | None = None) -> Number:
        return _within_error(value, digits or self.digits)

    def _decimals(self, probability: float, against: float | None) -> int:
        decimals = min(self.digits, _ACCURATE_DECIMALS)
        if against is not None:
            while decimals < _ACCURATE_DECIMALS and abs(probability - against) < 10**-decimals:
                decimals += 1
        return decimals

    def prob(self, value: float | None, exact: bool = False, against: float | None = None) -> Number:
        """A computed 0 or 1 is a bound unless it is `exact`. It gets digits enough to be told from `against`."""
        if value is None or math.isnan(value):
            return MISSING
        if isinstance(value, Simulated):
            return _simulated_probability(value, self.digits)
        value = float(value)
        if exact and value in (0, 1):
            return given(value)
        if value < 10**-_ACCURATE_DECIMALS:
            power = str(-_ACCURATE_DECIMALS)
            return Number(f"<\u00a010{power.translate(SUPERSCRIPTS)}", value, f"< 10^{{{power}}}")
        decimals = self._decimals(value, against)
        if value < 10**-decimals:
            return _scientific(value, 2, trim=False)
        if round(value, decimals) >= 1:
            return Number(f">\u00a00.{'9' * decimals}", value, f"> 0.{'9' * decimals}")
        return Number(f"{value:.{decimals}f}", value)

    def near(self, value: float | None, bound: float) -> Number:
        """A computed value, with as many of its accurate digits as it takes to tell it from a bound."""
        digits = self.digits
        while digits < _ACCURATE_DECIMALS and value != bound and _is_rounded_to(value, bound, digits):
            digits += 1
        return _significant(value, digits)

    def interval(self, lower: float | None, upper: float | None) -> Number:
        """Such as "0.12 to 0.48". Ends that would print alike get more digits."""
        if lower is None and upper is None:
            return Number(MISSING, (None, None), MISSING.tex)
        first, second = told_apart(lower, upper, self.digits)
        return Number(f"{first} to {second}", (lower, upper), rf"{first.tex} \text{{ to }} {second.tex}")

    def located(self, value: float | None, lower: float | None, upper: float | None) -> Number:
        """A mean or a median, given its interval. What is 0 by symmetry comes out as 1e-17, and is printed as 0."""
        if value is None or lower is None or upper is None:
            return self.num(value)
        is_noise = lower < 0 < upper and abs(value) < _NOISE * (upper - lower)
        return self.num(0 if is_noise else value)

    def share(self, value: float | None) -> Number:
        """A weight inside a formula, where a bound such as "> 0.9999" cannot stand."""
        if value is None:
            return MISSING
        for digits in range(self.digits, _ACCURATE_DECIMALS + 1):
            if round(value, digits) < 1:
                return self.num(value, digits)
        return self.num(value) if round(value, _ACCURATE_DECIMALS) < 1 else given(1)

    def typed(self, value: float | tuple[float, ...] | None, extra: int = 1) -> Number:
        """A value that follows from the spec alone: in full if it is a short decimal, else with `extra` digits."""
        if isinstance(value, tuple):
            return _by_interval([self.typed(each, extra) for each in value], value)
        if value is None or math.isclose(float(f"{value:.{_TYPED_DIGITS}g}"), value, rel_tol=1e-14):
            return given(value)
        longer = Numbers(self.digits + extra)
        return longer.share(value) if 0 < value < 1 else longer.num(value)

    def from_log(self, log: float | None) -> Number:
        """A positive number from its log, even one beyond the range of a float."""
        if log is None or abs(log) < LARGEST_LOG:
            return self.num(exponential(log))
        power, fraction = divmod(log / math.log(10), 1)
        return _times_power(self.num(10**fraction), int(power), None)
