"""The type I error against the control's true value."""

from collections.abc import Mapping

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from borrowspec.presentation.report.figures.canvas import GREY, STYLES, Canvas, Style
from borrowspec.results.design import WorstCase

_PEAK: Style = {"marker": "o", "markersize": 4.5, "linestyle": "", "clip_on": False}
_LEAST_HEIGHT = 1e-4


def worst_case_figure(designs: Mapping[str, WorstCase], x_label: str, y_label: str) -> Figure:
    """A line for each of the first few designs, with a dot at its peak."""
    styles = dict(zip(designs, STYLES, strict=False))
    legend: dict[str, Artist] = {}
    if len(styles) > 1:
        legend = {name: Line2D([], [], **style) for name, style in styles.items()}
    legend["Worst case"] = Line2D([], [], color=GREY if legend else STYLES[0]["color"], **_PEAK)
    canvas = Canvas(1, 1, 2.0, list(legend))
    axes = canvas.panels[0]
    for name, style in styles.items():
        worst = designs[name]
        peak = worst.truth["control"], worst.type_1_error
        axes.plot(*np.array(sorted({*worst.curve, peak})).T, **style)
        axes.plot(*peak, color=style["color"], **_PEAK)
    axes.margins(x=0)
    axes.set_ylim(0, max(1.08 * max(designs[name].type_1_error for name in styles), _LEAST_HEIGHT))
    ticks = axes.get_yticks()
    axes.set_yticks(ticks[ticks <= min(axes.get_ylim()[1], 1)])
    canvas.label(0, x_label, y_label)
    return canvas.finish(list(legend.values()))
