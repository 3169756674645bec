"""The posterior of the shared hyperparameters on a grid, and with it the probability of each group's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.formulas import log_sum
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.protocols.groups.blocks import Blocks
from borrowspec.audit.direct.protocols.groups.grids import SharedGrid

_TERMS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class TermFactors:
    """One term of one group after its data, as logs on the grid."""

    weight: Array
    predictive: Array


def _over_choices(tables: Sequence[Array], nodes: slice) -> Array:
    """From tables (options, nodes) of some groups, the sum of their logs as (choices of options, nodes)."""
    total = np.zeros((1, 1))
    for table in tables:
        total = total[:, None] + table[:, nodes]
        total = total.reshape(-1, total.shape[-1])
    return total


class _BlockSums:
    """One block's integral under every choice of options, as a matrix: half of the groups choose the row."""

    def __init__(self, log_prior: Array, tables: Sequence[Array]) -> None:
        self._count, self._options = len(log_prior), len(tables[0])
        self._halves = tables[: len(tables) // 2], tables[len(tables) // 2 :]
        self._log_prior = log_prior
        step = max(_TERMS_AT_ONCE // self._options ** len(self._halves[1]), 1)
        self._parts = [slice(start, start + step) for start in range(0, self._count, step)]
        self._tops = [np.max([self._logs(half, part).max(1) for part in self._parts], 0) for half in (0, 1)]
        self._sums = sum(self._scaled(0, part) @ self._scaled(1, part).T for part in self._parts) + 1e-300
        self.logs = np.log(self._sums) + np.add.outer(*self._tops)

    def _logs(self, half: int, nodes: slice) -> Array:
        return _over_choices(self._halves[half], nodes) + np.maximum(self._log_prior[nodes], -1e4) / 2

    def _scaled(self, half: int, nodes: slice) -> Array:
        return np.exp(self._logs(half, nodes) - self._tops[half][:, None])

    def shares(self, chances: Array) -> Array:
        """From each choice's probability, that of a group's option and a node, as (groups, options, nodes)."""
        ratios, found = chances / self._sums, []
        for part in self._parts:
            left, right = self._scaled(0, part), self._scaled(1, part)
            by_group = []
            for tables, masses in zip(self._halves, (left * (ratios @ right), right * (ratios.T @ left)), strict=True):
                for group in range(len(tables)):
                    by_group.append(masses.reshape(self._options**group, self._options, -1, left.shape[1]).sum((0, 2)))
            found.append(np.array(by_group))
        return np.concatenate(found, -1)


class Sharing:
    """After one set of data. `factors` has those of each term, for each group."""

    def __init__(self, grid: SharedGrid, blocks: Blocks, factors: Sequence[Sequence[TermFactors]]) -> None:
        self.grid, self.blocks, self.factors = grid, blocks, factors
        self._shares: list[Array] = []
        if len(blocks.options) == 1:
            logs = [
                grid.log_prior(symbols) + sum(self._log_factor(group, 0, block) for group in range(len(factors)))
                for block, symbols in enumerate(blocks.symbols)
            ]
            self.log_predictive = float(sum(map(log_sum, logs)))
            self.log_masses = [of_block - log_sum(of_block) for of_block in logs]
            """For each block, those of its posterior."""
        else:
            self._sum_over_choices()

    def _log_factor(self, group: int, index: int, block: int) -> Array:
        """The factor of one of a group's options that lies in this block."""
        option = self.blocks.options[index]
        terms = [self.factors[group][position] for position in option.terms]
        if block == option.weight_block:
            return terms[0].weight
        if block != option.block:
            return 0.0
        if option.weight_block is not None:
            return terms[0].predictive
        return reduce(np.logaddexp, [term.weight + term.predictive for term in terms])

    def _sum_over_choices(self) -> None:
        groups, options = range(len(self.factors)), range(len(self.blocks.options))
        shapes = [self.grid.shape(symbols) for symbols in self.blocks.symbols]
        sums = []
        for block, (symbols, shape) in enumerate(zip(self.blocks.symbols, shapes, strict=True)):
            tables = [
                np.array([np.broadcast_to(self._log_factor(group, index, block), shape).ravel() for index in options])
                for group in groups
            ]
            sums.append(_BlockSums(self.grid.log_prior(symbols).ravel(), tables))
        logs = sum(of_block.logs for of_block in sums)
        self.log_predictive = float(log_sum(logs))
        for of_block, shape in zip(sums, shapes, strict=True):
            shares = of_block.shares(np.exp(logs - self.log_predictive))
            self._shares.append(shares.reshape(len(groups), len(options), *shape))
        self.log_masses = [np.log(shares[0].sum(0)) for shares in self._shares]

    @cached_property
    def by_symbol(self) -> dict[sp.Symbol, Array]:
        """For each hyperparameter, the log masses of its block."""
        return {symbol: self.log_masses[self.blocks.of(symbol)] for symbol in self.grid.symbols}

    def log_masses_of(self, group: int, position: int) -> Array:
        """The probability that a group has this term, at each node of the block of the term's shape."""
        index = self.blocks.option_of(position)
        option, term = self.blocks.options[index], self.factors[group][position]
        logs = np.log(self._shares[option.block][group, index]) if self._shares else self.log_masses[option.block]
        if len(option.terms) == 1:
            return logs
        share = term.weight + term.predictive - self._log_factor(group, index, option.block)
        return logs + np.nan_to_num(share, nan=-np.inf, neginf=-np.inf)
