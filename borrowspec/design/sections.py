"""The normal estimates that meet a criterion: near the truths for probabilities, and anywhere for the boundary."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.symbols import SE
from borrowspec.inference.trial import Criterion
from borrowspec.quadrature.roots import solve_increasing
from borrowspec.results.design import OutcomeRange
from borrowspec.results.serialise import number
from borrowspec.search.formulas import turns_in_outcome
from borrowspec.search.scan import Intervals, intersect, positive_intervals
from borrowspec.search.sweeps import Sweep

LIKELY = 9.0
"""In standard errors beyond every truth and criterion: estimates further out have no probability that counts."""
REACHES = (200.0, 1e3, 1e5, 1e7, 1e9)
"""In the same units: how far a boundary is followed at first, and then while it must be."""


@dataclass(frozen=True)
class Sections:
    """For each row of a sweep, in which the criteria's bounds lie `offsets` higher."""

    sweep: Sweep
    offsets: Array
    truths: tuple[float, float]
    """The arm's least and greatest."""
    se: float
    """Of the parameter's estimate."""

    def _limits(self, test: Criterion, reach: float) -> tuple[Array, Array]:
        bounds = [end for end in (test.region.lower, test.region.upper) if end is not None]
        low, high = (
            np.minimum(bounds[0] + self.offsets, self.truths[0]),
            np.maximum(bounds[-1] + self.offsets, self.truths[1]),
        )
        return low - reach * self.se, high + reach * self.se

    def root(self, test: Criterion, reach: float = REACHES[0]) -> Array:
        """The one estimate at which a monotone verdict changes, or else the limit of the search on that side."""
        low, high = self._limits(test, reach)

        def rising(rows: Array, estimates: Array) -> Array:
            within = np.clip(estimates, low[rows], high[rows])
            margin = test.direction * self.sweep.margin(test, rows, within)
            return np.where((estimates - within) * margin < 0, 0, margin)

        bound = test.region.upper if test.region.lower is None else test.region.lower
        start = bound + self.offsets - test.direction * self.se * test.margin(np.array(0.5))
        root = solve_increasing(rising, start, np.full(len(start), self.se))
        if np.isnan(root).any():
            raise AccuracyError("the estimate at which the verdict changes could not be found")
        return np.asarray(np.clip(root, low, high))

    def _scanned(self, test: Criterion, reach: float) -> Intervals:
        limits = [self._limits(test, step) for step in (LIKELY, *REACHES) if step <= reach]
        edges = np.array([[low.min(), high.max()] for low, high in limits]).ravel()
        if not self.sweep.is_ordered:
            edges = np.append(edges, turns_in_outcome(self.sweep.arm, (edges.min(), edges.max())))
        edges, scan = np.unique(edges), self.sweep.scan(test, 1e-10 * self.se)
        samples = scan.samples(len(self.offsets), edges[:-1], edges[1:])
        return positive_intervals(partial(self.sweep.margin, test), samples)

    def _first_reach(self, test: Criterion) -> float:
        """A single root costs no more far out than nearby, but a scan does."""
        return REACHES[0] if self.sweep.is_monotone(test) else LIKELY

    def likely(self, test: Criterion) -> Intervals:
        """Exact for all the estimates that the truths can give."""
        return self._within(test, self._first_reach(test))

    def _within(self, test: Criterion, reach: float) -> Intervals:
        """Exact as far as the reach. What they say of estimates beyond it has no meaning."""
        if self.sweep.is_monotone(test):
            return beyond_root(test, self.root(test, reach))
        return self._scanned(test, reach)

    def _are_settled(self, test: Criterion, intervals: Intervals, reach: float) -> bool:
        low, high = self._limits(test, 0.999 * reach)
        if self.sweep.is_monotone(test):
            root = intervals[0 if test.direction > 0 else 1][:, 0]
            return bool(np.all((low < root) & (root < high)))
        rows = np.arange(len(low))
        return all(self.sweep.is_settled(test, rows, end, side).all() for end, side in ((low, -1), (high, 1)))

    def _farthest(self, test: Criterion, likely: Intervals) -> tuple[Intervals, tuple[float, float]]:
        """From the `likely` intervals: those as far out as they can be found, and the range that is known."""
        intervals, reach = likely, self._first_reach(test)
        settled = self.sweep.is_ordered and self._are_settled(test, intervals, reach)
        # Far enough out, an integral can lose its accuracy. What was found until then still holds.
        with suppress(AccuracyError):
            for further in [step for step in REACHES if step > reach]:
                if settled:
                    break
                intervals, reach = self._within(test, further), further
                settled = self._are_settled(test, intervals, reach)
        if settled and self.sweep.is_ordered:
            return intervals, (-np.inf, np.inf)
        low, high = self._limits(test, 0.999 * reach)
        lower, upper = (
            np.where(ends <= low[:, None], -np.inf, np.where(ends >= high[:, None], np.inf, ends)) for ends in intervals
        )
        return (lower, upper), (low.max(), high.min())

    def boundary(
        self, tests: Sequence[Criterion], likely: Callable[[Criterion], Intervals]
    ) -> tuple[list[tuple[OutcomeRange, ...]], tuple[float | None, float | None]]:
        """Each row's `intervals`, and what is known of them. `likely` remembers the method of that name."""
        if np.isinf(self.sweep.arm.planned[SE]):
            rows = np.arange(len(self.offsets))
            met = np.all([self.sweep.margin(test, rows, np.zeros(len(rows))) > 0 for test in tests], 0)
            return [((None, None),) if always else () for always in met], (None, None)
        intervals, known = zip(*(self._farthest(test, likely(test)) for test in tests), strict=True)
        listed = [
            tuple((number(lower), number(upper)) for lower, upper in sorted(row) if lower < upper)
            for row in np.stack(reduce(intersect, intervals), -1).tolist()
        ]
        low, high = max(ends[0] for ends in known), min(ends[1] for ends in known)
        if np.isinf(high):
            return listed, (None, None)
        return listed, (float(low), float(high))


def beyond_root(test: Criterion, root: Array) -> Intervals:
    """The side of each row's root on which a one-sided test is met."""
    ends, endless = root[:, None], np.full((len(root), 1), np.inf)
    return (ends, endless) if test.direction > 0 else (-endless, ends)
