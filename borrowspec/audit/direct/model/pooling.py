"""A meta-analysis as three nested integrals: over the heterogeneity, the mean, and each study's own effect."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy.interpolate import make_interp_spline

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import Array, log_sum
from borrowspec.audit.direct.integration.ranges import LINE, POSITIVE, Bump, Points
from borrowspec.audit.direct.integration.tables import Atom, nodes_of, tabulate
from borrowspec.audit.direct.model.densities import (
    SCALES,
    Observation,
    Shape,
    from_working_scale,
    log_normal,
    normal_on,
)
from borrowspec.audit.direct.model.laws import far_and_wide, smoothed
from borrowspec.audit.direct.model.mixtures import Mixture, Part
from borrowspec.audit.direct.model.tails import RemotePrior, over_all_scales

Weighted = Sequence[tuple[float, Shape | Atom]]
"""A mixture without hyperparameters, with log weights."""
_SEGMENTS = np.array([-1, -0.8, -0.6, -0.45, -0.3, -0.15, 0, 0.15, 0.3, 0.45, 0.6, 0.8, 1])
"""Edges of the panels over the mean, as shares of the reach of its knots."""
_AROUND_PRIOR = np.array([-30, -9, -3, -1, 0, 1, 3, 9, 30])


class Pooling:
    def __init__(self, studies: Sequence[Observation], mean: Weighted, heterogeneity: Weighted, effort: Effort) -> None:
        """An empty `mean` is flat."""
        self.studies, self.effort, self.prior_of_tau = studies, effort, heterogeneity
        mean = mean or [(0.0, normal_on(LINE, 0.0, np.inf))]
        self.mean_shapes = [(weight, part) for weight, part in mean if isinstance(part, Shape)]
        self.mean_atoms = [(weight, part.value) for weight, part in mean if isinstance(part, Atom)]
        self.scale = SCALES[studies[0].key]
        self.bumps = np.array([study.bumps[0] if study.bumps else (0.0, np.inf) for study in studies]).T
        self.t = np.linspace(-1, 1, effort(33, 43)) * effort(3.3, 3.7)
        self._known: dict[float, Array] = {}

    @cached_property
    def _prior_bump(self) -> Bump:
        proper = [LINE.carried(shape.bump, shape.span) for _, shape in self.mean_shapes if shape.is_proper]
        centres, widths = np.array(proper or [(0, np.inf)]).T
        return centres.mean(), widths.max() + centres.std()

    def _mean_given(self, tau: Array) -> Bump:
        """Roughly the posterior of the mean."""
        precisions = 1 / (self.bumps[1] ** 2 + np.minimum(tau, 1e150)[..., None] ** 2)
        centre, width = self._prior_bump
        total = precisions.sum(-1) + width**-2
        return (precisions @ self.bumps[0] + centre / width**2) / total, total**-0.5

    def _study(self, study: Observation, mu: Array, tau: float) -> Array:
        if study.is_empty:
            return np.zeros_like(mu)
        if study.key == "normal":
            return log_normal(mu - study.outcome, np.hypot(study.size, tau))
        bump = study.bumps[0]
        if tau < 1e-6 * bump[1]:
            return study.on_working_scale(mu)
        return smoothed(study.on_working_scale, bump, mu, tau, self.effort, nearly_normal=bump[1] < 0.45)

    def _likelihoods(self, tau: float) -> Array:
        """Each study's log likelihood, at the knots in the mean and then at each of the mean's point masses."""
        if tau not in self._known:
            self.effort.spend()
            centre, width = self._mean_given(tau)
            mu = np.append(centre + width * np.sinh(self.t), [value for _, value in self.mean_atoms])
            self._known[tau] = np.array([self._study(study, mu, tau) for study in self.studies])
        return self._known[tau]

    def _of_mean(self, tau: float, without: int | None = None) -> tuple[Callable[[Array], Array], Array]:
        """The studies' joint log likelihood, as a function of the mean and at its point masses."""
        logs = np.delete(self._likelihoods(tau), [] if without is None else [without], 0).sum(0)
        at_knots, at_atoms = logs[: len(self.t)], logs[len(self.t) :]
        if not np.isfinite(at_knots).all():
            return lambda mu: np.full(np.shape(mu), -np.inf), at_atoms
        (centre, width), spline = self._mean_given(tau), make_interp_spline(np.sinh(self.t), at_knots, 7)
        return lambda mu: np.nan_to_num(spline((mu - centre) / width, extrapolate=False), nan=-np.inf), at_atoms

    def _log_evidence(self, tau: float, tilt: int = 0) -> float:
        """With `tilt`, the integrand has the factor exp(tilt * mean)."""
        (centre, width), (log_likelihood, at_atoms) = self._mean_given(tau), self._of_mean(tau)
        terms = [weight + log + tilt * value for (weight, value), log in zip(self.mean_atoms, at_atoms, strict=True)]
        for weight, shape in self.mean_shapes:
            # The prior's ends and its peak are edges, so that a step or a corner falls between panels.
            edges = centre + width * np.sinh(self.t[-1] * _SEGMENTS)
            special = np.append(shape.span.at(shape.bump[0] + shape.bump[1] * _AROUND_PRIOR).x, shape.span.lower)
            edges = np.union1d(edges, np.clip(np.append(special, shape.span.upper), edges[0], edges[-1]))
            mu, weights = nodes_of(edges, self.effort(7, 9))
            logs = log_likelihood(mu) + shape.log_density(Points(mu)) + tilt * mu + np.log(weights)
            terms.append(weight + log_sum(logs))
        self.effort.spend(10_000)
        return float(log_sum(np.array(terms)))

    def _joint(self, shape: Shape, power: int, points: Points) -> Array:
        """The heterogeneity's prior times the evidence, times the expectation of exp(power * a new effect)."""
        taus = np.clip(points.x, 1e-7 * self.bumps[1].min(), 1e100)
        priors = shape.log_density(points) + (power * taus) ** 2 / 2
        # Beyond this, rounding swamps what is left when the two terms cancel.
        wanted = (priors > -2000) & (power * taus < self.effort(3e4, 1e5))
        logs = np.full(len(taus), -np.inf)
        logs[wanted] = priors[wanted] + [self._log_evidence(tau, power) for tau in taus[wanted]]
        return logs

    def _over_tau(self, power: int) -> Mixture:
        parts: list[tuple[float, Part]] = []
        for weight, prior in self.prior_of_tau:
            if isinstance(prior, Atom):
                parts.append((weight + self._log_evidence(prior.value, power) + (power * prior.value) ** 2 / 2, prior))
            else:
                table = tabulate(
                    partial(self._joint, prior, power), prior.span, prior.bumps_in(prior.span), self.effort
                )
                table.remote = RemotePrior(prior.span, prior.bump, prior.remote_log_density), self._remote_evidence
                parts.append((weight + table.log_mass, table))
        return Mixture(parts)

    @cached_property
    def heterogeneity(self) -> Mixture:
        return self._over_tau(0)

    def _raw_moment(self, power: int) -> float:
        """Of a rate. Given the heterogeneity it is log-normal, and its moments rest on tails that no table holds."""
        return float(np.exp(self._over_tau(power).log_mass - self.heterogeneity.log_mass))

    @cached_property
    def _evidence_by_scale(self) -> tuple[Array, Array]:
        """The log evidence against the log of the heterogeneity, out to where it is a straight line."""
        widths = self.bumps[1][np.isfinite(self.bumps[1])]
        log_taus = np.linspace(np.log(widths.min() / 10), np.log(1e5 * (widths.max() + np.ptp(self.bumps[0]))), 16)
        return log_taus, np.array([self._log_evidence(tau) for tau in np.exp(log_taus)])

    def _remote_evidence(self, tau: Points) -> Array:
        log_taus, logs = self._evidence_by_scale
        # Far out, each study that is informative on both sides gives one power of the heterogeneity.
        slope = np.round((logs[-1] - logs[-2]) / (log_taus[-1] - log_taus[-2]))
        return np.interp(tau.log, log_taus, logs) + slope * np.maximum(tau.log - log_taus[-1], 0)

    def _remote(self, z: Array) -> Array:
        """The predictive at remote points, with the mean's posterior taken as normal."""

        def given(tau: Points) -> Array:
            centre, width = self._mean_given(tau.x)
            return self._remote_evidence(tau) + log_normal(
                z - centre, np.hypot(tau.x, width if self.mean_shapes else 0)
            )

        def integrand(prior: Shape, u: Array) -> Array:
            tau = prior.span.at(u)
            return prior.remote_log_density(tau) + prior.span.log_slope(u) + given(tau)

        logs = [
            given(prior.points) if isinstance(prior, Atom) else over_all_scales(partial(integrand, prior))
            for _, prior in self.prior_of_tau
        ]
        return np.logaddexp.reduce(logs)

    def _given_tau(self, z: Array, without: int | None, tau: float) -> Array:
        """The log predictive given the heterogeneity, from the continuous parts of the mean's prior."""
        bump, log_likelihood = self._mean_given(tau), self._of_mean(tau, without)[0]

        def log_joint(shape: Shape, mu: Array) -> Array:
            return log_likelihood(mu) + shape.log_density(Points(mu))

        terms = []
        for weight, shape in self.mean_shapes:
            joint, is_plain = partial(log_joint, shape), len(self.mean_shapes) == 1 and shape.span == LINE
            terms.append(weight + smoothed(joint, bump, z, tau, self.effort, shape.span, nearly_normal=is_plain))
        return np.logaddexp.reduce(terms)

    @cached_property
    def _taus(self) -> tuple[Array, Array]:
        """The heterogeneity's nodes, and the logs of their posterior masses over their evidences."""
        taus, masses = self.heterogeneity.nodes()
        taus, index = np.unique(np.clip(taus, 1e-7 * self.bumps[1].min(), 1e100), return_inverse=True)
        return taus, np.log(np.bincount(index, masses)) - [self._log_evidence(tau) for tau in taus]

    def _knots(self, bump: Bump) -> Array:
        """They crowd towards each end of the mean's prior too, where a small heterogeneity leaves a cusp."""
        ends = [
            end for _, shape in self.mean_shapes for end in (shape.span.lower, shape.span.upper) if abs(end) < np.inf
        ]
        knots, steps = far_and_wide(bump, self.effort), bump[1] * np.geomspace(1e-6, 3, self.effort(45, 60))
        knots = np.unique(np.concatenate([knots, *(end + side * steps for end in ends for side in (-1, 1))]))
        return knots[np.diff(knots, prepend=-np.inf) > 1e-8 * bump[1]]

    def _from_shapes(self, bump: Bump, without: int | None) -> Callable[[Array], Array]:
        z = self._knots(bump)
        logs = np.full(len(z), -np.inf)
        for tau, log_mass in zip(*self._taus, strict=True):
            centre, width = self._mean_given(tau)
            near = np.abs(z - centre) < 40 * (tau + width)
            logs[near] = np.logaddexp(logs[near], log_mass + self._given_tau(z[near], without, tau))
        kept = logs > logs.max() - self.effort(120, 160)
        spline = make_interp_spline(z[kept], logs[kept], 5)
        return lambda z: np.nan_to_num(spline(z, extrapolate=False), nan=-np.inf)

    def _from_atom(self, index: int, without: int | None) -> Callable[[Array], Array]:
        """Around a known mean, a new effect is normal given the heterogeneity."""
        (weight, value), (taus, log_masses) = self.mean_atoms[index], self._taus
        logs = weight + log_masses + [self._of_mean(tau, without)[1][index] for tau in taus]

        def log_density(z: Array) -> Array:
            self.effort.spend(np.size(z) * len(taus) // 4)
            return log_sum(logs + log_normal(np.asarray(z)[..., None] - value, taus), -1)

        return log_density

    def predictive(self, without: int | None = None) -> Shape:
        """The effect in a new study. `without` leaves one study's likelihood out, and the result unnormalised."""
        typical = self.heterogeneity.quantile(0.2, self.effort)
        centre, width = self._mean_given(np.float64(typical))
        bumps = [(value, typical) for _, value in self.mean_atoms]
        parts = [self._from_atom(i, without) for i in range(len(self.mean_atoms))]
        if self.mean_shapes:
            bumps.insert(0, (centre, np.hypot(width, typical)))
            parts.append(self._from_shapes((centre, width), without))
        whole = from_working_scale(lambda z: np.logaddexp.reduce([part(z) for part in parts]), bumps[0], self.scale)
        return replace(whole, others=tuple(bumps[1:]))

    @cached_property
    def shape(self) -> Shape:
        predictive = self.predictive()
        remote = from_working_scale(self._remote, predictive.bump, self.scale).log_density
        return replace(predictive, remote=remote, raw_moment=self._raw_moment if self.scale == POSITIVE else None)

    def effect_in(self, study: int) -> Mixture:
        others, own = self.predictive(study), self.studies[study]
        bumps = [*others.bumps_in(self.scale), *own.bumps]
        return Mixture(
            [(0.0, tabulate(lambda p: others.log_density(p) + own.log_likelihood(p), self.scale, bumps, self.effort))]
        )
