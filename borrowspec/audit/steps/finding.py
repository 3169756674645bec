"""What the audit says of one statement of a derivation."""

from dataclasses import dataclass

from borrowspec.audit.findings import IdentityFailure

NOT_USED = "no equation that was evaluated depends on it"
"""Why a definition may be left unchecked."""


@dataclass(frozen=True)
class Verdict:
    """On one statement."""

    verdict: str
    """proved, tested, evaluated, definition, failed or not_checked."""
    failure: IdentityFailure | None = None
    reason: str | None = None
    """Why it was not checked."""
