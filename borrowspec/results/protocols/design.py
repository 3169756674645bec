"""What `design` says of a trial with several arms or with groups."""

from collections.abc import Mapping

from borrowspec.results.design import Boundary, DesignPoint, DesignPriorResult, LookResult, Solution, WorstCase
from borrowspec.results.diagnostics import Diagnostic
from borrowspec.results.result import Result
from borrowspec.results.serialise import inline, key_if, optional


class ProtocolPoint(Result):
    """The operating characteristics at one truth. All are None if the truth is impossible."""

    truth: Mapping[str, float]
    """Each arm's or group's value by its name, each nuisance parameter, and any parameter that all share."""
    metrics: Mapping[str, float | None] = inline()
    """Of the whole trial: success, all_succeed, familywise_error, power and expected_size, with futility obeyed; and
    success_ignoring_futility and familywise_error_ignoring_futility."""
    successes: tuple[float | None, ...]
    """The probability that 0, 1, 2 and so on of the substudies succeed."""
    comparisons: Mapping[str, DesignPoint] = key_if("comparisons", default={})
    groups: Mapping[str, DesignPoint] = key_if("groups", default={})
    standard_error: Mapping[str, float | None] = key_if("standard_error", default={})
    """If they are simulated: that of each metric, by its name."""

    @property
    def substudies(self) -> Mapping[str, DesignPoint]:
        return self.comparisons or self.groups


class SubstudyRule(Result):
    """The sizes and thresholds of one substudy, and its boundaries where they depend on no other substudy's data."""

    boundary: Boundary | None
    looks: tuple[LookResult, ...] = key_if("looks", default=())


class ProtocolCharacteristics(Result):
    """How one analysis performs: the main model, an alternative or the comparator."""

    points: tuple[ProtocolPoint, ...]
    comparisons: Mapping[str, SubstudyRule] = key_if("comparisons", default={})
    groups: Mapping[str, SubstudyRule] = key_if("groups", default={})
    assurance: Mapping[str, float]
    """The probability that any substudy succeeds, under each of the `design_priors`."""
    design_priors: Mapping[str, DesignPriorResult]
    worst_case: WorstCase | None = optional()
    """Of the familywise error, with every arm at the null value. Groups have none."""
    trials: int | None = optional()
    """If the design is simulated: how many trials at each truth."""


class ProtocolComparator(Result, kw_only=False):
    """How the trial performs without borrowing."""

    description: str
    characteristics: ProtocolCharacteristics = inline()


class ProtocolDesign(Result):
    """All that `design` gives."""

    fingerprint: str
    metrics: tuple[str, ...]
    """Those that the spec asks for, of each substudy."""
    main: ProtocolCharacteristics = inline()
    solve: Mapping[str, Solution]
    alternatives: Mapping[str, ProtocolCharacteristics]
    comparator: ProtocolComparator | None
    diagnostics: tuple[Diagnostic, ...]
