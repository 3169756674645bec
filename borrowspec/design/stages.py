"""The trials that arrive at one analysis, and how they end there.

Each group's total holds all that its data say about the truth. So among the trials that would have a given outcome at
an analysis, the share that is still running is the same under every truth. That share is carried from look to look
once, and each answer is then an ordinary mean over the outcomes of one analysis.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from borrowspec.design.space import OutcomeSpace
from borrowspec.design.truths import Truths
from borrowspec.expressions.arrays import Array
from borrowspec.metrics import Statistic

MAX_CELLS = 30_000_000
"""Of all the tables that carry a design's trials from look to look."""


class Stage(ABC):
    """Every answer has an entry for each truth. A sum is a mean in which trials that end elsewhere count as 0."""

    @abstractmethod
    def success(self, truths: Truths) -> Array:
        """The probability of ending here with success."""

    @abstractmethod
    def futility(self, truths: Truths) -> Array:
        """The probability of ending here with the criteria for futility met, and not those for success."""

    @abstractmethod
    def ended(self, truths: Truths) -> Array:
        """The probability of ending here for any reason."""

    @abstractmethod
    def error_sums(self, truths: Truths) -> Array:
        """As (2, truths): the sums of the posterior mean's error and of its square."""

    @abstractmethod
    def covered(self, level: float, truths: Truths) -> Array:
        """The probability of ending here with an interval that holds the truth."""

    @abstractmethod
    def sum_of(self, statistic: Statistic, truths: Truths) -> Array:
        """The sum of a statistic of the posterior; NaN if some outcome leaves it without a value."""

    def unanalysable(self, truths: Truths) -> Array:
        """The probability of ending here with an outcome that has no posterior."""
        return np.zeros(len(truths))


class OnlyStage(Stage):
    """The analysis of a design without looks. Every trial arrives, so the space's own quicker means serve."""

    def __init__(self, space: OutcomeSpace) -> None:
        self.space = space

    def success(self, truths: Truths) -> Array:
        return self.space.probability(self.space.look.success, truths)

    def futility(self, truths: Truths) -> Array:
        look = self.space.look
        futile = self.space.probability(look.futility, truths)
        return np.asarray(futile - self.space.probability(look.futility + look.success, truths))

    def ended(self, truths: Truths) -> Array:
        return np.ones(len(truths))

    def error_sums(self, truths: Truths) -> Array:
        return np.stack(self.space.error_moments(truths))

    def covered(self, level: float, truths: Truths) -> Array:
        return self.space.coverage(level, truths)

    def sum_of(self, statistic: Statistic, truths: Truths) -> Array:
        return self.space.mean_of(statistic, truths)

    def unanalysable(self, truths: Truths) -> Array:
        return self.space.unanalysable(truths)


def as_probability(sums: Array) -> Array:
    """Rounding can take a sum of probabilities a little outside their range."""
    return np.asarray(np.clip(sums, 0, 1))


class SummedOverLooks(ABC):
    """The probabilities of success and of futility, from those at each analysis."""

    @property
    @abstractmethod
    def success_by_look(self) -> Array:
        """As (looks, truths)."""

    @property
    @abstractmethod
    def futility_by_look(self) -> Array:
        """As (looks, truths)."""

    @property
    def success(self) -> Array:
        return as_probability(self.success_by_look.sum(0))

    @property
    def futility(self) -> Array:
        return as_probability(self.futility_by_look.sum(0))


@dataclass(frozen=True)
class Block:
    """Part of a matrix that takes one group's outcomes at one analysis to those at another. The rest is 0."""

    rows: slice
    columns: slice
    matrix: Array


def _span(is_used: Array) -> slice:
    """From the first entry that is True to the last."""
    used = np.flatnonzero(is_used)
    return slice(used[0], used[-1] + 1)


def carried(table: Array, matrices: Sequence[Iterable[Block] | None], shape: Sequence[int]) -> Array:
    """A table times a matrix on each of its axes, which gives this shape. None leaves an axis as it is."""
    for axis, blocks in enumerate(matrices):
        if blocks is None:
            continue
        source = np.moveaxis(table, axis, 0)
        result = np.zeros((shape[axis], *source.shape[1:]))
        for block in blocks:
            # Few outcomes lead to any one final size, so most of a table can be 0.
            part = source[block.columns].reshape(block.matrix.shape[1], result[0].size)
            is_used = part != 0
            if is_used.any():
                inner, outer = _span(is_used.any(1)), _span(is_used.any(0))
                result.reshape(len(result), -1)[block.rows, outer] = block.matrix[:, inner] @ part[inner, outer]
        table = np.moveaxis(result, 0, axis)
    return table


def error_sums(ended: Array, first: Array, second: Array, targets: Array) -> Array:
    """`Stage.error_sums`, from the probability of ending and the sums of the estimate and of its square."""
    return np.stack([first - targets * ended, second - 2 * targets * first + targets**2 * ended])
