"""A meta-analysis without each study in turn, by dividing that study out of the nodes that all of them share."""

from functools import partial

import numpy as np
from scipy.interpolate import make_interp_spline

from borrowspec.expressions.arrays import Array, log_total, take
from borrowspec.expressions.scales import LOG
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import components, mix
from borrowspec.inference.densities.posteriors import Normalised
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.meta_analysis.nodes import FINENESSES, JointNodes
from borrowspec.inference.meta_analysis.normal_pooling import NormalPool, log_normal
from borrowspec.inference.meta_analysis.predictive import MetaAnalyticDensity
from borrowspec.inference.meta_analysis.shrinkage import LeftOutPredictions, OnNodes, settled
from borrowspec.inference.meta_analysis.survey import tau_of
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import to_natural

LEFT_OUT_ACCURACY = 1e-4
"""As a share of the prediction's sd, and of the heterogeneity's."""
_MOST_FINENESSES = 4
"""A study that needs finer nodes than these is refitted sooner."""


def can_leave_out(pooled: MetaAnalyticDensity) -> Array:
    """For each study, whether the others are sure to give a proper prior. A flat mean needs a two-sided one."""
    two_sided = pooled.studies.two_sided_rows
    return np.asarray((pooled.mean is not None) | (two_sided.sum() - two_sided > 0))


def _stays_near(pooled: MetaAnalyticDensity) -> Array:
    """For each study, whether the posterior without it lies where that with it has nodes, if all are taken as normal.

    Two sets of nodes may agree and both miss a peak, such as a spike at tau = 0 that only one outlier rules out.
    """
    log_taus, log_priors = pooled.survey.log_taus, pooled.survey.log_masses
    taus = tau_of(log_taus)
    estimates, weights = pooled.studies.focus.centres, 1 / (pooled.studies.focus.widths**2 + taus**2)
    stays = np.ones(pooled.studies.size, bool)
    for mean in [None, *(part for _, part in (components(pooled.mean) if pooled.mean else ()))]:
        given = NormalPool(pooled.studies, mean).given(taus)
        # As (studies, taus): the posterior of the mean without each study, and then that of tau.
        spreads = 1 / np.maximum(1 / given.spread - weights, 1e-12 / given.spread)
        centres = given.centre + spreads * weights * (given.centre - estimates)
        with_all = log_priors + given.log_evidence
        with_all -= log_total(with_all)
        logs = with_all - log_normal(estimates, centres, spreads + 1 / weights)
        logs -= log_total(logs, keepdims=True)
        gains = logs - with_all + (centres - given.centre) ** 2 / (2 * given.spread)
        stays &= np.where(gains < FINENESSES[0].depth, 0, np.exp(logs)).sum(1) < LEFT_OUT_ACCURACY / 100
    return stays


def without(pooled: MetaAnalyticDensity, study: int) -> MetaAnalyticDensity:
    """The meta-analysis of the other studies, computed afresh."""
    studies = pooled.studies
    data = take(studies.data, np.delete(np.arange(studies.size), study))
    return MetaAnalyticDensity(
        Sample(studies.likelihood, data, studies.size - 1), pooled.mean, pooled.prior_heterogeneity
    )


def _reweighted(part: Normalised, taus: Array, log_factors: Array, nodes: JointNodes) -> Normalised:
    """A component of the posterior of tau, times each row's smooth factor, which is known at these (taus, rows)."""
    unit = nodes.pooled.exact.unit
    known = np.arcsinh(taus / unit)
    # One spline for each node, so that the cost stays in proportion to the rows.
    cardinal = make_interp_spline(known, np.eye(len(known)), k=7)

    def factor(rows: Array, log_tau: Array) -> Logs:
        places = np.minimum(np.arcsinh(np.exp(np.minimum(log_tau, 200)) / unit), known[-1])
        return Logs(np.einsum("pnk,kp->pn", cardinal(places), log_factors[:, rows[:, 0]]))

    return OnNodes(part.times(factor), part.transform, part.transformed_hints.sized(log_factors.shape[1]), nodes)


def _heterogeneity(others: LeftOutPredictions) -> Density:
    """The posterior of tau in each row."""
    nodes = others.nodes
    log_masses = nodes.log_sums(others.log_factors + nodes.log_masses[:, None])
    log_factors = log_masses - nodes.log_sums(nodes.log_masses)[:, None]
    parts, log_weights = [], []
    for index, (_, part) in enumerate(components(nodes.pooled.heterogeneity)):
        own = nodes.parts == index
        if isinstance(part, Normalised):
            part = _reweighted(part, nodes.taus[own], log_factors[own], nodes)
        parts.append(part)
        log_weights.append(log_total(log_masses[own].T))
    return mix(parts, log_weights, others.size)


def _log_normal_moments(nodes: JointNodes, log_masses: Array) -> Array:
    """The mean and the sd of exp(effect), from the nodes' log masses in each row."""
    variances = nodes.taus[nodes.index] ** 2
    first, second = (log_total(log_masses + rate * nodes.means + rate**2 * variances / 2) for rate in (1, 2))
    return np.exp(first) * np.array([np.ones(len(first)), np.sqrt(np.expm1(second - 2 * first))])


def _summaries(nodes: JointNodes, studies: Array, probabilities: Array) -> Array:
    """The rows of `left_out`, on one set of nodes."""
    pooled = nodes.pooled
    others = LeftOutPredictions(nodes, studies)
    hints = pooled.transformed_hints.sized(len(studies)) + others.peaks
    values = OnNodes(others.log_density, pooled.transform, hints, nodes).summaries(probabilities)
    values[:3] = to_natural(pooled.scale, values[:3])
    if pooled.scale == LOG:
        # These may rest on values of tau too remote for any nodes, as those of all the studies would then show.
        values[3:] = _log_normal_moments(nodes, others.log_factors.T + nodes.log_masses)
        mean, variance = pooled.moments
        excess = _log_normal_moments(nodes, nodes.log_masses[None]) / np.array([mean, np.sqrt(variance)]) - 1
        values[3:] = np.where(np.abs(excess) < LEFT_OUT_ACCURACY / 10, values[3:], np.nan)
    # Leaving a study out thins no tail, so a moment that is missing with all of them stays so.
    values[3:] = np.where(np.isnan(pooled.moments), 0, values[3:])
    median = _heterogeneity(others).quantile(np.arange(len(studies)), np.full(len(studies), 0.5))
    return np.vstack([values, np.exp(median)])


def left_out(pooled: MetaAnalyticDensity, studies: Array, probabilities: Array) -> tuple[Array, Array]:
    """Without each of these studies, as (6, studies): the prediction's median, interval, mean and sd on the
    parameter's scale, and the median of tau. Then whether each is accurate; one that moves the posterior far is not.
    """
    tau_quartiles = np.exp(pooled.heterogeneity.quantile(np.zeros(2, np.intp), np.array([0.25, 0.75])))

    def tolerances(values: Array) -> Array:
        median, lower, upper, _, sd, tau = values
        spread = (upper - lower) / np.ptp(probabilities) / 4
        near = np.tile(spread, (3, 1))
        if pooled.scale == LOG:
            # A skewed rate's interval says nothing of the digits that its smaller values need.
            near = np.minimum(near, [median, lower, upper])
        scales = np.vstack([near, sd + spread * (sd == 0), sd, np.minimum(tau, np.ptp(tau_quartiles))])
        # The gap between two sets of nodes only estimates the error, so it is held well inside the promise.
        return np.asarray(LEFT_OUT_ACCURACY / 3 * scales)

    values = np.full((6, len(studies)), np.nan)
    is_near = _stays_near(pooled)[studies]
    if is_near.any():
        summaries = partial(_summaries, probabilities=probabilities)
        values[:, is_near] = settled(pooled, studies[is_near], summaries, tolerances, _MOST_FINENESSES)
    is_accurate = ~np.isnan(values).any(0)
    values[3:5] = np.where(np.isnan(pooled.moments), np.nan, values[3:5])
    return values, is_accurate
