"""A diagnostic is a code and its fields. `presentation.diagnostics` puts it into words."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from borrowspec.errors import AccuracyError


@dataclass(frozen=True)
class Diagnostic:
    code: str
    fields: Mapping[str, Any] = field(default_factory=dict)
    """What its message needs: numbers with all their digits, names, flags, and tuples of those."""


@dataclass
class Notes:
    """Collects the diagnostics of one result, each once, in the order in which they arise."""

    items: list[dict[str, str]] = field(default_factory=list)

    def add(self, code: str, message: str) -> None:
        if (item := {"code": code, "message": message}) not in self.items:
            self.items.append(item)

    @contextmanager
    def optional(self, subject: str) -> Iterator[None]:
        """For a side result, whose failure should not withhold the rest."""
        try:
            yield
        except AccuracyError:
            self.add(
                "remote_tails",
                f"{subject[0].upper()}{subject[1:]} is not given: it rests on tails too remote to integrate.",
            )
