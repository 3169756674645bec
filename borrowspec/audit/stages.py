"""Which numbers a decision rests on, and the order in which the rest are recomputed."""

from enum import IntEnum

import numpy as np

from borrowspec.audit.paths import Path, matches
from borrowspec.results.serialise import Json

SPREAD = 9
"""At how many of a design's truths the probability of success is decisive."""
_SUMMARY = "mean|sd|variance|median|lower|upper"
_DECISIVE_IN_RESULT = (
    f"posterior.{_SUMMARY}",
    f"arms.*.posterior.{_SUMMARY}",
    f"derived.*.{_SUMMARY}",
    "components.*.prior_weight|posterior_weight",
    "arms.*.components.*.prior_weight|posterior_weight",
    "criteria|futility.*.probability|met",
    "probabilities.*",
    "success|decision|predictive_success",
)


class Stage(IntEnum):
    """Each after the first has a share of work to itself, so that a costly one does not crowd out the others."""

    DECISIVE = 0
    PRIORS = 1
    TIPPING = 2
    BOUNDARY = 3
    RESULTS = 4
    SENSITIVITY = 5
    DESIGN = 6
    DESIGN_ERRORS = 7
    INFLUENCE = 8
    HYPERPARAMETERS = 9
    SIZES = 10
    COSTLY = 11


def decisive_points(output: Json) -> set[int]:
    """Evenly spread over the design's possible truths, and those of the least and the greatest reported success."""
    points = (output.get("design") or {}).get("points", [])
    possible = [i for i, point in enumerate(points) if point.get("success") is not None]
    if not possible:
        return set(range(min(len(points), SPREAD)))
    even = np.linspace(0, len(possible) - 1, SPREAD).round().astype(int)
    by_success = sorted(possible, key=lambda i: points[i]["success"])
    return {possible[i] for i in even} | {by_success[0], by_success[-1]}


def _of_analysis(path: Path) -> Stage:
    """For a path inside the main model, or inside an alternative."""
    if path[0] != "results":
        if matches(path, "prior.meta_analyses.*.studies.*.shrunken", "arms.*.prior.meta_analyses.*.studies.*.shrunken"):
            return Stage.COSTLY
        return Stage.SIZES if matches(path, "prior.ess", "arms.*.prior.ess") else Stage.PRIORS
    if matches(path[2:], *_DECISIVE_IN_RESULT):
        return Stage.DECISIVE
    if matches(path[2:], "posterior.ess", "arms.*.posterior.ess"):
        return Stage.SIZES
    if matches(path[2:], "hyperparameters", "arms.*.hyperparameters"):
        return Stage.HYPERPARAMETERS
    return Stage.TIPPING if path[2] == "tipping" else Stage.RESULTS


def _of_design(path: Path, points: set[int]) -> Stage:
    if matches(path, "points.*.success|go|stop|consider") and path[1] in points:
        return Stage.DECISIVE
    if path[0] == "boundary":
        return Stage.BOUNDARY
    inner = path[{"alternatives": 2, "comparator": 1}.get(str(path[0]), 0) :]
    if matches(inner, "assurance|design_priors", "points.*.coverage|width"):
        return Stage.COSTLY
    return Stage.DESIGN_ERRORS if matches(inner, "points.*.bias|mse") else Stage.DESIGN


def stage_of(path: Path, points: set[int]) -> Stage:
    """`points` are the design's decisive ones."""
    match path[0]:
        case "design":
            return _of_design(path[1:], points)
        case "alternatives":
            return _of_analysis(path[2:])
        case "sensitivity":
            return Stage.SENSITIVITY
        case "sensitivity_map":
            return Stage.COSTLY
        case "influence":
            return Stage.INFLUENCE
    return _of_analysis(path)
