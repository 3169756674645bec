"""Chooses whether the design of a trial with groups is summed or simulated."""

from collections.abc import Sequence

from borrowspec.design.protocols.groups.alone import GroupsAlone
from borrowspec.design.protocols.groups.outcomes import LikeGroups, like_groups
from borrowspec.design.protocols.groups.paths import Partition, most_rows
from borrowspec.design.protocols.groups.simulated import SimulatedGroups
from borrowspec.design.protocols.groups.summed import SummedGroups
from borrowspec.design.protocols.repetitions import JointDesign
from borrowspec.design.protocols.truths import Ranges, protocol_grid
from borrowspec.errors import refusal
from borrowspec.inference.likelihoods import highest_outcome
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.likelihoods.likelihood import Counts

ALWAYS_SUMMED = 100_000
"""Joint outcomes of the final analysis, where counts have a bound."""
_MOST_DISTINCT, _MOST_ROWS = 150_000, 500_000
"""Past that: of the outcomes that have posteriors of their own, and of those that the truths tell apart."""
_MOST_PATHS = 6_000_000
"""Of a design that is always summed: the joint outcomes with each look at which each group might have stopped."""
_MOST_COUNTS_AT_LOOKS = 3000


def _check_supported(trial: ProtocolTrial) -> None:
    arm = trial.first.arms[0]
    likelihood = arm.sampling.likelihood
    if trial.first.analysis.nuisance:
        message = "a design of groups is not supported where a hyperparameter stands in the likelihood"
        raise refusal(arm.sampling.at, f"{message}; give it a known value")
    if not (likelihood.is_normal or isinstance(likelihood.outcomes, Counts)):
        raise refusal(arm.sampling.at, "a design of groups needs counts or normal estimates; use such a likelihood")
    if arm.reduced.depends_on_data or arm.is_improper:
        message = "a design of groups needs a proper prior that does not depend on the current data"
        raise refusal(arm.reduced.arm.prior.at, message)


def are_independent(trial: ProtocolTrial) -> bool:
    """Whether the groups share no hyperparameter, so that each has a design of its own."""
    reduced = trial.first.reduced[0]
    return reduced.used_symbols.isdisjoint(reduced.arm.hyperparameters) and not trial.first.analysis.nuisance


def is_always_summed(trial: ProtocolTrial) -> bool:
    """Whether it has so few outcomes that it is summed whatever the truths, and even if `trials` are asked for."""
    likelihood = trial.first.arms[0].sampling.likelihood
    if not (isinstance(likelihood.outcomes, Counts) and likelihood.outcomes.is_bounded):
        return False
    paths = outcomes = 1.0
    for kind in like_groups(trial, dict.fromkeys(trial.substudies, ((0.0, 1.0),))):
        counts = [highest_outcome(likelihood, sizes) + 1 for sizes in kind.planned]
        if len(counts) > 1 and counts[-1] > _MOST_COUNTS_AT_LOOKS:
            return False
        for _ in kind.members:
            outcomes, paths = outcomes * counts[-1], paths * sum(counts)
    return outcomes <= ALWAYS_SUMMED and paths <= _MOST_PATHS


def _partitions(design: SummedGroups) -> set[Partition]:
    """Those of the truths that the spec asks about."""
    trial, request = design.trial, design.trial.first.analysis.design
    assert request is not None
    partitions = set()
    nulls = [group.analysis.parameter.null_value for group in trial.substudies.values()]
    levels = [
        None if null is None else group.value(null)
        for null, group in zip(nulls, trial.substudies.values(), strict=True)
    ]
    for declared in (request.truth, *(solve.truth for solve in request.solve.values())):
        values = [own.value.tolist() for own in protocol_grid(trial, declared)[1].substudies.values()]
        partitions |= {design.partition(truth, levels) for truth in zip(*values, strict=True)}
    return partitions


def _can_be_summed(kinds: Sequence[LikeGroups]) -> bool:
    """Whether the counts have few enough posteriors of their own."""
    if kinds[0].likelihood.is_normal:
        return False
    highest = max(float(kind.across(-1, 2).data[kind.likelihood.outcome][-1]) for kind in kinds)
    if highest > (_MOST_COUNTS_AT_LOOKS if len(kinds[0].sizes) > 1 else ALWAYS_SUMMED):
        return False
    return most_rows(kinds, tuple(tuple(kind.members) for kind in kinds)) <= _MOST_DISTINCT


def group_design(trial: ProtocolTrial, ranges: Ranges, like: JointDesign | None = None) -> JointDesign:
    """For truths within the ranges. `like` is any earlier design, whose posteriors are used if they still hold."""
    if are_independent(trial):
        return GroupsAlone(trial, ranges)
    _check_supported(trial)
    kinds = like_groups(trial, ranges)
    known = like.posteriors if isinstance(like, SummedGroups | SimulatedGroups) else None
    if is_always_summed(trial):
        return SummedGroups(trial, kinds, known)
    request = trial.first.analysis.design
    if request and request.trials is None and not request.priors and _can_be_summed(kinds):
        design = SummedGroups(trial, kinds, known)
        if sum(most_rows(kinds, partition) for partition in _partitions(design)) <= _MOST_ROWS:
            return design
    return SimulatedGroups(trial, kinds, known)
