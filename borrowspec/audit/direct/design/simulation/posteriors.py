"""From the patients of many trials to the parameter's posterior after each."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import logsumexp

from borrowspec.audit.direct.design.simulation.cells import (
    CellPosteriors,
    Cells,
    LogLikelihoods,
    Prior,
    posterior_cells,
    prior_cells,
)
from borrowspec.audit.direct.design.simulation.patients import SeenPatients
from borrowspec.audit.direct.design.truths import TruthScales
from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.spans import LINE, POSITIVE, Array
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.trials import DirectTrial

_KNOT_STEP = 0.2
"""A log likelihood is a spline through points so far apart, in the log of a hazard ratio or of an exposure."""
_HAZARD_CELLS, _HAZARD_REACH = 800, 6
_LEAST_MASS = 1e-17
"""A cell's mass is lost in rounding below this, and a floor keeps the log likelihood smooth."""


def prior_of(arm: DirectArm) -> Prior:
    if arm.depends_on_data:
        raise Unchecked("the audit's second simulation needs a prior that does not depend on the data")
    try:
        return arm.prior.whole
    except Absent:
        (term,) = arm.terms
        assert term.density
        return term.density.given(arm.values).log_density


def _log_hazard_likelihoods(events: Array, exposure: Array, log_hazards: Array) -> Array:
    """As (exposures, hazards). `events` has one number for each exposure, or for all."""
    with_events = np.where(events[:, None] > 0, np.outer(events, log_hazards), 0)
    return with_events - np.outer(exposure, np.exp(log_hazards))


def _constant_hazard(arm: DirectArm, events: Array, exposure: Array) -> Cells:
    def log_likelihoods(trials: Array, log_hazards: Array) -> Array:
        return _log_hazard_likelihoods(events[trials], exposure[trials], log_hazards)

    centres = np.where(exposure > 0, np.log((events + 0.5) / exposure), np.nan)
    return posterior_cells(prior_of(arm), POSITIVE, log_likelihoods, centres, (events + 0.5) ** -0.5)


def _knots(points: Array) -> Array:
    low, high = points.min() - _KNOT_STEP, points.max() + _KNOT_STEP
    return np.linspace(low, high, int((high - low) / _KNOT_STEP) + 4)


def _over_hazard(prior: Prior, events: Array, exposures: Array) -> Array:
    """The log of an interval's likelihood, summed over the cells of its hazard. `exposures` are (trials, effects)."""
    logs = np.zeros(exposures.shape)
    is_exposed = exposures[:, 0] > 0
    if not is_exposed.any():
        return logs
    peaks = np.log((events[is_exposed, None] + 0.5) / exposures[is_exposed])
    edges = np.linspace(peaks.min() - _HAZARD_REACH, peaks.max() + _HAZARD_REACH, _HAZARD_CELLS + 1)
    cells = prior_cells(prior, POSITIVE, edges)
    log_masses = np.log(np.maximum(cells.masses, _LEAST_MASS))
    for count in np.unique(events[is_exposed]):
        chosen = is_exposed & (events == count)
        knots = _knots(np.log(exposures[chosen]))
        terms = _log_hazard_likelihoods(np.array([count]), np.exp(knots), cells.middles) + log_masses
        logs[chosen] = CubicSpline(knots, logsumexp(terms, axis=1))(np.log(exposures[chosen]))
    return logs


def _piecewise(priors: list[Prior], cuts: Array, seen: SeenPatients, effects: Array) -> Array:
    """As (trials, effects): the log likelihood, with each interval's hazard summed out."""
    logs = np.zeros((len(seen.times), len(effects)))
    for prior, start, end in zip(priors, np.append(0, cuts), np.append(cuts, np.inf), strict=True):
        (treated_events, treated_time), (events, time) = (seen.totals(group, start, end) for group in (0, 1))
        exposures = time[:, None] + np.outer(treated_time, np.exp(effects))
        logs += np.outer(treated_events, effects) + _over_hazard(prior, treated_events + events, exposures)
    return logs


def _partial(seen: SeenPatients, effects: Array) -> Array:
    """The same for Cox's likelihood. Drawn times have no ties, but a censoring may fall on the day of an event."""
    latest_first = np.lexsort((seen.events, -seen.times))
    is_treated, events = (seen.group == 0)[latest_first], np.take_along_axis(seen.events, latest_first, 1)
    treated, untreated = (np.cumsum(in_arm, 1)[events] for in_arm in (is_treated, ~is_treated))
    trials = np.nonzero(events)[0]
    at_risk = [np.bincount(trials, np.log(untreated + treated * np.exp(effect)), len(events)) for effect in effects]
    return np.outer((events & is_treated).sum(1), effects) - np.transpose(at_risk)


def _through_knots(at: Callable[[SeenPatients, Array], Array], seen: SeenPatients) -> LogLikelihoods:
    def log_likelihoods(trials: Array, effects: Array) -> Array:
        knots = _knots(effects)
        return at(seen[trials], knots) @ CubicSpline(knots, np.eye(len(knots)))(effects).T

    return log_likelihoods


class DirectAnalysis:
    """The model of a survival trial, as the second simulation applies it."""

    def __init__(self, trial: DirectTrial) -> None:
        self.trial = trial
        self.baseline = trial.analysis.arms[0].sampling.baseline
        hazards = self.baseline.hazards if self.baseline else ()
        arms = {arm: DirectArm(arm, trial.constants, trial.reader, trial.protective) for arm in dict.fromkeys(hazards)}
        self._hazard_priors = [prior_of(arms[hazard]) for hazard in hazards]

    def _log_hazard_ratio(self, seen: SeenPatients) -> Cells:
        assert self.baseline
        cuts = np.array([self.trial.value(cut) for cut in self.baseline.cuts])
        at = partial(_piecewise, self._hazard_priors, cuts) if self._hazard_priors else _partial
        (treated_events, treated_time), (events, time) = seen.totals(0), seen.totals(1)
        centres = np.log((treated_events + 0.5) / treated_time) - np.log((events + 0.5) / time)
        centres[np.isinf(centres)] = np.nan
        widths = np.sqrt(1 / (treated_events + 0.5) + 1 / (events + 0.5))
        return posterior_cells(prior_of(self.trial.arms[0]), LINE, _through_knots(at, seen), centres, widths)

    def posteriors(self, seen: SeenPatients) -> CellPosteriors:
        if self.baseline:
            return CellPosteriors([self._log_hazard_ratio(seen)], LINE, None, LINE)
        arms = [_constant_hazard(arm, *seen.totals(index)) for index, arm in enumerate(self.trial.arms)]
        scales = TruthScales(self.trial.analysis)
        return CellPosteriors(arms, POSITIVE, scales.common, scales.effect if scales.common else POSITIVE)
