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
    outer: sp.Symbol | None = None
    """A hyperparameter that several blocks involve. It comes first."""
    is_given: bool = False
    """Whether the prior of `outer` is left to another block."""

    @property
    def outer_part(self) -> Member | sp.Expr | None:
        """The part of the prior of `outer`, or its value."""
        parts: dict[sp.Symbol | None, Member | sp.Expr] = dict((*self.fixed, *self.variables))
        return parts.get(self.outer)

    def lacks_prior(self, symbol: sp.Symbol) -> bool:
        return self.is_given and symbol == self.outer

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


def _cases(symbols: list[sp.Symbol], reduced: ReducedArm, outer: sp.Symbol | None) -> tuple[BlockCase, ...]:
    """`outer` is None for a block that does not involve it."""
    priors = {symbol: reduced.hyperpriors[symbol] for symbol in symbols}
    is_given = outer is not None and outer not in symbols
    if is_given:
        distributions = dict.fromkeys(part.distribution for part in reduced.hyperpriors[outer])
        priors = {outer: tuple(Weighted(sp.S.One, each) for each in distributions)} | priors
    at, names = reduced.arm.prior.at, listing(map(str, priors), "and") if priors else ""
    if prod(map(len, priors.values())) > MAX_CASES:
        raise refusal(at, f"{names} have too many combinations of values: the limit is {MAX_CASES}")
    cases = []
    for choice in product(*priors.values()):
        parts = [(symbol, part.distribution) for symbol, part in zip(priors, choice, strict=True)]
        variables = tuple((symbol, prior) for symbol, prior in parts if isinstance(prior, Member))
        if len(variables) > MAX_DIMENSIONS:
            message = f"components that share hyperparameters are integrated together, and these have {names}"
            raise refusal(at, f"{message}: with groups, the limit is {MAX_DIMENSIONS} continuous ones")
        fixed = tuple((symbol, prior.value) for symbol, prior in parts if isinstance(prior, Point))
        assert len(fixed) + len(variables) == len(priors)
        weight = sp.Mul(*(part.weight for part in choice))
        cases.append(BlockCase(fixed, variables, weight, outer=outer, is_given=is_given))
    return tuple(cases)


def _priors(reduced: ReducedArm) -> dict[sp.Symbol, tuple[Weighted, ...]]:
    return {symbol: parts for symbol, parts in reduced.hyperpriors.items() if symbol in reduced.used_symbols}


def _factors(reduced: ReducedArm) -> list[list[sp.Expr]]:
    """Of each component's weight."""
    return [[factor for weight in each.factors for factor in sp.Mul.make_args(weight)] for each in reduced.components]


def _independent(reduced: ReducedArm, outer: sp.Symbol | None) -> list[tuple[set[sp.Symbol], bool]]:
    """The sets of the other hyperparameters that are independent given `outer`, and whether each involves that."""
    priors = _priors(reduced)
    ties = [component.distribution.symbols for component in reduced.components]
    ties += [frozenset(factor.free_symbols) for listed in _factors(reduced) for factor in listed]
    ties += [frozenset({symbol, *symbols_of(parts)}) for symbol, parts in priors.items()]
    sets = tied_together(priors.keys() - {outer}, ties)
    return [(tied, any(outer in tie and tie & tied for tie in ties)) for tied in sets]


def best_outer(reduced: ReducedArm) -> sp.Symbol | None:
    """The hyperparameter, if any, given which a block as large as is allowed, or larger, falls into smaller ones."""
    priors = _priors(reduced)
    continuous = {
        symbol for symbol, parts in priors.items() if any(isinstance(part.distribution, Member) for part in parts)
    }

    def most_dimensions(outer: sp.Symbol | None) -> int:
        sets = [tied | {outer} if involves else tied for tied, involves in _independent(reduced, outer)]
        return max((len(continuous.intersection(each)) for each in sets), default=0)

    if most_dimensions(None) < MAX_DIMENSIONS:
        return None
    roots = [symbol for symbol, parts in priors.items() if priors.keys().isdisjoint(symbols_of(parts))]
    return min([None, *roots], key=most_dimensions)


def shared_blocks(reduced: ReducedArm, outer: sp.Symbol | None = None) -> list[SharedBlock]:
    """The first block has no hyperparameter. It holds the fixed weights, and the components that stand alone.

    With `outer`, that has a block to itself, and the others are independent only given it.
    """
    priors = _priors(reduced)
    sets = [(set(), False), *([] if outer is None else [({outer}, True)]), *_independent(reduced, outer)]
    blocks = []
    for tied, involves_outer in sets:
        symbols = [symbol for symbol in priors if symbol in tied]

        def belongs(used: frozenset[sp.Symbol] | set[sp.Symbol], tied: set[sp.Symbol] = tied) -> bool:
            random = priors.keys() & used
            return random == tied or bool((random - {outer}) & tied)

        weights = [sp.Mul(*(each for each in listed if belongs(each.free_symbols))) for listed in _factors(reduced)]
        shapes = [k for k, component in enumerate(reduced.components) if belongs(component.distribution.symbols)]
        cases = _cases(symbols, reduced, outer if involves_outer else None)
        blocks.append(SharedBlock(tuple(symbols), cases, tuple(weights), tuple(shapes)))
    return blocks
