"""What `audit` gives: frozen results that serialise to its JSON."""

from collections.abc import Mapping
from dataclasses import dataclass

from borrowspec.results.serialise import inline, optional

Reported = float | bool | str | None
"""A value in the output that is audited: a number, a verdict, a decision, or None for null."""


@dataclass(frozen=True)
class IdentityFailure:
    """Where an identity does not hold."""

    counterexample: Mapping[str, float]
    sides: tuple[float, float] | None
    """Their values there; None if one side has no value, or if the two differ in form."""


@dataclass(frozen=True)
class IdentityFinding:
    """The verdict on one identity of the derivation."""

    name: str
    verdict: str
    """proved, tested or failed."""
    failure: IdentityFailure | None = inline()


@dataclass(frozen=True, kw_only=True)
class StepFinding:
    """The verdict on one numbered equation of the full report."""

    equation: int
    step: str
    """The name of the step that prints it."""
    alternative: str | None
    """The model that the step belongs to; None for the main one."""
    verdict: str
    """proved, tested, evaluated, definition or failed; or not_checked, with the reason in the list of that name."""
    sample: str | None = optional()
    """For how many of the components that it covers it was evaluated, if not for all."""
    failure: IdentityFailure | None = inline()


@dataclass(frozen=True, kw_only=True)
class RecomputedValue:
    """One reported value beside the audit's own."""

    quantity: str
    """Its path in the output."""
    reported: Reported
    recomputed: Reported
    difference: float | None = None
    tolerance: float | None = None
    """Like `difference`, it is None unless both values are numbers."""
    verdict: str
    """agrees or differs."""
    note: str | None = optional()
    """What the audit found instead, where the recomputed value alone does not say it."""
    decisive: bool = False


@dataclass(frozen=True)
class UncheckedValue:
    """A reported value about which the audit says nothing."""

    quantity: str
    reason: str
    decisive: bool


@dataclass(frozen=True)
class SolveCoverage:
    """How much of one solution of a design was checked."""

    name: str
    """Its key under `solve`."""
    constant: str
    claimed: int
    """How many values of the constant the solution says to meet its target, or to miss it."""
    checked: int
    """At how many of those the probability of success was recomputed."""
    checked_values: tuple[tuple[float, float], ...]
    """Which they are, as the first and the last of each unbroken run."""


@dataclass(frozen=True, kw_only=True)
class ClaimVerdict:
    """Whether a claim is right, and why."""

    verdict: str
    """agrees or differs."""
    method: str | None = optional()
    """For a formula: proved, tested or refuted."""
    computed: float | bool | None
    """The quantity's value; for a formula, that at the counterexample."""
    counterexample: Mapping[str, float] | None = optional()
    explanation: str | None


@dataclass(frozen=True, kw_only=True)
class ClaimFinding:
    """One claim, which states either a `value` or a `formula`, with the verdict on it."""

    quantity: str
    value: str | None = optional()
    formula: str | None = optional()
    judged: ClaimVerdict = inline()
    source: str | None


@dataclass(frozen=True, kw_only=True)
class Findings:
    """All that `audit` gives."""

    fingerprint: str
    passed: bool
    outcome: str
    """passed, differs or incomplete."""
    identities: tuple[IdentityFinding, ...]
    steps: tuple[StepFinding, ...]
    recomputed: tuple[RecomputedValue, ...]
    not_checked: tuple[UncheckedValue, ...]
    solve: tuple[SolveCoverage, ...]
    claims_title: str | None
    claims: tuple[ClaimFinding, ...]
