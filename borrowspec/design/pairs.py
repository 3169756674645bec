"""Designs whose outcome is a pair of counts: sums over every pair."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from borrowspec.design.counts import Counts
from borrowspec.design.space import Extents, Space
from borrowspec.design.stretches import Stretches, runs
from borrowspec.design.truths import Truths
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Density
from borrowspec.inference.trial import Criterion, Trial
from borrowspec.progress import steps
from borrowspec.results.design import BoundaryRow, CountBoundary

MAX_PAIRS = 60_000_000
_UNSEEN = 1e-10
"""The total chance, under any one truth, of the pairs that a costly average may leave out."""


class PairOfCounts(Space):
    """Matrices are (treatment counts, control counts)."""

    def __init__(self, trial: Trial, extents: Extents, treatment: Counts, control: Counts) -> None:
        super().__init__(trial, extents)
        self.treatment, self.control, self.shape = treatment, control, (len(treatment), len(control))
        self._met: dict[Criterion, Array] = {}
        if len(treatment) * len(control) > MAX_PAIRS:
            message = f"the arms have too many pairs of outcomes to sum over: the limit is {MAX_PAIRS:,}"
            raise refusal(trial.analysis.at, f"{message}; use a normal likelihood")

    @abstractmethod
    def posterior(self, first: Array, second: Array) -> Density:
        """After each of these pairs of counts."""

    @abstractmethod
    def decide(self, test: Criterion) -> Array: ...

    def each(self, pairs: tuple[Array, ...], question: Callable[[Density], Array]) -> Array:
        starts = steps("Pairs of outcomes", range(0, len(pairs[0]), 1000))
        return np.concatenate(
            [question(self.posterior(*(own[i : i + 1000] for own in pairs))) for i in starts] or [np.zeros(0)], -1
        )

    def met(self, tests: Sequence[Criterion]) -> Array:
        for test in (test for test in tests if test not in self._met):
            decided = self.decide(test)
            if test not in (*self.trial.success, *self.trial.futility):
                return np.asarray(decided & self.met([other for other in tests if other != test]))
            self._met[test] = decided
        return reduce(np.logical_and, (self._met[test] for test in tests)) if tests else np.ones(self.shape, bool)

    def average(self, values: Array, truths: Truths) -> Array:
        result, (controls, inverse) = np.zeros(len(truths)), np.unique(truths.arms[1], return_inverse=True)
        for start in range(0, len(controls), 100):
            masses, own = self.control.masses(controls[start : start + 100]), inverse // 100 == start // 100
            used = np.flatnonzero(masses.max(0) > 1e-16)
            given = np.zeros((len(masses), len(values)))
            for first in range(used[0], used[-1] + 1, 512):
                near = slice(first, min(first + 512, used[-1] + 1))
                given += masses[:, near] @ values[:, near].T.astype(float)
            result[own] = self.treatment.averages(given, inverse[own] - start, truths.arms[0][own])
        return result

    def likely(self, truths: Truths) -> Array:
        """The pairs that any of the truths can give."""

        def central(counts: Counts, values: Array) -> Array:
            masses = counts.masses(values)
            beyond = np.minimum(np.cumsum(masses, 1), np.cumsum(masses[:, ::-1], 1)[:, ::-1])
            return np.asarray(beyond > _UNSEEN / 4, np.float32)

        seen = np.zeros(self.shape, bool)
        for start in range(0, len(truths), 500):
            own = truths[start : start + 500]
            seen |= central(self.treatment, own.arms[0]).T @ central(self.control, own.arms[1]) > 0
        return seen

    def chance(self, tests: Sequence[Criterion], truths: Truths) -> Array:
        return self.average(self.met(tests), truths)

    def boundary(self, tests: Sequence[Criterion]) -> CountBoundary:
        table = [runs(column) for column in self.met(tests).T]
        last, complete = self._beyond(tests, table)
        rows = tuple(BoundaryRow(events, tuple((a, b) for a, b in row)) for events, row in enumerate(table))
        return CountBoundary(outcome="events", by_control=rows, examined_up_to=last, complete=complete)

    def _beyond(self, tests: Sequence[Criterion], table: list[Stretches]) -> tuple[int, bool]:
        """Carries the stretches on, if the treatment can have more events than are summed over."""
        return len(self.treatment) - 1, True

    def widths(self, pairs: tuple[Array, ...]) -> Array:
        return self.each(pairs, lambda density: np.diff(self.interval(density), axis=0)[0])

    def lumpiness(self, truths: Truths) -> float:
        return float(self.treatment.masses(truths.arms[0]).max())
