"""The counts that meet some criteria, as stretches. Those without a bound are followed beyond the sums."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from borrowspec.design.counts.group import GroupCounts
from borrowspec.design.truths import has_control
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import X
from borrowspec.inference.criteria import ForecastCriterion, LookCriterion, PosteriorCriterion
from borrowspec.inference.looks import Look
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.design import OutcomeRange
from borrowspec.search.intervals import Intervals, Samples, intersect, positive_intervals
from borrowspec.search.scan import whole_cells
from borrowspec.search.sweeps import Sweep

_FURTHER = (4, 64, 4096, 2**20)
"""How many times further than the sums a search goes, one after another while it must."""
_SETTLING_COUNT, _SETTLING_FACTOR = 20_000, 5
"""A verdict is asked whether it has settled at this mean count, or at so many times the criteria's highest bound."""
_UNLIKELY = 1e-14

Stretches = list[OutcomeRange]
"""In rising order, with both ends included."""


def stretches_of(met: Array, first_count: int) -> list[Stretches]:
    """For each row, the stretches that meet the criteria, from the verdict on each count from `first_count` on."""
    padded = np.zeros((len(met), met.shape[1] + 2), bool)
    padded[:, 1:-1] = met
    rows, edges = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), met.shape[1] + 1)
    table: list[Stretches] = [[] for _ in range(len(met))]
    for row, (first, after) in zip(rows[::2].tolist(), (first_count + edges).reshape(-1, 2).tolist(), strict=True):
        table[row].append((first, after - 1))
    return table


def bounds_of(trial: Trial, look: Look) -> list[float]:
    """The values of the parameter that the look's criteria name."""
    ends = []
    for criterion in look.success + look.futility:
        for named in trial.success if isinstance(criterion, ForecastCriterion) else [criterion]:
            ends += [named.region.lower, named.region.upper]
    return [float(to_natural(trial.scale, end)) for end in ends if end is not None]


def _met_between(sweep: Sweep, criterion: PosteriorCriterion, rows: Array, first: int, last: int) -> Intervals:
    """For each of `rows`, the counts from `first` to `last` that meet the criterion."""

    def margin(index: Array, counts: Array) -> Array:
        return sweep.margin(criterion, rows[index], counts)

    if sweep.is_monotone(criterion):
        samples = Samples.on_grid(margin, np.tile([float(first), last], (len(rows), 1)))
    else:
        turns = sweep.turns(first, last)
        edges = np.unique([first, last, *np.floor(turns), *np.ceil(turns)]).astype(int)
        of_all_rows = sweep.scan(criterion, 1)
        scan = replace(of_all_rows, parts=lambda index, counts: of_all_rows.parts(rows[index], counts))
        samples = scan.samples(len(rows), *whole_cells(edges))
    return positive_intervals(margin, samples, whole=True)


def _are_settled(sweep: Sweep, criteria: Sequence[LookCriterion], rows: Array, count: int, met: Array) -> Array:
    """Whether each row has at `count` the verdict of the highest counts. `met` is (criteria, rows), at that count."""
    settled = np.empty(met.shape, bool)
    for index, criterion in enumerate(criteria):
        if criterion.direction:
            settled[index] = met[index] == (criterion.direction > 0)
        elif isinstance(criterion, ForecastCriterion):
            settled[index] = False
        else:
            settled[index] = sweep.is_settled(criterion, rows, np.full(len(rows), float(count)), 1)
    # One criterion that has failed for good is enough.
    return np.asarray(settled.all(0) | (settled & ~met).any(0))


def _search_further(
    sweep: Sweep, criteria: Sequence[PosteriorCriterion], rows: Array, first: int, last: int
) -> tuple[Array, Array]:
    """The intervals (rows, intervals, 2) of counts from `first` to `last` that meet all, and which rows then settle."""
    lower, upper = reduce(intersect, (_met_between(sweep, criterion, rows, first, last) for criterion in criteria))
    at_last = np.full(len(rows), float(last))
    met = np.array([sweep.margin(criterion, rows, at_last) > 0 for criterion in criteria])
    intervals = np.clip(np.stack([lower, upper], -1), first, last + 1).astype(int)
    return intervals, _are_settled(sweep, criteria, rows, last, met)


def _extend(stretches: Stretches, intervals: Array) -> None:
    """Adds higher counts, as intervals that hold their lower end and not their upper."""
    for lower, upper in sorted(intervals.tolist()):
        if lower >= upper:
            continue
        if stretches and stretches[-1][1] == lower - 1:
            stretches[-1] = (stretches[-1][0], upper - 1)
        else:
            stretches.append((lower, upper - 1))


def follow_beyond(
    sweep: Sweep, criteria: Sequence[LookCriterion], table: list[Stretches], last_summed: int, met: Array
) -> tuple[int, bool]:
    """Carries each row's stretches on, in place, beyond the last count that is summed.

    `met` is (criteria, rows), at that count. Returns how far the stretches are known, and whether they hold for ever.
    """
    unsettled = np.arange(len(table))
    if sweep.is_ordered or sweep.control is not None:
        unsettled = unsettled[~_are_settled(sweep, criteria, unsettled, last_summed, met)]
    examined = np.full(len(table), last_summed)
    last = last_summed
    searchable = [criterion for criterion in criteria if not isinstance(criterion, ForecastCriterion)]
    for factor in _FURTHER:
        # A prediction is known only for the counts that are summed.
        if not len(unsettled) or len(searchable) < len(criteria):
            break
        try:
            found, settled = _search_further(sweep, searchable, unsettled, last + 1, factor * last_summed)
        except AccuracyError:
            # Far enough out, an integral can lose its accuracy. What was found until then still holds.
            break
        for row, intervals in zip(unsettled, found, strict=True):
            _extend(table[row], intervals)
        last = factor * last_summed
        examined[unsettled] = last
        unsettled = unsettled[~settled]

    for stretches, end in zip(table, examined, strict=True):
        if stretches and stretches[-1][1] == end:
            stretches[-1] = (stretches[-1][0], None)
    if sweep.is_ordered:
        return last, not len(unsettled)
    # Without an order, no row is known beyond the counts that were examined.
    return int(examined.min()), False


def settled_truth(trial: Trial, look: Look, highest: float) -> float:
    """A truth below `highest` from which on every likely count has the verdict of the highest counts, or else inf.

    For one group whose counts have no bound, it spares a design prior with a long tail the sum over all that tail.
    """
    group = trial.arms[0].sampling.groups[0]
    likelihood = group.likelihood
    sizes = look.sizes[0]
    is_endless = not (likelihood.is_normal or likelihood.outcomes.is_bounded) and sizes[group.size]
    sweep = Sweep(trial, sizes)
    if has_control(trial) or not is_endless or not sweep.is_ordered:
        return np.inf

    beyond_bounds = np.float64(_SETTLING_FACTOR * max(bounds_of(trial, look), default=0))
    mean = max(evaluate(likelihood.outcomes.mean, {**sizes, X: beyond_bounds}), np.float64(_SETTLING_COUNT))
    truth = float(evaluate(likelihood.estimate, {**sizes, group.outcome: mean}))
    if truth >= highest:
        return np.inf
    counts = GroupCounts(group, sizes, (truth, truth), None, trial.analysis.at)
    (is_likely,) = counts.is_likely(np.array([truth]), _UNLIKELY)
    least = counts.counts[is_likely][:1]
    for criterion in look.success:
        if isinstance(criterion, ForecastCriterion) or not sweep.is_settled(criterion, np.zeros(1, np.intp), least, 1):
            return np.inf
    return truth
