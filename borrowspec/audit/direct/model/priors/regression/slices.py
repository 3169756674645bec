"""A quantity's posterior as a sum of slices, one for each node of the between-study sds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import log_sum
from borrowspec.audit.direct.integration.panels import nodes_of, place_in_panels, sum_series
from borrowspec.audit.direct.integration.spans import Array

EDGES = np.array([-20, -7, -2.5, 2.5, 7, 20])
"""Of a slice's panels, in widths from its centre. Beyond them it has no mass."""
_AT_ONCE = 200_000
_NEGLIGIBLE = 30
"""A slice is left out at a point where its log would lie this far below the highest, even with twice its variance."""


@dataclass(frozen=True)
class Slices:
    """Each has a density of the distance from its centre in widths, whose log is its height plus its series."""

    centres: Array
    widths: Array
    heights: Array
    series: Array | None
    """By slice and panel. None stands for the parabola of a normal density."""

    @cached_property
    def _ceilings(self) -> Array:
        """Where the logs plunge a polynomial overshoots, which must not create mass. So no panel tops its peak."""
        assert self.series is not None
        return self.series[:, 2] @ np.polynomial.legendre.legvander(0.0, self.series.shape[2] - 1)[0] + 1

    def standard(self, which: Array, x: Array) -> Array:
        """The log density of some slices, `x` widths from their centres."""
        if self.series is None:
            return self.heights[which] - x**2 / 2
        panels, places = place_in_panels(EDGES, x)
        series = self.series.reshape(-1, self.series.shape[2])
        logs = sum_series(series, which * (len(EDGES) - 1) + panels, places)
        is_held = (np.abs(x) < EDGES[-1]) & (logs < self._ceilings[which]) & self._is_followed[which, panels]
        return np.where(is_held, self.heights[which] + logs, -np.inf)

    @cached_property
    def _is_followed(self) -> Array:
        """By slice and panel: false where the log falls so steeply that no polynomial follows it."""
        assert self.series is not None
        return np.abs(self.series[..., -1]) < 10

    @cached_property
    def log_masses(self) -> Array:
        if self.series is None:
            return self.heights + np.log(2 * np.pi) / 2
        x, weights = nodes_of(EDGES, max(14, self.series.shape[2]))
        return log_sum(self.standard(np.arange(len(self.centres))[:, None], x) + np.log(weights), 1)

    def at_shares(self, sizes: Array, shares: Array) -> Array:
        """The slices at which the mass reaches these shares, when they are taken in the order of their `sizes`."""
        rising = np.argsort(sizes)
        return rising[np.searchsorted(np.cumsum(np.exp(self.log_masses - log_sum(self.log_masses))[rising]), shares)]

    def log_density(self, z: Array, effort: Effort, spreads: Array = 0.0) -> Array:
        """Of the quantity plus a normal effect, whose sd in each slice is given by `spreads`."""
        parts = np.array_split(np.ravel(z), 1 + np.size(z) * len(self.centres) // _AT_ONCE)
        return np.concatenate([self._summed(part, effort, spreads) for part in parts]).reshape(np.shape(z))

    def _summed(self, z: Array, effort: Effort, spreads: Array) -> Array:
        sds = np.hypot(self.widths, spreads)
        scores = (z[:, None] - self.centres) / sds
        effort.spend(scores.size // 4)
        if self.series is None or not np.any(spreads):
            return log_sum(self.standard(np.arange(len(sds)), scores) - np.log(sds), 1)

        normal = self.log_masses - np.log(sds) - scores**2 / 2
        is_needed = normal > normal.max(1, keepdims=True) - _NEGLIGIBLE - scores**2 / 4
        which = np.nonzero(is_needed)[1]
        # A trapezoid rule around the place that the quantity would have, given the sum, if its slice were normal.
        own, added = (self.widths / sds)[which], (spreads / sds)[which]
        scores, logs = scores[is_needed], np.full(scores.shape, -np.inf)
        step = min(effort(0.75, 0.65), 7 / self.series.shape[2])
        # The terms are summed as shares of what a normal slice would give.
        total, expected = np.zeros(len(which)), normal[is_needed] + np.log(sds[which])
        effort.spend(int(14 / step) * len(which))
        for t in np.arange(-7 // step, 7 // step + 2) * step:
            offset = 3 * np.sinh(t / 3)
            at_node = self.standard(which, own * scores + added * offset) - (added * scores - own * offset) ** 2 / 2
            total += step * np.cosh(t / 3) * np.exp(at_node - expected)
        logs[is_needed] = normal[is_needed] + np.log(total / np.sqrt(2 * np.pi))
        return log_sum(logs, 1)
