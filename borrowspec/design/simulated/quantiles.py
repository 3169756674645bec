"""A quantile of each tabulated posterior, by interpolation between points that many trials share."""

import numpy as np
from scipy.special import ndtri

from borrowspec.design.simulated.tables import PosteriorTable
from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import probit

_STEP = 0.25
"""Between the shared points, in typical posterior sds."""
_STENCIL = np.arange(-1, 3)
_ROUNDS = 4
_MOST_POINTS = 400
"""On either side of the typical quantile. A trial whose own lies further out is not interpolated."""
_ACCURACY = 2e-3
"""In steps: how far a parabola through three of the points may differ from the cubic that is used."""


def _inverse(scores: Array, target: float) -> Array:
    """Where in the stencil each row of probits reaches the target, by Lagrange's formula for the inverse function."""
    position = np.zeros(len(scores))
    for i in range(scores.shape[1]):
        others = np.delete(scores, i, 1)
        position += _STENCIL[i] * np.prod((target - others) / (scores[:, [i]] - others), 1)
    return position


def _scores(table: PosteriorTable, trials: Array, starts: Array, step: float) -> Array:
    """As (trials, stencil): the probit of the probability below each point of the trial's stencil."""
    points = starts[:, None] + _STENCIL
    scores = np.empty(points.shape)
    for point in np.unique(points):
        rows, columns = np.nonzero(points == point)
        scores[rows, columns] = probit(table.below(float(point * step), trials=trials[rows]))
    return scores


def tabulated_quantiles(table: PosteriorTable, probability: float, mean: Array, sd: Array) -> Array:
    """On the working scale, from each posterior's `mean` and `sd` there. NaN where interpolation cannot be trusted."""
    target = float(ndtri(probability))
    step = _STEP * float(np.nanmedian(sd))
    guesses = (mean + target * sd) / step
    middle = np.nanmedian(guesses)
    quantiles = np.full(len(mean), np.nan)
    trials = np.arange(len(mean))
    for _ in range(_ROUNDS):
        trials = trials[np.abs(guesses[trials] - middle) < _MOST_POINTS]
        starts = np.floor(guesses[trials])
        scores = _scores(table, trials, starts, step)
        cubic, parabola = _inverse(scores, target), _inverse(scores[:, :-1], target)
        is_inside = (scores[:, 0] < target) & (target < scores[:, -1])
        is_found = is_inside & (np.abs(cubic - parabola) < _ACCURACY)
        quantiles[trials[is_found]] = (starts + cubic)[is_found] * step
        # A straight line through the stencil's ends gives the next guess, which a cubic could throw far off.
        share = (target - scores[:, 0]) / (scores[:, -1] - scores[:, 0])
        guesses[trials] = starts + _STENCIL[0] + share * np.ptp(_STENCIL)
        trials = trials[~is_found & (np.floor(guesses[trials]) != starts)]
    return quantiles
