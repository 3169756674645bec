"""A result over the values of two constants."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection, QuadMesh
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from borrowspec.expressions.arrays import Array
from borrowspec.presentation.report.figures.canvas import INK, Canvas
from borrowspec.presentation.report.figures.ticks import read_as_numbers, tick_labels

MAX_MAPS = 4
_MOST_TICKS = 6
_SHADES = LinearSegmentedColormap.from_list("shades", ["white", "#5f8cc4"], 24)


@dataclass(frozen=True)
class MapPanel:
    """Each has a row for each value of the first constant, and a column for each of the second."""

    shading: Sequence[Sequence[float | None]]
    success: Sequence[Sequence[bool | None]]

    @property
    def is_decided(self) -> bool:
        return self.success[0][0] is not None

    @property
    def successes(self) -> int:
        return sum(row.count(True) for row in self.success)


def _outline(axes: Axes, success: Array) -> None:
    """Dots the cells that succeed, and draws the line between them and the rest."""
    across = np.argwhere(success[1:] != success[:-1])
    up = np.argwhere(success[:, 1:] != success[:, :-1])
    segments = [[(i + 0.5, j - 0.5), (i + 0.5, j + 0.5)] for i, j in across]
    segments += [[(i - 0.5, j + 0.5), (i + 0.5, j + 0.5)] for i, j in up]
    axes.add_collection(LineCollection(segments, colors=INK, linewidths=1.6, capstyle="round"))
    axes.plot(*np.nonzero(success), "o", color=INK, markersize=min(3, 45 / max(success.shape)), markeredgewidth=0)


def _label_cells(axis: Axis, values: Sequence[float]) -> None:
    rising = sorted(values)
    places = range(0, len(rising), math.ceil(len(rising) / _MOST_TICKS))
    axis.set_ticks(list(places), tick_labels([rising[place] for place in places], 4))


def _colour_bar(figure: Figure, axes: Axes, mesh: QuadMesh) -> None:
    bar = figure.colorbar(mesh, cax=axes.inset_axes((1.03, 0, 0.04, 1)))
    bar.ax.tick_params(labelsize=7, length=2, pad=1.5)
    read_as_numbers(bar.ax.yaxis)
    bar.solids.set_rasterized(False)  # type: ignore[union-attr]


def map_figure(values: Sequence[Sequence[float]], labels: Sequence[str], panels: Mapping[str, MapPanel]) -> Figure:
    """`values` and `labels` are those of the two constants. Cells are evenly spaced, whatever the values."""
    rising = np.ix_(np.argsort(values[0]), np.argsort(values[1]))
    legend = ["The trial succeeds"] if any(panel.is_decided for panel in panels.values()) else []
    canvas = Canvas(len(panels), 2, 2.0, legend, beside=0.75 if len(panels) > 1 else 2.0)
    for index, (name, panel) in enumerate(panels.items()):
        axes = canvas.panels[index]
        cells = np.array(panel.shading, float)[rising]
        mesh = axes.pcolormesh(*(np.arange(count + 1) - 0.5 for count in cells.shape), cells.T, cmap=_SHADES)
        if panel.is_decided:
            _outline(axes, np.array(panel.success, bool)[rising])
        _label_cells(axes.xaxis, values[0])
        _label_cells(axes.yaxis, values[1])
        _colour_bar(canvas.figure, axes, mesh)
        canvas.label(index, labels[0], labels[1], name)
    return canvas.finish([Line2D([], [], color=INK, marker="o", markersize=3, linestyle="")])
