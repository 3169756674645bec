"""A design's metrics at each truth, as sums over the outcomes of the trial."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from borrowspec.audit.direct.design.chances import MOST_OUTCOMES, TOO_MANY_TO_ANALYSE, DirectDesign
from borrowspec.audit.direct.design.outcomes import NEGLIGIBLE, EstimateAxis, TrueValues, lattice_error
from borrowspec.audit.direct.design.sequences import DirectSequence, LastOutcomes
from borrowspec.audit.direct.design.verdicts import IntervalReaches, Outcome
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.integration.tables import moments_of
from borrowspec.audit.direct.model.looks import amounts_in, planned_sizes
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart, relative
from borrowspec.audit.direct.results.summaries import may_diverge

_WORK_OF_TERM = 20
"""In evaluations of a density, for one term of a sum."""
_LEAST_ANALYSABLE = 1e-4
"""If the outcomes that have a posterior are rarer, a mean over them rests on those that a sum leaves out."""

Statistics = Callable[[DirectDesign, Array], Array]
"""From an analysis and some of its outcomes, one to a row, to a row of numbers for each outcome."""


def _analysable(last: LastOutcomes) -> tuple[Array, Array]:
    """The likely outcomes that have a posterior, one to a row, and their probabilities."""
    analyses = last.design.analyses
    analyses.trial.effort.spend(_WORK_OF_TERM * last.masses.size)
    kept = np.nonzero(np.abs(last.masses) > NEGLIGIBLE)
    outcomes = np.column_stack([values[positions] for values, positions in zip(last.values, kept, strict=True)])
    masses = last.masses[kept]
    if not analyses.is_approximate:
        return outcomes, masses
    has_posterior = np.array([analyses.has_posterior(tuple(outcome)) for outcome in outcomes], bool)
    return outcomes[has_posterior], masses[has_posterior]


def _one_by_one(function: Callable[[DirectDesign, Outcome], float], design: DirectDesign, outcomes: Array) -> Array:
    if len(outcomes) > MOST_OUTCOMES:
        raise Unchecked(TOO_MANY_TO_ANALYSE)
    return np.array([function(design, tuple(outcome)) for outcome in outcomes.tolist()])


class DirectMetrics:
    """The operating characteristics of one design."""

    def __init__(self, sequence: DirectSequence) -> None:
        self._sequence = sequence
        self._trial = sequence.trial
        self._estimate = cache(self._posterior_mean)
        self._estimate_of_arm = cache(self._mean_of_arm)
        self._width = cache(self._interval_width)

    def _posterior_mean(self, design: DirectDesign, outcome: Outcome) -> float:
        """For a model of one arm. Raises Absent if there is none."""
        self._trial.effort.spend()
        posterior = design.analyses.posterior(outcome)
        may_diverge(posterior, 1)
        return posterior.moments[0]

    def _mean_of_arm(self, design: DirectDesign, position: int, outcome: float) -> float:
        """The posterior mean of one of two arms, on the scale on which they are compared."""
        scale = self._sequence.scales.common
        assert scale
        self._trial.effort.spend()
        return moments_of(*design.analyses.fit(position, (outcome,)).whole.on_scale(scale, 0))[0]

    def _posterior_means(self, design: DirectDesign, outcomes: Array) -> Array:
        """For a ratio, those of its log."""
        if len(self._trial.arms) == 1:
            return _one_by_one(self._estimate, design, outcomes)
        by_arm = []
        for position, column in enumerate(outcomes.T):
            distinct, places = np.unique(column, return_inverse=True)
            means = [self._estimate_of_arm(design, position, outcome) for outcome in distinct.tolist()]
            by_arm.append(np.array(means)[places])
        return by_arm[0] - by_arm[1]

    def _interval_width(self, design: DirectDesign, outcome: Outcome) -> float:
        posterior = design.analyses.posterior(outcome)
        level, effort = self._trial.level, self._trial.effort
        return posterior.quantile((1 + level) / 2, effort) - posterior.quantile((1 - level) / 2, effort)

    def _sums(self, statistics: Statistics, truths: Sequence[TrueValues]) -> tuple[Array, Array, float]:
        """Over the outcomes that end a trial and have a posterior: each statistic's sum, its error, and their mass.

        A corner in a statistic makes that error larger than the gap between the audit's two grids may show.
        """
        sums, errors, mass = np.zeros(1), np.zeros(1), 0.0
        for last in self._sequence.last_outcomes(truths):
            outcomes, masses = _analysable(last)
            if not len(masses):
                continue
            terms = masses * statistics(last.design, outcomes).reshape(len(masses), -1).T
            sums = sums + terms.sum(1)
            mass += masses.sum()
            for axis, values in zip(last.design.axes, outcomes.T, strict=True):
                # The shares of a look's region alternate about its edge, which this gauge would take for an error.
                if isinstance(axis, EstimateAxis) and not self._sequence.looks:
                    errors = errors + [lattice_error(of_statistic, values) for of_statistic in terms]
        if mass < _LEAST_ANALYSABLE:
            raise Unchecked("almost no outcome has a posterior under this truth")
        return sums, np.broadcast_to(errors, sums.shape), mass

    def _bias_and_mse(self, value: float, truths: Sequence[TrueValues]) -> tuple[RecomputedNumber, RecomputedNumber]:
        target = self._sequence.scales.shift(value)

        def error_and_square(design: DirectDesign, outcomes: Array) -> Array:
            return (self._posterior_means(design, outcomes)[:, None] - target) ** np.array([1, 2])

        sums, errors, mass = self._sums(error_and_square, truths)
        (bias, mse), (bias_error, mse_error) = sums / mass, errors / mass
        return RecomputedNumber(bias, np.sqrt(mse) + 1e-9, bias_error), RecomputedNumber(mse, mse + 1e-18, mse_error)

    def _mean_width(self, truths: Sequence[TrueValues]) -> RecomputedNumber:
        (total,), (error,), mass = self._sums(partial(_one_by_one, self._width), truths)
        return RecomputedNumber(total / mass, total / mass, error / mass)

    def _coverage(self, value: float, truths: Sequence[TrueValues]) -> RecomputedNumber:
        """Among the outcomes that have a posterior."""
        both_ends = [IntervalReaches(value, upper=False), IntervalReaches(value, upper=True)]
        covered = self._sequence.chance_at_end(both_ends, truths)
        if not self._sequence.final.analyses.is_approximate:
            return covered
        _, _, analysable = self._sums(lambda _, outcomes: np.ones(len(outcomes)), truths)
        return RecomputedNumber(covered.value / analysable, 1, covered.error / analysable)

    def _of_looks(self, truths: Sequence[TrueValues]) -> RecomputedPart:
        """The metrics that a design with looks has a route of its own to."""

        def endings() -> list[RecomputedPart]:
            tally = self._sequence.tally(truths)
            columns = {"success": tally.success, "futility": tally.futility}
            columns |= {f"{reason}_so_far": np.cumsum(chances) for reason, chances in columns.items()}
            analyses = range(len(tally.success))
            return [{key: tally.number(chances[number]) for key, chances in columns.items()} for number in analyses]

        return {
            "success_ignoring_futility": partial(self._sequence.success_ignoring_futility, truths),
            "expected_size": lambda: relative(self._sequence.tally(truths).expected_size),
            "looks": endings,
        }

    def point(self, truth: dict[str, float]) -> RecomputedPart:
        """One entry of `points`. Each metric is computed when it is asked for, and is null at an impossible truth."""
        value = truth[self._trial.analysis.parameter.name]
        truths = self._sequence.truths(truth) or []
        go = cache(partial(self._sequence.success, truths))
        stop = cache(partial(self._sequence.futility, truths))
        bias_and_mse = cache(partial(self._bias_and_mse, value, truths))
        metrics: RecomputedPart = {
            "success": go,
            "success_ignoring_futility": go,
            "expected_size": relative(sum(amounts_in(self._trial, planned_sizes(self._trial)))),
            "go": go,
            "stop": stop,
            "consider": lambda: RecomputedNumber(1 - go().value - stop().value, 1, go().error + stop().error),
            "bias": lambda: bias_and_mse()[0],
            "mse": lambda: bias_and_mse()[1],
            "coverage": partial(self._coverage, value, truths),
            "width": partial(self._mean_width, truths),
        }
        if self._sequence.looks:
            metrics |= self._of_looks(truths)
        if not truths:
            metrics = dict.fromkeys(metrics) | {"looks": [None] * (len(self._trial.analysis.looks) + 1)}
        return {"truth": {key: RecomputedNumber(given, abs(given) + 1e-6) for key, given in truth.items()}} | metrics
