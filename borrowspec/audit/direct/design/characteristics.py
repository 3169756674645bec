"""A design's metrics at each truth, as sums over the outcomes of the trial."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product

import numpy as np

from borrowspec.audit.direct.design.chances import MOST_OUTCOMES, TOO_MANY_TO_ANALYSE, DirectDesign
from borrowspec.audit.direct.design.outcomes import NEGLIGIBLE, EstimateAxis, TrueValues, lattice_error
from borrowspec.audit.direct.design.verdicts import IntervalReaches, Outcome
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.contrasts import TabulatedContrast
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart
from borrowspec.audit.direct.results.summaries import may_diverge

_WORK_OF_TERM = 20
"""In evaluations of a density, for one term of a sum."""
_LEAST_ANALYSABLE = 1e-4
"""If the outcomes that have a posterior are rarer, a mean over them rests on those that a sum leaves out."""


class DirectMetrics:
    """The operating characteristics of one design."""

    def __init__(self, design: DirectDesign) -> None:
        self._design = design
        self._trial = design.trial
        self._estimate = cache(self._posterior_mean)
        self._width = cache(self._interval_width)

    def _posterior_mean(self, outcome: Outcome) -> float:
        """For a ratio, that of its log. Raises Absent if there is none."""
        self._trial.effort.spend()
        posterior = self._design.analyses.posterior(outcome)
        if isinstance(posterior, TabulatedContrast):
            return posterior.moments_on_scale()[0]
        may_diverge(posterior, 1)
        return posterior.moments[0]

    def _interval_width(self, outcome: Outcome) -> float:
        posterior = self._design.analyses.posterior(outcome)
        level, effort = self._trial.level, self._trial.effort
        return posterior.quantile((1 + level) / 2, effort) - posterior.quantile((1 - level) / 2, effort)

    def _outcomes(self, truths: Sequence[TrueValues]) -> tuple[Array, Array]:
        """The likely outcomes that have a posterior, one to a row, and their probabilities."""
        likely = [axis.under(truth) for axis, truth in zip(self._design.axes, truths, strict=True)]
        count = int(np.prod([len(group.values) for group in likely]))
        if count > MOST_OUTCOMES:
            raise Unchecked(TOO_MANY_TO_ANALYSE)
        self._trial.effort.spend(_WORK_OF_TERM * count)
        masses = np.prod(np.meshgrid(*(group.masses for group in likely), indexing="ij"), 0).ravel()
        outcomes = np.array(list(product(*(group.values for group in likely))))
        kept = masses > NEGLIGIBLE
        if self._design.analyses.is_approximate:
            kept[kept] = [self._design.analyses.has_posterior(tuple(outcome)) for outcome in outcomes[kept]]
        if masses[kept].sum() < _LEAST_ANALYSABLE:
            raise Unchecked("almost no outcome has a posterior under this truth")
        return outcomes[kept], masses[kept]

    def _mean(self, function: Callable[[Outcome], float], truths: Sequence[TrueValues]) -> tuple[float, float]:
        """The mean of a function over the outcomes that have a posterior, and its error.

        A corner in the function makes that error larger than the gap between the audit's two grids may show.
        """
        outcomes, masses = self._outcomes(truths)
        terms = masses / masses.sum() * [function(tuple(outcome)) for outcome in outcomes.tolist()]
        error = 0.0
        for axis, values in zip(self._design.axes, outcomes.T, strict=True):
            if isinstance(axis, EstimateAxis):
                error += lattice_error(terms, values)
        return float(terms.sum()), error

    def _bias_and_mse(self, value: float, truths: Sequence[TrueValues]) -> tuple[RecomputedNumber, RecomputedNumber]:
        target = self._design.scales.shift(value)
        bias, bias_error = self._mean(lambda outcome: self._estimate(outcome) - target, truths)
        mse, mse_error = self._mean(lambda outcome: (self._estimate(outcome) - target) ** 2, truths)
        return RecomputedNumber(bias, np.sqrt(mse) + 1e-9, bias_error), RecomputedNumber(mse, mse + 1e-18, mse_error)

    def _mean_width(self, truths: Sequence[TrueValues]) -> RecomputedNumber:
        width, error = self._mean(self._width, truths)
        return RecomputedNumber(width, width, error)

    def _coverage(self, value: float, truths: Sequence[TrueValues]) -> RecomputedNumber:
        """Among the outcomes that have a posterior."""
        both_ends = [IntervalReaches(value, upper=False), IntervalReaches(value, upper=True)]
        covered = self._design.chance(both_ends, truths)
        if not self._design.analyses.is_approximate:
            return covered
        analysable = self._outcomes(truths)[1].sum()
        return RecomputedNumber(covered.value / analysable, 1, covered.error / analysable)

    def _stop(self, truths: Sequence[TrueValues]) -> RecomputedNumber:
        """The probability of futility without success."""
        analysis = self._trial.analysis
        futile = self._design.chance(analysis.futility, truths)
        both = self._design.chance([*analysis.futility, *analysis.success], truths)
        return RecomputedNumber(futile.value - both.value, 1, futile.error + both.error)

    def point(self, truth: dict[str, float]) -> RecomputedPart:
        """One entry of `points`. Each metric is computed when it is asked for, and is null at an impossible truth."""
        value = truth[self._trial.analysis.parameter.name]
        truths = self._design.truths(truth) or []
        go = cache(partial(self._design.success, truths))
        stop = cache(partial(self._stop, truths))
        bias_and_mse = cache(partial(self._bias_and_mse, value, truths))
        metrics: RecomputedPart = {
            "success": go,
            "go": go,
            "stop": stop,
            "consider": lambda: RecomputedNumber(1 - go().value - stop().value, 1, go().error + stop().error),
            "bias": lambda: bias_and_mse()[0],
            "mse": lambda: bias_and_mse()[1],
            "coverage": partial(self._coverage, value, truths),
            "width": partial(self._mean_width, truths),
        }
        if not truths:
            metrics = dict.fromkeys(metrics)
        return {"truth": {key: RecomputedNumber(given, abs(given) + 1e-6) for key, given in truth.items()}} | metrics
