"""Everything that `analyze` reports of several arms or of groups: the main model, alternatives and sensitivity."""

from collections.abc import Mapping
from importlib import import_module
from typing import Protocol, cast

from borrowspec.analysis.protocols.common import Asked
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.progress import steps
from borrowspec.results.protocols.analysis import (
    ProtocolAnalysis,
    ProtocolModel,
    ProtocolScenario,
    ProtocolSensitivityPoint,
)
from borrowspec.spec.plan import Plan, Varied


class _Kind(Protocol):
    """The module that analyses arms, or the one that analyses groups."""

    def model_result(self, trial: ProtocolTrial, asked: Asked) -> ProtocolModel: ...

    def brief_results(self, trial: ProtocolTrial) -> Mapping[str, ProtocolScenario]:
        """Of each scenario, without the costly side results."""


def _kind(trial: ProtocolTrial) -> _Kind:
    """Neither kind of trial pays for loading the other."""
    return cast(_Kind, import_module(f"{__package__}.{'arms' if trial.protocol.has_control else 'groups'}"))


def brief_results(trial: ProtocolTrial) -> Mapping[str, ProtocolScenario]:
    """Of each scenario, without the costly side results."""
    return _kind(trial).brief_results(trial)


def _sensitivity(trial: ProtocolTrial, constant: str, varied: Varied) -> tuple[ProtocolSensitivityPoint, ...]:
    values = [trial.first.value(value) for value in varied.values]
    return tuple(
        ProtocolSensitivityPoint(value, brief_results(trial.with_constants({constant: value})))
        for value in steps(f"Sensitivity to {constant}", values)
    )


def analyse_protocol(plan: Plan, main: ProtocolTrial, alternatives: Mapping[str, ProtocolTrial]) -> ProtocolAnalysis:
    """The results of a spec, from the trials of its main model and of its alternatives."""
    return ProtocolAnalysis(
        fingerprint=plan.fingerprint,
        level=main.first.level,
        main=_kind(main).model_result(main, Asked(True, alternatives, plan.sensitivity)),
        sensitivity={constant: _sensitivity(main, constant, varied) for constant, varied in plan.sensitivity.items()},
        alternatives={name: _kind(trial).model_result(trial, Asked()) for name, trial in alternatives.items()},
    )
