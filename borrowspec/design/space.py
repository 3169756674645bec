"""What a design asks of the outcomes that one look can have. They are counts or estimates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from borrowspec.design.convolution import convolved_quantiles
from borrowspec.design.truths import TruthRange, Truths
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.criteria import Criterion, LookCriterion
from borrowspec.inference.densities.contrasts import Comparison
from borrowspec.inference.densities.density import Density
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.looks import Look
from borrowspec.inference.quantities import Region
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import CONTRASTS, Group
from borrowspec.metrics import Statistic
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.results.design import Boundary

_TAIL = 1e-10
"""Of an interim posterior, on each side of the truths whose outcomes are gone through."""


class OutcomePosteriors(Distribution):
    """The parameter's posterior after each of `count` outcomes, as a metric sees it."""

    def __init__(self, density: Density, count: int) -> None:
        super().__init__(density, (count,))
        self._intervals: dict[float, tuple[Array, Array]] = {}

    def ppf(self, q: ArrayLike) -> Array:
        """For one probability, or a column of them. Most contrasts then need no integrals of their own."""
        probabilities = np.ravel(q)
        quantiles = convolved_quantiles(self.density, probabilities, np.ones(self.shape, bool))
        which, rows = np.nonzero(np.isnan(quantiles))
        if len(rows):
            quantiles[which, rows] = self.density.quantile(rows, probabilities[which])
        return np.reshape(to_natural(self.density.scale, quantiles), np.broadcast_shapes(np.shape(q), self.shape))

    def interval(self, confidence: float = 0.95) -> tuple[Array, Array]:
        """Both ends come from one search, and are remembered, since coverage and width both need them."""
        if confidence not in self._intervals:
            tail = (1 - confidence) / 2
            lower, upper = self.ppf(np.array([[tail], [1 - tail]]))
            self._intervals[confidence] = (lower, upper)
        return self._intervals[confidence]


def interval_ends(level: float, posterior: OutcomePosteriors) -> Array:
    """As (2, outcomes)."""
    return np.stack(posterior.interval(level))


class OutcomeSpace(ABC):
    """Every outcome that the groups can have at one look, with the posterior and the verdicts after each.

    Answers about truths have one entry for each. The truths must be possible, and within the ranges that the space
    was made for. A mean counts an outcome without a posterior as 0.
    """

    def __init__(self, trial: Trial, look: Look, outlook: "Outlook | None") -> None:
        self.trial = trial
        self.look = look
        self.outlook = outlook

    @abstractmethod
    def probability(self, criteria: Sequence[LookCriterion], truths: Truths) -> Array:
        """That the outcome meets all the criteria."""

    @abstractmethod
    def forecast(self, criteria: Sequence[LookCriterion], interim: Sequence[ArmPosterior]) -> float:
        """The same probability, predicted from each arm's posterior after part of the data."""

    @abstractmethod
    def predicted_truths(self) -> list[TruthRange]:
        """For each group, truths whose final outcomes hold all that this look's outcomes are likely to lead to."""

    @abstractmethod
    def boundary(self, criteria: Sequence[LookCriterion]) -> Boundary:
        """The outcomes that meet all the criteria."""

    @abstractmethod
    def error_moments(self, truths: Truths) -> tuple[Array, Array]:
        """The bias and the mean squared error of the posterior mean, on the `error_scale`."""

    @abstractmethod
    def mean_of(self, statistic: Statistic, truths: Truths) -> Array:
        """The mean of a statistic of the posterior; NaN if some outcome leaves it without a value."""

    def coverage(self, level: float, truths: Truths) -> Array:
        """The probability that the equal-tailed interval at this level holds the truth."""
        coverage = np.zeros(len(truths))
        for value in np.unique(truths.value):
            criteria = covering_criteria(self.trial, level, value)
            chosen = truths.value == value
            coverage[chosen] = self.probability(criteria, truths[chosen])
        return coverage

    def unanalysable(self, truths: Truths) -> Array:
        """The probability of an outcome that has no posterior."""
        return np.zeros(len(truths))

    def largest_jump(self, truths: Truths) -> float:
        """How far a probability can jump when the boundary moves by one outcome."""
        return 0.0


Outlook = Callable[[], OutcomeSpace]
"""Gives the outcomes of the final analysis at the planned size, as far out as `predicted_truths`."""


def covering_criteria(trial: Trial, level: float, value: float) -> list[Criterion]:
    """An equal-tailed interval covers a value unless one of the two tails beyond that value is too small."""
    tail = (1 - level) / 2
    z = float(to_working(trial.scale, np.float64(value)))
    return [Criterion(Region(None, z, (False, True)), ">=", tail), Criterion(Region(z, None, (True, False)), ">", tail)]


def likely_truths(group: Group, posterior: ArmPosterior) -> TruthRange:
    """A range of the group's truths, whose outcomes hold all that a batch of interim data are likely to lead to."""
    likelihood = group.likelihood
    if likelihood.outcomes.is_bounded or group.predictor is not None:
        # A bounded count is summed in full anyway, and a regression's posterior is not that of a group.
        return float(likelihood.scale.lower), float(likelihood.scale.upper)
    rows = posterior.density.rows
    quantiles = posterior.density.quantile(np.tile(rows, 2), np.repeat([_TAIL, 1 - _TAIL], len(rows)))
    values = to_natural(likelihood.scale, quantiles)
    if likelihood.is_normal:
        # The final estimate lies between the interim one and that of the remaining data.
        values = np.append(values, posterior.data[group.outcome])
    return float(values.min()), float(values.max())


def error_targets(trial: Trial, truths: Truths) -> Array:
    """The true values on the `error_scale`."""
    return np.asarray(to_working(trial.scale, truths.value)) if trial.analysis.parameter.contrast else truths.value


def error_scale(trial: Trial) -> Scale:
    """The scale of bias and mean squared error: the parameter's own, or that on which two arms are subtracted."""
    contrast = trial.analysis.parameter.contrast
    return CONTRASTS[contrast] if contrast else IDENTITY


def mean_on(scale: Scale, density: Density) -> Array:
    """The mean of each row of a density, after its variable is moved to this scale."""
    if scale == IDENTITY:
        return density.moments[0]
    return density.moments_of(Comparison(density.scale, scale).forward, variance=False)[0]


def combined_errors(arms: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The parameter's bias and mean squared error, from those of each of the independent arms."""
    if len(arms) == 1:
        return arms[0]
    (treatment_bias, treatment_mse), (control_bias, control_mse) = arms
    return treatment_bias - control_bias, treatment_mse + control_mse - 2 * treatment_bias * control_bias
