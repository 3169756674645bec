"""The text around one pair of axes. None of it lies on the data. Lengths are in inches."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator

from borrowspec.expressions.arrays import Array
from borrowspec.presentation.report.figures.lettering import NOTE_SIZE, SIZE, TICK_SIZE, height_of, width_of, wrapped
from borrowspec.presentation.report.figures.ticks import have_room

PAD = 0.05
OVERHANG = 0.12
"""How far a label may reach beyond each end of its panel."""
_TEXT: dict[str, Any] = {"fontsize": SIZE, "parse_math": False}
_TICK_ROOM = 0.07
"""From an axis to its tick labels."""
_NOTE_GAP = 0.1
_MOST_UPRIGHT_LINES = 2
_UPRIGHT_LEVEL = 1.3
"""The room for a name that stands upright below its axis."""


def _ticks(axis: Axis) -> tuple[list[float], list[str]]:
    """Their places and labels. Of ticks that were set by hand, every second is dropped until the rest have room."""
    places = list(axis.get_majorticklocs())
    labels = axis.get_major_formatter().format_ticks(places)
    while isinstance(axis.get_major_locator(), FixedLocator) and not have_room(axis, places, labels):
        places, labels = places[::2], labels[::2]
        axis.set_ticks(places, labels, parse_math=False)
    return places, labels


def _apart(places: Sequence[float], widths: Array, room: float) -> Array:
    """The centres of some texts that fit the room, as near these rising places as they can be without touching."""
    packed = np.cumsum(widths + _NOTE_GAP) - _NOTE_GAP - widths / 2
    shifts = np.asarray(places) - packed
    # A later text may not be shifted less than an earlier one. Those that would be meet halfway.
    shifts = (np.maximum.accumulate(shifts) + np.minimum.accumulate(shifts[::-1])[::-1]) / 2
    return np.asarray(packed + np.clip(shifts, 0, max(room - packed[-1] - widths[-1] / 2, 0)))


@dataclass
class Panel:
    """One pair of axes, and all the text around it."""

    axes: Axes
    x_label: str = ""
    y_label: str = ""
    title: str = ""
    notes: list[tuple[float, str, str]] = field(default_factory=list)
    """Above the panel: a place on its horizontal axis, the words, and their colour."""
    names: list[tuple[float, str, dict[str, Any]]] = field(default_factory=list)
    """To its left: a place on the vertical axis, the words, and their style."""
    levels: Sequence[tuple[float, str]] = ()
    """In place of the ticks of the horizontal axis."""

    def _share(self, x: float) -> float:
        low, high = self.axes.get_xlim()
        return (x - low) / (high - low)

    def _upright(self, height: float) -> str:
        """The label of the vertical axis. Empty if it is so long that it has to stand above the panel."""
        label = wrapped(self.y_label, height + 2 * OVERHANG)
        return label if len(label.splitlines()) <= _MOST_UPRIGHT_LINES else ""

    def _beside_axis(self) -> float:
        """The width of the tick labels on the left, or of the names there."""
        widths = [width_of(label, TICK_SIZE) for label in _ticks(self.axes.yaxis)[1]]
        widths += [width_of(name, style.get("fontsize", SIZE), "fontweight" in style) for _, name, style in self.names]
        return _TICK_ROOM + max(widths, default=0)

    def margins(self, width: float, height: float) -> tuple[float, float]:
        """The room that the text needs to the left and to the right of a panel of this size."""
        left = self._beside_axis() + PAD + height_of(self._upright(height))
        right = 0.0
        for place, label in zip(*_ticks(self.axes.xaxis), strict=True):
            half, x = width_of(label, TICK_SIZE) / 2, self._share(place) * width
            left, right = max(left, half - x), max(right, x + half - width)
        return left + PAD, right + PAD

    def _note_rows(self, width: float) -> list[list[tuple[float, str, str]]]:
        """From left to right, in as few rows as hold them."""
        notes = sorted(
            (self._share(x) * width, wrapped(words, width, NOTE_SIZE), colour) for x, words, colour in self.notes
        )
        for count in range(1, len(notes) + 1):
            rows = [notes[start::count] for start in range(count)]
            if all(
                sum(width_of(words, NOTE_SIZE) + _NOTE_GAP for _, words, _ in row) <= width + _NOTE_GAP for row in rows
            ):
                return rows
        return []

    def _write_notes(self, width: float, height: float) -> float:
        """Each stands as near its place as its neighbours let it. Gives the height of all the rows."""
        above = 0.0
        for row in self._note_rows(width):
            widths = np.array([width_of(words, NOTE_SIZE) for _, words, _ in row])
            for centre, (_, words, colour) in zip(_apart([x for x, _, _ in row], widths, width), row, strict=True):
                style: dict[str, Any] = _TEXT | {"fontsize": NOTE_SIZE, "color": colour, "ha": "center", "va": "bottom"}
                self.axes.text(
                    centre / width, 1 + (above + PAD / 2) / height, words, transform=self.axes.transAxes, **style
                )
            above += max(height_of(words, NOTE_SIZE) for _, words, _ in row)
        return above

    def _write_levels(self, width: float) -> float:
        """Across if they have room, and otherwise upright. Gives the height of the tick labels."""
        if not self.levels:
            return height_of("0", TICK_SIZE)
        places = [place for place, _ in self.levels]
        room = min(np.diff([self._share(place) for place in places]), default=1) * width - 2 * PAD
        words = " ".join(name for _, name in self.levels).split()
        is_across = all(width_of(word, TICK_SIZE) <= room for word in words)
        labels = [wrapped(name, room if is_across else _UPRIGHT_LEVEL, TICK_SIZE) for _, name in self.levels]
        self.axes.set_xticks(places, labels, rotation=0 if is_across else 90, parse_math=False)
        return max((height_of if is_across else width_of)(label, TICK_SIZE) for label in labels)

    def write(self, width: float, height: float, span: float) -> tuple[float, float]:
        """Sets all but the title at fixed positions, and gives the room that it takes above and below the panel.

        The label of the horizontal axis is centred on `span`, which may take in the panels to the right.
        """
        axes = self.axes
        _ticks(axes.xaxis)
        upright = self._upright(height)
        axes.set_ylabel(upright, **_TEXT)
        axes.yaxis.set_label_coords(-(self._beside_axis() + PAD) / width, 0.5)
        for y, name, style in self.names:
            place: dict[str, Any] = _TEXT | {"transform": axes.get_yaxis_transform(), "ha": "right", "va": "center"}
            axes.text(-_TICK_ROOM / width, y, name, **(place | style))
        above = self._write_notes(width, height)
        if self.y_label and not upright:
            label = wrapped(self.y_label, width, TICK_SIZE)
            style = _TEXT | {"fontsize": TICK_SIZE, "va": "bottom"}
            axes.text(0, 1 + (above + PAD) / height, label, transform=axes.transAxes, **style)
            above += PAD + height_of(label, TICK_SIZE)
        below = _TICK_ROOM + self._write_levels(width) + PAD / 2
        label = wrapped(self.x_label, span + 2 * OVERHANG)
        axes.set_xlabel(label, **_TEXT)
        axes.xaxis.set_label_coords(span / width / 2, -below / height)
        return above, below + height_of(label) + PAD

    def write_title(self, width: float, height: float, span: float, above: float) -> float:
        """Sets it so far above the panel and centred on `span`, and gives the room that it and that take."""
        title = wrapped(self.title, span + 2 * OVERHANG, bold=True)
        x, y = span / width / 2, 1 + (above + PAD) / height
        self.axes.set_title(title, x=x, y=y, pad=0, va="bottom", fontweight="bold", **_TEXT)
        return above + height_of(title) + 2 * PAD
