"""All three layers of an audit, as the JSON of `audit`."""

from collections.abc import Callable, Sequence

from borrowspec.audit.claims.judge import Judge, read_claims
from borrowspec.audit.identities import check_identities
from borrowspec.audit.recomputation import recompute
from borrowspec.errors import Location, refusal
from borrowspec.inference.trial import Trial
from borrowspec.results.serialise import Json
from borrowspec.spec.document import Document
from borrowspec.spec.plan import Plan


def _outcome(judged: Sequence[Json], not_checked: Sequence[Json]) -> str:
    if any(item["verdict"] in ("failed", "differs") for item in judged):
        return "differs"
    return "incomplete" if any(item["decisive"] for item in not_checked) else "passed"


def audit(
    plan: Plan,
    trials: Sequence[Trial],
    compute: Callable[[], Json],
    claims: Document | None,
    seconds: float | None,
) -> Json:
    """`compute` gives the output of `analyze`, with that of `design` under its own key."""
    if seconds is not None and not seconds >= 0:
        raise refusal(Location(f"--seconds {seconds:g}"), "write a number of seconds, 0 or more")
    stated = claims and read_claims(claims)
    output = compute()
    judged = Judge(plan, output).judged(stated, claims) if claims and stated else []
    identities = check_identities(trials)
    recomputed, not_checked = recompute(plan, output, seconds)
    outcome = _outcome([*identities, *recomputed, *judged], not_checked)
    return {
        "fingerprint": plan.fingerprint,
        "passed": outcome == "passed",
        "outcome": outcome,
        "identities": identities,
        "recomputed": recomputed,
        "not_checked": not_checked,
        "claims_title": stated and stated.title,
        "claims": judged,
    }
