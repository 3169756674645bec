"""Measures LaTeX and breaks it into lines, since no output format warns of a formula that is wider than the page."""

import re
from collections.abc import Iterator, Sequence

LINE = 37.0
"""In ems: the text of an A4 page, less the equation's number."""
_INDENT = 2.0
"""In ems: what a sign and the indent of a continued line take."""

_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|.", re.DOTALL)
_WIDTHS = {
    **dict.fromkeys((" ", r"\left", r"\right", r"\hat", r"\tilde"), 0.0),
    **dict.fromkeys((r"\mathrm", r"\mathcal", r"\text", r"\operatorname"), 0.0),
    **dict.fromkeys(("+", "-", "=", "<", ">", r"\times", r"\sim", r"\propto", r"\le", r"\ge", r"\sum", r"\prod"), 1.3),
    **dict.fromkeys((r"\exp", r"\log", r"\max", r"\min", r"\qquad"), 1.8),
    **dict.fromkeys((r"\sqrt", r"\int", r"\Pr", r"\quad", r"\infty"), 1.0),
    **dict.fromkeys((".", r"\,"), 0.25),
}
_LETTER_WIDTH = 0.52
_SCRIPT_SIZE = 0.6
_AROUND_STACK = {r"\frac": 0.3, r"\binom": 1.4}
"""The width that each adds to the wider of its two parts."""


def _measure(tokens: Iterator[str], single: bool = False) -> float:
    """The width up to the end of the current group, or of a `single` token or group."""
    total = 0.0
    for token in tokens:
        if token == "}":
            break
        if token in _AROUND_STACK:
            total += max(_measure(tokens, single=True), _measure(tokens, single=True)) + _AROUND_STACK[token]
        elif token in ("^", "_"):
            total += _SCRIPT_SIZE * _measure(tokens, single=True)
        elif token == "{":
            total += _measure(tokens)
        else:
            total += _WIDTHS.get(token, _LETTER_WIDTH)
        if single:
            break
    return total


def width(latex: str) -> float:
    """Roughly, in ems."""
    return _measure(iter(_TOKEN.findall(latex)))


def split_before(latex: str, *signs: str) -> list[str]:
    """The text, cut before each of these signs that stands outside every group and bracket."""
    parts = [""]
    depth = 0
    for token in _TOKEN.findall(latex):
        if token in ("{", r"\left"):
            depth += 1
        elif token in ("}", r"\right"):
            depth -= 1
        if depth == 0 and token in signs:
            parts.append("")
        parts[-1] += token
    return parts


def has_outside(latex: str, *signs: str) -> bool:
    """Whether one of these signs stands outside every group and bracket."""
    return len(split_before(latex, *signs)) > 1


def bracketed(latex: str) -> str:
    return rf"\left({latex}\right)"


def as_factor(latex: str) -> str:
    """In brackets, if it is a sum or is negative."""
    return bracketed(latex) if has_outside(latex, "+", "-") else latex


def _packed(parts: Sequence[str], room: float, joint: str = "") -> list[str]:
    """The parts, joined into lines that each take as many as fit."""
    lines = [parts[0]]
    for part in parts[1:]:
        if width(lines[-1] + joint + part) <= room:
            lines[-1] += joint + part
        else:
            lines.append(part)
    return lines


def _indented(line: str) -> str:
    """A line that continues another. A sign that opens it would otherwise be set as that of a number."""
    if line[0] in "+-":
        return rf"\quad {line[0]} \: {line[1:].lstrip()}"
    if line.startswith(r"\exp"):
        return rf"\quad {{}} \times {line}"
    return rf"\quad {{}} {line}"


def _continued(side: str, room: float) -> list[str]:
    """One side of an equation, with its sign, broken between terms and, failing that, between factors."""
    sign, _, formula = side.partition(" ")
    room -= _INDENT
    parts = []
    for term in split_before(formula, "+", "-"):
        if width(term) > room:
            parts += split_before(term, r"\times", r"\exp")
        elif term:
            parts.append(term)
    first, *rest = _packed(parts, room)
    return [f"{sign} {first}", *map(_indented, rest)]


def _rows(lhs: str, sides: Sequence[str], room: float) -> list[str]:
    """The rows of an `aligned` environment for one chain."""
    lines = []
    for packed in _packed(sides, room, " "):
        lines += _continued(packed, room)
    return [f"{lhs} &{lines[0]}", *(f"&{line}" for line in lines[1:])]


def arranged(chains: Sequence[Sequence[str]]) -> str:
    """Each chain is a left side, then sides that start with their sign. They share a line if that fits."""
    line = r", \qquad ".join(" ".join(chain) for chain in chains)
    if width(line) <= LINE:
        return line
    room = LINE - max(width(chain[0]) for chain in chains)
    rows = []
    for lhs, *sides in chains:
        if room < LINE / 2:
            # The left side is so wide that it gets a row to itself.
            rows += [f"&{lhs}", *_rows("", sides, LINE)]
        else:
            rows += _rows(lhs, sides, room)
    return r"\begin{aligned} " + r" \\ ".join(rows) + r" \end{aligned}"
