"""Which numbers a decision rests on, and the order in which the rest are recomputed."""

from enum import IntEnum, auto
from itertools import product

import numpy as np

from borrowspec.audit.paths import Path, matches, without_substudy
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
    "criteria|futility.*.probability|mean|met",
    "probabilities.*",
    "success|decision|predictive_success",
    "look.final",
    "arms.*.best",
)
_SHARED = tuple(f"{model}results.*.hyperparameters.*.{_SUMMARY}" for model in ("", "alternatives.*."))
"""Decisive with several arms or with groups."""
_DECISIVE_METRICS = (
    *("success", "success_ignoring_futility", "expected_size", "go", "stop", "consider"),
    *("all_succeed", "power", "familywise_error", "familywise_error_ignoring_futility"),
)
BOUNDARIES = ("boundary", "looks|resized.*.success|futility|after")


class Stage(IntEnum):
    """Each after the first has a share of work to itself, so that a costly one does not crowd out the others."""

    DECISIVE = auto()
    SOLUTIONS = auto()
    NEARBY = auto()
    PRIORS = auto()
    TIPPING = auto()
    WORST_CASE = auto()
    BOUNDARY = auto()
    RESULTS = auto()
    SENSITIVITY = auto()
    DESIGN = auto()
    OTHER_WORST_CASES = auto()
    OTHER_BOUNDARIES = auto()
    DESIGN_ERRORS = auto()
    INFLUENCE = auto()
    HYPERPARAMETERS = auto()
    COEFFICIENTS = auto()
    SIZES = auto()
    COSTLY = auto()
    LEFT_OUT = auto()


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
    points = _decisive_points(design["points"])
    paths: set[Path] = set(product(["points"], points, _DECISIVE_METRICS))
    analyses = range(len(design.get("looks", ())))
    paths.update(product(["points"], points, ["looks"], analyses, ["success", "futility"]))
    paths.add(("worst_case", "type_1_error"))
    for name, solution in design["solve"].items():
        paths.add(("solve", name, "value"))
        if solution["value"] is not None:
            paths.update(product(["solve"], [name], ["achieved", "given"]))
    return paths


def _of_priors(path: Path) -> Stage:
    if "meta_analyses" in path:
        inside = path[path.index("meta_analyses") + 2 :]
        if matches(inside, "studies.*.shrunken"):
            return Stage.COSTLY
        if matches(inside, "left_out"):
            return Stage.LEFT_OUT
        if matches(inside, "mean|coefficients|strata"):
            return Stage.COEFFICIENTS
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
    if matches(path, "solve.*.nearby"):
        return Stage.NEARBY
    if path[0] == "solve":
        return Stage.SOLUTIONS
    if matches(path, "worst_case.maximum"):
        return Stage.WORST_CASE
    if matches(path, *BOUNDARIES):
        return Stage.BOUNDARY
    if path[0] == "alternatives":
        path = path[2:]
    elif path[0] == "comparator":
        path = path[1:]
    return _of_any_design(path)


def _of_any_design(path: Path) -> Stage:
    """Of a path inside the main design, an alternative's or the comparator's, if it has no earlier stage."""
    if matches(path, "worst_case.maximum"):
        return Stage.OTHER_WORST_CASES
    if matches(path, *BOUNDARIES):
        return Stage.OTHER_BOUNDARIES
    if matches(path, "assurance|design_priors", "points.*.coverage|width"):
        return Stage.COSTLY
    if matches(path, "points.*.bias|mse"):
        return Stage.DESIGN_ERRORS
    return Stage.DESIGN


def stage_of(path: Path, decisive: set[Path], is_protocol: bool = False) -> Stage:
    """The stage in which the value at a path is recomputed. `decisive` is what `decisive_in_design` gives."""
    if is_protocol and matches(path, *_SHARED):
        return Stage.DECISIVE
    if is_protocol:
        path = without_substudy(path)
    if path[0] == "design":
        return _of_design(path[1:], decisive)
    if path[0] in _OF_PART:
        return _OF_PART[str(path[0])]
    if path[0] == "alternatives":
        path = path[2:]
    if path[0] == "results":
        return _of_result(path[2:])
    return _of_priors(path)
