"""The values of a constant at which the verdict on one set of data changes."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.symbols import named
from borrowspec.inference.trial import Trial
from borrowspec.search.decisions import rules_for
from borrowspec.search.formulas import dependent_constants
from borrowspec.search.intervals import Intervals, intersect, positive_intervals
from borrowspec.search.variation import Variation
from borrowspec.spec.planned_arms import Scenario

_SAME_POINT = 1e-8
"""Lists that are each other's opposite change at one point, which their searches find to this share of the range."""


def _where_all_hold(met: Sequence[Intervals]) -> tuple[Array, Array]:
    """The lower and upper ends of the intervals in which a list of criteria is met. An empty list never is."""
    if not met:
        return np.zeros(0), np.zeros(0)
    lower, upper = reduce(intersect, met)
    return lower[lower < upper], upper[lower < upper]


def tipping_points(trial: Trial, scenario: Scenario, name: str, low: float, high: float) -> list[float]:
    """Every value of the constant from `low` to `high` at which the scenario's verdict changes, in rising order.

    The verdict is success, or at a look its decision. A look's criteria may not use `predictive_success`.

    For a constant that must be whole, each is the first value with the new verdict. Raises AccuracyError if one could
    lie unseen.
    """
    baseline = trial.arms[0].sampling.baseline
    if baseline and any(cut.has(named(name), *dependent_constants(trial, name)) for cut in baseline.cuts):
        raise AccuracyError("it moves a cut, and the posterior jumps wherever a cut passes an event")
    variation = Variation(trial, name, lambda varied: varied.posteriors_of(scenario), scenario)
    whole = trial.must_be_whole(name)
    axis = variation.axis(variation.edges(low, high, scenario.data), whole)
    met = [positive_intervals(scan.margin, samples, whole) for scan, samples in variation.scanned(axis)]
    count = len(rules_for(trial.analysis, scenario).success)
    lower, upper = _where_all_hold(met[:count])
    of_futility = np.concatenate(_where_all_hold(met[count:]))
    # Success wins, so futility decides nothing where that holds.
    slack = 0 if whole else _SAME_POINT * np.ptp(axis.cells)
    is_overruled = ((lower - slack <= of_futility[:, None]) & (of_futility[:, None] <= upper + slack)).any(1)
    ends = np.concatenate([lower, upper, of_futility[~is_overruled]])
    return sorted(map(axis.value, ends[np.isfinite(ends)].tolist()))
