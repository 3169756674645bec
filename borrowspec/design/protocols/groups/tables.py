"""The groups' posteriors after many joint outcomes, from nodes that all the outcomes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from borrowspec.design.protocols.groups.cavities import cavities_of, numbers_held
from borrowspec.design.protocols.groups.kernels import KernelGrid
from borrowspec.design.protocols.groups.outcomes import JointOutcomes, LikeGroups, distinct_rows
from borrowspec.design.protocols.groups.questions import Asked
from borrowspec.design.protocols.groups.spacing import Fineness, ParameterSpacing, conditional
from borrowspec.design.simulated.nodes import NodeMasses
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.inference.protocols.groups.structure import SharedBlock
from borrowspec.progress import steps

_ALIKE, _FREQUENCIES = 1e-3, (0.05, 0.7, 1.3, 2.9)
"""Two kernels are alike if their sums against these waves differ by so small a part of what a table leaves out."""
_WORTH_MERGING = 0.75
_FAINTEST = -300.0
"""The log of the least likelihood that is kept, relative to the highest."""
_LEAST_TERM = 1e-60
_NUMBERS_AT_ONCE, _NUMBERS_IN_CACHE, _OUTCOMES_AT_ONCE = 600_000, 50_000, 5000
_NODES_AT_ONCE = 250
MOST_NUMBERS = 8_000_000
"""In the kernels of one table, and in what is held for one outcome."""


class TooLargeError(Exception):
    """A table does not fit in memory."""


@dataclass(frozen=True)
class BlockNodes:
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


def _shares(parts: Array, totals: Array) -> Array:
    """NaN where a total is too small to have kept its digits."""
    return np.asarray(parts / np.where(totals > 1e-200, totals, np.nan))


class Table:
    """At one fineness. Blocks that shape components are pools, and the others only weigh them."""

    def __init__(self, blocks: Sequence[BlockNodes], spacings: Sequence[ParameterSpacing], fineness: Fineness) -> None:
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
        self._priors = [self._merged(pool, _ALIKE * np.exp(-fineness.depth)) for pool in range(len(self._pools))]
        self._held = numbers_held(groups, [len(prior) for prior in self._priors])
        self._nodes = len(self._outer_prior) * sum(map(len, self._priors))

    def _merged(self, pool: int, tolerance: float) -> Array:
        """Joins the nodes whose kernels are all but equal, as far out in a vague hyperprior. Gives their prior."""
        prints = []
        for kernels in self.kernels:
            waves = np.cos(np.outer(np.arange(kernels[pool].shape[-1]), _FREQUENCIES))
            prints.append(np.round(np.hstack(kernels[pool] @ waves) / tolerance) + 0.0)
        first, inverse = distinct_rows(*prints)
        if len(first) > _WORTH_MERGING * len(inverse):
            return self._pools[pool].prior
        for kernels in self.kernels:
            kernels[pool] = np.take(kernels[pool], first, 1)
        return np.bincount(inverse, self._pools[pool].prior)

    def _add(self, spacing: ParameterSpacing, outer_weights: Array, fineness: Fineness) -> None:
        """The grid and the kernels of some like groups. Components that stand alone join the first pool."""
        kind = spacing.kind
        homes = dict.fromkeys(self._alone.block.shapes, (0, self._alone))
        homes |= {component: (i, pool) for i, pool in enumerate(self._pools) for component in pool.block.shapes}
        priors = {
            component: [(conditional(kind, component, values, size), size, fixed) for values, size, fixed in home.cases]
            for component, (_, home) in homes.items()
        }
        every = [(density, is_fixed) for cases in priors.values() for density, _, is_fixed in cases]
        self.grids.append(grid := KernelGrid(spacing.at(fineness), fineness.stretch, fineness.depth, every))
        if max(self._held, self._nodes * sum(len(each.points) for each in self.grids)) > MOST_NUMBERS:
            raise TooLargeError
        kernels = [np.zeros((len(outer_weights), len(pool.prior), len(grid.points))) for pool in self._pools]
        weights = [pool.weights([kind])[:, 0] for pool in self._pools]
        for component, (index, home) in homes.items():
            if any(np.any(each[:, component] != 1) for other, each in enumerate(weights) if other != index):
                fault = "a hyperparameter of one set of components stands in the weight of a component outside it"
                raise refusal(kind.arm.reduced.arm.prior.at, f"{fault}; a design needs the weights to have their own")
            factors = outer_weights[:, component, None, None] * weights[index][:, component, None]
            start = 0
            for density, size, is_fixed in priors[component]:
                # The one node of the components that stand alone serves all those of the pool.
                size = len(self._pools[index].prior) if home is self._alone else size
                for rows in np.array_split(np.arange(size), size // _NODES_AT_ONCE + 1):
                    kernels[index][:, start + rows] += factors[:, start + rows] * grid.masses(density, rows, is_fixed)
                start += size
        self.kernels.append(kernels)

    def _likelihoods(self, index: int, outcomes: JointOutcomes) -> tuple[Array, list[Array], Array]:
        """For the distinct data of some like groups: their likelihoods at the points, and their terms in each pool.

        Last comes the row of each group's data, as (members, outcomes).
        """
        kind, points = self.kinds[index], self.grids[index].points
        analyses, values = (table[:, kind.members].T.reshape(-1, 1) for table in (outcomes.analyses, outcomes.values))
        first, rows = distinct_rows(analyses, values)
        logs = kind.sample(analyses[first, 0], values[first, 0]).log(np.arange(len(first))[:, None], points[None]).value
        # A group with no estimate yet has an infinite standard error, and a level likelihood.
        logs = np.where(np.isinf(kind.sizes[analyses[first]]), 0, np.broadcast_to(logs, (len(first), len(points))))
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
            for pool, cavities in enumerate(cavities_of(self._priors, by_pool)):
                by_kind = np.split(cavities, np.cumsum([len(own) for own in rows])[:-1])
                for predictive, kernels, own in zip(predictives, self.kernels, by_kind, strict=True):
                    predictive += prior * (own.reshape(-1, own.shape[-1]) @ kernels[pool][outer]).reshape(
                        predictive.shape
                    )
        return predictives

    def _posteriors(self, outcomes: JointOutcomes) -> list[NodeMasses]:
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
            posteriors.append(grid.holding(_shares(masses, masses.sum(1, keepdims=True))))
        return posteriors

    def _from_posteriors(self, asked: Asked, outcomes: JointOutcomes) -> list[Array]:
        return [
            np.array([each.tabulated(posteriors) for each in questions]).reshape(len(questions), -1, len(outcomes)).T
            for questions, posteriors in zip(asked, self._posteriors(outcomes), strict=True)
        ]

    def _from_means(self, asked: Asked, outcomes: JointOutcomes) -> list[Array]:
        """The quicker way for counts in one pool, if each answer is the posterior mean of some function.

        That is the mean, over the nodes, of the answer given the hyperparameters, which few counts have between them.
        """
        prior = np.outer(self._outer_prior, self._priors[0]).ravel()
        terms, given, rows = [], [], []
        for index, (grid, questions) in enumerate(zip(self.grids, asked, strict=True)):
            likelihoods, _, of_members = self._likelihoods(index, outcomes)
            points = grid.holding(np.eye(len(grid.points)))
            functions = np.array([np.ones(len(grid.points)), *(each.tabulated(points) for each in questions)])
            # As a stack of small products, this would read the kernel once for each count.
            weighted = (functions * likelihoods[:, None]).reshape(-1, len(grid.points))
            sums = (weighted @ self.kernels[index][0].reshape(len(prior), -1).T).reshape(-1, len(functions), len(prior))
            sums /= sums[:, :1].max(2, keepdims=True)
            terms.append(np.where(np.abs(sums[:, 0]) < _LEAST_TERM, _LEAST_TERM, sums[:, 0]))
            given.append(sums[:, 1:] / terms[-1][:, None])
            rows.append(of_members)
        answers = [np.empty((*own.T.shape, len(questions))) for own, questions in zip(rows, asked, strict=True)]
        step = max(_NUMBERS_IN_CACHE // len(prior), 16)
        for start in range(0, len(outcomes), step):
            part = slice(start, start + step)
            factors = (
                own[member] for own, of_members in zip(terms, rows, strict=True) for member in of_members[:, part]
            )
            joint = prior * next(factors)
            for factor in factors:
                joint *= factor
            totals, places = joint.sum(1)[:, None, None], np.arange(len(joint))[:, None]
            for answer, own, of_members in zip(answers, given, rows, strict=True):
                # The outcomes are in order, so neighbours have few counts between them.
                counts = of_members[:, part].T
                least = counts.min()
                sums = joint @ own[least : counts.max() + 1].reshape(-1, len(prior)).T
                answer[part] = _shares(sums.reshape(len(joint), -1, answer.shape[2])[places, counts - least], totals)
        return answers

    def answers(self, asked: Asked, outcomes: JointOutcomes) -> Array:
        """As (outcomes, groups, questions), with 0 where a group is asked fewer questions than another."""
        members = [len(kind.members) for kind in self.kinds]
        is_normal = self.kinds[0].likelihood.is_normal
        points = sum(count * len(grid.points) for count, grid in zip(members, self.grids, strict=True))
        way, step = self._from_posteriors, max(_NUMBERS_AT_ONCE // (points + is_normal * sum(members) * self._nodes), 1)
        if len(self._priors) == 1 and not is_normal and all(each.is_linear for own in asked for each in own):
            columns = sum(len(own) * kind.most_outcomes for own, kind in zip(asked, self.kinds, strict=True))
            if columns < 2 * points and 3 * columns * self._nodes < MOST_NUMBERS:
                way, step = self._from_means, _OUTCOMES_AT_ONCE
        answers = np.zeros((len(outcomes), sum(members), max(map(len, asked))))
        for start in steps("Outcomes", range(0, len(outcomes), step)):
            part = slice(start, start + step)
            for kind, found in zip(self.kinds, way(asked, outcomes[part]), strict=True):
                answers[part, kind.members, : found.shape[2]] = found
        return answers
