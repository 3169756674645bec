"""The nodes of a between-study sd: on each of some panels, the Gauss rule of its own prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Polynomial
from scipy.linalg import eigh_tridiagonal

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import log_sum
from borrowspec.audit.direct.integration.panels import nodes_of
from borrowspec.audit.direct.integration.solvers import ArrayFunction
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.direct.integration.tables import PointMass, moments_of
from borrowspec.audit.direct.integration.tabulation import tabulate
from borrowspec.audit.direct.model.priors.densities import GivenMixture

Rule = tuple[Array, Array]
"""Values of an sd, and log weights that hold its prior."""

_FINEST = 0.05
"""The length of the cells on which the prior is summed, and of which panels are made."""


@dataclass(frozen=True)
class Fineness:
    """How the panels of a rule are laid."""

    order: int
    depth: float
    """How far the log of the posterior is followed down."""
    longest: float
    fall: float | None = None
    """The most that this log may fall in a panel. If None, the tails matter only by their mass, and get few nodes."""


def _gauss_rule(v: Array, log_masses: Array, order: int) -> Rule:
    """The Gauss rule of a discrete measure, by Lanczos's recurrence. It has fewer nodes if those already hold it."""
    log_total = log_sum(log_masses)
    vectors = [np.exp((log_masses - log_total) / 2)]
    diagonal, beside = [vectors[0] ** 2 @ v], []
    while len(vectors) < order:
        following, earlier = (v - diagonal[-1]) * vectors[-1], np.array(vectors)
        for _ in range(2):
            following -= (earlier @ following) @ earlier
        length = np.linalg.norm(following)
        if length < 1e-7:
            break
        vectors.append(following / length)
        beside.append(length)
        diagonal.append(vectors[-1] ** 2 @ v)
    nodes, eigenvectors = eigh_tridiagonal(np.array(diagonal), np.array(beside))
    return np.clip(nodes, v.min(), v.max()), log_total + 2 * np.log(np.abs(eigenvectors[0]))


class SdAxis:
    """One stratum's sd, in the coordinate v = asinh(sd / unit), in which the evidence is smooth from 0 on."""

    def __init__(self, prior: GivenMixture, unit: float, effort: Effort) -> None:
        self.prior, self.unit, self.effort = prior, unit, effort
        self.reach = effort(13.0, 15.0)
        """Further out, floats no longer hold the precisions of two strata side by side."""

    def sd(self, v: Array) -> Array:
        return self.unit * np.sinh(v)

    def coordinate(self, sd: Array) -> Array:
        return np.arcsinh(sd / self.unit)

    @cached_property
    def measure(self) -> tuple[Array, Array]:
        """The prior within reach, as many rising values of v and their log masses."""
        cells = Points(self.sd(np.arange(_FINEST, self.reach + _FINEST / 2, _FINEST)))
        sds, logs = [], []
        for weight, part in self.prior:
            if isinstance(part, PointMass):
                sds.append([part.value])
                logs.append([weight])
                continue
            table = tabulate(part.log_density, part.span, part.peaks, self.effort)
            cuts = np.append(table.edges, part.span.coordinate(cells))
            u, weights = nodes_of(np.unique(cuts[np.isfinite(cuts)]), self.effort(10, 12))
            sds.append(part.span.at(u).x)
            logs.append(weight + part.log_density_in(part.span, u) + np.log(weights))
        v, log_masses = self.coordinate(np.concatenate(sds)), np.concatenate(logs)
        kept = np.flatnonzero((v <= self.reach) & np.isfinite(log_masses))
        if not len(kept):
            raise Unchecked("a between-study sd lies beyond the audit's grid")
        kept = kept[np.argsort(v[kept])]
        return v[kept], log_masses[kept]

    def scan(self, step: float) -> tuple[Array, Array]:
        """A few even values of v, and roughly the log of the prior's mass next to each."""
        v, log_masses = self.measure
        knots = np.append(np.arange(0, 7.1, step), np.linspace(8, self.reach, 4))
        nearest = np.searchsorted((knots[1:] + knots[:-1]) / 2, v)
        logs = np.full(len(knots), -np.inf)
        np.logaddexp.at(logs, nearest, log_masses)
        return knots, logs

    def rule(self, log_likelihood: ArrayFunction, fineness: Fineness, power: int = 0) -> Rule:
        """`log_likelihood` is a rough one of v, and only places the nodes.

        With `power`, the weights also hold exp((power * sd)^2 / 2), the moment of a log-normal effect.
        """
        v, log_masses = self.measure
        log_masses = log_masses + (power * self.sd(v)) ** 2 / 2
        rough = log_likelihood(v)
        cells, which = np.unique(v // _FINEST, return_inverse=True)
        in_cells = np.full(len(cells), -np.inf)
        np.logaddexp.at(in_cells, which, log_masses + rough)
        # A tail counts by its share of a variance too.
        in_cells += 2 * _FINEST * np.maximum(cells - cells[np.argmax(in_cells)], 0) * (fineness.fall is None)
        in_cells -= log_sum(in_cells)

        parts = []
        for panel in self._panels(cells, in_cells, fineness):
            inside = (which >= panel[0]) & (which <= panel[-1])
            share = 1 if fineness.fall else 1 + log_sum(in_cells[panel]) / fineness.depth
            # The rule is that of the prior times a parabola's exponential, which leaves a smooth, level integrand.
            places = np.linspace(v[inside][0], v[inside][-1] + 1e-3, 17)
            heights = np.interp(places, cells[panel] * _FINEST, in_cells[panel])
            weights = np.exp((heights - heights.max()) / 4) + 1e-3
            parabola = Polynomial.fit(places, log_likelihood(places), 2, w=weights)
            order = max(int(np.ceil(share * fineness.order)), 2)
            nodes, log_weights = _gauss_rule(v[inside], log_masses[inside] + parabola(v[inside]), order)
            parts.append((self.sd(nodes), log_weights - parabola(nodes)))
        sds, log_weights = map(np.concatenate, zip(*parts, strict=True))
        return sds, log_weights

    @staticmethod
    def _panels(cells: Array, logs: Array, fineness: Fineness) -> list[list[int]]:
        """Runs of the cells that have mass, as their positions."""
        longest = np.full(len(cells), fineness.longest)
        if fineness.fall:
            # Where the sd is well known, the tail of a new effect changes quickly with it.
            mean, variance = moments_of(cells * _FINEST, np.exp(logs))
            is_near = np.abs(cells * _FINEST - mean - 2 * np.sqrt(variance)) < 4 * np.sqrt(variance) + _FINEST
            longest[is_near] *= min(1, 2 * np.sqrt(variance) + _FINEST)
        panels: list[list[int]] = []
        for position in np.flatnonzero(logs > -fineness.depth).tolist():
            first = panels[-1][0] if panels else position
            is_long = (cells[position] - cells[first]) * _FINEST >= longest[position]
            is_steep = fineness.fall and logs[first : position + 1].max() - logs[position] > fineness.fall
            if not panels or is_long or is_steep:
                panels.append([])
            panels[-1].append(position)
        return panels
