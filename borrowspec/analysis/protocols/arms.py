"""The results of several arms: each comparison as for two arms, each arm once, and which is best."""

from collections.abc import Mapping
from dataclasses import replace

from borrowspec.analysis.analyze import AnalysedModel, scenario_fit
from borrowspec.analysis.diagnostics import diagnose_model
from borrowspec.analysis.diagnostics.fits import ScenarioFit
from borrowspec.analysis.diagnostics.missing_roles import ask_for_roles
from borrowspec.analysis.influence import Influence
from borrowspec.analysis.inputs import model_inputs
from borrowspec.analysis.nuisance import joint_log_predictive, nuisance_priors
from borrowspec.analysis.priors import arm_prior, contrast_prior
from borrowspec.analysis.protocols.common import Asked, overall
from borrowspec.analysis.protocols.names import of_all_arms
from borrowspec.analysis.scenarios import scenario_result
from borrowspec.analysis.summaries import median_and_interval
from borrowspec.inference.comparator import Comparator
from borrowspec.inference.protocols.best import chances_of_best
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.likelihoods.groups import CONTROL, TREATMENT
from borrowspec.results.borrowing import InfluenceResult
from borrowspec.results.diagnostics import Notes
from borrowspec.results.priors import ArmBeforeData, StudyEstimate
from borrowspec.results.protocols.analysis import (
    ProtocolModel,
    ProtocolScenario,
    RankedArm,
    SharedPriors,
    SubstudyBeforeData,
)
from borrowspec.results.scenarios import ScenarioResult


def _without_borrowing(of_arms: Mapping[str, Influence], scenario: str, notes: Notes) -> dict[str, StudyEstimate]:
    """Each contrast's median and interval under the comparator."""
    estimates = {}
    for name, influence in of_arms.items():
        trial = influence.trial
        if influence.has_verdict:
            with notes.optional("borrowing"):
                density = influence.posterior_without(trial.scenario_posteriors[scenario])
                estimates[name] = median_and_interval(density, trial.level)
    return estimates


def _whole_result(
    trial: ProtocolTrial, scenario: str, results: Mapping[str, ScenarioResult], of_arms: Mapping[str, Influence]
) -> ProtocolScenario:
    """From each comparison's result after the scenario with this name."""
    posterior = trial.arms.posterior_of(scenario)
    notes = Notes()
    best: Mapping[str, float] = {}
    if trial.first.direction:
        with notes.optional("best"):
            best = chances_of_best(posterior, trial.first.direction)
    first = next(iter(results.values()))
    arms = {CONTROL: first.arms[CONTROL]} | {name: result.arms[TREATMENT] for name, result in results.items()}
    success, decision = overall(results.values())
    return ProtocolScenario(
        comparisons={
            name: replace(result, log_predictive=None, diagnostics=(), is_comparison=True)
            for name, result in results.items()
        },
        arms={name: RankedArm(result=result, best=best.get(name)) for name, result in arms.items()},
        alone=_without_borrowing(of_arms, scenario, notes),
        hyperparameters=first.nuisance,
        log_predictive=joint_log_predictive([posterior[name] for name in arms], posterior.joints.values()),
        success=success,
        decision=decision,
        diagnostics=of_all_arms({name: result.diagnostics for name, result in results.items()}, notes),
    )


def brief_results(trial: ProtocolTrial) -> dict[str, ProtocolScenario]:
    """Of each scenario, as a sensitivity analysis gives them."""
    results = {}
    for scenario in trial.first.analysis.scenarios:
        of_comparisons: dict[str, ScenarioResult] = {}
        beside = None
        for name, comparison in trial.substudies.items():
            data = comparison.analysis.scenarios[scenario]
            posteriors = comparison.posteriors_of(data)
            beside = scenario_result(comparison, data, posteriors, Notes(), full=False, beside=beside)
            of_comparisons[name] = beside
        results[scenario] = _whole_result(trial, scenario, of_comparisons, {})
    return results


def influences(trial: ProtocolTrial, alternatives: Mapping[str, ProtocolTrial]) -> dict[str, Influence]:
    """Each comparison beside the same one without borrowing."""
    comparator = trial.comparator(alternatives)
    found = {}
    for name, comparison in trial.substudies.items():
        plain = comparator.trial.substudies.get(name) if comparator else None
        found[name] = Influence(comparison, Comparator(plain, comparator.description) if comparator and plain else None)
    if not any(influence.compared for influence in found.values()):
        return found
    return {name: replace(each, differs_elsewhere=each.comparator is not None) for name, each in found.items()}


def _influence_before_data(of_arms: Mapping[str, Influence], notes: Mapping[str, Notes]) -> InfluenceResult | None:
    """With the arms that borrow under their own names, the control first."""
    whole = None
    for position, (name, influence) in enumerate(of_arms.items()):
        part = influence.before_data(notes[name], leaving_out=[CONTROL] if position else [])
        if part:
            arms = {name if arm == TREATMENT else arm: part.arms[arm] for arm in reversed(list(part.arms))}
            whole = replace(whole, arms={**whole.arms, **arms}) if whole else replace(part, arms=arms)
    return whole


def _fits(trial: ProtocolTrial, asked: Asked, of_arms: Mapping[str, Influence]) -> dict[str, dict[str, ScenarioFit]]:
    """By the arm, and then by the scenario."""
    fits: dict[str, dict[str, ScenarioFit]] = {}
    beside: dict[str, ScenarioResult] = {}
    for name, comparison in trial.substudies.items():
        model = AnalysedModel(comparison, influence=of_arms.get(name), varied=asked.varied)
        fits[name] = {key: scenario_fit(model, key, beside.get(key)) for key in comparison.analysis.scenarios}
        beside = {key: fit.result for key, fit in fits[name].items()}
    return fits


def _arm_priors(trial: ProtocolTrial, notes: Mapping[str, Notes]) -> dict[str, ArmBeforeData]:
    places = {CONTROL: (next(iter(notes)), 1)} | {name: (name, 0) for name in notes}
    priors = {}
    for arm, (name, index) in places.items():
        comparison = trial.substudies[name]
        with notes[name].about(arm, among_several=True):
            summary = arm_prior(comparison.arms[index], comparison.arm_priors[index], comparison.level, notes[name])
        priors[arm] = ArmBeforeData(summary)
    return priors


def model_result(trial: ProtocolTrial, asked: Asked) -> ProtocolModel:
    """Of the main model or of an alternative, before the data and after each set."""
    notes = {name: Notes() for name in trial.substudies}
    of_whole = Notes()
    of_arms = influences(trial, asked.alternatives) if asked.is_main else {}
    arms = _arm_priors(trial, notes)
    fits = _fits(trial, asked, of_arms)
    comparisons = {}
    for name, comparison in trial.substudies.items():
        prior = contrast_prior(comparison, notes[name])
        comparisons[name] = SubstudyBeforeData(prior=prior, inputs=model_inputs(comparison))
        diagnose_model(comparison, fits[name], notes[name])
    influence = _influence_before_data(of_arms, notes)
    for name, of_arm in of_arms.items():
        ask_for_roles(of_arm, notes[name], borrows_elsewhere=influence is not None)
    return ProtocolModel(
        prior=SharedPriors(hyperparameters=nuisance_priors(trial.first, of_whole)),
        comparisons=comparisons,
        arms=arms,
        results={
            key: _whole_result(trial, key, {name: fit[key].result for name, fit in fits.items()}, of_arms)
            for key in trial.first.analysis.scenarios
        },
        influence=influence,
        diagnostics=of_all_arms({name: listed.items for name, listed in notes.items()}, of_whole),
    )
