"""What `analyze` says of a trial with several arms or with groups."""

from collections.abc import Mapping

from borrowspec.results.borrowing import InfluenceResult
from borrowspec.results.diagnostics import Diagnostic
from borrowspec.results.inputs import ModelInputs
from borrowspec.results.priors import ArmBeforeData, NuisancePriorResult, PriorResult, StudyEstimate
from borrowspec.results.result import Result
from borrowspec.results.scenarios import ArmResult, HyperparameterResult, ScenarioResult
from borrowspec.results.serialise import inline, key_if, optional


class RankedArm(Result):
    """One of several arms, after one set of data."""

    result: ArmResult = inline()
    best: float | None
    """The probability that it is the best arm, with ties shared. None without a direction of benefit."""


class ProtocolScenario(Result):
    """One model, after one set of data. It has `comparisons` and `arms`, or else `groups`."""

    comparisons: Mapping[str, ScenarioResult] = key_if("comparisons", default={})
    arms: Mapping[str, RankedArm] = key_if("arms", default={})
    """The control comes first."""
    groups: Mapping[str, ScenarioResult] = key_if("groups", default={})
    """In the main model, each one's `borrowing` sets it beside the comparator."""
    alone: Mapping[str, StudyEstimate] = key_if("alone", default={})
    """In the main model: each group's posterior median and interval without the other groups' data.

    For a comparison, they are those under the comparator.
    """
    pooled: StudyEstimate | None = optional()
    """In the main model: the same if all the groups had one value of the parameter."""
    hyperparameters: Mapping[str, HyperparameterResult]
    """Those that arms or groups share, given all the data and whatever the components."""
    log_predictive: float | None
    """Of all the data together."""
    success: bool | None
    """Whether any substudy succeeds."""
    decision: str | None = optional()
    """At a look: continue while any substudy is open; and then go if any has succeeded, and stop if none has."""
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def substudies(self) -> Mapping[str, ScenarioResult]:
        return self.comparisons or self.groups


class SubstudyBeforeData(Result):
    """One comparison or one group, before any data."""

    prior: PriorResult | None
    """Of the contrast, or of the group's parameter. None if it is improper or depends on the current data."""
    inputs: ModelInputs


class SharedPriors(Result):
    """The priors of the hyperparameters that arms or groups share."""

    hyperparameters: Mapping[str, NuisancePriorResult]


class ProtocolModel(Result):
    """Of the main model, or of one alternative."""

    prior: SharedPriors
    comparisons: Mapping[str, SubstudyBeforeData] = key_if("comparisons", default={})
    arms: Mapping[str, ArmBeforeData] = key_if("arms", default={})
    groups: Mapping[str, SubstudyBeforeData] = key_if("groups", default={})
    results: Mapping[str, ProtocolScenario]
    influence: InfluenceResult | None = optional()
    """In the main model. Its `arms` have their own names, and groups have none."""
    diagnostics: tuple[Diagnostic, ...]

    @property
    def substudies(self) -> Mapping[str, SubstudyBeforeData]:
        return self.comparisons or self.groups


class ProtocolSensitivityPoint(Result, kw_only=False):
    """The result of each scenario at one value of a constant."""

    value: float
    results: Mapping[str, ProtocolScenario]


class ProtocolAnalysis(Result):
    """The main model, its sensitivity to the constants, and its alternatives."""

    fingerprint: str
    level: float
    main: ProtocolModel = inline()
    sensitivity: Mapping[str, tuple[ProtocolSensitivityPoint, ...]]
    alternatives: Mapping[str, ProtocolModel]
