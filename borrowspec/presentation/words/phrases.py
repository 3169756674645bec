"""Plain text that remembers which of its parts are names from the spec, so that a document can typeset those."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, TypeVar

from borrowspec.graph.derivation.names import label

Text = TypeVar("Text", bound=str)


@dataclass(frozen=True)
class SpecName:
    """A name inside a phrase. A document sets a symbol as math, and any other name in italics."""

    text: str
    is_symbol: bool

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class SpecCode:
    """A formula inside a phrase, as the spec types it. A document sets it as code."""

    text: str

    def __str__(self) -> str:
        return self.text


Part = str | SpecName | SpecCode


class Phrase(str):
    """Text made of `parts`: names, and the plain text between them. Any operation of `str` forgets the names."""

    parts: tuple[Part, ...]

    def __new__(cls, *pieces: Part) -> Self:
        parts: list[Part] = []
        for piece in pieces:
            for part in piece.parts if isinstance(piece, Phrase) else [piece]:
                if parts and isinstance(part, str) and isinstance(parts[-1], str):
                    parts[-1] += part
                else:
                    parts.append(part)
        self = super().__new__(cls, "".join(map(str, parts)))
        self.parts = tuple(parts)
        return self


def symbol_name(name: object) -> Phrase:
    """The name of a parameter, a constant or a hyperparameter."""
    return Phrase(SpecName(str(name), is_symbol=True))


def label_name(name: str) -> Phrase:
    """The name of a component, a covariate or a derived quantity, with spaces for its underscores."""
    return Phrase(SpecName(label(name), is_symbol=False))


def as_typed(formula: str) -> Phrase:
    return Phrase(SpecCode(formula))


def phrase(pattern: str, *values: str) -> Phrase:
    """The pattern with a value in place of each `{}`. Unlike an f-string, it keeps the names in those values."""
    first, *rest = pattern.split("{}")
    pieces = [first]
    for value, following in zip(values, rest, strict=True):
        pieces += [value, following]
    return Phrase(*pieces)


def join_phrases(items: Iterable[str], separator: str) -> Phrase:
    pieces: list[str] = []
    for item in items:
        pieces += [separator, item]
    return Phrase(*pieces[1:])


def list_phrases(items: Iterable[str]) -> Phrase:
    """Such as "a, b and c"."""
    *first, last = items
    if not first:
        return Phrase(last)
    return phrase("{} and {}", join_phrases(first, ", "), last)


def capital(text: Text) -> Text:
    """With a capital first letter, if it starts with an ordinary word: pH, mRNA and θ stay. Markup stays markup."""
    if not re.match(r"[a-z][a-zß-ÿ'’-]*[,.:;]?(\s|$)", text):
        return text
    return type(text)(text[:1].upper() + text[1:])


def lowered(title: str) -> str:
    """A title for the middle of a phrase. An abbreviation or a symbol stays as it is."""
    if title[1:2].islower():
        return title[0].lower() + title[1:]
    return title


def sentence(text: Text) -> Text:
    """With a capital, and with a full stop unless it has an ending."""
    words: str = capital(text.strip())
    if not words:
        return text
    if not words.endswith((".", "?", "!")):
        words += "."
    return type(text)(words)


def with_article(percentage: str) -> str:
    """Such as "a 95%" or "an 80%"."""
    return f"an {percentage}" if re.match(r"8|1[18]\b", percentage) else f"a {percentage}"


def indefinite(noun: str) -> str:
    """Such as "a ratio" or "an odds ratio". The u of "uniform" sounds as a consonant."""
    return f"an {noun}" if noun[0] in "aeio" else f"a {noun}"


def counted(count: str, noun: tuple[str, str]) -> Phrase:
    """Such as "1 event" or "14 events", from a printed number and a noun's singular and plural."""
    singular, plural = noun
    return phrase("{} {}", count, singular if count == "1" else plural)


def with_unit(text: str, unit: str | None) -> str:
    return f"{text} ({unit})" if unit else text
