"""The outcomes that stop a trial at each of its looks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from borrowspec.presentation.report.figures.boundaries import OutcomeAxis, draw_region
from borrowspec.presentation.report.figures.canvas import GREY, STYLES, Canvas, Style, columns_for, tell_axis
from borrowspec.results.design import Boundary, LookResult, OutcomeRange

_FILLS = {"futility": "#f0b98d", "success": "#5a83b8"}
"""Unlike in lightness, so that they can be told apart in grey. Success is drawn last, since it wins."""
_NEITHER = "#eeeeee"
_WIDEST_BAR = 0.06
"""As a share of the planned size."""
_MOST_WITH_GAPS = 60
"""Between more bars than this, gaps would only make them paler."""
_OUTLINE: Style = STYLES[1] | {"linewidth": 0.9}


@dataclass(frozen=True)
class DrawnLook:
    """One analysis, with the axis of the outcomes that it can have; with two groups, of the treatment's."""

    title: str
    result: LookResult
    axis: OutcomeAxis

    @property
    def boundaries(self) -> dict[str, Boundary]:
        """By the reason for which they end the trial."""
        both = {"futility": self.result.futility, "success": self.result.success}
        return {reason: boundary for reason, boundary in both.items() if boundary}

    @property
    def intervals(self) -> list[OutcomeRange]:
        """All that its boundaries have."""
        found: list[OutcomeRange] = []
        for boundary in self.boundaries.values():
            found += boundary.intervals or chain.from_iterable(row.intervals for row in boundary.rows or ())
        return found


def _legend(looks: Iterable[DrawnLook]) -> dict[str, Artist]:
    legend: dict[str, Artist] = {"Success": Patch(color=_FILLS["success"])}
    legend["Continue, or no success at the end"] = Patch(facecolor=_NEITHER, edgecolor=GREY, linewidth=0.4)
    if any(look.result.futility for look in looks):
        legend["Futility"] = Patch(color=_FILLS["futility"])
    return legend


def _bar_width(sizes: Sequence[float]) -> float:
    gap = float(np.diff([0, *sizes]).min())
    if len(sizes) > _MOST_WITH_GAPS:
        return gap
    return min(0.75 * gap, _WIDEST_BAR * sizes[-1])


def _draw_bars(axes: Axes, looks: Sequence[DrawnLook], extent: tuple[float, float]) -> None:
    """A bar for each analysis at its size, over the outcomes that it can have."""
    width = _bar_width([look.result.size for look in looks])
    bars: dict[str, list[list[tuple[float, float]]]] = {colour: [] for colour in (_NEITHER, *_FILLS.values())}
    for look in looks:
        left, right = look.result.size - width / 2, look.result.size + width / 2
        possible = extent if look.axis.largest is None else look.axis.extent(())
        parts = [(_NEITHER, possible)]
        for reason, boundary in look.boundaries.items():
            parts += [(_FILLS[reason], look.axis.filled(interval, possible)) for interval in boundary.intervals or ()]
        for colour, (low, high) in parts:
            bars[colour].append([(left, low), (right, low), (right, high), (left, high)])
    for colour, corners in bars.items():
        is_outlined = colour == _NEITHER and len(looks) <= _MOST_WITH_GAPS
        axes.add_collection(
            PolyCollection(corners, facecolors=colour, edgecolors=GREY if is_outlined else colour, linewidths=0.3)
        )
    axes.set(xlim=(0, looks[-1].result.size + width), ylim=extent)


def stages_figure(designs: Mapping[str, Sequence[DrawnLook]], size_label: str) -> Figure:
    """One group's outcome against the size, with a panel for each design. Each ends with its final analysis."""
    every_look = list(chain.from_iterable(designs.values()))
    legend = _legend(every_look)
    canvas = Canvas(len(designs), columns_for(len(designs)), 2.2 if len(designs) < 3 else 1.7, list(legend))
    for index, (title, looks) in enumerate(designs.items()):
        axis = looks[-1].axis
        extent = axis.extent(chain.from_iterable(look.intervals for look in every_look))
        _draw_bars(canvas.panels[index], looks, extent)
        canvas.panels[index].locator_params("y", integer=axis.counts)
        tell_axis(canvas.panels[index].yaxis, axis.told)
        canvas.label(index, size_label, axis.label if canvas.starts_row(index) else "", title)
    return canvas.finish(list(legend.values()))


def _draw_pairs(axes: Axes, look: DrawnLook, other: DrawnLook | None) -> None:
    extent = look.axis.extent(look.intervals)
    axes.set_facecolor(_NEITHER)
    for reason, boundary in look.boundaries.items():
        rows = boundary.rows or ()
        draw_region(axes, rows, look.axis, extent, fill=_FILLS[reason])
        if rows[0].given < rows[-1].given or look.axis.counts:
            axes.set_xlim(rows[0].given - look.axis.half, rows[-1].given + look.axis.half)
    for boundary in other.boundaries.values() if other else ():
        draw_region(axes, boundary.rows or (), look.axis, extent, outline=_OUTLINE)
    axes.set_ylim(extent)
    axes.locator_params(integer=look.axis.counts)
    tell_axis(axes.yaxis, look.axis.told)


def panels_figure(
    looks: Sequence[DrawnLook], compared: Mapping[str, Sequence[DrawnLook]], control_label: str
) -> Figure:
    """The treatment's outcome against the control's, with a panel for each analysis.

    `compared` holds at most one other design, with the same analyses. Its boundaries are outlined.
    """
    legend = _legend(looks)
    others: Sequence[DrawnLook | None] = [None] * len(looks)
    for name, theirs in compared.items():
        legend[name] = Line2D([], [], **_OUTLINE)
        others = theirs
    columns = columns_for(len(looks))
    canvas = Canvas(len(looks), columns, 2.0 if len(looks) < 3 else 1.5, list(legend))
    for index, (look, other) in enumerate(zip(looks, others, strict=True)):
        _draw_pairs(canvas.panels[index], look, other)
        canvas.label(index, control_label, look.axis.label if canvas.starts_row(index) else "", look.title)
    return canvas.finish(list(legend.values()))
