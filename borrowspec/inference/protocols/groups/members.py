"""Each group with its data, and the groups that can be worked on together."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.arms import ArmModel, as_key
from borrowspec.inference.likelihoods import LogLikelihood, Sample
from borrowspec.inference.protocols.groups.predictives import has_quick_route


def _key(values: Values, symbols: Iterable[sp.Symbol]) -> Hashable:
    return frozenset((symbol, as_key(values[symbol])) for symbol in symbols if symbol in values)


@dataclass(frozen=True, eq=False)
class ObservedGroup:
    """One group after its data."""

    arm: ArmModel
    data: Values
    prior: ArmPrior
    """Before any group's data. Its `values` have everything that is known, and no random hyperparameter."""

    @classmethod
    def of(cls, arm: ArmModel, data: Values, estimated: Values) -> "ObservedGroup":
        """`estimated` are the hyperparameters under `maximize`."""
        if arm.reduced.shared or arm.baseline or arm.reduced.covariates:
            message = "groups cannot have a hyperparameter in the likelihood, a baseline hazard or covariates"
            raise refusal(arm.sampling.at, f"{message}; give each group's estimate under 'normal: {{se}}' instead")
        data = arm.with_statistics({**data, **arm.settings})
        prior = arm.prior or ArmPrior(arm.reduced, {**arm.constants, **data, **estimated}, 1, arm.evaluator)
        return cls(arm, data, prior)

    @cached_property
    def likelihood(self) -> LogLikelihood:
        return self.arm.log_likelihood(self.data, 1)

    @cached_property
    def alone(self) -> ArmPosterior:
        """Its posterior under that prior, without the other groups' data."""
        return ArmPosterior(self.prior, self.likelihood, self.data)

    @cached_property
    def data_key(self) -> Hashable:
        """Equal for groups that have the same likelihood of the parameter."""
        return _key(self.data, self.data) if isinstance(self.likelihood, Sample) else self

    @cached_property
    def prior_key(self) -> Hashable:
        """Equal for groups that have the same prior."""
        return _key(self.prior.values, self.arm.reduced.used_symbols)


@dataclass(frozen=True, eq=False)
class Batch:
    """Groups to which one component gives the same distribution. Those with the same data have one row."""

    first: ObservedGroup
    data: Values
    likelihood: LogLikelihood
    groups: list[int]
    rows: Array
    """For each of `groups`."""
    is_quick: bool
    """See `has_quick_route`."""


def batches_of(groups: Sequence[ObservedGroup], component: int) -> list[Batch]:
    """Every group is in one."""
    alike: dict[Hashable, list[int]] = {}
    for index, group in enumerate(groups):
        kind = group.likelihood.is_empty if isinstance(group.likelihood, Sample) else group
        symbols = group.arm.reduced.components[component].distribution.symbols
        alike.setdefault((kind, _key(group.prior.values, symbols)), []).append(index)
    batches = []
    for indices in alike.values():
        distinct = {groups[index].data_key: groups[index] for index in indices}
        rows = np.array([list(distinct).index(groups[index].data_key) for index in indices])
        first = groups[indices[0]]
        data, likelihood = first.data, first.likelihood
        if isinstance(likelihood, Sample) and len(distinct) > 1:
            data = {symbol: np.array([each.data[symbol] for each in distinct.values()]) for symbol in likelihood.data}
            likelihood = Sample(likelihood.likelihood, data, len(distinct))
        batches.append(Batch(first, data, likelihood, indices, rows, has_quick_route(first.arm, component, likelihood)))
    return batches
