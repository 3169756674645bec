"""Everything that `analyze` reports: the main model, its alternatives and its sensitivity."""

from collections.abc import Mapping
from dataclasses import replace

from borrowspec.analysis.diagnostics import diagnose_data, diagnose_model
from borrowspec.analysis.diagnostics.fits import ScenarioFit
from borrowspec.analysis.diagnostics.missing_roles import ask_for_roles
from borrowspec.analysis.diagnostics.sparse_cells import with_exact_result
from borrowspec.analysis.influence import Influence
from borrowspec.analysis.priors import prior_results
from borrowspec.analysis.scenarios import scenario_result
from borrowspec.analysis.sensitivity import sensitivity, sensitivity_map, tipping
from borrowspec.inference.comparator import comparator_of
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.results.analysis import AnalysisResult, ModelResult
from borrowspec.results.diagnostics import Notes
from borrowspec.spec.plan import Plan, Varied


def scenario_outcomes(trial: Trial) -> dict[str, Posteriors]:
    return trial.scenario_posteriors


def _diagnosed_scenario(
    trial: Trial, name: str, influence: Influence | None, varied: Mapping[str, Varied]
) -> ScenarioFit:
    """One scenario with all its results: the posterior, any borrowing, the diagnostics and any tipping points."""
    scenario = trial.analysis.scenarios[name]
    posteriors = trial.scenario_posteriors[name]
    notes = Notes()
    result = scenario_result(trial, scenario, posteriors, notes)
    if influence:
        result = influence.with_borrowing(result, posteriors, notes)
    fit = ScenarioFit(trial, scenario, posteriors, result)
    diagnose_data(fit, notes)
    result = with_exact_result(fit, notes)
    points = {constant: tipping(trial, scenario, constant, values, notes) for constant, values in varied.items()}
    return replace(fit, result=replace(result, tipping=points, diagnostics=tuple(notes.items)))


def _model_result(trial: Trial, influence: Influence | None, varied: Mapping[str, Varied]) -> ModelResult:
    """`influence`, and the constants that are `varied` for tipping points, are given for the main model only."""
    notes = Notes()
    prior, arms = prior_results(trial, notes)
    fits = {name: _diagnosed_scenario(trial, name, influence, varied) for name in trial.analysis.scenarios}
    diagnose_model(trial, fits, notes)
    before_data = None
    if influence:
        before_data = influence.before_data(notes)
        ask_for_roles(influence, notes)
    return ModelResult(
        prior=prior,
        arms=arms,
        results={name: fit.result for name, fit in fits.items()},
        influence=before_data,
        diagnostics=tuple(notes.items),
        is_main=influence is not None,
    )


def analyse(plan: Plan, main: Trial, alternatives: Mapping[str, Trial]) -> AnalysisResult:
    """The results of a spec, from the trials of its main model and of its alternatives."""
    influence = Influence(main, comparator_of(main, alternatives))
    return AnalysisResult(
        fingerprint=plan.fingerprint,
        level=main.level,
        main=_model_result(main, influence, plan.sensitivity),
        sensitivity={constant: sensitivity(main, constant, varied) for constant, varied in plan.sensitivity.items()},
        sensitivity_map=sensitivity_map(main, plan.sensitivity_map) if plan.sensitivity_map else None,
        alternatives={name: _model_result(trial, influence=None, varied={}) for name, trial in alternatives.items()},
    )
