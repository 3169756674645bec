"""From a group's count at one analysis to its count at a later one, in both directions."""

from collections.abc import Iterator

import numpy as np

from borrowspec.design.counts.group import GroupCounts
from borrowspec.design.stages import Block
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import highest_outcome

_ROWS = 256
"""Of one block."""
_FIRST_REACH = 5
"""In roots of the count: how far from its proportional share the earlier count is first looked for."""
_LEFT_OUT, _ACCURACY = 1e-12, 1e-7
_ROUNDING_PER_COUNT = 2e-14
_TRUTHS = np.array([[0.0], [-1.0]])
"""On the working scale. The first serves for all, and the second shows that it does."""


class CountBridge:
    """Between all the counts of one group at two analyses."""

    def __init__(self, earlier: GroupCounts, later: GroupCounts) -> None:
        self.earlier = earlier
        self.later = later
        likelihood = later.likelihood
        added_size = max(later.size - earlier.size, 0.0)
        most = highest_outcome(likelihood, {likelihood.size: np.float64(added_size)}) if added_size else 0
        self.added = later.sample(np.arange(min(most, len(later) - 1) + 1.0), added_size)
        """The likelihood of each count among the patients who are added."""
        before, added, total = (
            np.zeros((2, 1)) if sample.is_empty else sample.log(np.arange(sample.size)[None], _TRUTHS).value
            for sample in (earlier.added, self.added, later.added)
        )
        _require_sufficiency(before, added, total)
        self._before = before[0]
        self._total = total[0]
        # The last entry stands for every number of added events that cannot be.
        self._added = np.append(added[0], -np.inf)

    def _log_shares(self, before: Array, total: Array) -> Array:
        """The log probability of the earlier count given the later one. It is the same under every truth."""
        added = np.clip(total - before, -1, self.added.size)
        return np.asarray(self._before[before] + self._added[added] - self._total[total])

    def _looking_back(self, totals: Array) -> Block:
        """For some neighbouring later counts: the probabilities of all the earlier counts that are likely."""
        share = self.earlier.size / self.later.size if self.later.size else 1
        reach = _FIRST_REACH * np.sqrt(totals[-1] + 1)
        while True:
            stop = int(min(share * totals[-1] + reach + 1, len(self.earlier)))
            first = int(min(max(share * totals[0] - reach, 0), stop))
            matrix = np.exp(self._log_shares(np.arange(first, stop), totals[:, None]))
            is_whole = (matrix.sum(1) >= 1 - _LEFT_OUT - _ROUNDING_PER_COUNT * totals[-1]).all()
            if is_whole or stop - first == len(self.earlier):
                return Block(slice(totals[0], totals[-1] + 1), slice(first, stop), matrix)
            reach *= 2

    def backward(self) -> Iterator[Block]:
        """The probability of each earlier count given the later one, as (later, earlier)."""
        for start in range(0, len(self.later), _ROWS):
            yield self._looking_back(np.arange(start, min(start + _ROWS, len(self.later))))

    def _reachable(self) -> Iterator[tuple[Array, Array]]:
        """Stretches of the earlier counts, each with the later counts that they can become."""
        rows = min(_ROWS, max(_ROWS**2 * 16 // len(self.later), 1))
        for start in range(0, len(self.earlier), rows):
            stop = min(start + rows, len(self.earlier))
            yield np.arange(start, stop), np.arange(start, min(stop + self.added.size - 1, len(self.later)))

    def forward(self, log_before: Array, log_total: Array) -> Iterator[Block]:
        """The predictive probability of each later count, as (earlier, later), by Bayes' rule.

        The arguments are the log prior predictives of the earlier counts and of the later ones.
        """
        for before, totals in self._reachable():
            logs = self._log_shares(before[:, None], totals) + log_total[totals] - log_before[before, None]
            yield _forecast_block(before, totals, np.exp(logs))

    def forward_from(self, posterior: Density) -> Iterator[Block]:
        """The same for any prior, by an integral over the `posterior` after each earlier count."""
        for before, totals in self._reachable():
            matrix = np.zeros((len(before), len(totals)))
            for row, count in enumerate(before):
                added = np.arange(min(self.added.size, len(totals) - row))
                matrix[row, row + added] = self._predicted(posterior, count, added)
            yield _forecast_block(before, totals, matrix)

    def _predicted(self, posterior: Density, row: int, added: Array) -> Array:
        """The probability of these added counts under one row of the posterior."""
        if self.added.is_empty:
            return np.ones(1)
        rows = np.full(len(added), row % posterior.size)
        logs = posterior.expect_at(rows, self.added.log, self.added.focus[added], concave=self.added.concave)
        return np.exp(logs.value)

    def shares(self, before: slice = slice(None), totals: slice = slice(None)) -> Array:
        """The whole of `backward`, or that of these counts, with every probability however small."""
        return np.exp(self._log_shares(np.arange(len(self.earlier))[before], np.arange(len(self.later))[totals, None]))


def _require_sufficiency(before: Array, added: Array, total: Array) -> None:
    """From the log probabilities (two truths, counts) of each part and of the whole."""
    before, added, total = (logs[1] - logs[0] for logs in (before, added, total))
    # The likelihood ratio of the parts must be that of their total, along both edges of the table of counts.
    count = min(len(before), len(total))
    gaps = np.append(before[:count] + added[0] - total[:count], before[0] + added - total[: len(added)])
    if not np.all(np.abs(gaps) <= _ACCURACY * (1 + np.abs(total).max())):
        raise AccuracyError("the looks cannot be summed over, because a total count is not sufficient")


def _forecast_block(before: Array, totals: Array, matrix: Array) -> Block:
    if not np.all(np.abs(matrix.sum(1) - 1) <= _ACCURACY):
        raise AccuracyError("the predictive of the remaining data could not be summed")
    return Block(slice(before[0], before[-1] + 1), slice(totals[0], totals[-1] + 1), matrix)
