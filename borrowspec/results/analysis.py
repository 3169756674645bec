"""All that `analyze` gives."""

from collections.abc import Mapping

from borrowspec.results.borrowing import InfluenceResult
from borrowspec.results.diagnostics import Diagnostic
from borrowspec.results.inputs import ModelInputs
from borrowspec.results.priors import ArmBeforeData, PriorResult
from borrowspec.results.result import Result
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.results.serialise import by_arm, hidden, inline, key_if, optional


class ModelResult(Result):
    """Of the main model, or of one alternative."""

    prior: PriorResult | None
    """Of the parameter that is decided on. None if it depends on the current data."""
    arms: Mapping[str, ArmBeforeData] = by_arm()
    results: Mapping[str, ScenarioResult]
    influence: InfluenceResult | None = key_if("is_main")
    inputs: ModelInputs
    diagnostics: tuple[Diagnostic, ...]
    is_main: bool = hidden()


class SensitivityPoint(Result, kw_only=False):
    """The result of each scenario at one value of a constant."""

    value: float
    results: Mapping[str, ScenarioResult]


class MapTables(Result):
    """One scenario's tables. Each has a row for each value of the first constant."""

    probability: tuple[tuple[float | None, ...], ...]
    """In the first criterion: of success, or of futility at a look without success. None if that is about a mean."""
    criterion_mean: tuple[tuple[float | None, ...], ...] | None = optional()
    """The mean in the first criterion, if it is about one."""
    success: tuple[tuple[bool | None, ...], ...]
    decision: tuple[tuple[str | None, ...], ...] | None = optional()
    """For data at a look."""
    mean: tuple[tuple[float | None, ...], ...]

    @property
    def first_values(self) -> tuple[tuple[float | None, ...], ...]:
        """What the first criterion compares with its threshold."""
        return self.criterion_mean or self.probability


class SensitivityMap(Result):
    """The results as two constants vary together."""

    constants: tuple[str, ...]
    values: tuple[tuple[float, ...], ...]
    results: Mapping[str, MapTables]


class AnalysisResult(Result):
    """The main model, its sensitivity to the constants, and its alternatives."""

    fingerprint: str
    level: float
    main: ModelResult = inline()
    sensitivity: Mapping[str, tuple[SensitivityPoint, ...]]
    sensitivity_map: SensitivityMap | None = optional()
    alternatives: Mapping[str, ModelResult]
