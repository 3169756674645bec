"""The section Model: the statement that every substudy has, and what differs between them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from borrowspec.analysis.derivation import StepOutline
from borrowspec.expressions.symbols import SE
from borrowspec.graph.derivation.protocol_terms import like_arms
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.priors import drawn_components, prior_figure
from borrowspec.presentation.report.markup import Markup, code, emphasis, markup, math
from borrowspec.presentation.report.prose import symbol_of, typeset
from borrowspec.presentation.report.sections.elicited import elicited_priors
from borrowspec.presentation.report.sections.looks import planned_looks, schedule_table
from borrowspec.presentation.report.sections.model import arm_prior, planned_sizes, statement, study_tables
from borrowspec.presentation.report.sections.nuisance import nuisance_priors
from borrowspec.presentation.report.sections.origins import origins_of
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.report.sections.summaries import derived_quantities, quantities, quantity_table
from borrowspec.presentation.report.sections.typeset import outline_in, step_of
from borrowspec.presentation.tables.protocols.analysis import joined_table
from borrowspec.presentation.tables.summaries import summary_cells
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words.protocols import (
    CONTROL,
    alike,
    any_group,
    by_member,
    members,
    names_words,
    nouns,
    stopping_words,
    varying_constants,
    who_words,
)
from borrowspec.presentation.words.simulation import final_events_words
from borrowspec.results.protocols.analysis import ProtocolModel

_MOST_LOOKS = 3
_MOST_APART = 12
"""With more groups than this, those with the same constants share a row."""


def _size_cells(trial: ProtocolTrial, name: str, numbers: Numbers) -> Cells:
    substudy, position = members(trial)[name]
    arm = substudy.analysis.arms[position]
    titles = {arm.sampling.groups[0].planned_amount: f"Planned {words.unit_of(arm)}", SE: "Planned SE"}
    planned = arm.sampling.planned
    return [(title, numbers.typed(substudy.value(planned[key]))) for key, title in titles.items() if key in planned]


def _look_cells(substudy: Trial, numbers: Numbers) -> Cells:
    """A group's size at each look, if that is a count and the looks are few."""
    (arm,), looks = substudy.analysis.arms, substudy.analysis.looks
    if len(looks) > _MOST_LOOKS or not words.has_planned_count(arm):
        return []
    amount = arm.sampling.groups[0].planned_amount
    return [
        (f"At look {number}", numbers.typed(substudy.value(look.sizes[0][amount])))
        for number, look in enumerate(looks, 1)
        if amount in look.sizes[0]
    ]


def group_table(trial: ProtocolTrial, numbers: Numbers) -> Table:
    """Each group's sizes, and the constants that are not the same in all."""
    varying = varying_constants(trial)
    planned = set(trial.first.analysis.arms[0].sampling.planned.values())
    cells = {}
    for name, substudy in trial.substudies.items():
        sizes = _size_cells(trial, name, numbers)
        own = [(code(symbol.name), numbers.typed(float(substudy.constants[symbol]))) for symbol in varying]
        if len(sizes) == len(planned) == 1 and (size := next(iter(planned))) in varying:
            # The size is itself a constant, which needs no second column.
            symbol, _ = own.pop(varying.index(size))
            sizes = [(markup("{} ({})", sizes[0][0], symbol), sizes[0][1])]
        cells[name] = (*sizes, *_look_cells(substudy, numbers), *own)
    rows = [([name], own) for name, own in cells.items()]
    if len(rows) > _MOST_APART or not varying:
        rows = [(names, own) for own, names in alike(cells).items()]
    return Table.of([("Group", names_words(names)), *own] for names, own in rows)


def _arm_sizes(trial: ProtocolTrial, view: Context) -> Iterator[Markup]:
    """A sentence for the arms of each planned size."""
    sizes = {}
    for name, (substudy, position) in members(trial).items():
        arm = substudy.analysis.arms[position]
        if arm.sampling.planned:
            sizes[name] = planned_sizes(arm, substudy, view)
    for size, names in alike(sizes).items():
        who = "The control" if names == [CONTROL] else "Each of the arms {}" if names[1:] else "The arm {}"
        yield markup("{} is planned with {}.", markup(who, typeset(names_words(names, sizes))), size)


def _arm_priors(context: ProtocolContext) -> Iterator[Variables]:
    """For the control, and for each set of arms whose prior the derivation states once."""
    for names in [[CONTROL], *like_arms(context.trial.protocol).values()]:
        view, position = context.members[names[0]]
        whose = markup("the arm{} {}", "s" if names[1:] else "", typeset(names_words(names, context.members)))
        whose = Markup("the control") if position else whose
        titles = {"title": markup("Prior of {}", whose), "subject": markup("The prior of {}", whose)}
        yield arm_prior(position, view.trial.reduced[position], view) | titles


def _like_priors(context: ProtocolContext) -> list[list[str]]:
    """The substudies that have the same numbers before the data."""
    priors = {
        name: repr(own.prior and replace(own.prior, probabilities={}, criteria=()))
        for name, own in context.results.main.substudies.items()
    }
    return list(alike(priors).values())


def _priors_table(context: ProtocolContext, with_parameter: bool, with_others: bool) -> Variables | None:
    """Of the parameter, or of the quantities that follow from it, or both. None if it has no rows."""
    rows: list[Cells] = []
    noun = nouns(context.trial)[0]
    for names in _like_priors(context):
        prior = context.results.main.substudies[names[0]].prior
        if prior is None or words.why_no_prior(context.trial.substudies[names[0]].arms):
            continue
        analysis, notation = context.plan.main, context.derivation.notation
        if with_parameter:
            listed = quantities(analysis, notation, prior, prior.derived if with_others else {})
        else:
            listed = derived_quantities(analysis, notation, prior.derived)
        who = (noun.capitalize(), who_words(names, context.trial.substudies, noun))
        for quantity, summary in listed:
            named = ("Quantity", quantity if with_others else "")
            rows.append([who, named, *summary_cells(summary, context.first.trial.level, context.numbers)])
    table = Table.of(rows).without_empty_columns()
    return {**vars(table), "lacking": table.has_dashes} if rows else None


def _group_prior(context: ProtocolContext) -> Variables:
    """Its numbers are those of a group before any group has data, averaged over the hyperparameters."""
    stated = arm_prior(0, context.first.trial.reduced[0], context.first)
    if stated["summary"] and len(_like_priors(context)) > 1:
        stated["summary"] = _priors_table(context, with_parameter=True, with_others=False)
    # A structure's input that uses a group's own constant has no one value.
    stated |= origins_of(context.plan.main.arms[0], any_group(context.trial), context.first)
    pooled = {repr(own.prior and own.prior.meta_analyses) for own in context.results.main.substudies.values()}
    if len(pooled) > 1:
        first = emphasis(words.label(next(iter(context.views))))
        remark = markup("The meta-analysis uses a group’s own constants. Its numbers below are those of {}.", first)
        stated["studies"] = [studies | {"remark": remark} for studies in stated["studies"]]
    averaged = ", before any group has data," if context.plan.main.arms[0].hyperparameters else ""
    return stated | {"title": "Prior of a group", "subject": f"A group’s prior{averaged}"}


def _hyperpriors(context: ProtocolContext) -> Table:
    """Those that groups share in their prior."""
    latex = context.derivation.notation.latex
    priors = context.results.main.prior.hyperparameters
    shared = () if context.trial.protocol.has_control else context.plan.main.arms[0].hyperparameters
    rows = [(math(latex(symbol)), priors[symbol.name]) for symbol in shared if symbol.name in priors]
    return quantity_table(rows, context.first)


def _schedule(trial: ProtocolTrial, result: ProtocolModel, numbers: Numbers) -> Variables:
    """The sizes and thresholds of each analysis, for each set of substudies that have the same."""
    parts = {
        name: schedule_table(own.inputs.looks, trial.substudies[name], numbers)
        for name, own in result.substudies.items()
    }
    noun = nouns(trial)[0]
    rows: list[Cells] = []
    for names in alike({name: repr(part) for name, part in parts.items()}).values():
        part, who = parts[names[0]], (noun.capitalize(), who_words(names, parts, noun))
        rows += [[who, *zip(part["header"], row, strict=True)] for row in part["rows"]]
    return next(iter(parts.values())) | vars(joined_table(rows))


def changed_constants(main: ProtocolTrial, other: ProtocolTrial, numbers: Numbers) -> Iterator[Markup]:
    def values(trial: ProtocolTrial, symbol: object) -> dict[str, str]:
        return {
            name: numbers.typed(float(own.constants[symbol]))
            for name, own in trial.substudies.items()
            if symbol in own.constants
        }

    for symbol in other.first.constants:
        changed = values(other, symbol)
        if changed != values(main, symbol):
            kinds = list(alike(changed))
            value = typeset(by_member(changed, "group")) if kinds[1:] else kinds[0]
            yield markup("{} = {}", symbol_of(symbol.name), value)


def _sizes(trial: ProtocolTrial, context: ProtocolContext) -> list[Markup]:
    if trial.protocol.has_control:
        return list(_arm_sizes(trial, context.first))
    sizes = {name: words.planned_words(own.analysis.arms[0], own) for name, own in trial.substudies.items()}
    return [markup("It is planned with {}.", typeset(by_member(sizes, "group")))]


def _study_tables(trial: ProtocolTrial, view: Context) -> list[Table]:
    tables = (table for own in trial.substudies.values() for table in study_tables(own, view))
    return list({repr(table): table for table in tables}.values())


def _alternative(name: str, outline: StepOutline, context: ProtocolContext) -> Variables:
    """Whatever an alternative has that the main model has not."""
    main, trial = context.trial, context.alternatives[name]
    description = trial.first.analysis.description
    places = {own.analysis.arms[position].prior.at for own, position in members(main).values()}
    changed = {own.analysis.arms[position].prior.at: (own, position) for own, position in members(trial).values()}
    looks = None
    if trial.first.analysis.looks and main.first.analysis.looks:
        looks = _schedule(trial, context.results.alternatives[name], context.numbers)
        looks = None if looks == _schedule(main, context.results.main, context.numbers) else looks
    main_studies = _study_tables(main, context.first)
    return {
        "name": name,
        "description": None if description == context.plan.main.description else description,
        "constants": list(changed_constants(main, trial, context.numbers)),
        "sizes": [] if _sizes(trial, context) == _sizes(main, context) else _sizes(trial, context),
        "looks": looks,
        "steps": [step_of(step) for step in outline.statement_of(name)],
        "further": [step_of(step) for step in outline.completion_of(name)],
        "studies": [table for table in _study_tables(trial, context.first) if table not in main_studies],
        "reasons": [
            origins_of(own.analysis.arms[position], any_group(trial), context.first)
            for place, (own, position) in changed.items()
            if place not in places
        ],
    }


def _looks(context: ProtocolContext) -> Variables | None:
    looks = planned_looks(context.first)
    if looks is None:
        return None
    table = _schedule(context.trial, context.results.main, context.numbers)
    return looks | {
        "table": table,
        "stopping": stopping_words(context.trial),
        "ending": list(map(typeset, final_events_words(context.trial.first, "all"))),
    }


def build(context: ProtocolContext) -> Variables:
    trial, first = context.trial, context.first
    has_control = trial.protocol.has_control
    outline = outline_in(context)
    stated = statement(first, outline)
    varying = {code(symbol.name) for symbol in varying_constants(trial)}
    like_the_first = _like_priors(context)[0]
    return {
        **context.vocabulary,
        **stated,
        "names": [[*row[:-1], "varies by group"] if row[1] in varying else row for row in stated["names"]],
        "sizes": _sizes(trial, context) if has_control else [],
        "groups": None if has_control else group_table(trial, context.numbers),
        "has_own_constants": bool(varying),
        "arms": list(_arm_priors(context)) if has_control else [_group_prior(context)],
        "baseline": None,
        "expected_events": None,
        "nuisance": nuisance_priors(first),
        "hyperpriors": _hyperpriors(context),
        "elicited": elicited_priors(context),
        "induced": _priors_table(context, with_parameter=has_control, with_others=True),
        "prior_figure": partial(prior_figure, first.trial),
        "drawn_for": typeset(who_words(like_the_first, trial.substudies, context.vocabulary["noun"])),
        "first_name": words.label(like_the_first[0]),
        "mixed": any(map(drawn_components, first.trial.reduced)),
        "why_no_prior": words.why_no_prior(first.trial.arms),
        "looks": _looks(context),
        "alternatives": [_alternative(name, outline, context) for name in context.alternatives],
    }
