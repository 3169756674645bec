"""The warnings about covariates and strata."""

from collections.abc import Sequence

from borrowspec.presentation.diagnostics.phrases import Messages, in_arm, quoted, rounded
from borrowspec.presentation.numbers import percent

_DIGITS = 7


def _out_of_range(*, arm: str, covariate: str, value: float, lowest: float, highest: float) -> str:
    new, low, high = (rounded(number, _DIGITS) for number in (value, lowest, highest))
    seen = f"all have {low}" if lowest == highest else f"range from {low} to {high}"
    return in_arm(
        arm,
        f"the new trial has '{covariate}' at {new}, but the included studies {seen}. The prior extrapolates a "
        "straight line, which those studies cannot check there.",
    )


def _new_level(*, arm: str, covariate: str, level: str) -> str:
    return in_arm(
        arm,
        f"no included study has the new trial's level '{level}' of '{covariate}'. How that level differs from the "
        "others therefore rests on the priors.",
    )


def _new_combination(*, arm: str, covariates: Sequence[str]) -> str:
    return in_arm(
        arm,
        f"the new trial's values of {quoted(covariates)} are each within the history, but together they lie further "
        "out than those of any included study. The prior relies on their effects adding up there.",
    )


def _new_stratum(*, arm: str, stratum: str) -> str:
    return in_arm(
        arm, f"no included study is in the new trial's stratum '{stratum}', so its between-study sd keeps its prior."
    )


def _far(prior: str, covariate: str, centre: float, share: float) -> str:
    amount = "nearly all" if share > 0.95 else f"about {percent(round(share, 1), 0)}"
    return (
        f"the prior of {prior} applies where '{covariate}' is 0, but its values lie around {rounded(centre)}. However "
        f"vague it looks, that prior therefore bears on the coefficient, and gives it {amount} of its precision. "
        f"Unless that is meant, subtract a typical value, as 'columns' can with a formula"
    )


def _far_for_mean(*, arm: str, covariate: str, centre: float, share: float) -> str:
    return in_arm(arm, _far("the studies' mean", covariate, centre, share) + ", and do the same in 'current'.")


def _far_for_intercept(*, covariate: str, centre: float, share: float) -> str:
    return in_arm("", _far("the intercept", covariate, centre, share) + ".")


MESSAGES: Messages = {
    "outside_history/range": _out_of_range,
    "outside_history/level": _new_level,
    "outside_history/combination": _new_combination,
    "outside_history/stratum": _new_stratum,
    "covariate_far_from_zero/mean": _far_for_mean,
    "covariate_far_from_zero/intercept": _far_for_intercept,
}
