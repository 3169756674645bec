"""A density's answers to what a spec asks: its probabilities and its derived quantities."""

import math

from borrowspec.analysis.summaries import summarise
from borrowspec.inference.densities.density import Density
from borrowspec.inference.trial import Trial
from borrowspec.results.diagnostics import DistributionLabel, Notes, PriorOrPosterior
from borrowspec.results.serialise import number
from borrowspec.results.summaries import RatioSummary, Summary

_LARGEST_LOG = 700
"""A ratio with a larger log, of either sign, is at the limits of a float."""


def named_probabilities(trial: Trial, density: Density) -> dict[str, float | None]:
    """The probability of each event under the spec's `probabilities`."""
    events = trial.analysis.probabilities
    return {name: number(trial.region(event).probability(density).value) for name, event in events.items()}


def derived_summaries(trial: Trial, density: Density, stage: PriorOrPosterior, notes: Notes) -> dict[str, Summary]:
    """The summary of each quantity under the spec's `derived`."""
    return {
        name: summarise(density, trial.level, DistributionLabel(stage, "derived", name), notes, trial.quantities[name])
        for name in trial.analysis.derived
    }


def ratio_summary(trial: Trial, summary: Summary) -> RatioSummary | None:
    """From the parameter's summary. None unless the parameter is the log of a ratio."""
    if not trial.analysis.parameter.is_log:
        return None

    def exponential(quantile: float | None) -> float | None:
        if quantile is None or abs(quantile) > _LARGEST_LOG:
            return None
        return math.exp(quantile)

    return RatioSummary(exponential(summary.median), exponential(summary.lower), exponential(summary.upper))
