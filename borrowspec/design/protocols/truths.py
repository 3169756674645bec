"""The true values at which a trial with several arms, or with groups, is judged."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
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


def for_every_substudy(trial: ProtocolTrial, truths: Truths) -> ProtocolTruths:
    return ProtocolTruths(dict.fromkeys(trial.substudies, truths))


def protocol_ranges(batches: Sequence[ProtocolTruths]) -> Ranges:
    """Those of the batches' possible truths."""
    possible = [batch[batch.possible].substudies for batch in batches]
    return {name: ranges_of([batch[name] for batch in possible]) for name in possible[0]}


def has_null_values(trial: ProtocolTrial) -> bool:
    """Whether a truth can be told to be null, as the familywise error and the power need."""
    return all(substudy.analysis.parameter.null_value is not None for substudy in trial.substudies.values())


def _are_null(trial: Trial, truths: Truths) -> Array:
    """Without a direction of benefit no side is the worse one, and a truth is null if success claims it falsely."""
    assert trial.analysis.parameter.null_value is not None
    if not trial.direction:
        distinct, inverse = np.unique(truths.value, return_inverse=True)
        return np.array([not all(claims_true(trial, value)) for value in distinct.tolist()], bool)[inverse]
    null = trial.value(trial.analysis.parameter.null_value)
    # A difference of 0 has no size, so the control lends it one. A large control must not hide a small effect.
    control = np.abs(truths.groups[1]) if len(truths.groups) > 1 else 0.0
    size = np.maximum(abs(null), np.clip(1, 1e-3 * control, control))
    return np.asarray(trial.direction * (truths.value - null) <= _ROUNDING * size)


def are_null(trial: ProtocolTrial, truths: ProtocolTruths) -> Array:
    """As (substudies, truths): whether the parameter has its null value, or a worse one."""
    return np.array([_are_null(trial.substudies[name], own) for name, own in truths.substudies.items()])


def with_own_truths(trial: ProtocolTrial, name: str) -> Trial:
    """One substudy, with the design's truths under its ordinary keys, so that what reads them need know no other."""
    substudy = copy(trial.substudies[name])
    request = substudy.analysis.design
    assert request is not None
    own = partial(trial.protocol.truths_of, name)
    solve = {key: replace(entry, truth=own(entry.truth)) for key, entry in request.solve.items()}
    request = replace(request, truth=own(request.truth), solve=solve)
    substudy.analysis = replace(substudy.analysis, design=request)
    return substudy


def _seen_by(trial: ProtocolTrial, name: str, mapping: TruthMapping) -> Truths:
    """One substudy's part in each combination of a mapping's values."""
    _, truths = truth_grid(trial.substudies[name], trial.protocol.truths_of(name, (mapping,)))
    # NumPy allows fewer axes than a trial may have groups, so a key with one value gets none.
    axes = {key: len(grid) for key, grid in mapping.items() if len(grid) > 1}
    shape = list(axes.values())
    own_shape = [size if key == name or key not in trial.substudies else 1 for key, size in axes.items()]
    return truths[np.broadcast_to(np.arange(len(truths)).reshape(own_shape), shape).ravel()]


def _rows(columns: Mapping[str, Array]) -> list[dict[str, Any]]:
    lists = (values.tolist() for values in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def named_truths(trial: Trial, truths: Truths) -> list[dict[str, Any]]:
    """One substudy's truths, each with its parameter, any control and each nuisance parameter."""
    control = {"control": truths.groups[1]} if len(truths.groups) > 1 else {}
    return _rows({trial.analysis.parameter.name: truths.value, **control, **truths.nuisance})


def _named(trial: ProtocolTrial, truths: ProtocolTruths) -> list[dict[str, Any]]:
    """Each truth by the arms' or groups' names, with the parameter wherever all have one value of it."""
    points = named_truths(trial.first, truths.first)
    is_shared = np.all([own.value == truths.first.value for own in truths.substudies.values()], 0)
    by_name = _rows({name: own.groups[0] for name, own in truths.substudies.items()})
    for point in compress(points, ~is_shared):
        del point[trial.first.analysis.parameter.name]
    return [point | own for point, own in zip(points, by_name, strict=True)]


def protocol_grid(trial: ProtocolTrial, truth: DeclaredTruths) -> tuple[list[dict[str, Any]], ProtocolTruths]:
    """The points of a spec's `truth`, in order: each as a mapping, and all as a batch."""
    substudies = {}
    for name, substudy in trial.substudies.items():
        batches = [_seen_by(trial, name, mapping) for mapping in truth]
        substudies[name] = concatenated(batches) if truth else truth_grid(substudy, ())[1]
    truths = ProtocolTruths(substudies)
    return _named(trial, truths), truths
