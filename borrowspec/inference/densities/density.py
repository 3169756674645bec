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
from borrowspec.quadrature.adaptive import NEAR, Integrand, Panels, integrate
from borrowspec.quadrature.cumulative import CumulativeTable
from borrowspec.quadrature.hermite import integrate_peaks
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import TOLERANCE, Logs
from borrowspec.quadrature.roots import RowFunction, solve_increasing
from borrowspec.quadrature.tails import PointFunction
from borrowspec.quadrature.transforms import SupportTransform, to_natural

_UNSEEN = 1e-12
"""So small a share of a tail moves no quantile within its tolerance."""
_TIE = 1e-13
"""How near two values must be, in relative terms, to count as the same atom."""


@dataclass(frozen=True, slots=True)
class Probability:
    """Probabilities with their estimated absolute error, which is 0 for a closed form."""

    value: Array
    error: Any = 0.0
    """One number for all the values, or an array like them."""


class Density(ABC):
    """A batch of `size` distributions of one variable, whose working scale is `scale`."""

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
        """`expect_at` for the rows 0 to `size`."""
        return self.expect_at(np.arange(size), function, focus, concave=concave, reach=reach)

    @property
    @abstractmethod
    def hints(self) -> NodeHints:
        """Roughly where the mass lies, in z."""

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

    @cached_property
    def working_mean(self) -> Array:
        """The mean of z; NaN where there is none."""
        return self.moments_of(lambda z: z, variance=False)[0]

    @property
    def rows(self) -> Array:
        return np.arange(self.size)

    def batch_rows(self, rows: Array) -> Array:
        """The rows that address this batch: all zero for a batch of one, which serves every row."""
        return rows if self.size > 1 else np.zeros((1,) * np.ndim(rows), np.intp)

    def mass_at(self, rows: Array, z: Array) -> Any:
        """P(Z = z)."""
        positions, masses = (pick(part, rows) for part in self.atoms)
        if not masses.size:
            return 0.0
        return (masses * same_atom(positions, np.asarray(z)[..., None])).sum(-1)

    def atom_tail(self, rows: Array, z: Array, upper: bool) -> Any:
        """What the atoms contribute to `tail`."""
        positions, masses = (pick(part, rows) for part in self.atoms)
        if not masses.size:
            return 0.0
        z = np.asarray(z)[..., None]
        at_or_below = (positions <= z) | same_atom(positions, z)
        return (masses * (~at_or_below if upper else at_or_below)).sum(-1)

    def moments_of(
        self,
        function: PointFunction,
        bounded: bool = False,
        variance: bool = True,
        log_size: PointFunction | None = None,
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

    def hides_divergence(self, log_size: PointFunction, log_mean: float) -> bool:
        """Whether the mean of exp(log_size(Z)) is infinite, though a sum over nodes puts it at exp(log_mean).

        It is asked of a batch of one. Only a density that leaves out its lightest nodes has anything to hide.
        """
        return False

    def quantile(self, rows: Array, probability: Array, upper: bool = False) -> Array:
        """The least z with P(Z <= z) >= probability, for flat arrays; -inf or inf if it lies beyond all measure.

        With `upper`, the probability is that of the upper tail.
        """
        below, above = (1 - probability, probability) if upper else (probability, 1 - probability)
        z = self._quantile_at_atoms(rows, below, np.where(below <= 0, -np.inf, np.where(above <= 0, np.inf, np.nan)))
        # A small upper tail has few digits as 1 less the lower one, so it is solved for as it is.
        near_top = above < 1e-3
        for from_above, tails in ((False, below), (True, above)):
            unsolved = np.flatnonzero(np.isnan(z) & (near_top == from_above) & ~np.isnan(tails))
            if len(unsolved):
                z[unsolved] = self._invert(rows[unsolved], tails[unsolved], from_above)
        return z

    def _quantile_at_atoms(self, rows: Array, below: Array, otherwise: Array) -> Array:
        """The atom at which the distribution function jumps past each probability, or else `otherwise`."""
        z = otherwise
        for positions, masses in zip(*(part.T for part in self.atoms), strict=True):
            position, mass = (np.broadcast_to(pick(part, rows), rows.shape) for part in (positions, masses))
            after = self.tail(rows, position).value
            z = np.where((after - mass < below - _TIE) & (below <= after + _TIE), position, z)
        return z

    def tail_in_steps(self, rows: Array, upper: bool, negligible: Array) -> RowFunction:
        """The tail of each of these flat rows, for a search that asks at point after point, ever closer together.

        It may leave out a mass that is `negligible`.
        """
        return lambda index, z: self.tail(rows[index], z, upper).value

    def _invert(self, rows: Array, tail: Array, upper: bool) -> Array:
        """The z at which the lower tail, or the upper, has each probability."""
        sign = -1 if upper else 1
        target = ndtri(tail)
        centre, width = (
            np.broadcast_to(pick(part, rows), rows.shape) for part in (self.hints.centre, self.hints.width)
        )

        tails = self.tail_in_steps(rows, upper, _UNSEEN * tail)

        def excess(index: Array, z: Array) -> Array:
            # On the probit scale a distribution function is nearly a straight line.
            return np.asarray(sign * (probit(tails(index, z)) - target[index]))

        return solve_increasing(excess, centre + sign * target * width, width)


def probit(probability: Array) -> Array:
    """The standard normal quantile, kept finite at 0 and 1."""
    return np.asarray(ndtri(np.clip(probability, 1e-300, 1 - 1e-16)))


def same_atom(first: Array, second: Array) -> Array:
    """Whether two positions are equal but for rounding."""
    same: Array = (first == second) | (np.abs(first - second) < _TIE * np.minimum(np.abs(first), np.abs(second)))
    return same


class Continuous(Density):
    """A density without atoms, given in the variable v of its support. What has no formula comes from its panels."""

    transform: SupportTransform
    log_concave = False
    """On the working scale."""
    name = "the prior"
    """For the message if it cannot be integrated."""
    reach = NEAR
    """How far out its first panels go."""

    @abstractmethod
    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        """The log density per unit of v."""

    @property
    @abstractmethod
    def transformed_hints(self) -> NodeHints:
        """Roughly where the mass lies, in v."""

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
        """The integrand in v of this density times exp(function(rows, z))."""
        return lambda rows, v: self.transformed_log_density(rows, v) + function(rows, self.transform.working(rows, v))

    def hints_with(self, rows: Array, focus: NodeHints | None) -> NodeHints:
        """The hints in v for this density times a function that peaks at `focus`, in z."""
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
        def integrand(index: Array, v: Array) -> Logs:
            return self.transformed_log_density(rows[index], v) + function(
                index, self.transform.working(rows[index], v)
            )

        hints = self.hints_with(rows, focus)
        if concave and self.log_concave:
            return integrate_peaks(integrand, hints)
        if reach == NEAR:
            return integrate(integrand, hints, reach=self.reach).total
        return integrate(integrand, hints, reach=reach, limits=self.transform.limits, tolerance=10 * TOLERANCE).total

    @cached_property
    def panels(self) -> Panels:
        """The density at nodes that are close enough to give its distribution function."""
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
        return Probability(
            self.table.tail(self.batch_rows(rows), self.transform.coordinate(rows, z), upper), self.error
        )

    @property
    def error(self) -> float:
        return float(np.max(self.panels.total.error))
