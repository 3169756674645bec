"""Which outcomes of a trial meet a condition: each outcome's posterior by direct integration, one at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np
from scipy.special import ndtri

from borrowspec.audit.direct.design.outcomes import CountAxis, OutcomeAxis
from borrowspec.audit.direct.design.searches import MonotoneMargin, Stretch, change_between, scan
from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.spec.plan import DeclaredCriterion

Outcome = tuple[float, ...]
"""One for each group: the treatment's, and then the control's if there is one."""

NEAR_TIE = 1e-7
"""A posterior probability this near its threshold may fall on either side of it in two sound computations."""
_KEPT_FITS = 4000
_WORK_OF_PROBABILITY = 1500
"""In evaluations of a density, for each table or pair of tables."""


@dataclass(frozen=True)
class IntervalReaches:
    """The condition that one end of the posterior interval does not exclude a value."""

    value: float
    upper: bool
    """Whether it is the upper end."""


Condition = DeclaredCriterion | IntervalReaches


class OutcomeAnalyses:
    """The analysis of each outcome that a trial can have. It is made once, when it is first needed."""

    def __init__(self, trial: DirectTrial, sizes: Sequence[Values], whole: bool, lean: int = 0) -> None:
        """`sizes` are each arm's final data but for the outcomes, and `whole` says that those are counts.

        With a `lean` of 1 a count that nearly ties with a threshold meets the criterion, and with -1 it does not.
        """
        self.trial = trial
        self.regression = trial.analysis.arms[0].sampling.regression
        self.is_approximate = trial.analysis.arms[0].sampling.is_approximate
        """Whether the groups are reduced to an estimate, which some outcomes do not have."""
        self._sizes = sizes
        self._whole = whole
        self._lean = lean
        self.fit = lru_cache(_KEPT_FITS)(self._fit)
        self.margin = cache(self._margin)

    def _data(self, index: int, outcome: Outcome) -> Values:
        """The data of the arm at this position, from the outcomes of its groups."""
        symbols = [group.outcome for group in self.trial.analysis.arms[index].sampling.groups]
        return {**self._sizes[index], **dict(zip(symbols, np.array(outcome), strict=True))}

    def _fit(self, index: int, outcome: Outcome) -> DirectPosterior:
        return self.trial.arms[index].posterior(self._data(index, outcome))

    def fits(self, outcome: Outcome) -> list[DirectPosterior]:
        """Each arm's posterior. The arms take their groups' outcomes in turn."""
        fits, start = [], 0
        for index, arm in enumerate(self.trial.analysis.arms):
            end = start + len(arm.sampling.groups)
            fits.append(self.fit(index, outcome[start:end]))
            start = end
        return fits

    def has_posterior(self, outcome: Outcome) -> bool:
        """It has none if an approximation lacks its estimate or standard error, as after an empty cell."""
        if not (self.regression and self.is_approximate):
            return True
        data = self._data(0, outcome)
        return all(np.isfinite(value_of(statistic, data)) for statistic in self.regression.statistics.values())

    def posterior(self, outcome: Outcome) -> TabulatedDistribution:
        posterior = self.trial.combined(self.fits(outcome))
        self.trial.effort.spend(_WORK_OF_PROBABILITY * posterior.pairs)
        return posterior

    def needed(self, condition: Condition) -> float:
        """The probability that a condition's margin is measured from."""
        if isinstance(condition, IntervalReaches):
            return (1 - self.trial.level) / 2
        threshold = self.trial.value(condition.threshold)
        return threshold if ">" in condition.comparison else 1 - threshold

    def _margin(self, condition: Condition, outcome: Outcome) -> float:
        """Positive where the condition holds. An outcome without a posterior meets none."""
        self.trial.effort.spend()
        if not self.has_posterior(outcome):
            return -1.0
        posterior = self.posterior(outcome)
        if isinstance(condition, IntervalReaches):
            below = posterior.below(condition.value, closed=not condition.upper)
            return (1 - below if condition.upper else below) - self.needed(condition)
        excess = self.trial.excess(condition, posterior)
        if not self._whole:
            # Only a count has a chance of tying with a threshold.
            return excess
        if self._lean:
            needed = self.needed(condition)
            return excess + self._lean * min(NEAR_TIE, 1e-3 * needed, 1e-3 * (1 - needed))
        return self.trial.untied(condition, excess)


class OutcomeSearch:
    """Finds the outcomes of one group that meet a condition, while the other group's outcome is held."""

    def __init__(self, analyses: OutcomeAnalyses, axis: OutcomeAxis, position: int) -> None:
        """`axis` holds the outcomes of the group at `position`: 0 for the treatment and 1 for the control."""
        self.position = position
        self.direction = cache(self._direction)
        self._analyses = analyses
        self._axis = axis
        self._whole = isinstance(axis, CountAxis)
        self._change = cache(self._change_between)
        self._monotone: dict[Condition, dict[Outcome, MonotoneMargin]] = {}

    def _direction(self, condition: Condition) -> int:
        """1 if a higher outcome can only help to meet the condition, -1 if it can only harm, and 0 if that is open."""
        trial = self._analyses.trial
        if not trial.arms[self.position].is_ordered:
            return 0
        # A higher outcome of the control lowers the contrast.
        sign = -1 if self.position else 1
        if isinstance(condition, IntervalReaches):
            return sign if condition.upper else -sign
        return sign * trial.direction(condition)

    def _margin(self, condition: Condition, held: Outcome, value: float) -> float:
        outcome = (*held, value) if self.position else (value, *held)
        return self._analyses.margin(condition, outcome)

    def _straightened(self, condition: Condition, held: Outcome, value: float) -> float:
        """The margin on the probit scale, where it is nearly linear in an estimate, so that a root takes few steps."""
        margin = self._margin(condition, held, value)
        if self._whole:
            return margin
        needed = self._analyses.needed(condition)
        at_threshold, at_value = ndtri(np.clip([needed, needed + margin], 1e-16, 1 - 1e-16))
        return float(at_value - at_threshold)

    def _where_monotone(self, condition: Condition, held: Outcome, probes: Array) -> list[Stretch]:
        margins = self._monotone.setdefault(condition, {})
        guess = float(probes[len(probes) // 2])
        if held not in margins:
            # The held outcomes come mostly in order, so the last edge is a near one.
            last = next(reversed(margins.values()), None)
            if last and last.edge is not None:
                guess = last.edge
            margin = partial(self._straightened, condition, held)
            margins[held] = MonotoneMargin(margin, self.direction(condition) > 0, self._axis.unit, self._whole)
        return margins[held].stretches(float(probes[0]), float(probes[-1]), guess)

    def _change_between(self, condition: Condition, held: Outcome, bracket: Stretch, rises: bool) -> Stretch:
        return change_between(partial(self._margin, condition, held), bracket, rises, self._whole, self._axis.unit)

    def _look(self, condition: Condition, held: Outcome, value: float) -> tuple[float, Array]:
        """The margin, and the log weights of the searched arm's components. A regression's group has none."""
        margin = self._margin(condition, held, value)
        if self._analyses.regression:
            return margin, np.zeros(0)
        return margin, self._analyses.fit(self.position, (value,)).log_weights

    def _by_scan(self, condition: Condition, held: Outcome, probes: Array) -> list[Stretch]:
        ends = []
        if self._margin(condition, held, float(probes[0])) > 0:
            ends.append(-np.inf)
        for bracket, rises in scan(partial(self._look, condition, held), probes, self._whole):
            before, after = self._change(condition, held, bracket, rises)
            ends.append(after if rises else before)
        if len(ends) % 2:
            ends.append(np.inf)
        return list(zip(ends[::2], ends[1::2], strict=True))

    def stretches(self, condition: Condition, held: Outcome, probes: Array) -> list[Stretch]:
        """The outcomes that meet the condition. They are right across the range of the probes, which rise."""
        if self.direction(condition):
            return self._where_monotone(condition, held, probes)
        return self._by_scan(condition, held, probes)
