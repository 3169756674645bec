"""The criteria whose changes the searches follow for one set of data, and the decision that they come to."""

from collections.abc import Sequence

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import ForecastCriterion, PosteriorCriterion
from borrowspec.inference.looks import Look
from borrowspec.spec.plan import Analysis, DeclaredLook, Scenario


def rules_for(analysis: Analysis, scenario: Scenario) -> Analysis | DeclaredLook:
    """What declares the `success` and `futility` that judge these data: their look, or else the final analysis."""
    return analysis if scenario.look is None else analysis.looks[scenario.look]


def deciding_criteria(scenario: Scenario, look: Look) -> list[PosteriorCriterion]:
    """Those of success, and at a look then those of futility. `look` judges the scenario, and has no forecast."""
    criteria = look.success if scenario.look is None else look.success + look.futility
    assert not look.has_forecast
    return [criterion for criterion in criteria if not isinstance(criterion, ForecastCriterion)]


def decisions(look: Look, verdicts: Sequence[Array]) -> Array:
    """Go, stop or continue, from an array of verdicts for each of the `deciding_criteria`."""
    count = len(look.success)
    succeeds = np.all(verdicts[:count], axis=0) & bool(count)
    is_futile = np.all(verdicts[count:], axis=0) & (len(verdicts) > count)
    return np.select(np.broadcast_arrays(succeeds, is_futile), ["go", "stop"], "continue")
