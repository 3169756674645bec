"""One analysis by direct integration: its arms, and the events and criteria that it asks about."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import sympy as sp
from scipy.optimize import bisect, brentq

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import Array, Values, constants_of, log_size_of, value_of
from borrowspec.audit.direct.integration.ranges import LINE, POSITIVE, Points
from borrowspec.audit.direct.model.arms import DirectArm, Fit
from borrowspec.audit.direct.model.mixtures import Contrast, Distribution, Function
from borrowspec.audit.direct.model.pieces import Reader
from borrowspec.audit.direct.model.regression import ADJUSTED_ACCURACY, WithTable
from borrowspec.audit.direct.model.tails import LogFunction, log_absolute
from borrowspec.expressions.symbols import X
from borrowspec.spec.plan import Analysis, DeclaredCriterion, Event, Scenario


class DirectTrial:
    def __init__(self, analysis: Analysis, reader: Reader, protective: bool = False) -> None:
        """With `protective`, an arm that has protective components keeps only those."""
        self.protective = protective
        self.analysis, self.reader, self.effort = analysis, reader, reader.effort
        self.constants = constants_of(analysis)
        self.level = self.value(analysis.level)
        self.accuracy = ADJUSTED_ACCURACY if analysis.arms[0].sampling.covariates else 0.0

    @cached_property
    def arms(self) -> list[DirectArm]:
        return [DirectArm(arm, self.constants, self.reader, self.protective) for arm in self.analysis.arms]

    def with_constants(self, **values: float) -> "DirectTrial":
        return DirectTrial(self.analysis.with_constants(values), self.reader)

    def value(self, expression: sp.Expr) -> float:
        return float(value_of(expression, self.constants))

    def data(self, scenario: Scenario) -> list[Values]:
        data: list[Values] = [
            {symbol: value_of(own, self.constants) for symbol, own in arm.items()} for arm in scenario.data
        ]
        return [WithTable(data[0], scenario.patients)] if scenario.patients else data

    def combined(self, fits: Sequence[Fit]) -> Distribution:
        kind = self.analysis.parameter.contrast
        return fits[0].whole if len(fits) == 1 or kind is None else Contrast(fits[0].whole, fits[1].whole, kind)

    def posterior(self, data: Sequence[Values]) -> Distribution:
        return self.combined([arm.posterior(own) for arm, own in zip(self.arms, data, strict=True)])

    def derived(self, name: str) -> Function:
        return lambda x: value_of(self.analysis.derived[name].formula, {**self.constants, X: x})

    def _at(self, name: str, points: Points) -> Values:
        """What a derived formula is evaluated with. Logs keep their digits where x has rounded to 0 or 1."""
        logs = {("log", X): points.log, ("log", 1 - X): points.log_rest, ("Logit", X): points.log - points.log_rest}
        calls = {
            (type(call).__name__, call.args[0]): call for call in self.analysis.derived[name].formula.atoms(sp.Function)
        }
        return {**self.constants, X: points.x} | {calls[key]: logs[key] for key in calls.keys() & logs.keys()}

    def derived_at(self, name: str) -> Callable[[Points], Array]:
        return lambda points: value_of(self.analysis.derived[name].formula, self._at(name, points))

    def log_size(self, name: str) -> LogFunction:
        """The log of a derived quantity's absolute value, also at points where that leaves the floats."""

        def of(points: Points) -> Array:
            rest = np.where(points.x <= 1, points.log_rest, points.log + np.log1p(-1 / points.x))
            known = {X: log_absolute(points), 1 - X: rest, X - 1: rest}
            return log_size_of(self.analysis.derived[name].formula, self._at(name, points), known)

        return of

    def direction(self, criterion: DeclaredCriterion) -> int:
        """1 if a higher parameter can only help to meet it, -1 if it can only harm, and otherwise 0."""
        event = criterion.event
        if event.lower is not None and event.upper is not None:
            return 0
        sign = 1 if (event.upper is None) == (">" in criterion.comparison) else -1
        if event.quantity not in self.analysis.derived:
            return sign
        contrast = self.analysis.parameter.contrast
        span = {None: self.arms[0].scale, "difference": LINE}.get(contrast, POSITIVE)
        values = self.derived(event.quantity)(span.at(np.sinh(np.linspace(-15, 15, 3001))).x)
        steps = np.diff(values[np.isfinite(values)])
        return sign * (int(np.all(steps >= 0)) - int(np.all(steps <= 0)))

    def _below(self, distribution: Distribution, quantity: str, value: float, closed: bool) -> float:
        if quantity not in self.analysis.derived:
            return distribution.below(value, closed)
        function, x = self.derived(quantity), np.unique(distribution.nodes(1e-13)[0])
        x = x[np.isfinite(function(x))]
        inside = function(x) <= value if closed else function(x) < value
        if inside.all() or not inside.any():
            return float(inside[0])
        i = np.flatnonzero(np.diff(inside))[0]
        if value in function(x[i : i + 2]):
            # The function may be flat at the value, and then only the comparison says where the event ends.
            compare = np.less_equal if closed else np.less
            end = bisect(lambda y: compare(function(y), value) - 0.5, x[i], x[i + 1], xtol=1e-300, disp=False)
        else:
            end = brentq(lambda y: function(y) - value, x[i], x[i + 1], xtol=1e-300, rtol=1e-14, disp=False)
        return distribution.below(end, closed) if inside[0] else 1 - distribution.below(end, not closed)

    def probability(self, event: Event, distribution: Distribution) -> float:
        ends = (event.lower, not event.closed[0], 0.0), (event.upper, event.closed[1], 1.0)
        low, high = (
            absent if end is None else self._below(distribution, event.quantity, self.value(end), closed)
            for end, closed, absent in ends
        )
        if np.isnan(high - low):
            raise Unchecked("the audit's own grid breaks down on it")
        return high - low

    def excess(self, criterion: DeclaredCriterion, distribution: Distribution) -> float:
        """Positive where the criterion is met."""
        gap = self.probability(criterion.event, distribution) - self.value(criterion.threshold)
        return gap if ">" in criterion.comparison else -gap

    def untied(self, criterion: DeclaredCriterion, excess: float) -> float:
        """The excess; or at a tie, a token amount with the sign that the comparison gives to equality."""
        if abs(excess) < 3 * self.accuracy:
            raise Unchecked("a probability is too near its threshold for the audit's grid to decide")
        threshold = self.value(criterion.threshold)
        tie = min(self.effort(3e-8, 1e-9), 1e-3 * threshold, 1e-3 * (1 - threshold))
        if abs(excess) > tie:
            return excess
        return 1e-12 if "=" in criterion.comparison else -1e-12

    def holds(self, criteria: Sequence[DeclaredCriterion], distribution: Distribution) -> bool:
        excesses = [(self.excess(criterion, distribution), criterion) for criterion in criteria]
        clearest_first = sorted(excesses, key=lambda pair: pair[0])
        return all(self.untied(criterion, excess) > 0 for excess, criterion in clearest_first)
