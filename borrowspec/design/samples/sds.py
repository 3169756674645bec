"""The distribution of a sample's spread, on an axis where even steps serve for any number of observations."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammainccinv, gammaincinv, gammaln, log_expit

from borrowspec.design.truths import true_settings
from borrowspec.expressions.arrays import Array
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.normal_sample import TRUE_SD

_TAIL = 1e-11


def has_unknown_sd(trial: Trial) -> bool:
    return any(TRUE_SD in arm.sampling.likelihood.settings for arm in trial.every_arm)


def true_sds(trial: Trial, arm: int, nuisance: Mapping[str, Array] | Mapping[str, float]) -> Array:
    """The sd of one observation in an arm, at these values of the nuisance parameters."""
    known = trial.every_arm[arm].sampling.sd
    if known is not None:
        return np.asarray(trial.value(known))
    values = {name: np.asarray(value) for name, value in nuisance.items()}
    return np.asarray(true_settings(trial, arm, values)[TRUE_SD.symbol])


def root_at(positions: Array) -> Array:
    """The root of the sum of squares, in true sds. It follows the position above 1, and its exponential below."""
    return np.asarray(np.logaddexp(0, positions))


def position_of(roots: Array) -> Array:
    return np.asarray(roots + np.log(-np.expm1(-roots)))


@dataclass(frozen=True)
class SpreadAxis:
    """For a sum of squares with so many degrees of freedom. Its root, in true sds, has a chi distribution."""

    freedom: int

    @cached_property
    def ends(self) -> Array:
        """The positions beyond which no sample counts."""
        halves = np.array([gammaincinv(self.freedom / 2, _TAIL), gammainccinv(self.freedom / 2, _TAIL)])
        return position_of(np.sqrt(2 * halves))

    def nodes(self, step: float) -> Array:
        """Evenly spaced positions from one end to the other, or just past it."""
        low, high = self.ends
        return np.arange(low, high + step, step)

    def log_density(self, positions: Array) -> Array:
        """Per unit of position."""
        roots = root_at(positions)
        half = self.freedom / 2
        logs = (self.freedom - 1) * np.log(roots) - roots**2 / 2 - (half - 1) * np.log(2) - gammaln(half)
        return np.asarray(logs + log_expit(positions))

    def density(self, positions: Array) -> Array:
        return np.exp(self.log_density(positions))

    def sample_sds(self, positions: Array, true_sd: float) -> Array:
        return np.asarray(true_sd * root_at(positions) / np.sqrt(self.freedom))

    def positions(self, sample_sds: Array, true_sd: float) -> Array:
        return position_of(sample_sds / true_sd * np.sqrt(self.freedom))
