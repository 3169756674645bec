"""The chance of final success, given the data of an interim look."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from borrowspec.audit.direct.design.averages import nodes_cut_at
from borrowspec.audit.direct.design.chances import TOO_MANY_TO_ANALYSE, DirectDesign
from borrowspec.audit.direct.design.outcomes import CountAxis, EstimateAxis, OutcomeAxis, TrueValues
from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.likelihoods.observations import Observation
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.priors.densities import span_of_scale
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber
from borrowspec.expressions.symbols import N
from borrowspec.likelihoods.groups import Group
from borrowspec.spec.plan import Scenario

_MOST_PAIRS = 10_000
"""Of final counts, under a regression."""
_ROUNDING = 1e-12
"""Data within this share of the planned size are taken to have reached it."""


@dataclass(frozen=True)
class ArmToCome:
    """What remains of one arm after a look."""

    sizes: Values
    """Its final data, but for the outcome."""
    axis: OutcomeAxis
    """Its final outcomes."""
    truth: TrueValues
    """What those are drawn around."""


def _posterior_nodes(fit: DirectPosterior, splits: int) -> TrueValues:
    """On panels that are split, because the data to come may be more precise than those so far."""
    values, masses = nodes_cut_at(fit.whole, np.zeros(0), splits)
    return TrueValues(values, masses)


def _final_counts(group: Group, planned: Values, data: Values) -> CountAxis:
    """Raises Absent for data beyond the plan."""
    to_come = planned[group.size] - data[group.size]
    if to_come < -_ROUNDING * planned[group.size]:
        raise Absent
    return CountAxis(group.likelihood, max(to_come, 0), data[group.outcome])


def _estimate_to_come(arm: DirectArm, data: Values, fit: DirectPosterior, n_is_stated: bool) -> ArmToCome:
    """Patients to come have the sd of those seen. Data that state no number of patients count by information."""
    (group,) = arm.groups
    estimate, interim_se = data[group.outcome], data[group.size]
    if n_is_stated and N in arm.planned and data[N] > 0:
        share_seen = data[N] / arm.planned[N]
        final_se = interim_se * np.sqrt(share_seen)
    else:
        final_se = arm.planned[group.size]
        share_seen = (final_se / interim_se) ** 2 if interim_se < np.inf else 0.0
    if share_seen > 1 + _ROUNDING:
        raise Absent
    sizes = {**arm.planned, group.size: final_se}
    if share_seen > 1 - _ROUNDING or final_se == np.inf:
        return ArmToCome(sizes, CountAxis(group.likelihood, 0, estimate), TrueValues.known(0.0))
    # The final estimate is the mean of the interim one and that of the rest, weighted by their shares.
    posterior = _posterior_nodes(fit, splits=4)
    centres = TrueValues(share_seen * estimate + (1 - share_seen) * posterior.values, posterior.masses)
    return ArmToCome(sizes, EstimateAxis(final_se * np.sqrt(1 - share_seen), arm.effort), centres)


def _arm_to_come(arm: DirectArm, data: Values, fit: DirectPosterior, n_is_stated: bool) -> ArmToCome:
    (group,) = arm.groups
    if group.likelihood.is_normal:
        return _estimate_to_come(arm, data, fit, n_is_stated)
    return ArmToCome(arm.planned, _final_counts(group, arm.planned, data), _posterior_nodes(fit, splits=6))


def _log_chance_of_look(group: Group, planned: Values, data: Values, final: float) -> float:
    """The log probability of a group's interim count, given its final one.

    The final count is sufficient, so this is the same at every value of the parameter, and any one will do.
    """
    anywhere = span_of_scale(group.likelihood.scale).at(np.zeros(1))

    def log_chance(count: float, size: float) -> float:
        return float(Observation(group.likelihood, np.float64(count), size).log_likelihood(anywhere)[0])

    seen, used, size = data[group.outcome], data[group.size], planned[group.size]
    return log_chance(seen, used) + log_chance(final - seen, size - used) - log_chance(final, size)


def _under_regression(trial: DirectTrial, data: Values, fit: DirectPosterior) -> RecomputedNumber:
    """By Bayes' rule, P(final counts | look) = P(look | final counts) P(final counts) / P(look)."""
    arm, sampling = trial.arms[0], trial.analysis.arms[0].sampling
    if sampling.is_approximate or sampling.covariates:
        raise Absent
    axes = [_final_counts(group, arm.planned, data) for group in arm.groups]
    if np.prod([axis.most + 1 for axis in axes]) > _MOST_PAIRS:
        raise Unchecked(TOO_MANY_TO_ANALYSE)

    analyses = DirectDesign.as_planned(trial).analyses
    total = 0.0
    for outcome in product(*((axis.seen + np.arange(axis.most + 1)).tolist() for axis in axes)):
        if not all(analyses.margin(criterion, outcome) > 0 for criterion in trial.analysis.success):
            continue
        (final_fit,) = analyses.fits(outcome)
        log_chance = final_fit.log_joint(final_fit.everything) - fit.log_joint(fit.everything)
        for group, final in zip(arm.groups, outcome, strict=True):
            log_chance += _log_chance_of_look(group, arm.planned, data, final)
        total += np.exp(log_chance)
    return RecomputedNumber(total, 1)


def predictive_success(trial: DirectTrial, scenario: Scenario, fits: Sequence[DirectPosterior]) -> RecomputedNumber:
    """From a look's data and each arm's posterior there. Raises Absent without criteria, or beyond the plan."""
    if not trial.analysis.success:
        raise Absent
    data = trial.data(scenario)
    if trial.analysis.arms[0].sampling.regression:
        return _under_regression(trial, data[0], fits[0])
    arms = [
        _arm_to_come(arm, seen, fit, N in stated)
        for arm, seen, stated, fit in zip(trial.arms, data, scenario.stated, fits, strict=True)
    ]
    design = DirectDesign(trial, [arm.sizes for arm in arms], [arm.axis for arm in arms])
    return design.success([arm.truth for arm in arms])
