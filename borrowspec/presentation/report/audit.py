"""The findings of an audit as a document."""

from collections.abc import Iterable
from pathlib import Path

from borrowspec.audit.tally import by_reason, failure, notes, shown, some_of, tally
from borrowspec.errors import listing
from borrowspec.presentation.report.markup import printable
from borrowspec.presentation.report.writing import write_document
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Plan

_LISTED = ("prior", "arms", "results")
"""Numbers that agree are listed one by one for these parts of the output, and counted for the rest."""


def _breakable(path: str) -> str:
    """A path is too long for a column unless it can wrap."""
    return path.replace(".", ". ") if len(path) > 34 else path


def _rows(numbers: Iterable[Json]) -> list[list[str]]:
    return [
        [
            _breakable(own["quantity"]),
            shown(own["reported"], 9),
            shown(own["recomputed"], 9),
            shown(own["difference"], 1),
        ]
        for own in numbers
    ]


def _parts(recomputed: list[Json]) -> list[list[object]]:
    groups: dict[str, list[Json]] = {}
    for own in recomputed:
        groups.setdefault(own["quantity"].partition(".")[0], []).append(own)
    return [
        [
            part.replace("_", " "),
            len(own),
            sum(one["verdict"] == "differs" for one in own),
            shown(max((abs(one["difference"]) / one["tolerance"] for one in own if one["tolerance"]), default=0), 1),
        ]
        for part, own in groups.items()
    ]


def write_audit(path: Path, audit: Json, plan: Plan, inputs: Iterable[Path]) -> None:
    recomputed, claims = audit["recomputed"], audit["claims"]
    values = {
        "tally": tally(audit),
        "overrides": [f"{name} = {value}" for name, value in plan.overrides.items()],
        "claims_title": audit["claims_title"],
        "claims": [
            [
                i,
                _breakable(own["quantity"]),
                own.get("value") or own["formula"],
                own.get("method") or shown(own["computed"], 7),
                own["verdict"],
            ]
            for i, own in enumerate(claims, 1)
        ],
        "explained": [(i, own) for i, own in enumerate(claims, 1) if own["verdict"] == "differs"],
        "sources": list(dict.fromkeys(own["source"] for own in claims if own["source"])),
        "identities": [[own["name"], own["verdict"]] for own in audit["identities"]],
        "failures": [failure(own) for own in audit["identities"] if own["verdict"] == "failed"],
        "parts": _parts(recomputed),
        "differing": _rows(own for own in recomputed if own["verdict"] == "differs"),
        "agreeing": _rows(
            item
            for item in recomputed
            if item["verdict"] == "agrees" and item["reported"] is not None
            if item["quantity"].partition(".")[0] in _LISTED
        ),
        "notes": notes(audit),
        "undecided": [(reason, listing(paths, "and")) for reason, paths in by_reason(audit, decisive=True).items()],
        "not_checked": [(reason, some_of(paths)) for reason, paths in by_reason(audit, decisive=False).items()],
    }
    subtitle = printable(plan.main.title or "").strip()
    write_document(
        path, "audit.md.j2", values, title="Audit", subtitle=subtitle, fingerprint=plan.fingerprint, inputs=inputs
    )
