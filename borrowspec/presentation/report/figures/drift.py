"""The type I error against a true value, with history's place marked so that drift can be read off."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from borrowspec.expressions.environment import quiet
from borrowspec.presentation.report.figures.canvas import BLUE, GREY, Canvas, Style, tell_axis
from borrowspec.presentation.report.figures.lines import LEVEL, line_legend, line_styles
from borrowspec.presentation.report.figures.ticks import read_as_probabilities, read_as_ratios, tick
from borrowspec.presentation.words.telling import AS_IT_IS, Telling

_PEAK: Style = {"marker": "o", "markersize": 4.5, "linestyle": "", "clip_on": False}
_LEAST_HEIGHT = 1e-4
_HEADROOM = 1.08
_DWARFING = 3
"""Beside a peak so many times as high, the shape of a line is hard to see."""
_FARTHEST_MARK = 3
"""In lengths of the lines: how far the axis grows to hold a mark."""
_WIDE_RATIO = 30
"""Rates that span more than this factor are drawn on a log axis."""


@dataclass(frozen=True)
class DriftPlot:
    """The errors of some designs, the main one first."""

    curves: Mapping[str, Sequence[tuple[float, float]]]
    """True values in rising order, each with its error."""
    x_label: str
    y_label: str
    marks: Sequence[tuple[float, str]] = ()
    nominal: float | None = None
    worst: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The point of each curve that is its worst case, if that was searched for."""
    is_rate: bool = False
    told: Telling = AS_IT_IS

    def _draw(self, canvas: Canvas, axes: Axes, styles: Mapping[str, Style], highest: float) -> None:
        """The lines, up to a little above `highest`."""
        top = max(_HEADROOM * highest, _LEAST_HEIGHT)
        values = [x for name in styles for x, _ in self.curves[name]]
        is_log = self.is_rate and 0 < _WIDE_RATIO * min(values) < max(values)
        place = np.log if is_log else self.told.place
        for name, style in styles.items():
            x, y = np.array(self.curves[name], float).T
            axes.plot(place(x), y, **style)
            if name in self.worst and self.worst[name][1] <= top:
                axes.plot(place(self.worst[name][0]), self.worst[name][1], color=style["color"], **_PEAK)
        if self.nominal is not None:
            axes.axhline(self.nominal, **LEVEL)
        low, high = place(min(values)), place(max(values))
        for value, words in self.marks:
            x = float(place(value))
            if abs(x - np.clip(x, low, high)) <= _FARTHEST_MARK * (high - low):
                canvas.mark(axes, x, words)
            else:
                canvas.note(axes, low if x < low else high, f"← {words}" if x < low else f"{words} →")
        axes.margins(x=0.02)
        axes.set_ylim(0, top)
        read_as_probabilities(axes.yaxis)
        tell_axis(axes.xaxis, self.told)
        if is_log:
            read_as_ratios(axes.xaxis)

    @quiet
    def figure(self) -> Figure:
        """If other designs dwarf the first, a second panel enlarges it."""
        styles = line_styles(self.curves, max(map(len, self.curves.values())))
        legend: dict[str, Artist] = line_legend(styles, len(self.curves))
        if self.worst:
            legend["Worst case"] = Line2D([], [], color=GREY if legend else BLUE, **_PEAK)
        if self.nominal is not None:
            legend[f"Nominal level, {tick(self.nominal, 4)}"] = Line2D([], [], **LEVEL)
        peaks = [max(self.nominal or 0, *(error for _, error in self.curves[name])) for name in styles]
        heights = {"In full": max(peaks)}
        if max(peaks) > _DWARFING * peaks[0]:
            heights["Enlarged"] = peaks[0]
        canvas = Canvas(len(heights), 2, 2.0, list(legend))
        for index, (title, highest) in enumerate(heights.items()):
            self._draw(canvas, canvas.panels[index], styles, highest)
            canvas.label(index, self.x_label, self.y_label if canvas.starts_row(index) else "", title)
        return canvas.finish(list(legend.values()))
