"""A criterion's probability, taken apart into the components of the mixture.

A mixture can meet a criterion in a window of any narrowness, because its weights switch abruptly. Each component's
own predictive and tails change gently, so they are what a search looks at.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, log_total, pick
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.criteria import MeanCriterion, PosteriorCriterion
from borrowspec.inference.densities.density import Density
from borrowspec.inference.nuisance.posteriors import MixedArmPosterior
from borrowspec.inference.quantities import Region
from borrowspec.inference.trial import Posteriors, Trial

_MOST_CHOICES = 32
PART_COUNT = 5
LOG_WEIGHT, LOG_PREDICTIVE, ABOVE_LOWER, ABOVE_UPPER, THRESHOLD = range(PART_COUNT)
"""An array of parts is (..., these five, components). The tails are those above each end of the criterion's region.

For a criterion on a mean, the excess of each component's mean stands as the first tail. The other tail and the
threshold are 0.
"""

Question = Region | MeanCriterion
Measure = Callable[[Question, tuple[Density, ...]], Array]
"""Gives `value_of` a question about the parameter, from a posterior for each arm."""


def value_of(question: Question, density: Density) -> Array:
    """For each row: the probability of a region, or the excess of a mean over its bound. Both mix linearly."""
    if isinstance(question, MeanCriterion):
        return question.excess(question.mean(density))
    return question.probability(density).value


@dataclass(frozen=True)
class ComponentTerm:
    """One term of an arm's posterior mixture, for a batch of data."""

    log_weight: Array
    """Before the data."""
    log_predictive: Array
    posterior: Density

    def at(self, rows: Array) -> "ComponentTerm":
        """With the weights and predictives of these rows. The posterior keeps all its rows."""
        return ComponentTerm(pick(self.log_weight, rows), pick(self.log_predictive, rows), self.posterior)


def components_of(posterior: ArmPosterior) -> list[ComponentTerm]:
    """One term for each case of each component of the prior."""
    updates = [update for component in posterior.components for update in component]
    if posterior.prior.is_improper:
        # It is the only component, so it needs no predictive where it has none.
        log_predictive = np.nan_to_num(updates[0].log_predictive, neginf=0)
        return [ComponentTerm(np.zeros(1), log_predictive, updates[0].density)]
    return [
        ComponentTerm(case.log_weight, update.log_predictive, update.density)
        for case, update in zip(posterior.prior.cases(), updates, strict=True)
    ]


def _log_predictive_given(posteriors: Posteriors, components: Sequence[int]) -> Array:
    """Of all the data, given one component of each arm. Any factor that all such choices share may be missing."""
    logs = np.zeros(1)
    chosen = dict(zip((*posteriors.arms, *posteriors.others), components, strict=True))
    for arm, component in chosen.items():
        if not isinstance(arm, MixedArmPosterior):
            logs = logs + (0.0 if arm.prior.is_improper else arm.log_predictive([component]))
        elif arm.reduced.has_uncertain_weights and len(arm.everything) > 1:
            logs = logs - arm.prior.log_weight([component])
    for joint in posteriors.joints:
        if joint.arms[0] in chosen:
            logs = logs + joint.given({arm.place: (chosen[arm],) for arm in joint.arms}).total.value
    return logs


def joint_components(trial: Trial, posteriors: Posteriors) -> list[ComponentTerm]:
    """With nuisance parameters: one term for each choice of a component in every arm, with the parameter's posterior.

    The parts of a hyperprior are not taken apart, and a switch between them could go unseen, so they are refused.
    """
    arms = (*posteriors.arms, *posteriors.others)
    if posteriors.others and prod(len(arm.everything) for arm in arms) > _MOST_CHOICES:
        raise AccuracyError(f"arms that share a nuisance parameter have over {_MOST_CHOICES} choices of components")
    for arm in (posterior.reduced for posterior in arms):
        if any(len(parts) > 1 for parts in (*arm.shared_priors.values(), *arm.hyperpriors.values())):
            raise AccuracyError("with a nuisance parameter, the search cannot bound a mixture or discrete hyperprior")
    terms = []
    for components in product(*(arm.everything for arm in arms)):
        log_weights = [arm.prior.log_weight([i]) for arm, i in zip(arms, components, strict=True)]
        density = trial.given_components(posteriors, {index: (i,) for index, i in enumerate(components)})
        terms.append(ComponentTerm(np.sum(log_weights, 0), _log_predictive_given(posteriors, components), density))
    return terms


def as_one_component(posterior: Density) -> list[ComponentTerm]:
    """For an arm that need not be taken apart."""
    return [ComponentTerm(np.zeros(1), np.zeros(1), posterior)]


def _compared(criterion: PosteriorCriterion, measure: Measure, posteriors: tuple[Density, ...]) -> list[Array | float]:
    """The last three parts, under one component of each arm."""
    if isinstance(criterion, MeanCriterion):
        return [measure(criterion, posteriors), 0.0, 0.0]
    region = criterion.region
    above_lower: Array | float = 1.0
    above_upper: Array | float = 0.0
    if region.lower is not None:
        above_lower = measure(Region(region.lower, None, (region.closed[0], False)), posteriors)
    if region.upper is not None:
        above_upper = measure(Region(region.upper, None, (not region.closed[1], False)), posteriors)
    return [above_lower, above_upper, criterion.threshold]


def parts_of(
    criterion: PosteriorCriterion, arms: Sequence[Sequence[ComponentTerm]], measure: Measure, size: int
) -> Array:
    """The parts for `size` rows, as (size, 5, components). With two arms, a component is a pair with one from each."""
    columns = []
    for terms in product(*arms):
        column = np.empty((size, PART_COUNT))
        column[:, LOG_WEIGHT] = sum(term.log_weight for term in terms)
        column[:, LOG_PREDICTIVE] = sum(term.log_predictive for term in terms)
        compared = _compared(criterion, measure, tuple(term.posterior for term in terms))
        column[:, ABOVE_LOWER], column[:, ABOVE_UPPER], column[:, THRESHOLD] = compared
        columns.append(column)
    return np.stack(columns, -1)


def log_joint(parts: Array) -> Array:
    """The log of each component's weight times its predictive."""
    return np.asarray(parts[..., LOG_WEIGHT, :] + parts[..., LOG_PREDICTIVE, :])


def margin_of(parts: Array, criterion: PosteriorCriterion) -> Array:
    """The criterion's `margin` for the whole mixture, at the threshold that the parts hold."""
    inside = parts[..., ABOVE_LOWER, :] - parts[..., ABOVE_UPPER, :]
    logs = log_joint(parts)
    weights = np.exp(logs - log_total(logs, keepdims=True))
    mixed = np.where(weights == 0, 0, weights * inside).sum(-1)
    if isinstance(criterion, MeanCriterion):
        return criterion.margin(mixed)
    return criterion.margin(mixed, parts[..., THRESHOLD, 0])
