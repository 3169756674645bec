"""The output of `analyze` and `design` again, in the same shape. A part is computed only when it is asked for."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache, partial

import numpy as np

from borrowspec.audit.direct.design.designs import NO_BORROWING, recomputed_design
from borrowspec.audit.direct.design.interim import predictive_success
from borrowspec.audit.direct.design.solutions import SolutionCheck
from borrowspec.audit.direct.design.tipping import TippingSearch
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.influence import influence
from borrowspec.audit.direct.results.numbers import RecomputedPart, entry_of, relative
from borrowspec.audit.direct.results.priors import priors
from borrowspec.audit.direct.results.scenarios import result_of, results
from borrowspec.audit.direct.results.summaries import mean_of
from borrowspec.audit.direct.results.verdicts import DirectJudge
from borrowspec.graph.without_history import without_history
from borrowspec.spec.plan import Analysis, Plan

_KEPT_TRIALS = 200
_MAP_TABLES = ("probability", "criterion_mean", "success", "decision", "mean")


def _map_cell(trial: DirectTrial, scenario_name: str, constants: Mapping[str, float]) -> RecomputedPart:
    """What the sensitivity map gives for one scenario at one pair of values."""
    varied = trial.with_constants(**constants)
    scenario = varied.analysis.scenarios[scenario_name]
    fits = varied.fits(varied.data(scenario))
    posterior = varied.combined(fits)
    verdict = DirectJudge(varied, lambda: posterior, partial(predictive_success, varied, scenario, fits)).verdict(
        scenario
    )
    first: RecomputedPart = next(iter(verdict["criteria"] + verdict["futility"]), {})
    return verdict | {
        "probability": first.get("probability"),
        "criterion_mean": first.get("mean"),
        "mean": partial(mean_of, posterior),
    }


def _sensitivity_map(plan: Plan, trial: DirectTrial) -> RecomputedPart:
    first, second = plan.sensitivity_map
    rows = [trial.value(value) for value in plan.sensitivity_map[first].values]
    columns = [trial.value(value) for value in plan.sensitivity_map[second].values]

    def tables(scenario: str) -> RecomputedPart:
        found: RecomputedPart = {key: [] for key in _MAP_TABLES}
        for row in rows:
            cells = [cache(partial(_map_cell, trial, scenario, {first: row, second: column})) for column in columns]
            for key, table in found.items():
                table.append([partial(entry_of, cell, key) for cell in cells])
        return found

    return {"values": [rows, columns], "results": {name: tables(name) for name in trial.analysis.scenarios}}


def plain_analysis(analysis: Analysis, arms: Iterable[DirectArm]) -> Analysis | None:
    """That of the automatic comparator, which then keeps only any protective components. None if there is none."""
    plain, replacements = without_history(analysis)
    if replacements:
        return plain if all(replacement.prior for replacement in replacements) else None
    roles_by_arm = [{term.role for term in prior.terms} for arm in arms for prior in (arm, *arm.hazards)]
    return plain if any("protective" in roles and len(roles) > 1 for roles in roles_by_arm) else None


def _comparator(plan: Plan, trial: DirectTrial) -> DirectTrial | None:
    """The alternative without borrowing; or else the automatic comparator."""
    if NO_BORROWING in plan.alternatives:
        return DirectTrial(plan.alternatives[NO_BORROWING], trial.reader)
    plain = plain_analysis(plan.main, trial.arms)
    return DirectTrial(plain, trial.reader, protective=True) if plain else None


def _unless_withheld(comparator: DirectTrial | None, reported: RecomputedPart) -> DirectTrial | None:
    """None where the output says that the comparator has no proper posterior, which no grid here could confirm."""
    codes = ("no_comparator", "no_value_without_borrowing")
    is_withheld = any(note["code"] in codes and "kind" in note["fields"] for note in reported.get("diagnostics", ()))
    return None if is_withheld else comparator


def _alternative(analysis: Analysis, reader: GraphReader) -> RecomputedPart:
    trial = DirectTrial(analysis, reader)
    return priors(trial) | {"results": results(trial)}


def recomputed_results(
    plan: Plan, reader: GraphReader, reported: RecomputedPart, solutions: Mapping[str, SolutionCheck]
) -> RecomputedPart:
    """The whole output on the reader's grid. `reported` says where to look, and `solutions` check each `solve`."""
    trial = DirectTrial(plan.main, reader)
    comparator = _comparator(plan, trial)
    listed = {name: [trial.value(value) for value in varied.values] for name, varied in plan.sensitivity.items()}

    @lru_cache(_KEPT_TRIALS)
    def with_constant(constant: str, value: float) -> DirectTrial:
        return trial.with_constants(**{constant: value})

    def tipping(scenario: str, constant: str) -> RecomputedPart:
        search = TippingSearch(trial, partial(with_constant, constant), constant, scenario, np.array(listed[constant]))
        return search.recomputed(reported["results"][scenario]["tipping"][constant])

    def result(scenario: str) -> RecomputedPart:
        plain = _unless_withheld(comparator, reported["results"][scenario])
        found = result_of(trial, plan.main.scenarios[scenario], True, plain)
        return found | {"tipping": {constant: partial(tipping, scenario, constant) for constant in listed}}

    def at_value(constant: str, value: float) -> RecomputedPart:
        return {"value": relative(value), "results": results(with_constant(constant, value))}

    def sensitivity(constant: str) -> list[Callable[[], RecomputedPart]]:
        return [partial(at_value, constant, value) for value in listed[constant]]

    def design() -> RecomputedPart:
        plain = _unless_withheld(comparator, reported["design"])
        if plain and plain.protective:
            plain.keep_from(trial)
        return recomputed_design(plan, trial, plain, reported["design"], solutions)

    return priors(trial) | {
        "level": trial.level,
        "results": {name: partial(result, name) for name in plan.main.scenarios},
        "alternatives": {name: partial(_alternative, analysis, reader) for name, analysis in plan.alternatives.items()},
        "sensitivity": {constant: sensitivity(constant) for constant in listed},
        "sensitivity_map": partial(_sensitivity_map, plan, trial),
        "influence": lambda: influence(trial, _unless_withheld(comparator, reported), reported["influence"]),
        "design": design,
    }
