"""The outcomes of a look whose groups have counts. Every answer is a sum over a table with an axis for each group."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial, reduce
from math import prod

import numpy as np

from borrowspec.design.counts.boundary import Stretches, bounds_of, follow_beyond, stretches_of
from borrowspec.design.counts.forecast import predictive_probability, predictive_table
from borrowspec.design.counts.group import GroupCounts
from borrowspec.design.counts.posteriors import CountPosteriors
from borrowspec.design.counts.statistics import PairSummaries
from borrowspec.design.counts.verdicts import verdicts
from borrowspec.design.space import (
    OutcomePosteriors,
    OutcomeSpace,
    Outlook,
    combined_errors,
    covering_criteria,
    error_scale,
    interval_ends,
    likely_truths,
    mean_on,
)
from borrowspec.design.stages import error_sums
from borrowspec.design.truths import TruthRange, Truths, trial_groups, truths_at
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.symbols import datum_name
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.criteria import ForecastCriterion, LookCriterion
from borrowspec.inference.looks import Look
from borrowspec.inference.trial import Trial
from borrowspec.metrics import Statistic
from borrowspec.quadrature.transforms import to_working
from borrowspec.results.design import BoundaryRow, CountBoundary
from borrowspec.search.sweeps import Sweep

MAX_PAIRS = 60_000_000
_BEYOND_BOUNDS, _BEYOND_CONTROLS = 1.5, 1.3
"""The first group's counts are summed at least as far as this multiple of a criterion's bound, or of the control."""
_UNSEEN = 1e-10
"""The total probability, under any one truth, of the outcomes that a costly average may leave out."""
_NEGLIGIBLE = 1e-16
_TRUTHS_AT_ONCE, _CELLS_AT_ONCE, _LEAST_ROWS = 100, 60_000, 64
_EVERY_TRIAL = np.array(True)
_TIE = 1e-13
"""How near a truth, relative to its size, an interval's end counts as on it."""
_DOUBT = 1e-5
"""An interpolated end that is so near a truth, relative to its interval's width, does not settle whether it covers."""
_MANY_VERDICTS = 3_000_000
"""Past so many pairs of counts times true values, their intervals are quicker to find than their verdicts."""


def _widened(trial: Trial, look: Look, ranges: Sequence[TruthRange]) -> list[TruthRange]:
    """For each group, the truths whose counts are summed. The first group's go on to about the boundary."""
    (low, high), *others = ranges
    bounds = np.array(bounds_of(trial, look))
    if others:
        highest_control = others[0][1]
        at_boundary = truths_at(trial, bounds, np.full(len(bounds), _BEYOND_CONTROLS * highest_control)).groups[0]
    else:
        at_boundary = _BEYOND_BOUNDS * bounds
    return [(low, float(at_boundary[np.isfinite(at_boundary)].max(initial=high))), *others]


def _products(by_group: Iterable[Array], truths: int) -> Array:
    """From an array (truths, counts) for each of some groups, to their product for each combination of the counts."""
    products = np.ones((truths, 1))
    for values in by_group:
        products = (products[:, :, None] * values[:, None]).reshape(truths, -1)
    return products


def _row_sums(table: Array, masses: Array) -> Array:
    """As (truths, rows), from masses (truths, columns). In a few rows of verdicts, most columns are constant."""
    if table.dtype != bool:
        return np.asarray(masses @ table.T)
    is_full = table.all(0)
    mixed = np.flatnonzero(table.any(0) & ~is_full)
    return np.asarray((masses @ is_full.astype(float))[:, None] + masses[:, mixed] @ table[:, mixed].T.astype(float))


class CountSpace(OutcomeSpace):
    """One arm, two arms, or a regression's two groups. With `seen`, each arm's data so far, the counts start there.

    An outcome without a posterior meets no criterion, so at a look the trial goes on.
    """

    def __init__(
        self,
        trial: Trial,
        look: Look,
        ranges: Sequence[TruthRange],
        seen: Sequence[Values] | None,
        outlook: Outlook | None = None,
    ) -> None:
        super().__init__(trial, look, outlook)
        self.ranges = ranges
        self.groups = []
        for (arm, group), truths in zip(trial_groups(trial), _widened(trial, look, ranges), strict=True):
            so_far = seen[arm] if seen else None
            self.groups.append(GroupCounts(group, look.sizes[arm], truths, so_far, trial.analysis.at))
        if prod(map(len, self.groups)) > MAX_PAIRS:
            message = f"the arms have too many pairs of outcomes to sum over: the limit is {MAX_PAIRS:,}"
            raise refusal(trial.analysis.at, f"{message}; use a normal likelihood")
        self.posteriors = CountPosteriors(trial, look, self.groups)
        self._verdicts: dict[LookCriterion, Array] = {}
        self._last_summaries: PairSummaries | None = None

    @cached_property
    def _predictive_success(self) -> Array:
        """The table of the probability, predicted from each outcome, that the final analysis succeeds."""
        assert self.outlook is not None
        final = self.outlook()
        assert isinstance(final, CountSpace)
        return predictive_table(self.posteriors, final.posteriors, final.met(final.look.success))

    def predicted_truths(self) -> list[TruthRange]:
        ranges = list(self.ranges)
        for index, (arm, group) in enumerate(trial_groups(self.trial)):
            if not group.likelihood.outcomes.is_bounded:
                counts = self.groups[index].counts
                data = {**self.look.sizes[arm], group.outcome: counts}
                ranges[index] = likely_truths(group, self.trial.arms[arm].posterior(data, len(counts)))
        return ranges

    def _verdicts_on(self, criterion: LookCriterion) -> Array:
        """A table may be large, so only those of the look's own criteria are kept."""
        if criterion in self._verdicts:
            return self._verdicts[criterion]
        if isinstance(criterion, ForecastCriterion):
            met = criterion.met(self._predictive_success)
        else:
            met = verdicts(self.posteriors, criterion)
        if criterion in self.look.success + self.look.futility:
            self._verdicts[criterion] = met
        return met

    def met(self, criteria: Sequence[LookCriterion]) -> Array:
        """The table of whether each outcome meets all the criteria. None meets an empty list."""
        if not criteria:
            return np.zeros(self.posteriors.shape, bool)
        return reduce(np.logical_and, map(self._verdicts_on, criteria))

    def average(self, table: Array, truths: Truths) -> Array:
        """The mean of a table over the outcomes.

        All groups but the first are summed out by a matrix product, once for the truths that agree on them.
        """
        keys = np.zeros(len(truths), np.intp)
        if len(self.groups) == 1:
            return self.groups[0].averages(table[None], keys, truths.groups[0])
        for values in truths.groups[1:]:
            keys = keys * len(truths) + np.unique(values, return_inverse=True)[1]
        _, representatives, kinds = np.unique(keys, return_index=True, return_inverse=True)
        matrix = table.reshape(len(table), -1)
        result = np.zeros(len(truths))
        for start in range(0, len(representatives), _TRUTHS_AT_ONCE):
            batch = truths[representatives[start : start + _TRUTHS_AT_ONCE]]
            masses = _products(map(GroupCounts.masses, self.groups[1:], batch.groups[1:]), len(batch))
            used = np.flatnonzero(masses.max(0) > _NEGLIGIBLE)
            columns = slice(used[0], used[-1] + 1)
            given_first = np.empty((len(masses), len(matrix)))
            step = max(_LEAST_ROWS, _CELLS_AT_ONCE // matrix.shape[1])
            for row in range(0, len(matrix), step):
                rows = slice(row, row + step)
                given_first[:, rows] = _row_sums(matrix[rows, columns], masses[:, columns])
            chosen = (start <= kinds) & (kinds < start + _TRUTHS_AT_ONCE)
            result[chosen] = self.groups[0].averages(given_first, kinds[chosen] - start, truths.groups[0][chosen])
        return result

    def probability(self, criteria: Sequence[LookCriterion], truths: Truths) -> Array:
        return self.average(self.met(criteria), truths)

    def forecast(self, criteria: Sequence[LookCriterion], interim: Sequence[ArmPosterior]) -> float:
        return predictive_probability(self.posteriors, self.met(criteria), interim)

    def largest_jump(self, truths: Truths) -> float:
        return float(self.groups[0].masses(truths.groups[0]).max())

    def unanalysable(self, truths: Truths) -> Array:
        if not self.trial.arms[0].sampling.is_approximate:
            return np.zeros(len(truths))
        return self.average(~self.posteriors.analysable, truths)

    def _follow_beyond(self, criteria: Sequence[LookCriterion], table: list[Stretches]) -> tuple[int, bool]:
        """Carries on the stretches of an endless first group. Returns how far they are known, and if that is all."""
        first = self.groups[0]
        last = int(first.counts[-1])
        if not first.is_endless:
            return last, True
        if self.trial.arms[0].sampling.regression:
            # A sweep varies the outcome of an arm that has no other.
            return last, False
        control = self.posteriors.of_arms[1].density if len(self.groups) > 1 else None
        at_last = np.array([self.met([criterion])[-1:].ravel() for criterion in criteria])
        return follow_beyond(Sweep(self.trial, self.look.sizes[0], control), criteria, table, last, at_last)

    def _stretches(self, chosen: Array) -> list[Stretches]:
        """For each count of any control, the first group's counts that are True in a table."""
        first = self.groups[0]
        return stretches_of(chosen.reshape(len(first), -1).T, int(first.counts[0]))

    def boundary(self, criteria: Sequence[LookCriterion]) -> CountBoundary:
        table = self._stretches(self.met(criteria))
        return self._as_boundary(table, *self._follow_beyond(criteria, table))

    def listed(self, chosen: Array) -> CountBoundary:
        """The outcomes that are True in a table, which says nothing of higher counts."""
        first = self.groups[0]
        return self._as_boundary(self._stretches(chosen), int(first.counts[-1]), not first.is_endless)

    def _as_boundary(self, table: list[Stretches], examined: int, complete: bool) -> CountBoundary:
        first, *others = self.groups
        boundary = partial(
            CountBoundary, outcome=datum_name(first.likelihood.outcome), examined_up_to=examined, complete=complete
        )
        if not others:
            return boundary(intervals=tuple(table[0]))
        (control,) = others
        rows = zip(control.counts.astype(int).tolist(), table, strict=True)
        return boundary(by_control=tuple(BoundaryRow(count, tuple(stretches)) for count, stretches in rows))

    def _likely(self, truths: Truths) -> Array:
        """The table of two groups' outcomes with a posterior that any of the truths can give."""
        tail = _UNSEEN / (2 * len(self.groups))
        likely = np.zeros(self.posteriors.shape, bool)
        for start in range(0, len(truths), _TRUTHS_AT_ONCE):
            batch = truths[start : start + _TRUTHS_AT_ONCE]
            first, second = (
                group.is_likely(values, tail) for group, values in zip(self.groups, batch.groups, strict=True)
            )
            # For each outcome, how many of the truths make all its counts likely.
            rows = np.flatnonzero(first.any(0))
            likely[rows] |= first[:, rows].T.astype(np.float32) @ second.astype(np.float32) > 0
        return np.asarray(likely & self.posteriors.analysable)

    def _summaries(self, truths: Truths, wanted: Array) -> PairSummaries:
        """After the likely outcomes of two groups that are `wanted`. The next metric will ask about the same."""
        cells = np.divmod(np.flatnonzero(self._likely(truths) & wanted), self.posteriors.shape[1])
        if self._last_summaries is None or not np.array_equal(cells, self._last_summaries.cells):
            self._last_summaries = PairSummaries(self.posteriors, cells)
        return self._last_summaries

    def _table_of(self, summaries: PairSummaries, values: Array, weights: Array = _EVERY_TRIAL) -> Array:
        """The table of a value for each of some outcomes, times its weight, with zeros elsewhere."""
        table = np.zeros(self.posteriors.shape)
        table[summaries.cells] = values * np.broadcast_to(weights, table.shape)[summaries.cells]
        return table

    def mean_of(self, statistic: Statistic, truths: Truths, weights: Array = _EVERY_TRIAL) -> Array:
        """`weights` is a table of the share of the trials with each outcome that count."""
        if len(self.groups) > 1:
            summaries = self._summaries(truths, weights > 0)
            return self.average(self._table_of(summaries, statistic(summaries), weights), truths)
        wanted = self.posteriors.within_reach(truths.groups[0]) & (weights > 0)
        values = weights * self.posteriors.table(statistic, wanted)
        return self.groups[0].moments_around(np.zeros(len(truths)), values, truths.groups[0])[0]

    def _estimates_of_arms(self, truths: Truths) -> list[Array]:
        """Each arm's posterior mean on the error scale, after each of its counts that the truths can give."""
        if len(self.groups) == 1:
            return [self.posteriors.table(OutcomePosteriors.mean, self.posteriors.within_reach(truths.groups[0]))]
        arms = zip(self.posteriors.of_arms, self.groups, strict=True)
        return [np.broadcast_to(mean_on(error_scale(self.trial), arm.density), len(group)) for arm, group in arms]

    def estimates(self, truths: Truths, wanted: Array) -> Array:
        """The table of the parameter's posterior mean on the error scale, right where it is `wanted` and likely."""
        if self.trial.arms[0].sampling.regression:
            summaries = self._summaries(truths, wanted)
            return self._table_of(summaries, summaries.mean())
        return reduce(np.subtract.outer, self._estimates_of_arms(truths))

    def error_moments(self, truths: Truths) -> tuple[Array, Array]:
        if self.trial.arms[0].sampling.regression:
            means = self.estimates(truths, _EVERY_TRIAL)
            first, second = self.average(means, truths), self.average(means**2, truths)
            bias, mse = error_sums(1 - self.unanalysable(truths), first, second, truths.value)
            return bias, mse
        # Independent arms have each their own error, so no table over their pairs is needed.
        scale = error_scale(self.trial)
        arms = zip(self.groups, self._estimates_of_arms(truths), truths.groups, strict=True)
        return combined_errors(
            [group.moments_around(to_working(scale, true), means, true) for group, means, true in arms]
        )

    def coverage(self, level: float, truths: Truths, weights: Array = _EVERY_TRIAL) -> Array:
        """`weights` are as for `mean_of`."""
        coverage = np.zeros(len(truths))
        by_tails = np.ones(len(truths), bool)
        if len(self.groups) == 1:
            coverage = self._coverage_by_intervals(level, truths.value, weights)
            # An interval's end that rounds to 0 or 1 has not reached it, so those truths are judged by their tails.
            by_tails = ~np.isfinite(to_working(self.trial.scale, truths.value))
        values = np.unique(truths.value[by_tails])
        is_costly = self.trial.arms[0].sampling.regression or prod(self.posteriors.shape) * len(values) > _MANY_VERDICTS
        summaries = self._summaries(truths, weights > 0) if len(self.groups) > 1 and is_costly else None
        for value in values:
            chosen = truths.value == value
            if summaries:
                table = self._table_of(summaries, self._covers(summaries, level, value), weights)
            else:
                table = weights * self.met(covering_criteria(self.trial, level, value))
            coverage[chosen] = self.average(table, truths[chosen])
        return coverage

    def _covers(self, summaries: PairSummaries, level: float, value: float) -> Array:
        """Whether each interval holds a value. Those with an end next to it are judged by their tails."""
        lower, upper = summaries.interval(level)
        margins = np.minimum(value - lower, upper - value)
        covers = margins > 0
        doubtful = ~(np.abs(margins) > _DOUBT * (upper - lower))
        criteria = covering_criteria(self.trial, level, value)
        covers[doubtful] = self.posteriors.answers(
            lambda posterior: np.all([criterion.holds(posterior.density) for criterion in criteria], 0),
            tuple(index[doubtful] for index in summaries.cells),
        )
        return np.asarray(covers)

    def _coverage_by_intervals(self, level: float, truths: Array, weights: Array) -> Array:
        """One group has few enough outcomes to give each its interval, which then serves all the truths."""
        (group,) = self.groups
        weights = weights * self.posteriors.within_reach(truths)
        (counted,) = np.nonzero(weights)
        lower, upper = self.posteriors.answers(partial(interval_ends, level), (counted,))
        has_no_interval = np.isnan(lower) | np.isnan(upper)
        coverage = np.zeros(len(truths))
        for chunk in group.chunks(len(truths)):
            values = truths[chunk, None]
            slack = _TIE * np.abs(values)
            covers = np.where(has_no_interval, np.nan, (lower <= values + slack) & (values - slack <= upper))
            masses = group.masses(truths[chunk])[:, counted] * weights[counted]
            coverage[chunk] = np.where(masses > 0, masses * covers, 0).sum(1)
        return coverage
