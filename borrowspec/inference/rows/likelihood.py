"""A table of patients, as a function of the parameter on its working scale."""

from functools import cached_property

import numpy as np

from borrowspec.errors import Location, refusal
from borrowspec.expressions.arrays import Array, Values, flat
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.rows.sums import RowSum
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.rows import ROWS
from borrowspec.quadrature.adaptive import Integrand
from borrowspec.quadrature.bounded_peaks import FoundPeaks, find_peaks
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import LARGEST_ERROR, Logs

_FARTHEST_VALUE, _FARTHEST_LOG = 1e12, 100.0
"""How far from 0 peaks are looked for: on the parameter's own scale, and on a log or a logit scale."""
_FIRST_EDGES = 13
_FEW_PATIENTS = 12
"""So many distinct rows are quicker to sum than to interpolate."""
_LEAST_RELATIVE_WIDTH = 1e-9
_REMOTE_FALL = 700
_STEEP_WIDTHS, _STEEP_FALL = 10, 20
"""So many widths from its peak, a light tail falls at least so much: in as far again, or in each unit of a log."""
_LEAST_POWER = 1.001
"""A tail that falls no faster than this power of the distance counts as having no finite area."""
_LEAST_GROWTH = 1e-3
"""Of the log likelihood, over the outer half of the range that is searched."""


class RowSample(LogLikelihood):
    """One table under a likelihood of rows, at each of `size` values of the settings."""

    is_empty = False
    why_one_sided = "patients' rows whose likelihood does not fall off on both sides"

    def __init__(
        self, likelihood: Likelihood, data: Values, size: int, at: Location, typical: "RowSample | None" = None
    ) -> None:
        """`at` is where the spec states the likelihood, and `typical` is this table at one usual value of the settings.

        A row of the batch whose peak lies far below that one's is not worked out. It gets a large error instead.
        """
        self._floor = typical._peaks.highest[0] - _REMOTE_FALL if typical else -np.inf
        assert likelihood.rows is not None
        self.size, self.at = size, at
        settings = {
            symbol: x for symbol, x in likelihood.settings_in(data).items() if likelihood.rows.density.has(symbol)
        }
        self.sum = RowSum(likelihood.rows, likelihood.scale, data[ROWS], settings, at)
        self.concave = self.sum.is_concave and self.sum.is_smooth
        self._farthest = _FARTHEST_VALUE if likelihood.scale == IDENTITY else _FARTHEST_LOG
        self._distinct = self.sum.size
        """How many rows of the batch differ."""

    @cached_property
    def _edges(self) -> Array:
        return np.asarray(np.sinh(np.arcsinh(self._farthest) * np.linspace(-1, 1, _FIRST_EDGES)))

    @cached_property
    def _peaks(self) -> FoundPeaks:
        return find_peaks(
            self.sum, self._distinct, self._edges, None if self.sum.is_concave else self.sum.ceilings, self._floor
        )

    @cached_property
    def _is_too_narrow(self) -> Array:
        """For each row, whether a float has too few digits to show its peak, as at a remote value of a setting."""
        hints = self._peaks.hints
        return np.asarray(hints.width < _LEAST_RELATIVE_WIDTH * np.abs(hints.centre))

    @cached_property
    def focus(self) -> NodeHints:
        hints = self._peaks.hints
        width = np.maximum(hints.width, _LEAST_RELATIVE_WIDTH * np.abs(hints.centre))
        return (NodeHints.one(hints.centre, width, len(hints)) + hints.others).sized(self.size)

    @cached_property
    def light(self) -> bool:  # type: ignore[override]
        """A concave log likelihood that has fallen steeply goes on falling, faster than any low power can rise."""
        if not self.sum.is_concave:
            return False
        hints, scale = self._peaks.hints, self.sum.scale
        reach = np.maximum(_STEEP_WIDTHS * hints.width, 0 if scale == IDENTITY else 1)
        sides = np.array([side for side, is_bounded in zip((-1, 1), scale.bounded, strict=True) if not is_bounded])
        distances = reach[:, None, None] * sides[:, None] * np.array([1, 2])
        logs = self._summed(np.arange(self._distinct)[:, None, None], hints.centre[:, None, None] + distances).value
        least_fall = _STEEP_FALL * (1 if scale == IDENTITY else reach[:, None])
        return bool(np.all(logs[..., 1] <= logs[..., 0] - least_fall))

    def _summed(self, rows: Array, z: Array) -> Logs:
        shape = np.broadcast_shapes(rows.shape, np.shape(z))
        rows, z = flat(rows, shape), flat(z, shape)
        logs = self.sum(rows, z)
        overflows = np.isinf(logs) & np.isfinite(z) & (np.abs(z) > 2 * self._farthest)
        if overflows.any():
            logs[overflows] = self._extended(rows[overflows], z[overflows])
        return Logs(logs.reshape(shape), np.zeros(shape))

    def _extended(self, rows: Array, z: Array) -> Array:
        """Beyond the range that is searched: the line through its last stretch, but never rising."""
        half_way, ends = (part[rows, (z > 0).astype(int)] for part in self._tails)
        falls = np.fmax(half_way - ends, 0)
        return np.asarray(ends - falls * 2 * (np.abs(z) / self._farthest - 1))

    @cached_property
    def _evaluator(self) -> Integrand:
        """A smooth function with one peak is interpolated, so that a long table is summed at few points."""
        hints = self._peaks.hints
        is_long = len(self.sum.distinct.counts) > _FEW_PATIENTS and not self.sum.is_separable
        if not (is_long and self.sum.is_smooth):
            return self._summed
        interpolant = Interpolant(self._summed, hints.centre, 2 * hints.width)
        interpolant.leave_out(np.flatnonzero(~np.isnan(hints.others.centres).all(1)))
        return interpolant

    def log(self, rows: Array, z: Array) -> Logs:
        """Where the peaks cannot all be found or shown, its error is large. That counts only as far as the row does."""
        rows, z = np.broadcast_arrays(rows if self._distinct > 1 else np.zeros_like(rows), z)
        is_known = (self._peaks.is_complete & ~self._is_too_narrow)[rows]
        if is_known.all():
            return self._evaluator(rows, z)
        # A smooth stand-in keeps the integrators from chasing noise where the answer cannot be used anyway.
        distance = (z - self.focus.centre[rows]) / self.focus.width[rows]
        values = np.array(self._peaks.highest[rows] - distance**2 / 2)
        errors = np.full(z.shape, LARGEST_ERROR)
        known = self._evaluator(rows[is_known], z[is_known])
        values[is_known], errors[is_known] = known.value, known.error
        return Logs(values, errors)

    @cached_property
    def _tails(self) -> tuple[Array, Array]:
        """The log likelihood half way to each end of the range that is searched, and at that end, as (rows, 2)."""
        rows, ends = np.arange(self._distinct)[:, None], self._edges[[0, -1]]
        return self._summed(rows, ends / 2).value, self._summed(rows, ends).value

    @property
    def two_sided_rows(self) -> Array:
        half_way, ends = self._tails
        falls = np.isneginf(ends) | (ends < half_way - _LEAST_POWER * np.log(2))
        return np.broadcast_to(falls.all(1), self.size)

    def check(self) -> None:
        """For one value of the settings: refuses a density that is undefined, 0 or unbounded, or has unknown peaks."""
        row = np.zeros(_FIRST_EDGES, np.intp)
        if np.isinf(self._peaks.highest[0]):
            terms = self.sum.terms(row, self._edges)
            for patient in np.flatnonzero(np.isposinf(terms).any(0))[:1]:
                raise self.sum.refusal(patient, "is infinite for this row", "a division by 0 or a log of 0")
            for patient in np.flatnonzero(np.isneginf(terms).all(0))[:1]:
                fault = "is 0 or undefined for this row, whatever the parameter"
                raise self.sum.refusal(patient, fault, "a division by 0 or a log of 0")
            raise refusal(self.at, "no value of the parameter gives every row a density that is positive and finite")
        half_way, ends = (part[0] for part in self._tails)
        for side in np.flatnonzero((ends > half_way + _LEAST_GROWTH) & (ends >= self._peaks.highest[0] - 1))[:1]:
            fault = f"the likelihood of these data still grows as the parameter {('falls', 'rises')[side]}"
            raise refusal(self.at, f"{fault} without end, so the posterior may be improper; check 'log_density'")
        if self._is_too_narrow[0] or not self._peaks.is_complete[0]:
            fault = "the peaks of the likelihood of these data cannot all be found"
            raise refusal(self.at, f"{fault}; look in 'log_density' for a pole or a jump in the parameter")
