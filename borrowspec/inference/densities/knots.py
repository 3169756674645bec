"""Interpolation of a density that has corners, or peaks much narrower than its bulk."""

from itertools import pairwise

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.scales import IDENTITY, LOWER, UPPER, Scale
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.mixtures import components
from borrowspec.quadrature.adaptive import Integrand
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import SupportTransform

_ROW = np.zeros((1, 1), np.intp)
_NARROW = 1 / 30


def narrow_points(hints: NodeHints) -> Array:
    """The first row's corners, and the centres of its peaks that are narrow for where they lie."""
    centres, widths = hints.others.centres[0], hints.others.widths[0]
    return np.asarray(centres[widths < _NARROW * np.hypot(hints.width[0], centres - hints.centre[0])])


def knots_of(density: Density) -> Array:
    """Where a batch of one is not smooth: its atoms, the ends of its support, its corners and its narrow peaks."""
    points = [density.atoms[0][0]]
    for _, part in components(density):
        if isinstance(part, Continuous):
            points += [np.ravel(part.transform.working_ends), narrow_points(part.hints)]
    knots = np.concatenate(points)
    return np.unique(knots[np.isfinite(knots)])


def as_corners(knots: Array) -> NodeHints:
    """Hints that make an integral cut its range at the knots."""
    return NodeHints(knots[None], np.zeros((1, len(knots))))


class Knotted:
    """Serves a batch of one as `plain` does, but near a knot interpolates in the log of the distance from it.

    A corner, a cusp or a narrow peak is smooth in that variable, at whatever scale it lies.
    """

    def __init__(self, plain: Interpolant, knots: Array) -> None:
        self.plain = plain
        self.least_gap = 1e-13 * (np.abs(knots).max() + plain.width[0])
        self.knots = knots[np.diff(knots, prepend=-np.inf) > 1e3 * self.least_gap]
        self.cells = self._cell(self.knots)
        self.stretches = [self._stretch(low, high) for low, high in pairwise([-np.inf, *self.knots, np.inf])]

    def _cell(self, z: Array) -> Array:
        return np.asarray(np.floor(np.arcsinh((z - self.plain.centre[0]) / self.plain.width[0]) / self.plain.cell))

    def _stretch(self, low: float, high: float) -> Integrand:
        """The function between two neighbouring knots."""
        scale = Scale(LOWER if np.isfinite(low) else -sp.oo, UPPER if np.isfinite(high) else sp.oo)
        transform = SupportTransform(IDENTITY, scale, np.float64(low), np.float64(high))
        bulk = transform.inward(NodeHints.one(self.plain.centre, self.plain.width, 1))

        def inside(z: Array) -> Array:
            return np.asarray(np.clip(z, low + self.least_gap, high - self.least_gap))

        def in_log_distance(rows: Array, v: Array) -> Logs:
            return self.plain.function(rows, transform.working(rows, np.clip(v, -100, 100)))

        series = Interpolant(in_log_distance, bulk.centre, np.minimum(2 * bulk.width, 2), halvings=6)
        return lambda rows, z: series(rows, transform.coordinate(rows, inside(z)))

    def __call__(self, rows: Array, z: Array) -> Logs:
        near = np.abs(self._cell(z)[..., None] - self.cells).min(-1) <= 1
        route = np.where(near, np.searchsorted(self.knots, z), -1)
        logs = Logs(np.zeros(z.shape), np.zeros(z.shape))
        for index in np.unique(route):
            chosen = route == index
            function = self.plain if index < 0 else self.stretches[index]
            found = function(_ROW, z[chosen][:, None]).reshape((-1,))
            logs.value[chosen], logs.error[chosen] = found.value, found.error
        return logs


def knotted(plain: Interpolant, knots: Array) -> Integrand:
    """`plain`, made fit for a function that is not smooth at the knots."""
    return Knotted(plain, knots) if len(knots) else plain
