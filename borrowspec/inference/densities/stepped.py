"""A costly distribution function at a point near the last one: its value there, and the density's integral between."""

import numpy as np
from numpy.polynomial.legendre import leggauss

from borrowspec.expressions.arrays import Array, pick
from borrowspec.inference.densities.density import Continuous

_NODES, _WEIGHTS = leggauss(4)
_LONGEST_STEP = 0.2
"""In widths of the density. With `_STEEPEST`, it holds the rule's error below 1e-12 of the step's mass."""
_LEAST_WIDTH = 0.005
"""The log of a narrower density is a difference of terms so large that it has too few digits."""
_STEEPEST = 0.4
"""The most by which the log density may differ between the outer nodes."""


class SteppedTail:
    """`Density.tail_in_steps` for a smooth, log-concave density."""

    def __init__(self, density: Continuous, rows: Array, upper: bool) -> None:
        self.density, self.rows, self.upper = density, rows, upper
        self.points, self.tails = np.full((2, len(rows)), np.nan)
        width = np.broadcast_to(pick(density.hints.width, rows), rows.shape)
        # A wide density on a log or logit scale still bends within about 1.
        self.longest = np.where(width > _LEAST_WIDTH, _LONGEST_STEP * np.minimum(width, 1), 0)

    def __call__(self, index: Array, z: Array) -> Array:
        tails = np.full(len(z), np.nan)
        halves = (z - self.points[index]) / 2
        near = np.flatnonzero(2 * np.abs(halves) < self.longest[index])
        if len(near):
            tails[near] = self._stepped(index[near], z[near] - halves[near], halves[near])
        afresh = np.isnan(tails)
        if afresh.any():
            tails[afresh] = self.density.tail(self.rows[index[afresh]], z[afresh], self.upper).value
        self.points[index], self.tails[index] = z, tails
        return tails

    def _stepped(self, index: Array, middle: Array, half: Array) -> Array:
        """After steps with these middles and half lengths. NaN where one is too steep, or would lose digits."""
        logs = self.density.log_density(self.rows[index], middle + half * _NODES[:, None]).value
        mass = half * (_WEIGHTS @ np.exp(logs))
        tails = self.tails[index] + (-mass if self.upper else mass)
        is_gentle = (np.abs(logs[0] - logs[-1]) < _STEEPEST) | (mass == 0)
        return np.where(is_gentle & (np.abs(mass) <= tails), tails, np.nan)
