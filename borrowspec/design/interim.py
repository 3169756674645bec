"""The predictive probability of final success, at an interim look."""

import numpy as np

from borrowspec.design.spaces import space_of
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.expressions.arrays import Values
from borrowspec.expressions.symbols import ESTIMATE, EVENTS, EXPOSURE, SE, N
from borrowspec.inference.arms import ArmModel, ArmPosterior
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.diagnostics import Notes
from borrowspec.spec.plan import Scenario


def _extent(arm: ArmModel, posterior: ArmPosterior) -> tuple[float, float]:
    """The truths whose outcomes span the final ones."""
    z = posterior.density.quantile(np.zeros(2, np.intp), np.array([1e-10, 1 - 1e-10]))
    ends, data = to_natural(arm.scale, z).tolist(), posterior.data
    if arm.sampling.key == "normal":
        ends.append(float(data[ESTIMATE]))
    elif arm.sampling.key == "poisson" and (planned := arm.planned[EXPOSURE]):
        ends.append(float(data[EVENTS] + ends[1] * (planned - data[EXPOSURE])) / planned)
    return min(ends), max(ends)


def _final_sizes(arm: ArmModel, data: Values, n_is_implied: bool) -> Values:
    """What the interim data change in the plan: the patients to come have the sd of those seen, se * sqrt(n).

    Data that state no number of patients change nothing, and count by their information.
    """
    if SE not in arm.planned or N not in arm.planned or n_is_implied or not (data[N] and arm.planned[N]):
        return {}
    return {SE: data[SE] * np.sqrt(data[N] / arm.planned[N])}


def _is_beyond_plan(arm: ArmModel, posterior: ArmPosterior) -> bool:
    data = posterior.data
    if SE in arm.planned:
        return bool(data[SE] < arm.planned[SE] * (1 - 1e-12))
    return any(data[symbol] > planned * (1 + 1e-12) for symbol, planned in arm.planned.items())


def predictive_success(trial: Trial, scenario: Scenario, outcome: Posteriors, notes: Notes) -> float | None:
    """None, with a note that says why, where there is none."""
    sizes = list(map(_final_sizes, trial.arms, [arm.data for arm in outcome.arms], scenario.n_is_implied))
    if any(sizes):
        trial = trial.with_planned(sizes)
    arms, reason = list(zip(trial.arms, outcome.arms, strict=True)), None
    if not trial.success:
        reason = "the spec has no success criteria"
    elif any(_is_beyond_plan(*arm) for arm in arms):
        reason = "the interim data are already larger than the planned size"
    elif trial.arms[0].sampling.key == "logistic" and (
        not trial.derived[0].intercept or trial.arms[0].sampling.covariates
    ):
        reason = "only the exact logistic likelihood, without covariates, can predict the remaining counts"
    if reason:
        notes.add("no_predictive_success", f"No predictive probability of success is given: {reason}.")
        return None
    try:
        space = space_of(trial, [_extent(*arm) for arm in arms], [arm.data for arm in outcome.arms])
    except SpecError:
        notes.add(
            "no_predictive_success",
            "No predictive probability of success is given: too many final outcomes are possible.",
        )
        return None
    chance = space.forecast(trial.success, outcome.arms)
    if not 0 <= chance <= 1 + 1e-7:
        raise AccuracyError("the predictive probability of success could not be integrated")
    return min(chance, 1.0)
