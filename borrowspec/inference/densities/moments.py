"""The mean and variance of a function of the parameter. The tails decide whether they exist."""

from typing import TYPE_CHECKING

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.adaptive import NEAR, REMOTE, Integrand
from borrowspec.quadrature.logs import Logs, stacked
from borrowspec.quadrature.tails import PROBES, SIDES, Exponential, Growth, PointFunction, log_taper, tapered_off

if TYPE_CHECKING:
    from borrowspec.inference.densities.density import Density

MOMENT_ACCURACY = 1e-7
_FARTHEST = 1e20
"""In widths: how far a tail is integrated. Much further out it is false, as hyperparameters are held within 1e100."""


def _unbounded_mean(density: "Density", function: Integrand, reach: Array, sides: Array) -> Logs:
    """E[exp(function(Z))]: an integral out to each row's `reach`, and what the tails on these `sides` hold beyond."""
    centre = density.hints.centre

    def tapered(rows: Array, z: Array) -> Logs:
        # An atom at an end of the range lies infinitely far out, and is no tail.
        away = np.where(np.isinf(z), 0, np.abs(z - centre[rows]))
        result: Logs = function(rows, z) + log_taper(away, reach[rows])
        return result

    parts = [density.expect(tapered, density.size, reach=REMOTE)]
    rows = density.rows[:, None]
    away = reach[:, None] * PROBES
    for side in sides:
        z = centre[:, None] + side * away
        size = function(rows, z)
        rest = tapered_off(density.log_density(rows, z) + Logs(size.value + np.log(away), size.error))
        parts.append(Logs(rest.value, rest.error, None if size.factor is None else size.factor[:, -1]))
    total = stacked(parts).total()
    if density.size == 1 and total.error <= MOMENT_ACCURACY and len(sides):
        row = np.zeros(1, np.intp)
        if density.hides_divergence(lambda z: function(row, z).value, float(total.value[0])):
            return Logs(total.value, np.full(1, np.inf), total.factor)
    return total


def log_mgf(density: "Density", rate: float) -> Logs:
    """See `Density.log_mgf`."""
    return _unbounded_mean(density, lambda _, z: Logs(rate * z), density.trusted_reach, np.sign([rate]))


def _outgrows(density: "Density", log_size: PointFunction, log_total: Array) -> Array:
    """For each row, whether exp(log_size(z)) overtakes the density far out, so that its mean is not `log_total`."""
    width = density.hints.width
    distances = np.geomspace(10 * width, np.maximum(density.trusted_reach, 100 * width), 8).T[:, None]
    z = density.hints.centre[:, None, None] + SIDES[:, None] * distances
    logs = density.log_density(density.rows[:, None], z.reshape(len(z), -1)).value.reshape(z.shape)
    logs = logs + log_size(z) + np.log(distances) - log_total[:, None, None]
    # Close by, the integrand may still be large; what counts is that it rises again, or never becomes small.
    rises = (np.diff(logs, axis=2) > 0) & (logs[..., 1:] > np.where(np.arange(7) < 6, 1, -1e3))
    is_hidden = density.size == 1 and density.hides_divergence(log_size, float(log_total[0]))
    return np.asarray(rises.any((1, 2)) | (logs[..., -1] > 0).any(1) | is_hidden)


def _diverges_at_an_end(density: "Density", log_size: PointFunction) -> Array:
    """For each row, whether exp(log_size(z)) has a pole at a finite end of the support that the density cannot tame."""
    diverges, rows = np.zeros(density.size, bool), density.rows[:, None]
    for end, inward in zip(density.working_ends, -SIDES, strict=True):
        end = np.broadcast_to(end, density.size)
        if np.any(np.isfinite(end) & np.isposinf(log_size(end))):
            gaps = 1e-9 * np.where(end == 0, density.hints.width, np.abs(end))[:, None] / PROBES
            z = end[:, None] + inward * gaps
            diverges |= np.isposinf(tapered_off(density.log_density(rows, z) + (log_size(z) + np.log(gaps))).value)
    return diverges


def _exists(generated: Logs) -> Array:
    """Whether a moment generating function was found to be finite."""
    return np.asarray(np.isfinite(generated.value) & (generated.error <= MOMENT_ACCURACY))


class _Moments:
    """Finds the mean and variance of a monotone function of a density's variable, by the route that its growth asks."""

    def __init__(
        self, density: "Density", function: PointFunction, bounded: bool, log_size: PointFunction | None
    ) -> None:
        self.density, self.function = density, function
        self.bounded, self.log_size = bounded, log_size
        self.growth = Growth((True, True), (), None) if bounded else Growth.of(function)
        self.centre, self.width = density.hints.centre, density.hints.width

    def of_exponential(self, form: Exponential, variance: bool) -> tuple[Array, Array]:
        """From the moment generating function, which neither overflows nor needs the density far out."""
        first = self.density.log_mgf(form.rate)
        size = np.where(_exists(first), form.factor * np.exp(first.value), np.nan)
        mean = form.offset + size
        spread = np.full_like(size, np.nan)
        # A narrow distribution leaves few digits in the difference of its moments.
        enough = first.error <= MOMENT_ACCURACY * np.minimum(abs(form.rate) * self.width, 1) / 10
        if variance and not np.isnan(mean).all():
            second = self.density.log_mgf(2 * form.rate)
            relative = np.where(_exists(second), np.expm1(second.value - 2 * first.value), np.nan)
            error = second.error + 2 * first.error + 1e-15 * (1 + np.abs(second.value))
            spread = size**2 * relative
            enough &= ~(error * (1 + relative) > MOMENT_ACCURACY * relative)
        if np.all(enough | np.isnan(mean)):
            return mean, spread
        central_mean, central_spread = self.integrated(variance)
        mean = np.where(enough | np.isnan(mean), mean, central_mean)
        return mean, np.where(enough | np.isnan(spread), spread, central_spread)

    def integrated(self, variance: bool) -> tuple[Array, Array]:
        """As integrals of the distance from a middle value, which keep their digits however narrow the density."""
        function, centre, width = self.function, self.centre, self.width
        middle = function(centre)
        unit = np.fmin(np.abs(function(centre + width) - middle), np.abs(function(centre - width) - middle))
        unit = np.where(unit > 0, unit, 1.0)
        mean = middle + self._power(middle, unit, 1)
        if not variance or np.isnan(mean).all():
            return mean, mean * np.nan
        spread = self._power(mean, unit, 2)
        lost = (spread > 0) & (spread < (unit / 100) ** 2)
        if lost.any():
            # The mass lies far from where it was expected, so the mean has few digits until it is taken again there.
            unit = np.where(lost, np.sqrt(spread), unit)
            mean = mean + self._power(mean, unit, 1)
            spread = self._power(mean, unit, 2)
        return mean, spread

    def _power(self, origin: Array, unit: Array, order: int) -> Array:
        """The mean of (function - origin)^order; NaN where it is infinite, or misses its accuracy."""
        density = self.density

        def distance(rows: Array, z: Array) -> Logs:
            gap = (self.function(z) - origin[rows]) / unit[rows]
            # Where the function overflows it is only known to be large, which matters unless the density is nil.
            huge = np.abs(gap) > 1e140
            gap = np.clip(gap, -1e140, 1e140)
            envelope = np.hypot(gap, 1.0 if order == 1 else 0.0)
            return Logs(order * np.log(envelope), huge * 1.0, gap / envelope if order == 1 else None)

        if self.bounded:
            total = density.expect(distance, density.size, reach=NEAR)
        else:
            total = _unbounded_mean(density, distance, _FARTHEST * self.width, SIDES[list(self.growth.is_power)])
        log_moment = total.value + order * np.log(unit)
        moment = np.exp(log_moment) * (1 if total.factor is None else total.factor)
        accurate = (total.error <= MOMENT_ACCURACY) & np.isfinite(moment)
        return np.where(accurate & self._keeps_up(order, log_moment), moment, np.nan)

    def _keeps_up(self, order: int, log_moment: Array) -> Array:
        """For a function that has a pole or overflows: whether the density falls faster, where no node can see it."""
        exists, log_size = np.ones(self.density.size, bool), self.log_size
        if log_size is not None:
            exists &= ~_diverges_at_an_end(self.density, lambda z: order * log_size(z))
        if self.growth.exponential or all(self.growth.is_power):
            return exists
        for rate in self.growth.rates:
            exists &= _exists(self.density.log_mgf(order * rate))
        if len(self.growth.rates) < self.growth.is_power.count(False):
            if log_size is None:
                return np.zeros_like(exists)
            exists &= ~_outgrows(self.density, lambda z: order * log_size(z), np.maximum(log_moment, 0))
        return exists


def moments_of(
    density: "Density", function: PointFunction, bounded: bool, variance: bool, log_size: PointFunction | None
) -> tuple[Array, Array]:
    """See `Density.moments_of`."""
    moments = _Moments(density, function, bounded, log_size)
    if form := moments.growth.exponential:
        return moments.of_exponential(form, variance)
    return moments.integrated(variance)
