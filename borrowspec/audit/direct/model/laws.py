"""The continuous distributions that a prior is made of, given values of its symbols."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import sympy as sp
from scipy.interpolate import make_interp_spline

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Array, Values, deeper, log_size_of, log_sum, value_of
from borrowspec.audit.direct.integration.ranges import LINE, Bump, Points, Range
from borrowspec.audit.direct.integration.tables import nodes_between, nodes_of, tabulate
from borrowspec.audit.direct.model.densities import (
    NORMAL_SPANS,
    SHAPES,
    Shape,
    from_working_scale,
    log_normal,
    normal_on,
    sd_of,
)
from borrowspec.audit.direct.model.peaks import peaks_of
from borrowspec.audit.direct.model.truncation import CutNormal
from borrowspec.expressions.symbols import X
from borrowspec.spec.tree import Bounds, Distribution, Link

_AROUND_PRODUCT = np.array([-12, -6, -2.7, 0, 2.7, 6, 12])
_AROUND_KERNEL = np.array([-8, -3, 0, 3, 8])
_AROUND_FUNCTION = np.array([-30, -9, -3, 0, 3, 9, 30])
LINK_COST = 150


@dataclass(frozen=True)
class Law:
    shape: Callable[[Values], Shape]
    cost: int = 1
    """How many evaluations one value of the density takes."""
    normal_on: Range | None = None
    is_single: bool = True
    """Whether its density holds no integral."""
    is_smooth: bool = True
    """Whether its density surely has no corner."""
    remembered: dict[object, dict[tuple[float, ...], float]] = field(default_factory=dict, compare=False)
    """Its log density by point, with hyperparameters integrated out, for each set of values of its other symbols."""


def _crowded(lows: Array, highs: Array, centre: Array, width: Array, order: int) -> tuple[Array, Array]:
    """Nodes and weights on one more axis, even in the log of the distance from a centre, as heavy tails need."""
    shares, weights = nodes_of(np.array([0.0, 1.0]), order)
    growth = np.log((np.abs(highs - centre) + 3 * width) / (np.abs(lows - centre) + 3 * width))[..., None]
    growth = np.where(np.abs(growth) > 1e-9, growth, 1e-9)
    stretch, grown = (highs - lows)[..., None] / np.expm1(growth), np.expm1(growth * shares)
    return lows[..., None] + stretch * grown, stretch * growth * weights * (1 + grown)


def _around_peak(log_function: Callable[[Array], Array], far: Array) -> Array:
    """Edges that close in on the highest point between 0 and `far`, along the last axis."""
    centre, reach = far / 2, np.abs(far) / 2
    for _ in range(5):
        points = centre + reach * np.linspace(-1, 1, 13)
        logs = np.nan_to_num(log_function(points), nan=-np.inf)
        centre, reach = np.take_along_axis(points, logs.argmax(-1)[..., None], -1), reach / 6
    rungs = np.abs(far) * 0.35 ** np.arange(1, 8)
    return np.concatenate([centre - rungs, centre + rungs], -1)


def smoothed(
    log_function: Callable[[Array], Array],
    bump: Bump,
    at: Array,
    sd: Array,
    effort: Effort,
    span: Range = LINE,
    nearly_normal: bool = False,
    is_fixed: bool = True,
    seek: bool = False,
) -> Array:
    """The log of the integral of the function times a normal density of this sd about `at`, over `span`.

    Unless the function `is_fixed`, it varies along the axes of the result, and takes the nodes on one more.
    With `seek`, the peak of the integrand is searched for, and not only taken from the function's bump.
    """
    offset, width, sd, at = (part[..., None] for part in np.broadcast_arrays(bump[0] - at, bump[1], sd, at))
    share, order = 1 / (1 + (width / sd) ** 2), effort(7, 9)
    edges = share * offset + np.sqrt(share) * width * _AROUND_PRODUCT * effort(0.9, 1.0)
    if seek:
        peak = _around_peak(lambda steps: log_function(at + steps) + log_normal(steps, sd), offset)
        edges = np.concatenate([edges, peak], -1)
    if not nearly_normal:
        edges = np.sort(np.concatenate([edges, sd * _AROUND_KERNEL, offset + width * _AROUND_FUNCTION], -1))
    if any(span.bounded):
        edges = np.clip(edges, np.asarray(span.lower)[..., None] - at, np.asarray(span.upper)[..., None] - at)

    def log_terms(lows: Array, highs: Array, offset: Array, width: Array, sd: Array, at: Array) -> Array:
        """Summed over the panels on the last axis."""
        steps, weights = (
            nodes_between(lows, highs, order) if nearly_normal else _crowded(lows, highs, offset, width, order)
        )
        steps, weights = (part.reshape(*lows.shape[:-1], lows.shape[-1] * order) for part in (steps, weights))
        effort.spend(2 * steps.size)
        logs = log_function(at + steps) + log_normal(steps, sd) + np.log(weights)
        return log_sum(np.where(logs < np.inf, logs, -np.inf), -1)

    panels = edges[..., :-1], edges[..., 1:], offset, width, sd, at
    if not (is_fixed and any(span.bounded)):
        return log_terms(*panels)
    # Bounds leave most panels empty, and a fixed function can be asked on the others alone.
    used, sums = panels[0] < panels[1], np.full(panels[0].shape, -np.inf)
    sums[used] = log_terms(*(part[used][:, None] for part in np.broadcast_arrays(*panels)))
    return log_sum(sums, -1)


def range_of(bounds: Bounds, values: Values) -> Range:
    return Range(*(value_of(end, values) for end in bounds))


def _typical(values: Values) -> Values:
    return {symbol: np.median(value) for symbol, value in values.items()}


def log_mass(law: Law, span: Callable[[Values], Range], values: Values, effort: Effort) -> Array:
    """Where the symbols vary, the panels are those for their medians, and a few around each peak."""
    typical = _typical(values)
    shape, own = law.shape(typical), span(typical)
    if own.lower >= own.upper:
        return -np.inf
    table = tabulate(shape.log_density, own, shape.bumps_in(own), effort)
    if not any(map(np.ndim, values.values())):
        return table.log_mass
    reach = np.ptp(table.edges) * effort(3.0, 2.5) ** np.arange(effort(6, 8))
    edges = np.unique(np.concatenate([table.edges, table.edges[0] - reach, table.edges[-1] + reach]))
    values = deeper(values)
    nodes, order = np.broadcast_shapes(*map(np.shape, values.values())), effort(12, 16)
    if np.prod(nodes) * len(edges) * order * law.cost > 1.5e7:
        raise Unchecked("normalising it takes more nested integrals than a plain grid can hold")
    shape, own = law.shape(values), span(values)
    centre, width = own.carried(shape.bump, shape.span)
    parts = edges + np.zeros(nodes), centre + width * _AROUND_FUNCTION + np.zeros(nodes)
    u, weights = nodes_of(np.sort(np.concatenate(parts, -1)), order)
    logs = shape.log_density(own.at(u)) + own.log_slope(u) + np.log(weights)
    total = log_sum(np.where(logs < np.inf, logs, -np.inf), -1)
    # A peak narrower than a float can resolve is dropped; should it matter, the prior's mass falls short of one.
    return np.where(shape.bump[1] > 1e-11 * np.abs(shape.bump[0]), total[..., None], np.inf)[..., 0]


class Normalised:
    """A law cut to bounds and scaled to mass one."""

    def __init__(self, whole: Law, bounds: Bounds, symbols: frozenset[sp.Symbol], effort: Effort) -> None:
        self.whole, self.bounds, self.effort = whole, bounds, effort
        self.symbols = symbols | sp.Tuple(*bounds).free_symbols
        self._known: dict[object, Array] = {}

    def span(self, values: Values) -> Range:
        return self.whole.shape(values).span.within(range_of(self.bounds, values))

    def log_mass(self, values: Values) -> Array:
        values = {symbol: value_of(symbol, values) for symbol in self.symbols}
        key = tuple((np.shape(value), np.asarray(value).tobytes()) for value in values.values())
        if self.whole.normal_on:
            return CutNormal(self.whole.normal_on, self.whole.shape(values).bump, self.span(values)).log_mass
        if key not in self._known:
            self._known[key] = log_mass(self.whole, self.span, values, self.effort)
        return self._known[key]

    def shape(self, values: Values) -> Shape:
        whole, span = self.whole.shape(values), self.span(values)

        def log_density(points: Points) -> Array:
            if self.whole.normal_on:
                return CutNormal(self.whole.normal_on, whole.bump, span).log_density(points)
            return span.restricted(points, whole.log_density(points) - self.log_mass(values))

        def remote(points: Points) -> Array:
            return span.restricted(points, whole.remote_log_density(points))

        highest, *others = whole.bumps_in(span)
        return Shape(span, highest, log_density, tuple(others), remote)

    @property
    def law(self) -> Law:
        return Law(self.shape, self.whole.cost, is_single=self.whole.is_single, is_smooth=False)


def declared(distribution: Distribution, effort: Effort) -> Law:
    family = distribution.family
    if family.key == "density":
        bounds = family.support.lower, family.support.upper
        return Normalised(_formula(family.density, bounds, effort), bounds, frozenset(family.parameters), effort).law
    if family.key not in SHAPES:
        raise Unchecked(f"the audit has no density of its own for '{family.key}'")

    def shape(values: Values) -> Shape:
        given = {
            key: value_of(own, values) for key, own in zip(distribution.form.keys, distribution.given, strict=True)
        }
        member = SHAPES[family.key](given)
        return replace(member, log_density=lambda points: member.span.restricted(points, member.log_density(points)))

    return Law(shape, normal_on=NORMAL_SPANS.get(family.key), is_smooth=family.key != "laplace")


def _formula(formula: sp.Expr, bounds: Bounds, effort: Effort) -> Law:
    symbols = sorted(sp.Tuple(formula, *bounds).free_symbols - {X}, key=str)

    def unplaced(values: Values) -> Shape:
        return Shape(range_of(bounds, values), (0.0, 1.0), lambda p: log_size_of(formula, {**values, X: p.x}))

    @cache
    def peaks(*typical: float) -> list[Bump]:
        values = dict(zip(symbols, typical, strict=True))
        return peaks_of(formula, values, range_of(bounds, values), effort)

    def shape(values: Values) -> Shape:
        highest, *others = peaks(*(np.median(value_of(symbol, values)) for symbol in symbols))
        return replace(unplaced(values), bump=highest, others=tuple(others))

    return Law(shape)


def around(value: sp.Expr, link: Link, scale: Range) -> Law:
    """A link whose historical effect is known."""

    def shape(values: Values) -> Shape:
        return normal_on(scale, scale.coordinate(Points(value_of(value, values))), _drift(link, values))

    return Law(shape, normal_on=scale)


def onto(law: Law, scale: Range) -> Law:
    """From the law of a value on the working scale, that of the parameter."""

    def shape(values: Values) -> Shape:
        working = law.shape(values)
        whole = from_working_scale(
            lambda z: working.log_density(Points(z)), LINE.carried(working.bump, working.span), scale
        )
        if not any(working.span.bounded):
            return whole
        span = Range(*(scale.at(np.asarray(end, float)).x for end in (working.span.lower, working.span.upper)))
        return replace(whole, span=span, bump=span.carried(whole.bump, scale))

    return Law(shape, normal_on=scale if law.normal_on == LINE else None)


def far_and_wide(bump: Bump, effort: Effort) -> Array:
    """Knots for a spline: close together at the centre, and out to a million widths."""
    return bump[0] + bump[1] * np.sinh(1.5 * np.sinh(np.linspace(-1, 1, effort(191, 271)) * effort(3.0, 3.2)))


def _remembered(log_density: Callable[[Array], Array], knots: Array) -> Callable[[Array], Array]:
    """A costly log density at every node of a grid, by a spline along the last axis."""

    @cache
    def fitted() -> tuple[Array, Array]:
        logs = np.concatenate([log_density(part) for part in np.array_split(knots, len(knots) // 4)], -1)
        spline = make_interp_spline(knots, np.arcsinh(np.fmax(logs, -1e7) / 100), 5, axis=-1)
        # Where a normal's tail gives way to a heavier one the spline overshoots, which must not create mass.
        return spline, np.fmax(logs[..., :-1], logs[..., 1:]) + 1

    def read(z: Array) -> Array:
        spline, ceilings = fitted()
        logs = np.nan_to_num(100 * np.sinh(spline(z, extrapolate=False)), nan=-np.inf)
        return np.minimum(logs, ceilings[..., np.clip(np.searchsorted(knots, z) - 1, 0, len(knots) - 2)])

    return read


def _drift(link: Link, values: Values) -> Array:
    return sd_of({link.spread: value_of(link.value, values)})


def linked(historical: Law, link: Link, scale: Range, varying: tuple[bool, bool], effort: Effort) -> Law:
    """The historical effect is integrated out numerically, unless it is normal and there is a grid over it already.

    `varying` says whether the historical effect's prior, and whether the link, has a hyperparameter.
    """
    adds = any(varying) and historical.normal_on == scale

    def shape(values: Values) -> Shape:
        history, sd = historical.shape(values), _drift(link, values)
        if history.others:
            raise Unchecked("the audit's grid for a link follows only one peak of a formula")
        bump = scale.carried(history.bump, history.span)
        normal = normal_on(scale, bump[0], np.hypot(bump[1], sd))
        span = Range(scale.coordinate(Points(history.span.lower)), scale.coordinate(Points(history.span.upper)))

        def convolved(z: Array) -> Array:
            inner = historical.shape(deeper(values))

            def on_working_scale(h: Array) -> Array:
                return inner.log_density(scale.at(h)) + scale.log_slope(h)

            return smoothed(on_working_scale, bump, z, sd, effort, span, is_fixed=not varying[0], seek=not any(varying))

        def remote(points: Points) -> Array:
            # The tail of a sum is that of its heavier term.
            return np.logaddexp(normal.log_density(points), history.remote_log_density(points))

        if adds:
            return normal
        by_spline = np.ndim(sd) and not varying[0] and not any(span.bounded)
        log_density = _remembered(convolved, far_and_wide(bump, effort)) if by_spline else convolved
        return replace(from_working_scale(log_density, normal.bump, scale), remote=remote)

    return Law(shape, 1 if adds else historical.cost * LINK_COST, scale if adds else None, is_single=False)
