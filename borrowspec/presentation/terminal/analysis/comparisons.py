"""The tables that set the main model beside its alternatives, and beside other values of its constants."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from borrowspec.errors import listing
from borrowspec.presentation.numbers import Number
from borrowspec.presentation.tables.sensitivity import at_ends, grid_value, map_cell
from borrowspec.presentation.tables.summaries import shared_interval_title, verdict
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.analysis.view import NUMBERS, ModelView
from borrowspec.results.analysis import SensitivityMap, SensitivityPoint
from borrowspec.results.scenarios import ScenarioResult


def _answer_cells(model: ModelView, scenario: ScenarioResult, interval_title: str) -> Cells:
    *centre, (_, interval) = model.summary(scenario.posterior)
    cells = [*centre, (interval_title, interval), *model.success_cells(scenario.criteria)]
    if model.trial.success:
        cells.append(("Verdict", verdict(scenario.success, scenario.decision)))
    return cells


def show_alternatives(main: ModelView, alternatives: Mapping[str, ModelView]) -> None:
    if not alternatives:
        return
    interval_title = shared_interval_title(main.trial, (model.trial for model in alternatives.values()))
    rows = []
    for scenario in main.scenarios:
        for name, model in [("(main model)", main), *alternatives.items()]:
            answer = _answer_cells(model, model.scenarios[scenario], interval_title)
            rows.append([("Scenario", scenario), ("Model", name), *answer])
    console.show(Table.of(rows), "Alternatives")


def _tipping_words(main: ModelView, constant: str, values: Sequence[float]) -> Iterator[str]:
    changing = "success" if main.trial.futility else "the verdict"
    for name, scenario in main.scenarios.items():
        points = scenario.tipping[constant]
        if points is None:
            yield f"{name}: no tipping points are given, as some could be missed."
        elif points:
            yield f"{name}: {changing} flips at {constant} = {listing(map(NUMBERS.num, points), 'and')}."
        elif scenario.success is not None:
            yield f"{name}: no tipping point from {grid_value(min(values))} to {grid_value(max(values))}."


def show_sensitivity(main: ModelView, constant: str, points: Sequence[SensitivityPoint]) -> None:
    values = [point.value for point in points]
    interval_title = shared_interval_title(main.trial, at_ends(main.trial, constant, values))
    # The constant may be a threshold, from which a probability must be told apart.
    views = [replace(main, trial=main.trial.with_constants({constant: value})) for value in values]
    rows = []
    for name in main.scenarios:
        for point, view in zip(points, views, strict=True):
            answer = _answer_cells(view, point.results[name], interval_title)
            rows.append([("Scenario", name), (constant, grid_value(point.value)), *answer])
    console.show(Table.of(rows), f"Sensitivity to {constant}")
    for sentence in _tipping_words(main, constant, values):
        console.remark(sentence)


def show_map(main: ModelView, sensitivity_map: SensitivityMap) -> None:
    first, second = sensitivity_map.constants
    down, across = sensitivity_map.values
    shown = "the posterior mean"
    if main.trial.success:
        shown = f"P({main.trial.analysis.success[0].event.text}), with * for success"
    for name, tables in sensitivity_map.results.items():
        rows = []
        for i, value in enumerate(down):
            cells: Cells = [(f"{first} \\ {second}", grid_value(value))]
            for j, other in enumerate(across):
                cell = map_cell(tables, i, j, main.trial, NUMBERS)
                cells.append((grid_value(other), Number(f"*{cell}", cell.value) if tables.success[i][j] else cell))
            rows.append(cells)
        console.show(Table.of(rows), f"Sensitivity map of {name}: {shown}")
