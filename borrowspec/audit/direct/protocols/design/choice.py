"""Which second computation serves the design of a trial with several arms or with groups."""

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.protocols.design.arms import ArmsDesign
from borrowspec.audit.direct.protocols.design.groups import GroupsDesign, Tables
from borrowspec.audit.direct.protocols.design.repeats import DirectJointDesign
from borrowspec.audit.direct.protocols.trials import DirectProtocol


def joint_design(
    trial: DirectProtocol, reported_trials: float | None, lean: int = 0, kept: Tables | None = None
) -> DirectJointDesign:
    """`reported_trials` are those behind the reported numbers, if they are simulated. `lean` decides near ties."""
    if trial.analysis.nuisance or trial.first.arms[0].groups[0].likelihood.is_survival:
        raise Unchecked("the audit has no second simulation of several arms or groups under this likelihood")
    if trial.has_control:
        return ArmsDesign(trial, reported_trials, lean)
    return GroupsDesign(trial, reported_trials, lean, kept)
