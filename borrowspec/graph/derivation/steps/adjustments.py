"""The steps that finish a prior: its normalising constant, its truncation, and its use of the current data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from borrowspec.expressions.symbols import X, is_datum, positive, real
from borrowspec.graph.components import Mass
from borrowspec.graph.derivation.blocks import EquationSubject
from borrowspec.graph.derivation.distributions import NamedDistribution
from borrowspec.graph.derivation.forms import FunctionName, Meaning, equal
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.terms import (
    HISTORICAL,
    PRIOR,
    NumberedComponent,
    components_of,
    inner_nodes,
    shown_at,
    step_name,
    words_for,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.nodes import Member, Node, Placeholder, Truncated
from borrowspec.graph.reduction import ReducedArm
from borrowspec.spec.tree import UNBOUNDED

_LOWER, _UPPER = real("l"), real("u")
_WHOLE = FunctionName("q", [X])


def _over(formula: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """With a node's nameless variable of integration written as this one."""
    return formula.xreplace(dict.fromkeys(formula.atoms(sp.Dummy), variable))


def _formula_step(write: Writer, numbered: NumberedComponent, member: Member) -> Step:
    is_historical = bool(numbered.component.links)
    variable = HISTORICAL if is_historical else X
    density = FunctionName("p", [variable], meaning=Meaning.PRIOR) if is_historical else PRIOR
    formula, constant = FunctionName("q", [variable]), positive("M")
    normalised = Truncated(Placeholder(formula, member.support))
    mass = _over(normalised.mass, variable)
    declared = member.at_parameters(member.family.density, variable)
    write = write.at(numbered.label).about(numbered.held(prior=member, names={formula: declared}))
    return write.step(
        step_name(f"formula/{numbered.position + 1}", numbered.arm),
        f"Normalising {words_for([numbered])}",
        write.say("The spec gives this density up to a constant, by the formula"),
        write.show(equal(formula(), declared)),
        write.say("The constant {} that makes it a distribution is found by numerical integration:", constant),
        write.show(
            equal(density(), _over(normalised.definition(variable), variable).xreplace({mass: constant})),
            equal(constant, mass),
        ),
    )


def formula_steps(write: Writer, components: Sequence[NumberedComponent]) -> Iterator[Step]:
    """One for each `density` formula, under the first component that holds it."""
    seen = set()
    for numbered in components:
        member = numbered.component.declared
        if isinstance(member, Member) and not member.family.normalised and member not in seen:
            seen.add(member)
            yield _formula_step(write, numbered, member)


def _truncation_subject(numbered: NumberedComponent, node: Member | Truncated) -> EquationSubject:
    whole: sp.Expr | Node = shown_at(node.family.density, node) if isinstance(node, Member) else node.whole
    lower, upper = node.support
    return numbered.held(prior=node, names={_WHOLE: whole, _LOWER: lower, _UPPER: upper})


def truncation_steps(write: Writer, components: Sequence[NumberedComponent]) -> Iterator[Step]:
    """One step, if any component is truncated."""
    subjects = []
    for numbered in components:
        for node in inner_nodes(numbered.distribution):
            if isinstance(node, Member | Truncated) and node.cut != UNBOUNDED:
                subjects.append(_truncation_subject(numbered, node))
    if not subjects:
        return
    truncated = Truncated(Placeholder(_WHOLE), (_LOWER, _UPPER))
    yield write.step(
        "truncation",
        "Truncation",
        write.say(
            "A distribution with density {} that is restricted to the range from {} to {} keeps its shape there, "
            "is zero elsewhere, and is rescaled to total probability 1:",
            *(_WHOLE(), _LOWER, _UPPER),
        ),
        write.about(*subjects).show(equal(PRIOR(), _over(truncated.definition(X), X))),
        general=True,
    )


def masses_steps(write: Writer, arm: ReducedArm) -> Iterator[Step]:
    """One step, if a mixture is truncated as a whole."""
    masses = {symbol: mass for symbol, mass in arm.definitions.items() if isinstance(mass, Mass)}
    if not masses:
        return
    by_number = sorted(masses, key=lambda symbol: (len(symbol.name), symbol.name))
    rows = [(symbol, NamedDistribution(masses[symbol].distribution), *masses[symbol].cut) for symbol in by_number]
    yield write.step(
        step_name("masses", arm),
        "The weights of a truncated mixture",
        write.say(
            "When a whole mixture is truncated, each component’s weight is multiplied by the probability that it "
            "gives to the range, and the weights are rescaled to add up to 1. The weights of the prior are written "
            "in these probabilities."
        ),
        write.table("The probability that each component keeps", ("Probability", "Under", "From", "To"), rows),
    )


def _entered(users: Sequence[NumberedComponent]) -> str:
    """In words: the weights of these components, if the data enter nothing else of them; otherwise their definition."""
    for numbered in users:
        unweighted = replace(numbered.component, factors=(), mixed_by=frozenset())
        if any(map(is_datum, numbered.arm.symbols(unweighted))):
            return f"the definition of {words_for(users)}"
    noun = "weights" if len(users) > 1 else "weight"
    return f"the {noun} of {words_for(users)}"


def data_steps(write: Writer, arm: ReducedArm) -> Iterator[Step]:
    """One step, if the prior depends on the current data."""
    users, data = [], set()
    for numbered in components_of(arm):
        if used := set(filter(is_datum, arm.symbols(numbered.component))):
            users.append(numbered)
            data |= used
    if not users:
        return
    words = write.say(
        "The current data enter {}, through {}. These are first evaluated at the data, and then held fixed in the "
        "steps that follow.",
        *(_entered(users), write.series(sorted(data, key=str))),
    )
    if arm.uses_data_twice:
        words += write.say(
            "The data are thus used twice: the result is a prespecified rule of analysis and not Bayes’ rule for a "
            "prior that could be stated beforehand, so it is to be judged by its operating characteristics."
        )
    if arm.may_be_improper:
        words += write.say("For any data that make the prior improper, those steps hold as limits.")
    yield write.step(step_name("data_dependence", arm), "A prior that depends on the data", words)
