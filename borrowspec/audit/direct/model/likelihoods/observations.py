"""One outcome under a declared likelihood. Its tails and its exact interval come from the declared density alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.formulas import PointFunction, Values, cleaned, log_size_function, value_of
from borrowspec.audit.direct.integration.panels import nodes_of
from borrowspec.audit.direct.integration.solvers import root_between
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span
from borrowspec.audit.direct.model.priors.densities import span_of_scale
from borrowspec.expressions.symbols import X
from borrowspec.likelihoods.likelihood import Counts, Likelihood

_BLOCK = 256
"""How many counts are summed at a time."""
_NEGLIGIBLE = 1e-17
_KEPT_LIKELIHOODS = 256
_FORMULAS = ("density", "information", "estimate", "centre", "width")
_SDS_OUTWARDS = np.array([0, 0.7, 1.8, 3.5, 6, 10])
"""Edges of the panels over an estimate's tail, in sds."""
_WIDTHS_OUTWARDS = 2.0 ** np.arange(12)
"""Where the end of an interval is looked for, in widths of the likelihood."""


@dataclass(frozen=True)
class ArmLikelihood:
    """The log likelihood of an arm's parameter, with any nuisance variables integrated out."""

    log_likelihood: PointFunction
    peaks: Sequence[Peak]
    """On the working scale."""
    holds_integral: bool = False
    has_neighbours: bool = False
    """Whether it is that of a single outcome, among many of a design."""


NO_DATA = ArmLikelihood(lambda points: np.zeros(np.shape(points.x)), ())


@lru_cache(_KEPT_LIKELIHOODS)
def at_settings(likelihood: Likelihood, settings: tuple[tuple[sp.Symbol, float], ...]) -> Likelihood:
    """The likelihood with these numbers in its formulas, in place of settings such as a dispersion."""
    numbers = {symbol: sp.Float(value) for symbol, value in settings if likelihood.density.has(symbol)}
    if not numbers:
        return likelihood
    formulas = {name: getattr(likelihood, name).xreplace(numbers) for name in _FORMULAS}
    mean, variance = likelihood.outcomes.mean.xreplace(numbers), likelihood.outcomes.variance.xreplace(numbers)
    return replace(likelihood, outcomes=replace(likelihood.outcomes, mean=mean, variance=variance), **formulas)


@dataclass(frozen=True)
class Observation:
    """An outcome with its size. Both may be arrays, which broadcast against the parameter's values."""

    likelihood: Likelihood
    outcome: Array
    size: Array

    @cached_property
    def scale(self) -> Span:
        return span_of_scale(self.likelihood.scale)

    @property
    def _data(self) -> Values:
        return {self.likelihood.outcome: self.outcome, self.likelihood.size: self.size}

    @cached_property
    def is_empty(self) -> bool:
        """Whether the data say nothing."""
        return bool(np.equal(self.size, self.likelihood.empty_size).all())

    @cached_property
    def peaks(self) -> list[Peak]:
        """On the working scale: one, or none for empty data."""
        if self.is_empty:
            return []
        return [(value_of(self.likelihood.centre, self._data), value_of(self.likelihood.width, self._data))]

    @cached_property
    def log_likelihood(self) -> PointFunction:
        """The log density of the outcome, as a function of the parameter."""
        return NO_DATA.log_likelihood if self.is_empty else log_size_function(self.likelihood.density, self._data)

    def on_working_scale(self, z: Array) -> Array:
        """The log likelihood at values on the working scale."""
        return self.log_likelihood(self.scale.at(z))

    def _density(self, outcomes: Array, x: Array) -> Array:
        """Of other outcomes with this size."""
        return np.exp(cleaned(Observation(self.likelihood, outcomes, self.size).log_likelihood(Points(x))))

    def tails(self, x: Array) -> tuple[Array, Array]:
        """P(Y <= y) and P(Y >= y) at each value x of the parameter. A count y must be a single number."""
        x = np.asarray(x, float)
        if self.is_empty:
            return np.ones(x.shape), np.ones(x.shape)
        if self.likelihood.is_survival:
            return replace(self, likelihood=self.likelihood.in_repeat).tails(x)
        if not isinstance(self.likelihood.outcomes, Counts):
            return self._tails_of_estimate(x)
        strictly_below = self._below_count(x.ravel()).reshape(x.shape)
        return strictly_below + self._density(self.outcome, x), 1 - strictly_below

    def tail(self, x: Array, above: bool) -> Array:
        """P(Y >= y) if `above`, and otherwise P(Y <= y)."""
        return self.tails(x)[above]

    def _tails_of_estimate(self, x: Array) -> tuple[Array, Array]:
        """The smaller tail is integrated, from the outcome away from the mean."""
        given = {**self._data, X: x}
        is_low = self.outcome < value_of(self.likelihood.outcomes.mean, given)
        sd = np.asarray(np.sqrt(value_of(self.likelihood.outcomes.variance, given)))
        if not self.likelihood.is_normal:
            # A sample sd is positive, so its lower tail ends at 0.
            sd = np.where(is_low, np.minimum(sd, self.outcome / _SDS_OUTWARDS[-1]), sd)
        steps, weights = nodes_of(_SDS_OUTWARDS, 10)
        outcomes = np.asarray(self.outcome)[..., None] + np.where(is_low, -sd, sd)[..., None] * steps
        along = Observation(self.likelihood, outcomes, np.asarray(self.size)[..., None])
        smaller = sd * (np.exp(cleaned(along.log_likelihood(Points(x[..., None])))) @ weights)
        return np.where(is_low, smaller, 1 - smaller), np.where(is_low, 1 - smaller, smaller)

    def _below_count(self, x: Array) -> Array:
        """P(Y < y). From a large count, the sum runs away from the mean, and stops when its terms have died out."""
        if self.outcome <= _BLOCK:
            return self._density(np.arange(self.outcome), x[:, None]).sum(1)
        is_low = self.outcome <= value_of(self.likelihood.outcomes.mean, {**self._data, X: x})
        below = np.empty(len(x))
        below[is_low] = self._sum_from(self.outcome - 1, -1, x[is_low])
        below[~is_low] = 1 - self._sum_from(self.outcome, 1, x[~is_low])
        return below

    def _sum_from(self, first: float, direction: int, x: Array) -> Array:
        """The probability of the counts from `first` onwards, upwards (1) or downwards (-1)."""
        assert isinstance(self.likelihood.outcomes, Counts)
        most = value_of(self.likelihood.outcomes.most, self._data)
        sums, unfinished = np.zeros(len(x)), np.arange(len(x))
        while len(unfinished) and 0 <= first <= most:
            counts = first + direction * np.arange(_BLOCK)
            terms = self._density(counts[(counts >= 0) & (counts <= most)], x[unfinished, None])
            sums[unfinished] += terms.sum(1)
            unfinished = unfinished[terms[:, -1] > _NEGLIGIBLE]
            first += direction * _BLOCK
        return sums

    def _limit(self, side: int, probability: float) -> float:
        """The lower (-1) or upper (1) value of the parameter at which the outcome's tail has this probability.

        If it never falls so low, that is the end of the parameter's range.
        """
        centre, width = self.peaks[0]

        def excess(z: Array) -> Array:
            return self.tail(self.scale.at(z).x, above=side < 0) - probability

        probes = centre + side * width * np.append(-4, _WIDTHS_OUTWARDS)
        beyond = np.flatnonzero(excess(probes) < 0)
        if not len(beyond):
            return float(self.scale.lower if side < 0 else self.scale.upper)
        return float(self.scale.at(root_between(excess, probes[beyond[0] - 1], probes[beyond[0]], 1e-11 * width)).x)

    def interval(self, level: float) -> tuple[float, float, float]:
        """The estimate from these data alone, and the ends of its exact interval."""
        if self.is_empty:
            return np.nan, np.nan, np.nan
        tail = (1 - level) / 2
        return float(value_of(self.likelihood.estimate, self._data)), self._limit(-1, tail), self._limit(1, tail)


def has_monotone_ratio(likelihood: Likelihood, size: float) -> bool:
    """Whether a higher outcome always favours a higher parameter, as far as a grid of both shows."""
    z: Array = np.linspace(-12, 12, 49)
    if isinstance(likelihood.outcomes, Counts):
        most = min(value_of(likelihood.outcomes.most, {likelihood.size: size}), 1e6)
        outcomes: Array = np.unique(np.round(np.geomspace(1, most + 1, 60))) - 1
    else:
        outcomes = z = size * z
    observations = Observation(likelihood, outcomes[:, None], size)
    if observations.is_empty:
        return True
    logs = observations.on_working_scale(z)
    return bool(np.all(np.diff(np.diff(logs, axis=0), axis=1) >= -1e-10 * np.abs(logs).max()))
