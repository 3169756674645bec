"""Small multiples of results against an outcome, a truth or a constant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from borrowspec.presentation.report.figures.canvas import GREY, STYLES, Canvas, log_ticks

MAX_LINES = len(STYLES)
_MARKERS, _MOST_MARKED = "os^vDP", 12


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    x: Sequence[float]
    lines: Mapping[str, Sequence[float | None]]
    levels: Sequence[float] = ()
    """Heights to compare with, such as a threshold."""
    marks: Sequence[tuple[float, str]] = ()
    """Places on the horizontal axis, each with a word."""
    probability: bool = False
    """Whether the vertical axis starts at 0."""
    whole: bool = False
    """Whether the horizontal axis counts."""


def _style(index: int, marked: bool) -> dict[str, object]:
    marker = {"marker": _MARKERS[index], "markersize": 3.5, "markerfacecolor": "white" if index else None}
    return STYLES[index] | (marker if marked else {})


def _draw(axes: Axes, panel: Panel, names: list[str], marked: bool) -> None:
    order = np.argsort(panel.x)
    x = np.array(panel.x, float)[order]
    # Values that were chosen as factors, such as 0.01, 0.1, 1 and 10.
    logarithmic = len(x) > 2 and 0 < 30 * x[0] <= x[-1] and np.median(x) < x[-1] / 5
    place = np.log if logarithmic else np.asarray
    for level in panel.levels:
        axes.axhline(level, color=GREY, linewidth=0.6)
    for i, (value, word) in enumerate(own for own in panel.marks if x[0] <= own[0] <= x[-1]):
        at, late = float(place(value)), place(value) > (place(x[0]) + 3 * place(x[-1])) / 4
        axes.axvline(at, color=GREY, linewidth=0.6, linestyle=(0, (2, 2)))
        text = {"ha": "right" if late else "left", "va": "top", "fontsize": 7, "color": GREY}
        axes.text(at, 1 - 0.075 * (i % 2), f" {word} ", transform=axes.get_xaxis_transform(), **text)  # type: ignore[arg-type]
    for name in (name for name in names if name in panel.lines):
        axes.plot(place(x), np.array(panel.lines[name], float)[order], **_style(names.index(name), marked))  # type: ignore[arg-type]
    low, high = axes.get_ylim()
    if panel.probability:
        high = 1.04 if high > 0.6 else max(1.05 * high, 1e-4)
        low = -0.03 * high
    axes.set_ylim(low, high + 0.14 * (high - low) * bool(panel.marks))
    if panel.probability or (panel.levels and 0 < min(panel.levels) < 1):
        ticks = axes.get_yticks()
        axes.set_yticks(ticks[(ticks >= max(low, 0)) & (ticks <= min(axes.get_ylim()[1], 1 + 1e-9))])
    if logarithmic:
        log_ticks(axes, *axes.get_xlim())
    elif panel.whole:
        axes.locator_params("x", integer=True)


def line_figure(panels: Sequence[Panel], columns: int = 3) -> Figure | None:
    """A line has the same style in every panel. Beyond `MAX_LINES`, lines are left out."""
    panels = [own for own in panels if any(y is not None for line in own.lines.values() for y in line)]
    if not panels:
        return None
    names = list(dict.fromkeys(name for panel in panels for name in panel.lines))[:MAX_LINES]
    marked = max(len(panel.x) for panel in panels) <= _MOST_MARKED
    columns = 2 if len(panels) == 4 else columns
    canvas = Canvas(
        len(panels),
        columns,
        1.6 if len(panels) < 3 else 1.35,
        names if len(names) > 1 else (),
        gap=0.68,
        titled=any(own.title for own in panels),
    )
    for i, panel in enumerate(panels):
        _draw(canvas.panels[i], panel, names, marked)
        # A lone panel has no title.
        where = f"; {panel.title}" if len(panels) == 1 and " = " in panel.title else ""
        canvas.label(i, panel.x_label + where, panel.y_label, panel.title)
    return canvas.finish([Line2D([], [], **_style(i, marked)) for i in range(len(names))])  # type: ignore[arg-type]
