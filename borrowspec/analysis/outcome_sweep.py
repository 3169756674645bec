"""The outcomes that one arm might plausibly have, at its planned size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import expit, logit

from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY, on_scale
from borrowspec.expressions.symbols import ESTIMATE, EVENTS, SE, N, V
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arms import ArmModel, ArmPrior
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.quadrature.adaptive import NodeHints
from borrowspec.quadrature.transforms import to_natural

REACH = 4.0
"""How far the outcomes go from history, in rough predictive standard deviations."""
_STEPS, _WHOLE_STEPS = np.array([1, 2, 2.5, 5, 10]), np.array([1, 2, 3, 4, 5, 10])


def with_role(derived: ReducedArm, role: str) -> list[int]:
    return [i for i, component in enumerate(derived.components) if component.role == role]


def standard_error(arm: ArmModel, data: Values) -> float:
    """On the working scale. For counts it is the normal approximation, with a half added to each cell."""
    if arm.sampling.key != "logistic":
        return float(evaluate(arm.sampling.likelihood.width, data))
    each = [evaluate(BINOMIAL.width, {symbol: data[own] for symbol, own in cells.items()}) for cells in CELLS.values()]
    return float(np.hypot(*each))


def round_step(least: float, whole: bool) -> float:
    """The first round number that is at least `least`."""
    steps = (_WHOLE_STEPS if whole else _STEPS) * 10 ** np.floor(np.log10(max(least, 1) if whole else least))
    return float(next(step for step in steps if step >= least * (1 - 1e-9)))


@dataclass(frozen=True, eq=False)
class OutcomeSweep:
    """Under `logistic` they are the treatment arm's, with the control arm's held fixed. Real data never move them."""

    trial: Trial
    index: int

    @property
    def arm(self) -> ArmModel:
        return self.trial.arms[self.index]

    @property
    def is_logistic(self) -> bool:
        return self.arm.sampling.key == "logistic"

    @property
    def symbol(self) -> sp.Symbol:
        return CELLS["treatment"][EVENTS] if self.is_logistic else self.arm.sampling.likelihood.outcome

    @cached_property
    def size(self) -> float:
        """The planned patients or exposure; for a normal likelihood, the standard error."""
        return float(self.arm.planned[CELLS["treatment"][N] if self.is_logistic else self.arm.sampling.likelihood.size])

    @property
    def is_empty(self) -> bool:
        if self.is_logistic:
            return any(self.arm.planned[cells[N]] < 2 for cells in CELLS.values())
        return self.size == (np.inf if self.symbol == ESTIMATE else 0)

    @cached_property
    def _scenarios(self) -> list[Values]:
        scenarios = self.trial.analysis.scenarios
        return [self.trial.data(scenarios[name])[self.index] for name in scenarios if name != "observed"]

    @cached_property
    def control_events(self) -> float:
        """At the first scenario's control rate, or else at the centre of the intercept's prior."""
        events, n = CELLS["control"].values()
        rates = [data[events] / data[n] for data in self._scenarios if data[n]]
        rate = rates[0] if rates else expit(self.arm.intercept.hints.centre[0]) if self.arm.derived.intercept else 0.5
        return float(np.clip(np.round(rate * self.arm.planned[n]), 1, self.arm.planned[n] - 1))

    def data(self, outcome: Any) -> Values:
        fixed = {CELLS["control"][EVENTS]: np.float64(self.control_events)} if self.is_logistic else {}
        return {**self.arm.planned, **fixed, self.symbol: np.asarray(outcome, float)[()]}

    @cached_property
    def prior(self) -> ArmPrior:
        """One that depends on the data is taken at the first scenario's, or at some that are unremarkable."""
        fallback = 0.0 if self.symbol == ESTIMATE else self.size // 2
        return self.arm.prior or self.arm.posterior([*self._scenarios, self.data(fallback)][0]).prior

    @cached_property
    def history(self) -> NodeHints:
        """Of the historical components, or of the whole prior if none is."""
        return self.prior.component(
            with_role(self.arm.derived, "historical") or range(len(self.prior.components))
        ).hints

    def expected(self, z: float) -> float:
        """The mean outcome when the parameter is z, on its working scale."""
        if self.is_logistic:
            return float(self.size * expit(z + logit(self.control_events / self.arm.planned[CELLS["control"][N]])))
        return z if self.symbol == ESTIMATE else float(self.size * to_natural(self.arm.scale, z))

    def nearest(self, outcome: Any) -> Any:
        """The outcome that can occur. Under `logistic` it has no empty cell, which the approximation refuses."""
        if self.symbol == ESTIMATE:
            return outcome
        margin = int(self.is_logistic)
        return np.clip(np.round(outcome), margin, 1e9 if self.arm.sampling.key == "poisson" else self.size - margin)

    @cached_property
    def centre(self) -> float:
        """The outcome that history predicts."""
        return self.expected(float(self.history.centre[0]))

    @cached_property
    def spread(self) -> float:
        """Roughly the predictive standard deviation of the outcome under history."""
        width = float(self.history.width[0])
        if self.symbol == ESTIMATE:
            return float(np.hypot(width, self.arm.planned[SE]))
        likelihood, z = self.arm.sampling.likelihood, self.history.centre[0]
        if self.is_logistic:
            likelihood, z = BINOMIAL, logit(self.centre / self.size)
            width = np.hypot(width, standard_error(self.arm, self.data(self.nearest(self.centre))) / np.sqrt(2))
        variance = self.size * evaluate(on_scale(likelihood.information, likelihood.scale), {V: z})
        return float(max(np.sqrt(variance + (variance * min(width, 2)) ** 2), 1))

    def rounded(self, outcome: float) -> float:
        """To a possible outcome, with no more digits than matter."""
        digits = 1 - int(np.floor(np.log10(self.spread))) if self.symbol == ESTIMATE else 0
        return round(float(self.nearest(outcome)), digits) + 0.0

    @property
    def agreement(self) -> float:
        return self.rounded(self.centre)

    @cached_property
    def no_effect(self) -> float | None:
        """The outcome that no effect leads one to expect. With two arms, it does not show in either alone."""
        if len(self.trial.arms) == 2 or (value := self.trial.analysis.parameter.null_value) is None:
            return None
        null = self.trial.value(value)
        return float(self.nearest(self.expected(null) if self.arm.scale == IDENTITY else self.size * null))

    def grid(self, most: int) -> tuple[Array, float]:
        """At most about that many round, evenly spaced outcomes, and their step.

        They reach out to no effect, unless it lies so far off that few of them would be left near history.
        """
        reach, whole = REACH * self.spread, self.symbol != ESTIMATE
        low, high = self.centre - reach, self.centre + reach
        if self.no_effect is not None and abs(self.no_effect - self.centre) < 2 * reach:
            low, high = min(low, self.no_effect), max(high, self.no_effect)
        if self.arm.sampling.key in ("binomial", "logistic") and self.size < most:
            low, high = 0, self.size
        low, high = self.nearest(low), self.nearest(high)
        step = round_step((high - low) / (most - 1), whole)
        values = step * np.arange(np.floor(low / step + 1e-9), np.ceil(high / step - 1e-9) + 1)
        values = np.array([float(f"{value:.14g}") + 0.0 for value in values])
        possible = values[values == self.nearest(values)]
        return (possible if len(possible) else np.array([low])), step
