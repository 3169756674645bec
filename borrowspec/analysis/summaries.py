"""Summaries of a density. What cannot be given is None, with a diagnostic that says why."""

from dataclasses import fields

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Density
from borrowspec.inference.quantities import Quantity
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.priors import StudyEstimate
from borrowspec.results.serialise import number
from borrowspec.results.summaries import Summary

FIELDS = tuple(field.name for field in fields(Summary))


def summary_probabilities(level: float) -> Array:
    """Those of the median, and of the lower and the upper end of the equal-tailed interval."""
    return np.array([0.5, (1 - level) / 2, (1 + level) / 2])


def median_and_interval(density: Density, level: float) -> StudyEstimate:
    """Of a batch of one."""
    z = density.quantile(np.zeros(3, np.intp), summary_probabilities(level))
    return StudyEstimate(*map(number, to_natural(density.scale, z)))


def summarise(
    density: Density, level: float, label: DistributionLabel, notes: Notes, quantity: Quantity | None = None
) -> Summary:
    """Of the parameter under a batch of one density, or of `quantity`, a monotone function of the parameter."""
    probabilities = summary_probabilities(level)
    if quantity and not quantity.increasing:
        probabilities = 1 - probabilities
    z = density.quantile(np.zeros(len(probabilities), np.intp), probabilities)
    if quantity:
        return summary_of(quantity(z), *density.moments_of(quantity, log_size=quantity.log_size), label, notes)
    return summary_of(to_natural(density.scale, z), *density.moments, label, notes)


def summary_of(
    quantiles: Array, mean: Array | float, variance: Array | float, label: DistributionLabel, notes: Notes
) -> Summary:
    """From the quantiles at the `summary_probabilities`, and moments that are NaN if they do not exist."""
    median, lower, upper = map(number, quantiles)
    moments = {"mean": number(mean), "variance": number(variance)}
    missing = tuple(name for name, moment in moments.items() if moment is None)
    if missing:
        notes.add("no_moment", kind="summary", distribution=label, moments=missing)
    if None in (median, lower, upper):
        notes.add("beyond_float", kind="quantile", distribution=label)
    return Summary(**moments, sd=number(np.sqrt(variance)), median=median, lower=lower, upper=upper)


def summarise_if_possible(density: Density, level: float, label: DistributionLabel, notes: Notes) -> Summary:
    """For a side result: the summary is empty if it misses its accuracy."""
    with notes.optional("summary", distribution=label):
        return summarise(density, level, label, notes)
    return Summary()
