"""The second layer of the audit: each reported number against the same number by direct integration."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, product
from typing import Any

from borrowspec.audit.comparison import compared
from borrowspec.audit.direct.design.given import solution_checks
from borrowspec.audit.direct.design.solutions import SolutionCheck
from borrowspec.audit.direct.integration.effort import Effort, Meter, Unchecked
from borrowspec.audit.direct.model.likelihoods.covariates import ADJUSTED_ACCURACY
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.protocols.design.output import protocol_solution_checks
from borrowspec.audit.direct.protocols.output import recomputed_protocol
from borrowspec.audit.direct.recomputed_results import recomputed_results
from borrowspec.audit.findings import RecomputedValue, SolveCoverage, UncheckedValue
from borrowspec.audit.paths import Path, children, dotted, is_at, is_diagnostic, lookup, matches, without_substudy
from borrowspec.audit.route import Route
from borrowspec.audit.stages import BOUNDARIES, Stage, decisive_in_design, stage_of
from borrowspec.expressions.environment import quiet
from borrowspec.progress import steps
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Plan
from borrowspec.spec.tree import ROUGH_ACCURACY

TOLERANCE = 1e-6
"""In a number's own unit."""
ADJUSTED_OTHER = 20 * ADJUSTED_ACCURACY
"""With covariates, for results other than probabilities: about how far their error moves a normal's 2.5% point."""
STAGE_WORK = 1e8
"""The evaluations of a density that a stage of side results may take."""
SEARCH_WORK = 3e8
"""The same for a stage that searches, or that holds the priors."""
SOLVE_WORK = 1.5e8
"""The same for each stretch of values that a solution says to meet its target, or to miss it."""
_WITHHELD = "it was withheld for its accuracy, as a diagnostic says, though the audit can compute it"
_SEARCHES = (Stage.NEARBY, Stage.PRIORS, Stage.TIPPING, Stage.WORST_CASE, Stage.BOUNDARY)
_RESULTS = ("results.*", "alternatives.*.results.*", "sensitivity.*.*.results.*")
_DESIGNS = ("design", "design.comparator", "design.alternatives.*")
_COUNTED = (
    "results.*.tipping.*",
    *(f"{design}.points|looks|resized" for design in _DESIGNS),
    *(f"{design}.points.*.looks" for design in _DESIGNS),
    *(f"{design}.{boundary}.intervals|by_control" for design, boundary in product(_DESIGNS, BOUNDARIES)),
    *(f"{design}.{boundary}.by_control.*.intervals" for design, boundary in product(_DESIGNS, BOUNDARIES)),
)
"""The lists from which an entry could be missing."""
_WORST_CASES = tuple(f"{part}.worst_case" for part in (*_DESIGNS, "design.solve.*"))
_DECISIONS = (
    *(f"{result}.decision" for result in _RESULTS),
    "results.*.borrowing.decision_without_borrowing",
    "sensitivity_map.results.*.decision.*.*",
)
_PROBABILITIES = (
    "probabilities",
    "criteria|futility.*.probability|met",
    "components.*.posterior_weight",
    "hyperparameters.*.threshold",
    "borrowing.historical_weight|spike_weight",
    "borrowing.criteria_without_borrowing|futility_without_borrowing.*.probability|met",
)


@dataclass(frozen=True)
class Recomputation:
    """All that an output asserts is in exactly one of `recomputed` and `not_checked`, in the output's order."""

    recomputed: tuple[RecomputedValue, ...]
    not_checked: tuple[UncheckedValue, ...]
    solve: tuple[SolveCoverage, ...]


def _is_text(path: Path, value: Any) -> bool:
    """Whether it is wording, or null in place of wording. A decision is a word too, but a computed one."""
    if isinstance(value, str) and is_at(without_substudy(path), *_DECISIONS):
        return False
    is_exclusion = path[-1] == "excluded" and path[-3:-2] == ("studies",)
    is_reason = path[-1] == "reason" and path[-3:-2] == ("left_out",)
    return isinstance(value, str) or is_exclusion or is_reason or path == ("influence", "comparator")


def claimed(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """All that an output asserts: its numbers, verdicts and nulls, and the length of each list that could lack one.

    A worst case also asserts that its value is the `maximum`. A diagnostic only repeats or describes other numbers,
    so it is left out.
    """
    # In place of numbers, a study that is left out may have a reason, which is wording.
    if is_diagnostic(node) or (path[-2:-1] == ("left_out",) and isinstance(node, dict) and node.get("reason")):
        return
    if isinstance(node, list) and is_at(without_substudy(path), *_COUNTED):
        yield (*path, "length"), len(node)
    if isinstance(node, dict) and is_at(path, *_WORST_CASES):
        yield (*path, "maximum"), node["type_1_error"]
    if isinstance(node, dict | list):
        for key, child in children(node):
            yield from claimed(child, (*path, key))
    elif not _is_text(path, node):
        yield path, node


def _tolerance(plan: Plan, path: Path) -> float:
    """In the number's own unit. It is wider for the results of a model with covariates, in data or in history."""
    analysis = plan.alternatives[str(path[1])] if path[0] == "alternatives" else plan.main
    least = TOLERANCE
    if analysis.has_rough_history:
        least = ROUGH_ACCURACY if path[-1] in ("probability", "posterior_weight", "success") else 20 * ROUGH_ACCURACY
    if not analysis.arms[0].sampling.covariates:
        return least
    if matches(path, "sensitivity_map.results"):
        return ADJUSTED_ACCURACY if path[3] == "probability" else ADJUSTED_OTHER
    for pattern in _RESULTS:
        inside = path[pattern.count(".") + 1 :]
        if matches(path, pattern) and not matches(inside, "data", "look", "components.*.prior_weight"):
            return ADJUSTED_ACCURACY if matches(inside, *_PROBABILITIES) else ADJUSTED_OTHER
    return least


def _work_for(stage: Stage, seconds: float | None) -> float:
    if stage == Stage.DECISIVE or seconds is not None:
        return math.inf
    return SEARCH_WORK if stage in _SEARCHES else STAGE_WORK


def _solution_checks(plan: Plan, output: Json, readers: Sequence[GraphReader], work: float) -> dict[str, SolutionCheck]:
    if not plan.main.design or "trials" in output["design"] or plan.main.nuisance:
        return {}
    coarse, fine = (DirectTrial(plan.main, reader) for reader in readers)
    if plan.main.protocol:
        return protocol_solution_checks(coarse, fine, output["design"], work)
    return solution_checks(coarse, fine, output["design"]["solve"], work)


def _coverage(checks: Mapping[str, SolutionCheck]) -> Iterator[SolveCoverage]:
    for name, check in checks.items():
        if check.is_done:
            yield SolveCoverage(name, check.constant, check.claimed, len(check.checked), check.checked_runs())


def _withholds_prior(output: Json, path: Path) -> bool:
    """Whether a diagnostic of the model at this path says that a prior could not be integrated."""
    diagnostics = lookup(output, (*path[: 2 * (path[0] == "alternatives")], "diagnostics")) or ()
    for fields in (diagnostic["fields"] for diagnostic in diagnostics if diagnostic["code"] == "remote_tails"):
        if fields.get("result") == "prior_probabilities" or lookup(fields, ("distribution", "stage")) == "prior":
            return True
    return False


def _finding(
    plan: Plan, output: Json, path: Path, reported: Any, routes: Sequence[Route], stage: Stage
) -> RecomputedValue | UncheckedValue:
    decisive = stage == Stage.DECISIVE
    try:
        finding = compared(path, reported, routes, _tolerance(plan, path))
    except Unchecked as reason:
        return UncheckedValue(dotted(path), str(reason), decisive)
    # Such a null does not say that there is no number.
    if reported is None and finding.verdict == "differs" and stage == Stage.PRIORS and _withholds_prior(output, path):
        return UncheckedValue(dotted(path), _WITHHELD, decisive)
    return replace(finding, decisive=decisive)


@quiet
def recompute(plan: Plan, output: Json, seconds: float | None = None) -> Recomputation:
    """Compares the JSON of `analyze`, with that of `design` under its own key, with the audit's own numbers.

    With `seconds`, that much processor time is the one limit. Without it, only side results have a limit, of work.
    """
    meter = Meter(math.inf if seconds is None else time.process_time() + seconds)
    readers = [GraphReader(Effort(fine, meter)) for fine in (False, True)]
    checks = _solution_checks(plan, output, readers, SOLVE_WORK if seconds is None else math.inf)
    is_protocol = plan.main.protocol is not None
    again = recomputed_protocol if is_protocol else recomputed_results
    routes = [Route(partial(again, plan, reader, output, checks), reader.effort) for reader in readers]

    values = dict(claimed(output))
    decisive = decisive_in_design(output)
    stages = {path: stage_of(path, decisive, is_protocol) for path in values}
    by_stage = sorted(values, key=lambda path: stages[path])
    # A batch is one step of the progress bar.
    batches = [list(batch) for _, batch in groupby(by_stage, lambda path: (stages[path], path[:3]))]

    findings = {}
    stage = None
    for batch in steps("Recomputing", batches):
        if stages[batch[0]] != stage:
            stage = stages[batch[0]]
            meter.work_left = _work_for(stage, seconds)
        for path in batch:
            findings[path] = _finding(plan, output, path, values[path], routes, stages[path])

    in_order = [findings[path] for path in values]
    return Recomputation(
        recomputed=tuple(finding for finding in in_order if isinstance(finding, RecomputedValue)),
        not_checked=tuple(finding for finding in in_order if isinstance(finding, UncheckedValue)),
        solve=tuple(_coverage(checks)),
    )
