"""Go, consider and stop, in one table and one figure."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from borrowspec.metrics import DECISIONS
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.decisions import DecisionPanel, decision_figure
from borrowspec.presentation.report.sections.design.designs import MAIN, unbroken
from borrowspec.presentation.report.sections.design.grid import TruthGrid
from borrowspec.presentation.report.sections.design.metrics import (
    lines_of,
    truth_cells,
    truth_label,
    truth_title,
    whose,
)
from borrowspec.presentation.tables.design import metric_cell
from borrowspec.presentation.tables.rows import spread
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words.telling import AS_IT_IS
from borrowspec.results.design import DesignPoint

MOST_BARS = 8
_MOST_DESIGNS = 6
_LEAST_FOR_AREAS = 7
"""Fewer truths get a bar each, since a straight edge between them would mislead."""
_MOST_ROWS, _LEAST_TRUTHS = 36, 4


def decides(point: DesignPoint) -> bool:
    """Whether its design has the three decisions."""
    return DECISIONS[0].name in point.metrics


def decision_cells(point: DesignPoint, numbers: Numbers) -> Cells:
    return [(metric.name.capitalize(), metric_cell(metric.name, point, numbers)) for metric in DECISIONS]


def chances_of(point: DesignPoint) -> list[float | None]:
    return [point.metrics[metric.name] for metric in DECISIONS]


def _deciding(grid: TruthGrid) -> list[str]:
    return [title for title, design in grid.designs.items() if grid.points and decides(design.result.points[0])]


def _table(grid: TruthGrid, numbers: Numbers) -> Variables:
    """A row for each truth and design."""
    titles = _deciding(grid)
    shown = spread(grid.shown, max(_MOST_ROWS // len(titles), _LEAST_TRUTHS))
    rows = []
    for index, title in product(shown, titles):
        cells = truth_cells(grid, index, numbers)
        if len(grid.designs) > 1:
            cells.append(("Design", unbroken(title)))
        rows.append(cells + decision_cells(grid.designs[title].result.points[index], numbers))
    names = [metric.name for metric in DECISIONS]
    return {**vars(Table.of(rows)), "titles": names, "whose": whose(grid), "thinned": len(shown) < len(grid.points)}


def _panel(grid: TruthGrid, title: str, along: str | None, fixed: dict[str, float]) -> DecisionPanel:
    """One design against the key `along`, at these values of the others. Without a key, at any of the truths."""
    points = grid.designs[title].result.points
    if along is None:
        rows = spread(grid.shown, MOST_BARS)
        names = [truth_title(grid, grid.truths[index]) for index in rows]
        return DecisionPanel(title, "Truth", [chances_of(points[index]) for index in rows], names=names)
    by_value = {truth[along]: index for index, truth in enumerate(grid.truths) if fixed.items() <= truth.items()}
    values = sorted(by_value)
    chances = [chances_of(points[by_value[value]]) for value in values]
    label = truth_label(grid, along) + (f"; {words.lowered(truth_title(grid, fixed))}" if fixed else "")
    told, null = (grid.told, grid.null) if along == grid.name else (AS_IT_IS, None)
    if len(values) < _LEAST_FOR_AREAS:
        return DecisionPanel(title, label, chances, names=[Numbers().typed(told.value(value)) for value in values])
    # The ratio of two arms has no place on a log axis if it is 0.
    return DecisionPanel(
        title, label, chances, values, null=null, told=told if told.ratio or values[0] > 0 else AS_IT_IS
    )


def _panels(grid: TruthGrid) -> Iterator[DecisionPanel]:
    """The first two designs side by side, at each of a few slices; with one slice, as many designs as fit."""
    titles = _deciding(grid)
    if MAIN not in titles:
        return
    along, settings = lines_of(grid, 3, 2)
    if not settings:
        yield from (_panel(grid, title, None, {}) for title in titles[:_MOST_DESIGNS])
    for fixed in settings:
        yield from (_panel(grid, title, along, fixed) for title in titles[: 2 if settings[1:] else _MOST_DESIGNS])


def decisions(grids: list[TruthGrid], numbers: Numbers) -> Variables:
    """Designs whose truths differ from the main one's need a table of their own."""
    panels = list(_panels(grids[0]))
    every_point = len(grids[0].points) * len(_deciding(grids[0]))
    return {
        "decision_tables": [_table(grid, numbers) for grid in grids if _deciding(grid)],
        "decision_figure": partial(decision_figure, panels),
        "decision_figure_thinned": sum(len(panel.chances) for panel in panels) < every_point,
    }
