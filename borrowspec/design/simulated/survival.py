"""Survival trials on their calendar. Each patient is drawn once, and each analysis comes at the event of some rank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from borrowspec.design.simulated.draws import Draws
from borrowspec.design.simulated.exposures import ExposureTables, has_lattices
from borrowspec.design.simulated.sampler import Sampler, Snapshot, rates_apart
from borrowspec.design.truths import Truths
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.survival import ALL_EVENTS, Timing

MOST_PATIENTS = 20_000
_FEWEST_EVENTS = 0.01
"""Control hazards under which fewer events are expected are all as good as 0."""
_STEPS_OF_SPACING = 200
_ON_LATTICES = 31_250
_AFTER_THE_END = 1e300
"""A date that comes before only those of the entries and the events that never happen."""


@dataclass(frozen=True)
class Cohort:
    """One group's patients before any truth is chosen, as arrays (trials, patients)."""

    entry: Array
    """On the calendar, which starts with accrual."""
    longest: Array
    """The time from entry to dropout or to the end of the follow-up, whichever comes first."""
    cumulative_hazard: Array
    """That which the patient has reached at the event. It is a standard exponential under every truth."""


@dataclass(frozen=True)
class Followed:
    """The same patients as one analysis sees them. One who has not entered has a time of 0 and no event."""

    times: Array
    events: Array


def _cohort(draws: Draws, name: str, patients: int, timing: Timing) -> Cohort:
    entry = timing.entry_times(draws.uniforms(f"{name} entry", patients))
    longest = timing.end - entry
    if timing.dropout:
        longest = np.minimum(longest, -np.log(draws.uniforms(f"{name} dropout", patients)) / timing.dropout)
    return Cohort(entry, longest, -np.log(draws.uniforms(f"{name} event", patients)))


def _event_dates(cohorts: Sequence[Cohort], whole: Sequence[Followed]) -> list[Array]:
    """On the calendar; infinite for a patient without an event."""
    return [(cohort.entry + of.times) / of.events for cohort, of in zip(cohorts, whole, strict=True)]


class SurvivalSampler(Sampler):
    """For any number of arms, each with a constant hazard.

    An arm that stops takes no more patients. Those whom it has are still followed, and their events count.
    """

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        groups = [(arm, group) for arm in self.arms for group in arm.sampling.groups]
        self.patients = [round(float(arm.planned[group.planned_amount])) for arm, group in groups]
        self.timings = [Timing.of(arm.settings) for arm, _ in groups]
        planned = [look.sizes[0].get(ALL_EVENTS) for look in self.looks]
        self.events = [None if events is None else round(float(events)) for events in planned]
        """At each analysis; None for a final one that waits for the end of the follow-up."""
        if sum(self.patients) > MOST_PATIENTS:
            message = f"a trial of {sum(self.patients):,} patients is too large to simulate"
            raise refusal(trial.arms[0].sampling.at, f"{message}: the limit is {MOST_PATIENTS:,}; plan fewer")

    @property
    def trials_at_once(self) -> int:
        """A lattice of exposures costs much the same for any number of trials."""
        return _ON_LATTICES if has_lattices(self.arms) else super().trials_at_once

    def noise(self, draws: Draws) -> list[Cohort]:
        groups = enumerate(zip(self.patients, self.timings, strict=True))
        return [_cohort(draws, f"group {index}", patients, timing) for index, (patients, timing) in groups]

    def event_times(self, cohorts: Sequence[Cohort], truths: Truths) -> list[Array]:
        """For each group: each patient's time from entry to the event, if nothing else ended the follow-up."""
        pairs = zip(cohorts, truths.groups, strict=True)
        return [cohort.cumulative_hazard / hazard[:, None] for cohort, hazard in pairs]

    def data_of(self, groups: Sequence[Followed]) -> tuple[Values, ...]:
        """Each arm's data."""
        return tuple(
            {
                **arm.planned,
                arm.sampling.groups[0].outcome: followed.events.sum(1, dtype=float),
                arm.sampling.groups[0].size: followed.times.sum(1),
            }
            for arm, followed in zip(self.arms, groups, strict=True)
        )

    def _to_the_end(self, noise: Sequence[Cohort], truths: Truths) -> list[Followed]:
        return [
            Followed(np.minimum(times, cohort.longest), times <= cohort.longest)
            for cohort, times in zip(noise, self.event_times(noise, truths), strict=True)
        ]

    def _seen(
        self, cohorts: Sequence[Cohort], whole: Sequence[Followed], dates: Sequence[Array], look: int, today: Array
    ) -> Snapshot:
        """At the analysis with this index, which waits for a number of events that is reached `today`."""
        seen = [
            Followed(np.clip(today - cohort.entry, 0, of.times), of_events <= today)
            for cohort, of, of_events in zip(cohorts, whole, dates, strict=True)
        ]
        entered = np.stack([(cohort.entry <= today).sum(1) for cohort in cohorts], 1)
        takes_place = (today[:, 0] < _AFTER_THE_END) | (self.events[look] == self.events[-1])
        return Snapshot(self.data_of(seen), entered.sum(1), takes_place, entered)

    def _days(self, dates: Sequence[Array]) -> Array:
        """Of the analyses, as (looks, trials, 1). One that the follow-up does not reach is far off, and sees it all."""
        in_order = np.hstack(dates)
        in_order.sort(1)
        return np.asarray(np.minimum(in_order.T[np.array(self.events) - 1, :, None], _AFTER_THE_END))

    def snapshots(self, noise: list[Cohort], truths: Truths) -> list[Snapshot]:
        whole = self._to_the_end(noise, truths)
        if self.events[-1] is None:
            return [Snapshot(self.data_of(whole), np.full(len(truths), sum(self.patients)), np.ones(len(truths), bool))]
        dates = _event_dates(noise, whole)
        return [self._seen(noise, whole, dates, look, today) for look, today in enumerate(self._days(dates))]

    def after_stops(self, noise: list[Cohort], truths: Truths, stops: Array, look: int) -> Snapshot:
        """What one analysis sees, if each arm takes no patients after the analysis in `stops` (arms, trials)."""
        cohorts, whole = list(noise), self._to_the_end(noise, truths)
        dates = _event_dates(noise, whole)
        for earlier in np.unique(stops[stops < look]).tolist():
            today = self._days(dates)[earlier]
            for arm, cohort in enumerate(cohorts):
                is_late = (stops[arm, :, None] == earlier) & (cohort.entry > today)
                cohorts[arm] = replace(cohort, entry=np.where(is_late, np.inf, cohort.entry))
                dates[arm] = np.where(is_late, np.inf, dates[arm])
        return self._seen(cohorts, whole, dates, look, self._days(dates)[look])

    def tables(self, snapshot: Snapshot) -> ExposureTables:
        return ExposureTables(self.trial, snapshot.data, len(snapshot))

    def _expected_events(self, hazard: float) -> float:
        """If every group had this hazard."""
        by_group = zip(self.patients, self.timings, strict=True)
        events = hazard * sum(patients * timing.mean_time_at_risk(hazard) for patients, timing in by_group)
        return min(events, self.events[-1] or np.inf)

    def controls_across(self, low: float, high: float) -> Array:
        """The log of a hazard has a standard error of one over the root of the number of events."""
        longest_exposure = sum(self.patients) * max(timing.end for timing in self.timings)
        first = np.clip(np.divide(_FEWEST_EVENTS, longest_exposure), low, high)
        logs = np.linspace(np.log(first), np.log(high), _STEPS_OF_SPACING)
        return rates_apart(low, high, logs, np.array([self._expected_events(hazard) for hazard in np.exp(logs[1:])]))
