"""A meta-regression in numbers: its rows, its design matrix and its priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array, take
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import Sample


def some_of(rows: Sample, chosen: Array) -> Sample:
    """The rows with these indices."""
    return Sample(rows.likelihood, take(rows.data, chosen), len(chosen))


@dataclass(frozen=True, eq=False)
class MetaRegression:
    """A row's value is the mean, plus its covariates times their coefficients, plus its study's random effect.

    The unknowns are the mean and the coefficients for covariates that are centred and scaled, so that a calendar year
    costs no digits. A *direction* holds the weights of a linear combination of them.
    """

    rows: Sample
    names: tuple[str, ...]
    """Of each row's study."""
    covariates: Array
    """As (rows, coefficients), as they stand."""
    strata: Array
    """The index of each row's stratum."""
    current: Array
    current_stratum: int
    coefficient_names: tuple[str, ...]
    stratum_names: tuple[str, ...]
    """Empty without strata, when all rows are in stratum 0."""
    prior_means: Array
    prior_sds: Array
    """Of the normal priors of the mean and of each coefficient. An infinite sd is flat."""
    sd_priors: tuple[Density, ...]
    """Of each stratum's between-study sd."""
    accuracy: float
    """What is promised of a probability."""
    tilt: float = 0.0
    """The posterior is multiplied by exp(tilt * the new trial's value), as the moments of a rate need."""
    inherited_standard: tuple[Array, Array] | None = None
    """The `standard` of a model whose unknowns it is to share."""

    @cached_property
    def standard(self) -> tuple[Array, Array]:
        """The centre and the unit of each covariate."""
        if self.inherited_standard:
            return self.inherited_standard
        spread = np.ptp(self.covariates, axis=0)
        centres = np.where(spread > 0, self.covariates.mean(0), self.covariates[0])
        return centres, np.where(spread > 0, spread, 1.0)

    def directions_at(self, covariates: Array) -> Array:
        """Those of the studies' mean value at covariates (points, coefficients)."""
        centres, units = self.standard
        return np.hstack([np.ones((len(covariates), 1)), (covariates - centres) / units])

    def directions_of(self, settings: Sequence[Mapping[str, float]]) -> Array:
        """The same for covariates by name."""
        return self.directions_at(np.array([[each[name] for name in self.coefficient_names] for each in settings]))

    @cached_property
    def design(self) -> Array:
        return self.directions_at(self.covariates)

    @cached_property
    def current_direction(self) -> Array:
        return np.asarray(self.directions_at(self.current[None])[0])

    @cached_property
    def declared(self) -> Array:
        """The directions of the mean and of each coefficient, as the spec has them."""
        directions = np.diag(np.append(1.0, 1 / self.standard[1]))
        directions[0] = self.directions_at(np.zeros((1, len(self.current))))[0]
        return directions

    @cached_property
    def prior_rows(self) -> Array:
        """The normal priors as observations of variance 1: a direction, and then its value."""
        return np.asarray(np.column_stack([self.declared, self.prior_means]) / self.prior_sds[:, None])

    @cached_property
    def studies(self) -> list[Array]:
        """The indices of each study's rows."""
        rows: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            rows.setdefault(name, []).append(index)
        return list(map(np.array, rows.values()))

    @cached_property
    def study_of_row(self) -> Array:
        index = np.empty(len(self.names), np.intp)
        for study, rows in enumerate(self.studies):
            index[rows] = study
        return index

    @cached_property
    def stratum_of_study(self) -> Array:
        return np.asarray(self.strata[[rows[0] for rows in self.studies]])

    def without(self, name: str) -> "MetaRegression":
        """With the rows of one study left out."""
        kept = np.flatnonzero([other != name for other in self.names])
        names = tuple(self.names[row] for row in kept)
        return replace(
            self, rows=some_of(self.rows, kept), names=names, covariates=self.covariates[kept], strata=self.strata[kept]
        )
