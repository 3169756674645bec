"""Arranges a leaf's hyperparameters for integration: sums over their pieces outside, independent integrals apart."""

from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from itertools import product
from math import prod

import sympy as sp

from borrowspec.errors import listing, refusal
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

    def split(self, first: AbstractSet[sp.Symbol], second: AbstractSet[sp.Symbol]) -> "tuple[Block, Block] | None":
        """Two independent blocks that hold these two sets of symbols, if there are such."""
        blocks = _independent(dict(self.variables), sp.Mul.make_args(self.weight), [first, second])
        halves = [
            next((block for block in blocks if wanted & set(block.symbols)), Block()) for wanted in (first, second)
        ]
        complete = sum(len(half.variables) for half in halves) == len(self.variables)
        return (halves[0], halves[1]) if complete and halves[0] != halves[1] else None


def _independent(
    distributions: dict[sp.Symbol, Member], factors: tuple[sp.Expr, ...], ties: list[AbstractSet[sp.Symbol]]
) -> list[Block]:
    """The finest blocks that keep together each tie, each factor, and each hyperparameter with those in its prior."""
    ties = [
        *ties,
        *({symbol} | distribution.symbols for symbol, distribution in distributions.items()),
        *(f.free_symbols for f in factors),
    ]
    groups: list[set[sp.Symbol]] = []
    for tie in filter(None, (tie & set(distributions) for tie in ties)):
        joined = set(tie).union(*(group for group in groups if group & tie))
        groups = [*(group for group in groups if not group & tie), joined]
    return [
        Block(
            tuple(variable for variable in distributions.items() if variable[0] in group),
            sp.Mul(*(factor for factor in factors if factor.free_symbols & group)),
        )
        for group in groups
    ]


@dataclass(frozen=True)
class HyperpriorCase:
    """A leaf, with one piece chosen from the prior of each of its hyperparameters."""

    fixed: tuple[tuple[sp.Symbol, sp.Expr], ...]
    """The hyperparameters whose piece is a single value."""
    factors: tuple[sp.Expr, ...]
    """Those of its weight that depend on no continuous hyperparameter."""
    outer: tuple[Block, ...]
    """Those that only weigh the leaf."""
    inner: Block
    """Those that shape it."""
    distribution: Node
    reduced: tuple[Block, Node]
    """`inner` and `law`, with every normal hyperparameter in a normal mean integrated out in closed form."""

    @property
    def weight(self) -> sp.Expr:
        return sp.Mul(*self.factors)


def closure(symbols: AbstractSet[sp.Symbol], priors: Mapping[sp.Symbol, tuple[Weighted, ...]]) -> list[sp.Symbol]:
    """The hyperparameters among the symbols and in their priors, each after those that it depends on."""
    found = set(symbols)
    for symbol in reversed(list(priors)):
        if symbol in found:
            found.update(*(part.distribution.symbols | part.weight.free_symbols for part in priors[symbol]))
    return [symbol for symbol in priors if symbol in found]


def hyperparameters_of(component: Component, priors: Mapping[sp.Symbol, tuple[Weighted, ...]]) -> list[sp.Symbol]:
    return closure(component.distribution.symbols | component.weight.free_symbols | component.mixed_by, priors)


def cases_of(
    component: Component, priors: Mapping[sp.Symbol, tuple[Weighted, ...]], scale: Scale
) -> tuple[HyperpriorCase, ...]:
    symbols = hyperparameters_of(component, priors)
    if prod(len(priors[symbol]) for symbol in symbols) > MAX_CASES:
        raise refusal(
            component.at, f"its hyperparameters have too many combinations of values: the limit is {MAX_CASES}"
        )
    choices = product(*(priors[symbol] for symbol in symbols))
    return tuple(_case(component, dict(zip(symbols, choice, strict=True)), scale) for choice in choices)


def _case(component: Component, chosen: dict[sp.Symbol, Weighted], scale: Scale) -> HyperpriorCase:
    continuous = {symbol: part.distribution for symbol, part in chosen.items() if isinstance(part.distribution, Member)}
    for distribution in (component.distribution, *(part.distribution for part in chosen.values())):
        if isinstance(distribution, Point) and (moving := distribution.symbols & set(continuous)):
            name = min(map(str, moving))
            raise refusal(
                component.at, f"a single value cannot be the continuous '{name}'; write its distribution here instead"
            )
    weights = (*component.factors, *(part.weight for part in chosen.values()))
    factors = tuple(factor for weight in weights for factor in sp.Mul.make_args(weight) if factor != 1)
    shaping = component.distribution.symbols & set(continuous)
    blocks = _independent(continuous, factors, [shaping])
    for block in blocks:
        if len(block.variables) > MAX_DIMENSIONS:
            names = listing(map(str, block.symbols), "and")
            raise refusal(
                component.at, f"too many continuous hyperparameters ({names}): a component has at most {MAX_DIMENSIONS}"
            )
    inner = next((block for block in blocks if shaping & set(block.symbols)), Block())
    return HyperpriorCase(
        tuple(
            (symbol, part.distribution.value) for symbol, part in chosen.items() if isinstance(part.distribution, Point)
        ),
        tuple(factor for factor in factors if not factor.free_symbols & set(continuous)),
        tuple(block for block in blocks if block is not inner),
        inner,
        component.distribution,
        absorbed(inner, component.distribution, scale),
    )


def absorbed(block: Block, distribution: Node, scale: Scale, keep: sp.Symbol | None = None) -> tuple[Block, Node]:
    for symbol, prior in reversed(block.variables):
        if symbol == keep or not (
            isinstance(distribution, Member) and is_normal(distribution, scale) and is_normal(prior, IDENTITY)
        ):
            continue
        mean, variance = distribution.parameters
        others = tuple(variable for variable in block.variables if variable[0] != symbol)
        elsewhere = (variance * block.weight).free_symbols.union(*(other.symbols for _, other in others))
        if symbol in elsewhere or not mean.is_polynomial(symbol) or (slope := mean.diff(symbol)).has(symbol):
            continue
        distribution = Member(
            distribution.family,
            (mean.xreplace({symbol: prior.parameters[0]}), variance + slope**2 * prior.parameters[1]),
        )
        block = Block(others, block.weight)
    return block, distribution
