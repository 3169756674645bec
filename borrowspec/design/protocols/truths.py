"""The true values at which a trial with several arms, or with groups, is judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from borrowspec.design.truths import TruthRange, Truths, concatenated, ranges_of, truth_grid
from borrowspec.expressions.arrays import Array
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.search.hypotheses import claims_true
from borrowspec.spec.plan import DeclaredTruths, TruthMapping

_ROUNDING = 1e-9
"""How near the null value, relative to its size, a truth counts as on it. One that is typed to ten digits does."""

Ranges = Mapping[str, Sequence[TruthRange]]
"""For each substudy, the ranges of its truths that will be asked about, as `ranges_of` gives them."""


@dataclass(frozen=True)
class ProtocolTruths:
    """A batch of truths."""

    substudies: Mapping[str, Truths]
    """As each sees them, in the spec's order. Comparisons have the same control, and the same nuisance values."""

    @property
    def first(self) -> Truths:
        return next(iter(self.substudies.values()))

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, index: Array | slice) -> "ProtocolTruths":
        return ProtocolTruths({name: truths[index] for name, truths in self.substudies.items()})

    @property
    def possible(self) -> Array:
        """Whether each truth puts every arm or group inside its range."""
        return np.asarray(np.all([truths.possible for truths in self.substudies.values()], 0))


def protocol_ranges(batches: Sequence[ProtocolTruths]) -> Ranges:
    """Those of the batches' possible truths."""
    possible = [batch[batch.possible].substudies for batch in batches]
    return {name: ranges_of([batch[name] for batch in possible]) for name in possible[0]}


def has_null_values(trial: ProtocolTrial) -> bool:
    """Whether a truth can be told to be null, as the familywise error and the power need."""
    return all(substudy.analysis.parameter.null_value is not None for substudy in trial.substudies.values())


def _are_null(trial: Trial, values: Array) -> Array:
    """Without a direction of benefit no side is the worse one, and a truth is null if success claims it falsely."""
    assert trial.analysis.parameter.null_value is not None
    if not trial.direction:
        distinct, inverse = np.unique(values, return_inverse=True)
        return np.array([not all(claims_true(trial, value)) for value in distinct.tolist()], bool)[inverse]
    null = trial.value(trial.analysis.parameter.null_value)
    return np.asarray(trial.direction * (values - null) <= _ROUNDING * abs(null))


def are_null(trial: ProtocolTrial, truths: ProtocolTruths) -> Array:
    """As (substudies, truths): whether the parameter has its null value, or a worse one."""
    return np.array([_are_null(trial.substudies[name], own.value) for name, own in truths.substudies.items()])


def _seen_by(trial: ProtocolTrial, name: str, mapping: TruthMapping) -> tuple[list[dict[str, Any]], Truths]:
    """One substudy's part in each combination of a mapping's values."""
    substudy = trial.substudies[name]
    own_key = "treatment" if trial.protocol.has_control else substudy.analysis.parameter.name
    is_kept = [key == name or key not in trial.substudies for key in mapping]
    grids = {
        own_key if key == name else key: grid
        for (key, grid), kept in zip(mapping.items(), is_kept, strict=True)
        if kept
    }
    points, truths = truth_grid(substudy, (TruthMapping(grids, mapping.at),))
    shape = [len(grid) for grid in mapping.values()]
    own_shape = [size if kept else 1 for size, kept in zip(shape, is_kept, strict=True)]
    rows = np.broadcast_to(np.arange(len(truths)).reshape(own_shape), shape).ravel()
    return [points[row] for row in rows], truths[rows]


def _named(trial: ProtocolTrial, seen: Mapping[str, tuple[list[dict[str, Any]], Truths]]) -> list[dict[str, Any]]:
    """Each truth by the arms' or groups' names, with the parameter wherever all have one value of it."""
    parameter = trial.first.analysis.parameter.name
    points = []
    for row, first in enumerate(next(iter(seen.values()))[0]):
        is_shared = all(own[row][parameter] == first[parameter] for own, _ in seen.values())
        shared = {key: value for key, value in first.items() if key != parameter or is_shared}
        points.append(shared | {name: float(truths.groups[0][row]) for name, (_, truths) in seen.items()})
    return points


def protocol_grid(trial: ProtocolTrial, truth: DeclaredTruths) -> tuple[list[dict[str, Any]], ProtocolTruths]:
    """The points of a spec's `truth`, in order: each as a mapping, and all as a batch."""
    points = []
    batches = {name: [] if truth else [truth_grid(own, ())[1]] for name, own in trial.substudies.items()}
    for mapping in truth:
        seen = {name: _seen_by(trial, name, mapping) for name in trial.substudies}
        points += _named(trial, seen)
        for name, (_, truths) in seen.items():
            batches[name].append(truths)
    return points, ProtocolTruths({name: concatenated(parts) for name, parts in batches.items()})
