"""The predictive probability of the final success, as the first arm's estimate at a look varies."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from borrowspec.design.estimates.group import GroupEstimates
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import Criterion, ForecastCriterion, PosteriorCriterion
from borrowspec.inference.densities.density import Density
from borrowspec.inference.quantities import Region
from borrowspec.inference.trial import Trial
from borrowspec.search.ordering import is_ordered
from borrowspec.search.parts import Question, as_one_component, components_of, parts_of
from borrowspec.search.sweeps import Sweep

Chance = Callable[[Density, Density | None, tuple[Array, Array]], Array]
"""From the distributions of the arms' final estimates, and pairs of their rows, to the probability of success."""


def stand_in(trial: Trial, criterion: ForecastCriterion) -> Criterion:
    """A criterion with the same threshold on the region that the final success claims. It tells a search where to look.

    A `ForecastSweep` gives the predictive probability in place of that region's.
    """
    bounds = []
    for final in trial.success:
        bounds += [end for end in (final.region.lower, final.region.upper) if end is not None]
    wants = criterion.direction * criterion.sign
    region = Region(None if wants < 0 else min(bounds), None if wants > 0 else max(bounds))
    return Criterion(region, criterion.comparison, criterion.threshold)


@dataclass(frozen=True)
class ForecastSweep(Sweep):
    """Every question is answered with the predictive probability of success."""

    final: GroupEstimates = field(kw_only=True)
    """The first arm at the planned size."""
    control_forecast: Density | None = field(kw_only=True)
    """The distribution of the control's final estimate, in each row."""
    chance: Chance = field(kw_only=True)

    @cached_property
    def is_ordered(self) -> bool:
        """Whether the prediction only rises with the estimate, or only falls."""
        directions = {criterion.direction for criterion in self.trial.success}
        return directions in ({1}, {-1}) and is_ordered(self.arm)

    def value_after(self, question: Question, rows: Array, outcomes: Array) -> Array:
        posterior, index = self.posteriors(outcomes)
        return self.chance(self.final.forecast(posterior), self.control_forecast, (index, rows))

    def parts(self, criterion: PosteriorCriterion, rows: Array, outcomes: Array) -> Array:
        """The prediction is a mixture too, of each component's own."""
        posterior, index = self.posteriors(outcomes)
        components = components_of(posterior)
        is_whole = len(components) == 1

        def measure(_: Question, posteriors: tuple[Density, ...]) -> Array:
            forecast = self.final.forecast(posterior, None if is_whole else posteriors[0])
            return self.chance(forecast, self.control_forecast, (index, rows))

        if is_whole:
            components = as_one_component(posterior.density)
        one_tail = Criterion(Region(0, None), criterion.comparison, criterion.threshold)
        return parts_of(one_tail, [[component.at(index) for component in components]], measure, len(rows))
