"""What an amendment changes: in the model, and in its numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from borrowspec.errors import SpecError
from borrowspec.expressions.environment import quiet
from borrowspec.presentation.amendments.changes import Change, changes
from borrowspec.presentation.amendments.effects import Effect, Verdicts, effects, verdicts
from borrowspec.presentation.amendments.versions import SpecVersion
from borrowspec.results.result import Result
from borrowspec.results.serialise import hidden


class Amendment(Result, kw_only=False):
    """What `diff` gives."""

    fingerprints: Mapping[str, str]
    """By "old" and "new"."""
    changes: Sequence[Change]
    effects: Sequence[Effect]
    """Empty if `changes` is, as are the verdicts."""
    verdicts: Sequence[Verdicts] = hidden()
    old: SpecVersion = hidden()
    """With any real data, as is the new one."""
    new: SpecVersion = hidden()

    @property
    def reversals(self) -> list[Verdicts]:
        """The verdicts that change."""
        return [each for each in self.verdicts if each.old != each.new]


def _with_data(version: SpecVersion, data: object, side: str) -> SpecVersion:
    """Data may suit only one of the two specs, so a mistake in them says which."""
    try:
        return version.with_data(data)
    except SpecError as error:
        told = (replace(problem, message=f"under the {side} spec, {problem.message}") for problem in error.problems)
        raise SpecError(told) from None


@quiet
def amendment_of(old: SpecVersion, new: SpecVersion, data: object = None) -> Amendment:
    """Any real `data` are one more result of each spec, and never a change."""
    found = changes(old, new)
    fingerprints = {"old": old.plan.fingerprint, "new": new.plan.fingerprint}
    old, new = _with_data(old, data, "old"), _with_data(new, data, "new")
    if not found:
        return Amendment(fingerprints, [], [], [], old, new)
    return Amendment(fingerprints, found, effects(old, new), verdicts(old, new), old, new)
