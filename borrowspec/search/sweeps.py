"""The verdict as the treatment arm's outcome varies, or that of the only arm."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from borrowspec.expressions.arrays import Array, Values, flat, pick
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.criteria import MeanCriterion, PosteriorCriterion
from borrowspec.inference.densities.density import Density
from borrowspec.inference.quantities import Region
from borrowspec.inference.trial import Trial
from borrowspec.search.formulas import turns_in_outcome
from borrowspec.search.ordering import is_ordered
from borrowspec.search.parts import Question, as_one_component, components_of, parts_of, value_of
from borrowspec.search.scan import Scan, accuracy_of


@dataclass(frozen=True)
class Sweep:
    """A batch of rows, in each of which the first arm's outcome varies and all else is fixed.

    Its methods take flat arrays of rows and of outcomes, and give one answer for each pair.
    """

    trial: Trial
    sizes: Values
    """Of the arm whose outcome varies."""
    control: Density | None = None
    """The control's posterior in each row. A single arm has none, and has one row."""

    @property
    def arm(self) -> ArmModel:
        return self.trial.arms[0]

    @cached_property
    def is_ordered(self) -> bool:
        """Whether every upper tail rises with the outcome."""
        return is_ordered(self.arm)

    def is_monotone(self, criterion: PosteriorCriterion) -> bool:
        """Whether the verdict changes at most once."""
        return self.is_ordered and bool(criterion.direction)

    def turns(self, low: float, high: float) -> Array:
        """The outcomes in a range at which a formula of the prior turns, if the prior depends on the data."""
        if self.is_ordered or not self.arm.reduced.depends_on_data:
            return np.zeros(0)
        return turns_in_outcome(self.arm, self.sizes, (low, high))

    def posteriors(self, outcomes: Array) -> tuple[ArmPosterior, Array]:
        """The arm's posterior after each distinct outcome, and which of these belongs to each outcome."""
        distinct, index = np.unique(outcomes, return_inverse=True)
        data = {**self.sizes, self.arm.sampling.likelihood.outcome: distinct}
        return self.arm.posterior(data, len(distinct)), index

    def value(self, question: Question, posterior: Density, index: Array, rows: Array) -> Array:
        """Its `value_of` in each of `rows`, where the arm's posterior is the row of `posterior` that `index` names."""
        if self.control is None:
            return flat(pick(value_of(question, posterior), index), index.shape)
        return value_of(question, self.trial.combined([posterior, self.control], (index, rows)))

    def value_after(self, question: Question, rows: Array, outcomes: Array) -> Array:
        """The posterior probability of a region of the parameter, or the excess of a posterior mean."""
        posterior, index = self.posteriors(outcomes)
        return self.value(question, posterior.density, index, rows)

    def margin(self, criterion: PosteriorCriterion, rows: Array, outcomes: Array) -> Array:
        """Positive where the criterion is met."""
        question = criterion if isinstance(criterion, MeanCriterion) else criterion.region
        return criterion.margin(self.value_after(question, rows, outcomes))

    def is_settled(self, criterion: PosteriorCriterion, rows: Array, outcomes: Array, side: int) -> Array:
        """Whether the verdict is that of the remotest outcomes on one side. If `is_ordered`, all beyond then share it.

        `side` is 1 for higher outcomes, and -1 for lower.
        """
        if isinstance(criterion, MeanCriterion):
            return np.asarray((self.margin(criterion, rows, outcomes) > 0) == (side == criterion.direction))
        region = criterion.region
        far_end = region.upper if side > 0 else region.lower
        if far_end is None:
            return np.asarray(self.value_after(region, rows, outcomes) > criterion.threshold)
        # The region has no more than the tail that holds it, and that tail falls from here on.
        tail = Region(None, far_end, region.closed) if side > 0 else Region(far_end, None, region.closed)
        return np.asarray(self.value_after(tail, rows, outcomes) < criterion.threshold)

    def parts(self, criterion: PosteriorCriterion, rows: Array, outcomes: Array) -> Array:
        """What a scan looks at."""
        posterior, index = self.posteriors(outcomes)
        components = as_one_component(posterior.density) if self.is_ordered else components_of(posterior)

        def measure(question: Question, posteriors: tuple[Density, ...]) -> Array:
            return self.value(question, posteriors[0], index, rows)

        return parts_of(criterion, [[component.at(index) for component in components]], measure, len(rows))

    def scan(self, criterion: PosteriorCriterion, shortest: float) -> Scan:
        """The search for every change of a verdict that need not be monotone, down to gaps of `shortest`."""
        return Scan(criterion, partial(self.parts, criterion), shortest, accuracy_of(self.trial), self.is_ordered)
