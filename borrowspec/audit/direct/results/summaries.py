"""A distribution's mean, spread and quantiles, each with the scale on which it is judged."""

from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np

from borrowspec.audit.direct.integration.effort import Absent, Exhausted, Unchecked
from borrowspec.audit.direct.integration.formulas import log_sum
from borrowspec.audit.direct.integration.ranges import Points
from borrowspec.audit.direct.model.mixtures import Distribution
from borrowspec.audit.direct.model.tails import LogFunction, Moment, log_absolute
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import Mirror, Number

FIELDS = ("mean", "sd", "variance", "median", "lower", "upper")
_ACCURACY = 1e-8
"""What the main computation states for a probability."""


def may_diverge(distribution: Distribution, power: int, log_size: LogFunction = log_absolute) -> bool:
    """Whether it is open that the moment of this power exists. Raises Absent if it certainly does not."""
    verdict = distribution.moment(lambda points: power * log_size(points))
    if verdict == Moment.INFINITE:
        raise Absent
    return verdict == Moment.UNDECIDED


def mean_of(distribution: Distribution) -> Number:
    """On a scale that needs no quantile, and no variance, which may be infinite."""
    doubt = may_diverge(distribution, 1)
    mean = distribution.moments[0]
    return Number(mean, distribution.mean_deviation + 1e-6 * abs(mean) + 1e-140, may_diverge=doubt)


def variance_of(distribution: Distribution) -> Number:
    doubt = may_diverge(distribution, 2)
    variance = distribution.moments[1]
    return Number(variance, max(variance, 1e-290), may_diverge=doubt)


class Summary:
    """With `derived`, of that monotone function of the variable."""

    def __init__(self, trial: DirectTrial, distribution: Distribution, derived: str | None) -> None:
        self.distribution, self.effort = distribution, trial.effort
        self.accuracy, self.tail = trial.accuracy or _ACCURACY, (1 - trial.level) / 2
        self.at_points = trial.derived_at(derived) if derived else None
        self.function = trial.derived(derived) if derived else np.asarray
        self.log_size = trial.log_size(derived) if derived else log_absolute
        self._at = cache(partial(distribution.quantile, effort=self.effort))

    @cached_property
    def _quantiles(self) -> list[float]:
        """The probabilities at which the function has its lower end, its median and its upper end."""
        low, high = (self.function(self._at(p)) for p in (0.25, 0.75)) if self.at_points else (0, 1)
        if low == high:
            low, high = (self.function(self._at(p)) for p in (self.tail, 1 - self.tail))
        return [self.tail, 0.5, 1 - self.tail] if low <= high else [1 - self.tail, 0.5, self.tail]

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
        mean = moments[0] if np.isfinite(moments[0]) else np.sign(self.function(x[np.argmax(masses)])) * np.exp(first)
        return mean, np.exp(second + np.log1p(-np.exp(min(2 * first - second, -1e-16))))

    @cached_property
    def _scales(self) -> tuple[float, float]:
        """A quarter of the interval's width, and the least scale that floats allow."""
        try:
            lower, median, upper = (float(self.function(self._at(p))) for p in self._quantiles)
        except Exhausted:
            raise
        except Unchecked:
            return float(np.sqrt(self._moments[1])), 1e-140
        floor = 1e-6 * abs(median) + 1e-140
        return max((upper - lower) / 4, floor), floor

    def mean(self) -> Number:
        doubt = may_diverge(self.distribution, 1, self.log_size)
        mean, width = self._moments[0], self._scales[0]
        # Most of the mass may sit on one point, and the mean is then judged by what lies off it.
        skew = abs(mean - float(self.function(self._at(0.5))))
        return Number(mean, width + skew + 1e-3 * self._light_sd(), may_diverge=doubt)

    def _light_sd(self) -> float:
        """The sd if the interval is a single point, and otherwise 0."""
        width, floor = self._scales
        return float(np.nan_to_num(np.sqrt(self._moments[1]), posinf=0)) if width == floor else 0.0

    def variance(self) -> Number:
        doubt = may_diverge(self.distribution, 2, self.log_size)
        variance = self._moments[1]
        return Number(variance, max(variance, self._scales[1] ** 2), may_diverge=doubt)

    def sd(self) -> Number:
        variance = self.variance()
        return Number(np.sqrt(variance.value), np.sqrt(variance.unit), may_diverge=variance.may_diverge)

    def _is_loose(self, p: float) -> bool:
        """Whether the distribution function is so flat beside the quantile that a probability's error moves it."""
        x, below = self._at(p), self.distribution.below
        step = 1e-6 * (self._at(1 - self.tail) - self._at(self.tail))
        return min(below(x + step) - p, p - below(x - step)) < self.accuracy

    def _quantile(self, index: int) -> Number:
        p = self._quantiles[index]
        shifts = (-self.accuracy, self.accuracy) if self._is_loose(p) else (0, 0)
        first, second = (float(self.function(self._at(p + shift))) for shift in shifts)
        return Number((first + second) / 2, self._scales[0], play=abs(second - first) / 2)

    def lower(self) -> Number:
        return self._quantile(0)

    def median(self) -> Number:
        return self._quantile(1)

    def upper(self) -> Number:
        return self._quantile(2)


def summary(trial: DirectTrial, distribution: Callable[[], Distribution], derived: str | None = None) -> Mirror:
    whole = cache(lambda: Summary(trial, distribution(), derived))

    def field(name: str) -> Number:
        number: Number = getattr(whole(), name)()
        return number

    return {name: partial(field, name) for name in FIELDS}
