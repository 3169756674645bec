"""A meta-analysis given the heterogeneity tau: by quadrature over the studies' mean."""

from typing import Any

import numpy as np

from borrowspec.expressions.arrays import Array, flat
from borrowspec.expressions.symbols import ESTIMATE, SE
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.knots import as_corners, knots_of
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.meta_analysis.normal_pooling import NormalPool, PooledNormal, log_normal
from borrowspec.inference.meta_analysis.series import TAU_CELL, TAU_CELLS, MeanSeries
from borrowspec.inference.meta_analysis.studies import StudyIntegrals
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD
from borrowspec.quadrature.adaptive import Integrand, integrate
from borrowspec.quadrature.hermite import integrate_peaks
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Extrapolant, Interpolant
from borrowspec.quadrature.logs import TOLERANCE, Logs

_FIRST_CELL = np.sinh(1.499)
"""How far the innermost cells of an interpolant reach, in its widths."""
_LEAST_TAU = 1e-5
"""As a share of the pooled standard error. A smaller heterogeneity changes no probability by more than its square."""
_CLEARANCE = 40.0
"""A normal density is nothing this many sds out, even beside the peak of a prior with a power tail."""
_CENTRAL = 3.0
"""In values of tau: how near to the centre a new study's density is interpolated in its effect.

If the mean's posterior is nearly normal, the square of this many sds of the effect."""
_ROW = np.zeros(1, np.intp)


def _knots_within_reach(mean: Density, pooled: PooledNormal) -> Array:
    """Where the mean's prior is sharp, and the studies leave it possible at a small tau. Only speed depends on it."""
    pooled_se = np.sqrt(pooled.spread)
    bulks = (part.hints for _, part in components(mean) if isinstance(part, Continuous))
    peaks = np.append(mean.atoms[0], [bulk.centre[0] for bulk in bulks if bulk.width[0] < pooled_se / 30])
    knots = knots_of(mean)
    distances = np.abs(knots - pooled.centre)
    reach = 10 * pooled_se
    if np.isneginf(mean.log_density(_ROW, pooled.centre).value):
        reach += distances.min(initial=np.inf)
    return np.union1d(knots[distances < reach], peaks)


class ExactPool:
    """Integrals over the mean mu of the product of each study's own integral.

    The product is interpolated in mu for each tau, and the integrals in tau, always on the same values of tau.
    """

    def __init__(self, studies: Sample, mean: Density | None, guide: NormalPool) -> None:
        self.studies, self.mean, self.guide = studies, mean, guide
        self.alone = NormalPool(studies, None)
        """The studies without the prior of their mean."""
        self.is_one_sided = not studies.two_sided_rows.any()
        """If no study has an event, say. The mean then keeps a tail of its prior, of which the guide knows nothing."""
        self.knots = np.zeros(0) if mean is None else _knots_within_reach(mean, self.alone.given(np.zeros(1)))
        """A small tau leaves an edge, a corner or an atom of the mean's prior nearly as sharp as it was."""
        pooled_se, posterior_sd = (float(np.sqrt(pool.given(np.zeros(1)).spread[0])) for pool in (self.alone, guide))
        self.unit = 0.9 * (pooled_se if len(self.knots) else posterior_sd)
        """The smallest scale on which anything changes with tau, away from the knots."""
        self.integrals = StudyIntegrals(studies)
        self.has_normal_mean = mean is None or (isinstance(mean, FamilyDensity) and mean.is_normal)
        """A flat prior counts as a normal one."""
        self.series: MeanSeries | None = None
        if self.has_normal_mean and studies.concave and not (self.is_one_sided or studies.likelihood.is_normal):
            self.series = MeanSeries(self.integrals, mean, guide, self.unit)
        self.taus = np.zeros(0)
        """The value of tau in each row of `product`."""
        self.rows: dict[float, int] = {}
        self.walled = np.zeros(0, bool)
        """For each row, whether the product plunges above its first cell."""
        self.product = Extrapolant(self._product, np.zeros(0), np.zeros(0), slack=self._remote_corner)
        self.central = Interpolant(self._central, np.zeros(0), np.zeros(0), cells=1, cell=np.arcsinh(_CENTRAL / 2))
        """With the same rows: the evidence times a new study's density, near its centre."""
        self.log_evidence = self.log_tilted(0.0)

    def log_tilted(self, rate: float) -> Interpolant:
        """As a function of tau: the evidence, times the mean of exp(rate * mu) given the studies."""
        return self.in_tau(lambda _, tau: self._over_mean(tau, None, np.False_, rate), 1)

    def in_tau(self, function: Integrand, size: int, slack: Integrand | None = None) -> Interpolant:
        """Interpolates a function of `size` rows and tau, from the values of tau that all such functions share."""
        # Each new value of tau costs a new row of `product`, so there must be an end to them.
        centre, width = np.zeros(size), np.full(size, self.unit)
        return Extrapolant(function, centre, width, TAU_CELLS, TAU_CELL, slack=slack, keeps_inexact=True)

    def _remote_corner(self, rows: Array, mu: Array) -> Logs:
        """Far out, the product turns sharply from a parabola into a line. That is taken as it is, with its error."""
        t = np.arcsinh((mu - self.product.centre[rows]) / self.product.width[rows])
        return Logs(np.where((np.abs(t) > 3) & (np.ptp(t, axis=1, keepdims=True) < 0.8), np.inf, -np.inf))

    def _product(self, rows: Array, mu: Array) -> Logs:
        shape = np.broadcast_shapes(rows.shape, mu.shape)
        return self.integrals.log_product(flat(mu, shape), flat(self.taus[rows], shape)).reshape(shape)

    def _central(self, rows: Array, z: Array) -> Logs:
        tau = flat(self.taus[rows], z.shape)
        return self._across_prior(tau, z.ravel(), np.zeros(z.size, bool), 0.0).reshape(z.shape)

    def rows_for(self, tau: Array) -> Array:
        """The row of `product` for each tau. Rows are added for values that are new."""
        distinct, inverse = np.unique(tau, return_inverse=True)
        new = [value for value in distinct.tolist() if value not in self.rows]
        if new:
            self._add_rows(new)
        return np.array([self.rows[value] for value in distinct.tolist()], np.intp)[inverse]

    def frame(self, tau: Array) -> tuple[Array, Array]:
        """For each tau, the centre and the width of an interpolant in the mean."""
        given = (self.alone if self.is_one_sided else self.guide).given(tau)
        return given.centre, 9 * np.sqrt(given.spread) + 3 * self.unit

    def _add_rows(self, taus: list[float]) -> None:
        rows = len(self.taus) + np.arange(len(taus))[:, None]
        self.rows |= dict(zip(taus, rows[:, 0].tolist(), strict=True))
        self.taus = np.append(self.taus, taus)
        centre, width = self.frame(np.array(taus))
        self.product.extend(centre, width)
        widths = 2 * np.array(taus)
        if self._is_nearly_normal:
            widths = _CENTRAL * 2 * np.sqrt(self.guide.given(np.array(taus)).variance)
        self.central.extend(centre, widths)
        # The likelihood of a rate may fall as exp(-exp(mu)); nothing beyond that wall is worth integrating.
        ends = self.product(rows, self.product.centre[rows] + self.product.width[rows] * [0, _FIRST_CELL]).value
        self.walled = np.append(self.walled, (ends[:, 0] - ends[:, 1] > 2000) & self.studies.concave)

    def bounded_product(self, rows: Array, mu: Array, rough: Any) -> Logs:
        """The studies' likelihood. Where `rough`, a tangent bounds it beyond the first cell, marked as inexact."""
        centre = self.product.centre[rows]
        reach = self.product.width[rows] * _FIRST_CELL
        low = centre - np.where(rough, reach, np.inf)
        high = centre + np.where(rough | self.walled[rows], reach, np.inf)
        inside = np.clip(mu, low, high)
        logs = self.product(rows, inside)
        outside = inside != mu
        if outside.any():
            outer_rows, edge, step = (
                np.broadcast_to(part, mu.shape)[outside] for part in (rows, inside, 1e-3 * (inside - centre))
            )
            slope = (logs.value[outside] - self.product(outer_rows, edge - step).value) / step
            logs.value[outside] += slope * (mu[outside] - edge)
            logs.error[outside] = 1.0
        return logs

    @property
    def _tangent_is_close(self) -> bool:
        """A tangent bounds only a concave log likelihood, and too loosely under a heavy-tailed prior of the mean."""
        has_heavy_tails = isinstance(self.mean, Continuous) and not self.mean.log_concave
        return self.studies.concave and not has_heavy_tails

    def _over_mean(self, tau: Array, z: Array | None, rough: Any, rate: float = 0.0) -> Logs:
        """For each tau, the mean over mu of the studies' likelihood times a new study's density at z.

        Without z, the second factor is exp(rate * mu). Where `rough`, a bound will do.
        """
        shape = tau.shape
        tau = np.maximum(tau.ravel(), _LEAST_TAU * self.unit)
        if z is not None:
            z = flat(z, shape)
        if self.studies.likelihood.is_normal and self.mean is not None:
            return self._over_mean_of_normals(self.mean, tau, z, rate).reshape(shape)
        rough = flat(rough, shape)
        if self.series is None or rate:
            return self._integrated(tau, z, rough, rate).reshape(shape)
        if z is None:
            logs = self.series.log_evidence(tau)
        else:
            order = np.argsort(tau)
            logs = self.series.log_joint(tau[order], z[order, None]).map(lambda part: part[np.argsort(order), 0])
        inexact = logs.error > 5 * TOLERANCE
        if inexact.any():
            integrated = self._integrated(tau[inexact], None if z is None else z[inexact], rough[inexact], rate)
            logs = logs.replaced(inexact, integrated)
        return logs.reshape(shape)

    def _integrated(self, tau: Array, z: Array | None, rough: Array, rate: float) -> Logs:
        """`_over_mean` by quadrature, for flat arrays."""
        if z is None or self.mean is None:
            return self._across_prior(tau, z, rough, rate)
        return self._by_distance(self.mean, tau, z, rough)

    @property
    def _is_nearly_normal(self) -> bool:
        """Whether the mean's posterior has one peak and light tails, so that a few nodes integrate it."""
        return isinstance(self.mean, Continuous) and self.mean.log_concave and not self.is_one_sided

    def _by_distance(self, mean: Density, tau: Array, z: Array, rough: Array) -> Logs:
        """`_over_mean`, with a shorter way where tau is large for the distance of z, and one where it is small."""
        rows = self.rows_for(tau)
        central = np.abs(z - self.central.centre[rows]) < _CENTRAL / 2 * self.central.width[rows]
        local = np.zeros(len(tau), bool)
        if not self._is_nearly_normal:
            central &= tau > self.unit
            local = ~central & self._is_local(mean, tau, z)
        rest = ~central & ~local
        logs = Logs(np.zeros(len(tau)))
        if central.any():
            logs = logs.replaced(central, self.central(rows[central], z[central]))
        if local.any():
            logs = logs.replaced(local, self._around(mean, tau[local], z[local]))
        if rest.any():
            logs = logs.replaced(rest, self._across_prior(tau[rest], z[rest], rough[rest], 0.0))
        return logs

    def log_joint_of_mean(self, mean: Density, tau: Array, mu: Array) -> Logs:
        """The prior density of the mean at mu (rows, points), times the studies' likelihood given each row's tau."""
        rows = self.rows_for(np.maximum(tau, _LEAST_TAU * self.unit))
        return self.bounded_product(rows[:, None], mu, False) + mean.log_density(_ROW[None], mu)

    def _is_local(self, mean: Density, tau: Array, z: Array) -> Array:
        """Whether only means near z count: the prior has no peak or knot in reach, and nothing is steep there."""
        landmarks = mean.hints + as_corners(knots_of(mean))
        clearance = np.nanmin(np.hypot(z[:, None] - landmarks.centres, landmarks.widths), 1)
        is_local = clearance > _CLEARANCE * tau
        if is_local.any():
            points = z[is_local, None] + tau[is_local, None] * [-1, 1]
            below, above = self.log_joint_of_mean(mean, tau[is_local], points).value.T
            is_local[is_local] = np.abs(above - below) < 2
        return np.asarray(is_local)

    def _around(self, mean: Density, tau: Array, z: Array) -> Logs:
        """`_over_mean` by way of the mean's distance from z, which keeps its digits however far out z lies."""

        def integrand(index: Array, distance: Array) -> Logs:
            logs = self.log_joint_of_mean(mean, tau[index[:, 0]], z[index] + distance)
            return logs + log_normal(distance, np.zeros(1), tau[index] ** 2)

        return integrate_peaks(integrand, NodeHints.one(0.0, tau, len(tau)))

    def _across_prior(self, tau: Array, z: Array | None, rough: Array, rate: float) -> Logs:
        """`_over_mean` by way of the mean itself, with nodes wherever its prior needs them. The arrays are flat."""
        rows, given = self.rows_for(tau), self.guide.given(tau)
        focus = NodeHints.one(given.centre + rate * given.spread, np.sqrt(given.spread), len(tau))
        if z is not None:
            focus *= NodeHints.one(z, tau, len(z))

        def integrand(index: Array, mu: Array) -> Logs:
            logs = self.bounded_product(rows[index], mu, rough[index] & self._tangent_is_close)
            if z is None:
                return logs + rate * mu
            # A tiny tau leaves the distance from z to the mean few digits.
            error = rough[index] + 1e-15 * np.abs(z[index]) / tau[index]
            return logs + Logs(log_normal(z[index], mu, tau[index] ** 2), error)

        if self.mean is not None:
            return self.mean.expect(integrand, len(tau), focus, concave=self.studies.concave)
        if self.studies.concave:
            return integrate_peaks(integrand, focus)
        return integrate(integrand, focus).total

    def _over_mean_of_normals(self, mean: Density, tau: Array, z: Array | None, rate: float) -> Logs:
        """Given tau, normal estimates, and z with them, say as much about the mean as one pooled estimate does."""
        alone = self.alone.given(tau)
        if z is None:
            constant = alone.log_tilted(rate)
            centre, variance = alone.centre + rate * alone.spread, alone.spread
        else:
            share = tau**2 / alone.variance
            constant = alone.log_joint(z)
            centre, variance = z + share * (alone.centre - z), share * alone.spread
        pooled = Sample(NORMAL_LIKELIHOOD, {ESTIMATE: centre, SE: np.sqrt(variance)}, len(tau))
        return pooled.predictive(mean, np.arange(len(tau))) + constant

    def log_likelihood(self, tau: Array, mu: Array, rough: Any = False) -> Logs:
        """The studies' likelihood, for arrays of one shape. Where `rough`, a bound will do."""
        if self.studies.likelihood.is_normal:
            alone = self.alone.given(tau)
            return Logs(alone.log_evidence + log_normal(mu, alone.centre, alone.spread))
        rows = self.rows_for(np.maximum(tau.ravel(), _LEAST_TAU * self.unit)).reshape(tau.shape)
        return self.bounded_product(rows, mu, rough & self.studies.concave)

    def log_density_if_alike(self, mean: Density, z: Array) -> Array:
        """The log density of a new study's effect at z if tau is 0, which is the posterior of the mean."""
        joint = self.log_joint_of_mean(mean, np.zeros(1), z[None]).value[0]
        return np.asarray(joint - self.log_evidence(_ROW, np.zeros(1)).value)

    def is_sharp_at(self, z: Array) -> Array:
        """Whether a knot makes the density at each z change with tau on a finer scale than `unit`."""
        # A mere corner, as a Laplace prior has, is not felt from afar. An edge or an atom is.
        has_only_corners = isinstance(self.mean, Continuous) and self.mean.transform.is_whole
        reach = 5 * self.unit if has_only_corners else np.inf
        return np.asarray((np.abs(z[:, None] - self.knots) < reach).any(1))

    def log_joint_at(self, z: Array, tau: Array) -> Logs:
        """The evidence times the new study's density at z, given tau, integrated afresh for each pair."""
        shape = np.broadcast_shapes(z.shape, tau.shape)
        return self._over_mean(np.broadcast_to(np.hypot(tau, _LEAST_TAU * self.unit), shape), z, np.False_)

    def log_joint(self, z: Array, slack: Integrand | None) -> Interpolant:
        """The same, interpolated in tau for each z. Where `slack` asks for no accuracy at all, a bound is enough."""

        def joint(rows: Array, tau: Array) -> Logs:
            rough = np.zeros(len(tau), bool) if slack is None else slack(rows, tau).value.min(1) > 1
            # A cell that only needs a bound gets it from three of its nodes.
            wanted = ~rough[:, None] | np.isin(np.arange(tau.shape[1]), (0, tau.shape[1] // 2, tau.shape[1] - 1))
            cells = np.nonzero(wanted)[0]
            found = self._over_mean(tau[wanted], z[rows[cells, 0]], rough[cells])
            value, error = np.full(tau.shape, -np.inf), np.ones(tau.shape)
            value[wanted], error[wanted] = found.value, found.error
            return Logs(np.where(rough[:, None], value.max(1, keepdims=True), value), error)

        return self.in_tau(joint, len(z), slack)
