"""The distribution of a contrast between two arms that share a nuisance parameter, and so are not independent."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.polynomial import legendre

from borrowspec.audit.direct.integration.formulas import PointFunction
from borrowspec.audit.direct.integration.panels import legendre_series, place_in_panels
from borrowspec.audit.direct.integration.spans import LINE, Array, Points
from borrowspec.audit.direct.integration.tables import Part, TabulatedDensity, moments_of, with_tails
from borrowspec.audit.direct.model.contrasts import NEGLIGIBLE_PAIR, TabulatedContrast, control_nodes, shifted
from borrowspec.audit.direct.model.nuisance.posteriors import MixedPosterior

_SLIGHT_TAILS = 1e-4
"""Beyond the tables the arms are taken as independent, which will do while that adds at most this share."""


def reweighed(part: Part, masses: Array) -> Part:
    """The part with other masses at its nodes."""
    return TabulatedDensity(part.span, part.edges, np.log(masses)) if isinstance(part, TabulatedDensity) else part


@dataclass(frozen=True, eq=False)
class _Pair:
    """A part of each arm, with the joint masses of their nodes: a row for each of the treatment's."""

    treatment: Part
    control: Part
    masses: Array

    @cached_property
    def weight(self) -> float:
        return float(self.masses.sum())

    @cached_property
    def margins(self) -> tuple[Part, Part]:
        return reweighed(self.treatment, self.masses.sum(1)), reweighed(self.control, self.masses.sum(0))

    @cached_property
    def series(self) -> Array:
        """Of two tables: the treatment's distribution function times the control's density, as Legendre series.

        Its axes are the treatment's panels and terms, and then the control's.
        """
        first, second = self.treatment, self.control
        assert isinstance(first, TabulatedDensity) and isinstance(second, TabulatedDensity)
        densities = self.masses / np.outer(first.weights, second.weights)
        along_control = legendre_series(densities.reshape(-1, second.order)).reshape(-1, first.order, len(second.u))
        both = np.einsum("pnj,nt->ptj", along_control, legendre_series(np.eye(first.order)), optimize=True)
        integrals = legendre.legint(both, lbnd=-1, axis=1) * np.diff(first.edges)[:, None, None] / 2
        # Every Legendre polynomial is 1 at the end of a panel.
        whole_panels = integrals.sum(1)
        integrals[:, 0] += np.cumsum(whole_panels, 0) - whole_panels
        return integrals.reshape(*integrals.shape[:2], -1, second.order)


class DependentContrast(TabulatedContrast):
    """The joint masses of the arms' nodes are a sum of products, with one for each node of the nuisance parameters."""

    def __init__(self, treatment: MixedPosterior, control: MixedPosterior, kind: str) -> None:
        super().__init__(treatment.whole, control.whole, kind)
        self._arms = treatment, control

    @cached_property
    def _pairs(self) -> list[_Pair]:
        joint = self._arms[0].joint
        shares = np.exp(joint.log_masses[joint.kept] - joint.log_predictive)
        by_arm = [list(arm.conditionals(joint.kept)) for arm in self._arms]
        masses = [(first, second, (shares * rows).T @ columns) for (first, rows), (second, columns) in product(*by_arm)]
        total = sum(pair.sum() for _, _, pair in masses)
        return [_Pair(first, second, pair / total) for first, second, pair in masses if pair.any()]

    def _below_in(self, pair: _Pair, shift: float, closed: bool) -> float:
        """The probability that the arms come from this pair of parts, and differ by less than `shift`."""
        treatment, control = pair.treatment, pair.control
        if not (isinstance(treatment, TabulatedDensity) and isinstance(control, TabulatedDensity)):
            return pair.weight * self._below(*pair.margins, shift, closed)
        breaks = control.span.coordinate(shifted(self.scale, treatment.breaks, -shift))
        u, weights = control_nodes(control, breaks)
        limits = treatment.span.coordinate(shifted(self.scale, control.span.at(u), shift))
        (rows, across), (columns, along) = place_in_panels(treatment.edges, limits), place_in_panels(control.edges, u)
        # The nodes come in runs that share a panel of each arm.
        run = control.order
        series = pair.series[rows[run // 2 :: run], :, columns[run // 2 :: run]]
        first = legendre.legvander(across.reshape(-1, run), treatment.order)
        second = legendre.legvander(along.reshape(-1, run), control.order - 1)
        return float(weights @ (first @ series * second).sum(-1).ravel())

    def _below_shift(self, shift: float, closed: bool) -> float:
        return sum(self._below_in(pair, shift, closed) for pair in self._pairs if pair.weight > NEGLIGIBLE_PAIR)

    def _differences(self, least: float) -> tuple[Array, Array]:
        """On the scale, with their masses."""
        differences, masses = [], []
        for pair in self._pairs:
            is_kept = pair.masses > least
            first, second = (self.scale.coordinate(part.points) for part in (pair.treatment, pair.control))
            differences.append(np.subtract.outer(first, second)[is_kept])
            masses.append(pair.masses[is_kept])
        return np.concatenate(differences), np.concatenate(masses)

    def nodes(self, least: float = 0.0) -> tuple[Array, Array]:
        differences, masses = self._differences(least)
        return self.span.at(differences).x, masses

    def moments_of(self, function: PointFunction, log_size: PointFunction) -> tuple[float, float]:
        x, masses = self.nodes()
        inside = moments_of(function(Points(x)), masses)
        mean, variance = with_tails(inside, function, log_size, self._tails(log_size))
        # A moment that rests on the tails is not known. It is judged only if it exists.
        if abs(variance - inside[1]) > _SLIGHT_TAILS * inside[1]:
            variance = np.nan
        if abs(mean - inside[0]) > _SLIGHT_TAILS * abs(inside[0]) + 1e-12 * np.sqrt(inside[1]):
            mean = np.nan
        return mean, variance

    def moments_on_scale(self) -> tuple[float, float]:
        return moments_of(*self._differences(0.0))

    @cached_property
    def moments(self) -> tuple[float, float]:
        if self.span == LINE:
            return self.moments_on_scale()
        return self.moments_of(lambda points: points.x, lambda points: points.log)
