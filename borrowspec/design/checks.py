"""Tries a design's rules on a few outcomes, so that a mistake shows as the spec is read. A design tries them on all."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import numpy as np

from borrowspec.design.truths import trial_groups
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import X
from borrowspec.inference.criteria import MeanCriterion, NoMeanError
from borrowspec.inference.likelihoods import highest_outcome
from borrowspec.inference.looks import Look, data_in_words, final_look, interim_looks
from borrowspec.inference.resizing import check_priors_at, final_amounts, resizes_of
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import Group
from borrowspec.likelihoods.survival import Timing
from borrowspec.quadrature.transforms import to_natural

_DEVIATIONS = np.array([0.0, -2, 2, -5, 5])
"""In sds of the outcome, from the one that the prior expects."""


def _extremes(trial: Trial, arm: int, group: Group, sizes: Values) -> Array:
    """A group's least and greatest count that has a posterior; or one estimate, which stands for all."""
    if group.likelihood.is_normal:
        return np.zeros(1)
    ends = np.array([0, highest_outcome(group.likelihood, group.data_in(sizes))])
    if trial.arms[arm].sampling.is_approximate:
        return np.unique(np.clip(ends + np.array([1, -1]), *ends))
    return np.unique(ends[np.isfinite(ends)])


def _typical(trial: Trial, arm: int, group: Group, sizes: Values) -> Array:
    """Outcomes around the one that the arm's prior expects, where its effective sample size is the largest."""
    prior = trial.arms[arm].prior
    likelihood = group.likelihood
    if prior is None or sizes[group.size] == likelihood.empty_size:
        return np.zeros(len(_DEVIATIONS))
    values = {**group.data_in(sizes), X: to_natural(likelihood.scale, prior.density.hints.centre[0])}
    mean, variance = (evaluate(moment, values) for moment in (likelihood.outcomes.mean, likelihood.outcomes.variance))
    outcomes = mean + _DEVIATIONS * np.sqrt(variance)
    if not likelihood.is_normal:
        outcomes = np.clip(np.round(outcomes), 0, highest_outcome(likelihood, values))
    return np.asarray(outcomes)


def _data(trial: Trial, look: Look, outcomes: tuple[float, ...]) -> list[Values]:
    """Each arm's data, from each group's outcome. Survival times get the longest time at risk that there can be."""
    data = [dict(sizes) for sizes in look.sizes]
    for (arm, group), outcome in zip(trial_groups(trial), outcomes, strict=True):
        data[arm][group.outcome] = np.float64(outcome)
        if group.likelihood.is_survival:
            data[arm][group.size] = data[arm][group.planned_amount] * Timing.of(data[arm]).end
    return list(data)


def _check_means(trial: Trial, look: Look, criteria: list[MeanCriterion]) -> None:
    extremes = [_extremes(trial, arm, group, look.sizes[arm]) for arm, group in trial_groups(trial)]
    for outcomes in product(*extremes):
        data = _data(trial, look, outcomes)
        # Data without a posterior are refused if they occur, and by a design.
        with suppress(AccuracyError):
            density = trial.posteriors(data).density
            for criterion in criteria:
                try:
                    criterion.mean(density)
                except NoMeanError as error:
                    raise error.after(data_in_words(trial, dict(enumerate(data)))) from None


def _first_uses(looks: list[Look]) -> Iterator[tuple[Look, list[MeanCriterion]]]:
    """The criteria on each mean, at the first look that has one. More data only make a mean likelier to exist."""
    seen: set[str] = set()
    for look in looks:
        means = [criterion for criterion in look.success + look.futility if isinstance(criterion, MeanCriterion)]
        new = [criterion for criterion in means if criterion.event.quantity not in seen]
        seen |= {criterion.event.quantity for criterion in new}
        if new:
            yield look, new


def check_design(trial: Trial) -> None:
    """Refuses a criterion on a mean that an extreme outcome leaves without one, and a final size that cannot be."""
    looks = interim_looks(trial)
    if not trial.arms[0].sampling.covariates:
        for look, criteria in _first_uses([*looks, final_look(trial)]):
            _check_means(trial, look, criteria)
    if resizes_of(trial):
        last = looks[-1]
        typical = [_typical(trial, arm, group, last.sizes[arm]) for arm, group in trial_groups(trial)]
        final_sizes = []
        for outcomes in zip(*typical, strict=True):
            with suppress(AccuracyError):
                final_sizes.append(final_amounts(trial, last, trial.posteriors(_data(trial, last, outcomes)).arms))
        check_priors_at(trial, final_sizes)
