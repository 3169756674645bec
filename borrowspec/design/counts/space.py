"""The outcomes of a look whose groups have counts. Every answer is a sum over a table with an axis for each group."""

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from math import prod

import numpy as np

from borrowspec.design.counts.boundary import Stretches, bounds_of, follow_beyond, stretches_of
from borrowspec.design.counts.forecast import predictive_probability
from borrowspec.design.counts.group import GroupCounts
from borrowspec.design.counts.posteriors import CountPosteriors
from borrowspec.design.counts.statistics import statistic_table
from borrowspec.design.counts.verdicts import verdicts
from borrowspec.design.space import OutcomePosteriors, OutcomeSpace, combined_errors, error_scale, mean_on
from borrowspec.design.truths import TruthRange, Truths, trial_groups, truths_at
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.symbols import datum_name
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.criteria import Criterion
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
_TRUTHS_AT_ONCE, _COLUMNS_AT_ONCE = 100, 512
_TIE = 1e-13
"""How near a truth, relative to its size, an interval's end counts as on it."""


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


def _interval_ends(level: float, posterior: OutcomePosteriors) -> Array:
    return np.stack(posterior.interval(level))


class CountSpace(OutcomeSpace):
    """One arm, two arms, or a regression's two groups. With `seen`, each arm's data so far, the counts start there.

    An outcome without a posterior meets no criterion, and is left out of the means of every other quantity.
    """

    def __init__(self, trial: Trial, look: Look, ranges: Sequence[TruthRange], seen: Sequence[Values] | None) -> None:
        super().__init__(trial, look)
        self.groups = []
        for (arm, group), truths in zip(trial_groups(trial), _widened(trial, look, ranges), strict=True):
            so_far = seen[arm] if seen else None
            self.groups.append(GroupCounts(group, look.sizes[arm], truths, so_far, trial.analysis.at))
        if prod(map(len, self.groups)) > MAX_PAIRS:
            message = f"the arms have too many pairs of outcomes to sum over: the limit is {MAX_PAIRS:,}"
            raise refusal(trial.analysis.at, f"{message}; use a normal likelihood")
        self.posteriors = CountPosteriors(trial, look, self.groups)
        self._verdicts: dict[Criterion, Array] = {}

    def _verdicts_on(self, criterion: Criterion) -> Array:
        """A table may be large, so only those of the look's own criteria are kept."""
        if criterion in self._verdicts:
            return self._verdicts[criterion]
        met = verdicts(self.posteriors, criterion)
        if criterion in self.look.success + self.look.futility:
            self._verdicts[criterion] = met
        return met

    def met(self, criteria: Sequence[Criterion]) -> Array:
        """The table of whether each outcome meets all the criteria."""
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
            given_first = np.zeros((len(masses), len(matrix)))
            for column in range(used[0], used[-1] + 1, _COLUMNS_AT_ONCE):
                columns = slice(column, min(column + _COLUMNS_AT_ONCE, used[-1] + 1))
                given_first += masses[:, columns] @ matrix[:, columns].T.astype(float)
            chosen = (start <= kinds) & (kinds < start + _TRUTHS_AT_ONCE)
            result[chosen] = self.groups[0].averages(given_first, kinds[chosen] - start, truths.groups[0][chosen])
        return result

    def probability(self, criteria: Sequence[Criterion], truths: Truths) -> Array:
        return self.average(self.met(criteria), truths)

    def forecast(self, criteria: Sequence[Criterion], interim: Sequence[ArmPosterior]) -> float:
        return predictive_probability(self.posteriors, self.met(criteria), interim)

    def largest_jump(self, truths: Truths) -> float:
        return float(self.groups[0].masses(truths.groups[0]).max())

    def _analysable(self, truths: Truths) -> Array:
        """The probability of an outcome that has a posterior."""
        if not self.trial.arms[0].sampling.is_approximate:
            return np.ones(len(truths))
        return self.average(self.posteriors.analysable, truths)

    def unanalysable(self, truths: Truths) -> Array:
        return 1 - self._analysable(truths)

    def _follow_beyond(self, criteria: Sequence[Criterion], table: list[Stretches]) -> tuple[int, bool]:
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

    def boundary(self, criteria: Sequence[Criterion]) -> CountBoundary:
        first, *others = self.groups
        columns = self.met(criteria).reshape(len(first), -1).T
        table = [stretches_of(column, int(first.counts[0])) for column in columns]
        examined, complete = self._follow_beyond(criteria, table)
        boundary = partial(
            CountBoundary, outcome=datum_name(first.likelihood.outcome), examined_up_to=examined, complete=complete
        )
        if not others:
            return boundary(intervals=tuple(table[0]))
        (control,) = others
        rows = zip(control.counts.astype(int).tolist(), table, strict=True)
        return boundary(by_control=tuple(BoundaryRow(count, tuple(stretches)) for count, stretches in rows))

    def _likely(self, truths: Truths) -> Array:
        """The table of the outcomes with a posterior that any of the truths can give."""
        tail = _UNSEEN / (2 * len(self.groups))
        likely = np.zeros(self.posteriors.shape, bool)
        for start in range(0, len(truths), _TRUTHS_AT_ONCE):
            batch = truths[start : start + _TRUTHS_AT_ONCE]
            first, *others = (
                group.is_likely(values, tail) for group, values in zip(self.groups, batch.groups, strict=True)
            )
            # For each outcome, how many of the truths make all its counts likely.
            tally = first.T.astype(np.float32) @ _products(others, len(batch)).astype(np.float32)
            likely |= tally.reshape(likely.shape) > 0
        return np.asarray(likely & self.posteriors.analysable)

    def _mean_if_analysable(self, table: Array, truths: Truths) -> Array:
        return np.asarray(self.average(table, truths) / self._analysable(truths))

    def mean_of(self, statistic: Statistic, truths: Truths) -> Array:
        if len(self.groups) > 1:
            return self._mean_if_analysable(statistic_table(self.posteriors, statistic, self._likely(truths)), truths)
        values = self.posteriors.table(statistic, self.posteriors.analysable)
        return self.groups[0].moments_around(np.zeros(len(truths)), values, truths.groups[0])[0]

    def error_moments(self, truths: Truths) -> tuple[Array, Array]:
        if self.trial.arms[0].sampling.regression:
            means = self.posteriors.table(OutcomePosteriors.mean, self._likely(truths))
            mean = self._mean_if_analysable(means, truths)
            square = self._mean_if_analysable(means**2, truths)
            return mean - truths.value, square - 2 * mean * truths.value + truths.value**2
        # Independent arms have each their own error, so no table over their pairs is needed.
        scale = error_scale(self.trial)
        if len(self.groups) > 1:
            estimates = [mean_on(scale, arm.density) for arm in self.posteriors.of_arms]
        else:
            estimates = [self.posteriors.table(OutcomePosteriors.mean, self.posteriors.analysable)]
        arms = zip(self.groups, estimates, truths.groups, strict=True)
        return combined_errors(
            [group.moments_around(to_working(scale, true), means, true) for group, means, true in arms]
        )

    def coverage(self, level: float, truths: Truths) -> Array:
        if len(self.groups) > 1:
            return np.asarray(super().coverage(level, truths) / self._analysable(truths))
        coverage = self._coverage_by_intervals(level, truths.value)
        # An interval's end that rounds to 0 or 1 has not reached it, so those truths are judged by their tails.
        at_an_end = ~np.isfinite(to_working(self.trial.scale, truths.value))
        coverage[at_an_end] = super().coverage(level, truths[at_an_end])
        return coverage

    def _coverage_by_intervals(self, level: float, truths: Array) -> Array:
        """One group has few enough outcomes to give each its interval, which then serves all the truths."""
        (group,) = self.groups
        lower, upper = self.posteriors.answers(partial(_interval_ends, level), (np.arange(len(group)),))
        has_no_interval = np.isnan(lower) | np.isnan(upper)
        coverage = np.zeros(len(truths))
        for chunk in group.chunks(len(truths)):
            values = truths[chunk, None]
            slack = _TIE * np.abs(values)
            covers = np.where(has_no_interval, np.nan, (lower <= values + slack) & (values - slack <= upper))
            masses = group.masses(truths[chunk])
            coverage[chunk] = np.where(masses > 0, masses * covers, 0).sum(1)
        return coverage
