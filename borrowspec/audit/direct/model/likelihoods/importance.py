"""Integrals in up to 16 dimensions, by importance sampling on Sobol points that are the same in every run."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from borrowspec.audit.direct.integration.formulas import log_sum
from borrowspec.audit.direct.integration.solvers import ArrayFunction
from borrowspec.audit.direct.integration.spans import Array

REPLICATES = 4
"""A rule is this many independently scrambled sequences, whose spread shows its error."""
_PROFILE = 0.8 * np.sinh(np.linspace(-3.4, 3.4, 45))
"""Where the integrand is looked at along an axis, as asinh of half the distance in sds."""
_LAST_SCORE, _FAR_SCORE = 7, 50
_WIDENING = 0.6
"""The proposal is wider than the integrand by this much, shared among the axes, so that remote weights are small."""


@dataclass(frozen=True)
class NormalRule:
    """Points with a normal distribution, in rows, and the log of its density at each."""

    scores: Array
    log_densities: Array

    def moved(self, mean: Array, factor: Array) -> "NormalRule":
        """The points after the map z -> mean + factor z."""
        return NormalRule(mean + self.scores @ factor.T, self.log_densities - np.linalg.slogdet(factor)[1])


def standard_rule(dimensions: int, size: int, seed: int) -> NormalRule:
    """`size` standard normal points, a replicate after another. Each has its mirror image, to cancel odd terms."""
    from scipy.stats.qmc import Sobol

    blocks = []
    for replicate in range(REPLICATES):
        sequence = Sobol(dimensions, rng=np.random.default_rng([seed, replicate]))
        # Half of the last digit keeps a point off zero.
        scores = special.ndtri(sequence.random(size // (2 * REPLICATES)) + 0.5 / sequence.maxn)
        blocks += [scores, -scores]
    scores = np.concatenate(blocks)
    return NormalRule(scores, -(np.square(scores).sum(1) + dimensions * np.log(2 * np.pi)) / 2)


def _score_map(logs: Array) -> PchipInterpolator:
    """From a normal score to the place in _PROFILE with the same probability below it, under this log density."""
    logs = np.maximum(logs + np.log(np.cosh(_PROFILE)), logs.max() - 1e4)
    # Each segment is integrated as an exponential, which suits the tails.
    falls = np.maximum(np.abs(np.diff(logs)), 1e-9)
    log_masses = np.maximum(logs[:-1], logs[1:]) + np.log(-np.expm1(-falls) / falls * np.diff(_PROFILE))
    log_masses -= log_sum(log_masses)
    below = np.logaddexp.accumulate(log_masses)[:-1]
    above = np.logaddexp.accumulate(log_masses[::-1])[::-1][1:]
    scores = np.where(below < above, special.ndtri_exp(below), -special.ndtri_exp(above))
    is_kept = (np.abs(scores) < _LAST_SCORE) & (np.diff(scores, prepend=-np.inf) > 1e-6)
    scores, places = scores[is_kept], _PROFILE[1:-1][is_kept]
    if len(scores) < 2:
        scores, places = np.array([-1.0, 1.0]), np.array([-0.5, 0.5])
    slopes = np.diff(places) / np.diff(scores)
    first = places[0] - slopes[0] * (_FAR_SCORE + scores[0])
    last = places[-1] + slopes[-1] * (_FAR_SCORE - scores[-1])
    return PchipInterpolator([-_FAR_SCORE, *scores, _FAR_SCORE], [first, *places, last])


class ImportanceSampler:
    """For one integrand, which takes points in rows. The columns of `axes` span a normal approximation at `centre`.

    Along each axis, normal scores are mapped to follow the integrand there: its skew, its kinks and its tails.
    """

    def __init__(self, log_integrand: ArrayFunction, centre: Array, axes: Array) -> None:
        self.log_integrand, self.centre, self.axes = log_integrand, centre, axes
        distances = 2 * np.sinh(_PROFILE)[:, None]
        self._maps = [_score_map(log_integrand(centre + distances * axis)) for axis in axes.T]

    def log_weights(self, rule: NormalRule) -> Array:
        """At each point, the log of the integrand over the density from which the point is drawn."""
        distances = np.empty_like(rule.scores)
        log_slopes = np.linalg.slogdet(self.axes)[1]
        for axis, score_map in enumerate(self._maps):
            scores = rule.scores[:, axis]
            places = score_map(scores)
            distances[:, axis] = 2 * np.sinh(places)
            log_slopes = log_slopes + np.log(2 * np.cosh(places) * score_map(scores, 1))
        logs = self.log_integrand(self.centre + distances @ self.axes.T) + log_slopes - rule.log_densities
        return np.where(logs < np.inf, logs, -np.inf)

    def log_integrals(self, rule: NormalRule) -> Array:
        """The log of the integral, by each replicate of the rule."""
        logs = self.log_weights(rule).reshape(REPLICATES, -1)
        return log_sum(logs, 1) - np.log(logs.shape[1])

    def fitted_move(self, pilot: NormalRule) -> tuple[Array, Array]:
        """The mean and factor for `NormalRule.moved` that bring standard scores closest to the integrand."""
        dimensions = len(self.centre)
        weights = special.softmax(self.log_weights(pilot))
        mean = weights @ pilot.scores
        covariance = (pilot.scores - mean).T * weights @ (pilot.scores - mean)
        # A few heavy weights say little about a covariance, so it is drawn towards the standard one.
        trust = 1 / (1 + 2 * dimensions * (weights @ weights))
        factor = np.linalg.cholesky(trust * covariance + (1 - trust) * np.eye(dimensions))
        return mean, factor * (1 + _WIDENING / dimensions)
