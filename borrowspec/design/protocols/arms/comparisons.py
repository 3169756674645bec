"""Each comparison's ordinary design, worked out once for arms that are alike."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from borrowspec.design.looks import TrialDesign
from borrowspec.design.protocols.truths import Ranges
from borrowspec.errors import Location
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial


def _same(first: Any, second: Any) -> bool:
    """Whether two parts of a plan say the same, wherever in the spec they stand."""
    if first is second or (isinstance(first, Location) and isinstance(second, Location)):
        return True
    if type(first) is not type(second):
        return False
    if is_dataclass(first):
        return all(_same(getattr(first, field.name), getattr(second, field.name)) for field in fields(first))
    if isinstance(first, Mapping):
        return _same(tuple(first.items()), tuple(second.items()))
    if isinstance(first, (tuple, list)):
        return len(first) == len(second) and all(map(_same, first, second))
    return bool(np.all(first == second))


def _plan_of(trial: Trial) -> tuple[Any, ...]:
    """All in which one comparison can differ from another."""
    treatment = trial.reduced[0]
    return treatment.arm, treatment.components, [look.sizes for look in trial.analysis.looks]


def like_arms(trial: ProtocolTrial) -> list[list[str]]:
    """The arms' names, in sets that have the same likelihood, sizes and prior."""
    sets: list[list[str]] = []
    for name, comparison in trial.substudies.items():
        for names in sets:
            if _same(_plan_of(trial.substudies[names[0]]), _plan_of(comparison)):
                names.append(name)
                break
        else:
            sets.append([name])
    return sets


def comparison_designs(trial: ProtocolTrial, ranges: Ranges) -> dict[str, TrialDesign]:
    """For each arm, in the spec's order. Like arms have one and the same, which covers the truths of them all."""
    designs: dict[str, TrialDesign] = {}
    for names in like_arms(trial):
        ends = np.array([ranges[name] for name in names])
        covered = list(zip(ends[..., 0].min(0).tolist(), ends[..., 1].max(0).tolist(), strict=True))
        designs |= dict.fromkeys(names, TrialDesign(trial.substudies[names[0]], covered))
    return {name: designs[name] for name in trial.substudies}
