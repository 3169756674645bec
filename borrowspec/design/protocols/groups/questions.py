"""The numbers that a design reads off a group's posterior. Two questions are equal if their answers always are."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from borrowspec.design.simulated.nodes import NodeMasses
from borrowspec.design.simulated.tables import OneParameterTable
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import Criterion, LookCriterion, MeanCriterion
from borrowspec.inference.densities.density import Density
from borrowspec.inference.quantities import Quantity, Region
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.transforms import to_natural


@dataclass(frozen=True)
class Chance:
    """The probability of a region."""

    region: Region

    is_linear = True
    """Whether it is the posterior mean of some function."""

    def tabulated(self, posteriors: NodeMasses) -> Array:
        return OneParameterTable(posteriors).probability(self.region)

    def in_full(self, density: Density) -> float:
        return float(self.region.probability(density).value[0])

    def unit(self, focus: NodeHints) -> float:
        """What its errors are measured in, where likely data have this focus."""
        return 1.0


@dataclass(frozen=True)
class _OfQuantity:
    quantity: Quantity = field(compare=False)
    meaning: Hashable = field(init=False)

    def __post_init__(self) -> None:
        formula = self.quantity.formula
        constants = {symbol: float(value) for symbol, value in self.quantity.constants.items() if formula.has(symbol)}
        object.__setattr__(self, "meaning", (formula, frozenset(constants.items())))

    def unit(self, focus: NodeHints) -> float:
        """The order of size of the quantity's sd."""
        widths = np.abs(self.quantity(focus.centre + focus.width) - self.quantity(focus.centre - focus.width)) / 2
        return float(np.nan_to_num(np.median(widths), posinf=0)) or 1.0


@dataclass(frozen=True)
class Mean(_OfQuantity):
    """That of the parameter, or of a derived quantity."""

    is_linear = True

    def tabulated(self, posteriors: NodeMasses) -> Array:
        return np.asarray(posteriors.masses @ self.quantity(posteriors.points))

    def in_full(self, density: Density) -> float:
        return float(self.quantity.mean(density)[0])


@dataclass(frozen=True)
class Sd(_OfQuantity):
    """That of the parameter."""

    is_linear = False

    def tabulated(self, posteriors: NodeMasses) -> Array:
        values = self.quantity(posteriors.points)
        deviations = values - (posteriors.masses @ values)[:, None]
        return np.asarray(np.sqrt((posteriors.masses * deviations**2).sum(1)))

    def in_full(self, density: Density) -> float:
        return float(np.sqrt(density.moments[1][0]))


@dataclass(frozen=True)
class Quantile(_OfQuantity):
    """One of the parameter, on its own scale."""

    probability: float

    is_linear = False

    def tabulated(self, posteriors: NodeMasses) -> Array:
        return np.asarray(to_natural(self.quantity.scale, posteriors.quantile(self.probability)))

    def in_full(self, density: Density) -> float:
        return float(to_natural(density.scale, density.quantile(density.rows, np.array([self.probability])))[0])


PosteriorQuestion = Chance | Mean | Sd | Quantile
Asked = tuple[tuple[PosteriorQuestion, ...], ...]
"""The questions that are put to each set of like groups."""


def question_of(criterion: LookCriterion) -> PosteriorQuestion:
    """The number that a criterion compares with its threshold."""
    assert isinstance(criterion, Criterion | MeanCriterion), "a spec with groups has no forecast"
    return Chance(criterion.region) if isinstance(criterion, Criterion) else Mean(criterion.quantity)
