"""The steps that set up a trial with looks: its analyses, how the data grow between them, and what a look predicts."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.symbols import X, real
from borrowspec.graph.derivation.blocks import Prose, StepBlock
from borrowspec.graph.derivation.distributions import density_at
from borrowspec.graph.derivation.forms import Applied, FunctionName, OrderedProduct, OrderedSum, SignedProduct, equal
from borrowspec.graph.derivation.look_terms import (
    ANALYSIS,
    BEFORE,
    CONTINUING,
    EARLIER,
    FINAL,
    FORECAST,
    FUTILITY,
    LEADING,
    OUTCOME,
    PLANNED_SUCCESS,
    POSSIBLE,
    SAMPLING,
    SUCCESS,
    TRANSITION,
    GroupTerms,
    LookTerms,
    at_analysis,
    product_of,
)
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.nodes import Member, Observed

_NEW_ESTIMATE = real("u")


def normal_at(value: sp.Expr, mean: sp.Expr, variance: sp.Expr) -> sp.Expr:
    return density_at(Member(NORMAL, (mean, variance)), value)


def declared_density(terms: LookTerms) -> sp.Expr:
    """The likelihood's probability of the count y, in one group."""
    return Observed(terms.likelihood, {terms.likelihood.outcome: OUTCOME}).definition(terms.parameter)


def _count_density(terms: LookTerms, group: GroupTerms, count: sp.Expr, size: sp.Expr) -> Applied:
    return Applied(terms.count_density, sp.Tuple(count), sp.Tuple(size, group.truth))


def _analyses_step(write: Writer, terms: LookTerms) -> Step:
    count = len(terms.analysis.looks)
    looks = f"{count} looks" if count > 1 else "one look"
    return write.step(
        "looks",
        "The analyses and their regions",
        write.say(
            "The trial has {} before its final analysis. Number the analyses {} in order, from 1, and let {} be all "
            "the data so far. Each analysis takes the steps above afresh, with those data. The looks before it do not "
            "change its posterior: whether the trial went on depends on the data alone, so the stopping rule adds no "
            "factor to the likelihood that involves a parameter.",
            *(looks, ANALYSIS, OUTCOME),
        ),
        write.say(
            "The criteria of analysis {} therefore divide the set {} of its possible outcomes into regions. The "
            "outcomes that meet every criterion for success form {}. Those that meet every criterion for futility and "
            "are not in {} form {}, so success wins where both hold. A region without criteria is empty. At a look, "
            "the remaining outcomes form {}, and the trial continues.",
            *(ANALYSIS, POSSIBLE, SUCCESS, SUCCESS, FUTILITY, CONTINUING),
        ),
    )


def _resize_step(write: Writer, terms: LookTerms) -> Step:
    rules = []
    for resize in terms.analysis.looks[-1].resize:
        arm = terms.analysis.arms[resize.arm].name
        rules.append(f"the {arm} arm’s is “{resize.text}”" if arm else f"it is “{resize.text}”")
    return write.step(
        "resize",
        "The size of the final analysis",
        write.say(
            "The last look sets the final size: {}. Whatever that rule uses is known at the look, so the final size is "
            "a function of the look’s outcome. Each size that it can give is therefore counted as a final analysis {} "
            "of its own, with its own regions, and the analysis before each of them is the last look.",
            *(write.series(rules), ANALYSIS),
        ),
        write.say(
            "Write {} for the outcomes of the analysis before from which the trial goes on to analysis {}. For a look "
            "that is all of {}. For a final analysis it is the part of {} for which the rule gives its size.",
            *(LEADING, ANALYSIS, at_analysis(CONTINUING, BEFORE), at_analysis(CONTINUING, BEFORE)),
        ),
    )


def _outcome_words(write: Writer, terms: LookTerms) -> Prose:
    """What y, the sizes and the truth are."""
    groups = terms.groups
    outcomes = write.series(group.part_of(OUTCOME) for group in groups)
    sizes, truths = write.series(group.size for group in groups), write.series(terms.truths)
    plural = terms.likelihood.words.outcome[1]
    if len(groups) == 1:
        sentence = f"At analysis {{}} the outcome {{}} is the total number of {plural} so far, at a size of {{}}."
        if terms.likelihood.is_normal:
            sentence = "At analysis {} the outcome {} is the estimate from all the data so far, with standard error {}."
        return write.say(sentence + " Hold the true value {} fixed.", ANALYSIS, outcomes, sizes, truths)
    pair = f"total numbers of {plural} so far, {{}}, at the sizes {{}}"
    if terms.likelihood.is_normal:
        pair = "estimates from all the data so far, {}, with the standard errors {}"
    return write.say(
        f"At analysis {{}} the outcome {{}} is the pair of the treatment’s and the control’s {pair}. "
        "Every outcome below is such a pair. Hold the groups’ true {} {} fixed; the groups are then independent.",
        *(ANALYSIS, OUTCOME, outcomes, sizes, terms.likelihood.words.parameters, truths),
    )


def _growing_counts(write: Writer, terms: LookTerms) -> Iterator[StepBlock]:
    density, declared = terms.count_density(), declared_density(terms)
    yield _outcome_words(write, terms) + write.say(
        "By the likelihood, the count of any one group, of size {} and with the true value {}, has the distribution",
        *(terms.likelihood.size, terms.parameter),
    )
    yield write.show(equal(density, declared), where={density: declared}, is_notation=True)
    words = write.say("which is 0 for a count that it cannot have.")
    settings = terms.likelihood.data_symbols[2:]
    if settings and len(terms.groups) > 1:
        words += write.say("Each group has its own {}.", write.series(settings))
    yield words + write.say(
        "Let {} be the outcome at the analysis before. What is observed "
        "between the two analyses is independent of all before it, so the increment is a count of the same kind, at "
        "the size that was added. This gives the sampling distribution {} of a trial that never stops, and the "
        "probability {} of a step from {} to {}:",
        *(EARLIER, real(SAMPLING.latex), real(TRANSITION.latex), EARLIER, OUTCOME),
    )
    totals, increments = [], []
    for group in terms.groups:
        count, earlier = group.part_of(OUTCOME), group.part_of(EARLIER)
        totals.append(_count_density(terms, group, count, group.size))
        increments.append(_count_density(terms, group, count - earlier, group.size - group.size_before))
    yield write.show(equal(SAMPLING(), product_of(totals)), equal(TRANSITION(), product_of(increments, SignedProduct)))


def _later_estimate(group: GroupTerms, later: sp.Symbol, earlier: sp.Symbol, share: sp.Symbol, se: sp.Expr) -> sp.Expr:
    """The density of an estimate with this standard error, given an earlier one that had a share of its information."""
    mean = OrderedSum(OrderedProduct(share, group.part_of(earlier)), OrderedProduct(1 - share, group.truth))
    return normal_at(group.part_of(later), mean, OrderedProduct(1 - share, se**2))


def _pooling(write: Writer, group: GroupTerms) -> StepBlock:
    """The estimate so far is the mean of the earlier one and the new data's, weighted by their information."""
    estimate, earlier, new = (group.part_of(symbol) for symbol in (OUTCOME, EARLIER, _NEW_ESTIMATE))
    information, before, share = group.size**-2, group.size_before**-2, group.share_before
    where = {estimate: (before * earlier + (information - before) * new) / information, share: before / information}
    weighted = OrderedSum(OrderedProduct(share, earlier), OrderedProduct(1 - share, new))
    return write.show(equal(estimate, weighted), equal(share, before / information), where=where)


def _growing_estimates(write: Writer, terms: LookTerms) -> Iterator[StepBlock]:
    yield _outcome_words(write, terms) + write.say(
        "Let {} be the outcome at the analysis before, and {} that from the new data alone. Information, the "
        "reciprocal of the variance, adds up, and an estimate is the mean of its two parts weighted by theirs:",
        *(EARLIER, _NEW_ESTIMATE),
    )
    yield from (_pooling(write, group) for group in terms.groups)
    yield write.say(
        "The new data are independent of the earlier ones, and their estimate is normal around the truth, with the "
        "information that was added. This gives the sampling density {} of a trial that never stops, and the density "
        "{} of a step from {} to {}:",
        *(real(SAMPLING.latex), real(TRANSITION.latex), EARLIER, OUTCOME),
    )
    totals, steps = [], []
    for group in terms.groups:
        variance = terms.likelihood.outcomes.variance.xreplace({terms.likelihood.size: group.size})
        mean = terms.likelihood.outcomes.mean.xreplace({X: group.truth})
        totals.append(normal_at(group.part_of(OUTCOME), mean, variance))
        steps.append(_later_estimate(group, OUTCOME, EARLIER, group.share_before, group.size))
    yield write.show(equal(SAMPLING(), product_of(totals)), equal(TRANSITION(), product_of(steps, SignedProduct)))


def _increments_step(write: Writer, terms: LookTerms) -> Step:
    blocks = _growing_estimates(write, terms) if terms.likelihood.is_normal else _growing_counts(write, terms)
    words = write.say("If nothing stops the trial, such steps lead from each sampling distribution to the next:")
    if len(terms.groups) > 1 or terms.is_resized:
        words = write.say("A group that gains no data keeps its outcome.") + words
    earlier = at_analysis(SAMPLING, BEFORE)(EARLIER)
    convolution = terms.over(EARLIER, at_analysis(POSSIBLE, BEFORE), earlier, TRANSITION())
    title = "From one analysis to the next"
    return write.step("increments", title, *blocks, words, write.show(equal(SAMPLING(), convolution)))


def _step_to_plan(terms: LookTerms, name: FunctionName) -> list[sp.Eq]:
    """The equations of the step from look j to the planned size."""
    factors, shares = [], []
    for group in terms.groups:
        if terms.likelihood.is_normal:
            factors.append(_later_estimate(group, FINAL, OUTCOME, group.share_of_plan, group.planned_size))
            shares.append(equal(group.share_of_plan, group.planned_size**2 / group.size**2))
        else:
            to_come = OrderedSum(group.part_of(FINAL), sp.Mul(-1, group.part_of(OUTCOME)))
            factors.append(_count_density(terms, group, to_come, group.planned_size - group.size))
    return [equal(name(), product_of(factors, SignedProduct)), *shares]


def _prediction_step(write: Writer, terms: LookTerms) -> Step:
    to_plan = FunctionName("K_{j}^{*}", [FINAL], [OUTCOME, *terms.truths])
    scale = terms.likelihood.scale
    limits = [(truth, scale.lower, scale.upper) for truth in reversed(terms.truths)]
    average = sp.Integral(OrderedProduct(terms.posterior(), terms.over(FINAL, PLANNED_SUCCESS, to_plan())), *limits)
    size = "standard error" if terms.likelihood.is_normal else "size"
    posterior = "posterior"
    if terms.analysis.arms[0].sampling.regression:
        posterior = "joint posterior, which follows from that of the intercept and the effect"
    elif len(terms.groups) > 1:
        posterior = "joint posterior, which is the product of the two arms’ posteriors"
    return write.step(
        "predictive_success",
        "The predictive probability of success",
        write.say(
            "A prediction ignores any later look, and goes in one step from look {} to the outcome {} at the planned "
            "{} {}. Given the truth, that step has the distribution",
            *(ANALYSIS, FINAL, size + "s" if len(terms.groups) > 1 else size),
            write.series(group.planned_size for group in terms.groups),
        ),
        write.show(*_step_to_plan(terms, to_plan)),
        write.say(
            "Let {} be the outcomes that meet the final criteria for success there. The truth is unknown at the look, "
            "so the probability of reaching {} is averaged over the look’s {}:",
            *(PLANNED_SUCCESS, PLANNED_SUCCESS, posterior),
        ),
        write.show(equal(FORECAST(), average)),
        write.say("It depends on the data so far alone, so a criterion on it marks out a region like any other."),
    )


def _prediction_in_words(write: Writer) -> Step:
    return write.step(
        "predictive_success",
        "The predictive probability of success",
        write.say(
            "A prediction ignores any later look. Given the true values, the data still to come are independent of "
            "those so far. The predictive probability is the chance that both together meet the final criteria for "
            "success, averaged over the look’s joint posterior of all that is unknown. It depends on the data so far "
            "alone, so a criterion on it marks out a region like any other."
        ),
    )


def look_steps(write: Writer, terms: LookTerms) -> Iterator[Step]:
    """Only a design or a prediction needs to know how the data grow."""
    yield _analyses_step(write, terms)
    if terms.is_resized:
        yield _resize_step(write, terms)
    if not terms.has_plain_outcomes:
        if terms.has_forecast:
            yield _prediction_in_words(write)
        return
    if terms.has_design or terms.has_forecast:
        yield _increments_step(write, terms)
    if terms.has_forecast:
        yield _prediction_step(write, terms)
