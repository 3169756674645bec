"""The values of a constant at which the verdict on one set of data changes."""

from functools import reduce

import numpy as np

from borrowspec.inference.trial import Trial
from borrowspec.search.intervals import intersect, positive_intervals
from borrowspec.search.variation import Variation
from borrowspec.spec.plan import Scenario


def tipping_points(trial: Trial, scenario: Scenario, name: str, low: float, high: float) -> list[float]:
    """Every value of the constant from `low` to `high` at which the scenario's verdict changes, in rising order.

    For a constant that must be whole, each is the first value with the new verdict. Raises AccuracyError if one could
    lie unseen.
    """
    variation = Variation(trial, name, lambda varied: varied.posteriors_of(scenario))
    whole = trial.must_be_whole(name)
    axis = variation.axis(variation.edges(low, high, scenario.data), whole)
    met = [positive_intervals(scan.margin, samples, whole) for scan, samples in variation.scanned(axis)]
    lower, upper = reduce(intersect, met)
    ends = np.append(lower[lower < upper], upper[lower < upper])
    return sorted(map(axis.value, ends[np.isfinite(ends)].tolist()))
