"""The section Summary: the model and the rule in words, and the few numbers that matter."""

import math
from collections.abc import Iterator
from itertools import chain

import sympy as sp

from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.presentation.numbers import size
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.markup import markup
from borrowspec.presentation.report.prose import messages, symbol_of, typeset
from borrowspec.presentation.report.sections.design.designs import designs_of
from borrowspec.presentation.report.sections.design.grid import PLAIN_SUCCESS, POWER, grids_of
from borrowspec.presentation.report.sections.design.sentences import (
    expected_size_words,
    shared_threshold_caution,
    success_words,
    type_1_error_words,
)
from borrowspec.presentation.report.sections.glance import glance_of, outcome_at_a_glance
from borrowspec.presentation.report.sections.influence.sizes import held_words, sizes_of_prior
from borrowspec.presentation.report.sections.looks import (
    CRITERIA_NOTE,
    analysis_cell,
    any_at_a_look,
    planned_for,
)
from borrowspec.presentation.report.sections.summaries import (
    NO_NUMBER,
    SAID_ELSEWHERE,
    centre_cell,
    centre_name,
    criterion_title,
    verdict_without_borrowing,
)
from borrowspec.presentation.tables.summaries import (
    criterion_cell,
    criterion_cells,
    interval_cell,
    interval_title,
    look_criteria_cells,
    thresholds_of,
    verdict_of,
)
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.results.priors import PriorResult
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.spec.planned_arms import Scenario, Values
from borrowspec.spec.planned_rules import DeclaredCriterion, DeclaredMean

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
    for arm, data, sizes in zip(trial.analysis.arms, observed.stated, planned_for(observed, trial), strict=True):
        planned = {symbol: value for symbol, value in sizes.items() if symbol in data}
        changed = _changed_sizes(planned, data, trial)
        # The time at risk is not planned, so only the patients are compared.
        is_survival = arm.sampling.group_likelihood.is_survival
        if changed:
            subject = f"the {arm.name} arm" if arm.name else "the trial"
            actual = words.size_words(arm, {symbol: data[symbol] for symbol in planned} if is_survival else data, trial)
            phrases.append(f"{subject} has {actual}, where the plan has {words.size_words(arm, planned, trial)}")
        if any(group.planned_amount in changed for group in arm.sampling.groups):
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
        sizes = sizes_of_prior(context, arm)
        method, worth = ("moment", sizes.moment) if sizes.elir is None else ("elir", sizes.elir)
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
    told = context.told
    centre = centre_name(told.summary(result.posterior) for result in scenarios.values())
    criteria = trial.analysis.success if len(trial.success) <= _MOST_CRITERIA else ()
    titles = [criterion_title(criterion, context) for criterion in criteria]
    with_looks = any_at_a_look(scenarios.values())
    rows = []
    for name, result in scenarios.items():
        cells: Cells = [("Scenario", words.label(name))]
        if with_looks:
            cells.append(analysis_cell(result))
        cells += [(f"Weight on {part}", numbers.prob(weights[name].get(part))) for part in weighed]
        cells.append(centre_cell(told.summary(result.posterior), centre, numbers))
        cells.append((interval_title(trial.level), interval_cell(told.quantiles(result.posterior), numbers)))
        if with_looks:
            cells += look_criteria_cells(result, trial, numbers)
        else:
            cells += zip(titles, criterion_cells(result.criteria, trial.success, numbers), strict=False)
        if trial.success:
            cells.append(("Decision", verdict_of(result)))
        rows.append(cells)
    return Table.of(rows)


def _criteria(result: ScenarioResult, context: Context) -> Iterator[Variables]:
    """Those that judge the data, for success and then for futility, each with its result if it has one."""
    trial = context.trial
    declared = trial.analysis.looks[result.look.number - 1] if result.look else trial.analysis
    fractions = [result.look.fraction if result.look else 1.0]
    listed = zip(
        declared.success + declared.futility,
        thresholds_of(result, trial),
        result.criteria + result.futility,
        strict=True,
    )
    for index, (rule, threshold, judgement) in enumerate(listed):
        if judgement.value is None:
            continue
        variables = {
            **worded_json(judgement),
            "measure": typeset(words.measure_words(rule, trial, fractions)),
            "value": criterion_cell(judgement, threshold, context.numbers),
            "threshold": threshold,
            "comparison": rule.comparison,
            "purpose": "success" if index < len(declared.success) else "futility",
            "tied": math.isclose(judgement.value, threshold, abs_tol=0 if isinstance(rule, DeclaredMean) else _TIE),
        }
        if isinstance(rule, DeclaredCriterion):
            variables["event"] = typeset(words.event_words(rule.event, trial, fractions))
        yield variables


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
        "criteria": list(_criteria(result, context)),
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
        shared_threshold_caution(grid),
        success_words(grid, PLAIN_SUCCESS, context.numbers),
        expected_size_words(grid),
    ]
    if design.main.trials and any([*sentences, design.main.assurance]):
        sentences.insert(0, markup("They are simulated, each from {} trials.", f"{design.main.trials:,}"))
    return {"sentences": [sentence for sentence in sentences if sentence], "assurance": design.main.assurance}


def build(context: Context) -> Variables:
    trial = context.trial
    rule = [words.benefit_words(trial), *words.looks_words(trial, in_full=False), *words.rule_words(trial)]
    return {
        "symbol": symbol_of(trial.analysis.parameter.name),
        "sizes": [typeset(words.planned_words(arm, trial)) for arm in trial.analysis.arms if arm.sampling.planned],
        "subject": typeset(context.told.subject),
        "model": [typeset(sentence) for sentence in words.model_words(trial)],
        "rule": [typeset(sentence) for sentence in rule if sentence],
        "prior_ratio": _ratio(context.results.main.prior, trial),
        "why_no_prior": words.why_no_prior(trial.arms),
        "worths": list(_worths(context)),
        "worths_held": held_words(context),
        **vars(_scenario_table(context)),
        "scenario_note": CRITERIA_NOTE if any_at_a_look(context.results.main.results.values()) else None,
        "outcome": _outcome(context) if context.is_results else None,
        "operation": _operation(context),
        **glance_of(context),
        **(outcome_at_a_glance(context) if context.is_results else {}),
    }
