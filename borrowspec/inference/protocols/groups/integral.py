"""The integral over the hyperparameters that groups share, on nodes that are adapted to one set of data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from borrowspec.errors import AccuracyError, ImpossibleDataError, Problem, refusal
from borrowspec.expressions.arrays import Array, log_total
from borrowspec.inference.protocols.groups.combining import Shares, TooMuchWorkError, combine, combine_within
from borrowspec.inference.protocols.groups.members import ObservedGroup, batches_of
from borrowspec.inference.protocols.groups.nodes import Nodes, outer_places, smooth_cases, with_common_outer_axes
from borrowspec.inference.protocols.groups.structure import best_outer, shared_blocks
from borrowspec.inference.protocols.groups.tables import Table, TooLargeError
from borrowspec.quadrature.logs import ACCURACY, Logs

LEAST_LOG_WEIGHT = -70.0
"""A group's posterior within a component that is less likely than this is not worked out."""
_MOST_ROUNDS = 30
_MOST_TERMS = 16_000_000
_MOST_ON_AXIS = 10_000
_TOO_MANY_NODES = (
    "the hyperparameters that the groups share need too many nodes for these data: the limit is "
    f"{_MOST_TERMS:,} nodes times groups times components; fix a hyperparameter, make a vague hyperprior less so, or "
    "look for a formula with a corner or a step in a hyperparameter"
)
_UNRESOLVED = (
    "the hyperparameters that the groups share could not be integrated to 1e-08; look for a formula with a corner or "
    "a step in a hyperparameter, or for a hyperprior too vague for these data"
)


@dataclass(frozen=True, eq=False)
class Weighed:
    """A table, with the posterior on its nodes."""

    table: Table
    shares: Shares

    @cached_property
    def weights(self) -> Array:
        """Of this case together with each group's being in each component."""
        return np.asarray(self.shares.masses.sum(-1))

    @cached_property
    def log_weights(self) -> Array:
        return np.asarray(np.log(self.weights))

    @property
    def log_masses(self) -> Array:
        """Of each node, in the shape of the nodes."""
        return self.shares.log_masses.reshape(self.table.nodes.shape)

    @cached_property
    def log_weight(self) -> float:
        return float(log_total(self.shares.log_masses))

    def masses_given(self, group: int, component: int) -> Array:
        """Of each node, in the shape of the nodes, given this case and that the group is in the component."""
        masses = self.shares.masses[group, component] / self.weights[group, component]
        return np.asarray(masses.reshape(self.table.nodes.shape))

    def adapted_nodes(self) -> Nodes:
        """They are to resolve the posterior, and that given each group's being in each component that they shape."""
        nodes = self.table.nodes
        if not nodes.axes or self.log_weight == -np.inf:
            return nodes
        logs = self.log_masses - self.log_weight
        masses = np.exp(logs)
        counts = self.log_weights > LEAST_LOG_WEIGHT
        for k in self.table.block.shapes:
            # Many groups have much the same distribution, which need not be counted as often.
            factors = np.where(counts[:, k], 1 / self.weights[:, k], 0)
            factors /= np.sqrt(max(counts[:, self.table.block.shapes].sum(), 1))
            masses += (factors @ self.shares.masses[:, k]).reshape(nodes.shape)
        return nodes.adapted(np.maximum(np.log(masses), logs), self.table.sightings, self.table.is_cheap)


def _side_by_side(terms: list[Array]) -> Array:
    """A single table may be too large to copy."""
    return terms[0] if len(terms) == 1 else np.concatenate(terms, -1)


class SharedIntegral:
    """`parts` has each block's cases after the data, and `log_predictive` is that of all the data."""

    def __init__(self, groups: Sequence[ObservedGroup]) -> None:
        self.groups, self._reduced = groups, groups[0].arm.reduced
        self._batches = {k: batches_of(groups, k) for k in range(len(self._reduced.components))}
        self.parts: list[list[Weighed]] = []
        self._outer = best_outer(self._reduced)
        self.blocks = shared_blocks(self._reduced, self._outer)
        constants = groups[0].prior.values
        nodes = [
            [Nodes(piece, constants) for case in block.cases for piece in smooth_cases(case, constants)]
            for block in self.blocks
        ]
        try:
            self._integrate(nodes)
        except TooLargeError as error:
            raise refusal(self._reduced.arm.prior.at, str(error)) from None
        self.error = self._quick_error + sum(part.table.error(part.shares.masses) for part in self._every_part)
        """What every probability inherits from the tables."""
        Logs(np.array(self.log_predictive), self.error).checked("the groups' posterior")

    def _integrate(self, nodes: list[list[Nodes]]) -> None:
        """From these first nodes, by the quick route unless that proves wrong."""
        self._may_be_quick = True
        try:
            try:
                self._adapt(nodes)
            except AccuracyError:
                if not any(each.case.made_relative.relative for listed in nodes for each in listed):
                    raise
                nodes = [[Nodes(each.case.made_relative, each.constants) for each in listed] for listed in nodes]
                self._adapt(nodes)
        except AccuracyError:
            if self._is_quick_enough():
                raise
        else:
            if self._is_quick_enough():
                return
            nodes = [[part.table.nodes for part in parts] for parts in self.parts]
        self._may_be_quick, self._quick_error = False, 0.0
        self._adapt(nodes)

    def _is_quick_enough(self) -> bool:
        self._quick_error = sum(part.table.quick_error(part.shares.masses) for part in self._every_part)
        return self._quick_error < ACCURACY / 4

    @property
    def _every_part(self) -> list[Weighed]:
        return [part for parts in self.parts for part in parts]

    def _check_size(self, nodes: Sequence[Nodes]) -> None:
        terms = sum(each.size for each in nodes) * len(self.groups) * len(self._reduced.components)
        if terms > _MOST_TERMS or max((count for each in nodes for count in each.shape), default=0) > _MOST_ON_AXIS:
            raise TooLargeError(_TOO_MANY_NODES)

    def _adapt(self, nodes: list[list[Nodes]]) -> None:
        """Tabulates and weighs, until every case's nodes resolve its posterior."""
        kept: dict[Nodes, Table] = {}
        for _ in range(_MOST_ROUNDS):
            present = [each for listed in nodes for each in listed]
            self._check_size(present)
            tables = [
                [
                    kept.get(each) or Table(block, each, self.groups, self._batches, self._may_be_quick)
                    for each in listed
                ]
                for block, listed in zip(self.blocks, nodes, strict=True)
            ]
            kept = {table.nodes: table for listed in tables for table in listed}
            self._weigh(tables)
            nodes = [[part.adapted_nodes() for part in parts] for parts in self.parts]
            agreed = with_common_outer_axes(present, [each for listed in nodes for each in listed])
            nodes = [[agreed[each] for each in listed] for listed in nodes]
            if all(each in kept for listed in nodes for each in listed):
                return
        raise AccuracyError(_UNRESOLVED)

    def _weigh(self, tables: list[list[Table]]) -> None:
        at = self._reduced.arm.prior.at
        self.parts = []
        weights = [np.concatenate([table.log_weights for table in listed]) for listed in tables]
        terms = [_side_by_side([table.log_terms for table in listed]) for listed in tables]
        try:
            if self._outer is None:
                self.log_predictive, shares = combine(weights, terms)
            else:
                places = outer_places([[table.nodes for table in listed] for listed in tables])
                self.log_predictive, shares = combine_within(places, weights, terms)
        except TooMuchWorkError:
            message = f"{len(self.groups)} groups are too many for so many independent sets of hyperparameters"
            limit = "the limit is about 20 under two exchangeable components, and 13 with an uncertain weight too"
            raise refusal(at, f"{message}: {limit}; fix the weights, or use fewer such components") from None
        if not self.log_predictive > -1e290:
            message = "the data are impossible under every component of this prior; give it one that allows them"
            raise ImpossibleDataError([Problem(at, message)])
        for listed, of_block in zip(tables, shares, strict=True):
            spans = pairwise(np.cumsum([0, *(table.nodes.size for table in listed)]))
            self.parts.append(list(map(Weighed, listed, (of_block[slice(*span)] for span in spans))))

    @cached_property
    def log_weights(self) -> Array:
        """The log posterior probability that each group is in each component."""
        return self.parts[0][0].log_weights
