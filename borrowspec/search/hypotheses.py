"""What a rule for success claims, and so at which truths its success is a type I error."""

import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from borrowspec.inference.criteria import PosteriorCriterion
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.results.diagnostics import Fields

_ROUNDING = 1e-9
"""How near a bound, relative to its size, a value counts as on it. A margin typed to ten digits does."""


def _claim_is_true(criterion: PosteriorCriterion, z: float) -> bool:
    """Whether the criterion's claim holds at z, on the working scale. A bound belongs to the null hypothesis."""
    lower, upper = criterion.region.lower, criterion.region.upper
    slack = _ROUNDING * min(abs(z), sys.float_info.max)
    if criterion.sign > 0:
        return (lower is None or lower < z - slack) and (upper is None or z + slack < upper)
    return (lower is not None and z + slack < lower) or (upper is not None and upper < z - slack)


def claims_true(trial: Trial, value: float) -> list[bool]:
    """For each criterion of success, whether its claim holds when the parameter has this value.

    A criterion that asks for a high probability claims its event. One that asks for a low one claims the opposite.
    One on a mean claims the same comparison of the quantity itself.
    """
    z = float(to_working(trial.scale, np.float64(value)))
    return [_claim_is_true(criterion, z) for criterion in trial.success]


def tested_null(trial: Trial) -> float | None:
    """The null value, if success there is a type I error: benefit has a direction, and some claim is false there."""
    stated = trial.analysis.parameter.null_value
    if stated is None or not trial.direction:
        return None
    null = trial.value(stated)
    if trial.success and all(claims_true(trial, null)):
        return None
    return null


def is_null_truth(trial: Trial, value: float) -> bool:
    """Whether the value is the tested null value, or lies on its worse side."""
    null = tested_null(trial)
    return null is not None and (trial.direction * (value - null) <= 0 or math.isclose(value, null))


def _margin(trial: Trial, criterion: PosteriorCriterion) -> float:
    """The parameter's value at the bound of the claim that faces away from benefit."""
    faces_down = (trial.direction > 0) == (criterion.sign > 0)
    bound = criterion.region.lower if faces_down else criterion.region.upper
    assert bound is not None
    return float(to_natural(trial.scale, np.float64(bound)))


def _null_value_fields(trial: Trial, index: int, null: float) -> Fields:
    criterion = trial.analysis.success[index]
    at = replace(criterion.event.at, file=Path(criterion.event.at.file).name)
    return {
        "at": str(at),
        "criterion": criterion.text,
        "parameter": trial.analysis.parameter.name,
        "margin": _margin(trial, trial.success[index]),
        "null_value": null,
        "is_null_tested": tested_null(trial) is not None,
    } | ({"is_log": True} if trial.analysis.parameter.is_log else {})


def unstated_margin(trial: Trial, for_design: bool = False) -> Iterator[Fields]:
    """The fields of `null_value_needed`, for a rule that tests another value than the default null value.

    A margin of non-inferiority always gets it. A margin of superiority matters to a design alone.
    """
    parameter = trial.analysis.parameter
    if not (parameter.null_is_default and parameter.null_value is not None and trial.direction and trial.success):
        return
    null = trial.value(parameter.null_value)
    claims = claims_true(trial, null)
    gaps = [abs(_margin(trial, criterion) - null) for criterion in trial.success]
    if any(claims):
        yield _null_value_fields(trial, claims.index(True), null)
    elif for_design and min(gaps) > _ROUNDING * abs(null):
        yield _null_value_fields(trial, gaps.index(min(gaps)), null)
