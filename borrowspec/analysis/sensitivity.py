"""The results as a constant varies, and the values at which the verdict flips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from borrowspec.analysis.conflict import KnownTails
from borrowspec.analysis.looks import forecast_for
from borrowspec.analysis.scenarios import scenario_result
from borrowspec.analysis.verdicts import Verdict, verdict_on
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.inference.looks import look_of
from borrowspec.inference.trial import Trial
from borrowspec.progress import steps
from borrowspec.results.analysis import MapTables, SensitivityMap, SensitivityPoint
from borrowspec.results.diagnostics import Notes
from borrowspec.results.serialise import number
from borrowspec.results.summaries import CriterionResult, Judgement, MeanResult
from borrowspec.spec.plan import Varied
from borrowspec.spec.planned_arms import Scenario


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


def tipping(
    trial: Trial, scenario: Scenario, constant: str, varied: Varied, notes: Notes, why_not: str = ""
) -> tuple[float, ...] | None:
    """The values in the range at which the verdict flips; None, with a diagnostic, if some could be missed.

    `why_not` is a reason for that which the caller knows.
    """
    values = _values(trial, varied)
    look = look_of(trial, scenario)
    if not (look.success or look.futility) or scenario.interim or scenario.stopped or min(values) == max(values):
        return ()
    if look.has_forecast:
        why_not = "the search has no bound on how predictive success changes between the values that it tries"
    if why_not:
        notes.add("no_tipping_points", constant=constant, reason=why_not)
        return None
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
    """One scenario at one pair of values. `first` is the result of its first criterion, if it has any."""

    first: Judgement
    verdict: Verdict
    mean: float | None


def _map_cell(trial: Trial, scenario: Scenario) -> _MapCell:
    posteriors = trial.posteriors_of(scenario)
    look = look_of(trial, scenario)
    forecast = forecast_for(trial, scenario, look, posteriors.arms, Notes()) if look.has_forecast else None
    verdict = verdict_on(scenario, look, posteriors.density, forecast)
    first = next(iter(verdict.criteria + verdict.futility), CriterionResult())
    return _MapCell(first, verdict, number(posteriors.density.moments[0]))


def _map_tables(scenario: Scenario, cells: Sequence[_MapCell], columns: int) -> MapTables:
    """From the cells, listed row by row."""

    def table(entries: Sequence[Any]) -> tuple[tuple[Any, ...], ...]:
        return tuple(tuple(entries[start : start + columns]) for start in range(0, len(entries), columns))

    is_about_mean = isinstance(cells[0].first, MeanResult)
    values = table([cell.first.value for cell in cells])
    return MapTables(
        probability=table([None] * len(cells)) if is_about_mean else values,
        criterion_mean=values if is_about_mean else None,
        success=table([cell.verdict.success for cell in cells]),
        decision=None if scenario.look is None else table([cell.verdict.decision for cell in cells]),
        mean=table([cell.mean for cell in cells]),
    )


def sensitivity_map(trial: Trial, axes: Mapping[str, Varied]) -> SensitivityMap:
    """The verdict on every scenario at each pair of values of two constants. The first constant's are the rows."""
    rows, columns = (_values(trial, varied) for varied in axes.values())
    scenarios = trial.analysis.scenarios
    cells: dict[str, list[_MapCell]] = {name: [] for name in scenarios}
    for point in steps("Sensitivity map", list(product(rows, columns))):
        changed = trial.with_constants(dict(zip(axes, point, strict=True)))
        for name, scenario in scenarios.items():
            cells[name].append(_map_cell(changed, scenario))
    return SensitivityMap(
        constants=tuple(axes),
        values=(rows, columns),
        results={name: _map_tables(scenarios[name], listed, len(columns)) for name, listed in cells.items()},
    )
