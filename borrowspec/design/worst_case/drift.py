"""What a figure of the type I error against drift needs besides a design's results. Drift is truth minus history."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.simulated.samplers import is_simulated
from borrowspec.design.truths import has_control, ranges_of, truths_at
from borrowspec.design.worst_case.ranges import history_of, standard_errors
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.expressions.scales import LOG
from borrowspec.inference.densities.density import Density
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.search.hypotheses import tested_null

Curve = tuple[tuple[float, float], ...]
"""True values in rising order, each with its type I error."""

_REACH = 3.0
"""In standard errors: how far into the null region the error is followed."""
_POINTS = 31
_SKEWED = 2
"""A rate's mean that is so many times its median says little of where history lies."""


@dataclass(frozen=True)
class Centre:
    """Where history lies."""

    value: float
    kind: str
    """mean or median."""
    spread: float
    """History's interquartile range."""


def _centre(history: Density, is_log: bool = False) -> Centre:
    """The log of a ratio gets its median, which is the ratio's too."""
    lower, median, upper = to_natural(
        history.scale, history.quantile(np.zeros(3, np.intp), np.array([0.25, 0.5, 0.75]))
    )
    mean = float(history.moments[0][0])
    if is_log or not np.isfinite(mean) or (history.scale == LOG and mean > _SKEWED * median):
        return Centre(float(median), "median", float(upper - lower))
    return Centre(mean, "mean", float(upper - lower))


def _last_arm_centre(trial: Trial, near: float) -> Centre | None:
    """`near` is any possible truth. A prior that depends on the data is followed from there to its history."""
    with suppress(SpecError, AccuracyError):
        history = history_of(trial, np.array([near]))
        return _centre(history, trial.analysis.parameter.is_log) if history is not None else None
    return None


def parameter_centre(trial: Trial, near: float) -> Centre | None:
    """Of the history of the parameter itself. None with two arms, or without any."""
    return _last_arm_centre(trial, near) if len(trial.arms) == 1 else None


def control_centres(trial: Trial, near: float) -> dict[int, Centre]:
    """Of the control's history, under 0. A baseline hazard whose intervals differ has them by number, from 1."""
    if len(trial.arms) > 1:
        centre = _last_arm_centre(trial, near)
        return {0: centre} if centre else {}
    baseline = trial.arms[0].baseline
    if baseline is None or baseline.reduced.shared:
        return {}
    centres = {}
    for number, prior in enumerate(baseline.priors, 1):
        historical = [i for i, component in enumerate(prior.reduced.components) if component.role == "historical"]
        if historical and not prior.is_improper:
            centres[number] = _centre(prior.component(historical))
    are_alike = len(centres) == len(baseline.priors) and len({centre.value for centre in centres.values()}) == 1
    return {0: centres[1]} if are_alike else centres


def null_region_curve(trial: Trial) -> Curve | None:
    """The type I error of one arm, from its null value to where success is rare. None unless that is quick to sum."""
    null = tested_null(trial)
    if null is None or has_control(trial) or trial.analysis.nuisance or is_simulated(trial):
        return None
    steps = np.linspace(0, _REACH, _POINTS) * standard_errors(trial, null)[0]
    values = np.sort(to_natural(trial.scale, to_working(trial.scale, np.float64(null)) - trial.direction * steps))
    truths = truths_at(trial, values)
    if not (np.isfinite(steps).all() and truths.possible.all() and values[0] < values[-1]):
        return None
    with suppress(SpecError, AccuracyError):
        errors = RepeatedTrials(TrialDesign(trial, ranges_of([truths])), truths).type_1_error
        return tuple(zip(values.tolist(), errors.tolist(), strict=True))
    return None
