"""The tables of a piecewise constant baseline hazard, before the data and after."""

from collections.abc import Iterator, Sequence

from borrowspec.presentation.numbers import Numbers, given, size
from borrowspec.presentation.tables.summaries import (
    interval_cell,
    interval_title,
    mean_cell,
    posterior_weight_cell,
    summary_cells,
)
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words import label
from borrowspec.results.baseline import IntervalData, IntervalEnds, IntervalResult
from borrowspec.results.priors import IntervalPrior

_EXPOSURE_DIGITS = 6


def interval_name(interval: IntervalEnds) -> str:
    """Such as "6 to 12", or "over 12" for the last."""
    if interval.end is not None:
        return f"{given(interval.start)} to {given(interval.end)}"
    return f"over {given(interval.start)}" if interval.start else "all"


def baseline_prior_table(intervals: Sequence[IntervalPrior], level: float, numbers: Numbers) -> Table:
    """A row for each interval's whole prior, and under it one for each of its components."""
    rows: list[Cells] = []
    for interval in intervals:
        prior = interval.prior
        worth = size(prior.ess.elir if prior.ess else None)
        names = [("Time", interval_name(interval)), ("Component", ""), ("Weight", "")]
        rows.append([*names, *summary_cells(prior, level, numbers, variance=False), ("ESS", worth)])
        for name, component in prior.components.items():
            names = [("Time", ""), ("Component", label(name)), ("Weight", numbers.typed(component.weight))]
            rows.append([*names, *summary_cells(component, level, numbers, variance=False), ("ESS", "")])
    return Table.of(rows).without_empty_columns()


def _data_cell(data: IntervalData, numbers: Numbers) -> str:
    exposure = given(data.exposure)
    if len(exposure) > _EXPOSURE_DIGITS + 1:
        exposure = numbers.num(data.exposure, _EXPOSURE_DIGITS)
    return f"{given(data.events)} in {exposure}"


def hazard_rows(intervals: Sequence[IntervalResult], level: float, numbers: Numbers) -> Iterator[Cells]:
    """For each interval: each arm's events in its exposure, and the posterior of the control's hazard."""
    for interval in intervals:
        yield [
            ("Time", interval_name(interval)),
            ("Treatment", _data_cell(interval.treatment, numbers)),
            ("Control", _data_cell(interval.control, numbers)),
            ("Mean", mean_cell(interval.posterior, numbers)),
            ("SD", numbers.num(interval.posterior.sd)),
            (interval_title(level), interval_cell(interval.posterior, numbers)),
        ]


def weight_rows(intervals: Sequence[IntervalResult], numbers: Numbers) -> Iterator[Cells]:
    """For each component of each interval's prior, if its posterior weight is known."""
    for interval in intervals:
        for name, weights in interval.components.items():
            if weights.posterior_weight is not None:
                yield [
                    ("Time", interval_name(interval)),
                    ("Component", label(name)),
                    ("Prior weight", numbers.typed(weights.prior_weight)),
                    (
                        "Posterior weight",
                        posterior_weight_cell(weights.prior_weight, weights.posterior_weight, numbers),
                    ),
                ]
