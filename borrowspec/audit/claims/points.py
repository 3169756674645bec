"""Finds the point of a design that a claim names by its truth."""

import math
import re
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from borrowspec.audit.claims.printed import Printed, read_printed
from borrowspec.audit.claims.slips import AnalysisOutput
from borrowspec.audit.paths import Path, lookup
from borrowspec.design.truths import DerivedKey, TreatmentKey, nuisance_keys
from borrowspec.errors import listing, refusal, suggestion
from borrowspec.likelihoods.groups import ARMS, TREATMENT
from borrowspec.results.serialise import Json
from borrowspec.spec.document import shortened
from borrowspec.spec.plan import Analysis, Plan
from borrowspec.spec.planned_arms import has_two_groups
from borrowspec.spec.schema.claims import Claim
from borrowspec.spec.tables.text.cells import header_key

_NAMES = {(): ("main", "main model"), ("comparator",): ("comparator", "without borrowing", "no borrowing", "alone")}
"""What the analyses other than the alternatives go by."""
_TELLING_DIGITS = 3
"""A true value with so many significant digits may be a rounded one."""

Truth = dict[str, float]


def truth_keys(analysis: Analysis) -> list[str]:
    """All that a truth may be keyed by."""
    nuisance = nuisance_keys(AnalysisOutput(analysis).trial) if analysis.nuisance else ()
    if analysis.protocol:
        control = ["control"] if analysis.protocol.has_control else []
        return [analysis.parameter.name, *analysis.protocol.substudies, *control, *nuisance]
    arms = ARMS if has_two_groups(arm.sampling for arm in analysis.arms) else ()
    return [analysis.parameter.name, *analysis.derived, *arms, *nuisance]


def _by_every_key(truth: Mapping[str, object], output: AnalysisOutput) -> Truth:
    """A point's truth with the treatment's value and each derived quantity too. A hazard by interval is left out."""
    known = {key: value for key, value in truth.items() if isinstance(value, float)}
    analysis = output.analysis
    if analysis.protocol or analysis.parameter.name not in known:
        return known
    value = np.array([known[analysis.parameter.name]])
    for name in analysis.derived:
        known[name] = float(DerivedKey(output.trial, name).at_parameter(value, None)[0])
    if "control" in known:
        known[TREATMENT] = float(TreatmentKey(output.trial).at_parameter(value, np.array([known["control"]]))[0])
    return known


def _is_equal(printed: Printed, value: float) -> bool:
    return math.isclose(printed.value, value, rel_tol=1e-9, abs_tol=1e-14)


def _is_rounded(printed: Printed, value: float) -> bool:
    return _is_equal(printed, value) or (printed.digits >= _TELLING_DIGITS and printed.matches(value))


class DesignPoints:
    """The points of each analysis of one output."""

    def __init__(self, plan: Plan, output: Json, output_of: Callable[[Path], AnalysisOutput]) -> None:
        """`output_of` takes the start of an alternative's paths, or an empty one."""
        self._plan = plan
        self._output = output
        self._output_of = output_of
        self._truths = cache(self._truths_of)

    def _truths_of(self, start: Path) -> list[Truth]:
        analysis = self._output_of(start if start[:1] == ("alternatives",) else ())
        points = lookup(self._output, ("design", *start, "points")) or []
        return [_by_every_key(point["truth"], analysis) for point in points]

    def _start(self, claim: Claim) -> Path:
        """Of the paths, inside `design`, of the analysis that the claim is about."""
        if claim.analysis is None:
            return ()
        if claim.analysis in self._plan.alternatives:
            return ("alternatives", claim.analysis)
        starts: dict[str, Path] = {name: start for start, names in _NAMES.items() for name in names}
        starts |= {name: ("alternatives", name) for name in self._plan.alternatives}
        starts = {name: start for name, start in starts.items() if lookup(self._output, ("design", *start))}
        # The CSV of `design` has "alternative NAME", and the comparator's description in brackets.
        bare = re.sub(r"^alternative | \(.*\)$", "", claim.analysis)
        found = {header_key(name): start for name, start in starts.items()}.get(header_key(bare))
        if found is None:
            message = f"the design has no analysis '{shortened(claim.analysis)}'; {suggestion(claim.analysis, starts)}"
            raise refusal(claim.line_of("analysis"), message)
        return found

    def path_of(self, claim: Claim) -> Path:
        """That of the one point that has the claim's truth. Raises SpecError."""
        assert claim.truth is not None
        at, start = claim.line_of("truth"), self._start(claim)
        truths = self._truths(start)
        if not truths:
            raise refusal(at, "the spec has no truths to compare with; list them under 'design.truth'")
        typed = {key: read_printed(text) for key, text in claim.truth.items()}
        for key in typed:
            if not any(key in truth for truth in truths):
                raise refusal(at, f"'{shortened(key)}' is no key of a truth; {suggestion(key, truths[0])}")
        for matches in (_is_equal, _is_rounded):
            found = [
                index
                for index, truth in enumerate(truths)
                if all(key in truth and matches(printed, truth[key]) for key, printed in typed.items())
            ]
            if len(found) == 1:
                return ("design", *start, "points", found[0])
            points = [lookup(self._output, ("design", *start, "points", index, "truth")) for index in found]
            if found and all(point == points[0] for point in points):
                return ("design", *start, "points", found[0])
            if found:
                apart = listing(f"'{key}'" for key in points[0] if any(each[key] != points[0][key] for each in points))
                advice = f"state {apart} too, or with more digits"
                raise refusal(at, f"{len(found)} truths of the design have {truth_words(claim)}; {advice}")
        raise refusal(at, f"no truth of the design has {truth_words(claim)}; add it under 'design.truth'")


def truth_words(claim: Claim) -> str:
    return listing((f"{key} = {text}" for key, text in (claim.truth or {}).items()), "and")
