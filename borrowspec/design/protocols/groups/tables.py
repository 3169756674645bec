"""The groups' posteriors after many joint outcomes, from nodes that all the outcomes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from borrowspec.design.protocols.groups.cavities import cavities_of, numbers_held
from borrowspec.design.protocols.groups.kernels import KernelGrid
from borrowspec.design.protocols.groups.outcomes import JointOutcomes, LikeGroups, distinct_rows
from borrowspec.design.protocols.groups.spacing import CaseSpacing, Fineness, ParameterSpacing, conditional
from borrowspec.design.simulated.nodes import NodeMasses
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.inference.densities.density import Density
from borrowspec.inference.protocols.groups.nodes import smooth_cases
from borrowspec.inference.protocols.groups.structure import SharedBlock, shared_blocks
from borrowspec.inference.protocols.trial import ProtocolTrial

FINENESSES = (
    Fineness(2.3, 9.0),
    Fineness(1.6, 13.0),
    Fineness(1.15, 18.0),
    Fineness(0.85, 23.0),
    Fineness(0.62, 29.0),
    Fineness(0.45, 36.0),
)
LEVELS = len(FINENESSES)
_FAINTEST = -300.0
"""The log of the least likelihood that is kept, relative to the highest."""
_NUMBERS_AT_ONCE = 600_000
_MOST_NUMBERS = 12_000_000
"""In the kernels of one table, and in what is held for one outcome."""


class TooLargeError(Exception):
    """A table does not fit in memory."""


@dataclass(frozen=True)
class _BlockNodes:
    block: SharedBlock
    cases: list[tuple[Values, int, bool]]
    """For each case: the hyperparameters at its nodes, how many those are, and whether none is continuous."""
    prior: Array
    """The probability of each node, case after case."""

    def weights(self, kinds: Sequence[LikeGroups]) -> Array:
        """As (nodes, like groups, components): this block's factor of each weight."""
        parts = []
        for values, size, _ in self.cases:
            known = [{**kind.arm.defined_constants, **values} for kind in kinds]
            parts.append([[np.broadcast_to(evaluate(each, own), size) for each in self.block.weights] for own in known])
        return np.moveaxis(np.concatenate(parts, -1), -1, 0).astype(float)


def _shortest_rule(prior: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """If the weights of all nodes lie on one line: the Gauss rule of `count` nodes along it, by Lanczos's method."""
    shares = prior / prior.sum()
    middle = np.tensordot(shares, weights, 1)
    left, singular, right = np.linalg.svd((weights - middle).reshape(len(prior), -1), full_matrices=False)
    if len(prior) <= count or singular[1:].sum() > 1e-10 * singular[0]:
        return prior, weights
    places = left[:, 0] * singular[0]
    basis = np.sqrt(shares)[:, None]
    for _ in range(count - 1):
        basis = np.linalg.qr(np.column_stack([basis, places * basis[:, -1]]))[0]
    nodes, vectors = np.linalg.eigh(basis.T @ (places[:, None] * basis))
    return vectors[0] ** 2, middle + np.outer(nodes, right[0]).reshape(-1, *middle.shape)


class Table:
    """At one fineness. Blocks that shape components are pools, and the others only weigh them."""

    def __init__(self, blocks: Sequence[_BlockNodes], spacings: Sequence[ParameterSpacing], fineness: Fineness) -> None:
        self.kinds = [spacing.kind for spacing in spacings]
        groups = spacings[0].groups
        self._alone, *shared = blocks
        self._pools = [each for each in shared if each.block.shapes] or [self._alone]
        self._held = numbers_held(groups, [len(pool.prior) for pool in self._pools])
        # Each group's predictive is linear in its weights, so half as many Gauss nodes as groups are exact.
        count = min(groups // 2 + 1, int(2 * np.sqrt(groups) / fineness.stretch) + 1)
        weighing = [each for each in blocks if not any(each is pool for pool in self._pools)]
        self._outer_prior, outer_weights = reduce(
            lambda one, other: (np.outer(one[0], other[0]).ravel(), np.concatenate(one[1][:, None] * other[1])),
            [_shortest_rule(each.prior, each.weights(self.kinds), count) for each in weighing],
            (np.ones(1), np.ones((1, len(self.kinds), len(self._alone.block.weights)))),
        )
        self._nodes = len(self._outer_prior) * sum(len(pool.prior) for pool in self._pools)
        self.grids: list[KernelGrid] = []
        self.kernels: list[list[Array]] = []
        """For each set of like groups and each pool, the prior's masses as (outer nodes, the pool's nodes, points)."""
        for index, spacing in enumerate(spacings):
            self._add(spacing, outer_weights[:, index], fineness)

    def _add(self, spacing: ParameterSpacing, outer_weights: Array, fineness: Fineness) -> None:
        """The grid and the kernels of some like groups. Components that stand alone join the first pool."""
        kind = spacing.kind
        homes = dict.fromkeys(self._alone.block.shapes, (0, self._alone))
        homes |= {component: (i, pool) for i, pool in enumerate(self._pools) for component in pool.block.shapes}
        priors = {
            component: [(conditional(kind, component, values, size), size, fixed) for values, size, fixed in home.cases]
            for component, (_, home) in homes.items()
        }
        fixed = [density for cases in priors.values() for density, _, is_fixed in cases if is_fixed]
        self.grids.append(grid := KernelGrid(spacing.at(fineness), fineness.stretch, fineness.depth, fixed))
        if max(self._held, self._nodes * sum(len(each.points) for each in self.grids)) > _MOST_NUMBERS:
            raise TooLargeError
        kernels = [np.zeros((len(outer_weights), len(pool.prior), len(grid.points))) for pool in self._pools]
        weights = [pool.weights([kind])[:, 0] for pool in self._pools]
        for component, (index, _) in homes.items():
            if any(np.any(each[:, component] != 1) for other, each in enumerate(weights) if other != index):
                fault = "a hyperparameter of one set of components stands in the weight of a component outside it"
                raise refusal(kind.arm.reduced.arm.prior.at, f"{fault}; a design needs the weights to have their own")
            cases = [(grid.masses(density, is_fixed), size) for density, size, is_fixed in priors[component]]
            masses = np.vstack([np.broadcast_to(each, (size, len(grid.points))) for each, size in cases])
            kernels[index] += outer_weights[:, component, None, None] * (weights[index][:, component, None] * masses)
        self.kernels.append(kernels)

    def _likelihoods(self, index: int, outcomes: JointOutcomes) -> tuple[Array, list[Array], Array]:
        """For the distinct data of some like groups: their likelihoods at the points, and their terms in each pool.

        Last comes the row of each group's data, as (members, outcomes).
        """
        kind, points = self.kinds[index], self.grids[index].points
        analyses, values = (table[:, kind.members].T.reshape(-1, 1) for table in (outcomes.analyses, outcomes.values))
        first, rows = distinct_rows(analyses, values)
        logs = kind.sample(analyses[first, 0], values[first, 0]).log(np.arange(len(first))[:, None], points[None]).value
        logs = np.broadcast_to(logs, (len(first), len(points)))
        logs = logs - logs.max(1, keepdims=True)
        likelihoods = np.exp(np.maximum(logs, _FAINTEST)) * (logs > _FAINTEST)
        terms = [likelihoods @ kernel.swapaxes(1, 2) for kernel in self.kernels[index]]
        # With its highest term at 1, no group takes a product of many towards underflow.
        highest = np.max([each.max((0, 2)) for each in terms], 0)[:, None]
        for each in terms:
            each /= highest
        return likelihoods, terms, rows.reshape(len(kind.members), -1)

    def _predictives(self, terms: Sequence[list[Array]], rows: Sequence[Array]) -> list[Array]:
        """For each set of like groups, as (members, outcomes, points): a multiple of the prior given the rest."""
        predictives = [np.zeros((*own.shape, len(grid.points))) for own, grid in zip(rows, self.grids, strict=True)]
        for outer, prior in enumerate(self._outer_prior):
            by_pool = [
                np.concatenate([own[pool][outer][of_members] for own, of_members in zip(terms, rows, strict=True)])
                if len(rows) > 1
                else terms[0][pool][outer][rows[0]]
                for pool in range(len(self._pools))
            ]
            for pool, cavities in enumerate(cavities_of([pool.prior for pool in self._pools], by_pool)):
                by_kind = np.split(cavities, np.cumsum([len(own) for own in rows])[:-1])
                for predictive, kernels, own in zip(predictives, self.kernels, by_kind, strict=True):
                    predictive += prior * (own.reshape(-1, own.shape[-1]) @ kernels[pool][outer]).reshape(
                        predictive.shape
                    )
        return predictives

    @property
    def most_outcomes(self) -> int:
        """So many can be taken at once."""
        is_normal = self.kinds[0].likelihood.is_normal
        each = sum(
            len(kind.members) * (len(grid.points) + is_normal * self._nodes)
            for kind, grid in zip(self.kinds, self.grids, strict=True)
        )
        return max(_NUMBERS_AT_ONCE // each, 1)

    def __call__(self, outcomes: JointOutcomes) -> list[NodeMasses]:
        """For each set of like groups: the first member's posterior after each outcome, then the next one's."""
        likelihoods, terms, rows = zip(*(self._likelihoods(i, outcomes) for i in range(len(self.kinds))), strict=True)
        step = max(_NUMBERS_AT_ONCE // self._held, 1)
        parts = [
            self._predictives(terms, [own[:, start : start + step] for own in rows])
            for start in range(0, len(outcomes), step)
        ]
        posteriors = []
        for index, grid in enumerate(self.grids):
            masses = np.concatenate([part[index] for part in parts], 1) * likelihoods[index][rows[index]]
            masses = masses.reshape(-1, len(grid.points))
            total = masses.sum(1, keepdims=True)
            masses /= np.where(total > 1e-250, total, np.nan)
            posteriors.append(NodeMasses(grid.grid, grid.atoms, masses, np.zeros((1, 2)), np.zeros(1)))
        return posteriors


class Tabulation:
    """The tables of one model at each level of fineness, each made when it is first needed."""

    def __init__(self, trial: ProtocolTrial, kinds: Sequence[LikeGroups]) -> None:
        self.trial, self.kinds = trial, kinds
        self._tables: dict[int, Table | None] = {}

    @cached_property
    def _spacings(self) -> tuple[list[ParameterSpacing], list[tuple[SharedBlock, list[CaseSpacing]]]]:
        arm = self.kinds[0].arm
        blocks = [
            (block, [piece for case in block.cases for piece in smooth_cases(case, arm.defined_constants)])
            for block in shared_blocks(arm.reduced)
        ]
        parameters = [ParameterSpacing(kind, self.kinds, blocks) for kind in self.kinds]
        return parameters, [
            (block, [CaseSpacing(block, case, parameters) for case in cases]) for block, cases in blocks
        ]

    def table(self, level: int) -> Table | None:
        """None if it would be too large."""
        if level not in self._tables:
            parameters, spacings = self._spacings
            blocks = []
            for block, cases in spacings:
                nodes = [case.at(FINENESSES[level]) for case in cases]
                listed = [
                    (values, len(prior), not case.axes) for (values, prior), case in zip(nodes, cases, strict=True)
                ]
                blocks.append(_BlockNodes(block, listed, np.concatenate([prior for _, prior in nodes])))
            try:
                self._tables[level] = Table(blocks, parameters, FINENESSES[level])
            except TooLargeError:
                self._tables[level] = None
        return self._tables[level]

    def in_full(self, analyses: Array, values: Array) -> list[Density]:
        """Each group's posterior after one joint outcome, just as `analyze` works it out."""
        names = list(self.trial.substudies)
        data = {group: kind.data(analyses[group], values[group]) for kind in self.kinds for group in kind.members}
        posterior = self.trial.groups.posterior({name: data[group] for group, name in enumerate(names)})
        return [posterior.groups[name].density for name in names]
