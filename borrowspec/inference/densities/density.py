"""The one interface that every prior, posterior and contrast has: a batch of distributions, perhaps with atoms.

Points z are on the parameter's working scale, so that no digits are lost next to 0 and 1. `rows` say which member
of the batch each point belongs to, and broadcast against the points. A batch of one serves every row.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from borrowspec.expressions.arrays import Array, pick
from borrowspec.expressions.scales import LOGIT, Scale
from borrowspec.inference.densities.moments import log_mgf, moments_of
from borrowspec.quadrature.adaptive import NEAR, Integrand, NodeHints, Panels, integrate
from borrowspec.quadrature.cumulative import CumulativeTable
from borrowspec.quadrature.hermite import integrate_peaks
from borrowspec.quadrature.logs import TOLERANCE, Logs
from borrowspec.quadrature.roots import solve_increasing
from borrowspec.quadrature.tails import Function
from borrowspec.quadrature.transforms import SupportTransform, to_natural

_TIE = 1e-13
"""How near two values must be, in relative terms, to count as the same atom."""


@dataclass(frozen=True, slots=True)
class Probability:
    """Probabilities with their estimated absolute error, which is 0 for a closed form."""

    value: Array
    error: Any = 0.0
    """One number for all the values, or an array like them."""


class Density(ABC):
    scale: Scale
    size: int

    @abstractmethod
    def log_density(self, rows: Array, z: Array) -> Logs:
        """Of the continuous part, per unit of z."""

    @abstractmethod
    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        """P(Z <= z), or P(Z > z)."""

    @abstractmethod
    def expect_at(
        self,
        rows: Array,
        function: Integrand,
        focus: NodeHints | None = None,
        *,
        concave: bool = False,
        reach: float = NEAR,
    ) -> Logs:
        """E[exp(function(i, Z))], with Z from `rows[i]`. The function peaks at `focus`, and may be `concave`."""

    def expect(
        self,
        function: Integrand,
        size: int,
        focus: NodeHints | None = None,
        *,
        concave: bool = False,
        reach: float = NEAR,
    ) -> Logs:
        return self.expect_at(np.arange(size), function, focus, concave=concave, reach=reach)

    @property
    @abstractmethod
    def hints(self) -> NodeHints: ...

    @property
    def error(self) -> float:
        """The error that every probability inherits from a table or a grid. `tail` adds that of its own integral."""
        return 0.0

    @property
    def atoms(self) -> tuple[Array, Array]:
        """Positions and masses, as arrays (rows, atoms)."""
        return np.zeros((self.size, 0)), np.zeros((self.size, 0))

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Mean and variance on the parameter's own scale; NaN where one does not exist or is too remote."""
        return self.moments_of(lambda z: to_natural(self.scale, z), bounded=self.scale == LOGIT)

    @property
    def rows(self) -> Array:
        return np.arange(self.size)

    def own(self, rows: Array) -> Array:
        return rows if self.size > 1 else np.zeros((1,) * np.ndim(rows), np.intp)

    def mass_at(self, rows: Array, z: Array) -> Any:
        positions, masses = (pick(part, rows) for part in self.atoms)
        return (masses * same_atom(positions, np.asarray(z)[..., None])).sum(-1) if masses.size else 0.0

    def atom_tail(self, rows: Array, z: Array, upper: bool) -> Any:
        """What the atoms contribute to `tail`."""
        (positions, masses), z = (pick(part, rows) for part in self.atoms), np.asarray(z)[..., None]
        return (masses * (((positions <= z) | same_atom(positions, z)) != upper)).sum(-1) if masses.size else 0.0

    def moments_of(
        self, function: Function, bounded: bool = False, variance: bool = True, log_size: Function | None = None
    ) -> tuple[Array, Array]:
        """Mean and variance of a monotone function of z; NaN where one does not exist, or misses its accuracy.

        `bounded` spares the tails their examination. A function that outgrows every exponential needs `log_size`,
        which gives the log of its absolute value where the value itself overflows.
        """
        return moments_of(self, function, bounded, variance, log_size)

    @property
    def working_ends(self) -> tuple[Any, Any]:
        """Of the support, for each row or for all; infinite where none is known."""
        return -np.inf, np.inf

    @property
    def trusted_reach(self) -> Array:
        """How far from the centre the log density is right even in an exponential tail, and not extrapolated."""
        return np.asarray(1e5 * self.hints.width)

    def log_mgf(self, rate: float) -> Logs:
        """log E[exp(rate * Z)] for each row. Where that diverges, it or its error is infinite or very large."""
        return log_mgf(self, rate)

    def hides_divergence(self, log_size: Function, log_mean: float) -> bool:
        """Whether the mean of exp(log_size(Z)) is infinite, though a sum over nodes puts it at exp(log_mean).

        It is asked of a batch of one. Only a density that leaves out its lightest nodes has anything to hide.
        """
        return False

    def quantile(self, rows: Array, probability: Array, upper: bool = False) -> Array:
        """The least z with P(Z <= z) >= probability, for flat arrays; -inf or inf if it lies beyond all measure.

        With `upper`, the probability is that of the upper tail.
        """
        above, probability = (probability, 1 - probability) if upper else (1 - probability, probability)
        z = np.where(probability <= 0, -np.inf, np.where(above <= 0, np.inf, np.nan))
        positions, masses = self.atoms
        for atom in range(masses.shape[1]):
            position, mass = (np.broadcast_to(pick(part[:, atom], rows), rows.shape) for part in (positions, masses))
            below = self.tail(rows, position).value
            hit = (below - mass < probability - _TIE) & (probability <= below + _TIE)
            z = np.where(hit, position, z)
        for from_above, tails in ((False, probability), (True, above)):
            if len(left := np.flatnonzero(np.isnan(z) & ((above < 1e-3) == from_above) & ~np.isnan(tails))):
                z[left] = self._invert(rows[left], tails[left], from_above)
        return z

    def _invert(self, rows: Array, tail: Array, upper: bool) -> Array:
        sign, target = -1 if upper else 1, ndtri(tail)
        centre, width = (
            np.broadcast_to(pick(part, rows), rows.shape) for part in (self.hints.centre, self.hints.width)
        )

        def excess(own: Array, z: Array) -> Array:
            # On the probit scale a distribution function is nearly a straight line.
            difference: Array = ndtri(np.clip(self.tail(rows[own], z, upper).value, 1e-300, 1 - 1e-16)) - target[own]
            return sign * difference

        return solve_increasing(excess, centre + sign * target * width, width)


def same_atom(first: Array, second: Array) -> Array:
    same: Array = (first == second) | (np.abs(first - second) < _TIE * np.minimum(np.abs(first), np.abs(second)))
    return same


class Continuous(Density):
    """A density without atoms, given on a chart of its support. Whatever has no formula comes from a table of it."""

    transform: SupportTransform
    log_concave = False
    """On the working scale."""
    name = "the prior"
    reach = NEAR

    @abstractmethod
    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        """The log density per unit of v."""

    @property
    @abstractmethod
    def transformed_hints(self) -> NodeHints: ...

    @cached_property
    def hints(self) -> NodeHints:
        return self.transform.outward(self.transformed_hints)

    def log_density(self, rows: Array, z: Array) -> Logs:
        if self.transform.is_whole:
            return self.transformed_log_density(rows, z)
        v = self.transform.coordinate(rows, z)
        inside = np.isfinite(v)
        v = np.where(inside, v, pick(self.transformed_hints.centre, rows))
        logs = self.transformed_log_density(rows, v) + -self.transform.log_slope(rows, v, z)
        return Logs(np.where(inside, logs.value, -np.inf), logs.error)

    @property
    def working_ends(self) -> tuple[Any, Any]:
        return self.transform.working_ends

    def times(self, function: Integrand) -> Integrand:
        return lambda rows, v: self.transformed_log_density(rows, v) + function(rows, self.transform.working(rows, v))

    def hints_with(self, rows: Array, focus: NodeHints | None) -> NodeHints:
        hints = self.transformed_hints[rows % len(self.transformed_hints)]
        return hints if focus is None else hints * self.transform.at(rows).inward(focus.sized(len(rows)))

    def expect_at(
        self,
        rows: Array,
        function: Integrand,
        focus: NodeHints | None = None,
        *,
        concave: bool = False,
        reach: float = NEAR,
    ) -> Logs:
        def integrand(own: Array, v: Array) -> Logs:
            return self.transformed_log_density(rows[own], v) + function(own, self.transform.working(rows[own], v))

        hints = self.hints_with(rows, focus)
        if concave and self.log_concave:
            return integrate_peaks(integrand, hints)
        if reach == NEAR:
            return integrate(integrand, hints, reach=self.reach).total
        return integrate(integrand, hints, reach=reach, limits=self.transform.limits, tolerance=10 * TOLERANCE).total

    @cached_property
    def panels(self) -> Panels:
        panels = integrate(
            self.transformed_log_density, self.transformed_hints.sized(self.size), reach=self.reach, interpolating=True
        )
        # It was normalised by a formula or by another integral, so any other total means lost mass.
        total = Logs(panels.total.value * 0, panels.total.error + np.abs(panels.total.value))
        total.checked(self.name)
        return panels

    @cached_property
    def table(self) -> CumulativeTable:
        return CumulativeTable(self.panels)

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        return Probability(self.table.tail(self.batch_rows(rows), self.transform.coordinate(rows, z), upper), self.error)

    @property
    def error(self) -> float:
        return float(np.max(self.panels.total.error))
