"""Boundaries in closed form, where every arm's prior is one normal or is flat.

The parameter's posterior is then normal with a fixed variance, and its mean is linear in the estimates. So a
one-sided criterion asks only that this mean pass a critical value.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from borrowspec.design.estimates.group import PosteriorLine
from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import X
from borrowspec.inference.criteria import ForecastCriterion, LookCriterion, MeanCriterion
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.quantities import Region
from borrowspec.search.parts import Question
from borrowspec.search.sweeps import Sweep


def _variance(lines: Sequence[PosteriorLine]) -> float:
    return sum(line.variance for line in lines)


def critical_mean(criterion: LookCriterion, lines: Sequence[PosteriorLine]) -> float | None:
    """The posterior mean at which the verdict changes, given each arm's line. None if there is no closed form."""
    if isinstance(criterion, ForecastCriterion) or not criterion.direction:
        return None
    if isinstance(criterion, MeanCriterion):
        return criterion.threshold if criterion.quantity.formula == X else None
    margin = float(ndtri(criterion.threshold) * np.sqrt(_variance(lines)))
    region = criterion.region
    if region.lower is not None:
        return region.lower + margin
    assert region.upper is not None
    return region.upper - margin


def critical_mean_of_forecast(
    criterion: ForecastCriterion,
    lines: Sequence[PosteriorLine],
    final_criteria: Sequence[LookCriterion],
    final_lines: Sequence[PosteriorLine],
) -> float | None:
    """The same for a prediction. The final posterior mean is normal around today's, with the variance still to go."""
    finals = [critical_mean(final, final_lines) for final in final_criteria]
    known = [mean for mean in finals if mean is not None]
    if not criterion.direction or len(known) < len(finals):
        return None
    direction = criterion.direction * criterion.sign
    spread = np.sqrt(max(_variance(lines) - _variance(final_lines), 0))
    return float(direction * (max(direction * mean for mean in known) + ndtri(criterion.threshold) * spread))


def roots_at(mean: float, lines: Sequence[PosteriorLine], controls: Array) -> Array:
    """For each estimate of any control, the first arm's estimate that gives the parameter this posterior mean."""
    treatment, *control = lines
    wanted = mean + (control[0].mean(controls) if control else np.zeros(len(controls)))
    return np.asarray(treatment.estimate + (wanted - treatment.mean_there) / treatment.slope)


@dataclass(frozen=True)
class LineSweep(Sweep):
    """Where only the first arm has a line. Its estimate then moves the contrast, and leaves the shape as it is."""

    line: PosteriorLine = field(kw_only=True)

    @cached_property
    def _centred(self) -> Density:
        """The contrast in each row, if the first arm's posterior mean is 0."""
        assert self.control is not None
        treatment = FamilyDensity.member(NORMAL, IDENTITY, 1, np.float64(0), np.float64(self.line.variance))
        return self.trial.combined([treatment, self.control], (np.zeros_like(self.control.rows), self.control.rows))

    def value_after(self, question: Question, rows: Array, outcomes: Array) -> Array:
        match question:
            case Region(float(end), None) | Region(None, float(end)):
                return self._centred.tail(rows, end - self.line.mean(outcomes), upper=question.upper is None).value
        return super().value_after(question, rows, outcomes)
