"""Values of a constant that a solver must try, because the probability of success may rise and fall between others."""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from borrowspec.design.truths import grid_of
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.rounding import Rounding
from borrowspec.expressions.symbols import EVENTS, N
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD
from borrowspec.search.variation import Variation
from borrowspec.spec.plan import Solve

WHOLE_RANGE = 20
"""A power is solved among whole values if the range spans this much."""


def _outcomes(likelihood: Likelihood, size: float, truths: Array, deviations: Array) -> Array:
    """So many standard errors from each truth's expected outcome. Counts are not rounded, so they move smoothly."""
    if likelihood is NORMAL_LIKELIHOOD:
        return np.ravel(truths[:, None] + deviations * np.nan_to_num(size, posinf=0))
    mean = size * truths[:, None]
    if likelihood is BINOMIAL:
        events, margin = mean + deviations * np.sqrt(mean * (1 - truths[:, None])), min(0.25, size / 2)
        return np.ravel(np.clip(events, margin, size - margin))
    return np.ravel(np.maximum(mean + deviations * np.sqrt(mean), 0.25 if size else 0))


def _typical(solve: Solve, deviations: Array, trial: Trial) -> Posteriors:
    """The posteriors after outcomes that lie so many standard errors from each truth. Two arms deviate oppositely."""
    truths = grid_of(trial, solve.truth)[1]
    # An impossible truth has no outcomes; it keeps its row, with any that will do.
    values = [np.nan_to_num(arm, nan=0.5) for arm in truths.arms]
    each = [deviations] if len(values) == 1 else [deviations / np.sqrt(2), -deviations / np.sqrt(2)]
    data = [dict(arm.planned) for arm in trial.arms]
    if trial.arms[0].sampling.key == "logistic":
        for cells, true, deviation in zip(CELLS.values(), values, each, strict=True):
            data[0][cells[EVENTS]] = _outcomes(BINOMIAL, data[0][cells[N]], true, deviation)
    else:
        for arm, planned, true, deviation in zip(trial.arms, data, values, each, strict=True):
            likelihood = arm.sampling.likelihood
            planned[likelihood.outcome] = _outcomes(likelihood, planned[likelihood.size], true, deviation)
    return trial.outcome(data, len(truths) * len(deviations), keep=True)


def windows(trial: Trial, solve: Solve, low: float, high: float) -> list[float]:
    """A value between each two at which a criterion changes for an outcome that decides whether the target is met.

    The target needs the outcomes up to about its own quantile to succeed, or those beyond it to fail.
    """
    if low == high:
        return [low]
    quantile = abs(float(ndtri(trial.value(solve.level))))
    deviations = np.array([-quantile - 1, -quantile, 0, quantile, quantile + 1])
    variation = Variation(trial, solve.vary, partial(_typical, solve, deviations))
    edges = variation.edges(low, high, [arm.sampling.planned for arm in trial.arms])
    # A size that is rounded has a step for every patient, and whole values are all that the solver tries there.
    sizes = [
        *trial.analysis.constants.values(),
        *(size for arm in trial.arms for size in arm.sampling.planned.values()),
    ]
    is_stepped = high - low >= WHOLE_RANGE and any(size.has(Rounding) for size in sizes)
    axis = variation.axis(edges, is_stepped or trial.must_be_whole(solve.vary))
    changes: list[tuple[int, float]] = []
    for _, samples in variation.scanned(axis):
        # A straight line between the samples places a change well enough.
        i, x, margins = samples.changes(), samples.positions, samples.margins
        share = np.nan_to_num(margins[i] / (margins[i] - margins[i + 1]), nan=0.5)
        changes += zip(samples.rows[i].tolist(), (x[i] + share * (x[i + 1] - x[i])).tolist(), strict=True)
    middles = {(start + end) / 2 for (row, start), (same, end) in pairwise(sorted(changes)) if row == same}
    return sorted({*edges.tolist(), *map(axis.value, middles)})
