"""The section Operating characteristics."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

from borrowspec.design.protocols.truths import protocol_grid
from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.looks import plans_information
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.metrics import EXPECTED_SIZE, IGNORING_FUTILITY, METRICS, SELECTABLE, SUCCESS
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers, given, percent
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.lines import LinePanel, line_figure
from borrowspec.presentation.report.markup import Markup, escape, joined, listing, markup
from borrowspec.presentation.report.prose import messages, typeset, unquoted
from borrowspec.presentation.report.sections.design.assurance import assurance
from borrowspec.presentation.report.sections.design.boundaries import look_boundaries
from borrowspec.presentation.report.sections.design.designs import MAIN
from borrowspec.presentation.report.sections.design.outcomes import outcomes
from borrowspec.presentation.report.sections.design.solutions import solution_of
from borrowspec.presentation.report.sections.design.worst_case import worst_cases
from borrowspec.presentation.report.sections.protocols import operation
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.report.sections.protocols.model import changed_constants
from borrowspec.presentation.report.sections.protocols.operation import FAMILYWISE, Designs, as_ordinary
from borrowspec.presentation.tables.looks import (
    early_stop_cells,
    ending_cells,
    expected_size_cell,
    expected_size_unit,
    futility_binds,
    reasons_of,
    stops_for,
)
from borrowspec.presentation.tables.protocols.design import (
    ERROR,
    FALSE_CLAIM,
    Performance,
    metric_cells,
    substudy_rows,
    success_cells,
    successes_table,
    truth_words,
    whole_trial_table,
)
from borrowspec.presentation.tables.rows import spread
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words.phrases import Phrase
from borrowspec.presentation.words.protocols import (
    alike,
    protocol_looks_words,
    protocol_model_words,
    protocol_rule_words,
    who_words,
)
from borrowspec.presentation.words.targets import protocol_target_words
from borrowspec.results.design import Solution
from borrowspec.results.protocols.design import ProtocolDesign
from borrowspec.spec.plan import Solve

_MOST_TRUTHS = 16
_PAGE_ROWS = 38
_MOST_COLUMNS = 4
"""Of numbers, beside those that name the row."""
_MOST_ABREAST = 6
"""Of the truths in one table of the number of successes, and in its figure."""
_MOST_ANALYSES = 5
_MOST_LISTED = 3

CellsOf = Callable[[int, str], Cells]
"""From the index of a truth and the name of a substudy."""


def _in_parts(items: Sequence[str], most: int) -> list[Sequence[str]]:
    return [items[start : start + most] for start in range(0, len(items), most)]


def _paged(design: Performance, indices: Sequence[int], cells: CellsOf, numbers: Numbers) -> Iterator[Table]:
    """The rows of every substudy at these truths. A table holds as many whole truths as fit a page."""
    page: list[Cells] = []
    for index in indices:
        own = {name: cells(index, name) for name in design.trial.substudies}
        rows = list(substudy_rows(design, index, own, numbers))
        if page and len(page) + len(rows) > _PAGE_ROWS:
            yield Table.of(page).without_empty_columns()
            page = []
        page += rows
    yield Table.of(page).without_empty_columns()


def _truth_table(design: Performance, indices: Sequence[int], noun: str, numbers: Numbers) -> Table:
    rows = []
    for index in indices:
        point, meanings = design.result.points[index], list(design.meanings[index].values())
        cells: Cells = [
            ("Truth", given(index + 1)),
            ("True values", typeset(truth_words(point.truth, design.trial, numbers))),
        ]
        cells.append((f"Null {noun}", given(meanings.count(ERROR)) if design.tests_a_null else ""))
        rows.append([*cells, ("Remark", "impossible" if point.metrics["expected_size"] is None else "")])
    return Table.of(rows).without_empty_columns()


def _successes_panel(designs: Designs, index: int, numbers: Numbers) -> LinePanel:
    counts = [
        row[0].value
        for row in successes_table({n: d.result.points[index] for n, d in enumerate(designs.values())}, numbers).rows
    ]
    lines = {
        title: [design.result.points[index].successes[count] for count in counts] for title, design in designs.items()
    }
    return LinePanel(
        f"Truth {index + 1}", "Number that succeed", "Probability", counts, lines, probability=True, whole=True
    )


def _stopping_cells(design: Performance, index: int, name: str, numbers: Numbers) -> Cells:
    point, substudy = design.result.points[index].substudies[name], design.trial.substudies[name]
    cells = [("Expected size", expected_size_cell(point.metrics[EXPECTED_SIZE.name], substudy))]
    cells += early_stop_cells(point, substudy, numbers)
    cells.append(("Success in all", numbers.prob(point.looks[-1].success_so_far)))
    if stops_for(substudy, "futility"):
        cells.append(("If futility is ignored", numbers.prob(point.metrics[IGNORING_FUTILITY.name])))
    return cells


def _stopping(designs: Designs, indices: Sequence[int], plain: str, numbers: Numbers) -> Variables:
    """For the main design and the comparator; and by analysis, for the main design."""
    overviews = {
        title: list(_paged(design, indices, partial(_stopping_cells, design, numbers=numbers), numbers))
        for title, design in designs.items()
        if title in (MAIN, plain) and design.trial.first.analysis.looks
    }
    main = designs[MAIN]

    def by_analysis(reason: str, index: int, name: str) -> Cells:
        point = main.result.points[index].substudies[name]
        return ending_cells(point, reason, main.trial.substudies[name], _MOST_ANALYSES, numbers)

    # With one look, the overview has all that these tables would.
    reasons = reasons_of(main.trial.first) if main.trial.first.analysis.looks[1:] else []
    endings = {reason: list(_paged(main, indices, partial(by_analysis, reason), numbers)) for reason in reasons}
    is_cumulative = len(main.trial.first.analysis.looks) >= _MOST_ANALYSES
    return {"overviews": overviews, "endings": endings, "is_cumulative": is_cumulative}


def _grid(designs: Designs, metrics: Sequence[str], context: ProtocolContext) -> Variables:
    """The tables of designs that have the same truths."""
    numbers, lead = context.numbers, next(iter(designs.values()))
    indices = spread(range(len(lead.result.points)), _MOST_TRUTHS)
    is_judged = bool(lead.trial.first.success)
    success, estimation = [], []
    for titles in _in_parts(list(designs), _MOST_COLUMNS):
        part = {title: designs[title] for title in titles}
        if is_judged:
            success += _paged(lead, indices, partial(success_cells, part, numbers=numbers), numbers)
        for some in _in_parts(metrics, max(_MOST_COLUMNS // len(part), 1)):

            def cells(index: int, name: str, part: Designs = part, some: Sequence[str] = some) -> Cells:
                points = {title: design.result.points[index].substudies[name] for title, design in part.items()}
                return metric_cells(points, some, numbers, MAIN)

            estimation += [
                ([METRICS[name].title for name in some], table) for table in _paged(lead, indices, cells, numbers)
            ]
    counted = [
        successes_table({index: lead.result.points[index] for index in indices[start : start + _MOST_ABREAST]}, numbers)
        for start in range(0, len(indices), _MOST_ABREAST)
    ]
    panels = [_successes_panel(designs, index, numbers) for index in spread(indices, _MOST_ABREAST)]
    has_looks = MAIN in designs and lead.trial.first.analysis.looks and indices
    return {
        "designs": list(designs),
        "thinned": len(indices) < len(lead.result.points),
        "truths": _truth_table(lead, indices, context.vocabulary["nouns"], numbers),
        "whole": whole_trial_table(designs, indices, numbers) if is_judged else None,
        "success": success,
        "estimation": estimation,
        "counted": [table for table in counted if len(table.rows) <= _PAGE_ROWS] if is_judged else [],
        "counted_figure": partial(line_figure, panels) if is_judged else None,
        "stopping": _stopping(designs, indices, operation.plain_title(context), numbers) if has_looks else None,
    }


def _grids(designs: Designs, metrics: Sequence[str], context: ProtocolContext) -> list[Variables]:
    """The main design's, then one for each set of alternatives whose constants change what a row would mean."""
    rows = {
        title: repr(([point.truth for point in each.result.points], each.meanings, each.trial.first.level))
        for title, each in designs.items()
    }
    return [_grid({title: designs[title] for title in titles}, metrics, context) for titles in alike(rows).values()]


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
        elif context.trial.protocol.has_control:
            # A new sentence by itself would not say which arm it is about.
            constants = list(changed_constants(context.trial, other.trial, context.numbers))
            described[title] = markup("It sets {}.", listing(constants)) if constants else Markup()
        else:
            described[title] = joined((typeset(new) for new in sentences(other.trial) if new not in known), " ")
    if design.comparator and NO_BORROWING not in context.alternatives:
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
        "notes": messages(design.diagnostics, lambda code: code != "no_comparator"),
        "simulation": operation.simulation_words(designs),
        "described": _descriptions(context, design, designs),
        "looks": looks if first.analysis.looks else None,
        "tests_a_null": main.tests_a_null,
        "direction": first.direction,
        "false_claims": FALSE_CLAIM in chain.from_iterable(meanings.values() for meanings in main.meanings),
        "error_words": list(operation.error_words(main, numbers)) if first.success else [],
        "shared_threshold": operation.threshold_caution(designs, context),
        "boundaries": list(_boundaries(designs, context)),
        "grids": _grids(designs, metrics, context) if design.main.points else [],
        "estimation": metrics,
        "estimation_meanings": [METRICS[name].meaning.format(level=percent(first.level)) for name in metrics],
        "is_ratio": first.analysis.parameter.contrast not in (None, "difference"),
        "worst_cases": worst_cases(as_ordinary(designs), numbers, FAMILYWISE),
        "assurance": assurance(as_ordinary(designs), numbers),
        "solved": {name: _solved(context, searches[name], found) for name, found in design.solve.items()},
    }
