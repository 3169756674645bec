"""The section Summary: the model and the rule in words, and the few numbers that matter."""

import math
from collections.abc import Iterator
from typing import Any

from borrowspec.expressions.symbols import EXPOSURE, N
from borrowspec.graph.derivation.names import latex_of
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.presentation import words
from borrowspec.presentation.report import markup
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.prose import messages, typeset
from borrowspec.presentation.report.sections.design_grid import PLAIN_SUCCESS, POWER, grids_of
from borrowspec.presentation.report.sections.design_words import success_words, type_1_error_words
from borrowspec.presentation.report.sections.summaries import (
    NO_NUMBER,
    arm_part,
    as_ratio,
    borrowing_weights,
    verdict,
    verdict_without_borrowing,
)
from borrowspec.presentation.report.sections.typeset import chance_title
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Scenario

_SIZES = (N, EXPOSURE, *(cells[N] for cells in CELLS.values()))


def _departures(trial: Trial, observed: Scenario) -> Json:
    """Where the data's stated sizes or standard error are not the planned ones, and whether any is a size."""
    phrases, in_size = [], False
    for arm, data in zip(trial.analysis.arms, observed.stated, strict=True):
        planned = {symbol: value for symbol, value in arm.sampling.planned.items() if symbol in data}
        changed = {
            symbol
            for symbol, value in planned.items()
            if not math.isclose(trial.value(data[symbol]), trial.value(value))
        }
        if changed:
            actual, expected = (words.size_words(arm, sizes, trial) for sizes in (data, planned))
            subject = f"the {arm.name} arm" if arm.name else "the trial"
            phrases.append(f"{subject} has {actual}, where the plan has {expected}")
            in_size |= not changed.isdisjoint(_SIZES)
    return {"departures": phrases, "departs_in_size": in_size}


def _ratio(summary: Json | None, trial: Trial) -> Json | None:
    name = words.ratio_name(trial.analysis)
    return {"name": name} | as_ratio(summary) if name and summary else None


def _worths(context: Context) -> Iterator[Json]:
    """What each arm's prior is worth, by the first method that gives a size."""
    for arm in context.plan.main.arms:
        sizes = (arm_part(context.analysis, arm)["prior"] or {}).get("ess") or {}
        if method := next((method for method in ("elir", "moment") if sizes.get(method) is not None), None):
            amount = words.amount_words(context.numbers.size(sizes[method]), arm)
            yield {"arm": arm.name, "amount": amount, "method": method}


def _scenario_table(context: Context) -> tuple[list[object], list[list[object]]]:
    trial, numbers = context.trial, context.numbers
    results = {name: own for name, own in context.analysis["results"].items() if name != "observed"}
    weights = {name: borrowing_weights(trial, own) for name, own in results.items()}
    parts = list(dict.fromkeys(part for own in weights.values() for part in own))
    centre = "median" if any(own["posterior"]["mean"] is None for own in results.values()) else "mean"
    tests = trial.success if len(trial.success) < 4 else []
    header: list[object] = [
        "Scenario",
        *(f"Weight on {part}" for part in parts),
        f"Posterior {centre}",
        f"{numbers.percent(trial.level)} interval",
        *(chance_title(own.event, context) for own in trial.analysis.success[: len(tests)]),
        *["Decision"] * bool(trial.success),
    ]
    return header, [
        [
            words.label(name),
            *(numbers.prob(weights[name].get(part)) for part in parts),
            own["posterior"][centre],
            numbers.interval(own["posterior"]),
            *(
                numbers.prob(c["probability"], against=t.threshold)
                for c, t in zip(own["criteria"], tests, strict=False)
            ),
            *[verdict(own)] * bool(trial.success),
        ]
        for name, own in results.items()
    ]


def _outcome(context: Context) -> Json:
    trial, result = context.trial, context.analysis["results"]["observed"]
    observed = trial.analysis.scenarios["observed"]
    criteria = zip(
        (*trial.analysis.success, *trial.analysis.futility),
        (*trial.success, *trial.futility),
        (*result["criteria"], *result.get("futility", ())),
        strict=True,
    )
    return {
        "result": result,
        "interim": observed.interim,
        "data": typeset(words.data_words(observed, trial)),
        **_departures(trial, observed),
        "without_borrowing": verdict_without_borrowing(result),
        "cautions": messages(result, lambda code: code not in ("no_ess", "improper_prior", *NO_NUMBER)),
        "ratio": _ratio(result["posterior"], trial),
        "weights": borrowing_weights(trial, result),
        "criteria": [
            own
            | {"event": typeset(words.event_words(criterion.event, trial)), "threshold": test.threshold}
            | {"purpose": "success" if i < len(trial.success) else "futility"}
            | {"tied": math.isclose(own["probability"], test.threshold, abs_tol=5e-9), "comparison": test.comparison}
            for i, (criterion, test, own) in enumerate(criteria)
        ],
    }


def _operation(context: Context) -> Json | None:
    """The extremes of the probability of success, under the names that the section on the design gives it."""
    design = context.design if "design" in context.sections and context.trial.success else None
    if design is None:
        return None
    grid = grids_of(context, design)[0]
    sentences = [type_1_error_words(grid), success_words(grid, POWER), success_words(grid, PLAIN_SUCCESS)]
    return {"sentences": [sentence for sentence in sentences if sentence], "assurance": design["assurance"]}


def build(context: Context) -> dict[str, Any]:
    trial = context.trial
    operation, (header, rows) = _operation(context), _scenario_table(context)
    return {
        "symbol": markup.math(latex_of(trial.analysis.parameter.name)),
        "model": [typeset(own) for own in words.model_words(trial)],
        "rule": [typeset(own) for own in (words.benefit_words(trial), *words.rule_words(trial)) if own],
        "prior_ratio": _ratio(context.analysis["prior"], trial),
        "why_no_prior": words.why_no_prior(trial.arms),
        "worths": list(_worths(context)),
        "header": header,
        "rows": rows,
        "outcome": _outcome(context) if context.is_results else None,
        "operation": operation,
    }
