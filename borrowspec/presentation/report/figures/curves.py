"""Densities as curves, and the range of an axis that shows them.

Ranges come from the height of a density and never from its quantiles, which may lie beyond any page.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import LOG, Scale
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
_BULK = np.log(0.1)
_ENOUGH_STEPS = 6
_MOST_ZOOMS = 4
_MOST_PARTS = 20
_DECADES = 4
"""How far a logarithmic axis follows a tail towards zero."""
_PILED = 14
"""A span of the logarithm so long that, on a plain axis, the density would be one pole at zero."""
_FAR_APART = np.log(30)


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
    def _profile(self) -> tuple[Array, Array]:
        """Some places, and the log of the height there as a share of the peak's. Empty if it is 0 everywhere.

        The search closes in until enough places lie where the curve is visible.
        """
        z = (self.hints.centres[0, :3, None] + self.hints.widths[0, :3, None] * _LADDER).ravel()
        z = np.unique(z[np.isfinite(z)])
        for zoom in range(1, _MOST_ZOOMS + 1):
            logs = np.nan_to_num(self.log(z), nan=-_HUGE, neginf=-_HUGE)
            if logs.max() == -_HUGE:
                break
            first, last = np.flatnonzero(logs - logs.max() >= _VISIBLE)[[0, -1]]
            if last - first > _ENOUGH_STEPS or zoom == _MOST_ZOOMS:
                return z, logs - logs.max()
            z = np.linspace(z[max(first - 1, 0)], z[min(last + 1, len(z) - 1)], len(_LADDER))
        return z, np.zeros(0)

    def _above(self, log_share: float) -> Span:
        """Where it has at least this share of its peak's height, or a point mass."""
        z, logs = self._profile
        ends = [*self.atoms[0]]
        if len(logs):
            excess = logs - log_share
            first, last = np.flatnonzero(excess >= 0)[[0, -1]]
            ends.append(_crossing(z, excess, first, max(first - 1, 0)))
            ends.append(_crossing(z, excess, last, min(last + 1, len(z) - 1)))
        return float(min(ends, default=z[0])), float(max(ends, default=z[-1]))

    @property
    def span(self) -> Span:
        """Where it stands visibly above zero."""
        return self._above(_VISIBLE)

    @property
    def peak(self) -> float:
        """About where it is highest."""
        return self._above(0)[1]

    @property
    def core(self) -> Span:
        """Where the eye sees its bulk."""
        return self._above(_BULK)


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


def part_curves(density: Density, least: float = 0.01) -> list[Curve]:
    """Of each component that has at least that share of the heaviest one's weight."""
    parts = [(float(log_weight[0]), part) for log_weight, part in components(density)]
    parts.sort(key=lambda weighted: -weighted[0])
    lightest = parts[0][0] + np.log(least)
    return [curve_of(part, {}) for log_weight, part in parts[:_MOST_PARTS] if log_weight >= lightest]


def part_spans(density: Density, least: float = 0.01) -> list[Span]:
    return [curve.span for curve in part_curves(density, least)]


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


def ruler_for(scale: Scale, parts: Sequence[Curve], prefers_log: bool = False) -> tuple[Ruler, Span]:
    """An axis and a range that show these curves.

    A positive quantity goes on a logarithmic axis if they lie too far apart, or too near zero, for another.
    """
    spans = [part.span for part in parts]
    low, high = hull(spans)
    first = min(parts, key=lambda part: part.span[1])
    lowest_end = first.span[1]
    is_piled = any(end - start > _PILED for start, end in spans)
    is_skewed = any(part.span[1] - part.peak > _FAR_APART for part in parts)
    needs_log = is_piled or is_skewed or high - lowest_end > _FAR_APART
    if scale != LOG or not np.isfinite(lowest_end) or not (prefers_log or needs_log):
        return Ruler(scale), (low, high)
    # A tail towards zero may go on for ever. It gets as much room as the one on the other side, or a few decades.
    reach = max(_DECADES * np.log(10), 2 * (lowest_end - first.peak))
    return Ruler(scale, logarithmic=True), (max(low, lowest_end - reach), high)


def contrast_ruler(trial: Trial) -> Ruler:
    """For the parameter that is decided on. A ratio goes on a logarithmic axis."""
    return Ruler(trial.scale, logarithmic=telling(trial.analysis).has_log_axis)


def arm_ruler(trial: Trial, scale: Scale) -> Ruler:
    """For the parameter of one arm, which has this scale."""
    return Ruler(scale, logarithmic=arm_telling(trial.analysis).has_log_axis)
