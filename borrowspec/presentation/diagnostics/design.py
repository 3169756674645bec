"""The diagnostics of a design, and of interim data."""

from functools import partial

from borrowspec.presentation.diagnostics.phrases import Messages, as_typed, rounded

_WHY_INCOMPLETE = {
    "unsettled": "a criterion has not reached its final verdict there",
    "prior_depends_on_data": "its prior depends on the data",
    "unordered": "a higher outcome is not known to favour a higher parameter under this likelihood",
}


def impossible_truth(*, impossible: int, truths: int) -> str:
    return f"{impossible} of the {truths} truths put an arm outside its range, so their metrics are not given."


def missing_metrics() -> str:
    return "Some metrics are not given: the posterior mean or interval does not exist after some outcomes."


def empty_cells(*, probability: float) -> str:
    return (
        f"The normal approximation meets an empty cell with probability up to {rounded(probability, 2)}; "
        "such a trial counts as no success, and is left out of the other metrics."
    )


def cut_mass(*, design_prior: str, mass: float) -> str:
    return (
        f"The design prior '{design_prior}' puts {rounded(mass, 3)} of its mass on impossible truths, which is cut off."
    )


def remote_null_truths(*, design_prior: str) -> str:
    return (
        f"The average type I error under the design prior '{design_prior}' is not given: "
        "it rests on tails too remote to integrate."
    )


def boundary_incomplete(
    *, analysis: str, name: str, has_control: bool, examined_from: float | None, examined_up_to: float, reason: str
) -> str:
    """Counts have no `examined_from`."""
    analyses = {
        "main": "the main model",
        "alternative": f"the alternative '{name}'",
        "comparator": "the analysis without borrowing",
    }
    if examined_from is None:
        examined = f"counts up to {as_typed(examined_up_to)}"
    else:
        examined = f"estimates from {rounded(examined_from)} to {rounded(examined_up_to)}"
    if has_control:
        examined = f"treatment {examined}"
    return (
        f"The outcomes that succeed in {analyses[analysis]} are known only for {examined}, because "
        f"{_WHY_INCOMPLETE[reason]}. The verdict may change again further out; no probability depends on that."
    )


def no_comparator(*, alternative: str) -> str:
    return (
        "There is no comparison with a trial that does not borrow: give a component 'role: protective', "
        f"or add an alternative named '{alternative}'."
    )


def no_prediction(reason: str) -> str:
    return f"No predictive probability of success is given: {reason}."


def no_prediction_for_regression(*, likelihood: str) -> str:
    return no_prediction(
        f"only the exact {likelihood} likelihood, without covariates, can predict the remaining counts"
    )


MESSAGES: Messages = {
    "impossible_truth": impossible_truth,
    "no_moment/metrics": missing_metrics,
    "empty_cells": empty_cells,
    "cut_mass": cut_mass,
    "remote_tails/null_truths": remote_null_truths,
    "boundary_incomplete": boundary_incomplete,
    "no_comparator": no_comparator,
    "no_predictive_success/no_criteria": partial(no_prediction, "the spec has no success criteria"),
    "no_predictive_success/beyond_plan": partial(
        no_prediction, "the interim data are already larger than the planned size"
    ),
    "no_predictive_success/regression": no_prediction_for_regression,
    "no_predictive_success/too_many_outcomes": partial(no_prediction, "too many final outcomes are possible"),
}
