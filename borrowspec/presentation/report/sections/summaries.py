"""Rows that summarise a distribution, for the prior and for the posterior alike."""

import math
from collections.abc import Iterator

import sympy as sp

from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation import Notation
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import Number, Numbers
from borrowspec.presentation.report.markup import Markup, emphasis, markup
from borrowspec.presentation.report.markup import math as inline
from borrowspec.presentation.report.sections.typeset import quantity_of
from borrowspec.presentation.words import ratio_name
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Analysis, Arm

NO_NUMBER = ("no_moment", "beyond_float", "remote_tails")
"""Diagnostics that only say why a summary is absent."""
_LARGEST_LOG = 700


def summary_header(level: float, numbers: Numbers) -> list[str]:
    return ["Mean", "SD", "Variance", "Median", f"{numbers.percent(level)} interval"]


def located(summary: Json, key: str, numbers: Numbers) -> Number:
    """A mean or a median. What is 0 by symmetry comes out of an integral as 1e-17, which is not worth printing."""
    value, ends = summary[key], (summary["lower"], summary["upper"])
    is_noise = None not in (value, *ends) and ends[0] < 0 < ends[1] and abs(value) < 1e-10 * (ends[1] - ends[0])
    return numbers.num(0 if is_noise else value)


def summary_cells(summary: Json, numbers: Numbers) -> list[str]:
    moments = ["", "", ""]
    if "mean" in summary:
        moments = [located(summary, "mean", numbers), numbers.num(summary["sd"]), numbers.num(summary["variance"])]
    return [*moments, located(summary, "median", numbers), numbers.interval(summary)]


def lacks_moments(*summaries: Json) -> bool:
    return any("mean" in summary and None in (summary["mean"], summary["variance"]) for summary in summaries)


def as_ratio(summary: Json) -> Json:
    """Quantiles carry over to the exponential; moments do not."""
    ends = {key: summary[key] for key in ("median", "lower", "upper")}
    return {key: None if end is None or abs(end) > _LARGEST_LOG else math.exp(end) for key, end in ends.items()}


def quantities(analysis: Analysis, notation: Notation, own: Json, derived: Json) -> Iterator[tuple[str, Json]]:
    """The parameter, the ratio that it may be the log of, and each derived quantity, with their summaries."""
    yield inline(notation.latex(notation.parameter)), own
    ratio = ratio_name(analysis)
    if ratio and all(quantity.formula != sp.exp(X) for quantity in analysis.derived.values()):
        yield markup("{}, the {}", inline(notation.latex(sp.exp(notation.parameter))), ratio), as_ratio(own)
    for name, summary in derived.items():
        yield inline(notation.latex(quantity_of(name, analysis, notation))), summary


def is_certain(component: Json) -> bool:
    """Whether its prior weight is 0 or 1, which no data can change. A group's 1 is a sum, with its rounding."""
    return bool(component["prior_weight"] == 0 or component["prior_weight"] > 1 - 1e-14)


def posterior_weight(component: Json, numbers: Numbers) -> Number:
    weight = component["posterior_weight"]
    return numbers.given(round(weight)) if is_certain(component) else numbers.prob(weight)


def number_of(arm: ReducedArm, name: str) -> str:
    """A component's number in the derivation; for a group, the range of its members'."""
    first, last = arm.groups[name][0] + 1, arm.groups[name][-1] + 1
    return str(first) if first == last else f"{first}–{last}"


def arm_part(output: Json | None, arm: Arm) -> Json:
    """The part of a result, or of the whole output, that belongs to an arm. Empty if there is none."""
    return ((output or {}).get("arms", {}).get(arm.name) if arm.name else output) or {}


def borrowing_weights(trial: Trial, result: Json) -> dict[str, float]:
    """The posterior weights that show the borrowing, by what each is on: history, or else a lone spike."""
    found = {}
    for arm in trial.analysis.arms:
        own, where, link = arm_part(result, arm), f" in the {arm.name} arm" if arm.name else "", arm.prior.link
        if (weight := (own.get("borrowing") or {}).get("historical_weight")) is not None:
            found[f"history{where}"] = weight
        elif link and link.spike is not None:
            found[f"the spike{where}"] = own["components"]["spike"]["posterior_weight"]
    return found


def verdict(result: Json) -> str:
    return result.get("decision") or {True: "success", False: "no success", None: "interim"}[result["success"]]


def verdict_without_borrowing(result: Json) -> Markup | None:
    """Words that follow "without it", if borrowing changes the verdict. None if it does not, or if that is unknown."""
    plain = result["borrowing"] or {}
    if (decision := plain.get("decision_without_borrowing")) not in (None, result.get("decision")):
        return markup("the outcome would be {} in place of {}", emphasis(decision), emphasis(result["decision"]))
    if plain.get("success_without_borrowing") not in (None, result["success"]):
        return markup("the trial would {}", "not succeed" if result["success"] else "succeed")
    return None
