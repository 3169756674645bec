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
    value: float
    last_place: float = 0.0
    digits: int = 0
    """How many are significant."""
    bound: str = ""
    """For "< 0.001" and the like."""

    @property
    def is_verdict(self) -> bool:
        return isinstance(self.value, bool)

    def matches(self, computed: float | None, places: float = 0.5) -> bool:
        """By default, whether it is the right rounding. An exact half may go either way."""
        if computed is None or not math.isfinite(computed):
            return False
        if self.bound:
            excess = (computed - self.value) * (1 if ">" in self.bound else -1)
            return excess >= 0 if "=" in self.bound else excess > 0
        return bool(abs(computed - self.value) <= places * self.last_place + _COMPUTED_TO * abs(computed))

    def like(self, computed: float) -> str:
        """Another number, to two more places."""
        wanted = math.log10(abs(computed) / self.last_place) + 3 if computed and self.last_place else 0
        return f"{computed:.{min(max(int(wanted), 4), 12)}g}"


def read_printed(text: str) -> Printed:
    """Raises ValueError, which says what to write instead."""
    text = plain(text).strip("“”‘’")
    if text.lower() in _VERDICTS:
        return Printed(_VERDICTS[text.lower()])
    if not (match := _NUMBER.fullmatch(text)):
        if "," in text:
            raise ValueError("write one number, with a decimal point and no thousands separator")
        raise ValueError("write one number as it is printed, such as 0.740, 5.2% or 1.2e-3, or use 'formula'")
    shift = int(match["exponent"] or match["power"] or 0) - 2 * bool(match["percent"])
    _, digits, places = Decimal(match["digits"]).as_tuple()
    value, last_place = float(f"{match['sign']}{match['digits']}e{shift}"), float(f"1e{int(places) + shift}")
    if not (math.isfinite(value) and 1e-305 < last_place < 1e305):
        raise ValueError("it lies beyond the range 1e-300 to 1e300")
    return Printed(value, last_place, len(digits) if value else 0, match["bound"] or "")
