"""A product rule over hyperparameters. Each has an axis of its own, and one more axis is left for the parameter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, cleaned, log_sum, value_of
from borrowspec.audit.direct.integration.panels import around, both_ways, nodes_of
from borrowspec.audit.direct.integration.spans import Array, Peak, Span
from borrowspec.audit.direct.integration.tables import Part, PointMass, TabulatedDensity
from borrowspec.audit.direct.integration.tabulation import with_neighbours
from borrowspec.audit.direct.model.priors.densities import ConditionalDensity, GivenDensity
from borrowspec.audit.direct.model.priors.terms import Hyperpriors, continuous_among

MAX_NODES = 5_000_000
_PANELS = {1: ((0.33, 12), (0.27, 15)), 2: ((0.6, 8), (0.5, 10)), 3: ((0.7, 7), (0.6, 8))}
"""By the number of dimensions: the length of a panel in asinh of the distance, and its nodes; coarse, then fine."""
_TRAPEZOID_STEPS = {1: (0.3, 0.24), 2: (0.35, 0.28), 3: (0.38, 0.3)}
"""By the number of axes: the step of the trapezoid rule at the centre, in widths; coarse, then fine."""
_EVEN_WIDTHS = 4
"""Beyond this many widths, the steps of the trapezoid rule grow with the distance."""
_MISSING_MASS = 1e-4


@dataclass(frozen=True)
class GridPlan:
    """What a grid is for, which decides its rules and its reach."""

    deeper: float = 0.0
    """How much further than usual the logs of the priors are followed down, as conflict with the data needs."""
    inner_integrals: int = 0
    """How many more hyperparameters are integrated out at each node."""
    tabulated: sp.Symbol | None = None
    """A hyperparameter whose posterior is wanted. Its nodes are then on panels, and the same whatever the others."""
    data_peaks: Sequence[Peak] = ()
    """Where a hyperparameter on the whole line needs more panels, since it may be the parameter's location."""


@dataclass(frozen=True)
class _Stretch:
    """The nodes of one term of a hyperprior."""

    values: Array
    log_masses: Array
    """Given the earlier hyperparameters."""
    typical: float
    span: Span | None = None
    """None for a point mass."""
    edges: Array = None
    """None unless the nodes are on panels that do not move with the earlier hyperparameters."""


def point_masses(values: Array, log_masses: Array) -> list[tuple[float, PointMass]]:
    """Each value that occurs on a grid, after the log of its total mass."""
    values, log_masses = np.broadcast_arrays(values, log_masses)
    return [(float(log_sum(log_masses[values == value])), PointMass(float(value))) for value in np.unique(values)]


class HyperparameterGrid:
    """`values` holds the nodes of each symbol beside the `fixed` values, and `log_masses` their prior probabilities.

    One or two dimensions get Gauss-Legendre panels. More get the trapezoid rule, which needs fewer nodes. Where a prior
    depends on earlier hyperparameters, its nodes move with them.
    """

    def __init__(
        self, symbols: Sequence[sp.Symbol], priors: Hyperpriors, fixed: Values, effort: Effort, plan: GridPlan
    ) -> None:
        self.symbols, self.priors, self.fixed = list(symbols), priors, fixed
        self.effort, self.plan = effort, plan
        self.dimensions = len(continuous_among(symbols, priors))
        self.values = dict(fixed)
        self.axes: dict[sp.Symbol, list[_Stretch]] = {}
        self.log_masses = np.zeros((1,) * (len(symbols) + 1))
        for symbol in symbols:
            self._add_axis(symbol)
        if symbols and abs(log_sum(self.log_masses)) > _MISSING_MASS:
            raise Unchecked("the audit's grid over its hyperparameters misses some of their prior")

    def typical_values(self, most: int) -> Iterator[Values]:
        """The fixed values with one for each hyperparameter, for at most so many choices among their priors' terms."""
        for stretches in islice(product(*self.axes.values()), most):
            typical = (np.float64(stretch.typical) for stretch in stretches)
            yield {**self.fixed, **dict(zip(self.axes, typical, strict=True))}

    def is_on_line(self, symbol: sp.Symbol) -> bool:
        """Whether a term of its prior ranges over the whole line."""
        return any(stretch.span and not any(stretch.span.bounded) for stretch in self.axes[symbol])

    def tabulating(self, symbol: sp.Symbol, data_peaks: Sequence[Peak] = ()) -> "HyperparameterGrid":
        """A grid from which the `marginal` of a hyperparameter can be had: this one, if it will do."""
        if not data_peaks and all(stretch.span is None or stretch.edges is not None for stretch in self.axes[symbol]):
            return self
        plan = replace(self.plan, tabulated=symbol, data_peaks=data_peaks)
        return HyperparameterGrid(self.symbols, self.priors, self.fixed, self.effort, plan)

    def marginal(self, symbol: sp.Symbol, log_masses: Array) -> Iterator[tuple[float, Part]]:
        """One hyperparameter's distribution, in parts with their log weights, from log masses on the grid."""
        axis, stretches = self.symbols.index(symbol), self.axes[symbol]
        others = tuple(other for other in range(log_masses.ndim) if other != axis)
        for stretch, logs in zip(stretches, np.split(log_masses, self.joins(symbol), axis), strict=True):
            if stretch.span:
                yield float(log_sum(logs)), TabulatedDensity(stretch.span, stretch.edges, log_sum(logs, others))
            else:
                yield from point_masses(stretch.values, logs)

    def joins(self, symbol: sp.Symbol) -> Array:
        """The places along a hyperparameter's axis at which a further term of its prior starts."""
        axis = self.symbols.index(symbol)
        return np.cumsum([stretch.log_masses.shape[axis] for stretch in self.axes[symbol]])[:-1]

    def _along_next_axis(self, values: Array) -> Array:
        return values.reshape([-1 if axis == len(self.axes) else 1 for axis in range(self.log_masses.ndim)])

    def _add_axis(self, symbol: sp.Symbol) -> None:
        axis, typical = len(self.axes), next(self.typical_values(1))
        stretches, logs = [], []
        for term in self.priors[symbol]:
            if term.density:
                stretch = self._continuous(symbol, term.density, typical)
            else:
                zero = self._along_next_axis(np.zeros(1))
                value = zero + value_of(term.distribution, self.values)
                stretch = _Stretch(value, zero, float(value_of(term.distribution, typical)))
            stretches.append(stretch)
            logs.append(cleaned(stretch.log_masses + term.log_weight(self.values)))
        log_masses = _joined(logs, axis)
        if np.prod(np.broadcast_shapes(self.log_masses.shape, log_masses.shape)) > MAX_NODES:
            raise Unchecked("its hyperparameters take more nodes than the audit's grid can hold")
        self.axes[symbol] = stretches
        self.values[symbol] = _joined([stretch.values for stretch in stretches], axis)
        self.log_masses = self.log_masses + log_masses

    def _depth(self, symbol: sp.Symbol) -> float:
        """How far below its peak the log of a prior is followed. Moments and conflict need more than a probability."""
        if self.dimensions + self.plan.inner_integrals == 1:
            return self.plan.deeper + self.effort(200, 300)
        if symbol == self.plan.tabulated:
            return self.plan.deeper + self.effort(50, 65)
        return self.plan.deeper + self.effort(20, 24)

    def _with_mass(self, symbol: sp.Symbol, prior: GivenDensity, span: Span, peak: Peak, distances: Array) -> Array:
        """Those of the distances from the peak, in widths, that lie within the depth to which a prior is followed."""
        logs = prior.log_density_in(span, around(peak, distances)) + np.log(peak[1]) + self.log_masses
        heights = log_sum(cleaned(logs), tuple(range(logs.ndim - 1)))
        return distances[
            with_neighbours(heights + np.log(np.gradient(distances)) > heights.max() - self._depth(symbol))
        ]

    def _panel_edges(self, symbol: sp.Symbol, prior: GivenDensity, span: Span, peak: Peak, length: float) -> Array:
        """In widths from the peak. They are even in asinh of that, so they reach wherever conflict leads."""
        t = length * np.arange(1, 60)
        t = t * np.maximum(1, t / 4)
        rungs = both_ways(np.sinh(t[t < self.effort(17, 20)]))
        edges = self._with_mass(symbol, prior, span, peak, rungs)
        centre, width = peak
        if np.ndim(centre + width):
            return edges
        others = prior.peaks_in(span)[1:]
        if not any(span.bounded):
            others += [other for other in self.plan.data_peaks if other[1] < width / 2]
        for other_centre, other_width in others:
            near = rungs[np.abs(rungs) * other_width < 2 * width + 8 * other_width]
            edges = np.union1d(edges, (around((other_centre, other_width), near) - centre) / width)
        return edges

    def _trapezoid(self, symbol: sp.Symbol, prior: GivenDensity, peak: Peak) -> tuple[Array, Array]:
        """Nodes and weights, in widths from the peak."""
        # Conflict draws a hyperparameter to where the steps are longer, and narrows its posterior.
        step = self.effort(*_TRAPEZOID_STEPS[min(self.dimensions, 3)]) / (1 + min(self.plan.deeper, 64) / 64)
        distances = _EVEN_WIDTHS * both_ways(np.sinh(np.arange(step, 60, step) / _EVEN_WIDTHS))
        distances = self._with_mass(symbol, prior, prior.span, peak, distances)
        return distances, step * np.hypot(1, distances / _EVEN_WIDTHS)

    def _continuous(self, symbol: sp.Symbol, density: ConditionalDensity, typical_values: Values) -> _Stretch:
        prior, typical = density.given(self.values), density.given(typical_values)
        span, peak = prior.span, prior.peaks[0]
        is_tabulated = symbol == self.plan.tabulated
        if is_tabulated:
            span = span.envelope
            peak = typical.peaks_in(span)[0]
        dimensions = self.dimensions + self.plan.inner_integrals
        is_rough = density.has_corner or len(prior.peaks) > 1 or prior.location is None
        is_cheap = dimensions < 3 and not self.plan.inner_integrals and self.plan.tabulated is None
        edges = None
        if is_tabulated or is_rough or is_cheap:
            length, order = self.effort(*_PANELS[min(dimensions, 3)])
            distances = self._panel_edges(symbol, prior, span, peak, length)
            if span.is_fixed and not np.ndim(peak[0] + peak[1]):
                edges = around(peak, distances)
            distances, weights = nodes_of(distances, order)
        else:
            distances, weights = self._trapezoid(symbol, prior, peak)
        u = around(peak, self._along_next_axis(distances))
        log_masses = prior.log_density_in(span, u) + np.log(peak[1] * self._along_next_axis(weights))
        return _Stretch(span.safe_values(u), log_masses, float(typical.span.at(typical.peaks[0][0]).x), span, edges)


def _joined(parts: Sequence[Array], axis: int) -> Array:
    """Arrays end to end along one axis, after the earlier axes are broadcast."""
    earlier = np.broadcast_shapes(*(part.shape[:axis] for part in parts))
    return np.concatenate([np.broadcast_to(part, earlier + part.shape[axis:]) for part in parts], axis)
