"""A conditional prior, averaged over its continuous hyperparameters."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.distributions.families import RATE
from borrowspec.distributions.families import m as LOCATION
from borrowspec.expressions.arrays import Array, Values, flat, pick, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT, Scale
from borrowspec.graph.cases import Block
from borrowspec.graph.nodes import Member, Node, Truncated, is_normal
from borrowspec.graph.sums import symmetric
from borrowspec.inference.densities.density import Continuous, Probability
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.knots import as_corners, knotted, narrow_points
from borrowspec.inference.densities.mixtures import NodeMixture, overall
from borrowspec.inference.densities.moments import MOMENT_ACCURACY
from borrowspec.inference.hyperparameters.divergence import diverges
from borrowspec.inference.hyperparameters.grids import Grid
from borrowspec.inference.hyperparameters.nested import as_batch, central_values, nested
from borrowspec.quadrature.adaptive import Integrand
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import DensityExtrapolant, Interpolant
from borrowspec.quadrature.logs import ACCURACY, Logs
from borrowspec.quadrature.tails import PointFunction
from borrowspec.quadrature.transforms import SupportTransform, to_natural, to_working

Evaluate = Callable[[Node, Scale, Values, int], Continuous]
"""From a node, its working scale, the values of all its symbols and their number of rows, to its density."""


def _bounds_of(distribution: Node) -> tuple[sp.Expr, ...]:
    if isinstance(distribution, Member):
        return distribution.support
    if isinstance(distribution, Truncated):
        return distribution.cut
    return ()


class Averaged(Continuous):
    """The density of `distribution`, with the hyperparameters of `block` integrated out.

    Its distribution function is a sum over one grid of them. Its density is integrated afresh at each point, so that
    it is right however far out, unless there are several hyperparameters and the grid is all that is affordable.
    """

    def __init__(
        self, distribution: Node, block: Block, scale: Scale, values: Values, size: int, density_of: Evaluate
    ) -> None:
        self.distribution, self.block, self._density_of = distribution, block, density_of
        self.scale, self.values, self.size = scale, values, size
        self.moving = sp.Tuple(*_bounds_of(distribution)).has(*block.symbols)
        """Whether an end of the support moves with a hyperparameter."""
        self.transform = SupportTransform.whole(scale) if self.moving else self._typical.transform

    def _given(self, values: Values, rows: Array) -> tuple[Continuous, Array]:
        """The conditional density at hyperparameters of any shape, and the rows that address it."""
        batch, index = as_batch(self.distribution, values, rows.ndim)
        return self._density_of(self.distribution, self.scale, batch, index.size), index

    @cached_property
    def _typical(self) -> Continuous:
        """The conditional density with each hyperparameter in the middle of its prior."""
        central = central_values(self.block, self.values)
        return self._density_of(self.distribution, self.scale, central, self.size)

    @cached_property
    def _prior_grid(self) -> Grid:
        return Grid(self.block, self.values, self.size)

    @cached_property
    def _log_weight(self) -> Logs:
        """The mean of the block's weight, by which every average over the block is divided."""
        return Logs(np.zeros(1)) if self.block.weight == 1 else self._prior_grid.total

    def shape(self, values: Values, rows: Array) -> tuple[Array, Array]:
        """The centre and the width of the conditional density at these hyperparameters."""
        density, index = self._given(values, rows)
        hints = density.hints if self.moving else density.transformed_hints
        return pick(hints.centre, index), pick(hints.width, index)

    @cached_property
    def transformed_hints(self) -> NodeHints:
        values, log_weights = self._prior_grid.nodes
        centres, widths = (
            flat(part, (log_weights.size,)).reshape(log_weights.shape) for part in self.shape(values, np.zeros(1))
        )
        bulk = overall(np.exp(log_weights), centres, widths)
        return bulk if self._around_zero else bulk + as_corners(self._knots)

    @cached_property
    def narrow_peaks(self) -> Array:
        """Those of a `density` formula at typical values of its hyperparameters, in the variable v of its support."""
        if self.moving or not isinstance(self._typical, FamilyDensity) or self._typical.family.normalised:
            return np.zeros(0)
        bulk = self._typical.transformed_hints[:1]
        return np.unique(narrow_points(NodeHints.one(bulk.centre, bulk.width, 1) + self._typical.scan.bumps[:1]))

    @cached_property
    def _fixed_location(self) -> sp.Expr | None:
        """On the scale of the family's support; None if the family has none, or a hyperparameter moves it."""
        if not isinstance(self.distribution, Member) or LOCATION not in self.distribution.family.parameters:
            return None
        location = self.distribution.at_parameters(LOCATION)
        return None if location.has(*self.block.symbols) else location

    @cached_property
    def _knots(self) -> Array:
        """Where it is not smooth, in v. A scale that can be very small leaves a cusp at a fixed location."""
        if self.size > 1:
            return np.zeros(0)
        if self.moving or self._fixed_location is None:
            return self.narrow_peaks
        assert isinstance(self.distribution, Member)
        location = to_natural(self.distribution.family.support, evaluate(self._fixed_location, self.values))
        v = np.ravel(self.transform.coordinate(np.zeros(1, np.intp), to_working(self.scale, location)))
        return v[np.isfinite(v)]

    # As a sum over one grid.

    @cached_property
    def can_be_summed(self) -> bool:
        """Whether one grid of the hyperparameters can serve every point: not if an edge or a corner moves with them."""
        if not isinstance(self.distribution, Member) or self.moving or len(self.narrow_peaks):
            return False
        return self.distribution.family.smooth or self._fixed_location is not None

    @cached_property
    def summed(self) -> NodeMixture | None:
        """None where no grid will do: for a family without formulas, or a member too narrow for how far it moves."""
        if not self.can_be_summed or not isinstance(self.distribution, Member) or self.distribution.family.cdf is None:
            return None
        grid = Grid(self.block, self.values, self.size, shape=self.shape)
        return self.over(grid, *grid.nodes) if np.all(grid.total.error <= ACCURACY) else None

    def over(self, grid: Grid, values: Values, log_weights: Array, pruned: bool = True) -> NodeMixture:
        """The mixture of the conditional densities at the grid's nodes `values`, with these weights."""
        assert isinstance(self.distribution, Member)
        members = FamilyDensity.of(self.distribution, self.scale, values, log_weights.size)
        return NodeMixture(members, log_weights, float(np.max(grid.total.error)), pruned)

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        return self.summed.tail(rows, z, upper) if self.summed else super().tail(rows, z, upper)

    @property
    def error(self) -> float:
        return self.summed.error if self.summed else super().error

    # As an integral at each point.

    def _integral(self, rows: Array, v: Array) -> Logs:
        shape = np.broadcast_shapes(rows.shape, v.shape)
        rows, v = flat(rows, shape), flat(v, shape)

        def conditional(values: Values, points: Array) -> Logs:
            density, index = self._given(values, points)
            log_density = density.log_density if self.moving else density.transformed_log_density
            return log_density(index, v[points])

        total = nested(self.block, take(self.values, rows), np.arange(len(v)), conditional)
        return (total + -self._log_weight.at(rows)).reshape(shape)

    @cached_property
    def _interpolated(self) -> Integrand:
        kind = DensityExtrapolant if self.transform.is_whole else Interpolant
        plain = kind(self._integral, self.transformed_hints.centre, self.transformed_hints.width)
        return knotted(plain, self._knots)

    @cached_property
    def _around_zero(self) -> "tuple[Any, Averaged] | None":
        """The location and the density around it, if the hyperparameters only change a symmetric spread."""
        parts = symmetric(self.distribution, self.scale)
        if parts is None:
            return None
        location, centred = parts
        if location.has(*self.block.symbols):
            return None
        density = self
        if centred != self.distribution:
            density = Averaged(centred, self.block, IDENTITY, self.values, self.size, self._density_of)
        return evaluate(location, self.values), density

    @cached_property
    def _by_distance(self) -> Interpolant:
        centre, width = np.log(self.transformed_hints.width), np.full(self.size, 2.0)
        return Interpolant(lambda rows, log: self._integral(rows, np.exp(log)), centre, width, halvings=8)

    def at_distance(self, rows: Array, log_distance: Array) -> Logs:
        """A mixture of scales around zero has a cusp or a pole there, but is smooth in the log of the distance."""
        return self._by_distance(self.batch_rows(rows), log_distance)

    def exactly(self, rows: Array, v: Array) -> Logs:
        """The log density per unit of v, by the integral and never by the grid."""
        if self._around_zero:
            location, centred = self._around_zero
            distance = np.maximum(np.abs(v - pick(location, rows)), 1e-16 * pick(self.transformed_hints.width, rows))
            return centred.at_distance(rows, np.log(distance))
        if self.moving:
            return self._integral(rows, v)
        return self._interpolated(self.batch_rows(rows), v)

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        if len(self.block.variables) > 1 and self.summed:
            return self.summed.transformed_log_density(rows, v)
        return self.exactly(rows, v)

    # Moments, which may diverge where the hyperprior has next to no mass.

    def hides_divergence(self, log_size: PointFunction, log_mean: float) -> bool:
        return len(self.block.variables) > 1 and self.diverges(log_size, log_mean)

    def diverges(self, log_size: PointFunction, log_mean: float) -> bool:
        """See `hides_divergence`. A posterior asks this of its prior, with the likelihood in `log_size`."""
        if not isinstance(self.distribution, Member) or self.size > 1:
            return False
        conditional = partial(self._given, rows=np.zeros(1))
        return diverges(self.block, self.values, conditional, log_size, log_mean + float(self._log_weight.value[0]))

    def log_mgf(self, rate: float) -> Logs:
        """The average of the conditional one, where that has a formula."""
        if not (isinstance(self._typical, FamilyDensity) and self._typical.has_mgf_formula):
            return super().log_mgf(rate)
        member = self.distribution
        assert isinstance(member, Member) and member.family.log_mgf is not None
        # With the numbers put in first, a shape of 1 + power * events less a rate of 1 keeps a tiny power's digits.
        numbers = {symbol: sp.Float(value) for symbol, value in self.values.items() if not np.ndim(value)}
        formula = member.at_parameters(member.family.log_mgf.xreplace({RATE: sp.Float(rate)})).xreplace(numbers)

        def conditional(values: Values, rows: Array) -> Logs:
            return Logs(np.asarray(evaluate(formula, values) + np.zeros(rows.shape)), 1e-12)

        return Grid(self.block, self.values, self.size, conditional, remote=True).total + -self._log_weight

    @property
    def _has_moment_formulas(self) -> bool:
        """Whether the conditional mean and variance have formulas that are fit to be averaged."""
        typical = self._typical
        if not isinstance(typical, FamilyDensity) or typical.family.mean is None or typical.truncated:
            return False
        # A log-normal's moments overflow long before their logarithms do.
        return not (self.scale == LOG and is_normal(self.distribution, LOG))

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        if not self._has_moment_formulas:
            return super().moments
        if self.scale == LOGIT and self.summed:
            return self.summed.moments
        mean = self._mean()
        if np.isnan(mean).all():
            return mean, mean
        return mean, self._average_distance(mean, order=2)[0]

    def _distances(self, origin: Array, order: int, values: Values, rows: Array) -> tuple[Array, Array]:
        """Given the hyperparameters: the mean less `origin`, and the root mean square distance from `origin`."""
        density, index = self._given(values, rows)
        mean, variance = (pick(moment, index) for moment in density.moments)
        if order == 1:
            # The mean needs only some positive size to place its nodes by, and may exist without the variance.
            variance = np.where(np.isfinite(variance), variance, pick(density.hints.width, index) ** 2)
        offset = mean - pick(origin, rows)
        return offset, np.hypot(offset, np.sqrt(variance))

    def _average_distance(self, origin: Array, order: int) -> tuple[Array, Grid]:
        """The average of that root mean square to the power `order`, NaN if it diverges; and the grid placed for it."""

        def log_power(values: Values, rows: Array) -> Logs:
            return Logs(order * np.log(self._distances(origin, order, values, rows)[1]))

        grid = Grid(self.block, self.values, self.size, log_power, remote=True)
        average = np.exp(grid.total.value - self._log_weight.value)
        return np.where(grid.total.error <= MOMENT_ACCURACY, average, np.nan), grid

    def _mean(self) -> Array:
        origin = self._typical.moments[0]
        size, grid = self._average_distance(origin, order=1)
        if np.isnan(size).all():
            return size
        values, log_weights = grid.nodes
        offset, distance = self._distances(origin, 1, values, np.repeat(self.rows, log_weights.shape[1]))
        signed_shares = flat(offset / distance, (log_weights.size,)).reshape(log_weights.shape)
        return np.asarray(origin + size * (np.exp(log_weights) * signed_shares).sum(1))
