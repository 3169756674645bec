"""The trapezoidal rule along one axis of a product rule: its error, its refinement, and what lies between its nodes.

The masses at the nodes are smooth and die away at both ends, so their sum converges geometrically.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.logs import Logs

_FREQUENCIES = np.pi * np.array([0.4, 0.8])
FEWEST = 15
"""Nodes, which is one more than the highest order of `LocalPolynomials`."""
_SPARE_DEPTH = 5.0
"""An end may lie this much higher than was aimed at."""


def spacing_error(masses: Array, axis: int = -1) -> Array:
    """The absolute error of each sum along the axis, which is the spectrum at 2 pi, judged from two lower frequencies.

    The spectrum's logarithm falls as a power of the frequency: the first next to a pole, the second for a normal curve.
    """
    angles = _FREQUENCIES[:, None] * np.arange(masses.shape[axis])
    waves = np.vstack([np.ones(masses.shape[axis]), np.cos(angles), np.sin(angles)])
    sums = np.tensordot(waves, masses, (1, axis))
    total = np.maximum(sums[0], 1e-300)
    low, high = -np.log(np.clip(np.hypot(sums[1:3], sums[3:]) / total, 1e-16, 1 - 1e-9))
    power = 1 + 0.7 * np.clip(np.log2(high / low) - 1, 0, 1)
    return np.asarray(2 * sums[0] * np.exp(-high * 2.5**power))


def end_error(masses: Array, axis: int = -1) -> Array:
    """What each sum leaves out beyond its two ends, if the masses go on falling as they do there."""
    last, before = masses.take([0, -1], axis), masses.take([1, -2], axis)
    ratio = np.minimum(last / np.maximum(before, 1e-300), 0.999)
    return np.asarray((last / (1 - ratio)).sum(axis))


def sum_error(masses: Array, axis: int = -1) -> Array:
    """Both errors."""
    return np.asarray(spacing_error(masses, axis) + end_error(masses, axis))


@dataclass(frozen=True)
class Aim:
    """What the nodes of an axis are to reach."""

    tolerance: float
    depth: float
    """How far below the whole the log mass at either end is to lie."""
    widest: float
    """The longest step."""
    lower_depth: float = np.inf
    """A depth that is enough at the lower end."""


@dataclass(frozen=True)
class Steps:
    """Even nodes from `low` to `high`, at most `step` apart. They may be moved anywhere within `limits`."""

    low: float
    high: float
    step: float
    limits: tuple[float, float]

    def __len__(self) -> int:
        return max(int(np.ceil((self.high - self.low) / self.step - 1e-9)) + 1, FEWEST)

    @cached_property
    def nodes(self) -> Array:
        return np.linspace(self.low, self.high, len(self))

    @property
    def spacing(self) -> float:
        return (self.high - self.low) / (len(self) - 1)

    def place(self, t: Array) -> Array:
        """How many steps from the first node each point lies."""
        return np.asarray((t - self.low) / self.spacing)

    def _reach(self, depths: Array, depth: float) -> float:
        """How many steps beyond the last node the masses sink to that depth. It is negative if they do so before."""
        # A tail may fall as fast as a double exponential, which this makes a straight line.
        levels, wanted = np.log(np.clip(depths, 1e-3, 1e9)), np.log(depth)
        if depths[-1] < depth:
            rise = max(levels[-1] - levels[-2], 1e-9)
            return float(min(1.3 * (wanted - levels[-1]) / rise + 0.5, len(self)))
        last = np.flatnonzero(depths <= max(depth, depths.min()))[-1]
        if last == len(self) - 1:
            return 0.0
        share = (wanted - levels[last]) / max(levels[last + 1] - levels[last], 1e-9)
        # Beside a peak that is not yet resolved, no curve is known, so the whole step is kept.
        is_resolved = depths[last] > depths.min() + 1 or depths[last + 1] < 3 * depth
        return float(last + (min(max(share, 0) + 0.15, 1) if is_resolved else 1) - (len(self) - 1))

    def improved(self, logs: Array, error: float, aim: Aim) -> "Steps":
        """Itself if it meets the aim, and otherwise better nodes.

        `logs` are the log shares of the whole at its nodes, and `error` is their `spacing_error`.
        """
        is_open = np.array([self.low > self.limits[0], self.high < self.limits[1]])
        lower_depth = min(aim.lower_depth, aim.depth)
        is_short = is_open & (logs[[0, -1]] > _SPARE_DEPTH - np.array([lower_depth, aim.depth]))
        if error <= aim.tolerance and self.spacing <= aim.widest * 1.001 and not is_short.any():
            return self
        low = max(self.low - self.spacing * self._reach(-logs[::-1], lower_depth), self.limits[0])
        high = min(self.high + self.spacing * self._reach(-logs, aim.depth), self.limits[1])
        step = min(self.spacing, aim.widest)
        if error > aim.tolerance and self.spacing <= aim.widest * 1.001 and not is_short.any():
            step *= float(np.clip(0.9 * (np.log(min(error, 0.5)) / np.log(aim.tolerance)) ** 0.7, 0.4, 0.85))
        return Steps(low, high, step, self.limits)


class LocalPolynomials:
    """Interpolates logs (rows, nodes) through the `order` nearest of some rising nodes, in Newton's form."""

    def __init__(self, logs: Logs, nodes: Array, order: int) -> None:
        self.nodes, self.order = nodes, order
        self.inherited = np.broadcast_to(logs.error, logs.value.shape).ravel()
        self.differences = np.zeros((order + 1, *logs.value.shape))
        self.differences[0] = np.maximum(logs.value, -1e12)
        for k in range(1, order + 1):
            self.differences[k, :, :-k] = np.diff(self.differences[k - 1])[:, : len(nodes) - k] / (
                nodes[k:] - nodes[:-k]
            )

    def __call__(self, rows: Array, points: Array) -> Logs:
        """Beyond the nodes it is level."""
        nodes, count, order = self.nodes, len(self.nodes), self.order
        points = np.clip(points, nodes[0], nodes[-1])
        before = np.clip(np.searchsorted(nodes, points) - 1, 0, count - 2)
        first = np.clip(before - (order // 2 - 1), 0, count - order)
        start, tables = rows * count + first, self.differences.reshape(order + 1, -1)
        value, product = np.zeros(start.shape), np.ones(start.shape)
        for k in range(order):
            value += tables[k].take(start) * product
            product *= points - nodes.take(first + k)
        # The next term gives the error.
        error = np.abs(tables[order].take(start - (first == count - order)) * product)
        # A polynomial that has not begun to converge may overshoot by any amount; a straight line cannot.
        start = rows * count + before
        straight = tables[0].take(start) + tables[1].take(start) * (points - nodes.take(before))
        inherited = np.maximum(self.inherited.take(start), self.inherited.take(start + 1))
        return Logs(np.where(error < 0.1, value, straight), np.where(error < 0.1, error, 1) + inherited)


class RunningSums:
    """The mass up to any place on each of some lines, from the trigonometric series through their nodes."""

    def __init__(self, masses: Array) -> None:
        """`masses` are (lines, nodes)."""
        self.period = masses.shape[1] | 1
        spectrum = np.fft.rfft(masses, self.period).T
        frequencies = 2 * np.pi / self.period * np.arange(1, len(spectrum))[:, None]
        self.rate = spectrum[0].real / self.period
        self.series = np.ascontiguousarray(2 * spectrum[1:] / (1j * frequencies * self.period))
        self.origin = (self.series * np.exp(-0.5j * frequencies)).real.sum(0)
        self.error = float(np.abs(spectrum[-1]).sum() / 25)
        """Of their total, from the waves that are too short for the nodes."""

    def total_up_to(self, places: Array) -> Array:
        """Over all the lines, for places (points, lines)."""
        places = np.clip(places, -0.5, self.period - 0.5)
        turn = np.exp(2j * np.pi / self.period * places)
        waves = np.zeros_like(turn)
        for coefficient in self.series[::-1]:
            waves += coefficient
            waves *= turn
        return np.asarray((self.rate * (places + 0.5) + waves.real - self.origin).sum(1))
