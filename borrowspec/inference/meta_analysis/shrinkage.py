"""The posterior of each study's own effect: its likelihood, times what the other studies predict for it.

One set of nodes serves every study, since dividing a study's likelihood out of the nodes' masses leaves it out.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array, flat, log_total
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.densities.posteriors import Normalised
from borrowspec.inference.meta_analysis.nodes import FINENESSES, JointNodes
from borrowspec.inference.meta_analysis.predictive import MetaAnalyticDensity
from borrowspec.quadrature.adaptive import Integrand, Panels, integrate
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import SupportTransform

SHRINKAGE_ACCURACY = 1e-3
"""As a share of the effect's sd."""
_CELLS_AT_ONCE = 60_000
_LEAST_LOG = -300.0
"""Smaller terms are raised to this, since arithmetic on numbers that underflow is slow."""
_RIPPLE = 1e-7
"""A sum of normals at even steps is smooth only to about this share."""


class LeftOutPredictions:
    """Proportional to the density of a new study's effect, in rows that each leave out one of the `studies`."""

    def __init__(self, nodes: JointNodes, studies: Array) -> None:
        self.nodes, self.size = nodes, len(studies)
        self.log_factors = -nodes.log_likelihoods[:, studies]
        """As (nodes, rows): what takes the posterior's masses to those without a study."""
        self.log_factors -= log_total((self.log_factors + nodes.log_masses[:, None]).T)
        self._shifts = self.log_factors.max(0)
        self._factors = np.exp(np.maximum(self.log_factors - self._shifts, _LEAST_LOG))
        self._log_heights = nodes.log_masses - np.log(nodes.sds)
        self.log_density: Integrand = self._summed
        mean = nodes.pooled.mean
        if not len(nodes.pooled.exact.knots) and (mean is None or len(components(mean)) == 1):
            centre, width = (np.full(self.size, part[0, 0]) for part in (self.peaks.centres, 4 * self.peaks.widths))
            self.log_density = Interpolant(
                self._summed, centre, width, cells=24, slack=lambda _, z: Logs(0 * z - 12), keeps_inexact=True
            )

    @cached_property
    def peaks(self) -> NodeHints:
        """Where the least tau leaves the density sharpest: the mean's posterior there, and any knots of its prior."""
        nodes = self.nodes
        least = nodes.index == np.argmin(nodes.taus)
        means, tau = nodes.means[least], nodes.taus.min()
        masses = np.exp(nodes.log_masses[least] - nodes.log_masses[least].max())
        order = np.argsort(means)
        low, centre, high = means[order][np.searchsorted(np.cumsum(masses[order]) / masses.sum(), [0.16, 0.5, 0.84])]
        peaks = NodeHints.one(centre, np.hypot((high - low) / 2, tau), 1)
        for _, part in components(nodes.pooled.mean) if nodes.pooled.mean else ():
            peaks += part.hints.moved(0.0, tau**2)
        knots = nodes.pooled.exact.knots[None]
        return peaks + NodeHints(knots, np.full(knots.shape, tau))

    def _log_kernel(self, z: Array) -> Array:
        """As (points, nodes). This array is where the time goes, so it is worked on in place."""
        kernel: Array = z[:, None] - self.nodes.means
        kernel *= kernel
        kernel *= -0.5 / self.nodes.sds**2
        kernel += self._log_heights
        return kernel

    def _summed(self, rows: Array, z: Array) -> Logs:
        """Rows that ask for the same point share its normal densities."""
        shape = np.broadcast_shapes(rows.shape, z.shape)
        rows, z = flat(rows, shape), flat(z, shape)
        points, place = np.unique(z, return_inverse=True)
        order = np.argsort(place, kind="stable")
        step = max(_CELLS_AT_ONCE // len(self._log_heights), 1)
        starts = np.arange(0, len(points), step)
        logs = np.empty(len(z))
        for start, asked in zip(starts, np.split(order, np.searchsorted(place[order], starts[1:])), strict=True):
            kernel = self._log_kernel(points[start : start + step])
            shifts = kernel.max(1)
            kernel -= shifts[:, None]
            np.exp(np.maximum(kernel, _LEAST_LOG, out=kernel), out=kernel)
            columns, column = np.unique(rows[asked], return_inverse=True)
            factors = self._factors if len(columns) == self.size else self._factors[:, columns]
            sums = (kernel @ factors)[place[asked] - start, column]
            logs[asked] = np.log(sums) + shifts[place[asked] - start] + self._shifts[rows[asked]]
            # A far outlier's factors span more than a float can hold.
            for entry in asked[sums < 1e-110]:
                logs[entry] = log_total(self._log_kernel(z[[entry]])[0] + self.log_factors[:, rows[entry]])
        return Logs(logs.reshape(shape), _RIPPLE)


class OnNodes(Normalised):
    """A batch of densities that rest on `JointNodes`, and follow their tails only as far as those do."""

    light = True

    def __init__(self, integrand: Integrand, transform: SupportTransform, hints: NodeHints, nodes: JointNodes) -> None:
        super().__init__(integrand, transform, hints)
        self._tolerance = 3 * np.exp(-nodes.fineness.depth)

    @cached_property
    def panels(self) -> Panels:
        return integrate(self.integrand, self._start, tolerance=self._tolerance, interpolating=True)

    def summaries(self, probabilities: Array) -> Array:
        """As (values, rows): the quantiles on the working scale, then the mean and the sd; NaN in an inexact row."""
        rows = np.tile(self.rows, len(probabilities))
        quantiles = self.quantile(rows, np.repeat(probabilities, self.size)).reshape(-1, self.size)
        mean, variance = self.moments
        return np.where(self.panels.total.error < 3e-5, np.vstack([quantiles, mean, np.sqrt(variance)]), np.nan)


def settled(
    pooled: MetaAnalyticDensity,
    studies: Array,
    values_on: Callable[[JointNodes, Array], Array],
    tolerances: Callable[[Array], Array],
    most_sets: int = len(FINENESSES),
) -> Array:
    """Values as (kinds, studies), on ever finer nodes until two sets agree on each; NaN for one that never settles.

    `values_on` gives them for some of the studies, and `tolerances` says from the values how closely they must agree.
    """
    last = values_on(JointNodes(pooled, FINENESSES[0]), studies)
    found = np.full(last.shape, np.nan)
    pending = np.arange(len(studies))
    for fineness in FINENESSES[1:most_sets]:
        nodes = JointNodes(pooled, fineness)
        values = values_on(nodes, studies[pending])
        agrees = (np.abs(values - last) <= tolerances(values)) & (nodes.error < 3e-5)
        found[:, pending] = np.where(agrees, values, np.nan)
        is_open = ~agrees.all(0)
        pending, last = pending[is_open], values[:, is_open]
        if not len(pending):
            break
    return found


def _lacks_moments(pooled: MetaAnalyticDensity) -> Array:
    """As (2, studies): whether the mean and the sd diverge, which they may do too slowly for any nodes to show.

    A one-sided study's effect follows tau outward, and follows the mean too on a side where no study holds that back.
    """
    one_sided = ~pooled.studies.two_sided_rows
    if not one_sided.any():
        return np.zeros((2, len(one_sided)), bool)
    lacks = np.isnan(pooled.heterogeneity.moments)
    if pooled.mean is not None and not all(map(pooled.exact.integrals.count_falling, (False, True))):
        lacks |= np.isnan(pooled.mean.moments)
    return np.asarray(lacks & one_sided)


def shrunken(pooled: MetaAnalyticDensity, probabilities: Array) -> Array:
    """As (5, studies), on the working scale: the quantiles at the median's and the interval's `probabilities`, the
    mean and the sd. One that misses its accuracy is NaN, as a moment that does not exist is.
    """
    studies = pooled.studies
    line = SupportTransform.whole(IDENTITY)
    is_missing = np.vstack([np.zeros((3, studies.size), bool), _lacks_moments(pooled)])

    def summaries(nodes: JointNodes, chosen: Array) -> Array:
        others = LeftOutPredictions(nodes, chosen)
        hints = pooled.transformed_hints.sized(len(chosen)) * studies.focus[chosen] + others.peaks
        effects = OnNodes(
            lambda rows, z: others.log_density(rows, z) + studies.log(chosen[rows], z), line, hints, nodes
        )
        return np.where(is_missing[:, chosen], 0, effects.summaries(probabilities))

    def tolerances(values: Array) -> Array:
        _, lower, upper, _, sd = values
        # A heavy tail makes the sd huge, and must not excuse the quantiles.
        spread = np.maximum(
            np.minimum(np.where(sd > 0, sd, np.inf), (upper - lower) / np.ptp(probabilities)), 1e-3 * pooled.exact.unit
        )
        return np.asarray(SHRINKAGE_ACCURACY * np.array([spread, spread, spread, spread, sd]))

    return np.where(is_missing, np.nan, settled(pooled, np.arange(studies.size), summaries, tolerances))
