"""What a Python call says of a trial with several arms: which arm or comparison it means, and each arm's data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from borrowspec.errors import Location, listing, refusal
from borrowspec.expressions.arrays import Values, flattened
from borrowspec.inference.protocols.arms import ComparisonTrial, SeveralArms
from borrowspec.likelihoods.groups import CONTROL, TREATMENT
from borrowspec.loading.data import batch_of, shape_of


def chosen_arm(arms: SeveralArms, arm: str | None, comparison: str | None) -> tuple[ComparisonTrial, int | None]:
    """The comparison that holds what is named, and the arm's index in it; None for the contrast itself."""
    names = list(arms.comparisons)
    if arm is not None and comparison is not None:
        raise refusal(Location("comparison"), "give 'arm' for an arm's own value, or 'comparison', but not both")
    if arm == CONTROL:
        return arms.comparisons[names[0]], 1
    if arm is not None:
        if arm not in names:
            raise refusal(Location("arm"), f"this model has no arm '{arm}'; it has {listing(arms.models, 'and')}")
        return arms.comparisons[arm], 0
    if comparison is None and len(names) == 1:
        comparison = names[0]
    if comparison is None or comparison not in names:
        message = f"name the arm that is compared with the control: give 'comparison' as {listing(map(repr, names))}"
        raise refusal(Location("comparison"), message)
    return arms.comparisons[comparison], None


def batch_of_arms(arms: SeveralArms, given: Mapping[str, Any]) -> tuple[dict[str, Values], tuple[int, ...]]:
    """Each arm's data, flattened, and the shape that those of all the arms broadcast to."""
    if given.keys() - {"look"} != arms.models.keys():
        each = ", ".join(f"{name}={{...}}" for name in arms.models)
        raise refusal(Location("posterior()"), f"this model needs the data of every arm; write {each}")
    shaped: dict[str, Values] = {}
    for name, trial in arms.comparisons.items():
        pair, shape = batch_of(trial, {TREATMENT: given[name], CONTROL: given[CONTROL], "look": given.get("look")})
        for arm, data in zip((name, CONTROL), pair, strict=True):
            shaped[arm] = {key: np.reshape(value, shape) if np.ndim(value) else value for key, value in data.items()}
    shape = shape_of(list(shaped.values()))
    return {name: flattened(data, shape) for name, data in shaped.items()}, shape
