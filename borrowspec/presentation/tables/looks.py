"""The tables of a design with looks: its boundaries, the sizes that `resize` gives, and how the trials end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from borrowspec.design.truths import has_control
from borrowspec.inference.looks import plans_information
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING, Number, Numbers, percent, size
from borrowspec.presentation.tables.design import control_cell, given_title, outcomes_words, telling_controls
from borrowspec.presentation.tables.rows import spread, thinned
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.results.design import Boundary, DesignPoint, LookResult
from borrowspec.results.inputs import TrialSize

REASONS = ("futility", "success")
"""For which a trial ends. They name a look's lists of criteria, and the fields of its results."""

_LEAST_CONTROLS, _MOST_CONTROLS = 5, 11
"""Of the control's outcomes, in the rows of one analysis."""


def stops_for(trial: Trial, reason: str) -> bool:
    """Whether some interim look has criteria for this reason."""
    return any(getattr(look, reason) for look in trial.analysis.looks)


def can_stop_early(trial: Trial) -> bool:
    return any(stops_for(trial, reason) for reason in REASONS)


def futility_binds(trial: Trial) -> bool:
    return trial.analysis.design is not None and trial.analysis.design.binding_futility


def resizes(trial: Trial) -> bool:
    return any(look.resize for look in trial.analysis.looks)


def reasons_of(trial: Trial) -> list[str]:
    """Those for which some analysis has criteria, the final one included."""
    return [reason for reason in REASONS if stops_for(trial, reason) or getattr(trial.analysis, reason)]


def analysis_name(index: int, trial: Trial) -> str:
    """Such as "Look 3" or "Final", from an index that counts from 0."""
    return f"Look {index + 1}" if index < len(trial.analysis.looks) else "Final"


def size_title(trial: Trial) -> str:
    """What the sizes of the analyses are told in, such as "Patients"."""
    if trial.analysis.events is not None:
        return "Events"
    return "Information" if plans_information(trial) else words.capital(words.unit_of(trial.analysis.arms[0]))


def expected_size_unit(trial: Trial) -> str:
    """In the plural. A survival trial's expected size counts patients, though its looks count events."""
    arm = trial.analysis.arms[0]
    return "patients" if arm.sampling.group_likelihood.is_survival else words.unit_of(arm)


def size_cell(amounts: Sequence[float], fraction: float, trial: Trial, numbers: Numbers) -> tuple[str, str]:
    """An analysis's size after its title, from each group's amount. Information is told as a share of the planned."""
    if plans_information(trial):
        return size_title(trial), percent(fraction)
    if len(amounts) == 1:
        return size_title(trial), numbers.typed(amounts[0])
    return f"{size_title(trial)}, treatment / control", "\u00a0/\u00a0".join(map(numbers.typed, amounts))


def amounts_at(look: LookResult | TrialSize) -> list[float]:
    """For each group, treatment first."""
    return list(look.sizes.values()) or [look.size]


def expected_size_cell(value: float | None, trial: Trial) -> Number:
    return percent(value, decimals=1) if plans_information(trial) else size(value)


def boundaries_at(look: LookResult) -> list[Boundary]:
    """Those of the lists that the analysis has."""
    return [boundary for boundary in (look.success, look.futility) if boundary]


@dataclass(frozen=True)
class Schedule:
    """One design's analyses: each look, and last the final one at the planned size."""

    trial: Trial
    looks: Sequence[LookResult]

    @property
    def deciding(self) -> list[int]:
        """The indices of the analyses that have criteria. A look may only resize."""
        return [index for index, look in enumerate(self.looks) if boundaries_at(look)]

    @property
    def has_control(self) -> bool:
        return has_control(self.trial)

    @property
    def has_rows(self) -> bool:
        """Whether a boundary has a row for each outcome of the control, or for each sample sd."""
        return boundaries_at(self.looks[-1])[0].rows is not None

    def size_cell(self, index: int, numbers: Numbers) -> tuple[str, str]:
        return size_cell(amounts_at(self.looks[index]), self.looks[index].fraction, self.trial, numbers)

    def outcomes(self, index: int, reason: str, control: float | None, numbers: Numbers) -> str:
        """Those that meet one list of an analysis; with two groups, the treatment's after this one of the control."""
        look = self.looks[index]
        boundary: Boundary | None = getattr(look, reason)
        if boundary is None:
            return MISSING
        intervals = boundary.intervals or ()
        if control is not None:
            intervals = next(row.intervals for row in boundary.rows or () if row.given == control)
        return outcomes_words(intervals, boundary, self.trial, numbers, amounts_at(look)[0])


@dataclass(frozen=True)
class BoundaryTable:
    """A table of boundaries, and whether it leaves out some of the looks."""

    table: Table
    lacks_looks: bool


def _boundary_row(schedules: Mapping[str, Schedule], index: int, control: float | None, numbers: Numbers) -> Cells:
    first = next(iter(schedules.values()))
    cells: Cells = [("Analysis", analysis_name(index, first.trial)), first.size_cell(index, numbers)]
    if control is not None:
        boundary = boundaries_at(first.looks[index])[0]
        cells.append((given_title(first.trial), control_cell(control, boundary, numbers)))
    for (name, schedule), reason in product(schedules.items(), reasons_of(first.trial)):
        title = f"{reason.capitalize()}, {words.lowered(name)}" if len(schedules) > 1 else reason.capitalize()
        cells.append((title, schedule.outcomes(index, reason, control, numbers)))
    return cells


def boundary_table(schedules: Mapping[str, Schedule], most_rows: int, numbers: Numbers) -> BoundaryTable:
    """The outcomes that end the trial at each analysis, in about `most_rows`, for designs that have the same sizes."""
    first = next(iter(schedules.values()))
    if not first.has_rows:
        shown = thinned(first.deciding, most_rows)
        rows = [_boundary_row(schedules, index, None, numbers) for index in shown]
        return BoundaryTable(Table.of(rows), len(shown) < len(first.deciding))
    shown = spread(first.deciding, most_rows // _LEAST_CONTROLS)
    most_controls = min(most_rows // len(shown), _MOST_CONTROLS)
    rows = []
    for index in shown:
        boundaries: list[Boundary] = []
        for schedule in schedules.values():
            boundaries += boundaries_at(schedule.looks[index])
        rows += [_boundary_row(schedules, index, at, numbers) for at in telling_controls(boundaries, most_controls)]
    return BoundaryTable(Table.of(rows), len(shown) < len(first.deciding))


def ending_cells(point: DesignPoint, reason: str, trial: Trial, most: int, numbers: Numbers) -> Cells:
    """The probability of ending for this reason at each analysis; or with more than `most`, by each of a few."""
    rules = [*trial.analysis.looks, trial.analysis]
    if len(rules) <= most:
        return [
            (analysis_name(index, trial), numbers.prob(getattr(ending, reason)) if getattr(rule, reason) else MISSING)
            for index, (ending, rule) in enumerate(zip(point.looks, rules, strict=True))
        ]
    cells: Cells = []
    for index in spread(range(len(rules)), most):
        title = f"By look {index + 1}" if index < len(rules) - 1 else "By the end"
        could_end = any(getattr(rule, reason) for rule in rules[: index + 1])
        so_far = getattr(point.looks[index], f"{reason}_so_far")
        cells.append((title, numbers.prob(so_far) if could_end else MISSING))
    return cells


def early_stop_cells(point: DesignPoint, trial: Trial, numbers: Numbers) -> Cells:
    """The probability of stopping at any look, for each reason that some look has."""
    last_look = point.looks[-2]
    return [
        (f"Early {reason}", numbers.prob(getattr(last_look, f"{reason}_so_far")))
        for reason in REASONS
        if stops_for(trial, reason)
    ]
