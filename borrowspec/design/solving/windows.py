"""Values of a constant that a solver must try, because the probability of success may rise and fall between others."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import sympy as sp
from scipy.special import ndtri

from borrowspec.design.samples.sds import has_unknown_sd, true_sds
from borrowspec.design.simulated.samplers import is_simulated
from borrowspec.design.solving.attempts import range_of_worst_case
from borrowspec.design.solving.substudies import AnyTrial, first_of, has_groups, varied_by
from borrowspec.design.solving.values import WHOLE_RANGE, is_whole
from borrowspec.design.truths import Truths, trial_groups, truth_grid
from borrowspec.design.worst_case.search import truths_across
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.rounding import Rounding
from borrowspec.expressions.symbols import LOOK_FRACTION, SE, N, X
from borrowspec.inference.likelihoods import highest_outcome
from borrowspec.inference.looks import interim_looks
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.likelihood import Counts, Likelihood
from borrowspec.likelihoods.sample_sd import SAMPLE_SD
from borrowspec.search.intervals import Samples
from borrowspec.search.variation import Variation
from borrowspec.spec.plan import Solve
from borrowspec.spec.planned_arms import Values
from borrowspec.spec.planned_rules import DeclaredCriterion, DeclaredForecast, LookRule, PosteriorRule

_LEAST_CELL = 0.25
"""A typical count stays this far from 0 and from its bound, since an empty cell may have no posterior."""
_ANY_TRUTH = 0.5
"""Lies in the range of every parameter."""
_WORST_CASE_TRUTHS = 15
"""So many truths across its range stand for the worst case."""


def _typical_outcomes(likelihood: Likelihood, sizes: Values, truths: Array, deviations: Array) -> Array:
    """So many standard errors from each truth's expected outcome. Counts are not rounded, so they move smoothly."""
    if np.all(sizes[likelihood.size] == likelihood.empty_size):
        return np.zeros(len(truths) * len(deviations))
    declared = likelihood.outcomes
    values = {**sizes, X: truths[:, None]}
    outcomes = evaluate(declared.mean, values) + deviations * np.sqrt(evaluate(declared.variance, values))
    if isinstance(declared, Counts):
        outcomes = np.clip(outcomes, _LEAST_CELL, highest_outcome(likelihood, values) - _LEAST_CELL)
    return np.ravel(outcomes)


def _typical_posteriors(
    truths_in: Callable[[Trial], Truths], sizes: Sequence[Values], deviations: Array, trial: Trial
) -> Posteriors:
    """At these sizes, after outcomes so many standard errors from each truth. A control deviates the other way."""
    truths = truths_in(trial)
    groups = trial_groups(trial)
    data = [{symbol: evaluate(size, trial.constants) for symbol, size in of_arm.items()} for of_arm in sizes]
    for index, (arm, group) in enumerate(groups):
        # An impossible truth has no outcomes; it keeps its row, with any that will do.
        values = np.nan_to_num(truths.groups[index], nan=_ANY_TRUTH)
        share = (1 if index == 0 else -1) / np.sqrt(len(groups))
        known = data[arm] | trial.arms[arm].settings
        if has_unknown_sd(trial):
            # A typical sample has the true sd.
            sds = true_sds(trial, arm, truths.nuisance)
            known[SE] = sds[:, None] / np.sqrt(known[N])
            data[arm][SAMPLE_SD] = np.repeat(sds, len(deviations))
        data[arm][group.outcome] = _typical_outcomes(group.likelihood, group.data_in(known), values, share * deviations)
    return trial.posteriors(data, len(truths) * len(deviations), keep=True)


def _has_rounded_size(trial: Trial) -> bool:
    formulas = list(trial.analysis.constants.values())
    for arm in trial.arms:
        formulas += [*arm.sampling.planned.values(), *arm.sampling.settings.values()]
    return any(formula.has(Rounding) for formula in formulas)


def _changes(samples: Samples) -> list[tuple[int, float]]:
    """The row and the position of each change of verdict. A straight line between the samples places it well enough."""
    before = samples.changes()
    first, second = samples.margins[before], samples.margins[before + 1]
    share = np.nan_to_num(first / (first - second), nan=0.5)
    positions = samples.positions[before] + share * np.diff(samples.positions)[before]
    return list(zip(samples.rows[before].tolist(), positions.tolist(), strict=True))


def _truths_of(trial: Trial, solve: Solve) -> Callable[[Trial], Truths]:
    """Gives the entry's truths, in the trial at any value of the constant."""
    if solve.is_worst_case:
        return partial(truths_across, controls=range_of_worst_case(trial, solve), count=_WORST_CASE_TRUTHS)
    return lambda varied: truth_grid(varied, solve.truth)[1]


def _rules_to_scan(trial: Trial, rules: Sequence[LookRule], fraction: float) -> Iterator[PosteriorRule]:
    """A look's rules at its planned fraction. A forecast turns where the probabilities of the final success do."""

    def at_fraction(formula: sp.Expr | None) -> sp.Expr | None:
        return None if formula is None else formula.xreplace({LOOK_FRACTION: sp.Float(fraction)})

    for rule in rules:
        threshold = at_fraction(rule.threshold)
        if isinstance(rule, DeclaredForecast):
            finals = [final for final in trial.analysis.success if isinstance(final, DeclaredCriterion)]
            yield from (replace(final, threshold=threshold) for final in finals)
        else:
            event = replace(rule.event, lower=at_fraction(rule.event.lower), upper=at_fraction(rule.event.upper))
            yield replace(rule, event=event, threshold=threshold)


def _unrounded(size: sp.Expr) -> sp.Expr:
    return size.replace(lambda part: isinstance(part, Rounding), lambda part: part.args[0])


def _analyses(trial: Trial) -> Iterator[tuple[Trial, list[Values]]]:
    """For the final analysis and each look: a trial whose success is all its criteria, and each arm's sizes.

    A look's sizes are not rounded to whole patients, so that they move smoothly.
    """
    yield trial, [arm.sampling.planned for arm in trial.arms]
    for declared, look in zip(trial.analysis.looks, interim_looks(trial), strict=True):
        rules = tuple(_rules_to_scan(trial, declared.success + declared.futility, look.fraction))
        if rules:
            analysis = replace(trial.analysis, success=rules, futility=(), looks=())
            sizes = [{symbol: _unrounded(size) for symbol, size in of_arm.items()} for of_arm in declared.sizes]
            yield Trial(analysis, trial.evaluator, trial.reduced), list(sizes)


def _values_between_changes(variation: Variation, edges: Array, in_whole_steps: bool) -> Iterator[float]:
    """A value between each two at which some criterion changes after the same outcome."""
    axis = variation.axis(edges, in_whole_steps)
    changes = []
    for _, samples in variation.scanned(axis):
        changes += _changes(samples)
    for (row, start), (next_row, end) in pairwise(sorted(changes)):
        if row == next_row:
            yield axis.value((start + end) / 2)


def _in_windows(trial: Trial, solve: Solve, low: float, high: float, level: float) -> set[float]:
    """Of one analysis, whose chance of success matters near this level."""
    quantile = abs(float(ndtri(level)))
    deviations = np.array([-quantile - 1, -quantile, 0, quantile, quantile + 1])
    truths_in = _truths_of(trial, solve)
    # A size that is rounded has a step for every patient, and whole values are all that the solver tries there.
    is_stepped = high - low >= WHOLE_RANGE and _has_rounded_size(trial)
    in_whole_steps = is_stepped or is_whole(trial, solve)
    values = set()
    for analysis, sizes in _analyses(trial):
        variation = Variation(analysis, solve.vary, partial(_typical_posteriors, truths_in, sizes, deviations))
        edges = variation.edges(low, high, sizes)
        values |= {*edges.tolist(), *_values_between_changes(variation, edges, in_whole_steps)}
    return values


def values_in_windows(trial: AnyTrial, solve: Solve, low: float, high: float) -> list[float]:
    """A value between each two at which a criterion changes for an outcome that decides whether the target is met.

    The target needs the outcomes up to about its own quantile to succeed, or those beyond it to fail. Each analysis
    is scanned by itself, and so is each comparison of several arms.
    """
    if low == high:
        return [low]
    if is_simulated(first_of(trial)) or has_groups(trial):
        # Its trials have no one outcome to scan, so only the solver's own spread of values is tried.
        return [low, high]
    level = first_of(trial).value(solve.level)
    if not isinstance(trial, ProtocolTrial):
        return sorted(_in_windows(trial, solve, low, high, level))
    values: set[float] = set()
    for name, comparison in varied_by(trial, solve).items():
        own = replace(solve, truth=trial.protocol.truths_of(name, solve.truth))
        values |= _in_windows(comparison, own, low, high, level)
    return sorted(values)
