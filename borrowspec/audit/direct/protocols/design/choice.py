"""Which second computation serves the design of a trial with several arms or with groups."""

from borrowspec.audit.direct.protocols.design.arms import ArmsDesign
from borrowspec.audit.direct.protocols.design.groups import GroupsAlone, GroupsDesign, Tables
from borrowspec.audit.direct.protocols.design.patients import PatientDesign
from borrowspec.audit.direct.protocols.design.repeats import DirectJointDesign
from borrowspec.audit.direct.protocols.trials import DirectProtocol


def joint_design(
    trial: DirectProtocol, reported_trials: float | None, lean: int = 0, kept: Tables | None = None
) -> DirectJointDesign:
    """`reported_trials` are those behind the reported numbers, if they are simulated. `lean` decides near ties."""
    if trial.analysis.nuisance or trial.first.arms[0].groups[0].likelihood.is_survival:
        return PatientDesign(trial, reported_trials)
    if trial.has_control:
        return ArmsDesign(trial, reported_trials, lean)
    if not (trial.first.analysis.arms[0].hyperparameters or reported_trials):
        return GroupsAlone(trial, lean)
    return GroupsDesign(trial, reported_trials, lean, kept)
