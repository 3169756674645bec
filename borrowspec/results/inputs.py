"""The numbers that a spec's formulas come to, at the values of its constants."""

from collections.abc import Mapping
from dataclasses import dataclass

from borrowspec.results.serialise import by_arm, optional


@dataclass(frozen=True, kw_only=True)
class CriterionInputs:
    """`lower` and `upper` bound its event on the parameter's own scale, even if it names a derived quantity."""

    lower: float | None
    upper: float | None
    threshold: float


@dataclass(frozen=True, kw_only=True)
class StructureInputs:
    """One use of a structure."""

    name: str
    inputs: Mapping[str, float | None]
    """Those that are numbers, or formulas of the constants."""


@dataclass(frozen=True, kw_only=True)
class ArmInputs:
    planned: Mapping[str, float | None]
    """The planned sizes, by their names in the data."""
    sd: float | None = optional()
    """Of one observation."""
    structures: tuple[StructureInputs, ...]


@dataclass(frozen=True, kw_only=True)
class ModelInputs:
    constants: Mapping[str, float | None]
    arms: Mapping[str, ArmInputs] = by_arm()
    criteria: tuple[CriterionInputs, ...]
    futility: tuple[CriterionInputs, ...]
