"""The findings of an audit in the terminal."""

from collections.abc import Iterable, Sequence

from borrowspec.audit.findings import ClaimFinding, Findings
from borrowspec.presentation.findings import (
    computed_or_method,
    difference_notes,
    identity_failures,
    shown,
    solve_coverage,
    some_of,
    step_failures,
    step_rows,
    tally,
    unchecked_by_reason,
)
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.terminal import console


def _bullets(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        console.paragraph(sentence, "  ", "- ")


def _show_recomputed(findings: Findings, everything: bool) -> None:
    rows = [
        [value.quantity, value.verdict, shown(value.reported), shown(value.recomputed), shown(value.difference, 2)]
        for value in findings.recomputed
        if everything or value.verdict == "differs"
    ]
    console.show(Table(["Quantity", "Verdict", "Reported", "Recomputed", "Difference"], rows), "Recomputed numbers")
    _bullets(difference_notes(findings))


def _explained(claim: ClaimFinding) -> str:
    source = f" ({claim.source})" if claim.source else ""
    return f"{claim.quantity} = {claim.value or claim.formula}{source}. {claim.judged.explanation}"


def _show_claims(claims: Sequence[ClaimFinding]) -> None:
    rows = [
        [claim.quantity, claim.judged.verdict, claim.value or "a formula", computed_or_method(claim)]
        for claim in claims
    ]
    console.show(Table(["Quantity", "Verdict", "Claimed", "Computed"], rows), "Claims")
    console.section(
        "Claims that differ", [_explained(claim) for claim in claims if claim.judged.verdict == "differs"], "- "
    )


def _unchecked(findings: Findings, decisive: bool, everything: bool) -> list[str]:
    """A sentence for each reason."""
    sentences = []
    for reason, quantities in unchecked_by_reason(findings, decisive).items():
        listed = ", ".join(quantities) if everything else some_of(quantities)
        sentences.append(f"Because {reason}: {listed}.")
    return sentences


def show_audit(findings: Findings, everything: bool) -> None:
    """Prints the outcome, and what failed, differs or is unchecked. With `everything`, also all that agrees."""
    outcome, *layers = tally(findings)
    console.heading(outcome, first=True)
    for layer in layers:
        console.remark(layer)
    if everything:
        rows = [[identity.name, identity.verdict] for identity in findings.identities]
        console.show(Table(["Identity", "Verdict"], rows), "Identities")
        console.show(Table(["Equation", "Step", "Verdict"], step_rows(findings)), "Equations")
    console.section("Identities that failed", identity_failures(findings), "- ")
    console.section("Equations that failed", step_failures(findings), "- ")
    _show_recomputed(findings, everything)
    console.section("Solved values", [solve_coverage(coverage) for coverage in findings.solve], "- ")
    _show_claims(findings.claims)
    console.section("Not checked, though a decision rests on them", _unchecked(findings, True, everything), "- ")
    console.section("Not checked", _unchecked(findings, False, everything), "- ")
