"""Values that are carried as logarithms with their error, and the accuracy that they must reach."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, finite, folded, log_total, pick

TOLERANCE = 1e-10
"""What each integral aims for."""
ACCURACY = 1e-8
"""What is promised: a result whose error estimate is larger is refused."""
LARGEST_ERROR = 1e6
"""The relative error of a value that is unknown, where it must still count for nothing once its weight is 0."""


@dataclass(frozen=True, slots=True)
class Logs:
    """exp(value) * factor, with a relative error. The factor is of order 1 and carries any sign."""

    value: Array
    error: Any = 0.0
    factor: Array | None = None

    def __add__(self, other: "Logs | Array | float") -> "Logs":
        """The product of the two quantities. At most one of them may have a factor."""
        if not isinstance(other, Logs):
            return Logs(self.value + other, self.error, self.factor)
        factor = other.factor if self.factor is None else self.factor
        return Logs(self.value + other.value, self.error + other.error, factor)

    def __neg__(self) -> "Logs":
        return Logs(-self.value, self.error)

    def map(self, change: Callable[[Array], Array]) -> "Logs":
        """Indexes or reshapes all three parts alike."""
        error = change(np.broadcast_to(self.error, self.value.shape)) if np.ndim(self.error) else self.error
        factor = None if self.factor is None else change(np.broadcast_to(self.factor, self.value.shape))
        return Logs(change(self.value), error, factor)

    def reshape(self, shape: tuple[int, ...]) -> "Logs":
        return self.map(lambda part: part.reshape(shape))

    def at(self, rows: Array) -> "Logs":
        """Each row's entry. A batch of one serves every row."""
        return self.map(lambda part: pick(part, rows))

    def replaced(self, rows: Array, other: "Logs") -> "Logs":
        """A copy with `other` in these rows."""

        def merged(mine: Any, theirs: Any) -> Array:
            result = np.array(np.broadcast_to(mine, self.value.shape), float)
            result[rows] = theirs
            return result

        factor = None if self.factor is None else merged(self.factor, 1.0 if other.factor is None else other.factor)
        return Logs(merged(self.value, other.value), merged(self.error, other.error), factor)

    def total(self) -> "Logs":
        """The sum over the last axis."""
        value = log_total(self.value)
        if not np.ndim(self.error) and self.factor is None:
            return Logs(value, self.error)
        shares = finite(np.exp(self.value - value[..., None]))

        def average(part: Any) -> Any:
            return folded(np.add, np.where(shares > 0, shares * part, 0))[..., 0]

        return Logs(value, average(self.error), None if self.factor is None else average(self.factor))

    def checked(self, what: str, accuracy: float = ACCURACY) -> Array:
        """The logarithms, if they are as accurate as promised."""
        # Below exp(-1e5) a logarithm has fewer digits after the point, whatever computed it. The allowance for that
        # has a ceiling, since a value that has gone wrong must not be the judge of its own error.
        allowed = accuracy * np.clip(-self.value / 1e5, 1, 1e4)
        if not np.all((self.error <= allowed) & (self.value < np.inf)):
            raise AccuracyError(
                f"{what} could not be integrated to {accuracy:.0e} (error estimate {np.max(self.error):.0e}); "
                "look for a prior too vague or too narrow for a float, or for data that it all but rules out"
            )
        return self.value

    def checked_sum(self, what: str, accuracy: float = ACCURACY) -> None:
        """For probabilities, whose errors count by their size."""
        # An infinite error marks an integrand without a value, whose size says nothing.
        errors = np.where(np.isinf(self.error), np.inf, np.minimum(self.error, LARGEST_ERROR) * np.exp(self.value))
        Logs(np.zeros(1), np.sum(errors)).checked(what, accuracy)


def stacked(parts: list[Logs]) -> Logs:
    """Side by side, along a new last axis."""
    values = np.broadcast_arrays(*(part.value for part in parts))

    def stack(arrays: list[Any]) -> Array:
        return np.stack([np.broadcast_to(array, values[0].shape) for array in arrays], -1)

    errors = [part.error for part in parts]
    factors = [1.0 if part.factor is None else part.factor for part in parts]
    signed = any(part.factor is not None for part in parts)
    return Logs(
        np.stack(values, -1),
        stack(errors) if any(map(np.ndim, errors)) else max(errors),
        stack(factors) if signed else None,
    )


def in_chunks(compute: Callable[[slice], Logs], size: int, step: int) -> Logs:
    """Calls `compute` on `step` of the `size` rows at a time and joins the results, which bounds the memory."""
    if size <= step:
        return compute(slice(None))
    parts = [compute(slice(start, start + step)) for start in range(0, size, step)]
    errors = np.concatenate([np.broadcast_to(part.error, part.value.shape) for part in parts])
    return Logs(np.concatenate([part.value for part in parts]), errors)
