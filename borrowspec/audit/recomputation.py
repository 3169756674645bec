"""The second layer of the audit: each reported number against the same number by direct integration."""

import math
import time
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from borrowspec.audit.comparison import compared
from borrowspec.audit.direct.integration.effort import Effort, Meter, Unchecked
from borrowspec.audit.direct.model.regression import ADJUSTED_ACCURACY
from borrowspec.audit.paths import Path, children, dotted, matches
from borrowspec.audit.route import Route
from borrowspec.audit.stages import Stage, decisive_points, stage_of
from borrowspec.progress import steps
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Plan

TOLERANCE = 1e-6
"""In a number's own unit."""
ADJUSTED_OTHER = 20 * ADJUSTED_ACCURACY
"""With covariates, for results other than probabilities: about how far their error moves a normal's 2.5% point."""
STAGE_WORK, SEARCH_WORK = 1e8, 3e8
"""In evaluations of a density: for each stage of side results, and for each that searches or holds the priors."""
_SEARCHES = (Stage.PRIORS, Stage.TIPPING, Stage.BOUNDARY)
_IN_RESULT = ("results.*", "alternatives.*.results.*", "sensitivity.*.*.results.*")
_DESIGNS = ("design", "design.comparator", "design.alternatives.*")
_COUNTED = (
    "results.*.tipping.*",
    *(f"{design}.boundary.{rest}" for design in _DESIGNS for rest in ("intervals", "by_control.*.intervals")),
)
"""The lists from which an entry could be missing."""
_PROBABILITIES = (
    "probabilities",
    "criteria|futility",
    "components.*.posterior_weight",
    "hyperparameters.*.threshold",
    "borrowing.historical_weight|spike_weight|criteria_without_borrowing",
)


def _is_at(path: Path, patterns: tuple[str, ...]) -> bool:
    return any(len(path) == pattern.count(".") + 1 and matches(path, pattern) for pattern in patterns)


def _is_text(path: Path, value: Any) -> bool:
    """Whether it is wording, or null in place of wording. A decision is a word too, but a computed one."""
    if path[-1] == "decision" and _is_at(path[:-1], _IN_RESULT):
        return False
    return isinstance(value, str) or path == ("influence", "comparator") or path[-3::2] == ("studies", "excluded")


def claimed(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """All that an output asserts: its numbers, verdicts and nulls, and how many tipping points and stretches exist."""
    if isinstance(node, list) and _is_at(path, _COUNTED):
        yield (*path, "length"), len(node)
    if isinstance(node, dict | list):
        for key, child in children(node):
            yield from claimed(child, (*path, key))
    elif not _is_text(path, node):
        yield path, node


def _allowed(plan: Plan, path: Path) -> float:
    """The tolerance, which is wider for the results of a model with covariates."""
    analysis = plan.alternatives[str(path[1])] if path[0] == "alternatives" else plan.main
    if not analysis.arms[0].sampling.covariates:
        return TOLERANCE
    if matches(path, "sensitivity_map.results"):
        return ADJUSTED_ACCURACY if path[3] == "probability" else ADJUSTED_OTHER
    for pattern in _IN_RESULT:
        inner = path[pattern.count(".") + 1 :]
        if matches(path, pattern) and not matches(inner, "data", "components.*.prior_weight"):
            return ADJUSTED_ACCURACY if matches(inner, *_PROBABILITIES) else ADJUSTED_OTHER
    return TOLERANCE


def _work_for(stage: Stage, seconds: float | None) -> float:
    if stage == Stage.DECISIVE or seconds is not None:
        return math.inf
    return SEARCH_WORK if stage in _SEARCHES else STAGE_WORK


def recompute(plan: Plan, output: Json, seconds: float | None = None) -> tuple[list[Json], list[Json]]:
    """All that the output asserts is in exactly one of the two lists: recomputed, or not checked.

    With `seconds`, that much processor time is the one limit. Without it, only side results have a limit, of work.
    """
    meter = Meter(math.inf if seconds is None else time.process_time() + seconds)
    routes = [Route(plan, output, Effort(fine, meter)) for fine in (False, True)]
    values, points = dict(claimed(output)), decisive_points(output)
    stages = {path: stage_of(path, points) for path in values}
    in_order = sorted(values, key=stages.__getitem__)
    batches = [list(batch) for _, batch in groupby(in_order, lambda path: (stages[path], path[:3]))]
    found: dict[Path, Json] = {}
    stage = None
    for batch in steps("Recomputing", batches):
        if stages[batch[0]] != stage:
            stage = stages[batch[0]]
            meter.work_left = _work_for(stage, seconds)
        for path in batch:
            try:
                found[path] = compared(path, values[path], routes, _allowed(plan, path))
            except Unchecked as reason:
                found[path] = {"quantity": dotted(path), "reason": str(reason)}
            found[path]["decisive"] = stage == Stage.DECISIVE
    ordered = [found[path] for path in values]
    return [item for item in ordered if "verdict" in item], [item for item in ordered if "reason" in item]
