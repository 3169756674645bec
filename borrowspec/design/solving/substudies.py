"""A search takes a trial with several arms or with groups as it takes any other: as the analyses that it decides on."""

from borrowspec.design.protocols.designs import is_protocol_simulated
from borrowspec.design.protocols.truths import with_own_truths
from borrowspec.design.simulated.samplers import is_simulated
from borrowspec.errors import refusal
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.spec.plan import Design, Solve

AnyTrial = Trial | ProtocolTrial


def first_of(trial: AnyTrial) -> Trial:
    """An ordinary trial itself, or the substudy that stands for the others in what they share."""
    return trial.first if isinstance(trial, ProtocolTrial) else trial


def design_of(trial: AnyTrial) -> Design:
    request = first_of(trial).analysis.design
    assert request is not None
    return request


def has_groups(trial: AnyTrial) -> bool:
    return isinstance(trial, ProtocolTrial) and not trial.protocol.has_control


def is_error_simulated(trial: AnyTrial) -> bool:
    if isinstance(trial, ProtocolTrial):
        return is_protocol_simulated(trial, obeys_futility=design_of(trial).binding_futility)
    return is_simulated(trial)


def varied_by(trial: AnyTrial, solve: Solve) -> dict[str, Trial]:
    """The substudies that take the entry's constant from the spec, by name. An ordinary trial has the name ""."""
    if isinstance(trial, Trial):
        return {"": trial}
    names = [name for name, own in trial.protocol.own_constants.items() if solve.vary not in own]
    if not names:
        raise refusal(solve.at, f"every group sets '{solve.vary}' for itself, so varying it changes nothing")
    return {name: with_own_truths(trial, name) for name in names}
