"""A baseline hazard at given values of the constants: from survival data to the likelihood of the effect."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.distributions.families import a, b
from borrowspec.errors import ImpossibleDataError, Problem
from borrowspec.expressions.arrays import Array, Values, flat
from borrowspec.expressions.compiler import evaluate
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.priors import Evaluator
from borrowspec.inference.regression.joint import JointDensity
from borrowspec.inference.regression.likelihood import WithPatients
from borrowspec.inference.survival.adjusted import CoxJoint, PiecewiseJoint
from borrowspec.inference.survival.partial import PartialLikelihood
from borrowspec.inference.survival.piecewise import IntervalTotals, PiecewiseLikelihood
from borrowspec.inference.survival.risk import RiskSets, interval_totals
from borrowspec.spec.planned_arms import Patients


class WithRiskSets(dict[sp.Symbol, Any]):
    """A batch of data for a partial likelihood: the totals by arm, with the risk sets of the same trials."""

    def __init__(self, totals: Values, risk_sets: RiskSets) -> None:
        super().__init__(totals)
        self.risk_sets = risk_sets


def _columns(patients: Patients) -> tuple[Array, Array, Array]:
    return np.array(patients.times), np.array(patients.outcomes), np.array(patients.treated)


class BaselineModel:
    """The cuts as numbers, and the prior of each interval's hazard. Under a partial likelihood it has neither."""

    def __init__(
        self, reduced: ReducedArm, values: Values, size: int, evaluator: Evaluator, like: "BaselineModel | None" = None
    ) -> None:
        """`like` is the same baseline at other values, whose integrals are used wherever they still hold."""
        baseline = reduced.arm.sampling.baseline
        assert baseline is not None
        self.declared, self.reduced = baseline, reduced
        self.values, self.size, self.evaluator, self.like = values, size, evaluator, like
        self.cuts = np.array([evaluate(cut, values) for cut in baseline.cuts], float)
        self._priors: dict[ReducedArm, ArmPrior] = {}

    def given(self, data: Values, size: int) -> "BaselineModel":
        """With the hyperparameters that its intervals share at their values in a batch of `data`."""
        shared = {symbol: data[symbol] for symbol in self.reduced.shared}
        return BaselineModel(self.reduced, {**self.values, **shared}, size, self.evaluator, self) if shared else self

    def _prior(self, hazard: ReducedArm) -> ArmPrior:
        if hazard not in self._priors:
            if hazard.shared_in_prior:
                self._priors[hazard] = ArmPrior(hazard, self.values, self.size, self.evaluator)
            else:
                like = self.like._prior(hazard) if self.like else None
                self._priors[hazard] = ArmPrior(hazard, self.values, 1, self.evaluator, like)
        return self._priors[hazard]

    @property
    def priors(self) -> list[ArmPrior]:
        """For each interval. Any hyperparameter that they share must be `given`."""
        return [self._prior(hazard) for hazard in self.reduced.hazards]

    def totals_of(self, times: Array, events: Array, treated: Array) -> dict[sp.Symbol, Any]:
        """Each arm's events and exposure, in all and in each interval. The patients are on the arrays' last axis."""
        data: dict[sp.Symbol, Any] = {}
        for arm, in_arm in enumerate((treated > 0, treated == 0)):
            counts, exposures = interval_totals(times * in_arm, events * in_arm, self.cuts)
            whole = self.declared.regression.groups[arm]
            data |= {whole.outcome: counts.sum(-1), whole.size: exposures.sum(-1)}
            for index, groups in enumerate(self.declared.groups):
                data |= {groups[arm].outcome: counts[..., index][()], groups[arm].size: exposures[..., index][()]}
        return data

    def data_of(self, times: Array, events: Array, treated: Array) -> Values:
        """The data of a batch of trials without covariates, from arrays that broadcast to (trials, patients)."""
        totals = self.totals_of(times, events, treated)
        return totals if self.reduced.hazards else WithRiskSets(totals, RiskSets.of(times, events, treated))

    def completed(self, data: Values) -> Values:
        """Data from a table of patients, with their totals in this baseline's intervals."""
        if not isinstance(data, WithPatients):
            return data
        totals = self.totals_of(*_columns(data.patients))
        for whole in self.declared.regression.groups:
            # The table's own totals were added up exactly.
            del totals[whole.outcome], totals[whole.size]
        return WithPatients({**data, **totals}, data.patients)

    def _by_interval(self, data: Values, size: int) -> IntervalTotals:
        columns = []
        for groups in zip(*self.declared.groups, strict=True):
            columns.append(np.round([flat(data[group.outcome], (size,)) for group in groups]))
            columns.append(np.array([flat(data[group.size], (size,)) for group in groups]))
        return IntervalTotals(*columns)

    def _require_proper(self, totals: IntervalTotals) -> None:
        """Refuses data that leave the posterior of a hazard with an improper prior improper."""
        exposures = totals.treatment_exposure + totals.control_exposure
        for index, prior in enumerate(self.priors):
            if not prior.is_improper:
                continue
            density = prior.cases()[0].density
            assert isinstance(density, FamilyDensity)
            lacking = {"event": density.parameters[a] + totals.events, "exposure": density.parameters[b] + exposures}
            for what, updated in lacking.items():
                if not np.all(updated[index] > 0):
                    data = f"data with no {what} in interval {index + 1}"
                    message = f"this prior is improper, and {data} leave the posterior improper too; use a proper prior"
                    raise ImpossibleDataError([Problem(prior.reduced.arm.prior.at, message)])

    def log_likelihood(self, data: Values, size: int) -> LogLikelihood:
        """Of the effect, for a batch of data and without regard to any covariates."""
        if self.priors:
            totals = self._by_interval(data, size)
            self._require_proper(totals)
            return PiecewiseLikelihood(self.priors, totals)
        if isinstance(data, WithPatients):
            return PartialLikelihood(RiskSets.of(*_columns(data.patients)), size)
        assert isinstance(data, WithRiskSets), "a partial likelihood needs more than totals"
        return PartialLikelihood(data.risk_sets, size)

    def joint(self, patients: Patients, priors: Sequence[Density]) -> JointDensity:
        """The regression on covariates whose coefficients have these priors."""
        if self.priors:
            return PiecewiseJoint(patients, priors, self.cuts, self.priors)
        return CoxJoint(patients, priors)
