"""Measures LaTeX and breaks it into lines, since no output format warns of a formula that is wider than the page."""

import re
from collections.abc import Iterator, Sequence

LINE = 37.0
"""In ems: the text of an A4 page, less the equation's number."""

_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|.", re.DOTALL)
_WIDTHS = {
    **dict.fromkeys((" ", r"\left", r"\right", r"\mathrm", r"\text", r"\operatorname", r"\hat", r"\tilde"), 0.0),
    **dict.fromkeys(("+", "-", "=", "<", ">", r"\times", r"\sim", r"\propto", r"\le", r"\ge", r"\sum", r"\prod"), 1.3),
    **dict.fromkeys((r"\exp", r"\log", r"\max", r"\min", r"\qquad"), 1.8),
    **dict.fromkeys((r"\sqrt", r"\int", r"\Pr", r"\quad", r"\infty"), 1.0),
    **dict.fromkeys((".", r"\,"), 0.25),
}


def _measure(tokens: Iterator[str], single: bool = False) -> float:
    total = 0.0
    for token in tokens:
        if token == "}":
            break
        if token in (r"\frac", r"\binom"):
            total += max(_measure(tokens, True), _measure(tokens, True)) + (0.3 if token == r"\frac" else 1.4)
        elif token in ("^", "_"):
            total += 0.6 * _measure(tokens, True)
        else:
            total += _measure(tokens) if token == "{" else _WIDTHS.get(token, 0.52)
        if single:
            break
    return total


def width(latex: str) -> float:
    """Roughly, in ems."""
    return _measure(iter(_TOKEN.findall(latex)))


def split_before(latex: str, *signs: str) -> list[str]:
    """Cut before each of these signs that stands outside every group and bracket."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(latex):
        depth += (token in ("{", r"\left")) - (token in ("}", r"\right"))
        if depth == 0 and token in signs:
            parts.append("")
        parts[-1] += token
    return parts


def _packed(parts: Sequence[str], room: float, joint: str = "") -> list[str]:
    lines = [parts[0]]
    for part in parts[1:]:
        if width(lines[-1] + joint + part) <= room:
            lines[-1] += joint + part
        else:
            lines.append(part)
    return lines


def _continued(side: str, room: float) -> list[str]:
    """One side of an equation, with its sign, broken between terms and, failing that, between factors."""
    sign, _, formula = side.partition(" ")
    terms = filter(None, split_before(formula, "+", "-"))
    parts = [
        p for term in terms for p in (split_before(term, r"\times", r"\exp") if width(term) > room - 2 else [term])
    ]
    first, *rest = _packed(parts, room - 2)
    return [f"{sign} {first}", *map(_indented, rest)]


def _indented(line: str) -> str:
    """A sign that opens a line would be set as a number's own, with no space after it."""
    if line[0] in "+-":
        return rf"\quad {line[0]} \: {line[1:].lstrip()}"
    return r"\quad {} " + r"\times " * line.startswith(r"\exp") + line


def _rows(lhs: str, sides: Sequence[str], room: float) -> list[str]:
    lines = [line for packed in _packed(sides, room, " ") for line in _continued(packed, room)]
    return [f"{lhs} &{lines[0]}", *(f"&{line}" for line in lines[1:])]


def arranged(chains: Sequence[Sequence[str]]) -> str:
    """Each chain is a left side, then sides that start with their sign. They share a line if that fits."""
    line = r", \qquad ".join(" ".join(chain) for chain in chains)
    if width(line) <= LINE:
        return line
    room = LINE - max(width(chain[0]) for chain in chains)
    if room < LINE / 2:
        rows = [row for lhs, *sides in chains for row in (f"&{lhs}", *_rows("", sides, LINE))]
    else:
        rows = [row for lhs, *sides in chains for row in _rows(lhs, sides, room)]
    return r"\begin{aligned} " + r" \\ ".join(rows) + r" \end{aligned}"
