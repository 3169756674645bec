"""The settings in which two specs differ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from borrowspec.inference.trial import Trial
from borrowspec.presentation.amendments.outline import Outline, Setting, plan_outline
from borrowspec.presentation.words import capital
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Plan

Resolved = tuple[Plan, Trial, Mapping[str, Trial]]
"""A plan, its main model and its alternatives."""


@dataclass(frozen=True)
class Change:
    path: tuple[str, ...]
    old: str | None
    new: str | None

    def to_dict(self) -> Json:
        subject = ", ".join(filter(None, self.path)) or "the one-parameter model"
        if self.old is None or self.new is None:
            what = f"added, as {self.new}" if self.old is None else f"removed; it was {self.old}"
        else:
            what = f"was {self.old}; is now {self.new}"
        return {"subject": subject, "old": self.old, "new": self.new, "message": f"{capital(subject)}: {what}."}


_UNTRACED = Change(("the text of the spec or of a file that it reads",), None, None).to_dict() | {
    "message": "The fingerprints differ, but the change could not be traced to a setting: it may lie in how a value "
    "is written, in its last digits, or in a file that the spec reads. Compare the files line by line."
}


def _differences(old: Setting | None, new: Setting | None, path: tuple[str, ...] = ()) -> Iterator[Change]:
    if old is None or new is None or old.kind != new.kind:
        yield Change(path, None if old is None else old.words, None if new is None else new.words)
        return
    for name in {**old.parts, **new.parts}:
        yield from _differences(old.parts.get(name), new.parts.get(name), (*path, name))


def changes(old: Resolved, new: Resolved) -> list[Json]:
    """Never empty if the fingerprints differ. What an alternative only inherits from the main model is said once."""
    main = list(_differences(plan_outline(*old[:2]), plan_outline(*new[:2])))
    found, inherited = list(main), set(main)
    for name in {**old[2], **new[2]}:
        before, after = (Outline(own[name]).whole() if name in own else None for own in (old[2], new[2]))
        own_changes = (change for change in _differences(before, after) if change not in inherited)
        found += [replace(change, path=(f"alternative {name}", *change.path)) for change in own_changes]
    if not found and old[0].fingerprint != new[0].fingerprint:
        return [_UNTRACED]
    return [change.to_dict() for change in found]
