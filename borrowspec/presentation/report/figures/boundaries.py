"""The outcomes after which a trial succeeds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from borrowspec.expressions.arrays import Array
from borrowspec.presentation.report.figures.canvas import BLUE, INK, STYLES, Canvas, Style, tell_axis
from borrowspec.presentation.report.figures.lettering import height_of, wrapped
from borrowspec.presentation.report.figures.lines import line_legend
from borrowspec.presentation.report.options import TEXT_WIDTH
from borrowspec.presentation.words.telling import AS_IT_IS, Telling
from borrowspec.results.design import OutcomeRange, Row

_FILL = "#b9cae2"


@dataclass(frozen=True)
class OutcomeAxis:
    """The axis of the outcome on which success depends; with two groups, of the treatment's."""

    label: str
    counts: bool
    largest: float | None
    """The highest count, if there is one."""
    unit: float
    """About the sampling error of an outcome. Two of these are left free around the boundaries."""
    told: Telling = AS_IT_IS

    @property
    def half(self) -> float:
        """What one outcome takes up to either side."""
        return 0.5 if self.counts else 0.0

    def extent(self, intervals: Iterable[OutcomeRange]) -> tuple[float, float]:
        """All outcomes of a bounded count; otherwise every finite end, with room around them."""
        if self.largest is not None:
            return -self.half, self.largest + self.half
        ends = []
        for interval in intervals:
            ends += [end for end in interval if end is not None]
        low, high = min(ends, default=0.0), max(ends, default=0.0)
        room = max(0.25 * (high - low), 2 * self.unit)
        if self.counts:
            return max(low - room, -self.half), high + room
        return low - room, high + room

    def filled(self, interval: OutcomeRange, extent: tuple[float, float]) -> tuple[float, float]:
        """The part of the axis that these outcomes take up."""
        lower, upper = interval
        start = extent[0] if lower is None else lower - self.half
        end = extent[1] if upper is None else upper + self.half
        return start, end


def outcomes_figure(designs: Mapping[str, Sequence[OutcomeRange]], axis: OutcomeAxis) -> Figure:
    """One bar for each design, filled at its outcomes that succeed."""
    names = [wrapped(name, TEXT_WIDTH / 2) for name in designs]
    extent = axis.extent(chain.from_iterable(designs.values()))
    row_height = 0.12 + max(map(height_of, names))
    canvas = Canvas(1, 1, row_height * len(names) + 0.05, ["Success", "No success"])
    axes = canvas.panels[0]
    for row, (name, intervals) in enumerate(zip(names, designs.values(), strict=True)):
        band = (row - 0.3, 0.6)
        filled = [axis.filled(interval, extent) for interval in intervals]
        axes.broken_barh([(start, end - start) for start, end in filled], band, color=BLUE, linewidth=0)
        axes.broken_barh([(extent[0], extent[1] - extent[0])], band, facecolor="none", edgecolor=INK, lw=0.5)
        canvas.name_row(axes, row, name)
    axes.set(xlim=extent, ylim=(len(names) - 0.45, -0.5), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.locator_params("x", integer=axis.counts)
    tell_axis(axes.xaxis, axis.told)
    canvas.label(0, axis.label)
    return canvas.finish([Patch(color=BLUE), Patch(facecolor="white", edgecolor=INK, linewidth=0.5)])


def _band(
    rows: Sequence[Row], position: int, axis: OutcomeAxis, extent: tuple[float, float]
) -> tuple[Array, Array, Array]:
    """The control's outcomes, and the two ends of the interval at this position in each row. Counts make steps."""
    x = np.array([row.given for row in rows], float)
    ends = np.full((len(rows), 2), np.nan)
    for index, row in enumerate(rows):
        if position < len(row.intervals):
            ends[index] = axis.filled(row.intervals[position], extent)
    if axis.counts:
        x = np.add.outer(x, [-axis.half, axis.half]).ravel()
        ends = np.repeat(ends, 2, axis=0)
    return x, ends[:, 0], ends[:, 1]


def draw_region(
    axes: Axes,
    rows: Sequence[Row],
    axis: OutcomeAxis,
    extent: tuple[float, float],
    fill: str | None = None,
    outline: Style | None = None,
) -> None:
    """The pairs of outcomes that these rows hold, shaded or outlined or both."""
    for position in range(max(len(row.intervals) for row in rows)):
        x, lower, upper = _band(rows, position, axis, extent)
        if fill:
            axes.fill_between(x, lower, upper, color=fill, linewidth=0)
        if outline:
            for edge in (lower, upper):
                axes.plot(x, np.where((edge > extent[0]) & (edge < extent[1]), edge, np.nan), **outline)


def pairs_figure(designs: Mapping[str, Sequence[Row]], control_label: str, axis: OutcomeAxis) -> Figure:
    """The treatment's outcomes that succeed against the control's: shaded for the first design, outlined for others."""
    first, *others = list(designs)[: len(STYLES)]
    every_row = chain.from_iterable(designs[name] for name in (first, *others))
    extent = axis.extent(chain.from_iterable(row.intervals for row in every_row))
    styles = dict(zip((first, *others), STYLES, strict=False))
    legend = line_legend({f"{name}: its boundary": styles[name] for name in others}, len(designs) - 1, lone=True)
    legend = {f"{first}: success": Patch(facecolor=_FILL, edgecolor=BLUE), **legend}
    canvas = Canvas(1, 1, 2.3, list(legend))
    axes = canvas.panels[0]
    for name, style in styles.items():
        draw_region(axes, designs[name], axis, extent, _FILL if name == first else None, style)
    axes.set(xlim=(designs[first][0].given - axis.half, designs[first][-1].given + axis.half), ylim=extent)
    axes.locator_params(integer=axis.counts)
    tell_axis(axes.yaxis, axis.told)
    canvas.label(0, control_label, axis.label)
    return canvas.finish(list(legend.values()))
