"""Panels, labels and legends, with fixed margins: a layout engine would draw every figure twice.

Lengths are in inches.
"""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator

from borrowspec.expressions.arrays import Array
from borrowspec.presentation.numbers import LARGEST_LOG
from borrowspec.presentation.report.options import TEXT_WIDTH
from borrowspec.presentation.words.telling import Telling

Style = dict[str, Any]
"""Keyword arguments for matplotlib."""

TEXT: Style = {"fontsize": 8.5, "parse_math": False}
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

_LEFT, _RIGHT, _BELOW = 0.68, 0.14, 0.48
_GAP = 0.55
_TITLE_HEIGHT = 0.26
_LEGEND_ROW_HEIGHT = 0.19
_CHARACTERS_PER_INCH = 15.5
_SHRINKING = 1.2
"""The label of an axis is set smaller by up to this factor before any of it is cut."""
_LEGEND_CHARACTERS = 92
"""How many fit across the page."""
_HANDLE_CHARACTERS = 9
"""The width of a legend's sample line with its gaps."""
_ROUND_STEPS = [1, 2, 5, 10]
_NARROW_LOG_RANGE = 1.2
"""Over a shorter range of logs, evenly spaced values make better ticks than powers do."""


def fitted(text: str, width: int) -> str:
    """On one line of at most `width` characters, cut between words if it can be."""
    return "".join(textwrap.wrap(text, width, max_lines=1, placeholder="…")).removeprefix("…") or text[:width]


def _shrunk(label: str, room: int) -> Style:
    """The style of text that has room for so many characters at the usual size."""
    excess = len(fitted(label, int(_SHRINKING * room))) / room
    return TEXT | {"fontsize": TEXT["fontsize"] / max(excess, 1)}


def margin_for(names: Sequence[str]) -> float:
    """The room that these names need to the left of a panel."""
    return 0.25 + 0.064 * max(map(len, names))


def columns_for(count: int) -> int:
    """How many panels stand side by side. Four make a square."""
    return 2 if count == 4 else 3


def tick(value: float, digits: int = 7) -> str:
    """The label of a place on an axis, where there is no room for "× 10"."""
    return f"{value:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e").replace("-", "−")


def _legend_columns(labels: Sequence[str]) -> int:
    """One row if the labels fit on it, and otherwise the fewest rows, filled evenly."""
    widths = [len(label) + _HANDLE_CHARACTERS for label in labels]
    if sum(widths) < _LEGEND_CHARACTERS:
        return max(len(labels), 1)
    most = max(1, _LEGEND_CHARACTERS // max(widths))
    rows = math.ceil(len(labels) / most)
    return math.ceil(len(labels) / rows)


class Canvas:
    """`count` panels of this `height`, row by row, under a legend with these labels."""

    def __init__(
        self,
        count: int,
        columns: int,
        height: float,
        legend: Sequence[str] = (),
        left: float = _LEFT,
        gap: float = _GAP,
        right: float = _RIGHT,
        titled: bool = True,
    ) -> None:
        self.labels = [fitted(label, 70) for label in legend]
        self.gap = gap
        self.columns = min(columns, count)
        self.width = (TEXT_WIDTH - left - right - gap * (self.columns - 1)) / self.columns
        top = _LEGEND_ROW_HEIGHT * math.ceil(len(self.labels) / _legend_columns(self.labels)) + 0.06
        title_height = _TITLE_HEIGHT if count > 1 and titled else 0.08
        row_height = title_height + height + _BELOW
        total = top + math.ceil(count / self.columns) * row_height
        self.figure = Figure(figsize=(TEXT_WIDTH, total))
        self.panels: list[Axes] = []
        for index in range(count):
            row, column = divmod(index, self.columns)
            x = left + column * (self.width + gap)
            y = total - top - (row + 1) * row_height + _BELOW
            self.panels.append(self._panel((x / TEXT_WIDTH, y / total, self.width / TEXT_WIDTH, height / total)))

    def _panel(self, box: tuple[float, float, float, float]) -> Axes:
        axes = self.figure.add_axes(box)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=7.5, length=2.5, pad=2)
        across = min(int(2.2 * self.width) + 1, 8)
        for axis, bins in ((axes.xaxis, across), (axes.yaxis, 5)):
            axis.set_major_locator(MaxNLocator(bins, steps=_ROUND_STEPS))
            axis.set_major_formatter(FuncFormatter(lambda value, _: tick(value)))
        return axes

    def starts_row(self, index: int) -> bool:
        return index % self.columns == 0

    def _y_label_offset(self, index: int) -> float:
        """Clear of the longest tick label, if the margin or the gap has that much room."""
        axes = self.panels[index]
        low, high = sorted(axes.get_ylim())
        printed = axes.yaxis.get_major_formatter()
        lengths = [len(printed(value)) for value in axes.yaxis.get_majorticklocs() if low <= value <= high]
        room = 0.5 if self.starts_row(index) else min(self.gap - 0.2, 0.5)
        return min(0.13 + 0.06 * max(lengths, default=1), room)

    def label(self, index: int, x: str, y: str = "", title: str = "") -> None:
        """Labels a panel, at fixed positions: matplotlib would measure every tick label to find them."""
        axes = self.panels[index]
        height = axes.get_position().height * self.figure.get_figheight()
        room = int(_CHARACTERS_PER_INCH * (self.width + 0.4))
        axes.set_xlabel(fitted(x, int(_SHRINKING * room)), **_shrunk(x, room))
        axes.xaxis.set_label_coords(0.5, -0.22 / height)
        upright_room = int(_CHARACTERS_PER_INCH * (height + 0.5))
        axes.set_ylabel(fitted(y, int(_SHRINKING * upright_room)), **_shrunk(y, upright_room))
        axes.yaxis.set_label_coords(-self._y_label_offset(index) / self.width, 0.5)
        axes.set_title(fitted(title, room - 3) if len(self.panels) > 1 else "", y=1, pad=4, fontweight="bold", **TEXT)

    def finish(self, handles: Sequence[Artist] = ()) -> Figure:
        """The figure, with a legend that shows one handle beside each label."""
        if self.labels:
            # The labels are set afterwards, since matplotlib drops one that starts with an underscore.
            legend = self.figure.legend(
                handles,
                ["-"] * len(handles),
                loc="upper center",
                ncols=_legend_columns(self.labels),
                frameon=False,
                fontsize=8.5,
                handlelength=2.8,
                columnspacing=1.4,
                borderaxespad=0,
                labelspacing=0.45,
            )
            for text, label in zip(legend.get_texts(), self.labels, strict=True):
                text.set(text=label, parse_math=False)
        return self.figure


def _round_powers(low: float, high: float, most: int) -> Array:
    """The densest set of round values, with logs from `low` to `high`, that has at most `most` members."""
    powers = np.arange(int(np.floor(low / np.log(10))), int(np.ceil(high / np.log(10))) + 1)
    options = [np.outer(10.0**powers, steps).ravel() for steps in ([1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3])]
    options += [10.0 ** powers[powers % stride == 0] for stride in (1, 2, 3, 5, 10, 20, 50, 100, 200)]
    inside = [values[(np.log(values) >= low) & (np.log(values) <= high)] for values in options]
    return np.asarray(next((values for values in inside if len(values) <= most), inside[-1]))


class _RoundValues(Locator):
    """The logs of round values, within whatever limits the axis has when it is drawn."""

    def __init__(self, most: int) -> None:
        self.most = most

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        low, high = np.clip(sorted(self.axis.get_view_interval()), -LARGEST_LOG, LARGEST_LOG)
        if high - low < _NARROW_LOG_RANGE:
            ticks = np.asarray(MaxNLocator(self.most - 2, steps=_ROUND_STEPS).tick_values(np.exp(low), np.exp(high)))
        else:
            ticks = _round_powers(low, high, self.most)
        return list(np.log(ticks[ticks > 0]))


def log_axis(axis: Axis) -> None:
    """Sets the ticks of an axis that is drawn in natural logarithms and read in the values themselves."""
    is_across = axis is axis.axes.xaxis
    axis.set_major_locator(_RoundValues(int(1.2 * axis.axes.get_position().width * TEXT_WIDTH) + 3 if is_across else 7))
    axis.set_major_formatter(FuncFormatter(lambda log, _: tick(math.exp(min(log, LARGEST_LOG)))))


def log_ticks(axes: Axes, low: float, high: float) -> None:
    """The same for the horizontal axis, with these limits."""
    log_axis(axes.xaxis)
    axes.set_xlim(low, high)


def tell_axis(axis: Axis, told: Telling) -> None:
    """Sets up an axis of the parameter, on which values are drawn at `told.place`. That of a ratio is logarithmic."""
    if told.has_log_axis:
        log_axis(axis)
