"""The steps for a whole prior that is improper: its statement, and its update without a prior predictive."""

from collections.abc import Iterator

from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation.conjugate import cdf_words, kernel_of, summary_equations
from borrowspec.graph.derivation.forms import Follows, Proportional, equal, given
from borrowspec.graph.derivation.routes import summary_integrals
from borrowspec.graph.derivation.steps import Block, Step
from borrowspec.graph.derivation.terms import (
    DATA,
    LIKELIHOOD,
    POSTERIOR,
    PRIOR,
    NumberedComponent,
    at_parameters,
    components_of,
    ends_of,
    integral,
    named_law,
    step_name,
    updated_parameters,
    words_for,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.nodes import Member
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.conjugate import ConjugateRule


def _law_of(arm: ReducedArm) -> Member:
    (component,) = arm.components
    assert isinstance(component.distribution, Member)
    return component.distribution


def statement(write: Writer, arm: ReducedArm) -> Iterator[Block]:
    """The prior's density up to a constant, in terms of whatever constants make it improper."""
    write, distribution, scale = write.at(""), _law_of(arm), arm.arm.sampling.scale
    kind = "improper"
    if scale == IDENTITY:
        kind = "flat, and so improper"
    elif distribution.parameters == distribution.family.flat:
        kind = f"flat on the {scale.name} scale, and so improper"
    when = (
        "At the values of its constants, the" if any(value.free_symbols for value in distribution.parameters) else "The"
    )
    yield write.say("{} prior is {}. Its density has no finite integral:", when, kind)
    yield write.show(
        Proportional(
            PRIOR, at_parameters(kernel_of(distribution.family.density), distribution.family, distribution.parameters)
        )
    )


def _closed_form(write: Writer, distribution: Member, rule: ConjugateRule) -> Iterator[Block]:
    updated = updated_parameters(rule)
    values = (
        at_parameters(formula, distribution.family, distribution.parameters) for formula in rule.limit or rule.posterior
    )
    yield write.show(Proportional(POSTERIOR, PRIOR * LIKELIHOOD))
    yield write.say("The product is a {} density in {} but for its constant, so", rule.family.title, X)
    yield write.show(Follows(given(X, DATA), named_law(Member(rule.family, updated))), *map(equal, updated, values))
    yield write.say("This posterior has the mean, variance and distribution function")
    yield write.show(*summary_equations(rule))
    yield from cdf_words(write, rule)


def _by_integration(write: Writer, component: NumberedComponent) -> Iterator[Block]:
    scale = component.arm.arm.sampling.scale
    yield write.show(equal(POSTERIOR, LIKELIHOOD / integral(LIKELIHOOD, X, ends_of(scale))))
    yield from summary_integrals(write, scale)


def update_step(write: Writer, arm: ReducedArm) -> Step:
    write, (component,) = write.at(""), components_of(arm)
    return write.step(
        step_name("improper", arm),
        f"Updating {words_for([component])}, which is improper",
        write.say(
            "An improper prior has no prior predictive distribution. The posterior is still proportional to prior "
            "times likelihood, if that product has a finite integral; data for which it has none are refused."
        ),
        *(_closed_form(write, _law_of(arm), component.rule) if component.rule else _by_integration(write, component)),
    )
