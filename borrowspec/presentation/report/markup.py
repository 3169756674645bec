"""CommonMark in which text stays text: a plain string is escaped, and only `Markup` passes as it is."""

import re
from collections.abc import Iterable

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ud800-\udfff\ufdd0-\ufdef\ufeff\ufffe\uffff]")
_SPACE = re.compile(r"[^\S\u00a0\u202f]+")
# What can open markup anywhere, and what does so only at the start of a line.
_ACTIVE = re.compile(r"[\\`*_\[\]<>{}|$&#~^@]|!$")
_OPENING = re.compile(r"^( ?\d+(?=[.)](?: |$))| ?(?=[-+=]|::))")

_MARKED = re.compile(r"\\(?P<escaped>.)|(?P<math>\$.*?\$)|(?P<fence>`+) ?(?P<code>.*?) ?(?P=fence)|\*")


class Markup(str):
    """Trusted CommonMark. Any operation of `str` gives a plain string again, which is escaped."""

    __slots__ = ()


def printable(text: str) -> str:
    """Without the control characters that no format can hold."""
    return _INVISIBLE.sub("", text)


def escape(value: object) -> Markup:
    """Any value as CommonMark that shows just its text. Markup is left as it is."""
    if isinstance(value, Markup):
        return value
    text = _ACTIVE.sub(r"\\\g<0>", _SPACE.sub(" ", printable(str(value))))
    return Markup(_OPENING.sub(r"\1\\", text))


def markup(pattern: str, *values: object, **named: object) -> Markup:
    """A trusted pattern, filled as by `str.format` with escaped values."""
    return Markup(pattern.format(*map(escape, values), **{name: escape(value) for name, value in named.items()}))


def joined(items: Iterable[object], separator: str = "") -> Markup:
    return Markup(separator.join(map(escape, items)))


def listing(items: Iterable[object], conjunction: str = "and") -> Markup:
    """Such as "a, b and c", with each item escaped."""
    *first, last = list(items) or ["none"]
    return markup("{} {} {}", joined(first, ", "), conjunction, last) if first else escape(last)


def math(latex: str) -> Markup:
    """Inline math. Its bars are spelt out, because a bare one would end the cell of a table."""
    bars = {r"\|": r"\Vert ", "|": r"\vert "}
    return Markup("$" + " ".join(re.sub(r"\\?\|", lambda bar: bars[bar[0]], latex).split()) + "$")


def emphasis(text: str) -> Markup:
    return markup("*{}*", text.strip()) if printable(text).strip() else Markup()


def paragraphs(text: str) -> Markup:
    """Text in which an empty line starts a paragraph."""
    return joined((part.strip() for part in re.split(r"\n\s*\n", text.strip())), "\n\n")


def _fence(text: str, least: int) -> str:
    """A run of backticks that is longer than any in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> Markup:
    text = _SPACE.sub(" ", printable(text)).strip()
    fence = _fence(text, 1)
    pad = " " if "`" in text else ""
    return Markup(f"{fence}{pad}{text}{pad}{fence}" if text else "")


def verbatim(text: str, language: str = "") -> Markup:
    """A block of code."""
    text = "\n".join(printable(text).rstrip().splitlines())
    fence = _fence(text, 3)
    return Markup(f"\n{fence}{language}\n{text}\n{fence}\n")


def plain(value: object) -> str:
    """The text of a cell or a caption, for a CSV file. Math stays LaTeX between dollars."""
    if not isinstance(value, Markup):
        return str(value)
    return _MARKED.sub(lambda found: found["escaped"] or found["math"] or found["code"] or "", value)
