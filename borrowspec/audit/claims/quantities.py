"""From the `quantity` that a claim names to its path in the output."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from borrowspec.audit.claims.protocols import in_comparison
from borrowspec.audit.claims.slips import AnalysisOutput
from borrowspec.audit.claims.variants import SCENARIO, first_variant, has_variants
from borrowspec.audit.paths import Path, dotted, leaves, lookup
from borrowspec.errors import listing, refusal
from borrowspec.results.serialise import Json
from borrowspec.spec.document import shortened
from borrowspec.spec.plan import Analysis, Plan
from borrowspec.spec.schema.claims import Claim

_SUGGESTED = 3
"""How many valid paths are named for an unknown one."""
_MOST_SEARCHES, _MOST_COMPARED, _LONGEST_COMPARED = 20, 5000, 200
"""The search for similar paths is slow, so it is limited: in unknown paths, in valid ones, and in characters."""
_WITHOUT_FORMULA = {"tipping", "borrowing", "exact", "success"}
"""Parts of a result, or of one of its arms, about which no formula can be claimed."""

PathIndex = dict[str, list[Path]]
"""Paths by the way that they are typed. Names may hold dots, so two paths can be typed alike."""


def _indexed(pairs: Iterable[tuple[Path, Path]]) -> PathIndex:
    """From pairs of a path as it is typed and the path that it means."""
    index: PathIndex = {}
    for typed, path in dict.fromkeys(pairs):
        index.setdefault(dotted(typed), []).append(path)
    return index


def split_path(path: Path) -> tuple[Path, Path]:
    """The start of a path that says which analysis it belongs to, which is empty for the main one, and the rest."""
    if path[:2] == ("design", "alternatives"):
        return path[1:3], ("design", *path[3:])
    length = {"alternatives": 2, "sensitivity": 3}.get(str(path[0]), 0)
    return path[:length], path[length:]


def _may_have_formula(path: Path, value: Any) -> bool:
    """For a path inside a result."""
    return not isinstance(value, bool) and _WITHOUT_FORMULA.isdisjoint({path[0], *path[2:3]})


def _formula_paths(analysis: Analysis, output: Json) -> Iterator[tuple[Path, Path]]:
    """In one analysis and its output: what a formula may be about, as it is typed and as it is meant."""
    for path, _ in leaves({key: output[key] for key in ("prior", "arms", "comparisons") if output.get(key)}):
        if not analysis.protocol or in_comparison(analysis, path):
            yield path, path
    results = list(output["results"].values())
    if not results and has_variants(analysis) and not analysis.protocol:
        # Without any scenario, made-up data show which paths a result has.
        results = [AnalysisOutput(first_variant(analysis).analysis).at(("results", SCENARIO)) or {}]
    for result in results:
        for path, value in leaves(result):
            meant = ("results", SCENARIO, *path)
            if _may_have_formula(path, value) and (not analysis.protocol or in_comparison(analysis, meant)):
                yield path, meant
                yield from ((("results", name, *path), meant) for name in output["results"])


class ClaimPaths:
    """The quantities of an output that a claim may name."""

    def __init__(self, plan: Plan, output: Json) -> None:
        self._plan = plan
        self._output = output
        self._searches = 0

    @cached_property
    def _of_values(self) -> PathIndex:
        """The paths of `design` may be typed as that command gives them, or after `design.`."""
        paths = [path for path, _ in leaves(self._output)]
        bare = _indexed((path[1:], path) for path in paths if path[0] == "design")
        return bare | _indexed((path, path) for path in paths)

    @cached_property
    def _of_formulas(self) -> PathIndex:
        """A formula may be about the prior, or about a path inside any one result."""
        analyses: dict[Path, Analysis] = {(): self._plan.main}
        analyses |= {("alternatives", name): analysis for name, analysis in self._plan.alternatives.items()}
        pairs = []
        for start, analysis in analyses.items():
            for typed, meant in _formula_paths(analysis, lookup(self._output, start)):
                pairs.append((start + typed, start + meant))
        return _indexed(pairs)

    def _is_in_some_result(self, typed: str) -> bool:
        return any(f"results.{name}.{typed}" in self._of_values for name in self._output["results"])

    def _nearest(self, typed: str, index: PathIndex) -> list[str]:
        longer = [path for path in index if path.endswith(f".{typed}") or path.startswith(f"{typed}.")]
        if longer or self._searches >= _MOST_SEARCHES:
            return longer[:_SUGGESTED]
        self._searches += 1
        by_length = sorted(index, key=lambda path: abs(len(path) - len(typed)))
        return get_close_matches(typed[:_LONGEST_COMPARED], by_length[:_MOST_COMPARED], _SUGGESTED, cutoff=0)

    def path_of(self, claim: Claim) -> Path:
        """The path that a claim means. That of a formula has SCENARIO for a result's name. Raises SpecError."""
        index = self._of_formulas if claim.formula else self._of_values
        typed, at = claim.quantity.strip(), claim.line_of("quantity")
        if len(index.get(typed, ())) == 1:
            return index[typed][0]
        if typed in index:
            raise refusal(at, f"'{shortened(typed)}' names two quantities, as names hold dots; rename one in the spec")
        if claim.formula and (typed in self._of_values or self._is_in_some_result(typed)):
            raise refusal(at, f"'{shortened(typed)}' has no formula for all data; give a 'value'")
        nearest = self._nearest(typed, index)
        advice = f"; the nearest are {listing(map(repr, nearest), 'and')}" if nearest else ""
        raise refusal(at, f"unknown quantity '{shortened(typed)}'{advice}")
