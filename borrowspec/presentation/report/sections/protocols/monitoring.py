"""The short report for a data monitoring committee, on real data at an interim look."""

from collections.abc import Iterator

from borrowspec.analysis.diagnostics import WARNINGS
from borrowspec.inference.looks import look_of
from borrowspec.presentation import words
from borrowspec.presentation.numbers import percent
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.prose import messages, typeset
from borrowspec.presentation.report.sections.monitoring import WHY_MISSING, criteria_rows
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.report.sections.protocols.findings import forests, model_warnings
from borrowspec.presentation.report.sections.protocols.results import side_by_side
from borrowspec.presentation.report.sections.protocols.summary import outcome_of, plan_words
from borrowspec.presentation.tables.looks import futility_binds, stops_for
from borrowspec.presentation.tables.protocols.analysis import Findings, joined_table, name_cell
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words.protocols import alike, members, stopping_words, who_words


def _criteria(findings: Findings, context: ProtocolContext) -> Iterator[Cells]:
    """Those of each substudy that is judged at this look."""
    for name, view in context.views.items():
        result = findings.result.substudies[name]
        if not findings.stopped(name):
            look = look_of(view.trial, view.plan.main.scenarios["observed"])
            for *cells, (_, without) in criteria_rows(view, result, look):
                yield [name_cell(name, context.trial), *cells, (findings.whose.capitalize(), without)]


def _sizes(findings: Findings, index: int) -> Table:
    """Each arm's or group's data, beside the sizes that are planned for it."""
    rows = []
    for name, (substudy, position) in members(findings.trial).items():
        analysis = substudy.analysis
        arm = analysis.arms[position]
        planned = {"Planned for this look": analysis.looks[index].sizes[position]}
        if index + 1 < len(analysis.looks):
            planned["For the next"] = analysis.looks[index + 1].sizes[position]
        planned["For the final analysis"] = arm.sampling.planned
        key = arm.sampling.groups[0].planned_amount if words.has_planned_count(arm) else arm.sampling.likelihood.size
        cells = [name_cell(name, findings.trial), *findings.data_cells(name)]
        cells += [
            (title, findings.numbers.typed(substudy.value(sizes[key])))
            for title, sizes in planned.items()
            if key in sizes
        ]
        rows.append(cells + findings.borrowing_cells(name))
    return joined_table(rows)


def build(context: ProtocolContext) -> Variables | None:
    observed = context.plan.main.scenarios.get("observed")
    if observed is None or observed.look is None:
        return None
    trial, findings = context.trial, context.findings("observed")
    decisions = {name: findings.decision(name) for name in trial.substudies}
    noun = context.vocabulary["noun"]
    fractions = {result.look.fraction for name, result in findings.result.comparisons.items() if result.look}
    of_data = messages(findings.result.diagnostics, lambda code: code in WARNINGS or code in WHY_MISSING)
    return {
        **context.vocabulary,
        **plan_words(context),
        "outcome": outcome_of(context),
        "look_count": len(trial.first.analysis.looks),
        "courses": {said: typeset(who_words(names, decisions, noun)) for said, names in alike(decisions).items()},
        "goes_on": findings.result.decision == "continue",
        "is_decided": findings.result.decision is not None,
        "stopping": stopping_words(trial),
        "has_futility": stops_for(trial.first, "futility"),
        "futility_binds": futility_binds(trial.first),
        "warnings": [*of_data, *model_warnings(context)],
        "fraction": percent(fractions.pop()) if len(fractions) == 1 else None,
        "by_information": not words.has_planned_count(trial.first.analysis.arms[0]),
        "sizes": _sizes(findings, observed.look),
        "criteria": joined_table(_criteria(findings, context)),
        "forests": forests(findings),
        "alternatives": side_by_side("observed", context),
    }
