"""The settings in which two specs differ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.presentation.amendments.outline import SettingsOutline, plan_outline
from borrowspec.presentation.amendments.protocols import ArmsOutline
from borrowspec.presentation.amendments.settings import Setting
from borrowspec.presentation.amendments.versions import SpecVersion
from borrowspec.presentation.words import capital
from borrowspec.presentation.words.protocols import names_words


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


def _outlines(trial: Trial | ProtocolTrial) -> dict[str, SettingsOutline]:
    """One for each group; or else the only one, without a name."""
    if isinstance(trial, Trial):
        return {"": SettingsOutline(trial)}
    if trial.protocol.has_control:
        return {"": ArmsOutline(trial)}
    return {name: SettingsOutline(group) for name, group in trial.substudies.items()}


def _main_settings(version: SpecVersion) -> dict[str, Setting]:
    outlines = _outlines(version.protocol or version.trial)
    return {name: plan_outline(version.plan, outline) for name, outline in outlines.items()}


def _alternative_settings(version: SpecVersion, name: str) -> dict[str, Setting]:
    """Empty if the spec has no such alternative."""
    trial = version.alternatives.get(name)
    return {group: outline.whole() for group, outline in _outlines(trial).items()} if trial else {}


def _of_groups(old: Mapping[str, Setting], new: Mapping[str, Setting]) -> Iterator[_Difference]:
    """Of two models, each as `_outlines` has it. What changes alike in several groups is said once."""
    if not old or not new:
        yield from _differences(next(iter(old.values()), None), next(iter(new.values()), None))
        return
    removed, added = ([name for name in one if name and name not in other] for one, other in ((old, new), (new, old)))
    if removed or added:
        before, after = (str(names_words(names)) if names else None for names in (removed, added))
        yield _Difference(("groups",), before, after)
    pairs = {name: (old[name], new[name]) for name in new if name in old}
    pairs = pairs or {"": (next(iter(old.values())), next(iter(new.values())))}
    having: dict[_Difference, list[str]] = {}
    for name, pair in pairs.items():
        for difference in _differences(*pair):
            having.setdefault(difference, []).append(name)
    for difference, names in sorted(having.items(), key=lambda entry: len(entry[1]) < len(pairs)):
        who = f"group{'s' * (len(names) > 1)} {names_words(names, pairs)}" if len(names) < len(pairs) else ""
        yield replace(difference, path=(who, *difference.path))


def changes(old: SpecVersion, new: SpecVersion) -> list[Change]:
    """Never empty if the fingerprints differ. What an alternative only inherits from the main model is said once."""
    found = list(_of_groups(_main_settings(old), _main_settings(new)))
    inherited = set(found)
    for name in {**old.plan.alternatives, **new.plan.alternatives}:
        for difference in _of_groups(_alternative_settings(old, name), _alternative_settings(new, name)):
            if difference not in inherited:
                found.append(replace(difference, path=(f"alternative {name}", *difference.path)))
    if not found and old.plan.fingerprint != new.plan.fingerprint:
        return [_UNTRACED]
    return [difference.worded() for difference in found]
