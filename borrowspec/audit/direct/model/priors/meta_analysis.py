"""A meta-analysis as three nested integrals: over the heterogeneity tau, the mean mu, and each study's own effect."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.interpolate import PPoly, make_interp_spline

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.existence import RemotePrior, over_all_scales
from borrowspec.audit.direct.integration.formulas import PointFunction, log_sum
from borrowspec.audit.direct.integration.panels import around, both_ways, nodes_of
from borrowspec.audit.direct.integration.solvers import ArrayFunction
from borrowspec.audit.direct.integration.spans import LINE, POSITIVE, Array, Peak, Points, Span
from borrowspec.audit.direct.integration.tables import Part, PointMass
from borrowspec.audit.direct.integration.tabulation import tabulate
from borrowspec.audit.direct.model.likelihoods.observations import Observation
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.priors.convolution import (
    NEARLY_NORMAL,
    NO_SPREAD,
    convolved,
    convolved_nearly_normal,
    convolved_normal,
    far_and_wide,
    log_normal,
)
from borrowspec.audit.direct.model.priors.densities import GivenDensity, GivenMixture

_SEGMENTS = both_ways([0.15, 0.3, 0.45, 0.6, 0.8, 1])
"""Edges of the panels over the mean, as shares of the reach of its knots."""


def _spline_pieces(knots: Array, values: Array, degree: int) -> Array:
    """The spline's polynomial after each knot, which is several times quicker to read than its B-splines."""
    spline = make_interp_spline(knots, values, degree)
    return np.array([spline(knots[:-1], power) / math.factorial(power) for power in range(degree, -1, -1)])


def _from_pieces(knots: Array, pieces: Array) -> ArrayFunction:
    spline = PPoly.construct_fast(pieces, knots, extrapolate=False)
    return lambda x: np.fmax(spline(x), -np.inf)


def log_spline(knots: Array, logs: Array, degree: int) -> ArrayFunction:
    """A log density or likelihood through its values at the knots. Beyond them there is no mass."""
    return _from_pieces(knots, _spline_pieces(knots, logs, degree))


@dataclass
class NewStudy(GivenDensity):
    """The density of the parameter in a new study, from logs of densities on the working scale."""

    span: Span
    found_peaks: Sequence[Peak]
    terms: Sequence[ArrayFunction]
    remote: ArrayFunction
    raw_moment: Callable[[int], float] | None = None

    @property
    def peaks(self) -> Sequence[Peak]:
        return self.found_peaks

    def log_density(self, points: Points) -> Array:
        z = self.span.coordinate(points)
        return np.logaddexp.reduce([term(z) for term in self.terms]) - self.span.log_slope(z)

    def remote_log_density(self, points: Points) -> Array:
        z = self.span.coordinate(points)
        return self.remote(z) - self.span.log_slope(z)


class _GivenHeterogeneity:
    """The two inner integrals. The mean's prior is kept as its continuous parts and its point masses."""

    def __init__(self, studies: Sequence[Observation], mean: GivenMixture, effort: Effort) -> None:
        self.studies, self.effort = studies, effort
        self.densities = [(weight, part) for weight, part in mean if isinstance(part, GivenDensity)]
        self.atoms = [(weight, part.value) for weight, part in mean if isinstance(part, PointMass)]
        self.centres, self.widths = np.array([study.peaks[0] if study.peaks else (0.0, np.inf) for study in studies]).T
        self._reach = effort(3.3, 3.7)
        self._knots = np.sinh(np.linspace(-1, 1, effort(33, 43)) * self._reach)
        """In widths of the mean's posterior."""
        self._to_pieces = _spline_pieces(self._knots, np.eye(len(self._knots)), 7)
        self._known: dict[float, Array] = {}

    @cached_property
    def _prior_peak(self) -> Peak:
        proper = [density.peaks_in(LINE)[0] for _, density in self.densities if density.is_proper]
        centres, widths = np.array(proper or [(0, np.inf)]).T
        return centres.mean(), widths.max() + centres.std()

    def peak_of_mean(self, tau: Array) -> Peak:
        """Roughly the posterior of the mean."""
        precisions = 1 / (self.widths**2 + np.minimum(tau, 1e150)[..., None] ** 2)
        centre, width = self._prior_peak
        total = precisions.sum(-1) + width**-2
        return (precisions @ self.centres + centre / width**2) / total, total**-0.5

    def _of_study(self, study: Observation, mu: Array, tau: float) -> Array:
        """A study's log likelihood at each mean, with its own effect integrated out."""
        if study.is_empty:
            return np.zeros_like(mu)
        peak = study.peaks[0]
        if tau < NO_SPREAD * peak[1]:
            return study.on_working_scale(mu)
        if study.likelihood.is_normal:
            return convolved_normal(study.on_working_scale, peak, mu, tau, self.effort(1, 2))
        if study.likelihood.log_concave and peak[1] < NEARLY_NORMAL:
            return convolved_nearly_normal(study.on_working_scale, peak, mu, tau, self.effort)
        return convolved(study.on_working_scale, [peak], mu, tau, self.effort)

    def _of_each_study(self, tau: float) -> Array:
        """A row of log likelihoods for each study: at the knots in the mean, and then at each of its point masses."""
        if tau not in self._known:
            self.effort.spend()
            mu = np.append(around(self.peak_of_mean(tau), self._knots), [value for _, value in self.atoms])
            self._known[tau] = np.array([self._of_study(study, mu, tau) for study in self.studies])
        return self._known[tau]

    def log_likelihood(self, tau: float, without: int | None = None) -> tuple[ArrayFunction, Array]:
        """That of all the studies, or all but one: as a function of the mean, and at the mean's point masses."""
        logs = np.delete(self._of_each_study(tau), [] if without is None else [without], 0).sum(0)
        at_knots, at_atoms = np.split(logs, [len(self._knots)])
        if not np.isfinite(at_knots).all():
            return lambda mu: np.full(np.shape(mu), -np.inf), at_atoms
        centre, width = self.peak_of_mean(tau)
        spline = _from_pieces(self._knots, self._to_pieces @ at_knots)
        return lambda mu: spline((mu - centre) / width), at_atoms

    def log_evidence(self, tau: float, tilt: int = 0) -> float:
        """The log likelihood of the heterogeneity. With `tilt`, the integrand has the factor exp(tilt * mean)."""
        log_likelihood, at_atoms = self.log_likelihood(tau)
        terms = [weight + log + tilt * value for (weight, value), log in zip(self.atoms, at_atoms, strict=True)]
        edges = around(self.peak_of_mean(tau), np.sinh(self._reach * _SEGMENTS))
        for weight, density in self.densities:
            # The prior's ends and its peak are edges, so that a step or a corner falls between panels.
            span = density.span
            cuts = np.append(span.at(around(density.peaks[0])).x, [span.lower, span.upper])
            mu, weights = nodes_of(np.union1d(edges, np.clip(cuts, edges[0], edges[-1])), self.effort(7, 9))
            logs = log_likelihood(mu) + density.log_density(Points(mu)) + tilt * mu + np.log(weights)
            terms.append(weight + log_sum(logs))
        self.effort.spend(10_000)
        return float(log_sum(np.array(terms)))

    def log_predictive(self, z: Array, tau: float, without: int | None) -> Array:
        """The log of the evidence times a new effect's density, from the continuous parts of the mean's prior."""
        peak, log_likelihood = self.peak_of_mean(tau), self.log_likelihood(tau, without)[0]

        def log_joint(density: GivenDensity, mu: Array) -> Array:
            return log_likelihood(mu) + density.log_density(Points(mu))

        terms = []
        for weight, density in self.densities:
            joint = partial(log_joint, density)
            if len(self.densities) == 1 and density.span == LINE:
                terms.append(weight + convolved_nearly_normal(joint, peak, z, tau, self.effort))
            else:
                terms.append(weight + convolved(joint, [peak], z, tau, self.effort, density.span))
        return np.logaddexp.reduce(terms)


class DirectMetaAnalysis:
    """The posteriors of the heterogeneity and of each study's effect, and the prior for a new study."""

    def __init__(
        self, studies: Sequence[Observation], mean: GivenMixture, heterogeneity: GivenMixture, effort: Effort
    ) -> None:
        self.studies, self.effort = studies, effort
        self.scale = studies[0].scale
        self._prior_of_tau = heterogeneity
        self._given_tau = _GivenHeterogeneity(studies, mean, effort)

    def _clipped(self, taus: Array) -> Array:
        """Beyond these limits a heterogeneity changes nothing more, or leaves the floats."""
        return np.clip(taus, NO_SPREAD / 10 * self._given_tau.widths.min(), 1e100)

    def _log_joint(self, prior: GivenDensity, power: int, points: Points) -> Array:
        """The heterogeneity's prior times the evidence, times the expectation of exp(power * a new effect)."""
        taus = self._clipped(points.x)
        priors = prior.log_density(points) + (power * taus) ** 2 / 2
        # Beyond this, rounding swamps what is left when the two terms cancel.
        is_wanted = (priors > -2000) & (power * taus < self.effort(3e4, 1e5))
        logs = np.full(len(taus), -np.inf)
        logs[is_wanted] = priors[is_wanted] + [self._given_tau.log_evidence(tau, power) for tau in taus[is_wanted]]
        return logs

    def _over_tau(self, power: int) -> TabulatedMixture:
        parts: list[tuple[float, Part]] = []
        for weight, prior in self._prior_of_tau:
            if isinstance(prior, PointMass):
                log_mass = self._given_tau.log_evidence(prior.value, power) + (power * prior.value) ** 2 / 2
                parts.append((weight + log_mass, prior))
            else:
                table = tabulate(partial(self._log_joint, prior, power), prior.span, prior.peaks, self.effort)
                table.remote = RemotePrior(prior.span, prior.peaks[0], prior.remote_log_density), self._remote_evidence
                parts.append((weight + table.log_mass, table))
        return TabulatedMixture(parts)

    @cached_property
    def heterogeneity(self) -> TabulatedMixture:
        """Its posterior."""
        return self._over_tau(0)

    def sd_in(self, stratum: int) -> TabulatedMixture:
        """All the studies are one stratum."""
        return self.heterogeneity

    def _raw_moment(self, power: int) -> float:
        """Of a rate. Given the heterogeneity it is log-normal, and its moments rest on tails that no table holds."""
        return float(np.exp(self._over_tau(power).log_mass - self.heterogeneity.log_mass))

    @cached_property
    def _evidence_by_scale(self) -> tuple[Array, Array]:
        """The log evidence against the log of the heterogeneity, out to where it is a straight line."""
        inner = self._given_tau
        widths = inner.widths[np.isfinite(inner.widths)]
        log_taus = np.linspace(np.log(widths.min() / 10), np.log(1e5 * (widths.max() + np.ptp(inner.centres))), 16)
        return log_taus, np.array([inner.log_evidence(tau) for tau in np.exp(log_taus)])

    def _remote_evidence(self, tau: Points) -> Array:
        log_taus, logs = self._evidence_by_scale
        # Far out, each study that is informative on both sides gives one power of the heterogeneity.
        slope = np.round((logs[-1] - logs[-2]) / (log_taus[-1] - log_taus[-2]))
        return np.interp(tau.log, log_taus, logs) + slope * np.maximum(tau.log - log_taus[-1], 0)

    def _remote_predictive(self, z: Array) -> Array:
        """The log density of a new effect at remote points, with the mean's posterior taken as normal."""

        def given(tau: Points) -> Array:
            centre, width = self._given_tau.peak_of_mean(tau.x)
            sd = np.hypot(tau.x, width) if self._given_tau.densities else tau.x
            return self._remote_evidence(tau) + log_normal(z[:, None] - centre, sd)

        return self._over_every_tau(given)

    def _remote_likelihood_of_mean(self, distances: Array) -> Array:
        """Far from the studies, up to a bounded error. One whose likelihood is level on that side counts as 1."""
        inner = self._given_tau

        def given(tau: Points) -> Array:
            logs = np.zeros(np.broadcast_shapes((len(distances), 1), np.shape(tau.x)))
            for study, centre, width in zip(self.studies, inner.centres, inner.widths, strict=True):
                if not study.is_empty:
                    far = study.on_working_scale(centre + np.array([-100, 100]) * width)
                    far -= study.on_working_scale(centre)
                    is_level = (far > -1)[(distances > 0).astype(int), None]
                    sd = np.hypot(width, tau.x)
                    beyond = log_normal(distances[:, None], sd) + np.log(sd) * np.any(far > -1)
                    logs += np.where(is_level, 0, beyond)
            return logs

        return self._over_every_tau(given)

    def _over_every_tau(self, given: PointFunction) -> Array:
        """The log of a function's integral against the heterogeneity's prior. The function has a row for each point."""

        def integrand(prior: GivenDensity, u: Array) -> Array:
            tau = prior.span.at(u)
            return prior.remote_log_density(tau) + prior.span.log_slope(u) + given(tau)

        logs = [
            given(prior.points)[:, 0] if isinstance(prior, PointMass) else over_all_scales(partial(integrand, prior))
            for _, prior in self._prior_of_tau
        ]
        return np.logaddexp.reduce(logs)

    @cached_property
    def _nodes_of_tau(self) -> tuple[Array, Array]:
        """The heterogeneity's nodes, and the logs of their posterior masses over their evidences."""
        taus, masses = self.heterogeneity.nodes()
        taus, index = np.unique(self._clipped(taus), return_inverse=True)
        return taus, np.log(np.bincount(index, masses)) - [self._given_tau.log_evidence(tau) for tau in taus]

    def _knots(self, peak: Peak) -> Array:
        """For a new effect. They crowd towards each end of the mean's prior too, where a small tau leaves a cusp."""
        distances = both_ways(peak[1] * np.geomspace(1e-6, 3, self.effort(45, 60)))
        parts = [far_and_wide(peak, self.effort)]
        for _, density in self._given_tau.densities:
            ends = density.span.lower, density.span.upper
            parts.extend(end + distances[distances != 0] for end in ends if np.isfinite(end))
        knots = np.unique(np.concatenate(parts))
        return knots[np.diff(knots, prepend=-np.inf) > 1e-8 * peak[1]]

    def _from_densities(self, peak: Peak, without: int | None) -> ArrayFunction:
        """The share of a new effect's density that comes from the continuous parts of the mean's prior."""
        z = self._knots(peak)
        logs = np.full(len(z), -np.inf)
        for tau, log_mass in zip(*self._nodes_of_tau, strict=True):
            centre, width = self._given_tau.peak_of_mean(tau)
            near = np.abs(z - centre) < 40 * (tau + width)
            logs[near] = np.logaddexp(logs[near], log_mass + self._given_tau.log_predictive(z[near], tau, without))
        is_kept = logs > logs.max() - self.effort(120, 160)
        return log_spline(z[is_kept], logs[is_kept], 5)

    def _from_atom(self, index: int, without: int | None) -> ArrayFunction:
        """The share that comes from one point mass, around which a new effect is normal given the heterogeneity."""
        weight, mean = self._given_tau.atoms[index]
        taus, log_masses = self._nodes_of_tau
        logs = weight + log_masses + [self._given_tau.log_likelihood(tau, without)[1][index] for tau in taus]

        def log_density(z: Array) -> Array:
            self.effort.spend(np.size(z) * len(taus) // 4)
            return log_sum(logs + log_normal(np.asarray(z)[..., None] - mean, taus), -1)

        return log_density

    def _new_study(self, without: int | None) -> NewStudy:
        """`without` leaves one study's likelihood out, and the result unnormalised."""
        inner = self._given_tau
        small_tau = self.heterogeneity.quantile(0.2, self.effort)
        peaks = [(mean, small_tau) for _, mean in inner.atoms]
        terms = [self._from_atom(index, without) for index in range(len(inner.atoms))]
        if inner.densities:
            centre, width = inner.peak_of_mean(np.float64(small_tau))
            peaks.insert(0, (centre, np.hypot(width, small_tau)))
            terms.append(self._from_densities((centre, width), without))
        raw_moment = self._raw_moment if self.scale == POSITIVE else None
        return NewStudy(self.scale, peaks, terms, self._remote_predictive, raw_moment)

    @cached_property
    def predictive(self) -> GivenDensity:
        """The density of the parameter in a new study."""
        return self._new_study(None)

    def effect_in(self, index: int) -> TabulatedMixture:
        """The posterior of one study's true value, on the working scale."""
        others, study = self._new_study(index), self.studies[index]

        def log_density(z: Points) -> Array:
            return others.log_density_in(self.scale, z.x) + study.on_working_scale(z.x)

        table = tabulate(log_density, LINE, [*others.peaks, *study.peaks], self.effort)
        remote = RemotePrior(LINE, others.peaks[0], lambda z: self._remote_predictive(z.x))
        table.remote = remote, lambda z: study.on_working_scale(z.x)
        return TabulatedMixture([(0.0, table)])

    def coefficient(self, index: int) -> TabulatedMixture:
        """The posterior of the mean, which is the only coefficient."""
        inner, (taus, log_masses) = self._given_tau, self._nodes_of_tau
        at_means, at_atoms = zip(*map(inner.log_likelihood, taus), strict=True)
        parts: list[tuple[float, Part]] = [
            (weight + log_sum(log_masses + logs), PointMass(value))
            for (weight, value), logs in zip(inner.atoms, np.transpose(at_atoms), strict=True)
        ]

        def log_density(prior: GivenDensity, mu: Points) -> Array:
            self.effort.spend(len(taus) * np.size(mu.x))
            logs = np.array([log_likelihood(mu.x) for log_likelihood in at_means])
            return prior.log_density(mu) + log_sum(log_masses[:, None] + logs, 0)

        def remote(prior: GivenDensity, mu: Points) -> Array:
            return prior.remote_log_density(mu) + self._remote_likelihood_of_mean(mu.x - peak[0])

        peak = inner.peak_of_mean(np.float64(self.heterogeneity.quantile(0.2, self.effort)))
        for weight, prior in inner.densities:
            peaks = [prior.span.carried(peak, LINE), *(prior.peaks if prior.is_proper else ())]
            table = tabulate(partial(log_density, prior), prior.span, peaks, self.effort)
            table.remote = RemotePrior(prior.span, peaks[0], partial(remote, prior)), lambda _: 0.0
            parts.append((weight + table.log_mass, table))
        return TabulatedMixture(parts)
