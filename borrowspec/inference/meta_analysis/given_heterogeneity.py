"""A meta-analysis given the heterogeneity tau: in closed form for normal estimates, and by quadrature for any."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.arrays import Array, flat
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import ESTIMATE, SE, X
from borrowspec.graph import pooling
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.knots import knots_of
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.likelihoods import Sample
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD
from borrowspec.quadrature.adaptive import Integrand, NodeHints
from borrowspec.quadrature.hermite import integrate_peaks
from borrowspec.quadrature.interpolation import Extrapolant, Interpolant
from borrowspec.quadrature.logs import TOLERANCE, Logs

_FIRST_CELL = np.sinh(1.499)
_LEAST_TAU = 1e-5
"""As a share of the pooled standard error. A smaller heterogeneity changes no probability by more than its square."""


def log_normal(x: Array, mean: Array, variance: Array) -> Array:
    return np.asarray(
        evaluate(NORMAL.log_density, {X: x} | dict(zip(NORMAL.parameters, (mean, variance), strict=True)))
    )


@dataclass(frozen=True)
class Pooling:
    log_evidence: Array
    centre: Array
    spread: Array
    """The variance of the mean."""
    variance: Array
    """Of the effect in a new study."""

    def log_joint(self, z: Array) -> Array:
        return np.asarray(self.log_evidence + log_normal(z, self.centre, self.variance))

    def log_tilted(self, rate: float) -> Array:
        """The evidence, times the mean of exp(rate * mu) given the studies."""
        return np.asarray(self.log_evidence + rate * self.centre + rate**2 * self.spread / 2)


class NormalPool:
    """Exact for normal estimates with a normal or flat mean; for any others, a guide to where the mass lies."""

    def __init__(self, studies: Sample, mean: Density | None) -> None:
        prior = (0.0, 0.0) if mean is None else (mean.hints.centre[0], mean.hints.width[0] ** -2)
        self.values = {ESTIMATE: studies.focus.centre, SE: studies.focus.width}
        self.values |= dict(zip((pooling.PRIOR_MEAN, pooling.PRIOR_PRECISION), map(np.float64, prior), strict=True))

    def given(self, tau: Array) -> Pooling:
        distinct, inverse = np.unique(tau, return_inverse=True)
        values = self.values | {pooling.HETEROGENEITY: distinct[:, None]}
        values[pooling.SPREAD] = evaluate(pooling.MEAN_VARIANCE, values)
        values[pooling.CENTRE] = evaluate(pooling.MEAN_CENTRE, values)
        formulas = pooling.LOG_EVIDENCE, pooling.CENTRE, pooling.SPREAD, pooling.NEW_STUDY[1]
        return Pooling(*(evaluate(formula, values)[:, 0][inverse.reshape(tau.shape)] for formula in formulas))


class StudyLattice:
    """Every study's integral at once, by the trapezoidal rule on shared values of the study's effect."""

    def __init__(self, studies: Sample) -> None:
        self.size, centres = studies.size, studies.focus.centre
        self.step = min(0.5 * float(studies.focus.width.min()), 0.15)
        reach = np.maximum(9 * studies.focus.width, 32 * studies.focus.width**2)
        low, high = (centres - reach).min(), (centres + reach).max()
        self.usable = studies.likelihood is not NORMAL_LIKELIHOOD and (high - low) / self.step < 250 * studies.size
        self.points = np.arange(low, high, self.step) if self.usable else centres[:1]
        masses = np.exp(studies.log(np.arange(self.size)[None], self.points[:, None]).value) * self.step
        # The same sum with alternating signs is the error at twice the step.
        self.columns = np.hstack([masses, masses * (-1.0) ** np.arange(len(masses))[:, None]])

    def logs(self, mu: Array, tau: Array) -> tuple[Array, Array]:
        """Values and errors (points, studies); NaN where the lattice is too coarse or too short."""
        value, error = np.full((2, len(mu), self.size), np.nan)
        wide = np.flatnonzero((tau > 1.6 * self.step) & self.usable)
        for rows in np.array_split(wide, 1 + len(wide) * len(self.points) // 50_000):
            kernel = np.exp(np.maximum(log_normal(self.points, mu[rows, None], tau[rows, None] ** 2), -400))
            sums, alternating = np.hsplit(kernel @ self.columns, 2)
            # An end that lies within the reach of the normal leaves out about its own term over the decay there.
            ends = kernel[:, [0, -1]] @ self.columns[[0, -1], : self.size] * (1 + tau[rows, None]) / self.step
            error[rows] = (alternating / sums) ** 2 + ends / sums
            value[rows] = np.where((error[rows] < TOLERANCE / 10) & (sums > 1e-150), np.log(sums), np.nan)
        return value, error


def _knots_within_reach(mean: Density, pooled: Pooling) -> Array:
    """Where the mean's prior is sharp, and the studies leave it possible at a small tau. Only speed depends on it."""
    pooled_se = np.sqrt(pooled.spread)
    bulks = (part.hints for _, part in components(mean) if isinstance(part, Continuous))
    peaks = np.append(mean.atoms[0], [bulk.centre[0] for bulk in bulks if bulk.width[0] < pooled_se / 30])
    knots = knots_of(mean)
    distances, reach = np.abs(knots - pooled.centre), 10 * pooled_se
    if np.isneginf(mean.log_density(np.zeros(1, np.intp), pooled.centre).value):
        reach += distances.min(initial=np.inf)
    return np.union1d(knots[distances < reach], peaks)


class ExactPool:
    """Integrals over the mean mu of the product of each study's own integral.

    The product is interpolated in mu for each tau, and the integrals in tau, always on the same values of tau.
    """

    def __init__(self, studies: Sample, mean: Density | None, guide: NormalPool) -> None:
        self.studies, self.mean, self.guide, self.alone = studies, mean, guide, NormalPool(studies, None)
        self.knots = np.zeros(0) if mean is None else _knots_within_reach(mean, self.alone.given(np.zeros(1)))
        """A small tau leaves an edge, a corner or an atom of the mean's prior nearly as sharp as it was."""
        pooled_se, posterior_sd = (float(np.sqrt(pool.given(np.zeros(1)).spread[0])) for pool in (self.alone, guide))
        self.unit = 0.9 * (pooled_se if len(self.knots) else posterior_sd)
        """The smallest scale on which anything changes with tau, away from the knots."""
        self.taus, self.rows = np.zeros(0), dict[float, int]()
        self.lattice, self.walled = StudyLattice(studies), np.zeros(0, bool)
        self.product = Extrapolant(self._product, np.zeros(0), np.zeros(0), slack=self._remote_corner)
        self.log_evidence = self.log_tilted(0.0)

    def log_tilted(self, rate: float) -> Interpolant:
        """As a function of tau: the evidence, times the mean of exp(rate * mu) given the studies."""
        return self._in_tau(lambda _, tau: self._over_mean(tau, None, np.False_, rate), 1)

    def _in_tau(self, function: Integrand, size: int, slack: Integrand | None = None) -> Interpolant:
        return Extrapolant(function, np.zeros(size), np.full(size, self.unit), cells=27, cell=0.7, slack=slack)

    def _remote_corner(self, rows: Array, mu: Array) -> Logs:
        """Far out, the product turns sharply from a parabola into a line. That is taken as it is, with its error."""
        t = np.arcsinh((mu - self.product.centre[rows]) / self.product.width[rows])
        return Logs(np.where((np.abs(t) > 3) & (np.ptp(t, axis=1, keepdims=True) < 0.8), np.inf, -np.inf))

    def _product(self, rows: Array, mu: Array) -> Logs:
        shape = np.broadcast_shapes(rows.shape, mu.shape)
        mu, tau = flat(mu, shape), flat(self.taus[rows], shape)
        value, error = self.lattice.logs(mu, tau)
        point, study = np.nonzero(np.isnan(value))
        if len(point):
            logs = self.studies.smoothed(study, mu[point], tau[point] ** 2)
            value[point, study], error[point, study] = logs.value, logs.error
        return Logs(value.sum(1), error.sum(1)).reshape(shape)

    def rows_for(self, tau: Array) -> Array:
        distinct, inverse = np.unique(tau, return_inverse=True)
        if new := [value for value in distinct.tolist() if value not in self.rows]:
            self.rows |= {value: len(self.taus) + i for i, value in enumerate(new)}
            self.taus, given = np.append(self.taus, new), self.guide.given(np.array(new))
            self.product.extend(given.centre, 5 * np.sqrt(given.spread) + 3 * self.unit)
            # A Poisson likelihood falls as exp(-exp(mu)); nothing beyond that wall is worth integrating.
            rows = np.arange(len(self.walled), len(self.taus))[:, None]
            ends = self.product(rows, self.product.centre[rows] + self.product.width[rows] * [0, _FIRST_CELL]).value
            self.walled = np.append(self.walled, ends[:, 0] - ends[:, 1] > 2000)
        return np.array([self.rows[value] for value in distinct.tolist()], np.intp)[inverse]

    def bounded_product(self, rows: Array, mu: Array, rough: Any) -> Logs:
        """Where `rough`, a tangent stands in beyond the first cell, marked as inexact: an upper bound."""
        centre, reach = self.product.centre[rows], self.product.width[rows] * _FIRST_CELL
        inside = np.clip(
            mu, centre - np.where(rough, reach, np.inf), centre + np.where(rough | self.walled[rows], reach, np.inf)
        )
        logs = self.product(rows, inside)
        if (outside := inside != mu).any():
            own, edge, step = (
                np.broadcast_to(part, mu.shape)[outside] for part in (rows, inside, 1e-3 * (inside - centre))
            )
            slope = (logs.value[outside] - self.product(own, edge - step).value) / step
            logs.value[outside] += slope * (mu[outside] - edge)
            logs.error[outside] = 1.0
        return logs

    def _over_mean(self, tau: Array, z: Array | None, rough: Any, rate: float = 0.0) -> Logs:
        shape, tau = tau.shape, np.maximum(tau.ravel(), _LEAST_TAU * self.unit)
        if self.studies.likelihood is NORMAL_LIKELIHOOD and self.mean is not None:
            return self._over_mean_of_normals(self.mean, tau, None if z is None else flat(z, shape), rate).reshape(
                shape
            )
        rows, given, rough = self.rows_for(tau), self.guide.given(tau), flat(rough, shape)
        focus = NodeHints.one(given.centre + rate * given.spread, np.sqrt(given.spread), len(tau))
        if z is not None:
            z = flat(z, shape)
            # A tiny tau leaves the distance from z to the mean few digits.
            doubt = rough + 1e-15 * np.abs(z) / tau
            focus *= NodeHints.one(z, tau, len(z))

        def integrand(own: Array, mu: Array) -> Logs:
            # Under a heavy-tailed prior of the mean, a tangent is too loose a bound.
            logs = self.bounded_product(rows[own], mu, rough[own] & getattr(self.mean, "log_concave", True))
            return logs + rate * mu if z is None else logs + Logs(log_normal(z[own], mu, tau[own] ** 2), doubt[own])

        total = (
            integrate_peaks(integrand, focus)
            if self.mean is None
            else self.mean.expect(integrand, len(tau), focus, concave=True)
        )
        return total.reshape(shape)

    def _over_mean_of_normals(self, mean: Density, tau: Array, z: Array | None, rate: float) -> Logs:
        """Given tau, normal estimates, and z with them, say as much about the mean as one pooled estimate does."""
        alone = self.alone.given(tau)
        if z is None:
            constant, centre, variance = alone.log_tilted(rate), alone.centre + rate * alone.spread, alone.spread
        else:
            share = tau**2 / alone.variance
            constant, centre, variance = alone.log_joint(z), z + share * (alone.centre - z), share * alone.spread
        pooled = Sample(NORMAL_LIKELIHOOD, {ESTIMATE: centre, SE: np.sqrt(variance)}, len(tau))
        return pooled.predictive(mean, np.arange(len(tau))) + constant

    def log_joint_at(self, z: Array, tau: Array) -> Logs:
        """The evidence times the new study's density at z, given tau, integrated afresh for each pair."""
        shape = np.broadcast_shapes(z.shape, tau.shape)
        return self._over_mean(np.broadcast_to(np.hypot(tau, _LEAST_TAU * self.unit), shape), z, np.False_)

    def log_joint(self, z: Array, slack: Integrand | None) -> Interpolant:
        """For each z, as a function of tau. Where `slack` asks for no accuracy at all, a bound is enough."""

        def joint(rows: Array, tau: Array) -> Logs:
            rough = np.zeros(len(tau), bool) if slack is None else slack(rows, tau).value.min(1) > 1
            # A cell that only needs a bound gets it from three of its nodes.
            wanted = ~rough[:, None] | np.isin(np.arange(tau.shape[1]), (0, tau.shape[1] // 2, tau.shape[1] - 1))
            own = np.nonzero(wanted)[0]
            found = self._over_mean(tau[wanted], z[rows[own, 0]], rough[own])
            value, error = np.full(tau.shape, -np.inf), np.ones(tau.shape)
            value[wanted], error[wanted] = found.value, found.error
            return Logs(np.where(rough[:, None], value.max(1, keepdims=True), value), error)

        return self._in_tau(joint, len(z), slack)
