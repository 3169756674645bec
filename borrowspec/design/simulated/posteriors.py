"""Verdicts and summaries of many simulated trials: from a table where that suffices, and else as `analyze` would."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from borrowspec.design.counts.posteriors import holds_grids
from borrowspec.design.simulated.quantiles import tabulated_quantiles
from borrowspec.design.simulated.sampler import Sampler, Snapshot
from borrowspec.design.simulated.tables import PosteriorTable
from borrowspec.design.space import error_scale, mean_on
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import Criterion, LookCriterion, MeanCriterion, NoMeanError
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.trial import Posteriors
from borrowspec.progress import steps
from borrowspec.quadrature.tails import PointFunction
from borrowspec.quadrature.transforms import to_natural

_AT_ONCE, _AT_ONCE_ON_GRIDS = 500, 2
"""How many posteriors are worked out in full together: as a rule, and if each holds a grid of hyperparameters.

An arm with a nuisance parameter has a posterior at each of that one's nodes, so such arms lower the first number.
"""
FEW = 20
"""So few trials are quicker to work out in full than to tabulate."""
_SAFETY = 10
"""A trial is in doubt if its tabulated value lies within so many times its error of the threshold."""
_LEAST_ERROR = 1e-7
_CHECKED = 2
"""So many trials, the nearest to a threshold, are always worked out in full, to measure the table's error."""
_SUMMARY_ERROR = 1e-4
"""Of a tabulated summary, relative to its spread. A mean over a million trials has ten times that standard error."""

PosteriorQuestion = Callable[[Posteriors], Array]
"""Its answer has the trials on its last axis."""


def _value_and_verdict(criterion: Criterion | MeanCriterion, posteriors: Posteriors) -> Array:
    """How far the criterion's own number lies above its threshold, in its unit; and whether it is met."""
    if isinstance(criterion, Criterion):
        probability, met = criterion.judged(posteriors.density)
        return np.stack([probability.value - criterion.threshold, met])
    mean = criterion.mean(posteriors.density)
    return np.stack([(mean - criterion.threshold) / criterion.unit, criterion.met(mean)])


class SimulatedPosteriors:
    """The parameter's posterior after each trial of a snapshot. It is a `metrics.PosteriorBatch`."""

    def __init__(self, sampler: Sampler, snapshot: Snapshot) -> None:
        self.sampler, self.snapshot = sampler, snapshot
        self.trial = sampler.trial
        self._quantiles: dict[float, Array] = {}

    @cached_property
    def _table(self) -> PosteriorTable | None:
        return self.sampler.table(self.snapshot) if len(self.snapshot) > FEW else None

    def _posteriors(self, snapshot: Snapshot) -> Posteriors:
        return self.sampler.posteriors(snapshot)

    def _in_full(self, question: PosteriorQuestion, trials: Array) -> Array:
        """The answer for each of these trials, of which there must be some."""
        arms = [arm.reduced for arm in self.sampler.arms]
        at_once = _AT_ONCE // max(2 * sum(bool(arm.shared) for arm in arms), 1)
        if any(map(holds_grids, arms)):
            at_once = _AT_ONCE_ON_GRIDS
        answers = []
        for chosen in steps("Posteriors", np.split(trials, range(at_once, len(trials), at_once))):
            try:
                answer = question(self._posteriors(self.snapshot[chosen]))
            except NoMeanError as error:
                raise error.after("the data of some simulated trial") from None
            answers.append(np.broadcast_to(answer, (*answer.shape[:-1], len(chosen))))
        return np.concatenate(answers, -1)

    def _completed(self, tabulated: Array, question: PosteriorQuestion) -> Array:
        """The tabulated answers, with each NaN among them worked out in full."""
        missing = np.flatnonzero(np.isnan(tabulated))
        if len(missing):
            tabulated[missing] = self._in_full(question, missing)
        return tabulated

    def _tabulated_mean(self, function: PointFunction) -> tuple[Array, Array, float]:
        """Of a function of the working value: each trial's mean, its error, and the spread of the means."""
        assert self._table
        mean, left_out = self._table.mean_of(function)
        low, middle, high = np.nanquantile(mean, [0.16, 0.5, 0.84])
        spread = float(high - low) / 2
        return mean, self._table.error * (np.abs(mean - middle) + spread) + left_out, spread

    def _accurate_mean(self, function: PointFunction) -> Array:
        """The same means; NaN where the table does not give one accurately."""
        if not self._table:
            return np.full(len(self.snapshot), np.nan)
        mean, error, spread = self._tabulated_mean(function)
        allowed = _SUMMARY_ERROR * spread
        # A metric is a mean over the trials, so a few may have a larger error while that of the mean is small.
        is_near = error <= _SAFETY * allowed
        is_accurate = is_near if error[is_near].sum() <= allowed * is_near.sum() else error <= allowed
        return np.where(is_accurate, mean, np.nan)

    def _tabulated_excess(self, criterion: Criterion | MeanCriterion) -> tuple[Array, Array]:
        """The first row of `_value_and_verdict` by the table, and its error."""
        assert self._table
        if isinstance(criterion, Criterion):
            return self._table.probability(criterion.region) - criterion.threshold, self._table.error
        mean, error, _ = self._tabulated_mean(criterion.quantity)
        return (mean - criterion.threshold) / criterion.unit, error / criterion.unit

    def _holds(self, criterion: LookCriterion) -> Array:
        """Each trial's verdict. The doubt is widened until the trials in it bear out the table's errors."""
        assert isinstance(criterion, Criterion | MeanCriterion), "a simulated design refuses a forecast"
        question = partial(_value_and_verdict, criterion)
        if not self._table:
            return np.asarray(self._in_full(question, np.arange(len(self.snapshot)))[1] == 1)
        excess, error = self._tabulated_excess(criterion)
        met = excess > 0 if ">" in criterion.comparison else excess < 0
        distance = np.abs(excess)
        distance[np.argsort(distance)[:_CHECKED]] = 0
        is_settled = np.zeros(len(met), bool)
        unforeseen = _LEAST_ERROR
        while True:
            doubtful = np.flatnonzero(~(distance > _SAFETY * (error + unforeseen)) & ~is_settled)
            if not len(doubtful):
                return np.asarray(met)
            in_full, met[doubtful] = self._in_full(question, doubtful)
            is_settled[doubtful] = True
            beyond_error = np.abs(in_full - excess[doubtful]) - error[doubtful]
            unforeseen = max(unforeseen, float(np.nan_to_num(beyond_error).max()))

    def meets(self, criteria: Sequence[LookCriterion]) -> Array:
        """Whether each trial meets all the criteria. An empty list is never met."""
        if not criteria or not len(self.snapshot):
            return np.zeros(len(self.snapshot), bool)
        return np.asarray(np.all([self._holds(criterion) for criterion in criteria], 0))

    def _natural(self, z: Array) -> Array:
        return np.asarray(to_natural(self.trial.scale, z))

    def _distribution(self, posteriors: Posteriors) -> Distribution:
        return Distribution(posteriors.density, (posteriors.density.size,))

    def estimate(self) -> Array:
        """The posterior mean on the `error_scale`."""
        if not self.trial.analysis.parameter.contrast:
            return self.mean()

        def difference_of_means(posteriors: Posteriors) -> Array:
            treatment, control = (mean_on(error_scale(self.trial), arm.density) for arm in posteriors.arms)
            return np.asarray(treatment - control)

        return self._completed(self._accurate_mean(lambda z: z), difference_of_means)

    def mean(self) -> Array:
        return self._completed(self._accurate_mean(self._natural), lambda posteriors: posteriors.density.moments[0])

    def std(self) -> Array:
        variance = self._accurate_mean(lambda z: self._natural(z) ** 2) - self._accurate_mean(self._natural) ** 2
        return np.sqrt(self._completed(variance, lambda posteriors: posteriors.density.moments[1]))

    @cached_property
    def _working_moments(self) -> tuple[Array, Array]:
        """The tabulated mean and sd on the working scale."""
        assert self._table
        mean = self._table.mean_of(lambda z: z)[0]
        centre = np.nanmedian(mean)
        return mean, np.sqrt(self._table.mean_of(lambda z: (z - centre) ** 2)[0] - (mean - centre) ** 2)

    def ppf(self, q: float) -> Array:
        if q not in self._quantiles:
            tabulated = np.full(len(self.snapshot), np.nan)
            if self._table:
                is_accurate = self._table.error <= _SUMMARY_ERROR * min(q, 1 - q) * _SAFETY
                found = tabulated_quantiles(self._table, q, *self._working_moments)
                tabulated[is_accurate] = self._natural(found[is_accurate])
            self._quantiles[q] = self._completed(tabulated, lambda posteriors: self._distribution(posteriors).ppf(q))
        return self._quantiles[q]

    def interval(self, confidence: float) -> tuple[Array, Array]:
        return self.ppf((1 - confidence) / 2), self.ppf((1 + confidence) / 2)
