"""Two arms' pairs of counts all at once: one arm's tails times the other's densities, on nodes that all share.

Points z are on the arms' working scale. Panels are laid out in t, where z = centre + width * sinh(t).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.polynomial import legendre

from borrowspec.expressions.arrays import Array
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.densities.contrasts import Comparison
from borrowspec.quadrature.adaptive import integrate
from borrowspec.quadrature.cumulative import TO_INTEGRAL, chebyshev_terms
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.panels import NODES, ORDER, WEIGHTS

BLOCK = 128
"""How many neighbouring outcomes of an arm are tabulated together, on the panels in which they have mass."""
_NEGLIGIBLE = 1e-4
"""As a share of the tolerance: the density on a panel, per unit of its own [-1, 1], below which it is left out."""
_POINTS_AT_ONCE = 100_000
_PROBES = np.linspace(-1, 1, 4)
_GAUSS_NODES, _GAUSS_WEIGHTS = legendre.leggauss(15)
"""Integrating over a panel takes fewer nodes than interpolating on it."""
_TERMS = ORDER + 1
_TOWARDS_AN_END = np.append(np.arange(3, 25, 2.0), np.inf)
"""Values of z that close in on an end of the parameter's range."""


def _distance_from_one(totals: Array) -> float:
    """The largest; infinite if one of them is no number."""
    distance = float(np.abs(totals - 1).max())
    return np.inf if np.isnan(distance) else distance


@dataclass(frozen=True)
class _Band:
    """The upper tails of a block of outcomes. Below its panels each has its `total`, and above them nothing."""

    panels: slice
    series: Array
    """On each panel a Chebyshev series, as (panels, terms, outcomes)."""
    total: Array
    error: float
    """The most by which the tabulated mass of a posterior differs from 1."""


class ArmTable:
    """One arm's posteriors after each of its outcomes, on one set of panels."""

    def __init__(self, posterior: ArmPosterior, tolerance: float) -> None:
        self.posterior = posterior
        self.size = posterior.size
        positions, masses = posterior.density.atoms
        self.atom_positions = np.broadcast_to(positions, (self.size, positions.shape[1]))
        self.atom_masses = np.broadcast_to(masses, (self.size, masses.shape[1]))

        self._typical = self._typical_outcomes()
        hints = posterior.density.hints.sized(self.size)[self._typical]
        low, self.centre, high = np.quantile(hints.centre, [0.1, 0.5, 0.9])
        self.width = max((high - low) / 2, float(np.median(hints.width)))
        # A panel is several standard errors long, so every other one of them shows whether it is short enough.
        self.edges = self._edges_for(np.append(self._typical[:-1:2], self.size - 1), 2 * tolerance)
        self._log_negligible = np.log(_NEGLIGIBLE * tolerance)
        self._bands: dict[int, _Band] = {}

    def _typical_outcomes(self) -> Array:
        """Outcomes about a standard error apart, which stand for the rest. Every one's mass is checked."""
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

    def nodes(self, edges: Array, places: Array = NODES) -> tuple[Array, Array]:
        """Points z (panels, nodes), and the slope of the map to them from each panel's own [-1, 1]."""
        half = np.diff(edges)[:, None] / 2
        t = edges[:-1, None] + half * (1 + places)
        return self.to_z(t), half * self.width * np.cosh(t)

    def densities(self, outcomes: Array, z: Array) -> Array:
        """As (outcomes, points)."""
        return np.exp(self.posterior.log_density(outcomes[:, None], z[None]))

    @cached_property
    def _has_mass(self) -> Array:
        """As (typical outcomes, panels)."""
        # A panel that resolves a peak is not so long that the peak could hide between these.
        z, slope = self.nodes(self.edges, _PROBES)
        chunks = np.array_split(self._typical, 1 + len(self._typical) * z.size // _POINTS_AT_ONCE)
        logs = (self.posterior.log_density(outcomes[:, None, None], z[None]) + np.log(slope) for outcomes in chunks)
        return np.vstack([chunk.max(2) > self._log_negligible for chunk in logs])

    def panels_of(self, outcomes: Array) -> slice:
        """The panels in which some neighbouring outcomes have mass, judged by the typical ones around them."""
        first, last = np.searchsorted(self._typical, outcomes[[0, -1]])
        if len(outcomes) < self.size:
            used = np.flatnonzero(self._has_mass[max(first - 1, 0) : last + 1].any(0))
            if len(used):
                return slice(used[0], used[-1] + 1)
        return slice(0, len(self.edges) - 1)

    def edges_of(self, panels: slice) -> Array:
        return self.edges[panels.start : panels.stop + 1]

    def band(self, start: int) -> _Band:
        """Of the block that starts at this outcome."""
        if start not in self._bands:
            outcomes = np.arange(start, min(start + BLOCK, self.size))
            panels = self.panels_of(outcomes)
            z, slope = self.nodes(self.edges_of(panels))
            densities = np.exp(self.posterior.log_density(outcomes[None, None], z[..., None]))
            series = (-TO_INTEGRAL.T * slope[:, None]) @ densities
            beyond = np.cumsum(((slope * WEIGHTS)[:, None] @ densities)[::-1, 0], 0)[::-1]
            series[:, 0] += beyond
            error = _distance_from_one(beyond[0] + self.atom_masses[outcomes].sum(1))
            self._bands[start] = _Band(panels, series, beyond[0], error)
        return self._bands[start]

    def basis(self, z: Array) -> tuple[Array, Array]:
        """The panel that holds each point, or else the nearest; and its Chebyshev polynomials (points, terms) there."""
        t = np.clip(self.to_t(z), self.edges[0], self.edges[-1])
        panels = np.clip(np.searchsorted(self.edges, t) - 1, 0, len(self.edges) - 2)
        return panels, chebyshev_terms(2 * (t - self.edges[panels]) / np.diff(self.edges)[panels] - 1)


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

    def nodes(self, shift: float, outcomes: Array) -> tuple[Array, Array]:
        """Points and weights for some control outcomes, cut where the treatment's edges and atoms fall if shifted."""
        control, treatment = self.control, self.treatment
        edges = control.edges_of(control.panels_of(outcomes))
        marks = [treatment.to_z(treatment.edges), np.unique(treatment.atom_positions)]
        if shift and self.comparison.common != self.comparison.working:
            # Where the shift leaves the range, the treatment's tail has a singular corner to be closed in on.
            marks += [-_TOWARDS_AN_END, _TOWARDS_AN_END]
        cuts = control.to_t(self.comparison.shifted(np.concatenate(marks), np.float64(-shift)))
        z, slope = control.nodes(np.union1d(edges, cuts[(cuts > edges[0]) & (cuts < edges[-1])]), _GAUSS_NODES)
        return z.ravel(), (slope * _GAUSS_WEIGHTS).ravel()

    def control_blocks(self) -> list[Array]:
        """The control's outcomes, a block at a time."""
        return np.split(np.arange(self.control.size), range(BLOCK, self.control.size, BLOCK))

    def blocks(self, shift: float) -> Iterator[TailBlock]:
        """P(contrast > shift), for one block of control outcomes after another."""
        for outcomes in self.control_blocks():
            block = ControlBlock(self, shift, outcomes)
            parts = [block.above(start) for start in range(0, self.treatment.size, BLOCK)]
            yield TailBlock(np.hstack([part.probabilities for part in parts]), max(part.error for part in parts))


class ControlBlock:
    """Some neighbouring outcomes of the control, whose values are moved by `shift` and compared with the treatment's.

    On each of its panels, the treatment's tail is a series. So a control's posterior is needed only through the
    integrals of that series' polynomials, which serve every outcome of the treatment.
    """

    def __init__(self, table: PairTable, shift: float, outcomes: Array) -> None:
        control, self.treatment = table.control, table.treatment
        z, weights = table.nodes(shift, outcomes)
        self.masses = control.densities(outcomes, z)
        self.masses *= weights
        self.points = table.comparison.shifted(z, np.float64(shift))
        self.error = _distance_from_one(self.masses.sum(1) + control.atom_masses[outcomes].sum(1))

        panels, basis = self.treatment.basis(self.points)
        atom_points = table.comparison.shifted(control.atom_positions[outcomes], np.float64(shift))
        atom_panels, atom_basis = self.treatment.basis(atom_points)
        reached = np.append(panels, atom_panels)
        self.first = int(reached.min())
        """The first of the treatment's panels that the `integrals` (outcomes, panels, terms) are over."""
        self.integrals = np.zeros((len(outcomes), reached.max() + 1 - self.first, _TERMS))
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(panels)) + 1, len(panels)]):
            self.integrals[:, panels[start] - self.first] += self.masses[:, start:stop] @ basis[start:stop]
        for atom, mass in enumerate(control.atom_masses[outcomes].T):
            places = np.arange(len(outcomes)), atom_panels[:, atom] - self.first
            self.integrals[places] += mass[:, None] * atom_basis[:, atom]

    def above(self, start: int) -> TailBlock:
        """P(contrast > shift) for the treatment's block that starts at this outcome. Only one arm may have atoms."""
        band = self.treatment.band(start)
        lead = band.panels.start - self.first
        below, within = np.split(self.integrals[:, : max(band.panels.stop - self.first, 0)], [max(lead, 0)], 1)
        series = band.series[max(-lead, 0) :][: within.shape[1]]
        probabilities = within.reshape(len(within), -1) @ series.reshape(-1, len(band.total))
        probabilities += np.outer(below[..., 0].sum(1), band.total)
        atoms = self.treatment.atom_positions, self.treatment.atom_masses
        for position, mass in zip(*(part[start : start + BLOCK].T for part in atoms), strict=True):
            probabilities += self.masses @ (mass * (position > self.points[:, None]))
        return TailBlock(probabilities, max(self.error, band.error))
