"""A distribution by itself, in the report's columns."""

from collections.abc import Mapping

from borrowspec.analysis.summaries import summarise
from borrowspec.inference.densities.density import Density
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.tables.summaries import quantile_cells, summary_cells
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.terminal import console
from borrowspec.results.diagnostics import DistributionLabel, Notes


def show_summaries(title: str, densities: Mapping[str, Density], count: int, trial: Trial, is_parameter: bool) -> None:
    """A row for each density, which are by the words for their data, and are some of `count`."""
    told, numbers = words.telling(trial.analysis), Numbers()
    rows, ratios = [], []
    for data, density in densities.items():
        summary = summarise(density, trial.level, DistributionLabel("posterior"), Notes())
        name = [("Data", data)] if data else []
        rows.append(name + summary_cells(summary, trial.level, numbers, variance=False))
        if told.ratio and is_parameter:
            ratios.append(name + quantile_cells(told.quantiles(summary), trial.level, numbers))
    console.show(Table.of(rows), title)
    console.show(Table.of(ratios), f"The {told.ratio}")
    if count > len(rows):
        console.remark(f"These are {len(rows)} of {count:,}. Each method gives an array with all of them.")
