"""The quick way with studies that leave their mean nearly normal: its posterior given tau, as a Hermite series.

A new study adds normal noise to the mean, which only damps the series' terms. So the integral over the mean has a
closed form, however small tau is. Every value carries its error, and `ExactPool` serves where that is too large.
"""

import numpy as np
from numpy.polynomial import chebyshev
from numpy.polynomial.hermite_e import hermegauss, hermevander
from scipy.special import factorial

from borrowspec.expressions.arrays import Array, flat
from borrowspec.inference.densities.density import Density
from borrowspec.inference.meta_analysis.normal_pooling import NormalPool
from borrowspec.inference.meta_analysis.studies import StudyIntegrals
from borrowspec.quadrature.interpolation import NODES, ORDER, TO_SERIES
from borrowspec.quadrature.logs import LARGEST_ERROR, Logs

_TERMS = 48
_NODES, _WEIGHTS = hermegauss(_TERMS)
_DEGREES = np.arange(_TERMS)
_NORMS = np.sqrt(factorial(_DEGREES))
_TO_TERMS = _WEIGHTS[:, None] * hermevander(_NODES, _TERMS - 1) / _NORMS
"""Takes a function over exp(-x^2 / 2), at the nodes, to its coefficients in the orthonormal Hermite polynomials."""
_DROPPED = 1e-13
"""A bound on the terms that are left out of a sum."""
_WIDENING = 1.14
"""Of the normal density, beyond the guide's. The series converges sooner if the posterior's tails are the lighter."""
TAU_CELL, TAU_CELLS = 0.7, 27
"""The length and the number of the cells in asinh(tau / unit), in each of which a function of tau is a polynomial."""
_EVIDENCE, _CENTRE, _LOG_SD, _FIRST_TERM = range(4)
"""The columns of what is interpolated."""
_ROW = np.zeros((1, 1), np.intp)


class MeanSeries:
    """The joint density of the studies and their mean given tau, for a log-concave likelihood and prior."""

    def __init__(self, integrals: StudyIntegrals, mean: Density | None, guide: NormalPool, unit: float) -> None:
        """`mean` is None if that prior is flat. `unit` is the smallest scale on which anything changes with tau."""
        self.integrals, self.mean, self.guide, self.unit = integrals, mean, guide, unit
        self._series = np.zeros((TAU_CELLS, ORDER, _FIRST_TERM + _TERMS))
        self._errors = np.full(TAU_CELLS, np.nan)
        """For each cell, the root of the summed squares of its coefficients' errors. NaN until it is built."""

    def _columns_at(self, tau: Array) -> tuple[Array, Array]:
        """Computed afresh, as (taus, columns), and the error for each tau."""
        given = self.guide.given(tau)
        sd = _WIDENING * np.sqrt(given.spread)
        mu = given.centre[:, None] + sd[:, None] * _NODES
        logs = self.integrals.log_product(mu.ravel(), flat(tau[:, None], mu.shape)).reshape(mu.shape)
        if self.mean is not None:
            logs += self.mean.log_density(_ROW, mu)
        top = logs.value.max(1, keepdims=True)
        ratios = np.exp(logs.value - top + _NODES**2 / 2)
        terms = ratios @ _TO_TERMS
        total = terms[:, :1].copy()
        terms /= total
        inherited = np.sqrt((ratios * logs.error / total) ** 2 @ _WEIGHTS * _WEIGHTS.sum())
        log_evidence = top[:, 0] + np.log(total[:, 0] * sd)
        left_out = np.abs(terms[:, -6:]).sum(1)
        return np.column_stack([log_evidence, given.centre, np.log(sd), terms]), left_out + inherited

    def _build(self, cells: Array) -> None:
        taus = self.unit * np.sinh(TAU_CELL * (cells[:, None] + (1 + NODES) / 2))
        columns, errors = self._columns_at(taus.ravel())
        columns = columns.reshape(*taus.shape, -1)
        series = TO_SERIES.T @ columns
        last = np.abs(series[:, -2:]).sum(1) / 2
        last[:, _CENTRE] /= np.exp(columns[..., _LOG_SD].min(1))
        errors = errors.reshape(taus.shape).max(1) + np.sqrt((last**2).sum(1))
        self._series[cells] = np.where(np.isfinite(series), series, 0)
        self._errors[cells] = np.fmin(errors, LARGEST_ERROR)

    def _interpolated(self, tau: Array) -> tuple[Array, Array]:
        """The columns and their errors, for rising values of tau."""
        place = np.arcsinh(tau / self.unit) / TAU_CELL
        cell = np.minimum(place, TAU_CELLS - 1).astype(np.intp)
        cells, starts = np.unique(cell, return_index=True)
        unbuilt = cells[np.isnan(self._errors[cells])]
        if len(unbuilt):
            self._build(unbuilt)
        powers = np.split(chebyshev.chebvander(2 * np.minimum(place - cell, 1) - 1, ORDER - 1), starts[1:])
        columns = np.vstack([part @ self._series[index] for part, index in zip(powers, cells, strict=True)])
        return columns, np.where(place > TAU_CELLS, LARGEST_ERROR, self._errors[cell])

    def log_evidence(self, tau: Array) -> Logs:
        """The likelihood of each tau of a flat array."""
        distinct, index = np.unique(tau, return_inverse=True)
        columns, errors = self._interpolated(distinct)
        return Logs(columns[index, _EVIDENCE], errors[index])

    def log_joint(self, tau: Array, z: Array, of_mean: bool = False) -> Logs:
        """That likelihood, times the density of a new study's effect at z, or else of the mean, as (taus, points).

        The values of tau must not fall, and z has one row for all of them or a row for each.
        """
        distinct, index = np.unique(tau, return_inverse=True)
        columns, errors = self._interpolated(distinct)
        mean_sd = np.exp(columns[:, _LOG_SD])
        sd = mean_sd if of_mean else np.hypot(mean_sd, distinct)
        damping = mean_sd / sd
        # Half of the damping lets the late terms of a large tau be dropped, and the other half bounds what they add.
        powers = np.vander(np.sqrt(damping), _TERMS, increasing=True)
        terms = columns[:, _FIRST_TERM:] * powers
        terms = np.where(np.abs(terms) > _DROPPED / 10, terms * powers / _NORMS, 0)
        log_scale = columns[:, _EVIDENCE] - np.log(np.sqrt(2 * np.pi) * sd)
        centre, sd, damping, errors, log_scale = (
            part[index, None] for part in (columns[:, _CENTRE], sd, damping, errors, log_scale)
        )
        x = (z - centre) / sd
        # Further out, the mean that z implies lies beyond the nodes, and the series says nothing.
        within = np.clip(x, -_NODES[-1] / damping, _NODES[-1] / damping)
        sums = np.where(within == x, _summed(terms[index], within), 0)
        # Mehler's formula bounds what errors in the terms add. A concave log falls at least along its chord.
        square = x * within / 2
        log_errors = np.maximum(np.log(errors) - square / (1 + damping**2), np.log(_DROPPED) - square / (1 + damping))
        log_values = np.fmax(np.log(sums) - x**2 / 2, log_errors)
        return Logs(log_values + log_scale, np.exp(log_errors - log_values))


def _summed(terms: Array, x: Array) -> Array:
    """Each row's series in the Hermite polynomials He_k, at x (rows, points), by Clenshaw's recurrence."""
    # A term is summed only up to the last row that has it, or has a later one.
    last_rows = np.where(terms != 0, np.arange(1, len(x) + 1)[:, None], 0).max(0)
    ends = np.maximum.accumulate(last_rows[::-1])
    near, far = np.zeros(x.shape), np.zeros(x.shape)
    for k, end in zip(_DEGREES[::-1], ends, strict=True):
        # This is where the time goes, so the arrays are worked on in place.
        latest = far[:end]
        latest *= -(k + 1.0)
        latest += terms[:end, k, None]
        latest += x[:end] * near[:end]
        near, far = far, near
    return near
