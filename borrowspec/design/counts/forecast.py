"""The predictive probability of some final counts: given one set of interim data, or each outcome of a look."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from borrowspec.design.counts.bridge import CountBridge
from borrowspec.design.counts.posteriors import CountPosteriors, log_marginal
from borrowspec.design.stages import Block, carried
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.progress import steps

_ACCURACY = 1e-7


def predictive_probability(posteriors: CountPosteriors, chosen: Array, interim: Sequence[ArmPosterior]) -> float:
    """Of the outcomes that are True in the table `chosen`, from each arm's interim posterior."""
    if len(posteriors.groups) > len(interim):
        return _of_groups_together(posteriors, chosen, interim[0])
    # Independent arms predict each their own count, so one axis after another is summed over.
    table = chosen
    for group, arm in zip(posteriors.groups, interim, strict=True):
        table = np.tensordot(group.forecast(arm.density), table, 1)
    return float(table)


def _of_groups_together(posteriors: CountPosteriors, chosen: Array, interim: ArmPosterior) -> float:
    """For a regression, by Bayes' rule: P(final | interim) = P(interim | final) P(final) / P(interim)."""
    interim_given_final = reduce(np.add.outer, [group.log_share_of_seen() for group in posteriors.groups])
    log_ratios = interim_given_final - log_marginal(interim)
    total = 0.0
    for cells in steps("Final outcomes", posteriors.batches(np.nonzero(chosen))):
        total += float(np.exp(log_ratios[cells] + log_marginal(posteriors.of_only_arm(cells))).sum())
    return total


def _log_predictives_of_arm(posteriors: CountPosteriors, arm: int) -> Array:
    if len(posteriors.groups) == 1:
        return posteriors.log_predictives
    return np.broadcast_to(posteriors.of_arms[arm].log_predictive(), posteriors.shape[arm])


def _forward(interim: CountPosteriors, final: CountPosteriors, arm: int) -> Iterator[Block]:
    """The predictive probability of each of an arm's final counts, after each of its interim counts."""
    bridge = CountBridge(interim.groups[arm], final.groups[arm])
    if interim.trial.arms[arm].prior is None:
        return bridge.forward_from(interim.of_arms[arm].density)
    return bridge.forward(_log_predictives_of_arm(interim, arm), _log_predictives_of_arm(final, arm))


def _table_of_groups_together(interim: CountPosteriors, final: CountPosteriors, chosen: Array) -> Array:
    """For a regression, by the same rule as `_of_groups_together`."""
    log_final = np.where(chosen, final.log_predictives, -np.inf)
    log_interim = interim.log_predictives
    treatment, control = (CountBridge(*pair).shares() for pair in zip(interim.groups, final.groups, strict=True))
    # Halfway between the extremes, neither the likeliest outcome nor the least likely leaves the floats.
    shift = (log_interim.max() + log_interim.min()) / 2
    table = treatment.T @ np.exp(log_final - shift) @ control / np.exp(log_interim - shift)
    if not np.all(table <= 1 + _ACCURACY):
        raise AccuracyError("the predictive probability of success could not be summed")
    return np.asarray(table)


def predictive_table(interim: CountPosteriors, final: CountPosteriors, chosen: Array) -> Array:
    """After each interim outcome, the predictive probability of the final ones that are True in the table `chosen`."""
    if interim.trial.arms[0].sampling.regression:
        return _table_of_groups_together(interim, final, chosen)
    return carried(chosen, [_forward(interim, final, arm) for arm in range(len(interim.groups))], interim.shape)
