"""The meta-analytic-predictive distribution: at each point, an integral over the heterogeneity tau."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array, log_total
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.knots import as_corners, knotted
from borrowspec.inference.densities.mixtures import components, mix
from borrowspec.inference.densities.moments import MOMENT_ACCURACY
from borrowspec.inference.densities.posteriors import Normalised
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.meta_analysis.given_heterogeneity import ExactPool
from borrowspec.inference.meta_analysis.normal_pooling import NormalPool
from borrowspec.inference.meta_analysis.survey import Survey, tau_of
from borrowspec.quadrature.adaptive import REMOTE, Integrand
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Extrapolant
from borrowspec.quadrature.logs import TOLERANCE, Logs, in_chunks, stacked
from borrowspec.quadrature.piecewise import PanelGrid
from borrowspec.quadrature.tails import PROBES, log_taper, tapered_off
from borrowspec.quadrature.transforms import SupportTransform

_ROW = np.zeros((1, 1), np.intp)
_CELL, _MOST_CELLS = 1.2, 10
"""The length of a cell of the density's interpolant, and how many on either side may be integrated exactly."""
_MOST_CELLS_IF_ONE_SIDED = 13
"""Such studies leave the tail of the mean's prior as it was. A Cauchy tail can be extrapolated only from this far."""
_SHORT_PANEL = 0.4
"""In log tau: it resolves the peak of any z that a trial could reach."""
_VALUES_AT_ONCE = 30_000


@dataclass(frozen=True)
class _Edges:
    """Below the centre and above it: how far the exact integrals reach, and what joins the guide on to them."""

    reaches: Array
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
        self.exact = ExactPool(studies, mean, self.guide)
        self.conjugate = studies.likelihood.is_normal and self.exact.has_normal_mean
        self._most_cells = _MOST_CELLS_IF_ONE_SIDED if self.exact.is_one_sided else _MOST_CELLS

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.prior_heterogeneity, self.exact)

    @cached_property
    def _evidence(self) -> Integrand:
        """The likelihood of log tau. Past the last tau that has mass, it falls as a power of tau."""
        last = np.full((1, 1), 100.0) if self.conjugate else np.log(self.survey.largest_tau(None))[None]

        def inside(log_tau: Array) -> Logs:
            if self.conjugate:
                return Logs(self.guide.given(tau_of(log_tau)).log_evidence)
            return self.exact.log_evidence(_ROW, tau_of(log_tau))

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

    @property
    def log_evidence(self) -> Logs:
        """Of the studies; for normal ones, up to a constant."""
        return self._updated[1]

    @cached_property
    def transformed_hints(self) -> NodeHints:
        given = self.guide.given(tau_of(self.heterogeneity.hints.centre))
        return NodeHints.one(given.centre, np.sqrt(given.variance), 1) + as_corners(self.exact.knots)

    def log_mgf(self, rate: float) -> Logs:
        """An integral over tau, given which a new study adds a factor exp((rate * tau)^2 / 2) to that of the mean.

        A half-normal prior of scale 1 / rate cancels that factor exactly, and leaves a tail that falls as a power.
        """
        # A study without events bends that tail by a term in 1 / tau, which has died away only this far out.
        reach = 5e5 / abs(rate)
        prior = self.prior_heterogeneity
        if self._keeps_heavy_tail(rate) or self.survey.outgrows_prior(rate):
            return Logs(np.full(1, np.inf))
        tilted = self.exact.log_tilted(rate)
        largest = min(self.survey.largest_tilted_tau(rate), 3 * reach)

        def given(_: Array, log_tau: Array) -> Logs:
            tau = np.minimum(tau_of(log_tau), largest)
            logs = Logs(self.guide.given(tau).log_tilted(rate)) if self.conjugate else tilted(_ROW, tau)
            growth = (rate * tau) ** 2 / 2
            return logs + Logs(growth, 2e-16 * growth)

        def tapered(rows: Array, log_tau: Array) -> Logs:
            return given(rows, log_tau) + log_taper(tau_of(log_tau), reach)

        log_evidence = self.log_evidence
        probes = np.log(reach * PROBES[None])
        inside = prior.expect(tapered, 1, self.heterogeneity.hints.beside(), reach=REMOTE) + -log_evidence
        beyond = tapered_off(prior.log_density(_ROW, probes) + given(_ROW, probes) + -log_evidence.value)
        return stacked([inside, beyond]).total()

    def _keeps_heavy_tail(self, rate: float) -> bool:
        """Whether exp(rate * mu) has no mean under the prior, on a side where no study holds mu back."""
        if self.mean is None or self.exact.integrals.count_falling(upward=rate > 0):
            return False
        generated = self.mean.log_mgf(rate)
        return not np.all(np.isfinite(generated.value) & (generated.error <= MOMENT_ACCURACY))

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        return self._interpolated(self.batch_rows(rows), v)

    @cached_property
    def _interpolated(self) -> Integrand:
        """Heavy tails go on as a power law. Light ones are followed, beyond the exact cells, by the guide."""
        cells = self._most_cells if np.isinf(self._edges.reaches).any() else 13
        remote_tau = np.full((1, 1), np.log(1e10 * self.exact.unit))
        if self.conjugate and self.prior_heterogeneity.log_density(_ROW, remote_tau).value > -200:
            # A slowly falling tail needs to be exact as far as a moment follows it, which costs little here.
            cells = 42
        plain = Extrapolant(self._density, self.transformed_hints.centre, self.transformed_hints.width, cells, _CELL)
        return knotted(plain, self.exact.knots)

    @cached_property
    def _edges(self) -> _Edges:
        """How far the exact integrals go: far enough to hold all the mass, and any data that a trial could give."""
        edges = _Edges(np.full(2, np.inf), np.zeros(2))
        if self.conjugate:
            return edges
        centre, width = self.transformed_hints.centre, self.transformed_hints.width[0]
        far = 3 * tau_of(self.heterogeneity.quantile(_ROW[0], np.array([1 - 1e-12])))[0]
        least = np.ceil(np.arcsinh(max(far, 1e3 * width if self.scale == IDENTITY else 12) / width) / _CELL)
        for cells in range(int(least), self._most_cells):
            reach = width * np.sinh(cells * _CELL)
            sides = np.flatnonzero(np.isinf(edges.reaches))
            z = centre + reach * np.array([-0.999, 0.999])[sides]
            logs = self._settled(z).value
            ended = logs - self.log_evidence.value + np.log(reach) < -29
            if ended.any():
                edges.reaches[sides[ended]] = reach
                edges.joins[sides[ended]] = logs[ended] - self._guided(z[ended]).value
            if ended.all():
                break
        return edges

    def _density(self, rows: Array, z: Array) -> Logs:
        """The log density, computed afresh: exactly within the edges, and by the guide beyond them."""
        shape, z = z.shape, z.ravel()
        if self.conjugate:
            return (self._guided(z) + -self.log_evidence).reshape(shape)
        value, error = np.zeros(len(z)), np.ones(len(z))
        offset = z - self.transformed_hints.centre
        side = (offset > 0).astype(np.intp)
        far = np.abs(offset) > self._edges.reaches[side]
        if far.any():
            # Marked as inexact, the guide still tells whether a tail is negligible.
            value[far] = self._guided(z[far]).value + self._edges.joins[side[far]]
        if not far.all():
            logs = self._settled(z[~far])
            value[~far], error[~far] = logs.value, logs.error
        return (Logs(value, error) + -self.log_evidence).reshape(shape)

    def _settled(self, z: Array) -> Logs:
        """The joint density of the studies and z."""
        if not any(isinstance(part, Continuous) for _, part in components(self.prior_heterogeneity)):
            return self._without_interpolation(z)
        sharp = self.exact.is_sharp_at(z)
        logs = Logs(np.zeros(len(z)))
        for chosen, method in ((sharp, self._without_interpolation), (~sharp, self._with_rising_caution)):
            if chosen.any():
                logs = logs.replaced(chosen, method(z[chosen]))
        return logs

    def _without_interpolation(self, z: Array) -> Logs:
        """`_settled`, where tau has few values, or even the smallest differ in what they give."""
        largest = self.survey.largest_tau(z)
        return self.over_tau(
            lambda rows, log_tau: self.exact.log_joint_at(z[rows], np.minimum(tau_of(log_tau), largest[rows])), len(z)
        )

    def _with_rising_caution(self, z: Array) -> Logs:
        """`_settled`: by any series, and where that is inexact with few nodes, and then with more."""
        value, error = np.zeros(len(z)), np.zeros(len(z))
        inexact, tolerance = np.arange(len(z)), self._tolerance(z)
        if self.has_series:
            logs = self.by_series(z)
            value, error = logs.value, logs.error
            inexact = inexact[error > 10 * tolerance]
        for caution in (2, 20, np.inf):
            if not len(inexact):
                break
            logs = self._exactly(z[inexact], caution)
            value[inexact], error[inexact] = logs.value, logs.error
            # The further a point lies out in a tail, the less accuracy it needs.
            depth = np.maximum(self.log_evidence.value - logs.value, 0)
            inexact = inexact[(error[inexact] > 30 * tolerance[inexact] * (1 + depth / 10)) & (depth < 2000)]
        # The density's interpolant takes errors that differ much between neighbours for a fault.
        return Logs(value, np.maximum(error, tolerance - TOLERANCE))

    def _tolerance(self, z: Array) -> Array:
        """The relative error to aim for at each z. Even a Cauchy tail loses mass as fast as this grows."""
        if self.mean is None or self.scale == IDENTITY:
            return np.full(len(z), TOLERANCE)
        bulk = 100 * max(self.transformed_hints.width[0], self.mean.hints.width[0])
        return np.asarray(TOLERANCE * np.maximum(np.abs(z - self.transformed_hints.centre) / bulk, 1))

    def _guided(self, z: Array) -> Logs:
        """The joint density of the studies and z, by the guide."""

        def joint(z: Array) -> Integrand:
            return lambda rows, log_tau: Logs(self.guide.given(tau_of(log_tau)).log_joint(z[rows]))

        is_sharp, peaks = self.survey.sharp_peaks(z)
        logs = Logs(np.zeros(len(z)))
        if is_sharp.any():
            sharp = self.prior_heterogeneity.expect(joint(z[is_sharp]), len(peaks), peaks, concave=True)
            logs = logs.replaced(is_sharp, sharp)
        if not is_sharp.all():
            logs = logs.replaced(~is_sharp, self.over_tau(joint(z[~is_sharp]), int(np.sum(~is_sharp))))
        return logs

    @property
    def has_series(self) -> bool:
        """Whether `by_series` is worth trying."""
        prior = self.prior_heterogeneity
        return self.exact.series is not None and isinstance(prior, Continuous) and prior.transform.is_whole

    def by_series(self, z: Array, of_mean: bool = False) -> Logs:
        """The joint density of the studies and a new study's effect z, or else their mean. It may be inexact.

        All z share the panels of the posterior of log tau, with short ones above it for the peaks that a far z has.
        """
        series, posterior = self.exact.series, self.heterogeneity
        assert series is not None and isinstance(posterior, Normalised)
        highest = np.log(self.survey.largest_tau(z))
        step = 2 * _SHORT_PANEL if of_mean else _SHORT_PANEL
        middle, lows = posterior.hints.centre[0], posterior.panels.lows
        edges = np.append(lows[lows < middle], middle + step * np.arange(max(highest.max() - middle, 0) // step + 2))
        grid = PanelGrid(edges[:-1], edges[1:])
        log_prior = self.prior_heterogeneity.log_density(_ROW, grid.nodes[None])

        def total(rows: slice) -> Logs:
            joint = series.log_joint(tau_of(grid.nodes), z[None, rows], of_mean).map(np.transpose)
            return grid.log_integrals(joint + log_prior, np.maximum(highest[rows], middle))

        return in_chunks(total, len(z), max(_VALUES_AT_ONCE // len(grid), 1))

    def over_tau(self, function: Integrand, size: int) -> Logs:
        """The mean of exp(function(rows, log tau)) under the prior of tau."""
        return self.prior_heterogeneity.expect(function, size, self.heterogeneity.hints.beside())

    def _exactly(self, z: Array, caution: float) -> Logs:
        """The joint density of the studies and z. More `caution` asks more accuracy of the unlikely values of tau."""
        largest, log_tau = self.survey.largest_tau(z), self.survey.log_taus
        shares, log_tolerance = self.survey.log_shares(z, self._evidence), np.log(self._tolerance(z))

        def slack(rows: Array, tau: Array) -> Logs:
            """Values of tau too small or too large for z need little accuracy. What they get still counts as error."""
            place = np.searchsorted(log_tau, np.log(tau))
            nearby = [shares[rows, np.clip(place + step, 0, len(log_tau) - 1)] for step in (-2, 1)]
            return Logs(log_tolerance[rows] - np.maximum(*nearby) - caution)

        joint = self.exact.log_joint(z, slack if caution < np.inf else None)
        return self.over_tau(lambda rows, log_tau: joint(rows, np.minimum(tau_of(log_tau), largest[rows])), len(z))
