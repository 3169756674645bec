"""The output of `design` again, in the same shape. A part is computed only when it is asked for."""

from collections.abc import Mapping
from functools import cache, partial

from borrowspec.audit.direct.design.averages import DirectAverages
from borrowspec.audit.direct.design.boundaries import boundary
from borrowspec.audit.direct.design.characteristics import DirectMetrics
from borrowspec.audit.direct.design.sequences import DirectSequence
from borrowspec.audit.direct.design.simulation.choice import second_simulation
from borrowspec.audit.direct.design.simulation.solutions import SimulatedSolution
from borrowspec.audit.direct.design.solutions import SolutionCheck
from borrowspec.audit.direct.design.truths import truth_grid
from borrowspec.audit.direct.design.worst_case import WorstCaseCheck
from borrowspec.audit.direct.looks.boundaries import analyses_of, final_sizes, resized_analyses
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedPart, entry_of
from borrowspec.spec.plan import Plan

NO_BORROWING = "no_borrowing"


def _characteristics(trial: DirectTrial, main: DirectTrial, reported: RecomputedPart | None) -> RecomputedPart:
    """The design of the `main` model, an alternative or the comparator. `reported` only adds places to look."""
    declared = trial.analysis.design
    assert declared
    reported = reported or {}
    if "trials" in reported or trial.analysis.nuisance:
        return second_simulation(trial).recomputed(reported)
    sequence = DirectSequence(trial)
    metrics = DirectMetrics(sequence)
    truths = truth_grid(trial, declared.truth)
    possible = list(filter(None, map(sequence.truths, truths)))
    under = DirectAverages(sequence).under
    averages = {name: cache(partial(under, prior)) for name, prior in declared.priors.items()}
    found: RecomputedPart = {
        "points": [metrics.point(truth) for truth in truths],
        "boundary": partial(boundary, sequence.final, trial.analysis.success, possible, reported.get("boundary")),
        "assurance": {name: partial(entry_of, average, "assurance") for name, average in averages.items()},
        "design_priors": averages,
    }
    if "worst_case" in reported:
        found["worst_case"] = lambda: WorstCaseCheck(sequence, main, reported["worst_case"]).recomputed()
    if sequence.looks:
        found["looks"] = partial(analyses_of, sequence.looks, possible, reported.get("looks", ()))
        found["resized"] = partial(resized_analyses, sequence.looks, possible, reported.get("resized", ()))
        for point, truth in zip(found["points"], truths, strict=True):
            point["final_sizes"] = partial(final_sizes, sequence, truth, reported.get("resized", ()))
    return found


def recomputed_design(
    plan: Plan,
    trial: DirectTrial,
    comparator: DirectTrial | None,
    reported: RecomputedPart,
    solutions: Mapping[str, SolutionCheck],
) -> RecomputedPart:
    """`trial` is the main model, and `solutions` check each entry of `solve`."""
    alternatives = {}
    for name, analysis in plan.alternatives.items():
        alternative = DirectTrial(analysis, trial.reader)
        alternatives[name] = cache(partial(_characteristics, alternative, trial, reported["alternatives"][name]))
    protective = partial(_characteristics, comparator, trial, reported["comparator"]) if comparator else None
    solved = {name: check.recomputed(trial.effort.fine) for name, check in solutions.items()}
    if plan.main.design and ("trials" in reported or plan.main.nuisance):
        for name, solve in plan.main.design.solve.items():
            solved[name] = SimulatedSolution(trial, solve, reported["solve"][name]).recomputed()
    return _characteristics(trial, trial, reported) | {
        "solve": solved,
        "alternatives": alternatives,
        "comparator": alternatives.get(NO_BORROWING, protective),
    }
