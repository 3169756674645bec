"""Which numbers a decision rests on, and the order in which the rest are recomputed."""

from enum import IntEnum, auto
from itertools import product

import numpy as np

from borrowspec.audit.paths import Path, matches
from borrowspec.results.serialise import Json

SPREAD = 9
"""At how many evenly spread truths of a design the probability of success is decisive."""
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
_DECISIVE_METRICS = ("success", "go", "stop", "consider")


class Stage(IntEnum):
    """Each after the first has a share of work to itself, so that a costly one does not crowd out the others."""

    DECISIVE = auto()
    SOLUTIONS = auto()
    PRIORS = auto()
    TIPPING = auto()
    BOUNDARY = auto()
    RESULTS = auto()
    SENSITIVITY = auto()
    DESIGN = auto()
    DESIGN_ERRORS = auto()
    INFLUENCE = auto()
    HYPERPARAMETERS = auto()
    SIZES = auto()
    COSTLY = auto()


_OF_PART = {"sensitivity": Stage.SENSITIVITY, "sensitivity_map": Stage.COSTLY, "influence": Stage.INFLUENCE}


def _decisive_points(points: list[Json]) -> set[int]:
    """Positions spread evenly over the possible truths, and those of the least and the greatest reported success."""
    possible = [i for i, point in enumerate(points) if point.get("success") is not None]
    if not possible:
        return set(range(min(len(points), SPREAD)))
    even = np.linspace(0, len(possible) - 1, SPREAD).round().astype(int)
    by_success = sorted(possible, key=lambda i: points[i]["success"])
    return {possible[i] for i in even} | {by_success[0], by_success[-1]}


def decisive_in_design(output: Json) -> set[Path]:
    """The paths, inside the output's design, of the numbers that a decision rests on."""
    design = output.get("design")
    if not design:
        return set()
    paths: set[Path] = set(product(["points"], _decisive_points(design["points"]), _DECISIVE_METRICS))
    for name, solution in design["solve"].items():
        paths.add(("solve", name, "value"))
        if solution["value"] is not None:
            paths.add(("solve", name, "achieved"))
    return paths


def _of_priors(path: Path) -> Stage:
    if matches(path, "prior.meta_analyses.*.studies.*.shrunken", "arms.*.prior.meta_analyses.*.studies.*.shrunken"):
        return Stage.COSTLY
    if matches(path, "prior.ess", "arms.*.prior.ess"):
        return Stage.SIZES
    return Stage.PRIORS


def _of_result(path: Path) -> Stage:
    if matches(path, *_DECISIVE_IN_RESULT):
        return Stage.DECISIVE
    if matches(path, "posterior.ess", "arms.*.posterior.ess"):
        return Stage.SIZES
    if matches(path, "hyperparameters", "arms.*.hyperparameters"):
        return Stage.HYPERPARAMETERS
    if matches(path, "tipping"):
        return Stage.TIPPING
    return Stage.RESULTS


def _of_design(path: Path, decisive: set[Path]) -> Stage:
    if path in decisive:
        return Stage.DECISIVE
    if path[0] == "solve":
        return Stage.SOLUTIONS
    if path[0] == "boundary":
        return Stage.BOUNDARY
    if path[0] == "alternatives":
        path = path[2:]
    elif path[0] == "comparator":
        path = path[1:]
    if matches(path, "assurance|design_priors", "points.*.coverage|width"):
        return Stage.COSTLY
    if matches(path, "points.*.bias|mse"):
        return Stage.DESIGN_ERRORS
    return Stage.DESIGN


def stage_of(path: Path, decisive: set[Path]) -> Stage:
    """The stage in which the value at a path is recomputed. `decisive` is what `decisive_in_design` gives."""
    if path[0] == "design":
        return _of_design(path[1:], decisive)
    if path[0] in _OF_PART:
        return _OF_PART[str(path[0])]
    if path[0] == "alternatives":
        path = path[2:]
    if path[0] == "results":
        return _of_result(path[2:])
    return _of_priors(path)
