"""What the tables of a sensitivity analysis share."""

from collections.abc import Sequence

from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import Number, Numbers
from borrowspec.presentation.words.telling import telling
from borrowspec.results.analysis import MapTables

_GRID_DIGITS = 6


def grid_value(value: float) -> Number:
    """A value of a varied constant. It may be typed, or spaced evenly between two that are."""
    return Numbers().num(value, _GRID_DIGITS)


def at_ends(trial: Trial, constant: str, values: Sequence[float]) -> list[Trial]:
    """The trial with the constant at its least value, and at its greatest."""
    return [trial.with_constants({constant: value}) for value in (min(values), max(values))]


def map_cell(tables: MapTables, row: int, column: int, trial: Trial, numbers: Numbers) -> Number:
    """The value in the first criterion of success; without a rule, the posterior mean or its exponential."""
    if tables.criterion_mean:
        return numbers.near(tables.criterion_mean[row][column], trial.success[0].threshold)
    if trial.success:
        return numbers.prob(tables.probability[row][column], against=trial.success[0].threshold)
    return numbers.num(telling(trial.analysis).value(tables.mean[row][column]))
