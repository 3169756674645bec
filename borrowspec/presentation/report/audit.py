"""The findings of an audit as a document."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from borrowspec.audit.findings import ClaimFinding, Findings, RecomputedValue
from borrowspec.errors import listing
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
from borrowspec.presentation.report.markup import printable
from borrowspec.presentation.report.writing import write_document
from borrowspec.spec.plan import Plan

_LISTED = ("prior", "arms", "results")
"""Numbers that agree are listed one by one for these parts of the output, and counted for the rest."""
_COLUMN_WIDTH = 34
"""In characters."""


def _breakable(quantity: str) -> str:
    """With spaces at which it can wrap, if it is too long for its column."""
    return quantity.replace(".", ". ") if len(quantity) > _COLUMN_WIDTH else quantity


def _part_of(value: RecomputedValue) -> str:
    return value.quantity.partition(".")[0]


def _value_row(value: RecomputedValue) -> list[str]:
    numbers = [shown(value.reported, 9), shown(value.recomputed, 9), shown(value.difference, 1)]
    return [_breakable(value.quantity), *numbers]


def _is_listed_as_agreeing(value: RecomputedValue) -> bool:
    return value.verdict == "agrees" and value.reported is not None and _part_of(value) in _LISTED


def _part_rows(recomputed: Sequence[RecomputedValue]) -> list[list[object]]:
    """For each part of the output: its numbers, those that differ, and the largest difference over its tolerance."""
    parts: dict[str, list[RecomputedValue]] = {}
    for value in recomputed:
        parts.setdefault(_part_of(value), []).append(value)
    rows: list[list[object]] = []
    for part, values in parts.items():
        differing = sum(value.verdict == "differs" for value in values)
        shares = [abs(value.difference) / value.tolerance for value in values if value.difference and value.tolerance]
        rows.append([part.replace("_", " "), len(values), differing, shown(max(shares, default=0), 1)])
    return rows


def _claim_row(number: int, claim: ClaimFinding) -> list[object]:
    return [
        number,
        _breakable(claim.quantity),
        claim.value or claim.formula,
        computed_or_method(claim),
        claim.judged.verdict,
    ]


def write_audit(path: Path, findings: Findings, plan: Plan, inputs: Iterable[Path]) -> None:
    """Writes the document in the format that the path's suffix names. None of the `inputs` is ever replaced."""
    claims = list(enumerate(findings.claims, 1))
    undecided = unchecked_by_reason(findings, decisive=True)
    not_checked = unchecked_by_reason(findings, decisive=False)
    values = {
        "tally": tally(findings),
        "overrides": [f"{name} = {value}" for name, value in plan.overrides.items()],
        "claims_title": findings.claims_title,
        "claims": [_claim_row(number, claim) for number, claim in claims],
        "explained": [(number, claim) for number, claim in claims if claim.judged.verdict == "differs"],
        "sources": list(dict.fromkeys(claim.source for claim in findings.claims if claim.source)),
        "identities": [[identity.name, identity.verdict] for identity in findings.identities],
        "failures": identity_failures(findings),
        "steps": step_rows(findings),
        "failed_steps": step_failures(findings),
        "solved": [solve_coverage(coverage) for coverage in findings.solve],
        "parts": _part_rows(findings.recomputed),
        "differing": [_value_row(value) for value in findings.recomputed if value.verdict == "differs"],
        "agreeing": [_value_row(value) for value in findings.recomputed if _is_listed_as_agreeing(value)],
        "notes": difference_notes(findings),
        "undecided": [(reason, listing(quantities, "and")) for reason, quantities in undecided.items()],
        "not_checked": [(reason, some_of(quantities)) for reason, quantities in not_checked.items()],
    }
    subtitle = printable(plan.main.title or "").strip()
    write_document(
        path, "audit.md.j2", values, title="Audit", subtitle=subtitle, fingerprint=plan.fingerprint, inputs=inputs
    )
