"""Chooses how the design of a trial with several arms, or with groups, is worked out."""

from collections.abc import Mapping

from borrowspec.design.looks import TrialDesign
from borrowspec.design.protocols.arms.comparisons import comparison_designs
from borrowspec.design.protocols.arms.design import ArmsDesign
from borrowspec.design.protocols.arms.layout import Layout
from borrowspec.design.protocols.arms.simulated import SimulatedPaths
from borrowspec.design.protocols.groups.alone import GroupsAlone
from borrowspec.design.protocols.groups.design import group_design
from borrowspec.design.protocols.repetitions import JointDesign, SimulatedJointDesign
from borrowspec.design.protocols.truths import Ranges, protocol_grid, protocol_ranges
from borrowspec.design.simulated.samplers import is_simulated
from borrowspec.inference.protocols.trial import ProtocolTrial


def joint_design(
    trial: ProtocolTrial, ranges: Ranges, like: JointDesign | None = None, obeys_futility: bool | None = None
) -> JointDesign:
    """For truths within the ranges. `like` differs from it only in its thresholds, and so has the same posteriors.

    Give `obeys_futility` if no other tally will be asked for: arms that ignore futility have fewer paths.
    """
    if not trial.protocol.has_control:
        return group_design(trial, ranges, like)
    if is_simulated(trial.first):
        from borrowspec.design.protocols.simulated import SimulatedArms

        return SimulatedArms(trial)
    alone = comparison_designs(trial, ranges)
    if like and not trial.first.arms[0].sampling.group_likelihood.is_normal:
        for name, design in alone.items():
            design.share_posteriors(like.alone[name])
    return arms_design(trial, alone, obeys_futility)


def arms_design(trial: ProtocolTrial, alone: Mapping[str, TrialDesign], obeys_futility: bool | None) -> JointDesign:
    """From each comparison's own design."""
    summed = ArmsDesign(trial, alone, None if obeys_futility is None else Layout(alone, obeys_futility))
    return summed if summed.is_feasible else SimulatedPaths(trial, alone)


def simulated_instead(design: JointDesign) -> SimulatedJointDesign | None:
    """The same design, for truths that differ from trial to trial. None for groups that are summed."""
    if isinstance(design, ArmsDesign):
        return SimulatedPaths(design.trial, design.alone)
    return design if isinstance(design, SimulatedJointDesign) else None


def groups_alone(trial: ProtocolTrial, ranges: Ranges) -> JointDesign:
    """The same groups, each analysed without the others' data."""
    return GroupsAlone(trial, ranges)


def is_protocol_simulated(trial: ProtocolTrial, obeys_futility: bool | None = None) -> bool:
    """Whether its `joint_design` is simulated, at the spec's truths and at those that are solved for."""
    request = trial.first.analysis.design
    assert request is not None
    declared = [request.truth, *(solve.truth for solve in request.solve.values())]
    ranges = protocol_ranges([protocol_grid(trial, truth)[1] for truth in declared])
    return isinstance(joint_design(trial, ranges, None, obeys_futility), SimulatedJointDesign)
