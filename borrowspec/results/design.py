"""What `design` gives. None stands for a number that does not exist or does not apply."""

from collections.abc import Mapping

from borrowspec.results.diagnostics import Diagnostic
from borrowspec.results.result import Result
from borrowspec.results.serialise import inline, optional

OutcomeRange = tuple[float | None, float | None]
"""The lowest and the highest of some outcomes, with None for no bound. Counts are ints, and include both ends."""


class DesignPoint(Result, kw_only=False):
    """The operating characteristics at one truth."""

    truth: Mapping[str, float]
    """The parameter by its name, and any `control`, in the spec's order."""
    metrics: Mapping[str, float | None] = inline()
    """By their names in `borrowspec.metrics.METRICS`. All are None if the truth is impossible."""


class BoundaryRow(Result, kw_only=False):
    """The treatment's outcomes that succeed, given one outcome of the control."""

    control: float
    intervals: tuple[OutcomeRange, ...]


class CountBoundary(Result):
    """The counts that succeed: `intervals` for one group, and `by_control` for two."""

    outcome: str
    """The count's name in the data, such as "events"."""
    intervals: tuple[OutcomeRange, ...] | None = optional()
    by_control: tuple[BoundaryRow, ...] | None = optional()
    examined_up_to: int
    complete: bool
    """Whether the intervals also hold for every count above `examined_up_to`."""


class EstimateBoundary(Result):
    """The estimates that succeed: `intervals` for one arm, and `by_control` for two."""

    outcome: str
    """The estimate's name in the data."""
    intervals: tuple[OutcomeRange, ...] | None = optional()
    by_control: tuple[BoundaryRow, ...] | None = optional()
    complete: bool
    """Whether the intervals hold for every estimate. If not, they hold in the range that was examined."""
    examined_from: float | None = optional()
    examined_up_to: float | None = optional()


Boundary = CountBoundary | EstimateBoundary


class DesignPriorResult(Result, kw_only=False):
    """Probabilities under one design prior. The last four need a null value and a direction of benefit."""

    assurance: float
    cut_mass: float
    """The mass on impossible truths, which is cut off."""
    null_probability: float | None = None
    average_type_1_error: float | None = None
    false_positive: float | None = None
    correct_decision: float | None = None


class Characteristics(Result, kw_only=False):
    """How one analysis performs: the main model, an alternative or the comparator."""

    points: tuple[DesignPoint, ...]
    boundary: Boundary | None
    """None without criteria for success."""
    assurance: Mapping[str, float]
    """That of each of the `design_priors`."""
    design_priors: Mapping[str, DesignPriorResult]


class ComparatorCharacteristics(Result, kw_only=False):
    """How the trial performs without borrowing."""

    description: str
    characteristics: Characteristics = inline()


class Solution(Result):
    """The answer to one entry of `solve`."""

    constant: str
    target: str
    """power or type_1_error."""
    level: float
    value: float | None
    """An int if only whole values were tried; None if no value in the range meets the target."""
    achieved: float
    """The probability at `value`, or else the best that was found."""
    larger_also_meet: bool
    stable_from: float | None
    """For a power: the value from which every larger one in the range meets the target."""


class DesignResult(Result):
    """All that `design` gives."""

    fingerprint: str
    metrics: tuple[str, ...]
    """Those that the spec asks for. With futility, the points also split `success` into go, consider and stop."""
    main: Characteristics = inline()
    solve: Mapping[str, Solution]
    alternatives: Mapping[str, Characteristics]
    comparator: ComparatorCharacteristics | None
    diagnostics: tuple[Diagnostic, ...]
