"""A density that is cut to bounds, and divided by its integral there."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import Values, medians_of, shape_of, span_of, value_of
from borrowspec.audit.direct.integration.panels import INTEGRAL_COST, is_resolved, log_integrals
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span
from borrowspec.audit.direct.integration.tables import TabulatedDensity
from borrowspec.audit.direct.integration.tabulation import tabulate
from borrowspec.audit.direct.model.priors.densities import ConditionalDensity, GivenDensity, symbols_of

CHUNK = 200_000
"""How many evaluations are done in one array."""
_KEPT_INTEGRALS = 200


def in_chunks(values: Values, cost: int) -> list[Values]:
    """The values at every node of a grid as columns, in chunks of rows. Each row takes `cost` evaluations."""
    shape = shape_of(values)
    varying = {symbol: value for symbol, value in values.items() if np.ndim(value)}
    columns = {symbol: np.broadcast_to(value, shape).reshape(-1, 1) for symbol, value in varying.items()}
    rows = max(1, CHUNK // cost)
    chunks: list[Values] = []
    for start in range(0, int(np.prod(shape)), rows):
        chunks.append({**values, **{symbol: column[start : start + rows] for symbol, column in columns.items()}})
    return chunks


class CutDensity(GivenDensity):
    """A density within bounds, not yet normalised. It is measured from its height at the point nearest to its peak.

    A hyperparameter can make it so narrow that a bound lies a million sds from the peak. All its mass is then next to
    that bound, and rounding swamps its logs. So those are scaled down until the stretch is one that floats resolve.
    """

    def __init__(self, truncation: "Truncation", values: Values) -> None:
        self.whole = truncation.whole.given(values)
        self.span = self.whole.span.within(span_of(truncation.bounds, values))
        self._varies = any(np.ndim(values[symbol]) for symbol in truncation.symbols if symbol in values)
        self._deepest = truncation.effort(1e7, 1e8)

    @cached_property
    def peaks(self) -> Sequence[Peak]:
        return self.whole.peaks_in(self.span)

    @property
    def location(self) -> tuple[Span, Peak] | None:
        return self.whole.location

    @cached_property
    def log_height(self) -> Array:
        if not self._varies or self.location is None:
            return 0.0
        span, (centre, _) = self.location
        nearest = np.clip(span.at(centre).x, self.span.lower, self.span.upper)
        return np.nan_to_num(self.whole.log_density(Points(nearest)), posinf=0, neginf=0)

    @cached_property
    def _scaling(self) -> Array:
        return self._deepest / np.maximum(-self.log_height, self._deepest)

    def log_density(self, points: Points) -> Array:
        return self.span.restricted(points, (self.whole.log_density(points) - self.log_height) * self._scaling)

    def remote_log_density(self, points: Points) -> Array:
        return self.span.restricted(points, self.whole.remote_log_density(points))


class NormalisedDensity(CutDensity):
    """The cut density, with mass one."""

    def __init__(self, truncation: "Truncation", values: Values) -> None:
        super().__init__(truncation, values)
        self._truncation, self._values = truncation, values

    @cached_property
    def _log_integral(self) -> Array:
        return self._truncation.log_integral(self._values)

    def log_density(self, points: Points) -> Array:
        return super().log_density(points) - self._log_integral


class Truncation:
    """Cuts the density `whole` to bounds."""

    def __init__(self, whole: ConditionalDensity, bounds: tuple[sp.Expr, sp.Expr], effort: Effort) -> None:
        self.whole, self.bounds, self.effort = whole, bounds, effort
        self.symbols = whole.symbols | symbols_of(*bounds)
        self._log_integrals: dict[object, Array] = {}

    @property
    def density(self) -> ConditionalDensity:
        whole = self.whole
        given = partial(NormalisedDensity, self)
        return ConditionalDensity(
            given, self.symbols, whole.cost, whole.holds_integral, whole.has_corner, truncation=self
        )

    def log_mass(self, values: Values) -> Array:
        """The log of the mass that the whole density has within the bounds."""
        return self.log_integral(values) + CutDensity(self, values).log_height

    def log_integral(self, values: Values) -> Array:
        """The log of the integral of the `CutDensity`."""
        values = {symbol: value_of(symbol, values) for symbol in self.symbols}
        key = tuple((np.shape(value), value.tobytes()) for value in values.values())
        if key not in self._log_integrals:
            if len(self._log_integrals) > _KEPT_INTEGRALS:
                self._log_integrals.clear()
            if any(map(np.ndim, values.values())):
                self._log_integrals[key] = self._on_grid(values)
            else:
                table = self._table(values)
                self._log_integrals[key] = table.log_mass if table else -np.inf
        return self._log_integrals[key]

    def _table(self, values: Values) -> TabulatedDensity | None:
        """None if the bounds leave nothing."""
        cut = CutDensity(self, values)
        if cut.span.lower >= cut.span.upper:
            return None
        return tabulate(cut.log_density, cut.span, cut.peaks, self.effort)

    def _on_grid(self, values: Values) -> Array:
        edges = np.zeros(0)
        if CutDensity(self, values).location is None and (typical := self._table(medians_of(values))):
            # A formula may have corners and several peaks, which the table for typical values has found.
            edges = typical.edges
        cost = self.whole.cost * (INTEGRAL_COST + 10 * len(edges))
        logs = []
        for chunk in in_chunks(values, cost):
            self.effort.spend(CHUNK)
            cut = CutDensity(self, chunk)
            # This gives every integrand the shape of the chunk, even one that is the same in every row.
            rows = np.zeros(shape_of(chunk))
            peaks = [(rows + centre, width) for centre, width in cut.peaks]
            found = log_integrals(partial(cut.log_density_in, cut.span), cut.span, peaks, self.effort, edges)
            logs.append(_unless_unresolved(cut, found))
        return np.concatenate(logs).reshape(shape_of(values))


def _unless_unresolved(cut: CutDensity, log_integral: Array) -> Array:
    """A peak within the bounds that is too narrow for floats has all of the mass."""
    if cut.location is None:
        return log_integral
    span, peak = cut.location
    centre = span.at(peak[0]).x
    is_inside = (centre >= cut.span.lower) & (centre <= cut.span.upper)
    return np.where(is_inside & ~is_resolved(peak), -cut.log_height, log_integral)
