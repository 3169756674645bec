"""Who is at risk when: survival times as totals by interval, and as the risk sets of a partial likelihood.

Arrays of times have the patients on their last axis, so that a batch of trials is handled at once.
"""

from dataclasses import dataclass

import numpy as np

from borrowspec.expressions.arrays import Array, pick

_ROUNDING = 1e-12
"""A time within this share of a cut is at the cut: in floats, 3 * 0.7 is below 2.1."""


def interval_of(times: Array, cuts: Array) -> Array:
    """The index of the interval that holds each time. A time at a cut belongs to the interval that ends there."""
    return np.searchsorted(cuts * (1 + _ROUNDING), times)


def time_in_intervals(times: Array, cuts: Array) -> Array:
    """How much of each time is spent in each interval, along a new last axis."""
    starts, ends = np.append(0, cuts), np.append(cuts, np.inf)
    is_reached = np.arange(len(starts)) <= interval_of(times, cuts)[..., None]
    return np.where(is_reached, np.minimum(times[..., None], ends) - starts, 0)


def interval_totals(times: Array, events: Array, cuts: Array) -> tuple[Array, Array]:
    """The events and the exposure of some patients together, with the intervals on the last axis."""
    counts, exposures = [], []
    # One interval at a time, a large batch needs no array with a further axis.
    is_reached = np.ones(times.shape, bool)
    for start, end in zip(np.append(0, cuts), np.append(cuts, np.inf), strict=True):
        goes_on = times > end * (1 + _ROUNDING)
        counts.append((events * (is_reached & ~goes_on)).sum(-1, dtype=float))
        exposures.append((is_reached * (np.minimum(times, end) - start)).sum(-1))
        is_reached = goes_on
    return np.stack(counts, -1), np.stack(exposures, -1) + 0.0


@dataclass(frozen=True, eq=False)
class RiskSets:
    """For a batch of trials, arrays (trials, events): the patients of each arm who are at risk at each event.

    By Efron's rule, the patients of d tied events count in full for the first, by (d - 1) / d for the second, and so
    on. A trial with fewer events than the longest is padded with zeros.
    """

    treatment: Array
    control: Array
    is_treated: Array
    """Whether the event is in the treatment arm."""

    @classmethod
    def of(cls, times: Array, events: Array, treated: Array) -> "RiskSets":
        """From arrays that broadcast to (trials, patients). A patient who is censored at a time is at risk then."""
        times, events, treated = np.broadcast_arrays(*map(np.atleast_2d, (times, events > 0, treated > 0)))
        order = np.lexsort((treated, ~events, times))
        times, events, treated = (np.take_along_axis(part, order, 1) for part in (times, events, treated))
        first, last = tied_events(times, events)
        removed = (np.arange(times.shape[1]) - first) / (last - first + 1)
        kept = np.argsort(~events, axis=1, kind="stable")[:, : events.sum(1).max()]

        def at_risk(in_arm: Array) -> Array:
            later = np.pad(np.cumsum(in_arm[:, ::-1], 1)[:, ::-1], ((0, 0), (0, 1)))
            with_tied, without_tied = (np.take_along_axis(later, index, 1) for index in (first, last + 1))
            return np.take_along_axis(events * (with_tied - removed * (with_tied - without_tied)), kept, 1)

        return cls(at_risk(treated), at_risk(~treated), np.take_along_axis(events & treated, kept, 1))

    def at(self, rows: Array) -> "RiskSets":
        """Those of some trials. A batch of one serves every row."""
        if len(self.treatment) == 1:
            return self
        return RiskSets(*(pick(part, rows) for part in (self.treatment, self.control, self.is_treated)))


def tied_events(times: Array, events: Array) -> tuple[Array, Array]:
    """For each patient with an event, the positions of the first and the last patient with an event at that time.

    The patients are in the order of their times, and at one time the events come before the censorings.
    """
    positions = np.broadcast_to(np.arange(times.shape[-1]), times.shape)
    differs = (times[..., 1:] != times[..., :-1]) | ~events[..., 1:]
    edge = np.ones((*times.shape[:-1], 1), bool)
    first = np.maximum.accumulate(np.where(np.concatenate([edge, differs], -1), positions, 0), -1)
    ends = np.where(np.concatenate([differs, edge], -1), positions, times.shape[-1])
    return first, np.minimum.accumulate(ends[..., ::-1], -1)[..., ::-1]
