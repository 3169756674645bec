"""The values that an argument may take."""

from dataclasses import dataclass
from math import inf
from typing import Any

_WHOLE_WITHIN = 1e-9


@dataclass(frozen=True)
class Domain:
    """A range of numbers, with or without its ends, and perhaps only the whole numbers in it."""

    words: str
    """As in "the value must be positive"."""
    lower: float = -inf
    upper: float = inf
    closed: bool = False
    whole: bool = False

    def holds(self, value: Any) -> Any:
        """Elementwise, for a number or an array. Infinity and NaN never hold."""
        if self.closed:
            inside = (value >= self.lower) & (value <= self.upper) & (abs(value) < inf)
        else:
            inside = (value > self.lower) & (value < self.upper)
        if not self.whole:
            return inside
        off_whole = abs((value + 0.5) % 1 - 0.5)
        return inside & (off_whole < _WHOLE_WITHIN)


REAL = Domain("a finite number")
POSITIVE = Domain("positive", 0)
NON_NEGATIVE = Domain("zero or positive", 0, closed=True)
PROBABILITY = Domain("between 0 and 1", 0, 1, closed=True)
FRACTION = Domain("strictly between 0 and 1", 0, 1)
COUNT = Domain("a whole number from 0 to 10,000,000", 0, 1e7, closed=True, whole=True)
