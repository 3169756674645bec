"""The part of the graph that proportional hazards add: a baseline in intervals, or a partial likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sympy as sp

from borrowspec.expressions.symbols import X
from borrowspec.graph.nodes import Marginal, Node, Observed, Product
from borrowspec.likelihoods.groups import Group
from borrowspec.spec.planned_arms import Patients
from borrowspec.spec.tree import UNBOUNDED, Bounds

if TYPE_CHECKING:
    from borrowspec.graph.model import ArmGraph


def log_hazard_ratios(patients: Patients, coefficients: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """Each patient's, against a control whose covariates are all 0. X is the treatment's effect."""
    ratios = []
    for treated, *covariates in zip(patients.treated, *patients.covariates, strict=True):
        terms = (symbol * value for symbol, value in zip(coefficients, covariates, strict=True))
        ratios.append(sp.Add(treated * X, *terms))
    return ratios


@dataclass(frozen=True)
class Partial(Node):
    """Cox's partial likelihood of the effect, with Efron's rule for ties. It is no density of the data."""

    patients: Patients
    coefficients: tuple[sp.Symbol, ...] = ()

    def definition(self, x: sp.Expr) -> sp.Expr:
        ratios = [sp.exp(log.xreplace({X: x})) for log in log_hazard_ratios(self.patients, self.coefficients)]
        rows = list(zip(self.patients.times, self.patients.outcomes, ratios, strict=True))
        factors = []
        for now in sorted({time for time, event, _ in rows if event}):
            at_risk = sp.Add(*(ratio for time, _, ratio in rows if time >= now))
            tied = [ratio for time, event, ratio in rows if event and time == now]
            for earlier, ratio in enumerate(tied):
                factors.append(ratio / (at_risk - sp.Rational(earlier, len(tied)) * sp.Add(*tied)))
        return sp.Mul(*factors)

    @property
    def support(self) -> Bounds:
        return UNBOUNDED

    @property
    def formulas(self) -> tuple[sp.Expr, ...]:
        return self.coefficients


def time_within(time: sp.Expr | float, start: sp.Expr, end: sp.Expr) -> sp.Expr:
    """How much of a patient's time at risk is spent in an interval."""
    return sp.Max(sp.Min(time, end) - start, 0)


@dataclass(frozen=True, eq=False)
class IntervalGraph:
    """An interval of time with a constant baseline. It holds an event at its end, and not one at its start."""

    start: sp.Expr
    end: sp.Expr
    """Infinite for the last."""
    hazard: sp.Symbol
    """The control's."""
    prior: "ArmGraph"
    """Of that hazard, as the parameter X of an arm without data. It holds the hyperparameters that are its alone."""
    groups: tuple[Group, Group]
    """The treatment's and the control's totals in the interval."""

    def _patient(self, time: float, event: int, log_ratio: sp.Expr) -> Observed:
        likelihood = self.groups[0].likelihood
        is_inside = sp.And(time <= self.end, sp.true if self.start == 0 else time > self.start)
        data = {
            likelihood.outcome: sp.Piecewise((event, is_inside), (0, True)),
            likelihood.size: time_within(time, self.start, self.end),
        }
        return Observed(likelihood, data, self.hazard * sp.exp(log_ratio))

    def likelihood(self, patients: Patients | None, coefficients: Sequence[sp.Symbol]) -> Node:
        """Of the effect X and any coefficients, with the hazard integrated out. Coefficients need the `patients`."""
        if patients is None or not coefficients:
            terms = [Observed(group.likelihood, group.symbols, group.parameter) for group in self.groups]
        else:
            rows = zip(patients.times, patients.outcomes, log_hazard_ratios(patients, coefficients), strict=True)
            terms = [self._patient(*row) for row in rows]
        return Marginal(self.hazard, self.prior.marginal_prior(), Product(tuple(terms)))


@dataclass(frozen=True, eq=False)
class BaselineGraph:
    """The intervals are independent, given the effect, any coefficients and the hyperparameters of the whole arm."""

    intervals: tuple[IntervalGraph, ...]
    """Empty for the partial likelihood, which leaves the baseline out."""

    def likelihood(self, patients: Patients | None, coefficients: Sequence[sp.Symbol]) -> Node:
        """Of the effect X and any coefficients."""
        if self.intervals:
            return Product(tuple(interval.likelihood(patients, coefficients) for interval in self.intervals))
        assert patients is not None, "a partial likelihood needs every patient's time"
        return Partial(patients, tuple(coefficients))
