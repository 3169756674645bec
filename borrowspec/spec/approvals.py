"""Who signs a plan, and its earlier versions. Being about the plan and no part of it, they leave its fingerprint."""

import re
from dataclasses import dataclass
from typing import Any

from borrowspec.errors import Problem
from borrowspec.spec.document import shortened, tidied
from borrowspec.spec.schema.spec import AmendmentKeys, SignatureKeys, SpecKeys

KEYS = frozenset({"signatures", "amendments"})
"""Those of `study`."""
LEAST_FINGERPRINT = 12
"""How many characters of a fingerprint identify a spec."""
MAX_SIGNATURES, LONGEST_NAME = 12, 100
"""With these, the block fits one page."""


@dataclass(frozen=True)
class Signatory:
    role: str
    name: str
    """Empty if it is to be written by hand."""


@dataclass(frozen=True)
class Revision:
    """One entry of the history, as typed. What the spec leaves out is empty."""

    version: str
    date: str
    change: str
    reason: str
    replaces: str
    """A fingerprint, or its start."""


def _signatory(keys: SignatureKeys, problems: list[Problem]) -> Signatory:
    signatory = Signatory(tidied(keys.capacity), tidied(keys.name or ""))
    if not signatory.role:
        problems.append(Problem(keys.at, "'role' is empty; write one, such as Trial statistician"))
    for key, text in vars(signatory).items():
        if len(text) > LONGEST_NAME:
            message = f"'{key}' is too long: the limit is {LONGEST_NAME} characters; shorten it"
            problems.append(Problem(keys.line_of(key), message))
    return signatory


def _in_one_text(texts: list[str] | None) -> str:
    """Sentences follow one another, and phrases are parted by semicolons."""
    *first, last = map(tidied, texts or [""])
    return " ".join([*(text if text.endswith((".", ";", "?", "!")) else f"{text};" for text in first), last])


def _revision(keys: AmendmentKeys, problems: list[Problem]) -> Revision:
    replaces = "".join((keys.replaces or "").lower().split())
    if keys.replaces and not re.fullmatch(f"[0-9a-f]{{{LEAST_FINGERPRINT},64}}", replaces):
        advice = f"write the earlier plan's, or at least its first {LEAST_FINGERPRINT} characters"
        problems.append(Problem(keys.line_of("replaces"), f"'{shortened(keys.replaces)}' is no fingerprint; {advice}"))
    change, reason = _in_one_text(keys.change), _in_one_text(keys.reason)
    return Revision(tidied(keys.version), tidied(keys.date or ""), change, reason, replaces)


def approvals_of(spec: SpecKeys, problems: list[Problem]) -> tuple[tuple[Signatory, ...], tuple[Revision, ...]]:
    """The signatories and the history, in the spec's order. Mistakes are added to `problems`."""
    if spec.study is None or spec.study.broken:
        return (), ()
    signatures, amendments = spec.study.signatures or [], spec.study.amendments or []
    if len(signatures) > MAX_SIGNATURES:
        message = f"too many signatures: the limit is {MAX_SIGNATURES}, which fill a page"
        problems.append(Problem(spec.study.line_of("signatures"), message))
    return (
        tuple(_signatory(keys, problems) for keys in signatures if not keys.broken),
        tuple(_revision(keys, problems) for keys in amendments if not keys.broken),
    )


def without_approvals(content: dict[str, Any]) -> dict[str, Any]:
    """A spec's content as it would be had it never named a signatory or an amendment."""
    study = content.get("study", {})
    if KEYS.isdisjoint(study):
        return content
    rest = {key: value for key, value in content.items() if key != "study"}
    details = {key: value for key, value in study.items() if key not in KEYS}
    return rest | {"study": details} if details else rest
