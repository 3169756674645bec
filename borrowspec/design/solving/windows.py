"""Values of a constant that a solver must try, because the probability of success may rise and fall between others."""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from borrowspec.design.truths import trial_groups, truth_grid
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.rounding import Rounding
from borrowspec.expressions.symbols import X
from borrowspec.inference.likelihoods import highest_outcome
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.likelihood import Counts, Likelihood
from borrowspec.search.intervals import Samples
from borrowspec.search.variation import Variation
from borrowspec.spec.plan import Solve

WHOLE_RANGE = 20
"""A power is solved among whole values if the range spans this much."""
_LEAST_CELL = 0.25
"""A typical count stays this far from 0 and from its bound, since an empty cell may have no posterior."""
_ANY_TRUTH = 0.5
"""Lies in the range of every parameter."""


def _typical_outcomes(likelihood: Likelihood, size: float, truths: Array, deviations: Array) -> Array:
    """So many standard errors from each truth's expected outcome. Counts are not rounded, so they move smoothly."""
    if size == likelihood.empty_size:
        return np.zeros(len(truths) * len(deviations))
    declared = likelihood.outcomes
    values = {X: truths[:, None], likelihood.size: size}
    outcomes = evaluate(declared.mean, values) + deviations * np.sqrt(evaluate(declared.variance, values))
    if isinstance(declared, Counts):
        outcomes = np.clip(outcomes, _LEAST_CELL, highest_outcome(likelihood, values) - _LEAST_CELL)
    return np.ravel(outcomes)


def _typical_posteriors(solve: Solve, deviations: Array, trial: Trial) -> Posteriors:
    """After outcomes that lie so many standard errors from each truth. A control deviates the other way."""
    _, truths = truth_grid(trial, solve.truth)
    groups = trial_groups(trial)
    data = [dict(arm.planned) for arm in trial.arms]
    for index, (arm, group) in enumerate(groups):
        # An impossible truth has no outcomes; it keeps its row, with any that will do.
        values = np.nan_to_num(truths.groups[index], nan=_ANY_TRUTH)
        share = (1 if index == 0 else -1) / np.sqrt(len(groups))
        data[arm][group.outcome] = _typical_outcomes(
            group.likelihood, data[arm][group.size], values, share * deviations
        )
    return trial.posteriors(data, len(truths) * len(deviations), keep=True)


def _has_rounded_size(trial: Trial) -> bool:
    formulas = list(trial.analysis.constants.values())
    for arm in trial.arms:
        formulas += arm.sampling.planned.values()
    return any(formula.has(Rounding) for formula in formulas)


def _changes(samples: Samples) -> list[tuple[int, float]]:
    """The row and the position of each change of verdict. A straight line between the samples places it well enough."""
    before = samples.changes()
    first, second = samples.margins[before], samples.margins[before + 1]
    share = np.nan_to_num(first / (first - second), nan=0.5)
    positions = samples.positions[before] + share * np.diff(samples.positions)[before]
    return list(zip(samples.rows[before].tolist(), positions.tolist(), strict=True))


def values_in_windows(trial: Trial, solve: Solve, low: float, high: float) -> list[float]:
    """A value between each two at which a criterion changes for an outcome that decides whether the target is met.

    The target needs the outcomes up to about its own quantile to succeed, or those beyond it to fail.
    """
    if low == high:
        return [low]
    quantile = abs(float(ndtri(trial.value(solve.level))))
    deviations = np.array([-quantile - 1, -quantile, 0, quantile, quantile + 1])
    variation = Variation(trial, solve.vary, partial(_typical_posteriors, solve, deviations))
    edges = variation.edges(low, high, [arm.sampling.planned for arm in trial.arms])
    # A size that is rounded has a step for every patient, and whole values are all that the solver tries there.
    is_stepped = high - low >= WHOLE_RANGE and _has_rounded_size(trial)
    axis = variation.axis(edges, is_stepped or trial.must_be_whole(solve.vary))

    changes = []
    for _, samples in variation.scanned(axis):
        changes += _changes(samples)
    values = set(edges.tolist())
    for (row, start), (next_row, end) in pairwise(sorted(changes)):
        if row == next_row:
            values.add(axis.value((start + end) / 2))
    return sorted(values)
