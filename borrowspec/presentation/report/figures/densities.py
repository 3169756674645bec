"""Draws curves in one panel: at which points, to what height, and with point masses as stems."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from borrowspec.expressions.arrays import Array
from borrowspec.presentation.report.figures.canvas import PALE, Canvas, Style, log_ticks
from borrowspec.presentation.report.figures.curves import PRIOR, Curve, Ruler, Span
from borrowspec.presentation.report.figures.ticks import tick

Polyline = tuple[Array, Array]
"""The points of a drawn curve: x, then y."""

_MOST_LABELLED_STEMS = 8
_MOST_NEEDLES = 8
_AROUND_A_NEEDLE = np.sinh(np.linspace(-2.5, 2.5, 27))
_HEADROOM = 1.1
_SPIKE_WIDTH = 1 / 16
"""As a share of the axis: a curve is a spike if its area is less than this times its height."""
_FLATTENING = 10
_LEAST_MASS = 1e-3


def _points(curve: Curve, ruler: Ruler, even: Array) -> Array:
    """The even points, and more of them around whatever is too narrow for those."""
    centres, widths = curve.hints.centres[0], curve.hints.widths[0]
    extent = ruler.place(centres + widths) - ruler.place(centres - widths)
    narrow = np.flatnonzero((extent < 10 * (even[1] - even[0])) & (widths > 0))[:_MOST_NEEDLES]
    x = ruler.place(centres[narrow, None] + widths[narrow, None] * _AROUND_A_NEEDLE).ravel()
    return np.union1d(even, x[(x > even[0]) & (x < even[-1])])


def _ceiling(lines: Sequence[Polyline], even: Array) -> float:
    """The height to show. A pole or a needle is cut off, so that it does not flatten everything else."""
    peaks = [float(y.max()) for _, y in lines if y.max() > 0]
    if not peaks:
        return 1.0
    # What a line reaches at three of the even points is no needle.
    needed = max(float(np.sort(np.interp(even, x, y))[-3]) for x, y in lines)
    if len(peaks) > 1 or not needed:
        needed = max(needed, min(peaks))
    top = max(peaks) if max(peaks) < 4 * needed else 1.5 * needed
    # A spike may be wider than a needle, and still flatten a broad curve that is more than a remote tail.
    areas = [(float(np.trapezoid(y, x)), float(y.max())) for x, y in lines]
    broad = [peak for area, peak in areas if area > max(_LEAST_MASS, _SPIKE_WIDTH * peak * np.ptp(even))]
    return 4 * max(broad) if broad and top > _FLATTENING * max(broad) else top


def _label_stem(axes: Axes, curve: Curve, place: float, mass: float, top: float) -> None:
    """A prior's label goes to the left and any other to the right, unless the panel ends there."""
    low, high = axes.get_xlim()
    share = (place - low) / (high - low)
    to_the_left = share > 0.904 or (curve.style is PRIOR and share > 0.12)
    axes.annotate(
        f"P = {tick(mass, 2)}",
        (place, mass * top),
        (-4 if to_the_left else 4, 1),
        textcoords="offset points",
        fontsize=7,
        ha="right" if to_the_left else "left",
        color=curve.style["color"],
    )


def _stems(axes: Axes, curves: Sequence[Curve], ruler: Ruler, top: float, only_atoms: bool) -> None:
    """Point masses, on a scale on which a probability of 1 has the height `top`. With no density, that is the axis."""
    with_atoms = [curve for curve in curves if len(curve.atoms[0])]
    low, high = axes.get_xlim()
    for index, curve in enumerate(with_atoms):
        x = ruler.place(curve.atoms[0])
        inside = (x >= low) & (x <= high)
        x, masses = x[inside], curve.atoms[1][inside]
        if only_atoms:
            # Side by side, so that none hides another.
            x = x + 0.012 * (high - low) * ((len(with_atoms) - 1) / 2 - index)
        colour = curve.style["color"]
        face = "white" if curve.style is PRIOR else colour
        axes.vlines(x, 0, masses * top, colors=colour, linestyles=curve.style["linestyle"], linewidths=1.2)
        axes.plot(x, masses * top, "o", color=colour, markerfacecolor=face, markersize=4, zorder=4, clip_on=False)
        # Between several stems there is room for only the first curve's labels.
        most_labels = 1 if index else _MOST_LABELLED_STEMS
        if not only_atoms and len(x) <= most_labels:
            for place, mass in zip(x, masses, strict=True):
                _label_stem(axes, curve, place, mass, top)


def _line(axes: Axes, curve: Curve, line: Polyline, top: float) -> None:
    x, y = line
    y = np.minimum(y, 3 * top)
    axes.plot(x, y, **curve.style)
    if curve.shaded:
        axes.fill([x[0], *x, x[-1]], [0, *y, 0], color=PALE, linewidth=0, zorder=0)


def _tick_atoms(axes: Axes, atoms: Array, ruler: Ruler) -> None:
    """Puts the ticks at the point masses, if their labels have room."""
    low, high = axes.get_xlim()
    if len(atoms) <= _MOST_LABELLED_STEMS and np.all(np.diff(atoms) > (high - low) / 12):
        values = np.exp(atoms) if ruler.logarithmic else atoms
        axes.set_xticks(atoms, [tick(float(f"{value:.4g}")) for value in values])


def draw(canvas: Canvas, index: int, curves: Sequence[Curve], ruler: Ruler, span: Span, count: int = 121) -> str:
    """Draws the curves over the span, each through about `count` points. Returns the label of the vertical axis."""
    axes = canvas.panels[index]
    atoms = np.unique(np.concatenate([ruler.place(curve.atoms[0]) for curve in curves]))
    low, high = ruler.limits(span, 0.16 if len(atoms) else 0.06)
    even = np.linspace(low + 1e-4 * (high - low), high - 1e-4 * (high - low), count)
    lines = []
    for curve in curves:
        x = _points(curve, ruler, even)
        lines.append((x, ruler.height(curve, x)))
    top = _ceiling(lines, even)
    only_atoms = not any(y.any() for _, y in lines)
    for curve, (x, y) in zip(curves, lines, strict=True):
        if y.any():
            _line(axes, curve, (x, y), top)
    axes.set(xlim=(low, high), ylim=(0, _HEADROOM * top))
    _stems(axes, curves, ruler, top, only_atoms)
    x, y = max(lines, key=lambda line: line[1].max())
    if y.max() > _HEADROOM * top:
        canvas.note(axes, x[y.argmax()], "peak cut off")
    if ruler.logarithmic:
        log_ticks(axes, low, high)
    if only_atoms:
        _tick_atoms(axes, atoms, ruler)
        return "Probability"
    return "Density of the log" if ruler.logarithmic else "Density"


def legend_line(style: Style) -> Line2D:
    return Line2D([], [], **style)
