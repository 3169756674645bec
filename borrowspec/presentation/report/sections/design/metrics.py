"""The operating characteristics at each truth, as tables and panels.

An argument `metrics` holds the name of each metric to show, with its title.
"""

from collections.abc import Iterator, Mapping
from itertools import product

from borrowspec.inference.trial import Trial
from borrowspec.metrics import IGNORING_FUTILITY, SUCCESS
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers, percent
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.lines import LinePanel
from borrowspec.presentation.report.markup import emphasis, listing, markup
from borrowspec.presentation.report.prose import symbol_of, typeset
from borrowspec.presentation.report.sections.design.designs import MAIN
from borrowspec.presentation.report.sections.design.grid import TruthGrid
from borrowspec.presentation.tables.design import metric_cell
from borrowspec.presentation.tables.looks import stops_for
from borrowspec.presentation.tables.rows import thinned
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words.telling import AS_IT_IS

_MOST_COLUMNS = 7


def truth_cells(grid: TruthGrid, index: int, numbers: Numbers, with_meaning: bool = False) -> Cells:
    """Those that open the row of one point."""
    names = {"control": "control", grid.name: typeset(grid.told.noun)}
    cells: Cells = [
        (markup("True {}", names.get(key) or symbol_of(key)), numbers.typed(value))
        for key, value in grid.told.truth(grid.truths[index]).items()
    ]
    if with_meaning:
        cells.append(("Meaning", grid.meaning_at(index)))
    return cells


def _column_title(metric: str, design: str, several_metrics: bool, several_designs: bool) -> str:
    if not several_designs:
        return metric
    return f"{metric}, {words.lowered(design)}" if several_metrics else design


def whose(grid: TruthGrid, has_intervals: bool = False) -> str:
    """Words to end a caption with, for designs that stand apart from the main one."""
    if MAIN in grid.designs:
        return ""
    under = markup(" under {}", listing(map(emphasis, grid.designs)))
    return markup("{}, with {} intervals", under, percent(grid.trial.level)) if has_intervals else under


def metric_tables(grid: TruthGrid, metrics: dict[str, str], numbers: Numbers) -> Iterator[Variables]:
    """A column for each metric and design, in as few tables as fit the page."""
    computed = [metric for metric in metrics if grid.points and metric in grid.points[0].metrics]
    if not computed:
        return
    with_meaning = SUCCESS.name in computed and grid.null is not None
    room = _MOST_COLUMNS - len(truth_cells(grid, 0, numbers, with_meaning))
    # The columns of one metric stay in one table, if they can.
    width = room - room % len(grid.designs) or room
    every_column = list(product(computed, grid.designs))
    for start in range(0, len(every_column), width):
        columns = every_column[start : start + width]
        first, *others = dict.fromkeys(metrics[metric] for metric, _ in columns)
        rows = []
        for index in grid.shown:
            cells = truth_cells(grid, index, numbers, with_meaning)
            for metric, design in columns:
                title = _column_title(metrics[metric], design, bool(others), len(grid.designs) > 1)
                name = grid.success_metric(index) if metric == SUCCESS.name else metric
                cells.append((title, metric_cell(name, grid.designs[design].result.points[index], numbers)))
            rows.append(cells)
        titles = [first, *map(words.lowered, others)]
        has_intervals = "coverage" in metrics or "width" in metrics
        yield {"titles": titles, "whose": whose(grid, has_intervals), **vars(Table.of(rows))}


def control_label(trial: Trial) -> str:
    """For an axis of the control's true value."""
    analysis = trial.analysis
    control = words.arm_label(analysis.arms[-1].sampling.group_likelihood, analysis.parameter)
    return f"True control {words.lowered(control)}"


def truth_label(grid: TruthGrid, key: str) -> str:
    if key == grid.name:
        return f"True {words.lowered(words.told_label(grid.trial.analysis, brief=True))}"
    return control_label(grid.trial) if key == "control" else f"True {words.glyph(key)}"


def truth_title(grid: TruthGrid, truth: Mapping[str, float]) -> str:
    """For a panel at which these keys are fixed, such as "δ = 0, control = 0.25"."""
    told = grid.told.truth(truth)
    parts = [f"{words.truth_name(key, grid.told)} = {Numbers().typed(value)}" for key, value in told.items()]
    title = ", ".join(parts)
    return words.capital(title) if title.startswith("control") else title


def _lines(grid: TruthGrid, metric: str, rows: list[int]) -> dict[str, list[float | None]]:
    """One for each design. Where looks stop for futility, success has another for the main design, without them."""

    def line(design: str, name: str) -> list[float | None]:
        return [grid.designs[design].result.points[index].metrics.get(name) for index in rows]

    lines = {design: line(design, metric) for design in grid.designs}
    if metric == SUCCESS.name and stops_for(grid.trial, "futility"):
        lines[f"{MAIN}, futility ignored"] = line(MAIN, IGNORING_FUTILITY.name)
    return lines


def _panel(grid: TruthGrid, metric: str, y_label: str, along: str, fixed: dict[str, float]) -> LinePanel:
    """One metric against the truths of the key `along`. `fixed` holds the value of each other key."""
    rows = [index for index, truth in enumerate(grid.truths) if fixed.items() <= truth.items()]
    if metric == SUCCESS.name and grid.name in fixed and not stops_for(grid.trial, "futility"):
        y_label = grid.meanings[fixed[grid.name]]
    return LinePanel(
        truth_title(grid, fixed),
        truth_label(grid, along),
        y_label,
        [grid.truths[index][along] for index in rows],
        _lines(grid, metric, rows),
        levels={"bias": [0.0], "coverage": [grid.trial.level]}.get(metric, []),
        marks=[(grid.null, "null")] if along == grid.name and grid.null is not None else [],
        probability=metric == SUCCESS.name,
        x_told=grid.told if along == grid.name else AS_IT_IS,
    )


def _slices(grid: TruthGrid, along: str) -> dict[tuple[float, ...], set[float]]:
    """For each set of values of the other keys, the values of the key `along` that go with it."""
    found: dict[tuple[float, ...], set[float]] = {}
    for truth in grid.truths:
        found.setdefault(tuple(value for key, value in truth.items() if key != along), set()).add(truth[along])
    return found


def lines_of(grid: TruthGrid, slices: int, least: int) -> tuple[str, list[dict[str, float]]]:
    """The key that gives the longest lines, and about `slices` values of the others that give `least` points."""
    # Hazards by interval have no place on an axis.
    numeric = [key for key, values in grid.axes.items() if not any(isinstance(value, tuple) for value in values)]
    along = min(numeric, key=lambda key: (-max(map(len, _slices(grid, key).values())), key != grid.name))
    others = [key for key in grid.truths[0] if key != along]
    long_enough = [fixed for fixed, values in _slices(grid, along).items() if len(values) >= least]
    settings = [dict(zip(others, fixed, strict=True)) for fixed in long_enough]
    nulls = [index for index, fixed in enumerate(settings) if grid.name in fixed and grid.is_at_null(fixed[grid.name])]
    return along, thinned(settings, slices, keep=nulls[:1])


def metric_panels(grid: TruthGrid, metrics: dict[str, str], slices: int, least: int) -> list[LinePanel]:
    """For each metric, one at each of the `lines_of` the grid."""
    if not grid.axes:
        return []
    along, shown = lines_of(grid, slices, least)
    return [_panel(grid, metric, metrics[metric], along, fixed) for metric, fixed in product(metrics, shown)]
