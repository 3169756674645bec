"""A meta-regression of counts whose history is already fitted, for a new trial with other covariates."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Density
from borrowspec.inference.meta_analysis.regression.density import MetaRegressionDensity
from borrowspec.inference.meta_analysis.regression.exact import ExactFit
from borrowspec.inference.meta_analysis.regression.fit import Fit
from borrowspec.inference.meta_analysis.regression.model import MetaRegression
from borrowspec.inference.meta_analysis.regression.projection import Projection
from borrowspec.quadrature.logs import ACCURACY, Logs

_ROUGHLY_REACHED = -13.0
"""The log density down to which a rough model is refined. Deeper values keep their errors, which are generous."""


class MovedDensity(MetaRegressionDensity):
    """It uses the fits of `original`, whose model differs only in `current`. Where they fall short, it has its own."""

    def __init__(self, model: MetaRegression, original: MetaRegressionDensity) -> None:
        super().__init__(model)
        self._original, self._own = original, MetaRegressionDensity(model)
        self._means: dict[Fit, Projection] = {}

    @cached_property
    def fit(self) -> Fit:
        return self._original.fit

    def _fits(self) -> Iterator[Fit]:
        return self._original._fits()

    def sd(self, stratum: int) -> Density:
        return self._original.sd(stratum)

    def without(self, name: str) -> MetaRegressionDensity | None:
        return self._own.without(name)

    def _log_predictive(self, fit: Fit, z: Array) -> Logs:
        assert isinstance(fit, ExactFit)
        if fit not in self._means:
            self._means[fit] = fit.mean_at(self.model.current_direction)
        return fit.log_predictive(z, self._means[fit])

    def _is_inexact(self, value: Array, error: Array) -> Array:
        if self.model.accuracy == ACCURACY:
            return super()._is_inexact(value, error)
        return (value > _ROUGHLY_REACHED) & (error > 0.8 * self.model.accuracy)

    def _is_missed(self, value: Array) -> Array:
        return value > -np.inf

    def _last_resort(self, fit: Fit, z: Array) -> Logs:
        return self._own._density(np.zeros(1, np.intp), z)
