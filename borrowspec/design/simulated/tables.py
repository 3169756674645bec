"""The parameter's posteriors after many trials, near enough to decide all but the closest verdicts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from borrowspec.design.simulated.nodes import NodeMasses, arm_masses
from borrowspec.design.truths import common_scale
from borrowspec.expressions.arrays import Array, Values
from borrowspec.inference.densities.contrasts import Comparison
from borrowspec.inference.quantities import Region
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.panels import ORDER
from borrowspec.quadrature.tails import PointFunction

Trials = Array | slice
"""Some of a table's trials."""
EVERY_TRIAL = slice(None)


class PosteriorTable(ABC):
    """Points z are on the parameter's working scale. Answers have an entry for each trial."""

    error: Array
    """Of any probability. No number, or infinity, marks a trial of which the table knows nothing."""

    @abstractmethod
    def below(self, z: float, closed: bool = True, trials: Trials = EVERY_TRIAL) -> Array:
        """The probability below z. With `closed`, an atom at z counts."""

    @abstractmethod
    def mean_of(self, function: PointFunction) -> tuple[Array, Array]:
        """The mean of a function of z, and roughly the part of it that lies beyond the table's reach."""

    def probability(self, region: Region) -> Array:
        high = 1.0 if region.upper is None else self.below(region.upper, region.closed[1])
        low = 0.0 if region.lower is None else self.below(region.lower, not region.closed[0])
        return np.asarray(high - low)


class OneParameterTable(PosteriorTable):
    """Where the parameter has its own nodes."""

    def __init__(self, nodes: NodeMasses) -> None:
        self.nodes = nodes
        self.error = nodes.error

    def below(self, z: float, closed: bool = True, trials: Trials = EVERY_TRIAL) -> Array:
        return np.asarray(self.nodes.masses[trials] @ self.nodes.shares_below(np.array([z]), closed)[0])

    def mean_of(self, function: PointFunction) -> tuple[Array, Array]:
        nodes = self.nodes
        return nodes.masses @ function(nodes.points), nodes.beyond @ np.abs(function(nodes.ends))


class ContrastTable(PosteriorTable):
    """Of two independent arms, at most one of which has atoms. Each answer is a bilinear form in the arms' masses."""

    def __init__(self, treatment: NodeMasses, control: NodeMasses, comparison: Comparison) -> None:
        self.treatment, self.control, self.comparison = treatment, control, comparison
        self.error = treatment.error + control.error
        self._forms: dict[float, Array] = {}

    def _form_below(self, z: float) -> Array:
        """As (treatment's points, control's points). It is exact for the arms' polynomials on their own panels."""
        treatment, control, shift = self.treatment, self.control, np.float64(z)
        corners = self.comparison.shifted(np.append(treatment.grid.edges, treatment.atoms), -shift)
        finer = control.grid.cut_at(corners[np.isfinite(corners)])
        # Each finer panel lies within one of the control's, so that it needs only that panel's polynomials.
        of_nodes = np.zeros((len(treatment.points), len(control.grid)))
        shares = treatment.shares_below(self.comparison.shifted(finer.nodes, shift)).T * finer.weights
        for panel, (low, high) in enumerate(zip(control.grid.lows, control.grid.highs, strict=True)):
            inside = np.repeat((low < finer.middles) & (finer.middles < high), ORDER)
            polynomials = control.grid[np.array([panel])].interpolate(np.eye(ORDER), finer.nodes[inside])
            of_nodes[:, panel * ORDER : (panel + 1) * ORDER] = shares[:, inside] @ polynomials.T
        of_nodes /= control.grid.weights
        if not len(control.atoms):
            return of_nodes
        return np.hstack([of_nodes, treatment.shares_below(self.comparison.shifted(control.atoms, shift)).T])

    def _applied(self, form: Array, trials: Trials) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self.treatment.masses[trials] @ form, self.control.masses[trials]))

    def below(self, z: float, closed: bool = True, trials: Trials = EVERY_TRIAL) -> Array:
        if z not in self._forms:
            self._forms[z] = self._form_below(z)
        return self._applied(self._forms[z], trials)

    def mean_of(self, function: PointFunction) -> tuple[Array, Array]:
        treatment, control, forward = self.treatment, self.control, self.comparison.forward

        def at(treatments: Array, controls: Array) -> Array:
            return function(np.subtract.outer(forward(treatments), forward(controls)))

        left_out = treatment.beyond * (control.masses @ np.abs(at(treatment.ends, control.points)).T)
        left_out += control.beyond * (treatment.masses @ np.abs(at(treatment.points, control.ends)))
        return self._applied(at(treatment.points, control.points), EVERY_TRIAL), left_out.sum(1)


def table_of_arms(trial: Trial, data: Sequence[Values], count: int) -> PosteriorTable | None:
    """For one arm or two. None with a nuisance parameter, if two atoms could tie, or if an arm has only atoms."""
    if trial.analysis.nuisance:
        return None
    return table_of_masses(
        trial, [arm_masses(arm, of_arm, count) for arm, of_arm in zip(trial.arms, data, strict=True)]
    )


def table_of_masses(trial: Trial, of_arms: Sequence[NodeMasses | None]) -> PosteriorTable | None:
    """From the posteriors of one arm, or of two that are independent. None if one has none, or two atoms could tie."""
    arms = [nodes for nodes in of_arms if nodes]
    if len(arms) < len(of_arms):
        return None
    if len(arms) == 1:
        return OneParameterTable(arms[0])
    treatment, control = arms
    if len(treatment.atoms) and len(control.atoms):
        return None
    return ContrastTable(treatment, control, Comparison(trial.arms[0].scale, common_scale(trial)))
