"""The steps of a design with looks: the recursion, what follows from it, and the form in which it is computed."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import real
from borrowspec.graph.derivation.blocks import Prose, StepBlock
from borrowspec.graph.derivation.forms import FunctionName, OrderedProduct, SignedProduct, SumOver, equal
from borrowspec.graph.derivation.look_terms import (
    ANALYSIS,
    ANY_SUCCESS,
    ANY_SUCCESS_WITHOUT_FUTILITY,
    ARRIVAL,
    ARRIVAL_WITHOUT_FUTILITY,
    BEFORE,
    BIAS,
    BRIDGE,
    CONTINUING,
    EARLIER,
    ENDING,
    ERROR,
    EXPECTED_SIZE,
    FIRST,
    FUTILITY,
    IS_FUTILE,
    LEADING,
    LEADING_WITHOUT_FUTILITY,
    MSE,
    OUTCOME,
    POSSIBLE,
    REACHED,
    RUNNING_SHARE,
    SAMPLING,
    SUCCEEDS,
    SUCCESS,
    TOTAL_SIZE,
    TRANSITION,
    UNSUCCESSFUL,
    GroupTerms,
    LookTerms,
    at_analysis,
    product_of,
)
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps.looks import declared_density, normal_at
from borrowspec.graph.derivation.writer import Writer
from borrowspec.likelihoods.groups import CONTRASTS


def _onward(terms: LookTerms) -> sp.Symbol:
    """The region of the analysis before from which a trial goes on to analysis j."""
    return LEADING if terms.is_resized else at_analysis(CONTINUING, BEFORE)


def _recursion(terms: LookTerms, name: FunctionName, start: sp.Expr, region: sp.Symbol, step: sp.Expr) -> list[sp.Eq]:
    """A function at the first analysis, and at each later one from its values on a region of the one before."""
    carried = terms.over(EARLIER, region, at_analysis(name, BEFORE)(EARLIER), step)
    return [equal(at_analysis(name, FIRST)(), start), equal(name(), carried)]


def _arrival(terms: LookTerms, name: FunctionName, region: sp.Symbol) -> list[sp.Eq]:
    return _recursion(terms, name, at_analysis(SAMPLING, FIRST)(), region, TRANSITION())


def _recursion_step(write: Writer, terms: LookTerms) -> Step:
    kind, total = ("sub-density", "integral") if terms.likelihood.is_normal else ("probability", "sum")
    return write.step(
        "recursion",
        "The recursion over the analyses",
        write.say(
            "Let {} be the {} of arriving at analysis {} with the outcome {}. Every trial arrives at the first. To "
            "arrive at a later one, it must have had an outcome {} in {} at the analysis before, and then have stepped "
            "to {}. That step does not depend on the way to {}, so",
            *(ARRIVAL(), kind, ANALYSIS, OUTCOME, EARLIER, _onward(terms), OUTCOME, EARLIER),
        ),
        write.show(*_arrival(terms, ARRIVAL, _onward(terms))),
        write.say(
            "Its {} over all outcomes is the probability that the trial gets as far as analysis {}.", total, ANALYSIS
        ),
    )


def _ignoring_futility(write: Writer, terms: LookTerms) -> Iterator[StepBlock]:
    assert terms.analysis.design is not None
    region = at_analysis(UNSUCCESSFUL, BEFORE)
    words = write.say("every outcome outside {} continues; call those {}", at_analysis(SUCCESS, BEFORE), region)
    if terms.is_resized:
        region = LEADING_WITHOUT_FUTILITY
        words = write.say("{} also takes in the futile outcomes that would lead there; call it {}", LEADING, region)
    yield write.say("If no look ever stops for futility, {}. The same recursion then gives", words)
    arrivals = _arrival(terms, ARRIVAL_WITHOUT_FUTILITY, region)
    total = SumOver(ANALYSIS, terms.over(OUTCOME, SUCCESS, ARRIVAL_WITHOUT_FUTILITY()))
    yield write.show(*arrivals, equal(ANY_SUCCESS_WITHOUT_FUTILITY, total))
    if terms.analysis.design.binding_futility:
        yield write.say("Futility is binding in this design, so a type I error is {}, as power is.", ANY_SUCCESS)
    else:
        yield write.say(
            "Futility is not binding in this design, so a type I error is {}, which overruling a stop for futility "
            "cannot raise. Power obeys futility, and is {}.",
            *(ANY_SUCCESS_WITHOUT_FUTILITY, ANY_SUCCESS),
        )


def _stopping_step(write: Writer, terms: LookTerms) -> Step:
    endings = [equal(SUCCEEDS, terms.over(OUTCOME, SUCCESS, ARRIVAL()))]
    reasons = write.say("with success, with probability {}", SUCCEEDS)
    if terms.stops_for_futility or terms.analysis.futility:
        endings.append(equal(IS_FUTILE, terms.over(OUTCOME, FUTILITY, ARRIVAL())))
        reasons = write.say("{}, or for futility, with probability {}", reasons, IS_FUTILE)
    blocks: list[StepBlock] = [
        write.say(
            "A trial that arrives in a region for stopping ends at analysis {} {}. It can end only once, so the "
            "probability {} of success at any analysis is a sum over them all:",
            *(ANALYSIS, reasons, ANY_SUCCESS),
        ),
        write.show(*endings, equal(ANY_SUCCESS, SumOver(ANALYSIS, SUCCEEDS))),
    ]
    if terms.stops_for_futility:
        blocks += _ignoring_futility(write, terms)
    return write.step("stopping", "The probabilities of stopping and of success", *blocks)


def _at_the_end(terms: LookTerms, statistic: sp.Expr) -> sp.Expr:
    """The mean of a statistic of the analysis that ends the trial."""
    return SumOver(ANALYSIS, terms.over(OUTCOME, ENDING, statistic, ARRIVAL()))


def _size_step(write: Writer, terms: LookTerms) -> Step:
    size = "the total size at analysis {}"
    if any(arm.sampling.plans_information for arm in terms.analysis.arms):
        size = "the fraction of the planned information at analysis {}"
    expected = SumOver(ANALYSIS, OrderedProduct(TOTAL_SIZE, terms.over(OUTCOME, ENDING, ARRIVAL())))
    blocks: list[StepBlock] = [
        write.say(
            "Let {} be the outcomes that end the trial at analysis {}: those of {} and {} at a look, and all of {} at "
            "a final analysis. Let {} be {}. Weighting each by the probability of ending there gives the expected size",
            *(ENDING, ANALYSIS, SUCCESS, FUTILITY, POSSIBLE, TOTAL_SIZE, write.say(size, ANALYSIS)),
        ),
        write.show(equal(EXPECTED_SIZE(), expected)),
    ]
    if terms.is_resized:
        reached = terms.over(EARLIER, LEADING, at_analysis(ARRIVAL, BEFORE)(EARLIER))
        blocks.append(write.say("The trial goes on to the size of a final analysis {} with probability", ANALYSIS))
        blocks.append(write.show(equal(REACHED, reached)))
    return write.step("expected_size", "The expected size", *blocks)


def _error_words(write: Writer, terms: LookTerms) -> Prose:
    contrast = terms.analysis.parameter.contrast
    if contrast and CONTRASTS[contrast] != IDENTITY:
        return write.say(
            "the posterior mean of the log of {}, less the log of its true value", write.notation.parameter
        )
    return write.say("the posterior mean of {}, less its true value", write.notation.parameter)


def _estimation_steps(write: Writer, terms: LookTerms) -> Iterator[Step]:
    """One step, if the design asks for the bias or the mean squared error."""
    assert terms.analysis.design is not None
    metrics = terms.analysis.design.metrics
    means = {"bias": equal(BIAS, _at_the_end(terms, ERROR())), "mse": equal(MSE, _at_the_end(terms, ERROR() ** 2))}
    equations = [equation for metric, equation in means.items() if metric in metrics]
    if not equations:
        return
    remark = write.say(
        "Stopping chooses which outcomes end the trial, so these means need not be those of a trial of fixed size."
    )
    if others := [metric for metric in ("coverage", "width") if metric in metrics]:
        remark += write.say("The same weights give the interval’s {}.", write.series(others))
    if terms.analysis.arms[0].sampling.is_approximate:
        remark += write.say(
            "An outcome with an empty cell has no posterior. It is left out, and each sum is divided by the "
            "probability of ending with any other."
        )
    yield write.step(
        "estimation",
        "Estimation under the stopping rule",
        write.say(
            "The trial reports the posterior of the analysis that ends it. Let the error {} be {}, after the outcome "
            "{} at analysis {}. A mean over repeated trials runs over every way of ending:",
            *(ERROR(), _error_words(write, terms), OUTCOME, ANALYSIS),
        ),
        write.show(*equations),
        remark,
    )


def _bridge_of(terms: LookTerms, group: GroupTerms) -> sp.Expr:
    """The distribution of a group's earlier outcome, given its later one."""
    later, earlier = group.part_of(OUTCOME), group.part_of(EARLIER)
    if terms.likelihood.is_normal:
        return normal_at(earlier, later, group.size_before**2 - group.size**2)
    factor = terms.count_factor
    parts = OrderedProduct(factor(earlier, group.size_before), factor(later - earlier, group.size - group.size_before))
    return parts / factor(later, group.size)


def _bridge(write: Writer, terms: LookTerms) -> Iterator[StepBlock]:
    total = "An estimate from all the data so far" if terms.likelihood.is_normal else "A total count"
    yield write.say(
        "{} is sufficient for its group’s parameter. So the distribution {} of the earlier outcome, given the later "
        "one, is free of the truth. By Bayes’ rule,",
        *(total, real(BRIDGE.latex)),
    )
    forwards = OrderedProduct(at_analysis(SAMPLING, BEFORE)(EARLIER), TRANSITION())
    bridge = product_of([_bridge_of(terms, group) for group in terms.groups], SignedProduct)
    yield write.show(equal(forwards, OrderedProduct(SAMPLING(), BRIDGE())), equal(BRIDGE(), bridge))
    if not terms.likelihood.is_normal:
        factor = terms.count_factor()
        free = declared_density(terms).as_independent(terms.parameter, as_Add=False)[0]
        yield write.say(
            "Here {} is the factor of {} that does not involve {}; the others cancel.",
            *(write.state(equal(factor, free), {factor: free}, is_notation=True), terms.count_density()),
            terms.parameter,
        )


def _shares_step(write: Writer, terms: LookTerms) -> Step:
    shares = _recursion(terms, RUNNING_SHARE, sp.S.One, _onward(terms), BRIDGE())
    return write.step(
        "shares",
        "The form that is computed",
        *_bridge(write, terms),
        write.say(
            "Put into the recursion, this splits {} into the ordinary sampling distribution and a share {}. Of the "
            "trials that would have the outcome {} at analysis {}, that is the share that are still running:",
            *(ARRIVAL(), RUNNING_SHARE(), OUTCOME, ANALYSIS),
        ),
        write.show(equal(ARRIVAL(), OrderedProduct(SAMPLING(), RUNNING_SHARE())), *shares),
        write.say(
            "Neither the regions nor {} depend on the truth, so the shares are computed once and serve every truth. "
            "No trial is simulated.",
            real(BRIDGE.latex),
        ),
    )


def _stopping_in_words(write: Writer, terms: LookTerms) -> Step:
    """For outcomes that the recursion does not cover."""
    words = write.say(
        "A trial arrives at analysis {} if it has continued at every look before, and it ends at a look if its outcome "
        "lies in {} or {}. Each operating characteristic is an average over all such courses of a trial, at fixed true "
        "values.",
        *(ANALYSIS, SUCCESS, FUTILITY),
    )
    if terms.likelihood.is_survival:
        words += write.say(
            "The times at risk are as random as the events, so no sum goes over those courses. The averages are "
            "estimated from a fixed sequence of simulated trials."
        )
    else:
        words += write.say(
            "The data of a group are here more than one count or one estimate, so no recursion for those averages is "
            "written out."
        )
    return write.step("stopping", "The course of a trial", words)


def stopping_steps(write: Writer, terms: LookTerms) -> Iterator[Step]:
    """None without a design."""
    if not terms.has_design:
        return
    if not terms.has_plain_outcomes:
        yield _stopping_in_words(write, terms)
        return
    yield _recursion_step(write, terms)
    yield _stopping_step(write, terms)
    yield _size_step(write, terms)
    yield from _estimation_steps(write, terms)
    yield _shares_step(write, terms)
