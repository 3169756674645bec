"""The first arm's estimates that meet a criterion: near the truths for probabilities, and anywhere for the boundary."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from borrowspec.design.estimates.group import LIKELY
from borrowspec.design.truths import TruthRange
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import Criterion, PosteriorCriterion
from borrowspec.quadrature.roots import solve_increasing
from borrowspec.search.intervals import Intervals, positive_intervals
from borrowspec.search.sweeps import Sweep

SHORTEST_GAP = 1e-10
"""In standard errors: a scan of the estimates divides no gap that is shorter."""
_REACHES = (200.0, 1e3, 1e5, 1e7, 1e9)
"""In standard errors beyond every truth and bound: how far a boundary is followed at first, and then while it must."""
_JUST_INSIDE = 0.999
"""The share of a reach within which an end that was found is no artefact of the search's limit."""


def beyond_root(direction: int, roots: Array) -> Intervals:
    """The side of each row's root on which a criterion with this direction is met."""
    ends = roots[:, None]
    endless = np.full_like(ends, np.inf)
    return (ends, endless) if direction > 0 else (-endless, ends)


@dataclass(frozen=True)
class Sections:
    """One criterion's searches along the first arm's estimate, one for each row of a sweep."""

    sweep: Sweep
    criterion: PosteriorCriterion
    offsets: Array
    """By how much each row's control raises the criteria's bounds, on the scale of the first arm."""
    truths: TruthRange
    """Of the first arm."""
    se: float
    """Of the parameter's estimate."""
    goes_far: bool = True
    """Whether the sweep can be asked about estimates however remote."""

    def margin(self, rows: Array, estimates: Array) -> Array:
        """Positive where the criterion is met."""
        return self.sweep.margin(self.criterion, rows, estimates)

    @property
    def rows(self) -> Array:
        return np.arange(len(self.offsets))

    def _limits(self, reach: float) -> tuple[Array, Array]:
        """For each row, the estimates that lie `reach` below and above every truth and the criterion's bounds."""
        bounds = [end for end in (self.criterion.region.lower, self.criterion.region.upper) if end is not None]
        low = np.minimum(bounds[0] + self.offsets, self.truths[0])
        high = np.maximum(bounds[-1] + self.offsets, self.truths[1])
        return low - reach * self.se, high + reach * self.se

    def roots(self, reach: float = _REACHES[0]) -> Array:
        """The one estimate at which a monotone verdict changes, or else the limit of the search on that side."""
        low, high = self._limits(reach)

        def rising(rows: Array, estimates: Array) -> Array:
            within = np.clip(estimates, low[rows], high[rows])
            margin = self.criterion.direction * self.margin(rows, within)
            # A zero ends the search where it has passed a limit without passing the root.
            return np.where((estimates - within) * margin < 0, 0, margin)

        region = self.criterion.region
        # This is the root under a flat prior.
        start = self.offsets + (region.upper if region.lower is None else region.lower)
        if isinstance(self.criterion, Criterion):
            start -= self.criterion.direction * self.se * self.criterion.margin(np.array(0.5))
        roots = solve_increasing(rising, start, np.full(len(start), self.se))
        if np.isnan(roots).any():
            raise AccuracyError("the estimate at which the verdict changes could not be found")
        return np.asarray(np.clip(roots, low, high))

    def _scanned(self, reach: float) -> Intervals:
        """For a verdict that may change any number of times."""
        ends = []
        for step in (LIKELY, *_REACHES):
            if step <= reach:
                low, high = self._limits(step)
                ends += [low.min(), high.max()]
        edges = np.union1d(ends, self.sweep.turns(min(ends), max(ends)))
        scan = self.sweep.scan(self.criterion, SHORTEST_GAP * self.se)
        samples = scan.samples(len(self.offsets), edges[:-1], edges[1:])
        return positive_intervals(self.margin, samples)

    def _within(self, reach: float) -> Intervals:
        """Exact as far as the reach. What they say of estimates beyond it has no meaning."""
        if self.sweep.is_monotone(self.criterion):
            return beyond_root(self.criterion.direction, self.roots(reach))
        return self._scanned(reach)

    def _first_reach(self) -> float:
        """A single root costs no more far out than nearby, but a scan does."""
        return _REACHES[0] if self.sweep.is_monotone(self.criterion) else LIKELY

    def likely(self) -> Intervals:
        """The estimates that meet the criterion, exact for all that the truths can give."""
        return self._within(self._first_reach())

    def _are_settled(self, intervals: Intervals, reach: float) -> bool:
        """Whether every row has, on both sides of the reach, the verdict of the remotest estimates."""
        low, high = self._limits(_JUST_INSIDE * reach)
        if self.sweep.is_monotone(self.criterion):
            lower, upper = intervals
            roots = lower[:, 0] if self.criterion.direction > 0 else upper[:, 0]
            return bool(np.all((low < roots) & (roots < high)))
        if not self.sweep.is_settled(self.criterion, self.rows, low, -1).all():
            return False
        return bool(self.sweep.is_settled(self.criterion, self.rows, high, 1).all())

    def farthest(self, likely: Intervals) -> tuple[Intervals, tuple[float, float]]:
        """From the `likely` intervals: those as far out as they can be found, and the range in which they are known."""
        intervals = likely
        reach = self._first_reach()
        settled = self.sweep.is_ordered and self._are_settled(intervals, reach)
        # Far enough out, an integral can lose its accuracy. What was found until then still holds.
        with suppress(AccuracyError):
            for further in _REACHES:
                if further > reach and self.goes_far and not settled:
                    intervals = self._within(further)
                    reach = further
                    settled = self._are_settled(intervals, reach)
        if settled and self.sweep.is_ordered:
            return intervals, (-np.inf, np.inf)

        low, high = self._limits(_JUST_INSIDE * reach)
        ends = np.stack(intervals)
        ends[ends <= low[:, None]] = -np.inf
        ends[ends >= high[:, None]] = np.inf
        return (ends[0], ends[1]), (float(low.max()), float(high.min()))
