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

MOST_COMPONENTS, GOOD_ENOUGH = 8, 1e-4
_LEVELS = ndtr(np.linspace(-4, 4, 81))
_FINE_LEVELS = ndtr(np.linspace(-5.5, 5.5, 221))


@dataclass(frozen=True)
class Fit:
    family: Family
    weights: Array
    parameters: tuple[Array, ...]

    def cdf(self, z: Array) -> Array:
        assert self.family.cdf is not None
        values = dict(zip(self.family.parameters, self.parameters, strict=True)) | {V: z[:, None]}
        return np.asarray(evaluate(on_scale(self.family.cdf, self.family.support), values) @ self.weights)


class Target:
    """A density's distribution function, at points that leave little of its mass between any two."""

    def __init__(self, density: Density) -> None:
        self.density = density
        coarse = self.quantiles(_FINE_LEVELS)
        coarse = coarse[np.isfinite(coarse)]
        self.z = np.interp(np.arange(0, len(coarse) - 1, 0.1), np.arange(len(coarse)), coarse)
        self.cdf = density.tail(np.zeros(len(self.z), np.intp), self.z).value

    def quantiles(self, levels: Array) -> Array:
        return self.density.quantile(np.zeros(len(levels), np.intp), levels)

    def largest_error(self, fit: Fit) -> float:
        beyond = max(self.cdf[0], 1 - self.cdf[-1])
        return float(np.nan_to_num(np.abs(fit.cdf(self.z) - self.cdf), nan=1).max(initial=beyond))


def _parameters(family: Family, centre: Array, width: Array, least_shape: float) -> tuple[Array, ...]:
    """Coordinates for the search, in which a member's place and spread on the working scale move apart."""
    if family is NORMAL:
        return centre, width**2
    if family is BETA:
        return tuple(least_shape + (1 + np.exp(sign * centre)) / width**2 for sign in (1, -1))
    return least_shape + width**-2, (least_shape + width**-2) * np.exp(-centre)


def _starts(z: Array, levels: Array, count: int) -> list[Array]:
    """Rows of log weights, centres and log widths, in units of the density's own: nested, and side by side."""
    steps = np.arange(count) - (count - 1) / 2
    nested = [-np.abs(steps) / 2, 0.01 * steps, 0.45 * steps + 0.05 * count]
    abreast = [0 * steps, np.interp((np.arange(count) + 0.5) / count, levels, z), 0 * steps - np.log(count) / 2]
    return [np.ravel(nested), np.ravel(abreast)]


def _search(target: Target, family: Family, least_shape: float) -> tuple[float, Fit]:
    z = target.quantiles(_LEVELS)
    z, levels = z[np.isfinite(z)], _LEVELS[np.isfinite(z)]
    low, centre, high = np.interp(ndtr([-1, 0, 1]), levels, z)
    unit = (high - low) / 2

    def fit_at(x: Array) -> Fit:
        log_weights, centres, log_widths = np.clip(x, -1e4, 1e4).reshape(3, -1)
        widths = unit * np.exp(np.clip(log_widths, -12, 12))
        return Fit(family, softmax(log_weights), _parameters(family, centre + unit * centres, widths, least_shape))

    def residuals(x: Array) -> Array:
        # The tails decide what happens under conflict, so an error counts for more there.
        return np.asarray(np.nan_to_num((fit_at(x).cdf(z) - levels) / np.sqrt(levels * (1 - levels)), nan=1e3))

    found: list[tuple[float, Fit]] = []
    for count in range(1, MOST_COMPONENTS + 1):
        for start in _starts((z - centre) / unit, levels, count):
            fit = fit_at(least_squares(residuals, start, max_nfev=60).x)
            found.append((target.largest_error(fit), fit))
        if min(error for error, _ in found) < GOOD_ENOUGH:
            break
    return min(found, key=lambda pair: pair[0])


def fitted(density: Density, family: Family) -> Fit:
    """With shapes of at least 1 where that costs little, since RBesT has no effective sample size otherwise."""
    target = Target(density)
    error, fit = _search(target, family, 1)
    if error < 10 * GOOD_ENOUGH or family is NORMAL:
        return fit
    free_error, free = _search(target, family, 0)
    return free if free_error < error / 2 else fit
