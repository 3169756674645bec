"""Which outcomes of a trial meet a condition: every outcome's posterior by direct integration, one at a time."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial

import numpy as np
from scipy.special import ndtri

from borrowspec.audit.direct.design.outcomes import Axis, Counts, Estimates
from borrowspec.audit.direct.design.searches import Stretch, Threshold, crossings, root_between
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import Array, Values
from borrowspec.audit.direct.model.arms import OUTCOMES, Fit
from borrowspec.audit.direct.model.mixtures import Distribution
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.expressions.symbols import datum
from borrowspec.spec.plan import DeclaredCriterion

Outcome = tuple[float, ...]
Condition = DeclaredCriterion | tuple[float, bool]
"""A criterion; or a value, which the interval's upper end (True) or lower end must not exclude."""
MAX_OUTCOMES = 100_000
"""That are analysed one by one, in one design."""
_KEPT_FITS, _PROBABILITY = 4000, 1500


class Verdicts:
    """An outcome is the first arm's, followed by the control arm's if there is one."""

    def __init__(self, trial: DirectTrial, sizes: Sequence[Values], axis: Axis, searched: int = 0) -> None:
        """`sizes` are each arm's final data but for the outcome.

        Searches run along `axis`, the outcomes of the arm at position `searched`, with the other arm's outcome held.
        """
        self.trial, self.effort, self.sizes = trial, trial.effort, sizes
        self.axis, self.searched = axis, searched
        self.logistic = trial.arms[0].key == "logistic"
        self.whole = isinstance(axis, Counts)
        self.fit, self.margin = lru_cache(_KEPT_FITS)(self._fit), cache(self._margin)
        self._direction, self._root = cache(self._direction_of), cache(self._root_between)
        self._thresholds: dict[Condition, dict[Outcome, Threshold]] = {}
        self._analysed = 0

    def _fit(self, index: int, outcome: Outcome) -> Fit:
        arm = self.trial.arms[index]
        names = ("treatment.events", "control.events") if self.logistic else (OUTCOMES[arm.key],)
        return arm.posterior({**self.sizes[index], **dict(zip(map(datum, names), np.array(outcome), strict=True))})

    def fits(self, outcome: Outcome) -> list[Fit]:
        parts = [outcome] if self.logistic else [(value,) for value in outcome]
        return [self.fit(index, part) for index, part in enumerate(parts)]

    def posterior(self, outcome: Outcome) -> Distribution:
        if self.has_empty_cell(outcome):
            raise Unchecked("the normal approximation has no posterior after an empty cell")
        posterior = self.trial.combined(self.fits(outcome))
        self.effort.spend(_PROBABILITY * posterior.pairs)
        return posterior

    def has_empty_cell(self, outcome: Outcome) -> bool:
        if not self.logistic or self.trial.analysis.arms[0].sampling.intercept:
            return False
        sizes = (self.sizes[0][datum(f"{arm}.n")] for arm in ("treatment", "control"))
        return any(events in (0, size) for events, size in zip(outcome, sizes, strict=True))

    def _margin(self, condition: Condition, outcome: Outcome) -> float:
        """Positive where the condition holds."""
        self.effort.spend()
        self._analysed += 1
        if self._analysed > MAX_OUTCOMES:
            raise Unchecked("there are too many outcomes to analyse one by one")
        if isinstance(condition, tuple):
            (value, upper), posterior = condition, self.posterior(outcome)
            tail = 1 - posterior.below(value, closed=False) if upper else posterior.below(value)
            return tail - (1 - self.trial.level) / 2
        if self.has_empty_cell(outcome):
            return -1.0
        excess = self.trial.excess(condition, self.posterior(outcome))
        # Only a count has a chance of tying with a threshold.
        return self.trial.untied(condition, excess) if self.whole else excess

    def _direction_of(self, condition: Condition) -> int:
        """1 if a higher outcome of the searched arm can only help, -1 if it can only harm, and 0 if that is unknown."""
        if not self.trial.arms[self.searched].is_ordered:
            return 0
        # A higher outcome of the control lowers the contrast.
        sign = -1 if self.searched else 1
        if isinstance(condition, tuple):
            return sign if condition[1] else -sign
        return sign * self.trial.direction(condition)

    def _along(self, condition: Condition, held: Outcome, value: float) -> float:
        return self.margin(condition, (*held, value) if self.searched else (value, *held))

    def _straightened(self, condition: Condition, held: Outcome, value: float) -> float:
        """The margin on the probit scale, where it is nearly linear in an estimate, so that a root takes few steps."""
        margin = self._along(condition, held, value)
        if self.whole:
            return margin
        if isinstance(condition, tuple):
            needed = (1 - self.trial.level) / 2
        else:
            needed = self.trial.value(condition.threshold if ">" in condition.comparison else 1 - condition.threshold)
        return float(np.diff(ndtri(np.clip([needed, needed + margin], 1e-16, 1 - 1e-16)))[0])

    def _by_threshold(self, condition: Condition, held: Outcome, probes: Array) -> list[Stretch]:
        thresholds = self._thresholds.setdefault(condition, {})
        guess = float(np.median(probes))
        if held not in thresholds:
            # Outcomes are mostly asked for in order, so the last threshold is a near one.
            last = next(reversed(thresholds.values()), None)
            if last and last.place is not None:
                guess = last.place
            margin, rises = partial(self._straightened, condition, held), self._direction(condition) > 0
            thresholds[held] = Threshold(margin, rises, self.axis.unit, self.whole)
        return thresholds[held].stretches(float(probes.min()), float(probes.max()), guess)

    def _root_between(self, condition: Condition, held: Outcome, bracket: Stretch) -> float:
        return root_between(partial(self._along, condition, held), bracket, self.axis.unit)

    def _by_scan(self, condition: Condition, held: Outcome, probes: Array) -> list[Stretch]:
        def look(value: float) -> tuple[float, Array]:
            weights = self.fit(self.searched, (value,)).log_weights if isinstance(self.axis, Estimates) else np.zeros(0)
            return self._along(condition, held, value), weights

        met = self._along(condition, held, float(probes.min())) > 0
        ends = [-np.inf] if met else []
        for bracket in crossings(look, probes, self.whole):
            if self.whole:
                ends.append(bracket[0] if met else bracket[1])
            else:
                ends.append(self._root(condition, held, bracket))
            met = not met
        if met:
            ends.append(np.inf)
        return list(zip(ends[::2], ends[1::2], strict=True))

    def stretches(self, condition: Condition, held: Outcome, probes: Array) -> list[Stretch]:
        """The searched arm's outcomes that meet the condition. They are right across the range of the probes."""
        search = self._by_threshold if self._direction(condition) else self._by_scan
        return search(condition, held, probes)
