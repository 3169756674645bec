"""Runs the layers of an audit, and gives the verdict on them all."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from borrowspec.analysis.derivation import StepOutline, derivation_of, notation_of
from borrowspec.audit.claims.judge import Judge
from borrowspec.audit.claims.reading import read_claims
from borrowspec.audit.findings import Findings, UncheckedValue
from borrowspec.audit.identities import check_identities
from borrowspec.audit.paths import children
from borrowspec.audit.recomputation import recompute
from borrowspec.audit.steps.numbering import check_steps
from borrowspec.errors import Location, refusal
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.results.analysis import AnalysisResult
from borrowspec.results.protocols.analysis import ProtocolAnalysis
from borrowspec.results.serialise import Json
from borrowspec.spec.document import YamlDocument
from borrowspec.spec.plan import Plan

MOST_ROWS_LEFT_OUT = 20
"""Leaving out each study of a longer history would take the main computation more than a side result is allowed."""
_LARGE_BLOCK = 30_000_000


def has_short_histories(node: Json) -> bool:
    """Whether no meta-analysis in an output has too many rows for the audit to leave out each study."""
    if isinstance(node, dict) and "heterogeneity_prior" in node:
        return len(node["studies"]) <= MOST_ROWS_LEFT_OUT
    return not isinstance(node, dict | list) or all(has_short_histories(child) for _, child in children(node))


def _outcome(verdicts: Sequence[str], not_checked: Sequence[UncheckedValue]) -> str:
    if "failed" in verdicts or "differs" in verdicts:
        return "differs"
    if any(value.decisive for value in not_checked):
        return "incomplete"
    return "passed"


def audit(
    plan: Plan,
    trials: Sequence[Trial | ProtocolTrial],
    compute: Callable[[], tuple[AnalysisResult | ProtocolAnalysis, Json]],
    claims: YamlDocument | None,
    seconds: float | None,
) -> Findings:
    """Checks the identities and the printed equations of the trials, recomputes their output, and judges any claims.

    `compute` gives the results of `analyze`, and their JSON with that of `design` under its own key. It is called only
    once the claims have been read, so that a mistake in those is refused at once.
    """
    if seconds is not None and not seconds >= 0:
        raise refusal(Location(f"--seconds {seconds:g}"), "write a number of seconds, 0 or more")
    stated = None if claims is None else read_claims(claims)
    # Once it has freed a block this large, glibc keeps the memory of smaller arrays, and need not clear it for each.
    np.empty(_LARGE_BLOCK, np.uint8)
    results, output = compute()
    judged = Judge(plan, output).judged(stated, claims) if claims and stated else []
    main, *alternatives = trials
    outline = StepOutline(
        main, dict(zip(plan.alternatives, alternatives, strict=True)), derivation_of(main, notation_of(trials))
    )
    identities = check_identities(trials)
    # The equations come first, or the side results would use up their time.
    deadline = math.inf if seconds is None else time.process_time() + seconds
    examined = results if isinstance(results, ProtocolAnalysis) else results.main
    printed = check_steps(outline, examined, deadline, output.get("design"))
    recomputation = recompute(plan, output, None if seconds is None else max(deadline - time.process_time(), 0))
    not_checked = *recomputation.not_checked, *printed.not_checked
    identities += printed.identities

    verdicts = [identity.verdict for identity in identities]
    verdicts += [step.verdict for step in printed.steps]
    verdicts += [value.verdict for value in recomputation.recomputed]
    verdicts += [claim.judged.verdict for claim in judged]
    outcome = _outcome(verdicts, not_checked)
    return Findings(
        fingerprint=plan.fingerprint,
        passed=outcome == "passed",
        outcome=outcome,
        identities=tuple(identities),
        steps=tuple(printed.steps),
        recomputed=recomputation.recomputed,
        not_checked=not_checked,
        solve=recomputation.solve,
        claims_title=stated.title if stated else None,
        claims=tuple(judged),
    )
