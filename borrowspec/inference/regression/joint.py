"""A patient table's likelihood times the priors of the nuisance coefficients, at one treatment coefficient."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.spec.planned_arms import Patients

ROW = np.zeros(1, np.intp)


class Averages(NamedTuple):
    """Of a log likelihood over a normal distribution of the variables v: its value, gradient and downward bend."""

    value: float
    gradient: Array
    curvature: Array


class JointDensity(ABC):
    """A regression on some `columns` (patients, coefficients). Each prior is continuous, or a single value.

    The coefficients with a continuous prior are the axes of the integral, each in the variable v of its prior.
    """

    def __init__(self, columns: Array, priors: Sequence[Density]) -> None:
        free = np.array([isinstance(prior, Continuous) for prior in priors], bool)
        fixed = np.array([prior.atoms[0][0, 0] for prior in priors if not isinstance(prior, Continuous)])
        self.priors = [prior for prior in priors if isinstance(prior, Continuous)]
        self.columns = columns[:, free]
        self.offset = columns[:, ~free] @ fixed
        """What the coefficients with a single value add to each patient's predictor."""
        self.dimension = len(self.priors)

    def coefficients(self, v: Array) -> Array:
        """The coefficients at v. Here and below, the first axis of `v` runs over the coefficients."""
        return np.reshape(
            [prior.transform.working(ROW, line) for prior, line in zip(self.priors, v, strict=True)], v.shape
        )

    def log_priors(self, v: Array) -> Array:
        return np.array(
            [prior.transformed_log_density(ROW, line).value for prior, line in zip(self.priors, v, strict=True)]
        )

    def design_at(self, centre: Array) -> Array:
        """How each patient's predictor moves along each axis."""
        ends = self.coefficients(centre[:, None] + [-1e-4, 1e-4])
        return np.asarray(self.columns * (ends[:, 1] - ends[:, 0]) / 2e-4)

    @property
    def is_log_concave(self) -> bool:
        return all(prior.log_concave for prior in self.priors)

    @property
    @abstractmethod
    def cost(self) -> int:
        """The work at one node, in evaluations of a patient's logistic term."""

    @abstractmethod
    def averages(self, effect: float, centre: Array, design: Array, root: Array) -> Averages:
        """Over the normal distribution with this centre and this square root of its covariance. They may be rough."""

    @abstractmethod
    def log_joint(self, effect: float, centre: Array, v: Array, others: Array | None = None) -> Array:
        """Likelihood times priors at each column of `v`, which lie around `centre`.

        `others` is a variance of each patient's predictor, over which the result may be roughly averaged.
        """

    @property
    @abstractmethod
    def separating(self) -> dict[int, Array]:
        """For each coefficient that the data bound on one side only, the direction in which it is free to grow."""


JointOf = Callable[[Patients, Sequence[Density]], JointDensity]
"""A kind of regression: from the patients and the priors of the coefficients to their joint density."""
