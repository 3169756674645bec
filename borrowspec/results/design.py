"""What `design` gives. None stands for a number that does not exist or does not apply."""

from collections.abc import Mapping

from borrowspec.results.diagnostics import Diagnostic
from borrowspec.results.result import Result
from borrowspec.results.serialise import by_arm, hidden, inline, key_if, optional

OutcomeRange = tuple[float | None, float | None]
"""The lowest and the highest of some outcomes, with None for no bound. Counts are ints, and include both ends."""


class Ending(Result, kw_only=False):
    """The probabilities that the trial ends at one analysis, for each reason. None if the truth is impossible."""

    success: float | None
    futility: float | None
    """At the final analysis: that the top-level list is met without success."""
    success_so_far: float | None
    futility_so_far: float | None
    """The same, at this analysis or at an earlier one."""
    standard_error: Mapping[str, float | None] = key_if("standard_error", default={})
    """If they are simulated: that of each, by its name."""


class DesignPoint(Result, kw_only=False):
    """The operating characteristics at one truth."""

    truth: Mapping[str, float]
    """The parameter by its name, any `control` and each nuisance parameter, in the spec's order."""
    metrics: Mapping[str, float | None] = inline()
    """By their names in `borrowspec.metrics.METRICS`. All are None if the truth is impossible."""
    looks: tuple[Ending, ...] = key_if("looks", default=())
    """With looks: one for each, and last the final analysis."""
    standard_error: Mapping[str, float | None] = key_if("standard_error", default={})
    """If they are simulated: that of each metric, by its name."""
    final_sizes: tuple[float | None, ...] = key_if("final_sizes", default=())
    """With `resize`: the probability of going on to a final analysis of each size, in the order of `resized`."""


class BoundaryRow(Result, kw_only=False):
    """The treatment's outcomes that succeed, given one outcome of the control."""

    control: float
    intervals: tuple[OutcomeRange, ...]

    @property
    def given(self) -> float:
        return self.control


class SdRow(Result, kw_only=False):
    """The sample means that succeed, given one sample sd."""

    sd: float
    intervals: tuple[OutcomeRange, ...]

    @property
    def given(self) -> float:
        return self.sd


Row = BoundaryRow | SdRow


class CountBoundary(Result):
    """The counts that succeed: `intervals` for one group, and `by_control` for two."""

    outcome: str
    """The count's name in the data, such as "events"."""
    intervals: tuple[OutcomeRange, ...] | None = optional()
    by_control: tuple[BoundaryRow, ...] | None = optional()
    examined_up_to: int
    complete: bool
    """Whether the intervals also hold for every count above `examined_up_to`."""

    @property
    def rows(self) -> tuple[Row, ...] | None:
        return self.by_control


class EstimateBoundary(Result):
    """The estimates that succeed: `intervals` for one arm, `by_sd` if its sd is unknown, and `by_control` for two."""

    outcome: str
    """The estimate's name in the data."""
    intervals: tuple[OutcomeRange, ...] | None = optional()
    by_control: tuple[BoundaryRow, ...] | None = optional()
    by_sd: tuple[SdRow, ...] | None = optional()
    complete: bool
    """Whether the intervals hold for every estimate. If not, they hold in the range that was examined."""
    examined_from: float | None = optional()
    examined_up_to: float | None = optional()

    @property
    def rows(self) -> tuple[Row, ...] | None:
        """None if the boundary depends on nothing but the estimate."""
        return self.by_control or self.by_sd


Boundary = CountBoundary | EstimateBoundary


class LookResult(Result):
    """One analysis of a design with looks: its size, and the outcomes that meet each of its lists."""

    fraction: float
    size: float
    """All arms together: patients or exposure, or under `normal: {se}` the fraction of the information."""
    sizes: Mapping[str, float] = key_if("sizes")
    """With a control: the same for each arm, by its name."""
    success_thresholds: tuple[float, ...]
    futility_thresholds: tuple[float, ...]
    """Of each criterion of the list, at this fraction."""
    success: Boundary | None
    futility: Boundary | None
    """None if the analysis has no such list. An outcome that meets both lists is in both, and succeeds."""


class ResizedResult(Result):
    """The final analysis at one of the sizes that `resize` can give."""

    analysis: LookResult = inline()
    after: Boundary
    """The outcomes of the last look for which the formulas give this size, whether or not the trial stops there."""


class DesignPriorResult(Result, kw_only=False):
    """Probabilities under one design prior. The last four need a null value and a direction of benefit."""

    assurance: float
    cut_mass: float
    """The mass on impossible truths, which is cut off."""
    null_probability: float | None = None
    average_type_1_error: float | None = None
    false_positive: float | None = None
    correct_decision: float | None = None
    standard_error: Mapping[str, float | None] = key_if("standard_error", default={})
    """That of each probability that is simulated, by its name."""


class WorstCase(Result):
    """The largest type I error over the control's true value, with the parameter at its null value."""

    type_1_error: float
    standard_error: float | None = optional()
    """If it is simulated."""
    truth: Mapping[str, float]
    """Where it lies: the parameter by its name, `control`, and each nuisance parameter."""
    range: Mapping[str, tuple[float, float]]
    """Under `control`, the range that was searched. Values that leave the treatment no possible truth do not count."""
    at_least: bool
    """Whether it lies at an end of the range that is no bound of the parameter, and still rises there."""
    curve: tuple[tuple[float, float], ...] = hidden(default=())
    """Control values across the range, in rising order, each with its type I error. A figure draws them."""


class Characteristics(Result, kw_only=False):
    """How one analysis performs: the main model, an alternative or the comparator."""

    points: tuple[DesignPoint, ...]
    boundary: Boundary | None
    """Of the final analysis at the planned size. None without criteria for success."""
    assurance: Mapping[str, float]
    """That of each of the `design_priors`."""
    design_priors: Mapping[str, DesignPriorResult]
    worst_case: WorstCase | None = optional()
    """None without a control or a null value, and where the spec leaves it out."""
    looks: tuple[LookResult, ...] = key_if("looks", default=())
    """With looks: one for each, and last the final analysis at the planned size."""
    resized: tuple[ResizedResult, ...] = key_if("resized", default=())
    """With `resize`: in rising order of size. These take the place of the last of `looks`."""
    trials: int | None = optional()
    """If the design is simulated: how many trials at each truth. It then has no boundaries."""


class ComparatorCharacteristics(Result, kw_only=False):
    """How the trial performs without borrowing."""

    description: str
    characteristics: Characteristics = inline()


class AmountBorrowed(Result):
    """n (V1 / V2 - 1) in one arm, from the mean posterior variances without and with borrowing."""

    patients: float | None
    events: float | None = optional()
    """For survival times: the same with the mean number of events as n."""
    standard_error: Mapping[str, float | None]


class BorrowedAtTruth(Result):
    """What the final analysis borrows at one truth, over so many simulated trials."""

    truth: Mapping[str, float]
    trials: int
    arms: Mapping[str, AmountBorrowed] = by_arm()


class NearbyValue(Result, kw_only=False):
    """The power at one value of the constant, near the solution."""

    value: float
    achieved: float | None
    """None if the entry that is `given` has no solution at this value."""
    meets: bool
    given: float | None = optional()
    standard_error: float | None = optional()
    """Of `achieved`, if that is simulated."""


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
    standard_error: float | None = optional()
    """Of that, if it is simulated."""
    larger_also_meet: bool
    stable_from: float | None
    """For a power: the value from which every larger one in the range meets the target."""
    given: float | None = optional()
    """With `given`: the value of that entry's constant at this solution."""
    worst_case: WorstCase | None = optional()
    """With `truth: worst_case`: that of the design at this solution."""
    nearby: tuple[NearbyValue, ...] = key_if("nearby", default=())
    """For a power: the solution and the values next to it, in rising order."""


class DesignResult(Result):
    """All that `design` gives."""

    fingerprint: str
    metrics: tuple[str, ...]
    """Those that the spec asks for. With futility, the points also split `success` into go, consider and stop."""
    main: Characteristics = inline()
    solve: Mapping[str, Solution]
    alternatives: Mapping[str, Characteristics]
    comparator: ComparatorCharacteristics | None
    borrowed: tuple[BorrowedAtTruth, ...] = key_if("borrowed", default=())
    """At a few of the truths, for a design that is simulated or has an unknown sd."""
    diagnostics: tuple[Diagnostic, ...]
