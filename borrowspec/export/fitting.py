"""Fits a mixture of conjugate priors to a density, by least squares on the distribution function. Nothing is random."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.special import ndtr, softmax

from borrowspec.distributions.families import BETA, NORMAL
from borrowspec.distributions.family import Family
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import on_scale
from borrowspec.expressions.symbols import V
from borrowspec.inference.densities.density import Density

MOST_COMPONENTS = 8
GOOD_ENOUGH = 1e-4
"""An error in the distribution function at which no more components are tried."""

_FITTED_LEVELS = ndtr(np.linspace(-4, 4, 81))
_CHECKED_LEVELS = ndtr(np.linspace(-5.5, 5.5, 221))
_CHECKS_PER_LEVEL = 10
_MOST_EVALUATIONS = 60
_LARGEST_UNKNOWN, _LARGEST_LOG_WIDTH = 1e4, 12
"""Bounds that keep a wild step of the search from overflowing."""
_FAILED_RESIDUAL = 1e3


@dataclass(frozen=True)
class ConjugateMixture:
    """A mixture within one family. Each of `parameters` has an entry for each component."""

    family: Family
    weights: Array
    parameters: tuple[Array, ...]

    def cdf(self, z: Array) -> Array:
        """At points of the working scale."""
        assert self.family.cdf is not None
        values = dict(zip(self.family.parameters, self.parameters, strict=True)) | {V: z[:, None]}
        return np.asarray(evaluate(on_scale(self.family.cdf, self.family.support), values) @ self.weights)


class FitTarget:
    """A density's distribution function, at points that leave little of its mass between any two."""

    def __init__(self, density: Density) -> None:
        self.density = density
        quantiles, _ = self.quantiles(_CHECKED_LEVELS)
        positions = np.arange(0, len(quantiles) - 1, 1 / _CHECKS_PER_LEVEL)
        self.z = np.interp(positions, np.arange(len(quantiles)), quantiles)
        self.cdf = density.tail(np.zeros(len(self.z), np.intp), self.z).value

    def quantiles(self, levels: Array) -> tuple[Array, Array]:
        """Those that are finite on the working scale, and their levels."""
        z = self.density.quantile(np.zeros(len(levels), np.intp), levels)
        return z[np.isfinite(z)], levels[np.isfinite(z)]

    def largest_error(self, mixture: ConjugateMixture) -> float:
        """In the distribution function. It is never less than the mass beyond the points."""
        beyond = max(self.cdf[0], 1 - self.cdf[-1])
        errors = np.nan_to_num(np.abs(mixture.cdf(self.z) - self.cdf), nan=1)
        return float(errors.max(initial=beyond))


def _parameters(family: Family, centres: Array, widths: Array, least_shape: float) -> tuple[Array, ...]:
    """Of the members that have about these centres and widths on the working scale, and no shape below the least."""
    if family is NORMAL:
        return centres, widths**2
    if family is BETA:
        return least_shape + (1 + np.exp(centres)) / widths**2, least_shape + (1 + np.exp(-centres)) / widths**2
    shapes = least_shape + widths**-2
    return shapes, shapes * np.exp(-centres)


class _MixtureSearch:
    """The unknowns are the components' log weights, then their centres, then their log widths.

    Centres and widths are measured from the target's median, in units of half its central 68% interval.
    """

    def __init__(self, target: FitTarget, family: Family, least_shape: float) -> None:
        self.target = target
        self.family = family
        self.least_shape = least_shape
        self.z, self.levels = target.quantiles(_FITTED_LEVELS)
        low, self.median, high = np.interp(ndtr([-1, 0, 1]), self.levels, self.z)
        self.unit = (high - low) / 2

    def _mixture(self, unknowns: Array) -> ConjugateMixture:
        log_weights, centres, log_widths = np.clip(unknowns, -_LARGEST_UNKNOWN, _LARGEST_UNKNOWN).reshape(3, -1)
        widths = self.unit * np.exp(np.clip(log_widths, -_LARGEST_LOG_WIDTH, _LARGEST_LOG_WIDTH))
        parameters = _parameters(self.family, self.median + self.unit * centres, widths, self.least_shape)
        return ConjugateMixture(self.family, softmax(log_weights), parameters)

    def _residuals(self, unknowns: Array) -> Array:
        errors = self._mixture(unknowns).cdf(self.z) - self.levels
        # The tails decide what happens under conflict, so an error counts for more there.
        return np.asarray(np.nan_to_num(errors / np.sqrt(self.levels * (1 - self.levels)), nan=_FAILED_RESIDUAL))

    def _starts(self, count: int) -> list[Array]:
        """Two first guesses: ever wider components around one centre, and equal ones side by side."""
        steps = np.arange(count) - (count - 1) / 2
        nested = [-np.abs(steps) / 2, 0.01 * steps, 0.45 * steps + 0.05 * count]
        centres = np.interp((np.arange(count) + 0.5) / count, self.levels, (self.z - self.median) / self.unit)
        side_by_side = [np.zeros(count), centres, np.full(count, -np.log(count) / 2)]
        return [np.ravel(nested), np.ravel(side_by_side)]

    def best(self) -> tuple[ConjugateMixture, float]:
        """The best mixture and its error. Components are added until that is good enough."""
        fits = []
        for count in range(1, MOST_COMPONENTS + 1):
            for start in self._starts(count):
                mixture = self._mixture(least_squares(self._residuals, start, max_nfev=_MOST_EVALUATIONS).x)
                fits.append((mixture, self.target.largest_error(mixture)))
            if min(error for _, error in fits) < GOOD_ENOUGH:
                break
        return min(fits, key=lambda fit: fit[1])


def fitted(density: Density, family: Family) -> ConjugateMixture:
    """With shapes of at least 1 where that costs little, since RBesT has no effective sample size otherwise."""
    target = FitTarget(density)
    mixture, error = _MixtureSearch(target, family, least_shape=1).best()
    if error < 10 * GOOD_ENOUGH or family is NORMAL:
        return mixture
    free_mixture, free_error = _MixtureSearch(target, family, least_shape=0).best()
    return free_mixture if free_error < error / 2 else mixture
