"""The diagnostics of `analyze` that say why a number is missing."""

from collections.abc import Sequence
from functools import partial

from borrowspec.errors import listing
from borrowspec.presentation.diagnostics.phrases import Messages, as_sentence, distribution_words, in_arm
from borrowspec.results.diagnostics import DistributionLabel

_SIDE_RESULTS = {
    "prior_probabilities": "a probability under the prior",
    "conflict": "the prior predictive tail of the data",
    "posterior_predictive": "the posterior predictive check",
    "component_probabilities": "a probability within a component",
    "hyperprior_means": "the prior mean of a hyperparameter",
    "prediction": "the prediction for a new study",
    "borrowing": "the comparison with no borrowing",
    "best": "the probability that each arm is best",
    "pooled": "the estimate from all the groups pooled",
    "links": "the precision of the link",
    "plausible": "the borrowing across plausible outcomes",
}
_WHY_NO_SIZE = {
    "infinite_density": "the density is infinite at an end of the parameter's range",
    "no_peak": "the density has no peak inside the parameter's range",
    "corner_at_peak": "the density has a corner at its peak",
    "point_mass": "a point mass holds unlimited information",
    "not_smooth": "the density has an edge or a corner, where its curvature is not defined",
    "diverges": "its integral diverges, or rests on tails too remote to integrate",
    "too_flat": "the density is flatter at its peak than the method's vague reference",
    "no_variance": "it needs a finite, positive variance",
    "remote_tails": "it rests on tails too remote to integrate",
    "no_conjugate_rule": "it needs a conjugate family of priors, and this likelihood has none",
    "not_canonical": "it is computed only where the working scale is the likelihood's canonical link",
}


def remote_tails(*, result: str, distribution: DistributionLabel | None = None, check: str | None = None) -> str:
    """`distribution` is given for a summary, and `check` for a warning that could not be looked into."""
    if distribution:
        subject = f"the summary of {distribution_words(distribution)}"
    elif check:
        subject = f"the diagnostic '{check}'"
    else:
        subject = _SIDE_RESULTS[result]
    return f"{as_sentence(subject)} is not given: it rests on tails too remote to integrate."


def no_moment(*, distribution: DistributionLabel, moments: Sequence[str]) -> str:
    return (
        f"No {listing(moments)} is given for {distribution_words(distribution)}: its tails are too heavy for that, "
        "or too remote to integrate."
    )


def quantile_beyond_float(*, distribution: DistributionLabel) -> str:
    return f"A quantile of {distribution_words(distribution)} is not given: it lies too far out to compute."


def odds_beyond_float(*, component: str) -> str:
    return (
        f"Some odds of the component '{component}' against the rest are not given: they, or their logs, are infinite "
        "or beyond a float."
    )


def improper_prior(*, arm: str) -> str:
    subject = as_sentence(distribution_words(DistributionLabel("prior", arm=arm)))
    return f"{subject} is improper, so it has no summary, probability or predictive distribution."


def no_plausible_outcomes() -> str:
    return "An improper prior predicts no outcomes, so borrowing across them is not given."


def no_partial_predictive() -> str:
    return "The partial likelihood is no density of the data, so they have no predictive. It still weighs components."


def no_baseline_predictive() -> str:
    return "A prior of the baseline hazard is improper, so it has no summary, and the data have no predictive."


def no_adjusted_baseline() -> str:
    return (
        "With covariates, the baseline is integrated out of the likelihood, but the posteriors of its hazards, "
        "weights and hyperparameters are not computed."
    )


def no_tails_of_rows() -> str:
    return "No predictive tails are given: these patients' rows have no single outcome whose tails could show conflict."


def no_shared_baseline() -> str:
    return (
        "The intervals share several hyperparameters, or one beside an improper prior. The baseline is integrated out "
        "of the likelihood, but its hazards, weights and unshared hyperparameters get no posterior."
    )


def no_unit_of_size(*, arm: str) -> str:
    where = f" for the {arm} arm" if arm else ""
    return f"No effective sample size is given{where}: the likelihood does not say what one patient contributes."


def improper_nuisance(*, name: str) -> str:
    return (
        f"The prior of '{name}' is improper, so it has no summary, and the data have no prior predictive distribution."
    )


def no_size_with_nuisance(*, arm: str, name: str) -> str:
    where = f" for the {arm} arm" if arm else ""
    return f"No effective sample size is given{where}: its methods need '{name}' to be known."


def unknown_nuisance() -> str:
    return "The predictive tails of the data are not given where a hyperparameter stands in this likelihood."


def no_size_by_method(*, distribution: DistributionLabel, methods: Sequence[str], reason: str) -> str:
    return (
        f"For {distribution_words(distribution)}, no effective sample size is given by the {listing(methods)} "
        f"method: {_WHY_NO_SIZE[reason]}."
    )


def no_tipping_points(*, constant: str, reason: str) -> str:
    """`reason` is the message of the error that stopped the search."""
    return f"No tipping points in '{constant}' are given, as some could be missed: {reason}."


def no_final_size(*, reason: str) -> str:
    """`reason` is the message of the error that the formula of `resize` met."""
    return f"No final size is given: {reason}."


def no_value_without_borrowing() -> str:
    return (
        "Without borrowing a criterion has no value, because its posterior mean does not exist or its predictive "
        "success cannot be given. A verdict that turns on it is not given either."
    )


def no_posterior_without_borrowing(data: str) -> str:
    return (
        f"Without borrowing {data} have no proper posterior, so there is nothing to compare with: "
        "add an alternative named 'no_borrowing' that has a proper prior."
    )


def wider_without_borrowing() -> str:
    return (
        "Without borrowing the parameter has a wider range, over which a derived quantity is undefined or not "
        "monotone, so there is nothing to compare with: add an alternative named 'no_borrowing' that keeps the range."
    )


def no_comparator() -> str:
    return (
        "There is no analysis without borrowing, so the amount borrowed is not given: give a component "
        "'role: protective', or add an alternative named 'no_borrowing'."
    )


def no_historical_component(*, arm: str) -> str:
    return in_arm(
        arm,
        "no component is marked as historical, so the weight of history is neither given nor checked: give each "
        "component 'role: historical' or 'role: protective'.",
    )


def no_historical_prior() -> str:
    return (
        "No prior is marked as historical, so the amount borrowed is not given. If one rests on earlier data, give it "
        "'role: historical' and add an alternative named 'no_borrowing'."
    )


MESSAGES: Messages = {
    "remote_tails": remote_tails,
    "no_moment/summary": no_moment,
    "beyond_float/quantile": quantile_beyond_float,
    "beyond_float/odds": odds_beyond_float,
    "improper_prior/summary": improper_prior,
    "improper_prior/plausible": no_plausible_outcomes,
    "no_predictive/partial": no_partial_predictive,
    "no_predictive/baseline": no_baseline_predictive,
    "no_conflict/rows": no_tails_of_rows,
    "no_baseline_posterior/covariates": no_adjusted_baseline,
    "no_baseline_posterior/shared": no_shared_baseline,
    "no_ess/likelihood": no_unit_of_size,
    "improper_prior/nuisance": improper_nuisance,
    "unknown_nuisance": unknown_nuisance,
    "no_ess/nuisance": no_size_with_nuisance,
    "no_ess/method": no_size_by_method,
    "no_tipping_points": no_tipping_points,
    "no_final_size": no_final_size,
    "no_value_without_borrowing": no_value_without_borrowing,
    "no_value_without_borrowing/posterior": partial(no_posterior_without_borrowing, "these data"),
    "no_value_without_borrowing/outcomes": partial(no_posterior_without_borrowing, "some plausible outcomes"),
    "no_value_without_borrowing/range": wider_without_borrowing,
    "role_needed/comparator": no_comparator,
    "role_needed/component": no_historical_component,
    "role_needed/prior": no_historical_prior,
}
