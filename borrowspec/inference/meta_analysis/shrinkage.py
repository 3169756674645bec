"""The posterior of each study's own effect in a meta-analysis, by fixed rules: its mean and sd, for a forest plot."""

import numpy as np

from borrowspec.expressions.arrays import Array, flat, log_total
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.densities.posteriors import Normalised
from borrowspec.inference.meta_analysis.normal_pooling import log_normal
from borrowspec.inference.meta_analysis.predictive import MetaAnalyticDensity
from borrowspec.quadrature.adaptive import integrate
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.panels import WEIGHTS

SHRINKAGE_ACCURACY = 1e-3
"""As a share of the effect's sd."""


def _gauss_rule(points: Array, masses: Array, order: int) -> tuple[Array, Array]:
    """The Gaussian rule of a discrete distribution, by the Lanczos process."""
    basis = [np.sqrt(masses / masses.sum())]
    for _ in range(order - 1):
        vector = points * basis[-1]
        for _ in range(2):
            vector = vector - np.array(basis).T @ (np.array(basis) @ vector)
        basis.append(vector / np.linalg.norm(vector))
    nodes, vectors = np.linalg.eigh(np.array(basis) * points @ np.array(basis).T)
    return nodes, vectors[0] ** 2


def _heterogeneities(pooled: MetaAnalyticDensity, order: int) -> tuple[Array, Array]:
    """Nodes and weights for the posterior of tau: its atoms, and a Gauss rule of this order for each other part."""
    taus, weights = [], []
    unit = pooled.exact.unit
    for log_weight, part in components(pooled.heterogeneity):
        tau, shares = np.exp(part.atoms[0][0]), np.ones(1)
        if isinstance(part, Normalised):
            panels = part.panels
            masses = (panels.values * WEIGHTS * panels.scale[:, None]).ravel()
            points = part.transform.natural(np.zeros(1, np.intp), panels.points.ravel()[masses > 1e-14])
            nodes, shares = _gauss_rule(np.arcsinh(points / unit), masses[masses > 1e-14], order)
            tau = unit * np.sinh(nodes)
        taus.append(tau)
        weights.append(np.exp(log_weight) * shares)
    return np.maximum(np.concatenate(taus), 1e-100), np.concatenate(weights)


def _posterior_of_mean(pooled: MetaAnalyticDensity, mean: Density, tau: Array) -> tuple[Array, Array, Array]:
    """Given each tau, as points: the index of each one's tau, its value of the mean, and its log mass."""
    exact, given = pooled.exact, pooled.guide.given(tau)
    rows = np.arange(len(tau))
    focus = NodeHints.one(given.centre, np.sqrt(given.spread), len(tau))
    found = []
    product_rows = exact.rows_for(tau)

    def likelihood(rows: Array, mu: Array) -> Logs:
        return exact.bounded_product(product_rows[rows], mu, False)

    for log_weight, part in components(mean):
        if isinstance(part, Continuous):
            panels = integrate(part.times(likelihood), part.hints_with(rows, focus), tolerance=1e-6, keep=True)
            owners = panels.panels["row"][:, None]
            points = part.transform.working(owners, panels.points)
            logs = np.log(panels.values * WEIGHTS) + panels.panels["shift"][:, None]
        else:
            owners, points = rows[:, None], np.tile(part.atoms[0], (len(tau), 1))
            logs = likelihood(owners, points).value
        found.append([flat(values, points.shape) for values in (owners, points, logs + log_weight)])
    owners, points, logs = map(np.concatenate, zip(*found, strict=True))
    return owners, points, logs


def _any_mean(pooled: MetaAnalyticDensity, mean: Density, tau: Array, order: int) -> tuple[Array, Array]:
    """Gauss's rule for the mean's posterior given each tau, as nodes and log weights, whatever peaks its prior has."""
    owners, points, logs = _posterior_of_mean(pooled, mean, tau)
    nodes, weights = np.zeros((2, len(tau), order))
    for row in range(len(tau)):
        masses = np.exp(logs[owners == row] - logs[owners == row].max())
        values, masses = points[owners == row][masses > 1e-14], masses[masses > 1e-14]
        if len(values) > order:
            centre = np.average(values, weights=masses)
            unit = 3 * np.sqrt(np.average((values - centre) ** 2, weights=masses))
            steps, masses = _gauss_rule(np.arcsinh((values - centre) / unit), masses, order)
            values = centre + unit * np.sinh(steps)
        nodes[row], weights[row, : len(masses)] = np.resize(values, order), masses
    return nodes, np.log(weights)


def _normal_mean(pooled: MetaAnalyticDensity, tau: Array, steps: Array) -> tuple[Array, Array]:
    """Even steps in a normal or flat mean for each tau, and their log prior masses."""
    given = pooled.guide.given(tau[:, None])
    means = given.centre + 3 * np.sqrt(given.spread) * np.sinh(steps)
    logs = np.log(np.cosh(steps))
    if pooled.mean is None:
        return means, logs
    return means, logs + pooled.mean.log_density(np.zeros((1, 1), np.intp), means).value


def _moments(pooled: MetaAnalyticDensity, order: int, steps: Array) -> Array:
    """Each study's posterior mean and sd, by rules of this order and with these steps.

    The arrays' axes are the heterogeneity, the mean, the study, and the study's effect.
    """
    offsets, log_slopes = 3 * np.sinh(steps), np.log(np.cosh(steps))
    studies = pooled.studies
    tau, weights = _heterogeneities(pooled, order)
    if pooled.mean is None or pooled.has_normal_mean:
        means, log_masses = _normal_mean(pooled, tau, steps)
    else:
        means, log_masses = _any_mean(pooled, pooled.mean, np.maximum(tau, 1e-5 * pooled.exact.unit), order)
    tau = tau[:, None, None, None]
    mu = means[..., None, None]
    centre, width = studies.focus.centres[:, :1], studies.focus.widths[:, :1]
    share = tau**2 / (tau**2 + width**2)
    drifts = share * (centre - mu) + np.sqrt(share) * width * offsets
    logs = studies.log(np.arange(studies.size)[:, None], mu + drifts).value + log_slopes
    logs += log_normal(drifts, np.zeros(1), tau**2)
    each = log_total(logs, keepdims=True)
    # Gauss's weights hold the studies' likelihood already.
    joint = each.sum((2, 3)) + log_masses if pooled.has_normal_mean else log_masses
    joint = weights[:, None] * np.exp(joint - log_total(joint, keepdims=True))
    shares = joint[..., None, None] * np.exp(logs - each)
    effects = mu + drifts
    mean = (shares * effects).sum((0, 1, 3))
    return np.array([mean, np.sqrt((shares * (effects - mean[:, None]) ** 2).sum((0, 1, 3)))])


def shrunken(pooled: MetaAnalyticDensity) -> Array:
    """Means and sds on the working scale; NaN where two rules disagree, as an empty cell and a heavy tail make them."""
    coarse = _moments(pooled, 10, np.linspace(-1.8, 1.8, 21))
    fine = _moments(pooled, 16, np.linspace(-2.1, 2.1, 29))
    trusted = np.abs(fine - coarse).max(0) < SHRINKAGE_ACCURACY * fine[1]
    return np.where(trusted, fine, np.nan)
