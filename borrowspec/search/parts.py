"""A criterion's probability, taken apart into the components of the mixture.

A mixture can meet a criterion in a window of any narrowness, because its weights switch abruptly. Each component's
own predictive and tails change gently, so they are what a search looks at.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from borrowspec.expressions.arrays import Array, log_total, pick
from borrowspec.inference.arms import ArmPosterior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.quantities import Region
from borrowspec.inference.trial import Criterion

LOG_WEIGHT, LOG_PREDICTIVE, ABOVE_LOWER, ABOVE_UPPER, THRESHOLD = range(5)
"""An array of parts is (..., these five, components). The tails are those above each end of the criterion's region."""


@dataclass(frozen=True)
class ComponentTerm:
    log_weight: Array
    """Before the data."""
    log_predictive: Array
    posterior: Density

    def at(self, rows: Array) -> "ComponentTerm":
        """With the weights and predictives of these rows. The posterior keeps all its rows."""
        return ComponentTerm(pick(self.log_weight, rows), pick(self.log_predictive, rows), self.posterior)


def components_of(posterior: ArmPosterior) -> list[ComponentTerm]:
    """One for each branch of the prior."""
    updates = [update for component in posterior.components for update in component]
    if posterior.prior.is_improper:
        # It is the only component, so it needs no predictive where it has none.
        log_predictive = np.nan_to_num(updates[0].log_predictive, neginf=0)
        return [ComponentTerm(np.zeros(1), log_predictive, updates[0].density)]
    return [
        ComponentTerm(case.log_weight, update.log_predictive, update.density)
        for case, update in zip(posterior.prior.cases(), updates, strict=True)
    ]


def as_one(posterior: Density) -> list[ComponentTerm]:
    """For an arm that need not be taken apart."""
    return [ComponentTerm(np.zeros(1), np.zeros(1), posterior)]


Probability = Callable[[Region, tuple[Density, ...]], Array]
"""Of a region of the parameter, given a posterior for each arm."""


def parts_of(test: Criterion, arms: Sequence[Sequence[ComponentTerm]], probability: Probability, size: int) -> Array:
    """As (size, 5, components). With two arms, a component is a pair with one from each."""
    region, columns = test.region, []
    for chosen in product(*arms):
        posteriors = tuple(component.posterior for component in chosen)
        column = np.empty((size, 5))
        column[:, LOG_WEIGHT] = sum(component.log_weight for component in chosen)
        column[:, LOG_PREDICTIVE] = sum(component.log_predictive for component in chosen)
        column[:, ABOVE_LOWER], column[:, ABOVE_UPPER], column[:, THRESHOLD] = 1, 0, test.threshold
        if region.lower is not None:
            column[:, ABOVE_LOWER] = probability(Region(region.lower, None, (region.closed[0], False)), posteriors)
        if region.upper is not None:
            column[:, ABOVE_UPPER] = probability(Region(region.upper, None, (not region.closed[1], False)), posteriors)
        columns.append(column)
    return np.stack(columns, -1)


def margin_of(parts: Array, test: Criterion) -> Array:
    """`Test.margin` of the whole mixture, at the threshold that the parts hold."""
    inside = parts[..., ABOVE_LOWER, :] - parts[..., ABOVE_UPPER, :]
    logs = parts[..., LOG_WEIGHT, :] + parts[..., LOG_PREDICTIVE, :]
    shares = np.exp(logs - log_total(logs, keepdims=True))
    probability = np.where(shares == 0, 0, shares * inside).sum(-1)
    return test.margin(probability, parts[..., THRESHOLD, 0])
