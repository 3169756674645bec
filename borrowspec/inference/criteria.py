"""Criteria in numbers: a posterior probability, a posterior mean or a predictive probability, against a threshold."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from borrowspec.errors import AccuracyError, Problem, SpecError
from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Density, Probability, probit
from borrowspec.inference.quantities import Quantity, Region
from borrowspec.spec.planned_rules import Event

_TIE_IF_INTEGRATED, _TIE_IF_EXACT = 1e-9, 1e-12
"""The least distance from its threshold at which a probability no longer counts as equal to it."""
_TIE_OF_MARGIN = 3e-10
_FORECAST_ERROR = 1e-10


def _sign_of(comparison: str) -> int:
    return 1 if ">" in comparison else -1


def _passes(excess: Array, slack: Array | float, comparison: str) -> Array:
    """A value within `slack` of the threshold equals it, so rounding never decides a tie."""
    return np.asarray(excess >= -slack if "=" in comparison else excess > slack)


def _probability_meets(probability: Probability, comparison: str, threshold: float) -> Array:
    slack = np.where(probability.error > 0, np.maximum(probability.error, _TIE_IF_INTEGRATED), _TIE_IF_EXACT)
    return _passes((probability.value - threshold) * _sign_of(comparison), slack, comparison)


def _with_tie(excess: Array, comparison: str) -> Array:
    """Moves a margin of 0 to the side on which the comparison puts a tie."""
    return np.asarray(excess + (_TIE_OF_MARGIN if "=" in comparison else -_TIE_OF_MARGIN))


@dataclass(frozen=True)
class Criterion:
    """The posterior probability of `region`, compared with `threshold` by ">", ">=", "<" or "<="."""

    region: Region
    comparison: str
    threshold: float

    def met(self, probability: Probability) -> Array:
        """A probability within its error of the threshold equals it."""
        return _probability_meets(probability, self.comparison, self.threshold)

    def judged(self, density: Density) -> tuple[Probability, Array]:
        """For each row of the density: the probability of the region, and whether it meets the threshold."""
        probability = self.region.probability(density)
        if np.isnan(probability.value).any() or not np.isfinite(probability.error).all():
            raise AccuracyError("the probability in a criterion could not be computed, so there is no verdict")
        return probability, self.met(probability)

    def holds(self, density: Density) -> Array:
        """The verdict for each row of the density."""
        return self.judged(density)[1]

    @property
    def direction(self) -> int:
        """1 if it asks for higher values of the parameter, -1 for lower, and 0 if its region has two ends."""
        if self.region.upper is None and self.region.lower is not None:
            return self.sign
        if self.region.lower is None and self.region.upper is not None:
            return -self.sign
        return 0

    @property
    def sign(self) -> int:
        """1 if it asks for a high probability, and -1 if for a low one."""
        return _sign_of(self.comparison)

    def margin(self, probability: Array, thresholds: Array | None = None) -> Array:
        """Positive where it is met, at its own threshold or at these. Roots are quick to find on the probit scale."""
        level = ndtri(self.threshold if thresholds is None else thresholds)
        return _with_tie(self.sign * (probit(probability) - level), self.comparison)


class NoMeanError(SpecError):
    """A criterion is about a posterior mean that does not exist, after the data in `row` of a batch."""

    def __init__(self, event: Event, row: int, data: str = "these data") -> None:
        message = f"'{event.text}' has no verdict after {data}, where that mean does not exist"
        super().__init__([Problem(event.at, f"{message}; use a posterior probability, or a prior that gives a mean")])
        self.event = event
        self.row = row

    def after(self, data: str) -> "NoMeanError":
        """The same mistake, with words for its data, such as "0 events among 20 patients"."""
        return NoMeanError(self.event, self.row, data)


@dataclass(frozen=True)
class MeanCriterion:
    """The posterior mean of `quantity`, compared with the bound `threshold`."""

    region: Region
    """Where the quantity itself meets the bound. That is what the criterion claims."""
    comparison: str
    threshold: float
    quantity: Quantity
    unit: float
    """The order of size of the quantity's posterior sd. Ties and searches are measured in it."""
    event: Event = field(compare=False)

    sign = 1
    """It asks that the posterior lean towards its region, as a criterion that asks for a high probability does."""

    @property
    def direction(self) -> int:
        """1 if it asks for higher values of the parameter, and -1 for lower."""
        return 1 if self.region.upper is None else -1

    def mean(self, density: Density) -> Array:
        """For each row of the density. Raises NoMeanError if one has none."""
        mean = self.quantity.mean(density)
        if not np.isfinite(mean).all():
            raise NoMeanError(self.event, int(np.argmin(np.isfinite(mean))))
        return np.broadcast_to(mean, density.size)

    def excess(self, mean: Array) -> Array:
        """How far each mean lies on the wanted side of the bound, in `unit`."""
        return np.asarray(_sign_of(self.comparison) * (mean - self.threshold) / self.unit)

    def met(self, mean: Array) -> Array:
        slack = _TIE_IF_INTEGRATED + _TIE_IF_EXACT * abs(self.threshold) / self.unit
        return _passes(self.excess(mean), slack, self.comparison)

    def holds(self, density: Density) -> Array:
        """The verdict for each row of the density."""
        return self.met(self.mean(density))

    def margin(self, excess: Array) -> Array:
        """Positive where it is met."""
        return _with_tie(excess, self.comparison)


def mean_criterion(
    region: Region, comparison: str, bound: float, quantity: Quantity, width: float, event: Event
) -> MeanCriterion:
    """`width` is the order of size of the posterior's sd on the working scale."""
    at_bound = region.upper if region.lower is None else region.lower
    unit = np.nanmin(np.abs(quantity(at_bound + np.array([-width, width])) - bound))
    return MeanCriterion(region, comparison, bound, quantity, float(unit) or 1.0, event)


@dataclass(frozen=True)
class ForecastCriterion:
    """The predictive probability of the final success, compared with `threshold`. `design` works that out."""

    comparison: str
    threshold: float
    direction: int
    """1 if it asks for higher values of the parameter, -1 for lower, and 0 if the final criteria pull both ways."""

    def met(self, probability: Array) -> Array:
        return _probability_meets(Probability(probability, _FORECAST_ERROR), self.comparison, self.threshold)

    @property
    def sign(self) -> int:
        """1 if it asks for a high probability, and -1 if for a low one."""
        return _sign_of(self.comparison)


PosteriorCriterion = Criterion | MeanCriterion
"""One that the posterior alone decides."""
LookCriterion = PosteriorCriterion | ForecastCriterion
