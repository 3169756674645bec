"""The checks that need numbers, made on every substudy of a trial with several arms or with groups."""

from collections.abc import Callable, Hashable
from dataclasses import replace

from borrowspec.errors import Location, Problem
from borrowspec.graph.reduction import ReducedArm, reduce_arm
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.looks import check_growth
from borrowspec.inference.priors import Evaluator
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.loading.checks import (
    collecting,
    design_prior_problems,
    early_problems,
    trial_problems,
    truth_problems,
    with_setting,
)
from borrowspec.loading.rules import outcome_problems, scenario_problems
from borrowspec.spec.plan import Analysis, MasterProtocol
from borrowspec.spec.planned_arms import Arm


def _model_of(analysis: Analysis) -> Hashable:
    """The same for substudies that differ in nothing but their data."""
    sizes = tuple(tuple(of_arm.items()) for look in analysis.looks for of_arm in look.sizes)
    return analysis.arms, frozenset(analysis.constants.items()), sizes


def _data_of(analysis: Analysis) -> Hashable:
    return tuple(
        (scenario.look, scenario.rows and scenario, *(tuple(of_arm.items()) for of_arm in scenario.data))
        for scenario in analysis.scenarios.values()
    )


def _of_each(
    protocol: MasterProtocol, check: Callable[[str], list[Problem]], key: Callable[[Analysis], Hashable]
) -> list[Problem]:
    """The mistakes that `check` finds, given a substudy's name. It is run once for substudies with the same key."""
    known: dict[Hashable, list[Problem]] = {}
    found = {}
    for name, analysis in protocol.substudies.items():
        like = key(analysis)
        if like not in known:
            known[like] = check(name)
        found[name] = known[like]
    return protocol.roster.merged(found)


def early_protocol_problems(protocol: MasterProtocol) -> list[Problem]:
    """What can be found even while the spec has other mistakes."""
    return protocol.roster.merged({name: early_problems(analysis) for name, analysis in protocol.substudies.items()})


def protocol_trial(protocol: MasterProtocol, evaluator: Evaluator, problems: list[Problem]) -> ProtocolTrial | None:
    """The trials of its substudies, unless one cannot be built. An arm that several have is reduced once."""
    reduced: dict[Arm, ReducedArm] = {}
    models: dict[Arm, ArmModel] = {}
    trials = {}
    found: dict[str, list[Problem]] = {}
    for name, analysis in protocol.substudies.items():
        with collecting(found.setdefault(name, [])):
            reduced |= {arm: reduce_arm(arm) for arm in analysis.arms if arm not in reduced}
            originals = [models.get(arm) for arm in analysis.arms]
            trials[name] = Trial(analysis, evaluator, [reduced[arm] for arm in analysis.arms], originals)
            models |= dict(zip(analysis.arms, trials[name].arms, strict=True))
    problems += protocol.roster.merged(found)
    return ProtocolTrial(protocol, evaluator, trials) if len(trials) == len(found) else None


def _model_problems(trial: ProtocolTrial) -> list[Problem]:
    def key(analysis: Analysis) -> Hashable:
        (reduced, *_) = trial.first.reduced
        uses_data = reduced.depends_on_data or reduced.may_be_improper or analysis.nuisance or analysis.has_rows
        return _model_of(analysis), _data_of(analysis) if uses_data else None

    problems = _of_each(trial.protocol, lambda name: trial_problems(trial.substudies[name]), key)
    if not problems and trial.first.analysis.is_group and trial.first.analysis.looks:
        with collecting(problems):
            check_growth(list(trial.substudies.values()))
    return problems


def _scenario_problems(trial: ProtocolTrial) -> list[Problem]:
    def key(analysis: Analysis) -> Hashable:
        return _model_of(analysis), _data_of(analysis)

    return _of_each(trial.protocol, lambda name: scenario_problems(trial.substudies[name]), key)


def _design_problems(trial: ProtocolTrial) -> list[Problem]:
    protocol, design = trial.protocol, trial.first.analysis.design
    if design is None:
        return []
    truths = [design.truth, *(solve.truth for solve in design.solve.values())]
    found = {
        name: truth_problems(substudy, [protocol.truths_of(name, truth) for truth in truths])
        for name, substudy in trial.substudies.items()
    }
    return protocol.roster.merged(found) + design_prior_problems(design, trial.evaluator)


def _sharing_problems(trial: ProtocolTrial) -> list[Problem]:
    """Hyperparameters of groups that are too many to be integrated together."""
    from borrowspec.inference.protocols.groups.structure import best_outer, shared_blocks

    problems: list[Problem] = []
    with collecting(problems):
        shared_blocks(trial.first.reduced[0], best_outer(trial.first.reduced[0]))
    return problems


def protocol_problems(trial: ProtocolTrial) -> list[Problem]:
    """The rest, once there is no other mistake. A check that would fail because of another is passed over."""
    if problems := _model_problems(trial):
        return problems
    if not trial.protocol.has_control and (problems := _sharing_problems(trial)):
        return problems
    outcomes = _of_each(trial.protocol, lambda name: outcome_problems(trial.substudies[name]), _model_of)
    return [*(outcomes or _scenario_problems(trial)), *_design_problems(trial)]


def protocol_variant_problems(
    trial: ProtocolTrial, values: dict[str, float], at: Location, judges_data: bool
) -> list[Problem]:
    """As `variant_problems`, for every substudy."""
    protocol = trial.protocol.with_constants(values)
    substudies = {name: replace(analysis, design=None) for name, analysis in protocol.substudies.items()}
    problems = early_protocol_problems(replace(protocol, substudies=substudies))
    if not problems:
        varied = trial.with_constants(values)
        problems = _model_problems(varied)
        if judges_data and not problems:
            problems = _scenario_problems(varied)
    return with_setting(problems, values, at)
