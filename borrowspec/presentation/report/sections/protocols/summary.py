"""The section Summary: the decisions or the rule first, then the numbers that matter, then the model."""

from collections.abc import Iterator

from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING, given, size
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.markup import Markup, markup
from borrowspec.presentation.report.prose import symbol_of, typeset
from borrowspec.presentation.report.sections.design.designs import MAIN
from borrowspec.presentation.report.sections.protocols import operation
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.report.sections.protocols.findings import (
    cautions_of,
    comparator_words,
    departure_words,
    verdict_of,
)
from borrowspec.presentation.report.sections.protocols.model import group_table
from borrowspec.presentation.tables.protocols.design import spanned
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.words.protocols import (
    CONTROL,
    alike,
    names_words,
    protocol_looks_words,
    protocol_model_words,
    protocol_rule_words,
    varying_constants,
)


def _arms_borrowing(context: ProtocolContext) -> Iterator[tuple[str, str]]:
    """What each arm borrows over its plausible outcomes: the average and the most."""
    influence = context.results.main.influence
    amounts = {}
    for name, arm in influence.arms.items() if influence else ():
        view, position = context.members[name]
        if arm.plausible and (patients := arm.plausible.patients):
            unit = words.capital(words.unit_of(view.plan.main.arms[position]))
            amounts[name] = unit, f"{size(patients.mean)} (at most {size(patients.largest)})"
    for (unit, amount), names in alike(amounts).items():
        who = "the control" if names == [CONTROL] else typeset(names_words(names, context.members))
        yield markup("{} borrowed by {}, on average over its plausible outcomes", unit, who), amount


def _groups_borrowing(context: ProtocolContext) -> Iterator[tuple[str, str]]:
    """The range of what a group borrows in the hypothetical scenarios."""
    amounts: dict[str, list[str]] = {}
    for scenario in context.plan.main.scenarios:
        for name in context.trial.substudies if scenario != "observed" else ():
            for title, amount in context.findings(scenario).borrowing_cells(name)[-1:]:
                if amount is not MISSING:
                    amounts.setdefault(title, []).append(amount)
    for title, found in amounts.items():
        yield f"{title} by one group, in the worked scenarios", spanned(found)


def _at_a_glance(context: ProtocolContext) -> Variables:
    """The table of the numbers that matter, with and without borrowing, and the sentences that go with it."""
    design = context.design_results if "design" in context.sections and context.trial.first.success else None
    plain, numbers = operation.plain_title(context), context.numbers
    designs = operation.designs_of(context, design) if design else {}
    shown = {title: each for title, each in designs.items() if title in (MAIN, plain)}
    columns = {title: operation.headlines(each, numbers) for title, each in shown.items()} or {MAIN: {}}
    borrowing = _arms_borrowing if context.trial.protocol.has_control else _groups_borrowing
    for title, amount in borrowing(context):
        for column, cells in columns.items():
            cells[title] = amount if column == MAIN else given(0)
    titles = [title for title, cell in columns[MAIN].items() if cell is not MISSING]
    header = ["", *("Each group alone" if title == operation.ALONE else title for title in columns)]
    sentences: list[Markup | None] = []
    if designs:
        sentences += operation.error_words(designs[MAIN], numbers)
        sentences += [operation.threshold_caution(designs, context), *operation.simulation_words(shown)[:-1]]
    return {
        "glance": Table(
            header, [[title, *(cells.get(title, MISSING) for cells in columns.values())] for title in titles]
        ),
        "truth_count": len(design.main.points) if design else 0,
        "operation": list(filter(None, sentences)),
        "solved": [(name, symbol_of(each.constant), each.value) for name, each in design.solve.items()]
        if design
        else [],
        "lacks_design": context.plan.main.design is None,
        "is_compared": len(columns) > 1,
    }


def outcome_of(context: ProtocolContext) -> Variables:
    """What the real data gave."""
    findings = context.findings("observed")
    control = None
    if findings.result.arms:
        title, data = findings.brief_data_cell(CONTROL)
        control = {
            "title": title,
            "data": data,
            "borrowing": [cell for cell in findings.borrowing_cells(CONTROL) if cell[1] is not MISSING],
        }
    chances = {name: arm.best for name, arm in findings.result.arms.items() if arm.best is not None}
    best = max(chances, key=chances.__getitem__, default=None)
    return {
        **verdict_of(findings),
        "table": findings.decisions(),
        "control": control,
        "best": None if best is None else (words.label(best), chances[best]),
        "departures": departure_words(findings),
        "cautions": cautions_of(findings),
    }


def plan_words(context: ProtocolContext) -> Variables:
    """The model and the rule in words, and the table of any constants that they name."""
    trial = context.trial
    rule = [words.benefit_words(trial.first), *protocol_looks_words(trial, in_full=False), *protocol_rule_words(trial)]
    return {
        "model": list(map(typeset, protocol_model_words(trial))),
        "rule": [typeset(sentence) for sentence in rule if sentence],
        "groups": group_table(trial, context.numbers) if varying_constants(trial) else None,
        "names": typeset(names_words(trial.substudies, trial.substudies)),
        "comparator": comparator_words(context),
    }


def build(context: ProtocolContext) -> Variables:
    main = context.results.main
    met = [
        name
        for name, own in main.substudies.items()
        if own.prior and own.prior.criteria and all(c.met for c in own.prior.criteria)
    ]
    scenarios = [name for name in context.plan.main.scenarios if name != "observed"]
    return {
        **context.vocabulary,
        **plan_words(context),
        **_at_a_glance(context),
        "outcome": outcome_of(context) if context.is_results else None,
        "met_by_the_prior": typeset(names_words(met, main.substudies)) if met else None,
        "scenarios": [(name, verdict_of(context.findings(name))) for name in scenarios],
    }
