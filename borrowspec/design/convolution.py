"""Quantiles of many contrasts at once, from the product of the arms' Fourier series.

Each arm's density is sampled on an even lattice around its own centre, on the scale on which the arms are subtracted.
That serves smooth densities. One with an edge, an atom or a heavy tail shows in its series, and gets no quantile here.
"""

import numpy as np
from numpy.polynomial import polynomial
from scipy.special import ndtri

from borrowspec.expressions.arrays import Array, pick
from borrowspec.inference.densities.contrasts import Comparison, Contrast
from borrowspec.inference.densities.density import Density, probit
from borrowspec.quadrature.roots import solve_increasing

_TOLERANCE = 4e-8
"""Of an arm's mass on its lattice and the last terms of its series, relative to the tail that is asked for."""
_LATTICES = ((0.35, 9.0), (0.18, 18.0), (0.09, 30.0))
"""In the order in which they are tried: the step in the least of the arms' widths, and the reach in the greatest."""
_MOST_POINTS = 1200
_FEW_ROWS = 8
"""So few are quicker to integrate one by one."""
_TERMS_AT_ONCE = 300_000
_NEGLIGIBLE = 1e-12


class _Arm:
    """The distinct rows of one arm that some contrasts compare."""

    def __init__(self, density: Density, rows: Array, comparison: Comparison) -> None:
        self.density, self.comparison = density, comparison
        self.rows, self.inverse = np.unique(density.batch_rows(rows), return_inverse=True)
        self.inverse = np.broadcast_to(self.inverse, rows.shape)
        hints = density.hints.sized(density.size)[self.rows]
        self.centre = hints.centre
        self.width = (
            comparison.forward(hints.centre + hints.width) - comparison.forward(hints.centre - hints.width)
        ) / 2

    def series(self, step: float, points: int) -> tuple[Array, Array]:
        """For each row: the Fourier transform of its masses, padded to twice their number; and its error."""
        z = self.comparison.shifted(self.centre[:, None], step * (np.arange(points) - points // 2)[None])
        is_possible = np.isfinite(z)
        z = np.where(is_possible, z, self.centre[:, None])
        logs = self.density.log_density(self.rows[:, None], z).value - self.comparison.log_slope(z)
        series = np.fft.rfft(step * np.exp(logs) * is_possible, 2 * points)
        errors = np.abs(series[:, 0] - 1) + np.abs(series[:, -points // 16 :]).max(1)
        return series, errors


def _roots(terms: Array, probability: float, width: Array) -> Array:
    """The quantiles of distributions on one period, from -1/2 to 1/2, whose transforms are (frequencies, rows)."""
    frequencies = np.arange(1, len(terms))[:, None]
    integrals = terms[1:] / (1j * np.pi * frequencies)
    at_start = (integrals.real * (-1) ** frequencies).sum(0)

    def excess(rows: Array, x: Array) -> Array:
        turn = np.exp(2j * np.pi * x)
        waves = (turn * polynomial.polyval(turn, integrals[:, rows], tensor=False)).real
        return np.asarray(probit(np.clip(x + 0.5 + waves - at_start[rows], 0, 1)) - ndtri(probability))

    half = np.full(len(width), 0.5)
    return solve_increasing(excess, np.clip(ndtri(probability) * width, -0.4, 0.4), width, 1e-9, (-half, half))


def _on_lattice(contrast: Contrast, rows: Array, probabilities: Array, lattice: tuple[float, float]) -> Array:
    """As (probabilities, rows), with NaN where this lattice does not serve."""
    quantiles = np.full((len(probabilities), len(rows)), np.nan)
    treatment, control = (
        _Arm(density, np.broadcast_to(pick(of_arm, rows), rows.shape), contrast.comparison)
        for density, of_arm in zip((contrast.treatment, contrast.control), contrast.pairs, strict=True)
    )
    widths = np.append(treatment.width, control.width)
    step = lattice[0] * widths.min()
    if not (step > 0 and np.isfinite(widths).all()):
        return quantiles
    points = int(min(2 * lattice[1] * widths.max() / step, _MOST_POINTS))
    (first, first_errors), (second, second_errors) = treatment.series(step, points), control.series(step, points)
    errors = np.maximum(first_errors[treatment.inverse], second_errors[control.inverse])
    served = np.flatnonzero(errors < _TOLERANCE * np.minimum(probabilities, 1 - probabilities).min())
    period = 2 * points * step
    for chosen in np.split(served, range(0, len(served), _TERMS_AT_ONCE // points))[1:]:
        i, j = treatment.inverse[chosen], control.inverse[chosen]
        highest = np.abs(first[np.unique(i)]).max(0) * np.abs(second[np.unique(j)]).max(0)
        count = np.flatnonzero(highest > _NEGLIGIBLE)[-1] + 2
        terms = first.T[:count, i] * second.T[:count, j].conj()
        centres = contrast.comparison.forward(treatment.centre[i]) - contrast.comparison.forward(control.centre[j])
        width = np.hypot(treatment.width[i], control.width[j]) / period
        quantiles[:, chosen] = [centres + period * _roots(terms, probability, width) for probability in probabilities]
    return quantiles


def convolved_quantiles(density: Density, probabilities: Array, wanted: Array) -> Array:
    """As (probabilities, rows), on the working scale. NaN for a row that is not `wanted`, or that no lattice serves."""
    quantiles = np.full((len(probabilities), len(wanted)), np.nan)
    if not isinstance(density, Contrast) or density.treatment.atoms[1].size or density.control.atoms[1].size:
        return quantiles
    for lattice in _LATTICES:
        rows = np.flatnonzero(wanted & np.isnan(quantiles).any(0))
        if len(rows) > _FEW_ROWS:
            quantiles[:, rows] = _on_lattice(density, rows, probabilities, lattice)
    return quantiles
