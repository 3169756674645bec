"""The final sizes that `resize` gives, the outcomes at the last look that lead to each, and its probability."""

from collections.abc import Sequence

import numpy as np

from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.tables.design import control_cell, outcome_title, outcomes_words
from borrowspec.presentation.tables.looks import amounts_at, size_cell
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words import lowered
from borrowspec.results.design import Boundary, CountBoundary, DesignPoint, LookResult, OutcomeRange, ResizedResult

_MOST_COLUMNS = 6


def _runs(counts: Sequence[float]) -> list[OutcomeRange]:
    """Rising counts as intervals, with neighbours joined."""
    runs: list[OutcomeRange] = []
    for count in counts:
        if runs and runs[-1][1] == count - 1:
            runs[-1] = (runs[-1][0], count)
        else:
            runs.append((count, count))
    return runs


def _pairs_words(after: Boundary, look: LookResult, trial: Trial, numbers: Numbers) -> str:
    """The outcomes of two arms that give one size. They have short words only if one arm alone decides."""
    treatment_size, control_size = amounts_at(look)
    rows = after.by_control or ()
    said = {row.control: outcomes_words(row.intervals, after, trial, numbers, treatment_size) for row in rows}
    kinds = set(said.values())
    if kinds == {"any"}:
        return "any"
    if kinds == {"none"}:
        return "none of those that are listed"
    if len(kinds) == 1:
        return f"{lowered(outcome_title(trial, 'treatment'))}: {kinds.pop()}"
    if kinds != {"any", "none"}:
        return "some pairs of the arms’ outcomes"
    controls = [control for control, treatment in said.items() if treatment == "any"]
    subject = lowered(outcome_title(trial, "control"))
    if isinstance(after, CountBoundary):
        return f"{subject}: {outcomes_words(_runs(controls), after, trial, numbers, control_size)}"
    # Estimates are listed at some values only, so the ends of the stretch are not known.
    return f"{subject}: for example {control_cell(controls[len(controls) // 2], after, numbers)}"


def _row(resized: ResizedResult, look: LookResult, trial: Trial, numbers: Numbers) -> Cells:
    final, after = resized.analysis, resized.after
    title, size = size_cell(amounts_at(final), final.fraction, trial, numbers)
    cells: Cells = [(f"{title}, at the end", size)]
    if after.by_control is not None:
        return [*cells, ("Outcomes at the last look", _pairs_words(after, look, trial, numbers))]
    outcome = outcome_title(trial)
    leading = outcomes_words(after.intervals or (), after, trial, numbers, look.size)
    cells.append((f"{outcome} at the last look", leading))
    for reason, boundary in (("futility", final.futility), ("success", final.success)):
        if boundary:
            meeting = outcomes_words(boundary.intervals or (), boundary, trial, numbers, final.size)
            cells.append((f"{outcome} at the end, for {reason}", meeting))
    return cells


def resized_table(resized: Sequence[ResizedResult], last_look: LookResult, trial: Trial, numbers: Numbers) -> Table:
    """A row for each of these sizes. With one arm it also has the final boundaries at that size."""
    return Table.of(_row(each, last_look, trial, numbers) for each in resized)


def final_size_chance_cells(point: DesignPoint, resized: Sequence[ResizedResult], numbers: Numbers) -> Cells:
    """The probability of going on to each final size of all arms together. Many sizes are added up in a few bands."""
    sizes = np.array([each.analysis.size for each in resized])
    distinct = np.unique(sizes)
    cells: Cells = []
    for band in np.array_split(distinct, min(len(distinct), _MOST_COLUMNS)):
        least, most = map(numbers.typed, band[[0, -1]].tolist())
        chance = None
        if None not in point.final_sizes:
            chance = min(float(np.array(point.final_sizes)[np.isin(sizes, band)].sum()), 1.0)
        cells.append((least if len(band) == 1 else f"{least} to {most}", numbers.prob(chance)))
    return cells
