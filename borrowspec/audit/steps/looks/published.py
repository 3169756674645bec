"""The design's own trial, read from its output: the boundaries of each analysis, and what it reports at a truth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.steps.looks.course import (
    Course,
    OfOutcome,
    Outcome,
    Stage,
    TooManyNodes,
    at_settings,
    nodes_of,
    nowhere,
)
from borrowspec.design.truths import truths_at
from borrowspec.graph.derivation import look_terms as names
from borrowspec.inference.trial import Trial
from borrowspec.results.design import OutcomeRange
from borrowspec.results.serialise import Json

_TOLERANCE = 1e-5
_MOST_STEPS, _FEW_STEPS = 1e7, 1e6
"""Of the pairs of a group's outcomes at one analysis and at the next. With more than a few, one truth is enough."""
_METRICS = {
    "success": names.ANY_SUCCESS,
    "success_ignoring_futility": names.ANY_SUCCESS_WITHOUT_FUTILITY,
    "expected_size": names.EXPECTED_SIZE,
}


def _in_intervals(intervals: Sequence[OutcomeRange], values: Array) -> Array:
    """Both ends count, and None is no bound."""
    inside = np.zeros(np.shape(values), bool)
    for lower, upper in intervals:
        inside |= (values >= (-np.inf if lower is None else lower)) & (values <= (np.inf if upper is None else upper))
    return inside


def region_of(boundary: Json | None) -> OfOutcome:
    """For outcomes in which each group's values lie along an axis of their own."""
    if boundary is None:
        return nowhere
    if boundary.get("by_control") is None:
        return lambda outcome: _in_intervals(boundary["intervals"], outcome[0])
    rows = {row["control"]: row["intervals"] for row in boundary["by_control"]}

    def holds(outcome: Outcome) -> Array:
        treatment, control = outcome
        columns = [_in_intervals(rows.get(count, ()), treatment.ravel()) for count in control.ravel()]
        return np.stack(columns, axis=-1)

    return holds


def _ends_of(boundaries: Sequence[Json | None]) -> list[float]:
    ends = []
    for boundary in filter(None, boundaries):
        ends += [end for interval in boundary.get("intervals") or () for end in interval if end is not None]
    return ends


def _sizes(trial: Trial, analysis: Json, planned: Json) -> list[float]:
    """Each group's size in the likelihood's terms. The output gives patients, exposure or information."""
    sampling = trial.arms[0].sampling
    if not sampling.group_likelihood.is_normal:
        return list((analysis.get("sizes") or {"": analysis["size"]}).values())
    return [float(trial.arms[0].planned[sampling.groups[0].size] * np.sqrt(planned["size"] / analysis["size"]))]


def _stages(trial: Trial, design: Json) -> list[Stage]:
    *looks, planned = design["looks"]
    resized = design.get("resized", [])
    stages = []
    for index, analysis in enumerate([*looks, *(resized or [planned])]):
        boundaries = [analysis["success"], analysis["futility"]]
        if index == len(looks) - 1:
            boundaries += [final["after"] for final in resized]
        stage = Stage(
            sizes=_sizes(trial, analysis, planned),
            total_size=analysis["size"],
            before=min(index, len(looks)) - 1 if index else None,
            is_final=index >= len(looks),
            success=region_of(analysis["success"]),
            futility=region_of(analysis["futility"]),
            cuts=[_ends_of(boundaries)],
        )
        stages.append(replace(stage, has_size_after=region_of(analysis["after"])) if "after" in analysis else stage)
    return stages


def _reported(point: Json, is_resized: bool) -> dict[sp.Basic, dict[int | None, float]]:
    """The output adds up the endings of resized final analyses, so only the totals check those."""
    expected: dict[sp.Basic, dict[int | None, float]] = {
        name: {None: point[key]} for key, name in _METRICS.items() if point.get(key) is not None
    }
    endings = point["looks"][:-1] if is_resized else point["looks"]
    for key, name in (("success", names.SUCCEEDS), ("futility", names.IS_FUTILE)):
        expected[name] = {index: ending[key] for index, ending in enumerate(endings)}
    return expected


def _truths(trial: Trial, point: Json) -> list[float]:
    truth = point["truth"]
    control = np.array([truth["control"]]) if "control" in truth else None
    value = np.array([truth[trial.analysis.parameter.name]])
    return [float(group[0]) for group in truths_at(trial, value, control).groups]


def _steps_in(course: Course) -> int:
    steps = 0
    for stage, nodes in zip(course.stages[1:], course.nodes[1:], strict=True):
        assert stage.before is not None
        earlier = course.nodes[stage.before]
        steps += sum(len(first.values) * len(second.values) for first, second in zip(earlier, nodes, strict=True))
    return steps


def published_courses(trial: Trial, design: Json | None) -> Iterator[Course]:
    """At the last and the first of the design's possible truths, as far as the work allows.

    There is none for two estimates, whose boundary the output gives only at some values of the control.
    Nor is there for two arms whose settings differ.
    """
    settings = trial.arms[0].settings
    likelihood = at_settings(trial.arms[0].sampling.group_likelihood, settings)
    if design is None or (likelihood.is_normal and len(trial.arms) > 1) or trial.arms[-1].settings != settings:
        return
    points = [point for point in design["points"] if point.get("looks") and point["looks"][0]["success"] is not None]
    if len(points) > 1:
        points = [points[-1], points[0]]
    for point in points:
        stages, truths = _stages(trial, design), _truths(trial, point)
        try:
            nodes = nodes_of(likelihood, stages, truths)
        except TooManyNodes:
            continue
        course = Course(stages, truths, nodes, _reported(point, "resized" in design), _TOLERANCE, settings=settings)
        steps = _steps_in(course)
        if steps <= _MOST_STEPS:
            yield course
        if steps > _FEW_STEPS:
            return
