"""The type I error against the control's true value."""

from collections.abc import Mapping

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from borrowspec.presentation.report.figures.canvas import GREY, STYLES, Canvas, Style
from borrowspec.results.design import WorstCase

_PEAK: Style = {"marker": "o", "markersize": 4.5, "linestyle": "", "clip_on": False}
_LEAST_HEIGHT = 1e-4
_HEADROOM = 1.08
_DWARFING = 3
"""Beside a peak so many times as high, the shape of a line is hard to see."""


def _draw(axes: Axes, designs: Mapping[str, WorstCase], styles: Mapping[str, Style], highest: float) -> None:
    """The lines with their peaks, up to a little above `highest`."""
    top = max(_HEADROOM * highest, _LEAST_HEIGHT)
    for name, style in styles.items():
        worst = designs[name]
        peak = worst.truth["control"], worst.type_1_error
        axes.plot(*np.array(sorted({*worst.curve, peak})).T, **style)
        if worst.type_1_error <= top:
            axes.plot(*peak, color=style["color"], **_PEAK)
    axes.margins(x=0)
    axes.set_ylim(0, top)
    ticks = axes.get_yticks()
    axes.set_yticks(ticks[ticks <= min(top, 1)])


def worst_case_figure(designs: Mapping[str, WorstCase], x_label: str, y_label: str) -> Figure:
    """A line for each of the first few designs, with a dot at its peak. If others dwarf the first, it is enlarged."""
    styles = dict(zip(designs, STYLES, strict=False))
    legend: dict[str, Artist] = {}
    if len(styles) > 1:
        legend = {name: Line2D([], [], **style) for name, style in styles.items()}
    legend["Worst case"] = Line2D([], [], color=GREY if legend else STYLES[0]["color"], **_PEAK)
    peaks = [designs[name].type_1_error for name in styles]
    heights = {"In full": max(peaks)}
    if max(peaks) > _DWARFING * peaks[0]:
        heights["Enlarged"] = peaks[0]
    canvas = Canvas(len(heights), 2, 2.0, list(legend))
    for index, (title, highest) in enumerate(heights.items()):
        _draw(canvas.panels[index], designs, styles, highest)
        canvas.label(index, x_label, y_label if canvas.starts_row(index) else "", title)
    return canvas.finish(list(legend.values()))
