"""Posterior means of functions of each group's parameter, after each of many joint outcomes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.interpolate import CubicSpline

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import Values, log_sum
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.likelihoods.observations import ArmLikelihood, Observation
from borrowspec.audit.direct.protocols.design.courses import distinct_rows
from borrowspec.audit.direct.protocols.groups.blocks import as_one_block, separated
from borrowspec.audit.direct.protocols.groups.grids import Fineness, SharedGrid
from borrowspec.audit.direct.protocols.groups.models import SharedModel
from borrowspec.audit.direct.protocols.groups.terms import Score, slices_of
from borrowspec.audit.direct.samples.grids import sobol_columns

_SUMMED = Fineness(7, 1.5e-3, 20), Fineness(8, 5e-4, 22)
_SAMPLED = Fineness(5, 0.15, 8)
_AROUND_CUTS = np.array([-0.3, -0.06, 0, 0.06, 0.3]), np.array([-0.25, -0.04, 0, 0.04, 0.25])
"""A small between-group sd makes a probability a step in the location. These shares of a panel close in on it."""
_LEAST_SUMMED, _LEAST_SAMPLED = -30, -9.5
"""The log probability below which a node is left out, if the prior and every probe give it less."""
_MOST_SAMPLED_NODES = 4096
_PROBES = np.array([0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 1])
"""The grid follows the posteriors after outcomes at these shares of their range."""
_KNOTS_APART = 10
"""Of a lattice of estimates, one in so many is integrated, and splines give the rest."""


@dataclass(frozen=True)
class GroupOutcomes:
    """The outcomes that one group may have at an analysis: for each size that it may have stopped at, in order."""

    sizes: tuple[float, ...]
    outcomes: tuple[tuple[float, ...], ...]

    def likelihoods(self, arm: DirectArm, size: int, outcomes: Array) -> list[ArmLikelihood]:
        declared = arm.groups[0].likelihood
        observed = [Observation(declared, np.float64(outcome), np.float64(self.sizes[size])) for outcome in outcomes]
        return [ArmLikelihood(observation.log_likelihood, observation.peaks) for observation in observed]


@dataclass(frozen=True)
class GroupScores:
    """Functions of one group's parameter, which may jump at the `cuts`. Equal ones have the same `key`."""

    key: Hashable
    functions: Sequence[Score]
    cuts: Array


def _probes(arms: Sequence[DirectArm], outcomes: Sequence[GroupOutcomes]) -> list[list[ArmLikelihood]]:
    """Sets of data in which the groups agree, which give the narrowest posteriors, and some in which they do not."""
    by_kind = {}
    for arm, own in zip(arms, outcomes, strict=True):
        if (own, *arm.settings.items()) not in by_kind:
            places = np.round(_PROBES * (len(own.outcomes[-1]) - 1)).astype(int)
            by_kind[own, *arm.settings.items()] = own.likelihoods(arm, -1, np.take(own.outcomes[-1], places))
    probes = [by_kind[own, *arm.settings.items()] for arm, own in zip(arms, outcomes, strict=True)]
    pairs = [*((place, place) for place in range(len(_PROBES))), (0, -1), (0, 5), (2, 4), (3, 7), (5, -1)]
    return [[of_group[pair[group % 2]] for group, of_group in enumerate(probes)] for pair in pairs]


class JointOutcomes:
    """Tables for each group, by outcome and node. With `is_sampled` they need only do for a simulation."""

    def __init__(
        self,
        arms: Sequence[DirectArm],
        outcomes: Sequence[GroupOutcomes],
        scores: Sequence[GroupScores],
        is_sampled: bool,
    ) -> None:
        if any(arm.depends_on_data for arm in arms):
            raise Unchecked("the audit's design of groups takes no prior that depends on the data")
        self._effort, self._is_sampled = arms[0].effort, is_sampled
        self._model = model = SharedModel(arms, [arm.values for arm in arms], _probes(arms, outcomes))
        grid = model.grid(_SAMPLED if is_sampled else self._effort(*_SUMMED))
        grid = model.cut_around(
            grid, [own.cuts for own in scores], np.zeros(1) if is_sampled else self._effort(*_AROUND_CUTS)
        )
        self._blocks = separated(model.terms[0], grid)
        self._nodes = [self._nodes_of(grid, block) for block in range(len(self._blocks.symbols))]
        if is_sampled:
            self._nodes, self._blocks = [self._sample(self._nodes)], as_one_block(model.terms[0], grid)
        self._alike: dict[Hashable, list[int]] = {}
        for group, (arm, terms) in enumerate(zip(arms, model.terms, strict=True)):
            self._alike.setdefault((id(terms), outcomes[group], scores[group].key, *arm.settings.items()), []).append(
                group
            )
        self._tables: list[list[Array]] = [[] for _ in arms]
        """For each group and block: the log factor and then the scores' means, as (1 + scores, rows, nodes)."""
        for first, *others in self._alike.values():
            tables = [self._table(first, outcomes[first], scores[first], block) for block in range(len(self._nodes))]
            for group in (first, *others):
                self._tables[group] = tables
        self._count = max(len(own.functions) for own in scores)

    def _nodes_of(self, grid: SharedGrid, block: int) -> tuple[Values, Array, Array]:
        """The values at the nodes that count, their log prior masses, and the logs of how much each is used."""
        symbols = self._blocks.symbols[block]
        log_prior = grid.log_prior(symbols)
        uses = [grid.summed_to(symbols, each.by_symbol[symbols[0]]) for each in self._model.sharings(grid) if symbols]
        if self._model.has_proper_prior:
            uses.append(log_prior - 3)
        log_use = log_sum(np.array(uses), 0).ravel()
        kept = log_use > (_LEAST_SAMPLED if self._is_sampled else _LEAST_SUMMED)
        return (
            {key: column[kept] for key, column in grid.columns(symbols).items()},
            log_prior.ravel()[kept],
            log_use[kept],
        )

    def _sample(self, blocks: Sequence[tuple[Values, Array, Array]]) -> tuple[Values, Array, Array]:
        """The product of the blocks' nodes; or if that is too large, an evenly spread sample of it."""
        counts = [len(log_prior) for _, log_prior, _ in blocks]
        is_whole = np.prod(counts, dtype=float) <= _MOST_SAMPLED_NODES or len(blocks) == 1
        places = (
            np.indices(counts).reshape(len(counts), -1) if is_whole else sobol_columns(len(counts), _MOST_SAMPLED_NODES)
        )
        values: dict[object, Array] = {}
        log_masses = 0.0
        for (columns, log_prior, log_use), rows in zip(blocks, places, strict=True):
            if not is_whole:
                shares = np.cumsum(np.exp(log_use))
                rows, log_prior = np.searchsorted(shares, rows * shares[-1]), log_prior - log_use
            values |= {symbol: column[rows] for symbol, column in columns.items()}
            log_masses = log_masses + log_prior[rows]
        return values, log_masses, log_masses

    def _integrals(self, group: int, position: int, own: GroupOutcomes, scores: GroupScores, values: Values) -> Array:
        """Of one term, as (1 + scores, outcomes, nodes)."""
        term, arm, found = self._model.terms[group][position], self._model.arms[group], []
        nodes, node_of = np.zeros((0, 1)), np.zeros(1, int)
        if term.shaping:
            nodes, node_of = np.unique([values[symbol] for symbol in term.shaping], axis=1, return_inverse=True)
        columns = dict(zip(term.shaping, nodes, strict=True))
        for size, outcomes in enumerate(own.outcomes):
            has_knots = arm.groups[0].likelihood.is_normal and len(outcomes) > 4 * _KNOTS_APART
            knots = np.union1d(outcomes[::_KNOTS_APART], outcomes[-1:]) if has_knots else outcomes
            integrals = term.integrals(columns, own.likelihoods(arm, size, knots), scores.functions, scores.cuts)
            found.append(CubicSpline(knots, integrals, axis=1)(outcomes) if has_knots else integrals)
        return np.concatenate(found, 1)[..., node_of.ravel()]

    def _table(self, group: int, own: GroupOutcomes, scores: GroupScores, block: int) -> Array:
        """Its rows are the outcomes under the first option, then those under the second, and so on."""
        values, log_prior, _ = self._nodes[block]
        terms, options = self._model.terms[group], self._blocks.options
        table = np.ones((1 + len(scores.functions), len(options), sum(map(len, own.outcomes)), len(log_prior)))
        for option, part in zip(options, table.swapaxes(0, 1), strict=True):
            part[0] = terms[option.terms[0]].log_weight(values) if block == option.weight_block else 0
            if block == option.block:
                part[0], part[1:] = -np.inf, 0
                for position in option.terms:
                    logs, *means = self._integrals(group, position, own, scores, values)
                    logs = logs + (terms[position].log_weight(values) if option.weight_block is None else 0)
                    part[0] = np.logaddexp(part[0], logs)
                    for of_score, mean in zip(part[1:], means, strict=True):
                        of_score += np.exp(logs - part[0]) * (mean - of_score)
        return table.reshape(len(table), -1, len(log_prior)).astype(np.float32 if self._is_sampled else float)

    def _one_by_one(self, rows: Array) -> Array:
        tables, log_prior = [of_blocks[0] for of_blocks in self._tables], self._nodes[0][1].astype(np.float32)
        means = np.zeros((len(rows), len(tables), self._count))
        for part in slices_of(len(rows), len(log_prior)):
            self._effort.spend(len(rows[part]) * len(log_prior) * len(tables) // 10)
            logs = sum((table[0, outcomes] for table, outcomes in zip(tables, rows[part].T, strict=True)), log_prior)
            masses = np.exp(logs - logs.max(1, keepdims=True))
            masses /= masses.sum(1, keepdims=True)
            for group, (table, outcomes) in enumerate(zip(tables, rows[part].T, strict=True)):
                means[part, group, : len(table) - 1] = np.einsum("srn,rn->rs", table[1:, outcomes], masses)
        return means

    def _block_sums(self, block: int, rows: Array, chosen: Array) -> Array:
        """One block's integral for each row of outcomes and options: plain, and then times each group's scores.

        It is a product of two matrices, whose rows are the distinct outcomes of half of the groups.
        """
        tables, log_prior = [of_blocks[block] for of_blocks in self._tables], self._nodes[block][1]
        has_outcome = np.array([option.block == block for option in self._blocks.options])
        sizes = np.array([table.shape[1] // len(has_outcome) for table in tables])
        rows = (chosen * sizes + rows[:, None] * has_outcome[chosen]).reshape(-1, len(tables))
        halves = np.array_split(np.arange(len(tables)), 2)
        (lefts, left_of), (rights, right_of) = (distinct_rows(rows[:, half]) for half in halves)
        places = rows[lefts][:, halves[0]], rows[rights][:, halves[1]]
        sums = np.zeros((1 + len(tables) * self._count, len(lefts), len(rights)))
        self._effort.spend(sums.size * len(log_prior) // 200)
        for nodes in slices_of(len(log_prior), (len(lefts) + len(rights)) // 8 + 1):
            factors, scored = [], []
            for half, own in zip(halves, places, strict=True):
                parts = [tables[group][:, :, nodes][:, outcomes] for group, outcomes in zip(half, own.T, strict=True)]
                factors.append(np.exp(sum((part[0] for part in parts), np.zeros((len(own), 1))) + log_prior[nodes] / 2))
                scored.append([factors[-1] * mean for part in parts for mean in part[1:]])
            left, right = factors
            pairs = [(left, right), *((each, right) for each in scored[0]), *((left, each) for each in scored[1])]
            for total, (first, second) in zip(sums, pairs, strict=True):
                total += first @ second.T
        return sums[:, left_of, right_of]

    def _by_halves(self, rows: Array) -> Array:
        groups = len(self._tables)
        chosen = np.array(list(product(range(len(self._blocks.options)), repeat=groups)))
        sums = np.prod([self._block_sums(block, rows, chosen) for block in range(len(self._nodes))], 0)
        sums = sums.reshape(-1, len(rows), len(chosen)).sum(2)
        return (sums[1:] / sums[0]).T.reshape(len(rows), groups, self._count)

    def means(self, rows: Array) -> Array:
        """As (rows, groups, scores), from the position of each group's outcome among its `GroupOutcomes`."""
        order = np.empty_like(rows)
        for groups in self._alike.values():
            order[:, groups] = np.take(groups, np.argsort(rows[:, groups], 1))
        in_order = np.take_along_axis(rows, order, 1)
        firsts, inverse = distinct_rows(in_order)
        means = (self._one_by_one if self._is_sampled else self._by_halves)(in_order[firsts])
        return means[inverse[:, None], np.argsort(order, 1)]
