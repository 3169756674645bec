"""The outcomes that an arm can have, and how likely each is under a truth that is known or uncertain."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from borrowspec.audit.direct.design.searches import Stretch
from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Array
from borrowspec.audit.direct.integration.ranges import Points
from borrowspec.audit.direct.model.densities import Observation
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.likelihood import Likelihood

NEGLIGIBLE = 1e-12
MAX_COUNT = 1e7
_REACH = 6.3


@dataclass(frozen=True, eq=False)
class Truth:
    """An arm's true values, with their probabilities."""

    values: Array
    masses: Array


def known(value: float) -> Truth:
    return Truth(np.array([value]), np.ones(1))


@dataclass(frozen=True, eq=False)
class LikelyCounts:
    values: Array
    masses: Array

    def chance(self, stretches: list[Stretch]) -> float:
        return float(sum(self.masses[(low <= self.values) & (self.values <= high)].sum() for low, high in stretches))


@dataclass(frozen=True, eq=False)
class LikelyEstimates:
    """On a lattice that does not move with the truth, so that each posterior serves many truths."""

    values: Array
    truth: Truth
    se: float

    def masses_at(self, lattice: Array) -> Array:
        heights = np.exp(-0.5 * ((lattice[:, None] - self.truth.values) / self.se) ** 2) @ self.truth.masses
        return heights / heights.sum()

    @property
    def masses(self) -> Array:
        return self.masses_at(self.values)

    def chance(self, stretches: list[Stretch]) -> float:
        def below(estimate: float) -> float:
            return float(ndtr((estimate - self.truth.values) / self.se) @ self.truth.masses)

        return sum(below(high) - below(low) for low, high in stretches)


@dataclass(frozen=True)
class Counts:
    key: str
    size: float
    """Of the data that are still to come."""
    seen: float = 0.0
    """The events so far; or the estimate of a normal arm that has no more data to come."""
    unit = 1.0

    @property
    def is_endless(self) -> bool:
        return self.key == "poisson" and self.size > 0

    def under(self, truth: Truth, halvings: int = 0) -> LikelyCounts:
        if self.size == 0:
            return LikelyCounts(np.array([self.seen]), np.ones(1))
        least, most = self.size * truth.values.min(), self.size * truth.values.max()
        first, last = max(least - 10 * np.sqrt(least) - 30, 0), most + 10 * np.sqrt(most) + 30
        if not self.is_endless:
            last = min(last, self.size)
        if not (last - first) * len(truth.values) < 5 * MAX_COUNT:
            raise Unchecked("there are too many outcomes to sum over one by one")
        events = np.arange(np.floor(first), round(last) + 1.0)
        likelihood = LIKELIHOODS[self.key]
        assert isinstance(likelihood, Likelihood)
        logs = Observation(likelihood, events, self.size).log_likelihood(Points(truth.values[:, None]))
        masses = truth.masses @ np.exp(logs)
        return LikelyCounts(self.seen + events[masses > NEGLIGIBLE], masses[masses > NEGLIGIBLE])


@dataclass(frozen=True)
class Estimates:
    se: float
    effort: Effort

    @property
    def unit(self) -> float:
        return self.se

    def lattice(self, low: float, high: float, halvings: int = 0) -> Array:
        step = self.effort(0.43, 0.29) * self.se / 2**halvings
        if not (high - low) / step < 1e5:
            raise Unchecked("there are too many outcomes to sum over one by one")
        return step * np.arange(np.floor(low / step + 1e-9), np.ceil(high / step - 1e-9) + 1)

    def under(self, truth: Truth, halvings: int = 0) -> LikelyEstimates:
        low, high = truth.values.min() - _REACH * self.se, truth.values.max() + _REACH * self.se
        return LikelyEstimates(self.lattice(low, high, halvings), truth, self.se)


Axis = Counts | Estimates


def alternating(terms: Array, lattice: Array) -> float:
    """How far the sums over the even and the odd points of a lattice differ: next to nothing for a smooth integrand."""
    return float(abs(terms @ (-1.0) ** np.unique(lattice, return_inverse=True)[1]))
