"""The distribution function of a density that is known at the nodes of its panels."""

import numpy as np
from numpy.polynomial import chebyshev, legendre

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.adaptive import Panels
from borrowspec.quadrature.panels import ORDER, TO_SERIES

_POINTS = chebyshev.chebpts1(ORDER + 1)
TO_INTEGRAL = (
    TO_SERIES
    @ legendre.legval(_POINTS, legendre.legint(np.eye(ORDER), lbnd=-1))
    @ np.linalg.inv(chebyshev.chebvander(_POINTS, ORDER)).T
)
"""Takes values at the nodes to the Chebyshev series of their integral from the panel's left end."""


def chebyshev_terms(places: Array) -> Array:
    """On a new last axis, the polynomials that `TO_INTEGRAL` gives a series in, at places from -1 to 1."""
    return np.asarray(np.cos(np.arccos(places)[..., None] * np.arange(ORDER + 1)))


class CumulativeTable:
    """For each panel: the mass below it and above it, and a Chebyshev series for the mass up to a point within it."""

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
        """The panel that holds each point, by a binary search within its row."""
        if len(self.first) == 1:
            return np.clip(np.searchsorted(self.a, t) - 1, 0, None)
        panel = np.broadcast_to(self.first[rows], t.shape)
        last = self.first[rows] + self.count[rows] - 1
        for power in reversed(range(int(self.count.max()).bit_length())):
            further = np.minimum(panel + 2**power, last)
            panel = np.where(self.a[further] < t, further, panel)
        return panel

    def _mass_up_to(self, panel: Array, x: Array) -> Array:
        """From the panel's left end to x in [-1, 1], by Clenshaw's recurrence."""
        twice = 2 * x
        near, far = np.zeros_like(x), np.zeros_like(x)
        for coefficient in self.series[:0:-1]:
            near, far = coefficient.take(panel) + twice * near - far, near
        mass = self.mass[panel]
        inside = np.clip(self.series[0].take(panel) + x * near - far, 0, mass)
        return np.where(np.abs(x) == 1, np.where(x > 0, mass, 0), inside)

    def tail(self, rows: Array, v: Array, upper: bool) -> Array:
        """The probability below each point, or above it."""
        t = np.arcsinh((v - self.centre[rows]) / self.width[rows])
        panel = self._find(rows, t)
        x = np.clip(2 * (t - self.a[panel]) / (self.b[panel] - self.a[panel]) - 1, -1, 1)
        part = self._mass_up_to(panel, x)
        tail = self.above[panel] + (self.mass[panel] - part) if upper else self.below[panel] + part
        return np.asarray(np.minimum(tail, 1))
