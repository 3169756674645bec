"""From a leaf's law to its density: given its hyperparameters, or with them integrated out."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.distributions.families import RATE
from borrowspec.distributions.families import m as LOCATION
from borrowspec.expressions.arrays import Array, Values, flat, flattened, pick, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT, Scale
from borrowspec.graph.cases import Block
from borrowspec.graph.components import Component
from borrowspec.graph.nodes import Linked, Member, MetaAnalytic, Node, Point, Truncated, Weighted, is_normal
from borrowspec.graph.sums import as_sum, symmetric
from borrowspec.inference.densities.atoms import Atom
from borrowspec.inference.densities.density import Continuous, Density, Probability
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.knots import as_corners, knotted, narrow_points
from borrowspec.inference.densities.links import Drift, LinkedDensity
from borrowspec.inference.densities.mixtures import NodeMixture, mix, overall
from borrowspec.inference.densities.moments import MOMENT_ACCURACY
from borrowspec.inference.densities.posteriors import cut_to
from borrowspec.inference.hyperparameters.divergence import diverges
from borrowspec.inference.hyperparameters.grids import Grid
from borrowspec.inference.hyperparameters.nested import central_values, nested
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.meta_analysis.predictive import MetaAnalyticDensity
from borrowspec.quadrature.adaptive import Integrand, NodeHints
from borrowspec.quadrature.interpolation import DensityExtrapolant, Interpolant
from borrowspec.quadrature.logs import ACCURACY, Logs
from borrowspec.quadrature.tails import Function
from borrowspec.quadrature.transforms import SupportTransform, to_natural, to_working
from borrowspec.spec.tree import MetaAnalysis, intersection


def density_of(distribution: Node, scale: Scale, values: Values, size: int) -> Density:
    """Every symbol of the law has a value. If none varies from row to row, the batch is of one."""
    if isinstance(distribution, Point):
        value = evaluate(distribution.value, values)
        return Atom(scale, value, size if np.ndim(value) else 1)
    return continuous(distribution, scale, values, size)


def continuous(distribution: Node, scale: Scale, values: Values, size: int) -> Continuous:
    values = {symbol: values[symbol] for symbol in distribution.symbols}
    size = size if any(map(np.ndim, values.values())) else 1
    match distribution:
        case Member():
            return FamilyDensity.of(distribution, scale, values, size)
        case Linked():
            return marginal_of(distribution, Block(), scale, values, size)  # type: ignore[return-value]
        case Truncated():
            cut = intersection(distribution.cut, (scale.lower, scale.upper))
            return cut_to(continuous(distribution.whole, scale, values, size), SupportTransform.of(scale, cut, values))
        case MetaAnalytic():
            return _pooled(distribution, frozenset(values.items()))
    raise AssertionError("a point is not continuous")


def mixture_of(weighted_parts: Sequence[Weighted], scale: Scale, values: Values) -> Density:
    parts = [density_of(part.distribution, scale, values, 1) for part in weighted_parts]
    return mix(parts, [evaluate(log_of(part.weight), values) for part in weighted_parts], 1)


@lru_cache(maxsize=16)
def _pooled(distribution: MetaAnalytic, items: frozenset[tuple[sp.Symbol, Any]]) -> MetaAnalyticDensity:
    """Kept, because a spike, a moment and each step of a sensitivity analysis all ask for the same one."""
    values, analysis = dict(items), distribution.analysis
    symbols, studies = (analysis.likelihood.outcome, analysis.likelihood.size), analysis.included
    data = {symbol: np.array([evaluate(study.data[symbol], values) for study in studies]) for symbol in symbols}
    mean = mixture_of(distribution.mean_parts, IDENTITY, values) if distribution.mean_parts else None
    return MetaAnalyticDensity(
        Sample(analysis.likelihood, data, len(studies)), mean, mixture_of(distribution.heterogeneity_parts, LOG, values)
    )


def given(distribution: Node, scale: Scale, values: Values, rows: Array) -> tuple[Continuous, Array]:
    """The law at values of any shape, and the rows that address it."""
    needed = {symbol: values[symbol] for symbol in distribution.symbols}
    shape = np.broadcast_shapes((1,) * rows.ndim, *map(np.shape, needed.values()))
    size = int(np.prod(shape))
    return continuous(distribution, scale, flattened(needed, shape), size), np.arange(size).reshape(shape)


def marginal_of(distribution: Node, block: Block, scale: Scale, values: Values, size: int) -> Density:
    """With the block's hyperparameters integrated out, under their prior times the block's weight."""
    if not block.variables and not isinstance(distribution, Linked):
        return density_of(distribution, scale, values, size)
    used = distribution.symbols.union(block.weight.free_symbols, *(prior.symbols for _, prior in block.variables))
    values = {symbol: value for symbol, value in values.items() if symbol in used}
    size = size if any(map(np.ndim, values.values())) else 1
    if terms := as_sum(distribution, block, scale):
        centre, drift = (
            marginal_of(own.distribution, own.block, own.scale, values, size) for own in (terms.centre, terms.drift)
        )
        assert isinstance(centre, Continuous)
        return LinkedDensity(centre, _drift(drift), scale, size)
    return Averaged(distribution, block, scale, values, size)


def _drift(density: Density) -> Drift:
    if not isinstance(density, Averaged):
        return Drift(lambda rows, log: density.log_density(rows, np.exp(log)), density)
    return Drift(density.at_distance, density)


class Averaged(Continuous):
    """A law averaged over continuous hyperparameters.

    Its distribution function is a sum over one grid of them. Its density is integrated afresh at each point, so that
    it is right however far out, unless there are several hyperparameters and the grid is all that is affordable.
    """

    def __init__(self, distribution: Node, block: Block, scale: Scale, values: Values, size: int) -> None:
        self.distribution, self.block, self.scale, self.values, self.size = distribution, block, scale, values, size
        bounds = (
            distribution.support
            if isinstance(distribution, Member)
            else distribution.cut
            if isinstance(distribution, Truncated)
            else ()
        )
        self.moving = bool(sp.Tuple(*bounds).free_symbols & set(block.symbols))
        self.transform = SupportTransform.whole(scale) if self.moving else self._typical.transform

    @cached_property
    def _weighted(self) -> Grid:
        return Grid(self.block, self.values, self.size)

    @cached_property
    def _typical(self) -> Continuous:
        return continuous(self.distribution, self.scale, central_values(self.block, self.values, self.size), self.size)

    def shape(self, values: Values, rows: Array) -> tuple[Array, Array]:
        density, own = given(self.distribution, self.scale, values, rows)
        hints = density.hints if self.moving else density.transformed_hints
        return pick(hints.centre, own), pick(hints.width, own)

    @cached_property
    def summed(self) -> NodeMixture | None:
        """None where no grid will do: for a law without formulas, or one too narrow for how far it moves."""
        if not self.can_be_summed or not isinstance(self.distribution, Member) or self.distribution.family.cdf is None:
            return None
        grid = Grid(self.block, self.values, self.size, shape=self.shape)
        return self.over(grid, *grid.nodes) if np.all(grid.total.error <= ACCURACY) else None

    def over(self, grid: Grid, values: Values, log_weights: Array, pruned: bool = True) -> NodeMixture:
        assert isinstance(self.distribution, Member)
        kernels = FamilyDensity.of(self.distribution, self.scale, values, log_weights.size)
        return NodeMixture(kernels, log_weights, float(np.max(grid.total.error)), pruned)

    @cached_property
    def transformed_hints(self) -> NodeHints:
        values, log_weights = self._weighted.nodes
        centres, widths = (
            flat(part, (log_weights.size,)).reshape(log_weights.shape) for part in self.shape(values, np.zeros(1))
        )
        bulk = overall(np.exp(log_weights), centres, widths)
        return bulk if self._around_zero else bulk + as_corners(self._knots)

    @cached_property
    def narrow_peaks(self) -> Array:
        """Of a `density` formula at typical values of its hyperparameters, in the chart's variable."""
        if self.moving or not isinstance(self._typical, FamilyDensity) or self._typical.family.normalised:
            return np.zeros(0)
        bulk = self._typical.transformed_hints[:1]
        return np.unique(narrow_points(NodeHints.one(bulk.centre, bulk.width, 1) + self._typical.scan.bumps[:1]))

    @cached_property
    def _fixed_location(self) -> sp.Expr | None:
        """On the scale of the family's support; None if the family has none, or a hyperparameter moves it."""
        if not isinstance(self.distribution, Member):
            return None
        location = dict(zip(self.distribution.family.parameters, self.distribution.parameters, strict=True)).get(
            LOCATION
        )
        if location is None or location.has(*self.block.symbols):
            return None
        return location

    @cached_property
    def _knots(self) -> Array:
        """In the chart's variable. A scale that can be very small leaves a cusp at a fixed location."""
        if self.size > 1:
            return np.zeros(0)
        if self.moving or self._fixed_location is None:
            return self.narrow_peaks
        assert isinstance(self.distribution, Member)
        z = to_working(
            self.scale, to_natural(self.distribution.family.support, evaluate(self._fixed_location, self.values))
        )
        v = np.ravel(self.transform.coordinate(np.zeros(1, np.intp), z))
        return v[np.isfinite(v)]

    @cached_property
    def can_be_summed(self) -> bool:
        """Whether one grid of the hyperparameters can serve every point: not if an edge or a corner moves with them."""
        if not isinstance(self.distribution, Member) or self.moving or len(self.narrow_peaks):
            return False
        return self.distribution.family.smooth or self._fixed_location is not None

    def integral(self, rows: Array, v: Array) -> Logs:
        shape = np.broadcast_shapes(rows.shape, v.shape)
        rows, v = flat(rows, shape), flat(v, shape)

        def conditional(values: Values, points: Array) -> Logs:
            density, own = given(self.distribution, self.scale, values, points)
            return (density.log_density if self.moving else density.transformed_log_density)(own, v[points])

        total = nested(self.block, take(self.values, rows), np.arange(len(v)), conditional)
        return (total + -self._log_weight.at(rows)).reshape(shape)

    @cached_property
    def _log_weight(self) -> Logs:
        return Logs(np.zeros(1)) if self.block.weight == 1 else self._weighted.total

    @cached_property
    def _remembered(self) -> Integrand:
        kind = DensityExtrapolant if self.transform.is_whole else Interpolant
        plain = kind(self.integral, self.transformed_hints.centre, self.transformed_hints.width)
        return knotted(plain, self._knots)

    @cached_property
    def _around_zero(self) -> "tuple[Any, Averaged] | None":
        """The location and the density around it, if the hyperparameters only change a symmetric spread."""
        parts = symmetric(self.distribution, self.scale)
        if parts is None or parts[0].free_symbols & set(self.block.symbols):
            return None
        centred = (
            self if parts[1] == self.distribution else Averaged(parts[1], self.block, IDENTITY, self.values, self.size)
        )
        return evaluate(parts[0], self.values), centred

    @cached_property
    def _by_distance(self) -> Interpolant:
        centre, width = np.log(self.transformed_hints.width), np.full(self.size, 2.0)
        return Interpolant(lambda rows, log: self.integral(rows, np.exp(log)), centre, width, halvings=8)

    def at_distance(self, rows: Array, log: Array) -> Logs:
        """A mixture of scales around zero has a cusp or a pole there, but is smooth in the log of the distance."""
        return self._by_distance(self.batch_rows(rows), log)

    def exactly(self, rows: Array, v: Array) -> Logs:
        if self._around_zero:
            location, centred = self._around_zero
            distance = np.maximum(np.abs(v - pick(location, rows)), 1e-16 * pick(self.transformed_hints.width, rows))
            return centred.at_distance(rows, np.log(distance))
        return self.integral(rows, v) if self.moving else self._remembered(self.batch_rows(rows), v)

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        return (
            self.summed.transformed_log_density(rows, v)
            if len(self.block.variables) > 1 and self.summed
            else self.exactly(rows, v)
        )

    def hides_divergence(self, log_size: Function, log_mean: float) -> bool:
        return len(self.block.variables) > 1 and self.diverges(log_size, log_mean)

    def diverges(self, log_size: Function, log_mean: float) -> bool:
        """See `hides_divergence`. A posterior asks this of its prior, with the likelihood in `log_size`."""
        if not isinstance(self.distribution, Member) or self.size > 1:
            return False
        conditional = partial(given, self.distribution, self.scale, rows=np.zeros(1))
        return diverges(self.block, self.values, conditional, log_size, log_mean + float(self._log_weight.value[0]))

    def log_mgf(self, rate: float) -> Logs:
        """From the conditional one, where that has a formula: it may diverge where the prior has next to no mass."""
        if not (isinstance(self._typical, FamilyDensity) and self._typical.has_mgf_formula):
            return super().log_mgf(rate)

        assert isinstance(self.distribution, Member) and self.distribution.family.log_mgf is not None
        # With the numbers put in first, a shape of 1 + power * events less a rate of 1 keeps a tiny power's digits.
        numbers = {symbol: sp.Float(value) for symbol, value in self.values.items() if not np.ndim(value)}
        parameters = dict(zip(self.distribution.family.parameters, self.distribution.parameters, strict=True))
        formula = (
            self.distribution.family.log_mgf.xreplace({RATE: sp.Float(rate)}).xreplace(parameters).xreplace(numbers)
        )

        def conditional(values: Values, rows: Array) -> Logs:
            return Logs(np.asarray(evaluate(formula, values) + np.zeros(rows.shape)), 1e-12)

        return Grid(self.block, self.values, self.size, conditional, remote=True).total + -self._log_weight

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        return self.summed.tail(rows, z, upper) if self.summed else super().tail(rows, z, upper)

    @property
    def error(self) -> float:
        return self.summed.error if self.summed else super().error

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        if not isinstance(self.distribution, Member) or self.distribution.family.mean is None or self._typical_is_cut:
            return super().moments
        if self.scale == LOG and is_normal(self.distribution, LOG):
            # Its conditional moments overflow long before their logarithms do.
            return super().moments
        if self.scale == LOGIT and self.summed:
            return self.summed.moments
        mean = self._moment(self._typical.moments[0], 1)
        return mean, mean if np.isnan(mean).all() else self._moment(mean, 2)

    @property
    def _typical_is_cut(self) -> bool:
        return isinstance(self._typical, FamilyDensity) and self._typical.truncated

    def _moment(self, origin: Array, order: int) -> Array:
        """From the conditional moments, on nodes placed for them: they may diverge where the prior has no mass."""

        def envelope(values: Values, rows: Array) -> tuple[Array, Array]:
            density, own = given(self.distribution, self.scale, values, rows)
            mean, variance = (pick(moment, own) for moment in density.moments)
            if order == 1:
                variance = np.where(np.isfinite(variance), variance, pick(density.hints.width, own) ** 2)
            return mean - pick(origin, rows), np.hypot(mean - pick(origin, rows), np.sqrt(variance))

        grid = Grid(self.block, self.values, self.size, lambda *at: Logs(order * np.log(envelope(*at)[1])), remote=True)
        moment = np.exp(grid.total.value - self._log_weight.value)
        if order == 1 and np.any(grid.total.error <= MOMENT_ACCURACY):
            values, log_weights = grid.nodes
            distance, size = envelope(values, np.repeat(self.rows, log_weights.shape[1]))
            moment = origin + moment * (
                np.exp(log_weights) * flat(distance / size, (log_weights.size,)).reshape(log_weights.shape)
            ).sum(1)
        return np.where(grid.total.error <= MOMENT_ACCURACY, moment, np.nan)


def meta_analyses_of(components: Sequence[Component], values: Values) -> list[tuple[Component, MetaAnalyticDensity]]:
    """Each meta-analysis in a prior, with the first leaf that holds it."""
    found: dict[MetaAnalysis, tuple[Component, MetaAnalyticDensity]] = {}
    for component in components:
        if distribution := component.meta_analysis:
            density = continuous(distribution, distribution.analysis.likelihood.scale, values, 1)
            assert isinstance(density, MetaAnalyticDensity)
            found.setdefault(distribution.analysis, (component, density))
    return list(found.values())
