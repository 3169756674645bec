"""Every group's likelihood of one case of a block of hyperparameters, tabulated on its nodes."""

from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from itertools import chain
from math import prod

import numpy as np
import sympy as sp

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, Values, flat
from borrowspec.expressions.scales import Scale
from borrowspec.graph.nodes import Member, Node, is_normal
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.cases import log_factors_of
from borrowspec.inference.protocols.groups.members import Batch, ObservedGroup
from borrowspec.inference.protocols.groups.nodes import Nodes
from borrowspec.inference.protocols.groups.predictives import checked_log_predictives, is_laborious, log_predictives
from borrowspec.inference.protocols.groups.structure import SharedBlock
from borrowspec.quadrature.logs import LARGEST_ERROR

_SPOT_CHECKS = 16
_MOST_LABORIOUS_AXES, _MOST_LABORIOUS_NODES = 2, 20_000
_NEAR = 3.0
"""In predictive sds: how near a component's centre must be to a group's data for that group to favour it."""


class TooLargeError(AccuracyError):
    """The nodes that would resolve the posterior are past a limit."""


class Table:
    """`log_terms` (groups, components, nodes) are the block's factors of each weight times each predictive."""

    def __init__(
        self,
        block: SharedBlock,
        nodes: Nodes,
        groups: Sequence[ObservedGroup],
        batches: Mapping[int, Sequence[Batch]],
        may_be_quick: bool,
    ) -> None:
        """`batches` are those of each component."""
        self.block, self.nodes, self.groups, self.batches = block, nodes, groups, batches
        self.may_be_quick = may_be_quick
        self.log_predictives: dict[tuple[int, int], Array] = {}
        """By group and component, with a dimension of 1 for each axis that does not bear on it."""
        self._errors: dict[tuple[int, int], Array] = {}
        terms = np.zeros((len(groups), len(block.weights), *(nodes.shape or (1,))))
        for k, weight in enumerate(block.weights):
            has_constants = not weight.free_symbols <= nodes.values.keys()
            for g, group in enumerate(groups if weight != 1 else ()):
                if g and not has_constants:
                    terms[g, k] = terms[0, k]
                else:
                    terms[g, k] = sum(log_factors_of([weight], {**group.prior.values, **nodes.values}))
        for k in block.shapes:
            for batch in batches[k]:
                self._tabulate(k, batch)
        for index, logs in self.log_predictives.items():
            terms[index] += logs
        self.log_terms = terms.reshape(*terms.shape[:2], -1)
        self.log_weights = nodes.log_weights.value.flatten()
        self._leave_out_overflows()

    def _tabulate(self, k: int, batch: Batch) -> None:
        values = {**batch.first.prior.values, **self.nodes.values}
        quick = self._is_quick(batch)
        if is_laborious(batch.first.arm, k, batch.likelihood):
            _check_labour(batch.first.arm, k, values)
        logs = log_predictives(batch.first.arm, k, values, batch.data, batch.likelihood, quick)
        for g, row in zip(batch.groups, batch.rows, strict=True):
            self.log_predictives[g, k] = logs.value[row]
            if np.any(logs.error):
                self._errors[g, k] = np.broadcast_to(logs.error, logs.value.shape)[row]

    def _is_quick(self, batch: Batch) -> bool:
        return self.may_be_quick and batch.is_quick

    @property
    def is_cheap(self) -> bool:
        """Whether it takes the quick route."""
        return any(self._is_quick(batch) for k in self.block.shapes for batch in self.batches[k])

    def _leave_out_overflows(self) -> None:
        unknown = ~(self.log_terms.max((0, 1)) < np.inf) | np.isnan(self.log_weights)
        self._gaps = unknown.reshape(self.nodes.shape)
        """The nodes at which a formula overflows, or has lost its digits."""
        self.log_terms[..., unknown] = self.log_weights[unknown] = -np.inf

    def error(self, shares: Array) -> float:
        """What the posterior, with these masses by group, component and node, inherits from the values."""
        masses = shares[0].sum(0)
        errors = chain(
            [(masses, self.nodes.log_weights.error)],
            ((shares[index], error) for index, error in self._errors.items()),
        )
        inherited = sum(each @ np.fmin(flat(error, self.nodes.shape), LARGEST_ERROR) for each, error in errors)
        # A node without a value may hold about as much as its neighbours.
        for axis in range(self._gaps.ndim if self._gaps.any() else 0):
            beside = np.moveaxis(self._gaps, axis, 0)
            along = np.moveaxis(masses.reshape(self._gaps.shape), axis, 0)
            inherited += 10 * (along[1:][beside[:-1]].sum() + along[:-1][beside[1:]].sum())
        return float(np.inf if self._gaps.all() else inherited)

    def quick_error(self, shares: Array) -> float:
        """The same for the quick route, from more careful values at some nodes across the whole posterior."""
        error = 0.0
        for k in self.block.shapes:
            for batch in filter(self._is_quick, self.batches[k]):
                masses = shares[batch.groups, k]
                # Light nodes are chosen far more often than their mass asks, since errors gather there.
                chances = masses.sum(0) ** (1 / 3)
                if not chances.any():
                    continue
                chances /= chances.sum()
                places = np.searchsorted(np.cumsum(chances), (np.arange(_SPOT_CHECKS) + 0.5) / _SPOT_CHECKS)
                chosen, times = np.unique(places, return_counts=True)
                values = dict(batch.first.prior.values)
                values |= {symbol: flat(value, self.nodes.shape)[chosen] for symbol, value in self.nodes.values.items()}
                exact = checked_log_predictives(batch.first.arm, k, values, batch.likelihood)
                quick = np.array([flat(self.log_predictives[g, k], self.nodes.shape)[chosen] for g in batch.groups])
                gaps = np.fmin(np.abs(np.expm1(exact[batch.rows] - quick)), LARGEST_ERROR)
                error += float(np.sum(gaps * masses[:, chosen] * times / chances[chosen]) / _SPOT_CHECKS)
        return error

    def sightings(self, index: int, through: tuple[int, ...]) -> Array:
        """See `Sightings`. Wherever a component passes a group's data, the posterior may have a mode of its own."""
        axes = self.nodes.axes
        v = axes[index].points
        symbol = self.nodes.case.variables[index][0]
        points = [v if i == index else np.full(len(v), axis.points[through[i]]) for i, axis in enumerate(axes)]
        needed = np.zeros(len(v) + 1)
        for k in self.block.shapes:
            for batch in self.batches[k]:
                arm, focus = batch.first.arm, batch.likelihood.focus
                distribution = arm.reduced.components[k].distribution
                if batch.likelihood.is_empty or symbol not in _moving(distribution, arm.scale):
                    continue
                values = batch.first.prior.values | self.nodes.values_at(points)
                hints = arm.evaluator.density(distribution, arm.scale, values, len(v)).hints
                widths = np.hypot(hints.width, focus.width[:, None])
                offsets = (hints.centre - focus.centre[:, None]) / widths
                passes = (offsets[:, 1:] * offsets[:, :-1] < 0) | (np.abs(offsets[:, 1:]) < _NEAR)
                moves = np.abs(np.diff(hints.centre)) / np.maximum(widths[:, 1:], widths[:, :-1])
                # Where the centre hardly moves, there is nothing to slip through.
                densities = np.where(passes & (moves > 0.05), moves, 0).max(0) / np.diff(v)
                needed[1:-1] = np.fmax(needed[1:-1], densities)
        return np.asarray(np.maximum(needed[1:], needed[:-1]))


def _check_labour(arm: ArmModel, component: int, values: Values) -> None:
    symbols = arm.reduced.components[component].distribution.symbols
    counts = [count for count in np.broadcast_shapes(*(np.shape(values[symbol]) for symbol in symbols)) if count > 1]
    if len(counts) > _MOST_LABORIOUS_AXES or prod(counts) > _MOST_LABORIOUS_NODES:
        raise TooLargeError(
            f"with groups, a component that is neither normal nor conjugate can have {_MOST_LABORIOUS_AXES} continuous "
            f"hyperparameters, on {_MOST_LABORIOUS_NODES:,} nodes, and this one needs more; fix one of them, or give "
            "it a 'discrete' prior"
        )


def _moving(distribution: Node, scale: Scale) -> AbstractSet[sp.Symbol]:
    """The symbols that can move its centre."""
    if isinstance(distribution, Member) and is_normal(distribution, scale):
        return set(distribution.parameters[0].free_symbols)
    return distribution.symbols
