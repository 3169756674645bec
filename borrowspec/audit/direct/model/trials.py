"""One analysis by direct integration: its arms, and the events and criteria that it asks about."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import BREAKDOWN, Unchecked
from borrowspec.audit.direct.integration.formulas import (
    PointFunction,
    Values,
    constants_of,
    log_size_function,
    value_function,
    value_of,
)
from borrowspec.audit.direct.integration.solvers import ArrayFunction, root_between, sign_changes
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.contrasts import TabulatedContrast
from borrowspec.audit.direct.model.likelihoods.covariates import ADJUSTED_ACCURACY, DataWithPatients
from borrowspec.audit.direct.model.likelihoods.hazards import totals_by_interval
from borrowspec.audit.direct.model.likelihoods.rows import DataWithRows
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution
from borrowspec.audit.direct.model.nuisance.contrasts import DependentContrast
from borrowspec.audit.direct.model.nuisance.posteriors import JointPosterior, MixedPosterior
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.priors.densities import span_of_scale
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import X
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Scenario
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredMean, Event, LookRule, PosteriorRule

_WORKING_SCALE = np.sinh(np.linspace(-15, 15, 3001))
"""Where a derived quantity is looked at, to see whether it rises or falls."""
_TOKEN_EXCESS = 1e-12
_KEPT_TAILS = 5000
_WORK_OF_PROBABILITY = 1500
"""In evaluations of a density, for each table or pair of tables."""
_TOO_NEAR = 1.5
"""Within this multiple of a model's stated accuracy, either side of a threshold may be reported."""
_MEAN_PER_PROBABILITY = 20
"""A mean, in posterior sds, is judged this many times more loosely than a probability where the model states one."""


class DirectTrial:
    """An analysis at the values of its constants. With `protective`, each arm keeps only its protective components."""

    def __init__(self, analysis: Analysis, reader: GraphReader, protective: bool = False) -> None:
        self.analysis, self.reader, self.protective = analysis, reader, protective
        self.effort = reader.effort
        self.constants = constants_of(analysis)
        self.level = self.value(analysis.level)
        self.accuracy = ADJUSTED_ACCURACY if analysis.arms[0].sampling.covariates else 0.0
        """Of a probability, if the model states a lower one than usual."""
        self._kept_below = lru_cache(_KEPT_TAILS)(self._below_after)
        self.whole_fraction: Callable[[Sequence[Values]], float] | None = None
        """For one of several comparisons: from its own sizes, `look.fraction` of all the arms together."""

    @cached_property
    def arms(self) -> list[DirectArm]:
        return [DirectArm(arm, self.constants, self.reader, self.protective) for arm in self.analysis.arms]

    def with_constants(self, **values: float) -> "DirectTrial":
        """The whole model at other constants. An arm whose prior does not use them keeps the posteriors that it has."""
        varied = DirectTrial(self.analysis.with_constants(values), self.reader)
        varied.keep_from(self)
        return varied

    def keep_from(self, other: "DirectTrial") -> None:
        """Takes over those posteriors that are still right, from the same model at other constants or with history."""
        self._kept_below = other._kept_below
        for before, after in zip(other.arms, self.arms, strict=True):
            is_same = before.graph is after.graph and before.terms == after.terms and not before.hazards
            if is_same and before.constants_in_use == after.constants_in_use:
                after.kept_posterior = before.kept_posterior

    def value(self, expression: sp.Expr) -> float:
        """Of an expression in the constants."""
        return float(value_of(expression, self.constants))

    def data(self, scenario: Scenario) -> list[Values]:
        """Each arm's, in numbers."""
        data: list[Values] = []
        for stated in scenario.data:
            data.append({symbol: value_of(expression, self.constants) for symbol, expression in stated.items()})
        if scenario.rows:
            return [DataWithRows(*pair, self.constants) for pair in zip(data, scenario.rows, strict=True)]
        if not scenario.patients:
            return data
        baseline = self.arms[0].graph.baseline
        totals = totals_by_interval(baseline.intervals, scenario.patients, self.constants) if baseline else {}
        return [DataWithPatients({**data[0], **totals}, scenario.patients)]

    def fits(self, data: Sequence[Values], exact: bool = False) -> list[DirectPosterior]:
        """Each arm's posterior. With `exact`, each term that is a single integral is left to mpmath."""
        if len(self.arms) > 1 and not set(self.arms[0].nuisance).isdisjoint(self.arms[1].nuisance):
            joint = JointPosterior(self.arms, data)
            return [MixedPosterior(joint, 0), MixedPosterior(joint, 1)]
        fits: list[DirectPosterior] = []
        for arm, given in zip(self.arms, data, strict=True):
            if arm.nuisance:
                fits.append(MixedPosterior(JointPosterior([arm], [given]), 0))
            else:
                fits.append(arm.posterior(given, exact))
        return fits

    def combined(self, posteriors: Sequence[DirectPosterior]) -> TabulatedDistribution:
        """The distribution of the parameter that is decided on, from that of each arm."""
        contrast = self.analysis.parameter.contrast
        if len(posteriors) == 1 or contrast is None:
            return posteriors[0].whole
        treatment, control = posteriors
        if (
            isinstance(treatment, MixedPosterior)
            and isinstance(control, MixedPosterior)
            and treatment.joint is control.joint
        ):
            return DependentContrast(treatment, control, contrast)
        return TabulatedContrast(treatment.whole, control.whole, contrast)

    def posterior(self, data: Sequence[Values]) -> TabulatedDistribution:
        return self.combined(self.fits(data))

    def derived(self, name: str) -> ArrayFunction:
        """A derived quantity, as a function of the parameter's values."""
        return lambda x: value_of(self.analysis.derived[name].formula, {**self.constants, X: x})

    def derived_at(self, name: str) -> PointFunction:
        """The same at points, whose logs keep their digits where the value has rounded to 0 or 1."""
        return value_function(self.analysis.derived[name].formula, self.constants)

    def log_size(self, name: str) -> PointFunction:
        """The log of a derived quantity's absolute value, also at points where that leaves the floats."""
        return log_size_function(self.analysis.derived[name].formula, self.constants)

    def direction(self, criterion: LookRule) -> int:
        """1 if a higher parameter can only help to meet it, -1 if it can only harm, and otherwise 0."""
        sign = 1 if ">" in criterion.comparison else -1
        if isinstance(criterion, DeclaredForecast):
            directions = {self.direction(final) for final in self.analysis.success}
            return sign * directions.pop() if len(directions) == 1 else 0
        event = criterion.event
        if event.lower is not None and event.upper is not None:
            return 0
        if event.upper is not None and not isinstance(criterion, DeclaredMean):
            sign = -sign
        if event.quantity not in self.analysis.derived:
            return sign
        values = self.derived(event.quantity)(span_of_scale(self.analysis.scale).at(_WORKING_SCALE).x)
        steps = np.diff(values[np.isfinite(values)])
        return sign * (int(np.all(steps >= 0)) - int(np.all(steps <= 0)))

    def _below(self, distribution: TabulatedDistribution, quantity: str, value: float, closed: bool) -> float:
        """The probability that the parameter, or a monotone function of it, is below a value; or at it, if `closed`."""
        if quantity not in self.analysis.derived:
            return distribution.below(value, closed)
        function = self.derived(quantity)

        def holds(x: Array) -> Array:
            return function(x) <= value if closed else function(x) < value

        x = np.unique(distribution.nodes(1e-13)[0])
        x = x[np.isfinite(function(x))]
        is_inside = holds(x)
        if is_inside.all() or not is_inside.any():
            return float(is_inside[0])
        before = np.flatnonzero(np.diff(is_inside))[0]
        low, high = x[before : before + 2]
        if value in (function(low), function(high)):
            # The function may be flat at the value, and then only the comparison says where the event ends.
            end = float(sign_changes(lambda x: holds(x) - 0.5, low, high, halvings=100))
        else:
            end = root_between(lambda x: function(x) - value, low, high)
        return distribution.below(end, closed) if is_inside[0] else 1 - distribution.below(end, not closed)

    def _between_ends(self, event: Event, below: Callable[[float, bool], float]) -> float:
        """An event's probability, from that of its quantity being below a value, or at it if the second is true."""
        below_lower, below_upper = 0.0, 1.0
        if event.lower is not None:
            below_lower = below(self.value(event.lower), not event.closed[0])
        if event.upper is not None:
            below_upper = below(self.value(event.upper), event.closed[1])
        if np.isnan(below_upper - below_lower):
            raise Unchecked(BREAKDOWN)
        return below_upper - below_lower

    def probability(self, event: Event, distribution: TabulatedDistribution) -> float:
        return self._between_ends(event, partial(self._below, distribution, event.quantity))

    def booked(self, fits: Sequence[DirectPosterior]) -> TabulatedDistribution:
        """`combined`, after the work of one probability is booked."""
        posterior = self.combined(fits)
        self.effort.spend(_WORK_OF_PROBABILITY * posterior.pairs)
        return posterior

    def _below_after(self, fits: tuple[DirectPosterior, ...], value: float, closed: bool) -> float:
        return self.booked(fits).below(value, closed)

    def kept_probability(self, event: Event, fits: Sequence[DirectPosterior]) -> float:
        """That of an event about the parameter itself. The latest are kept, also while a threshold is solved for."""
        return self._between_ends(event, partial(self._kept_below, tuple(fits)))

    def _mean_beyond_bound(self, criterion: DeclaredMean, distribution: TabulatedDistribution) -> float:
        """How far the mean lies above the criterion's bound, in posterior sds."""
        quantity, bound = criterion.event.quantity, self.value(criterion.threshold)
        if quantity in self.analysis.derived:
            mean, variance = distribution.moments_of(self.derived_at(quantity), self.log_size(quantity))
        else:
            mean, variance = distribution.moments
        if np.isnan(mean):
            raise Unchecked(BREAKDOWN)
        unit = np.sqrt(variance)
        if self.analysis.scale != IDENTITY or not np.isfinite(unit):
            # A ratio may have no variance, and its sd on the grid would then make a tie of every mean.
            unit = np.fmin(unit, 1 + abs(bound))
        return float((mean - bound) / (unit or 1.0))

    def probability_excess(self, criterion: LookRule, probability: float) -> float:
        """By how much a probability passes the criterion's threshold. It is positive where the criterion is met."""
        gap = probability - self.value(criterion.threshold)
        return gap if ">" in criterion.comparison else -gap

    def excess(self, criterion: PosteriorRule, distribution: TabulatedDistribution) -> float:
        """By how much the probability or the mean passes the threshold. It is positive where the criterion is met."""
        if isinstance(criterion, DeclaredMean):
            gap = self._mean_beyond_bound(criterion, distribution)
            return gap if ">" in criterion.comparison else -gap
        return self.probability_excess(criterion, self.probability(criterion.event, distribution))

    def tie(self, criterion: LookRule, width: float) -> float:
        """The excess that counts as a tie: `width`, or less for a threshold of probability that is next to 0 or 1."""
        if isinstance(criterion, DeclaredMean):
            return width
        threshold = self.value(criterion.threshold)
        return min(width, 1e-3 * threshold, 1e-3 * (1 - threshold))

    def untied(self, criterion: LookRule, excess: float) -> float:
        """The excess; or at a tie, a token amount with the sign that the comparison gives to equality."""
        doubt = _TOO_NEAR * self.accuracy
        if isinstance(criterion, DeclaredMean):
            doubt *= _MEAN_PER_PROBABILITY
        if abs(excess) < doubt:
            raise Unchecked("a criterion is too near its threshold for the audit's grid to decide")
        if abs(excess) > self.tie(criterion, self.effort(3e-8, 1e-9)):
            return excess
        return _TOKEN_EXCESS if "=" in criterion.comparison else -_TOKEN_EXCESS
