"""The outcomes that a group can have, and how likely each is under a truth that is known or uncertain."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from borrowspec.audit.direct.design.searches import Stretch
from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.direct.model.likelihoods.observations import Observation
from borrowspec.expressions.symbols import X
from borrowspec.likelihoods.likelihood import Counts, Likelihood

NEGLIGIBLE = 1e-12
"""An outcome with less probability is left out of a sum."""
_TOO_MANY = "there are too many outcomes to sum over one by one"

_LEFT_OUT = 1e-10
"""The probability that the counts of a sum may leave out, if floats can tell so little."""
_FIRST_SDS, _FIRST_COUNTS = 10, 30
"""The counts that are tried first reach this many sds, and this many counts more, beyond their mean."""
_REMOTE_TRUTHS = 1e-6
"""The probability at each end of an uncertain truth that does not move the counts that are tried first."""
_MOST_TERMS, _TERMS_AT_ONCE = 5e7, 1e6
"""Pairs of a count and a true value: in one sum, and in memory."""

_REACH = 6.3
"""How many standard errors beyond the truth a lattice of estimates goes."""
_MOST_ESTIMATES = 1e5
_ALTERNATING_SHARE = 1 / 20
"""The error of a sum over a lattice, as a share of the gap between its sums over the even and the odd points."""


@dataclass(frozen=True, eq=False)
class TrueValues:
    """The values that a group's parameter may have, with their probabilities."""

    values: Array
    masses: Array

    @staticmethod
    def known(value: float) -> "TrueValues":
        return TrueValues(np.array([value]), np.ones(1))

    def central(self) -> Array:
        """The values but for the most remote ones at either end."""
        order = np.argsort(self.values)
        up_to = np.cumsum(self.masses[order])
        from_on = up_to[-1] - up_to + self.masses[order]
        return self.values[order][np.minimum(up_to, from_on) > _REMOTE_TRUTHS]


@dataclass(frozen=True, eq=False)
class LikelyCounts:
    """The counts that a truth gives, in rising order, with their probabilities."""

    values: Array
    masses: Array
    left_out: float = 0.0
    """The probability of all other counts."""

    def chance(self, stretches: list[Stretch]) -> float:
        """The probability of a count in one of the stretches."""
        return float(sum(self.masses[(low <= self.values) & (self.values <= high)].sum() for low, high in stretches))

    def bulk(self, tail: float) -> Stretch:
        """The lowest and the highest count, once a probability of at most `tail` is cut off at each end."""
        up_to = np.cumsum(self.masses)
        from_on = np.cumsum(self.masses[::-1])[::-1]
        inside = self.values[np.minimum(up_to, from_on) > tail]
        return float(inside[0]), float(inside[-1])

    def thinned(self, sds: float) -> Array:
        """Counts that are at most so many sds apart, with the lowest and the highest."""
        # Half the width of the central 68% is the sd of a normal, and a long tail does not inflate it.
        low, high = self.bulk(0.16)
        stride = max(int(sds * (high - low) / 2), 1)
        return np.union1d(self.values[self.values % stride == 0], self.values[[0, -1]])


@dataclass(frozen=True, eq=False)
class LikelyEstimates:
    """The estimates that a truth gives, on a lattice that does not move with it, so that a posterior serves many."""

    values: Array
    truth: TrueValues
    se: float
    left_out = 0.0
    """The lattice is a rule of integration, and `chance` is exact."""

    def masses_at(self, lattice: Array) -> Array:
        """The weights of the trapezoidal rule on an even lattice."""
        heights = np.exp(-0.5 * ((lattice[:, None] - self.truth.values) / self.se) ** 2) @ self.truth.masses
        return heights / heights.sum()

    @property
    def masses(self) -> Array:
        return self.masses_at(self.values)

    def _below(self, estimate: float) -> float:
        return float(ndtr((estimate - self.truth.values) / self.se) @ self.truth.masses)

    def chance(self, stretches: list[Stretch]) -> float:
        """The probability of an estimate in one of the stretches."""
        return sum(self._below(high) - self._below(low) for low, high in stretches)

    def bulk(self, tail: float) -> Stretch:
        """Two estimates, beyond each of which lies a probability of at most `tail`."""
        reach = -self.se * ndtri(tail)
        return float(self.truth.values.min() - reach), float(self.truth.values.max() + reach)


@dataclass(frozen=True)
class CountAxis:
    """The final counts of one group. With no data to come it has one outcome, `seen`, which may be an estimate."""

    likelihood: Likelihood
    size: float
    """Of the data that are still to come."""
    seen: float = 0.0
    """The outcome so far."""
    unit = 1.0

    @property
    def most(self) -> float:
        """The highest count of the data to come, which may be infinite."""
        outcomes = self.likelihood.outcomes
        if self.size == 0 or not isinstance(outcomes, Counts):
            return 0.0
        return float(np.round(value_of(outcomes.most, {self.likelihood.size: self.size})))

    @property
    def is_endless(self) -> bool:
        return self.most == np.inf

    def _first_window(self, truth: TrueValues) -> Stretch:
        values = {X: truth.central(), self.likelihood.size: self.size}
        mean = value_of(self.likelihood.outcomes.mean, values)
        reach = _FIRST_SDS * np.sqrt(value_of(self.likelihood.outcomes.variance, values)) + _FIRST_COUNTS
        return self._possible(np.min(mean - reach), np.max(mean + reach))

    def _possible(self, low: float, high: float) -> Stretch:
        return float(max(np.floor(low), 0)), float(min(np.ceil(high), self.most))

    def _masses(self, counts: Array, truth: TrueValues) -> Array:
        observation = Observation(self.likelihood, counts, self.size)
        masses = np.zeros(len(counts))
        rows = max(int(_TERMS_AT_ONCE / len(counts)), 1)
        for start in range(0, len(truth.values), rows):
            block = slice(start, start + rows)
            masses += truth.masses[block] @ np.exp(observation.log_likelihood(Points(truth.values[block, None])))
        return masses

    def under(self, truth: TrueValues, halvings: int = 0) -> LikelyCounts:
        """The likely counts. Their window is widened until they hold all the probability, however long the tails."""
        if self.size == 0:
            return LikelyCounts(np.array([self.seen]), np.ones(1))
        likely = None
        low, high = self._first_window(truth)
        while (high - low) * len(truth.values) < _MOST_TERMS:
            counts = np.arange(low, high + 1)
            masses = self._masses(counts, truth)
            kept = masses > NEGLIGIBLE
            likely = LikelyCounts(self.seen + counts[kept], masses[kept], abs(truth.masses.sum() - masses[kept].sum()))
            # The log of a probability holds terms as large as the log of the highest count's factorial.
            rounding = 16 * np.finfo(float).eps * high * np.log1p(high)
            if not truth.masses.sum() - masses.sum() > _LEFT_OUT + rounding or (low, high) == (0, self.most):
                break
            low, high = self._possible(low - (high - low) / 2, high + (high - low))
        if likely is None or not len(likely.values):
            raise Unchecked(_TOO_MANY)
        return likely


@dataclass(frozen=True)
class EstimateAxis:
    """The final estimates of one group, which are normal around the truth."""

    se: float
    effort: Effort

    @property
    def unit(self) -> float:
        return self.se

    def under(self, truth: TrueValues, halvings: int = 0) -> LikelyEstimates:
        """The likely estimates, on a lattice whose step is halved so many times."""
        step = self.effort(0.43, 0.29) * self.se / 2**halvings
        low = (truth.values.min() - _REACH * self.se) / step
        high = (truth.values.max() + _REACH * self.se) / step
        if not high - low < _MOST_ESTIMATES:
            raise Unchecked(_TOO_MANY)
        return LikelyEstimates(step * np.arange(np.floor(low + 1e-9), np.ceil(high - 1e-9) + 1), truth, self.se)


OutcomeAxis = CountAxis | EstimateAxis
LikelyOutcomes = LikelyCounts | LikelyEstimates


def planned_axis(likelihood: Likelihood, size: float, effort: Effort) -> OutcomeAxis:
    """The outcomes of a group whose data are all still to come. An empty group has one outcome, 0."""
    if size == likelihood.empty_size:
        return CountAxis(likelihood, 0)
    if isinstance(likelihood.outcomes, Counts):
        return CountAxis(likelihood, size)
    return EstimateAxis(size, effort)


def lattice_error(terms: Array, lattice: Array) -> float:
    """The error of a sum of terms at the points of a lattice. It is next to nothing for a smooth integrand."""
    signs = (-1.0) ** np.unique(lattice, return_inverse=True)[1]
    return float(abs(terms @ signs)) * _ALTERNATING_SHARE
