"""One term of a prior with its hyperparameters integrated out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.existence import RemotePrior
from borrowspec.audit.direct.integration.formulas import PointFunction, Values, cleaned, log_sum, value_of
from borrowspec.audit.direct.integration.neighbours import Neighbourhood, SharedPanels
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span
from borrowspec.audit.direct.integration.tabulation import tabulate
from borrowspec.audit.direct.model.hyperparameters.following import followed, symbols_to_follow
from borrowspec.audit.direct.model.hyperparameters.grids import MAX_NODES, GridPlan, HyperparameterGrid, point_masses
from borrowspec.audit.direct.model.hyperparameters.remote import RemoteMarginal
from borrowspec.audit.direct.model.priors.densities import (
    ConditionalDensity,
    GivenDensity,
    GivenMixture,
    InterpolatedDensity,
    span_of_scale,
)
from borrowspec.audit.direct.model.priors.links import NormalLink, log_density_of_sum
from borrowspec.audit.direct.model.priors.terms import (
    Hyperpriors,
    PriorTerm,
    continuous_among,
    hyperparameters_in,
    symbols_of_terms,
)
from borrowspec.audit.direct.model.priors.truncation import CHUNK

_COSTLY = 100
"""A density that takes this many evaluations for each value is remembered."""
_KEPT_DENSITIES = 200
_MAX_PEAK_CHOICES = 8
_USUAL_SURPRISE, _SURPRISE_IN_ONE_DIMENSION, _DEEPENING = 6, 186, 8
"""The log of the highest likelihood over the predictive that the usual grids allow for, and the step beyond that."""
_INTERPOLATED_DEPTH = 100
_POINTS_AT_ONCE = 32
"""In the convolution of two tables."""


def in_turn(density: GivenDensity, cost: int, points: Points, effort: Effort) -> Iterator[tuple[slice, Array]]:
    """The log density at each node of a grid, for a few points at a time. One point takes `cost` evaluations."""
    if cost > MAX_NODES:
        raise Unchecked("it takes more nested integrals than the audit's grid can hold")
    count = len(points.x)
    step = max(1, CHUNK // cost)
    for start in range(0, count, step):
        effort.spend(cost * min(step, count - start) // 2)
        part = slice(start, start + step)
        yield part, cleaned(density.log_density(points[part]))


def _rows_with_mass(term: PriorTerm, grid: HyperparameterGrid, log_masses: Array) -> tuple[Values, Array]:
    """The nodes at which the term has different densities, and their log masses, as columns.

    The corners of a grid hold next to none of the prior, and are left out.
    """
    symbols = [symbol for symbol in grid.symbols if symbol in term.shaped_by]
    shape = np.broadcast_shapes((1,) * log_masses.ndim, *(grid.values[symbol].shape for symbol in symbols))
    log_masses = log_sum(log_masses, tuple(axis for axis, size in enumerate(shape) if size == 1), keepdims=True).ravel()
    rows = np.arange(len(log_masses))
    if grid.dimensions > 1:
        rows = np.argsort(log_masses)
        least = log_sum(log_masses) - grid.plan.deeper - grid.effort(20, 24)
        rows = rows[np.logaddexp.accumulate(log_masses[rows]) > least]
    columns = {symbol: np.broadcast_to(grid.values[symbol], shape).reshape(-1, 1)[rows] for symbol in symbols}
    return {**grid.fixed, **columns}, log_masses[rows, None]


@dataclass(frozen=True)
class Nesting:
    """The order of a term's integrals: the `term` with the inner ones done, and the `grid` over the rest."""

    term: PriorTerm
    grid: HyperparameterGrid


class MarginalTerm:
    """A term's weight, and its density, averaged over the hyperparameters.

    The density is a sum over `grid`, unless a hyperparameter has to be followed, or a link's two sides can be
    integrated apart. `deeper` is that of a `GridPlan`.
    """

    def __init__(
        self, term: PriorTerm, priors: Hyperpriors, fixed: Values, effort: Effort, deeper: float = 0.0
    ) -> None:
        self.priors, self.fixed, self.effort, self.deeper = priors, fixed, effort, deeper
        self._whole_term = term
        self._deepened: dict[float, MarginalTerm] = {}
        self.shared_panels: dict[Neighbourhood, SharedPanels] = {}
        """Those of its posteriors in a design."""
        self.weight: MarginalTerm | None = None
        """The weight by itself, if its hyperparameters have nothing to do with the term's shape."""
        shaping, weighing = hyperparameters_in(term.shaped_by, priors), hyperparameters_in(term.weighed_by, priors)
        if shaping and weighing and set(shaping).isdisjoint(weighing):
            self.weight = MarginalTerm(replace(term, distribution=sp.S.Zero), priors, fixed, effort)
            term = replace(term, log_weight=lambda _: 0.0, weighed_by=frozenset())
        self.term = term
        symbols = hyperparameters_in(term.symbols, priors)
        self.grid = HyperparameterGrid(symbols, priors, fixed, effort, GridPlan(deeper))
        log_masses = self.grid.log_masses + term.log_weight(self.grid.values)
        self.log_total = float(log_sum(log_masses))
        """Of the term's weight on a grid."""
        self.log_weight: float = self.log_total + (self.weight.log_weight if self.weight else 0.0)

    def log_shares(self, term: PriorTerm, grid: HyperparameterGrid) -> Array:
        """The log probability of each node of a grid, given that the parameter comes from this term.

        `term` is this one, or what is left of it after the inner integrals.
        """
        return grid.log_masses + term.log_weight(grid.values) - self.log_total

    def uses(self, symbol: sp.Symbol) -> bool:
        return symbol in self.grid.symbols or (self.weight is not None and self.weight.uses(symbol))

    def allowing(self, surprise: float) -> "MarginalTerm":
        """On a grid that holds the posterior: what it leaves out of the prior can gain at most exp(surprise)."""
        allowed = _SURPRISE_IN_ONE_DIMENSION if self.grid.dimensions == 1 else _USUAL_SURPRISE
        if not self.grid.dimensions or not allowed < surprise < np.inf:
            return self
        deeper = _DEEPENING * np.ceil((surprise - _USUAL_SURPRISE) / _DEEPENING)
        if deeper not in self._deepened:
            self._deepened[deeper] = MarginalTerm(self._whole_term, self.priors, self.fixed, self.effort, deeper)
        return self._deepened[deeper]

    @property
    def density(self) -> ConditionalDensity:
        """Of a term that is no point mass, as is all that follows."""
        assert self.term.density
        return self.term.density

    @cached_property
    def on_grid(self) -> GivenDensity:
        return self.density.given(self.grid.values)

    @cached_property
    def span(self) -> Span:
        return self.on_grid.span.envelope

    @cached_property
    def peaks(self) -> list[Peak]:
        """Those of the density at typical values of the hyperparameters."""
        if not self.grid.symbols:
            return list(self.on_grid.peaks)
        peaks = []
        for values in self.grid.typical_values(_MAX_PEAK_CHOICES):
            peaks += self.density.given(values).peaks_in(self.span)
        return peaks

    @cached_property
    def remote(self) -> RemotePrior:
        tails = RemoteMarginal(self.density, self.grid, self.priors)
        return RemotePrior(self.span, self.peaks[0], tails.log_density, tails.is_complete)

    def _part(self, density: ConditionalDensity) -> "MarginalTerm":
        return MarginalTerm(PriorTerm(density), self.priors, self.fixed, self.effort, self.deeper)

    @cached_property
    def interpolated(self) -> InterpolatedDensity:
        """The density, tabulated for use inside another integral."""
        deeper = _INTERPOLATED_DEPTH + self.deeper
        return InterpolatedDensity(tabulate(self.log_density, self.span, self.peaks, self.effort, deeper=deeper))

    @cached_property
    def parts(self) -> GivenMixture:
        """The term's distribution, for use inside many integrals."""
        if self.term.density:
            return [(0.0, self.interpolated if self.grid.symbols else self.on_grid)]
        values = value_of(self.term.distribution, self.grid.values)
        return point_masses(values, self.log_shares(self.term, self.grid))

    @cached_property
    def _separable_link(self) -> NormalLink | None:
        """The term's link, if it is costly and its two sides share no hyperparameter."""
        link = self.density.link
        if not link or link.is_around_normal or hyperparameters_in(self.term.weighed_by, self.priors):
            return None
        historical = hyperparameters_in(link.historical.symbols, self.priors)
        is_separable = set(historical).isdisjoint(hyperparameters_in(link.drift.symbols, self.priors))
        return link if is_separable and continuous_among(historical, self.priors) else None

    def _collapsed(self, symbol: sp.Symbol, term: PriorTerm) -> PriorTerm:
        """A term of a hyperprior. If hyperparameters that nothing else uses move it, they are integrated out."""
        inner = hyperparameters_in(term.shaped_by, self.priors)
        if not (term.density and continuous_among(inner, self.priors)):
            return term
        elsewhere = [part for part in self.priors[symbol] if part is not term]
        for other in self.grid.symbols:
            if other != symbol and other not in inner:
                elsewhere += self.priors[other]
        is_private = (symbols_of_terms([self.term, *elsewhere]) | term.weighed_by).isdisjoint(inner)
        location = term.density.given(self.grid.values).location
        if not (is_private and location and np.ptp(location[1][0]) > 0):
            return term
        marginal = self._part(term.density).interpolated
        return replace(term, distribution=ConditionalDensity(lambda _: marginal, frozenset()))

    @cached_property
    def nesting(self) -> Nesting:
        """Which hyperparameters are followed, and which are left on a grid."""
        if not self.grid.dimensions or self._separable_link:
            return Nesting(self.term, self.grid)
        term, grid, priors = self.term, self.grid, dict(self.priors)
        for symbol in grid.symbols:
            priors[symbol] = [self._collapsed(symbol, part) for part in priors[symbol]]
        symbols = hyperparameters_in(term.symbols, priors)
        if symbols != grid.symbols:
            grid = HyperparameterGrid(symbols, priors, self.fixed, self.effort, grid.plan)
        to_follow = symbols_to_follow(term, grid)
        if not to_follow:
            return Nesting(term, grid)
        for symbol in to_follow:
            term = followed(term, symbol, priors[symbol], self.effort)
        rest = [symbol for symbol in symbols if symbol not in to_follow]
        assert term.density
        plan = GridPlan(self.deeper, inner_integrals=len(to_follow) if term.density.cost >= _COSTLY else 0)
        return Nesting(term, HyperparameterGrid(rest, priors, self.fixed, self.effort, plan))

    @cached_property
    def _summed(self) -> tuple[PointFunction, int]:
        """The log density, and how many evaluations it takes for one point."""
        if link := self._separable_link:
            sides = self._part(link.historical).interpolated, self._part(link.drift).interpolated
            of_sum = partial(log_density_of_sum, *sides, span_of_scale(link.scale), self.effort)
            return partial(_in_batches, of_sum), _COSTLY
        if not self.grid.symbols and not self.density.holds_integral:
            return self.on_grid.log_density, 1
        term, grid = self.nesting.term, self.nesting.grid
        assert term.density
        values, log_shares = _rows_with_mass(term, grid, self.log_shares(term, grid))
        density, cost = term.density.given(values), len(log_shares) * term.density.cost

        def log_density(points: Points) -> Array:
            sums = [log_sum(logs + log_shares, 0) for _, logs in in_turn(density, cost, points, self.effort)]
            return np.concatenate(sums)

        return log_density, cost

    def log_density(self, points: Points) -> Array:
        return self._summed[0](points)

    @property
    def is_costly(self) -> bool:
        return self._summed[1] >= _COSTLY

    @cached_property
    def _remembered(self) -> dict[tuple[float, ...], float]:
        """The log density by point. It is shared by the terms that differ only in their weight."""
        symbols = self.term.shaped_by if self.term.weighed_by.isdisjoint(self.priors) else self.term.symbols
        for hyperparameter in self.grid.symbols:
            symbols |= symbols_of_terms(self.priors[hyperparameter])
        values = frozenset((symbol, float(self.fixed[symbol])) for symbol in symbols if symbol in self.fixed)
        hyperpriors = tuple(tuple(self.priors[symbol]) for symbol in self.grid.symbols)
        if len(self.density.remembered) > _KEPT_DENSITIES:
            self.density.remembered.clear()
        return self.density.remembered.setdefault((values, hyperpriors, self.deeper), {})

    def remembered_log_density(self, points: Points) -> Array:
        """`log_density`, with each point worked out once for all the outcomes and scenarios that ask for it."""
        columns = np.nan_to_num(np.broadcast_arrays(points.x, points.log, points.log_rest))
        keys = list(map(tuple, columns.T.tolist()))
        new = [index for index, key in enumerate(keys) if key not in self._remembered]
        self.effort.spend(30 * len(keys))
        if new:
            logs = self.log_density(points[new])
            self._remembered.update(zip((keys[index] for index in new), logs.tolist(), strict=True))
        return np.array([self._remembered[key] for key in keys])


def _in_batches(function: PointFunction, points: Points) -> Array:
    starts = range(0, len(points.x), _POINTS_AT_ONCE)
    return np.concatenate([function(points[start : start + _POINTS_AT_ONCE]) for start in starts])
