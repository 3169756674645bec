"""The predictive probability of some final counts, given interim data."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from borrowspec.design.counts.posteriors import CountPosteriors
from borrowspec.expressions.arrays import Array
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.densities.posteriors import Normalised
from borrowspec.progress import steps


def predictive_probability(posteriors: CountPosteriors, chosen: Array, interim: Sequence[ArmPosterior]) -> float:
    """Of the outcomes that are True in the table `chosen`, from each arm's interim posterior."""
    if len(posteriors.groups) > len(interim):
        return _of_groups_together(posteriors, chosen, interim[0])
    # Independent arms predict each their own count, so one axis after another is summed over.
    table = chosen
    for group, arm in zip(posteriors.groups, interim, strict=True):
        table = np.tensordot(group.forecast(arm.density), table, 1)
    return float(table)


def _log_predictive(posterior: ArmPosterior) -> Array:
    """A flat prior has no predictive, but the integral of the likelihood serves in a ratio of two."""
    if not posterior.prior.is_improper:
        return posterior.log_predictive()
    assert isinstance(posterior.density, Normalised)
    return posterior.density.panels.total.value


def _of_groups_together(posteriors: CountPosteriors, chosen: Array, interim: ArmPosterior) -> float:
    """For a regression, by Bayes' rule: P(final | interim) = P(interim | final) P(final) / P(interim)."""
    interim_given_final = reduce(np.add.outer, [group.log_share_of_seen() for group in posteriors.groups])
    log_ratios = interim_given_final - _log_predictive(interim)
    total = 0.0
    for cells in steps("Final outcomes", posteriors.batches(np.nonzero(chosen))):
        total += float(np.exp(log_ratios[cells] + _log_predictive(posteriors.of_only_arm(cells))).sum())
    return total
