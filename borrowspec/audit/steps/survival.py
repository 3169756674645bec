"""What the letters of proportional hazards stand for: in one interval of the baseline, and at the times of events."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.steps.arithmetic import from_log
from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.derivation.steps.improper import improper_kernel
from borrowspec.graph.derivation.steps.survival import terms
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.survival.adjusted import SurvivalJoint
from borrowspec.inference.survival.piecewise import HazardLikelihood, PiecewiseLikelihood
from borrowspec.inference.survival.risk import interval_of
from borrowspec.spec.planned_arms import Patients


class Survival:
    """The main computation's side of these steps, after one set of data and given any nuisance parameters."""

    def __init__(self, model: ArmModel, posterior: ArmPosterior, patients: Patients | None) -> None:
        assert model.baseline is not None
        self.baseline = model.baseline.given(posterior.data, 1)
        self.posterior, self.patients = posterior, patients
        self._posteriors: dict[int, Density] = {}

    def values(self, interval: int) -> dict[sp.Symbol, Array]:
        """An interval's ends, and each arm's totals in it."""
        ends = [0.0, *self.baseline.cuts, np.inf]
        values = {terms.START: ends[interval], terms.END: ends[interval + 1]}
        groups = self.baseline.declared.groups[interval]
        for group, events, exposure in zip(groups, terms.GROUP_EVENTS, terms.GROUP_EXPOSURES, strict=True):
            values |= {events: self.posterior.data[group.outcome], exposure: self.posterior.data[group.size]}
        return values

    def columns(self, interval: int | None) -> dict[sp.Symbol, Array]:
        """The patients' times and, in an interval, their events there."""
        assert self.patients is not None
        times = np.array(self.patients.times)
        if interval is None:
            return {terms.PATIENT_TIME: times}
        ends_there = interval_of(times, self.baseline.cuts) == interval
        return {terms.PATIENT_TIME: times, terms.PATIENT_EVENT: 1.0 * ends_there * self.patients.outcomes}

    @cached_property
    def event_times(self) -> Mapping[sp.Symbol, Array]:
        """Each distinct time of an event, which the index then stands for, with the number of events there."""
        assert self.patients is not None
        of_events = np.array(self.patients.times)[np.array(self.patients.outcomes, bool)]
        times, counts = np.unique(of_events, return_counts=True)
        return {terms.PERIOD: times, terms.TIES: counts.astype(float)}

    def hazard_prior(self, interval: int) -> Density | sp.Expr:
        """An improper one is its formula, without a constant."""
        prior = self.baseline.priors[interval]
        return improper_kernel(prior.reduced, terms.HAZARD) if prior.is_improper else prior.density

    def hazard_posterior(self, interval: int) -> Density:
        if interval not in self._posteriors:
            whole = self.posterior.log_likelihood
            assert isinstance(whole, PiecewiseLikelihood)
            likelihood = HazardLikelihood(whole, interval, self.posterior.density)
            self._posteriors[interval] = ArmPosterior(whole.priors[interval], likelihood, {}).density
        return self._posteriors[interval]

    @cached_property
    def _joint(self) -> SurvivalJoint:
        """Only its likelihood is asked for, so any prior will do that leaves every coefficient free."""
        assert self.patients is not None
        anywhere = FamilyDensity.member(NORMAL, IDENTITY, 1, np.float64(0), np.float64(1))
        joint = self.baseline.joint(self.patients, [anywhere] * len(self.patients.covariates))
        assert isinstance(joint, SurvivalJoint)
        return joint

    def given_coefficients(self, effect: float, coefficients: list[Array]) -> Points:
        """The likelihood with the baseline left or integrated out, at a batch of values of the coefficients."""
        columns = np.array(np.broadcast_arrays(*coefficients), float)
        logs = self._joint.log_likelihood(effect, columns.reshape(len(columns), -1))
        return from_log(logs.reshape(columns.shape[1:])[()])
