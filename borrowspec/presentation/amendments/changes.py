"""The settings in which two specs differ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from borrowspec.presentation.amendments.outline import Setting, SettingsOutline, plan_outline
from borrowspec.presentation.amendments.versions import SpecVersion
from borrowspec.presentation.words import capital


@dataclass(frozen=True)
class Change:
    """One setting in words. `old` is None for an addition, and `new` for a removal."""

    subject: str
    old: str | None
    new: str | None
    message: str


_UNTRACED = Change(
    "the text of the spec or of a file that it reads",
    None,
    None,
    "The fingerprints differ, but the change could not be traced to a setting: it may lie in how a value "
    "is written, in its last digits, or in a file that the spec reads. Compare the files line by line.",
)


@dataclass(frozen=True)
class _Difference:
    """The words of two settings at the same path of two outlines."""

    path: tuple[str, ...]
    old: str | None
    new: str | None

    def worded(self) -> Change:
        subject = ", ".join(filter(None, self.path)) or "the one-parameter model"
        if self.old is None:
            what = f"added, as {self.new}"
        elif self.new is None:
            what = f"removed; it was {self.old}"
        else:
            what = f"was {self.old}; is now {self.new}"
        return Change(subject, self.old, self.new, f"{capital(subject)}: {what}.")


def _differences(old: Setting | None, new: Setting | None, path: tuple[str, ...] = ()) -> Iterator[_Difference]:
    if old is None or new is None or old.kind != new.kind:
        yield _Difference(path, old.words if old else None, new.words if new else None)
    elif old.item and len(old.parts) == len(new.parts):
        yield from _differences_by_position(old, new, path[:-1])
    else:
        for name in {**old.parts, **new.parts}:
            yield from _differences(old.parts.get(name), new.parts.get(name), (*path, name))


def _differences_by_position(old: Setting, new: Setting, path: tuple[str, ...]) -> Iterator[_Difference]:
    """Of two sequences of one length. What changes alike in neighbouring items is said once."""
    each = [list(_differences(*pair)) for pair in zip(old.parts.values(), new.parts.values(), strict=True)]
    first = 1
    for differences, alike in groupby(each):
        last = first + len(list(alike)) - 1
        name = f"{old.item} {first}" if first == last else f"{old.item}s {first} to {last}"
        for difference in differences:
            yield replace(difference, path=(*path, name, *difference.path))
        first = last + 1


def _alternative_outline(version: SpecVersion, name: str) -> Setting | None:
    return SettingsOutline(version.alternatives[name]).whole() if name in version.alternatives else None


def changes(old: SpecVersion, new: SpecVersion) -> list[Change]:
    """Never empty if the fingerprints differ. What an alternative only inherits from the main model is said once."""
    found = list(_differences(plan_outline(old.plan, old.trial), plan_outline(new.plan, new.trial)))
    inherited = set(found)
    for name in {**old.alternatives, **new.alternatives}:
        for difference in _differences(_alternative_outline(old, name), _alternative_outline(new, name)):
            if difference not in inherited:
                found.append(replace(difference, path=(f"alternative {name}", *difference.path)))
    if not found and old.plan.fingerprint != new.plan.fingerprint:
        return [_UNTRACED]
    return [difference.worded() for difference in found]
