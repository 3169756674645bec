"""Integrates out a hyperparameter that moves a narrow peak, a corner or an end of the parameter's density.

On fixed nodes the sum over such a hyperparameter is a comb or a staircase. Here its nodes follow the parameter: for
each value x, they crowd where the hyperparameter brings the peak to x, and are cut where it brings a corner or an end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import Values, cleaned, medians_of, shape_of, value_of, with_new_axis
from borrowspec.audit.direct.integration.panels import (
    AROUND_ANCHOR,
    INTEGRAL_COST,
    around,
    both_ways,
    legendre_series,
    log_integrals_on,
    merged,
    nodes_of,
    read_series,
)
from borrowspec.audit.direct.integration.solvers import ArrayFunction, highest_peak, sign_changes
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span
from borrowspec.audit.direct.model.hyperparameters.grids import HyperparameterGrid
from borrowspec.audit.direct.model.priors.densities import ConditionalDensity, GivenDensity, member_density, symbols_of
from borrowspec.audit.direct.model.priors.links import NormalLink
from borrowspec.audit.direct.model.priors.terms import PriorTerm, continuous_among, symbols_of_terms
from borrowspec.audit.direct.model.priors.truncation import CutDensity
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.nodes import Member

_AROUND_PRIOR = both_ways(np.sinh([0.6, 1.2, 1.8, 2.4, 3.1, 4, 5.5, 8, 13]))
_AROUND_TOP = both_ways([2, 5, 10])
_TOWARDS_BOUND = both_ways(np.sinh(np.arange(0.6, 22, 1.1)))
"""Edges in widths: around the hyperprior's peak, the integrand's, and the place where a peak meets a bound."""
_HALVINGS, _CHORDS = 13, 4
_REACH_ON_LINE, _REACH_IN_LOGS = 1e10, 300
"""How far from the hyperprior's peak a place is looked for: in widths, or in the coordinate of a span with an end."""
_ROW_LENGTH = 64
"""More than the range of asinh of any coordinate that is in reach."""
_NEGLIGIBLE_RIPPLE = 3e-7


def _moved_ends(density: GivenDensity, axis: int) -> set[int]:
    """Which ends of the span, of 0 and 1, change along an axis of the grid."""
    ends = density.span.lower, density.span.upper
    return {side for side, end in enumerate(ends) if np.ndim(end) and np.any(np.ptp(end, axis) > 0)}


def _ripple(density: ConditionalDensity, jumps: Array) -> Array:
    """The relative error of a sum of copies of a density, whose peaks are so many widths apart.

    It is about the Fourier transform at that spacing: a Laplace's, a normal's, or else a Cauchy's.
    """
    uncut = density.truncation.whole if density.truncation else density
    frequencies = 2 * np.pi / jumps
    if uncut.has_corner:
        return 1 / (1 + frequencies**2)
    return np.exp(-(frequencies**2) / 2 if uncut.is_log_concave or uncut.link else -frequencies)


def _mean_ripple(density: ConditionalDensity, grid: HyperparameterGrid, axis: int) -> float:
    """The ripple that the nodes along one axis leave in the marginal density, averaged over the prior."""
    location = density.given(grid.values).location
    if location is None:
        return 0.0
    centres, widths, log_masses = np.broadcast_arrays(*location[1], grid.log_masses)
    jumps = np.abs(np.diff(centres, axis=axis)) / np.delete(widths, 0, axis)
    ripples = np.nan_to_num(_ripple(density, jumps)) * np.exp(np.delete(log_masses, 0, axis))
    # No rule joins the first node of a hyperprior's term to the last of the term before.
    ripple = float(np.delete(ripples, grid.joins(grid.symbols[axis]) - 1, axis).sum())
    # Conflict draws a location into its prior's tail, where the nodes on the whole line are far apart.
    return ripple * np.exp(min(grid.plan.deeper, 700)) if grid.is_on_line(grid.symbols[axis]) else ripple


def symbols_to_follow(term: PriorTerm, grid: HyperparameterGrid) -> list[sp.Symbol]:
    """The hyperparameters for which the grid's fixed nodes will not do, innermost first. Usually there are none."""
    density, priors = term.density, grid.priors
    assert density
    in_priors = frozenset().union(*(symbols_of_terms(priors[symbol]) for symbol in grid.symbols))
    candidates = [symbol for symbol in continuous_among(grid.symbols, priors) if symbol not in in_priors]
    given = density.given(grid.values)
    chosen: list[sp.Symbol] = []
    followed_ends: set[int] = set()
    for symbol in candidates:
        ends = _moved_ends(given, grid.symbols.index(symbol))
        # A normalising integral inside two of these would cost too much.
        if not ends <= followed_ends and not (chosen and density.truncation):
            chosen.append(symbol)
            followed_ends |= ends
    if chosen or not candidates:
        return chosen
    ripples = {symbol: _mean_ripple(density, grid, grid.symbols.index(symbol)) for symbol in candidates}
    rough = [symbol for symbol in candidates if ripples[symbol] > _NEGLIGIBLE_RIPPLE]
    cheap = [symbol for symbol in rough if _as_link(term, symbol, priors[symbol], grid.effort)]
    return [max(cheap or rough, key=ripples.__getitem__)] if rough else []


@dataclass(frozen=True)
class _ContinuousPart:
    """The integral of a term over one continuous part of a hyperprior, in that part's coordinate u.

    `values` have a last axis of length 1, along which the nodes go.
    """

    term: PriorTerm
    symbol: sp.Symbol
    prior: GivenDensity
    values: Values
    effort: Effort

    @property
    def _density(self) -> ConditionalDensity:
        assert self.term.density
        return self.term.density

    def _values_at(self, u: Array) -> Values:
        return {**self.values, self.symbol: self.prior.span.safe_values(u)}

    @cached_property
    def _reach(self) -> Array:
        """How far the searches go, in asinh of the distance from the prior's peak in widths."""
        width = np.asarray(self.prior.peaks[0][1])
        return np.arcsinh(_REACH_IN_LOGS / width if any(self.prior.span.bounded) else _REACH_ON_LINE)

    def _coordinate(self, t: Array) -> Array:
        return around(self.prior.peaks[0], np.sinh(t))

    def _at_ends(self, function: ArrayFunction) -> list[Array]:
        return [function(self._coordinate(side * self._reach + np.zeros(1))) for side in (-1, 1)]

    def _crossing(self, function: ArrayFunction, level: Array) -> Array:
        """Where a monotone function of the coordinate passes a level."""
        start = np.zeros(1) - self._reach
        t = sign_changes(lambda t: function(self._coordinate(t)) - level, start, -start, _HALVINGS, _CHORDS)
        return self._coordinate(t)

    def _distance(self, points: Points, u: Array) -> Array:
        """From each point to the peak of the parameter's density, in its widths."""
        location = self._density.given(self._values_at(u)).location
        if location is None:
            return np.zeros(np.shape(points.x))
        span, (centre, width) = location
        return np.clip(np.nan_to_num((centre - span.coordinate(points)) / width), -1e100, 1e100)

    def _anchor(self, points: Points) -> Peak:
        """Where the density at each point changes fastest with the hyperparameter, and over what width.

        That is where the peak meets the point, or else a width short of the nearest that it comes.
        """
        distance = partial(self._distance, points)
        at_ends = self._at_ends(distance)
        least, most = np.minimum(*at_ends), np.maximum(*at_ends)
        step = np.minimum(1 / (1 + np.abs(np.clip(0, least, most))), (most - least) / 2)
        u = self._crossing(distance, np.clip(0, least + step, most - step))
        centre, width = self.prior.peaks[0]
        widest = width + np.abs(u - centre)
        slope = np.abs(distance(u + 1e-6 * widest) - distance(u - 1e-6 * widest)) / (2e-6 * widest)
        has_anchor = step > 0
        return np.where(has_anchor, u, centre), np.where(has_anchor, np.fmin(step / slope, widest), width)

    def _cuts(self, points: Points) -> list[Array]:
        """Where the hyperparameter brings a corner or an end to each point."""

        def end(name: str, u: Array) -> Array:
            return getattr(self._density.given(self._values_at(u)).span, name)

        cuts = [self._crossing(partial(self._distance, points), 0)] if self._density.has_corner else []
        for function in (partial(end, "lower"), partial(end, "upper")):
            first, last = self._at_ends(function)
            if np.any(first != last):
                cuts.append(self._crossing(function, points.x))
        return cuts

    @cached_property
    def _prior_edges(self) -> Array:
        highest, *others = self.prior.peaks
        return merged(around(highest, _AROUND_PRIOR), *map(around, others))

    @cached_property
    def _log_scale_of_cut(self) -> ArrayFunction:
        """For a truncated term: the log of its weight over its normalising integral, as a function of the coordinate.

        An integral at every node would cost too much, so it is interpolated. The panels for each row of `values` are
        laid end to end, so that one look-up serves all rows.
        """
        truncation = self._density.truncation
        assert truncation
        span = self._density.given(medians_of(self._values_at(self.prior.peaks[0][0]))).span
        bounds = [Points(np.array([end])) for end in (span.lower, span.upper) if np.isfinite(end)]
        rows = np.zeros(np.broadcast_shapes((1,), shape_of(self.values)))
        edges = merged(rows + self._prior_edges, *(around(self._anchor(bound), _TOWARDS_BOUND) for bound in bounds))
        edges = np.clip(np.arcsinh(edges), 1 - _ROW_LENGTH / 2, _ROW_LENGTH / 2 - 1)
        order = self.effort(8, 10)
        values = self._values_at(np.sinh(nodes_of(edges, order)[0]))
        logs = self.term.log_weight(values) - truncation.log_integral(values)
        logs = np.nan_to_num(logs, nan=-1e3, posinf=-1e3, neginf=-1e3).reshape(rows.size, -1, order)
        # The panel that joins a row to the next is never read.
        series = legendre_series(np.pad(logs, ((0, 0), (0, 1), (0, 0))).reshape(-1, order))[:-1]
        offsets = _ROW_LENGTH * np.arange(rows.size).reshape(rows.shape)
        first, last = edges[..., :1] + 1e-9, edges[..., -1:] - 1e-9
        all_edges = (edges + offsets).ravel()
        return lambda u: read_series(all_edges, series, np.clip(np.arcsinh(u), first, last) + offsets)[1]

    def _log_integrand(self, points: Points, u: Array) -> Array:
        values, truncation = self._values_at(u), self._density.truncation
        if truncation:
            logs = CutDensity(truncation, values).log_density(points) + self._log_scale_of_cut(u)
        else:
            logs = self._density.given(values).log_density(points) + self.term.log_weight(values)
        return logs + self.prior.log_density_in(self.prior.span, u)

    def log_integral(self, points: Points) -> Array:
        """At points that have a last axis of length 1, which the result lacks."""
        integrand, anchor = partial(self._log_integrand, points), self._anchor(points)
        rows = np.zeros(np.broadcast_shapes(np.shape(points.x), shape_of(self.values)))
        edges = merged(rows + around(anchor, AROUND_ANCHOR), self._prior_edges, *self._cuts(points))
        # Under conflict the integrand peaks between the anchor and the prior, where the panels of both are long.
        edges = merged(edges, around(highest_peak(integrand, edges, rounds=2), _AROUND_TOP))
        return log_integrals_on(integrand, edges, anchor, self.effort(6, 8))[..., 0]


class _FollowedDensity(GivenDensity):
    """A term's weight times its density, with one hyperparameter integrated out and the others given."""

    def __init__(
        self, term: PriorTerm, symbol: sp.Symbol, prior: Sequence[PriorTerm], effort: Effort, values: Values
    ) -> None:
        self.term, self.symbol, self.prior, self.effort, self.values = term, symbol, prior, effort, values

    def _given(self, value: Array) -> GivenDensity:
        assert self.term.density
        return self.term.density.given({**self.values, self.symbol: value})

    @cached_property
    def _at_typical_value(self) -> GivenDensity:
        prior = next(part.density for part in self.prior if part.density).given(self.values)
        return self._given(prior.span.at(prior.peaks[0][0]).x)

    @property
    def span(self) -> Span:  # type: ignore[override]
        """It serves only to show an outer integral the end that this hyperparameter leaves in place."""
        return self._at_typical_value.span

    @property
    def peaks(self) -> Sequence[Peak]:
        return self._at_typical_value.peaks

    def _at_point_mass(self, value: Array, points: Points) -> Array:
        return self._given(value).log_density(points) + self.term.log_weight({**self.values, self.symbol: value})

    @cached_property
    def _parts(self) -> list[Callable[[Points], Array]]:
        """The log of the integral over each term of the hyperprior, without that term's weight."""
        values = with_new_axis(self.values)
        parts: list[Callable[[Points], Array]] = []
        for part in self.prior:
            if part.density:
                integral = _ContinuousPart(self.term, self.symbol, part.density.given(values), values, self.effort)
                parts.append(lambda points, integral=integral: integral.log_integral(points[..., None]))  # type: ignore[misc]
            else:
                parts.append(partial(self._at_point_mass, value_of(part.distribution, self.values)))
        return parts

    def log_density(self, points: Points) -> Array:
        pairs = zip(self.prior, self._parts, strict=True)
        logs = [cleaned(part.log_weight(self.values) + integral(points)) for part, integral in pairs]
        return np.logaddexp.reduce(np.broadcast_arrays(*logs))


def _as_link(term: PriorTerm, symbol: sp.Symbol, prior: Sequence[PriorTerm], effort: Effort) -> NormalLink | None:
    """A normal whose mean is normal has the form of a link, whose integral takes far fewer nodes."""
    density, of_mean = term.density, prior[0].density
    if not (density and density.member and density.normal_on and of_mean and of_mean.member):
        return None
    mean, variance = density.member.parameters
    is_only_shift = symbol not in term.weighed_by | symbols_of(variance, mean - symbol)
    if not (is_only_shift and len(prior) == 1 and of_mean.normal_on == IDENTITY):
        return None
    centre, spread = of_mean.member.parameters
    historical = member_density(Member(density.member.family, (mean - symbol + centre, spread)), effort)
    return NormalLink(historical, variance, density.normal_on, effort)


def followed(term: PriorTerm, symbol: sp.Symbol, prior: Sequence[PriorTerm], effort: Effort) -> PriorTerm:
    """The term with a hyperparameter integrated out. Its weight may have become part of its density."""
    assert term.density
    if link := _as_link(term, symbol, prior, effort):
        return replace(term, distribution=link.density)
    symbols = (term.symbols | symbols_of_terms(prior)) - {symbol}
    given = partial(_FollowedDensity, term, symbol, prior, effort)
    return PriorTerm(ConditionalDensity(given, symbols, INTEGRAL_COST * term.density.cost, holds_integral=True))
