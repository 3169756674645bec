"""A product rule over the hyperparameters that groups share. Its panels are halved until they follow the posterior."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, cleaned, log_sum, value_of
from borrowspec.audit.direct.integration.panels import around, both_ways, legendre_series, nodes_of
from borrowspec.audit.direct.integration.spans import Array, Span
from borrowspec.audit.direct.integration.tables import Part, PointMass, TabulatedDensity
from borrowspec.audit.direct.integration.tabulation import with_neighbours
from borrowspec.audit.direct.model.priors.terms import Hyperpriors, PriorTerm

TOO_MANY_NODES = "the shared hyperparameters take more nodes than the audit's grid can hold"
_MOST_ROUNDS = 24
_PRIOR_DEPTH = 300
"""How far below its peak the log of a prior is followed at first."""
_FURTHER_PANELS = 3
_FURTHEST_LOG = 330
"""On a log or logit scale. Further out, the square of a value leaves the floats."""
_LOOSER_SPREAD = 5
"""The integrand of a variance may be so many times rougher than the density."""


@dataclass(frozen=True)
class Fineness:
    """How closely a grid follows a posterior."""

    order: int
    roughness: float
    """The share of the whole that the last Legendre terms of a panel may have. A sum errs by about its square."""
    depth: float
    """An outer panel is dropped if the log of its probability is this far below 0."""
    has_moments: bool = False
    """Whether the hyperparameters' own variances are wanted."""


@dataclass(frozen=True, eq=False)
class Stretch:
    """The nodes of one term of a hyperprior: on panels in the coordinate of a span, or without a span one value."""

    term: PriorTerm
    span: Span | None
    edges: Array
    order: int

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        return nodes_of(self.edges, self.order) if self.span else (self.edges, np.ones(1))

    @cached_property
    def values(self) -> Array:
        return self.span.safe_values(self.rule[0]) if self.span else self.edges

    def log_masses(self, values: Values, shape: Sequence[int]) -> Array:
        """Under the prior, given the earlier hyperparameters. The nodes are laid out in this shape."""
        u, weights = (part.reshape(shape) for part in self.rule)
        logs = np.log(weights) + self.term.log_weight(values)
        if self.span and self.term.density:
            logs = logs + self.term.density.given(values).log_density_in(self.span, u)
        return cleaned(logs)

    def cut_at(self, cuts: Array) -> "Stretch":
        if self.span and any(self.span.bounded):
            cuts = cuts[np.abs(cuts) < _FURTHEST_LOG]
        return replace(self, edges=np.union1d(self.edges, cuts)) if self.span else self

    def refined(self, masses: Array, fineness: Fineness) -> tuple["Stretch", bool]:
        """From probabilities as (posteriors, other nodes, these nodes). Also says whether any panel was halved."""
        if not self.span:
            return self, False
        integrands = [(masses, 1.0)]
        if fineness.has_moments:
            marginal = masses.sum((0, 1), keepdims=True)
            squares = marginal * (self.values - self.values[np.argmax(marginal)]) ** 2
            # A variance that still grows at the end of the grid is infinite, and needs no accuracy.
            if max(squares[..., : self.order].sum(), squares[..., -self.order :].sum()) < 1e-3 * squares.sum():
                integrands.append((squares / squares.sum() * masses.sum(), _LOOSER_SPREAD))
        is_rough, has_mass = np.zeros((2, len(self.edges) - 1), bool)
        for integrand, slack in integrands:
            series = legendre_series((integrand / self.rule[1]).reshape(-1, self.order))
            series = series.reshape(*integrand.shape[:2], -1, self.order)[..., [0, -2, -1]]
            sizes = (np.abs(series).sum(1) * np.diff(self.edges)[:, None]).max(0)
            is_rough |= sizes[:, 1:].sum(1) > slack * fineness.roughness
            has_mass |= sizes[:, 0] >= min(np.exp(-fineness.depth), sizes[:, 0].max())
        # A peak between the nodes may lie in the next panel, so that is kept until the peak is resolved.
        has_mass |= np.append(is_rough[1:], False) | np.append(False, is_rough[:-1])
        first, last = np.flatnonzero(has_mass)[[0, -1]]
        middles = (self.edges[:-1] + self.edges[1:])[is_rough] / 2
        return replace(self, edges=np.union1d(self.edges[first : last + 2], middles)), bool(is_rough.any())


def _first_stretch(term: PriorTerm, typical: Values, fixed: Values, order: int, effort: Effort) -> Stretch:
    """Panels that grow outwards from the prior's peaks."""
    if not term.density:
        return Stretch(term, None, np.atleast_1d(value_of(term.distribution, fixed)), 1)
    prior = term.density.given(typical)
    span = prior.span
    rungs = both_ways(effort(1.3, 1.15) * np.append([1, 2.4], 5 * 3.0 ** np.arange(22)))
    highest, *others = prior.peaks
    ladders = [around(highest, rungs), *(around(peak, rungs[np.abs(rungs) < 10]) for peak in others)]
    edges = np.unique(np.concatenate(ladders))
    if any(span.bounded):
        edges = np.unique(np.clip(edges, -_FURTHEST_LOG, _FURTHEST_LOG))
    heights = cleaned(prior.log_density_in(span, edges))
    kept = with_neighbours(heights > heights.max() - _PRIOR_DEPTH)
    # Other values of the hyperparameters that it uses may take it further.
    further = 0 if term.shaped_by <= fixed.keys() else _FURTHER_PANELS
    edges = edges[max(kept.start - further, 0) : kept.stop + further]
    return Stretch(term, span, edges, order)


class SharedGrid:
    """Every array on it has an axis for each hyperparameter, of length 1 if it does not depend on that one."""

    def __init__(self, axes: Mapping[sp.Symbol, Sequence[Stretch]], fixed: Values) -> None:
        self.axes, self.fixed = axes, fixed
        self.symbols = list(axes)
        self.sizes = {symbol: sum(len(stretch.values) for stretch in axes[symbol]) for symbol in axes}
        self.values: dict[sp.Symbol, Array] = {}
        for symbol, stretches in axes.items():
            self.values[symbol] = np.concatenate([part.values for part in stretches]).reshape(self._along(symbol))

    @staticmethod
    def from_priors(priors: Hyperpriors, fixed: Values, order: int, effort: Effort) -> "SharedGrid":
        axes, typical = {}, dict(fixed)
        for symbol, terms in priors.items():
            axes[symbol] = [_first_stretch(term, typical, fixed, order, effort) for term in terms]
            if density := terms[0].density:
                prior = density.given(typical)
                typical[symbol] = prior.span.safe_values(np.float64(prior.peaks[0][0]))
            else:
                typical[symbol] = value_of(terms[0].distribution, typical)
        return SharedGrid(axes, fixed)

    def _along(self, symbol: sp.Symbol) -> list[int]:
        return [-1 if other == symbol else 1 for other in self.symbols]

    def shape(self, symbols: Iterable[sp.Symbol]) -> tuple[int, ...]:
        """That of an array which depends on these hyperparameters."""
        used = set(symbols)
        return tuple(size if symbol in used else 1 for symbol, size in self.sizes.items())

    def columns(self, symbols: Sequence[sp.Symbol]) -> dict[sp.Symbol, Array]:
        """The values of some hyperparameters at each node of their product, as flat arrays."""
        return {symbol: np.broadcast_to(self.values[symbol], self.shape(symbols)).ravel() for symbol in symbols}

    def log_prior(self, symbols: Iterable[sp.Symbol]) -> Array:
        """The log masses of some hyperparameters, which must include all those that their priors use."""
        total, values = np.zeros(self.shape(())), {**self.fixed, **self.values}
        for symbol in symbols:
            parts = [stretch.log_masses(values, self._along(symbol)) for stretch in self.axes[symbol]]
            axis = self.symbols.index(symbol)
            shape = np.max([part.shape for part in parts], 0)
            parts = [np.broadcast_to(part, (*shape[:axis], part.shape[axis], *shape[axis + 1 :])) for part in parts]
            total = total + np.concatenate(parts, axis)
        return total

    def summed_to(self, symbols: Iterable[sp.Symbol], log_masses: Array) -> Array:
        """The log masses of some hyperparameters alone."""
        kept = set(symbols)
        others = tuple(axis for axis, symbol in enumerate(self.symbols) if symbol not in kept)
        return log_sum(log_masses, others, keepdims=True) if others else log_masses

    def by_stretch(self, symbol: sp.Symbol, array: Array) -> Iterator[tuple[Stretch, Array]]:
        """Each term of a hyperparameter's prior, with its part of an array as (other nodes, its nodes)."""
        rows = np.moveaxis(array, self.symbols.index(symbol), -1).reshape(-1, self.sizes[symbol])
        ends = np.cumsum([len(stretch.values) for stretch in self.axes[symbol]])
        return zip(self.axes[symbol], np.split(rows, ends[:-1], 1), strict=True)

    def marginal(self, symbol: sp.Symbol, log_masses: Array) -> Iterator[tuple[float, Part]]:
        """One hyperparameter's distribution, in parts with their log weights."""
        for stretch, logs in self.by_stretch(symbol, log_masses):
            if stretch.span:
                yield float(log_sum(logs)), TabulatedDensity(stretch.span, stretch.edges, log_sum(logs, 0))
            else:
                yield float(log_sum(logs)), PointMass(float(stretch.values[0]))

    def cut_at(self, symbol: sp.Symbol, cuts: Callable[[Stretch], Array]) -> "SharedGrid":
        """With more edges along one axis."""
        stretches = [stretch.cut_at(cuts(stretch)) if stretch.span else stretch for stretch in self.axes[symbol]]
        return SharedGrid({**self.axes, symbol: stretches}, self.fixed)

    def adapted(
        self, log_posteriors: Callable[["SharedGrid"], Sequence[Mapping[sp.Symbol, Array]]], fineness: Fineness
    ) -> "SharedGrid":
        """The grid that follows some posteriors. Each gives, by hyperparameter, log masses that depend on it."""
        grid = self
        for _ in range(_MOST_ROUNDS):
            posteriors = log_posteriors(grid)
            axes: dict[sp.Symbol, list[Stretch]] = {}
            is_rough = False
            for symbol in self.symbols:
                splits = [list(grid.by_stretch(symbol, np.exp(posterior[symbol]))) for posterior in posteriors]
                axes[symbol] = []
                for parts in zip(*splits, strict=True):
                    stretch, is_halved = parts[0][0].refined(np.array([masses for _, masses in parts]), fineness)
                    axes[symbol].append(stretch)
                    is_rough |= is_halved
            if not is_rough:
                return grid
            grid = SharedGrid(axes, self.fixed)
        raise Unchecked("the audit's grid does not settle on the posterior of the shared hyperparameters")
