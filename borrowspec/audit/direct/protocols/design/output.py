"""The output of `design` for several arms or for groups, again. A part is computed only when it is asked for."""

from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np

from borrowspec.audit.direct.design.boundaries import boundary
from borrowspec.audit.direct.design.designs import NO_BORROWING
from borrowspec.audit.direct.design.given import solution_checks
from borrowspec.audit.direct.design.simulation.characteristics import SimulatedCharacteristics
from borrowspec.audit.direct.design.solutions import SolutionCheck
from borrowspec.audit.direct.design.worst_case import NullCurve, WorstCaseCheck
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.looks.boundaries import analyses_of
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.protocols.design.arms import ArmsDesign
from borrowspec.audit.direct.protocols.design.choice import joint_design
from borrowspec.audit.direct.protocols.design.groups import GroupsAlone
from borrowspec.audit.direct.protocols.design.patients import PatientDesign
from borrowspec.audit.direct.protocols.design.repeats import DirectJointDesign
from borrowspec.audit.direct.protocols.design.solutions import NullArms, ProtocolTarget, SampledSolution
from borrowspec.audit.direct.protocols.design.truths import ProtocolTruth, protocol_truths
from borrowspec.audit.direct.protocols.results import substudies_key
from borrowspec.audit.direct.protocols.trials import DirectProtocol
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart
from borrowspec.likelihoods.groups import CONTROL
from borrowspec.metrics import METRICS
from borrowspec.spec.plan import Plan


def _as_typed(truth: Mapping[str, float]) -> RecomputedPart:
    return {key: RecomputedNumber(value, abs(value) + 1e-6) for key, value in truth.items()}


def _point(trial: DirectProtocol, design: Callable[[], DirectJointDesign], truth: ProtocolTruth) -> RecomputedPart:
    """One entry of `points`."""
    repeats = cache(lambda: design().under(truth))
    count = len(trial.substudies)
    everyone = np.ones(count, bool)

    def exactly(successes: int) -> RecomputedNumber:
        return repeats().chance(everyone, range(successes, successes + 1))

    def substudy(name: str) -> RecomputedPart:
        return repeats().substudy(name) | {"truth": _as_typed(truth.own[name])}

    found: RecomputedPart = {
        "success": lambda: repeats().any_of(everyone),
        "all_succeed": partial(exactly, count),
        "familywise_error": lambda: repeats().any_of(truth.nulls),
        "power": lambda: repeats().any_of(~truth.nulls),
        "success_ignoring_futility": lambda: repeats().any_of(everyone, obeys_futility=False),
        "familywise_error_ignoring_futility": lambda: repeats().any_of(truth.nulls, obeys_futility=False),
        "expected_size": lambda: repeats().expected_size(),
        "successes": [partial(exactly, successes) for successes in range(count + 1)],
        substudies_key(trial): {name: partial(substudy, name) for name in trial.substudies},
    }
    typed = _as_typed(next(iter(truth.own.values())) | truth.values)
    if truth.is_possible:
        return found | {"truth": typed}
    nulls = dict.fromkeys([*found, *METRICS, "go", "stop", "consider", "standard_error"])
    looks = [None] * (len(trial.analysis.looks) + 1)
    own = {name: nulls | {"truth": _as_typed(truth.own[name]), "looks": looks} for name in trial.substudies}
    return nulls | {"truth": {}, substudies_key(trial): own}


def _rule(
    design: DirectJointDesign, name: str, truths: list[ProtocolTruth], reported: RecomputedPart
) -> RecomputedPart:
    """A substudy's sizes, thresholds and boundaries."""
    trial = design.trial.substudies[name]
    if not isinstance(design, ArmsDesign | GroupsAlone):
        return {"boundary": None, "looks": SimulatedCharacteristics(trial).analyses}
    sequence = design.sequences[name]
    possible = [sequence.truths(truth.own[name]) or [] for truth in truths if truth.is_possible]
    found = {"boundary": partial(boundary, sequence.final, trial.analysis.success, possible, reported.get("boundary"))}
    if sequence.looks:
        return found | {"looks": partial(analyses_of, sequence.looks, possible, reported.get("looks", ()))}
    return found


def _characteristics(
    trial: DirectProtocol, main: DirectProtocol, reported: RecomputedPart, alone: bool = False
) -> RecomputedPart:
    """Of the `main` model, an alternative or the comparator. With `alone`, no group has another's data."""
    assert trial.analysis.design
    design = cache(lambda: GroupsAlone(trial) if alone else joint_design(trial, reported.get("trials")))
    truths = protocol_truths(trial, trial.analysis.design.truth)
    key = substudies_key(trial)

    def worst_case() -> RecomputedPart:
        nulls = NullArms(design(), reported["worst_case"]["truth"])
        if not isinstance(nulls.design, PatientDesign):
            return WorstCaseCheck(nulls, main.first, reported["worst_case"]).recomputed()
        control = reported["worst_case"]["truth"][CONTROL]
        return {"type_1_error": partial(NullCurve(nulls, [control] * 2).at, control)}

    return {
        "points": [partial(_point, trial, design, truth) for truth in truths],
        key: {name: lambda name=name: _rule(design(), name, truths, reported[key][name]) for name in trial.substudies},
        "worst_case": worst_case,
    }


def protocol_solution_checks(
    coarse: DirectTrial, fine: DirectTrial, reported: RecomputedPart, work: float
) -> dict[str, SolutionCheck]:
    """As `solution_checks`. There are none if the main computation or the audit simulates the design."""
    try:
        if not reported["solve"] or "trials" in reported:
            return {}
        if joint_design(DirectProtocol(coarse.analysis, coarse.reader), None).is_sampled:
            return {}
    except Unchecked:
        return {}
    return solution_checks(coarse, fine, reported["solve"], work, ProtocolTarget)


def protocol_design(
    plan: Plan,
    trial: DirectProtocol,
    comparator: DirectProtocol | None,
    reported: RecomputedPart,
    solutions: Mapping[str, SolutionCheck],
) -> RecomputedPart:
    """`trial` is the main model, and `solutions` check each entry of `solve` unless the design is simulated."""
    assert plan.main.design
    alternatives = {}
    for name, analysis in plan.alternatives.items():
        alternative = DirectProtocol(analysis, trial.reader)
        alternatives[name] = cache(partial(_characteristics, alternative, trial, reported["alternatives"][name]))
    without = comparator and partial(
        _characteristics, comparator, trial, reported["comparator"] or {}, comparator is trial
    )
    solved = {}
    for name, solve in plan.main.design.solve.items():
        if name in solutions:
            solved[name] = solutions[name].recomputed(trial.first.effort.fine)
        else:
            whole = DirectTrial(plan.main, trial.reader)
            solved[name] = SampledSolution(whole, solve, reported["solve"][name], reported.get("trials")).recomputed()
    return _characteristics(trial, trial, reported) | {
        "solve": solved,
        "alternatives": alternatives,
        "comparator": alternatives.get(NO_BORROWING, without),
    }
