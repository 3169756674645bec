"""The steps that state a prior: its components, its hyperparameters, and the densities that they name."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import X
from borrowspec.graph.arrangements import Linked
from borrowspec.graph.components import Flattener
from borrowspec.graph.derivation.blocks import EquationSubject, Prose, StepBlock
from borrowspec.graph.derivation.distributions import NamedDistribution, density_at, follows
from borrowspec.graph.derivation.forms import K, Proportional, equal, ordered_sum, probability
from borrowspec.graph.derivation.names import label
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps import improper
from borrowspec.graph.derivation.terms import (
    AROUND_HISTORICAL,
    HISTORICAL,
    HISTORICAL_PRIOR,
    LINK_VARIANCE,
    PRIOR,
    WHOLE_PRIOR,
    NumberedComponent,
    components_of,
    density_name,
    inner_nodes,
    is_discrete,
    step_name,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.formulas import expressions_in
from borrowspec.graph.mixture import WEIGHT
from borrowspec.graph.nodes import Member, Mixture, Node, Placeholder, Truncated, Weighted
from borrowspec.graph.reduction import MomentOf, ReducedArm
from borrowspec.spec.tree import UNBOUNDED, Bounds, Link

_MOST_IN_A_SENTENCE = 2
"""How many components of a prior are named where a sentence mentions it."""


def formula_statements(symbol: sp.Symbol, parts: Sequence[Weighted]) -> list[sp.Basic]:
    """The formula of each part of a variable's prior that the spec gives up to a constant."""
    statements: list[sp.Basic] = []
    for part in parts:
        member = part.distribution
        if isinstance(member, Member) and not member.family.normalised:
            formula = member.at_parameters(member.family.density, symbol)
            statements.append(Proportional(density_at(member, symbol), formula))
    return statements


def prior_statements(symbol: sp.Symbol, parts: Sequence[Weighted]) -> list[sp.Basic]:
    """The prior of a variable other than the parameter: its name, then any formula that the name stands for."""
    return [follows(density_name(symbol)(), Mixture(tuple(parts)), squares=True), *formula_statements(symbol, parts)]


def hyperprior_names(arm: ReducedArm) -> dict[sp.Basic, sp.Expr | Node]:
    """Says that p(κ) is the prior of the hyperparameter κ, given any others that this prior uses."""
    return {density_name(symbol): Mixture(parts) for symbol, parts in arm.hyperpriors.items()}


def link_names(link: Linked) -> dict[sp.Basic, sp.Expr | Node]:
    """Says what p(θ_H), p(θ | θ_H) and d stand for in one link."""
    around = link.over(HISTORICAL).body
    return {HISTORICAL_PRIOR: link.historical, AROUND_HISTORICAL: around, LINK_VARIANCE: link.variance}


def _as_typed(link: Link) -> sp.Expr:
    """The link's variance, in terms of what the spec gives."""
    if link.value.is_Number and link.value != 1 and link.spread != "variance":
        return sp.Pow(link.value, 2 if link.spread == "sd" else -1, evaluate=False)
    return link.variance


def _link_of(numbered: NumberedComponent) -> Linked:
    """A linked component as one link, unless a truncation between two links keeps them apart."""
    declared = numbered.component.declared
    for node in inner_nodes(numbered.distribution):
        if isinstance(node, Linked) and node.historical != declared:
            return node
    return Linked(declared, numbered.link_variance, numbered.likelihood.scale)


def _link_statements(numbered: NumberedComponent) -> list[sp.Basic]:
    link = _link_of(numbered)
    if link.historical == numbered.component.declared:
        link = Linked(link.historical, ordered_sum(*map(_as_typed, numbered.component.links)), link.scale)
    return [
        follows(HISTORICAL_PRIOR(), link.historical, squares=True),
        follows(AROUND_HISTORICAL(), link.over(HISTORICAL).body),
    ]


def _cut_after_link(numbered: NumberedComponent) -> Bounds:
    node = numbered.distribution
    return node.cut if isinstance(node, Member | Truncated) else UNBOUNDED


def _only_component(write: Writer, numbered: NumberedComponent) -> Iterator[StepBlock]:
    if numbered.component.links:
        yield write.say("The prior describes a historical effect {}, and links {} to it:", HISTORICAL, X)
        yield write.about(numbered.held(names=link_names(_link_of(numbered)))).show(*_link_statements(numbered))
        if _cut_after_link(numbered) != UNBOUNDED:
            yield write.say("The result is kept between {} and {}.", *_cut_after_link(numbered))
        return
    if numbered.shaping:
        yield write.say("Given {}, the prior is", write.series(numbered.shaping))
    else:
        yield write.say("The prior is")
    prior = follows(numbered.given_held(PRIOR), numbered.distribution, squares=True)
    yield write.about(numbered.held()).show(prior)


def _described(write: Writer, numbered: NumberedComponent) -> Prose:
    """A component's distribution, for its cell of the table."""
    if numbered.component.links:
        about_link = write.about(numbered.held(names=link_names(_link_of(numbered))))
        words = write.series(map(about_link.state, _link_statements(numbered)), ", ")
        cut = _cut_after_link(numbered)
        return words if cut == UNBOUNDED else write.say("{}, kept between {} and {}", words, *cut)
    if numbered.is_spike:
        historical = follows(HISTORICAL_PRIOR(), numbered.distribution, squares=True)
        return write.series([historical, equal(X, HISTORICAL)], ", ")
    prior = follows(PRIOR(), numbered.distribution, squares=True)
    return write.cell(write.about(numbered.held()).right_side(prior))


def _mixture(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    one_term = Mixture((Weighted(WEIGHT, Placeholder(PRIOR)),)).definition(X)
    words = write.say(
        "The prior is the mixture {}, where component {} has weight {} and density {}.",
        *(write.about(EquationSubject(arm)).state(equal(WHOLE_PRIOR(), Total(one_term))), K, WEIGHT, PRIOR()),
    )
    if any(component.links for component in arm.components):
        words += write.say("The historical effect is written {}.", HISTORICAL)
    yield words
    rows = []
    for numbered in components_of(arm):
        component = numbered.component
        name, role = label(component.name), component.role or ""
        weight = write.right_side(
            equal(WEIGHT, component.weight), built_up=True, where={WEIGHT: sp.Mul(*component.factors)}
        )
        rows.append((numbered.label, name, role, weight, _described(write, numbered)))
    caption = f"Components of the {label(arm.arm.name)} arm’s prior" if arm.arm.name else "Components of the prior"
    yield write.table(caption, (K, "Component", "Role", write.say("Weight {}", WEIGHT), "Distribution"), rows)


def _abbreviations(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    used = set(sp.preorder_traversal(sp.Tuple(*expressions_in(arm))))
    meanings = {symbol: part for part, symbol in write.notation.abbreviations.items() if part in used}
    if meanings:
        yield write.say("Here, for brevity,")
        yield write.show(*(equal(symbol, part) for symbol, part in meanings.items()), where=meanings, is_notation=True)


def hyperprior_statements(symbol: sp.Symbol, parts: Sequence[Weighted]) -> list[sp.Basic]:
    """A prior on several distinct values is written as the probability of each."""
    values = [part.distribution.support[0] for part in parts]
    if not is_discrete(parts) or len(parts) == 1 or len(set(values)) < len(values):
        return prior_statements(symbol, parts)
    return [equal(probability(equal(symbol, value)), part.weight) for value, part in zip(values, parts, strict=True)]


def _hyperparameters(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    write = write.about(EquationSubject(arm, names=hyperprior_names(arm)))
    for symbol, parts in arm.hyperpriors.items():
        yield write.say("The hyperparameter {} has a prior of its own:", symbol)
        yield write.show(*hyperprior_statements(symbol, parts))
    for symbol, (lower, upper) in arm.maximised.items():
        sentence = "The hyperparameter {} has no prior: it is estimated from the current data, between {} and {}."
        yield write.say(sentence, symbol, lower, upper)


def _prior_behind(write: Writer, arm: ReducedArm, symbol: sp.Symbol) -> Prose:
    """The prior whose mean or sd the symbol is: written out if it is short, and otherwise by its name in the spec."""
    components = Flattener(arm.hyperpriors).components(arm.graph.moments[symbol].prior, arm.graph.scale)
    if len(components) > _MOST_IN_A_SENTENCE or any(component.links for component in components):
        return write.say("the prior given as “{}”", symbol.name.rpartition("/")[2].partition(".")[0])
    parts = tuple(Weighted(component.weight, component.distribution) for component in components)
    return write.cell(write.mention(NamedDistribution(Mixture(parts), squares=True)))


def _integrals_of_priors(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    """What each symbol stands for that is a probability, a mean or an sd under some other prior."""
    moments = {symbol: moment for symbol, moment in arm.definitions.items() if isinstance(moment, MomentOf)}
    masses = sorted(arm.definitions.keys() - moments.keys(), key=str)
    if masses:
        yield write.say(
            "The mixture is truncated as a whole: {} are the probabilities that its components give to the range.",
            write.series(masses),
        )
    for symbol, moment in moments.items():
        which = "mean" if moment.which == "mean" else "standard deviation"
        yield write.say("The value {} is the {} of {}.", symbol, which, _prior_behind(write, arm, symbol))


def prior_step(write: Writer, arm: ReducedArm, is_improper: bool) -> Step:
    if is_improper:
        statement = improper.statement(write, arm)
    elif len(arm.components) == 1:
        statement = _only_component(write, NumberedComponent(arm, 0))
    else:
        statement = _mixture(write, arm)
    return write.step(
        step_name("prior", arm),
        f"The prior of the {label(arm.arm.name)} arm" if arm.arm.name else "The prior",
        *statement,
        *_abbreviations(write, arm),
        *_integrals_of_priors(write, arm),
        *_hyperparameters(write, arm),
    )
