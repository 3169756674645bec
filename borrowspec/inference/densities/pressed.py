"""A truncated density whose range lies so far in its family's tail that all its mass is pressed against one bound.

The family's log density is then a huge number, and so is the log of the mass that is kept. Their difference has no
digits left, so the log density is measured from its value at the bound instead.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.polynomial.laguerre import laggauss
from scipy.special import expit

from borrowspec.distributions.family import Family
from borrowspec.expressions.arrays import Array, Values, log_total, pick, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import V, X
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import SupportTransform

_NEARLY_STRAIGHT = 3e-3
"""While the slope has changed by less than this share, Simpson's rule integrates it to rounding error."""
_RULES = laggauss(4), laggauss(6)


@lru_cache(maxsize=64)
def _slope_formula(family: Family) -> sp.Expr:
    return sp.diff(family.log_density, X)


class PressedTail:
    """For a batch of members of `family`, each cut to the support of `transform`."""

    def __init__(self, family: Family, parameters: Values, transform: SupportTransform, size: int) -> None:
        self.family, self.parameters, self.transform = family, parameters, transform
        rows = np.arange(size)
        lower, upper = (np.broadcast_to(end, size) for end in (transform.lower, transform.upper))
        lowest, highest = (evaluate(end, parameters) for end in (family.support.lower, family.support.upper))
        # The mass leans on a bound that truncation has made, and from which the density falls.
        at_lower = (lower > lowest) & ((upper >= highest) | (self._slope(rows, lower) < 0))
        self.bound = np.where(at_lower, lower, upper)
        self.inward = np.where(at_lower, 1.0, -1.0)
        self.length = upper - lower
        self.is_closed = all(transform.support.bounded)
        self.steepness = np.abs(self._slope(rows, self.bound))

    def _slope(self, rows: Array, x: Any) -> Any:
        return evaluate(_slope_formula(self.family), take(self.parameters, rows) | {X: x})

    def _log_density(self, rows: Array, x: Any) -> Any:
        return evaluate(self.family.log_density, take(self.parameters, rows) | {X: x})

    def _log_fall(self, rows: Array, gap: Array) -> Array:
        """The log density at a distance from the bound, less that at the bound."""
        bound, step = pick(self.bound, rows), pick(self.inward, rows) * gap
        first, middle, last = (self._slope(rows, bound + part * step) for part in (0.0, 0.5, 1.0))
        fall = np.where(
            np.abs(last / first - 1) < _NEARLY_STRAIGHT,
            step * (first + 4 * middle + last) / 6,
            self._log_density(rows, bound + step) - self._log_density(rows, bound),
        )
        # At the far end of the range, or past the largest float, nothing is left.
        return np.where(fall < 1, fall, -np.inf)

    def log_kernel(self, rows: Array, v: Array) -> Array:
        """The log density per unit of the support's variable v, up to a constant."""
        inward = pick(self.inward, rows) * v
        gap = pick(self.length, rows) * expit(inward) if self.is_closed else np.exp(inward)
        return np.asarray(
            self._log_fall(rows, gap) + evaluate(self.transform.support.log_slope, self.transform.ends(rows) | {V: v})
        )

    def log_total(self) -> Logs:
        """The integral of each row's kernel by Gauss-Laguerre rules, which suit a nearly exponential fall."""
        rows, steepness = np.arange(len(self.bound))[:, None], self.steepness[:, None]
        coarse, fine = (
            log_total(self._log_fall(rows, nodes / steepness) + nodes + np.log(weights / steepness))
            for nodes, weights in _RULES
        )
        return Logs(fine, np.abs(fine - coarse) + np.exp(-self.steepness * self.length))

    @property
    def centre(self) -> Array:
        """Where the mass lies in v: about one over the slope from the bound."""
        if self.is_closed:
            return np.asarray(-self.inward * np.log(np.maximum(self.steepness * self.length, 1)))
        return np.asarray(-self.inward * np.log(self.steepness))
