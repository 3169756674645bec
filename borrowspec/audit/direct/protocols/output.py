"""The output of `analyze` and `design` for several arms or for groups, again. A part is computed when asked for."""

from collections.abc import Mapping
from functools import lru_cache, partial

import numpy as np

from borrowspec.audit.direct.design.designs import NO_BORROWING
from borrowspec.audit.direct.design.solutions import SolutionCheck
from borrowspec.audit.direct.design.tipping import TippingSearch
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.protocols.design.output import protocol_design
from borrowspec.audit.direct.protocols.results import protocol_priors, protocol_result
from borrowspec.audit.direct.protocols.trials import DirectProtocol
from borrowspec.audit.direct.recomputed_results import plain_analysis
from borrowspec.audit.direct.results.influence import influence
from borrowspec.audit.direct.results.numbers import RecomputedPart, relative
from borrowspec.likelihoods.groups import CONTROL, TREATMENT
from borrowspec.spec.plan import Analysis, Plan

_KEPT_TRIALS = 100


def _comparator(plan: Plan, trial: DirectProtocol) -> DirectProtocol | None:
    """For groups without the alternative, the trial itself: each of its substudies is a group alone."""
    if NO_BORROWING in plan.alternatives:
        return DirectProtocol(plan.alternatives[NO_BORROWING], trial.reader)
    if not trial.has_control:
        return trial
    plain = plain_analysis(plan.main, trial.arms.values())
    return DirectProtocol(plain, trial.reader, True) if plain else None


def _results(trial: DirectProtocol) -> RecomputedPart:
    return {name: partial(protocol_result, trial, name) for name in trial.analysis.scenarios}


def _alternative(analysis: Analysis, reader: GraphReader) -> RecomputedPart:
    trial = DirectProtocol(analysis, reader)
    return protocol_priors(trial) | {"results": _results(trial)}


def _influence(trial: DirectProtocol, comparator: DirectProtocol | None, reported: RecomputedPart | None) -> object:
    """Each arm's part is that of a comparison which has the arm."""
    if not trial.has_control:
        return {} if reported else None
    if reported is None:
        return {} if any(arm.historical for arm in trial.arms.values()) else None

    def of_comparison(name: str, role: str, arm: str) -> RecomputedPart:
        own = reported | {"arms": {role: reported["arms"].get(arm)}}
        found: RecomputedPart = influence(
            trial.substudies[name], comparator.substudies[name] if comparator else None, own
        )
        return found

    def of_arm(arm: str) -> object:
        name, role = (first, CONTROL) if arm == CONTROL else (arm, TREATMENT)
        return of_comparison(name, role, arm).get("arms", {}).get(role, {})

    first = next(iter(trial.substudies))
    return of_comparison(first, CONTROL, CONTROL) | {"arms": {arm: partial(of_arm, arm) for arm in trial.arms}}


def recomputed_protocol(
    plan: Plan, reader: GraphReader, reported: RecomputedPart, solutions: Mapping[str, SolutionCheck]
) -> RecomputedPart:
    """As `recomputed_results`."""
    trial = DirectProtocol(plan.main, reader)
    comparator = _comparator(plan, trial)
    listed = {name: list(map(trial.first.value, varied.values)) for name, varied in plan.sensitivity.items()}
    key = "comparisons" if trial.has_control else "groups"

    @lru_cache(_KEPT_TRIALS)
    def with_constant(constant: str, value: float) -> DirectProtocol:
        return trial.with_constants(**{constant: value})

    def tipping_along(scenario: str, name: str, constant: str) -> RecomputedPart:
        def varied(value: float) -> DirectTrial:
            return with_constant(constant, value).after(scenario).substudy(name)

        search = TippingSearch(trial.substudies[name], varied, constant, scenario, np.array(listed[constant]))
        return search.recomputed(reported["results"][scenario][key][name]["tipping"][constant])

    def tipping(scenario: str, name: str) -> RecomputedPart:
        return {constant: partial(tipping_along, scenario, name, constant) for constant in listed}

    def at_value(constant: str, value: float) -> RecomputedPart:
        return {"value": relative(value), "results": _results(with_constant(constant, value))}

    scenarios = plan.main.scenarios
    return protocol_priors(trial) | {
        "level": trial.first.level,
        "results": {
            name: partial(protocol_result, trial, name, comparator, partial(tipping, name)) for name in scenarios
        },
        "alternatives": {name: partial(_alternative, analysis, reader) for name, analysis in plan.alternatives.items()},
        "sensitivity": {name: [partial(at_value, name, value) for value in values] for name, values in listed.items()},
        "influence": lambda: _influence(trial, comparator, reported.get("influence")),
        "design": lambda: protocol_design(plan, trial, comparator, reported["design"], solutions),
    }
