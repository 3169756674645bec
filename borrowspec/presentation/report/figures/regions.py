"""Where a trial succeeds: among its outcomes, and among the values of two constants."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from borrowspec.expressions.arrays import Array
from borrowspec.presentation.report.figures.canvas import BLUE, INK, STYLES, TEXT, Canvas, fitted
from borrowspec.results.serialise import Json

MAX_MAPS = 4
_FILL = "#b9cae2"
_SHADES = LinearSegmentedColormap.from_list("shades", ["white", "#5f8cc4"], 24)
Intervals = Sequence[Sequence[float | None]]


def _extent(intervals: list[Intervals], size: float | None, unit: float) -> tuple[float, float]:
    """All outcomes of a binomial; otherwise every finite end, with room around them."""
    if size is not None:
        return -0.5, size + 0.5
    ends = [end for own in intervals for pair in own for end in pair if end is not None] or [0.0]
    room = max(0.25 * (max(ends) - min(ends)), 2 * unit)
    return min(ends) - room, max(ends) + room


def _filled(intervals: Intervals, extent: tuple[float, float], half: float) -> list[tuple[float, float]]:
    """A count takes up `half` to either side."""
    return [(extent[0] if a is None else a - half, extent[1] if b is None else b + half) for a, b in intervals]


def outcomes_figure(boundaries: Mapping[str, Json], label: str, size: float | None, unit: float) -> Figure:
    """One bar for each design. `size` is the largest count, and `unit` the sampling error of an outcome."""
    names, counts = [fitted(name, 26) for name in boundaries], next(iter(boundaries.values()))["outcome"] == "events"
    low, high = _extent([own["intervals"] for own in boundaries.values()], size, unit)
    extent = (max(low, -0.5) if counts else low, high)
    canvas = Canvas(1, 1, 0.27 * len(names) + 0.05, ["Success", "No success"], 0.25 + 0.064 * max(map(len, names)))
    axes = canvas.panels[0]
    for row, (name, own) in enumerate(zip(names, boundaries.values(), strict=True)):
        bars = [(a, b - a) for a, b in _filled(own["intervals"], extent, 0.5 * counts)]
        axes.broken_barh(bars, (row - 0.3, 0.6), color=BLUE, linewidth=0)
        axes.broken_barh(
            [(extent[0], extent[1] - extent[0])], (row - 0.3, 0.6), facecolor="none", edgecolor=INK, lw=0.5
        )
        axes.text(-0.015, row, name, transform=axes.get_yaxis_transform(), ha="right", va="center", **TEXT)
    axes.set(xlim=extent, ylim=(len(names) - 0.45, -0.5), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.locator_params("x", integer=counts)
    canvas.label(0, label)
    return canvas.finish([Patch(color=BLUE), Patch(facecolor="white", edgecolor=INK, linewidth=0.5)])


def _edges(rows: list[Json], extent: tuple[float, float], counts: bool) -> list[tuple[Array, Array, Array]]:
    """For the first interval of each row, the second and so on: the control's outcomes, and the two ends."""
    x, filled = (
        np.array([row["control"] for row in rows], float),
        [_filled(r["intervals"], extent, 0.5 * counts) for r in rows],
    )
    bands = []
    for k in range(max(map(len, filled))):
        lower, upper = np.array([own[k] if k < len(own) else (np.nan, np.nan) for own in filled]).T
        steps = (np.add.outer(x, [-0.5, 0.5]).ravel(), np.repeat(lower, 2), np.repeat(upper, 2))
        bands.append(steps if counts else (x, lower, upper))
    return bands


def pairs_figure(boundaries: Mapping[str, Json], labels: tuple[str, str], size: float | None, unit: float) -> Figure:
    """The first design's region is shaded and the others outlined. The control's label comes first."""
    shown = dict(list(boundaries.items())[: len(STYLES)])
    first = next(iter(shown.values()))
    counts = first["outcome"] == "events"
    low, high = _extent([row["intervals"] for own in shown.values() for row in own["by_control"]], size, unit)
    extent = (max(low, -0.5) if counts else low, high)
    canvas = Canvas(
        1, 1, 2.3, [f"{name}: success" if not i else f"{name}: its boundary" for i, name in enumerate(shown)]
    )
    axes = canvas.panels[0]
    for i, own in enumerate(shown.values()):
        for x, lower, upper in _edges(own["by_control"], extent, counts):
            if not i:
                axes.fill_between(x, lower, upper, color=_FILL, linewidth=0)
            for edge in (lower, upper):
                axes.plot(x, np.where((edge > extent[0]) & (edge < extent[1]), edge, np.nan), **STYLES[i])
    controls = [row["control"] for row in first["by_control"]]
    axes.set(xlim=(controls[0] - 0.5 * counts, controls[-1] + 0.5 * counts), ylim=extent)
    axes.locator_params(integer=counts)
    canvas.label(0, *labels)
    return canvas.finish(
        [Patch(facecolor=_FILL, edgecolor=BLUE), *(Line2D([], [], **s) for s in STYLES[1 : len(shown)])]
    )


def _outline(axes: Axes, success: Array) -> None:
    """Dots the cells that succeed, and draws the line between them and the rest."""
    across, up = np.nonzero(success[1:] != success[:-1]), np.nonzero(success[:, 1:] != success[:, :-1])
    segments = [[(i + 0.5, j - 0.5), (i + 0.5, j + 0.5)] for i, j in zip(*across, strict=True)]
    segments += [[(i - 0.5, j + 0.5), (i + 0.5, j + 0.5)] for i, j in zip(*up, strict=True)]
    axes.add_collection(LineCollection(segments, colors=INK, linewidths=1.6, capstyle="round"))
    axes.plot(*np.nonzero(success), "o", color=INK, markersize=min(3, 45 / max(success.shape)), markeredgewidth=0)


def map_figure(values: list[list[float]], maps: Mapping[str, Json], field: str, labels: Sequence[str]) -> Figure:
    """`labels` are those of the two constants. Cells are evenly spaced, whatever the values."""
    maps, orders = dict(list(maps.items())[:MAX_MAPS]), [np.argsort(own) for own in values]
    decided = [own["success"][0][0] is not None for own in maps.values()]
    canvas = Canvas(
        len(maps), 2, 2.0, ["The trial succeeds"] * any(decided), gap=1.15, right=0.85 if len(maps) > 1 else 2.2
    )
    for i, (name, own) in enumerate(maps.items()):
        axes, cells = canvas.panels[i], np.array(own[field], float)[np.ix_(*orders)]
        mesh = axes.pcolormesh(*(np.arange(n + 1) - 0.5 for n in cells.shape), cells.T, cmap=_SHADES)
        if decided[i]:
            _outline(axes, np.array(own["success"], bool)[np.ix_(*orders)])
        for axis, numbers, order in zip((axes.xaxis, axes.yaxis), values, orders, strict=True):
            places = range(0, len(order), -(-len(order) // 6))
            axis.set_ticks(list(places), [f"{numbers[order[k]]:.4g}".replace("-", "−") for k in places])
        bar = canvas.figure.colorbar(mesh, cax=axes.inset_axes((1.03, 0, 0.04, 1)))
        bar.ax.tick_params(labelsize=7, length=2, pad=1.5)
        bar.ax.locator_params(nbins=4)
        bar.formatter.set_useOffset(False)  # type: ignore[attr-defined]
        bar.solids.set_rasterized(False)  # type: ignore[union-attr]
        canvas.label(i, labels[0], labels[1], name)
    return canvas.finish([Line2D([], [], color=INK, marker="o", markersize=3, linestyle="")])
