"""Whether a moment exists, read from its integrand far beyond any grid.

A grid always gives a finite sum, so existence is a question of its own. Here the log of the integrand is followed to
1e130 widths and further, and the moment exists if that log is still falling at the end.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from borrowspec.audit.direct.integration.formulas import Array, log_sum
from borrowspec.audit.direct.integration.ranges import Bump, Points, Range

LogFunction = Callable[[Points], Array]
SIDES = (-1, 1)
_LOG_DISTANCES = np.array([3.0, 5.5, 8, 10.5, 13, 20, 40, 80, 160, 300])
"""On the whole line: the logs of the distances that are probed, in widths."""
_COORDINATES = np.array([8.0, 16, 30, 100, 300, 1e3, 1e4, 1e5])
"""Where a range has an end, its coordinate is a logarithm already."""
_LEVEL, _FALLING = 0.05, 0.5
"""Between the last two probes, a log that falls by less than the first is level, and by more than the second falls."""
_WIDE = np.arange(-690.0, 691)
_ZOOM, _ZOOMS = np.linspace(-2, 2, 41), 5


class Moment(IntEnum):
    """That of a mixture is the largest of its parts'."""

    FINITE = 0
    UNDECIDED = 1
    INFINITE = 2


def log_absolute(points: Points) -> Array:
    """log |x|, also where x has left the floats."""
    return np.where(points.x < 0, np.log(np.abs(points.x)), points.log)


def _last_fall(logs: Array) -> float:
    """From the last but one finite value to the last. Infinite if there are no two because the function vanishes."""
    finite = logs[np.isfinite(logs)]
    if len(finite) > 1:
        return float(finite[-2] - finite[-1])
    return np.inf if np.isneginf(logs).any() else np.nan


def _verdict(fall: float) -> Moment:
    if fall < _LEVEL:
        return Moment.INFINITE
    return Moment.FINITE if fall > _FALLING else Moment.UNDECIDED


@dataclass(frozen=True)
class RemotePrior:
    """A prior at remote points. Its log density need only be right up to a bounded error."""

    span: Range
    bump: Bump
    log_density: LogFunction
    is_complete: bool = True
    """False if the true tails may be heavier, so that it can show only that a moment is infinite."""

    def probes(self, side: int) -> tuple[Points, Array]:
        """Points on one side, and the log of dx per log of the distance, in which a level integrand just diverges."""
        if any(self.span.bounded):
            u = self.bump[0] + side * _COORDINATES
            return self.span.at(u), self.span.log_slope(u) + np.log(_COORDINATES)
        return Points(self.bump[0] + side * self.bump[1] * np.exp(_LOG_DISTANCES)), _LOG_DISTANCES

    @cached_property
    def _log_densities(self) -> dict[int, Array]:
        return {side: self.log_density(self.probes(side)[0]) for side in SIDES}

    def moment(self, log_integrand: LogFunction, log_likelihood: LogFunction) -> Moment:
        """Whether the posterior expectation of a positive function, given by its log, is finite."""
        return max(self._on_side(side, log_integrand, log_likelihood) for side in SIDES)

    def _on_side(self, side: int, log_integrand: LogFunction, log_likelihood: LogFunction) -> Moment:
        points, log_measure = self.probes(side)
        function = log_integrand(points) + np.zeros(len(log_measure))
        weighted = function + log_likelihood(points)
        # A function that is bounded, or that the likelihood alone subdues, has an expectation under any prior.
        if _last_fall(function) > -1e-6 or _last_fall(weighted) > 50:
            return Moment.FINITE
        density = self._log_densities[side]
        logs = weighted + density + log_measure
        # Two huge terms that cancel leave only rounding, and the nearer probes must decide.
        cancelled = (np.abs(density) > 1e6) & (np.abs(logs) < 1e-5 * np.abs(density))
        verdict = _verdict(_last_fall(logs[~cancelled]))
        return verdict if self.is_complete else max(verdict, Moment.UNDECIDED)


def over_all_scales(log_integrand: Callable[[Array], Array]) -> Array:
    """The log of an integral over the coordinate of a hyperparameter, as far as floats reach, to about 1%.

    The integrand takes a column of coordinates, or one column for each probe, and gives a column for each probe.
    The result is NaN for a probe whose peak lies out of reach.
    """

    def cleaned(u: Array) -> Array:
        logs = log_integrand(u)
        return np.where(logs < np.inf, logs, -np.inf)

    logs = cleaned(_WIDE[:, None])
    u, columns, top = np.broadcast_to(_WIDE[:, None], logs.shape), np.arange(logs.shape[1]), logs.argmax(0)
    padded = np.pad(logs, ((1, 1), (0, 0)), constant_values=-np.inf)
    in_reach = np.isfinite(padded[top, columns] + padded[top + 2, columns]) | np.isneginf(logs).all(0)
    for zoom in range(_ZOOMS):
        closer = u[logs.argmax(0), columns] + 0.1**zoom * _ZOOM[:, None]
        u, logs = np.concatenate([u, closer]), np.concatenate([logs, cleaned(closer)])
    order = np.argsort(u, 0)
    u, logs = np.take_along_axis(u, order, 0), np.take_along_axis(logs, order, 0)
    return np.where(in_reach, log_sum(logs + np.log(np.gradient(u, axis=0)), 0), np.nan)


def from_nodes(u: Array, log_densities: Array, log_integrand: Array) -> Moment:
    """For a density that is known only at its nodes u. Only a tail that follows a power law is called infinite."""
    top, verdicts = int(np.argmax(log_densities)), []
    for outwards in (np.arange(top, -1, -1), np.arange(top, len(u))):
        depths = np.maximum.accumulate(log_densities[top] - log_densities[outwards])
        deepest = min(depths[-1] - 2, 60)
        probes = outwards[np.searchsorted(depths, deepest * np.array([0.5, 0.75, 1]))]
        logs = (log_densities + log_integrand)[probes]
        slopes = np.diff(logs) / np.abs(np.diff(u[probes]))
        if log_integrand[probes[-1]] <= log_integrand[probes[0]] + 1e-3 or np.all(slopes < -0.05):
            verdicts.append(Moment.FINITE)
        elif slopes[1] > -1e-3 and slopes[1] > slopes[0] - 1e-2:
            verdicts.append(Moment.INFINITE)
        else:
            verdicts.append(Moment.UNDECIDED)
    return max(verdicts)
