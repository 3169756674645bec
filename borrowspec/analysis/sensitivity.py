"""The results as a constant varies, and the values at which the verdict flips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from borrowspec.analysis.conflict import KnownTails
from borrowspec.analysis.questions import criteria_results, success_of
from borrowspec.analysis.scenarios import scenario_result
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.inference.trial import Trial
from borrowspec.progress import steps
from borrowspec.results.analysis import MapTables, SensitivityMap, SensitivityPoint
from borrowspec.results.diagnostics import Notes
from borrowspec.results.serialise import number
from borrowspec.spec.plan import Scenario, Varied


def _values(trial: Trial, varied: Varied) -> tuple[float, ...]:
    return tuple(trial.value(value) for value in varied.values)


def sensitivity(trial: Trial, constant: str, varied: Varied) -> tuple[SensitivityPoint, ...]:
    """The result of every scenario at each of the constant's values."""
    points = []
    known_tails: KnownTails = {}
    for value in steps(f"Sensitivity to {constant}", _values(trial, varied)):
        changed = trial.with_constants({constant: value})
        results = {
            name: scenario_result(
                changed, scenario, changed.posteriors_of(scenario), Notes(), full=False, known_tails=known_tails
            )
            for name, scenario in trial.analysis.scenarios.items()
        }
        points.append(SensitivityPoint(value, results))
    return tuple(points)


def tipping(trial: Trial, scenario: Scenario, constant: str, varied: Varied, notes: Notes) -> tuple[float, ...] | None:
    """The values in the range at which the verdict flips; None, with a diagnostic, if some could be missed."""
    values = _values(trial, varied)
    if not trial.success or scenario.interim or min(values) == max(values):
        return ()
    # Only a spec with a sensitivity analysis pays for loading the scans.
    from borrowspec.search.tipping import tipping_points

    try:
        return tuple(tipping_points(trial, scenario, constant, min(values), max(values)))
    except SpecError as error:
        notes.add("no_tipping_points", constant=constant, reason=error.problems[0].message)
    except AccuracyError as error:
        notes.add("no_tipping_points", constant=constant, reason=str(error))
    return None


@dataclass(frozen=True)
class _MapCell:
    """One scenario at one pair of values."""

    probability: float | None
    success: bool | None
    mean: float | None


def _map_cell(trial: Trial, scenario: Scenario) -> _MapCell:
    density = trial.posteriors_of(scenario).density
    criteria = criteria_results(trial.success, density)
    probability = criteria[0].probability if criteria else None
    return _MapCell(probability, success_of(criteria, scenario), number(density.moments[0]))


def _map_tables(cells: Sequence[_MapCell], columns: int) -> MapTables:
    """From the cells, listed row by row."""
    rows = [cells[start : start + columns] for start in range(0, len(cells), columns)]
    return MapTables(
        probability=tuple(tuple(cell.probability for cell in row) for row in rows),
        success=tuple(tuple(cell.success for cell in row) for row in rows),
        mean=tuple(tuple(cell.mean for cell in row) for row in rows),
    )


def sensitivity_map(trial: Trial, axes: Mapping[str, Varied]) -> SensitivityMap:
    """The verdict on every scenario at each pair of values of two constants. The first constant's are the rows."""
    rows, columns = (_values(trial, varied) for varied in axes.values())
    cells: dict[str, list[_MapCell]] = {name: [] for name in trial.analysis.scenarios}
    for point in steps("Sensitivity map", list(product(rows, columns))):
        changed = trial.with_constants(dict(zip(axes, point, strict=True)))
        for name, scenario in trial.analysis.scenarios.items():
            cells[name].append(_map_cell(changed, scenario))
    return SensitivityMap(
        constants=tuple(axes),
        values=(rows, columns),
        results={name: _map_tables(listed, len(columns)) for name, listed in cells.items()},
    )
