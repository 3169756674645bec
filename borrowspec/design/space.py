"""What a design needs from the outcomes that a trial can have, whether they are counts or estimates."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from borrowspec.design.truths import Truths
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.arms import ArmPosterior
from borrowspec.inference.densities.contrasts import Comparison
from borrowspec.inference.densities.density import Density
from borrowspec.inference.quantities import Region
from borrowspec.inference.trial import Criterion, Trial
from borrowspec.likelihoods.groups import CONTRASTS
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.results.design import Boundary

Extents = Sequence[tuple[float, float]]
"""For each arm, the least and greatest truth that will be asked about."""
Seen = Sequence[Values | None]
"""For each arm, its data at an interim look; None before the trial."""


class Space(ABC):
    """Truths passed to it must be possible, and within its extents."""

    def __init__(self, trial: Trial, extents: Extents) -> None:
        self.trial, self.extents = trial, extents

    @abstractmethod
    def chance(self, tests: Sequence[Criterion], truths: Truths) -> Array:
        """That the outcome meets all the tests."""

    @abstractmethod
    def boundary(self, tests: Sequence[Criterion]) -> Boundary: ...

    @abstractmethod
    def errors(self, truths: Truths) -> tuple[Array, Array]:
        """Bias and mean squared error of the posterior mean."""

    @abstractmethod
    def width(self, truths: Truths) -> Array: ...

    @abstractmethod
    def forecast(self, tests: Sequence[Criterion], interim: Sequence[ArmPosterior]) -> float:
        """The chance that the final outcome meets the tests, given part of the data."""

    def lumpiness(self, truths: Truths) -> float:
        """How far one step of the boundary can move a probability."""
        return 0.0

    def coverage(self, truths: Truths) -> Array:
        """An equal-tailed interval covers a value unless one of the two tails beyond that value is too small."""
        coverage, tail = np.zeros(len(truths)), (1 - self.trial.level) / 2
        for value in np.unique(truths.value):
            z, own = float(to_working(self.trial.scale, value)), truths.value == value
            tests = [
                Criterion(Region(None, z, (False, True)), ">=", tail),
                Criterion(Region(z, None, (True, False)), ">", tail),
            ]
            coverage[own] = self.chance(tests, truths[own])
        return coverage

    def interval(self, density: Density) -> tuple[Array, Array]:
        tail = (1 - self.trial.level) / 2
        z = density.quantile(np.tile(density.rows, 2), np.repeat([tail, 1 - tail], density.size))
        lower, upper = to_natural(density.scale, z).reshape(2, -1)
        return lower, upper

    def estimate(self, density: Density) -> Array:
        """An arm's posterior mean, on the scale on which the arms are subtracted."""
        common = CONTRASTS[self.trial.analysis.parameter.contrast or "difference"]
        if common == IDENTITY:
            return density.moments[0]
        return density.moments_of(Comparison(density.scale, common).forward, variance=False)[0]

    def target(self, truths: Truths, arm: int) -> Array:
        """What `estimate` estimates."""
        return np.asarray(
            to_working(CONTRASTS[self.trial.analysis.parameter.contrast or "difference"], truths.arms[arm])
        )


def combined_errors(arms: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """From each arm's own bias and mean squared error; the arms are independent."""
    if len(arms) == 1:
        return arms[0]
    (first, first_square), (second, second_square) = arms
    return first - second, first_square + second_square - 2 * first * second
