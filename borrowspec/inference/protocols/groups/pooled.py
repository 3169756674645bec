"""The posterior if all the groups had one value of the parameter, which shows how far borrowing could go."""

from collections.abc import Sequence

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import mix
from borrowspec.inference.likelihoods import MarginalLikelihood
from borrowspec.inference.protocols.groups.members import ObservedGroup
from borrowspec.quadrature.hermite import centred
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs


class _AllGroups(MarginalLikelihood):
    """The product of the likelihoods of some groups that have data."""

    def __init__(self, groups: Sequence[ObservedGroup]) -> None:
        self._likelihoods = [group.likelihood for group in groups]
        centres = np.array([each.focus.centre[0] for each in self._likelihoods])
        precisions = np.array([each.focus.width[0] for each in self._likelihoods]) ** -2.0
        focus = NodeHints.one(np.average(centres, weights=precisions), precisions.sum() ** -0.5, 1)
        if self.two_sided_rows.all():
            focus = NodeHints.one(*centred(self.log, np.zeros(1, np.intp), focus), 1)
        super().__init__(self.log, focus, all(each.concave for each in self._likelihoods))
        self.light = all(each.light for each in self._likelihoods)

    def log(self, rows: Array, z: Array) -> Logs:
        first, *others = (each.log(rows, z) for each in self._likelihoods)
        return sum(others, first)

    @property
    def two_sided_rows(self) -> Array:
        return np.asarray(np.any([each.two_sided_rows for each in self._likelihoods], 0))


def pooled_posterior(groups: Sequence[ObservedGroup]) -> Density | None:
    """Under a group's prior, or the average of the groups' priors if they differ.

    None if a prior depends on the data, or if no group has any.
    """
    with_data = [group for group in groups if not group.likelihood.is_empty]
    if not with_data or groups[0].arm.reduced.depends_on_data:
        return None
    likelihood = _AllGroups(with_data)
    keys = [group.prior_key for group in groups]
    posteriors = {key: ArmPosterior(groups[keys.index(key)].prior, likelihood, {}) for key in dict.fromkeys(keys)}
    if len(posteriors) == 1:
        return posteriors[keys[0]].density
    if any(each.prior.is_improper for each in posteriors.values()):
        return None
    logs = [np.log(keys.count(key)) + each.log_predictive() for key, each in posteriors.items()]
    return mix([each.density for each in posteriors.values()], logs, 1)
