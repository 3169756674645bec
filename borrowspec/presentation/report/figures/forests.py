"""The estimate of each comparison or group, beside that without borrowing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.environment import quiet
from borrowspec.presentation.report.figures.canvas import (
    BLUE,
    DASHED,
    GREY,
    INK,
    NAME_WIDTH,
    PALE,
    RUST,
    Canvas,
    Style,
    log_ticks,
)
from borrowspec.presentation.report.figures.lettering import height_of, wrapped
from borrowspec.presentation.report.figures.studies import draw_intervals, intervals_of
from borrowspec.results.priors import StudyEstimate

_ROW_GAP, _OFFSET = 0.12, 0.05
"""In inches, as is the vertical axis."""
_MOST_HEIGHT = 7.3
_POOLED = "All groups pooled"


@dataclass(frozen=True)
class ForestRow:
    name: str
    estimate: StudyEstimate
    without: StudyEstimate | None
    null: float | None

    @property
    def label(self) -> str:
        """Its whole name, however long."""
        return wrapped(self.name, NAME_WIDTH) or " "

    @property
    def height(self) -> float:
        return _ROW_GAP + height_of(self.label)


@dataclass(frozen=True)
class Forest:
    """All the rows, which may take several figures. Those have the same axis."""

    rows: Sequence[ForestRow]
    pooled: StudyEstimate | None
    label: str
    without_label: str
    is_ratio: bool

    def parts(self) -> Iterator[list[ForestRow]]:
        """The rows of each figure, which fits a page. The figures are about equally high."""
        ends = np.cumsum([row.height for row in self.rows])
        count = int(np.ceil(ends[-1] / _MOST_HEIGHT))
        figures = np.minimum((ends - _ROW_GAP) * count // ends[-1], count - 1)
        for figure in np.unique(figures):
            yield [row for row, its in zip(self.rows, figures, strict=True) if its == figure]

    def _placed(self, values: Array) -> Array:
        return np.log(values) if self.is_ratio else values

    def _intervals(self, estimates: Sequence[StudyEstimate | None]) -> Array:
        return self._placed(intervals_of(estimates))

    def _limits(self) -> tuple[float, float]:
        """An interval without borrowing that dwarfs all the others runs off the axis."""
        nulls = self._placed(np.array([row.null for row in self.rows], float))
        own = np.append(self._intervals([self.pooled, *(row.estimate for row in self.rows)]), nulls)
        others = self._intervals([row.without for row in self.rows])
        own, others = own[np.isfinite(own)], others[np.isfinite(others)]
        first, last = (own.min(), own.max()) if own.size else (0.0, 0.0)
        reach = 2 * (last - first)
        low, high = max(others.min(initial=first), first - reach), min(others.max(initial=last), last + reach)
        margin = 0.04 * (high - low) or 1
        return low - margin, high + margin

    @quiet
    def figure(self, rows: Sequence[ForestRow]) -> Figure:
        """One of the `parts`."""
        marks = {"Under the model": Line2D([], [], color=BLUE, marker="o", markersize=4, linewidth=1.5)}
        is_compared = any(row.without for row in self.rows)
        if is_compared:
            style: Style = {"marker": "s", "markerfacecolor": "white", "markersize": 4, "linewidth": 0.8}
            marks[self.without_label] = Line2D([], [], color=INK, **style)
        if self.pooled:
            marks["Pooled"] = Line2D([], [], color=GREY, marker="D", markersize=5, linewidth=2.2)
        if any(row.null is not None for row in rows):
            marks["Null value"] = Line2D([], [], color=RUST, linestyle=DASHED, linewidth=0.8)
        named = [*rows, ForestRow(_POOLED, self.pooled, None, None)] if self.pooled else list(rows)
        edges = np.cumsum([0, *(row.height for row in named)])
        centres = (edges[:-1] + edges[1:]) / 2
        canvas = Canvas(1, 1, edges[-1] + 0.1, list(marks))
        axes, limits, count = canvas.panels[0], self._limits(), len(rows)
        offset = _OFFSET if is_compared else 0
        estimates = self._intervals([row.estimate for row in named])
        draw_intervals(axes, estimates[:count], centres[:count] + offset, marks["Under the model"], limits)
        if is_compared:
            without = self._intervals([row.without for row in rows])
            draw_intervals(axes, without, centres[:count] - offset, marks[self.without_label], limits)
        if self.pooled:
            draw_intervals(axes, estimates[count:], centres[count:], marks["Pooled"], limits)
            axes.axvspan(*np.clip(estimates[-1, 1:], *limits), color=PALE, alpha=0.6, linewidth=0, zorder=0)
        if "Null value" in marks:
            nulls = np.repeat(self._placed(np.array([row.null for row in rows], float)), 2)
            heights = np.repeat(edges[: count + 1], 2)[1:-1]
            jumps = np.flatnonzero(np.diff(nulls)) + 1
            line = np.insert(nulls, jumps, np.nan), np.insert(heights, jumps, np.nan)
            axes.plot(*line, color=RUST, linestyle=DASHED, linewidth=0.8, zorder=1)
        for centre, row in zip(centres, named, strict=True):
            canvas.name_row(axes, centre, row.label)
        axes.set(xlim=limits, ylim=(edges[-1] + 0.05, -0.05), yticks=[])
        if self.is_ratio:
            log_ticks(axes, *limits)
        canvas.label(0, self.label)
        return canvas.finish(list(marks.values()))
