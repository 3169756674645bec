"""The section Summary: the model and the rule in words, and the few numbers that matter."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

import sympy as sp

from borrowspec.inference.criteria import Criterion
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.presentation.numbers import size
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.prose import messages, symbol_of, typeset
from borrowspec.presentation.report.sections.design.designs import designs_of
from borrowspec.presentation.report.sections.design.grid import PLAIN_SUCCESS, POWER, grids_of
from borrowspec.presentation.report.sections.design.sentences import success_words, type_1_error_words
from borrowspec.presentation.report.sections.summaries import (
    NO_NUMBER,
    SAID_ELSEWHERE,
    centre_cell,
    centre_name,
    verdict_without_borrowing,
)
from borrowspec.presentation.report.sections.typeset import chance_title
from borrowspec.presentation.tables.summaries import criterion_cells, interval_cell, interval_title, verdict
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.results.priors import PriorResult
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.results.summaries import CriterionResult
from borrowspec.spec.plan import DeclaredCriterion, Scenario, Values

_MOST_CRITERIA = 3
"""The table has no room for more probabilities."""
_TIE = 5e-9
"""A probability this near its threshold is printed as that threshold."""


def _changed_sizes(planned: Values, data: Values, trial: Trial) -> set[sp.Symbol]:
    return {key for key, value in planned.items() if not math.isclose(trial.value(data[key]), trial.value(value))}


def _departures(trial: Trial, observed: Scenario) -> Variables:
    """Where the data's stated sizes or standard error are not the planned ones, and whether any is a size."""
    phrases = []
    in_size = False
    for arm, data in zip(trial.analysis.arms, observed.stated, strict=True):
        planned = {symbol: value for symbol, value in arm.sampling.planned.items() if symbol in data}
        changed = _changed_sizes(planned, data, trial)
        if changed:
            subject = f"the {arm.name} arm" if arm.name else "the trial"
            actual = words.size_words(arm, data, trial)
            phrases.append(f"{subject} has {actual}, where the plan has {words.size_words(arm, planned, trial)}")
        if any(group.amount in changed for group in arm.sampling.groups):
            in_size = True
    return {"departures": phrases, "departs_in_size": in_size}


def _ratio(result: PriorResult | ScenarioResult | None, trial: Trial) -> Variables | None:
    """The name and the quantiles of the ratio that the parameter is the log of, if it is a log."""
    if result is None or result.ratio is None:
        return None
    return {"name": words.ratio_name(trial.analysis), **worded_json(result.ratio)}


def _worths(context: Context) -> Iterator[Variables]:
    """What each arm's prior is worth, by the first method that gives a size."""
    for arm in context.plan.main.arms:
        prior = context.results.main.arms[arm.name].prior
        if prior is None or prior.ess is None:
            continue
        method, worth = ("moment", prior.ess.moment) if prior.ess.elir is None else ("elir", prior.ess.elir)
        if worth is not None:
            yield {"arm": arm.name, "amount": words.amount_words(size(worth), arm), "method": method}


def _borrowing_weights(trial: Trial, scenario: ScenarioResult) -> dict[str, float | None]:
    """The posterior weights that show the borrowing, by what each is on: history, or else a lone spike."""
    weights: dict[str, float | None] = {}
    for arm in trial.analysis.arms:
        result = scenario.arms[arm.name]
        where = f" in the {arm.name} arm" if arm.name else ""
        if result.borrowing and result.borrowing.historical_weight is not None:
            weights[f"history{where}"] = result.borrowing.historical_weight
        elif arm.prior.link and arm.prior.link.spike is not None:
            weights[f"the spike{where}"] = result.components["spike"].posterior_weight
    return weights


def _scenario_table(context: Context) -> Table:
    trial = context.trial
    numbers = context.numbers
    scenarios = {name: result for name, result in context.results.main.results.items() if name != "observed"}
    weights = {name: _borrowing_weights(trial, result) for name, result in scenarios.items()}
    weighed = dict.fromkeys(chain.from_iterable(weights.values()))
    centre = centre_name(result.posterior for result in scenarios.values())
    criteria = trial.analysis.success if len(trial.success) <= _MOST_CRITERIA else ()
    titles = [chance_title(criterion.event, context) for criterion in criteria]
    rows = []
    for name, result in scenarios.items():
        cells: Cells = [("Scenario", words.label(name))]
        cells += [(f"Weight on {part}", numbers.prob(weights[name].get(part))) for part in weighed]
        cells.append(centre_cell(result.posterior, centre, numbers))
        cells.append((interval_title(trial.level), interval_cell(result.posterior, numbers)))
        cells += zip(titles, criterion_cells(result.criteria, trial.success, numbers), strict=False)
        if trial.success:
            cells.append(("Decision", verdict(result.success, result.decision)))
        rows.append(cells)
    return Table.of(rows)


def _criteria(
    purpose: str,
    declared: Sequence[DeclaredCriterion],
    criteria: Sequence[Criterion],
    results: Sequence[CriterionResult],
    trial: Trial,
) -> Iterator[Variables]:
    """Those for success, or those for futility, each with its result."""
    for stated, criterion, result in zip(declared, criteria, results, strict=True):
        tied = result.probability is not None and math.isclose(result.probability, criterion.threshold, abs_tol=_TIE)
        yield {
            **worded_json(result),
            "event": typeset(words.event_words(stated.event, trial)),
            "threshold": criterion.threshold,
            "comparison": criterion.comparison,
            "purpose": purpose,
            "tied": tied,
        }


def _outcome(context: Context) -> Variables:
    """What the real data gave."""
    trial = context.trial
    result = context.results.main.results["observed"]
    observed = trial.analysis.scenarios["observed"]
    return {
        "result": worded_json(result),
        "interim": observed.interim,
        "data": typeset(words.data_words(observed, trial)),
        **_departures(trial, observed),
        "without_borrowing": verdict_without_borrowing(result),
        "cautions": messages(result.diagnostics, lambda code: code not in (*SAID_ELSEWHERE, *NO_NUMBER)),
        "ratio": _ratio(result, trial),
        "weights": _borrowing_weights(trial, result),
        "criteria": [
            *_criteria("success", trial.analysis.success, trial.success, result.criteria, trial),
            *_criteria("futility", trial.analysis.futility, trial.futility, result.futility, trial),
        ],
    }


def _operation(context: Context) -> Variables | None:
    """The extremes of the probability of success, under the names that the section on the design gives it."""
    design = context.design_results if "design" in context.sections and context.trial.success else None
    if design is None:
        return None
    grid = grids_of(designs_of(context, design))[0]
    sentences = [
        type_1_error_words(grid, context.numbers),
        success_words(grid, POWER, context.numbers),
        success_words(grid, PLAIN_SUCCESS, context.numbers),
    ]
    return {"sentences": [sentence for sentence in sentences if sentence], "assurance": design.main.assurance}


def build(context: Context) -> Variables:
    trial = context.trial
    rule = [words.benefit_words(trial), *words.rule_words(trial)]
    return {
        "symbol": symbol_of(trial.analysis.parameter.name),
        "model": [typeset(sentence) for sentence in words.model_words(trial)],
        "rule": [typeset(sentence) for sentence in rule if sentence],
        "prior_ratio": _ratio(context.results.main.prior, trial),
        "why_no_prior": words.why_no_prior(trial.arms),
        "worths": list(_worths(context)),
        **vars(_scenario_table(context)),
        "outcome": _outcome(context) if context.is_results else None,
        "operation": _operation(context),
    }
