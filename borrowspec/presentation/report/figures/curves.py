"""Densities as lines: over which range, at which points, and to what height.

Ranges come from the height of a density and never from its quantiles, which may lie beyond any page.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import V
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.presentation.report.figures.canvas import BLUE, GREY, INK, PALE, log_ticks, tick
from borrowspec.quadrature.adaptive import NodeHints
from borrowspec.quadrature.transforms import to_natural, to_working

Span = tuple[float, float]
"""On the working scale."""

PRIOR: dict[str, Any] = {"color": INK, "linestyle": (0, (5, 2)), "linewidth": 1.0}
LIKELIHOOD: dict[str, Any] = {"color": "#b5541c", "linestyle": (0, (1, 1.4)), "linewidth": 1.5}
POSTERIOR: dict[str, Any] = {"color": BLUE, "linestyle": "-", "linewidth": 1.5}
_ROW = np.zeros(1, np.intp)
_LADDER = np.sinh(np.linspace(-3.6, 3.6, 31))
_VISIBLE = np.log(0.008)


@dataclass(eq=False)
class Curve:
    log: Callable[[Array], Array]
    """The log density, per unit of the working scale."""
    hints: NodeHints
    style: dict[str, Any] = field(default_factory=dict)
    atoms: tuple[Array, Array] = (np.zeros(0), np.zeros(0))
    shaded: bool = False
    unit_area: bool = False
    """Whether it is scaled to an area of 1 over the axis."""

    @cached_property
    def span(self) -> Span:
        """Where it stands visibly above zero."""
        z = (self.hints.centres[0, :3, None] + self.hints.widths[0, :3, None] * _LADDER).ravel()
        z = np.unique(z[np.isfinite(z)])
        ends = [*self.atoms[0]]
        for _ in range(4):
            logs = np.nan_to_num(self.log(z), nan=-1e300, neginf=-1e300)
            if logs.max() == -1e300:
                break
            excess = logs - logs.max() - _VISIBLE
            first, last = np.flatnonzero(excess >= 0)[[0, -1]]
            outer = max(first - 1, 0), min(last + 1, len(z) - 1)
            if last - first > 6:
                for i, j in zip((first, last), outer, strict=True):
                    ends.append(z[i] + (z[j] - z[i]) * excess[i] / (excess[i] - excess[j]) if i != j else z[i])
                break
            z = np.linspace(z[outer[0]], z[outer[1]], len(_LADDER))
        return float(min(ends, default=z[0])), float(max(ends, default=z[-1]))


def curve_of(density: Density, style: dict[str, Any], log_weight: float = 0.0, shaded: bool = False) -> Curve:
    positions, masses = (part[0] for part in density.atoms)
    distinct, inverse = np.unique(positions, return_inverse=True)
    masses = np.bincount(inverse, masses, len(distinct)) * np.exp(log_weight)

    def log(z: Array) -> Array:
        return np.asarray(density.log_density(_ROW, z[:, None]).value[:, 0] + log_weight)

    return Curve(log, density.hints, style, (distinct[masses > 0], masses[masses > 0]), shaded)


def likelihood_curve(log_likelihood: LogLikelihood, scale: Scale) -> Curve:
    def log(z: Array) -> Array:
        return np.asarray(log_likelihood.log(_ROW, z[:, None]).value[:, 0] + evaluate(scale.log_slope, {V: z}))

    return Curve(log, log_likelihood.focus, LIKELIHOOD, unit_area=True)


def part_spans(density: Density, least: float = 0.01) -> list[Span]:
    """Of each component with that share of the heaviest one's weight."""
    parts = sorted(components(density), key=lambda part: -part[0][0])[:20]
    return [curve_of(part, {}).span for weight, part in parts if weight[0] >= parts[0][0][0] + np.log(least)]


def hull(spans: Iterable[Span]) -> Span:
    lows, highs = zip(*spans, strict=True)
    return min(lows), max(highs)


@dataclass(frozen=True)
class Ruler:
    """The horizontal axis. A logarithmic one shows the density of the logarithm."""

    scale: Scale
    logarithmic: bool = False

    def place(self, z: Any) -> Any:
        return np.clip(z, -690, 690) if self.logarithmic else np.clip(to_natural(self.scale, z), -1e300, 1e300)

    def working(self, x: Any) -> Any:
        return x if self.logarithmic else to_working(self.scale, x)

    def length(self, span: Span) -> float:
        return float(np.diff(self.place(np.array(span)))[0])

    def limits(self, span: Span, room: float) -> tuple[float, float]:
        low, high = self.place(np.array(span))
        margin = room * (high - low) or 0.5 * abs(low) or 1.0
        if self.logarithmic:
            return low - margin, high + margin
        return max(low - margin, float(self.scale.lower)), min(high + margin, float(self.scale.upper))

    def height(self, curve: Curve, x: Array) -> Array:
        z = np.clip(self.working(x), -1e300, 1e300)
        y = np.exp(curve.log(z) - (0 if self.logarithmic else evaluate(self.scale.log_slope, {V: z})))
        y = np.nan_to_num(y, posinf=1e300)
        return np.asarray(y / (np.trapezoid(y, x) or 1) if curve.unit_area else y)


def _points(curve: Curve, ruler: Ruler, even: Array) -> Array:
    """The even points, and more of them around whatever is too narrow for those."""
    centres, widths = curve.hints.centres[0], curve.hints.widths[0]
    extent = ruler.place(centres + widths) - ruler.place(centres - widths)
    narrow = np.flatnonzero((extent < 10 * (even[1] - even[0])) & (widths > 0))[:8]
    x = ruler.place(centres[narrow, None] + widths[narrow, None] * np.sinh(np.linspace(-2.5, 2.5, 27))).ravel()
    return np.union1d(even, x[(x > even[0]) & (x < even[-1])])


def _ceiling(lines: Sequence[tuple[Array, Array]], even: Array) -> float:
    """A pole or a needle is cut off, so that it does not flatten everything else."""
    peaks = [float(y.max()) for _, y in lines if y.max() > 0]
    if not peaks:
        return 1.0
    sustained = max(float(np.sort(np.interp(even, x, y))[-3]) for x, y in lines)
    floor = max(sustained, min(peaks) if len(peaks) > 1 or not sustained else 0)
    return max(peaks) if max(peaks) < 4 * floor else 1.5 * floor


def _stems(axes: Axes, curves: Sequence[Curve], ruler: Ruler, top: float, alone: bool) -> None:
    """Point masses, on a scale on which a probability of 1 fills the panel. With no density, that is the axis."""
    curves, (low, high) = [curve for curve in curves if len(curve.atoms[0])], axes.get_xlim()
    step = 0.012 * (high - low)
    for i, curve in enumerate(curves):
        x, colour, is_prior = ruler.place(curve.atoms[0]), curve.style["color"], curve.style is PRIOR
        x, masses = (part[(x >= low) & (x <= high)] for part in (x, curve.atoms[1]))
        x = x + step * ((len(curves) - 1) / 2 - i) * alone
        axes.vlines(x, 0, masses * top, colors=colour, linestyles=curve.style["linestyle"], linewidths=1.2)
        face = "white" if is_prior else colour
        axes.plot(x, masses * top, "o", color=colour, markerfacecolor=face, markersize=4, zorder=4, clip_on=False)
        # Between several stems there is room for only one curve's labels.
        if alone or len(x) > 8 or (i and len(x) > 1):
            continue
        for place, mass in zip(x, masses, strict=True):
            side = -1 if place > high - 8 * step or (is_prior and place > low + 10 * step) else 1
            text = {"fontsize": 7, "ha": "left" if side > 0 else "right", "color": colour}
            axes.annotate(f"P = {mass:.2g}", (place, mass * top), (4 * side, 1), textcoords="offset points", **text)


def draw(axes: Axes, curves: Sequence[Curve], ruler: Ruler, span: Span, count: int = 121) -> str:
    """Returns the label of the vertical axis."""
    atoms = np.unique(np.concatenate([ruler.place(curve.atoms[0]) for curve in curves]))
    low, high = ruler.limits(span, 0.16 if len(atoms) else 0.06)
    even = np.linspace(low + 1e-4 * (high - low), high - 1e-4 * (high - low), count)
    lines = [(x, ruler.height(curve, x)) for curve in curves for x in [_points(curve, ruler, even)]]
    top, alone = _ceiling(lines, even), not any(y.any() for _, y in lines)
    for curve, (x, y) in zip(curves, lines, strict=True):
        if y.any():
            axes.plot(x, np.minimum(y, 3 * top), **curve.style)
            if curve.shaded:
                axes.fill([x[0], *x, x[-1]], [0, *np.minimum(y, 3 * top), 0], color=PALE, linewidth=0, zorder=0)
    axes.set(xlim=(low, high), ylim=(0, 1.1 * top))
    _stems(axes, curves, ruler, top, alone)
    if max(y.max() for _, y in lines) > 1.1 * top:
        axes.text(1, 1, "peak cut off", transform=axes.transAxes, ha="right", va="top", fontsize=7, color=GREY)
    if ruler.logarithmic:
        log_ticks(axes, low, high)
    if alone and len(atoms) <= 8 and np.all(np.diff(atoms) > (high - low) / 12):
        axes.set_xticks(atoms, [tick(float(f"{np.exp(x) if ruler.logarithmic else x:.4g}"), 0) for x in atoms])
    return "Probability" if alone else "Density of the log" if ruler.logarithmic else "Density"


def key(style: dict[str, Any]) -> Line2D:
    """A line for the legend."""
    return Line2D([], [], **style)
