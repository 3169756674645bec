"""The continuous densities of which a prior is made. Every one is built from the density that a family declares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import (
    PointFunction,
    Values,
    log_size_function,
    log_size_of,
    medians_of,
    span_of,
    split,
    value_of,
)
from borrowspec.audit.direct.integration.panels import legendre_series, read_series
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span
from borrowspec.audit.direct.integration.tables import PointMass, TabulatedDensity
from borrowspec.audit.direct.model.priors.peaks import peaks_of
from borrowspec.distributions.families import NORMAL_ON
from borrowspec.distributions.reference import REFERENCE
from borrowspec.expressions.scales import Scale
from borrowspec.graph.nodes import Member

if TYPE_CHECKING:
    from borrowspec.audit.direct.model.priors.links import NormalLink
    from borrowspec.audit.direct.model.priors.truncation import Truncation

Symbols = frozenset[sp.Symbol]
_LOG_FLOOR = 2000
"""How far below its highest value an interpolated log density is followed."""


def symbols_of(*expressions: sp.Expr) -> Symbols:
    return frozenset(sp.Tuple(*expressions).free_symbols)


def span_of_scale(scale: Scale) -> Span:
    """A parameter's range. Its coordinate is the working scale."""
    return span_of((scale.lower, scale.upper), {})


class GivenDensity(ABC):
    """A density at given values of its symbols. Where those are arrays, it is one density for each element."""

    span: Span
    raw_moment: Callable[[int], float] | None = None
    """The expectation of a power, if that needs a route of its own."""

    @property
    @abstractmethod
    def peaks(self) -> Sequence[Peak]:
        """In the coordinate of `span`, highest first."""

    @abstractmethod
    def log_density(self, points: Points) -> Array: ...

    def remote_log_density(self, points: Points) -> Array:
        """The log density up to a bounded error, at points that may be too remote for `log_density`."""
        return self.log_density(points)

    @property
    def is_proper(self) -> bool:
        return True

    @property
    def location(self) -> tuple[Span, Peak] | None:
        """Its peak before any truncation, with the span of its coordinate. None if finding it takes a search."""
        return self.span, self.peaks[0]

    def peaks_in(self, span: Span) -> list[Peak]:
        return [span.carried(peak, self.span) for peak in self.peaks]

    def log_density_in(self, span: Span, u: Array) -> Array:
        """The log density of the variable's coordinate in a span."""
        return span.log_density_of_coordinate(self.log_density, u)


GivenMixture = Sequence[tuple[float, GivenDensity | PointMass]]
"""A prior without hyperparameters, as parts with their log weights."""


@dataclass(frozen=True, eq=False)
class ConditionalDensity:
    """A density that depends on `symbols`: constants, hyperparameters and data."""

    given: Callable[[Values], GivenDensity]
    symbols: Symbols
    cost: int = 1
    """How many evaluations one value of the density takes."""
    holds_integral: bool = False
    has_corner: bool = False
    """Whether it may have one, inside its span."""
    member: Member | None = None
    truncation: "Truncation | None" = None
    link: "NormalLink | None" = None
    """The last step that made it, if that was to take a member of a family, to truncate, or to link."""
    remembered: dict[object, dict[tuple[float, ...], float]] = field(default_factory=dict, init=False)
    """Its log density by point, with hyperparameters integrated out, for each set of values of its other symbols."""

    @property
    def is_log_concave(self) -> bool:
        """Whether it is declared so, in the coordinate of its span."""
        return self.member is not None and self.member.family.log_concave

    @property
    def normal_on(self) -> Scale | None:
        """The working scale on which it is normal, if any."""
        is_normal = self.member is not None and self.member.family in NORMAL_ON.values()
        return self.member.family.support if self.member and is_normal else None

    @property
    def is_smooth(self) -> bool:
        """Whether it surely has no corner, and no edge but the ends of its span."""
        return not self.has_corner and self.truncation is None


class MemberDensity(GivenDensity):
    """A member of a family. At an improper limit, where its constant factor is zero, that factor is left out."""

    def __init__(self, member: Member, search: Callable[..., list[Peak]], values: Values) -> None:
        """`search` finds the peaks of a family that does not declare them, from the values of its parameters."""
        self.family, self._search = member.family, search
        pairs = zip(self.family.parameters, member.parameters, strict=True)
        self.parameters = {symbol: value_of(argument, values) for symbol, argument in pairs}
        self.span = span_of((self.family.support.lower, self.family.support.upper), self.parameters)

    @cached_property
    def _log_constant(self) -> Array:
        return log_size_of(split(self.family.density)[0], self.parameters)

    @cached_property
    def _log_factors(self) -> list[PointFunction]:
        return [log_size_function(factor, self.parameters) for factor in split(self.family.density)[1]]

    @cached_property
    def is_proper(self) -> bool:
        if self.family is REFERENCE:
            return False
        return bool(np.ndim(self._log_constant) or np.isfinite(self._log_constant))

    def log_density(self, points: Points) -> Array:
        logs = self._log_constant if self.is_proper else 0.0
        for log_factor in self._log_factors:
            logs = logs + log_factor(points)
        if not (self._log_factors and np.ndim(logs)):
            # A flat density still has a value at each point.
            logs = logs + np.zeros(np.shape(points.x))
        return self.span.restricted(points, logs)

    @cached_property
    def peaks(self) -> Sequence[Peak]:
        if self.family.centre is None or self.family.width is None:
            return self._search(*medians_of(self.parameters).values())
        centre = value_of(self.family.centre, self.parameters)
        width = value_of(self.family.width, self.parameters)
        if np.ndim(centre + width) == 0 and not np.isfinite(centre + width):
            # An improper prior has no peak, and the likelihood's will place the nodes.
            return [(0.0, 1.0)]
        return [(centre, width)]

    @property
    def location(self) -> tuple[Span, Peak] | None:
        return None if self.family.centre is None else super().location


def member_density(member: Member, effort: Effort) -> ConditionalDensity:
    """The density as its family declares it. That of a `density` formula has yet to be normalised."""
    family = member.family

    @cache
    def search(*parameters: float) -> list[Peak]:
        values = dict(zip(family.parameters, parameters, strict=True))
        return peaks_of(family.density, values, span_of((family.support.lower, family.support.upper), values), effort)

    return ConditionalDensity(
        partial(MemberDensity, member, search),
        symbols_of(*member.parameters),
        has_corner=not family.smooth,
        member=member,
    )


class InterpolatedDensity(GivenDensity):
    """A costly density, read from the polynomials through its logs in a table. Beyond the table it is zero."""

    def __init__(self, table: TabulatedDensity) -> None:
        self.table, self.span = table, table.span
        logs = table.log_masses - np.log(table.weights)
        logs = np.maximum(logs, logs.max() - _LOG_FLOOR).reshape(-1, table.order)
        self._series = legendre_series(logs)
        # Where the logs plunge the polynomial overshoots, which must not create mass.
        self._ceilings = logs.max(1) + 1

    @cached_property
    def peaks(self) -> Sequence[Peak]:
        lower, median, upper = np.interp([0.16, 0.5, 0.84], np.cumsum(self.table.masses), self.table.u)
        return [(median, (upper - lower) / 2)]

    def log_density(self, points: Points) -> Array:
        u, edges = self.span.coordinate(points), self.table.edges
        panel, logs = read_series(edges, self._series, u)
        logs = np.minimum(logs, self._ceilings[panel]) - self.span.log_slope(u)
        return np.where((u >= edges[0]) & (u <= edges[-1]), logs, -np.inf)
