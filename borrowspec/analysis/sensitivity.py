"""The results as a constant varies, and the values at which the verdict flips."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from borrowspec.analysis.results import criteria_results, scenario_result
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.inference.trial import Trial
from borrowspec.progress import steps
from borrowspec.results.diagnostics import Notes
from borrowspec.results.serialise import Json, number
from borrowspec.search.tipping import tipping_points
from borrowspec.spec.plan import Scenario, Varied


def sensitivity(trial: Trial, name: str, varied: Varied) -> list[Json]:
    points = []
    for value in steps(f"Sensitivity to {name}", [trial.value(value) for value in varied.values]):
        own, results = trial.with_constants({name: value}), {}
        for label, scenario in trial.analysis.scenarios.items():
            notes = Notes()
            results[label] = scenario_result(own, scenario, own.outcome_of(scenario), notes, full=False)
            results[label]["diagnostics"] = notes.items
        points.append({"value": value, "results": results})
    return points


def tipping(trial: Trial, scenario: Scenario, name: str, varied: Varied, notes: Notes) -> list[float] | None:
    """The values in the range at which the verdict flips; None, with a note, if they cannot all be found."""
    values = [trial.value(value) for value in varied.values]
    low, high = min(values), max(values)
    if not trial.success or scenario.interim or low == high:
        return []
    try:
        return tipping_points(trial, scenario, name, low, high)
    except (AccuracyError, SpecError) as error:
        reason = error.problems[0].message if isinstance(error, SpecError) else str(error)
        notes.add("no_tipping_points", constant=name, reason=reason)
        return None


def sensitivity_map(trial: Trial, axes: Mapping[str, Varied]) -> Json:
    """Rows are the first constant's values. `probability` is that of the first criterion."""
    values = [[trial.value(value) for value in varied.values] for varied in axes.values()]
    cells: dict[str, list[tuple[float | None, bool | None, float | None]]] = {
        label: [] for label in trial.analysis.scenarios
    }
    for point in steps("Sensitivity map", list(product(*values))):
        own = trial.with_constants(dict(zip(axes, point, strict=True)))
        for label, scenario in trial.analysis.scenarios.items():
            density = own.outcome_of(scenario).density
            criteria = criteria_results(own.success, density)
            success = all(criterion["met"] for criterion in criteria) if criteria and not scenario.interim else None
            cells[label].append((criteria[0]["probability"] if criteria else None, success, number(density.moments[0])))
    tables = {label: np.array(own, object).reshape(*map(len, values), 3) for label, own in cells.items()}
    results = {
        label: {key: table[..., i].tolist() for i, key in enumerate(("probability", "success", "mean"))}
        for label, table in tables.items()
    }
    return {"constants": list(axes), "values": values, "results": results}
