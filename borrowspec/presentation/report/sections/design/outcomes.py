"""Which outcomes succeed, in words, a table and a figure."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

from borrowspec.design.truths import has_control
from borrowspec.expressions.symbols import N
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.boundaries import OutcomeAxis, outcomes_figure, pairs_figure
from borrowspec.presentation.report.sections.design.designs import MAIN, ComparedDesign
from borrowspec.presentation.tables.design import (
    control_cell,
    given_title,
    largest_count,
    outcome_title,
    outcomes_words,
    telling_controls,
)
from borrowspec.results.design import Boundary, CountBoundary, OutcomeRange

_MOST_ROWS = 11
_MOST_DESIGNS = 5


@dataclass(frozen=True)
class _Succeeding:
    """One design's boundary."""

    trial: Trial
    boundary: Boundary

    @cached_property
    def by_control(self) -> dict[float, Sequence[OutcomeRange]]:
        return {row.given: row.intervals for row in self.boundary.rows or ()}

    def words(self, numbers: Numbers, control: float | None = None) -> str:
        """The outcomes that succeed; with two groups, the treatment's after this one of the control."""
        intervals = self.boundary.intervals if control is None else self.by_control[control]
        return outcomes_words(intervals or (), self.boundary, self.trial, numbers)


def outcome_axis(trial: Trial, boundary: Boundary, size: float | None = None) -> OutcomeAxis:
    """For a boundary at this size, or at the planned one. With two groups, both are the treatment's."""
    label = outcome_title(trial, "treatment" if has_control(trial) else "")
    if isinstance(boundary, CountBoundary):
        highest = max((end or 0 for end in chain.from_iterable(boundary.intervals or ())), default=0)
        return OutcomeAxis(label, True, largest_count(trial, size), math.sqrt(highest + 1))
    arm = trial.arms[0]
    if boundary.by_sd:
        standard_error = boundary.by_sd[0].sd / math.sqrt(arm.planned[N])
    else:
        standard_error = float(arm.planned[arm.sampling.likelihood.size])
    unit = standard_error / 4 if boundary.by_control else standard_error
    return OutcomeAxis(label, False, None, unit, words.outcome_telling(trial.analysis))


def _largest(designs: Mapping[str, _Succeeding]) -> float | None:
    """The highest count of any design, if the main one's counts have a bound. An alternative may change the size."""
    if largest_count(designs[MAIN].trial) is None:
        return None
    return max(largest_count(design.trial) or 0 for design in designs.values())


def _one_group(designs: Mapping[str, _Succeeding], numbers: Numbers) -> Variables:
    main = designs[MAIN]
    intervals = {title: design.boundary.intervals or () for title, design in designs.items()}
    axis = replace(outcome_axis(main.trial, main.boundary), largest=_largest(designs))
    return {
        "said": {title: design.words(numbers) for title, design in designs.items()},
        "figure": partial(outcomes_figure, intervals, axis),
    }


def _example(main: _Succeeding, shown: list[float], numbers: Numbers) -> Variables | None:
    """An outcome of the control after which the trial can succeed, from the middle of the table if it has one."""
    for control in [*shown[len(shown) // 3 :], *main.by_control]:
        if main.by_control[control]:
            return {"control": control_cell(control, main.boundary, numbers), "treatment": main.words(numbers, control)}
    return None


def _two_groups(designs: Mapping[str, _Succeeding], numbers: Numbers) -> Variables:
    main = designs[MAIN]
    shown = telling_controls([design.boundary for design in designs.values()], _MOST_ROWS)
    tabled = [title for title, design in designs.items() if design.by_control.keys() >= set(shown)][:_MOST_DESIGNS]
    rows = []
    for control in shown:
        succeeding = [designs[title].words(numbers, control) for title in tabled]
        rows.append([control_cell(control, main.boundary, numbers), *succeeding])
    control_label = given_title(main.trial)
    axis = replace(outcome_axis(main.trial, main.boundary), largest=_largest(designs))
    boundaries = {title: design.boundary.rows or () for title, design in designs.items()}
    return {
        "said": None,
        "by_sd": not has_control(main.trial),
        "example": _example(main, shown, numbers),
        "header": [control_label, *(tabled if len(designs) > 1 else [axis.label])],
        "rows": rows,
        "complete": axis.largest is not None,
        "thinned": axis.largest is None or len(shown) < len(main.by_control),
        "figure": partial(pairs_figure, boundaries, control_label, axis),
    }


def outcomes(designs: Mapping[str, ComparedDesign], numbers: Numbers) -> Variables | None:
    """What the template says of the outcomes that succeed. None without a rule for success."""
    main = designs[MAIN].result.boundary
    if main is None:
        return None
    comparable = {}
    for title, design in designs.items():
        boundary = design.result.boundary
        # An alternative with another likelihood may have estimates where the main design has counts.
        if boundary and boundary.outcome == main.outcome and (boundary.rows is None) == (main.rows is None):
            comparable[title] = _Succeeding(design.trial, boundary)
    shared = {
        "ratio": words.outcome_telling(designs[MAIN].trial.analysis).ratio,
        "counts": isinstance(main, CountBoundary),
        "noun": words.outcome_noun(designs[MAIN].trial.analysis.arms[0].sampling.group_likelihood),
    }
    if main.rows is None:
        return shared | _one_group(comparable, numbers)
    return shared | _two_groups(comparable, numbers)
