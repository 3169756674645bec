"""Splits the shared hyperparameters into blocks that are independent once it is known which term each group has.

Two exchangeable components have four hyperparameters, which no product rule holds. But given each group's component,
the integral is a product of two double ones. So the sum runs over the groups' options, where that is cheaper.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import sympy as sp

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.model.priors.terms import symbols_of_terms
from borrowspec.audit.direct.protocols.groups.grids import TOO_MANY_NODES, SharedGrid
from borrowspec.audit.direct.protocols.groups.terms import SharedTerm

_MOST_NODES, _MOST_CHOICES = 4e6, 2e6
_MATRIX_SPEED = 40
"""A term of a matrix product is so many times cheaper than one of a sum of logs."""


@dataclass(frozen=True)
class Option:
    """Some terms of the prior, by position, whose sum is a product with a factor in each of one or two blocks."""

    terms: tuple[int, ...]
    block: int
    """That of the terms' shapes."""
    weight_block: int | None = None
    """That of the weight, if it is another. The option then has one term."""


@dataclass(frozen=True)
class Blocks:
    """Each group takes one of the `options`. With one block there is one option, which holds every term."""

    symbols: Sequence[Sequence[sp.Symbol]]
    options: Sequence[Option]

    def of(self, symbol: sp.Symbol) -> int:
        return next(index for index, block in enumerate(self.symbols) if symbol in block)

    def option_of(self, position: int) -> int:
        return next(index for index, option in enumerate(self.options) if position in option.terms)


def _joined(symbols: Sequence[sp.Symbol], links: Iterable[Iterable[sp.Symbol]]) -> list[list[sp.Symbol]]:
    blocks = [{symbol} for symbol in symbols]
    for link in map(set, links):
        touched = [block for block in blocks if block & link]
        if touched:
            blocks = [block for block in blocks if not block & link] + [set().union(*touched)]
    return [[symbol for symbol in symbols if symbol in block] for block in blocks]


def as_one_block(terms: Sequence[SharedTerm], grid: SharedGrid) -> Blocks:
    return Blocks([grid.symbols], [Option(tuple(range(len(terms))), 0)])


def separated(terms: Sequence[SharedTerm], grid: SharedGrid) -> Blocks:
    """As many blocks as the priors allow."""
    priors = terms[0].arm.hyperpriors
    links = [[symbol, *symbols_of_terms(priors[symbol])] for symbol in grid.symbols]
    links += [term.shaping for term in terms] + [term.weighing for term in terms]
    blocks = Blocks(_joined(grid.symbols, links) or [[]], ())
    apart, by_block = [], dict[int, list[int]]()
    for position, term in enumerate(terms):
        homes = [blocks.of(symbols[0]) for symbols in (term.shaping, term.weighing) if symbols]
        if len(set(homes)) > 1:
            apart.append(Option((position,), *homes))
        else:
            by_block.setdefault(homes[0] if homes else 0, []).append(position)
    return Blocks(blocks.symbols, [*(Option(tuple(found), block) for block, found in by_block.items()), *apart])


def cheapest_blocks(terms: Sequence[SharedTerm], grid: SharedGrid, groups: int) -> Blocks:
    """Raises Unchecked if neither way is within reach."""
    costs = {}
    for index, blocks in enumerate(candidates := (as_one_block(terms, grid), separated(terms, grid))):
        nodes = [math.prod(grid.shape(block)) for block in blocks.symbols]
        choices = float(len(blocks.options)) ** min(groups, 200)
        if max(nodes) <= _MOST_NODES and choices <= _MOST_CHOICES:
            costs[index] = sum(nodes) * (groups * len(terms) + groups * choices**0.5 + choices / _MATRIX_SPEED)
    if not costs:
        raise Unchecked(TOO_MANY_NODES)
    return candidates[min(costs, key=lambda index: costs[index])]
