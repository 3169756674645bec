"""Runs the layers of an audit, and gives the verdict on them all."""

from collections.abc import Callable, Sequence

from borrowspec.audit.claims.judge import Judge
from borrowspec.audit.claims.reading import read_claims
from borrowspec.audit.findings import Findings, UncheckedValue
from borrowspec.audit.identities import check_identities
from borrowspec.audit.recomputation import recompute
from borrowspec.errors import Location, refusal
from borrowspec.inference.trial import Trial
from borrowspec.results.serialise import Json
from borrowspec.spec.document import YamlDocument
from borrowspec.spec.plan import Plan


def _outcome(verdicts: Sequence[str], not_checked: Sequence[UncheckedValue]) -> str:
    if "failed" in verdicts or "differs" in verdicts:
        return "differs"
    if any(value.decisive for value in not_checked):
        return "incomplete"
    return "passed"


def audit(
    plan: Plan,
    trials: Sequence[Trial],
    compute: Callable[[], Json],
    claims: YamlDocument | None,
    seconds: float | None,
) -> Findings:
    """Checks the identities of the trials, recomputes their output, and judges any claims about it.

    `compute` gives the JSON of `analyze`, with that of `design` under its own key. It is called only once the claims
    have been read, so that a mistake in those is refused at once.
    """
    if seconds is not None and not seconds >= 0:
        raise refusal(Location(f"--seconds {seconds:g}"), "write a number of seconds, 0 or more")
    stated = None if claims is None else read_claims(claims)
    output = compute()
    judged = Judge(plan, output).judged(stated, claims) if claims and stated else []
    identities = check_identities(trials)
    recomputation = recompute(plan, output, seconds)

    verdicts = [identity.verdict for identity in identities]
    verdicts += [value.verdict for value in recomputation.recomputed]
    verdicts += [claim.judged.verdict for claim in judged]
    outcome = _outcome(verdicts, recomputation.not_checked)
    return Findings(
        fingerprint=plan.fingerprint,
        passed=outcome == "passed",
        outcome=outcome,
        identities=tuple(identities),
        recomputed=recomputation.recomputed,
        not_checked=recomputation.not_checked,
        solve=recomputation.solve,
        claims_title=stated.title if stated else None,
        claims=tuple(judged),
    )
