"""A likelihood at many values of some other variable at once, such as an unknown sd. Each value has a row."""

from collections.abc import Callable
from functools import partial

import numpy as np

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import cleaned, log_sum
from borrowspec.audit.direct.integration.panels import INTEGRAL_COST, log_integrals
from borrowspec.audit.direct.integration.spans import Array, Points, Span
from borrowspec.audit.direct.integration.tables import PointMass
from borrowspec.audit.direct.model.likelihoods.observations import ArmLikelihood
from borrowspec.audit.direct.model.priors.densities import GivenDensity, GivenMixture

_ROWS_AT_ONCE = 128
"""So that the arrays of one step stay in the processor's cache."""


def in_batches(function: Callable[[slice], Array], count: int) -> Array:
    """A function of some of so many rows, for all of them."""
    starts = range(0, count, _ROWS_AT_ONCE)
    return np.concatenate([function(slice(start, start + _ROWS_AT_ONCE)) for start in starts])


def _log_product(density: GivenDensity, likelihood: ArmLikelihood, u: Array) -> Array:
    points = density.span.at(u)
    return density.log_density(points) + density.span.log_slope(u) + likelihood.log_likelihood(points)


def log_evidence(prior: GivenMixture, likelihood: ArmLikelihood, scale: Span, count: int, effort: Effort) -> Array:
    """The log of the integral of prior times likelihood, as a column of so many rows. Both may vary by row."""
    column = np.zeros((count, 1))
    total = column - np.inf
    for log_weight, part in prior:
        if isinstance(part, PointMass):
            logs = likelihood.log_likelihood(part.points)
        elif not likelihood.peaks and part.is_proper:
            logs = column
        else:
            effort.spend(count * INTEGRAL_COST)
            peaks = [*part.peaks, *(part.span.carried(peak, scale) for peak in likelihood.peaks)]
            peaks = [(column + centre, width) for centre, width in peaks]
            logs = log_integrals(partial(_log_product, part, likelihood), part.span, peaks, effort)
        total = np.logaddexp(total, cleaned(log_weight + logs))
    return total


def log_average(log_terms: Callable[[slice, Points], Array], count: int, effort: Effort, points: Points) -> Array:
    """At each point, the log of a sum of so many terms. `log_terms` gives a row for each of some of them."""
    shape = np.shape(points.x)
    flat = points if len(shape) == 1 else Points(np.ravel(points.x))
    effort.spend(count * len(flat.x))
    sums = in_batches(lambda rows: log_sum(cleaned(log_terms(rows, flat)), 0, keepdims=True), count)
    return log_sum(sums, 0).reshape(shape)
