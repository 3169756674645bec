"""The meta-analytic-predictive distribution: at each point, an integral over the heterogeneity tau."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array, log_total
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.knots import as_corners, knotted
from borrowspec.inference.densities.mixtures import components, mix
from borrowspec.inference.densities.posteriors import Normalised
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.meta_analysis.given_heterogeneity import ExactPool
from borrowspec.inference.meta_analysis.normal_pooling import NormalPool
from borrowspec.quadrature.adaptive import REMOTE, Integrand, NodeHints
from borrowspec.quadrature.interpolation import Extrapolant
from borrowspec.quadrature.logs import TOLERANCE, Logs, stacked
from borrowspec.quadrature.tails import PROBES, log_taper, tapered_off
from borrowspec.quadrature.transforms import SupportTransform

_ROW = np.zeros((1, 1), np.intp)
_STEP = 0.125
"""Of the coarse grid in log tau."""
_CELL, _MOST_CELLS = 1.2, 10
"""The length of a cell of the density's interpolant, and how many on either side may be integrated exactly."""
_NEGLIGIBLE = 36.0
"""How far below the largest a log mass must lie to be left out."""


def _tau(log_tau: Array) -> Array:
    return np.asarray(np.exp(np.clip(log_tau, -200, 200)))


@dataclass(frozen=True)
class _Edges:
    """Where the exact integrals end, and what joins the guide on to them at either side."""

    cells: int
    reach: float
    joins: Array


class MetaAnalyticDensity(Continuous):
    """The effect in a new study, given `studies`, the prior of their mean (None is flat) and that of their sd tau.

    The `guide` takes every study as normal. It is exact where `conjugate`, and elsewhere says where the mass lies.
    """

    name = "the meta-analytic-predictive prior"

    def __init__(self, studies: Sample, mean: Density | None, heterogeneity: Density) -> None:
        self.studies, self.mean, self.prior_heterogeneity = studies, mean, heterogeneity
        self.scale, self.size = studies.likelihood.scale, 1
        self.transform = SupportTransform.whole(self.scale)
        self.guide = NormalPool(studies, mean)
        self.has_normal_mean = mean is None or (isinstance(mean, FamilyDensity) and mean.is_normal)
        """A flat prior counts as a normal one."""
        self.conjugate = studies.likelihood.is_normal and self.has_normal_mean
        self.exact = ExactPool(studies, mean, self.guide)

    @cached_property
    def _survey(self) -> tuple[Array, Array]:
        """A coarse grid of log tau, with the prior mass at each point."""
        prior = self.prior_heterogeneity
        centres = [part.hints.centre[0] for _, part in components(prior) if isinstance(part, Continuous)] or [0.0]
        landmarks = [*centres, np.log(self.exact.unit)]
        grid = np.arange(min(landmarks) - 10, max(landmarks) + 50, _STEP)
        log_tau = np.concatenate([grid, prior.atoms[0][0]])
        masses = np.concatenate([prior.log_density(_ROW[0], grid).value + np.log(_STEP), np.log(prior.atoms[1][0])])
        order = np.argsort(log_tau)
        return log_tau[order], masses[order]

    def _largest_tau(self, z: Array | None) -> Array:
        """For each z, or for the evidence alone: the tau beyond which nothing matters, whatever the studies say."""
        log_tau, masses = self._survey
        given = self.guide.given(_tau(log_tau))
        bound = masses + np.maximum.accumulate(given.log_evidence)
        bound = bound[None] if z is None else bound + given.log_joint(z[:, None]) - given.log_evidence
        last = np.where(bound > bound.max(1, keepdims=True) - _NEGLIGIBLE, log_tau, -np.inf).max(1)
        return _tau(last + 2 * _STEP)

    @cached_property
    def _evidence(self) -> Integrand:
        """The likelihood of log tau. Past the last tau that has mass, it falls as a power of tau."""
        last = np.full((1, 1), 100.0) if self.conjugate else np.log(self._largest_tau(None))[None]

        def inside(log_tau: Array) -> Logs:
            if self.conjugate:
                return Logs(self.guide.given(_tau(log_tau)).log_evidence)
            return self.exact.log_evidence(_ROW, _tau(log_tau))

        slope = min(float(np.diff(inside(last + np.array([-0.1, 0.0])).value)[0, 0]) / 0.1, 0.0)
        return lambda _, log_tau: (
            inside(np.minimum(log_tau, last[0, 0])) + slope * np.clip(log_tau - last[0, 0], 0, 1e100)
        )

    @cached_property
    def _updated(self) -> tuple[Density, Logs]:
        """The posterior of tau, and the log of the constant that normalises it."""
        parts, weights = [], []
        for weight, prior in components(self.prior_heterogeneity):
            if isinstance(prior, Continuous):
                prior = Normalised(prior.times(self._evidence), prior.transform, prior.transformed_hints)
            total = prior.panels.total if isinstance(prior, Normalised) else prior.expect(self._evidence, 1)
            parts.append(prior)
            weights.append(weight + total.checked("the heterogeneity"))
        return mix(parts, weights, 1), Logs(log_total(np.stack(weights, 1)))

    @property
    def heterogeneity(self) -> Density:
        """The between-study sd, given the studies."""
        return self._updated[0]

    @cached_property
    def transformed_hints(self) -> NodeHints:
        given = self.guide.given(_tau(self.heterogeneity.hints.centre))
        return NodeHints.one(given.centre, np.sqrt(given.variance), 1) + as_corners(self.exact.knots)

    def log_mgf(self, rate: float) -> Logs:
        """An integral over tau, given which a new study adds a factor exp((rate * tau)^2 / 2) to that of the mean.

        A half-normal prior of scale 1 / rate cancels that factor exactly, and leaves a tail that falls as a power.
        """
        # A study without events bends that tail by a term in 1 / tau, which has died away only this far out.
        reach = 5e5 / abs(rate)
        prior = self.prior_heterogeneity
        if self._outgrows_prior(rate):
            return Logs(np.full(1, np.inf))
        tilted = self.exact.log_tilted(rate)
        largest = min(self._largest_tilted_tau(rate), 3 * reach)

        def given(_: Array, log_tau: Array) -> Logs:
            tau = np.minimum(_tau(log_tau), largest)
            logs = Logs(self.guide.given(tau).log_tilted(rate)) if self.conjugate else tilted(_ROW, tau)
            growth = (rate * tau) ** 2 / 2
            return logs + Logs(growth, 2e-16 * growth)

        def tapered(rows: Array, log_tau: Array) -> Logs:
            return given(rows, log_tau) + log_taper(_tau(log_tau), reach)

        log_evidence = self._updated[1]
        probes = np.log(reach * PROBES[None])
        inside = prior.expect(tapered, 1, self.heterogeneity.hints.beside(), reach=REMOTE) + -log_evidence
        beyond = tapered_off(prior.log_density(_ROW, probes) + given(_ROW, probes) + -log_evidence.value)
        return stacked([inside, beyond]).total()

    def _outgrows_prior(self, rate: float) -> bool:
        """Whether the mean of exp(rate * effect) given tau rises faster than the prior of tau falls."""
        tau = np.full((1, 1), 1e50)
        growth = self.guide.given(tau).log_tilted(rate) + (rate * tau) ** 2 / 2
        return bool(self.prior_heterogeneity.log_density(_ROW, np.log(tau)).value + growth > 1e-9 * growth)

    def _largest_tilted_tau(self, rate: float) -> float:
        """Beyond which nothing adds to `log_mgf`. Unless the mean's prior is normal, its variance may reach tau^2."""
        log_tau, masses = self._survey
        tau = _tau(log_tau)
        growth = (rate * tau) ** 2 / (2 if self.has_normal_mean else 1)
        bound = masses + growth + np.maximum.accumulate(self.guide.given(tau).log_tilted(rate))
        # Where the prior and the growth cancel, their sum is no more than rounding.
        matters = bound + 1e-12 * growth > bound[tau < 1e3].max(initial=-np.inf) - _NEGLIGIBLE
        return float(_tau(log_tau[matters].max() + 2 * _STEP))

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        return self._interpolated(self.batch_rows(rows), v)

    @cached_property
    def _interpolated(self) -> Integrand:
        """Heavy tails go on as a power law. Light ones are followed, beyond the exact cells, by the guide."""
        cells = _MOST_CELLS if self._edges.cells == _MOST_CELLS else 13
        remote_tau = np.full((1, 1), np.log(1e10 * self.exact.unit))
        if self.conjugate and self.prior_heterogeneity.log_density(_ROW, remote_tau).value > -200:
            # A slowly falling tail needs to be exact as far as a moment follows it, which costs little here.
            cells = 42
        plain = Extrapolant(self._density, self.transformed_hints.centre, self.transformed_hints.width, cells, _CELL)
        return knotted(plain, self.exact.knots)

    @cached_property
    def _edges(self) -> _Edges:
        """How far the exact integrals go: far enough to hold all the mass, and any data that a trial could give."""
        everywhere = _Edges(_MOST_CELLS, np.inf, np.zeros(2))
        if self.conjugate:
            return everywhere
        centre, width = self.transformed_hints.centre, self.transformed_hints.width[0]
        far = 3 * _tau(self.heterogeneity.quantile(_ROW[0], np.array([1 - 1e-12])))[0]
        least = np.ceil(np.arcsinh(max(far, 1e3 * width if self.scale == IDENTITY else 12) / width) / _CELL)
        for cells in range(int(least), _MOST_CELLS):
            reach = width * np.sinh(cells * _CELL)
            z = centre + reach * np.array([-0.999, 0.999])
            logs = self._settled(z).value
            if np.all(logs - self._updated[1].value + np.log(reach) < -29):
                return _Edges(cells, reach, logs - self._guided(z).value)
        return everywhere

    def _density(self, rows: Array, z: Array) -> Logs:
        """The log density, computed afresh: exactly within the edges, and by the guide beyond them."""
        shape, z = z.shape, z.ravel()
        if self.conjugate:
            return (self._guided(z) + -self._updated[1]).reshape(shape)
        value, error = np.zeros(len(z)), np.ones(len(z))
        offset = z - self.transformed_hints.centre
        far = np.abs(offset) > self._edges.reach
        if far.any():
            # Marked as inexact, the guide still tells whether a tail is negligible.
            value[far] = self._guided(z[far]).value + np.where(
                offset[far] > 0, self._edges.joins[1], self._edges.joins[0]
            )
        if not far.all():
            logs = self._settled(z[~far])
            value[~far], error[~far] = logs.value, logs.error
        return (Logs(value, error) + -self._updated[1]).reshape(shape)

    def _settled(self, z: Array) -> Logs:
        """The joint density of the studies and z. Starts with few nodes, and adds more where the error is large."""
        if len(self.exact.knots):
            largest = self._largest_tau(z)
            return self._over_tau(
                lambda rows, log_tau: self.exact.log_joint_at(z[rows], np.minimum(_tau(log_tau), largest[rows])), len(z)
            )
        value, error = np.zeros(len(z)), np.zeros(len(z))
        inexact = np.arange(len(z))
        for caution in (2, 20, np.inf):
            logs = self._exactly(z[inexact], caution)
            value[inexact], error[inexact] = logs.value, logs.error
            # The further a point lies out in a tail, the less accuracy it needs.
            depth = np.maximum(self._updated[1].value - logs.value, 0)
            inexact = inexact[(error[inexact] > 30 * TOLERANCE * (1 + depth / 10)) & (depth < 2000)]
            if not len(inexact):
                break
        return Logs(value, error)

    def _guided(self, z: Array) -> Logs:
        """The joint density of the studies and z, by the guide."""
        return self._over_tau(lambda rows, log_tau: Logs(self.guide.given(_tau(log_tau)).log_joint(z[rows])), len(z))

    def _over_tau(self, function: Integrand, size: int) -> Logs:
        """The mean of exp(function(rows, log tau)) under the prior of tau."""
        return self.prior_heterogeneity.expect(function, size, self.heterogeneity.hints.beside())

    def _exactly(self, z: Array, caution: float) -> Logs:
        """The joint density of the studies and z. More `caution` asks more accuracy of the small values of tau."""
        largest = self._largest_tau(z)
        log_tau, masses = self._survey
        shares = masses + self.guide.given(_tau(log_tau)).log_joint(z[:, None])
        shares = np.logaddexp.accumulate(shares - log_total(shares, keepdims=True), 1)

        def slack(rows: Array, tau: Array) -> Logs:
            """Values of tau too small to reach z need little accuracy. What they get is still counted as error."""
            below = shares[rows, np.minimum(np.searchsorted(log_tau, np.log(tau)) + 1, len(log_tau) - 1)]
            return Logs(np.log(TOLERANCE) - below - caution)

        joint = self.exact.log_joint(z, slack if caution < np.inf else None)
        return self._over_tau(lambda rows, log_tau: joint(rows, np.minimum(_tau(log_tau), largest[rows])), len(z))
