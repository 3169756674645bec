"""What `design` prints, and its CSV."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from borrowspec.expressions.environment import quiet
from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.trial import Trial
from borrowspec.metrics import METRICS
from borrowspec.presentation import words
from borrowspec.presentation.diagnostics import message
from borrowspec.presentation.numbers import Numbers, given
from borrowspec.presentation.tables.design import control_cell, design_prior_cells, metric_cell, outcomes_words
from borrowspec.presentation.tables.spreadsheet import as_csv
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.terminal import console
from borrowspec.results.design import Boundary, Characteristics, DesignPoint, DesignResult, Solution
from borrowspec.search.hypotheses import tested_null

_NUMBERS = Numbers()
_MOST_BOUNDARY_ROWS = 41


@dataclass(frozen=True)
class _NamedAnalysis:
    name: str
    trial: Trial
    result: Characteristics


def _analyses(design: DesignResult, main: Trial, alternatives: Mapping[str, Trial]) -> list[_NamedAnalysis]:
    """The main model, each alternative, and the comparator unless it is one of those."""
    analyses = [_NamedAnalysis("main model", main, design.main)]
    for name, result in design.alternatives.items():
        analyses.append(_NamedAnalysis(f"alternative {name}", alternatives[name], result))
    if design.comparator and NO_BORROWING not in alternatives:
        name = f"without borrowing ({design.comparator.description})"
        analyses.append(_NamedAnalysis(name, main, design.comparator.characteristics))
    return analyses


def _show_boundary(boundary: Boundary, trial: Trial) -> None:
    noun = words.outcome_noun(trial.analysis.arms[0].sampling.group_likelihood)
    if boundary.by_control is None:
        succeeding = outcomes_words(boundary.intervals or (), boundary, trial, _NUMBERS)
        console.remark(f"Outcomes that succeed ({noun}): {succeeding}.")
        return
    step = math.ceil(len(boundary.by_control) / _MOST_BOUNDARY_ROWS)
    rows = [
        [control_cell(row.control, boundary, _NUMBERS), outcomes_words(row.intervals, boundary, trial, _NUMBERS)]
        for row in boundary.by_control[::step]
    ]
    console.show(Table([f"Control {noun}", f"Treatment {noun} for success"], rows))
    if step > 1:
        console.remark(f"One control outcome in {step} is shown; --json has them all.")


def _point_cells(point: DesignPoint) -> Cells:
    cells: Cells = [(f"True {name}", given(value)) for name, value in point.truth.items()]
    return cells + [(METRICS[name].title, metric_cell(name, point, _NUMBERS)) for name in point.metrics]


def _design_prior_table(analysis: _NamedAnalysis) -> Table:
    """Without a null value at which success is an error, the rates of errors are left out."""
    with_errors = tested_null(analysis.trial) is not None
    return Table.of(
        [
            ("Design prior", name),
            *design_prior_cells(result, analysis.trial, with_errors, _NUMBERS),
            ("Mass cut off", _NUMBERS.prob(result.cut_mass, exact=True)),
        ]
        for name, result in analysis.result.design_priors.items()
    )


def _show_analysis(analysis: _NamedAnalysis, first: bool) -> None:
    console.heading(words.capital(analysis.name), first)
    if analysis.result.boundary:
        _show_boundary(analysis.result.boundary, analysis.trial)
    for table in (Table.of(map(_point_cells, analysis.result.points)), _design_prior_table(analysis)):
        if table.rows:
            console.blank_line()
            console.show(table)


def _other_values_words(solution: Solution) -> str:
    """A sentence on which other values in the range meet the target."""
    if solution.target != "power":
        return f"So do {'larger' if solution.larger_also_meet else 'smaller'} values in the range."
    smallest = "smallest whole value" if isinstance(solution.value, int) else "smallest value, in round steps,"
    if solution.larger_also_meet:
        return f"It is the {smallest} that does, and every larger one in the range does too."
    later = "nor does the largest in the range"
    if solution.stable_from is not None:
        later = f"all from {given(solution.stable_from)} on do"
    return f"It is the {smallest} that does, but some larger ones do not; {later}."


def _solution_words(solution: Solution, aim: str) -> str:
    achieved = _NUMBERS.prob(solution.achieved, against=solution.level)
    goal = f"a {aim} of {'at least' if solution.target == 'power' else 'at most'} {given(solution.level)}"
    if solution.value is None:
        return f"no value of {solution.constant} in the range gives {goal}; the best found is {achieved}."
    return f"{solution.constant} = {given(solution.value)} gives {goal} ({achieved}). {_other_values_words(solution)}"


@quiet
def show_design(design: DesignResult, main: Trial, alternatives: Mapping[str, Trial]) -> None:
    for index, analysis in enumerate(_analyses(design, main, alternatives)):
        _show_analysis(analysis, first=index == 0)
    assert main.analysis.design is not None
    solutions = [
        f"{name}: {_solution_words(design.solve[name], words.target_words(solve, main))}"
        for name, solve in main.analysis.design.solve.items()
    ]
    console.section("Solved", solutions)
    console.diagnostics(map(message, design.diagnostics))


def points_csv(design: DesignResult, main: Trial, alternatives: Mapping[str, Trial]) -> bytes:
    """Every point of every analysis, under the names that the JSON has."""
    rows = []
    for analysis in _analyses(design, main, alternatives):
        for point in analysis.result.points:
            values = (*point.truth.items(), *point.metrics.items())
            rows.append([("analysis", analysis.name), *((name, given(value)) for name, value in values)])
    return as_csv(Table.of(rows) if rows else Table(["analysis"], []))
