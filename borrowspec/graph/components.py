"""Flattens a prior into components: each a name, a weight, and a distribution given some hyperparameters."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import sympy as sp

from borrowspec.errors import Location, refusal
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.symbols import positive
from borrowspec.graph import rewrites
from borrowspec.graph.arrangements import Declared, Linked, MetaAnalytic
from borrowspec.graph.nodes import Member, Mixture, Node, Point, Truncated, Weighted
from borrowspec.spec.tree import UNBOUNDED, Bounds, Link


@dataclass(frozen=True)
class Component:
    """One term of a prior that is written as a flat mixture."""

    path: tuple[str, ...]
    """Empty for a prior without components. The values of a `discrete` prior share one path."""
    factors: tuple[sp.Expr, ...]
    """Its weight in each mixture that holds it, outermost first."""
    distribution: Node
    """Its conditional prior: a `Point`, a `Member`, or a `Linked` or `MetaAnalytic` node that may be `Truncated`."""
    at: Location
    declared: Node
    """The distribution before any link."""
    links: tuple[Link, ...] = ()
    """The links that spread it, innermost first. A spike has none of its own."""
    role: str | None = None
    mixed_by: frozenset[sp.Symbol] = frozenset()
    """The symbols in the weights of every mixture of named components that holds it."""

    @property
    def weight(self) -> sp.Expr:
        return sp.Mul(*self.factors)

    @property
    def meta_analysis(self) -> MetaAnalytic | None:
        """The meta-analysis that it holds, whether cut, linked or as it is."""
        whole = self.declared.whole if isinstance(self.declared, Truncated) else self.declared
        return whole if isinstance(whole, MetaAnalytic) else None

    @property
    def name(self) -> str:
        return "/".join(self.path)


@dataclass(frozen=True)
class Mass:
    """The probability that a distribution gives to a range: what a component keeps when its mixture is truncated."""

    distribution: Node
    cut: Bounds
    scale: Scale

    @property
    def symbols(self) -> frozenset[sp.Symbol]:
        return self.distribution.symbols.union(sp.Tuple(*self.cut).free_symbols)


class Flattener:
    """Flattens the priors of one arm, and collects what must be integrated before their weights are known."""

    def __init__(self, random: Collection[sp.Symbol]) -> None:
        """`random` are the hyperparameters that have a prior."""
        self.random = set(random)
        self.masses: dict[sp.Symbol, Mass] = {}
        self.unnormalised: dict[tuple[Node, Scale], Location] = {}
        """The formulas and truncated members, which may turn out to have no mass, or infinite mass."""

    def components(self, prior: Node, scale: Scale) -> list[Component]:
        """The components of a prior that `node_of` has built, whose variable has this working scale."""
        assert isinstance(prior, Declared)
        components = self._flattened(prior, scale, prior.at)
        for component in components:
            declared = component.declared
            if isinstance(declared, Member) and (declared.cut != UNBOUNDED or not declared.family.normalised):
                self.unnormalised[declared, scale] = component.at
        return components

    def parts(self, prior: Node) -> tuple[Weighted, ...]:
        """The same without names, for a variable other than the parameter."""
        components = self.components(prior, IDENTITY)
        return tuple(Weighted(component.weight, component.distribution) for component in components)

    def _flattened(self, node: Node, scale: Scale, at: Location) -> list[Component]:
        match node:
            case Declared():
                components = self._flattened(node.distribution, scale, node.at)
                return [replace(component, role=component.role or node.role) for component in components]
            case Mixture():
                return self._mixed(node, scale, at)
            case Truncated():
                return self._truncated(self._flattened(node.whole, scale, at), node.cut, scale, at)
            case Linked():
                return [_linked(component, node) for component in self._flattened(node.historical, scale, at)]
            case Member():
                node = rewrites.recognised(node, scale)
            case MetaAnalytic():
                node = node.with_priors(lambda prior: Mixture(self.parts(prior)))
        return [Component((), (), node, at, node)]

    def _mixed(self, mixture: Mixture, scale: Scale, at: Location) -> list[Component]:
        mixed_by = frozenset().union(*(part.weight.free_symbols for part in mixture.parts if part.name))
        # A spike and its slab hold the same node. Flattening it once gives both the same masses.
        flattened: dict[int, list[Component]] = {}
        components = []
        for part in mixture.parts:
            inner = part.distribution
            if isinstance(inner, Linked) and id(inner.historical) in flattened:
                members = [_linked(component, inner) for component in flattened[id(inner.historical)]]
            else:
                members = flattened[id(inner)] = self._flattened(inner, scale, at)
            for member in members:
                path = (part.name, *member.path) if part.name else member.path
                factors = (part.weight, *member.factors)
                components.append(replace(member, path=path, factors=factors, mixed_by=member.mixed_by | mixed_by))
        return components

    def _truncated(self, components: list[Component], cut: Bounds, scale: Scale, at: Location) -> list[Component]:
        weights = [component.weight for component in components]
        if len(components) > 1 or isinstance(components[0].distribution, Point):
            weights = self._weights_within(components, cut, scale, at)
        kept = []
        for component, weight in zip(components, weights, strict=True):
            distribution = rewrites.truncated(component.distribution, cut)
            declared = component.declared if component.links else distribution
            kept.append(replace(component, factors=(weight,), distribution=distribution, declared=declared))
        return kept

    def _weights_within(self, components: list[Component], cut: Bounds, scale: Scale, at: Location) -> list[sp.Expr]:
        """Each weight times the component's mass within the bounds, scaled to add up to 1."""
        used = set(sp.Tuple(*cut).free_symbols).union(*(component.distribution.symbols for component in components))
        if self.random & used:
            raise refusal(at, "a mixture with hyperparameters cannot be truncated as a whole; truncate each component")
        weights = []
        for component in components:
            mass = positive(f"M_{{{len(self.masses) + 1}}}")
            self.masses[mass] = Mass(component.distribution, cut, scale)
            weights.append(component.weight * mass)
        total = sp.Add(*weights)
        return [weight / total for weight in weights]


def _linked(component: Component, link: Linked) -> Component:
    assert link.typed is not None
    distribution = rewrites.linked(component.distribution, link.variance, link.scale)
    return replace(component, distribution=distribution, links=(*component.links, link.typed))
