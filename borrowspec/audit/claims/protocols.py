"""Claims about a trial with several arms or with groups."""

from dataclasses import dataclass
from typing import Any

from borrowspec.audit.claims.missummaries import Slips
from borrowspec.audit.claims.slips import AnalysisOutput, Tries
from borrowspec.audit.paths import Path, lookup, matches
from borrowspec.likelihoods.groups import CONTROL, TREATMENT
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Analysis


@dataclass(frozen=True)
class InComparison:
    """The same quantity in an ordinary analysis of two arms."""

    arm: str
    """The name of the one that is not the control."""
    analysis: Analysis
    path: Path


def in_comparison(analysis: Analysis, path: Path) -> InComparison | None:
    """None if the quantity at a path of this model's output may rest on more than two arms, or on several groups."""
    protocol = analysis.protocol
    if not (protocol and protocol.has_control) or analysis.nuisance:
        return None
    start, inside = (path[:2], path[2:]) if path[0] == "results" else ((), path)
    if not matches(inside, "arms|comparisons.*.*") or inside[2] in ("best", "look", "inputs"):
        return None
    name, rest = str(inside[1]), inside[2:]
    if inside[0] == "arms":
        rest = ("arms", CONTROL if name == CONTROL else TREATMENT, *rest)
    arm = next(iter(protocol.substudies)) if name == CONTROL else name
    return InComparison(arm, protocol.substudies[arm], (*start, *rest))


class ReportedOutput(AnalysisOutput):
    """The output as it stands, for the slips that need no other model."""

    def __init__(self, analysis: Analysis, output: Json) -> None:
        super().__init__(analysis)
        self._output = output

    def at(self, path: Path, tries: Tries | None = None) -> Any:
        return lookup(self._output, path)

    def _slow_slips(self, path: Path, tries: Tries) -> Slips:
        yield from ()
