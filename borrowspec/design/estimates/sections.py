"""The first arm's estimates that meet a criterion: near the truths for probabilities, and anywhere for the boundary."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from borrowspec.design.estimates.group import LIKELY
from borrowspec.design.truths import TruthRange
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import Criterion
from borrowspec.quadrature.roots import solve_increasing
from borrowspec.search.intervals import Intervals, positive_intervals
from borrowspec.search.sweeps import Sweep

SHORTEST_GAP = 1e-10
"""In standard errors: a scan of the estimates divides no gap that is shorter."""
_REACHES = (200.0, 1e3, 1e5, 1e7, 1e9)
"""In standard errors beyond every truth and bound: how far a boundary is followed at first, and then while it must."""
_JUST_INSIDE = 0.999
"""The share of a reach within which an end that was found is no artefact of the search's limit."""


def beyond_root(criterion: Criterion, roots: Array) -> Intervals:
    """The side of each row's root on which a one-sided criterion is met."""
    ends = roots[:, None]
    endless = np.full_like(ends, np.inf)
    return (ends, endless) if criterion.direction > 0 else (-endless, ends)


@dataclass(frozen=True)
class Sections:
    """The searches along the first arm's estimate, one for each row of a sweep."""

    sweep: Sweep
    offsets: Array
    """By how much each row's control raises the criteria's bounds, on the scale of the first arm."""
    truths: TruthRange
    """Of the first arm."""
    se: float
    """Of the parameter's estimate."""

    @property
    def rows(self) -> Array:
        return np.arange(len(self.offsets))

    def _limits(self, criterion: Criterion, reach: float) -> tuple[Array, Array]:
        """For each row, the estimates that lie `reach` below and above every truth and the criterion's bounds."""
        bounds = [end for end in (criterion.region.lower, criterion.region.upper) if end is not None]
        low = np.minimum(bounds[0] + self.offsets, self.truths[0])
        high = np.maximum(bounds[-1] + self.offsets, self.truths[1])
        return low - reach * self.se, high + reach * self.se

    def roots(self, criterion: Criterion, reach: float = _REACHES[0]) -> Array:
        """The one estimate at which a monotone verdict changes, or else the limit of the search on that side."""
        low, high = self._limits(criterion, reach)

        def rising(rows: Array, estimates: Array) -> Array:
            within = np.clip(estimates, low[rows], high[rows])
            margin = criterion.direction * self.sweep.margin(criterion, rows, within)
            # A zero ends the search where it has passed a limit without passing the root.
            return np.where((estimates - within) * margin < 0, 0, margin)

        bound = criterion.region.upper if criterion.region.lower is None else criterion.region.lower
        # This is the root under a flat prior.
        start = bound + self.offsets - criterion.direction * self.se * criterion.margin(np.array(0.5))
        roots = solve_increasing(rising, start, np.full(len(start), self.se))
        if np.isnan(roots).any():
            raise AccuracyError("the estimate at which the verdict changes could not be found")
        return np.asarray(np.clip(roots, low, high))

    def _scanned(self, criterion: Criterion, reach: float) -> Intervals:
        """For a verdict that may change any number of times."""
        ends = []
        for step in (LIKELY, *_REACHES):
            if step <= reach:
                low, high = self._limits(criterion, step)
                ends += [low.min(), high.max()]
        edges = np.union1d(ends, self.sweep.turns(min(ends), max(ends)))
        scan = self.sweep.scan(criterion, SHORTEST_GAP * self.se)
        samples = scan.samples(len(self.offsets), edges[:-1], edges[1:])
        return positive_intervals(partial(self.sweep.margin, criterion), samples)

    def _within(self, criterion: Criterion, reach: float) -> Intervals:
        """Exact as far as the reach. What they say of estimates beyond it has no meaning."""
        if self.sweep.is_monotone(criterion):
            return beyond_root(criterion, self.roots(criterion, reach))
        return self._scanned(criterion, reach)

    def _first_reach(self, criterion: Criterion) -> float:
        """A single root costs no more far out than nearby, but a scan does."""
        return _REACHES[0] if self.sweep.is_monotone(criterion) else LIKELY

    def likely(self, criterion: Criterion) -> Intervals:
        """The estimates that meet the criterion, exact for all that the truths can give."""
        return self._within(criterion, self._first_reach(criterion))

    def _are_settled(self, criterion: Criterion, intervals: Intervals, reach: float) -> bool:
        """Whether every row has, on both sides of the reach, the verdict of the remotest estimates."""
        low, high = self._limits(criterion, _JUST_INSIDE * reach)
        if self.sweep.is_monotone(criterion):
            lower, upper = intervals
            roots = lower[:, 0] if criterion.direction > 0 else upper[:, 0]
            return bool(np.all((low < roots) & (roots < high)))
        if not self.sweep.is_settled(criterion, self.rows, low, -1).all():
            return False
        return bool(self.sweep.is_settled(criterion, self.rows, high, 1).all())

    def farthest(self, criterion: Criterion, likely: Intervals) -> tuple[Intervals, tuple[float, float]]:
        """From the `likely` intervals: those as far out as they can be found, and the range in which they are known."""
        intervals = likely
        reach = self._first_reach(criterion)
        settled = self.sweep.is_ordered and self._are_settled(criterion, intervals, reach)
        # Far enough out, an integral can lose its accuracy. What was found until then still holds.
        with suppress(AccuracyError):
            for further in _REACHES:
                if further > reach and not settled:
                    intervals = self._within(criterion, further)
                    reach = further
                    settled = self._are_settled(criterion, intervals, reach)
        if settled and self.sweep.is_ordered:
            return intervals, (-np.inf, np.inf)

        low, high = self._limits(criterion, _JUST_INSIDE * reach)
        ends = np.stack(intervals)
        ends[ends <= low[:, None]] = -np.inf
        ends[ends >= high[:, None]] = np.inf
        return (ends[0], ends[1]), (float(low.max()), float(high.min()))
