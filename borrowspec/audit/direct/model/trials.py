"""One analysis by direct integration: its arms, and the events and criteria that it asks about."""

from collections.abc import Sequence
from functools import cached_property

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
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.priors.densities import span_of_scale
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.expressions.symbols import X
from borrowspec.spec.plan import Analysis, DeclaredCriterion, Event, Scenario

_WORKING_SCALE = np.sinh(np.linspace(-15, 15, 3001))
"""Where a derived quantity is looked at, to see whether it rises or falls."""
_TOKEN_EXCESS = 1e-12
_TOO_NEAR = 1.5
"""Within this multiple of a model's stated accuracy, either side of a threshold may be reported."""


class DirectTrial:
    """An analysis at the values of its constants. With `protective`, each arm keeps only its protective components."""

    def __init__(self, analysis: Analysis, reader: GraphReader, protective: bool = False) -> None:
        self.analysis, self.reader, self.protective = analysis, reader, protective
        self.effort = reader.effort
        self.constants = constants_of(analysis)
        self.level = self.value(analysis.level)
        self.accuracy = ADJUSTED_ACCURACY if analysis.arms[0].sampling.covariates else 0.0
        """Of a probability, if the model states a lower one than usual."""

    @cached_property
    def arms(self) -> list[DirectArm]:
        return [DirectArm(arm, self.constants, self.reader, self.protective) for arm in self.analysis.arms]

    def with_constants(self, **values: float) -> "DirectTrial":
        return DirectTrial(self.analysis.with_constants(values), self.reader)

    def value(self, expression: sp.Expr) -> float:
        """Of an expression in the constants."""
        return float(value_of(expression, self.constants))

    def data(self, scenario: Scenario) -> list[Values]:
        """Each arm's, in numbers."""
        data: list[Values] = []
        for stated in scenario.data:
            data.append({symbol: value_of(expression, self.constants) for symbol, expression in stated.items()})
        return [DataWithPatients(data[0], scenario.patients)] if scenario.patients else data

    def combined(self, posteriors: Sequence[DirectPosterior]) -> TabulatedDistribution:
        """The distribution of the parameter that is decided on, from that of each arm."""
        contrast = self.analysis.parameter.contrast
        if len(posteriors) == 1 or contrast is None:
            return posteriors[0].whole
        return TabulatedContrast(posteriors[0].whole, posteriors[1].whole, contrast)

    def posterior(self, data: Sequence[Values]) -> TabulatedDistribution:
        return self.combined([arm.posterior(given) for arm, given in zip(self.arms, data, strict=True)])

    def derived(self, name: str) -> ArrayFunction:
        """A derived quantity, as a function of the parameter's values."""
        return lambda x: value_of(self.analysis.derived[name].formula, {**self.constants, X: x})

    def derived_at(self, name: str) -> PointFunction:
        """The same at points, whose logs keep their digits where the value has rounded to 0 or 1."""
        return value_function(self.analysis.derived[name].formula, self.constants)

    def log_size(self, name: str) -> PointFunction:
        """The log of a derived quantity's absolute value, also at points where that leaves the floats."""
        return log_size_function(self.analysis.derived[name].formula, self.constants)

    def direction(self, criterion: DeclaredCriterion) -> int:
        """1 if a higher parameter can only help to meet it, -1 if it can only harm, and otherwise 0."""
        event = criterion.event
        if event.lower is not None and event.upper is not None:
            return 0
        sign = 1 if (event.upper is None) == (">" in criterion.comparison) else -1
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

    def probability(self, event: Event, distribution: TabulatedDistribution) -> float:
        below_lower, below_upper = 0.0, 1.0
        if event.lower is not None:
            below_lower = self._below(distribution, event.quantity, self.value(event.lower), not event.closed[0])
        if event.upper is not None:
            below_upper = self._below(distribution, event.quantity, self.value(event.upper), event.closed[1])
        if np.isnan(below_upper - below_lower):
            raise Unchecked(BREAKDOWN)
        return below_upper - below_lower

    def excess(self, criterion: DeclaredCriterion, distribution: TabulatedDistribution) -> float:
        """By how much the probability passes the threshold. It is positive where the criterion is met."""
        gap = self.probability(criterion.event, distribution) - self.value(criterion.threshold)
        return gap if ">" in criterion.comparison else -gap

    def untied(self, criterion: DeclaredCriterion, excess: float) -> float:
        """The excess; or at a tie, a token amount with the sign that the comparison gives to equality."""
        if abs(excess) < _TOO_NEAR * self.accuracy:
            raise Unchecked("a probability is too near its threshold for the audit's grid to decide")
        threshold = self.value(criterion.threshold)
        tie = min(self.effort(3e-8, 1e-9), 1e-3 * threshold, 1e-3 * (1 - threshold))
        if abs(excess) > tie:
            return excess
        return _TOKEN_EXCESS if "=" in criterion.comparison else -_TOKEN_EXCESS

    def holds(self, criteria: Sequence[DeclaredCriterion], distribution: TabulatedDistribution) -> bool:
        """Whether all are met. One that clearly fails decides, even if another is too near to call."""
        excesses = [(self.excess(criterion, distribution), criterion) for criterion in criteria]
        worst_first = sorted(excesses, key=lambda pair: pair[0])
        return all(self.untied(criterion, excess) > 0 for excess, criterion in worst_first)
