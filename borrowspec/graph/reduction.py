"""Rewrites an arm's graph for speed: its prior as flat components, each with the route that its posterior takes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from math import prod

import sympy as sp

from borrowspec.distributions.reference import REFERENCE
from borrowspec.errors import Location, refusal
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import is_datum
from borrowspec.graph.cases import HyperpriorCase, cases_of, closure, hyperparameters_of, symbols_of
from borrowspec.graph.components import Component, Flattener, Mass
from borrowspec.graph.model import ArmGraph, Moment, arm_graph
from borrowspec.graph.nodes import Member, Node, Point, Weighted
from borrowspec.graph.shared import check_shared
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.likelihoods.groups import INTERCEPT
from borrowspec.spec.planned_arms import Arm
from borrowspec.spec.tree import UNBOUNDED, Bounds, DeclaredDistribution

MAX_COMPONENTS, MAX_COMBINATIONS = 1000, 16


@dataclass(frozen=True)
class MomentOf:
    """The mean or the sd of a prior, which has these cases and depends on these symbols."""

    cases: tuple[HyperpriorCase, ...]
    which: str
    symbols: frozenset[sp.Symbol]


@dataclass(frozen=True, eq=False)
class ReducedArm:
    """An arm, with every prior in its `graph` flattened and every closed form that is known applied."""

    arm: Arm
    graph: ArmGraph
    components: tuple[Component, ...]
    cases: tuple[tuple[HyperpriorCase, ...], ...]
    """For each component."""
    hyperpriors: Mapping[sp.Symbol, tuple[Weighted, ...]]
    definitions: Mapping[sp.Symbol, Mass | MomentOf]
    """Symbols that stand for an integral of some other prior, each after those that it uses."""
    intercept: tuple[Weighted, ...]
    """The prior of a regression's intercept; empty without one."""
    unnormalised: Mapping[tuple[Node, Scale], Location]
    """The formulas and truncated members, which must be checked to have a finite, positive mass."""
    covariates: Mapping[str, tuple[Weighted, ...]] = field(default_factory=dict)
    """The prior of each covariate's coefficient."""
    shared_priors: Mapping[sp.Symbol, tuple[Weighted, ...]] = field(default_factory=dict)
    """Of the graph's `shared` variables. Everything else here is given their values, as it is given the constants."""
    hazards: tuple["ReducedArm", ...] = ()
    """The prior of the hazard in each interval of a baseline. Intervals with one prior may have the same object."""

    @property
    def is_integrated(self) -> bool:
        """Whether its likelihood is that of an exact regression, which has no conjugate prior."""
        return bool(self.intercept or self.graph.baseline)

    @cached_property
    def baseline_symbols(self) -> frozenset[sp.Symbol]:
        """Every symbol that the cuts of any baseline, and the priors of its hazards, depend on."""
        baseline = self.arm.sampling.baseline
        cuts = sp.Tuple(*baseline.cuts).free_symbols if baseline else set()
        return frozenset(cuts).union(*(hazard.used_symbols for hazard in self.hazards))

    @property
    def maximised(self) -> Mapping[sp.Symbol, Bounds]:
        return self.graph.maximised

    @cached_property
    def by_name(self) -> dict[str, tuple[int, ...]]:
        """The components under each name, an outer name before those inside it."""
        named: dict[str, list[int]] = {}
        for i, component in enumerate(self.components):
            for depth in range(len(component.path)):
                named.setdefault("/".join(component.path[: depth + 1]), []).append(i)
        return {name: tuple(members) for name, members in named.items()}

    def uses(self, component: Component) -> list[sp.Symbol]:
        """The component's hyperparameters, random or maximised."""
        direct = self.symbols(component)
        return [
            *hyperparameters_of(component, self.hyperpriors),
            *(symbol for symbol in self.maximised if symbol in direct),
        ]

    def symbols(self, component: Component) -> set[sp.Symbol]:
        """Every symbol that the component depends on, however indirectly."""
        found = _symbols(component, self.hyperpriors)
        for symbol, definition in reversed(list(self.definitions.items())):
            if symbol in found:
                found |= definition.symbols
        return found

    @cached_property
    def used_symbols(self) -> frozenset[sp.Symbol]:
        """Every symbol that the prior depends on."""
        return frozenset().union(*map(self.symbols, self.components))

    @cached_property
    def shared_in_prior(self) -> list[sp.Symbol]:
        """The nuisance parameters that its prior depends on, however indirectly."""
        return closure(self.used_symbols, self.shared_priors) if self.shared_priors else []

    @cached_property
    def shared(self) -> list[sp.Symbol]:
        """The same for its prior and its likelihood together."""
        in_likelihood = sp.Tuple(*self.graph.uncertain.values()).free_symbols
        return closure({*in_likelihood, *self.baseline_symbols, *self.shared_in_prior}, self.shared_priors)

    @cached_property
    def has_uncertain_weights(self) -> bool:
        """Whether a nuisance parameter bears on the weight of a component, or of a part of a hyperprior."""
        cases = [case for of_component in self.cases for case in of_component]
        found = set().union(*(case.weight.free_symbols for case in cases))
        for block in (block for case in cases for block in (*case.outer, case.inner) if block.weight != 1):
            found |= block.depends_on
        for symbol, definition in reversed(list(self.definitions.items())):
            if symbol in found:
                found |= definition.symbols
        return not found.isdisjoint(self.shared_priors)

    def has_improper_nuisance(self, symbols: Iterable[sp.Symbol]) -> bool:
        """Whether any of these nuisance parameters has the reference prior."""
        priors = (self.shared_priors[symbol][0].distribution for symbol in symbols)
        return any(isinstance(prior, Member) and prior.family is REFERENCE for prior in priors)

    @cached_property
    def depends_on_data(self) -> bool:
        return any(is_datum(symbol) or symbol in self.maximised for symbol in self.used_symbols)

    @cached_property
    def may_be_improper(self) -> bool:
        """Whether some constants or data could make the prior improper. It is then one member of a family."""
        bodies = (prior.body for prior in self.arm.prior.walk())
        return any(isinstance(body, DeclaredDistribution) and body.may_be_improper for body in bodies)

    @cached_property
    def uses_data_twice(self) -> bool:
        """Whether the prior depends on the outcome, and not just on the size or the standard error of the data."""
        outcomes = {self.arm.sampling.likelihood.outcome, *self.maximised}
        return any(self.symbols(component) & outcomes for component in self.components)

    def rule_for(self, distribution: Node) -> ConjugateRule | None:
        """The conjugate rule that updates this distribution, if there is one."""
        if self.is_integrated or not isinstance(distribution, Member) or distribution.cut != UNBOUNDED:
            return None
        rule = self.arm.sampling.likelihood.conjugate
        return rule if rule and distribution.family is rule.family else None

    def route(self, component: Component) -> str:
        """`conjugate`, `conditional` (conjugate given its hyperparameters) or `integral`."""
        is_plain_point = isinstance(component.distribution, Point) and not self.is_integrated
        if self.rule_for(component.distribution) is None and not is_plain_point:
            return "integral"
        cases = self.cases[self.components.index(component)]
        if len(cases) > 1 or cases[0].inner.variables or cases[0].fixed:
            return "conditional"
        return "conjugate"


def _symbols(component: Component, hyperpriors: Mapping[sp.Symbol, tuple[Weighted, ...]]) -> set[sp.Symbol]:
    """The symbols of a component and of its hyperpriors."""
    parts = [Weighted(component.weight, component.distribution)]
    for symbol in hyperparameters_of(component, hyperpriors):
        parts += hyperpriors[symbol]
    return symbols_of(parts) | component.mixed_by


def _ordered(definitions: dict[sp.Symbol, Mass | MomentOf]) -> dict[sp.Symbol, Mass | MomentOf]:
    """The definitions, each after those that it uses."""
    needs = {symbol: definition.symbols for symbol, definition in definitions.items()}
    order = TopologicalSorter(needs).static_order()
    return {symbol: definitions[symbol] for symbol in order if symbol in definitions}


def _check_coefficients(arm: Arm, priors: list[tuple[Weighted, ...]]) -> None:
    """Each way to take a part of every coefficient's prior is an integral of its own."""
    if (count := prod(map(len, priors))) > MAX_COMBINATIONS:
        message = f"the mixtures on the intercept and the covariates make {count:,} combinations of components"
        raise refusal(arm.sampling.at, f"{message}: the limit is {MAX_COMBINATIONS}; give some a single distribution")
    used = set().union(*map(symbols_of, priors))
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
    nuisance = {symbol: flattener.parts(prior) for symbol, prior in graph.nuisance.items()}
    coefficients = [nuisance[symbol] for symbol in graph.coefficients]
    if coefficients:
        _check_coefficients(arm, list(nuisance.values()))
    hazards = {hazard: reduce_arm(hazard) for hazard in arm.hazards}
    baseline = arm.sampling.baseline
    shared_priors = {symbol: flattener.parts(prior) for symbol, prior in graph.shared.items()}
    reduced = ReducedArm(
        arm=arm,
        graph=graph,
        components=tuple(components),
        cases=tuple(cases_of(component, hyperpriors, graph.scale) for component in components),
        hyperpriors=hyperpriors,
        shared_priors=shared_priors,
        definitions=_ordered({**flattener.masses, **moments}),
        intercept=nuisance.get(INTERCEPT, ()),
        unnormalised=flattener.unnormalised,
        covariates=dict(zip(arm.sampling.covariates, coefficients, strict=True)),
        hazards=tuple(hazards[hazard] for hazard in baseline.hazards) if baseline else (),
    )
    if reduced.shared:
        check_shared(reduced)
    return reduced
