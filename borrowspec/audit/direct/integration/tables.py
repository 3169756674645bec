"""The two parts of which a distribution is made: a density as a table of values on panels, and a point mass."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from borrowspec.audit.direct.integration.existence import Existence, RemotePrior, existence_from_nodes, log_absolute
from borrowspec.audit.direct.integration.formulas import PointFunction, cleaned, log_sum
from borrowspec.audit.direct.integration.panels import integrated_series, legendre_series, nodes_of, read_series
from borrowspec.audit.direct.integration.solvers import ArrayFunction
from borrowspec.audit.direct.integration.spans import Array, Points, Span

Tail = tuple[Points, Array]
"""Nodes beyond a table, with their log masses."""

_NEGLIGIBLE_TERM = 35
"""A term adds nothing to a moment if its log is this far below the largest."""


def in_coordinate(log_density: PointFunction, span: Span) -> ArrayFunction:
    """From the log density of a variable, that of its coordinate in the span. It is asked for flat arrays only."""

    def logs(u: Array) -> Array:
        found = span.log_density_of_coordinate(log_density, u.ravel())
        return cleaned(found if np.ndim(found) else np.full(u.size, found)).reshape(u.shape)

    return logs


class Layout(NamedTuple):
    """Where the nodes of a table lie, in a form that can be a key."""

    span: Span
    edges: tuple[float, ...]
    order: int


class TabulatedDensity:
    """A density at the Gauss-Legendre nodes `u` between `edges`, in the coordinate of a span.

    `log_masses` are as given, and sum to `log_mass`. `masses` are scaled to sum to one.
    """

    def __init__(self, span: Span, edges: Array, log_masses: Array) -> None:
        self.span, self.edges = span, edges
        self.order = log_masses.size // (len(edges) - 1)
        self.u, self.weights = nodes_of(edges, self.order)
        self.points = span.at(self.u)
        self.log_masses = log_masses.ravel()
        self.log_mass = float(log_sum(log_masses))
        # A huge log mass has few digits after the point, so the masses are scaled by their own sum.
        heights = np.exp(self.log_masses - log_masses.max())
        self.masses = np.fmax(heights / heights.sum(), 0)
        self.remote: tuple[RemotePrior, PointFunction | None] | None = None
        """The prior beyond the table, and the log likelihood that it is multiplied by, if that is known out there."""
        self.raw_moment: Callable[[int], float] | None = None
        """The expectation of a power, if that has a route of its own."""
        self.log_density: PointFunction | None = None
        """What was tabulated, if it can be followed beyond the table at a bearable cost."""

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.span, tuple(self.edges.tolist()), self.order)

    def tails(self, log_size: PointFunction) -> Iterator[Tail]:
        """Each tail beyond the table that adds to the mean or the variance of a function, whose log size is given."""
        if not self.log_density:
            return

        def log_terms(points: Points, log_masses: Array) -> Array:
            return log_masses + np.outer([1, 2], log_size(points))

        inside = log_terms(self.points, self.log_masses - self.log_mass)
        least = np.max(inside, 1, keepdims=True) - _NEGLIGIBLE_TERM
        panels = 25 if any(self.span.bounded) else 300
        distances = np.append(0, (self.edges[-1] - self.edges[0]) / 100 * 2.5 ** np.arange(panels))
        for end, side in ((0, -1), (-1, 1)):
            if np.any(inside[:, [end]] > least):
                u, weights = nodes_of(self.edges[end] + side * distances, self.order)
                log_masses = in_coordinate(self.log_density, self.span)(u) - self.log_mass + np.log(np.abs(weights))
                matters = np.any(log_terms(self.span.at(u), log_masses) > least, 0)
                yield self.span.at(u[matters]), log_masses[matters]

    def existence(self, log_integrand: PointFunction) -> Existence:
        """Whether a positive function, given by its log, has a finite expectation."""
        if self.remote:
            prior, log_likelihood = self.remote
            if log_likelihood:
                return prior.existence(log_integrand, log_likelihood)
            # A likelihood is bounded, so a moment of the prior carries over.
            if prior.existence(log_integrand, lambda _: 0.0) == Existence.FINITE:
                return Existence.FINITE
        u, log_densities = self.u, self.log_masses - np.log(self.weights)
        if not any(self.span.bounded):
            # A power law is a straight line against the log of the distance.
            top = np.argmax(log_densities)
            u = np.arcsinh((u - u[top]) * np.exp(log_densities[top] - self.log_mass))
            log_densities = log_densities + np.log(np.cosh(u))
        return existence_from_nodes(u, log_densities, log_integrand(self.points) + np.zeros(len(u)))

    def _raw_moment(self, power: int) -> float:
        assert self.raw_moment
        diverges = self.existence(lambda points: power * log_absolute(points)) == Existence.INFINITE
        return np.inf if diverges else self.raw_moment(power)

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and the variance."""
        if self.raw_moment:
            mean = self._raw_moment(1)
            return mean, self._raw_moment(2) - mean * mean
        inside = moments_of(self.points.x, self.masses)
        return with_tails(inside, lambda points: points.x, log_absolute, self.tails(log_absolute))

    @cached_property
    def _density_series(self) -> Array:
        return legendre_series((self.masses / self.weights).reshape(-1, self.order))

    @cached_property
    def cumulative_series(self) -> Array:
        """For each panel, the Legendre series of the distribution function."""
        series = integrated_series(self._density_series, self.edges)
        series[1:, 0] += self.masses.cumsum()[self.order - 1 : -1 : self.order]
        return series

    def density(self, u: Array) -> Array:
        """Of the coordinate, scaled to mass one."""
        return read_series(self.edges, self._density_series, u)[1]

    def below(self, points: Points, closed: bool = True) -> Array:
        """The distribution function. `closed` matters only to a point mass."""
        return read_series(self.edges, self.cumulative_series, self.span.coordinate(points))[1]

    @property
    def breaks(self) -> Points:
        """The values between which the distribution function is smooth."""
        return self.span.at(self.edges)


@dataclass(frozen=True)
class PointMass:
    """All the probability on one value. It answers the same questions as a `TabulatedDensity`."""

    value: float

    @property
    def points(self) -> Points:
        return Points(np.array([self.value]))

    breaks = points

    @property
    def masses(self) -> Array:
        return np.ones(1)

    @property
    def moments(self) -> tuple[float, float]:
        return self.value, 0.0

    def existence(self, log_integrand: PointFunction) -> Existence:
        return Existence.FINITE if np.all(log_integrand(self.points) < np.inf) else Existence.INFINITE

    def below(self, points: Points, closed: bool = True) -> Array:
        """Whether the value lies below each point; or, if `closed`, on it."""
        is_tie = np.isclose(points.x, self.value, rtol=1e-13, atol=0)
        return np.where(is_tie, closed, points.x > self.value).astype(float)


Part = TabulatedDensity | PointMass


def moments_of(x: Array, masses: Array) -> tuple[float, float]:
    """The mean and the variance of values with these masses."""
    x, masses = x[masses > 0], masses[masses > 0]
    mean = masses @ x
    return float(mean), float(masses @ (x - mean) ** 2)


def with_tails(
    moments: tuple[float, float], function: PointFunction, log_size: PointFunction, tails: Iterable[Tail]
) -> tuple[float, float]:
    """A monotone function's mean and variance, from those within a table and the tails beyond it.

    Distances are taken from the mean, because raw powers would cancel where the sd is tiny beside it.
    """
    mean, variance = moments
    first = second = 0.0
    for points, log_masses in tails:
        values = function(points)
        # Far out the values leave the floats, and only their logs are left.
        remote = log_size(points) + np.log1p(-np.nan_to_num(mean / values))
        log_distances = np.where(np.abs(values) <= 2 * abs(mean), np.log(np.abs(values - mean)), remote)
        signs = np.sign(values - mean)
        signs = np.where(np.isnan(signs), np.sign(np.nansum(signs)), signs)
        first += float(np.nansum(signs * np.exp(log_masses + log_distances)))
        second += float(np.nansum(np.exp(log_masses + 2 * log_distances)))
    return mean + first, variance + second - first * first
