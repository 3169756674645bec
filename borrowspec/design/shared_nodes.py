"""Every pair of outcomes at once: one arm's tails times the other's densities, on nodes that all outcomes share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from borrowspec.expressions.arrays import Array
from borrowspec.inference.arms import ArmPosterior
from borrowspec.inference.densities.contrasts import Comparison
from borrowspec.quadrature.adaptive import NODES, ORDER, WEIGHTS, NodeHints, integrate
from borrowspec.quadrature.cumulative import TO_INTEGRAL
from borrowspec.quadrature.logs import Logs

_BLOCK, _BAND = 128, 1024
"""How many outcomes go into one matrix product, and how many share one stretch of the panels."""
_NIL = 1e-13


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
        """As (points, outcomes), for those of the outcomes that it has."""
        columns = slice(max(outcomes.start - self.start, 0), max(outcomes.stop - self.start, 0))
        t = np.clip(t, self.edges[0], self.edges[-1])
        panel = np.clip(np.searchsorted(self.edges, t) - 1, 0, len(self.series) - 1)
        basis = chebyshev.chebvander(2 * (t - self.edges[panel]) / np.diff(self.edges)[panel] - 1, ORDER)
        tails = self.beyond[:, columns][panel]
        for p in np.unique(panel):
            tails[panel == p] -= basis[panel == p] @ self.series[p, :, columns]
        return np.asarray(tails)


def _distance_from_one(totals: Array) -> float:
    """The largest; infinite if one of them is no number."""
    return float(np.nan_to_num(np.abs(totals - 1).max(), nan=np.inf))


class ArmTable:
    """One arm's posteriors after each of its outcomes, on one set of panels."""

    def __init__(self, posterior: ArmPosterior, tolerance: float) -> None:
        self.posterior, self.size = posterior, posterior.size
        self.positions, self.masses = (
            np.broadcast_to(part, (self.size, part.shape[1])) for part in posterior.density.atoms
        )
        # Outcomes half a standard error apart stand for those between them; the sum of every row is checked later.
        count = int(3 * np.sqrt(self.size)) + 2
        self.sample = np.unique(np.round((self.size - 1) * np.sin(np.linspace(0, np.pi / 2, count)) ** 2).astype(int))
        hints = posterior.density.hints.sized(self.size)[self.sample]
        low, self.centre, high = np.quantile(hints.centre, [0.1, 0.5, 0.9])
        self.width = max((high - low) / 2, float(np.median(hints.width)))
        seen = NodeHints.one(self.centre, self.width, 1)
        if posterior.prior.size == 1:
            seen += posterior.prior.density.hints

        def densities(_: Array, z: Array) -> Logs:
            return Logs(posterior.log_density(self.sample[None, :, None], z[:, None]))

        panels = integrate(densities, seen, tolerance=tolerance, interpolating=True, columns=len(self.sample)).panels
        self.edges = np.append(panels["a"], panels["b"][-1])

    def to_z(self, t: Array) -> Array:
        return np.asarray(self.centre + self.width * np.sinh(t))

    def to_t(self, z: Array) -> Array:
        return np.asarray(np.arcsinh((z - self.centre) / self.width))

    def nodes(self, edges: Array) -> tuple[Array, Array]:
        """Points (panels, nodes), and the slope of the map from each panel's own [-1, 1]."""
        half = np.diff(edges)[:, None] / 2
        t = edges[:-1, None] + half * (1 + NODES)
        return self.to_z(t), half * self.width * np.cosh(t)

    def densities(self, rows: Array, z: Array) -> Array:
        return np.exp(self.posterior.log_density(rows[:, None], z[None]))

    def _edges_with_mass(self, rows: Array) -> Array:
        """From every 16th of the outcomes. Any mass that is left out shows in `error`."""
        z, slope = self.nodes(self.edges)
        masses = self.densities(np.append(rows[::16], rows[-1]), z.ravel()).max(0).reshape(z.shape) * slope
        used = np.flatnonzero(masses.max(1) > _NIL / 1000)
        return self.edges[used[0] : used[-1] + 2] if len(used) else self.edges

    def _band(self, start: int) -> _Band:
        rows = np.arange(start, min(start + _BAND, self.size))
        edges = self._edges_with_mass(rows) if self.size > _BAND else self.edges
        z, slope = self.nodes(edges)
        series = (TO_INTEGRAL.T * slope[:, None]) @ np.exp(self.posterior.log_density(rows[None, None], z[..., None]))
        return _Band(start, edges, series, np.vstack([np.cumsum(series.sum(1)[::-1], 0)[::-1], np.zeros(len(rows))]))

    @cached_property
    def _bands(self) -> list[_Band]:
        return [self._band(start) for start in range(0, self.size, _BAND)]

    @property
    def error(self) -> float:
        totals = np.concatenate([band.beyond[0] for band in self._bands]) + self.masses.sum(1)
        return _distance_from_one(totals)

    def above(self, rows: slice, z: Array) -> Array:
        """P(Z > z), as (points, rows)."""
        rows, t = slice(*rows.indices(self.size)), self.to_t(z)
        bands = self._bands[rows.start // _BAND : (rows.stop - 1) // _BAND + 1]
        tails = np.hstack([band.above(rows, t) for band in bands]) if bands[1:] else bands[0].above(rows, t)
        for position, mass in zip(self.positions[rows].T, self.masses[rows].T, strict=True):
            tails += mass * (position > z[:, None])
        return np.asarray(tails)


class PairTable:
    def __init__(
        self, treatment: ArmPosterior, control: ArmPosterior, comparison: Comparison, tolerance: float
    ) -> None:
        self.treatment, self.control = ArmTable(treatment, tolerance), ArmTable(control, tolerance)
        self.comparison, self.error = comparison, self.treatment.error

    def _nodes(self, shift: float) -> tuple[Array, Array]:
        """The control's panels, cut wherever the treatment's edges and atoms fall once shifted."""
        control, treatment = self.control, self.treatment
        marks = [treatment.to_z(treatment.edges), np.unique(treatment.positions)]
        if shift and self.comparison.common != self.comparison.working:
            # Where the shift leaves the range, the treatment's tail has a singular corner to be closed in on.
            marks += [side * np.append(np.arange(3, 25, 2.0), np.inf) for side in (-1, 1)]
        t = control.to_t(self.comparison.shifted(np.concatenate(marks), np.float64(-shift)))
        z, slope = control.nodes(np.union1d(control.edges, t[(t > control.edges[0]) & (t < control.edges[-1])]))
        return z.ravel(), (slope * WEIGHTS).ravel()

    def blocks(self, shift: float, treatment: slice = slice(None), control: slice = slice(None)) -> Iterator[Array]:
        """P(contrast > shift), as (some control outcomes, treatment outcomes), for one block of those after another."""
        nodes, rows = self._nodes(shift), np.arange(self.control.size)[control]
        for start in range(0, len(rows), _BAND // 2):
            yield from self._blocks(shift, treatment, rows[start : start + _BAND // 2], *nodes)

    def _blocks(self, shift: float, treatment: slice, rows: Array, z: Array, weights: Array) -> Iterator[Array]:
        """For some control outcomes, so that the treatment's tails are held only where those have mass."""
        coarse = np.unique(np.concatenate([rows[::4], rows[-1:], rows[_BLOCK - 1 :: _BLOCK]]))
        alive = self.control.densities(coarse, z) * weights > _NIL
        used = alive.any(0)
        z, weights, alive = z[used], weights[used], alive[:, used]
        tails = self.treatment.above(treatment, self.comparison.shifted(z, np.float64(shift)))
        for block in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
            near = np.flatnonzero(alive[(coarse >= block[0]) & (coarse <= block[-1])].any(0))
            own = slice(near[0], near[-1] + 1) if len(near) else slice(0)
            masses = self.control.densities(block, z[own]) * weights[own]
            self.error = max(self.error, _distance_from_one(masses.sum(1) + self.control.masses[block].sum(1)))
            result = masses @ tails[own]
            for position, mass in zip(self.control.positions[block].T, self.control.masses[block].T, strict=True):
                result += mass[:, None] * self.treatment.above(
                    treatment, self.comparison.shifted(position, np.float64(shift))
                )
            yield result

    def above(self, shift: float, treatment: slice, control: slice) -> Array:
        """The same, as (treatment outcomes, control outcomes)."""
        return np.vstack(list(self.blocks(shift, treatment, control))).T
