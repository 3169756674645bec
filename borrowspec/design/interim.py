"""The predictive probability of final success, given interim data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from borrowspec.design.looks import space_at
from borrowspec.design.samples.forecast import can_forecast, sample_forecast
from borrowspec.design.samples.sds import has_unknown_sd
from borrowspec.design.space import likely_truths
from borrowspec.design.truths import trial_groups
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.expressions.arrays import Values
from borrowspec.expressions.symbols import N
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.looks import Look, final_look
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import Group
from borrowspec.likelihoods.rows import ROWS
from borrowspec.results.diagnostics import Notes
from borrowspec.spec.planned_arms import Scenario

_ROUNDING = 1e-12
_ACCURACY = 1e-7


def _final_sizes(arm: ArmModel, data: Values, n_is_implied: bool) -> Values:
    """The planned sizes, but that the patients behind an estimate keep the sd of those seen, which is se * sqrt(n).

    Data that state no number of patients change nothing, and count by their information.
    """
    group = arm.sampling.groups[0]
    if not group.likelihood.is_normal or group.size not in data or n_is_implied or not (arm.planned.get(N) and data[N]):
        return arm.planned
    return {**arm.planned, group.size: data[group.size] * np.sqrt(data[N] / arm.planned[N])}


def _is_larger(group: Group, sizes: Values, other: Values) -> bool:
    """Whether the group has more patients, exposure or information at the first sizes than at the other."""
    if group.likelihood.implied:
        return bool(sizes[N] > other[N])
    if group.likelihood.is_normal:
        return bool(sizes[group.size] < other[group.size] * (1 - _ROUNDING))
    return bool(sizes[group.size] > other[group.size] * (1 + _ROUNDING))


def _with_overrun_kept(trial: Trial, sizes: Sequence[Values], seen: Sequence[Values]) -> list[Values]:
    """The final sizes, with each group that has passed its own left as it is, if another still has data to come."""
    groups = trial_groups(trial)
    if not any(_is_larger(group, sizes[arm], seen[arm]) for arm, group in groups):
        return list(sizes)
    kept = [dict(of_arm) for of_arm in sizes]
    for arm, group in groups:
        if _is_larger(group, seen[arm], sizes[arm]):
            kept[arm] |= {symbol: seen[arm][symbol] for symbol in (group.size, group.amount) if symbol in sizes[arm]}
    return list(kept)


def final_analysis(trial: Trial, scenario: Scenario) -> Look:
    """The analysis whose success is predicted from a scenario's data.

    A look must come to a decision, so there one arm may have overrun its plan while the other has not.
    """
    seen = trial.data(scenario)
    sizes = list(map(_final_sizes, trial.arms, seen, scenario.n_is_implied))
    if scenario.look is not None:
        sizes = _with_overrun_kept(trial, sizes, seen)
    return replace(final_look(trial), sizes=tuple(sizes))


def _totals_suffice(arm: ArmModel, data: Values) -> bool:
    """Whether the data's totals give the same posterior. Those of a table do if every row is as planned."""
    rows = arm.sampling.group_likelihood.rows
    if arm.sampling.needs_rows:
        return False
    return rows is None or ROWS not in data or rows.are_as_planned(data)


def _by_totals(arm: ArmModel, posterior: ArmPosterior) -> ArmPosterior:
    """The same posterior, with the predictive of the totals in place of that of the rows."""
    if ROWS not in posterior.data:
        return posterior
    return arm.posterior({symbol: value for symbol, value in posterior.data.items() if symbol != ROWS})


def _obstacle(trial: Trial, final: Look, seen: Sequence[Values]) -> dict[str, str] | None:
    """Why there can be no prediction, as the fields of a diagnostic; None if there can."""
    if not final.success:
        return {"kind": "no_criteria"}
    if trial.arms[0].sampling.group_likelihood.is_survival:
        return {"kind": "survival"}
    if not all(map(_totals_suffice, trial.arms, seen)):
        return {"kind": "rows"}
    if trial.analysis.nuisance and not can_forecast(trial):
        return {"kind": "nuisance"}
    if any(_is_larger(group, seen[arm], final.sizes[arm]) for arm, group in trial_groups(trial)):
        return {"kind": "beyond_plan"}
    sampling = trial.arms[0].sampling
    if sampling.is_approximate or sampling.covariates:
        return {"kind": "regression", "likelihood": sampling.key}
    return None


def predictive_success(trial: Trial, final: Look, interim: Sequence[ArmPosterior], notes: Notes) -> float | None:
    """The probability that the `final` analysis succeeds under the trial's priors, given each arm's posterior so far.

    Where there is none, a note says why.
    """
    seen = [posterior.data for posterior in interim]
    obstacle = _obstacle(trial, final, seen)
    if obstacle:
        notes.add("no_predictive_success", **obstacle)
        return None
    interim = list(map(_by_totals, trial.arms, interim))
    if has_unknown_sd(trial):
        return min(sample_forecast(trial, final, interim[0]), 1.0)
    ranges = [likely_truths(group, interim[arm]) for arm, group in trial_groups(trial)]
    try:
        space = space_at(trial, final, ranges, seen)
    except SpecError:
        notes.add("no_predictive_success", kind="too_many_outcomes")
        return None
    probability = space.forecast(final.success, interim)
    if not 0 <= probability <= 1 + _ACCURACY:
        raise AccuracyError("the predictive probability of success could not be integrated")
    return min(probability, 1.0)
