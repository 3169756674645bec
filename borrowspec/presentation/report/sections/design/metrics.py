"""The operating characteristics at each truth, as tables and panels.

An argument `metrics` holds the name of each metric to show, with its title.
"""

from collections.abc import Iterator
from itertools import permutations, product

from borrowspec.metrics import DECISIONS, SUCCESS
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers, given, percent
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.lines import LinePanel
from borrowspec.presentation.report.markup import emphasis, listing, markup
from borrowspec.presentation.report.prose import symbol_of
from borrowspec.presentation.report.sections.design.designs import MAIN
from borrowspec.presentation.report.sections.design.grid import TruthGrid
from borrowspec.presentation.tables.design import metric_cell
from borrowspec.presentation.tables.table import Cells, Table

_MOST_COLUMNS = 7
_FROM_ZERO = {metric.name for metric in (SUCCESS, *DECISIONS)}
"""The metrics whose axis starts at 0."""


def _truth_cells(grid: TruthGrid, index: int, with_meaning: bool) -> Cells:
    truth = grid.points[index].truth
    cells: Cells = [(markup("True {}", symbol_of(grid.name)), given(truth[grid.name]))]
    cells += [(markup("True {}", key), given(value)) for key, value in truth.items() if key != grid.name]
    if with_meaning:
        cells.append(("Meaning", grid.meanings[truth[grid.name]]))
    return cells


def _column_title(metric: str, design: str, several_metrics: bool, several_designs: bool) -> str:
    if not several_designs:
        return metric
    return f"{metric}, {words.lowered(design)}" if several_metrics else design


def _whose(grid: TruthGrid, metrics: dict[str, str]) -> str:
    """Words to end a caption with, for designs that stand apart from the main one."""
    if MAIN in grid.designs:
        return ""
    whose = markup(" under {}", listing(map(emphasis, grid.designs)))
    if {"coverage", "width"} & metrics.keys():
        return markup("{}, with {} intervals", whose, percent(grid.trial.level))
    return whose


def metric_tables(grid: TruthGrid, metrics: dict[str, str], numbers: Numbers) -> Iterator[Variables]:
    """A column for each metric and design, in as few tables as fit the page."""
    computed = [metric for metric in metrics if grid.points and metric in grid.points[0].metrics]
    if not computed:
        return
    with_meaning = SUCCESS.name in computed and grid.null is not None
    room = _MOST_COLUMNS - len(_truth_cells(grid, 0, with_meaning))
    # The columns of one metric stay in one table, if they can.
    width = room - room % len(grid.designs) or room
    every_column = list(product(computed, grid.designs))
    for start in range(0, len(every_column), width):
        columns = every_column[start : start + width]
        first, *others = dict.fromkeys(metrics[metric] for metric, _ in columns)
        rows = []
        for index in grid.shown:
            cells = _truth_cells(grid, index, with_meaning)
            for metric, design in columns:
                title = _column_title(metrics[metric], design, bool(others), len(grid.designs) > 1)
                cells.append((title, metric_cell(metric, grid.designs[design].result.points[index], numbers)))
            rows.append(cells)
        titles = [first, *map(words.lowered, others)]
        yield {"titles": titles, "whose": _whose(grid, metrics), **vars(Table.of(rows))}


def _truth_label(grid: TruthGrid, key: str) -> str:
    analysis = grid.trial.analysis
    if key == grid.name:
        return f"True {words.lowered(words.parameter_label(analysis, brief=True))}"
    control = words.arm_label(analysis.arms[-1].sampling.group_likelihood, analysis.parameter)
    return f"True control {words.lowered(control)}"


def _panel(grid: TruthGrid, metric: str, y_label: str, along: str, fixed: dict[str, float]) -> LinePanel:
    """One metric against the truths of the key `along`. `fixed` holds the other key's value, if there is one."""
    rows = [index for index, point in enumerate(grid.points) if fixed.items() <= point.truth.items()]
    lines = {}
    for name, design in grid.designs.items():
        lines[name] = [design.result.points[index].metrics.get(metric) for index in rows]
    title = ""
    for key, value in fixed.items():
        title = f"{words.glyph(key) if key == grid.name else 'Control'} = {given(value)}"
    if metric == SUCCESS.name and grid.name in fixed:
        y_label = grid.meanings[fixed[grid.name]]
    return LinePanel(
        title,
        _truth_label(grid, along),
        y_label,
        [grid.points[index].truth[along] for index in rows],
        lines,
        levels={"bias": [0.0], "coverage": [grid.trial.level]}.get(metric, []),
        marks=[(grid.null, "null")] if along == grid.name and grid.null is not None else [],
        probability=metric in _FROM_ZERO,
    )


def metric_panels(grid: TruthGrid, metrics: dict[str, str], slices: int, least: int) -> list[LinePanel]:
    """Against the key with the longest curve, if that has `least` points, at about `slices` values of the other."""
    longest = {key: len(values) for key, values in grid.axes.items()}
    if len(longest) > 1:
        longest = {key: max(grid.counts(other).values()) for key, other in permutations(longest)}
    keys = sorted(longest, key=lambda key: (-longest[key], key != grid.name))
    if not keys or longest[keys[0]] < least:
        return []
    settings: list[dict[str, float]] = [{}]
    if len(keys) > 1:
        settings = [{keys[1]: value} for value in grid.some_values(keys[1], slices, least)]
    return [_panel(grid, metric, metrics[metric], keys[0], fixed) for metric, fixed in product(metrics, settings)]
