"""Arranges a component's hyperparameters for integration.

The parts of each hyperprior are summed over outside, which gives the component's cases. Within a case, continuous
hyperparameters that are independent of one another are integrated apart, in blocks.
"""

from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import sympy as sp

from borrowspec.errors import Location, listing, refusal
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.graph.components import Component
from borrowspec.graph.nodes import Member, Node, Point, Weighted, is_normal

MAX_DIMENSIONS, MAX_CASES = 3, 400

Variables = tuple[tuple[sp.Symbol, Member], ...]


@dataclass(frozen=True)
class Block:
    """Continuous hyperparameters that are integrated together, and the factor of the weight that depends on them."""

    variables: Variables = ()
    weight: sp.Expr = sp.S.One

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(symbol for symbol, _ in self.variables)

    @property
    def depends_on(self) -> frozenset[sp.Symbol]:
        """The symbols in its weight and its hyperpriors."""
        return frozenset(self.weight.free_symbols).union(*(prior.symbols for _, prior in self.variables))

    def split(self, first: AbstractSet[sp.Symbol], second: AbstractSet[sp.Symbol]) -> "tuple[Block, Block] | None":
        """Two independent blocks that hold these two sets of symbols and leave no variable out, if there are such."""
        blocks = _independent(dict(self.variables), sp.Mul.make_args(self.weight), [first, second])
        one, other = _block_with(first, blocks), _block_with(second, blocks)
        if one == other or len(one.variables) + len(other.variables) != len(self.variables):
            return None
        return one, other


def _block_with(symbols: AbstractSet[sp.Symbol], blocks: list[Block]) -> Block:
    """The block that holds any of these symbols, or an empty one."""
    return next((block for block in blocks if symbols & set(block.symbols)), Block())


def tied_together(symbols: AbstractSet[sp.Symbol], ties: Iterable[AbstractSet[sp.Symbol]]) -> list[set[sp.Symbol]]:
    """The finest sets of these symbols that keep each tie whole. A symbol in no tie is left out."""
    groups: list[set[sp.Symbol]] = []
    for tie in ties:
        joined = set(symbols & tie)
        if joined:
            touched = [group for group in groups if group & joined]
            groups = [group for group in groups if not group & joined]
            groups.append(joined.union(*touched))
    return groups


def _independent(
    hyperpriors: dict[sp.Symbol, Member], factors: tuple[sp.Expr, ...], together: list[AbstractSet[sp.Symbol]]
) -> list[Block]:
    """The finest blocks that keep whole each set in `together`, each factor, and each hyperparameter with its prior."""
    ties = list(together)
    ties += [prior.symbols | {symbol} for symbol, prior in hyperpriors.items()]
    ties += [factor.free_symbols for factor in factors]
    blocks = []
    for group in tied_together(hyperpriors.keys(), ties):
        variables = tuple((symbol, prior) for symbol, prior in hyperpriors.items() if symbol in group)
        blocks.append(Block(variables, sp.Mul(*(factor for factor in factors if factor.free_symbols & group))))
    return blocks


@dataclass(frozen=True)
class HyperpriorCase:
    """A component, with one part chosen from the prior of each of its hyperparameters."""

    fixed: tuple[tuple[sp.Symbol, sp.Expr], ...]
    """The hyperparameters whose part is a single value."""
    factors: tuple[sp.Expr, ...]
    """The factors of its weight that depend on no continuous hyperparameter."""
    outer: tuple[Block, ...]
    """The hyperparameters that only weigh the component."""
    inner: Block
    """Those that shape it."""
    distribution: Node
    reduced: tuple[Block, Node]
    """`inner` and `distribution`, with every normal hyperparameter in a normal mean integrated out in closed form."""

    @property
    def weight(self) -> sp.Expr:
        return sp.Mul(*self.factors)

    @cached_property
    def shaping(self) -> frozenset[sp.Symbol]:
        """The symbols on which its integrals depend."""
        blocks = (block.depends_on for block in (*self.outer, self.inner))
        return self.distribution.symbols.union(dict(self.fixed), *blocks)


def symbols_of(parts: Iterable[Weighted]) -> set[sp.Symbol]:
    """The symbols in the weights and the distributions of a mixture's parts."""
    return set().union(*(part.distribution.symbols | part.weight.free_symbols for part in parts))


def closure(symbols: AbstractSet[sp.Symbol], priors: Mapping[sp.Symbol, tuple[Weighted, ...]]) -> list[sp.Symbol]:
    """The hyperparameters among the symbols and in their priors, each after those that it depends on."""
    found = set(symbols)
    for symbol in reversed(list(priors)):
        if symbol in found:
            found |= symbols_of(priors[symbol])
    return [symbol for symbol in priors if symbol in found]


def hyperparameters_of(component: Component, priors: Mapping[sp.Symbol, tuple[Weighted, ...]]) -> list[sp.Symbol]:
    """The random hyperparameters that shape or weigh a component, each after those that it depends on."""
    return closure(component.distribution.symbols | component.weight.free_symbols | component.mixed_by, priors)


def cases_of(
    component: Component, priors: Mapping[sp.Symbol, tuple[Weighted, ...]], scale: Scale
) -> tuple[HyperpriorCase, ...]:
    """One case for each way to take a part of every hyperprior. `scale` is the component's working scale."""
    symbols = hyperparameters_of(component, priors)
    if prod(len(priors[symbol]) for symbol in symbols) > MAX_CASES:
        raise refusal(
            component.at, f"its hyperparameters have too many combinations of values: the limit is {MAX_CASES}"
        )
    choices = product(*(priors[symbol] for symbol in symbols))
    return tuple(_case(component, dict(zip(symbols, choice, strict=True)), scale) for choice in choices)


def _refuse_moving_points(distributions: Iterable[Node], continuous: AbstractSet[sp.Symbol], at: Location) -> None:
    for distribution in distributions:
        moving = distribution.symbols & continuous
        if isinstance(distribution, Point) and moving:
            name = min(map(str, moving))
            raise refusal(at, f"a single value cannot be the continuous '{name}'; write its distribution here instead")


def _refuse_large_blocks(blocks: Iterable[Block], at: Location) -> None:
    for block in blocks:
        if len(block.variables) > MAX_DIMENSIONS:
            names = listing(map(str, block.symbols), "and")
            message = f"too many continuous hyperparameters ({names}): a component has at most {MAX_DIMENSIONS}"
            raise refusal(at, message)


def _case(component: Component, chosen: dict[sp.Symbol, Weighted], scale: Scale) -> HyperpriorCase:
    hyperpriors = {symbol: part.distribution for symbol, part in chosen.items()}
    continuous = {symbol: prior for symbol, prior in hyperpriors.items() if isinstance(prior, Member)}
    _refuse_moving_points([component.distribution, *hyperpriors.values()], set(continuous), component.at)
    weights = (*component.factors, *(part.weight for part in chosen.values()))
    factors = tuple(factor for weight in weights for factor in sp.Mul.make_args(weight) if factor != 1)
    blocks = _independent(continuous, factors, [component.distribution.symbols])
    _refuse_large_blocks(blocks, component.at)
    inner = _block_with(component.distribution.symbols, blocks)
    return HyperpriorCase(
        fixed=tuple((symbol, prior.value) for symbol, prior in hyperpriors.items() if isinstance(prior, Point)),
        factors=tuple(factor for factor in factors if not factor.free_symbols & set(continuous)),
        outer=tuple(block for block in blocks if block is not inner),
        inner=inner,
        distribution=component.distribution,
        reduced=absorbed(inner, component.distribution, scale),
    )


def absorbed(block: Block, distribution: Node, scale: Scale, keep: sp.Symbol | None = None) -> tuple[Block, Node]:
    """Integrates out in closed form each normal hyperparameter but `keep` that only shifts a normal mean, linearly.

    Returns the block of the remaining hyperparameters, and the distribution given those.
    """
    if not (isinstance(distribution, Member) and is_normal(distribution, scale)):
        return block, distribution
    mean, variance = distribution.parameters
    for symbol, prior in reversed(block.variables):
        if symbol == keep or not is_normal(prior, IDENTITY):
            continue
        rest = Block(tuple(variable for variable in block.variables if variable[0] != symbol), block.weight)
        if symbol in rest.depends_on or variance.has(symbol) or not mean.is_polynomial(symbol):
            continue
        slope = mean.diff(symbol)
        if not slope.has(symbol):
            prior_mean, prior_variance = prior.parameters
            mean, variance = mean.xreplace({symbol: prior_mean}), variance + slope**2 * prior_variance
            block = rest
    return block, Member(distribution.family, (mean, variance))
