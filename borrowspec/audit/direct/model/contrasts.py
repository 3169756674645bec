"""The distribution of a contrast between two independent arms."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice, product

import numpy as np

from borrowspec.audit.direct.integration.existence import Existence
from borrowspec.audit.direct.integration.formulas import PointFunction
from borrowspec.audit.direct.integration.panels import nodes_of, series_weights
from borrowspec.audit.direct.integration.spans import LINE, POSITIVE, Array, Points, Span
from borrowspec.audit.direct.integration.tables import (
    Layout,
    Part,
    PointMass,
    TabulatedDensity,
    Tail,
    moments_of,
    with_tails,
)
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution, TabulatedMixture
from borrowspec.audit.direct.model.priors.densities import span_of_scale
from borrowspec.likelihoods.groups import CONTRASTS

CONTRAST_SCALES = {kind: span_of_scale(scale) for kind, scale in CONTRASTS.items()}
_MOST_NODES = 3000
"""Of one arm, when every pair of nodes is formed."""
NEGLIGIBLE_PAIR = 1e-14
_KEPT_INTEGRALS = 4000


def _thinned(z: Array, masses: Array) -> tuple[Array, Array]:
    """At most _MOST_NODES nodes: each run of neighbours is replaced by two nodes with its first three moments."""
    if len(z) <= _MOST_NODES:
        return z, masses
    order = np.argsort(z)
    z, masses = z[order], masses[order]
    run = np.arange(len(z)) * (_MOST_NODES // 2) // len(z)
    totals = np.bincount(run, masses)
    shares = masses / totals[run]
    means = np.bincount(run, shares * z)
    variances, thirds = (np.bincount(run, shares * (z - means[run]) ** power) for power in (2, 3))
    middle = np.nan_to_num(thirds / (2 * variances))
    half_gap = np.sqrt(variances + middle**2)
    upper_share = np.nan_to_num((1 - middle / half_gap) / 2, nan=0.5)
    nodes = np.append(means + middle - half_gap, means + middle + half_gap)
    return nodes, np.append(totals * (1 - upper_share), totals * upper_share)


def shifted(scale: Span, points: Points, shift: float) -> Points:
    return scale.at(scale.coordinate(points) + shift)


def control_nodes(control: TabulatedDensity, breaks: Array) -> tuple[Array, Array]:
    """Cut at the treatment's `breaks` too, so that a narrow arm or the end of its range falls between panels."""
    edges = np.concatenate([control.edges, breaks[(breaks > control.edges[0]) & (breaks < control.edges[-1])]])
    return nodes_of(np.sort(edges), control.order)


@lru_cache(_KEPT_INTEGRALS)
def _over_control(scale: Span, treatment: Layout, control: TabulatedDensity, shift: float) -> Array:
    """The mean, over the control, of each Legendre term on each of the treatment's panels, `shift` above the control.

    It serves all the treatment's posteriors that share those panels.
    """
    edges = np.array(treatment.edges)
    breaks = control.span.coordinate(shifted(scale, treatment.span.at(edges), -shift))
    if breaks[-1] <= control.edges[0] or breaks[0] >= control.edges[-1]:
        means = np.zeros((len(edges) - 1, treatment.order + 1))
        # Every Legendre polynomial is 1 at the end of a panel.
        means[-1] = breaks[-1] <= control.edges[0]
        return means
    u, weights = control_nodes(control, breaks)
    limits = treatment.span.coordinate(shifted(scale, control.span.at(u), shift))
    return series_weights(edges, treatment.order + 1, limits, weights * control.density(u))


class TabulatedContrast(TabulatedDistribution):
    """Treatment against control: their difference on `scale`, which is the coordinate of the contrast in `span`."""

    def __init__(self, treatment: TabulatedMixture, control: TabulatedMixture, kind: str) -> None:
        self.treatment, self.control = treatment, control
        self.scale = CONTRAST_SCALES[kind]
        self.span = LINE if self.scale == LINE else POSITIVE
        self.pairs = 5 * len(treatment.parts) * len(control.parts)

    def _below(self, treatment: Part, control: Part, shift: float, closed: bool) -> float:
        """For one part of each arm, the probability that their difference on the scale lies below `shift`."""
        if isinstance(control, PointMass):
            return float(treatment.below(shifted(self.scale, control.points, shift), closed)[0])
        if isinstance(treatment, PointMass):
            return 1 - float(control.below(shifted(self.scale, treatment.points, -shift))[0])
        return float(np.vdot(_over_control(self.scale, treatment.layout, control, shift), treatment.cumulative_series))

    def below(self, x: float, closed: bool = True) -> float:
        shift = float(self.span.coordinate(Points(np.float64(x))))
        return float(shift > 0) if np.isinf(shift) else self._below_shift(shift, closed)

    def _below_shift(self, shift: float, closed: bool) -> float:
        total = 0.0
        for (first, treatment), (second, control) in product(self.treatment.parts, self.control.parts):
            if first * second > NEGLIGIBLE_PAIR:
                total += first * second * self._below(treatment, control, shift, closed)
        return total

    def nodes(self, least: float = 0.0) -> tuple[Array, Array]:
        treatment, treatment_masses = _thinned(*self.treatment.on_scale(self.scale, least))
        control, control_masses = _thinned(*self.control.on_scale(self.scale, least))
        masses = np.outer(treatment_masses, control_masses)
        is_kept = masses > least
        return self.span.at(np.subtract.outer(treatment, control)[is_kept]).x, masses[is_kept]

    @property
    def atoms(self) -> list[float]:
        first, second = (self.scale.coordinate(Points(np.array(arm.atoms))) for arm in (self.treatment, self.control))
        return list(self.span.at(np.subtract.outer(first, second).ravel()).x)

    def _in_one_arm(self, function: PointFunction, sign: int, points: Points) -> Array:
        """A function of the contrast along the treatment (1) or the control (-1), at the other's likeliest node."""
        z, masses = (self.control if sign > 0 else self.treatment).on_scale(self.scale, 0)
        contrast = self.span.at(sign * (self.scale.coordinate(points) - z[np.argmax(masses)]))
        if self.span == LINE:
            # A difference has left the floats where the arm's value has, and is then of that value's size.
            contrast.log_size = np.where(np.isinf(contrast.x), points.log_size, contrast.log_size)
        return function(contrast)

    def existence(self, log_integrand: PointFunction) -> Existence:
        """Each arm in turn goes to its extremes."""
        return max(
            self.treatment.existence(partial(self._in_one_arm, log_integrand, 1)),
            self.control.existence(partial(self._in_one_arm, log_integrand, -1)),
        )

    def _stretches(self, arm: TabulatedMixture, log_size: PointFunction) -> list[tuple[Array, Array]]:
        """Coordinates and log masses: first of the arm's tables, and then of each tail that matters."""
        z, masses = _thinned(*arm.on_scale(self.scale, 0))
        tails = [(self.scale.coordinate(points), log_masses) for points, log_masses in arm.tails(log_size)]
        return [(z, np.log(masses)), *tails]

    def _tails(self, log_size: PointFunction) -> Iterator[Tail]:
        """The pairs of nodes in which at least one arm lies beyond its tables."""
        treatment = self._stretches(self.treatment, partial(self._in_one_arm, log_size, 1))
        control = self._stretches(self.control, partial(self._in_one_arm, log_size, -1))
        for (first, first_logs), (second, second_logs) in islice(product(treatment, control), 1, None):
            yield self.span.at(np.subtract.outer(first, second).ravel()), np.add.outer(first_logs, second_logs).ravel()

    def moments_of(self, function: PointFunction, log_size: PointFunction) -> tuple[float, float]:
        x, masses = self.nodes()
        return with_tails(moments_of(function(Points(x)), masses), function, log_size, self._tails(log_size))

    def moments_on_scale(self) -> tuple[float, float]:
        """The mean and the variance of the difference on the scale."""
        treatment_mean, treatment_variance = moments_of(*self.treatment.on_scale(self.scale, 0))
        control_mean, control_variance = moments_of(*self.control.on_scale(self.scale, 0))
        return treatment_mean - control_mean, treatment_variance + control_variance

    def _moments_of_factor(self, arm: TabulatedMixture, sign: int) -> tuple[float, float]:
        """The mean and the variance of one arm's factor in the ratio."""

        def log_factor(points: Points) -> Array:
            return sign * self.scale.coordinate(points)

        return arm.moments_of(lambda points: np.exp(log_factor(points)), log_factor)

    @property
    def moments(self) -> tuple[float, float]:
        if self.span == LINE:
            return self.moments_on_scale()
        numerator = self.treatment.moments if self.scale == POSITIVE else self._moments_of_factor(self.treatment, 1)
        first_mean, first_variance = numerator
        second_mean, second_variance = self._moments_of_factor(self.control, -1)
        from_means = first_variance * second_mean * second_mean + second_variance * first_mean * first_mean
        return first_mean * second_mean, first_variance * second_variance + from_means
