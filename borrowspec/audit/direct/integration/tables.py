"""A density as a table of values on Gauss-Legendre panels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from mpmath import fp
from numpy.polynomial import legendre

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Array, log_sum
from borrowspec.audit.direct.integration.ranges import Bump, Points, Range
from borrowspec.audit.direct.model.tails import LogFunction, Moment, RemotePrior, from_nodes, log_absolute

LogDensity = Callable[[Points], Array]
MAX_PANELS, MAX_HALVINGS = 200, 45


@cache
def _gauss(order: int) -> tuple[Array, Array, Array]:
    """Nodes, weights, and the matrix from values to Legendre coefficients."""
    nodes, weights = legendre.leggauss(order)
    return nodes, weights, legendre.legvander(nodes, order - 1) * weights[:, None] * (np.arange(order) + 0.5)


def nodes_between(lows: Array, highs: Array, order: int) -> tuple[Array, Array]:
    """Nodes and weights, along one more axis."""
    nodes, weights, _ = _gauss(order)
    half = (highs - lows)[..., None] / 2
    return lows[..., None] + half * (1 + nodes), half * weights


def nodes_of(edges: Array, order: int) -> tuple[Array, Array]:
    """Of all the panels between the edges on the last axis, along that axis."""
    nodes, weights = nodes_between(edges[..., :-1], edges[..., 1:], order)
    return nodes.reshape(*edges.shape[:-1], -1), weights.reshape(*edges.shape[:-1], -1)


class Table:
    def __init__(self, span: Range, edges: Array, log_masses: Array) -> None:
        self.span, self.edges, self.order = span, edges, log_masses.size // (len(edges) - 1)
        self.u, self.weights = nodes_of(edges, self.order)
        self.log_mass = float(log_sum(log_masses))
        # A huge log mass has few digits after the point, so the masses are scaled by their own sum.
        heights = np.exp(log_masses.ravel() - np.max(log_masses))
        self.masses = np.nan_to_num(heights / heights.sum())
        self.points, self.log_masses = span.at(self.u), log_masses.ravel()
        self.remote: tuple[RemotePrior, LogFunction] | None = None
        """The prior beyond the table, and the log likelihood that it is multiplied by."""
        self.raw_moment: Callable[[int], float] | None = None
        self.log_density: LogDensity | None = None
        """What was tabulated, if it can be followed beyond the table at a bearable cost."""

    def beyond(self, log_size: LogFunction) -> Iterator[tuple[Points, Array]]:
        """Nodes and log masses in each tail beyond the table that adds to a function's mean or variance.

        `log_size` is the log of the function's absolute value.
        """
        if not self.log_density:
            return
        logs = self.log_masses + np.outer([1, 2], log_size(self.points))
        peaks = np.max(logs, 1, keepdims=True)
        for end, side in ((0, -1), (-1, 1)):
            if np.any(logs[:, [end]] > peaks - 35):
                count = 25 if any(self.span.bounded) else 300
                steps = (self.edges[-1] - self.edges[0]) / 100 * 2.5 ** np.arange(count)
                u, weights = nodes_of(self.edges[end] + side * np.append(0, steps), self.order)
                log_masses = _in_coordinate(self.log_density, self.span)(u) - self.log_mass + np.log(np.abs(weights))
                matters = np.any(log_masses + np.outer([1, 2], log_size(self.span.at(u))) > peaks - 35, 0)
                yield self.span.at(u[matters]), log_masses[matters]

    def moment(self, log_integrand: LogFunction) -> Moment:
        """Whether a positive function, given by its log, has a finite expectation."""
        if self.remote:
            prior, log_likelihood = self.remote
            return prior.moment(log_integrand, log_likelihood)
        logs = log_integrand(self.points) + np.zeros(len(self.u))
        u, log_densities = self.u, self.log_masses - np.log(self.weights)
        if not any(self.span.bounded):
            # A power law is a straight line against the log of the distance.
            top = np.argmax(log_densities)
            u = np.arcsinh((u - u[top]) * np.exp(log_densities[top] - self.log_mass))
            log_densities = log_densities + np.log(np.cosh(u))
        return from_nodes(u, log_densities, logs)

    def _raw(self, power: int) -> float:
        assert self.raw_moment
        diverges = self.moment(lambda points: power * log_absolute(points)) == Moment.INFINITE
        return np.inf if diverges else self.raw_moment(power)

    @cached_property
    def moments(self) -> tuple[float, float]:
        if self.raw_moment:
            mean = self._raw(1)
            return mean, self._raw(2) - mean * mean
        return with_tails(moments_of(self.points.x, self.masses), _value, log_absolute, self.beyond(log_absolute))

    @cached_property
    def _series(self) -> tuple[Array, Array, Array]:
        """On each panel: the density, its integral from the panel's start, and the mass before."""
        series = (self.masses / self.weights).reshape(-1, self.order) @ _gauss(self.order)[2]
        integrals = legendre.legint(series, lbnd=-1, axis=1) * np.diff(self.edges)[:, None] / 2
        return series, integrals, np.append(0, np.cumsum(self.masses)[self.order - 1 :: self.order])

    def _read(self, series: Array, u: Array) -> tuple[Array, Array]:
        u = np.clip(u, self.edges[0], self.edges[-1])
        panel = np.clip(np.searchsorted(self.edges, u) - 1, 0, len(series) - 1)
        low, high = self.edges[panel], self.edges[panel + 1]
        return panel, legendre.legval(2 * (u - low) / (high - low) - 1, np.moveaxis(series[panel], -1, 0), False)

    def density(self, u: Array) -> Array:
        return self._read(self._series[0], u)[1]

    def below(self, points: Points, closed: bool = True) -> Array:
        panel, part = self._read(self._series[1], self.span.coordinate(points))
        return self._series[2][panel] + part

    @property
    def breaks(self) -> Points:
        return self.span.at(self.edges)


@dataclass(frozen=True)
class Atom:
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

    def moment(self, log_integrand: LogFunction) -> Moment:
        return Moment.FINITE if np.all(log_integrand(self.points) < np.inf) else Moment.INFINITE

    def below(self, points: Points, closed: bool = True) -> Array:
        tie = np.isclose(points.x, self.value, rtol=1e-13, atol=0)
        return np.where(tie, closed, points.x > self.value).astype(float)


def _value(points: Points) -> Array:
    return points.x


def with_tails(
    moments: tuple[float, float],
    function: Callable[[Points], Array],
    log_size: LogFunction,
    tails: Iterable[tuple[Points, Array]],
) -> tuple[float, float]:
    """A monotone function's mean and variance, after adding tails given as nodes and log masses.

    Distances are taken from the mean, because raw powers would cancel where the sd is tiny beside it.
    """
    mean, variance = moments
    first, second = 0.0, 0.0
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


def moments_of(x: Array, masses: Array) -> tuple[float, float]:
    x, masses = x[masses > 0], masses[masses > 0]
    mean = masses @ x
    return float(mean), float(masses @ (x - mean) ** 2)


def _in_coordinate(log_density: LogDensity, span: Range) -> Callable[[Array], Array]:
    def logs(u: Array) -> Array:
        found = np.broadcast_to(log_density(span.at(u.ravel())) + span.log_slope(u.ravel()), u.size)
        return np.where(found < np.inf, found, -np.inf).reshape(u.shape)

    return logs


def on_edges(log_density: LogDensity, span: Range, edges: Array, order: int) -> Table:
    u, weights = nodes_of(edges, order)
    return Table(span, edges, _in_coordinate(log_density, span)(u) + np.log(weights))


def _ladder(bumps: Sequence[Bump], span: Range, effort: Effort) -> Array:
    far = effort(8.0, 9.0) * effort(3.0, 2.7) ** np.arange(effort(25, 31))
    rungs = np.concatenate([effort([1.7, 4.0], [2.0, 5.0]), far])
    ladders = []
    for i, (centre, width) in enumerate(bumps):
        own = rungs[: None if i == 0 else 5]
        ladders.append(centre + width * np.concatenate([-own, [0], own]))
    edges = np.unique(np.concatenate(ladders))
    return edges[np.abs(edges) < (effort(3e5, 3e6) if any(span.bounded) else np.inf)]


def _halved_around(edges: Array, bumps: Sequence[Bump]) -> Array:
    """Halves the panels until each bump is resolved. Unlike new edges, halves recur from one outcome to the next."""
    for centre, width in bumps:
        for _ in range(100):
            lengths, middles = np.diff(edges), (edges[:-1] + edges[1:]) / 2
            long = lengths > np.maximum(4 * width, 1.4 * np.abs(middles - centre))
            if not long.any():
                break
            edges = np.union1d(edges, middles[long])
    return edges


def _splits(logs: Array, lengths: Array, tolerance: float) -> Array:
    """The panels on which a polynomial does not yet follow the integrand."""
    series = np.nan_to_num(np.exp(logs - logs.max())) @ _gauss(logs.shape[1])[2] * lengths[:, None]
    return np.abs(series[:, -2:]).sum(1) > tolerance * series[:, 0].sum()


def tabulate(
    log_density: LogDensity, span: Range, bumps: Sequence[Bump], effort: Effort, passing: Sequence[Bump] = ()
) -> Table:
    """Panels spread out from each bump, and are halved until they follow the density and its second moment.

    `passing` are bumps too, which move no node: those of a likelihood, when a costly prior is remembered by node.
    """
    logs_at, order = _in_coordinate(log_density, span), effort(12, 16)
    edges = _halved_around(_ladder(bumps, span, effort), passing)
    heights = logs_at(edges) + np.log(np.gradient(edges))
    if not np.isfinite(heights.max()):
        raise Unchecked("the audit's grid finds no mass here")
    kept = np.flatnonzero(heights >= heights.max() - effort(90, 130))
    origin = span.at(edges[np.argmax(heights)]).x

    def squared(u: Array) -> Array:
        return 2 * np.log(np.clip(np.abs(span.at(u).x - origin), 1e-300, 1e300))

    spread = heights + squared(edges)
    has_variance = max(spread[0], spread[-1]) < spread.max() - 5 and spread.max() < 600
    edges = edges[max(kept[0] - 1, 0) : kept[-1] + 2]
    panels, logs = np.zeros((0, 2)), np.zeros((0, order))
    fresh = np.stack([edges[:-1], edges[1:]], 1)
    for left in reversed(range(MAX_HALVINGS)):
        effort.spend(4 * order * len(fresh))
        panels = np.concatenate([panels, fresh])
        u, weights = nodes_between(panels[:, 0], panels[:, 1], order)
        logs, lengths = np.concatenate([logs, logs_at(u[len(logs) :])]), panels[:, 1] - panels[:, 0]
        rough = _splits(logs, lengths, effort(1e-7, 1e-9))
        if has_variance:
            rough |= _splits(logs + squared(u), lengths, effort(1e-5, 1e-7))
        rough &= lengths > 1e-13 * np.abs(panels[:, 0])
        if not (rough.any() and left and len(panels) < MAX_PANELS):
            break
        middles = panels[rough].mean(1)
        fresh = np.stack([np.append(panels[rough, 0], middles), np.append(middles, panels[rough, 1])], 1)
        panels, logs = panels[~rough], logs[~rough]
    if rough.any() and _splits(logs, lengths, 1e-5).any():
        raise Unchecked("the density is too rough for the audit's grid")
    ordered = np.argsort(panels[:, 0])
    return Table(span, np.append(panels[ordered, 0], edges[-1]), (logs + np.log(weights))[ordered])


def by_mpmath(table: Table, log_density: LogDensity) -> Table:
    """The table with its mass, mean and variance from mpmath's quadrature, wherever that reports convergence."""
    logs_at, (centre, variance) = _in_coordinate(log_density, table.span), table.moments
    shares = np.cumsum(table.masses)
    cuts = np.searchsorted(shares, [1e-13, 1e-3, 0.5, 1 - 1e-3, 1 - 1e-13]) // table.order
    edges = np.unique(
        [table.edges[0], *table.edges[np.minimum(cuts + np.array([0, 0, 0, 1, 1]), len(table.edges) - 1)]]
    )
    edges = np.union1d(edges, table.edges[-1:])

    @cache
    def at(u: float) -> tuple[float, float]:
        density = float(np.exp(logs_at(np.float64(u)) - table.log_mass))
        return density, float((table.span.at(u).x - centre) / np.sqrt(variance)) if density else 0.0

    def integral(power: int) -> tuple[float, float]:
        def integrand(u: float) -> float:
            return float(at(u)[0] * np.float64(at(u)[1]) ** power)

        value, error = fp.quad(integrand, edges.tolist(), error=True, maxdegree=4)
        return value, error

    try:
        (mass, first, second), errors = zip(*map(integral, range(3)), strict=True)
    except (ArithmeticError, ValueError):
        return table
    if np.all(np.array(errors) < 1e-11) and mass > 0:
        table.log_mass += float(np.log(mass))
        table.moments = centre + np.sqrt(variance) * first / mass, variance * (second / mass - (first / mass) ** 2)
    return table
