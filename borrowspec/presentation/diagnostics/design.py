"""The diagnostics of a design, and of interim data."""

from functools import partial

from borrowspec.presentation.diagnostics.phrases import Messages, as_typed, chance, rounded
from borrowspec.presentation.words.telling import ratio_from

_STATED_RANGE = "'worst_case: {control: [low, high]}' under 'design'"
_WHY_INCOMPLETE = {
    "unsettled": "a criterion has not reached its final verdict there",
    "prior_depends_on_data": "its prior depends on the data",
    "unordered": "a higher outcome is not known to favour a higher parameter under this likelihood",
}


def _analysis_words(analysis: str, name: str) -> str:
    """`analysis` is main, alternative or comparator, and `name` is that of an alternative."""
    analyses = {
        "main": "the main model",
        "alternative": f"the alternative '{name}'",
        "comparator": "the analysis without borrowing",
    }
    return analyses[analysis]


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


def few_null_trials(*, design_prior: str) -> str:
    return (
        f"The average type I error under the design prior '{design_prior}' is not given: "
        "too few of the simulated trials drew a null truth."
    )


def remote_null_truths(*, design_prior: str) -> str:
    return (
        f"The average type I error under the design prior '{design_prior}' is not given: "
        "it rests on tails too remote to integrate."
    )


def boundary_incomplete(
    *,
    analysis: str,
    name: str,
    has_control: bool,
    examined_from: float | None,
    examined_up_to: float,
    reason: str,
    is_log: bool = False,
) -> str:
    """Counts have no `examined_from`."""
    if examined_from is None:
        examined = f"counts up to {as_typed(examined_up_to)}"
    elif is_log:
        examined = f"observed ratios from {rounded(ratio_from(examined_from))} to {rounded(ratio_from(examined_up_to))}"
    else:
        examined = f"estimates from {rounded(examined_from)} to {rounded(examined_up_to)}"
    if has_control:
        examined = f"treatment {examined}"
    return (
        f"The outcomes that succeed in {_analysis_words(analysis, name)} are known only for {examined}, because "
        f"{_WHY_INCOMPLETE[reason]}. The verdict may change again further out; no probability depends on that."
    )


def worst_case_at_least(
    *, analysis: str, name: str, type_1_error: float, control: float, is_familywise: bool = False
) -> str:
    error = "familywise error" if is_familywise else "type I error"
    return (
        f"The {error} of {_analysis_words(analysis, name)} is largest at an end of the range that was searched, "
        f"where the control's true value is {rounded(control)}. It is {chance(type_1_error)} there, and the worst case "
        "over a wider range is at least that."
    )


def worst_case_narrowed(*, analysis: str, name: str, low: float, high: float) -> str:
    return (
        f"The worst case of {_analysis_words(analysis, name)} covers only true values of the control from "
        f"{rounded(low)} to {rounded(high)}, because the default range is too wide to search. "
        f"State the range that matters, as {_STATED_RANGE}."
    )


def no_error_at_null(*, parameter: str) -> str:
    return (
        f"No worst case is given: all that success claims is true when {parameter} has its null value, so success "
        "there is no type I error. Write the margin that the rule tests as 'null_value'."
    )


def no_control_range() -> str:
    return (
        "No worst case is given where neither a historical component nor a truth says what the control's true value "
        f"may be. State its range, as {_STATED_RANGE}."
    )


def worst_case_not_computed(*, analysis: str, name: str, reason: str) -> str:
    return f"The worst case of {_analysis_words(analysis, name)} is not given: {reason}."


def obeyed_error_above_limit(*, entry: str, constant: str, value: float, level: float, error: float) -> str:
    return (
        f"With {constant} = {as_typed(value)}, as '{entry}' gives it, the familywise error is at most "
        f"{as_typed(level)} only if futility is ignored. With futility obeyed it is {chance(error)}. "
        "To hold that error instead, write 'binding_futility: true'."
    )


def trials_unused() -> str:
    return "This design is summed or integrated, and simulates no trials, so 'trials' has no effect. Remove it."


def target_not_met(*, entry: str, constant: str, target: str, level: float, best: float, best_at: float) -> str:
    if target == "power":
        aim, found = f"gives a power of {as_typed(level)}", "highest"
    else:
        aim, found = f"holds the type I error to {as_typed(level)}", "lowest"
    return (
        f"No value of {constant} in the range of '{entry}' {aim}. The {found} that was found is {chance(best)}, "
        f"at {as_typed(best_at)}."
    )


def no_comparator(*, alternative: str) -> str:
    return (
        "There is no comparison with a trial that does not borrow: give a component 'role: protective', "
        f"or add an alternative named '{alternative}'."
    )


def refused_comparator(*, alternative: str, description: str, reason: str) -> str:
    return (
        f"There is no comparison with a trial that does not borrow, since the design cannot be computed with "
        f"{description} ({reason}): add an alternative named '{alternative}'."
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
    "remote_tails/few_null_trials": few_null_trials,
    "boundary_incomplete": boundary_incomplete,
    "worst_case_at_least": worst_case_at_least,
    "worst_case_narrowed": worst_case_narrowed,
    "no_worst_case/no_error": no_error_at_null,
    "no_worst_case/no_range": no_control_range,
    "no_worst_case/not_computed": worst_case_not_computed,
    "target_not_met": target_not_met,
    "obeyed_error_above_limit": obeyed_error_above_limit,
    "trials_unused": trials_unused,
    "no_comparator": no_comparator,
    "no_comparator/refused": refused_comparator,
    "no_predictive_success/no_criteria": partial(no_prediction, "the spec has no success criteria"),
    "no_predictive_success/beyond_plan": partial(
        no_prediction, "the interim data are already larger than the planned size"
    ),
    "no_predictive_success/regression": no_prediction_for_regression,
    "no_predictive_success/survival": partial(
        no_prediction, "the events to come depend on how long each patient at risk has still to be followed"
    ),
    "no_predictive_success/rows": partial(
        no_prediction,
        "the final analysis needs each patient's row, and only a total at the planned follow-up is predicted",
    ),
    "no_predictive_success/nuisance": partial(
        no_prediction, "with a hyperparameter in the likelihood it needs one normal arm of at least 2 patients"
    ),
    "no_predictive_success/groups": partial(no_prediction, "a group's verdict rests on the others' future data too"),
    "no_predictive_success/too_many_outcomes": partial(no_prediction, "too many final outcomes are possible"),
}
