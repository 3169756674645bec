"""Which outcomes of a trial meet a condition: each outcome's posterior by direct integration, one at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.special import ndtri

from borrowspec.audit.direct.design.outcomes import CountAxis, OutcomeAxis
from borrowspec.audit.direct.design.searches import MonotoneMargin, Stretch, change_between, scan
from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredMean, LookRule

Outcome = tuple[float, ...]
"""One for each group: the treatment's, and then the control's if there is one."""

NEAR_TIE = 1e-7
"""A posterior probability this near its threshold may fall on either side of it in two sound computations."""
_NEIGHBOURS = 6


@dataclass(frozen=True)
class IntervalReaches:
    """The condition that one end of the posterior interval does not exclude a value."""

    value: float
    upper: bool
    """Whether it is the upper end."""

    @property
    def text(self) -> str:
        return f"upper >= {self.value}" if self.upper else f"lower <= {self.value}"


Condition = LookRule | IntervalReaches
Forecast = Callable[[Sequence[Values], Sequence[DirectPosterior]], float]
"""The predictive probability of the final success, from each arm's data and posterior at a look."""


class OutcomeAnalyses:
    """The analysis of each outcome that a trial can have. It is made once, when it is first needed."""

    def __init__(
        self, trial: DirectTrial, sizes: Sequence[Values], whole: bool, lean: int = 0, forecast: Forecast | None = None
    ) -> None:
        """`sizes` are each arm's data but for the outcomes, and `whole` says that those are counts.

        With a `lean` of 1 a count that nearly ties with a threshold meets the criterion, and with -1 it does not.
        An interim analysis has a `forecast`.
        """
        self.trial = trial
        self.regression = trial.analysis.arms[0].sampling.regression
        self.is_approximate = trial.analysis.arms[0].sampling.is_approximate
        """Whether the groups are reduced to an estimate, which some outcomes do not have."""
        self.sizes = sizes
        self._whole = whole
        self._lean = lean
        self._forecast = forecast
        self._predicted = cache(self._predictive_success)
        self.margin = cache(self._margin)

    def _data(self, index: int, outcome: Outcome) -> Values:
        """The data of the arm at this position, from the outcomes of its groups."""
        symbols = [group.outcome for group in self.trial.analysis.arms[index].sampling.groups]
        return {**self.sizes[index], **dict(zip(symbols, np.array(outcome), strict=True))}

    def fit(self, index: int, outcome: Outcome) -> DirectPosterior:
        """The posterior of the arm at this position, after the outcomes of its groups."""
        return self.trial.arms[index].kept_posterior(tuple(self._data(index, outcome).items()))

    def _data_by_arm(self, outcome: Outcome) -> list[Values]:
        """A regression's one arm takes both outcomes."""
        if len(self.trial.arms) == 1:
            return [self._data(0, outcome)]
        return [self._data(index, (value,)) for index, value in enumerate(outcome)]

    def fits(self, outcome: Outcome) -> list[DirectPosterior]:
        """Each arm's posterior."""
        by_arm = zip(self.trial.arms, self._data_by_arm(outcome), strict=True)
        return [arm.kept_posterior(tuple(data.items())) for arm, data in by_arm]

    def _predictive_success(self, outcome: Outcome) -> float:
        assert self._forecast
        return self._forecast(self._data_by_arm(outcome), self.fits(outcome))

    def has_posterior(self, outcome: Outcome) -> bool:
        """It has none if an approximation lacks its estimate or standard error, as after an empty cell."""
        if not (self.regression and self.is_approximate):
            return True
        data = self._data(0, outcome)
        return all(np.isfinite(value_of(statistic, data)) for statistic in self.regression.statistics.values())

    def posterior(self, outcome: Outcome) -> TabulatedDistribution:
        return self.trial.booked(self.fits(outcome))

    def needed(self, condition: Condition) -> float:
        """The probability that a condition's margin is measured from."""
        if isinstance(condition, IntervalReaches):
            return (1 - self.trial.level) / 2
        threshold = self.trial.value(condition.threshold)
        return threshold if ">" in condition.comparison else 1 - threshold

    def _excess(self, criterion: LookRule, outcome: Outcome) -> float:
        trial = self.trial
        if isinstance(criterion, DeclaredForecast):
            return trial.probability_excess(criterion, self._predicted(outcome))
        # Pairs of counts recur from one threshold to the next, and the probability of a contrast is costly.
        recurs = self._whole and len(trial.arms) > 1 and criterion.event.quantity not in trial.analysis.derived
        if recurs and not isinstance(criterion, DeclaredMean):
            return trial.probability_excess(criterion, trial.kept_probability(criterion.event, self.fits(outcome)))
        return trial.excess(criterion, self.posterior(outcome))

    def _margin(self, condition: Condition, outcome: Outcome) -> float:
        """Positive where the condition holds. An outcome without a posterior meets none."""
        self.trial.effort.spend()
        if not self.has_posterior(outcome):
            return -1.0
        if isinstance(condition, IntervalReaches):
            below = self.posterior(outcome).below(condition.value, closed=not condition.upper)
            return (1 - below if condition.upper else below) - self.needed(condition)
        excess = self._excess(condition, outcome)
        if not self._whole:
            # Only a count has a chance of tying with a threshold.
            return excess
        if self._lean:
            return excess + self._lean * self.trial.tie(condition, NEAR_TIE)
        return self.trial.untied(condition, excess)


class OutcomeSearch:
    """Finds the outcomes of one group that meet a condition, while the other group's outcome is held."""

    def __init__(self, analyses: OutcomeAnalyses, axis: OutcomeAxis, position: int) -> None:
        """`axis` holds the outcomes of the group at `position`: 0 for the treatment and 1 for the control."""
        self.position = position
        self.direction = cache(self._direction)
        self.first_guesses: dict[str, float] = {}
        """Where to start, by a criterion's text. Each search notes its edge here, so looks can share their guesses."""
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
        if isinstance(condition, DeclaredForecast) and self._analyses.regression:
            # Through the intercept, more events among the treated also predict more among the controls.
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
        if self._whole or isinstance(condition, DeclaredMean):
            return margin
        needed = self._analyses.needed(condition)
        at_threshold, at_value = ndtri(np.array([needed, needed + margin]).clip(1e-16, 1 - 1e-16))
        return float(at_value - at_threshold)

    def _start_from_neighbours(self, margins: dict[Outcome, MonotoneMargin], held: Outcome, probes: Array) -> None:
        """The edge moves smoothly with the other estimate, so a polynomial through the nearest ones foretells it."""
        known = [other for other, margin in margins.items() if not math.isnan(margin.slope)]
        nearest = sorted(known, key=lambda other: abs(other[0] - held[0]))[:_NEIGHBOURS]
        if len(nearest) < 2:
            return
        shares = [math.prod((held[0] - b) / (a - b) for (b,) in nearest if b != a) for (a,) in nearest]
        guess, slope = shares @ np.array([(margins[other].edge, margins[other].slope) for other in nearest])
        margins[held].start_near(guess, slope, probes[0], probes[-1])

    def _where_monotone(self, condition: Condition, held: Outcome, probes: Array) -> list[Stretch]:
        margins = self._monotone.setdefault(condition, {})
        if held not in margins:
            margin = partial(self._straightened, condition, held)
            margins[held] = MonotoneMargin(margin, self.direction(condition) > 0, self._axis.unit, self._whole)
            if not self._whole:
                self._start_from_neighbours(margins, held, probes)
        # The held outcomes and the looks come mostly in order, so the last edge is a near one.
        guess = self.first_guesses.get(condition.text, float(probes[len(probes) // 2]))
        stretches = margins[held].stretches(float(probes[0]), float(probes[-1]), guess)
        edge = margins[held].edge
        if edge is not None:
            self.first_guesses[condition.text] = edge
        return stretches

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
