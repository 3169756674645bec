"""The cells of a design's tables."""

import math
from collections.abc import Sequence

from borrowspec.errors import listing
from borrowspec.inference.trial import Trial
from borrowspec.metrics import METRICS
from borrowspec.presentation.numbers import Number, Numbers, given, told_apart
from borrowspec.presentation.tables.table import Cells
from borrowspec.results.design import Boundary, CountBoundary, DesignPoint, DesignPriorResult, OutcomeRange
from borrowspec.search.hypotheses import tested_null

_NEGLIGIBLE_BIAS = 1e-7
"""Relative to the root of the mean squared error. What is 0 by symmetry comes out smaller."""
_USUAL_MSE = 1e-6
"""Stands in where the spec does not ask for that error."""


def metric_cell(name: str, point: DesignPoint, numbers: Numbers) -> Number:
    value = point.metrics[name]
    if METRICS[name].is_probability:
        return numbers.prob(value)
    if name == "bias" and value and abs(value) < _NEGLIGIBLE_BIAS * math.sqrt(point.metrics.get("mse") or _USUAL_MSE):
        return numbers.num(0)
    return numbers.num(value)


def design_prior_cells(result: DesignPriorResult, trial: Trial, with_errors: bool, numbers: Numbers) -> Cells:
    """The assurance and, `with_errors`, the rates of wrong decisions: dashes if this trial tests no null value."""
    cells: Cells = [("Assurance", numbers.prob(result.assurance))]
    if not with_errors:
        return cells
    errors = {
        "Null truth": result.null_probability,
        "Average type I error": result.average_type_1_error,
        "False positive": result.false_positive,
        "Correct decision": result.correct_decision,
    }
    has_null = tested_null(trial) is not None
    return cells + [(title, numbers.prob(value if has_null else None)) for title, value in errors.items()]


def largest_count(trial: Trial) -> float | None:
    """The highest outcome that the planned trial can have; with two groups, on treatment. None if it has no bound."""
    sampling = trial.analysis.arms[0].sampling
    group = sampling.groups[0]
    outcomes = group.likelihood.outcomes
    if not outcomes.is_bounded:
        return None
    return trial.value(outcomes.most.xreplace({group.likelihood.size: sampling.planned[group.size]}))


def _counts_words(interval: OutcomeRange, largest: float | None) -> str:
    lower, upper = interval
    from_the_lowest = not lower
    to_the_highest = upper is None or upper == largest
    if from_the_lowest and to_the_highest:
        return "any"
    if lower == upper:
        return str(given(lower))
    if from_the_lowest:
        return f"{given(upper)} or fewer"
    if to_the_highest:
        return f"{given(lower)} or more"
    return f"{given(lower)} to {given(upper)}"


def _estimates_words(interval: OutcomeRange, numbers: Numbers) -> str:
    lower, upper = interval
    if lower is None:
        return "any" if upper is None else f"below {numbers.num(upper)}"
    if upper is None:
        return f"above {numbers.num(lower)}"
    return "between {} and {}".format(*told_apart(lower, upper, numbers.digits))


def outcomes_words(intervals: Sequence[OutcomeRange], boundary: Boundary, trial: Trial, numbers: Numbers) -> str:
    """Some intervals of a boundary, such as "12 or more" or "above 3.5"; "none" and "any" for the two extremes."""
    if not intervals:
        return "none"
    if isinstance(boundary, CountBoundary):
        largest = largest_count(trial)
        return listing(_counts_words(interval, largest) for interval in intervals)
    return listing(_estimates_words(interval, numbers) for interval in intervals)


def control_cell(outcome: float, boundary: Boundary, numbers: Numbers) -> Number:
    return given(outcome) if isinstance(boundary, CountBoundary) else numbers.num(outcome)
