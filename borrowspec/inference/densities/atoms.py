"""All the probability on one value."""

from functools import cached_property
from typing import Any

import numpy as np

from borrowspec.expressions.arrays import Array, pick
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.inference.densities.density import Density, Probability
from borrowspec.quadrature.adaptive import NEAR, Integrand
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.tails import PointFunction
from borrowspec.quadrature.transforms import to_working


class Atom(Density):
    """`value` is on the variable's own scale, and `position` on the working scale."""

    def __init__(self, scale: Scale, value: Any, size: int) -> None:
        self.scale, self.size = scale, size
        self.value = np.broadcast_to(value, size)
        self.position = to_working(scale, self.value)

    def log_density(self, rows: Array, z: Array) -> Logs:
        return Logs(np.full(np.broadcast_shapes(rows.shape, z.shape), -np.inf))

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        return Probability(np.asarray(self.atom_tail(rows, z, upper)))

    def expect_at(
        self,
        rows: Array,
        function: Integrand,
        focus: NodeHints | None = None,
        *,
        concave: bool = False,
        reach: float = NEAR,
    ) -> Logs:
        position = np.broadcast_to(pick(self.position, rows), rows.shape)
        return function(np.arange(len(rows))[:, None], position[:, None]).reshape(rows.shape)

    @property
    def hints(self) -> NodeHints:
        centre = np.clip(self.position, -745, 745) if self.scale != IDENTITY else self.position
        return NodeHints.one(centre, np.where(centre == 0, 1e-20, 1e-9 * np.abs(centre)), self.size)

    @property
    def atoms(self) -> tuple[Array, Array]:
        return self.position[:, None], np.ones((self.size, 1))

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        return self.value, np.zeros(self.size)

    def moments_of(
        self,
        function: PointFunction,
        bounded: bool = False,
        variance: bool = True,
        log_size: PointFunction | None = None,
    ) -> tuple[Array, Array]:
        value = function(self.position)
        return np.where(np.isfinite(value), value, np.nan), np.zeros(self.size)
