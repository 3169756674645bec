"""The section Worked scenarios; with real data, Results."""

from collections.abc import Iterator
from functools import partial

from borrowspec.analysis.diagnostics import WARNINGS
from borrowspec.expressions.symbols import named
from borrowspec.graph.derivation.forms import at_least
from borrowspec.presentation import words
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.updates import shared_figure
from borrowspec.presentation.report.markup import Markup, markup, math
from borrowspec.presentation.report.prose import messages
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.report.sections.protocols.findings import (
    cautions_of,
    comparator_words,
    departure_words,
    forests,
    model_warnings,
    verdict_of,
)
from borrowspec.presentation.report.sections.results import MOST_WORKED
from borrowspec.presentation.report.sections.results.arms import arm_update
from borrowspec.presentation.report.sections.results.scenarios import worked_arm
from borrowspec.presentation.report.sections.summaries import NO_NUMBER, quantities
from borrowspec.presentation.report.sections.typeset import chance_title, criteria_of
from borrowspec.presentation.tables.protocols.analysis import (
    Findings,
    as_told,
    joined_table,
    median_cells,
    name_cell,
    weight_title,
)
from borrowspec.presentation.tables.summaries import quantile_cells, shared_interval_title, summary_cells
from borrowspec.presentation.tables.table import Cells, Table

_MOST_WORKED_ROWS = 40
"""Scenarios are told in full while their substudies come to no more. The first always is."""


def _posteriors(findings: Findings, context: ProtocolContext) -> Table:
    """Of the parameter and of each quantity that follows from it, in every substudy."""
    rows = []
    for name, result in findings.result.substudies.items():
        listed = quantities(context.plan.main, context.derivation.notation, result.posterior, result.derived)
        for quantity, summary in listed:
            cells = [name_cell(name, context.trial), ("Quantity", quantity if listed[1:] else "")]
            rows.append(cells + summary_cells(summary, context.first.trial.level, context.numbers))
    return Table.of(rows).without_empty_columns()


def _probabilities(findings: Findings, context: ProtocolContext) -> Table:
    events = context.plan.main.probabilities
    titles = {key: markup("{} ({})", chance_title(events[key], context.first), words.label(key)) for key in events}
    return Table.of(
        [
            name_cell(name, context.trial),
            *((titles[key], context.numbers.prob(result.probabilities[key])) for key in events),
        ]
        for name, result in findings.result.substudies.items()
        if events
    )


def _hyperparameters(findings: Findings, context: ProtocolContext) -> Table:
    """Those that are shared, before the data and after."""
    numbers, level = context.numbers, context.first.trial.level
    rows = []
    for name, posterior in findings.result.hyperparameters.items():
        cells: Cells = [("Quantity", math(context.derivation.notation.latex(named(name))))]
        if prior := context.results.main.prior.hyperparameters.get(name):
            cells += [(f"Prior {words.lowered(title)}", cell) for title, cell in quantile_cells(prior, level, numbers)]
        after = summary_cells(posterior, level, numbers, variance=False)
        rows.append(cells + [(f"Posterior {words.lowered(title)}", cell) for title, cell in after])
    return joined_table(rows)


def _thresholds(findings: Findings, context: ProtocolContext) -> Iterator[tuple[Markup, float | None]]:
    arm = context.plan.main.arms[0]
    for symbol, declared in {**arm.hyperparameters, **arm.nuisance}.items():
        posterior = findings.result.hyperparameters.get(symbol.name)
        if posterior and posterior.threshold:
            yield (
                math(context.derivation.notation.latex(at_least(symbol, declared.threshold))),
                posterior.threshold.joint,
            )


def _updates(findings: Findings, context: ProtocolContext, full: bool) -> Iterator[Variables]:
    """How the prior of the control, and of any other arm with a mixture, is updated. Arms must be independent."""
    if not findings.result.arms or context.plan.main.nuisance:
        return
    for name, (view, position) in context.members.items():
        is_mixture = len(view.trial.reduced[position].components) > 1
        if is_mixture or (position and full):
            posterior = view.trial.scenario_posteriors[findings.scenario].arms[position]
            worked = worked_arm(posterior, view.results.main.results[findings.scenario], view)
            is_implied = view.plan.main.scenarios[findings.scenario].n_is_implied[position]
            if not worked.is_empty:
                yield arm_update(worked, is_implied, view, full) | {"name": words.label(name)}


def _scenario(name: str, context: ProtocolContext, full: bool) -> Variables:
    findings = context.findings(name)
    first = context.trial.first
    pooled = as_told(findings.result.pooled, first)
    return {
        "name": name,
        "full": full,
        "nuisance": None,
        **verdict_of(findings),
        "departures": departure_words(findings),
        "members": findings.arms() if findings.result.arms else findings.groups(),
        "has_best": any(arm.best is not None for arm in findings.result.arms.values()),
        "updates": list(_updates(findings, context, full)),
        "answers": answers([findings]),
        "comparison": findings.comparison(),
        "pooled": [cell for _, cell in median_cells(pooled, first, context.numbers)] if pooled else None,
        "forests": forests(findings),
        "posteriors": _posteriors(findings, context) if full else None,
        "probabilities": _probabilities(findings, context),
        "hyperparameters": _hyperparameters(findings, context),
        "hyperparameter_figure": partial(shared_figure, context.trial, name)
        if full and findings.result.groups
        else None,
        "thresholds": list(_thresholds(findings, context)),
        "cautions": cautions_of(findings),
        "missing": messages(findings.result.diagnostics, NO_NUMBER.__contains__),
    }


def answers(scenarios: list[Findings], with_data: bool = False) -> Table:
    """A row for each substudy in each of these scenarios."""
    rows = []
    for findings in scenarios:
        for name in findings.trial.substudies:
            cells: Cells = [("Scenario", words.label(findings.scenario) if with_data else "")]
            cells.append(name_cell(name, findings.trial))
            if with_data:
                cells.append(findings.brief_data_cell(name))
            rows.append(cells + findings.answer_cells(name))
    return joined_table(rows)


def side_by_side(scenario: str, context: ProtocolContext) -> Table:
    """A row for each substudy under the main model and under each alternative. Empty without any."""
    models = [("main model", context.findings(scenario))]
    for name, trial in context.alternatives.items():
        result = context.results.alternatives[name].results[scenario]
        models.append((words.label(name), Findings(trial, scenario, result, context.numbers, {}, "")))
    interval = shared_interval_title(context.trial.first, (trial.first for trial in context.alternatives.values()))
    rows = []
    for name in context.trial.substudies if context.alternatives else ():
        for model, findings in models:
            if name in findings.trial.substudies:
                median, (_, ends), *judged = findings.answer_cells(name)
                rows.append([name_cell(name, context.trial), ("Model", model), median, (interval, ends), *judged])
    return joined_table(rows)


def _raised(names: list[str], context: ProtocolContext) -> Iterator[tuple[str, str | None, Markup]]:
    """The warnings that the main model does not raise too, each with its alternative and any scenario."""
    main = context.results.main
    for model, result in context.results.alternatives.items():
        for name in (None, *names):
            own, besides = (
                each.diagnostics if name is None else each.results[name].diagnostics for each in (result, main)
            )
            wanted = WARNINGS - {diagnostic.code for diagnostic in besides}
            yield from ((model, name, text) for text in messages(own, wanted.__contains__))


def build(context: ProtocolContext) -> Variables | None:
    scenarios = list(context.plan.main.scenarios)
    warnings = model_warnings(context)
    if not scenarios and not warnings:
        return None
    most = min(MOST_WORKED, max(_MOST_WORKED_ROWS // len(context.trial.substudies), 1))
    shown = context.worked(most)
    others = [context.findings(name) for name in scenarios if name not in shown]
    return {
        **context.vocabulary,
        "scenarios": [_scenario(name, context, full=name == shown[0]) for name in shown],
        "rule": criteria_of(context.plan.main.success, context.first),
        "futility": criteria_of(context.plan.main.futility, context.first),
        "comparator": None if context.is_own_comparator else comparator_words(context),
        "weight_title": weight_title(context.trial),
        "alternatives": {name: side_by_side(name, context) for name in shown if context.alternatives},
        "raised": list(_raised(shown, context)),
        "others": answers(others, with_data=True),
        "other_controls": [(each.scenario, *each.brief_data_cell("control")) for each in others if each.result.arms],
        "other_cautions": [(each.scenario, text) for each in others for text in cautions_of(each)],
        "warnings": warnings,
    }
