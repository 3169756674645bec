"""A number as someone printed it, which says as much as its digits do."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal

from borrowspec.expressions.parser import plain

_NUMBER = re.compile(
    r"(?P<bound>[<>]=?)? ?(?P<sign>[-+]?) ?(?P<digits>[0-9]{1,300}(?:\.[0-9]{0,300})?|\.[0-9]{1,300})"
    r"(?:[eE](?P<exponent>[-+]?[0-9]{1,3})| ?[*x] ?10 ?(?:\^|\*\*) ?\(?(?P<power>[-+]?[0-9]{1,3})\)?)? ?(?P<percent>%)?"
)
_VERDICTS = {"true": True, "yes": True, "false": False, "no": False}
_COMPUTED_TO = 1e-9
"""Digits beyond this share of a value are not computed, so they are not judged."""


@dataclass(frozen=True)
class Printed:
    """A number, a bound such as "< 0.001", or a verdict, whose value is a bool."""

    value: float
    last_place: float = 0.0
    """What one unit of the last digit is worth."""
    digits: int = 0
    """How many are significant."""
    bound: str = ""
    """The comparison in front of a bound."""

    @property
    def is_verdict(self) -> bool:
        return isinstance(self.value, bool)

    @property
    def is_number(self) -> bool:
        return not (self.bound or self.is_verdict)

    def matches(self, computed: float | None, places: float = 0.5) -> bool:
        """Whether it is within so many units of its last digit: by default, whether it is a right rounding."""
        if computed is None or not math.isfinite(computed):
            return False
        if self.bound:
            excess = computed - self.value if ">" in self.bound else self.value - computed
            return excess >= 0 if "=" in self.bound else excess > 0
        return bool(abs(computed - self.value) <= places * self.last_place + _COMPUTED_TO * abs(computed))

    def like(self, computed: float) -> str:
        """Another number as text, to two more places than this one, and to between 4 and 12 digits."""
        wanted = math.log10(abs(computed) / self.last_place) + 3 if computed and self.last_place else 0
        return f"{computed:.{min(max(int(wanted), 4), 12)}g}"


def read_printed(text: str) -> Printed:
    """Reads the text of a claim's value. Raises ValueError, which says what to write instead."""
    text = plain(text).strip("“”‘’")
    if text.lower() in _VERDICTS:
        return Printed(_VERDICTS[text.lower()])
    match = _NUMBER.fullmatch(text)
    if not match:
        if "," in text:
            raise ValueError("write one number, with a decimal point and no thousands separator")
        raise ValueError("write one number as it is printed, such as 0.740, 5.2% or 1.2e-3, or use 'formula'")
    shift = int(match["exponent"] or match["power"] or 0)
    if match["percent"]:
        shift -= 2
    _, digits, places = Decimal(match["digits"]).as_tuple()
    value = float(f"{match['sign']}{match['digits']}e{shift}")
    last_place = float(f"1e{int(places) + shift}")
    if not (math.isfinite(value) and 1e-305 < last_place < 1e305):
        raise ValueError("it lies beyond the range 1e-300 to 1e300")
    return Printed(value, last_place, len(digits) if value else 0, match["bound"] or "")
