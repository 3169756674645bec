"""How much room text takes, and how it is broken into lines. Lengths are in inches, and sizes of type in points."""

from functools import lru_cache

import matplotlib
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from borrowspec.presentation.report.markup import printable

SIZE, TICK_SIZE, NOTE_SIZE = 8.5, 7.5, 7.0
_LEADING = 1.25
_SLACK = 1.04
"""A renderer moves each letter to a whole pixel."""
_LONGEST = 240
"""In characters. Text beyond this would leave a page no room for its figure."""


@lru_cache(maxsize=4096)
def _advance(letter: str, bold: bool, families: tuple[str, ...]) -> float:
    """In ems. Only ink is measured, so the letter stands between two others."""
    font = FontProperties(family=list(families), weight="bold" if bold else "normal", size=1)
    between, without = (text_to_path.get_text_width_height_descent(s, font, False)[0] for s in (f"|{letter}|", "||"))
    return float(between - without)


def width_of(text: str, size: float = SIZE, bold: bool = False) -> float:
    """Of its longest line, and rather too much than too little."""
    families = tuple(matplotlib.rcParams["font.family"])
    ems = max(sum(_advance(letter, bold, families) for letter in line) for line in text.split("\n"))
    return _SLACK * ems * size / 72


def height_of(text: str, size: float = SIZE) -> float:
    """Of all its lines; 0 without any."""
    return len(text.splitlines()) * _LEADING * size / 72


def _start_within(text: str, room: float, size: float, bold: bool) -> int:
    """How many of its first letters fit. One always does."""
    used = 0.0
    for index, letter in enumerate(text):
        used += width_of(letter, size, bold)
        if used > room:
            return max(index, 1)
    return len(text)


def wrapped(text: str, room: float, size: float = SIZE, bold: bool = False) -> str:
    """With line breaks, between words or after an underscore if it can be, so that no line is wider than `room`."""
    rest = " ".join(printable(text).split())
    if len(rest) > _LONGEST:
        rest = f"{rest[: _LONGEST // 2]} … {rest[-_LONGEST // 3 :]}"
    lines = []
    while rest:
        end = _start_within(rest, room, size, bold)
        if end < len(rest):
            end = max(rest.rfind(" ", 0, end + 1), rest.rfind("_", 0, end) + 1) or end
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    return "\n".join(lines)
