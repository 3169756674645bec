"""A criterion's probability, taken apart into the components of the mixture.

A mixture can meet a criterion in a window of any narrowness, because its weights switch abruptly. Each component's
own predictive and tails change gently, so they are what a search looks at.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from borrowspec.expressions.arrays import Array, log_total, pick
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.criteria import Criterion
from borrowspec.inference.densities.density import Density
from borrowspec.inference.quantities import Region

PART_COUNT = 5
LOG_WEIGHT, LOG_PREDICTIVE, ABOVE_LOWER, ABOVE_UPPER, THRESHOLD = range(PART_COUNT)
"""An array of parts is (..., these five, components). The tails are those above each end of the criterion's region."""

RegionProbability = Callable[[Region, tuple[Density, ...]], Array]
"""Gives the probability of a region of the parameter, from a posterior for each arm."""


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


def as_one_component(posterior: Density) -> list[ComponentTerm]:
    """For an arm that need not be taken apart."""
    return [ComponentTerm(np.zeros(1), np.zeros(1), posterior)]


def parts_of(
    criterion: Criterion, arms: Sequence[Sequence[ComponentTerm]], probability: RegionProbability, size: int
) -> Array:
    """The parts for `size` rows, as (size, 5, components). With two arms, a component is a pair with one from each."""
    region = criterion.region
    columns = []
    for terms in product(*arms):
        posteriors = tuple(term.posterior for term in terms)
        column = np.empty((size, PART_COUNT))
        column[:, LOG_WEIGHT] = sum(term.log_weight for term in terms)
        column[:, LOG_PREDICTIVE] = sum(term.log_predictive for term in terms)
        column[:, THRESHOLD] = criterion.threshold
        column[:, ABOVE_LOWER] = 1
        column[:, ABOVE_UPPER] = 0
        if region.lower is not None:
            column[:, ABOVE_LOWER] = probability(Region(region.lower, None, (region.closed[0], False)), posteriors)
        if region.upper is not None:
            column[:, ABOVE_UPPER] = probability(Region(region.upper, None, (not region.closed[1], False)), posteriors)
        columns.append(column)
    return np.stack(columns, -1)


def log_joint(parts: Array) -> Array:
    """The log of each component's weight times its predictive."""
    return np.asarray(parts[..., LOG_WEIGHT, :] + parts[..., LOG_PREDICTIVE, :])


def margin_of(parts: Array, criterion: Criterion) -> Array:
    """`Criterion.margin` of the whole mixture, at the threshold that the parts hold."""
    inside = parts[..., ABOVE_LOWER, :] - parts[..., ABOVE_UPPER, :]
    logs = log_joint(parts)
    weights = np.exp(logs - log_total(logs, keepdims=True))
    probability = np.where(weights == 0, 0, weights * inside).sum(-1)
    return criterion.margin(probability, parts[..., THRESHOLD, 0])
