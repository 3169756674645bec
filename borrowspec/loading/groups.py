"""What a Python call says of a trial with groups: which group it means, and each group's data."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from borrowspec.errors import Location, listing, refusal
from borrowspec.expressions.arrays import Values, flattened, take
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import MixtureDensity
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.loading.data import batch_of, shape_of

MAX_SETS = 200
"""Of data, in one call. Each is an integral of its own."""
_AT = Location("posterior()")


def chosen_group(trial: ProtocolTrial, group: str | None) -> str:
    """The name, once it is known to be a group's."""
    if group is None or group not in trial.substudies:
        raise refusal(Location("group"), f"name a group: give 'group' as {listing(map(repr, trial.substudies))}")
    return group


def group_posterior(trial: ProtocolTrial, group: str, given: Mapping[str, Any]) -> tuple[Density, tuple[int, ...]]:
    """A batch with a row for each set of data, and the shape that the groups' data broadcast to."""
    names = trial.substudies.keys()
    if given.keys() - ({"look"} - names) != names or not all(isinstance(given[name], Mapping) for name in names):
        each = ", ".join(f"{name}={{...}}" for name in names)
        raise refusal(_AT, f"this model needs the data of every group; write {each}")
    shaped: dict[str, Values] = {}
    for name, own in trial.substudies.items():
        (data,), shape = batch_of(own, {**given[name], "look": None if "look" in names else given.get("look")})
        shaped[name] = {key: np.reshape(value, shape) if np.ndim(value) else value for key, value in data.items()}
    shape = shape_of(list(shaped.values()))
    count = prod(shape)
    if count > MAX_SETS:
        raise refusal(_AT, f"these are {count:,} sets of data: with groups, the limit is {MAX_SETS} in one call")
    batches = {name: flattened(data, shape) for name, data in shaped.items()}
    sets = [{name: take(data, np.array(row)) for name, data in batches.items()} for row in range(count)]
    densities = [trial.groups.posterior(data).groups[group].density for data in sets]
    # Each row is a mixture with all its weight on one part.
    return densities[0] if count == 1 else MixtureDensity(densities, np.log(np.eye(count))), shape
