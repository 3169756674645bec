"""The distribution function of a density that is known at the nodes of its panels."""

import numpy as np
from numpy.polynomial import chebyshev, legendre

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.adaptive import ORDER, TO_SERIES, Panels

_POINTS = chebyshev.chebpts1(ORDER + 1)
TO_INTEGRAL = (
    TO_SERIES
    @ legendre.legval(_POINTS, legendre.legint(np.eye(ORDER), lbnd=-1))
    @ np.linalg.inv(chebyshev.chebvander(_POINTS, ORDER)).T
)
"""Takes values at the nodes to the Chebyshev series of their integral from the panel's left end."""


class CumulativeTable:
    def __init__(self, panels: Panels) -> None:
        self.centre, self.width = panels.centre, panels.width
        rows, self.a, self.b = (np.ascontiguousarray(panels.panels[name]) for name in ("row", "a", "b"))
        self.series = np.ascontiguousarray(((panels.values * panels.scale[:, None]) @ TO_INTEGRAL).T)
        self.mass = self.series.sum(0)
        self.first = np.searchsorted(rows, np.arange(len(self.centre)))
        self.count = np.diff(self.first, append=len(rows))
        # Each row is summed apart, from either end, so that small tails keep their digits.
        padded = np.zeros((len(self.first), self.count.max() + 2))
        place = np.arange(len(rows)) - self.first[rows] + 1
        padded[rows, place] = self.mass
        self.below = np.cumsum(padded, 1)[rows, place - 1]
        self.above = np.cumsum(padded[:, ::-1], 1)[:, ::-1][rows, place + 1]

    def _find(self, rows: Array, t: Array) -> Array:
        if len(self.first) == 1:
            return np.clip(np.searchsorted(self.a, t) - 1, 0, None)
        panel, last = np.broadcast_to(self.first[rows], t.shape), self.first[rows] + self.count[rows] - 1
        for power in reversed(range(int(self.count.max()).bit_length())):
            further = np.minimum(panel + 2**power, last)
            panel = np.where(self.a[further] < t, further, panel)
        return panel

    def tail(self, rows: Array, v: Array, upper: bool) -> Array:
        t = np.arcsinh((v - self.centre[rows]) / self.width[rows])
        panel = self._find(rows, t)
        x = np.clip(2 * (t - self.a[panel]) / (self.b[panel] - self.a[panel]) - 1, -1, 1)
        twice, near, far = 2 * x, np.zeros_like(x), np.zeros_like(x)
        for coefficient in self.series[:0:-1]:
            near, far = coefficient.take(panel) + twice * near - far, near
        mass = self.mass[panel]
        part = np.where(np.abs(x) == 1, mass * (x > 0), np.clip(self.series[0].take(panel) + x * near - far, 0, mass))
        return np.asarray(np.minimum(self.above[panel] + (mass - part) if upper else self.below[panel] + part, 1))
