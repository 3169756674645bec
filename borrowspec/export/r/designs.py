"""Prints the calls that check a design: its probabilities of success, and the answer to each `solve`."""

import numpy as np

from borrowspec.design.solving.solutions import neighbour, solved
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.export.r.printer import Printer, call, string, vector
from borrowspec.expressions.symbols import named
from borrowspec.inference.trial import Trial
from borrowspec.results.design import Solution
from borrowspec.spec.design import count_truths
from borrowspec.spec.plan import Analysis, Solve

MOST_POINTS = 12
"""The truths at which a script computes a design unasked."""


def points_call(analysis: Analysis, function: str, path: str) -> str | None:
    """R for the probability of success at a spread of truths, or None if the analysis has none to give.

    `function` is the name of the R function that gives the trial, and `path` that of its design in the results.
    """
    design = analysis.design
    has_covariates = any(arm.sampling.covariates for arm in analysis.arms)
    if design is None or not design.truth or "success" not in design.metrics or has_covariates:
        return None
    count = count_truths(design.truth)
    arguments = {}
    if count > MOST_POINTS:
        arguments["points"] = vector(str(round(point)) for point in np.linspace(0, count - 1, MOST_POINTS))
    return call("under", string(path), call("design_points", f"{function}()", **arguments))


def solve_calls(trial: Trial, function: str, printer: Printer) -> tuple[list[str], list[str]]:
    """R that checks each value that `solve` finds, and a comment for each entry that has no value."""
    calls, comments = [], []
    design = trial.analysis.design
    for number, (name, solve) in enumerate(design.solve.items() if design else (), 1):
        solution = _solution(trial, solve)
        if solution is None or solution.value is None:
            comments.append(f"# The solve {string(name)} has no value to check; `borrowspec design` says why.")
            continue
        arguments = {"worst": "min" if solve.target == "power" else "max", "value": printer(solution.value)}
        next_value = neighbour(trial, solve, solution)
        if next_value is not None:
            arguments["neighbour"] = printer(next_value)
        trial_at = f"function(value) {function}({printer(named(solve.vary))} = value)"
        check = call("checked_solution", trial_at, number=str(number), **arguments)
        calls.append(call("under", string(f"design.solve.{name}"), check))
    return calls, comments


def _solution(trial: Trial, solve: Solve) -> Solution | None:
    """None if the search is refused. The rest of the script is of use without it."""
    if any(arm.sampling.covariates for arm in trial.analysis.arms):
        return None
    try:
        return solved(trial, solve)
    except (SpecError, AccuracyError):
        return None
