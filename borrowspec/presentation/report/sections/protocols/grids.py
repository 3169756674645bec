"""The tables and the figure of the operating characteristics at each truth."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from borrowspec.metrics import DECISIONS, EXPECTED_SIZE, IGNORING_FUTILITY
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Number, Numbers, given
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.lines import LinePanel, line_figure
from borrowspec.presentation.report.prose import typeset
from borrowspec.presentation.report.sections.design.designs import MAIN, unbroken
from borrowspec.presentation.report.sections.protocols import operation
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.report.sections.protocols.decisions import deciding, decision_rows, drawn_decisions
from borrowspec.presentation.report.sections.protocols.operation import Designs
from borrowspec.presentation.report.sections.protocols.success import success_panels, truths_in_line
from borrowspec.presentation.tables.design import metric_title
from borrowspec.presentation.tables.looks import (
    REASONS,
    early_stop_cells,
    ending_cells,
    expected_size_cell,
    stops_for,
)
from borrowspec.presentation.tables.protocols.design import (
    ERROR,
    Performance,
    likely_counts,
    metric_cells,
    substudy_rows,
    success_cells,
    successes_table,
    truth_cells,
    truth_words,
    truths_abreast,
    whole_trial_table,
)
from borrowspec.presentation.tables.rows import spread
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words.protocols import (
    alike,
)

_MOST_TRUTHS = 16
_PAGE_ROWS = 38
_MOST_COLUMNS = 4
"""Of numbers, beside those that name the row."""
_MOST_STACKED = 4
"""Of the substudies that get a row at each truth, in the table of success."""
_WIDEST = 9
"""The columns of numbers in that table, where truths stand side by side."""
_MOST_ABREAST = 6
"""Of the truths in one table of the number of successes, and in its figure."""
_MOST_ANALYSES = 5

Item = TypeVar("Item")
CellsOf = Callable[[int, str], Cells]
"""From the index of a truth and the name of a substudy."""


def _in_parts(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    return [items[start : start + most] for start in range(0, len(items), most)]


def _pages(indices: Sequence[int], rows_at: Callable[[int], Iterable[Cells]]) -> Iterator[Table]:
    """The rows at these truths. A table holds as many whole truths as fit a page."""
    page: list[Cells] = []
    for index in indices:
        rows = list(rows_at(index))
        if page and len(page) + len(rows) > _PAGE_ROWS:
            yield Table.of(page).without_empty_columns()
            page = []
        page += rows
    yield Table.of(page).without_empty_columns()


def _paged(design: Performance, indices: Sequence[int], cells: CellsOf, numbers: Numbers) -> Iterator[Table]:
    """The same with a row for every substudy."""

    def rows_at(index: int) -> Iterator[Cells]:
        return substudy_rows(design, index, {name: cells(index, name) for name in design.trial.substudies}, numbers)

    return _pages(indices, rows_at)


def _truth_table(design: Performance, indices: Sequence[int], noun: str, numbers: Numbers) -> Table:
    """Few arms or groups get a column each."""
    rows = []
    for index in indices:
        point, meanings = design.result.points[index], list(design.meanings[index].values())
        values = truth_cells(point.truth, design.trial, numbers)
        if len(values) > _MOST_ABREAST:
            values = [("True values", truth_words(point.truth, design.trial, numbers))]
        cells: Cells = [("Truth", given(index + 1))]
        cells += [(typeset(title), cell if isinstance(cell, Number) else typeset(cell)) for title, cell in values]
        cells.append((f"Null {noun}", given(meanings.count(ERROR)) if design.tests_a_null else ""))
        rows.append([*cells, ("Remark", "impossible" if point.metrics["expected_size"] is None else "")])
    return Table.of(rows).without_empty_columns()


def _successes_panels(designs: Designs, indices: Sequence[int], numbers: Numbers) -> Iterator[LinePanel]:
    """One for each of these truths, all with the same axes."""
    points = [design.result.points[index] for design in designs.values() for index in indices]
    counts = likely_counts(points, numbers)
    highest = max((value or 0 for point in points for value in point.successes), default=0)
    for index in indices:
        chances = {title: design.result.points[index].successes for title, design in designs.items()}
        lines = {title: [own[count] for count in counts] for title, own in chances.items()}
        yield LinePanel(
            f"Truth {index + 1}",
            "Number that succeed",
            "Probability",
            counts,
            lines,
            probability=True,
            highest=highest,
            whole=True,
        )


def _stopping_cells(design: Performance, index: int, name: str, numbers: Numbers) -> Cells:
    point, substudy = design.result.points[index].substudies[name], design.trial.substudies[name]
    cells: Cells = [("Expected size", expected_size_cell(point.metrics[EXPECTED_SIZE.name], substudy))]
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
    first = main.trial.first
    reasons = [reason for reason in REASONS if stops_for(first, reason)] if first.analysis.looks[1:] else []
    endings = {reason: list(_paged(main, indices, partial(by_analysis, reason), numbers)) for reason in reasons}
    is_cumulative = len(main.trial.first.analysis.looks) >= _MOST_ANALYSES
    return {"overviews": overviews, "endings": endings, "is_cumulative": is_cumulative}


def _success_tables(designs: Designs, indices: Sequence[int], numbers: Numbers) -> Iterator[Table]:
    """Few substudies get a row at each truth. Many get one row each, with a few truths side by side."""
    lead = next(iter(designs.values()))
    for titles in _in_parts(list(designs), _MOST_COLUMNS):
        part = {title: designs[title] for title in titles}
        if len(lead.trial.substudies) <= _MOST_STACKED:
            yield from _paged(lead, indices, partial(success_cells, part, numbers=numbers), numbers)
        else:
            abreast = _WIDEST // (1 + len(part))
            yield from (truths_abreast(part, some, numbers) for some in _in_parts(indices, abreast))


def _shares_rows(table: Table, design: Performance) -> bool:
    """Whether a row of this table of success is that of several substudies."""
    names = table.columns[1 if table.header[0] == "Truth" else 0] if table.rows else []
    return not set(names) <= {*map(words.label, design.trial.substudies), "Familywise error"}


def _estimation_cells(designs: Designs, metrics: Sequence[str], numbers: Numbers, index: int, name: str) -> Cells:
    points = {title: design.result.points[index].substudies[name] for title, design in designs.items()}
    return metric_cells(points, metrics, next(iter(designs.values())).trial, numbers, MAIN)


def _estimation_tables(
    designs: Designs, metrics: Sequence[str], indices: Sequence[int], numbers: Numbers
) -> Iterator[tuple[list[str], Table]]:
    """Each after the titles of its metrics."""
    lead = next(iter(designs.values()))
    for titles in _in_parts(list(designs), _MOST_COLUMNS):
        for some in _in_parts(metrics, _MOST_COLUMNS // len(titles)):
            cells = partial(_estimation_cells, {title: designs[title] for title in titles}, some, numbers)
            yield from (
                ([metric_title(name, lead.trial.first) for name in some], table)
                for table in _paged(lead, indices, cells, numbers)
            )


def _decisions(designs: Designs, indices: Sequence[int], numbers: Numbers) -> Variables:
    """The table of go, consider and stop, page by page after the titles of those, and its figure."""
    if not designs:
        return {"decisions": []}
    titles = [metric.title for metric in DECISIONS]
    return {
        "decisions": [(titles, table) for table in _pages(indices, partial(decision_rows, designs, numbers))],
        **drawn_decisions(designs, indices),
    }


def _grid(designs: Designs, metrics: Sequence[str], context: ProtocolContext) -> Variables:
    """The tables of designs that have the same truths."""
    numbers, lead = context.numbers, next(iter(designs.values()))
    indices = spread(range(len(lead.result.points)), _MOST_TRUTHS)
    is_judged = bool(lead.trial.first.success)
    counted = [
        successes_table({index: lead.result.points[index] for index in some}, numbers)
        for some in _in_parts(indices, _MOST_ABREAST)
    ]
    panels = list(_successes_panels(designs, spread(indices, _MOST_ABREAST), numbers))
    success = list(_success_tables(designs, indices, numbers)) if is_judged else []
    titled = {unbroken(title): design for title, design in designs.items()}
    in_line = truths_in_line(lead) if is_judged else []
    curves = success_panels(designs, in_line)
    has_looks = MAIN in designs and lead.trial.first.analysis.looks and indices
    return {
        "designs": list(designs),
        "thinned": len(indices) < len(lead.result.points),
        "truths": _truth_table(lead, indices, context.vocabulary["nouns"], numbers),
        "whole": whole_trial_table(titled, indices, numbers) if is_judged else None,
        "success": success,
        "shares_rows": any(_shares_rows(table, lead) for table in success),
        "in_line": [index + 1 for index in in_line],
        "success_figure": partial(line_figure, curves, names_lone=True) if curves else None,
        "has_impossible": any(lead.result.points[index].metrics["expected_size"] is None for index in indices),
        "estimation": list(_estimation_tables(designs, metrics, indices, numbers)),
        **_decisions(deciding(designs), indices, numbers),
        "counted": [table for table in counted if len(table.rows) <= _PAGE_ROWS] if is_judged else [],
        "counted_figure": partial(line_figure, panels) if is_judged else None,
        "stopping": _stopping(designs, indices, operation.plain_title(context), numbers) if has_looks else None,
    }


def grids_of(designs: Designs, metrics: Sequence[str], context: ProtocolContext) -> list[Variables]:
    """The main design's, then one for each set of alternatives whose constants change what a row would mean."""
    rows = {
        title: repr(([point.truth for point in each.result.points], each.meanings, each.trial.first.level))
        for title, each in designs.items()
    }
    return [_grid({title: designs[title] for title in titles}, metrics, context) for titles in alike(rows).values()]
