"""Points and weights for importance sampling in up to 16 dimensions. They are the same in every run.

The integrand is taken in standard coordinates, in which a normal approximation to it has mean 0 and unit variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from borrowspec.audit.direct.integration.formulas import cleaned, log_sum
from borrowspec.audit.direct.integration.solvers import ArrayFunction
from borrowspec.audit.direct.integration.spans import Array

_PLACES = 0.8 * np.sinh(np.linspace(-3.4, 3.4, 45))
"""Where the integrand is looked at along an axis, as asinh of half the distance."""
_LAST_SCORE = 6


@dataclass(frozen=True)
class SamplingRule:
    """Points in rows, and the log of the density from which each is drawn."""

    points: Array
    log_densities: Array

    def log_weights(self, log_integrand: ArrayFunction) -> Array:
        """The mean of the weights is the integral."""
        return cleaned(log_integrand(self.points) - self.log_densities)


def student_rule(dimensions: int, size: int, df: float, seed: Sequence[int]) -> SamplingRule:
    """`size` points of the multivariate t distribution, from a Sobol sequence that the `seed` scrambles.

    Each point has its mirror image, which cancels every odd term of an integrand.
    """
    from scipy.stats.qmc import Sobol

    sequence = Sobol(dimensions + 1, rng=np.random.default_rng(seed))
    # Half of the last digit keeps a point off zero.
    shares = sequence.random(size // 2) + 0.5 / sequence.maxn
    points = special.ndtri(shares[:, 1:]) / np.sqrt(special.gammaincinv(df / 2, shares[:, :1]) / (df / 2))
    points = np.concatenate([points, -points])
    log_constant = (
        special.gammaln((df + dimensions) / 2) - special.gammaln(df / 2) - dimensions / 2 * np.log(np.pi * df)
    )
    return SamplingRule(points, log_constant - (df + dimensions) / 2 * np.log1p(np.square(points).sum(1) / df))


def _score_map(logs: Array) -> PchipInterpolator:
    """From a normal score to the place with the same probability below it, under a log density at _PLACES."""
    logs = np.maximum(logs + np.log(np.cosh(_PLACES)), logs.max() - 1e4)
    # Each segment is integrated as an exponential, which suits the tails.
    falls = np.maximum(np.abs(np.diff(logs)), 1e-9)
    log_masses = np.maximum(logs[:-1], logs[1:]) + np.log(-np.expm1(-falls) / falls * np.diff(_PLACES))
    log_masses -= log_sum(log_masses)
    below = np.logaddexp.accumulate(log_masses)[:-1]
    above = np.logaddexp.accumulate(log_masses[::-1])[::-1][1:]
    scores = np.where(below < above, special.ndtri_exp(below), -special.ndtri_exp(above))
    is_kept = (np.abs(scores) < _LAST_SCORE) & (np.diff(scores, prepend=-np.inf) > 1e-6)
    if is_kept.sum() < 2:
        return PchipInterpolator([-1, 1], [-0.5, 0.5])
    return PchipInterpolator(scores[is_kept], _PLACES[1:-1][is_kept])


class AxisMaps:
    """Reshapes each axis of a rule to follow an integrand: its skew, its kinks and its tails."""

    def __init__(self, log_integrand: ArrayFunction, others: Array) -> None:
        """Along each axis, the log integrand is averaged over the rows of `others` as the other coordinates."""
        self._maps = []
        for axis in range(others.shape[1]):
            points = np.tile(others, (len(_PLACES), 1, 1))
            points[:, :, axis] = 2 * np.sinh(_PLACES)[:, None]
            logs = log_integrand(points.reshape(-1, others.shape[1]))
            self._maps.append(_score_map(logs.reshape(len(_PLACES), -1).mean(1)))

    def reshaped(self, rule: SamplingRule) -> SamplingRule:
        points, log_densities = np.empty_like(rule.points), rule.log_densities
        for axis, score_map in enumerate(self._maps):
            scores = rule.points[:, axis]
            # From the middle of its outermost segments, where its slope is positive, a map goes on straight.
            inside = np.clip(scores, score_map.x[:2].mean(), score_map.x[-2:].mean())
            places = score_map(inside)
            slopes = 2 * np.cosh(places) * score_map(inside, 1)
            points[:, axis] = 2 * np.sinh(places) + slopes * (scores - inside)
            log_densities = log_densities - np.log(slopes)
        return SamplingRule(points, log_densities)
