"""Small multiples of results against an outcome, a truth or a constant."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from borrowspec.expressions.arrays import Array
from borrowspec.presentation.report.figures.canvas import GREY, GUIDE, RUST, STYLES, Canvas, Style, log_ticks, tell_axis
from borrowspec.presentation.report.figures.ticks import read_as_probabilities
from borrowspec.presentation.words import lowered
from borrowspec.presentation.words.telling import AS_IT_IS, Telling

MAX_LINES = len(STYLES)
LEVEL: Style = {"color": GREY, "linewidth": 0.6}
_MARKERS = "os^vDP"
_LEAST_RANGE = 1e-9
"""Of a vertical axis, relative to its values."""
_MARGIN = 0.05
_MOST_MARKED = 12
"""Lines through more points than this have no markers."""


@dataclass(frozen=True)
class LinePanel:
    """Some named lines over the same values of `x`."""

    title: str
    x_label: str
    y_label: str
    x: Sequence[float]
    lines: Mapping[str, Sequence[float | None]]
    levels: Sequence[float] = ()
    """Heights to compare with, such as a threshold."""
    marks: Sequence[tuple[float, str]] = ()
    """Places on the horizontal axis, each with a word."""
    dots: Sequence[tuple[float, float]] = ()
    """Points to single out. A mark at one takes its colour."""
    probability: bool = False
    """Whether the vertical axis starts at 0."""
    highest: float = 0
    """A probability that the vertical axis must reach, so that panels can have one scale."""
    by_factors: bool | None = None
    """Whether the horizontal axis is logarithmic, if its values are not to decide that."""
    whole: bool = False
    """Whether the horizontal axis counts."""
    x_told: Telling = AS_IT_IS
    y_told: Telling = AS_IT_IS
    """For an axis of the parameter. Its values are given as the results hold them."""

    @property
    def is_empty(self) -> bool:
        return not any(map(has_values, self.lines.values()))


def has_values(line: Sequence[float | None]) -> bool:
    return any(y is not None for y in line)


def _style(index: int, marked: bool) -> Style:
    if not marked:
        return STYLES[index]
    face = "white" if index else None
    return STYLES[index] | {"marker": _MARKERS[index], "markersize": 3.5, "markerfacecolor": face}


def are_factors(x: Array) -> bool:
    """Whether these rising values look chosen by their ratios, such as 0.01, 0.1, 1 and 10."""
    return bool(len(x) > 2 and 0 < 30 * x[0] <= x[-1] and np.median(x) < x[-1] / 5)


def _set_height(axes: Axes, panel: LinePanel) -> None:
    """A probability has no tick outside 0 to 1. Lines that differ only by rounding error are drawn level."""
    low, high = axes.get_ylim()
    if panel.probability:
        high = max(high, 1.05 * panel.highest)
        high = 1.04 if high > 0.6 else max(1.05 * high, 1e-4)
        low = -0.03 * high
    elif high - low < _LEAST_RANGE * abs(high):
        low, high = low - 0.05 * abs(low), high + 0.05 * abs(high)
    axes.set_ylim(low, high)
    if panel.probability or (panel.levels and 0 < min(panel.levels) < 1 and low > -0.1 and high < 1.1):
        read_as_probabilities(axes.yaxis)


def _draw(canvas: Canvas, axes: Axes, panel: LinePanel, styles: Mapping[str, Style]) -> None:
    order = np.argsort(panel.x)
    x = np.array(panel.x, float)[order]
    by_factors = are_factors(x) if panel.by_factors is None else panel.by_factors
    # The log of a ratio is in its place already. The ratio of two arms has one unless it is 0.
    logarithmic = not panel.x_told.ratio and (by_factors or (panel.x_told.has_log_axis and x[0] > 0))
    place: Callable[[Any], Any] = np.log if logarithmic else np.asarray
    for level in panel.levels:
        axes.axhline(level, **LEVEL)
    for value, word in panel.marks:
        if x[0] <= value <= x[-1]:
            is_dotted = any(value == dot for dot, _ in panel.dots)
            canvas.mark(axes, float(place(value)), word, GUIDE | {"color": RUST} if is_dotted else GUIDE)
    for name, style in styles.items():
        if name in panel.lines:
            axes.plot(place(x), panel.y_told.place(np.array(panel.lines[name], float))[order], **style)
    for value, height in panel.dots:
        axes.plot(place(value), panel.y_told.place(height), "o", color=RUST, markersize=4.5)
    _set_height(axes, panel)
    tell_axis(axes.yaxis, panel.y_told)
    if logarithmic or panel.x_told.ratio:
        log_ticks(axes, *axes.get_xlim())
    elif panel.whole:
        axes.set_xlim(x[0] - _MARGIN * max(np.ptp(x), 1), x[-1] + _MARGIN * max(np.ptp(x), 1))
        axes.locator_params("x", integer=True)


def line_styles(names: Iterable[str], points: int) -> dict[str, Style]:
    """By the name of each line that is drawn: the first `MAX_LINES`. The longest has so many points."""
    drawn = list(dict.fromkeys(names))[:MAX_LINES]
    return {name: _style(index, points <= _MOST_MARKED) for index, name in enumerate(drawn)}


def line_legend(styles: Mapping[str, Style], count: int, lone: bool = False) -> dict[str, Artist]:
    """It owns up to those of the `count` lines that are left out. It has a single line only if `lone`."""
    if count == 1 and not lone:
        return {}
    legend: dict[str, Artist] = {name: Line2D([], [], **style) for name, style in styles.items()}
    if count > len(styles):
        legend[f"Not drawn: {count - len(styles)} more"] = Line2D([], [], linestyle="")
    return legend


def line_figure(panels: Sequence[LinePanel], columns: int = 3, names_lone: bool = False) -> Figure | None:
    """A line has the same style in every panel. Beyond `MAX_LINES`, lines are left out. None if all are empty.

    With `names_lone`, even a single panel keeps its title.
    """
    panels = [panel for panel in panels if not panel.is_empty]
    if not panels:
        return None
    names = dict.fromkeys(name for panel in panels for name in panel.lines)
    styles = line_styles(names, max(len(panel.x) for panel in panels))
    legend = line_legend(styles, len(names))
    canvas = Canvas(
        len(panels),
        columns=2 if len(panels) == 4 else columns,
        height=1.6 if len(panels) < 3 else 1.35,
        legend=list(legend),
    )
    for index, panel in enumerate(panels):
        _draw(canvas, canvas.panels[index], panel, styles)
        # A lone panel has no title, so the value that it holds fixed goes on the axis.
        where = f"; {lowered(panel.title)}" if len(panels) == 1 and not names_lone and " = " in panel.title else ""
        canvas.label(index, panel.x_label + where, panel.y_label, panel.title, names_lone)
    return canvas.finish(list(legend.values()))
