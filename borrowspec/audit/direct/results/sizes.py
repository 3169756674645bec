"""Effective sample sizes, from finite differences of the log density."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize_scalar

from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Array, value_of
from borrowspec.audit.direct.integration.tables import Atom, Table, nodes_of
from borrowspec.audit.direct.model.arms import DirectArm, Fit
from borrowspec.audit.direct.model.laws import Law
from borrowspec.audit.direct.model.tails import Moment, log_absolute
from borrowspec.audit.direct.results.numbers import Mirror, Nullable, Number, relative
from borrowspec.audit.direct.results.summaries import may_diverge

_STENCIL, _CURVATURE = np.arange(-2.0, 3), np.array([1, -16, 30, -16, 1]) / 12
_LEEWAY = 100
"""Sizes that rest on derivatives are given to 1e-4, not 1e-6."""


class Sizes:
    def __init__(self, arm: DirectArm, fit: Fit) -> None:
        self.key, self.scale, self.effort, self.fit = arm.key, arm.scale, arm.effort, fit
        self.unit = 1.0 if arm.arm.sampling.sd is None else float(value_of(arm.arm.sampling.sd, arm.constants)) ** 2

    def _logs(self, z: Array) -> Array:
        """The log density, on the parameter's own scale."""
        self.effort.spend(3 * z.size * len(self.fit.updates))
        points, total = self.scale.at(z.ravel()), self.fit.log_joint(self.fit.everything)
        updates = [update for update in self.fit.updates if update.cell.log_weight > -1e5]
        updates = [update for update in updates if isinstance(update.cell.piece.law, Law)]
        logs = [update.cell.log_weight + update.cell.log_density(points) for update in updates]
        return (np.logaddexp.reduce(logs) + self.fit.evidence.log_likelihood(points) - total).reshape(z.shape)

    @cached_property
    def _nodes(self) -> tuple[Array, Array, Array]:
        """Nodes that follow every component, their weights, and a step for differences."""
        tables = [part for weight, part in self.fit.whole.parts if isinstance(part, Table) and weight > 1e-14]
        edges = np.unique(np.concatenate([self.scale.coordinate(table.breaks) for table in tables]))
        z, weights = nodes_of(edges[np.isfinite(edges)], self.effort(8, 11))
        lengths = [np.append(np.diff(table.edges), np.inf)[np.searchsorted(table.edges, z) - 1] for table in tables]
        steps = np.minimum(np.min(lengths, 0) / self.effort(50, 70), np.inf if self.key == "normal" else 0.06)
        kept = np.isfinite(steps)
        return z[kept], weights[kept], steps[kept]

    def _in_patients(self, size: float, error: float = 0.0) -> Number:
        return Number(size * self.unit, _LEEWAY * max(abs(size * self.unit), 1e-2), error * self.unit)

    def _information(self, z: Array, steps: Array) -> Array:
        """The density's, as a multiple of one patient's."""
        stencil = z[:, None] + steps[:, None] * _STENCIL
        curvature = (self._logs(stencil) + self.scale.log_slope(stencil)) @ _CURVATURE / steps**2
        return np.nan_to_num(curvature / np.exp(self.scale.log_slope(z)), posinf=0, neginf=0)

    @cached_property
    def _elir(self) -> tuple[float, float]:
        """With the error from rounding, which biases both grids alike where their steps are tiny."""
        z, weights, steps = self._nodes
        masses = weights * np.exp(self._logs(z) + self.scale.log_slope(z))
        z, masses, steps = (part[masses > 1e-16] for part in (z, masses, steps))
        if self.key != "normal":
            # Further out, rounding swamps the curvature; the ratio is held there, at a different place on each grid.
            reach, middle = self.effort(12, 15), z[np.argmax(masses)]
            z = np.clip(z, min(middle, 0) - reach, max(middle, 0) + reach if self.key == "binomial" else np.inf)
        ratios, tiny = self._information(z, steps), steps < 1e-6
        error = masses[tiny] @ np.abs(self._information(z[tiny], 3 * steps[tiny]) - ratios[tiny]) if tiny.any() else 0
        return float(masses @ ratios), float(error)

    @property
    def _may_diverge(self) -> bool:
        """One count says nothing at an end of the range, and a link's precision may have no mean."""
        return self.key != "normal" or any(cell.dimensions for cell in self.fit.cells)

    def elir(self) -> Number:
        return replace(self._in_patients(*self._elir), may_diverge=self._may_diverge)

    def elir_rbest(self) -> Number:
        ends = self.effort(1e3, 1e4) * np.array([-1.0, 1.0])[list(self.scale.bounded)]
        size, error = self._elir
        at_ends = np.exp(self._logs(ends)) if len(ends) else np.zeros(0)
        if len(ends) and np.any(at_ends > 1.01 * np.exp(self._logs(ends / 10))):
            raise Absent
        return replace(self._in_patients(size - np.nansum(at_ends), error), may_diverge=self._may_diverge)

    def moment(self) -> Number:
        doubt = may_diverge(self.fit.whole, 2)
        mean, variance = np.array(self.fit.whole.moments)
        if variance == 0:
            raise Absent
        if self.key == "binomial":
            return Number(mean * (1 - mean) / variance - 1, mean * (1 - mean) / variance)
        return replace(relative((mean if self.key == "poisson" else self.unit) / variance), may_diverge=doubt)

    def _mode(self) -> tuple[float, float] | None:
        """The highest peak inside the range, if any, and the curvature there, on the parameter's own scale."""
        z, _, steps = self._nodes
        logs = self._logs(z)
        peaks = 1 + np.flatnonzero((logs[1:-1] >= np.maximum(logs[:-2], logs[2:])) & (self._logs_fall(z, steps)[1:-1]))
        if not len(peaks):
            return None
        i = peaks[np.argmax(logs[peaks])]
        around = (z[[i - 1, i + 1]] - z[i]) / steps[i]
        shift = minimize_scalar(lambda d: -self._logs(z[[i]] + d * steps[i])[0], bounds=around).x
        mode = z[i] + shift * steps[i]
        curvature = self._logs(mode + steps[i] * _STENCIL) @ _CURVATURE / steps[i] ** 2
        return float(self.scale.at(mode).x), float(curvature / np.exp(2 * self.scale.log_slope(mode)))

    def _logs_fall(self, z: Array, steps: Array) -> Array:
        """Whether the density is concave by more than rounding."""
        return self._logs(z[:, None] + steps[:, None] * _STENCIL[1:4]) @ np.array([-1, 2, -1]) > 1e-10

    def _widest(self) -> float:
        """The largest variance of a component."""
        if any(len(axis) > 1 for cell in self.fit.cells for axis in cell.axes.values()):
            raise Unchecked("the audit does not tell apart the components that a mixed hyperprior makes")
        if self.fit.whole.moment(lambda points: 2 * log_absolute(points)) == Moment.INFINITE:
            return np.inf
        return max(part.moments[1] for _, part in self.fit.whole.parts)

    def morita(self) -> Number | Nullable:
        """Against a prior a hundred times vaguer, as in RBesT."""
        if (mode := self._mode()) is None:
            return Nullable(_no_peak)
        (x, curvature), mean = mode, self.fit.whole.moments[0]
        if self.key == "normal":
            widest = self._widest()
            size = curvature - 1 / (100 * widest)
        else:
            may_diverge(self.fit.whole, 1)
            widest, sides = 0.0, [(x, mean), (1 - x, 1 - mean)][: 1 + (self.key == "binomial")]
            vague = sum((at / 100 - 1) / at**2 for at, _ in sides)
            size = (curvature - vague) / sum(expected / at**2 for at, expected in sides)
        # A hyperparameter can sharpen the peak into a corner, where the curvature is infinite.
        found = replace(self._in_patients(size), may_diverge=any(cell.dimensions for cell in self.fit.cells))
        return found if size > 0 and widest < np.inf else Nullable(found)


def _no_peak() -> Number:
    raise Unchecked("the audit's grid shows no peak")


def sizes(arm: DirectArm, fit: Fit) -> Mirror:
    by_curvature = ("elir", "elir_rbest", "morita")
    if arm.key == "logistic" or (arm.key == "normal" and arm.arm.sampling.sd is None):
        return dict.fromkeys(("moment", *by_curvature))
    methods = Sizes(arm, fit)
    if fit.whole.atoms:
        return {"moment": methods.moment} | dict.fromkeys(by_curvature)
    found = {name: getattr(methods, name) for name in by_curvature}
    continuous = [(cell.piece.law, cell) for cell in fit.cells if isinstance(cell.piece.law, Law)]
    # The methods are not defined for a density with an edge or a corner.
    is_smooth = all(law.is_smooth and cell.shape.span.envelope == arm.scale for law, cell in continuous)
    if not is_smooth or any(isinstance(part, Atom) for part in fit.whole.possible):
        found = {name: Nullable(method) for name, method in found.items()}
    return {"moment": methods.moment} | found
