"""Densities as curves, and the range of an axis that shows them.

Ranges come from the height of a density and never from its quantiles, which may lie beyond any page.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import V
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.trial import Trial
from borrowspec.presentation.report.figures.canvas import BLUE, DASHED, DOTTED, INK, RUST, Style
from borrowspec.presentation.words.telling import arm_telling, telling
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.transforms import to_natural, to_working

Span = tuple[float, float]
"""On the working scale."""

PRIOR: Style = {"color": INK, "linestyle": DASHED, "linewidth": 1.0}
LIKELIHOOD: Style = {"color": RUST, "linestyle": DOTTED, "linewidth": 1.5}
POSTERIOR: Style = {"color": BLUE, "linestyle": "-", "linewidth": 1.5}
NO_ATOMS = (np.zeros(0), np.zeros(0))

_HUGE = 1e300
"""Stands for infinity, with which nothing can be drawn or interpolated."""
_LARGEST_LOG = 690
_ROW = np.zeros(1, np.intp)
_LADDER = np.sinh(np.linspace(-3.6, 3.6, 31))
"""Where a curve is first tried: so many widths from each of its centres."""
_VISIBLE = np.log(0.008)
"""The log of the height, as a share of the peak's, below which a curve cannot be told from the axis."""
_ENOUGH_STEPS = 6
_MOST_ZOOMS = 4
_MOST_PARTS = 20


def _crossing(z: Array, excess: Array, inner: int, outer: int) -> float:
    """Where `excess` falls to zero between two neighbouring points, by interpolation."""
    if inner == outer:
        return float(z[inner])
    return float(z[inner] + (z[outer] - z[inner]) * excess[inner] / (excess[inner] - excess[outer]))


@dataclass(eq=False)
class Curve:
    """A density or a likelihood, with the look of its line."""

    log: Callable[[Array], Array]
    """The log density, per unit of the working scale."""
    hints: NodeHints
    style: Style = field(default_factory=dict)
    atoms: tuple[Array, Array] = NO_ATOMS
    """The positions of its point masses, and those masses."""
    shaded: bool = False
    unit_area: bool = False
    """Whether it is scaled to an area of 1 over the axis."""

    @cached_property
    def span(self) -> Span:
        """Where it stands visibly above zero. The search closes in until enough points lie there."""
        z = (self.hints.centres[0, :3, None] + self.hints.widths[0, :3, None] * _LADDER).ravel()
        z = np.unique(z[np.isfinite(z)])
        ends = [*self.atoms[0]]
        for _ in range(_MOST_ZOOMS):
            logs = np.nan_to_num(self.log(z), nan=-_HUGE, neginf=-_HUGE)
            if logs.max() == -_HUGE:
                break
            excess = logs - logs.max() - _VISIBLE
            first, last = np.flatnonzero(excess >= 0)[[0, -1]]
            before = max(first - 1, 0)
            after = min(last + 1, len(z) - 1)
            if last - first > _ENOUGH_STEPS:
                ends += [_crossing(z, excess, first, before), _crossing(z, excess, last, after)]
                break
            z = np.linspace(z[before], z[after], len(_LADDER))
        return float(min(ends, default=z[0])), float(max(ends, default=z[-1]))


def curve_of(density: Density, style: Style, log_weight: float = 0.0, shaded: bool = False) -> Curve:
    """The curve of one density, times a weight."""
    positions, masses = (part[0] for part in density.atoms)
    distinct, inverse = np.unique(positions, return_inverse=True)
    masses = np.bincount(inverse, masses, len(distinct)) * np.exp(log_weight)

    def log(z: Array) -> Array:
        return np.asarray(density.log_density(_ROW, z[:, None]).value[:, 0] + log_weight)

    return Curve(log, density.hints, style, (distinct[masses > 0], masses[masses > 0]), shaded)


def likelihood_curve(log_likelihood: LogLikelihood, scale: Scale) -> Curve:
    """The likelihood, as if it were a density on the parameter's own scale."""

    def log(z: Array) -> Array:
        return np.asarray(log_likelihood.log(_ROW, z[:, None]).value[:, 0] + evaluate(scale.log_slope, {V: z}))

    return Curve(log, log_likelihood.focus, LIKELIHOOD, unit_area=True)


def part_spans(density: Density, least: float = 0.01) -> list[Span]:
    """Of each component that has at least that share of the heaviest one's weight."""
    parts = [(float(log_weight[0]), part) for log_weight, part in components(density)]
    parts.sort(key=lambda weighted: -weighted[0])
    lightest = parts[0][0] + np.log(least)
    return [curve_of(part, {}).span for log_weight, part in parts[:_MOST_PARTS] if log_weight >= lightest]


def hull(spans: Iterable[Span]) -> Span:
    """The shortest span that holds them all."""
    lows, highs = zip(*spans, strict=True)
    return min(lows), max(highs)


@dataclass(frozen=True)
class Ruler:
    """The horizontal axis. A logarithmic one shows the density of the logarithm."""

    scale: Scale
    logarithmic: bool = False

    def place(self, z: Any) -> Any:
        """Where values of the working scale lie on the axis."""
        if self.logarithmic:
            return np.clip(z, -_LARGEST_LOG, _LARGEST_LOG)
        return np.clip(to_natural(self.scale, z), -_HUGE, _HUGE)

    def length(self, span: Span) -> float:
        return float(np.diff(self.place(np.array(span)))[0])

    def limits(self, span: Span, room: float) -> tuple[float, float]:
        """The ends of an axis that leaves this share of the span free on each side, within the parameter's range."""
        low, high = self.place(np.array(span))
        margin = room * (high - low) or 0.5 * abs(low) or 1.0
        if self.logarithmic:
            return low - margin, high + margin
        return max(low - margin, float(self.scale.lower)), min(high + margin, float(self.scale.upper))

    def height(self, curve: Curve, x: Array) -> Array:
        """The curve's density per unit of the axis, at these places on it."""
        if self.logarithmic:
            logs = curve.log(x)
        else:
            z = np.clip(to_working(self.scale, x), -_HUGE, _HUGE)
            logs = curve.log(z) - evaluate(self.scale.log_slope, {V: z})
        y = np.nan_to_num(np.exp(logs), posinf=_HUGE)
        if curve.unit_area:
            y = y / (np.trapezoid(y, x) or 1)
        return np.asarray(y)


def contrast_ruler(trial: Trial) -> Ruler:
    """For the parameter that is decided on. A ratio goes on a logarithmic axis."""
    return Ruler(trial.scale, logarithmic=telling(trial.analysis).has_log_axis)


def arm_ruler(trial: Trial, scale: Scale) -> Ruler:
    """For the parameter of one arm, which has this scale."""
    return Ruler(scale, logarithmic=arm_telling(trial.analysis).has_log_axis)
