"""Arranges the hyperparameters of groups into blocks that are independent before the data.

A group's likelihood of the hyperparameters is a sum over its components, and each term of that sum is a product with
one factor from each block.
"""

from dataclasses import dataclass, replace
from itertools import product
from math import prod

import sympy as sp

from borrowspec.errors import listing, refusal
from borrowspec.graph.cases import MAX_CASES, MAX_DIMENSIONS, Variables, symbols_of, tied_together
from borrowspec.graph.nodes import Member, Point, Weighted
from borrowspec.graph.reduction import ReducedArm


@dataclass(frozen=True)
class BlockCase:
    """A block, with one part chosen from the prior of each of its hyperparameters."""

    fixed: tuple[tuple[sp.Symbol, sp.Expr], ...]
    """The hyperparameters whose part is a single value."""
    variables: Variables
    """The continuous ones, each after those that its prior uses."""
    weight: sp.Expr
    """The prior probability of that choice."""
    relative: frozenset[sp.Symbol] = frozenset()
    """The hyperparameters whose nodes move with the centre and the width of their priors."""

    @property
    def made_relative(self) -> "BlockCase":
        """With every hyperparameter so whose prior uses another. That resolves a prior that can be very narrow."""
        symbols = {symbol for symbol, _ in self.variables}
        return replace(self, relative=frozenset(symbol for symbol, prior in self.variables if prior.symbols & symbols))


@dataclass(frozen=True)
class SharedBlock:
    """Hyperparameters that are integrated together, and what each component takes from them."""

    symbols: tuple[sp.Symbol, ...]
    cases: tuple[BlockCase, ...]
    weights: tuple[sp.Expr, ...]
    """For each component, the factor of its weight that depends on this block."""
    shapes: tuple[int, ...]
    """The components whose distributions depend on it."""


def _cases(symbols: list[sp.Symbol], reduced: ReducedArm) -> tuple[BlockCase, ...]:
    at, names = reduced.arm.prior.at, listing(map(str, symbols), "and") if symbols else ""
    if prod(len(reduced.hyperpriors[symbol]) for symbol in symbols) > MAX_CASES:
        raise refusal(at, f"{names} have too many combinations of values: the limit is {MAX_CASES}")
    cases = []
    for choice in product(*(reduced.hyperpriors[symbol] for symbol in symbols)):
        parts = [(symbol, part.distribution) for symbol, part in zip(symbols, choice, strict=True)]
        variables = tuple((symbol, prior) for symbol, prior in parts if isinstance(prior, Member))
        if len(variables) > MAX_DIMENSIONS:
            message = f"components that share hyperparameters are integrated together, and these have {names}"
            raise refusal(at, f"{message}: with groups, the limit is {MAX_DIMENSIONS} continuous ones")
        fixed = tuple((symbol, prior.value) for symbol, prior in parts if isinstance(prior, Point))
        assert len(fixed) + len(variables) == len(symbols)
        cases.append(BlockCase(fixed, variables, sp.Mul(*(part.weight for part in choice))))
    return tuple(cases)


def shared_blocks(reduced: ReducedArm) -> list[SharedBlock]:
    """The first block has no hyperparameter. It holds the fixed weights, and the components that stand alone."""
    priors: dict[sp.Symbol, tuple[Weighted, ...]] = {
        symbol: parts for symbol, parts in reduced.hyperpriors.items() if symbol in reduced.used_symbols
    }
    factors = [
        [factor for weight in component.factors for factor in sp.Mul.make_args(weight)]
        for component in reduced.components
    ]
    ties = [component.distribution.symbols for component in reduced.components]
    ties += [frozenset(factor.free_symbols) for listed in factors for factor in listed]
    ties += [frozenset({symbol, *symbols_of(parts)}) for symbol, parts in priors.items()]
    blocks = []
    for tied in [set(), *tied_together(priors.keys(), ties)]:
        symbols = [symbol for symbol in priors if symbol in tied]

        def belongs(used: frozenset[sp.Symbol] | set[sp.Symbol], tied: set[sp.Symbol] = tied) -> bool:
            return bool(used & tied) if tied else used.isdisjoint(priors)

        weights = [sp.Mul(*(factor for factor in listed if belongs(factor.free_symbols))) for listed in factors]
        shapes = [k for k, component in enumerate(reduced.components) if belongs(component.distribution.symbols)]
        blocks.append(SharedBlock(tuple(symbols), _cases(symbols, reduced), tuple(weights), tuple(shapes)))
    return blocks
