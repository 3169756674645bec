"""Whether a moment exists, read from its integrand far beyond any grid.

A grid always gives a finite sum, so existence is a question of its own. Here the log of the integrand is followed to
1e130 widths and further, and the moment exists if that log is still falling at the end.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from borrowspec.audit.direct.integration.formulas import PointFunction, cleaned
from borrowspec.audit.direct.integration.panels import AROUND_ANCHOR, around, log_integrals_on
from borrowspec.audit.direct.integration.solvers import ArrayFunction, highest_peak
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span

_SIDES = (-1, 1)
_LOG_DISTANCES = np.array([3.0, 5.5, 8, 10.5, 13, 20, 40, 80, 160, 300])
"""On the whole line: the logs of the distances that are probed, in widths."""
_COORDINATES = np.array([8.0, 16, 30, 100, 300, 1e3, 1e4, 1e5])
"""Where a span has an end, its coordinate is a logarithm already."""
_LEVEL, _FALLING = 0.05, 0.5
"""Between the last two probes, a log that falls by less than the first is level, and by more than the second falls."""
_SUBDUED = 50
"""A log that falls by this much between them falls faster than any prior's tail could make up for."""
_ALL_FLOATS = np.arange(-690.0, 691)
"""The logs of positive floats."""


class Existence(IntEnum):
    """Of a moment. That of a mixture is the largest of its parts'."""

    FINITE = 0
    UNDECIDED = 1
    INFINITE = 2


def log_absolute(points: Points) -> Array:
    """log |x|, also where x has left the floats."""
    return points.log_size


def _last_fall(logs: Array) -> float:
    """From the last but one finite value to the last. Infinite if there are no two because the function vanishes."""
    finite = logs[np.isfinite(logs)]
    if len(finite) > 1:
        return float(finite[-2] - finite[-1])
    return np.inf if np.isneginf(logs).any() else np.nan


def _verdict(fall: float) -> Existence:
    if fall < _LEVEL:
        return Existence.INFINITE
    return Existence.FINITE if fall > _FALLING else Existence.UNDECIDED


@dataclass(frozen=True)
class RemotePrior:
    """A prior at remote points. Its log density need only be right up to a bounded error."""

    span: Span
    peak: Peak
    log_density: PointFunction
    is_complete: bool = True
    """False if the true tails may be heavier, so that it can show only that a moment is infinite."""

    def _probes(self, side: int) -> tuple[Points, Array]:
        """Points on one side, and the log of dx per log of the distance, in which a level integrand just diverges."""
        centre, width = self.peak
        if any(self.span.bounded):
            u = centre + side * _COORDINATES
            return self.span.at(u), self.span.log_slope(u) + np.log(_COORDINATES)
        return Points(centre + side * width * np.exp(_LOG_DISTANCES)), _LOG_DISTANCES

    @cached_property
    def _log_densities(self) -> dict[int, Array]:
        return {side: self.log_density(self._probes(side)[0]) for side in _SIDES}

    def existence(self, log_integrand: PointFunction, log_likelihood: PointFunction) -> Existence:
        """Whether the posterior expectation of a positive function, given by its log, is finite."""
        return max(self._on_side(side, log_integrand, log_likelihood) for side in _SIDES)

    def _on_side(self, side: int, log_integrand: PointFunction, log_likelihood: PointFunction) -> Existence:
        points, log_measure = self._probes(side)
        function = log_integrand(points) + np.zeros(len(log_measure))
        weighted = function + log_likelihood(points)
        # A function that is bounded, or that the likelihood alone subdues, has an expectation under any prior.
        if _last_fall(function) > -1e-6 or _last_fall(weighted) > _SUBDUED:
            return Existence.FINITE
        density = self._log_densities[side]
        logs = weighted + density + log_measure
        # Two huge terms that cancel leave only rounding, and the nearer probes must decide.
        cancelled = (np.abs(density) > 1e6) & (np.abs(logs) < 1e-5 * np.abs(density))
        verdict = _verdict(_last_fall(logs[~cancelled]))
        return verdict if self.is_complete else max(verdict, Existence.UNDECIDED)


def over_all_scales(log_integrand: ArrayFunction) -> Array:
    """The log of an integral over the coordinate of a hyperparameter, as far as floats reach, to about 1%.

    The integrand takes coordinates on the last axis, and gives a row for each probe. The result is NaN for a probe
    whose peak lies out of reach.
    """
    logs = cleaned(log_integrand(_ALL_FLOATS))
    probes, top = np.arange(len(logs)), logs.argmax(1)
    padded = np.pad(logs, ((0, 0), (1, 1)), constant_values=-np.inf)
    in_reach = np.isfinite(padded[probes, top] + padded[probes, top + 2]) | np.isneginf(logs.max(1))
    centre, width = highest_peak(log_integrand, _ALL_FLOATS[top, None] + np.array([-1, 0, 1]), rounds=9)
    edges = np.clip(around((centre, width), AROUND_ANCHOR), _ALL_FLOATS[0], _ALL_FLOATS[-1])
    return np.where(in_reach, log_integrals_on(log_integrand, edges, (centre, width), 4)[:, 0], np.nan)


def existence_from_nodes(u: Array, log_densities: Array, log_integrand: Array) -> Existence:
    """For a density that is known only at its nodes u. Only a tail that follows a power law is called infinite."""
    top = int(np.argmax(log_densities))
    verdicts = []
    for outwards in (np.arange(top, -1, -1), np.arange(top, len(u))):
        depths = np.maximum.accumulate(log_densities[top] - log_densities[outwards])
        deepest = min(depths[-1] - 2, 60)
        probes = outwards[np.searchsorted(depths, deepest * np.array([0.5, 0.75, 1]))]
        logs = (log_densities + log_integrand)[probes]
        inner_slope, outer_slope = np.diff(logs) / np.abs(np.diff(u[probes]))
        is_bounded = log_integrand[probes[-1]] <= log_integrand[probes[0]] + 1e-3
        if is_bounded or (inner_slope < -_LEVEL and outer_slope < -_LEVEL):
            verdicts.append(Existence.FINITE)
        elif outer_slope > -1e-3 and outer_slope > inner_slope - 1e-2:
            verdicts.append(Existence.INFINITE)
        else:
            verdicts.append(Existence.UNDECIDED)
    return max(verdicts)
