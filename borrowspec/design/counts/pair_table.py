"""Two arms' pairs of counts all at once: one arm's tails times the other's densities, on nodes that all share.

Points z are on the arms' working scale. Panels are laid out in t, where z = centre + width * sinh(t).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from borrowspec.expressions.arrays import Array
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.densities.contrasts import Comparison
from borrowspec.quadrature.adaptive import integrate
from borrowspec.quadrature.cumulative import TO_INTEGRAL
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.panels import NODES, ORDER, WEIGHTS

_BLOCK = 128
"""How many control outcomes go into one matrix product."""
_BAND = 1024
"""How many outcomes share one stretch of the panels."""
_NEGLIGIBLE = 1e-13
"""The mass at a node below which it is left out."""
_TOWARDS_AN_END = np.append(np.arange(3, 25, 2.0), np.inf)
"""Values of z that close in on an end of the parameter's range."""


def _distance_from_one(totals: Array) -> float:
    """The largest; infinite if one of them is no number."""
    return float(np.nan_to_num(np.abs(totals - 1).max(), nan=np.inf))


@dataclass(frozen=True)
class _Band:
    """The tails of some neighbouring outcomes, on the panels in which they have mass."""

    start: int
    """Its first outcome."""
    edges: Array
    series: Array
    """Each panel's partial integral, as (panels, terms, outcomes)."""
    beyond: Array
    """The mass above each edge, as (edges, outcomes)."""

    def above(self, outcomes: slice, t: Array) -> Array:
        """The mass above each point, as (points, outcomes), for those of the outcomes that the band has."""
        columns = slice(max(outcomes.start - self.start, 0), max(outcomes.stop - self.start, 0))
        t = np.clip(t, self.edges[0], self.edges[-1])
        panels = np.clip(np.searchsorted(self.edges, t) - 1, 0, len(self.series) - 1)
        basis = chebyshev.chebvander(2 * (t - self.edges[panels]) / np.diff(self.edges)[panels] - 1, ORDER)
        tails = self.beyond[:, columns][panels]
        for panel in np.unique(panels):
            inside = panels == panel
            tails[inside] -= basis[inside] @ self.series[panel, :, columns]
        return np.asarray(tails)


class ArmTable:
    """One arm's posteriors after each of its outcomes, on one set of panels."""

    def __init__(self, posterior: ArmPosterior, tolerance: float) -> None:
        self.posterior = posterior
        self.size = posterior.size
        positions, masses = posterior.density.atoms
        self.atom_positions = np.broadcast_to(positions, (self.size, positions.shape[1]))
        self.atom_masses = np.broadcast_to(masses, (self.size, masses.shape[1]))

        typical = self._typical_outcomes()
        hints = posterior.density.hints.sized(self.size)[typical]
        low, self.centre, high = np.quantile(hints.centre, [0.1, 0.5, 0.9])
        self.width = max((high - low) / 2, float(np.median(hints.width)))
        self.edges = self._edges_for(typical, tolerance)

    def _typical_outcomes(self) -> Array:
        """Outcomes about half a standard error apart, which stand for those between. `error` checks every one."""
        angles = np.linspace(0, np.pi / 2, int(3 * np.sqrt(self.size)) + 2)
        return np.asarray(np.unique(np.round((self.size - 1) * np.sin(angles) ** 2).astype(int)))

    def _edges_for(self, outcomes: Array, tolerance: float) -> Array:
        """The edges of panels that resolve the posterior after each of these outcomes."""
        hints = NodeHints.one(self.centre, self.width, 1)
        if self.posterior.prior.size == 1:
            hints += self.posterior.prior.density.hints

        def log_densities(_: Array, z: Array) -> Logs:
            return Logs(self.posterior.log_density(outcomes[None, :, None], z[:, None]))

        panels = integrate(log_densities, hints, tolerance=tolerance, interpolating=True, columns=len(outcomes)).panels
        return np.append(panels["a"], panels["b"][-1])

    def to_z(self, t: Array) -> Array:
        return np.asarray(self.centre + self.width * np.sinh(t))

    def to_t(self, z: Array) -> Array:
        return np.asarray(np.arcsinh((z - self.centre) / self.width))

    def nodes(self, edges: Array) -> tuple[Array, Array]:
        """Points z (panels, nodes), and the slope of the map to them from each panel's own [-1, 1]."""
        half = np.diff(edges)[:, None] / 2
        t = edges[:-1, None] + half * (1 + NODES)
        return self.to_z(t), half * self.width * np.cosh(t)

    def densities(self, outcomes: Array, z: Array) -> Array:
        """As (outcomes, points)."""
        return np.exp(self.posterior.log_density(outcomes[:, None], z[None]))

    def _edges_with_mass(self, outcomes: Array) -> Array:
        """The edges of the panels that every 16th of the outcomes needs. Any mass that is left out shows in `error`."""
        z, slope = self.nodes(self.edges)
        highest = self.densities(np.append(outcomes[::16], outcomes[-1]), z.ravel()).max(0)
        used = np.flatnonzero((highest.reshape(z.shape) * slope).max(1) > _NEGLIGIBLE / 1000)
        return self.edges[used[0] : used[-1] + 2] if len(used) else self.edges

    def _band(self, start: int) -> _Band:
        outcomes = np.arange(start, min(start + _BAND, self.size))
        edges = self._edges_with_mass(outcomes) if self.size > _BAND else self.edges
        z, slope = self.nodes(edges)
        densities = np.exp(self.posterior.log_density(outcomes[None, None], z[..., None]))
        series = (TO_INTEGRAL.T * slope[:, None]) @ densities
        beyond = np.cumsum(series.sum(1)[::-1], 0)[::-1]
        return _Band(start, edges, series, np.vstack([beyond, np.zeros(len(outcomes))]))

    @cached_property
    def _bands(self) -> list[_Band]:
        return [self._band(start) for start in range(0, self.size, _BAND)]

    @cached_property
    def error(self) -> float:
        """The most by which the tabulated mass of a posterior differs from 1."""
        continuous = np.concatenate([band.beyond[0] for band in self._bands])
        return _distance_from_one(continuous + self.atom_masses.sum(1))

    def above(self, outcomes: slice, z: Array) -> Array:
        """P(Z > z), as (points, outcomes)."""
        outcomes = slice(*outcomes.indices(self.size))
        t = self.to_t(z)
        bands = self._bands[outcomes.start // _BAND : (outcomes.stop - 1) // _BAND + 1]
        by_band = [band.above(outcomes, t) for band in bands]
        tails = np.hstack(by_band) if len(bands) > 1 else by_band[0]
        for position, mass in zip(self.atom_positions[outcomes].T, self.atom_masses[outcomes].T, strict=True):
            tails += mass * (position > z[:, None])
        return np.asarray(tails)


@dataclass(frozen=True)
class TailBlock:
    """Probabilities of the contrast, as (control outcomes, treatment outcomes), with their estimated error."""

    probabilities: Array
    error: float


class PairTable:
    """The tails of the contrast after each pair of outcomes, as a matrix product of the two arms' tables."""

    def __init__(
        self, treatment: ArmPosterior, control: ArmPosterior, comparison: Comparison, tolerance: float
    ) -> None:
        self.treatment = ArmTable(treatment, tolerance)
        self.control = ArmTable(control, tolerance)
        self.comparison = comparison

    def _nodes(self, shift: float) -> tuple[Array, Array]:
        """Points and weights on the control's panels, cut wherever the treatment's edges and atoms fall if shifted."""
        control, treatment = self.control, self.treatment
        marks = [treatment.to_z(treatment.edges), np.unique(treatment.atom_positions)]
        if shift and self.comparison.common != self.comparison.working:
            # Where the shift leaves the range, the treatment's tail has a singular corner to be closed in on.
            marks += [-_TOWARDS_AN_END, _TOWARDS_AN_END]
        cuts = control.to_t(self.comparison.shifted(np.concatenate(marks), np.float64(-shift)))
        cuts = cuts[(cuts > control.edges[0]) & (cuts < control.edges[-1])]
        z, slope = control.nodes(np.union1d(control.edges, cuts))
        return z.ravel(), (slope * WEIGHTS).ravel()

    def _treatment_tails(self, outcomes: slice, controls: Array, shift: float) -> Array:
        """The probability that the treatment lies more than `shift` above each control value: (points, outcomes)."""
        return self.treatment.above(outcomes, self.comparison.shifted(controls, np.float64(shift)))

    def blocks(self, shift: float, treatment: slice = slice(None), control: slice = slice(None)) -> Iterator[TailBlock]:
        """P(contrast > shift) for these outcomes of each arm, for one block of control outcomes after another."""
        z, weights = self._nodes(shift)
        outcomes = np.arange(self.control.size)[control]
        for start in range(0, len(outcomes), _BAND // 2):
            yield from self._blocks(shift, treatment, outcomes[start : start + _BAND // 2], z, weights)

    def _blocks(self, shift: float, treatment: slice, outcomes: Array, z: Array, weights: Array) -> Iterator[TailBlock]:
        """For some neighbouring control outcomes, so that the treatment's tails are held only where those have mass."""
        control = self.control
        probes = np.unique(np.concatenate([outcomes[::4], outcomes[-1:], outcomes[_BLOCK - 1 :: _BLOCK]]))
        has_mass = control.densities(probes, z) * weights > _NEGLIGIBLE
        used = has_mass.any(0)
        z, weights, has_mass = z[used], weights[used], has_mass[:, used]
        tails = self._treatment_tails(treatment, z, shift)
        for block in np.split(outcomes, range(_BLOCK, len(outcomes), _BLOCK)):
            near = np.flatnonzero(has_mass[(probes >= block[0]) & (probes <= block[-1])].any(0))
            nodes = slice(near[0], near[-1] + 1) if len(near) else slice(0)
            masses = control.densities(block, z[nodes]) * weights[nodes]
            probabilities = masses @ tails[nodes]
            for position, mass in zip(control.atom_positions[block].T, control.atom_masses[block].T, strict=True):
                probabilities += mass[:, None] * self._treatment_tails(treatment, position, shift)
            control_error = _distance_from_one(masses.sum(1) + control.atom_masses[block].sum(1))
            yield TailBlock(probabilities, max(control_error, self.treatment.error))
