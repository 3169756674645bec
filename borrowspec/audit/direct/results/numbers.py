"""What the recomputed output is built from. A part that is a function is computed only when it is asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

RecomputedPart = dict[Any, Any]
"""Shaped like a part of the reported output. None in it, like a function that raises Absent, stands for null."""
SMALLEST_UNIT = 1e-290


@dataclass(frozen=True)
class RecomputedNumber:
    """A recomputed value, and the size against which a difference is judged."""

    value: float
    unit: float
    error: float = 0.0
    """Of one grid by itself, where that is known."""
    play: float = 0.0
    """Of a quantile: how far it moves within the stated accuracy of a probability."""
    may_diverge: bool = False
    """Of a moment whose tails leave open whether it exists."""
    note: str = ""
    """What to tell the reader if it differs."""
    is_simulated: bool = False
    """If so, `play` is what chance allows, and a second grid could add nothing."""


@dataclass(frozen=True)
class Nullable:
    """A part for which null is right, and which is still checked if it is given."""

    part: Any


def entry_of(part: Callable[[], RecomputedPart], key: str) -> Any:
    """One entry of a part that is still to be computed."""
    return part()[key]


def relative(value: float) -> RecomputedNumber:
    """A number that is judged against its own size."""
    return RecomputedNumber(float(value), max(abs(float(value)), SMALLEST_UNIT))
