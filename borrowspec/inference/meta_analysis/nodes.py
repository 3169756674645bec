"""The joint posterior of the mean mu and the heterogeneity tau as weighted nodes, which all the studies share."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, flat, log_total
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.knots import knots_of
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.densities.posteriors import Normalised, cut_to
from borrowspec.inference.meta_analysis.predictive import MetaAnalyticDensity
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Extrapolant
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.panels import WEIGHTS
from borrowspec.quadrature.transforms import SupportTransform

_ROW = np.zeros((1, 1), np.intp)
_LEAST_TAU = 1e-6
"""As a share of the pooled standard error. A tau of 0 is taken as this, so that every effect has a density."""
_FIRST_REACH, _FARTHEST = 2.0, 30.0
"""In t, where the mean is its centre plus three sds times sinh(t)."""
_MOST_HALVINGS = 6
_VALUES_AT_ONCE = 200_000


@dataclass(frozen=True)
class Fineness:
    """How closely the nodes follow the posterior. Each error falls from one of `FINENESSES` to the next."""

    order: int
    """Of the Gauss rule in tau."""
    step: float
    """The longest step in the mean, in t."""
    blur: float
    """The shortest, for a tau that has all the weight."""
    depth: float
    """Tails whose log mass lies this far below 0 are left out."""


FINENESSES = (
    Fineness(10, 0.18, 0.008, 15),
    Fineness(14, 0.14, 0.005, 18),
    Fineness(21, 0.11, 0.003, 21),
    Fineness(32, 0.08, 0.0015, 24),
    Fineness(48, 0.06, 0.0008, 27),
)


def _gauss_rule(points: Array, masses: Array, order: int) -> tuple[Array, Array]:
    """The Gaussian rule of a discrete distribution, by the Lanczos process."""
    basis = np.zeros((order, len(points)))
    basis[0] = np.sqrt(masses / masses.sum())
    for k in range(1, order):
        vector = points * basis[k - 1]
        for _ in range(2):
            vector -= basis @ vector @ basis
        basis[k] = vector / np.linalg.norm(vector)
    nodes, vectors = np.linalg.eigh(basis * points @ basis.T)
    return nodes, vectors[0] ** 2


def _rule_in_tau(part: Density, unit: float, fineness: Fineness) -> tuple[Array, Array]:
    """Nodes and weights for one component of the posterior of tau."""
    if not isinstance(part, Normalised):
        return np.exp(part.atoms[0][0]), np.ones(1)
    panels = part.panels
    masses = (panels.values * WEIGHTS * panels.scale[:, None]).ravel()
    kept = np.minimum(np.cumsum(masses), np.cumsum(masses[::-1])[::-1]) > np.exp(-fineness.depth)
    points = np.arcsinh(part.transform.natural(_ROW[0], panels.points.ravel()[kept]) / unit)
    nodes, weights = _gauss_rule(points, masses[kept], min(fineness.order, int(kept.sum()) // 2))
    return unit * np.sinh(nodes), weights


class _StudiesGivenTau:
    """Each study's log likelihood of the mean, at a few values of tau. All but normal ones are interpolated."""

    def __init__(self, pooled: MetaAnalyticDensity, taus: Array) -> None:
        self.exact, self.taus, self.size = pooled.exact, taus, pooled.studies.size
        centres, widths = (np.repeat(part, self.size) for part in self.exact.frame(taus))
        self._interpolated = Extrapolant(
            self._afresh, centres, widths, slack=self._slack, halvings=3, keeps_inexact=True
        )

    def _slack(self, rows: Array, mu: Array) -> Logs:
        """A study's effect needs fewer digits than a probability does, and fewer still of a remote mean."""
        is_remote = np.abs(mu - self._interpolated.centre[rows]) > 10 * self._interpolated.width[rows]
        return Logs(np.where(is_remote, -8.0, -15.0))

    def _afresh(self, rows: Array, mu: Array) -> Logs:
        """A row is a tau and a study. Those of one tau ask for the same points, which are integrated together."""
        index, study = np.divmod(rows, self.size)
        _, first, inverse = np.unique(index[:, 0] + 1j * mu[:, 0], return_index=True, return_inverse=True)
        shape = mu[first].shape
        logs = self.exact.integrals.log_each(mu[first].ravel(), flat(self.taus[index[first]], shape))
        return logs.map(lambda values: values.reshape(*shape, self.size)[inverse, :, study[:, 0]])

    def __call__(self, index: Array, mu: Array) -> Array:
        """As (points, studies), for flat arrays of the index of a tau and the mean."""
        studies, each = self.exact.studies, np.arange(self.size)
        logs = np.empty((len(mu), self.size))
        for part in np.array_split(np.arange(len(mu)), 1 + logs.size // _VALUES_AT_ONCE):
            if studies.likelihood.is_normal:
                logs[part] = studies.smoothed(each, mu[part, None], self.taus[index[part], None] ** 2).value
            else:
                logs[part] = self._interpolated(index[part, None] * self.size + each, mu[part, None]).value
        return logs


class _MeanGrid:
    """The trapezoidal rule for one continuous component of the mean's prior (None is flat), given each tau."""

    def __init__(self, pooled: MetaAnalyticDensity, prior: Continuous | None, given: _StudiesGivenTau) -> None:
        self.prior, self.given = prior, given
        self.rows = np.arange(len(given.taus))
        alone = pooled.exact.alone.given(given.taus)
        hints = NodeHints.one(alone.centre, np.sqrt(alone.spread), len(self.rows))
        self.hints = hints if prior is None else prior.hints_with(self.rows, hints)

    def _means(self, index: Array, t: Array) -> tuple[Array, Array]:
        """The mean at each t, and the log of its prior density per unit of t."""
        width = 3 * self.hints.width[index]
        v, log_slopes = self.hints.centre[index] + width * np.sinh(t), np.log(width * np.cosh(t))
        if self.prior is None:
            return v, log_slopes
        mu = self.prior.transform.working(_ROW[0], v)
        return mu, log_slopes + self.prior.transformed_log_density(_ROW[0], v).value

    def _log_posterior(self, t: Array, wanted: Any = True) -> Array:
        """Per unit of t and up to a constant, as (taus, points); -inf where it is not `wanted`."""
        logs = np.full((len(self.rows), len(t)), -np.inf)
        index, place = np.nonzero(np.broadcast_to(wanted, logs.shape))
        mu, log_prior = self._means(index, t[place])
        logs[index, place] = log_prior + self.given(index, mu).sum(1)
        return logs

    def _survey(self, fineness: Fineness, log_weights: Array) -> tuple[Array, Array, Array]:
        """For each tau: the least and the greatest t that have mass, a step that resolves the posterior, and five
        values of t across its bulk.
        """
        step, depths = fineness.step, np.maximum(fineness.depth + log_weights, 8)[:, None]
        # A prior that is not log-concave may hold a second peak of its own, beyond a valley.
        peaks = np.arcsinh((self.hints.centres - self.hints.centre[:, None]) / (3 * self.hints.width[:, None]))
        if self.prior is None or self.prior.log_concave:
            peaks = np.zeros(1)
        t = step * np.arange((np.nanmin(peaks) - _FIRST_REACH) // step + 1, (np.nanmax(peaks) + _FIRST_REACH) / step)
        logs = self._log_posterior(t)
        while True:
            is_open = (logs[:, [0, -1]] > logs.max(1, keepdims=True) - depths) & (np.abs(t[[0, -1]]) < _FARTHEST)
            if not is_open.any():
                break
            side = 0 if is_open[:, 0].any() else -1
            further = t[side] + (step if side else -step) * np.arange(1, 4 + len(t) // 8)
            t, logs = _merged(t, logs, further, self._log_posterior(further, is_open[:, [side]]))
        steps, is_rough = np.full(len(self.rows), step), np.ones(len(self.rows), bool)
        for _ in range(_MOST_HALVINGS):
            # The sum with alternating signs is the error at twice the step.
            masses = np.exp(logs - log_total(logs, keepdims=True))
            is_rough &= np.abs(masses @ (-1.0) ** np.arange(len(t))) > fineness.step / 10 * np.exp(-log_weights / 4)
            if not is_rough.any():
                break
            step /= 2
            steps[is_rough] = step
            beside_mass = np.maximum(logs[:, 1:], logs[:, :-1]) > logs.max(1, keepdims=True) - depths
            t, logs = _merged(t, logs, t[1:] - step, self._log_posterior(t[1:] - step, beside_mass & is_rough[:, None]))
        matters = logs > logs.max(1, keepdims=True) - depths
        ends = np.array([np.where(matters, t, np.inf).min(1) - steps, np.where(matters, t, -np.inf).max(1) + steps])
        below = np.cumsum(np.exp(logs - log_total(logs, keepdims=True)), 1)
        first, last = (t[np.argmax(below > share, 1)] for share in (0.002, 0.998))
        return ends, steps, np.linspace(first, last, 5)

    def nodes(self, fineness: Fineness, log_weights: Array) -> tuple[Array, Array, Array, Array]:
        """Flat arrays: the index of each node's tau, its mean, its log prior mass, and the gap to its neighbours.

        The gaps are less than tau, unless that is too small or too unlikely for a wider normal to matter.
        """
        (low, high), steps, bulk = self._survey(fineness, log_weights)
        below, above = (self._means(self.rows, bulk + side)[0] for side in (-0.01, 0.01))
        # The widest gap per unit of t. The map onto a bounded range makes that large beside the bulk itself.
        slopes = np.abs(above - below).max(0) / 0.02
        evenness = np.clip((above.max(0) - below.min(0)) / slopes, 0.05, 1)
        least = fineness.blur * np.exp(-log_weights / 2) * evenness * steps / fineness.step
        steps = np.minimum(steps, np.maximum(5 * fineness.step * self.given.taus / slopes, least))
        counts = np.ceil((high - low) / steps).astype(np.intp) + 1
        index = np.repeat(self.rows, counts)
        step = steps[index]
        t = low[index] + step * (np.arange(len(index)) - (np.cumsum(counts) - counts)[index])
        mu, log_prior = self._means(index, t)
        gaps = np.abs(self._means(index, t + step / 2)[0] - self._means(index, t - step / 2)[0])
        return index, mu, log_prior + np.log(step), gaps


def _smooth_parts(mean: Density) -> Iterator[tuple[Array, Density]]:
    """The components with their log weights, cut at any corner or jump, which even steps would integrate poorly."""
    for log_weight, part in components(mean):
        low, high = (float(np.ravel(end)[0]) for end in part.working_ends)
        knots = [knot for knot in knots_of(part) if low < knot < high]
        if not (knots and isinstance(part, Continuous)):
            yield log_weight, part
            continue
        for start, end in pairwise([low, *knots, high]):
            if np.ptp(part.tail(_ROW[0], np.array([start, end])).value) > 0:
                piece = cut_to(part, SupportTransform.of(part.scale, (sp.Float(start), sp.Float(end)), {}))
                yield log_weight + piece.panels.total.value, piece


def _merged(points: Array, values: Array, more_points: Array, more_values: Array) -> tuple[Array, Array]:
    """Two sets of points in one rising order, with the columns of values at them."""
    points = np.concatenate([points, more_points])
    order = np.argsort(points)
    return points[order], np.hstack([values, more_values])[:, order]


class JointNodes:
    """Gauss's rule in tau, and even steps in the mean for each tau. A study's effect is normal about each node."""

    def __init__(self, pooled: MetaAnalyticDensity, fineness: Fineness) -> None:
        self.pooled, self.fineness = pooled, fineness
        parts = components(pooled.heterogeneity)
        rules = [_rule_in_tau(part, pooled.exact.unit, fineness) for _, part in parts]
        self.taus = np.maximum(np.concatenate([tau for tau, _ in rules]), _LEAST_TAU * pooled.exact.unit)
        self.parts = np.repeat(np.arange(len(parts)), [len(tau) for tau, _ in rules])
        """For each tau, the component of the heterogeneity that it belongs to."""
        log_weights = np.concatenate([part[0] + np.log(rule[1]) for part, rule in zip(parts, rules, strict=True)])
        given = _StudiesGivenTau(pooled, self.taus)

        index, means, log_priors, gaps = self._means(given, log_weights)
        log_likelihoods = given(index, means)
        logs = log_priors + log_likelihoods.sum(1)
        kept = logs > -np.inf
        self.index, self.means, self.log_likelihoods = index[kept], means[kept], log_likelihoods[kept]
        """For each node: the index of its tau, its mean, and each study's log likelihood there."""
        self.sds = np.maximum(self.taus[self.index], 0.9 * gaps[kept])
        """Tau, or as much more as joins the normals about neighbouring nodes into a smooth density."""
        log_evidence = self.log_sums(logs[kept])
        self.log_masses = logs[kept] + (log_weights - log_evidence)[self.index]

        excess = log_evidence - pooled.exact.log_evidence(_ROW[0], self.taus).value
        if pooled.studies.likelihood.is_normal:
            # Their closed form leaves out a constant.
            excess -= excess[np.argmax(log_weights)]
        missed = np.exp(log_weights) * np.abs(np.expm1(np.minimum(excess, 0.5)))
        self.error = float(missed.sum()) if not np.isnan(logs).any() else np.inf
        """The share of the mass on which these nodes and the adaptive integrals disagree, as after a missed peak."""

    def _means(self, given: _StudiesGivenTau, log_weights: Array) -> list[Array]:
        """`_MeanGrid.nodes`, for all the components of the mean's prior."""
        mean, rows = self.pooled.mean, np.arange(len(self.taus))
        found = []
        for log_weight, part in [(np.zeros(1), None)] if mean is None else _smooth_parts(mean):
            if part is None or isinstance(part, Continuous):
                index, mu, logs, gaps = _MeanGrid(self.pooled, part, given).nodes(self.fineness, log_weights.clip(-300))
            else:
                index, mu, logs, gaps = rows, np.full(len(rows), part.atoms[0][0, 0]), 0.0 * rows, 0.0 * rows
            found.append((index, mu, logs + log_weight, gaps))
        return [np.concatenate(arrays) for arrays in zip(*found, strict=True)]

    def log_sums(self, logs: Array) -> Array:
        """From logs with the nodes on their first axis: the log of the sum over each tau's nodes."""
        sums = np.full((len(self.taus), *logs.shape[1:]), -np.inf)
        np.logaddexp.at(sums, self.index, logs)
        return sums
