"""One of several arms or groups: which part of the spec is its own, and how its mistakes are told."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from borrowspec.errors import Problem, listing, nearest
from borrowspec.spec.document import shortened

CONTROL = "control"
_MOST_NAMED = 6


def quoted(names: Iterable[str], conjunction: str = "and") -> str:
    """Users' names for a message. A long list is cut short."""
    words = [f"'{shortened(name)}'" for name in names]
    if len(words) > _MOST_NAMED:
        words[_MOST_NAMED - 1 :] = [f"{len(words) - _MOST_NAMED + 1} more"]
    return listing(words, conjunction)


@dataclass(frozen=True)
class Roster:
    """The names of a trial's arms or groups."""

    substudies: tuple[str, ...]
    has_control: bool

    @property
    def kind(self) -> str:
        return "arm" if self.has_control else "group"

    @property
    def names(self) -> tuple[str, ...]:
        """Those that data must give: the control comes first."""
        return (CONTROL, *self.substudies) if self.has_control else self.substudies

    def called(self, names: Collection[str]) -> str:
        """As in "the arms 'low' and 'high'"."""
        return f"the {self.kind}{'s' * (len(names) > 1)} {quoted(names)}"

    def mistakes(self, given: Collection[str], subject: str) -> dict[str | None, str]:
        """What keeps these keys from naming every arm or group: by each unknown key, and under None what they lack.

        A misspelt name is not also missing. `subject` is what has the keys, as in "this truth".
        """
        missing = [name for name in self.names if name not in given]
        mistakes: dict[str | None, str] = {}
        for key in given:
            if key in self.names:
                continue
            meant = nearest(shortened(key), missing)
            if meant:
                missing.remove(meant)
            advice = f"write '{meant}'" if meant else f"the spec has {self.called(self.names)}"
            mistakes[key] = f"'{shortened(key)}' is no {self.kind}; {advice}"
        if missing:
            mistakes[None] = f"{subject} leaves out {self.called(missing)}; give every {self.kind}"
        return mistakes

    def merged(self, found: Mapping[str, Iterable[Problem]]) -> list[Problem]:
        """Each substudy's mistakes, told once. One that only some of them have names those."""
        having: dict[Problem, list[str]] = {}
        for name, problems in found.items():
            for problem in dict.fromkeys(problem.in_users_terms() for problem in problems):
                having.setdefault(problem, []).append(name)
        merged = []
        for problem, names in having.items():
            message = self._in_own_names(problem.message, names[0])
            if len(names) < len(self.substudies):
                message = f"for {self.called(names)}, {message}"
            merged.append(Problem(problem.at, message))
        return merged

    def _in_own_names(self, message: str, name: str) -> str:
        """A comparison is checked as two arms, so its messages call the arm "treatment"."""
        if not self.has_control or "treatment" in self.substudies:
            return message
        return re.sub(r"\btreatment(?= arm| \d| is -?\d)", lambda _: name, message)


@dataclass(frozen=True)
class Substudy:
    """The arm or the group for which a part of the spec is being read."""

    name: str
    roster: Roster

    @property
    def own(self) -> tuple[str, ...]:
        """The names of its data, in the order of an analysis's arms."""
        return (self.name, CONTROL) if self.roster.has_control else (self.name,)
