"""The steps that state a prior: its components, its hyperparameters, and the densities that they name."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.expressions.symbols import X
from borrowspec.graph.components import Flattener
from borrowspec.graph.derivation import improper
from borrowspec.graph.derivation.forms import Follows, Proportional, applied, equal, given, listed, probability
from borrowspec.graph.derivation.names import label
from borrowspec.graph.derivation.notation import expressions_of
from borrowspec.graph.derivation.steps import Block, Prose, Step
from borrowspec.graph.derivation.terms import (
    HISTORICAL,
    PRIOR,
    K,
    NumberedComponent,
    components_of,
    density_of,
    distribution,
    named_law,
    named_mixture,
    step_name,
    working,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.mixture import DENSITY, MIXTURE_DENSITY, WEIGHT
from borrowspec.graph.nodes import Member, Point, Weighted
from borrowspec.graph.reduction import MomentOf, ReducedArm
from borrowspec.spec.tree import UNBOUNDED, Bounds, Link


def link_variance(component: NumberedComponent) -> sp.Expr:
    return sp.Add(*(link.variance for link in component.component.links))


def _as_typed(link: Link) -> sp.Expr:
    """The link's variance, in terms of what the spec gives."""
    if link.value.is_Number and link.value != 1 and link.spread != "variance":
        return sp.Pow(link.value, 2 if link.spread == "sd" else -1, evaluate=False)
    return link.variance


def _statements(component: NumberedComponent) -> list[sp.Basic]:
    """The component as the spec declares it."""
    member, scale = component.component, component.arm.arm.sampling.scale
    if not member.links:
        conditional_prior = named_law(member.distribution, sd=True)
        return (
            [Follows(HISTORICAL, conditional_prior), equal(X, HISTORICAL)]
            if component.is_spike
            else [Follows(given(X, *component.shaping), conditional_prior)]
        )
    around = distribution("N", working(HISTORICAL, scale), listed(*map(_as_typed, member.links), between=" + "))
    return [
        Follows(HISTORICAL, named_law(member.declared, sd=True)),
        Follows(given(working(X, scale), HISTORICAL), around),
    ]


def _cut_after_link(component: NumberedComponent) -> Bounds:
    return getattr(component.component.distribution, "cut", UNBOUNDED) if component.component.links else UNBOUNDED


def _declared(write: Writer, component: NumberedComponent) -> Prose:
    statements = _statements(component)
    if len(statements) == 1:
        return write.cell(statements[0].rhs)
    words = write.series(statements, ", ")
    cut = _cut_after_link(component)
    return words if cut == UNBOUNDED else write.say("{}, kept between {} and {}", words, *cut)


def _components(write: Writer, components: Sequence[NumberedComponent]) -> Iterator[Block]:
    first = components[0]
    if len(components) == 1:
        if first.component.links:
            yield write.say("The prior describes a historical effect {}, and links {} to it:", HISTORICAL, X)
        else:
            yield (
                write.say("Given {}, the prior is", write.series(first.shaping))
                if first.shaping
                else write.say("The prior is")
            )
        yield write.show(*_statements(first))
        if (cut := _cut_after_link(first)) != UNBOUNDED:
            yield write.say("The result is kept between {} and {}.", *cut)
        return
    linked = any(component.component.links for component in components)
    words = write.say(
        "The prior is the mixture {}, where component {} has weight {} and density {}.",
        *(equal(applied("p", X), MIXTURE_DENSITY.xreplace({DENSITY: PRIOR})), K, WEIGHT, PRIOR),
    )
    yield words + write.say("The historical effect is written {}.", HISTORICAL) if linked else words
    rows = (
        (own.label, label(own.component.name), own.component.role or "", own.component.weight, _declared(write, own))
        for own in components
    )
    arm = first.arm.arm.name
    caption = f"Components of the {arm} arm’s prior" if arm else "Components of the prior"
    yield write.table(caption, (K, "Component", "Role", write.say("Weight {}", WEIGHT), "Distribution"), rows)


def _abbreviations(write: Writer, arm: ReducedArm) -> Iterator[Block]:
    used = sp.Tuple(
        *(
            expression
            for component in arm.components
            for expression in (
                component.weight,
                *expressions_of(component.declared),
                *expressions_of(component.distribution),
            )
        )
    )
    parts = set(sp.preorder_traversal(used))
    if own := [equal(symbol, part) for part, symbol in write.notation.abbreviations.items() if part in parts]:
        yield write.say("Here, for brevity,")
        yield write.show(*own)


def hyperprior_statements(symbol: sp.Symbol, parts: Sequence[Weighted]) -> list[sp.Basic]:
    if len(parts) > 1 and all(isinstance(part.distribution, Point) for part in parts):
        return [equal(probability(equal(symbol, *expressions_of(part.distribution))), part.weight) for part in parts]
    return [Follows(symbol, named_mixture(parts))]


def formula_statements(symbol: sp.Symbol, parts: Sequence[Weighted]) -> list[sp.Basic]:
    distributions = (part.distribution for part in parts)
    return [
        Proportional(distribution("Formula"), density_of(conditional_prior, symbol))
        for conditional_prior in distributions
        if isinstance(conditional_prior, Member) and not conditional_prior.family.normalised
    ]


def _hyperparameters(write: Writer, arm: ReducedArm) -> Iterator[Block]:
    for symbol, parts in arm.hyperpriors.items():
        yield write.say("The hyperparameter {} has a prior of its own:", symbol)
        yield write.show(*hyperprior_statements(symbol, parts), *formula_statements(symbol, parts))
    for symbol, (lower, upper) in arm.maximised.items():
        sentence = "The hyperparameter {} has no prior: it is estimated from the current data, between {} and {}."
        yield write.say(sentence, symbol, lower, upper)


def _moments(write: Writer, arm: ReducedArm) -> Iterator[Block]:
    flattener = Flattener(arm.hyperpriors)
    if masses := sorted((s for s, own in arm.definitions.items() if not isinstance(own, MomentOf)), key=str):
        sentence = (
            "The mixture is truncated as a whole: {} are the probabilities that its components give to the range."
        )
        yield write.say(sentence, write.series(masses))
    for symbol, definition in arm.definitions.items():
        if isinstance(definition, MomentOf):
            components = flattener.components(arm.graph.moments[symbol].prior, arm.arm.sampling.scale)
            which = "mean" if definition.which == "mean" else "standard deviation"
            distribution = write.say("the prior given as “{}”", symbol.name.rpartition("/")[2].partition(".")[0])
            if len(components) <= 2 and not any(component.links for component in components):
                distribution = write.cell(
                    named_mixture([Weighted(component.weight, component.distribution) for component in components])
                )
            yield write.say("The value {} is the {} of {}.", symbol, which, distribution)


def prior_step(write: Writer, arm: ReducedArm, is_improper: bool) -> Step:
    return write.step(
        step_name("prior", arm),
        f"The prior of the {arm.arm.name} arm" if arm.arm.name else "The prior",
        *(improper.statement(write, arm) if is_improper else _components(write, components_of(arm))),
        *_abbreviations(write, arm),
        *_moments(write, arm),
        *_hyperparameters(write, arm),
    )
