"""Arrays from NumPy, pandas, polars or plain Python, in which no missing value passes for a number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from borrowspec.errors import Location, refusal
from borrowspec.expressions.arrays import Array
from borrowspec.spec.document import MISSING, is_missing

_PLAIN = {int, float}


def _filled(value: Any) -> Array:
    """As floats, with NaN for whatever is missing. NumPy alone would use the number that lies under a mask."""
    if is_missing(value):
        return np.array(np.nan)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return np.array(value if set(map(type, value)) <= _PLAIN else list(map(_filled, value)), float)
    if isinstance(value, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(value), np.nan, _filled(value.filled(0)))
    array = np.asarray(value)
    if array.dtype.kind in "cmMV":
        raise TypeError("no real numbers")
    if array.dtype == object and (array.ndim or array is value):
        return _filled(array.tolist())
    return array.astype(float)


def index_words(index: Sequence[int]) -> str:
    """As it is written after an array's name; nothing for a single number."""
    return str(list(index)) if index else ""


def floats_in(value: Any, name: str) -> Array:
    """A copy of a number or an array, as floats with NaN for what is missing. Anything else is refused at `name`."""
    try:
        return _filled(value)
    except (TypeError, ValueError, OverflowError):
        raise refusal(Location(name), "this must be a number, or an array of numbers with rows of one length") from None


def numbers_in(value: Any, name: str) -> Array:
    """The same, but that a missing entry is refused, with its index."""
    numbers = floats_in(value, name)
    missing = np.isnan(numbers)
    if missing.any():
        first = np.argwhere(missing)[0].tolist()
        raise refusal(Location(name + index_words(first)), MISSING)
    return numbers
