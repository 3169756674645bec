"""The result of `design` for a trial with several arms or with groups."""

from collections.abc import Iterable, Mapping
from functools import partial

from borrowspec.design.boundaries import look_result, look_results
from borrowspec.design.characteristics import each_design, may_borrow, note_design_priors, note_incomplete, request_of
from borrowspec.design.looks import TrialDesign
from borrowspec.design.protocols.designs import groups_alone, joint_design
from borrowspec.design.protocols.points import protocol_points
from borrowspec.design.protocols.priors import prior_result
from borrowspec.design.protocols.repetitions import JointDesign, SimulatedJointDesign
from borrowspec.design.protocols.truths import (
    ProtocolTruths,
    Ranges,
    for_every_substudy,
    protocol_grid,
    protocol_ranges,
    with_own_truths,
)
from borrowspec.design.protocols.worst_case import protocol_worst_case
from borrowspec.design.solving.solutions import solutions
from borrowspec.design.worst_case.findings import worst_case_truths
from borrowspec.inference.comparator import GROUPS_ALONE, NO_BORROWING
from borrowspec.inference.looks import final_look, interim_looks
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.results.design import Solution
from borrowspec.results.diagnostics import Fields, Notes
from borrowspec.results.protocols.design import (
    ProtocolCharacteristics,
    ProtocolComparator,
    ProtocolDesign,
    SubstudyRule,
)
from borrowspec.results.simulated import standard_error_of
from borrowspec.search.hypotheses import unstated_margin
from borrowspec.spec.plan import Plan


def _rule_alone(design: TrialDesign) -> SubstudyRule:
    boundary = design.final.boundary(design.final.look.success) if design.trial.success else None
    return SubstudyRule(boundary=boundary, looks=look_results(design))


def _rule_without_boundaries(trial: Trial) -> SubstudyRule:
    looks = [*interim_looks(trial), final_look(trial)] if trial.analysis.looks else []
    return SubstudyRule(boundary=None, looks=tuple(look_result(trial, look) for look in looks))


def _rules(design: JointDesign, notes: Notes, analysis: Fields) -> dict[str, SubstudyRule]:
    of_kinds = {kind: _rule_alone(kind) for kind in dict.fromkeys(design.alone.values())}
    for kind, rule in of_kinds.items():
        note_incomplete(rule.boundary, kind.trial, analysis["analysis"], analysis["name"], notes)
    return {
        name: of_kinds[design.alone[name]] if name in design.alone else _rule_without_boundaries(substudy)
        for name, substudy in design.trial.substudies.items()
    }


def _ranges(trial: ProtocolTrial, truths: ProtocolTruths) -> Ranges:
    """Without truths, the boundaries are listed around those that are solved for, or else those of the worst case."""
    to_cover = [truths]
    if not len(truths):
        to_cover += [protocol_grid(trial, solve.truth)[1] for solve in request_of(trial.first).solve.values()]
    if not any(map(len, to_cover)):
        first = with_own_truths(trial, next(iter(trial.substudies)))
        to_cover += [for_every_substudy(trial, nulls) for nulls in worst_case_truths(first)]
    return protocol_ranges(to_cover)


def _characteristics(
    trial: ProtocolTrial, main: ProtocolTrial, notes: Notes, analysis: Fields
) -> ProtocolCharacteristics:
    """`analysis` are the fields that name it in a diagnostic."""
    request = request_of(trial.first)
    has_control = trial.protocol.has_control
    named, truths = protocol_grid(trial, request.truth)
    is_alone = analysis["analysis"] == "comparator" and not has_control
    design = (groups_alone if is_alone else joint_design)(trial, _ranges(trial, truths))
    design_for = partial(groups_alone, trial) if is_alone else partial(joint_design, trial, like=design)
    priors = {name: prior_result(trial, prior, design_for) for name, prior in request.priors.items()}
    note_design_priors(priors, notes)
    points = protocol_points(design, named, truths, notes)
    rules = _rules(design, notes, analysis)
    return ProtocolCharacteristics(
        points=points,
        comparisons=rules if has_control else {},
        groups={} if has_control else rules,
        assurance={name: result.assurance for name, result in priors.items()},
        design_priors=priors,
        worst_case=protocol_worst_case(design, main, notes, analysis),
        trials=design.trials if isinstance(design, SimulatedJointDesign) else None,
    )


def _comparator(main: ProtocolTrial, alternatives: Mapping[str, ProtocolTrial]) -> tuple[ProtocolTrial, str] | None:
    """The trial without borrowing, and what that means."""
    if not main.protocol.has_control and NO_BORROWING not in alternatives:
        return main, GROUPS_ALONE
    comparator = main.comparator(alternatives)
    return (comparator.trial, comparator.description) if comparator else None


def _has_simulated(designs: Iterable[ProtocolCharacteristics], solved: Iterable[Solution]) -> bool:
    """Whether any number comes from simulated trials. With looks, that is known only once the paths are counted."""
    for design in designs:
        if design.trials or any(prior.standard_error for prior in design.design_priors.values()):
            return True
        if design.worst_case and standard_error_of(design.worst_case.type_1_error) is not None:
            return True
    return any(solution.standard_error is not None for solution in solved)


def protocol_design(plan: Plan, main: ProtocolTrial, alternatives: Mapping[str, ProtocolTrial]) -> ProtocolDesign:
    """All that the spec's `design` asks for."""
    request = request_of(main.first)
    notes = Notes()
    for substudy in main.substudies.values():
        for fields in unstated_margin(substudy, for_design=True):
            notes.add("null_value_needed", **fields)

    trials = {("main", ""): main} | {("alternative", name): trial for name, trial in alternatives.items()}
    comparator = _comparator(main, alternatives)
    comparator_key = ("alternative", NO_BORROWING) if NO_BORROWING in alternatives else ("comparator", "")
    if comparator:
        trials[comparator_key] = comparator[0]
    elif any(map(may_borrow, main.substudies.values())):
        notes.add("no_comparator", alternative=NO_BORROWING)
    words = comparator[1] if comparator else ""
    results = each_design(trials, lambda trial, fields: _characteristics(trial, main, notes, fields), words, notes)
    solved = solutions(main, notes)
    if request.trials_at and not _has_simulated(results.values(), solved.values()):
        notes.add("trials_unused")
    return ProtocolDesign(
        fingerprint=plan.fingerprint,
        metrics=request.metrics,
        main=results["main", ""],
        solve=solved,
        alternatives={name: results["alternative", name] for name in alternatives},
        comparator=ProtocolComparator(words, results[comparator_key]) if comparator_key in results else None,
        diagnostics=tuple(notes.items),
    )
