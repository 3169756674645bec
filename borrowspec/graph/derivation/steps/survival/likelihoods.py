"""From the patients' times to a likelihood of the log hazard ratio alone, and back to the baseline's posterior."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation.blocks import EquationSubject, StepBlock
from borrowspec.graph.derivation.distributions import density_at
from borrowspec.graph.derivation.forms import (
    FunctionName,
    OrderedProduct,
    OrderedSum,
    ProductOver,
    Proportional,
    SignedProduct,
    SumOver,
    Within,
    at_most,
    equal,
)
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps.survival import terms
from borrowspec.graph.derivation.steps.survival.terms import (
    ALL_EVENTS,
    GROUP_EVENTS,
    GROUP_EXPOSURES,
    HAZARD,
    HAZARD_PRIOR,
    PATIENT_EVENT,
    PATIENT_EXPOSURE,
    PATIENT_RATIO,
    PERIOD,
    WEIGHTED_EXPOSURE,
    given_coefficients,
    subject,
)
from borrowspec.graph.derivation.terms import (
    COEFFICIENTS,
    LIKELIHOOD,
    ROW,
    TREATED,
    WHOLE_POSTERIOR,
    components_of,
    density_name,
    in_general,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.nodes import Marginal, Member, Observed, Placeholder
from borrowspec.graph.reduction import ReducedArm
from borrowspec.graph.survival import time_within

_POSITIVE = sp.S.Zero, sp.oo


def _each_interval(arm: ReducedArm, has_rows: bool | None = None) -> list[EquationSubject]:
    return [subject(arm, interval, has_rows) for interval in range(len(arm.hazards))]


def _of_interval(arm: ReducedArm) -> sp.Expr:
    """L_r(λ_r, θ), and with covariates of γ too."""
    return FunctionName("L_{r}", [HAZARD, *given_coefficients(arm).variables])()


def _contribution(arm: ReducedArm, events: sp.Expr, exposure: sp.Expr, hazard: sp.Expr) -> sp.Expr:
    """The likelihood of some events in a time at risk, at a constant hazard."""
    likelihood = arm.arm.sampling.group_likelihood
    return Observed(likelihood, {likelihood.outcome: events, likelihood.size: exposure}, hazard).definition(X)


def _kernel(arm: ReducedArm) -> sp.Expr:
    """The factor of an interval's likelihood that involves its hazard."""
    return _contribution(arm, ALL_EVENTS, WEIGHTED_EXPOSURE, HAZARD)


def _by_arm(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    """Without covariates, each arm's totals hold all that an interval's data say."""
    members = TREATED, 1 - TREATED
    totals = []
    for symbols, of_patient in ((GROUP_EVENTS, PATIENT_EVENT), (GROUP_EXPOSURES, PATIENT_EXPOSURE)):
        for symbol, member in zip(symbols, members, strict=True):
            totals.append(equal(symbol, SumOver(ROW, OrderedProduct(member, of_patient))))
    yield write.say("The patients of an arm have one hazard there, so only each arm’s totals matter:")
    yield write.about(*_each_interval(arm, has_rows=True)).show(*totals)
    yield write.say(
        "A patient contributes the hazard at any event, times the exponential of minus the cumulative hazard. The "
        "likelihood of the data in the interval is therefore"
    )
    hazards = OrderedProduct(HAZARD, sp.exp(X)), HAZARD
    factors = (_contribution(arm, *group) for group in zip(GROUP_EVENTS, GROUP_EXPOSURES, hazards, strict=True))
    collected = OrderedProduct(sp.exp(X * GROUP_EVENTS[0]), _kernel(arm))
    yield write.show(equal(_of_interval(arm), SignedProduct(*factors)), equal(_of_interval(arm), collected))
    yield write.say("with the events of both arms, and their time at risk weighted by the hazard ratio:")
    treatment, control = GROUP_EXPOSURES
    weighted = OrderedSum(OrderedProduct(treatment, sp.exp(X)), control)
    yield write.show(equal(ALL_EVENTS, OrderedSum(*GROUP_EVENTS)), equal(WEIGHTED_EXPOSURE, weighted))


def _by_patient(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    yield write.say(
        "A patient contributes the hazard at any event, times the exponential of minus the cumulative hazard. The "
        "likelihood of the data in the interval is therefore"
    )
    one_patient = _contribution(arm, PATIENT_EVENT, PATIENT_EXPOSURE, OrderedProduct(HAZARD, PATIENT_RATIO))
    collected = OrderedProduct(_kernel(arm), ProductOver(ROW, PATIENT_RATIO**PATIENT_EVENT))
    yield write.show(equal(_of_interval(arm), ProductOver(ROW, one_patient)), equal(_of_interval(arm), collected))
    yield write.say("with the events of all the patients, and their time at risk weighted by their hazard ratios:")
    yield write.show(
        equal(ALL_EVENTS, SumOver(ROW, PATIENT_EVENT)),
        equal(WEIGHTED_EXPOSURE, SumOver(ROW, OrderedProduct(PATIENT_RATIO, PATIENT_EXPOSURE))),
    )


def _intervals_step(write: Writer, arm: ReducedArm) -> Step:
    write = write.about(*_each_interval(arm))
    at_risk = equal(PATIENT_EXPOSURE, time_within(terms.PATIENT_TIME, terms.START, terms.END))
    return write.step(
        "intervals",
        "The likelihood in one interval",
        write.say(
            "Let {} be 1 if patient {} has an event in interval {}, and otherwise 0. The patient’s time at risk "
            "there is",
            *(PATIENT_EVENT, ROW, PERIOD),
        ),
        write.about(*_each_interval(arm, has_rows=True)).show(at_risk),
        *(_by_patient if arm.covariates else _by_arm)(write, arm),
    )


def _over_hazard(arm: ReducedArm) -> sp.Expr:
    """An interval's likelihood, averaged over the prior of its hazard."""
    body = Placeholder(lambda _: _of_interval(arm))
    return Marginal(HAZARD, Placeholder(HAZARD_PRIOR, _POSITIVE), body).definition(X)


def _closed_form(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    """The conjugate rule's prior predictive, if some component of the baseline has that family with fixed arguments."""
    likelihood = arm.arm.sampling.group_likelihood
    rule = likelihood.conjugate
    assert rule is not None
    subjects = []
    for interval, hazard in enumerate(arm.hazards):
        for numbered in components_of(hazard):
            member = numbered.distribution
            if numbered.rule and isinstance(member, Member) and not (numbered.shaping or hazard.definitions):
                subjects.append(
                    subject(arm, interval, names=dict(zip(rule.family.parameters, member.parameters, strict=True)))
                )
    if not subjects:
        yield write.say("The integrals are computed numerically.")
        return
    integrand = OrderedProduct(density_at(in_general(rule.family), HAZARD), _kernel(arm))
    predictive = rule.predictive.xreplace({likelihood.outcome: ALL_EVENTS, likelihood.size: WEIGHTED_EXPOSURE})
    yield write.say("For a {} density, the integral has a closed form:", rule.family.title)
    yield write.at("").about(*subjects).show(equal(sp.Integral(integrand, (HAZARD, *_POSITIVE)), predictive))
    if not all(numbered.rule for numbered in components_of(*arm.hazards)):
        yield write.say("For any other density it is computed numerically.")


def _baseline_step(write: Writer, arm: ReducedArm, is_improper: bool) -> Step:
    write = write.about(subject(arm))
    sides = given_coefficients(arm)(), ProductOver(PERIOD, _over_hazard(arm))
    words = write.say("The baseline is averaged over its prior, which leaves")
    if len(arm.hazards) > 1:
        words = write.say("The intervals’ hazards have independent priors, so each is averaged out by itself:")
    blocks: list[StepBlock] = [words, write.show(Proportional(*sides) if is_improper else equal(*sides))]
    if any(hazard.hyperpriors for hazard in arm.hazards):
        sentence = "Here {} is averaged over any hyperparameter that belongs to that interval alone."
        blocks.append(write.say(sentence, HAZARD_PRIOR()))
    if any(len(hazard.components) > 1 for hazard in arm.hazards):
        blocks.append(write.say("The integral under a mixture is the weighted sum of those under its components."))
    if is_improper:
        blocks.append(
            write.say(
                "An improper prior leaves the constant of this likelihood arbitrary. It cancels in every posterior and "
                "weight, but no prior predictive is reported."
            )
        )
    else:
        blocks += _closed_form(write, arm)
    return write.step("baseline_integral", "Integrating out the baseline", *blocks)


def _partial_step(write: Writer, arm: ReducedArm) -> Step:
    write = write.about(subject(arm))
    at_risk, failing = (Within(ROW, patients) for patients in (terms.AT_RISK, terms.FAILING))
    removed = OrderedProduct((terms.TIE - 1) / terms.TIES, SumOver(failing, PATIENT_RATIO))
    remaining = OrderedSum(SumOver(at_risk, PATIENT_RATIO), -removed)
    # A bare product over an index would be printed after the fraction, and not above its bar.
    above = OrderedProduct(ProductOver(failing, PATIENT_RATIO))
    one_time = above / ProductOver(at_most(terms.TIE, terms.TIES), remaining)
    return write.step(
        "partial_likelihood",
        "The partial likelihood",
        write.say(
            "Let {} run over the distinct times at which there are events. The set {} holds the {} patients who have "
            "an event at that time, and the risk set {} all whose time {} is at least as long. Given that one of those "
            "at risk has an event, the probability that it is patient {} is {} over the total of the risk set, and the "
            "baseline cancels. Cox’s partial likelihood is the product of these probabilities.",
            *(PERIOD, terms.FAILING, terms.TIES, terms.AT_RISK, terms.PATIENT_TIME, ROW, PATIENT_RATIO),
        ),
        write.say(
            "The order of tied events is unknown. Efron’s rule counts them by {} from 1, and after each takes an equal "
            "share of every tied patient out of the risk set:",
            terms.TIE,
        ),
        write.show(equal(given_coefficients(arm)(), ProductOver(PERIOD, one_time))),
        write.say(
            "It takes the place of the likelihood in the other steps. It is no density of the data, so a prior "
            "predictive computed from it serves only in ratios, such as weights and Bayes factors, and is not reported."
        ),
    )


def _covariates_step(write: Writer, arm: ReducedArm) -> Step:
    average = Marginal(
        COEFFICIENTS, Placeholder(density_name(COEFFICIENTS)), Placeholder(lambda _: given_coefficients(arm)())
    )
    return write.step(
        "covariates",
        "Integrating out the other coefficients",
        write.say(
            "Averaging over the priors of all the covariates’ coefficients {} leaves a likelihood of the conditional "
            "effect {} alone:",
            *(COEFFICIENTS, X),
        ),
        write.about(subject(arm)).show(equal(LIKELIHOOD(), average.definition(X))),
        write.say("This integral has no closed form, and is computed by a fixed quasi-Monte Carlo rule."),
    )


def reduction_steps(write: Writer, arm: ReducedArm, is_improper: bool) -> Iterator[Step]:
    """Those that lead to L(θ). `is_improper` says whether the prior of some interval's hazard is."""
    if arm.hazards:
        yield _intervals_step(write, arm)
        yield _baseline_step(write, arm, is_improper)
    else:
        yield _partial_step(write, arm)
    if arm.covariates:
        yield _covariates_step(write, arm)


def posterior_steps(write: Writer, arm: ReducedArm) -> Iterator[Step]:
    """One step, if there is a baseline in intervals and no covariate."""
    if not arm.hazards or arm.covariates:
        return
    write = write.about(*_each_interval(arm))
    averaged = FunctionName("L_{r}", [X])()
    given_effect = OrderedProduct(HAZARD_PRIOR(), _of_interval(arm)) / averaged
    posterior = sp.Integral(OrderedProduct(WHOLE_POSTERIOR(), given_effect), (X, -sp.oo, sp.oo))
    words = write.say(
        "Given {}, an interval’s hazard is updated by that interval’s data alone. Its posterior is the average of that "
        "update over the posterior of {}:",
        *(X, X),
    )
    blocks: list[StepBlock] = [
        words,
        write.show(equal(terms.HAZARD_POSTERIOR(), posterior), equal(averaged, _over_hazard(arm))),
    ]
    if any(len(hazard.components) > 1 or hazard.hyperpriors for hazard in arm.hazards):
        sentence = (
            "The posterior weights of its components, and the posterior of any hyperparameter, are such averages too."
        )
        blocks.append(write.say(sentence))
    yield write.step("baseline_posterior", "The posterior of the baseline", *blocks)
