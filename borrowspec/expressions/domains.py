"""The values that an argument may take."""

from dataclasses import dataclass
from math import inf
from typing import Any


@dataclass(frozen=True)
class Domain:
    words: str
    lower: float = -inf
    upper: float = inf
    closed: bool = False
    whole: bool = False

    def holds(self, value: Any) -> Any:
        """Elementwise, for a number or an array. Infinity and NaN never hold."""
        inside = (value > self.lower) & (value < self.upper)
        if self.closed:
            inside = (value >= self.lower) & (value <= self.upper) & (abs(value) < inf)
        return inside & (abs((value + 0.5) % 1 - 0.5) < 1e-9) if self.whole else inside


REAL = Domain("a finite number")
POSITIVE = Domain("positive", 0)
NON_NEGATIVE = Domain("zero or positive", 0, closed=True)
PROBABILITY = Domain("between 0 and 1", 0, 1, closed=True)
FRACTION = Domain("strictly between 0 and 1", 0, 1)
COUNT = Domain("a whole number from 0 to 10,000,000", 0, 1e7, closed=True, whole=True)
