"""What an amendment changes: in the model, and in its numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from borrowspec.expressions.environment import quiet
from borrowspec.presentation.amendments.changes import Change, changes
from borrowspec.presentation.amendments.effects import Effect, effects
from borrowspec.presentation.amendments.versions import SpecVersion


@dataclass(frozen=True)
class Amendment:
    """What `diff` gives."""

    fingerprints: Mapping[str, str]
    """By "old" and "new"."""
    changes: Sequence[Change]
    effects: Sequence[Effect]
    """Empty if `changes` is."""


@quiet
def amendment_of(old: SpecVersion, new: SpecVersion) -> Amendment:
    found = changes(old, new)
    fingerprints = {"old": old.plan.fingerprint, "new": new.plan.fingerprint}
    return Amendment(fingerprints, found, effects(old, new) if found else [])
