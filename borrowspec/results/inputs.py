"""The numbers that a spec's formulas come to, at the values of its constants."""

from collections.abc import Mapping

from borrowspec.results.elicited import ElicitedResult
from borrowspec.results.result import Result
from borrowspec.results.serialise import by_arm, key_if, optional


class CriterionInputs(Result):
    """`lower` and `upper` bound its event on the parameter's own scale, even if it names a derived quantity.

    For a mean, the event is the same comparison made of the quantity itself. `predictive_success` has no event.
    """

    lower: float | None
    upper: float | None
    threshold: float


class TrialSize(Result):
    """Patients or exposure, or under `normal: {se}` the fraction of the planned information."""

    size: float
    """All arms together."""
    sizes: Mapping[str, float] = key_if("sizes")
    """With a control: each arm's, by its name."""


class LookInputs(TrialSize):
    """One analysis of a trial with looks: its size, and its criteria at that fraction of the plan."""

    fraction: float
    criteria: tuple[CriterionInputs, ...]
    futility: tuple[CriterionInputs, ...]


class StructureInputs(Result):
    """One use of a structure."""

    name: str
    inputs: Mapping[str, float | None]
    """Those that are numbers, or formulas of the constants."""


class ArmInputs(Result):
    """Those of one arm's likelihood and prior."""

    planned: Mapping[str, float | None]
    """The planned sizes, by their names in the data."""
    sd: float | None = optional()
    """Of one observation."""
    structures: tuple[StructureInputs, ...]
    studies: tuple[Mapping[str, Mapping[str, float | None]], ...] = key_if("studies")
    """For each meta-analysis, each study's data by its name. Empty unless the prior depends on the current data."""


class ModelInputs(Result):
    """Those of the main model, or of one alternative."""

    constants: Mapping[str, float | None]
    formulas: Mapping[str, float | None]
    """Each formula of the constants in a prior, an event or a search, by its text."""
    arms: Mapping[str, ArmInputs] = by_arm()
    criteria: tuple[CriterionInputs, ...]
    futility: tuple[CriterionInputs, ...]
    looks: tuple[LookInputs, ...] = key_if("looks", default=())
    """Each look as planned, and then the final analysis. Empty without looks."""
    elicited: tuple[ElicitedResult, ...] = key_if("elicited", default=())
