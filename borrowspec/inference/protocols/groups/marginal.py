"""The posterior of one variable, from its masses on a lattice."""

from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Continuous, Probability
from borrowspec.inference.densities.moments import MOMENT_ACCURACY
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.lattice import Axis, roughness, sinc_weights, weights_below
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import SupportTransform

_LEAST_BY_NEWTON = 1e-4
_ROW = np.zeros(1, np.intp)


class LatticeDensity(Continuous):
    """A batch of one. The axis is in the variable v of `transform`, and resolves the masses, which add up to 1."""

    def __init__(self, axis: Axis, masses: Array, transform: SupportTransform, inherited: float) -> None:
        self.axis, self.masses, self.transform = axis, masses, transform
        self.scale, self.size = transform.scale, 1
        self._error = inherited + roughness(masses) / 3 + 1e-12

    @property
    def error(self) -> float:
        return self._error

    def _places(self, v: Array) -> tuple[Array, Array]:
        """Held within the axis; and whether each lay within it."""
        places = self.axis.place(v)
        held = np.clip(places, 0, len(self.axis) - 1)
        return held, held == places

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        places, inside = self._places(v)
        masses = np.where(inside, np.maximum(sinc_weights(places, len(self.axis)) @ self.masses, 0), 0)
        return Logs(np.log(masses / self.axis.spacing(v)), self._error / np.maximum(masses, self._error))

    @cached_property
    def transformed_hints(self) -> NodeHints:
        places = np.interp([0.16, 0.5, 0.84], np.cumsum(self.masses), np.arange(len(self.axis)) + 0.5)
        low, centre, high = self.axis.point(places)
        return NodeHints.one(centre, (high - low) / 2, 1)

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        places, inside = self._places(self.transform.coordinate(rows, z))
        below = np.where(inside, np.clip(weights_below(places, len(self.axis)) @ self.masses, 0, 1), places > 0)
        return Probability(1 - below if upper else below, self._error)

    def _invert(self, rows: Array, tail: Array, upper: bool) -> Array:
        """By Newton's method from a straight line between the nodes. A small tail takes the general way."""
        if upper or tail.min() < _LEAST_BY_NEWTON:
            return super()._invert(rows, tail, upper)
        count = len(self.axis)
        places = np.interp(tail, np.cumsum(self.masses), np.arange(count) + 0.5)
        for _ in range(6):
            steps = (tail - weights_below(places, count) @ self.masses) / (sinc_weights(places, count) @ self.masses)
            places += np.clip(steps, -1, 1)
            if np.abs(steps).max() < 1e-5:
                return np.asarray(self.transform.working(rows, self.axis.point(places)))
        return super()._invert(rows, tail, upper)

    def _has_settled(self, terms: Array) -> bool:
        """Whether a sum over the nodes is resolved, and has died away before they end or the value is held."""
        low, high = self.transform.limits
        is_remote = (self.axis.points <= low) | (self.axis.points >= high)
        is_remote[[0, -1]] |= (terms > 1e6 * self.masses * terms.sum())[[0, -1]]
        shares = terms / terms.sum()
        return bool(shares[is_remote].sum() < MOMENT_ACCURACY / 10 and roughness(shares) ** 2 < MOMENT_ACCURACY / 10)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        x = self.transform.natural(_ROW, np.clip(self.axis.points, *self.transform.limits))
        mean = self.masses @ x
        squares = (x - mean) ** 2
        # A distance that is smooth where the value passes its median.
        median, other = self.transform.natural(
            _ROW, self.axis.point(np.searchsorted(np.cumsum(self.masses), [0.5, 0.99]))
        )
        has_mean = self._has_settled(self.masses * np.hypot(x - median, other - median))
        has_variance = has_mean and self._has_settled(self.masses * squares)
        return np.array([mean if has_mean else np.nan]), np.array([self.masses @ squares if has_variance else np.nan])
