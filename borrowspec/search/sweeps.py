"""The verdict as the treatment arm's outcome varies, or that of the only arm."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from borrowspec.expressions.arrays import Array, flat, pick
from borrowspec.inference.arms import ArmModel, ArmPosterior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.quantities import Region
from borrowspec.inference.trial import Criterion, Trial
from borrowspec.search.parts import as_one, components_of, parts_of
from borrowspec.search.scan import Scan, accuracy_of


@dataclass(frozen=True)
class Sweep:
    """A batch of rows, each with an outcome of the control arm. A single arm has one row, and no `control`."""

    trial: Trial
    control: Density | None = None

    @property
    def arm(self) -> ArmModel:
        return self.trial.arms[0]

    def _posteriors(self, outcomes: Array) -> tuple[ArmPosterior, Array]:
        """After each distinct outcome, and which of them belongs to each outcome."""
        distinct, index = np.unique(outcomes, return_inverse=True)
        data = self.arm.planned | {self.arm.sampling.likelihood.outcome: distinct}
        return self.arm.posterior(data, len(distinct)), index

    def probability(self, region: Region, posterior: Density, index: Array, rows: Array) -> Array:
        """Of the region in each of `rows`, where the arm's posterior is that row of `posterior` which `index` names."""
        if self.control is None:
            return flat(pick(region.probability(posterior).value, index), index.shape)
        return region.probability(self.trial.combined([posterior, self.control], (index, rows))).value

    def probability_after(self, region: Region, rows: Array, outcomes: Array) -> Array:
        posterior, index = self._posteriors(outcomes)
        return self.probability(region, posterior.density, index, rows)

    def margin(self, test: Criterion, rows: Array, outcomes: Array) -> Array:
        return test.margin(self.probability_after(test.region, rows, outcomes))

    @cached_property
    def is_ordered(self) -> bool:
        """Whether every upper tail rises with the outcome, as it does for any prior that the data do not change."""
        derived = self.arm.derived
        if derived.depends_on_data and len(derived.components) == 1 and not derived.hyperpriors:
            # The weight of a component that stands alone has no effect, whatever it depends on.
            derived = replace(derived, components=(replace(derived.components[0], factors=(), mixed_by=frozenset()),))
        return not derived.depends_on_data

    def is_monotone(self, test: Criterion) -> bool:
        """Whether the verdict changes at most once."""
        return self.is_ordered and bool(test.direction)

    def is_settled(self, test: Criterion, rows: Array, outcomes: Array, side: int) -> Array:
        """Whether the verdict is that of the remotest outcomes on one side. If `is_ordered`, all beyond then share it.

        `side` is 1 for higher outcomes, and -1 for lower.
        """
        region = test.region
        if (region.upper if side > 0 else region.lower) is None:
            return np.asarray(self.probability_after(region, rows, outcomes) > test.threshold)
        # The region has no more than the tail that holds it, and that tail falls from here on.
        tail = Region(None, region.upper, region.closed) if side > 0 else Region(region.lower, None, region.closed)
        return np.asarray(self.probability_after(tail, rows, outcomes) < test.threshold)

    def _parts(self, test: Criterion, rows: Array, outcomes: Array) -> Array:
        posterior, index = self._posteriors(outcomes)
        components = as_one(posterior.density) if self.is_ordered else components_of(posterior)

        def probability(region: Region, posteriors: tuple[Density, ...]) -> Array:
            return self.probability(region, posteriors[0], index, rows)

        return parts_of(test, [[component.at(index) for component in components]], probability, len(rows))

    def scan(self, test: Criterion, shortest: float) -> Scan:
        return Scan(test, partial(self._parts, test), shortest, accuracy_of(self.trial), self.is_ordered)
