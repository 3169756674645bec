"""The likelihood of the effect in a regression with covariates, with the intercept and coefficients integrated out.

At each of about 30 knots of the effect, that integral is taken by importance sampling. All knots use the same points in
standard coordinates, so that most of the error cancels in the likelihood ratios, on which the posterior rests.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import product

import numpy as np
import sympy as sp
from scipy.interpolate import make_interp_spline
from scipy.special import softmax

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, log_sum
from borrowspec.audit.direct.integration.panels import around
from borrowspec.audit.direct.integration.spans import Array, Peak, Points
from borrowspec.audit.direct.model.likelihoods.coefficients import CoefficientDensity, NormalApproximation, Stratum
from borrowspec.audit.direct.model.likelihoods.importance import AxisMaps, SamplingRule, student_rule
from borrowspec.audit.direct.model.priors.densities import GivenMixture, member_density
from borrowspec.distributions.families import NORMAL
from borrowspec.graph.nodes import Member
from borrowspec.spec.planned_arms import Patients

ADJUSTED_ACCURACY = 1e-4
"""What the main computation states for a probability under this model."""
_ANCHOR = Member(NORMAL, (sp.S.Zero, sp.Integer(6)))
"""A prior for the effect, only to place the knots: under separation the likelihood has no peak."""
_REPLICATES = 4
"""How many independent rules are used. Their spread shows their error."""
_FIRST_SIZE, _PILOT_SIZE, _MAX_SIZE = 256, 2048, 2**18
"""Numbers of points in one rule."""
_DEGREES_OF_FREEDOM = (1000, 60, 15, 5)
_MAIN_KNOTS, _CENTRAL = np.array([-9, -6, -3, 0, 3, 6, 9]), slice(2, 5)
"""Counted from the middle one. The central three lie about 1.5 sds apart."""
_LOOSER_LEVEL = 0.1
"""The likelihood's own level matters only to the predictive, which is judged more loosely."""
_HOPELESS = 10
"""A rule that misses its target error by this factor is not used."""
_FAR, _HEAVY_FALL = 30, 25
"""A coefficient has a heavy tail if, this many sds away, the log density has fallen by less than this."""


class DataWithPatients(dict[sp.Symbol, Array]):
    """The counts by arm, with the patients that they count."""

    def __init__(self, counts: Values, patients: Patients) -> None:
        super().__init__(counts)
        self.patients = patients


class _Combination:
    """The log likelihood of the effect at the knots, under one component of each prior."""

    def __init__(self, joint: CoefficientDensity, knots: Array, effort: Effort) -> None:
        self.effort, self.middle = effort, len(knots) // 2
        self.joints = [joint.at_effect(knot) for knot in knots]
        self.main = self.middle + _MAIN_KNOTS
        self.dimensions = len(self.joints[0].free)
        self.cost = sum(len(stratum.columns) for stratum in joint.strata) + 3 * self.dimensions
        """Of one point at one knot, in evaluations of a patient's likelihood."""

    @cached_property
    def _fits(self) -> dict[int, NormalApproximation]:
        """By knot. They are found outwards from the middle, so that each search starts near its end."""
        fits = {self.middle: self.joints[self.middle].approximation()}
        for knot in range(self.middle + 1, len(self.joints)):
            fits[knot] = self.joints[knot].approximation(fits[knot - 1])
        for knot in reversed(range(self.middle)):
            fits[knot] = self.joints[knot].approximation(fits[knot + 1])
        return fits

    @cached_property
    def _falls(self) -> Array:
        """For each coefficient, how far the log density falls when it alone moves far to its gentler side."""
        joint, fit = self.joints[self.middle], self._fits[self.middle]
        moves = np.diag(_FAR / np.sqrt(np.diag(fit.precision)))
        return joint.log(fit.centre[None]) - np.maximum(joint.log(fit.centre + moves), joint.log(fit.centre - moves))

    def _axes(self, fit: NormalApproximation) -> Array:
        """Columns that are independent directions, one sd long, except that a heavy tail gets an axis to itself."""
        order = np.argsort(self._falls)
        # Triangular, so that an axis moves one coefficient and those with heavier tails.
        triangle = np.linalg.inv(np.linalg.cholesky(fit.precision[np.ix_(order, order)])).T
        heavy = int(np.sum(self._falls < _HEAVY_FALL))
        triangle[:heavy, :heavy] *= np.eye(heavy)
        return triangle[np.argsort(order)]

    def _log_integrand(self, knot: int, points: Array) -> Array:
        """In standard coordinates."""
        self.effort.spend(len(points) * self.cost // 3)
        fit = self._fits[knot]
        axes = self._axes(fit)
        return self.joints[knot].log(fit.centre + points @ axes.T) + np.linalg.slogdet(axes)[1]

    def _student_rule(self, size: int, df: float, number: int) -> SamplingRule:
        """Rules of different numbers, and those of the two grids, are scrambled independently."""
        return student_rule(self.dimensions, size, df, seed=[self.effort(0, 1), number])

    @cached_property
    def _maps(self) -> AxisMaps:
        # With many patients the integrand is nearly normal, and a few points serve for the average.
        others = self._student_rule(64 if self.cost < 1000 else 4, _DEGREES_OF_FREEDOM[0], _REPLICATES)
        return AxisMaps(partial(self._log_integrand, self.middle), others.points)

    @cached_property
    def _df(self) -> float:
        """The degrees of freedom whose tails leave the fewest large weights in a trial run."""

        def unevenness(df: float) -> float:
            rule = self._maps.reshaped(self._student_rule(_PILOT_SIZE, df, _REPLICATES))
            return float(np.sum(softmax(rule.log_weights(partial(self._log_integrand, self.middle))) ** 4))

        return min(_DEGREES_OF_FREEDOM, key=unevenness)

    def replicates(self, size: int, knots: Array) -> Array:
        """A row for each knot, with the log likelihood by each of the independent rules of this size."""
        if not self.dimensions:
            return np.array([self.joints[knot].log(np.zeros((_REPLICATES, 0))) for knot in knots])
        columns = []
        for number in range(_REPLICATES):
            rule = self._maps.reshaped(self._student_rule(size, self._df, number))
            columns.append([log_sum(rule.log_weights(partial(self._log_integrand, knot))) for knot in knots])
        return np.transpose(columns) - np.log(size)

    def _at_main_knots(self, share: float) -> tuple[int, Array]:
        """The size of rule that the accuracy needs, and its log likelihoods."""
        target = self.effort(1.6e-4, 1e-4) / np.sqrt(share)
        largest = min(_MAX_SIZE, self.effort(5e8, 1e9) * np.sqrt(share) / (self.cost * _REPLICATES * len(self.main)))
        size, error = _FIRST_SIZE, 0.0
        while True:
            logs = self.replicates(size, self.main)
            # A few replicates can agree by chance, and an error falls no faster than the size grows.
            error = max(_standard_error(logs[_CENTRAL], share), error)
            if error <= target or 2 * size > largest:
                break
            growth = 4 if error > 2 * target and 4 * size <= largest else 2
            size, error = growth * size, error / growth
        if not error < _HOPELESS * target:
            raise Unchecked("the audit's sampling of the coefficients does not reach the accuracy that it needs")
        return size, _pooled(logs)

    def log_likelihoods(self, share: float) -> Array:
        """At every knot, for a combination with about this share of the posterior.

        A rule's error changes smoothly with the effect. So a small rule at every knot is corrected by a large one
        at the main knots.
        """
        size, at_main = self._at_main_knots(share)
        knots = np.arange(len(self.joints))
        rough = _pooled(self.replicates(max(size // 16, _FIRST_SIZE), knots))
        correction = make_interp_spline(self.main, at_main - rough[self.main], 3)
        return rough + correction(np.clip(knots, self.main[0], self.main[-1]))


def _pooled(replicates: Array) -> Array:
    return log_sum(replicates, 1) - np.log(_REPLICATES)


def _standard_error(replicates: Array, share: float) -> float:
    """Of the log likelihood ratios between three knots, and of a combination's weight among the others."""
    of_ratios = np.diff(replicates, axis=0).var(1, ddof=1).sum()
    of_level = (1 - share + _LOOSER_LEVEL) ** 2 * replicates[1].var(ddof=1)
    return float(np.sqrt((of_ratios + of_level) / _REPLICATES))


def _peak_of_effect(joints: Sequence[CoefficientDensity], log_weights: Array) -> Peak:
    """Under the combination of components that a normal approximation finds likeliest."""
    candidates = []
    for joint, log_weight in zip(joints, log_weights, strict=True):
        fit = joint.approximation()
        log_volume = np.linalg.slogdet(2 * np.pi * fit.covariance)[1] / 2
        candidates.append((log_weight + joint.log(fit.centre[None])[0] + log_volume, fit.centre[0], fit.sds[0]))
    _, centre, width = max(candidates)
    return centre, width


def _shares(combinations: Sequence[_Combination], log_weights: Array) -> Array:
    """Roughly each combination's share of the likelihood: the largest at any of the central knots."""
    rough = np.array([_pooled(part.replicates(_FIRST_SIZE, part.main[_CENTRAL])) for part in combinations])
    return np.maximum(softmax(rough + log_weights[:, None], 0).max(1), 1e-6)


class SampledLikelihood:
    """The log likelihood of the effect: for each combination of the priors' components, a spline through the knots."""

    def __init__(self, strata: Sequence[Stratum], priors: Sequence[GivenMixture], effort: Effort) -> None:
        """`priors` are those of any intercept, and then of each covariate's coefficient."""
        anchor = member_density(_ANCHOR, effort).given({})
        choices = list(product(*priors))
        joints = [CoefficientDensity(strata, [anchor, *(part for _, part in choice)]) for choice in choices]
        log_weights = np.array([sum(log_weight for log_weight, _ in choice) for choice in choices])
        self.peak = _peak_of_effect(joints, log_weights)
        steps = effort(0.25, 0.21) * np.arange(-effort(13, 17), effort(13, 17) + 1)
        self._knots = around(self.peak, 2 * np.sinh(steps))
        combinations = [_Combination(joint, self._knots, effort) for joint in joints]
        pairs = zip(combinations, _shares(combinations, log_weights), strict=True)
        logs = np.column_stack([combination.log_likelihoods(share) for combination, share in pairs]) + log_weights
        self._splines = make_interp_spline(self._knots, logs, 5)
        self._slopes = np.diff(log_sum(logs, 1)) / np.diff(self._knots)

    def log_likelihood(self, points: Points) -> Array:
        """Beyond the knots it goes on straight, as a logistic likelihood does, and never rises."""
        inside = np.clip(points.x, self._knots[0], self._knots[-1])
        beyond = (points.x - inside) * np.where(points.x < inside, self._slopes[0], self._slopes[-1])
        return log_sum(self._splines(inside), -1) + np.minimum(beyond, 0)
