"""The warnings about one set of data."""

from collections.abc import Sequence

from borrowspec.presentation.courses import COURSES
from borrowspec.presentation.diagnostics.phrases import Messages, as_typed, chance, in_arm, quoted, rounded
from borrowspec.presentation.words.telling import ratio_from
from borrowspec.results.diagnostics import BriefAnswer

_RESTS_ON_HYPERPRIOR = "The result may rest on the choice of that prior."


def _weight(weight: float) -> str:
    """A prior weight to four digits, or to as many as keep it from reading as 1."""
    return rounded(weight) if weight < 0.9999 else rounded(weight, 12)


def _tail(tail: float, is_approximate: bool) -> str:
    return f"{chance(tail)}, by the normal approximation" if is_approximate else chance(tail)


def tail_under_every_component(
    *, arm: str, tail: float, is_mixture: bool, skips_weightless: bool, is_approximate: bool
) -> str:
    under = "every component of the prior" if is_mixture else "the prior"
    if skips_weightless:
        under += " that has any weight"
    probability = "the largest prior predictive probability" if is_mixture else "the prior predictive probability"
    return in_arm(
        arm,
        f"the data lie in a tail under {under}: {probability} of data at least this far out on that side is "
        f"{_tail(tail, is_approximate)}. Check the data, and whether the prior is wide enough.",
    )


def history_outweighs_data(*, arm: str, prior_weight: float, posterior_weight: float, bayes_factor: float) -> str:
    return in_arm(
        arm,
        f"the historical part of the prior keeps a posterior weight of {chance(posterior_weight)}, although the data "
        f"favour the rest by a Bayes factor of {rounded(bayes_factor, 3)}: its prior weight of "
        f"{_weight(prior_weight)} decides.",
    )


def median_in_hyperprior_tail(*, arm: str, name: str, end: str, median: float, prior_tail: float) -> str:
    return in_arm(
        arm,
        f"the posterior of '{name}' piles up at the {end} end of its prior: its median is {rounded(median, 3)}, and "
        f"the prior probability of a value that far out is {chance(prior_tail)}. {_RESTS_ON_HYPERPRIOR}",
    )


def mass_on_extreme_value(
    *, arm: str, name: str, end: str, value: float, prior_probability: float, posterior_probability: float
) -> str:
    return in_arm(
        arm,
        f"the posterior of '{name}' piles up at the {end} end of its prior: the value {rounded(value, 3)} has "
        f"probability {chance(posterior_probability)}, against {chance(prior_probability)} before the data. "
        f"{_RESTS_ON_HYPERPRIOR}",
    )


def estimate_on_bound(*, arm: str, name: str, end: str, bound: float) -> str:
    return in_arm(
        arm,
        f"the estimate of '{name}' lies on its {end} bound, {rounded(bound)}, so that bound and not the data sets it.",
    )


def arms_swapped(*, tail: float, swapped_tail: float, reverses_sign: bool, is_approximate: bool) -> str:
    change = "the sign of the estimate reversed, as by swapping the arms" if reverses_sign else "the arms swapped"
    return (
        f"The data conflict with history (predictive tail {chance(tail)}) but would fit it with {change} "
        f"(tail {_tail(swapped_tail, is_approximate)}). Check how treatment and control are coded."
    )


def _if_reweighed(component: str | None, prior_weight: float, flipping_weight: float, estimated: Sequence[str]) -> str:
    """`component` is None for the historical components together. `estimated` are the maximised hyperparameters."""
    subject = "the historical part" if component is None else f"the component '{component}'"
    held = f", with {quoted(estimated)} as now estimated" if estimated else ""
    return (
        f"if {subject} had a prior weight of {rounded(flipping_weight, 15)} in place of {_weight(prior_weight)}{held}"
    )


def verdict_fragile(
    *,
    arm: str,
    component: str | None,
    success: bool,
    prior_weight: float,
    flipping_weight: float,
    estimated: Sequence[str],
) -> str:
    verdict = "not succeed" if success else "succeed"
    change = _if_reweighed(component, prior_weight, flipping_weight, estimated)
    return in_arm(arm, f"a small change of weight flips the verdict: the trial would {verdict} {change}.")


def decision_fragile(
    *,
    arm: str,
    component: str | None,
    decision: str,
    prior_weight: float,
    flipping_weight: float,
    estimated: Sequence[str],
) -> str:
    """`decision` is that after the change."""
    change = _if_reweighed(component, prior_weight, flipping_weight, estimated)
    return in_arm(
        arm, f"a small change of weight flips the look's decision: the trial would {COURSES[decision]} {change}."
    )


def _answer(answer: BriefAnswer, event: str | None) -> str:
    """The parameter is the log of a ratio, as that of every likelihood with cells is."""
    centre, lower, upper = (
        "none" if log is None else rounded(ratio_from(log)) for log in (answer.mean, answer.lower, answer.upper)
    )
    words = f"an estimated ratio of {centre}, interval {lower} to {upper}"
    if answer.probability is not None:
        words += f", P({event}) {chance(answer.probability)}"
    return words


def sparse_cells(
    *, smallest_cell: float, event: str | None, approximate: BriefAnswer, exact: BriefAnswer, intercept_sd: float
) -> str:
    """`event` is that of the first criterion of success that is about a probability, if there is one."""
    return (
        f"The smallest cell holds {as_typed(smallest_cell)}, too few for the normal approximation, which gives "
        f"{_answer(approximate, event)}. The exact likelihood, with a normal intercept of mean 0 and sd "
        f"{as_typed(intercept_sd)}, gives {_answer(exact, event)}."
    )


MESSAGES: Messages = {
    "tail_under_every_component": tail_under_every_component,
    "history_outweighs_data": history_outweighs_data,
    "hyperparameter_at_boundary/tail": median_in_hyperprior_tail,
    "hyperparameter_at_boundary/value": mass_on_extreme_value,
    "hyperparameter_at_boundary/bound": estimate_on_bound,
    "arms_swapped": arms_swapped,
    "verdict_fragile": verdict_fragile,
    "verdict_fragile/look": decision_fragile,
    "sparse_cells": sparse_cells,
}
