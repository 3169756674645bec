"""A distribution with the nuisance parameters integrated out: the mixture of its rows at the nodes."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Generic

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, flat, log_total
from borrowspec.expressions.scales import IDENTITY, LOGIT
from borrowspec.inference.densities.density import Density, Probability
from borrowspec.inference.densities.mixtures import mixture_moments, overall
from borrowspec.inference.densities.moments import MOMENT_ACCURACY
from borrowspec.inference.nuisance.grids import LEAST_LOG_SHARE
from borrowspec.inference.nuisance.integral import Model, Nodes, NuisanceIntegral
from borrowspec.quadrature.adaptive import NEAR, Integrand, integrate
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs, in_chunks, stacked
from borrowspec.quadrature.tails import Growth, PointFunction

MomentsOf = Callable[[Density], tuple[Array, Array]]

_POINTS_AT_ONCE = 50_000
_DOUBTFUL_LOG_SHARE = 2 / 3 * LEAST_LOG_SHARE
"""A moment that rests on values less likely than this may go on beyond those that are looked at."""


class NuisanceMixture(Density, Generic[Model]):
    """`density_of` picks the distribution out of the model, given the nuisance parameters."""

    def __init__(self, integral: NuisanceIntegral[Model], density_of: Callable[[Model], Density]) -> None:
        self.integral, self.density_of = integral, density_of
        self.conditional = density_of(integral.nodes.model)
        """It has a row for each row and node."""
        self.log_weights = integral.nodes.log_weights
        self.weights = np.exp(self.log_weights)
        self.scale = self.conditional.scale
        self.size, self.count = self.log_weights.shape

    def _over_nodes(self, rows: Array, z: Array, combine: Callable[[Array, Array, Array], Logs]) -> Logs:
        """Calls combine(rows, the conditional's rows, points) a few points at a time, with the nodes on a last axis."""
        shape = np.broadcast_shapes(rows.shape, np.shape(z))
        rows, z = flat(rows if self.size > 1 else 0, shape), flat(z, shape)

        def chunk(part: slice) -> Logs:
            nodes = rows[part, None] * self.count + np.arange(self.count)
            return combine(rows[part], nodes, np.broadcast_to(z[part, None], nodes.shape))

        return in_chunks(chunk, len(z), max(1, _POINTS_AT_ONCE // self.count)).reshape(shape)

    def log_density(self, rows: Array, z: Array) -> Logs:
        """Where the lightest nodes carry the density, it cannot be trusted, and their share is its error."""

        def summed(chosen: Array, nodes: Array, points: Array) -> Logs:
            terms = self.conditional.log_density(nodes, points) + self.log_weights[chosen]
            return Logs(terms.value, terms.error + self.integral.is_fringe[chosen]).total()

        return self._over_nodes(rows, z, summed)

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        def summed(chosen: Array, nodes: Array, points: Array) -> Logs:
            tails, weights = self.conditional.tail(nodes, points, upper), self.weights[chosen]
            return Logs(np.minimum((weights * tails.value).sum(1), 1), (weights * tails.error).sum(1))

        total = self._over_nodes(rows, z, summed)
        return Probability(total.value, total.error + self._integral_error)

    def expect_at(
        self,
        rows: Array,
        function: Integrand,
        focus: NodeHints | None = None,
        *,
        concave: bool = False,
        reach: float = NEAR,
    ) -> Logs:
        def integrand(index: Array, z: Array) -> Logs:
            return self.log_density(rows[index], z) + function(index, z)

        hints = self.hints[rows % self.size]
        if focus is not None:
            hints = hints * focus.sized(len(rows))
        parts = [integrate(integrand, hints, reach=reach).total]
        for position, mass in zip(*(part[rows % self.size].T for part in self.atoms), strict=True):
            parts.append(function(np.arange(len(rows))[:, None], position[:, None]).reshape(rows.shape) + np.log(mass))
        if np.isneginf(parts[0].value).all() and len(parts) > 1:
            del parts[0]
        return stacked(parts).total()

    @cached_property
    def _heaviest(self) -> Array:
        """For each row, the conditional's row at its heaviest node."""
        return np.asarray(self.rows * self.count + np.argmax(self.log_weights, 1))

    @cached_property
    def hints(self) -> NodeHints:
        each = self.conditional.hints.sized(self.weights.size)
        bulk = overall(self.weights, each.centre.reshape(self.weights.shape), each.width.reshape(self.weights.shape))
        return bulk + each[self._heaviest]

    @cached_property
    def _integral_error(self) -> float:
        return float(np.max(self.integral.total.error))

    @property
    def error(self) -> float:
        return self._integral_error + self.conditional.error

    @cached_property
    def atoms(self) -> tuple[Array, Array]:
        """No atom moves with a nuisance parameter: the reduction refuses that."""
        positions, masses = self.conditional.atoms
        shape = (self.size, self.count, positions.shape[1])
        positions, masses = (
            np.broadcast_to(part, (self.weights.size, shape[2])).reshape(shape) for part in (positions, masses)
        )
        return positions[:, 0], (masses * self.weights[..., None]).sum(1)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        return _Pooling(self, lambda density: density.moments).moments(bounded=self.scale == LOGIT)

    def moments_of(
        self,
        function: PointFunction,
        bounded: bool = False,
        variance: bool = True,
        log_size: PointFunction | None = None,
    ) -> tuple[Array, Array]:
        growth = Growth.of(function)
        if bounded or self.scale != IDENTITY or all(growth.is_power):
            pooling = _Pooling(self, lambda density: density.moments_of(function, bounded, variance, log_size))
            return pooling.moments(bounded)
        # Such a mean can rest on values of the nuisance parameters at which it overflows, so only its log will do.
        if growth.exponential:
            return super().moments_of(function, bounded, variance, log_size)
        return np.full(self.size, np.nan), np.full(self.size, np.nan)

    def log_mgf(self, rate: float) -> Logs:
        def tilt(model_at: Callable[[Array], Model], _: Array, log_shares: Array) -> Logs:
            logs = self.density_of(model_at(np.arange(len(log_shares)))).log_mgf(rate)
            return logs.map(lambda part: np.broadcast_to(part, log_shares.shape))

        with suppress(AccuracyError):
            generated: Logs = self.integral.tilted(tilt).total + -self.integral.total
            return generated
        return Logs(np.full(self.size, np.inf), np.inf)


class _Pooling(Generic[Model]):
    """A mixture's moments from those given the nuisance parameters, whose remote values decide whether they exist."""

    def __init__(self, mixture: NuisanceMixture[Model], moments_of: MomentsOf) -> None:
        self.mixture, self.integral, self.moments_of = mixture, mixture.integral, moments_of
        self.at_nodes = self._at(self.integral.nodes, mixture.conditional)
        heaviest = np.argmax(mixture.log_weights, 1)[:, None]
        self.origin, spread = (np.take_along_axis(part, heaviest, 1) for part in self.at_nodes)
        self.unit_squared = np.nan_to_num(spread) + np.finfo(float).tiny

    def _at(self, nodes: Nodes[Model], density: Density | None = None) -> tuple[Array, Array]:
        """The mean and the variance given each node, as (rows, count)."""
        mean, variance = self.moments_of(density or self.mixture.density_of(nodes.model))
        shape, size = nodes.log_weights.shape, nodes.log_weights.size
        return np.broadcast_to(mean, size).reshape(shape), np.broadcast_to(variance, size).reshape(shape)

    def _log_size(self, order: int, mean: Array, variance: Array, rows: Any = None) -> Array:
        """The log of a smooth bound on a conditional moment about the origin; NaN where that does not exist."""
        origin, unit_squared = (part if rows is None else part[rows, 0] for part in (self.origin, self.unit_squared))
        spread = variance if order == 2 else np.nan_to_num(variance)
        return np.asarray(order / 2 * np.log(unit_squared + (mean - origin) ** 2 + spread))

    def _pooled(self, log_weights: Array, means: Array, variances: Array) -> tuple[Array, Array]:
        """About the origin, since the weights add up to 1 with too few digits for a mean that is far from 0."""
        weights = np.exp(log_weights - log_total(log_weights, keepdims=True))
        offset, variance = mixture_moments(weights, means - self.origin, variances)
        return self.origin[:, 0] + offset, variance

    def _terms(self, order: int, nodes: Nodes[Model], moments: tuple[Array, Array]) -> Array:
        return np.where(np.isneginf(nodes.log_weights), -np.inf, nodes.log_weights + self._log_size(order, *moments))

    @cached_property
    def _at_outposts(self) -> tuple[Array, Array] | None:
        """None where the model cannot be computed that far out."""
        with suppress(AccuracyError):
            assert self.integral.outposts is not None
            return self._at(self.integral.outposts)
        return None

    def _is_contained(self, order: int) -> Array:
        """For each row, whether the nodes hold all of this moment, or already show that it does not exist."""
        terms = self._terms(order, self.integral.nodes, self.at_nodes)
        remote = log_total(np.where(self.integral.is_fringe, terms, -np.inf))
        total = log_total(terms)
        outposts = self.integral.outposts
        if outposts and np.isfinite(total).any():
            if self._at_outposts is None:
                return np.asarray(np.isnan(total))
            remote = np.logaddexp(remote, log_total(self._terms(order, outposts, self._at_outposts)))
        return np.asarray((remote < total + np.log(MOMENT_ACCURACY)) | np.isnan(total))

    def _tilt(self, order: int, model_at: Callable[[Array], Model], rows: Array, log_shares: Array) -> Logs:
        # Unlikely values keep the least size, and not 0: the slopes around a narrow mode are what gives it away.
        logs = order / 2 * np.log(self.unit_squared[rows, 0])
        likely = np.flatnonzero(log_shares > LEAST_LOG_SHARE)
        if len(likely):
            mean, variance = self.moments_of(self.mixture.density_of(model_at(likely)))
            logs[likely] = self._log_size(order, mean, variance, rows[likely])
        return Logs(logs, (log_shares < _DOUBTFUL_LOG_SHARE) * 1.0)

    def _followed(self, order: int) -> Array:
        """The mean or the variance, on nodes that are placed for it. NaN where it diverges."""
        tilted = self.integral.tilted(partial(self._tilt, order))
        with suppress(AccuracyError):
            # What the first nodes hold is a part of it, so a smaller total has lost a mode.
            # Their fringe is left out: its nodes are too sparse for a heavy tail, and may overshoot.
            terms = self._terms(order, self.integral.nodes, self.at_nodes)
            least = self.integral.total.value + log_total(np.where(self.integral.is_fringe, -np.inf, terms))
            converges = (tilted.total.error <= MOMENT_ACCURACY) & (tilted.total.value > least - MOMENT_ACCURACY)
            if converges.any():
                moments = self._at(tilted.nodes)
                log_weights = tilted.nodes.log_weights - self._log_size(order, *moments)
                return np.where(converges, self._pooled(log_weights, *moments)[order - 1], np.nan)
        return np.full(self.mixture.size, np.nan)

    def moments(self, bounded: bool) -> tuple[Array, Array]:
        """`bounded` spares the tails their examination."""
        mean, variance = self._pooled(self.mixture.log_weights, *self.at_nodes)
        if bounded:
            return mean, variance
        contained = self._is_contained(1)
        if not contained.all():
            mean = np.where(contained, mean, self._followed(1))
        contained = self._is_contained(2) | np.isnan(mean)
        if not contained.all():
            variance = np.where(contained, variance, self._followed(2))
        return mean, np.where(np.isnan(mean), np.nan, variance)
