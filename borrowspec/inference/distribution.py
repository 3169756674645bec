"""A density as users call it, with the names that scipy.stats has."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.symbols import V
from borrowspec.inference.densities.density import Density
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import to_natural, to_working

_LOOSEST = 1e-4
"""The largest relative error with which a density is still given."""


class Distribution:
    """On the parameter's own scale. Arguments broadcast against `shape`, the shape of the data."""

    def __init__(
        self, density: Density, shape: tuple[int, ...] = (), extent: tuple[float, float] = (-np.inf, np.inf)
    ) -> None:
        self.density, self.shape, self.extent = density, shape, extent

    def _numbers(self, values: ArrayLike, name: str) -> Array:
        """The argument of this name, as floats."""
        return np.asarray(values, float)

    def _flat(self, x: ArrayLike, name: str = "x") -> tuple[Array, Array, tuple[int, ...]]:
        """The arguments against the batch, flattened: each one's row, its value, and their common shape."""
        rows, x = np.broadcast_arrays(np.arange(int(np.prod(self.shape))).reshape(self.shape), self._numbers(x, name))
        return rows.ravel(), x.ravel(), x.shape

    def _log_density(self, x: ArrayLike) -> Logs:
        rows, x, shape = self._flat(x)
        scale = self.density.scale
        inside = (x >= float(scale.lower)) & (x <= float(scale.upper)) & np.isfinite(x)
        # At an end of the range the density is its limit.
        z = np.where(inside, np.nan_to_num(to_working(scale, x), posinf=1e4, neginf=-1e4), 0)
        logs = self.density.log_density(rows, z) + -evaluate(scale.log_slope, {V: z})
        value = np.where(inside, logs.value, np.where(np.isnan(x), np.nan, -np.inf))
        return Logs(value, np.where(inside, logs.error, 0)).reshape(shape)

    @quiet
    def logpdf(self, x: ArrayLike) -> Any:
        """Of the continuous part; `pmf` gives the mass of a point. NaN so far out that it has under four digits."""
        logs = self._log_density(x)
        return np.where(logs.error > _LOOSEST * np.clip(-logs.value, 1, 1e300), np.nan, logs.value)[()]

    @quiet
    def pdf(self, x: ArrayLike) -> Any:
        """NaN where it has under four digits, unless it is too small for that to matter."""
        logs = self._log_density(x)
        return np.where((logs.error > _LOOSEST) & (logs.value > np.log(1e-10)), np.nan, np.exp(logs.value))[()]

    @quiet
    def pmf(self, x: ArrayLike) -> Any:
        rows, x, shape = self._flat(x)
        mass = self.density.mass_at(rows, to_working(self.density.scale, x))
        return np.where(np.isnan(x), np.nan, mass).reshape(shape)[()]

    @quiet
    def _tail(self, x: ArrayLike, upper: bool) -> Any:
        rows, x, shape = self._flat(x)
        scale = self.density.scale
        tail = np.where(np.isnan(x), np.nan, (x >= float(scale.upper)) != upper)
        inside = (x >= float(scale.lower)) & (x < float(scale.upper)) & np.isfinite(x)
        if inside.any():
            tail[inside] = self.density.tail(rows[inside], to_working(scale, x[inside]), upper).value
        return tail.reshape(shape)[()]

    def cdf(self, x: ArrayLike) -> Any:
        return self._tail(x, upper=False)

    def sf(self, x: ArrayLike) -> Any:
        return self._tail(x, upper=True)

    @quiet
    def _quantile(self, q: ArrayLike, upper: bool) -> Any:
        rows, q, shape = self._flat(q, "q")
        z = self.density.quantile(rows, np.where((q >= 0) & (q <= 1), q, np.nan), upper)
        return np.clip(to_natural(self.density.scale, z), *self.extent).reshape(shape)[()]

    def ppf(self, q: ArrayLike) -> Any:
        return self._quantile(q, upper=False)

    def isf(self, q: ArrayLike) -> Any:
        return self._quantile(q, upper=True)

    @quiet
    def _moment(self, order: int) -> Any:
        moment = np.broadcast_to(self.density.moments[order - 1], int(np.prod(self.shape)))
        return np.array(moment).reshape(self.shape)[()]

    def mean(self) -> Any:
        """NaN where it does not exist."""
        return self._moment(1)

    def var(self) -> Any:
        return self._moment(2)

    def std(self) -> Any:
        return np.sqrt(self.var())

    def median(self) -> Any:
        return self.ppf(0.5)

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """Equal-tailed, from the whole distribution."""
        level = self._numbers(confidence, "confidence")
        return self.ppf((1 - level) / 2), self.ppf((1 + level) / 2)

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Any = None) -> Any:
        """By inversion. `random_state` is a seed or a NumPy generator."""
        return self.ppf(np.random.default_rng(random_state).random(self.shape if size is None else size))
