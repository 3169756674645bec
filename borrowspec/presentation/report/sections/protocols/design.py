"""The section Operating characteristics."""

from collections.abc import Iterable, Iterator
from itertools import chain
from math import isclose

from borrowspec.design.protocols.truths import protocol_grid
from borrowspec.design.worst_case.drift import Curve
from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.looks import plans_information
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.metrics import METRICS, SELECTABLE, SUCCESS
from borrowspec.presentation import words
from borrowspec.presentation.numbers import percent
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.markup import Markup, escape, joined, listing, markup
from borrowspec.presentation.report.prose import messages, symbol_of, typeset, unquoted
from borrowspec.presentation.report.sections.design.assurance import assurance
from borrowspec.presentation.report.sections.design.boundaries import look_boundaries
from borrowspec.presentation.report.sections.design.designs import MAIN
from borrowspec.presentation.report.sections.design.drift import control_plot, curve_through
from borrowspec.presentation.report.sections.design.metrics import control_label
from borrowspec.presentation.report.sections.design.outcomes import outcomes
from borrowspec.presentation.report.sections.design.solutions import solution_of
from borrowspec.presentation.report.sections.design.worst_case import worst_cases
from borrowspec.presentation.report.sections.protocols import operation
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.report.sections.protocols.grids import grids_of
from borrowspec.presentation.report.sections.protocols.model import changed_constants
from borrowspec.presentation.report.sections.protocols.operation import FAMILYWISE, Designs, as_ordinary
from borrowspec.presentation.tables.looks import (
    expected_size_unit,
    futility_binds,
    stops_for,
)
from borrowspec.presentation.tables.protocols.design import (
    FALSE_CLAIM,
    Performance,
    truth_words,
)
from borrowspec.presentation.words.phrases import Phrase
from borrowspec.presentation.words.protocols import (
    alike,
    names_words,
    protocol_looks_words,
    protocol_model_words,
    protocol_rule_words,
    who_words,
)
from borrowspec.presentation.words.simulation import final_events_words
from borrowspec.presentation.words.targets import protocol_target_words
from borrowspec.presentation.words.telling import arm_telling
from borrowspec.results.design import Solution
from borrowspec.results.protocols.design import ProtocolDesign
from borrowspec.search.hypotheses import tested_null
from borrowspec.spec.plan import Solve

_SAID_ELSEWHERE = ("no_comparator", "worst_case_at_least")
_MOST_LISTED = 3
"""Of the truths of a search."""


def _boundaries(designs: Designs, context: ProtocolContext) -> Iterator[Variables]:
    """For each set of comparisons that have the same."""
    rules = designs[MAIN].result.comparisons
    for names in alike({name: repr(rule) for name, rule in rules.items() if rule.boundary}).values():
        compared = {title: design for title, design in as_ordinary(designs, names[0]).items() if design.result.boundary}
        has_looks = bool(rules[names[0]].looks)
        with_looks = {title: design for title, design in compared.items() if design.result.looks}
        yield {
            "who": typeset(who_words(names, rules, "comparison")),
            "looks": look_boundaries(with_looks, context.numbers) if has_looks else None,
            "final": None if has_looks else outcomes(compared, context.numbers),
        }


def _descriptions(context: ProtocolContext, design: ProtocolDesign, designs: Designs) -> dict[str, Markup]:
    """Of each design but the main one: as its author describes it, or else by the sentences that are new."""

    def sentences(trial: ProtocolTrial) -> list[Phrase]:
        return [*protocol_model_words(trial), *protocol_looks_words(trial, in_full=False), *protocol_rule_words(trial)]

    known, described = sentences(context.trial), {}
    for title, other in list(designs.items())[1:]:
        description = other.trial.first.analysis.description
        if description and description != context.plan.main.description:
            described[title] = escape(words.sentence(description))
            continue
        constants = list(changed_constants(context.trial, other.trial, context.numbers))
        changes = [markup("It sets {}.", listing(constants))] if constants else []
        # With arms, a new sentence by itself would not say which arm it is about.
        if not (changes or context.trial.protocol.has_control):
            changes = [typeset(new) for new in sentences(other.trial) if new not in known]
        described[title] = joined(changes, " ")
    if design.comparator and NO_BORROWING not in context.alternatives and not context.is_own_comparator:
        pattern = "The same trial and rule, with {}."
        described[operation.plain_title(context)] = markup(pattern, unquoted(design.comparator.description))
    return described


def _solved(context: ProtocolContext, solve: Solve, solution: Solution) -> Variables:
    trial, numbers = context.trial, context.numbers
    truths = protocol_grid(trial, solve.truth)[0]
    where = markup("at each of the {} truths that the spec lists", len(truths))
    if len(truths) <= _MOST_LISTED:
        places = (markup("({})", typeset(truth_words(truth, trial, numbers))) for truth in truths)
        where = markup("at the truth{} {}", "s" if truths[1:] else "", joined(places, " and "))
    aim = protocol_target_words(solve)
    return {**solution_of(trial.first, solve, solution, aim, numbers), "where": where, "several": len(truths) > 1}


def _kept(context: ProtocolContext, searches: Iterable[Solve]) -> Iterator[tuple[Markup, Markup]]:
    """Each constant that is solved for, with any groups that keep their own value of it."""
    own = context.trial.protocol.own_constants
    for constant in dict.fromkeys(solve.vary for solve in searches):
        if names := [name for name in own if constant in own[name]]:
            yield symbol_of(constant), typeset(names_words(names, own))


def _null_curve(design: Performance) -> Curve:
    """The familywise error against the control, at the truths that have every comparison at its null value."""
    nulls = {name: tested_null(trial) for name, trial in design.trial.substudies.items()}
    points = []
    for index, point in enumerate(design.result.points):
        if all(null is not None and isclose(design.true_value(index, name), null) for name, null in nulls.items()):
            points.append((point.truth["control"], design.familywise_error(index)))
    return curve_through(points)


def _drift(designs: Designs) -> Variables | None:
    """From the design's own truths, where no worst case was searched for. None unless they give a line."""
    main = designs[MAIN]
    if main.result.worst_case or not main.trial.protocol.has_control or len(_null_curve(main)) < 2:
        return None
    label = control_label(main.trial.first)
    curves = {title: _null_curve(each) for title, each in designs.items() if control_label(each.trial.first) == label}
    plot, explained = control_plot(main.trial.first, {title: own for title, own in curves.items() if own}, FAMILYWISE)
    return {"figure": plot.figure, "explained": explained}


def build(context: ProtocolContext) -> Variables | None:
    design, first, numbers = context.design_results, context.trial.first, context.numbers
    if design is None or first.analysis.design is None:
        return None
    designs = operation.designs_of(context, design)
    main = designs[MAIN]
    metrics = [name for name in SELECTABLE if name in design.metrics and name != SUCCESS.name]
    searches = first.analysis.design.solve
    looks = {
        "count": len(first.analysis.looks),
        "stops_for_futility": stops_for(first, "futility"),
        "binds": futility_binds(first),
        "in_information": plans_information(first),
        "unit": expected_size_unit(first),
    }
    return {
        **context.vocabulary,
        "design": context.design,
        "plain": operation.plain_title(context),
        "notes": messages(design.diagnostics, lambda code: code not in _SAID_ELSEWHERE),
        "simulation": operation.simulation_words(designs),
        "simulates_priors": operation.simulates_priors(design),
        "described": _descriptions(context, design, designs),
        "looks": looks if first.analysis.looks else None,
        "tests_a_null": main.tests_a_null,
        "direction": first.direction,
        "false_claims": FALSE_CLAIM in chain.from_iterable(meanings.values() for meanings in main.meanings),
        "error_words": list(operation.error_words(main, numbers)) if first.success else [],
        "shared_threshold": operation.threshold_caution(designs, context),
        "boundaries": list(_boundaries(designs, context)),
        "grids": grids_of(designs, metrics, context) if design.main.points else [],
        "estimation": metrics,
        "estimation_meanings": [METRICS[name].meaning.format(level=percent(first.level)) for name in metrics],
        "truth_noun": arm_telling(first.analysis).ratio or "value",
        "is_ratio": context.told.has_log_axis,
        "worst_cases": worst_cases(as_ordinary(designs), numbers, FAMILYWISE),
        "drift": _drift(designs),
        "assurance": assurance(as_ordinary(designs), numbers),
        "ending": list(map(typeset, final_events_words(first, "all"))),
        "kept": list(_kept(context, searches.values())),
        "solved": {name: _solved(context, searches[name], found) for name, found in design.solve.items()},
    }
