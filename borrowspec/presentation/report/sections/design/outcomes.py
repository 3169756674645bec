"""Which outcomes succeed, in words, a table and a figure."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.boundaries import OutcomeAxis, outcomes_figure, pairs_figure
from borrowspec.presentation.report.sections.design.designs import MAIN, ComparedDesign
from borrowspec.presentation.tables.design import control_cell, largest_count, outcomes_words
from borrowspec.presentation.tables.rows import thinned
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
        return {row.control: row.intervals for row in self.boundary.by_control or ()}

    def words(self, numbers: Numbers, control: float | None = None) -> str:
        """The outcomes that succeed; with two groups, the treatment's after this one of the control."""
        intervals = self.boundary.intervals if control is None else self.by_control[control]
        return outcomes_words(intervals or (), self.boundary, self.trial, numbers)

    @property
    def standard_error(self) -> float:
        """The planned one of an estimate; with two arms, of the treatment's."""
        arm = self.trial.arms[0]
        return float(arm.planned[arm.sampling.likelihood.size])


def _label(trial: Trial, owner: str) -> str:
    analysis = trial.analysis
    return words.outcome_label(analysis.arms[0].sampling.group_likelihood, owner, analysis.parameter.unit)


def _largest(designs: Mapping[str, _Succeeding]) -> float | None:
    """The highest count of any design, if the main one's counts have a bound. An alternative may change the size."""
    if largest_count(designs[MAIN].trial) is None:
        return None
    return max(largest_count(design.trial) or 0 for design in designs.values())


def _one_group(designs: Mapping[str, _Succeeding], numbers: Numbers) -> Variables:
    main = designs[MAIN]
    intervals = {title: design.boundary.intervals or () for title, design in designs.items()}
    counts = isinstance(main.boundary, CountBoundary)
    if counts:
        highest = max((end or 0 for end in chain.from_iterable(intervals[MAIN])), default=0)
        sampling_error = math.sqrt(highest + 1)
    else:
        sampling_error = main.standard_error
    axis = OutcomeAxis(_label(main.trial, ""), counts, _largest(designs), sampling_error)
    return {
        "said": {title: design.words(numbers) for title, design in designs.items()},
        "figure": partial(outcomes_figure, intervals, axis),
    }


def _shown_controls(designs: Mapping[str, _Succeeding]) -> list[float]:
    """Some outcomes of the control. Beyond the first and the last change, further rows would say the same."""
    controls = list(designs[MAIN].by_control)
    rows = [[design.by_control.get(control) for design in designs.values()] for control in controls]
    changes = [index for index in range(1, len(rows)) if rows[index] != rows[index - 1]]
    if not changes:
        return controls[:1]
    return thinned(controls[changes[0] - 1 : changes[-1] + 1], _MOST_ROWS)


def _example(main: _Succeeding, shown: list[float], numbers: Numbers) -> Variables | None:
    """An outcome of the control after which the trial can succeed, from the middle of the table if it has one."""
    for control in [*shown[len(shown) // 3 :], *main.by_control]:
        if main.by_control[control]:
            return {"control": control_cell(control, main.boundary, numbers), "treatment": main.words(numbers, control)}
    return None


def _two_groups(designs: Mapping[str, _Succeeding], numbers: Numbers) -> Variables:
    main = designs[MAIN]
    shown = _shown_controls(designs)
    tabled = [title for title, design in designs.items() if design.by_control.keys() >= set(shown)][:_MOST_DESIGNS]
    rows = []
    for control in shown:
        succeeding = [designs[title].words(numbers, control) for title in tabled]
        rows.append([control_cell(control, main.boundary, numbers), *succeeding])
    counts = isinstance(main.boundary, CountBoundary)
    control_label = _label(main.trial, "control")
    unit = 1 if counts else main.standard_error / 4
    axis = OutcomeAxis(_label(main.trial, "treatment"), counts, _largest(designs), unit)
    boundaries = {title: design.boundary.by_control or () for title, design in designs.items()}
    return {
        "said": None,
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
        if boundary and boundary.outcome == main.outcome and (boundary.by_control is None) == (main.by_control is None):
            comparable[title] = _Succeeding(design.trial, boundary)
    shared = {
        "counts": isinstance(main, CountBoundary),
        "noun": words.outcome_noun(designs[MAIN].trial.analysis.arms[0].sampling.group_likelihood),
    }
    if main.by_control is None:
        return shared | _one_group(comparable, numbers)
    return shared | _two_groups(comparable, numbers)
