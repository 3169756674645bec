"""Effective sample sizes, from differences of the log density and the likelihood's declared density and information."""

from dataclasses import replace
from functools import cache, cached_property
from itertools import product

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.existence import Existence, log_absolute
from borrowspec.audit.direct.integration.formulas import log_size_function, value_of
from borrowspec.audit.direct.integration.panels import nodes_of
from borrowspec.audit.direct.integration.solvers import highest_near
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.integration.tables import PointMass, TabulatedDensity
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.hyperparameters.marginals import MarginalTerm
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.priors.terms import LOG_ZERO, PriorTerm, hyperparameters_in
from borrowspec.audit.direct.results.numbers import SMALLEST_UNIT, Nullable, RecomputedNumber, RecomputedPart
from borrowspec.audit.direct.results.summaries import may_diverge
from borrowspec.expressions.symbols import X
from borrowspec.likelihoods.likelihood import Likelihood

_STENCIL = np.arange(-2.0, 3)
_CURVATURE = np.array([1, -16, 30, -16, 1]) / 12
"""From values at the stencil to minus the second derivative."""
_LONGEST_STEP = 0.06
"""On a log or logit scale, which bends within about 1."""
_LEEWAY = 100
"""Sizes that rest on derivatives are given to 1e-4, not 1e-6."""
_DILUTION = 100
"""How much vaguer the reference prior of Morita's method is, as in RBesT."""


@cache
def _variance_function(likelihood: Likelihood) -> tuple[sp.Expr, sp.Expr]:
    """One over a patient's information on the parameter's own scale, and half its second derivative."""
    variance = 1 / (likelihood.information * likelihood.scale.slope**2)
    return variance, sp.diff(variance, X, 2) / 2


@cache
def _curvature_of_log(product_of_factors: sp.Expr) -> sp.Expr:
    """Minus the second derivative of its logarithm."""
    return -sp.diff(sp.expand_log(sp.log(product_of_factors), force=True), X, 2)


class SampleSizes:
    """Those of a prior or a posterior, by each method. A method raises Absent if it gives no size."""

    def __init__(self, arm: DirectArm, distribution: DirectPosterior) -> None:
        self.likelihood, self.scale, self.effort = arm.likelihood, arm.scale, arm.effort
        self.distribution = distribution
        sd = arm.arm.sampling.sd
        self.unit = 1.0 if sd is None else float(value_of(sd, arm.constants)) ** 2
        """How many patients have the declared information, which is that of one patient of unit sd."""
        self._log_information = log_size_function(self.likelihood.information, {})
        self._has_hyperparameters = any(prior.grid.dimensions for prior in distribution.priors)

    def _logs(self, z: Array) -> Array:
        """The log density on the parameter's own scale, at values on the working scale."""
        distribution, points = self.distribution, self.scale.at(z.ravel())
        self.effort.spend(3 * z.size * len(distribution.priors))
        priors = [prior for prior in distribution.priors if prior.term.density and prior.log_weight > LOG_ZERO / 10]
        logs = np.logaddexp.reduce([prior.log_weight + prior.log_density(points) for prior in priors])
        logs = logs + distribution.likelihood.log_likelihood(points) - distribution.log_joint(distribution.everything)
        return logs.reshape(z.shape)

    @cached_property
    def _nodes(self) -> tuple[Array, Array, Array]:
        """Nodes on the working scale that follow every component, their weights, and a step for differences."""
        parts = self.distribution.whole.parts
        tables = [part for weight, part in parts if isinstance(part, TabulatedDensity) and weight > 1e-14]
        edges = np.unique(np.concatenate([self.scale.coordinate(table.breaks) for table in tables]))
        z, weights = nodes_of(edges[np.isfinite(edges)], self.effort(8, 11))
        lengths = [np.append(np.diff(table.edges), np.inf)[np.searchsorted(table.edges, z) - 1] for table in tables]
        steps = np.min(lengths, 0) / self.effort(50, 70)
        if any(self.scale.bounded):
            steps = np.minimum(steps, _LONGEST_STEP)
        is_kept = np.isfinite(steps)
        return z[is_kept], weights[is_kept], steps[is_kept]

    def _in_patients(self, size: float, error: float = 0.0) -> RecomputedNumber:
        return RecomputedNumber(size * self.unit, _LEEWAY * max(abs(size * self.unit), 1e-2), error * self.unit)

    def _information_ratio(self, z: Array, steps: Array) -> Array:
        """The density's curvature on the working scale, over one patient's information there."""
        stencil = z[:, None] + steps[:, None] * _STENCIL
        curvature = (self._logs(stencil) + self.scale.log_slope(stencil)) @ _CURVATURE / steps**2
        return np.nan_to_num(curvature / np.exp(self._log_information(self.scale.at(z))), posinf=0, neginf=0)

    def _nodes_with_mass(self) -> tuple[Array, Array, Array]:
        """Nodes, masses and steps."""
        z, weights, steps = self._nodes
        masses = weights * np.exp(self._logs(z) + self.scale.log_slope(z))
        is_kept = masses > 1e-16
        return z[is_kept], masses[is_kept], steps[is_kept]

    @cached_property
    def _elir(self) -> tuple[float, float]:
        """With the error from rounding, which biases both grids alike where their steps are tiny."""
        z, masses, steps = self._nodes_with_mass()
        # Towards an end, rounding swamps the curvature. The ratio is held there, at a different place on each grid.
        reach, middle = self.effort(12, 15), z[np.argmax(masses)]
        has_lower, has_upper = self.scale.bounded
        if has_lower:
            z = np.maximum(z, min(middle, 0) - reach)
        if has_upper:
            z = np.minimum(z, max(middle, 0) + reach)
        ratios, error = self._information_ratio(z, steps), 0.0
        is_tiny = steps < 1e-6
        if is_tiny.any():
            error = masses[is_tiny] @ np.abs(self._information_ratio(z[is_tiny], 3 * steps[is_tiny]) - ratios[is_tiny])
        return float(masses @ ratios), float(error)

    def _by_curvature(self, size: float, error: float) -> RecomputedNumber:
        """A patient may say nothing at an end of the range, and a link's precision may have no mean."""
        return replace(self._in_patients(size, error), may_diverge=any(self.scale.bounded) or self._has_hyperparameters)

    def elir(self) -> RecomputedNumber:
        """The expected local information ratio, on the working scale."""
        return self._by_curvature(*self._elir)

    @property
    def _is_canonical(self) -> bool:
        """Whether a patient's information on the working scale is the slope of the parameter against that scale."""
        z = np.linspace(-5, 5, 11)
        return bool(np.allclose(self._log_information(self.scale.at(z)), self.scale.log_slope(z), rtol=0, atol=1e-9))

    def elir_rbest(self) -> RecomputedNumber:
        """The same on the parameter's own scale. By parts, that is less by the density at the ends of the range.

        It is given only where the working scale is the canonical one, as it is for each likelihood of RBesT.
        """
        if not self._is_canonical:
            raise Absent
        size, error = self._elir
        if not any(self.scale.bounded):
            return self._by_curvature(size, error)
        ends = self.effort(1e3, 1e4) * np.array([-1.0, 1.0])[list(self.scale.bounded)]
        at_ends = np.exp(self._logs(ends))
        if np.any(at_ends > 1.01 * np.exp(self._logs(ends / 10))):
            raise Absent
        return self._by_curvature(size - np.nansum(at_ends), error)

    def moment(self) -> RecomputedNumber:
        """The size of the conjugate prior with this mean and variance.

        That is the expected variance of one patient's outcome, over the variance of the parameter. The first is at
        most quadratic in the parameter, so its expectation follows from the two moments.
        """
        doubt = may_diverge(self.distribution.whole, 2)
        mean, variance = np.array(self.distribution.whole.moments)
        if variance == 0:
            raise Absent
        at_mean, half_curvature = (value_of(formula, {X: mean}) for formula in _variance_function(self.likelihood))
        ratio = self.unit * at_mean / variance
        return RecomputedNumber(ratio + self.unit * half_curvature, max(abs(ratio), SMALLEST_UNIT), may_diverge=doubt)

    def _mode(self) -> tuple[float, float, float] | None:
        """The highest peak inside the range, if any, with the curvature on the parameter's own scale and its error."""
        z, _, steps = self._nodes
        before, logs, after = self._logs(z[:, None] + steps[:, None] * _STENCIL[1:4]).T
        is_concave = 2 * logs - before - after > 1e-10
        peaks = 1 + np.flatnonzero((logs[1:-1] >= np.maximum(logs[:-2], logs[2:])) & is_concave[1:-1])
        if not len(peaks):
            return None
        top = peaks[np.argmax(logs[peaks])]
        mode = highest_near(self._logs, z[[top]], np.diff(z[top - 1 : top + 2]).max(), rounds=9)[0]
        # A second, longer step shows the error from rounding, which may bias both grids alike.
        lengths = steps[top] * np.array([1, 2])
        curvatures = self._logs(mode + np.outer(lengths, _STENCIL)) @ _CURVATURE / lengths**2
        curvature, rougher = curvatures / np.exp(2 * self.scale.log_slope(mode))
        return float(self.scale.at(mode).x), float(curvature), float(abs(curvature - rougher))

    def _variances(self, prior: MarginalTerm) -> list[float]:
        """Those of the components that a term makes: one for each choice among the terms of its hyperpriors."""
        symbols = hyperparameters_in(prior.term.shaped_by, prior.priors)
        variances = []
        for choice in product(*(prior.priors[symbol] for symbol in symbols)):
            chosen = {symbol: [PriorTerm(term.distribution)] for symbol, term in zip(symbols, choice, strict=True)}
            component = MarginalTerm(PriorTerm(prior.term.distribution), chosen, prior.fixed, self.effort)
            variances.append(DirectPosterior([component], self.distribution.likelihood, self.scale).whole.moments[1])
        return variances

    def _widest_variance(self) -> float:
        """The largest variance of a component."""
        whole, priors = self.distribution.whole, self.distribution.priors
        if whole.existence(lambda points: 2 * log_absolute(points)) == Existence.INFINITE:
            return np.inf
        variances = [part.moments[1] for _, part in whole.parts]
        for prior in priors:
            if prior.log_weight > LOG_ZERO / 10 and any(len(axis) > 1 for axis in prior.grid.axes.values()):
                variances += self._variances(prior)
        return max(variances)

    def _curvature_of_patient(self, mode: float, truth: float) -> float:
        """That of one patient's log likelihood at the mode, for the outcome that is expected under the truth."""
        likelihood = self.likelihood
        outcome = value_of(likelihood.outcomes.mean, {likelihood.size: 1.0, X: truth})
        values = {likelihood.size: 1.0, likelihood.outcome: outcome, X: mode}
        return float(value_of(_curvature_of_log(likelihood.density), values))

    def morita(self) -> RecomputedNumber | Nullable:
        """The curvature at the mode beyond that of a vague prior, over the curvature that a patient would add.

        The vague prior is flat on the working scale, times the likelihood of a small share of a patient at the mode.
        """
        if (peak := self._mode()) is None:
            return Nullable(_no_peak)
        mode, curvature, error = peak
        mean = self.distribution.whole.moments[0]
        if self.likelihood.is_normal:
            # An estimate has no unit of its own, so RBesT dilutes the widest component in place of one patient.
            vague_size = 1 / (_DILUTION * self._widest_variance())
        else:
            may_diverge(self.distribution.whole, 1)
            vague_size = 1 / _DILUTION
        of_flat = value_of(_curvature_of_log(self.likelihood.scale.slope), {X: mode})
        of_vague = of_flat + vague_size * self._curvature_of_patient(mode, mode)
        of_patient = self._curvature_of_patient(mode, mean)
        size = (curvature - of_vague) / of_patient
        # A hyperparameter can sharpen the peak into a corner, where the curvature is infinite.
        found = replace(self._in_patients(size, error / of_patient), may_diverge=self._has_hyperparameters)
        return found if size > 0 and vague_size > 0 else Nullable(found)


def _no_peak() -> RecomputedNumber:
    raise Unchecked("the audit's grid shows no peak")


def _is_smooth(distribution: DirectPosterior, arm: DirectArm) -> bool:
    """Whether the density surely has no point mass, edge or corner."""
    if any(isinstance(part, PointMass) for part in distribution.whole.possible):
        return False
    continuous = [prior for prior in distribution.priors if prior.term.density]
    return all(prior.density.is_smooth and prior.span == arm.scale for prior in continuous)


def sizes(arm: DirectArm, distribution: DirectPosterior) -> RecomputedPart:
    """The effective sample sizes of an arm's prior or posterior, by method."""
    sampling = arm.arm.sampling
    found: RecomputedPart = dict.fromkeys(("moment", "elir", "elir_rbest", "morita"))
    if sampling.regression or arm.nuisance or not arm.likelihood.has_totals:
        return found
    if arm.likelihood.is_normal and sampling.sd is None:
        # The likelihood does not say what one patient contributes.
        return found
    methods = SampleSizes(arm, distribution)
    by_curvature: RecomputedPart = {"elir": methods.elir, "elir_rbest": methods.elir_rbest}
    # These two are defined against a conjugate prior, so they need one to exist. Its formulas are not used.
    if arm.likelihood.conjugate:
        found["moment"] = methods.moment
        by_curvature["morita"] = methods.morita
    if distribution.whole.atoms:
        return found
    if not _is_smooth(distribution, arm):
        by_curvature = {name: Nullable(method) for name, method in by_curvature.items()}
    return found | by_curvature
