"""Summaries of a density, as plain numbers. What cannot be given is None, with a note that says why."""

import numpy as np

from borrowspec.inference.densities.density import Density
from borrowspec.inference.quantities import Quantity
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.serialise import Json, number

FIELDS = ("mean", "sd", "variance", "median", "lower", "upper")


def summarise(
    density: Density, level: float, subject: DistributionLabel, notes: Notes, quantity: Quantity | None = None
) -> Json:
    """Of a batch of one; with `quantity`, of that function of the parameter."""
    probabilities = np.array([0.5, (1 - level) / 2, (1 + level) / 2])
    if quantity and not quantity.increasing:
        probabilities = 1 - probabilities
    z = density.quantile(np.zeros(3, np.intp), probabilities)
    points = quantity(z) if quantity else to_natural(density.scale, z)
    mean, variance = density.moments_of(quantity, log_size=quantity.log_size) if quantity else density.moments
    summary = dict(zip(FIELDS, map(number, (mean, np.sqrt(variance), variance, *points)), strict=True))
    if moments := [name for name in ("mean", "variance") if summary[name] is None]:
        notes.add("no_moment", kind="summary", distribution=subject, moments=tuple(moments))
    if any(summary[name] is None for name in ("median", "lower", "upper")):
        notes.add("beyond_float", kind="quantile", distribution=subject)
    return summary


def summarise_if_possible(
    density: Density, level: float, subject: DistributionLabel, notes: Notes, quantity: Quantity | None = None
) -> Json:
    with notes.optional("summary", distribution=subject):
        return summarise(density, level, subject, notes, quantity)
    return dict.fromkeys(FIELDS)
