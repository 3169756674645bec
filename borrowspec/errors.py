"""What can go wrong: bad input, located in its file, and accuracy that was not reached."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, SupportsFloat


@dataclass(frozen=True, order=True)
class Location:
    """A line of a file. Line 0 stands for the whole file, or for input that has no lines."""

    file: str
    line: int = 0
    used_at: "Location | None" = None
    """For a line inside a structure, the line that used the structure."""
    causes: "Mapping[int, Cause] | None" = field(default=None, compare=False, repr=False)
    """For a line that uses a built-in structure: the cause of a failure at each line of that structure."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Cause:
    """The part of the user's file that a line of a built-in structure rests on, and words that name it."""

    at: Location
    words: str


@dataclass(frozen=True)
class Problem:
    """One mistake: where it is, and what to do about it."""

    at: Location
    message: str

    def in_users_terms(self) -> "Problem":
        """A problem inside a built-in structure, which the user cannot edit, moves to the input that caused it."""
        use = self.at.used_at
        if use is None or use.causes is None:
            return self
        cause = use.causes.get(self.at.line, Cause(use, "the built-in structure fails here"))
        return Problem(cause.at, f"{cause.words}: {self.message} (see {self.at})")

    def __str__(self) -> str:
        lines = [f"{self.at}: {self.message}"]
        use = self.at.used_at
        while use:
            lines.append(f"{use}: the structure is used here")
            use = use.used_at
        return "\n".join(lines)


class SpecError(ValueError):
    """Bad input. `problems` holds every mistake found, in the order of the file."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        distinct = dict.fromkeys(problem.in_users_terms() for problem in problems)
        self.problems = sorted(distinct, key=lambda problem: (problem.at.file, problem.at.line))
        super().__init__("\n".join(map(str, self.problems)))

    def __reduce__(self) -> tuple[Any, ...]:
        # An exception is otherwise made again from its message, which is not what this class or a subclass takes.
        return ValueError.__new__, (type(self), *self.args), vars(self)


class AccuracyError(ArithmeticError):
    """A number could not be computed to the stated accuracy, so none is given."""


class ImpossibleDataError(SpecError, AccuracyError):
    """Bad input for the main result; for a side result, one more number that cannot be given."""


def refusal(at: Location, message: str) -> SpecError:
    """The error for a single mistake."""
    return SpecError([Problem(at, message)])


def listing(words: Iterable[str], conjunction: str = "or") -> str:
    """The words as in "a, b or c"."""
    *first, last = list(words) or ["nothing"]
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def in_full(number: SupportsFloat) -> str:
    """A number for a message, with all the digits that a user is likely to have typed."""
    return f"{float(number):.12g}"


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that this one is most likely a misspelling of, if any."""
    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7)
    return by_lower[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """What to write in place of an unknown word."""
    known = list(known)
    if match := nearest(word, known):
        return f"write '{match}'"
    return f"write one of {listing(known)}" if known else "remove it"
