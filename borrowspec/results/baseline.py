"""What `analyze` says of a piecewise constant baseline hazard, interval by interval."""

from collections.abc import Mapping

from borrowspec.results.result import Result
from borrowspec.results.summaries import Summary


class IntervalEnds(Result):
    """An interval of time. It holds its end, and not its start."""

    start: float
    end: float | None
    """None for the last interval."""


class IntervalData(Result):
    """One arm's data in one interval."""

    events: float
    exposure: float


class HazardWeights(Result):
    """How all the data reweigh a component of one interval's prior."""

    prior_weight: float | None
    posterior_weight: float | None


class IntervalResult(IntervalEnds):
    """One interval, after one set of data."""

    treatment: IntervalData
    control: IntervalData
    posterior: Summary
    """Of the control's hazard."""
    components: Mapping[str, HazardWeights]
