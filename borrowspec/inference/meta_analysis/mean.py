"""The posterior of the studies' mean mu: its prior, times an integral over the heterogeneity."""

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, log_total
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.mixtures import components, mix
from borrowspec.inference.densities.posteriors import Normalised
from borrowspec.inference.meta_analysis.normal_pooling import log_normal
from borrowspec.inference.meta_analysis.predictive import MetaAnalyticDensity
from borrowspec.inference.meta_analysis.survey import tau_of
from borrowspec.quadrature.adaptive import Integrand
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Extrapolant
from borrowspec.quadrature.logs import TOLERANCE, Logs
from borrowspec.quadrature.transforms import SupportTransform

_ROW = np.zeros(1, np.intp)
_NAME = "the mean of the studies"
_NEGLIGIBLE = 36.0
"""How far below the largest a log mass must lie to be left out."""
_DEEPEST = 150.0
"""A log likelihood this far below its peak needs only a bound."""
_MANY_STUDIES = 12
"""So many leave a tail too thin to matter to the variance, whatever the priors."""


class _Likelihood:
    """The studies' likelihood of their mean, averaged over the prior of tau."""

    def __init__(self, pooled: MetaAnalyticDensity) -> None:
        self.pooled, self.exact = pooled, pooled.exact
        self.log_taus, masses = pooled.survey.log_taus, pooled.survey.log_masses
        self.log_beyond = np.logaddexp.accumulate(masses[::-1])[::-1]
        """The prior probability of each tau of the survey, or a larger one."""
        self.log_masses, self.alone = masses, self.exact.alone.given(tau_of(self.log_taus))
        tau = tau_of(pooled.heterogeneity.hints.centre)
        typical, centre = self.exact.alone.given(tau), pooled.guide.given(tau).centre
        self.focus = NodeHints.one(typical.centre, np.sqrt(typical.spread), 1)
        guessed = typical.log_evidence + log_normal(centre, typical.centre, typical.spread)
        self.offset = self.exact.log_likelihood(tau, centre).value - guessed
        """What the likelihood of normal estimates lacks."""
        self.peak = log_total(self._guess(centre) + masses)

    @property
    def is_light(self) -> bool:
        """Whether it falls off so fast that its panels hold all of the variance."""
        falling = min(self.exact.integrals.count_falling(upward) for upward in (False, True))
        remote = self.log_taus > np.log(30 * self.focus.width * np.sqrt(self.pooled.studies.size) + 100)
        return falling >= _MANY_STUDIES or (falling > 0 and bool(np.all(self.log_beyond[remote] < -100)))

    def _guess(self, mu: Array) -> Array:
        """As (means, taus of the survey), with every study taken as normal."""
        alone = self.alone
        return np.asarray(self.offset + alone.log_evidence + log_normal(mu[:, None], alone.centre, alone.spread))

    def under(self, prior: Continuous | None) -> Integrand:
        """Only as exactly as the posterior under this prior (None is flat) needs, if its tails are light."""

        def likelihood(rows: Array, mu: Array) -> Logs:
            log_prior = 0.0 if prior is None else prior.log_density(_ROW, mu.ravel()).value
            # At this likelihood, the posterior would have a small share of its mass within a width of mu.
            enough = self.pooled.log_evidence.value - log_prior - np.log(self.focus.width) - 6
            return self(rows, mu, np.minimum(enough, self.peak))

        return likelihood

    def __call__(self, _: Array, mu: Array, enough: Array | None = None) -> Logs:
        """A log likelihood below `enough` needs only the absolute accuracy that one of that size has."""
        shape, mu = mu.shape, mu.ravel()
        prior = self.pooled.prior_heterogeneity
        if self.pooled.studies.likelihood.is_normal or not any(isinstance(p, Continuous) for _, p in components(prior)):

            def given(rows: Array, log_tau: Array) -> Logs:
                return self.exact.log_likelihood(*np.broadcast_arrays(tau_of(log_tau), mu[rows]))

            return self.pooled.over_tau(given, len(mu)).reshape(shape)
        return self._interpolated_in_tau(mu, self.peak - _DEEPEST if enough is None else enough).reshape(shape)

    def _interpolated_in_tau(self, mu: Array, enough: Array) -> Logs:
        """A mean far from the studies is costly at a small tau, where a bound shows that it counts for nothing."""
        guesses = self._guess(mu)
        totals = np.maximum(log_total(guesses + self.log_masses), enough)
        matters = self.log_beyond + np.maximum.accumulate(guesses, 1) > totals[:, None] - _NEGLIGIBLE
        largest = np.exp(np.where(matters, self.log_taus, np.log(self.exact.unit)).max(1) + 0.25)

        def slack(rows: Array, tau: Array) -> Logs:
            probes = tau[:, [0, tau.shape[1] // 2, -1]]
            bounds = self.exact.log_likelihood(probes, np.broadcast_to(mu[rows], probes.shape), True).value
            place = np.maximum(np.searchsorted(self.log_taus, np.log(tau.min(1, keepdims=True))) - 2, 0)
            shares = bounds.max(1, keepdims=True) + self.log_beyond[place] - totals[rows]
            return Logs(np.log(10 * TOLERANCE) - np.minimum(shares, 0))

        def afresh(rows: Array, tau: Array) -> Logs:
            return self.exact.log_likelihood(tau, np.broadcast_to(mu[rows], tau.shape), slack(rows, tau).value > 1)

        given = self.exact.in_tau(afresh, len(mu), slack)

        def integrand(rows: Array, log_tau: Array) -> Logs:
            logs = given(rows, np.minimum(tau_of(log_tau), largest[rows]))
            # Stating the error that is allowed keeps the integrator from refining where bounds and values meet.
            return Logs(logs.value, logs.error + TOLERANCE * np.exp(np.minimum(totals[rows] - logs.value, 30)))

        return self.pooled.over_tau(integrand, len(mu))


def _by_series(pooled: MetaAnalyticDensity) -> Density | None:
    """The quick way, which needs light tails. None if it does not serve, or misses the accuracy."""
    if not pooled.has_series or pooled.mean is None:
        return None
    given = pooled.guide.given(np.exp(pooled.heterogeneity.hints.centre))
    posterior = Normalised(
        lambda _, mu: pooled.by_series(mu.ravel(), of_mean=True).reshape(mu.shape),
        SupportTransform.whole(IDENTITY),
        NodeHints.one(given.centre, np.sqrt(given.spread), 1),
    )
    posterior.light, posterior.name = True, _NAME
    try:
        return posterior if posterior.error < 30 * TOLERANCE else None
    except AccuracyError:
        return None


def posterior_of_mean(pooled: MetaAnalyticDensity) -> Density:
    """On the working scale."""
    if quick := _by_series(pooled):
        return quick
    likelihood = _Likelihood(pooled)
    focus = likelihood.focus
    far_reaching = Extrapolant(likelihood, focus.centre, 2 * focus.width)
    parts: list[Density] = []
    log_weights = []
    for log_weight, prior in [(np.zeros(1), None)] if pooled.mean is None else components(pooled.mean):
        if prior is None or isinstance(prior, Continuous):
            # The likelihood is bounded, so a log-concave prior leaves every moment.
            is_light = likelihood.is_light or (prior is not None and prior.log_concave)
            factor = likelihood.under(prior) if is_light else far_reaching
            if prior is None:
                part = Normalised(factor, SupportTransform.whole(IDENTITY), focus)
            else:
                part = Normalised(prior.times(factor), prior.transform, prior.hints_with(_ROW, focus))
            part.light, part.name = is_light, _NAME
            total = part.panels.total
            parts.append(part)
        else:
            total = prior.expect(likelihood, 1)
            parts.append(prior)
        log_weights.append(log_weight + total.checked(_NAME))
    return mix(parts, log_weights, 1)
