"""The warnings about a model as a whole."""

import math
from collections.abc import Sequence

from borrowspec.errors import listing
from borrowspec.presentation.diagnostics.phrases import Messages, as_typed, chance, in_arm, quoted, rounded
from borrowspec.presentation.numbers import Numbers, in_ascii, percent
from borrowspec.presentation.words.telling import ratio_from
from borrowspec.results.diagnostics import DistributionLabel


def prior_depends_on_data(*, arm: str, through: Sequence[str], uses_outcome: bool) -> str:
    if uses_outcome:
        effect = "The data are used twice, so judge the method by its operating characteristics."
    else:
        effect = "It uses their size or precision, and not their outcome."
    return in_arm(
        arm,
        f"the prior depends on the current data, through {quoted(through)}. {effect} The prior has no summary before "
        "the data, and no prior predictive check.",
    )


def null_value_needed(
    *,
    at: str,
    criterion: str,
    parameter: str,
    margin: float,
    null_value: float,
    is_null_tested: bool,
    is_log: bool = False,
) -> str:
    null, bound = as_typed(null_value), as_typed(margin)
    at_value, to_type = f"{parameter} =", bound.replace(",", "")
    if is_log:
        # The null value must be the bound itself, and not a rounding of it.
        in_full = as_typed(ratio_from(margin)).replace(",", "")
        null, bound = (in_ascii(Numbers().typed(ratio_from(log))) for log in (null_value, margin))
        at_value = "a ratio of"
        to_type = f"log({in_full})" if in_full == bound else to_type
    if is_null_tested:
        effect = f"Type I error is therefore taken at {at_value} {null}, and not at that bound"
    else:
        effect = f"Success at {at_value} {null} is no type I error under this rule, so none can be named"
    return (
        f"{at}: the criterion {criterion} has its bound at {at_value} {bound}, but the null value is {null} by "
        f"default. {effect}. If the bound is the margin to test, write null_value: {to_type} under parameter."
    )


def protective_informative(*, arm: str, share: float) -> str:
    return in_arm(
        arm,
        f"the protective part of the prior is itself informative: by its variance it is worth {percent(share, 0)} "
        "of the planned data, so it pulls on the estimate even when history is discarded.",
    )


def protective_too_wide(
    *,
    arm: str,
    outcome: float,
    counted: str | None,
    control_outcome: float | None,
    posterior_weight: float,
    is_log: bool = False,
) -> str:
    """`counted` is the likelihood's word for what the outcome counts, or None for an estimate."""
    data = f"{as_typed(outcome)} {counted}" if counted else f"an estimate of {as_typed(outcome)}"
    if is_log:
        data = f"an observed ratio of {rounded(ratio_from(outcome))}"
    if control_outcome is not None:
        data += f" against {as_typed(control_outcome)} on control"
    return in_arm(
        arm,
        f"the protective part of the prior is so wide that it can hardly win: after {data}, far from what history "
        f"predicts, its posterior weight is {chance(posterior_weight)}. Narrow it to plausible values.",
    )


def _prior_words(prior: DistributionLabel) -> str:
    match prior.of:
        case "intercept":
            return "the intercept's prior"
        case "baseline":
            return "the baseline's prior"
        case "coefficient":
            return f"the prior of the coefficient of '{prior.name}'"
        case "hyperparameter":
            return f"the prior of '{prior.name}'"
        case _:
            return f"the {prior.arm} arm's prior" if prior.arm else "the prior"


def source_used_twice(*, source: str, priors: Sequence[DistributionLabel]) -> str:
    return (
        f"The source '{source}' feeds {len(priors)} parts of the model that are taken as independent: "
        f"{listing(map(_prior_words, priors), 'and')}. If they rest on the same patients, those are counted twice."
    )


def estimate_stays_near_history(*, arm: str, scenarios: Sequence[str], largest_move: float) -> str:
    # Rounded up to a tenth of a percent, so that "at most" is true.
    bound = math.ceil(round(1000 * largest_move, 6)) / 1000
    return in_arm(
        arm,
        f"the estimate stays near history for each set of data here that disagrees with it ({quoted(scenarios)}): it "
        f"moves at most {percent(bound, 1)} of the way from the historical value to that of the data alone.",
    )


def mean_in_remote_tail(*, arm: str, symbol: str, mean: float, median: float, tail: float) -> str:
    return in_arm(
        arm,
        f"a structure uses '{symbol}', which is {rounded(mean)}. That prior's median is {rounded(median)}, and the "
        f"probability of a value as far out as its mean is {chance(tail)}, so a remote tail sets the mean. Give a "
        "number to the input that defaults to it.",
    )


def rbest_sigma_differs(*, arm: str, file: str, sigma: float, sd: float) -> str:
    return in_arm(
        arm,
        f"the RBesT file '{file}' has a sigma of {rounded(sigma, 6)}, but the likelihood's sd is {rounded(sd, 6)}. "
        "The prior is used as saved and sample sizes are counted in that sd, so they differ from RBesT's. Check that "
        "the two are for the same endpoint and unit.",
    )


def conditional_effect(*, ratio: str, covariates: Sequence[str]) -> str:
    return (
        f"The log {ratio} is conditional on {quoted(covariates)}. In general it differs from the marginal one even in "
        "a randomised trial, so its prior must rest on the same adjustment."
    )


def poor_elicited_fit(*, prior: str, family: str, value: float, probability: float, fitted_probability: float) -> str:
    return (
        f"The '{family}' that was fitted for {prior} is far from what was stated: the probability below "
        f"{rounded(value)} is {chance(fitted_probability)}, against a stated {rounded(probability)}. Show the fit to "
        "the expert, and try another family or a mixture."
    )


MESSAGES: Messages = {
    "prior_depends_on_data": prior_depends_on_data,
    "null_value_needed": null_value_needed,
    "protective_informative": protective_informative,
    "protective_too_wide": protective_too_wide,
    "source_used_twice": source_used_twice,
    "estimate_stays_near_history": estimate_stays_near_history,
    "mean_in_remote_tail": mean_in_remote_tail,
    "rbest_sigma_differs": rbest_sigma_differs,
    "conditional_effect": conditional_effect,
    "poor_elicited_fit": poor_elicited_fit,
}
