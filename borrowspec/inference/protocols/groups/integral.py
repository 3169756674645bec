"""The integral over the hyperparameters that groups share, on nodes that are adapted to one set of data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from borrowspec.errors import AccuracyError, ImpossibleDataError, Problem, refusal
from borrowspec.expressions.arrays import Array, log_add, log_total
from borrowspec.inference.protocols.groups.combining import TooMuchWorkError, combine
from borrowspec.inference.protocols.groups.members import ObservedGroup, batches_of
from borrowspec.inference.protocols.groups.nodes import Nodes, smooth_cases
from borrowspec.inference.protocols.groups.structure import SharedBlock, shared_blocks
from borrowspec.inference.protocols.groups.tables import Table
from borrowspec.quadrature.logs import ACCURACY, Logs

LEAST_LOG_WEIGHT = -70.0
"""A group's posterior within a component that is less likely than this is not worked out."""
_MOST_ROUNDS = 30
_MOST_TERMS = 16_000_000
_MOST_ON_AXIS = 10_000
_UNRESOLVED = (
    "the hyperparameters that the groups share could not be integrated to 1e-08; look for a formula with a corner or "
    "a step in a hyperparameter, or for a hyperprior too vague for these data"
)


@dataclass(frozen=True, eq=False)
class Weighed:
    """A table, with the log posterior probabilities (groups, components, nodes)."""

    table: Table
    log_shares: Array

    @cached_property
    def log_weights(self) -> Array:
        """Of this case together with each group's being in each component."""
        return np.array([log_total(of_group) for of_group in self.log_shares])

    @cached_property
    def log_masses(self) -> Array:
        """Of each node, in the shape of the nodes."""
        return np.reshape(reduce(log_add, self.log_shares[0]), self.table.nodes.shape)

    @cached_property
    def log_weight(self) -> float:
        return float(log_total(self.log_weights[0]))

    def masses_given(self, group: int, component: int) -> Array:
        """Of each node, in the shape of the nodes, given this case and that the group is in the component."""
        logs = self.log_shares[group, component] - self.log_weights[group, component]
        return np.asarray(np.exp(logs).reshape(self.table.nodes.shape))

    def adapted_nodes(self) -> Nodes:
        """They are to resolve the posterior, and that given each group's being in each component that they shape."""
        nodes, shapes = self.table.nodes, list(self.table.block.shapes)
        if not nodes.axes or self.log_weight == -np.inf:
            return nodes
        weights = self.log_weights
        cases = [(g, k) for g in range(len(weights)) for k in shapes if weights[g, k] > LEAST_LOG_WEIGHT]
        masses = np.exp(self.log_masses - self.log_weight)
        for case in cases:
            # Many groups have much the same distribution, which need not be counted as often.
            masses += self.masses_given(*case) / np.sqrt(len(cases))
        logs = np.maximum(np.log(masses), self.log_masses - self.log_weight)
        return nodes.adapted(logs, self.table.sightings)


def _side_by_side(terms: list[Array]) -> Array:
    """A single table may be too large to copy."""
    return terms[0] if len(terms) == 1 else np.concatenate(terms, -1)


class SharedIntegral:
    """`parts` has each block's cases after the data, and `log_predictive` is that of all the data."""

    def __init__(self, groups: Sequence[ObservedGroup]) -> None:
        self.groups, self._reduced = groups, groups[0].arm.reduced
        self._batches = {k: batches_of(groups, k) for k in range(len(self._reduced.components))}
        self.blocks = shared_blocks(self._reduced)
        constants = groups[0].prior.values
        nodes = [
            [Nodes(piece, constants) for case in block.cases for piece in smooth_cases(case, constants)]
            for block in self.blocks
        ]
        self._may_be_quick = True
        try:
            self._adapt(nodes)
        except AccuracyError:
            if not any(each.case.made_relative.relative for listed in nodes for each in listed):
                raise
            self._adapt([[Nodes(each.case.made_relative, constants) for each in listed] for listed in nodes])
        self.error = sum(part.table.quick_error(part.log_shares) for part in self._every_part)
        """What every probability inherits from the tables."""
        if not self.error < ACCURACY / 4:
            self._may_be_quick, self.error = False, 0.0
            self._adapt([[part.table.nodes for part in parts] for parts in self.parts])
        self.error += sum(part.table.error(part.log_shares) for part in self._every_part)
        Logs(np.array(self.log_predictive), self.error).checked("the groups' posterior")

    @property
    def _every_part(self) -> list[Weighed]:
        return [part for parts in self.parts for part in parts]

    def _table(self, block: SharedBlock, nodes: Nodes) -> Table:
        if nodes.size * len(self.groups) * len(block.weights) > _MOST_TERMS or max((0, *nodes.shape)) > _MOST_ON_AXIS:
            raise AccuracyError(_UNRESOLVED)
        return Table(block, nodes, self.groups, self._batches, self._may_be_quick)

    def _adapt(self, nodes: list[list[Nodes]]) -> None:
        """Tabulates and weighs, until every case's nodes resolve its posterior."""
        kept: dict[Nodes, Table] = {}
        for _ in range(_MOST_ROUNDS):
            tables = [
                [kept.get(each) or self._table(block, each) for each in listed]
                for block, listed in zip(self.blocks, nodes, strict=True)
            ]
            kept = {table.nodes: table for listed in tables for table in listed}
            self._weigh(tables)
            nodes = [[part.adapted_nodes() for part in parts] for parts in self.parts]
            if all(each in kept for listed in nodes for each in listed):
                return
        raise AccuracyError(_UNRESOLVED)

    def _weigh(self, tables: list[list[Table]]) -> None:
        at = self._reduced.arm.prior.at
        self.parts: list[list[Weighed]] = []
        try:
            self.log_predictive, shares = combine(
                [np.concatenate([table.log_weights for table in listed]) for listed in tables],
                [_side_by_side([table.log_terms for table in listed]) for listed in tables],
            )
        except TooMuchWorkError:
            message = f"{len(self.groups)} groups are too many for so many independent sets of hyperparameters"
            raise refusal(at, f"{message}; fix the weights, or use fewer exchangeable components") from None
        if not self.log_predictive > -1e290:
            message = "the data are impossible under every component of this prior; give it one that allows them"
            raise ImpossibleDataError([Problem(at, message)])
        for listed, logs in zip(tables, shares, strict=True):
            ends = np.cumsum([table.nodes.size for table in listed])
            self.parts.append(list(map(Weighed, listed, np.split(logs, ends[:-1], -1))))

    @cached_property
    def log_weights(self) -> Array:
        """The log posterior probability that each group is in each component."""
        return self.parts[0][0].log_weights
