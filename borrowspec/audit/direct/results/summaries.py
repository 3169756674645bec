"""A distribution's mean, spread and quantiles, each with the scale on which it is judged."""

from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np

from borrowspec.audit.direct.integration.effort import Absent, Exhausted, Unchecked
from borrowspec.audit.direct.integration.existence import Existence, log_absolute
from borrowspec.audit.direct.integration.formulas import PointFunction, log_sum
from borrowspec.audit.direct.integration.spans import Points
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import SMALLEST_UNIT, RecomputedNumber, RecomputedPart

FIELDS = ("mean", "sd", "variance", "median", "lower", "upper")
_ACCURACY = 1e-8
"""What the main computation states for a probability."""
_ROUNDING, _SMALLEST_WIDTH = 1e-6, 1e-140
"""No scale is less than this share of the value itself, plus this width."""


def may_diverge(distribution: TabulatedDistribution, power: int, log_size: PointFunction = log_absolute) -> bool:
    """Whether it is open that the moment of this power exists. Raises Absent if it certainly does not."""
    verdict = distribution.existence(lambda points: power * log_size(points))
    if verdict == Existence.INFINITE:
        raise Absent
    return verdict == Existence.UNDECIDED


def mean_of(distribution: TabulatedDistribution) -> RecomputedNumber:
    """On a scale that needs no quantile, and no variance, which may be infinite."""
    doubt = may_diverge(distribution, 1)
    mean = distribution.moments[0]
    return RecomputedNumber(
        mean, distribution.mean_deviation + _ROUNDING * abs(mean) + _SMALLEST_WIDTH, may_diverge=doubt
    )


def variance_of(distribution: TabulatedDistribution) -> RecomputedNumber:
    doubt = may_diverge(distribution, 2)
    variance = distribution.moments[1]
    return RecomputedNumber(variance, max(variance, SMALLEST_UNIT), may_diverge=doubt)


class DirectSummary:
    """The summaries of a distribution; or, with `derived`, of that monotone function of its variable."""

    def __init__(self, trial: DirectTrial, distribution: TabulatedDistribution, derived: str | None) -> None:
        self.distribution, self.effort = distribution, trial.effort
        self.accuracy, self.tail = trial.accuracy or _ACCURACY, (1 - trial.level) / 2
        self.at_points = trial.derived_at(derived) if derived else None
        self.function = trial.derived(derived) if derived else np.asarray
        self.log_size = trial.log_size(derived) if derived else log_absolute
        self._quantile_at = cache(partial(distribution.quantile, effort=self.effort))

    def _value_at(self, p: float) -> float:
        """The function at a quantile of the variable."""
        return float(self.function(self._quantile_at(p)))

    @cached_property
    def _probabilities(self) -> list[float]:
        """The probabilities at which the function has its lower end, its median and its upper end."""
        rising = [self.tail, 0.5, 1 - self.tail]
        if not self.at_points:
            return rising
        low, high = self._value_at(0.25), self._value_at(0.75)
        if low == high:
            low, high = self._value_at(self.tail), self._value_at(1 - self.tail)
        return rising if low <= high else rising[::-1]

    @cached_property
    def _moments(self) -> tuple[float, float]:
        if not self.at_points:
            return self.distribution.moments
        moments = self.distribution.moments_of(self.at_points, self.log_size)
        if np.isfinite(moments).all():
            return moments
        # The function or its square has left the floats at some node, though the moments may not have.
        x, masses = self.distribution.nodes()
        first, second = (log_sum(np.log(masses) + power * self.log_size(Points(x))) for power in (1, 2))
        if not (np.isfinite(moments[0]) or first < np.inf):
            raise Unchecked("the derived formula leaves the floats on the audit's grid")
        mean = moments[0]
        if not np.isfinite(mean):
            mean = np.sign(self.function(x[np.argmax(masses)])) * np.exp(first)
        return mean, np.exp(second + np.log1p(-np.exp(min(2 * first - second, -1e-16))))

    @cached_property
    def _scales(self) -> tuple[float, float]:
        """A quarter of the interval's width, and the least scale that floats allow."""
        try:
            lower, median, upper = map(self._value_at, self._probabilities)
        except Exhausted:
            raise
        except Unchecked:
            return float(np.sqrt(self._moments[1])), _SMALLEST_WIDTH
        floor = _ROUNDING * abs(median) + _SMALLEST_WIDTH
        return max((upper - lower) / 4, floor), floor

    def mean(self) -> RecomputedNumber:
        doubt = may_diverge(self.distribution, 1, self.log_size)
        mean, width = self._moments[0], self._scales[0]
        # Most of the mass may sit on one point, and the mean is then judged by what lies off it.
        skew = abs(mean - self._value_at(0.5))
        return RecomputedNumber(mean, width + skew + 1e-3 * self._light_sd(), may_diverge=doubt)

    def _light_sd(self) -> float:
        """The sd if the interval is a single point, and otherwise 0."""
        width, floor = self._scales
        return float(np.nan_to_num(np.sqrt(self._moments[1]), posinf=0)) if width == floor else 0.0

    def variance(self) -> RecomputedNumber:
        doubt = may_diverge(self.distribution, 2, self.log_size)
        variance = self._moments[1]
        return RecomputedNumber(variance, max(variance, self._scales[1] ** 2), may_diverge=doubt)

    def sd(self) -> RecomputedNumber:
        variance = self.variance()
        return RecomputedNumber(np.sqrt(variance.value), np.sqrt(variance.unit), may_diverge=variance.may_diverge)

    def _is_loose(self, p: float) -> bool:
        """Whether the distribution function is so flat beside the quantile that a probability's error moves it."""
        x, below = self._quantile_at(p), self.distribution.below
        step = 1e-6 * (self._quantile_at(1 - self.tail) - self._quantile_at(self.tail))
        return min(below(x + step) - p, p - below(x - step)) < self.accuracy

    def _quantile(self, index: int) -> RecomputedNumber:
        p = self._probabilities[index]
        shift = self.accuracy if self._is_loose(p) else 0
        first, second = self._value_at(p - shift), self._value_at(p + shift)
        return RecomputedNumber((first + second) / 2, self._scales[0], play=abs(second - first) / 2)

    def lower(self) -> RecomputedNumber:
        return self._quantile(0)

    def median(self) -> RecomputedNumber:
        return self._quantile(1)

    def upper(self) -> RecomputedNumber:
        return self._quantile(2)


def summary(
    trial: DirectTrial, distribution: Callable[[], TabulatedDistribution], derived: str | None = None
) -> RecomputedPart:
    """The FIELDS of a distribution, which is computed only when one of them is asked for."""
    whole = cache(lambda: DirectSummary(trial, distribution(), derived))

    def field(name: str) -> RecomputedNumber:
        number: RecomputedNumber = getattr(whole(), name)()
        return number

    return {name: partial(field, name) for name in FIELDS}
