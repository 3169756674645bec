"""The steps for a whole prior that is improper: its statement, and its update without a prior predictive."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation.blocks import StepBlock
from borrowspec.graph.derivation.distributions import follows
from borrowspec.graph.derivation.forms import Proportional, equal
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps import conjugate
from borrowspec.graph.derivation.steps.routes import summary_integrals
from borrowspec.graph.derivation.terms import (
    POSTERIOR,
    PRIOR,
    NumberedComponent,
    kernel_of,
    over_range,
    step_name,
    words_for,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.nodes import Member
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.conjugate import ConjugateRule


def _member_of(arm: ReducedArm) -> Member:
    """An improper prior is one member of a family, at a limit of its parameters."""
    (component,) = arm.components
    assert isinstance(component.distribution, Member)
    return component.distribution


def improper_kernel(arm: ReducedArm, variable: sp.Symbol = X) -> sp.Expr:
    """The density of the arm's prior, without a constant."""
    member = _member_of(arm)
    return member.at_parameters(kernel_of(member.family.density), variable)


def statement(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    """The prior's density up to a constant, in terms of whatever constants make it improper."""
    write = write.at("").about(NumberedComponent(arm, 0).held())
    member, scale = _member_of(arm), arm.graph.scale
    if scale == IDENTITY:
        kind = "flat, and so improper"
    elif member.parameters == member.family.flat:
        kind = f"flat on the {scale.name} scale, and so improper"
    else:
        kind = "improper"
    opening = "At the values of its constants, the" if member.symbols else "The"
    yield write.say("{} prior is {}. Its density has no finite integral:", opening, kind)
    yield write.show(Proportional(PRIOR(), improper_kernel(arm)))


def _closed_form(write: Writer, only: NumberedComponent, rule: ConjugateRule) -> Iterator[StepBlock]:
    member = _member_of(only.arm)
    updates = conjugate.update_equations(rule, is_improper=True)
    yield write.show(Proportional(POSTERIOR(), conjugate.JOINT))
    yield write.say("The product is a {} density in {} but for its constant, so", rule.family.title, X)
    yield write.show(
        follows(POSTERIOR(), conjugate.posterior_member(rule)),
        *(equal(update.lhs, member.at_parameters(update.rhs)) for update in updates),
    )
    yield write.say("This posterior has the mean, variance and distribution function")
    yield write.show(*conjugate.summary_equations(rule))
    # That sentence is about any member of the family, and its letters cannot stand for the improper one's limits.
    posterior = dict(zip(rule.family.parameters, conjugate.posterior_member(rule).parameters, strict=True))
    if naming := conjugate.cdf_words(write.about(only.held(names=posterior)), rule):
        yield naming


def update_step(write: Writer, arm: ReducedArm) -> Step:
    only = NumberedComponent(arm, 0)
    write = write.at("").about(only.held())
    if only.rule:
        blocks = list(_closed_form(write, only, only.rule))
    else:
        bayes = equal(POSTERIOR(), conjugate.JOINT / over_range(conjugate.JOINT, arm.graph.scale))
        blocks = [write.show(bayes), *summary_integrals(write, arm.graph.scale)]
    return write.step(
        step_name("improper", arm),
        f"Updating {words_for([only])}, which is improper",
        write.say(
            "An improper prior has no prior predictive distribution. The posterior is still proportional to prior "
            "times likelihood, if that product has a finite integral; data for which it has none are refused."
        ),
        *blocks,
    )
