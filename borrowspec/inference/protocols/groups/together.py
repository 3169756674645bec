"""Every group's posterior at once, on one lattice of the parameter.

The prior that the other groups give a group is one matrix, the same for every group, times that group's weights on
the nodes. Each result is tested, and one that fails is left to `lines`.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.scales import LOGIT, Scale
from borrowspec.inference.densities.density import Density, Probability
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.protocols.groups.integral import LEAST_LOG_WEIGHT, SharedIntegral, Weighed
from borrowspec.inference.protocols.groups.lines import Lines
from borrowspec.inference.protocols.groups.marginal import LatticeDensity
from borrowspec.inference.protocols.groups.members import Batch
from borrowspec.inference.protocols.groups.normal_lines import NormalLines
from borrowspec.quadrature.adaptive import NEAR, Integrand
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.lattice import Axis, roughness
from borrowspec.quadrature.logs import ACCURACY, Logs
from borrowspec.quadrature.tails import PointFunction
from borrowspec.quadrature.transforms import SupportTransform

_MOST_POINTS, _MOST_TERMS = 4000, 400_000_000
_AT_ONCE = 1_000_000
_SMALL_TAIL = 1e-7
_ROW = np.zeros((1, 1), np.intp)

Tabulated = tuple[Array, float]
"""A posterior's masses on the lattice, and the error that they bring with them."""


class TabulatedDensity(LatticeDensity):
    """The masses give its quantiles, its moments and all but its smallest tails. The rest comes from `in_full`."""

    def __init__(self, axis: Axis, table: Tabulated, scale: Scale, in_full: Callable[[], Density]) -> None:
        super().__init__(axis, table[0], SupportTransform.whole(scale), table[1])
        self._in_full = in_full

    @cached_property
    def _full(self) -> Density:
        return self._in_full()

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        return self._full.log_density(rows, v)

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        found = super().tail(rows, z, upper)
        is_small = found.value < _SMALL_TAIL
        if is_small.any():
            with suppress(AccuracyError):
                return Probability(np.where(is_small, self._full.tail(rows, z, upper).value, found.value), found.error)
        return found

    def expect_at(
        self,
        rows: Array,
        function: Integrand,
        focus: NodeHints | None = None,
        *,
        concave: bool = False,
        reach: float = NEAR,
    ) -> Logs:
        return self._full.expect_at(rows, function, focus, concave=concave, reach=reach)

    def moments_of(
        self,
        function: PointFunction,
        bounded: bool = False,
        variance: bool = True,
        log_size: PointFunction | None = None,
    ) -> tuple[Array, Array]:
        return self._full.moments_of(function, bounded, variance, log_size)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        found = super().moments
        return self._full.moments if np.isnan(found).any() else found


class Together:
    """`tables` has the posteriors that passed, by the group, the component and the case that shapes it."""

    def __init__(self, integral: SharedIntegral) -> None:
        self._integral, self.scale = integral, integral.groups[0].arm.scale
        self.tables: dict[tuple[int, int, Weighed], Tabulated] = {}
        cases = [
            (k, part, batch)
            for block, parts in zip(integral.blocks, integral.parts, strict=True)
            for part in parts
            for k in block.shapes
            for batch in part.table.batches[k]
            if self.scale == LOGIT or (batch.likelihood.light and not batch.likelihood.is_empty)
        ]
        shaped = [(*case, lines) for case in cases if (lines := self._lines(*case))]
        if not shaped:
            return
        self.axis = self._lattice([lines for *_, lines in shaped])
        if len(self.axis) > _MOST_POINTS:
            return
        for k, part, batch, lines in shaped:
            if lines.masses.size * len(self.axis) <= _MOST_TERMS:
                self._add_shaped(k, part, batch, lines)
        for k, part, batch in cases:
            if not part.table.nodes.axes:
                self._add_fixed(k, part, batch)

    @staticmethod
    def _present(k: int, part: Weighed, batch: Batch) -> list[int]:
        return [g for g in batch.groups if part.log_weights[g, k] > LEAST_LOG_WEIGHT]

    def _lines(self, k: int, part: Weighed, batch: Batch) -> Lines | None:
        """Those that any group of the batch needs. None if they have no kernel."""
        groups = self._present(k, part, batch)
        if not groups or part.table.log_predictives[groups[0], k].size == 1:
            return None
        masses = np.mean([part.masses_given(g, k) for g in groups], 0)
        kinds = (NormalLines, Lines)
        each = (
            kind(batch.first, k, part.table.nodes, masses, part.table.log_predictives[groups[0], k]) for kind in kinds
        )
        return next((lines for lines in each if lines.has_kernel), None)

    def _lattice(self, shaped: Sequence[Lines]) -> Axis:
        """As fine as the components and each likelihood ask."""
        points, needed = map(list, zip(*(lines.resolution() for lines in shaped), strict=True))
        for group in set(self._integral.groups):
            if not group.likelihood.is_empty:
                focus = group.likelihood.focus
                points.append(focus.centre + focus.width * np.array([-2, 0, 2]))
                needed.append(
                    np.array([2.2, 2.6, 2.2]) / np.minimum(focus.width, 0.5 if self.scale.bounded[0] else np.inf)
                )
        z, densities = np.concatenate(points), np.abs(np.concatenate(needed))
        reach = 2 * np.ptp(z) + 30 / densities.min()
        return Axis.fitted(np.sort(z), densities[np.argsort(z)], z.min() - reach, z.max() + reach)

    def _log_likelihoods(self, batch: Batch) -> dict[int, Array]:
        """By the group, at the points."""
        rows = np.arange(batch.likelihood.size)[:, None]
        logs = np.zeros((len(rows), len(self.axis)))
        if not batch.likelihood.is_empty:
            logs += batch.likelihood.log(rows, self.axis.points[None]).value
        return dict(zip(batch.groups, logs[batch.rows], strict=True))

    def _keep(self, key: tuple[int, int, Weighed], densities: Array, error: float) -> None:
        """If the masses add up to 1, as they must, and are resolved."""
        masses = densities * self.axis.spacing(self.axis.points)
        error += abs(masses.sum() - 1) + self._integral.error
        if error + roughness(masses) / 3 < ACCURACY / 2:
            self.tables[key] = masses / masses.sum(), float(error)

    def _add_shaped(self, k: int, part: Weighed, batch: Batch, lines: Lines) -> None:
        logs, groups = self._log_likelihoods(batch), self._present(k, part, batch)
        others = np.empty((len(groups), *lines.masses.shape))
        errors = []
        for g, weights in zip(groups, others, strict=True):
            masses = part.masses_given(g, k)
            # The weights are scaled so that the likelihood's highest value is 1.
            own = lines.as_lines(part.table.log_predictives[g, k])
            weights[:] = lines.masses_on_lines(masses) * np.exp(np.minimum(logs[g].max() - own, 600))
            errors.append(lines.roughness_of(masses))
        z = self.axis.points
        priors, is_interpolated = np.empty((len(groups), len(z))), np.zeros(len(lines.masses), bool)
        step = _AT_ONCE // lines.masses.size + 1
        for start in range(0, len(z), step):
            kernel, interpolated = lines.kernel(z[start : start + step])
            priors[:, start : start + step] = others.reshape(len(groups), -1) @ kernel.T
            is_interpolated |= interpolated
        for g, prior, weights, error in zip(groups, priors, others, errors, strict=True):
            self._keep(
                (g, k, part), prior * np.exp(logs[g] - logs[g].max()), (error + roughness(weights[is_interpolated])) / 3
            )

    def _add_fixed(self, k: int, part: Weighed, batch: Batch) -> None:
        arm = batch.first.arm
        values = {**batch.first.prior.values, **part.table.nodes.values}
        prior = arm.evaluator.density(arm.reduced.components[k].distribution, self.scale, values, 1)
        if isinstance(prior, FamilyDensity) and prior.transform.is_whole and prior.family.smooth:
            log_prior = prior.log_density(_ROW, self.axis.points[None]).value[0]
            for g, logs in self._log_likelihoods(batch).items():
                self._keep((g, k, part), np.exp(log_prior + logs - part.table.log_predictives[g, k]), 0.0)
