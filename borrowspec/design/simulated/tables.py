"""The parameter's posteriors after many trials, near enough to decide all but the closest verdicts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial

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
CONTROL_INDEX = 1
"""In `Trial.every_arm`."""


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
        self._forms: dict[float, Array] = {}

    @cached_property
    def error(self) -> Array:  # type: ignore[override]
        return np.asarray(self.treatment.error + self.control.error)

    def _of_trials(self, arm: int, values: Array) -> Array:
        """From a value for each row of the treatment's masses, or of the control's, to one for each trial."""
        return values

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

        of_treatment, of_control = partial(self._of_trials, 0), partial(self._of_trials, CONTROL_INDEX)
        at_ends = of_control(control.masses @ np.abs(at(treatment.ends, control.points)).T)
        left_out = np.abs(of_treatment(treatment.beyond)) * at_ends
        at_ends = of_treatment(treatment.masses @ np.abs(at(treatment.points, control.ends)))
        left_out += np.abs(of_control(control.beyond)) * at_ends
        return self._applied(at(treatment.points, control.points), EVERY_TRIAL), left_out.sum(1)


class SomeTrials(PosteriorTable):
    """The part of a table that is about some of its trials."""

    def __init__(self, whole: PosteriorTable, trials: Array) -> None:
        self.whole, self.trials = whole, trials
        self.error = whole.error[trials]

    def below(self, z: float, closed: bool = True, trials: Trials = EVERY_TRIAL) -> Array:
        if isinstance(trials, slice):
            return np.asarray(self.whole.below(z, closed)[self.trials[trials]])
        return self.whole.below(z, closed, self.trials[trials])

    def mean_of(self, function: PointFunction) -> tuple[Array, Array]:
        mean, left_out = self.whole.mean_of(function)
        return mean[self.trials], left_out[self.trials]


class ArmTables:
    """The tables of one arm, of two, or of each of several against their control, which is then tabulated once.

    Arms are counted as in `Trial.every_arm`. This class is for those without a nuisance parameter.
    """

    def __init__(self, trial: Trial, data: Sequence[Values], count: int) -> None:
        self.trial, self.arms, self.data, self.count = trial, trial.every_arm, data, count

    def masses(self, arm: int) -> NodeMasses | None:
        """One arm's posteriors, with all else integrated out. None if they cannot be tabulated."""
        if self.arms[arm].reduced.shared:
            return None
        return arm_masses(self.arms[arm], self.data[arm], self.count)

    def tie_of(self, arm: int) -> tuple[int, ...]:
        """The arms that have any of this one's nuisance parameters."""
        own = set(self.arms[arm].reduced.shared)
        return tuple(index for index, other in enumerate(self.arms) if own.intersection(other.reduced.shared))

    @cached_property
    def _control(self) -> NodeMasses | None:
        return self.masses(CONTROL_INDEX)

    @property
    def comparison(self) -> Comparison:
        return Comparison(self.arms[0].scale, common_scale(self.trial))

    def shared_table(self, arm: int) -> PosteriorTable | None:
        """For an arm that has a nuisance parameter in common with the control."""
        return None

    def table(self, arm: int) -> PosteriorTable | None:
        """Of the only arm, or of this one against the control. None if one has no masses, or two atoms could tie."""
        if CONTROL_INDEX in self.tie_of(arm):
            return self.shared_table(arm)
        treatment = self.masses(arm)
        if treatment is None or len(self.arms) == 1:
            return OneParameterTable(treatment) if treatment else None
        if self._control is None or (len(treatment.atoms) and len(self._control.atoms)):
            return None
        return ContrastTable(treatment, self._control, self.comparison)
