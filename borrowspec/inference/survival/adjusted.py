"""Proportional hazards with covariates, as joint densities whose coefficients `inference.regression` integrates out.

Both baselines give a log likelihood of one form: the sum of the log hazard ratios of the patients with an event, plus
a function of each of some weighted sums of all the patients' hazard ratios.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array, log_total
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.regression.joint import ROW, Averages, JointDensity
from borrowspec.inference.survival.hazards import IntegratedHazard
from borrowspec.inference.survival.risk import interval_totals, tied_events, time_in_intervals
from borrowspec.spec.planned_arms import Patients

_CACHED = 40_000
"""So many values at a time stay in the processor's cache."""
_UNDERFLOW = -600.0
"""A sum whose log lies this far below the greatest hazard ratio may have lost terms, and is taken again in logs."""
_LARGEST_COEFFICIENT = 1e9
_STENCIL = np.array([-0.02, 0.0, 0.02])
_FAR, _LOST = 1e4, 100.0
"""A coefficient is free to grow if moving the log hazards by the first costs less log likelihood than the second."""


class SurvivalJoint(JointDensity):
    """`priors` are those of the covariates' coefficients. Arrays of patients' values have the patients last."""

    def __init__(self, patients: Patients, priors: Sequence[Density]) -> None:
        table = np.array([patients.times, np.subtract(1, patients.outcomes), patients.treated, *patients.covariates])
        # Sorted, so that the order of the rows changes no digit, and the events at a time come before its censorings.
        self.times, censored, self._treated, *columns = table[:, np.lexsort(table[::-1])]
        self.events = 1 - censored
        super().__init__(np.reshape(columns, (-1, len(self.times))).T, priors)

    @abstractmethod
    def _sums(self, ratios: Array) -> Array:
        """The weighted sums of these values, of which there is one for each patient."""

    @abstractmethod
    def _sums_in_logs(self, log_ratios: Array) -> Array:
        """The same from logs to logs. It is slower, but no term underflows."""

    @abstractmethod
    def _shares(self, weights: Array) -> Array:
        """The reverse of `_sums`: for each patient, the total of these values over the sums that hold the patient."""

    @abstractmethod
    def _terms(self, log_sums: Array) -> Array:
        """What each sum adds to the log likelihood."""

    @abstractmethod
    def _log_survival(self, times: Array, log_sums: Array, log_ratios: Array) -> Array:
        """For (patients, times): the log chance of no event, for patients with these log hazard ratios."""

    def survival(self, times: Array, effect: float, coefficients: Array) -> list[Array]:
        """At these coefficients: the chance of no event up to each time, averaged over each arm's patients."""
        log_ratios = self._log_ratios(effect, coefficients[:, None])
        distinct, place = np.unique(log_ratios[0], return_inverse=True)
        each = np.exp(self._log_survival(times, self._log_sums(log_ratios)[0], distinct))
        return [each[place[self._treated == arm]].mean(0) for arm in (1, 0)]

    def _log_sums(self, log_ratios: Array) -> Array:
        """From (nodes, patients) to (nodes, sums)."""
        top = log_ratios.max(1, keepdims=True)
        logs = np.log(self._sums(np.exp(log_ratios - top)))
        is_lost = ~(logs > _UNDERFLOW).all(1)
        logs += top
        if is_lost.any():
            logs[is_lost] = self._sums_in_logs(log_ratios[is_lost])
        return np.asarray(logs)

    def _log_ratios(self, effect: float, coefficients: Array) -> Array:
        """From (coefficients, nodes) to (nodes, patients)."""
        held = np.clip(coefficients, -_LARGEST_COEFFICIENT, _LARGEST_COEFFICIENT)
        return np.asarray(held.T @ self.columns.T + (self.offset + effect * self._treated))

    def log_likelihood(self, effect: float, coefficients: Array) -> Array:
        """At each column of `coefficients`."""
        step = max(8, _CACHED // len(self.times))
        values = []
        for start in range(0, coefficients.shape[1], step):
            log_ratios = self._log_ratios(effect, coefficients[:, start : start + step])
            values.append(log_ratios @ self.events + self._terms(self._log_sums(log_ratios)).sum(1))
        return np.concatenate(values)

    def log_joint(self, effect: float, centre: Array, v: Array, others: Array | None = None) -> Array:
        return np.asarray(self.log_likelihood(effect, self.coefficients(v)) + self.log_priors(v).sum(0))

    def averages(self, effect: float, centre: Array, design: Array, root: Array) -> Averages:
        """From the slope and the bend at the centre. A term that bends upwards is taken as straight."""
        log_ratios = self._log_ratios(effect, self.coefficients(centre[:, None]))
        below, at, above = self._terms(self._log_sums(log_ratios) + _STENCIL[:, None])
        falls = np.maximum(below - above, 0) / (2 * _STENCIL[-1])
        bends = np.maximum(2 * at - below - above, 0) / _STENCIL[-1] ** 2
        ratios = np.exp(np.maximum(log_ratios[0] - log_ratios.max(), _UNDERFLOW))
        sums = self._sums(ratios)
        expected = ratios * self._shares(falls / sums)
        means = self._sums(ratios * design.T) / sums
        curvature = design.T * expected @ design + means * (bends - falls) @ means.T
        value = log_ratios[0] @ self.events + at.sum() - np.trace(root.T @ curvature @ root) / 2
        return Averages(value, (self.events - expected) @ design, curvature)

    @cached_property
    def separating(self) -> dict[int, Array]:
        axes = np.eye(self.dimension)
        far = axes * _FAR / np.maximum(np.abs(self.columns).max(0), 1 / _LARGEST_COEFFICIENT)
        logs = self.log_likelihood(0.0, np.hstack([far, -far, np.zeros((self.dimension, 1))]))
        is_free = (logs[:-1] > logs[-1] - _LOST).reshape(2, -1).any(0)
        return {int(j): axes[j] for j in np.flatnonzero(is_free)}


class CoxJoint(SurvivalJoint):
    """There is a sum for each event: over its risk set, in which tied events count as Efron's rule has it."""

    def __init__(self, patients: Patients, priors: Sequence[Density]) -> None:
        super().__init__(patients, priors)
        positions = np.flatnonzero(self.events)
        first, last = (ends[positions] for ends in tied_events(self.times, self.events > 0))
        self._removed = (positions - first) / (last - first + 1)
        # Each risk set is a blend of the patients from the first tied event on, and of those after the last.
        self._with_tied, self._without_tied = len(self.times) - first, len(self.times) - 1 - last
        """How many patients each of those two has."""

    @property
    def cost(self) -> int:
        return 4 * len(self.times)

    def _sums(self, ratios: Array) -> Array:
        latest = np.zeros((*ratios.shape[:-1], len(self.times) + 1))
        np.cumsum(ratios[..., ::-1], -1, out=latest[..., 1:])
        with_tied, without_tied = latest.take(self._with_tied, -1), latest.take(self._without_tied, -1)
        return np.asarray((1 - self._removed) * with_tied + self._removed * without_tied)

    def _sums_in_logs(self, log_ratios: Array) -> Array:
        latest = np.logaddexp.accumulate(np.pad(log_ratios[:, ::-1], ((0, 0), (1, 0)), constant_values=-np.inf), 1)
        with_tied, without_tied = latest[:, self._with_tied], latest[:, self._without_tied]
        return np.asarray(np.logaddexp(np.log1p(-self._removed) + with_tied, np.log(self._removed) + without_tied))

    def _shares(self, weights: Array) -> Array:
        sizes = np.concatenate([self._with_tied, self._without_tied])
        blended = np.concatenate([(1 - self._removed) * weights, self._removed * weights])
        return np.cumsum(np.bincount(sizes, blended, len(self.times) + 1)[:0:-1])

    def _terms(self, log_sums: Array) -> Array:
        return -log_sums

    def _log_survival(self, times: Array, log_sums: Array, log_ratios: Array) -> Array:
        """By Breslow's estimate of the cumulative baseline, over the same risk sets."""
        cumulative = np.append(-np.inf, np.logaddexp.accumulate(-log_sums))
        events_so_far = np.searchsorted(self.times[self.events > 0], times, "right")
        return np.asarray(-np.exp(log_ratios[:, None] + cumulative[events_so_far]))


class PiecewiseJoint(SurvivalJoint):
    """There is a sum for each interval: its exposure. `hazards` are the priors of the intervals' hazards."""

    def __init__(self, patients: Patients, priors: Sequence[Density], cuts: Array, hazards: Sequence[ArmPrior]) -> None:
        super().__init__(patients, priors)
        self.cuts = cuts
        events, exposure = interval_totals(self.times, self.events, cuts)
        self.reached = np.flatnonzero(exposure).tolist()
        """The intervals in which any patient is at risk."""
        self._exposures = time_in_intervals(self.times, cuts)[:, self.reached]
        self.hazards = [IntegratedHazard(hazards[k], events[k : k + 1]) for k in self.reached]

    @property
    def cost(self) -> int:
        return 2 * len(self.times) + 30 * sum(len(hazard.densities) for hazard in self.hazards)

    @property
    def is_log_concave(self) -> bool:
        return super().is_log_concave and all(hazard.is_log_concave for hazard in self.hazards)

    def _sums(self, ratios: Array) -> Array:
        return np.asarray(ratios @ self._exposures)

    def _sums_in_logs(self, log_ratios: Array) -> Array:
        return np.stack([log_total(log_ratios + np.log(exposure)) for exposure in self._exposures.T], 1)

    def _shares(self, weights: Array) -> Array:
        return np.asarray(self._exposures @ weights)

    def _terms(self, log_sums: Array) -> Array:
        terms = np.empty(log_sums.shape)
        for k, hazard in enumerate(self.hazards):
            terms[:, k] = hazard.log(ROW, log_sums[:, k]).value
        return terms

    def _log_survival(self, times: Array, log_sums: Array, log_ratios: Array) -> Array:
        """Averaged over the hazards: one more patient, who has no event, adds to each interval's exposure."""
        log_times = np.log(time_in_intervals(times, self.cuts)[:, self.reached])
        longer = np.logaddexp(log_sums, log_ratios[:, None, None] + log_times)
        terms = self._terms(longer.reshape(-1, len(log_sums))) - self._terms(log_sums[None])
        return np.asarray(terms.sum(1).reshape(longer.shape[:2]))
