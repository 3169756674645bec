"""The far tails of a term whose hyperparameters are integrated out, which decide whether its moments exist."""

from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.existence import over_all_scales
from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.direct.model.hyperparameters.grids import HyperparameterGrid
from borrowspec.audit.direct.model.priors.densities import ConditionalDensity
from borrowspec.audit.direct.model.priors.terms import Hyperpriors, hyperparameters_in

_MAX_CHOICES = 32
"""How many choices among the terms of the hyperpriors are looked at."""


class RemoteMarginal:
    """Each hyperparameter in turn goes to its extremes, while the others stay at typical values."""

    def __init__(self, density: ConditionalDensity, grid: HyperparameterGrid, priors: Hyperpriors) -> None:
        self.density, self.grid = density, grid
        self._continuous: list[tuple[sp.Symbol, ConditionalDensity]] = []
        """The hyperparameters that shape the density, each with every continuous term of its prior."""
        for symbol in hyperparameters_in(density.symbols, priors):
            self._continuous.extend((symbol, term.density) for term in priors[symbol] if term.density)

    def _shift_by(self, symbol: sp.Symbol, values: Values) -> tuple[float, float] | None:
        """If the hyperparameter only shifts the density, the intercept and slope of its centre. Otherwise None."""
        trials = np.quantile(self.grid.values[symbol], [0.3, 0.5, 0.7])
        given = self.density.given({**values, symbol: trials})
        if given.location is None or self.density.truncation or not given.span.is_fixed:
            return None
        centres, widths = given.location[1]
        if np.ndim(widths) or not np.ndim(centres):
            return None
        slope = (centres[-1] - centres[0]) / (trials[-1] - trials[0])
        intercept = centres[0] - slope * trials[0]
        is_linear = np.allclose(intercept + slope * trials, centres, rtol=0, atol=1e-6 * np.ptp(centres))
        return (intercept, slope) if is_linear and slope else None

    @cached_property
    def _locations(self) -> set[sp.Symbol]:
        typical = next(self.grid.typical_values(1))
        return {symbol for symbol, _ in self._continuous if self._shift_by(symbol, typical)}

    @property
    def is_complete(self) -> bool:
        """Whether the true tails are no heavier. Two hyperparameters at their extremes together could make them so."""
        others = {symbol for symbol, _ in self._continuous} - self._locations
        is_unbounded = any(self.grid.is_on_line(symbol) for symbol in others)
        choices = np.prod([len(axis) for axis in self.grid.axes.values()])
        return len(others) <= 1 and not is_unbounded and int(choices) <= _MAX_CHOICES

    def _given(self, values: Values, typical: Values, points: Points) -> Array:
        """With the locations integrated out: the tail of a sum is that of its heavier term."""
        given = self.density.given(values)
        logs = given.remote_log_density(points)
        for symbol, prior in self._continuous:
            shift = self._shift_by(symbol, typical) if symbol in self._locations else None
            if shift:
                z = given.span.coordinate(points)
                shifted = prior.given(values).remote_log_density(Points((z - shift[0]) / shift[1]))
                logs = np.logaddexp(logs, shifted - given.span.log_slope(z))
        return logs

    def _along(self, symbol: sp.Symbol, prior: ConditionalDensity, typical: Values, points: Points) -> Array:
        """With one more hyperparameter integrated over every scale that floats hold."""
        hyperprior, column = prior.given(typical), points[:, None]

        def log_integrand(u: Array) -> Array:
            self.grid.effort.spend(u.shape[-1] * len(points.x))
            value = hyperprior.span.at(u)
            logs = self._given({**typical, symbol: value.x}, typical, column) + np.zeros_like(column.x)
            return logs + hyperprior.remote_log_density(value) + hyperprior.span.log_slope(u)

        return over_all_scales(log_integrand)

    def log_density(self, points: Points) -> Array:
        """Right up to a bounded error, if it `is_complete`."""
        logs = []
        for typical in self.grid.typical_values(_MAX_CHOICES):
            logs.append(self._given(typical, typical, points) + np.zeros(len(points.x)))
            for symbol, prior in self._continuous:
                if symbol not in self._locations:
                    logs.append(self._along(symbol, prior, typical, points))
        return np.logaddexp.reduce(logs)
