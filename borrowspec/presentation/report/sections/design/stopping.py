"""How a trial with looks ends at each truth, and how large it then is."""

from functools import partial
from itertools import product

from borrowspec.inference.looks import plans_information
from borrowspec.metrics import EXPECTED_SIZE, IGNORING_FUTILITY
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.lines import LinePanel, line_figure
from borrowspec.presentation.report.sections.design.designs import MAIN, PLAIN, unbroken
from borrowspec.presentation.report.sections.design.grid import TruthGrid
from borrowspec.presentation.report.sections.design.metrics import metric_panels, truth_cells, truth_title, whose
from borrowspec.presentation.tables.looks import (
    can_stop_early,
    early_stop_cells,
    ending_cells,
    expected_size_cell,
    expected_size_unit,
    reasons_of,
    resizes,
    size_title,
    stops_for,
)
from borrowspec.presentation.tables.resizing import final_size_chance_cells
from borrowspec.presentation.tables.rows import spread
from borrowspec.presentation.tables.table import Cells, Table

_MOST_ROWS = 32
_LEAST_TRUTHS = 4
_MOST_ANALYSES = 5
"""A table has room for a column for each of so many."""
_MOST_PANELS = 6
_LEAST_FOR_SIZE = 4
"""With fewer truths than this, the expected size has no figure."""


def _overview_row(grid: TruthGrid, index: int, title: str, numbers: Numbers) -> Cells:
    design = grid.designs[title]
    point = design.result.points[index]
    cells = truth_cells(grid, index, numbers)
    if len(grid.designs) > 1:
        cells.append(("Design", unbroken(title)))
    cells.append(("Expected size", expected_size_cell(point.metrics[EXPECTED_SIZE.name], design.trial)))
    cells += early_stop_cells(point, design.trial, numbers)
    cells.append(("Success in all", numbers.prob(point.looks[-1].success_so_far)))
    if stops_for(design.trial, "futility"):
        cells.append(("If futility is ignored", numbers.prob(point.metrics[IGNORING_FUTILITY.name])))
    return cells


def _overview(grid: TruthGrid, numbers: Numbers) -> Variables:
    """A row for each truth and design."""
    shown = spread(grid.shown, max(_MOST_ROWS // len(grid.designs), _LEAST_TRUTHS))
    table = Table.of(_overview_row(grid, index, title, numbers) for index, title in product(shown, grid.designs))
    return {**vars(table), "whose": whose(grid), "thinned": len(shown) < len(grid.points)}


def _endings(grid: TruthGrid, title: str, numbers: Numbers) -> Variables:
    """Of one design: a row for each truth and reason, and a column for each analysis, or for some."""
    design = grid.designs[title]
    rows = []
    for index, reason in product(grid.shown, reasons_of(design.trial)):
        cells = [*truth_cells(grid, index, numbers), ("Reason", reason)]
        rows.append(cells + ending_cells(design.result.points[index], reason, design.trial, _MOST_ANALYSES, numbers))
    table = Table.of(rows)
    return {**vars(table), "has_dashes": table.has_dashes, "is_main": title == MAIN}


def _final_sizes(grid: TruthGrid, numbers: Numbers) -> Table:
    """Of the main design: a row for each truth, and a column for each size. Empty unless it can have several."""
    result = grid.designs[MAIN].result
    if len(result.resized) < 2:
        return Table([], [])
    return Table.of(
        truth_cells(grid, index, numbers) + final_size_chance_cells(result.points[index], result.resized, numbers)
        for index in grid.shown
    )


def _ending_panel(grid: TruthGrid, index: int, titles: list[str]) -> LinePanel:
    """The probability of having ended for each reason, against the size. A resized trial has no one final size."""
    trial = grid.trial
    sizes = [look.size for look in grid.designs[MAIN].result.looks]
    x_label = "Fraction of the information" if plans_information(trial) else size_title(trial)
    if resizes(trial) or any([look.size for look in grid.designs[title].result.looks] != sizes for title in titles):
        sizes = list(range(1, len(sizes) + 1))
        x_label = "Analysis"
    lines = {}
    for title, reason in product(titles, reversed(reasons_of(trial))):
        name = reason.capitalize() if title == MAIN else f"{reason.capitalize()}, {words.lowered(title)}"
        lines[name] = [getattr(ending, f"{reason}_so_far") for ending in grid.designs[title].result.points[index].looks]
    title = truth_title(grid, grid.truths[index])
    whole = all(float(size).is_integer() for size in sizes)
    y_label = "Probability so far" if len(lines) > 1 else f"{next(iter(lines))} so far"
    return LinePanel(title, x_label, y_label, sizes, lines, probability=True, whole=whole)


def stopping(grids: list[TruthGrid], numbers: Numbers) -> Variables | None:
    """What the template says of early stops and of the expected size. None without looks, or without truths."""
    grid = grids[0]
    trial = grid.trial
    if not (trial.analysis.looks and grid.points):
        return None
    can_stop = can_stop_early(trial)
    detailed = [title for title in (MAIN, PLAIN) if title in grid.designs and can_stop]
    drawn = spread(grid.shown, _MOST_PANELS) if can_stop else []
    size_panels = metric_panels(grid, {EXPECTED_SIZE.name: "Expected size"}, 3, _LEAST_FOR_SIZE)
    has_one_unit = len({size_title(design.trial) for design in grid.designs.values()}) == 1
    return {
        "has_one_unit": has_one_unit,
        "can_stop": can_stop,
        "in_information": plans_information(trial),
        "unit": expected_size_unit(trial),
        "counts_entries": trial.analysis.events is not None,
        "has_control": "control" in grid.axes,
        "overviews": [_overview(each, numbers) for each in grids],
        "endings": [_endings(grid, title, numbers) for title in detailed],
        "final_sizes": _final_sizes(grid, numbers),
        "is_cumulative": len(trial.analysis.looks) >= _MOST_ANALYSES,
        "ending_figure": partial(line_figure, [_ending_panel(grid, index, detailed) for index in drawn]),
        "figure_thinned": len(drawn) < len(grid.points),
        "size_figure": partial(line_figure, size_panels) if has_one_unit else None,
    }
