"""The outcomes that one arm might plausibly have, at its planned size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.analysis.roles import with_role
from borrowspec.analysis.samples import standard_error
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import N, X
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.likelihoods import highest_outcome
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import INTERCEPT, Group
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.survival import Timing
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.transforms import to_natural, to_working

REACH = 4.0
"""How far the outcomes go from history, in rough predictive standard deviations."""
_STEPS = np.array([1, 2, 2.5, 5, 10])
_WHOLE_STEPS = np.array([1, 2, 3, 4, 5, 10])
_HIGHEST_COUNT = 1e9
"""For counts that nothing bounds."""
_WIDEST_HISTORY = 2
"""On the working scale. The spread of a count is linearised, which would overstate it for a wider prior."""
_ROUNDING = 1e-9
_TIME_DIGITS = 3


def round_step(least: float, whole: bool) -> float:
    """The first round number that is at least `least`, and with `whole` a whole one."""
    if whole:
        steps = _WHOLE_STEPS * 10 ** np.floor(np.log10(max(least, 1)))
    else:
        steps = _STEPS * 10 ** np.floor(np.log10(least))
    return float(next(step for step in steps if step >= least * (1 - _ROUNDING)))


@dataclass(frozen=True, eq=False)
class OutcomeSweep:
    """In a regression they are the treatment group's, with the control's held fixed. Real data never move them."""

    trial: Trial
    index: int
    """Of the arm."""

    @property
    def arm(self) -> ArmModel:
        return self.trial.arms[self.index]

    @property
    def group(self) -> Group:
        """The one whose outcome varies."""
        return self.arm.sampling.groups[0]

    @property
    def control(self) -> Group | None:
        """In a regression, the group that is held fixed."""
        regression = self.arm.sampling.regression
        return regression.groups[1] if regression else None

    @property
    def likelihood(self) -> Likelihood:
        return self.group.likelihood

    @cached_property
    def sizes(self) -> Values:
        """The arm's planned sizes. Survival times have the time at risk that history leads one to expect."""
        if not self.likelihood.is_survival:
            return self.arm.planned
        # A prior that depends on the data says nothing of the hazard before them.
        hazard = self._historical_parameter if self.arm.prior or self._scenario_data else 0.0
        time_at_risk = self.arm.planned[N] * Timing.of(self.arm.settings).mean_time_at_risk(hazard)
        return {**self.arm.planned, self.group.size: np.float64(f"{time_at_risk:.{_TIME_DIGITS}g}")}

    @property
    def size(self) -> float:
        """The planned patients or exposure; for an estimate, the standard error."""
        return float(self.sizes[self.group.size])

    def _at_planned_size(self, formula: sp.Expr, parameter: Any, group: Group) -> float:
        """A formula of the group's likelihood, in its size and its parameter."""
        return float(evaluate(formula, {**group.data_in(self.sizes), X: np.float64(parameter)}))

    def _count_range(self, group: Group) -> tuple[float, float]:
        """The lowest and the highest count. A regression has no empty cell, which its approximation would refuse."""
        margin = 1 if self.control else 0
        highest = highest_outcome(group.likelihood, group.data_in(self.sizes))
        return margin, highest - margin if np.isfinite(highest) else _HIGHEST_COUNT

    @property
    def is_empty(self) -> bool:
        """Whether the planned size leaves no outcomes to go through."""
        if self.arm.sampling.needs_rows:
            return True
        for group in self.arm.sampling.groups:
            lowest, highest = self._count_range(group)
            if highest < lowest or self.sizes[group.size] == group.likelihood.empty_size:
                return True
        return False

    @cached_property
    def _scenario_data(self) -> list[Values]:
        scenarios = self.trial.analysis.scenarios
        return [self.trial.data(scenarios[name])[self.index] for name in scenarios if name != "observed"]

    def _control_parameter(self, control: Group) -> float:
        """As the first scenario estimates it; or else at the centre of the intercept's prior, or of its scale."""
        for data in self._scenario_data:
            if data[control.size] != control.likelihood.empty_size:
                return float(evaluate(control.likelihood.estimate, control.data_in(data)))
        z = self.arm.intercept.hints.centre[0] if self.arm.reduced.intercept else np.float64(0)
        return float(to_natural(control.likelihood.scale, z))

    @cached_property
    def control_outcome(self) -> float | None:
        """In a regression, the count at which the control group is held."""
        control = self.control
        if control is None:
            return None
        mean = self._at_planned_size(control.likelihood.outcomes.mean, self._control_parameter(control), control)
        return float(np.clip(np.round(mean), *self._count_range(control)))

    def data(self, outcome: Any) -> Values:
        """The arm's data with this outcome, or this array of outcomes."""
        fixed = {self.control.outcome: np.float64(self.control_outcome)} if self.control else {}
        return {**self.sizes, **fixed, self.group.outcome: np.asarray(outcome, float)[()]}

    def standard_error(self, outcome: float) -> float:
        """Of the estimate from this outcome, on the working scale."""
        return standard_error(self.arm.sampling, self.data(outcome))

    @cached_property
    def prior(self) -> ArmPrior:
        """One that depends on the data is taken at the first scenario's, or at some that are unremarkable."""
        if self.arm.prior:
            return self.arm.prior
        if self._scenario_data:
            return self.arm.posterior(self._scenario_data[0]).prior
        outcome = self.arm.planned[self.group.planned_amount] // 2 if self.likelihood.has_count else 0.0
        return self.arm.posterior(self.data(outcome)).prior

    @cached_property
    def history(self) -> NodeHints:
        """The centre and the width of the historical components, or of the whole prior if none is."""
        members = with_role(self.arm.reduced, "historical") or range(len(self.prior.components))
        return self.prior.component(members).hints

    def _group_parameter(self, parameter: float) -> float:
        """The varied group's parameter, given the arm's. Both are on their own scales."""
        if self.control is None:
            return parameter
        scale = self.likelihood.scale
        estimate = evaluate(self.likelihood.estimate, self.control.data_in(self.data(0)))
        predictor = evaluate(self.group.predictor, {X: np.float64(parameter), INTERCEPT: to_working(scale, estimate)})
        return float(to_natural(scale, predictor))

    def expected(self, parameter: float) -> float:
        """The mean outcome at this value of the arm's parameter, on its own scale."""
        return self._at_planned_size(self.likelihood.outcomes.mean, self._group_parameter(parameter), self.group)

    def nearest(self, outcome: Any) -> Any:
        """The nearest outcome that can occur."""
        if self.likelihood.is_normal:
            return outcome
        return np.clip(np.round(outcome), *self._count_range(self.group))

    @property
    def _historical_parameter(self) -> float:
        return float(to_natural(self.arm.scale, self.history.centre[0]))

    @cached_property
    def centre(self) -> float:
        """The outcome that history predicts."""
        return self.expected(self._historical_parameter)

    @cached_property
    def spread(self) -> float:
        """Roughly the predictive standard deviation of the outcome under history."""
        width = float(self.history.width[0])
        if self.likelihood.is_normal:
            return float(np.hypot(width, self.size))
        if self.control:
            # About half of the estimate's variance is that of the control group.
            width = np.hypot(width, self.standard_error(self.nearest(self.centre)) / np.sqrt(2))
        parameter = self._group_parameter(self._historical_parameter)
        variance = self._at_planned_size(self.likelihood.outcomes.variance, parameter, self.group)
        information = self.size * self._at_planned_size(self.likelihood.information, parameter, self.group)
        # The mean count changes by about sqrt(variance * information) for each unit of the working scale.
        inflation = 1 + information * min(width, _WIDEST_HISTORY) ** 2
        return float(max(np.sqrt(variance * inflation), 1))

    def rounded(self, outcome: float) -> float:
        """To a possible outcome, with no more digits than matter."""
        digits = 1 - int(np.floor(np.log10(self.spread))) if self.likelihood.is_normal else 0
        # Adding 0.0 turns -0.0 into 0.0.
        return round(float(self.nearest(outcome)), digits) + 0.0

    @property
    def agreement(self) -> float:
        """The round outcome that agrees with history."""
        return self.rounded(self.centre)

    @cached_property
    def no_effect(self) -> float | None:
        """The outcome that the null value leads one to expect. With two arms, it does not show in either alone."""
        null_value = self.trial.analysis.parameter.null_value
        if len(self.trial.arms) > 1 or null_value is None:
            return None
        return float(self.nearest(self.expected(self.trial.value(null_value))))

    def _span(self, most: int) -> tuple[float, float]:
        """It reaches out to no effect, unless that lies so far off that few outcomes would be left near history."""
        highest = highest_outcome(self.group.likelihood, self.group.data_in(self.sizes))
        if highest < most:
            return self.nearest(0), self.nearest(highest)
        reach = REACH * self.spread
        ends = [self.centre - reach, self.centre + reach]
        if self.no_effect is not None and abs(self.no_effect - self.centre) < 2 * reach:
            ends.append(self.no_effect)
        return self.nearest(min(ends)), self.nearest(max(ends))

    def grid(self, most: int) -> tuple[Array, float]:
        """At most about that many round, evenly spaced outcomes, and their step."""
        low, high = self._span(most)
        step = round_step((high - low) / (most - 1), whole=not self.likelihood.is_normal)
        multiples = np.arange(np.floor(low / step + _ROUNDING), np.ceil(high / step - _ROUNDING) + 1)
        # To 14 digits, 3 * 0.1 is 0.3.
        values = np.array([float(f"{step * multiple:.14g}") + 0.0 for multiple in multiples])
        possible = values[values == self.nearest(values)]
        if not len(possible):
            return np.array([low]), step
        return possible, step
