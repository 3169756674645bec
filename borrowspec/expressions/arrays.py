"""The values of symbols for a batch of rows, and ways to index and reshape them."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

Array = NDArray[Any]
Values = Mapping[sp.Symbol, Any]
"""Each symbol's value: a number, or an array with an entry for each row of a batch."""
_LARGEST = np.finfo(float).max
_FEW_TERMS, _MANY_NUMBERS = 6, 1000
EXACT_INTEGERS = 2**53
"""A float holds every whole number below this."""


def as_float(number: sp.Number) -> float:
    """SymPy's own conversion of a fraction takes many times as long as the division, which rounds alike."""
    if number.is_Rational and max(abs(number.p), number.q) < EXACT_INTEGERS:
        return float(number.p / number.q)
    return float(number)


def folded(operation: np.ufunc, terms: Array) -> Array:
    """The reduction over the last axis, which is kept. NumPy's own is slow over many rows of a few terms."""
    if not (1 < terms.shape[-1] <= _FEW_TERMS and terms.size > _MANY_NUMBERS and terms.dtype == float):
        return np.asarray(operation.reduce(terms, -1, keepdims=True))
    return np.asarray(reduce(operation, np.moveaxis(terms, -1, 0))[..., None])


def log_total(logs: Array, keepdims: bool = False) -> Array:
    """log(sum(exp(logs))) over the last axis."""
    top = folded(np.maximum, logs)
    top = np.where(np.isfinite(top), top, 0)
    total: Array = top + np.log(folded(np.add, np.exp(logs - top)))
    return total if keepdims else total[..., 0]


def log_add(first: Array, second: Array) -> Array:
    """`np.logaddexp`, from functions that NumPy has in vector form. On a large batch it is several times as fast."""
    higher = np.maximum(first, second)
    # Two equal infinities have no difference, and fmin makes that 0.
    return np.asarray(higher + np.log1p(np.exp(np.fmin(np.minimum(first, second) - higher, 0))))


def finite(values: Any) -> Array:
    """`np.nan_to_num`, in a third of its time on the small arrays of an inner loop."""
    return np.where(values == values, np.maximum(np.minimum(values, _LARGEST), -_LARGEST), 0)


def pick(array: Any, rows: Array) -> Any:
    """Each row's entry. A number, or a batch of one, serves every row."""
    if isinstance(array, float) or not np.ndim(array):
        return array
    return array[rows] if len(array) > 1 else array[0]


def take(values: Values, rows: Array) -> dict[sp.Symbol, Any]:
    """A new batch, of these rows."""
    return {symbol: pick(value, rows) for symbol, value in values.items()}


def stretched(array: Any, shape: tuple[int, ...]) -> Array:
    """`np.broadcast_to`, which is slow to find that it has nothing to do. The result is not to be written to."""
    return array if isinstance(array, np.ndarray) and array.shape == shape else np.broadcast_to(array, shape)


def flat(array: Any, shape: tuple[int, ...]) -> Array:
    """The array, broadcast to `shape`, in one dimension."""
    return stretched(array, shape).ravel()


def flattened(values: Values, shape: tuple[int, ...]) -> dict[sp.Symbol, Any]:
    """A new batch, with a row for each entry of `shape`."""
    return {symbol: flat(value, shape) if np.ndim(value) else value for symbol, value in values.items()}
