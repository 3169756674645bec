"""One arm's prior as leaves, each with the route that its posterior takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from math import prod

import sympy as sp

from borrowspec.errors import Location, refusal
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import is_datum
from borrowspec.graph.cases import HyperpriorCase, cases_of, hyperparameters_of
from borrowspec.graph.components import Component, Flattener, Mass
from borrowspec.graph.model import ArmGraph, Moment, arm_graph
from borrowspec.graph.nodes import Member, Node, Point, Weighted
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.spec.plan import Arm
from borrowspec.spec.tree import UNBOUNDED, Bounds, Distribution

MAX_COMPONENTS, MAX_COMBINATIONS = 1000, 16


@dataclass(frozen=True)
class MomentOf:
    cases: tuple[HyperpriorCase, ...]
    which: str
    symbols: frozenset[sp.Symbol]


@dataclass(frozen=True, eq=False)
class ReducedArm:
    arm: Arm
    graph: ArmGraph
    components: tuple[Component, ...]
    cases: tuple[tuple[HyperpriorCase, ...], ...]
    """For each leaf."""
    hyperpriors: Mapping[sp.Symbol, tuple[Weighted, ...]]
    definitions: Mapping[sp.Symbol, Mass | MomentOf]
    """Symbols that stand for an integral of some other prior, each after those that it uses."""
    intercept: tuple[Weighted, ...]
    unnormalised: Mapping[tuple[Node, Scale], Location]
    covariates: Mapping[str, tuple[Weighted, ...]] = field(default_factory=dict)
    """The prior of each covariate's coefficient."""

    @property
    def maximised(self) -> Mapping[sp.Symbol, Bounds]:
        return self.graph.maximised

    @cached_property
    def groups(self) -> dict[str, tuple[int, ...]]:
        """The leaves under each component's name, groups before their members."""
        groups: dict[str, list[int]] = {}
        for i, component in enumerate(self.components):
            for depth in range(len(component.path)):
                groups.setdefault("/".join(component.path[: depth + 1]), []).append(i)
        return {name: tuple(members) for name, members in groups.items()}

    def uses(self, component: Component) -> list[sp.Symbol]:
        """The leaf's hyperparameters, random or maximised."""
        direct = self.symbols(component)
        return [*hyperparameters_of(component, self.hyperpriors), *(s for s in self.maximised if s in direct)]

    def symbols(self, component: Component) -> set[sp.Symbol]:
        """Every symbol that the leaf depends on, however indirectly."""
        found = _symbols(component, self.hyperpriors)
        for symbol, definition in reversed(list(self.definitions.items())):
            if symbol in found:
                found |= definition_symbols(definition)
        return found

    @cached_property
    def depends_on_data(self) -> bool:
        return any(is_datum(s) or s in self.maximised for component in self.components for s in self.symbols(component))

    @cached_property
    def may_be_improper(self) -> bool:
        """Whether some constants or data could make the prior improper. It then has one leaf, of a conjugate family."""
        bodies = (prior.body for prior in self.arm.prior.walk())
        return any(isinstance(body, Distribution) and body.may_be_improper for body in bodies)

    @cached_property
    def uses_data_twice(self) -> bool:
        """Whether the prior depends on the outcome, and not just on the size or the standard error of the data."""
        outcomes = {self.arm.sampling.likelihood.outcome, *self.maximised}
        return any(self.symbols(component) & outcomes for component in self.components)

    def rule_for(self, distribution: Node) -> ConjugateRule | None:
        """The conjugate rule that updates this law, if there is one."""
        if self.intercept or not isinstance(distribution, Member) or distribution.cut != UNBOUNDED:
            return None
        rule = self.arm.sampling.likelihood.conjugate
        return rule if rule and distribution.family is rule.family else None

    def route(self, component: Component) -> str:
        """`conjugate`, `conditional` (conjugate given its hyperparameters) or `integral`."""
        cases = self.cases[self.components.index(component)]
        if self.rule_for(component.distribution) is None and not (
            isinstance(component.distribution, Point) and not self.intercept
        ):
            return "integral"
        return "conditional" if len(cases) > 1 or cases[0].inner.variables or cases[0].fixed else "conjugate"


def definition_symbols(definition: Mass | MomentOf) -> set[sp.Symbol]:
    if isinstance(definition, MomentOf):
        return set(definition.symbols)
    return set(definition.distribution.symbols) | set(sp.Tuple(*definition.cut).free_symbols)


def _symbols(component: Component, priors: Mapping[sp.Symbol, tuple[Weighted, ...]]) -> set[sp.Symbol]:
    parts = [
        Weighted(component.weight, component.distribution),
        *(p for symbol in hyperparameters_of(component, priors) for p in priors[symbol]),
    ]
    return set(component.mixed_by).union(*(part.distribution.symbols | part.weight.free_symbols for part in parts))


def _ordered(definitions: dict[sp.Symbol, Mass | MomentOf]) -> dict[sp.Symbol, Mass | MomentOf]:
    needs = {symbol: definition_symbols(definition) for symbol, definition in definitions.items()}
    order = TopologicalSorter(needs).static_order()
    return {symbol: definitions[symbol] for symbol in order if symbol in definitions}


def _check_coefficients(arm: Arm, priors: list[tuple[Weighted, ...]]) -> None:
    """Each way to take a piece of every coefficient's prior is an integral of its own."""
    if (count := prod(map(len, priors))) > MAX_COMBINATIONS:
        message = f"the mixtures on the intercept and the covariates make {count:,} combinations of components"
        raise refusal(arm.sampling.at, f"{message}: the limit is {MAX_COMBINATIONS}; give some a single distribution")
    used = set().union(*(part.distribution.symbols | part.weight.free_symbols for own in priors for part in own))
    if used & arm.hyperparameters.keys():
        message = "the priors of the intercept and the covariates cannot have hyperparameters"
        raise refusal(arm.sampling.at, f"{message}; give them distributions with fixed arguments")


def _moment_of(
    moment: Moment, scale: Scale, flattener: Flattener, hyperpriors: Mapping[sp.Symbol, tuple[Weighted, ...]]
) -> MomentOf:
    components = flattener.components(moment.prior, scale)
    cases = tuple(case for component in components for case in cases_of(component, hyperpriors, scale))
    symbols = frozenset().union(*(_symbols(component, hyperpriors) for component in components))
    return MomentOf(cases, moment.which, symbols)


def reduce_arm(arm: Arm) -> ReducedArm:
    """Builds the arm's graph, and flattens every prior in it."""
    graph = arm_graph(arm)
    flattener = Flattener(graph.hyperpriors)
    hyperpriors = {symbol: flattener.parts(prior) for symbol, prior in graph.hyperpriors.items()}
    moments = {
        symbol: _moment_of(moment, graph.scale, flattener, hyperpriors) for symbol, moment in graph.moments.items()
    }
    components = flattener.components(graph.prior, graph.scale)
    if len(components) > MAX_COMPONENTS:
        raise refusal(arm.prior.at, f"too many components once spikes are split: the limit is {MAX_COMPONENTS:,}")
    intercept, *coefficients = [flattener.parts(prior) for prior in graph.nuisance.values()] or [()]
    if coefficients:
        _check_coefficients(arm, [intercept, *coefficients])
    return ReducedArm(
        arm=arm,
        graph=graph,
        components=tuple(components),
        cases=tuple(cases_of(component, hyperpriors, graph.scale) for component in components),
        hyperpriors=hyperpriors,
        definitions=_ordered({**flattener.masses, **moments}),
        intercept=intercept,
        unnormalised=flattener.unnormalised,
        covariates=dict(zip(arm.sampling.covariates, coefficients, strict=True)),
    )
