"""Panels and their labels. The margins come from the measured text: a layout engine would draw every figure twice.

Lengths are in inches.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from borrowspec.presentation.report.figures.legends import add_legend
from borrowspec.presentation.report.figures.lettering import TICK_SIZE, height_of, width_of, wrapped
from borrowspec.presentation.report.figures.panels import OVERHANG, PAD, Panel
from borrowspec.presentation.report.figures.ticks import read_as_numbers, read_as_ratios
from borrowspec.presentation.report.options import TEXT_WIDTH
from borrowspec.presentation.words.telling import Telling

Style = dict[str, Any]
"""Keyword arguments for matplotlib."""

INK, BLUE, GREY, PALE, RUST = "#111111", "#1f4e8c", "#707070", "#dbe4f0", "#b5541c"
DASHED, DOTTED = (0, (5, 2)), (0, (1, 1.4))
STYLES: list[Style] = [
    {"linestyle": "-", "color": BLUE, "linewidth": 1.3},
    {"linestyle": DASHED, "color": INK, "linewidth": 1.3},
    {"linestyle": DOTTED, "color": RUST, "linewidth": 1.3},
    {"linestyle": (0, (6, 1.5, 1, 1.5)), "color": "#2e7d5b", "linewidth": 1.3},
    {"linestyle": (0, (2.5, 2.5)), "color": GREY, "linewidth": 1.3},
    {"linestyle": (0, (6, 1.5, 1, 1.5, 1, 1.5)), "color": "#7b4f9d", "linewidth": 1.3},
]
"""Each has its own dashes, so that none needs its colour."""

GUIDE: Style = {"color": GREY, "linewidth": 0.6, "linestyle": (0, (2, 2))}
"""Of a line that marks a place on an axis."""
NAME_WIDTH = 2.3
"""The room for the name of a row, to the left of its panel."""

_LEAST_LEFT, _LEAST_RIGHT, _LEAST_GAP = 0.6, 0.14, 0.3
_MOST_HEIGHT = 8.2
"""Of a figure that fits a page with its caption."""
_LEAST_PANEL_HEIGHT = 0.7
_AROUND_A_PANEL = 0.4
"""The height of its ticks, its notes and the gaps between them."""


def columns_for(count: int) -> int:
    """How many panels stand side by side. Four make a square."""
    return 2 if count == 4 else 3


def log_ticks(axes: Axes, low: float, high: float) -> None:
    """Sets the limits and ticks of an axis that is drawn in natural logarithms and read in the values themselves."""
    read_as_ratios(axes.xaxis)
    axes.set_xlim(low, high)


def tell_axis(axis: Axis, told: Telling) -> None:
    """Gives plain ticks to the axis of a ratio, whose values were drawn at `told.place`."""
    if told.has_log_axis:
        read_as_ratios(axis)


def _write_row(row: Sequence[Panel], width: float, height: float, gap: float) -> tuple[float, float]:
    """Gives the room above and below. A title that all panels share stands once, and so does a long label."""
    whole = len(row) * (width + gap) - gap
    first, *others = row
    label_span = title_span = width
    if all(panel.title == first.title for panel in others):
        title_span = whole
        for panel in others:
            panel.title = ""
    if all(panel.x_label == first.x_label for panel in others) and width_of(first.x_label) > width + 2 * OVERHANG:
        label_span = whole
        for panel in others:
            panel.x_label = ""
    above, below = np.max([panel.write(width, height, label_span) for panel in row], axis=0)
    return max(panel.write_title(width, height, title_span, above) for panel in row), below


class Canvas:
    """`count` panels of this `height`, row by row, under a legend with these labels.

    `beside` is left free to the right of each panel.
    """

    def __init__(self, count: int, columns: int, height: float, legend: Sequence[str] = (), beside: float = 0) -> None:
        self.figure = Figure(figsize=(TEXT_WIDTH, height))
        self._columns, self._height, self._legend, self._beside = min(columns, count), height, legend, beside
        self.panels = [self._axes() for _ in range(count)]
        self._panels = [Panel(axes) for axes in self.panels]

    def _axes(self) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=TICK_SIZE, length=2.5, pad=2)
        read_as_numbers(axes.xaxis)
        read_as_numbers(axes.yaxis)
        return axes

    def starts_row(self, index: int) -> bool:
        return index % self._columns == 0

    def label(self, index: int, x: str, y: str = "", title: str = "", even_alone: bool = False) -> None:
        """Of a panel's two axes. A lone panel goes without its title, unless it is wanted `even_alone`."""
        panel = self._panels[index]
        panel.x_label, panel.y_label, panel.title = x, y, title if even_alone or self.panels[1:] else ""

    def note(self, axes: Axes, x: float, words: str, colour: str = GREY) -> None:
        """A few words above a place on the horizontal axis."""
        self._panels[self.panels.index(axes)].notes.append((x, words, colour))

    def mark(self, axes: Axes, x: float, words: str, style: Style = GUIDE) -> None:
        """The same with an upright line."""
        axes.axvline(x, zorder=1, **style)
        self.note(axes, x, words, style["color"])

    def name_row(self, axes: Axes, y: float, name: str, **style: Any) -> None:
        """To the left of a place on the vertical axis. The name has its line breaks already."""
        self._panels[self.panels.index(axes)].names.append((y, name, style))

    def name_levels(self, axes: Axes, levels: Sequence[tuple[float, str]]) -> None:
        """Names for some rising places on the horizontal axis, in place of its ticks."""
        self._panels[self.panels.index(axes)].levels = levels

    def _across(self, height: float) -> tuple[float, float, float]:
        """The left margin, the panels' width and the gap. Ticks depend on the width, so it is found in rounds."""
        left, right, gap = _LEAST_LEFT, _LEAST_RIGHT + self._beside, _LEAST_GAP + self._beside
        while True:
            width = (TEXT_WIDTH - left - right - gap * (self._columns - 1)) / self._columns
            for axes in self.panels:
                axes.set_position((0, 0, width / TEXT_WIDTH, height / self.figure.get_figheight()))
            before = left, right, gap
            margins = [panel.margins(width, height) for panel in self._panels]
            for index, (to_the_left, to_the_right) in enumerate(margins):
                right = max(right, to_the_right)
                if self.starts_row(index):
                    left = max(left, to_the_left)
                else:
                    gap = max(gap, to_the_left + max(margins[index - 1][1], OVERHANG, self._beside))
            if np.allclose(before, (left, right, gap), atol=PAD / 2):
                return before[0], width, before[2]

    @property
    def _rows(self) -> list[list[Panel]]:
        return [self._panels[start : start + self._columns] for start in range(0, len(self._panels), self._columns)]

    def _panel_height(self, top: float) -> float:
        """Less than was asked for, if long labels would otherwise push the figure off its page."""
        if not self._rows[1:]:
            return self._height
        left_over = _MOST_HEIGHT - top
        for row in self._rows:
            # The panels' widths are not known yet, and what they all share is written across the row.
            for texts in ({panel.title for panel in row}, {panel.x_label for panel in row}):
                room = (TEXT_WIDTH - _LEAST_LEFT) / (self._columns if len(texts) > 1 else 1) - _LEAST_GAP
                left_over -= max(height_of(wrapped(text, room, bold=True)) for text in texts)
        return min(self._height, max(left_over / len(self._rows) - _AROUND_A_PANEL, _LEAST_PANEL_HEIGHT))

    def finish(self, handles: Sequence[Artist] = ()) -> Figure:
        """The figure, laid out, with a legend that shows one handle beside each label."""
        depth = add_legend(self.figure, handles, self._legend)
        height = self._panel_height(depth)
        left, width, gap = self._across(height)
        bottoms = []
        for row in self._rows:
            above, below = _write_row(row, width, height, gap)
            bottoms.append(depth + above + height)
            depth += above + height + below
        self.figure.set_figheight(depth)
        for index, axes in enumerate(self.panels):
            row_index, column = divmod(index, self._columns)
            x = left + column * (width + gap)
            axes.set_position((x / TEXT_WIDTH, 1 - bottoms[row_index] / depth, width / TEXT_WIDTH, height / depth))
        return self.figure
