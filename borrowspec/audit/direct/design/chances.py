"""The probability that a trial's outcome meets some conditions, as a sum or an integral over its outcomes."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.interpolate import make_interp_spline

from borrowspec.audit.direct.design.outcomes import (
    CountAxis,
    EstimateAxis,
    LikelyCounts,
    LikelyEstimates,
    LikelyOutcomes,
    OutcomeAxis,
    TrueValues,
    lattice_error,
    planned_axis,
)
from borrowspec.audit.direct.design.searches import common
from borrowspec.audit.direct.design.verdicts import Condition, Forecast, Outcome, OutcomeAnalyses, OutcomeSearch
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber

MOST_OUTCOMES = 100_000
"""That are analysed one by one, for one number."""
TOO_MANY_TO_ANALYSE = "there are too many outcomes to analyse one by one"
EVERY_OUTCOME = 5000
"""Where a verdict may change several times, all the likely counts are analysed if they are at most this many."""
_PROBES_IF_MONOTONE = 3
"""About how many outcomes it takes to find a single change of verdict, starting from that of the last row."""
_LOPSIDED = 4
"""A control estimate this many times more variable than the treatment's is searched along, not summed over."""
_HALVINGS = 5
_SPLINE_DEGREE, _SPLINE_POINTS = 7, 8001


def _searched_position(trial: DirectTrial, axes: Sequence[OutcomeAxis]) -> int:
    """Along which group's outcomes a change of verdict is sought. The other group's outcomes are summed over."""
    if len(trial.arms) == 1:
        return 0
    treatment, control = axes
    if isinstance(control, CountAxis):
        # The verdict changes only once along the counts of an ordered arm, so few of them need to be analysed.
        only_control_is_ordered = trial.arms[1].is_ordered and not trial.arms[0].is_ordered
        return int(isinstance(treatment, CountAxis) and only_control_is_ordered and control.size > 0)
    # Given a control that decides nearly alone, the chance of success is a step that no lattice could follow.
    return int(not isinstance(treatment, EstimateAxis) or control.se > _LOPSIDED * treatment.se)


def _mean_over_estimates(estimates: LikelyEstimates, together: Array, alone: Array) -> RecomputedNumber:
    """The mean of a chance over one arm's estimate.

    At each estimate, `together` is the chance of all the conditions, and `alone` has a column for that of each.
    """
    masses = estimates.masses
    if alone.shape[1] == 1 or not np.allclose(together, alone.min(1), rtol=0, atol=1e-9):
        return RecomputedNumber(float(masses @ together), 1, lattice_error(together * masses, estimates.values))
    # Where one criterion takes over from another there is a corner, so each is interpolated by itself.
    finer = np.linspace(estimates.values[0], estimates.values[-1], _SPLINE_POINTS)
    each = make_interp_spline(estimates.values, alone, _SPLINE_DEGREE)(finer)
    error = max(lattice_error(chances * masses, estimates.values) for chances in alone.T)
    return RecomputedNumber(float(each.min(1) @ estimates.masses_at(finer)), 1, error)


class DirectDesign:
    """One analysis whose outcomes are still open."""

    def __init__(self, analyses: OutcomeAnalyses, axes: Sequence[OutcomeAxis]) -> None:
        """`axes` are each group's outcomes at this analysis."""
        self.trial = analyses.trial
        self.axes = axes
        self.analyses = analyses
        self.along_treatment = OutcomeSearch(analyses, axes[0], 0)
        self.search = self.along_treatment
        if _searched_position(self.trial, axes):
            self.search = OutcomeSearch(analyses, axes[1], 1)

    @staticmethod
    def at_sizes(
        trial: DirectTrial, sizes: Sequence[Values], lean: int = 0, forecast: Forecast | None = None
    ) -> "DirectDesign":
        """Each arm has these sizes, and all its data are still to come. The rest is as in `OutcomeAnalyses`."""
        axes = []
        for arm, of_arm in zip(trial.arms, sizes, strict=True):
            axes += [planned_axis(group.likelihood, of_arm[group.size], trial.effort) for group in arm.groups]
        whole = all(isinstance(axis, CountAxis) for axis in axes)
        return DirectDesign(OutcomeAnalyses(trial, sizes, whole, lean, forecast), axes)

    def probes(self, conditions: Sequence[Condition], searched: LikelyOutcomes, rows: int) -> Array:
        """Where a search starts, for each of so many outcomes of the other group. Raises Unchecked for too many."""
        probes, analysed = searched.values, _PROBES_IF_MONOTONE
        if not all(self.search.direction(condition) for condition in conditions):
            if isinstance(searched, LikelyCounts) and rows * len(probes) > EVERY_OUTCOME:
                probes = searched.thinned(self.trial.effort(1.0, 0.75))
            analysed = len(probes)
        if rows * analysed > MOST_OUTCOMES:
            raise Unchecked(TOO_MANY_TO_ANALYSE)
        return probes

    def _chances_given(
        self, conditions: Sequence[Condition], searched: LikelyOutcomes, held: Sequence[Outcome]
    ) -> Array:
        """A row for each outcome of the other group: the chance of all the conditions, and then that of each."""
        probes = self.probes(conditions, searched, len(held))
        rows = []
        for outcome in held:
            self.trial.effort.spend()
            each = [self.search.stretches(condition, outcome, probes) for condition in conditions]
            rows.append([searched.chance(stretches) for stretches in (common(each), *each)])
        return np.array(rows)

    def chance(self, conditions: Sequence[Condition], truths: Sequence[TrueValues]) -> RecomputedNumber:
        """The probability that the outcome meets all the conditions, under each group's truth."""
        likely = [partial(axis.under, truth) for axis, truth in zip(self.axes, truths, strict=True)]
        return self.chance_among(conditions, likely)

    def chance_among(
        self, conditions: Sequence[Condition], likely: Sequence[Callable[[int], LikelyOutcomes]]
    ) -> RecomputedNumber:
        """The same, given each group's likely outcomes as a function of how often their lattice is halved."""
        position = self.search.position
        searched = likely[position](0)
        if len(likely) == 1:
            return RecomputedNumber(float(self._chances_given(conditions, searched, [()])[0, 0]), 1, searched.left_out)
        for halvings in range(_HALVINGS):
            others = likely[1 - position](halvings)
            chances = self._chances_given(conditions, searched, [(value,) for value in others.values.tolist()])
            if isinstance(others, LikelyCounts):
                return RecomputedNumber(float(others.masses @ chances[:, 0]), 1, searched.left_out + others.left_out)
            chance = _mean_over_estimates(others, chances[:, 0], chances[:, 1:])
            if chance.error < self.trial.effort(1e-5, 3e-7):
                break
        return chance
