"""The likelihood of the effect in a regression with covariates, with the intercept and coefficients integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import sympy as sp
from scipy.interpolate import make_interp_spline

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, cleaned, log_sum, value_of
from borrowspec.audit.direct.integration.panels import around
from borrowspec.audit.direct.integration.spans import Array, Peak, Points
from borrowspec.audit.direct.integration.tables import PointMass
from borrowspec.audit.direct.model.likelihoods.importance import REPLICATES, ImportanceSampler, standard_rule
from borrowspec.audit.direct.model.likelihoods.observations import Observation
from borrowspec.audit.direct.model.priors.densities import GivenDensity, GivenMixture, member_density
from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.symbols import X
from borrowspec.graph.nodes import Member
from borrowspec.likelihoods.groups import INTERCEPT, Group
from borrowspec.spec.plan import Patients

ADJUSTED_ACCURACY = 1e-4
"""What the main computation states for a probability under this model."""
_ANCHOR = Member(NORMAL, (sp.S.Zero, sp.Integer(6)))
"""A prior for the effect, only to place the knots: under separation the likelihood has no peak."""
_CHUNK = 30_000
_STEP = 1e-3
"""For differences in a linear predictor."""
_MAX_NEWTON_STEPS, _CONVERGED = 100, 1e-5
"""Steps are measured in sds."""
_FIRST_SIZE, _PILOT_SIZE, _MAX_SIZE = 512, 2048, 2**19
"""Numbers of points."""
_CHECKED_KNOTS = np.array([-3, 0, 3])
"""Counted from the middle one. They lie about 1.5 sds apart."""
_LOOSER_LEVEL = 0.25
"""The likelihood's own level matters only to the predictive, which is judged more loosely."""
_HOPELESS = 10
"""A rule that misses its target error by this factor is not used."""


class DataWithPatients(dict[sp.Symbol, Array]):
    """The counts by arm, with the patients that they count."""

    def __init__(self, counts: Values, patients: Patients) -> None:
        super().__init__(counts)
        self.patients = patients


@dataclass(frozen=True)
class _Stratum:
    """The patients of one group who have one outcome. Those with equal covariates share a row."""

    observation: Observation
    columns: Array
    """What multiplies the effect, the intercept and each coefficient in the linear predictor."""
    counts: Array


def _strata(groups: Sequence[Group], patients: Patients) -> list[_Stratum]:
    treated, outcomes = np.array(patients.treated, bool), np.array(patients.outcomes)
    covariates = np.array(patients.covariates, float).T
    strata = []
    for group, is_member in zip(groups, (treated, ~treated), strict=True):
        slopes = [value_of(sp.diff(group.predictor, symbol), {}) for symbol in (X, INTERCEPT)]
        for outcome in np.unique(outcomes[is_member]):
            rows, counts = np.unique(covariates[is_member & (outcomes == outcome)], axis=0, return_counts=True)
            columns = np.column_stack([np.tile(slopes, (len(rows), 1)), rows])
            strata.append(_Stratum(Observation(group.likelihood, float(outcome), 1.0), columns, counts.astype(float)))
    return strata


@dataclass(frozen=True)
class _NormalFit:
    """A normal approximation. The columns of `axes` are independent directions, each one sd long."""

    centre: Array
    axes: Array

    @property
    def sds(self) -> Array:
        return np.linalg.norm(self.axes, axis=1)


@dataclass(frozen=True)
class _JointDensity:
    """The likelihood times one prior for each column, in the coordinates of the priors that are not point masses."""

    strata: Sequence[_Stratum]
    priors: Sequence[GivenDensity | PointMass]

    def at_effect(self, effect: float) -> "_JointDensity":
        return replace(self, priors=[PointMass(effect), *self.priors[1:]])

    @cached_property
    def free(self) -> dict[int, GivenDensity]:
        """The continuous priors by column. Those with the heaviest tails come last, where an axis moves them alone."""
        free = {column: prior for column, prior in enumerate(self.priors) if isinstance(prior, GivenDensity)}

        def tail_height(column: int) -> float:
            prior = free[column]
            near, *far = prior.log_density_in(prior.span, around(prior.peaks[0], np.array([0, -100, 100])))
            return float(np.round(max(far) - near))

        return {column: free[column] for column in sorted(free, key=tail_height)}

    @cached_property
    def _designs(self) -> list[tuple[Array, Array]]:
        """For each stratum: the free columns, and the rest of the linear predictor."""
        known = [prior.value if isinstance(prior, PointMass) else 0.0 for prior in self.priors]
        return [(stratum.columns[:, list(self.free)], stratum.columns @ known) for stratum in self.strata]

    def log(self, u: Array) -> Array:
        """At each row of u."""
        values, logs = np.empty_like(u), np.zeros(len(u))
        for axis, prior in enumerate(self.free.values()):
            values[:, axis] = prior.span.at(u[:, axis]).x
            logs += prior.log_density_in(prior.span, u[:, axis])
        for stratum, (columns, known) in zip(self.strata, self._designs, strict=True):
            rows = max(1, _CHUNK // len(known))
            for start in range(0, len(u), rows):
                predictors = values[start : start + rows] @ columns.T + known
                logs[start : start + rows] += stratum.observation.on_working_scale(predictors) @ stratum.counts
        return cleaned(logs)

    def _of_likelihood(self, u: Array) -> tuple[Array, Array]:
        """The gradient of the log likelihood at one point, and its curvature made positive."""
        spans = [prior.span for prior in self.free.values()]
        values = np.array([span.at(place).x for span, place in zip(spans, u, strict=True)])
        slopes = np.exp([span.log_slope(place) for span, place in zip(spans, u, strict=True)])
        gradient, curvature = np.zeros(len(u)), np.zeros((len(u), len(u)))
        for stratum, (columns, known) in zip(self.strata, self._designs, strict=True):
            predictors = columns @ values + known + np.array([[-_STEP], [0], [_STEP]])
            before, at, after = stratum.observation.on_working_scale(predictors) * stratum.counts
            scaled = columns * slopes
            gradient += (after - before) / (2 * _STEP) @ scaled
            curvature += scaled.T * np.abs(2 * at - before - after) / _STEP**2 @ scaled
        # The coordinate of a bounded prior bends by at most its slope.
        return gradient, curvature + np.diag(np.abs(gradient) * [any(span.bounded) for span in spans])

    def _of_priors(self, u: Array, steps: Array) -> tuple[Array, Array]:
        """The same for the priors, from differences over whole `steps`, which smooth a kink."""
        gradient, curvature = np.zeros(len(u)), np.zeros(len(u))
        for axis, prior in enumerate(self.free.values()):
            before, at, after = prior.log_density_in(prior.span, u[axis] + steps[axis] * np.array([-1, 0, 1]))
            centre, width = prior.peaks[0]
            gradient[axis] = (after - before) / (2 * steps[axis])
            # In a heavy tail the curvature is negative, and that of a normal with the same pull stands in.
            least = (abs(gradient[axis]) + 0.01 / width) / (abs(u[axis] - centre) + width)
            curvature[axis] = max((2 * at - before - after) / steps[axis] ** 2, least)
        return gradient, np.diag(curvature)

    def normal_fit(self, start: _NormalFit | None = None) -> _NormalFit:
        """By Newton's method. It only places points."""
        if start is None:
            centres, widths = np.array([prior.peaks[0] for prior in self.free.values()], float).T
            is_bounded = [any(prior.span.bounded) for prior in self.free.values()]
            start = _NormalFit(np.where(is_bounded, centres, 0.0), np.diag(np.minimum(widths, 1)))
        fit = start
        for _ in range(_MAX_NEWTON_STEPS):
            gradient, curvature = self._of_likelihood(fit.centre)
            prior_gradient, prior_curvature = self._of_priors(fit.centre, fit.sds / 2)
            # Lower triangular, so that each axis moves one coefficient and the later ones.
            axes = np.linalg.inv(np.linalg.cholesky((curvature + prior_curvature)[::-1, ::-1]).T)[::-1, ::-1]
            step = axes.T @ (gradient + prior_gradient)
            length = float(np.linalg.norm(step))
            fit = _NormalFit(fit.centre + self._damped(fit.centre, axes @ step, length), axes)
            if length < _CONVERGED:
                break
        return fit

    def _damped(self, centre: Array, step: Array, length: float) -> Array:
        """A Newton step of `length` sds. A long one may overshoot, and is cut to the best of its halves."""
        if length < 0.5:
            return step
        steps = 0.5 ** np.arange(12)[:, None] * step
        return steps[np.argmax(self.log(centre + steps))]


class _Combination:
    """The log likelihood of the effect at the knots, under one component of each prior."""

    def __init__(self, joint: _JointDensity, knots: Array, effort: Effort) -> None:
        self.effort, self.middle = effort, len(knots) // 2
        self.joints = [joint.at_effect(knot) for knot in knots]
        self.dimensions = len(self.joints[0].free)
        # The maps and the priors take about as long for each point as ten patients do for each coefficient.
        self.cost = sum(len(stratum.counts) for stratum in joint.strata) + 10 * self.dimensions

    @cached_property
    def _samplers(self) -> list[ImportanceSampler]:
        """One for each knot. They are fitted outwards from the middle, so that each search starts near its end."""
        fits = {self.middle: self.joints[self.middle].normal_fit()}
        for knot in range(self.middle + 1, len(self.joints)):
            fits[knot] = self.joints[knot].normal_fit(fits[knot - 1])
        for knot in reversed(range(self.middle)):
            fits[knot] = self.joints[knot].normal_fit(fits[knot + 1])
        return [ImportanceSampler(joint.log, fits[i].centre, fits[i].axes) for i, joint in enumerate(self.joints)]

    @cached_property
    def _move(self) -> tuple[Array, Array]:
        return self._samplers[self.middle].fitted_move(standard_rule(self.dimensions, _PILOT_SIZE, self.effort(1, 2)))

    def replicates(self, size: int, knots: Sequence[int]) -> Array:
        """A row of log likelihoods for each knot. All knots share their points, so errors cancel in their ratios."""
        if not self.dimensions:
            return np.array([self.joints[knot].log(np.zeros((REPLICATES, 0))) for knot in knots])
        rule = standard_rule(self.dimensions, size, self.effort(3, 4)).moved(*self._move)
        rows = []
        for knot in knots:
            self.effort.spend(size * self.cost // 3)
            rows.append(self._samplers[knot].log_integrals(rule))
        return np.array(rows)

    def log_likelihoods(self, share: float) -> Array:
        """With as many points as the accuracy needs, for a combination with about this share of the posterior."""
        target = self.effort(2.5e-4, 1e-4) / np.sqrt(share)
        largest = min(_MAX_SIZE, self.effort(5e8, 2e9) * np.sqrt(share) / (self.cost * len(self.joints)))
        size = _FIRST_SIZE
        while (error := self._error(size, share)) > target and 2 * size <= largest:
            size *= 2
        if not error < _HOPELESS * target:
            raise Unchecked("the audit's sampling of the coefficients does not reach the accuracy that it needs")
        return log_sum(self.replicates(size, range(len(self.joints))), 1) - np.log(REPLICATES)

    def _error(self, size: int, share: float) -> float:
        """The standard error of the log likelihood ratios between knots, and of its weight among the others."""
        logs = self.replicates(size, self.middle + _CHECKED_KNOTS)
        variance = np.diff(logs, axis=0).var(1, ddof=1).sum() + (1 - share + _LOOSER_LEVEL) ** 2 * logs[1].var(ddof=1)
        return float(np.sqrt(variance / REPLICATES))


class AdjustedLikelihood:
    """The log likelihood of the effect, as a spline through its values at knots."""

    def __init__(
        self, groups: Sequence[Group], patients: Patients, priors: Sequence[GivenMixture], effort: Effort
    ) -> None:
        """`groups` are the treated and the controls. `priors` are the intercept's, then each covariate's."""
        strata, anchor = _strata(groups, patients), member_density(_ANCHOR, effort).given({})
        joints, log_weights = [], []
        for choice in product(*priors):
            joints.append(_JointDensity(strata, [anchor, *(part for _, part in choice)]))
            log_weights.append(sum(log_weight for log_weight, _ in choice))
        self.peak = _peak_of_effect(joints, log_weights)
        steps = effort(0.25, 0.21) * np.arange(-effort(13, 17), effort(13, 17) + 1)
        self._knots = around(self.peak, 2 * np.sinh(steps))
        combinations = [_Combination(joint, self._knots, effort) for joint in joints]
        shares = _shares(combinations, log_weights)
        logs = [combination.log_likelihoods(share) for combination, share in zip(combinations, shares, strict=True)]
        self._logs = log_sum(np.array(logs) + np.array(log_weights)[:, None], 0)
        self._splines = [
            (log_weight, make_interp_spline(self._knots, at_knots, 5))
            for log_weight, at_knots in zip(log_weights, logs, strict=True)
        ]

    def log_likelihood(self, points: Points) -> Array:
        """Beyond the knots it goes on straight, as a log-concave likelihood at most does, and never rises."""
        inside = np.clip(points.x, self._knots[0], self._knots[-1])
        slopes = np.diff(self._logs) / np.diff(self._knots)
        beyond = np.minimum((points.x - inside) * np.where(points.x < inside, slopes[0], slopes[-1]), 0)
        return np.logaddexp.reduce([log_weight + spline(inside) for log_weight, spline in self._splines]) + beyond


def _peak_of_effect(joints: Sequence[_JointDensity], log_weights: Sequence[float]) -> Peak:
    """Under the combination of components that Laplace's approximation finds likeliest."""
    candidates = []
    for joint, log_weight in zip(joints, log_weights, strict=True):
        fit, axis = joint.normal_fit(), list(joint.free).index(0)
        log_volume = np.linalg.slogdet(np.sqrt(2 * np.pi) * fit.axes)[1]
        candidates.append((log_weight + joint.log(fit.centre[None])[0] + log_volume, fit.centre[axis], fit.sds[axis]))
    _, centre, width = max(candidates)
    return centre, width


def _shares(combinations: Sequence[_Combination], log_weights: Sequence[float]) -> Array:
    """Roughly each combination's share of the likelihood: the largest at any of the checked knots."""
    rough = [part.replicates(_FIRST_SIZE, part.middle + _CHECKED_KNOTS).mean(1) for part in combinations]
    logs = np.array(rough) + np.array(log_weights)[:, None]
    return np.maximum(np.exp(logs - log_sum(logs, 0)).max(1), 1e-6)
