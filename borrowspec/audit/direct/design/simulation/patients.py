"""Survival trials, patient by patient. Arrays are (trials, patients), with the groups side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.likelihoods.settings import periods_in
from borrowspec.likelihoods.survival import ACCRUAL, DROPOUT, LAST_FOLLOW_UP


@dataclass(frozen=True)
class GroupPlan:
    """How many patients one group has, and its calendar."""

    patients: int
    durations: Array
    rates: Array
    """Of each period of accrual."""
    follow_up: float
    dropout: float


def group_plans(trial: DirectTrial) -> list[GroupPlan]:
    """The treatment comes before the control."""
    plans = []
    for arm in trial.analysis.arms:
        settings = {symbol: trial.value(formula) for symbol, formula in arm.sampling.settings.items()}
        durations, rates = np.transpose(periods_in(ACCRUAL, settings) or [(settings[ACCRUAL.symbol], 1)])
        for group in arm.sampling.groups:
            patients = round(trial.value(arm.sampling.planned[group.planned_amount]))
            plans.append(
                GroupPlan(patients, durations, rates, settings[LAST_FOLLOW_UP.symbol], settings[DROPOUT.symbol])
            )
    return plans


@dataclass(frozen=True)
class SeenPatients:
    """What is known of each patient on some day."""

    group: Array
    """The index of each patient's group, which is the same in every trial."""
    entry: Array
    times: Array
    events: Array
    has_entered: Array

    def __getitem__(self, trials: Array) -> "SeenPatients":
        return SeenPatients(self.group, *(of[trials] for of in (self.entry, self.times, self.events, self.has_entered)))

    def at_event(self, rank: int) -> "SeenPatients":
        """The same patients on the day of this event, counted from 1. A trial that has fewer is seen to its end."""
        dates = np.where(self.events, self.entry + self.times, np.inf)
        is_among_first = dates.argsort(1).argsort(1) < rank
        today = np.where(is_among_first, dates, -np.inf).max(1, keepdims=True)
        has_entered = self.has_entered & (self.entry <= today)
        events = self.events & is_among_first
        times = np.where(events, self.times, np.minimum(self.times, today - self.entry))
        return SeenPatients(self.group, self.entry, np.where(has_entered, times, 0), events, has_entered)

    def totals(self, group: int, start: float = 0.0, end: float = np.inf) -> tuple[Array, Array]:
        """One group's events and time at risk, between two times from entry."""
        times, events = self.times[:, self.group == group], self.events[:, self.group == group]
        return (events & (start < times) & (times <= end)).sum(1), (np.clip(times, start, end) - start).sum(1)


def _entries(random: np.random.Generator, plan: GroupPlan, shape: tuple[int, int]) -> Array:
    """A period by its share of the patients, and then a time within it."""
    weights = plan.durations * plan.rates if len(plan.durations) > 1 else np.ones(1)
    periods = random.choice(len(weights), shape, p=weights / weights.sum())
    return np.cumsum(plan.durations)[periods] - plan.durations[periods] * random.random(shape)


def _event_times(random: np.random.Generator, hazards: Array, cuts: Array, shape: tuple[int, int]) -> Array:
    """`hazards` are (trials, intervals). A patient who outlives an interval starts a fresh wait in the next."""
    times = np.full(shape, np.inf)
    for hazard, start, end in zip(hazards.T, np.append(0, cuts), np.append(cuts, np.inf), strict=True):
        candidates = start + random.standard_exponential(shape) / hazard[:, None]
        times = np.where(np.isinf(times) & (candidates <= end), candidates, times)
    return times


def whole_trials(
    random: np.random.Generator, plans: Sequence[GroupPlan], hazards: Sequence[Array], cuts: Array
) -> SeenPatients:
    """At the end of the follow-up. Each group's `hazards` are (trials, intervals), between the `cuts`."""
    parts = []
    for plan, of_group in zip(plans, hazards, strict=True):
        shape = (len(of_group), plan.patients)
        entry = _entries(random, plan, shape)
        event_times = _event_times(random, of_group, cuts, shape)
        lost = random.standard_exponential(shape) / np.float64(plan.dropout)
        censored = np.minimum(lost, plan.durations.sum() + plan.follow_up - entry)
        parts.append((entry, np.minimum(event_times, censored), event_times < censored))
    entry, times, events = map(np.hstack, zip(*parts, strict=True))
    group = np.repeat(np.arange(len(plans)), [plan.patients for plan in plans])
    return SeenPatients(group, entry, times, events, np.ones(entry.shape, bool))
