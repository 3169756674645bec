"""Curves for figures of survival data: observed, fitted, and expected before the trial."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import exprel

from borrowspec.expressions.arrays import Array
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.nuisance.posteriors import at_medians
from borrowspec.inference.regression.likelihood import AdjustedLikelihood
from borrowspec.inference.survival.adjusted import SurvivalJoint
from borrowspec.inference.survival.baseline import BaselineModel
from borrowspec.inference.survival.piecewise import PiecewiseLikelihood
from borrowspec.inference.survival.risk import time_in_intervals
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.survival import Timing
from borrowspec.quadrature.logs import Logs
from borrowspec.spec.planned_arms import Patients

_ENTRIES = (np.arange(400) + 0.5) / 400
"""The quantiles of the time of entry over which expected events are averaged."""


@dataclass(frozen=True)
class KaplanMeier:
    """The estimate just after each distinct time of an event or a censoring."""

    times: Array
    survival: Array
    is_censored: Array
    """Whether anybody is censored then."""

    @classmethod
    def of(cls, times: Array, events: Array) -> "KaplanMeier":
        distinct, place, leaving = np.unique(times, return_inverse=True, return_counts=True)
        deaths = np.bincount(place, events)
        at_risk = np.cumsum(leaving[::-1])[::-1]
        return cls(distinct, np.cumprod(1 - deaths / at_risk), leaving > deaths)


def _under_constant_hazard(hazard: Density, times: Array) -> Array:
    logs = hazard.expect_at(np.zeros(len(times), np.intp), lambda index, z: Logs(-times[index] * np.exp(z)))
    return np.exp(logs.checked("a survival curve"))


def _at_median_effect(
    baseline: BaselineModel, posterior: ArmPosterior, patients: Patients, times: Array
) -> list[Array]:
    effect = float(posterior.density.quantile(np.zeros(1, np.intp), np.array([0.5]))[0])
    if isinstance(posterior.log_likelihood, AdjustedLikelihood):
        fit = posterior.log_likelihood.fit_at(effect)
        joint, coefficients = fit.joint, fit.joint.coefficients(fit.centre)
    else:
        joint, coefficients = baseline.joint(replace(patients, covariates=()), ()), np.zeros(0)
    assert isinstance(joint, SurvivalJoint)
    return joint.survival(times, effect, coefficients)


def fitted_survival(trial: Trial, posteriors: Posteriors, patients: Patients, times: Array) -> list[Array]:
    """Each arm's chance of no event up to these times, the treatment's first.

    It is the posterior mean. Under a partial likelihood or with covariates, it is the curve at typical coefficients.
    """
    baseline, first = trial.arms[0].baseline, at_medians(posteriors.arms[0])
    if baseline is None:
        return [_under_constant_hazard(posterior.density, times) for posterior in posteriors.arms]
    if isinstance(first.log_likelihood, PiecewiseLikelihood):
        return [first.log_likelihood.survival(times, baseline.cuts, arm, first.density) for arm in (True, False)]
    return _at_median_effect(baseline, first, patients, times)


def chance_of_event(dates: Array, timing: Timing, hazards: Array, cuts: Array) -> Array:
    """That a patient has entered and had an event by each date. `hazards` are those of the intervals between `cuts`."""
    follow_up = np.maximum(dates[:, None] - timing.entry_times(_ENTRIES), 0)
    spent = time_in_intervals(follow_up, cuts)
    leaving = (hazards + timing.dropout) * spent
    at_start = np.exp(leaving - np.cumsum(leaving, -1))
    return np.asarray((at_start * hazards * spent * exprel(-leaving)).sum(-1).mean(1))
