"""The joint density of a regression's coefficients given a table of patients, and a normal approximation to it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.formulas import cleaned, value_of
from borrowspec.audit.direct.integration.solvers import ArrayFunction
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.integration.tables import PointMass
from borrowspec.audit.direct.model.likelihoods.observations import Observation
from borrowspec.audit.direct.model.priors.densities import GivenDensity
from borrowspec.expressions.symbols import X
from borrowspec.likelihoods.groups import INTERCEPT, Group
from borrowspec.spec.planned_arms import Patients

_CHUNK = 30_000
_FOR_PATIENTS, _FOR_PRIORS = np.linspace(-4, 4, 9), np.linspace(-5, 5, 201)
"""Normal scores at which to average. A prior may have a kink, and needs more."""
_LEAST_SD = 1e-3
"""Of a linear predictor, so that rounding does not swamp its curvature."""
_DIFFERENCE_STEP = 0.7
"""In sds of the normal approximation."""
_MAX_STEPS, _CONVERGED, _DAMPING = 100, 3e-4, 0.85
_LONGEST_STEP = 3
"""In a linear predictor, or in the coordinate of a bounded prior."""


@dataclass(frozen=True)
class Stratum(ABC):
    """Patients who have a factor of the likelihood to themselves."""

    columns: Array
    """What multiplies the effect, any intercept and each coefficient in the linear predictor of each row."""

    @abstractmethod
    def log_likelihood(self, predictors: Array) -> Array:
        """From a row of linear predictors for each point."""

    @abstractmethod
    def derivatives(self, predictors: Array, slopes: Array, covariance: Array) -> tuple[Array, Array]:
        """The gradient of the log likelihood and its curvature, averaged over a normal approximation.

        `predictors` are those at its centre, and `slopes` theirs in each coordinate.
        """


@dataclass(frozen=True)
class OutcomeStratum(Stratum):
    """The patients of one group who have one outcome. Those with equal covariates share a row."""

    observation: Observation
    counts: Array

    def log_likelihood(self, predictors: Array) -> Array:
        return self.observation.on_working_scale(predictors) @ self.counts

    def derivatives(self, predictors: Array, slopes: Array, covariance: Array) -> tuple[Array, Array]:
        sds = np.sqrt((slopes @ covariance * slopes).sum(1) + _LEAST_SD**2)
        first, second = _mean_derivatives(self.observation.on_working_scale, predictors, sds, _FOR_PATIENTS)
        return self.counts * first @ slopes, slopes.T * (self.counts * np.abs(second)) @ slopes


@dataclass(frozen=True)
class SurvivalStratum(Stratum):
    """All the patients of a survival trial. The baseline ties them together, so their likelihood is no product."""

    of_patients: ArrayFunction

    def log_likelihood(self, predictors: Array) -> Array:
        return self.of_patients(predictors)

    def derivatives(self, predictors: Array, slopes: Array, covariance: Array) -> tuple[Array, Array]:
        """By central differences, along directions that are independent under the approximation."""
        steps = _DIFFERENCE_STEP * np.linalg.cholesky(covariance)
        moves = (slopes @ steps).T

        def even_and_odd(shifts: Array) -> tuple[Array, Array]:
            ahead, behind = self.of_patients(predictors + shifts), self.of_patients(predictors - shifts)
            return ahead + behind, ahead - behind

        second = np.array([even_and_odd(move - moves)[0] - even_and_odd(move + moves)[0] for move in moves]) / 4
        sizes, directions = np.linalg.eigh(second)
        back = np.linalg.inv(steps).T
        return back @ even_and_odd(moves)[1] / 2, back @ (directions * np.abs(sizes)) @ directions.T @ back.T


def survival_strata(patients: Patients, of_patients: ArrayFunction) -> list[Stratum]:
    """`of_patients` is the log likelihood, from a row of all the patients' log hazard ratios for each point."""
    return [SurvivalStratum(np.column_stack([patients.treated, *patients.covariates]).astype(float), of_patients)]


def strata_of(groups: Sequence[Group], patients: Patients) -> list[Stratum]:
    """`groups` are the treated and the controls."""
    treated, outcomes = np.array(patients.treated, bool), np.array(patients.outcomes)
    covariates = np.array(patients.covariates, float).T
    strata: list[Stratum] = []
    for group, is_member in zip(groups, (treated, ~treated), strict=True):
        slopes = [value_of(sp.diff(group.predictor, symbol), {}) for symbol in (X, INTERCEPT)]
        for outcome in np.unique(outcomes[is_member]):
            rows, counts = np.unique(covariates[is_member & (outcomes == outcome)], axis=0, return_counts=True)
            columns = np.column_stack([np.tile(slopes, (len(rows), 1)), rows])
            strata.append(
                OutcomeStratum(columns, Observation(group.likelihood, float(outcome), 1.0), counts.astype(float))
            )
    return strata


@dataclass(frozen=True)
class NormalApproximation:
    centre: Array
    precision: Array

    @cached_property
    def covariance(self) -> Array:
        return np.linalg.inv(self.precision)

    @property
    def sds(self) -> Array:
        return np.sqrt(np.diag(self.covariance))


def _mean_derivatives(function: ArrayFunction, means: Array, sds: Array, scores: Array) -> tuple[Array, Array]:
    """The slope of a function, and minus its second derivative, each averaged over normal distributions.

    They are those of the parabola that fits it best under the normal weights, so a kink does no harm.
    """
    values = function(means + np.multiply.outer(scores, sds))
    weights = np.exp(-(scores**2) / 2)
    squares = scores**2 - weights @ scores**2 / weights.sum()
    linear, square = (weights * basis @ values / (weights @ basis**2) for basis in (scores, squares))
    return linear / sds, -2 * square / sds**2


@dataclass(frozen=True)
class CoefficientDensity:
    """The likelihood times one prior for each column, in the coordinates of the priors that are not point masses."""

    strata: Sequence[Stratum]
    priors: Sequence[GivenDensity | PointMass]

    def at_effect(self, effect: float) -> "CoefficientDensity":
        return replace(self, priors=[PointMass(effect), *self.priors[1:]])

    @cached_property
    def free(self) -> list[GivenDensity]:
        """The continuous priors."""
        return [prior for prior in self.priors if isinstance(prior, GivenDensity)]

    @cached_property
    def _designs(self) -> list[tuple[Array, Array]]:
        """For each stratum: the columns of the free coefficients, and the rest of the linear predictor."""
        is_free = [isinstance(prior, GivenDensity) for prior in self.priors]
        known = [prior.value if isinstance(prior, PointMass) else 0.0 for prior in self.priors]
        return [(stratum.columns[:, is_free], stratum.columns @ known) for stratum in self.strata]

    def log(self, u: Array) -> Array:
        """The log density at each row of u."""
        values, logs = np.empty_like(u), np.zeros(len(u))
        for axis, prior in enumerate(self.free):
            values[:, axis] = prior.span.at(u[:, axis]).x
            logs += prior.log_density_in(prior.span, u[:, axis])
        for stratum, (columns, known) in zip(self.strata, self._designs, strict=True):
            rows = max(1, _CHUNK // len(known))
            for start in range(0, len(u), rows):
                predictors = values[start : start + rows] @ columns.T + known
                logs[start : start + rows] += stratum.log_likelihood(predictors)
        return cleaned(logs)

    @cached_property
    def _is_bounded(self) -> Array:
        return np.array([any(prior.span.bounded) for prior in self.free])

    def _linearised(self, u: Array) -> list[tuple[Array, Array]]:
        """For each stratum: the linear predictors at one point, and their slopes in each coordinate."""
        pairs = list(zip(self.free, u, strict=True))
        values = np.array([prior.span.at(place).x for prior, place in pairs])
        slopes = np.exp([prior.span.log_slope(place) for prior, place in pairs])
        return [(columns @ values + known, columns * slopes) for columns, known in self._designs]

    def _of_likelihood(self, fit: NormalApproximation) -> tuple[Array, Array]:
        """The gradient of the log likelihood and its curvature, averaged over the approximation."""
        gradient, curvature = np.zeros_like(fit.centre), np.zeros_like(fit.precision)
        for stratum, (predictors, slopes) in zip(self.strata, self._linearised(fit.centre), strict=True):
            first, second = stratum.derivatives(predictors, slopes, fit.covariance)
            gradient += first
            curvature += second
        # The value of a bounded coefficient bends with its coordinate, by at most its slope.
        return gradient, curvature + np.diag(np.abs(gradient) * self._is_bounded)

    def _of_priors(self, fit: NormalApproximation) -> tuple[Array, Array]:
        """The same for the priors."""

        def log_priors(u: Array) -> Array:
            return np.column_stack([prior.log_density_in(prior.span, u[:, i]) for i, prior in enumerate(self.free)])

        gradient, curvature = _mean_derivatives(log_priors, fit.centre, fit.sds, _FOR_PRIORS)
        centres, widths = np.array([prior.peaks[0] for prior in self.free], float).T
        # In a heavy tail the curvature is negative, and that of a normal with a part of the pull stands in.
        least = (np.abs(gradient) + 0.01 / widths) / (np.abs(fit.centre - centres) + widths) / 2
        return gradient, np.diag(np.maximum(curvature, least))

    def _first_approximation(self) -> NormalApproximation:
        centres, widths = np.array([prior.peaks[0] for prior in self.free], float).T
        centre = np.where(self._is_bounded, centres, 0.0)
        return NormalApproximation(centre, sum(x.T @ x for _, x in self._linearised(centre)) + np.diag(widths**-2))

    def approximation(self, start: NormalApproximation | None = None) -> NormalApproximation:
        """By Newton's method on averaged derivatives, which finds about the mean and the covariance."""
        fit = start or self._first_approximation()
        for _ in range(_MAX_STEPS):
            gradient, curvature = self._of_likelihood(fit)
            prior_gradient, prior_curvature = self._of_priors(fit)
            change = _DAMPING * (curvature + prior_curvature - fit.precision)
            step = _DAMPING * np.linalg.solve(fit.precision + change, gradient + prior_gradient)
            moves = [step * self._is_bounded, *(slopes @ step for _, slopes in self._linearised(fit.centre))]
            step /= max(1, np.abs(np.concatenate(moves)).max() / _LONGEST_STEP)
            is_settled = step @ fit.precision @ step + np.square(fit.covariance @ change).trace() < _CONVERGED**2
            fit = NormalApproximation(fit.centre + step, fit.precision + change)
            if is_settled:
                break
        return fit
