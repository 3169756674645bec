"""A rough look at every heterogeneity tau, with the studies taken as normal, which guides the exact integrals."""

import numpy as np

from borrowspec.expressions.arrays import Array, log_total
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.meta_analysis.given_heterogeneity import ExactPool
from borrowspec.quadrature.adaptive import Integrand
from borrowspec.quadrature.hints import NodeHints

_ROW = np.zeros((1, 1), np.intp)
_STEP = 0.125
"""Of the grid in log tau."""
_NEGLIGIBLE = 36.0
"""How far below the largest a log mass must lie to be left out."""
_SHARP_REACH = 1.5
"""In log tau: how far from a sharp peak its mass may lie."""


def tau_of(log_tau: Array) -> Array:
    """Kept within the range of a float, even when squared."""
    return np.asarray(np.exp(np.clip(log_tau, -200, 200)))


def _sums_from_above(logs: Array) -> Array:
    """In each row, the log of the sum of each term and those after it."""
    return np.asarray(np.logaddexp.accumulate(logs[:, ::-1], 1)[:, ::-1])


class Survey:
    """A coarse grid of `log_taus`, with the prior's `log_masses` there, and what the guide says `given` each."""

    def __init__(self, prior: Density, exact: ExactPool) -> None:
        self.prior, self.exact, self.mean, self.guide = prior, exact, exact.mean, exact.guide
        centres = [part.hints.centre[0] for _, part in components(prior) if isinstance(part, Continuous)] or [0.0]
        landmarks = [*centres, np.log(exact.unit)]
        grid = np.arange(min(landmarks) - 10, max(landmarks) + 50, _STEP)
        log_taus = np.concatenate([grid, prior.atoms[0][0]])
        masses = np.concatenate([prior.log_density(_ROW[0], grid).value + np.log(_STEP), np.log(prior.atoms[1][0])])
        order = np.argsort(log_taus)
        self.log_taus, self.log_masses = log_taus[order], masses[order]
        self.given = self.guide.given(tau_of(self.log_taus))

    def _ways_to(self, z: Array) -> tuple[Array, Array]:
        """Roughly, two parts of a new study's log density at each z (rows), given each tau of the survey (columns).

        In the first, tau carries the study there. In the second, which one-sided studies allow, the mean lies there.
        """
        given = self.given
        by_tau = given.log_joint(z[:, None]) - given.log_evidence
        if self.mean is None or not self.exact.is_one_sided:
            return by_tau, np.full((len(z), 1), -np.inf)
        return by_tau, self.exact.log_density_if_alike(self.mean, z)[:, None]

    def largest_tau(self, z: Array | None) -> Array:
        """For each z, or for the evidence alone: the tau beyond which nothing matters, whatever the studies say."""
        log_tau, masses = self.log_taus, self.log_masses
        bound = masses + np.maximum.accumulate(self.given.log_evidence)
        if z is None:
            bound = bound[None]
        else:
            by_tau, by_mean = self._ways_to(z)
            bound = bound + (np.logaddexp(by_tau, by_mean) if self.exact.is_one_sided else by_tau)
        last = np.where(bound > bound.max(1, keepdims=True) - _NEGLIGIBLE, log_tau, -np.inf).max(1)
        return tau_of(last + 2 * _STEP)

    def log_shares(self, z: Array, evidence: Integrand) -> Array:
        """Roughly, the share of each z's density (rows) that rests on each tau of the survey and those beyond it."""
        log_tau, masses = self.log_taus, self.log_masses
        posterior = masses + evidence(_ROW, log_tau[None]).value
        by_tau, by_mean = (posterior + way for way in self._ways_to(z))
        total = log_total(np.logaddexp(by_tau, by_mean), keepdims=True)
        in_tail = np.minimum(np.logaddexp.accumulate(by_tau, 1), _sums_from_above(by_tau))
        return np.asarray(np.logaddexp(in_tail, _sums_from_above(by_mean)) - total)

    def sharp_peaks(self, z: Array) -> tuple[Array, NodeHints]:
        """Whether each z is so remote that all its density comes from one narrow peak in log tau, and those peaks."""
        prior, log_tau, masses = self.prior, self.log_taus, self.log_masses
        if not (isinstance(prior, Continuous) and prior.log_concave):
            return np.zeros(len(z), bool), NodeHints.one(0.0, 1.0, 0)
        logs = masses + self.given.log_joint(z[:, None])
        top = np.clip(logs.argmax(1), 1, len(log_tau) - 2)
        left, middle, right = np.take_along_axis(logs, top[:, None] + [-1, 0, 1], 1).T
        bend = 2 * middle - left - right
        elsewhere = np.where(np.abs(log_tau - log_tau[top, None]) > _SHARP_REACH, logs, -np.inf).max(1)
        # Another peak as sharp may be higher than the grid shows, by a part of its bend.
        least = middle - _NEGLIGIBLE - bend
        peaks = (logs[:, 1:-1] > np.maximum(logs[:, :-2], least[:, None])) & (logs[:, 1:-1] >= logs[:, 2:])
        is_sharp = (elsewhere < least) & (peaks.sum(1) == 1) & (middle >= np.maximum(left, right))
        centre = log_tau[top] + _STEP * (right - left) / (2 * bend)
        return is_sharp, NodeHints.one(centre, _STEP / np.sqrt(bend), len(z))[is_sharp]

    def _growth(self, rate: float, tau: Array) -> Array:
        """Roughly, the log mean of exp(rate * effect) for each tau, beyond what the guide allows for the mean mu."""
        growth = (rate * tau) ** 2 / 2
        if self.mean is None or self.exact.has_normal_mean:
            return np.asarray(growth)
        # Far out, each study holds mu back as an estimate with the standard error tau would. It can gain the most
        # at the distance rate * variance, or nearer if its prior holds it back too.
        variance = tau[..., None] ** 2 / max(self.exact.integrals.count_falling(upward=rate > 0), 1)
        shifts = rate * variance * np.linspace(0, 1, 65)
        log_prior = self.mean.log_density(_ROW[0], self.mean.hints.centre[0] + shifts.ravel()).value
        gains = log_prior.reshape(shifts.shape) + rate * shifts - shifts**2 / (2 * variance)
        return np.asarray(growth + np.maximum.accumulate(np.fmax.reduce(gains, -1, initial=0), -1))

    def outgrows_prior(self, rate: float) -> bool:
        """Whether the mean of exp(rate * effect) given tau rises faster than the prior of tau falls."""
        tau = np.full((1, 1), 1e50)
        growth = self.guide.given(tau).log_tilted(rate) + self._growth(rate, tau)
        return bool(self.prior.log_density(_ROW, np.log(tau)).value + growth > 1e-9 * growth)

    def largest_tilted_tau(self, rate: float) -> float:
        """Beyond which nothing adds to `log_mgf`."""
        log_tau, masses = self.log_taus, self.log_masses
        tau = tau_of(log_tau)
        growth = self._growth(rate, tau)
        bound = masses + growth + np.maximum.accumulate(self.guide.given(tau).log_tilted(rate))
        # Where the prior and the growth cancel, their sum is no more than rounding.
        matters = bound + 1e-12 * growth > bound[tau < 1e3].max(initial=-np.inf) - _NEGLIGIBLE
        return float(tau_of(log_tau[matters].max() + 2 * _STEP))
