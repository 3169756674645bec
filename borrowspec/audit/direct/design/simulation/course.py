"""Takes the audit's own trials through the analyses, and keeps how each one ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from borrowspec.audit.direct.design.simulation.cells import CellPosteriors
from borrowspec.audit.direct.design.simulation.patients import SeenPatients, group_plans, whole_trials
from borrowspec.audit.direct.design.simulation.posteriors import DirectAnalysis
from borrowspec.audit.direct.integration.solvers import ArrayFunction
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.looks import DirectLook, final_analysis, planned_looks, planned_sizes
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.likelihoods.survival import ALL_EVENTS
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredMean, LookRule

TRIALS = 20_000
SEED = 20_250_101
_AT_ONCE, _PATIENTS_AT_ONCE = 5000, 1_000_000
_WORK_OF_TRIAL = 50
"""In evaluations of a density, at each analysis."""

AtEnd = Callable[[CellPosteriors], Array]
"""A number for each trial, from its posterior."""


@dataclass(frozen=True)
class Endings:
    """Every array has the trials on its last axis."""

    success: Array
    futility: Array
    """As (analyses, trials): whether the trial ends there for that reason."""
    success_ignoring_futility: Array
    patients: Array
    statistic: Array
    """Of the posterior that ends the trial, if one was asked for."""


def endings_of(analysed: Array) -> Endings:
    """From (4, analyses, trials): success, futility without success, the patients so far, and the statistic."""
    success, futility, patients, values = analysed
    would_end = success + futility > 0
    would_end[-1] = True
    ends = would_end & (would_end.cumsum(0) == 1)
    at_end = (np.where(ends, of_looks, 0).sum(0) for of_looks in (patients, values))
    return Endings(ends * success, ends * futility, success.max(0), *at_end)


def _unchanged(values: Array) -> Array:
    return values


def _is_met(trial: DirectTrial, rule: LookRule, posteriors: CellPosteriors) -> Array:
    assert not isinstance(rule, DeclaredForecast), "a simulated design is refused with one"
    event = rule.event
    quantity: ArrayFunction = trial.derived(event.quantity) if event.quantity in trial.analysis.derived else _unchanged
    if isinstance(rule, DeclaredMean):
        value = posteriors.mean_of(quantity)
    else:
        value = 1.0
        if event.upper is not None:
            value = posteriors.below(quantity, trial.value(event.upper), event.closed[1])
        if event.lower is not None:
            value = value - posteriors.below(quantity, trial.value(event.lower), not event.closed[0])
    threshold = trial.value(rule.threshold)
    return value > threshold if ">" in rule.comparison else value < threshold


def meets(trial: DirectTrial, rules: Sequence[LookRule], posteriors: CellPosteriors, count: int) -> Array:
    """Whether each of so many trials meets all the rules. An empty list is never met."""
    if not rules:
        return np.zeros(count, bool)
    return np.all([_is_met(trial, rule, posteriors) for rule in rules], 0)


def covers(level: float, truth: float, posteriors: CellPosteriors) -> Array:
    """Whether each equal-tailed interval holds the truth."""
    tail = (1 - level) / 2
    below = partial(posteriors.below, _unchanged, truth)
    return (below(closed=True) >= tail) & (below(closed=False) < 1 - tail)


class SecondSimulation:
    """Of one analysis of a survival trial. Every trial is judged at every analysis, and the tallies are read off."""

    def __init__(self, trial: DirectTrial) -> None:
        self.trial = trial
        self.analysis = DirectAnalysis(trial)
        self.plans = group_plans(trial)
        self.looks = [*planned_looks(trial), final_analysis(trial, planned_sizes(trial))]

    def _analysed(self, whole: SeenPatients, look: DirectLook, statistic: AtEnd | None) -> Array:
        """As (4, trials): success, futility, the patients who have entered, and the statistic."""
        count = len(whole.times)
        self.trial.effort.spend(_WORK_OF_TRIAL * count)
        seen, takes_place = whole, np.ones(count, bool)
        if ALL_EVENTS in look.sizes[0]:
            rank = round(float(look.sizes[0][ALL_EVENTS]))
            seen = whole.at_event(rank)
            if look is not self.looks[-1]:
                takes_place = whole.events.sum(1) >= rank
        posteriors = self.analysis.posteriors(seen)
        success, futility = (
            takes_place & meets(self.trial, rules, posteriors, count) for rules in (look.success, look.futility)
        )
        values = statistic(posteriors) if statistic else np.zeros(count)
        return np.stack([success, futility & ~success, seen.has_entered.sum(1), values])

    def endings(self, hazards: Sequence[Array], statistic: AtEnd | None = None) -> Endings:
        """Each group's `hazards` have a row for each trial: one hazard, or one for each interval of a baseline."""
        random = np.random.default_rng(SEED)
        design = self.trial.analysis.design
        assert design
        cuts = np.array([self.trial.value(cut) for cut in design.cuts[: hazards[0].shape[1] - 1]])
        at_once = min(_AT_ONCE, _PATIENTS_AT_ONCE // max(sum(plan.patients for plan in self.plans), 1))
        parts = []
        for start in range(0, len(hazards[0]), at_once):
            whole = whole_trials(random, self.plans, [of[start : start + at_once] for of in hazards], cuts)
            parts.append(np.stack([self._analysed(whole, look, statistic) for look in self.looks], 1))
        return endings_of(np.concatenate(parts, -1))
