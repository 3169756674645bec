"""The steps about the course of a trial with several arms or with groups, and about how often it succeeds."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.graph.derivation import protocol_terms as names
from borrowspec.graph.derivation.blocks import Prose, StepBlock
from borrowspec.graph.derivation.forms import (
    IntegralOver,
    OrderedProduct,
    OrderedSum,
    ProductOver,
    SumOver,
    Within,
    equal,
)
from borrowspec.graph.derivation.look_terms import LookTerms
from borrowspec.graph.derivation.protocol_terms import CONTROL_DATA, EACH, NULLS, OWN_DATA, ProtocolTerms
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.terms import DATA
from borrowspec.graph.derivation.writer import Writer


def _looks_step(write: Writer, terms: ProtocolTerms) -> Step:
    count = len(terms.first.looks)
    words = write.say(
        "The trial has {} before its final analysis. Each analysis takes the steps above afresh, with all the data so "
        "far. The looks before it do not change its posteriors: whatever stopped did so on the data alone, so the "
        "stopping rule adds no factor to the likelihood that involves a parameter.",
        f"{count} looks" if count > 1 else "one look",
    )
    stopping = write.say(
        "Each group stops on its own, and success wins where both lists of criteria hold. A group that has stopped is "
        "not judged again. The data that it has stay in the analyses of the others."
    )
    if terms.protocol.has_control:
        stopping = write.say(
            "Each comparison stops on its own, and success wins where both lists of criteria hold. A comparison that "
            "has stopped is not judged again, and its arm takes no more patients. The control takes patients while "
            "any comparison is open."
        )
    if LookTerms(terms.first).has_forecast:
        stopping += write.say(
            "A predictive probability of success ignores any later look. It is the chance that the data so far and "
            "those to come meet the final criteria together, averaged over the look’s posterior."
        )
    return write.step("looks", "The looks", words, stopping)


def _over(terms: ProtocolTerms, outcome: sp.Symbol, outcomes: sp.Symbol, *factors: sp.Expr) -> sp.Expr:
    """The sum of a product over all the counts, or its integral over any other outcome."""
    likelihood = terms.first.arms[0].sampling.group_likelihood
    is_summed = likelihood.has_count and not likelihood.is_survival
    return (SumOver if is_summed else IntegralOver)(Within(outcome, outcomes), OrderedProduct(*factors))


def _some_null(succeeds: sp.Expr) -> sp.Expr:
    """One minus the product of the null substudies' failures."""
    return OrderedSum(sp.S.One, -ProductOver(Within(EACH, NULLS), OrderedSum(sp.S.One, -succeeds)))


def _about_outcomes(write: Writer, terms: ProtocolTerms) -> Prose:
    words = write.say(
        "Hold the true values fixed. Write {} for the data of {} {}, and {} for their distribution under the truth, "
        "which the likelihood gives.",
        *(OWN_DATA, terms.noun, EACH, names.OWN_SAMPLING()),
    )
    if terms.first.looks:
        words += write.say("These are its data at every analysis, as they would be if nothing stopped.")
    return words


def _through_control(write: Writer, terms: ProtocolTerms) -> Iterator[StepBlock]:
    given, control = names.GIVEN_CONTROL(), names.CONTROL_SAMPLING()
    yield _about_outcomes(write, terms) + write.say(
        "The control has {} and {}. Let {} be 1 if the comparison of arm {} then ends in success, and 0 if not. Over "
        "all the possible outcomes {} of the arm and {} of the control, the probability of its success is, first given "
        "the control’s outcome and then altogether,",
        *(CONTROL_DATA, control, names.PAIR_SUCCEEDS(), EACH, names.OWN_OUTCOMES, names.CONTROL_OUTCOMES),
    )
    yield write.show(
        equal(given, _over(terms, OWN_DATA, names.OWN_OUTCOMES, names.OWN_SAMPLING(), names.PAIR_SUCCEEDS())),
        equal(names.OWN_SUCCESS, _over(terms, CONTROL_DATA, names.CONTROL_OUTCOMES, control, given)),
    )
    yield write.say(
        "The comparisons are correlated, since each uses the control’s outcome, but given that outcome they are "
        "independent. With {} for the arms whose truth is null or worse, the familywise error is therefore",
        NULLS,
    )
    error = _over(terms, CONTROL_DATA, names.CONTROL_OUTCOMES, control, _some_null(given))
    yield write.show(equal(names.FAMILYWISE, error))


def _through_all_data(write: Writer, terms: ProtocolTerms) -> Iterator[StepBlock]:
    substudy = "the comparison of arm" if terms.protocol.has_control else "group"
    yield _about_outcomes(write, terms) + write.say(
        "The {}s’ data are independent, so all of them together have the distribution", terms.noun
    )
    yield write.show(equal(names.SAMPLING(), ProductOver(EACH, names.OWN_SAMPLING())))
    yield write.say(
        "Let {} be 1 if {} {} ends in success after those data, and 0 if not, and let {} be the {}s whose truth is "
        "null or worse. Over all the possible outcomes {}, the probability of that success and the familywise error "
        "are",
        *(names.SUCCEEDS(), substudy, EACH, NULLS, terms.noun, names.OUTCOMES),
    )
    yield write.show(
        equal(names.OWN_SUCCESS, _over(terms, DATA, names.OUTCOMES, names.SAMPLING(), names.SUCCEEDS())),
        equal(names.FAMILYWISE, _over(terms, DATA, names.OUTCOMES, names.SAMPLING(), _some_null(names.SUCCEEDS()))),
    )


def course_steps(write: Writer, terms: ProtocolTerms) -> Iterator[Step]:
    """One for any looks, and one for any design."""
    if terms.first.looks:
        yield _looks_step(write, terms)
    if terms.first.design is None:
        return
    blocks = _through_control(write, terms) if terms.is_conditional_on_control else _through_all_data(write, terms)
    every = "comparison" if terms.protocol.has_control else "group"
    words = write.say(
        "With every {} in place of {}, the last formula gives the probability that any succeeds. The verdicts depend "
        "on the data alone, so one set of them serves every truth. Where a design is simulated, these are estimated "
        "by means over the simulated trials.",
        *(every, NULLS),
    )
    yield write.step("familywise", "The probability of success, and the familywise error", *blocks, words)
