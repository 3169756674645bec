"""The probabilities of go, consider and stop, stacked against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from borrowspec.expressions.environment import quiet
from borrowspec.presentation.report.figures.canvas import GUIDE, INK, Canvas, tell_axis
from borrowspec.presentation.words.telling import AS_IT_IS, Telling

_FILLS = {"Go": "#4f7cb5", "Consider": "#e9e9e9", "Stop": "#eeb07c"}
"""From the bottom up. They are unlike in lightness, so that they can be told apart in grey."""


@dataclass(frozen=True)
class DecisionPanel:
    """One design's decisions at some truths."""

    title: str
    x_label: str
    chances: Sequence[Sequence[float | None]]
    """For each truth: of go, consider and stop. None if it is impossible."""
    x: Sequence[float] = ()
    """The true values in rising order, if they are enough for areas."""
    names: Sequence[str] = ()
    """Otherwise the name of each truth, which gets a bar."""
    null: float | None = None
    told: Telling = AS_IT_IS


def _draw(canvas: Canvas, axes: Axes, panel: DecisionPanel) -> None:
    chances = np.array(panel.chances, float).T
    tops = chances.cumsum(axis=0)
    x = panel.told.place(np.array(panel.x, float)) if panel.x else np.arange(len(panel.names))
    for colour, chance, top in zip(_FILLS.values(), chances, tops, strict=True):
        if panel.x:
            axes.fill_between(x, top - chance, top, color=colour, linewidth=0)
        else:
            axes.bar(x, np.nan_to_num(chance), 0.72, bottom=np.nan_to_num(top - chance), color=colour, linewidth=0)
    axes.set_ylim(0, 1)
    if not panel.x:
        axes.set_xlim(-0.6, len(x) - 0.4)
        canvas.name_levels(axes, list(enumerate(panel.names)))
        return
    axes.margins(x=0)
    tell_axis(axes.xaxis, panel.told)
    if panel.null is not None and panel.x[0] <= panel.null <= panel.x[-1]:
        canvas.mark(axes, float(panel.told.place(panel.null)), "null", GUIDE | {"color": INK})


@quiet
def decision_figure(panels: Sequence[DecisionPanel], columns: int = 2) -> Figure | None:
    """None without any."""
    if not panels:
        return None
    canvas = Canvas(len(panels), columns, 1.8 if len(panels) < 3 else 1.3, list(_FILLS))
    for index, panel in enumerate(panels):
        _draw(canvas, canvas.panels[index], panel)
        canvas.label(index, panel.x_label, "Probability" if canvas.starts_row(index) else "", panel.title)
    return canvas.finish([Patch(color=colour) for colour in _FILLS.values()])
