"""Arms whose data are events and an exposure. Many trials have as many events, and differ only in the exposure."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from borrowspec.design.simulated.nodes import NodeMasses, arm_masses
from borrowspec.design.simulated.tables import CONTROL_INDEX, ArmTables, ContrastTable, PosteriorTable, Trials
from borrowspec.expressions.arrays import Array, Values
from borrowspec.inference.arms import ArmModel
from borrowspec.likelihoods.groups import Group

_STEP = 0.15
"""Of the log of the exposure, in standard errors of the log of the hazard."""
_POINTS = 8
_STENCIL = np.arange(_POINTS + 1) - 3
"""The last point serves only for the error."""
_TO_WEIGHTS = np.linalg.inv(np.vander(_STENCIL[:-1]))
_OF_DIFFERENCE = 0.002
"""Twice the factor in the error of a polynomial through eight even points, between the middle two."""
_LEAST_GAIN = 3
_TRIALS_AT_ONCE = 2000


class ExposureLattice:
    """For each number of events, even steps of the log exposure. A trial lies among eight of these cells."""

    def __init__(self, group: Group, data: Values) -> None:
        events = np.asarray(data[group.outcome])
        places = np.log(data[group.size]) * np.sqrt(events + 1) / _STEP
        steps = np.floor(places)
        lowest, span = steps.min() + _STENCIL[0], np.ptp(steps) + len(_STENCIL)
        keys = events * span + steps - lowest
        cells = np.unique(np.unique(keys)[:, None] + _STENCIL)
        self.size = len(cells)
        of_cells, steps_of_cells = np.divmod(cells, span)
        exposures = np.exp((steps_of_cells + lowest) * _STEP / np.sqrt(of_cells + 1))
        self.data = {**data, group.outcome: of_cells, group.size: exposures}
        """Those of the cells."""
        self.first = np.searchsorted(cells, keys + _STENCIL[0])
        self.weights = np.vander(places - steps, _POINTS) @ _TO_WEIGHTS
        """As (trials, points): those of each trial's `first` cell and of the next ones."""

    def around(self, values: Array) -> Array:
        """From (cells, ...) to (trials, ..., points)."""
        return np.asarray(sliding_window_view(values, _POINTS, 0)[self.first])

    def error(self, cells: NodeMasses) -> Array:
        """Of any probability of each trial."""
        differences = np.abs(np.diff(cells.masses, _POINTS, 0)).sum(1)
        inherited = np.einsum("ij,ij->i", np.abs(self.weights), self.around(cells.error))
        return np.asarray(_OF_DIFFERENCE * differences[self.first] + inherited)


class _InterpolatedContrast(ContrastTable):
    """The arms' masses are those of their cells."""

    def __init__(self, cells: ContrastTable, lattices: Sequence[ExposureLattice]) -> None:
        super().__init__(cells.treatment, cells.control, cells.comparison)
        self._lattices = lattices

    @cached_property
    def error(self) -> Array:  # type: ignore[override]
        return np.asarray(self._lattices[0].error(self.treatment) + self._lattices[1].error(self.control))

    def _of_trials(self, arm: int, values: Array) -> Array:
        lattice = self._lattices[arm]
        return np.asarray(np.einsum("ij,ikj->ik", lattice.weights, lattice.around(values)))

    def _applied(self, form: Array, trials: Trials) -> Array:
        rows, columns = (lattice.first[trials] for lattice in self._lattices)
        of_rows, of_columns = (lattice.weights[trials] for lattice in self._lattices)
        answers = np.empty(len(rows))
        # Trials with much the same treatment data need few of the pairs of cells.
        for part in np.array_split(np.argsort(rows), len(rows) // _TRIALS_AT_ONCE + 1) if len(rows) else ():
            row, column = rows[part], columns[part]
            treatment = self.treatment.masses[row.min() : row.max() + _POINTS]
            pairs = treatment @ form @ self.control.masses[column.min() : column.max() + _POINTS].T
            around = sliding_window_view(pairs, (_POINTS, _POINTS))[row - row.min(), column - column.min()]
            answers[part] = np.einsum("ij,ij->i", np.einsum("ijk,ik->ij", around, of_columns[part]), of_rows[part])
        return answers


def has_lattices(arms: Sequence[ArmModel]) -> bool:
    """Whether they are compared, and each has a prior of its own that is free of the data."""
    return len(arms) > 1 and not any(arm.reduced.shared or arm.reduced.depends_on_data for arm in arms)


class ExposureTables(ArmTables):
    """Only the cells are tabulated, wherever that is possible."""

    @cached_property
    def _lattices(self) -> list[ExposureLattice]:
        """One for each arm; none if they do not serve, or would save little."""
        arms = [(arm.sampling.groups[0], data) for arm, data in zip(self.arms, self.data, strict=True)]
        if not (has_lattices(self.arms) and all(np.all(data[group.size] > 0) for group, data in arms)):
            return []
        lattices = [ExposureLattice(group, data) for group, data in arms]
        return lattices if all(_LEAST_GAIN * lattice.size < self.count for lattice in lattices) else []

    def masses(self, arm: int) -> NodeMasses | None:
        if not self._lattices:
            return super().masses(arm)
        return arm_masses(self.arms[arm], self._lattices[arm].data, self._lattices[arm].size)

    def table(self, arm: int) -> PosteriorTable | None:
        table = super().table(arm)
        if not (self._lattices and isinstance(table, ContrastTable)):
            return table
        return _InterpolatedContrast(table, [self._lattices[arm], self._lattices[CONTROL_INDEX]])
