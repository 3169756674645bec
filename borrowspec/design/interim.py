"""The predictive probability of final success, given interim data."""

from dataclasses import replace

import numpy as np

from borrowspec.design.looks import space_at
from borrowspec.design.truths import TruthRange, trial_groups
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.expressions.arrays import Values
from borrowspec.expressions.symbols import N
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.looks import Look, final_look
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.groups import Group
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.diagnostics import Notes
from borrowspec.spec.plan import Scenario

_TAIL = 1e-10
"""Of the interim posterior, on each side of the truths whose outcomes are gone through."""
_ROUNDING = 1e-12
_ACCURACY = 1e-7


def _final_sizes(arm: ArmModel, data: Values, n_is_implied: bool) -> Values:
    """The planned sizes, but that the patients behind an estimate keep the sd of those seen, which is se * sqrt(n).

    Data that state no number of patients change nothing, and count by their information.
    """
    group = arm.sampling.groups[0]
    if not group.likelihood.is_normal or n_is_implied or not (arm.planned.get(N) and data[N]):
        return arm.planned
    return {**arm.planned, group.size: data[group.size] * np.sqrt(data[N] / arm.planned[N])}


def _is_beyond_plan(group: Group, data: Values, sizes: Values) -> bool:
    if group.likelihood.is_normal:
        return bool(data[group.size] < sizes[group.size] * (1 - _ROUNDING))
    return bool(data[group.size] > sizes[group.size] * (1 + _ROUNDING))


def _obstacle(trial: Trial, look: Look, interim: Posteriors) -> dict[str, str] | None:
    """Why there can be no prediction, as the fields of a diagnostic; None if there can."""
    if not look.success:
        return {"kind": "no_criteria"}
    if any(_is_beyond_plan(group, interim.arms[arm].data, look.sizes[arm]) for arm, group in trial_groups(trial)):
        return {"kind": "beyond_plan"}
    sampling = trial.arms[0].sampling
    if sampling.is_approximate or sampling.covariates:
        return {"kind": "regression", "likelihood": sampling.key}
    return None


def _likely_truths(group: Group, posterior: ArmPosterior) -> TruthRange:
    """A range of the group's truths, whose outcomes hold all that the interim data are likely to lead to."""
    likelihood = group.likelihood
    if likelihood.outcomes.is_bounded or group.predictor is not None:
        # A bounded count is summed in full anyway, and a regression's posterior is not that of a group.
        return float(likelihood.scale.lower), float(likelihood.scale.upper)
    quantiles = posterior.density.quantile(np.zeros(2, np.intp), np.array([_TAIL, 1 - _TAIL]))
    values = to_natural(likelihood.scale, quantiles).tolist()
    if likelihood.is_normal:
        # The final estimate lies between the interim one and that of the remaining data.
        values.append(float(posterior.data[group.outcome]))
    return min(values), max(values)


def predictive_success(trial: Trial, scenario: Scenario, interim: Posteriors, notes: Notes) -> float | None:
    """The probability that the final analysis succeeds, given a scenario's interim data and their posteriors.

    Where there is none, a note says why.
    """
    seen = [posterior.data for posterior in interim.arms]
    look = replace(final_look(trial), sizes=tuple(map(_final_sizes, trial.arms, seen, scenario.n_is_implied)))
    obstacle = _obstacle(trial, look, interim)
    if obstacle:
        notes.add("no_predictive_success", **obstacle)
        return None
    ranges = [_likely_truths(group, interim.arms[arm]) for arm, group in trial_groups(trial)]
    try:
        space = space_at(trial, look, ranges, seen)
    except SpecError:
        notes.add("no_predictive_success", kind="too_many_outcomes")
        return None
    probability = space.forecast(look.success, interim.arms)
    if not 0 <= probability <= 1 + _ACCURACY:
        raise AccuracyError("the predictive probability of success could not be integrated")
    return min(probability, 1.0)
