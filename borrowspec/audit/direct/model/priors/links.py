"""A link: the parameter is normal, on the working scale, around a historical effect that is integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import sympy as sp
from scipy.interpolate import make_interp_spline

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import Values, cleaned, log_sum, value_of, with_new_axis
from borrowspec.audit.direct.integration.panels import around, merged, nodes_of
from borrowspec.audit.direct.integration.solvers import highest_peak
from borrowspec.audit.direct.integration.spans import LINE, Array, Peak, Points, Span
from borrowspec.audit.direct.model.priors.convolution import (
    NO_SPREAD,
    convolved,
    convolved_normal,
    far_and_wide,
    log_normal,
)
from borrowspec.audit.direct.model.priors.densities import (
    ConditionalDensity,
    GivenDensity,
    InterpolatedDensity,
    member_density,
    span_of_scale,
    symbols_of,
)
from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.scales import Scale
from borrowspec.graph.nodes import Member

_COST, _NORMAL_COST = 150, 2
"""How many values of the historical density one value of the link's takes: in general, and if that is normal."""
_KEPT_SPLINES = 4


@dataclass(frozen=True, eq=False)
class NormalLink:
    """A link with this variance around the `historical` density."""

    historical: ConditionalDensity
    variance: sp.Expr
    scale: Scale
    effort: Effort
    splines: dict[object, tuple[Array, Array, Array]] = field(default_factory=dict, init=False)
    """By the values of its symbols. The parameter's posterior and the hyperparameter's ask for the same ones."""

    @property
    def is_around_normal(self) -> bool:
        return self.historical.normal_on == self.scale

    @property
    def drift(self) -> ConditionalDensity:
        """The density of the parameter less the historical effect, on the working scale."""
        return member_density(Member(NORMAL, (sp.S.Zero, self.variance)), self.effort)

    @property
    def density(self) -> ConditionalDensity:
        kind = _AroundNormal if self.is_around_normal else _AroundAny
        cost = _NORMAL_COST if self.is_around_normal else _COST * self.historical.cost
        symbols = self.historical.symbols | symbols_of(self.variance)
        return ConditionalDensity(partial(kind, self), symbols, cost, holds_integral=True, link=self)


class _BehindLink(GivenDensity):
    """The density of the parameter behind a link, at given values of the symbols."""

    def __init__(self, link: NormalLink, values: Values) -> None:
        self.link, self.values, self.effort = link, values, link.effort
        self.span = span_of_scale(link.scale)
        self.historical = link.historical.given(values)
        self.sd = np.sqrt(value_of(link.variance, values))

    @cached_property
    def historical_peaks(self) -> list[Peak]:
        return self.historical.peaks_in(self.span)

    @cached_property
    def peaks(self) -> Sequence[Peak]:
        return [(centre, np.hypot(width, self.sd)) for centre, width in self.historical_peaks]

    @property
    def location(self) -> tuple[Span, Peak] | None:
        return super().location if self.historical.location else None


class _AroundNormal(_BehindLink):
    def log_density(self, points: Points) -> Array:
        z = self.span.coordinate(points)
        mean, sd = self.historical_peaks[0]
        logs = convolved_normal(partial(log_normal, sd=sd), (0.0, sd), z - mean, self.sd, self.effort(1, 2))
        return logs - self.span.log_slope(z)


class _AroundAny(_BehindLink):
    @cached_property
    def _reach(self) -> Span:
        """The historical effect's range, on the working scale."""
        ends = self.historical.span.lower, self.historical.span.upper
        return Span(*(self.span.coordinate(Points(end)) for end in ends))

    @cached_property
    def _history_is_fixed(self) -> bool:
        return not any(np.ndim(self.values.get(symbol, 0)) for symbol in self.link.historical.symbols)

    def _on_working_scale(self, z: Array, sd: Array) -> Array:
        is_fixed = self._history_is_fixed
        historical = self.historical if is_fixed else self.link.historical.given(with_new_axis(self.values))
        log_function = partial(historical.log_density_in, self.span)
        seek = is_fixed and not np.ndim(sd)
        return convolved(log_function, self.historical_peaks, z, sd, self.effort, self._reach, is_fixed, seek)

    def _new_spline(self) -> tuple[Array, Array, Array]:
        """The knots, a spline through the log density there for each sd, and a ceiling between each two knots."""
        knots = far_and_wide(self.historical_peaks[0], self.effort)
        # Towards the ends of its prior, many nodes of the sd differ too little to matter.
        rounded = np.round(np.log(np.maximum(self.sd, NO_SPREAD * self.historical_peaks[0][1])), 10)
        log_sds, which = np.unique(rounded.ravel(), return_inverse=True)
        parts = [self._on_working_scale(z, np.exp(log_sds)[:, None]) for z in np.array_split(knots, len(knots) // 2)]
        logs = np.concatenate(parts, -1)[which.reshape(rounded.shape[:-1])]
        spline = make_interp_spline(knots, np.arcsinh(np.fmax(logs, -1e7) / 100), 5, axis=-1)
        # Where a normal's tail gives way to a heavier one the spline overshoots, which must not create mass.
        return knots, spline, np.fmax(logs[..., :-1], logs[..., 1:]) + 1

    @cached_property
    def _spline(self) -> tuple[Array, Array, Array]:
        kept, history = (
            self.link.splines,
            (float(value_of(symbol, self.values)) for symbol in self.link.historical.symbols),
        )
        key = self.sd.shape, self.sd.tobytes(), *history
        if key not in kept:
            if len(kept) > _KEPT_SPLINES:
                kept.clear()
            kept[key] = self._new_spline()
        return kept[key]

    def _from_spline(self, z: Array) -> Array:
        """Beyond the knots, a million widths away, the heavier of the two terms is all that is left."""
        knots, spline, ceilings = self._spline
        logs = np.nan_to_num(100 * np.sinh(spline(z, extrapolate=False)), nan=-np.inf)
        logs = np.minimum(logs, ceilings[..., np.clip(np.searchsorted(knots, z) - 1, 0, len(knots) - 2)])
        beyond = (z < knots[0]) | (z > knots[-1])
        logs[..., beyond] = self.remote_log_density(self.span.at(z[beyond])) + self.span.log_slope(z[beyond])
        return logs

    def log_density(self, points: Points) -> Array:
        z = self.span.coordinate(points)
        is_on_grid = np.shape(self.sd)[-1:] == (1,) and np.ndim(z) == 1
        is_gentle = self._history_is_fixed and len(self.peaks) == 1 and not any(self._reach.bounded)
        logs = self._from_spline(z) if is_on_grid and is_gentle else self._on_working_scale(z, self.sd)
        return logs - self.span.log_slope(z)

    def remote_log_density(self, points: Points) -> Array:
        """The tail of a sum is that of its heavier term."""
        z = self.span.coordinate(points)
        centre, width = self.peaks[0]
        normal = log_normal(z - centre, width) - self.span.log_slope(z)
        return np.logaddexp(normal, self.historical.remote_log_density(points))


def log_density_of_sum(
    historical: InterpolatedDensity, drift: InterpolatedDensity, scale: Span, effort: Effort, points: Points
) -> Array:
    """The log density behind a link, from those of its two terms with their hyperparameters integrated out."""
    z = scale.coordinate(points)[:, None]

    def log_integrand(steps: Array) -> Array:
        return cleaned(historical.log_density_in(scale, z + steps) + drift.log_density_in(LINE, steps))

    breaks = scale.coordinate(historical.table.breaks)
    edges = merged(breaks[np.isfinite(breaks)] - z, drift.table.edges)
    # Under conflict the integrand peaks in the tails of both terms, where their panels are long.
    edges = merged(edges, around(highest_peak(log_integrand, edges, rounds=3)))
    steps, weights = nodes_of(edges, effort(7, 9))
    effort.spend(10 * steps.size)
    return log_sum(log_integrand(steps) + np.log(weights), -1) - scale.log_slope(z[:, 0])
