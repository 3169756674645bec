"""The cells of a design's tables."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain

import sympy as sp

from borrowspec.design.truths import has_control
from borrowspec.errors import listing
from borrowspec.inference.trial import Trial
from borrowspec.metrics import METRICS
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Number, Numbers, given, told_apart, with_standard_error
from borrowspec.presentation.tables.rows import thinned
from borrowspec.presentation.tables.table import Cells, Table, yes_or_no
from borrowspec.presentation.words.phrases import with_unit
from borrowspec.results.design import (
    Boundary,
    CountBoundary,
    DesignPoint,
    DesignPriorResult,
    OutcomeRange,
    Solution,
    WorstCase,
)
from borrowspec.search.hypotheses import tested_null

_NEGLIGIBLE_BIAS = 1e-7
"""Relative to the root of the mean squared error. What is 0 by symmetry comes out smaller."""
_USUAL_MSE = 1e-6
"""Stands in where the spec does not ask for that error."""


def _probability_cell(value: float | None, numbers: Numbers) -> Number:
    return with_standard_error(numbers.prob(value), value)


def metric_title(name: str, trial: Trial) -> str:
    """With the scale, for the bias, the error or the width of the log of a ratio."""
    metric = METRICS[name]
    told = words.telling(trial.analysis)
    # The ratio of two arms has the errors of its log, but the width of its own interval.
    is_of_log = told.has_log_axis if name in ("bias", "mse") else name == "width" and told.ratio
    return f"{metric.title} (log scale)" if is_of_log else metric.title


def metric_cell(name: str, point: DesignPoint, numbers: Numbers) -> Number:
    value = point.metrics[name]
    if METRICS[name].is_probability:
        return _probability_cell(value, numbers)
    if name == "bias" and value and abs(value) < _NEGLIGIBLE_BIAS * math.sqrt(point.metrics.get("mse") or _USUAL_MSE):
        return numbers.num(0)
    return with_standard_error(numbers.num(value), value)


def design_prior_cells(result: DesignPriorResult, trial: Trial, with_errors: bool, numbers: Numbers) -> Cells:
    """The assurance and, `with_errors`, the rates of wrong decisions: dashes if this trial tests no null value."""
    cells: Cells = [("Assurance", _probability_cell(result.assurance, numbers))]
    if not with_errors:
        return cells
    errors = {
        "Null truth": result.null_probability,
        "Average type I error": result.average_type_1_error,
        "False positive": result.false_positive,
        "Correct decision": result.correct_decision,
    }
    has_null = tested_null(trial) is not None
    return cells + [(title, _probability_cell(value if has_null else None, numbers)) for title, value in errors.items()]


def worst_case_table(designs: Mapping[str, WorstCase], numbers: Numbers, error: str = "type I error") -> Table:
    """A row for each design, by its name. `error` is what the worst case is of."""
    rows = []
    # A worst case's truth has the parameter and the control, and then any nuisance parameters.
    nuisance = dict.fromkeys(chain.from_iterable(list(worst.truth)[2:] for worst in designs.values()))
    for name, worst in designs.items():
        cells: Cells = [
            ("Design", name),
            (f"Largest {error}", _probability_cell(worst.type_1_error, numbers)),
            ("At a true control value of", numbers.num(worst.truth["control"])),
            *((f"True {words.glyph(key)}", given(worst.truth.get(key))) for key in nuisance),
            ("Range searched", numbers.interval(*worst.range["control"])),
            ("Remark", "at least: may be higher beyond" if worst.at_least else ""),
        ]
        rows.append(cells)
    return Table.of(rows).without_empty_columns()


def nearby_table(solution: Solution, constant: str, given_constant: str | None, aim: str, numbers: Numbers) -> Table:
    """The values next to a solution. The three strings are titles: of its constant, of any that is `given`, its aim."""
    rows = []
    for nearby in solution.nearby:
        cells: Cells = [(constant, given(nearby.value))]
        if given_constant:
            cells.append((given_constant, given(nearby.given)))
        cells.append((aim, with_standard_error(numbers.prob(nearby.achieved, against=solution.level), nearby.achieved)))
        cells.append(("Meets the aim", yes_or_no(nearby.meets)))
        rows.append(cells)
    return Table.of(rows)


def outcome_title(trial: Trial, owner: str = "") -> str:
    """For an axis or a column of one group's outcomes, such as "Control events"."""
    return words.told_outcome_label(trial.analysis, owner)


def given_title(trial: Trial) -> str:
    """The same for what the rows of a boundary are given: the control's outcome, or else the sample sd."""
    if has_control(trial):
        return outcome_title(trial, "control")
    return words.outcome_telling(trial.analysis).moment(with_unit("Sample sd", trial.analysis.parameter.unit))


def largest_count(trial: Trial, size: float | None = None) -> float | None:
    """The highest outcome at this size, or at the planned one; with two groups, on treatment. None without a bound."""
    sampling = trial.analysis.arms[0].sampling
    group = sampling.groups[0]
    outcomes = group.likelihood.outcomes
    if not outcomes.is_bounded:
        return None
    at_size = sampling.planned[group.size] if size is None else sp.Float(size)
    return trial.value(outcomes.most.xreplace({group.likelihood.size: at_size}))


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


def _estimates_words(interval: OutcomeRange, told: words.Telling, numbers: Numbers) -> str:
    lower, upper = told.value(interval[0]), told.value(interval[1])
    if lower is None:
        return "any" if upper is None else f"below {numbers.num(upper)}"
    if upper is None:
        return f"above {numbers.num(lower)}"
    return "between {} and {}".format(*told_apart(lower, upper, numbers.digits))


def outcomes_words(
    intervals: Sequence[OutcomeRange], boundary: Boundary, trial: Trial, numbers: Numbers, size: float | None = None
) -> str:
    """Some intervals of a boundary, such as "12 or more" or "above 3.5"; "none" and "any" for the two extremes.

    `size` is that of their group, if it is not the planned one.
    """
    if not intervals:
        return "none"
    if isinstance(boundary, CountBoundary):
        largest = largest_count(trial, size)
        return listing(_counts_words(interval, largest) for interval in intervals)
    told = words.outcome_telling(trial.analysis)
    return listing(_estimates_words(interval, told, numbers) for interval in intervals)


def control_cell(outcome: float, boundary: Boundary, numbers: Numbers) -> Number:
    return given(outcome) if isinstance(boundary, CountBoundary) else numbers.num(outcome)


def telling_controls(boundaries: Sequence[Boundary], most: int) -> list[float]:
    """About so many outcomes of the control, or sample sds, of those that the first boundary has.

    Beyond the first and the last change in any of the boundaries, further rows would say the same.
    """
    tables = [{row.given: row.intervals for row in boundary.rows or ()} for boundary in boundaries]
    controls = list(tables[0])
    rows = [[table.get(control) for table in tables] for control in controls]
    changes = [index for index in range(1, len(rows)) if rows[index] != rows[index - 1]]
    if not changes:
        return controls[:1]
    return thinned(controls[changes[0] - 1 : changes[-1] + 1], most)
