"""Each study's likelihood given the mean mu and the heterogeneity tau, with its own effect integrated out."""

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.meta_analysis.normal_pooling import log_normal
from borrowspec.quadrature.logs import TOLERANCE, Logs

_MOST_POINTS_PER_STUDY = 250
_CELLS_AT_ONCE = 50_000


class StudyIntegrals:
    """Tries the trapezoidal rule on values of the effect that all studies share, which is one matrix product."""

    def __init__(self, studies: Sample) -> None:
        self.studies, self.size = studies, studies.size
        centres, widths = studies.focus.centre, studies.focus.width
        self.step = min(0.5 * float(widths.min()), 0.15)
        reach = np.maximum(9 * widths, 32 * widths**2)
        low, high = (centres - reach).min(), (centres + reach).max()
        # Normal estimates have a closed form, and studies far apart would need too many points.
        self.shares_points = (
            not studies.likelihood.is_normal and (high - low) / self.step < _MOST_POINTS_PER_STUDY * self.size
        )
        self.points = np.arange(low, high, self.step) if self.shares_points else centres[:1]
        masses = np.exp(studies.log(np.arange(self.size)[None], self.points[:, None]).value) * self.step
        # The same sum with alternating signs is the error at twice the step.
        self.columns = np.hstack([masses, masses * (-1.0) ** np.arange(len(masses))[:, None]])

    def _on_shared_points(self, mu: Array, tau: Array) -> tuple[Array, Array]:
        """Logs and errors (points, studies); NaN where the shared points are too coarse or too few."""
        value, error = np.full((2, len(mu), self.size), np.nan)
        wide = np.flatnonzero((tau > 1.6 * self.step) & self.shares_points)
        for rows in np.array_split(wide, 1 + len(wide) * len(self.points) // _CELLS_AT_ONCE):
            kernel = np.exp(np.maximum(log_normal(self.points, mu[rows, None], tau[rows, None] ** 2), -400))
            sums, alternating = np.hsplit(kernel @ self.columns, 2)
            # An end that lies within the reach of the normal leaves out about its own term over the decay there.
            ends = kernel[:, [0, -1]] @ self.columns[[0, -1], : self.size] * (1 + tau[rows, None]) / self.step
            error[rows] = (alternating / sums) ** 2 + ends / sums
            value[rows] = np.where((error[rows] < TOLERANCE / 10) & (sums > 1e-150), np.log(sums), np.nan)
        return value, error

    def log_product(self, mu: Array, tau: Array) -> Logs:
        """The likelihood of all the studies together, for flat arrays."""
        value, error = self._on_shared_points(mu, tau)
        point, study = np.nonzero(np.isnan(value))
        if len(point):
            logs = self.studies.smoothed(study, mu[point], tau[point] ** 2)
            value[point, study], error[point, study] = logs.value, logs.error
        return Logs(value.sum(1), error.sum(1))
