"""A tree of settings in words, in which two specs can be compared whatever their text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Setting:
    """Two of the same `kind` are compared part by part, and any others as wholes, by their `words`."""

    words: str
    kind: str
    parts: Mapping[str, "Setting"] = field(default_factory=dict)
    item: str = ""
    """If the parts are a sequence, what one is called. Two of the same length are compared by position."""


Parts = Mapping[str, Setting | str | None]
"""By name. Text stands for a setting without parts, and None for one that is absent."""


def single(text: str) -> Setting:
    line = " ".join(text.split())
    return Setting(line, kind=line)


def setting_of(parts: Parts, summary: str = "", kind: str = "") -> Setting:
    settings = {}
    for name, part in parts.items():
        if part is not None:
            settings[name] = single(part) if isinstance(part, str) else part
    return Setting(summary, kind, settings)


def quoted(text: str | Iterable[str] | None) -> str | None:
    if text is None:
        return None
    return f'"{text}"' if isinstance(text, str) else f'"{"; ".join(text)}"'


def each_named(parts: Mapping[str, str | None]) -> list[str]:
    """Such as "sd 2", for each part that is there."""
    return [f"{name} {value}" for name, value in parts.items() if value]
