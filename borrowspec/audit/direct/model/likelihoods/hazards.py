"""The likelihood of a log hazard ratio: with a piecewise constant baseline integrated out, or Cox's partial one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.interpolate import make_interp_spline

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.integration.solvers import ArrayFunction, scanned_peaks
from borrowspec.audit.direct.integration.spans import POSITIVE, Array, Points
from borrowspec.audit.direct.model.hyperparameters.marginals import MarginalTerm
from borrowspec.audit.direct.model.likelihoods.batches import in_batches, log_average, log_evidence
from borrowspec.audit.direct.model.likelihoods.observations import NO_DATA, ArmLikelihood
from borrowspec.audit.direct.model.priors.densities import GivenMixture
from borrowspec.graph.survival import IntervalGraph
from borrowspec.spec.planned_arms import Patients

_SCAN = np.sinh(np.linspace(-3.5, 3.5, 41))
"""Log hazard ratios at which a peak is looked for."""
_FURTHEST = 200
"""Beyond this log hazard ratio, either way, a log likelihood goes on straight."""


def _by_patient(interval: IntervalGraph, patients: Patients, values: Values) -> tuple[Array, Array]:
    """Each patient's events and time at risk in an interval, which holds an event at its end."""
    start, end = value_of(interval.start, values), value_of(interval.end, values)
    times = np.array(patients.times)
    is_inside = (times <= end) & ((times > start) | (start == 0))
    return np.array(patients.outcomes) * is_inside, np.clip(times, start, end) - start


def totals_by_interval(intervals: Sequence[IntervalGraph], patients: Patients, values: Values) -> Values:
    """Each arm's events and time at risk in each interval, counted afresh from the table."""
    treated = np.array(patients.treated, bool)
    totals = {}
    for interval in intervals:
        events, times = _by_patient(interval, patients, values)
        for group, is_member in zip(interval.groups, (treated, ~treated), strict=True):
            totals[group.outcome] = np.float64(events[is_member].sum())
            totals[group.size] = times[is_member].sum()
    return totals


@dataclass(frozen=True, eq=False)
class DirectInterval:
    """One interval with its data. Its hazard has the likelihood hazard^events * exp(-hazard * exposure).

    In that exposure, each patient's time is weighted by their hazard ratio.
    """

    graph: IntervalGraph
    prior: Sequence[MarginalTerm]
    data: Values
    effort: Effort

    @cached_property
    def _parts(self) -> GivenMixture:
        return [(term.log_weight + log, part) for term in self.prior for log, part in term.parts]

    @cached_property
    def events(self) -> float:
        return float(sum(self.data[group.outcome] for group in self.graph.groups))

    @property
    def is_empty(self) -> bool:
        return not (self.events or any(self.data[group.size] for group in self.graph.groups))

    def of_hazard(self, log_exposures: Array) -> ArmLikelihood:
        """The hazard's likelihood, with a row for each of a column of weighted exposures."""

        def log_likelihood(hazards: Points) -> Array:
            of_events = self.events * hazards.log if self.events else 0.0
            return of_events - np.exp(hazards.log + log_exposures)

        centres = np.log(self.events + 0.5) - np.where(np.isfinite(log_exposures), log_exposures, 0)
        return ArmLikelihood(log_likelihood, [(centres, (self.events + 0.5) ** -0.5)])

    def log_evidence(self, log_exposures: Array) -> Array:
        """With the hazard integrated out, at each of these weighted exposures."""

        def of_rows(rows: slice) -> Array:
            column = log_exposures[rows, None]
            return log_evidence(self._parts, self.of_hazard(column), POSITIVE, len(column), self.effort)[:, 0]

        return np.zeros(len(log_exposures)) if self.is_empty else in_batches(of_rows, len(log_exposures))

    def log_exposures_at(self, effects: Array) -> Array:
        """The weighted exposure at each log hazard ratio, without covariates."""
        treatment, control = (np.log(self.data[group.size]) for group in self.graph.groups)
        return np.logaddexp(control, treatment + effects)

    def log_likelihood(self, effects: Array) -> Array:
        """Of the log hazard ratio, without covariates."""
        return self.data[self.graph.groups[0].outcome] * effects + self.log_evidence(self.log_exposures_at(effects))

    def hazard_likelihood(self, effects: Array, masses: Array) -> ArmLikelihood:
        """What the whole trial says of this hazard, from the nodes of the log hazard ratio's posterior."""
        if self.is_empty:
            return NO_DATA
        log_exposures = self.log_exposures_at(np.clip(effects, -_FURTHEST, _FURTHEST))
        log_shares = (np.log(masses) - self.log_evidence(log_exposures))[:, None]

        def log_terms(rows: slice, hazards: Points) -> Array:
            return log_shares[rows] + self.of_hazard(log_exposures[rows, None]).log_likelihood(hazards)

        peaks = self.of_hazard(log_exposures[np.argmax(masses)]).peaks
        return ArmLikelihood(partial(log_average, log_terms, len(effects), self.effort), peaks, holds_integral=True)


class PiecewiseLikelihood:
    """The log likelihood of every patient's log hazard ratio, with each interval's hazard integrated out."""

    def __init__(self, intervals: Sequence[DirectInterval], patients: Patients, values: Values) -> None:
        self._intervals = [interval for interval in intervals if not interval.is_empty]
        self._events = np.array(patients.outcomes, float)
        self._times = np.transpose([_by_patient(interval.graph, patients, values)[1] for interval in self._intervals])

    @cached_property
    def _log_evidences(self) -> list[ArrayFunction]:
        """For each interval, a spline in the log of its weighted exposure."""
        splines: list[ArrayFunction] = []
        for interval, times in zip(self._intervals, self._times.T, strict=True):
            knots = np.log(times.sum() or 1) + 4 * np.sinh(np.linspace(-3, 3, interval.effort(501, 701)))
            logs = interval.log_evidence(knots)
            splines.append(partial(_straight_beyond, make_interp_spline(knots, logs, 5), knots[0], knots[-1]))
        return splines

    def __call__(self, log_ratios: Array) -> Array:
        """From a row of log hazard ratios for each point, with a column for each patient."""
        top = log_ratios.max(1, keepdims=True)
        log_exposures = top + np.log(np.exp(log_ratios - top) @ self._times)
        pairs = zip(self._log_evidences, log_exposures.T, strict=True)
        return log_ratios @ self._events + sum(spline(column) for spline, column in pairs)


class PartialLikelihood:
    """Cox's log partial likelihood of every patient's log hazard ratio, with Efron's rule for ties."""

    def __init__(self, patients: Patients) -> None:
        times, self._events = np.array(patients.times), np.array(patients.outcomes, float)
        # From the last time to the first, and at one time the censored before the events. Each risk set is a start.
        self._order = np.lexsort((self._events, -times))
        times, has_event = times[self._order], self._events[self._order] > 0
        self._ends = np.searchsorted(-times, -times[has_event], side="right")
        """For each event, how many are at risk."""
        _, first, index, counts = np.unique(self._ends, return_index=True, return_inverse=True, return_counts=True)
        self._starts = self._ends - counts[index]
        """How many of those have no event at that time."""
        self._shares = (np.arange(len(index)) - first[index]) / counts[index]
        """The share of the tied events that is taken to have gone before."""

    def __call__(self, log_ratios: Array) -> Array:
        """From a row of log hazard ratios for each point, with a column for each patient."""
        top = log_ratios.max(1, keepdims=True)
        sums = np.cumsum(np.pad(np.exp(log_ratios[:, self._order] - top), ((0, 0), (1, 0))), 1)
        at_risk = (1 - self._shares) * sums[:, self._ends] + self._shares * sums[:, self._starts]
        return log_ratios @ self._events - (top + np.log(at_risk)).sum(1)


def _straight_beyond(function: ArrayFunction, low: float, high: float, x: Array) -> Array:
    """A log likelihood between two limits, and beyond them the straight line on which it ends, unless that rises."""
    flat = np.ravel(x)
    inside = np.clip(flat, low, high)
    logs = function(inside)
    if np.any(inside != flat):
        ends = function(np.array([low, low + 1, high - 1, high]))
        falls = np.where(flat < low, ends[1] - ends[0], ends[2] - ends[3])
        logs = logs - np.where(falls > 1e-6, falls * np.abs(flat - inside), 0)
    return logs.reshape(np.shape(x))


def of_effect(function: ArrayFunction) -> ArmLikelihood:
    """From the log likelihood at a flat array of log hazard ratios."""
    anywhere = partial(_straight_beyond, function, -_FURTHEST, _FURTHEST)
    # Without an event in some arm there may be no peak.
    peaks = scanned_peaks(anywhere, _SCAN) or [(0.0, 1.0)]
    return ArmLikelihood(lambda points: anywhere(points.x), peaks, holds_integral=True)


def over_baseline(intervals: Sequence[DirectInterval]) -> ArmLikelihood:
    """The likelihood of the log hazard ratio without covariates, from each interval's totals."""
    return of_effect(lambda effects: sum(interval.log_likelihood(effects) for interval in intervals))


def without_baseline(patients: Patients, effort: Effort) -> ArmLikelihood:
    """The partial likelihood of the log hazard ratio without covariates."""
    of_patients, treated = PartialLikelihood(patients), np.array(patients.treated, float)

    def log_likelihood(effects: Array) -> Array:
        effort.spend(len(effects) * len(treated))
        return in_batches(lambda rows: of_patients(np.outer(effects[rows], treated)), len(effects))

    return of_effect(log_likelihood)
