"""A meta-regression of rows that are not normal, by a product rule over the unknowns.

Given the unknowns, the strata are independent, so each stratum's sd is summed out by itself, and their costs add.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from borrowspec.expressions.arrays import Array, log_total
from borrowspec.inference.meta_analysis.regression.convolution import convolved
from borrowspec.inference.meta_analysis.regression.fit import Effort, Fit, TooManyNodesError, quantiles_of
from borrowspec.inference.meta_analysis.regression.grid import Grid
from borrowspec.inference.meta_analysis.regression.model import MetaRegression, some_of
from borrowspec.inference.meta_analysis.regression.normal import NormalFit, NormalRows
from borrowspec.inference.meta_analysis.regression.projection import Projection, projected, summed_across
from borrowspec.inference.meta_analysis.regression.sds import SdNodes
from borrowspec.inference.meta_analysis.regression.several_rows import SeveralRows
from borrowspec.inference.meta_analysis.regression.shrinkage import shrunken_rows
from borrowspec.inference.meta_analysis.regression.single_rows import SingleRows
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.trapezoid import Aim, Steps, spacing_error, sum_error

_MOST_CELLS = 5_000_000
"""The nodes of the unknowns, times those of all the sds."""
_MOST_INTEGRALS = 300_000
_FIRST_CELL, _SHORTEST_CELL = 0.5, 0.05
_ROUGH = 1e-5
"""The accuracy of a fit that only shows where the mass lies, or that leaves out a study."""


class StudyLikelihoods:
    """The likelihood of each study at the nodes. It keeps the latest tables of the studies that have one row."""

    def __init__(self, model: MetaRegression) -> None:
        self.model = model
        self._tables = lru_cache(len(model.sd_priors))(self._new_tables)
        self._singles: list[list[int]] = [[] for _ in model.sd_priors]
        self._place = {}
        for study, rows in enumerate(model.studies):
            if len(rows) == 1:
                singles = self._singles[model.strata[rows[0]]]
                self._place[study] = len(singles)
                singles.append(rows[0])

    def _new_tables(self, stratum: int, nodes: SdNodes, cell: float) -> SingleRows:
        return SingleRows(
            some_of(self.model.rows, np.array(self._singles[stratum])), nodes.taus, cell, cell < _FIRST_CELL
        )

    def log_of(self, study: int, grid: Grid, nodes: SdNodes, cell: float) -> Logs:
        """As (nodes of the unknowns, nodes of its stratum's sd)."""
        model, rows = self.model, self.model.studies[study]
        means = model.design[rows] @ grid.points
        if len(rows) > 1:
            return SeveralRows(model.rows, rows, means, nodes.taus).logs(model.accuracy / 30, cell < _FIRST_CELL)
        return self._tables(int(model.strata[rows[0]]), nodes, cell).log_of(self._place[study], means[0])


@dataclass(frozen=True)
class Layout:
    """All that decides the nodes."""

    grid: Grid
    sds: tuple[SdNodes, ...]
    cell: float
    """Of the tables of single rows. Once it has been halved, even the tiniest likelihoods are integrated."""


class ExactFit(Fit):
    """Its arrays run over the flat nodes of the grid, and some then over those of a stratum's sd."""

    def __init__(
        self, studies: StudyLikelihoods, layout: Layout, kept: tuple[int, ...], tables: list[Logs] | None = None
    ) -> None:
        """`kept` are the studies that count. `tables` are each stratum's likelihood, if they are at hand."""
        self.studies, self.model, self.layout, self.kept = studies, studies.model, layout, kept
        self.grid, self.sds = layout.grid, layout.sds
        if self.grid.size * sum(map(len, self.sds)) > _MOST_CELLS:
            raise TooManyNodesError
        self.tables = tables or [self._table(stratum) for stratum in range(len(self.sds))]
        residuals = self.model.prior_rows[:, :-1] @ self.grid.points - self.model.prior_rows[:, -1:]
        logs = self.grid.log_weights - (residuals**2).sum(0) / 2
        logs += self.model.tilt * self.model.current_direction @ self.grid.points
        self.shares, self._log_sums = [], []
        """For each stratum, the probability of each node of its sd, given the unknowns."""
        for table, nodes in zip(self.tables, self.sds, strict=True):
            shares = table.value + nodes.log_weights
            top = shares.max(1, keepdims=True)
            shares -= top
            np.exp(np.maximum(shares, -600, out=shares), out=shares)
            sums = shares.sum(1, keepdims=True)
            self.shares.append(np.divide(shares, sums, out=shares))
            self._log_sums.append((top + np.log(sums))[:, 0])
        logs = logs + sum(self._log_sums)
        self.log_total = float(log_total(logs))
        self.logs = logs - self.log_total
        self.masses = np.exp(np.maximum(self.logs, -100))
        self._inherited = [
            np.einsum("ij,ij->i", shares, table.error) for shares, table in zip(self.shares, self.tables, strict=True)
        ]

    @classmethod
    def near(cls, model: MetaRegression, effort: Effort) -> "ExactFit":
        """The settled fit. The guide places a coarse grid, which is moved until it lies on the exact posterior."""
        guide: NormalFit = NormalRows(model).survey().settled(effort)
        studies, everything = StudyLikelihoods(model), tuple(range(len(model.studies)))
        grid = Grid.around(*guide.core, model.current_direction)
        for _ in range(12):
            fit = cls(studies, Layout(grid, guide.sds, _FIRST_CELL), everything)
            grid, has_moved = grid.recentred(fit.logs, model.current_direction)
            if not has_moved:
                break
        return fit.settled(effort)

    def _of_study(self, study: int) -> Logs:
        nodes = self.sds[self.model.stratum_of_study[study]]
        return self.studies.log_of(study, self.grid, nodes, self.layout.cell)

    def _table(self, stratum: int) -> Logs:
        value, error = np.zeros((2, self.grid.size, len(self.sds[stratum])))
        for study in self.kept:
            if self.model.stratum_of_study[study] == stratum:
                logs = self._of_study(study)
                value += np.fmax(logs.value, -1e15)
                error += np.fmin(logs.error, 1)
        return Logs(value, error)

    def model_without(self, name: str) -> MetaRegression:
        """For `without`, whose unknowns stay those of the whole model."""
        return replace(self.model.without(name), inherited_standard=self.model.standard, accuracy=_ROUGH)

    def without(self, name: str) -> "ExactFit":
        """With one study divided out, at a cost that is free of their number unless the nodes must change."""
        study = int(self.model.study_of_row[self.model.names.index(name)])
        stratum, own = self.model.stratum_of_study[study], self._of_study(study).value
        tables = list(self.tables)
        # A likelihood that was all but zero has left no digits of the others'.
        tables[stratum] = Logs(np.where(own > -1e8, tables[stratum].value - own, -1e15), tables[stratum].error)
        kept = tuple(other for other in self.kept if other != study)
        return ExactFit(self.studies, self.layout, kept, tables).settled(Effort(_ROUGH))

    def _spacing_errors(self) -> Array:
        """Along each axis of the grid. A small sd makes a narrow peak, which is judged by itself."""
        errors = []
        for shares in self.shares:
            masses = (shares * self.masses[:, None]).reshape(*self.grid.shape, -1)
            errors.append([spacing_error(masses, axis).sum() for axis in range(len(self.grid.shape))])
        return np.asarray(np.max(errors, 0))

    def _improved_grid(self, aim: Aim) -> Grid:
        logs = self.logs.reshape(self.grid.shape)
        # The first axis is interpolated as well as summed, and counts can bend it within a unit of the working scale.
        slope = self.grid.affine(self.model.current_direction)[1][0]
        aims = [replace(aim, widest=float(np.clip(1.3 / slope, 0.15, 0.85)) * aim.widest), *[aim] * (logs.ndim - 1)]
        steps = (
            steps.improved(log_total(np.moveaxis(logs, axis, 0).reshape(len(steps), -1)), error, aims[axis])
            for axis, (steps, error) in enumerate(zip(self.grid.steps, self._spacing_errors(), strict=True))
        )
        return replace(self.grid, steps=tuple(steps))

    def improved(self, effort: Effort) -> "ExactFit":
        grid = self._improved_grid(effort.of_unknowns)
        # The sds can be judged only on a grid that resolves the unknowns, and their tables are costly to make again.
        layout = Layout(grid, self.improved_sds(effort) if self.grid.is_fine else self.sds, self.layout.cell)
        is_inexact = self.masses @ sum(self._inherited) > effort.accuracy / 10
        # A study of several rows then takes an integral of its own at every cell where its likelihood is tiny.
        integrals = sum(len(rows) > 1 for rows in self.model.studies) * grid.size * max(map(len, layout.sds))
        is_deep = effort.level > 2 and layout.cell == _FIRST_CELL and integrals < _MOST_INTEGRALS
        if is_deep or (layout == self.layout and is_inexact and layout.cell > _SHORTEST_CELL):
            layout = replace(layout, cell=layout.cell / 2)
        return self if layout == self.layout else ExactFit(self.studies, layout, self.kept)

    def with_sds(self, sds: tuple[SdNodes, ...]) -> "ExactFit":
        return ExactFit(self.studies, replace(self.layout, sds=sds), self.kept)

    @cached_property
    def sharper(self) -> "ExactFit":
        """With shorter steps over the same range, for which the tables are at hand."""
        steps = tuple(replace(each, step=each.spacing / 1.35) for each in self.grid.steps)
        return ExactFit(self.studies, replace(self.layout, grid=replace(self.grid, steps=steps)), self.kept)

    def _joint(self, stratum: int) -> Array:
        """The log probability of each node together with each of the stratum's sd."""
        return np.asarray(
            self.tables[stratum].value + self.sds[stratum].log_weights + (self.logs - self._log_sums[stratum])[:, None]
        )

    @cached_property
    def _sd_logs(self) -> list[Array]:
        return [log_total(self._joint(stratum).T) for stratum in range(len(self.sds))]

    def sd_logs(self, stratum: int) -> Array:
        return self._sd_logs[stratum]

    def along(self, direction: Array) -> tuple[Array, float]:
        return direction @ self.grid.points, 0.0

    def mean(self, values: Array) -> float:
        return float(self.masses @ values)

    def log_mean(self, logs: Any, stratum: int = 0, sd_logs: Any = 0.0) -> Logs:
        shift = np.max(sd_logs)
        shares, factors = self.shares[stratum], np.exp(sd_logs - shift) * np.ones(len(self.sds[stratum]))
        logs = self.logs + logs
        before = np.exp(logs - logs.max())
        masses = before * (shares @ factors)
        error = masses @ sum(self._inherited)
        error += sum(sum_error(masses.reshape(self.grid.shape), axis).sum() for axis in range(len(self.grid.shape)))
        for other, nodes in enumerate(self.sds):
            error += nodes.errors(before @ shares * factors if other == stratum else masses @ self.shares[other])
        total = masses.sum(keepdims=True)
        return Logs(np.log(total) + logs.max() + shift, np.fmin(error / total, 1))

    def _with_current_sd(self) -> Logs:
        """The probability of each node together with each of the new trial's sd."""
        stratum, by_node = self.model.current_stratum, np.zeros(self.grid.size)
        for other, (nodes, shares) in enumerate(zip(self.sds, self.shares, strict=True)):
            if other != stratum:
                by_node += self._inherited[other] + nodes.errors(shares)
        return Logs(self._joint(stratum), self.tables[stratum].error + by_node[:, None])

    @cached_property
    def _current_mean(self) -> Projection:
        """The new trial's mean, which is the grid's first axis."""
        joint, (centre, slopes) = self._with_current_sd(), self.grid.affine(self.model.current_direction)
        summed = summed_across(joint.value.reshape(*self.grid.shape, -1), joint.error)
        return Projection(summed, self.grid.steps[0], centre, float(slopes[0]))

    @cached_property
    def current_mean_halved(self) -> Projection:
        """With half the step, which interpolation may need, from a second fit between the nodes that is not kept."""
        first, *others = self.grid.steps
        half = first.spacing / 2
        moved = Steps(first.low + half, first.high + half, first.spacing, first.limits)
        between = ExactFit(
            self.studies, replace(self.layout, grid=replace(self.grid, steps=(moved, *others))), self.kept
        )
        parts = self._current_mean.joint, between._current_mean.joint + (between.log_total - self.log_total)
        value = np.stack([part.value for part in parts], -1).reshape(-1, 2 * len(first)) - np.log(2)
        error = np.stack([part.error for part in parts], -1).reshape(value.shape)
        steps = Steps(first.low, moved.high, half, first.limits)
        return replace(self._current_mean, joint=Logs(value, error), steps=steps)

    def mean_at(self, direction: Array) -> Projection:
        """That of a new trial with other covariates, in the same stratum."""
        return projected(self.grid, self._with_current_sd(), direction)

    def log_predictive(self, z: Array, mean: Projection | None = None) -> Logs:
        return convolved(mean or self._current_mean, self.sds[self.model.current_stratum], z, self.model.accuracy)

    def quantiles(self, direction: Array, probabilities: Array, accuracy: float) -> Array:
        values = self.along(direction)[0]
        centre = self.mean(values)
        lines = self.grid.lines(direction, self.masses[None], np.zeros(1), 1e-3 * self.model.accuracy)
        if lines.sums.error > accuracy:
            return self.sharper.quantiles(direction, probabilities, accuracy)
        return quantiles_of(lines.below, centre, self.mean(np.abs(values - centre)), probabilities, 1e-9)

    def shrunken(self, probabilities: Array) -> Array:
        joint = [shares * self.masses[:, None] for shares in self.shares]
        return shrunken_rows(self.model, self.grid, self.sds, joint, probabilities)
