"""The steps that finish a prior: its normalising constant, its truncation, and its use of the current data."""

from dataclasses import replace

import sympy as sp

from borrowspec.expressions.symbols import X, is_datum, positive, real
from borrowspec.graph.components import Mass
from borrowspec.graph.derivation.forms import applied, equal
from borrowspec.graph.derivation.steps import Step
from borrowspec.graph.derivation.terms import (
    HISTORICAL,
    PRIOR,
    NumberedComponent,
    components_of,
    density_of,
    integral,
    named_law,
    step_name,
    words_for,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.nodes import Member
from borrowspec.graph.reduction import ReducedArm


def formula_step(write: Writer, component: NumberedComponent, distribution: Member) -> Step:
    variable = HISTORICAL if component.component.links else X
    formula, constant = applied("q", variable), positive("M")
    own = write.at(component.label)
    return own.step(
        step_name(f"formula/{component.label or 1}", component.arm),
        f"Normalising {words_for([component])}",
        own.say("The spec gives this density up to a constant, by the formula"),
        own.show(equal(formula, density_of(distribution, variable))),
        own.say("The constant {} that makes it a distribution is found by numerical integration:", constant),
        own.show(
            equal(applied("p" if component.component.links else "p_{k}", variable), formula / constant),
            equal(constant, integral(formula, variable, distribution.support)),
        ),
    )


def truncation_step(write: Writer) -> Step:
    whole, (lower, upper) = applied("q", X), (real("l"), real("u"))
    return write.step(
        "truncation",
        "Truncation",
        write.say(
            "A distribution with density {} that is restricted to the range from {} to {} keeps its shape there, "
            "is zero elsewhere, and is rescaled to total probability 1:",
            *(whole, lower, upper),
        ),
        write.show(equal(PRIOR, whole / integral(whole, X, (lower, upper)))),
        general=True,
    )


def masses_step(write: Writer, arm: ReducedArm) -> Step | None:
    masses = {symbol: mass for symbol, mass in arm.definitions.items() if isinstance(mass, Mass)}
    rows = [
        (symbol, named_law(mass.distribution), *mass.cut) for symbol, mass in sorted(masses.items(), key=_by_number)
    ]
    if not rows:
        return None
    return write.step(
        step_name("masses", arm),
        "The weights of a truncated mixture",
        write.say(
            "When a whole mixture is truncated, each component’s weight is multiplied by the probability that it "
            "gives to the range, and the weights are rescaled to add up to 1. The weights of the prior are written "
            "in these probabilities."
        ),
        write.table("The probability that each component keeps", ("Probability", "Under", "From", "To"), rows),
    )


def _by_number(item: tuple[sp.Symbol, Mass]) -> tuple[int, str]:
    return len(item[0].name), item[0].name


def _entered(users: list[NumberedComponent]) -> str:
    """The weights of these components, if the data enter nothing else of them; otherwise their definition."""
    arm = users[0].arm
    for member in (component.component for component in users):
        unweighted = replace(member, factors=(), mixed_by=frozenset())
        if any(map(is_datum, arm.symbols(unweighted))):
            return f"the definition of {words_for(users)}"
    return f"the weight{'s' if users[1:] else ''} of {words_for(users)}"


def data_step(write: Writer, arm: ReducedArm) -> Step | None:
    users = [own for own in components_of(arm) if any(map(is_datum, arm.symbols(own.component)))]
    if not users:
        return None
    data = sorted({symbol for own in users for symbol in arm.symbols(own.component) if is_datum(symbol)}, key=str)
    words = write.say(
        "The current data enter {}, through {}. These are first evaluated at the data, and then held fixed in the "
        "steps that follow.",
        *(_entered(users), write.series(data)),
    )
    if arm.uses_data_twice:
        words += write.say(
            "The data are thus used twice: the result is a prespecified rule of analysis and not Bayes’ rule for a "
            "prior that could be stated beforehand, so it is to be judged by its operating characteristics."
        )
    if arm.may_be_improper:
        words += write.say("For any data that make the prior improper, those steps hold as limits.")
    return write.step(step_name("data_dependence", arm), "A prior that depends on the data", words)
