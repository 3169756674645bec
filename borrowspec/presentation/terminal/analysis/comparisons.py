"""The tables that set the main model beside its alternatives, and beside other values of its constants."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from borrowspec.errors import listing
from borrowspec.inference.trial import Trial
from borrowspec.presentation.courses import REASONS_TO_STOP
from borrowspec.presentation.numbers import MISSING, Number
from borrowspec.presentation.tables.sensitivity import at_ends, grid_value, map_cell
from borrowspec.presentation.tables.summaries import shared_interval_title, verdict_of
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.analysis.looks import final_size_cells
from borrowspec.presentation.terminal.analysis.view import NUMBERS, ModelView, measure_title
from borrowspec.presentation.words.telling import Telling
from borrowspec.results.analysis import MapTables, SensitivityMap, SensitivityPoint
from borrowspec.results.scenarios import ScenarioResult


def _answer_cells(model: ModelView, scenario: ScenarioResult, interval_title: str, told: Telling) -> Cells:
    """At a look, futility is as much a part of the answer as success."""
    *centre, (_, interval) = model.summary(scenario.posterior)
    if told.ratio:
        (_, median), (_, interval) = model.summary(scenario.posterior, told)[:2]
        centre = [(f"Median {told.symbol}", median)]
    cells = [*centre, (interval_title, interval), *model.success_cells(scenario.criteria, scenario)]
    if scenario.look:
        cells += model.futility_cells(scenario.futility, scenario)
    if model.trial.success:
        cells.append(("Decision" if scenario.look else "Verdict", verdict_of(scenario)))
    return cells + final_size_cells(scenario, model.trial)


def show_alternatives(main: ModelView, alternatives: Mapping[str, ModelView]) -> None:
    if not alternatives:
        return
    interval_title = shared_interval_title(main.trial, (model.trial for model in alternatives.values()))
    for part in main.by_look():
        rows = []
        for scenario in part.scenarios:
            for name, model in [("(main model)", main), *alternatives.items()]:
                answer = _answer_cells(
                    replace(model, look=part.look), model.scenarios[scenario], interval_title, main.told
                )
                rows.append([("Scenario", scenario), ("Model", name), *answer])
        console.show(Table.of(rows), part.titled("Alternatives"))


def _what_flips(model: ModelView) -> str:
    if model.look is not None:
        return "the decision"
    return "success" if model.trial.futility else "the verdict"


def _tipping_words(model: ModelView, constant: str, values: Sequence[float]) -> Iterator[str]:
    for name, scenario in model.scenarios.items():
        points = scenario.tipping[constant]
        if points is None:
            yield f"{name}: no tipping points are given, as some could be missed."
        elif points:
            yield f"{name}: {_what_flips(model)} flips at {constant} = {listing(map(NUMBERS.num, points), 'and')}."
        elif scenario.success is not None or scenario.decision:
            yield f"{name}: no tipping point from {grid_value(min(values))} to {grid_value(max(values))}."


def show_sensitivity(main: ModelView, constant: str, points: Sequence[SensitivityPoint]) -> None:
    values = [point.value for point in points]
    interval_title = shared_interval_title(main.trial, at_ends(main.trial, constant, values))
    # The constant may be a threshold, from which a probability must be told apart.
    trials = [main.trial.with_constants({constant: value}) for value in values]
    for part in main.by_look():
        rows = []
        for name in part.scenarios:
            for point, trial in zip(points, trials, strict=True):
                answer = _answer_cells(replace(part, trial=trial), point.results[name], interval_title, main.told)
                rows.append([("Scenario", name), (constant, grid_value(point.value)), *answer])
        console.show(Table.of(rows), part.titled(f"Sensitivity to {constant}"))
        for sentence in _tipping_words(part, constant, values):
            console.remark(sentence)


def _map_subject(model: ModelView) -> str:
    if model.look is not None:
        return "the reason to stop, if any"
    if model.trial.success:
        return f"{measure_title(model.trial.analysis.success[0], model.trial.analysis)}, with * for success"
    return f"exp(posterior mean of {model.told.name})" if model.told.ratio else "the posterior mean"


def _map_entry(tables: MapTables, row: int, column: int, trial: Trial) -> str:
    if tables.decision:
        decision = tables.decision[row][column]
        return REASONS_TO_STOP[decision] if decision else MISSING
    cell = map_cell(tables, row, column, trial, NUMBERS)
    return Number(f"*{cell}", cell.value) if tables.success[row][column] else cell


def show_map(main: ModelView, sensitivity_map: SensitivityMap) -> None:
    first, second = sensitivity_map.constants
    down, across = sensitivity_map.values
    for part in main.by_look():
        for name in part.scenarios:
            tables = sensitivity_map.results[name]
            rows = []
            for i, value in enumerate(down):
                entries = [(grid_value(other), _map_entry(tables, i, j, main.trial)) for j, other in enumerate(across)]
                rows.append([(f"{first} \\ {second}", grid_value(value)), *entries])
            console.show(Table.of(rows), f"{part.titled(f'Sensitivity map of {name}')}: {_map_subject(part)}")
