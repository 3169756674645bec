"""Each study's likelihood given the mean mu and the heterogeneity tau, with its own effect integrated out."""

import numpy as np
from scipy.special import log_ndtr

from borrowspec.expressions.arrays import Array
from borrowspec.inference.likelihoods import Sample
from borrowspec.quadrature.logs import TOLERANCE, Logs
from borrowspec.quadrature.tails import SIDES

_MOST_POINTS_PER_STUDY = 250
_MOST_POINTS_IF_ONE_SIDED = 1000
"""Such a study has a skewed integrand, which costs far more to integrate on points of its own."""
_CELLS_AT_ONCE = 50_000
_LONGEST_TAIL = 40.0
"""On the working scale. So far from its centre, the likelihood of a count has reached its limit to the last digit."""
_RAMP_INSET = 8.0
"""How far inside the shared points a ramp has its middle. It is a normal distribution function of sd 1."""
_LEAST_LOG = -400.0
"""Smaller terms are raised to this, since arithmetic on numbers that underflow is slow."""
_OFFSETS = 0.48 * np.arange(-21, 22)
"""From the mean, in values of tau."""
_OFFSET_COLUMNS = (0.48 * np.exp(-(_OFFSETS**2) / 2) / np.sqrt(2 * np.pi))[:, None] * np.column_stack(
    [np.ones(len(_OFFSETS)), (-1.0) ** np.arange(len(_OFFSETS)), np.abs(_OFFSETS) == _OFFSETS[-1]]
)
"""The weights of the trapezoidal rule, those with alternating signs, and those of its ends."""


class StudyIntegrals:
    """Tries the trapezoidal rule on values of the effect that all studies share, which is one matrix product.

    The likelihood of a one-sided study, such as one without events, levels off and never ends. A ramp up to that
    level is taken out of it and integrated in closed form, and what is left does end.
    """

    def __init__(self, studies: Sample) -> None:
        self.studies, self.size = studies, studies.size
        centres, widths = studies.focus.centre, studies.focus.width
        self.step = min(0.5 * float(widths.min()), 0.15)
        reach = np.maximum(10.5 * widths, np.minimum(40 * widths**2, _LONGEST_TAIL))
        low, high = (centres - reach).min(), (centres + reach).max()
        # Normal estimates have a closed form, and studies far apart would need too many points.
        most_points = np.where(studies.two_sided_rows, _MOST_POINTS_PER_STUDY, _MOST_POINTS_IF_ONE_SIDED).sum()
        self.shares_points = not studies.likelihood.is_normal and (high - low) / self.step < most_points
        self.points = np.arange(low, high, self.step) if self.shares_points else centres[:1]
        self.ramp_middles = np.array([low + _RAMP_INSET, high - _RAMP_INSET])
        at_ends, further = self._likelihoods(np.array([low, high])), self._likelihoods(np.array([low - 1, high + 1]))
        is_level = (np.abs(at_ends - further) < 1e-14 * at_ends) & ~studies.two_sided_rows
        self.levels = np.where(is_level, at_ends, 0.0)
        """Each study's likelihood far below the points and far above them, as an array (2, studies)."""
        ramps = np.exp(self._log_ramps(self.points, np.zeros(1))) @ self.levels
        masses = (self._likelihoods(self.points) - ramps) * self.step
        # The same sum with alternating signs is the error at twice the step.
        self.columns = np.hstack([masses, masses * (-1.0) ** np.arange(len(masses))[:, None]])

    def count_falling(self, upward: bool) -> int:
        """How many of the studies have a likelihood that falls to zero as the effect rises, or as it sinks."""
        return int(np.sum(self.levels[int(upward)] == 0))

    def _likelihoods(self, effects: Array) -> Array:
        """As an array (effects, studies)."""
        return np.asarray(np.exp(self.studies.log(np.arange(self.size)[None], effects[:, None]).value))

    def _log_ramps(self, mu: Array, tau: Array) -> Array:
        """The mean of the lower and the upper ramp where the effect is normal, as an array (points, 2)."""
        logs = np.full((len(mu), 2), -np.inf)
        for side in np.flatnonzero(self.levels.any(1)):
            outward = (mu - self.ramp_middles[side]) * SIDES[side]
            logs[:, side] = log_ndtr(outward / np.hypot(1, tau))
        return logs

    def _sums(self, mu: Array, tau: Array) -> tuple[Array, Array]:
        """Logs and errors (points, studies), by the shared points and the ramps."""
        # Terms are taken relative to the largest, so that a remote mean does not make them all underflow.
        log_peak = -np.log(np.sqrt(2 * np.pi) * tau)
        nearest = np.clip(mu, self.points[0], self.points[-1])
        log_ramps = self._log_ramps(mu, tau)
        shift = np.maximum(log_peak - ((nearest - mu) / tau) ** 2 / 2, log_ramps.max(1))[:, None]
        # This array is where the time goes, so it is worked on in place.
        kernel = self.points - mu[:, None]
        kernel *= kernel
        kernel *= -0.5 / tau[:, None] ** 2
        kernel += log_peak[:, None] - shift
        np.exp(np.maximum(kernel, _LEAST_LOG, out=kernel), out=kernel)
        sums, alternating = np.hsplit(kernel @ self.columns, 2)
        sums = sums + np.exp(log_ramps - shift) @ self.levels
        # An end that lies within the reach of the normal leaves out about its own term over the decay there.
        ends = kernel[:, [0, -1]] @ np.abs(self.columns[[0, -1], : self.size]) * (1 + tau[:, None]) / self.step
        error = (alternating / sums) ** 2 + ends / sums
        return np.where((error < TOLERANCE / 10) & (sums > 1e-150), np.log(sums) + shift, np.nan), error

    def _near_mean(self, mu: Array, tau: Array) -> tuple[Array, Array]:
        """The same by even steps about each mean, for a tau that is narrow beside every study."""
        effects = mu[:, None] + tau[:, None] * _OFFSETS
        terms = self.studies.log(np.arange(self.size)[:, None, None], effects[None]).value
        at_mean = terms[..., len(_OFFSETS) // 2].copy()
        terms -= at_mean[..., None]
        np.exp(np.clip(terms, _LEAST_LOG, -_LEAST_LOG, out=terms), out=terms)
        sums, alternating, ends = (terms @ _OFFSET_COLUMNS).T
        error = (alternating / sums) ** 2 + ends / sums
        return np.where(error < TOLERANCE / 10, np.log(sums) + at_mean.T, np.nan), error

    def _on_shared_points(self, mu: Array, tau: Array) -> tuple[Array, Array]:
        """Logs and errors (points, studies); NaN where the shared points are too coarse or too few."""
        value, error = np.full((2, len(mu), self.size), np.nan)
        wide = np.flatnonzero((tau > 1.6 * self.step) & self.shares_points)
        for rows in np.array_split(wide, 1 + len(wide) * len(self.points) // _CELLS_AT_ONCE):
            value[rows], error[rows] = self._sums(mu[rows], tau[rows])
        narrow = np.flatnonzero(
            (tau <= 1.6 * self.step) & self.studies.concave & (not self.studies.likelihood.is_normal)
        )
        for rows in np.array_split(narrow, 1 + len(narrow) * len(_OFFSETS) * self.size // _CELLS_AT_ONCE):
            value[rows], error[rows] = self._near_mean(mu[rows], tau[rows])
        return value, error

    def log_each(self, mu: Array, tau: Array) -> Logs:
        """Each study's likelihood as (points, studies), for flat arrays."""
        value, error = self._on_shared_points(mu, tau)
        point, study = np.nonzero(np.isnan(value))
        if len(point):
            logs = self.studies.smoothed(study, mu[point], tau[point] ** 2)
            value[point, study], error[point, study] = logs.value, logs.error
        return Logs(value, error)

    def log_product(self, mu: Array, tau: Array) -> Logs:
        """The likelihood of all the studies together, for flat arrays."""
        return self.log_each(mu, tau).map(lambda values: values.sum(1))
