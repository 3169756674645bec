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
    """In the first criterion of success."""
    success: tuple[tuple[bool | None, ...], ...]
    mean: tuple[tuple[float | None, ...], ...]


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
