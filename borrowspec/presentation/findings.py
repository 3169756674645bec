"""An audit's findings in words, for the terminal and the document alike."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from borrowspec.audit.findings import ClaimFinding, Findings, IdentityFailure, Reported, SolveCoverage, StepFinding
from borrowspec.errors import listing
from borrowspec.presentation.numbers import Numbers

_EXAMPLES = 3
"""How many quantities stand for a longer list."""
_OUTCOMES = {
    "passed": "The audit passed.",
    "incomplete": "The audit did not pass: a number or an equation that a decision rests on is unchecked.",
    "differs": "The audit found differences.",
}
_AGREEMENT = {"agrees": ("agrees", "agree"), "differs": ("differs", "differ")}
_PROOFS = {
    "proved": ("proved", "proved"),
    "tested": ("tested at many points", "tested at many points"),
    "failed": ("failed", "failed"),
}
_STEPS = {
    "evaluated": ("evaluated as printed", "evaluated as printed"),
    "definition": ("is a definition", "are definitions"),
    **_PROOFS,
    "not_checked": ("not checked", "not checked"),
}


def _counted(verdicts: Iterable[str], words: Mapping[str, tuple[str, str]]) -> str:
    """Such as "12 agree and 1 differs", from each verdict's singular and plural. Empty without any verdict."""
    counts = Counter(verdicts)
    parts = []
    for verdict, (singular, plural) in words.items():
        if counts[verdict]:
            parts.append(f"{counts[verdict]:,} {singular if counts[verdict] == 1 else plural}")
    return listing(parts, "and") if parts else ""


def tally(findings: Findings) -> list[str]:
    """The outcome, then a sentence for each layer."""
    identities = _counted((identity.verdict for identity in findings.identities), _PROOFS)
    recomputed = _counted((value.verdict for value in findings.recomputed), _AGREEMENT)
    decisive = sum(value.decisive for value in findings.not_checked)
    sentences = [
        _OUTCOMES[findings.outcome],
        f"Identities: {identities or 'the model rests on none'}.",
        f"Numbered equations of the report: {_counted((step.verdict for step in findings.steps), _STEPS) or 'none'}.",
        f"Numbers recomputed by direct integration: {recomputed or 'none'}.",
        f"Not checked: {decisive:,} that a decision rests on, and {len(findings.not_checked) - decisive:,} others.",
    ]
    if findings.claims:
        sentences.append(f"Claims: {_counted((claim.judged.verdict for claim in findings.claims), _AGREEMENT)}.")
    return sentences


def unchecked_by_reason(findings: Findings, decisive: bool) -> dict[str, list[str]]:
    """The quantities that were not checked: those that a decision rests on, or the others."""
    groups: dict[str, list[str]] = {}
    for value in findings.not_checked:
        if value.decisive == decisive:
            groups.setdefault(value.reason, []).append(value.quantity)
    return groups


def some_of(quantities: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    named = list(quantities[:_EXAMPLES])
    if len(quantities) > _EXAMPLES:
        named.append(f"{len(quantities) - _EXAMPLES:,} more")
    return listing(named, "and")


def shown(value: Reported, digits: int = 10) -> str:
    """A number to so many significant digits, or a verdict, a word or a null in lower case."""
    if value is None or isinstance(value, bool | str):
        return str(value).lower()
    return Numbers().num(value, digits)


def computed_or_method(claim: ClaimFinding) -> str:
    """What stands beside a claim in a table: the computed value, or how a formula was judged."""
    return claim.judged.method or shown(claim.judged.computed, 7)


def difference_notes(findings: Findings) -> list[str]:
    """What the audit found in place of the values that differ, where a number alone does not say it."""
    groups: dict[str, list[str]] = {}
    for value in findings.recomputed:
        if value.note:
            groups.setdefault(value.note, []).append(value.quantity)
    return [f"{some_of(quantities)}: {note}" for note, quantities in groups.items()]


def _failure_words(failure: IdentityFailure) -> str:
    words = f"its sides are {listing(map(shown, failure.sides), 'and')}" if failure.sides else "its sides do not match"
    if failure.counterexample:
        words += " at " + ", ".join(f"{name} = {shown(value, 6)}" for name, value in failure.counterexample.items())
    return words


def identity_failures(findings: Findings) -> list[str]:
    """A sentence for each identity that failed, with its counterexample."""
    return [
        f"{identity.name}: {_failure_words(identity.failure)}." for identity in findings.identities if identity.failure
    ]


def _step_words(step: StepFinding) -> str:
    return f"{step.step}, in the alternative {step.alternative}" if step.alternative else step.step


def step_rows(findings: Findings) -> list[list[str]]:
    """For each numbered equation: its number, its step and its verdict."""
    rows = []
    for step in findings.steps:
        verdict = step.verdict.replace("_", " ")
        rows.append(
            [f"({step.equation})", _step_words(step), f"{verdict}, for {step.sample}" if step.sample else verdict]
        )
    return rows


def step_failures(findings: Findings) -> list[str]:
    """A sentence for each numbered equation that failed."""
    return [
        f"Equation ({step.equation}), of the step {_step_words(step)}: {_failure_words(step.failure)}."
        for step in findings.steps
        if step.failure
    ]


def _run(first: float, last: float) -> str:
    return shown(first) if first == last else f"{shown(first)} to {shown(last)}"


def solve_coverage(coverage: SolveCoverage) -> str:
    """Says at which values of its constant a solution was checked, and whether those are all that matter."""
    values = listing((_run(first, last) for first, last in coverage.checked_values), "and")
    opening = f"{coverage.name}: the probability of success was recomputed at {coverage.constant} = {values}."
    if coverage.checked == coverage.claimed:
        return f"{opening} The solution rests on no other value."
    return (
        f"{opening} Those are {coverage.checked:,} of the {coverage.claimed:,} values that the solution rests on; "
        "the others were not checked."
    )
