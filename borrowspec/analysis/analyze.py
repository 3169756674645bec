"""Everything that `analyze` reports: the main model, its alternatives and its sensitivity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from borrowspec.analysis.diagnostics import diagnose_data, diagnose_model
from borrowspec.analysis.diagnostics.fits import ScenarioFit
from borrowspec.analysis.diagnostics.missing_roles import ask_for_roles
from borrowspec.analysis.diagnostics.sparse_cells import with_exact_result
from borrowspec.analysis.influence import Influence
from borrowspec.analysis.inputs import model_inputs
from borrowspec.analysis.priors import prior_results
from borrowspec.analysis.scenarios import scenario_result
from borrowspec.analysis.sensitivity import sensitivity, sensitivity_map, tipping
from borrowspec.analysis.workings import Abbreviations, with_workings
from borrowspec.graph.formulas import expressions_in, is_brief
from borrowspec.inference.comparator import comparator_of
from borrowspec.inference.looks import look_of
from borrowspec.inference.trial import Trial
from borrowspec.results.analysis import AnalysisResult, ModelResult
from borrowspec.results.diagnostics import Notes
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.spec.plan import Plan, Varied


@dataclass(frozen=True)
class AnalysedModel:
    """The main model or an alternative, with what is asked of it. An alternative is only its trial."""

    trial: Trial
    abbreviations: Abbreviations = field(default_factory=dict)
    influence: Influence | None = None
    varied: Mapping[str, Varied] = field(default_factory=dict)
    """The constants whose tipping points are looked for."""


def scenario_fit(model: AnalysedModel, name: str, beside: ScenarioResult | None = None) -> ScenarioFit:
    """One scenario with all its results: the posterior, any borrowing, the diagnostics and any tipping points.

    `beside` is the result of another comparison with the same control.
    """
    trial = model.trial
    scenario = trial.analysis.scenarios[name]
    posteriors = trial.scenario_posteriors[name]
    look = look_of(trial, scenario)
    notes = Notes()
    result = scenario_result(trial, scenario, posteriors, notes, beside=beside)
    result = with_workings(look, result, posteriors, model.abbreviations, notes)
    if model.influence:
        result = model.influence.with_borrowing(scenario, result, posteriors, notes)
    fit = ScenarioFit(trial, scenario, look, posteriors, result)
    diagnose_data(fit, notes)
    result = with_exact_result(fit, notes)
    points = {constant: tipping(trial, scenario, constant, varied, notes) for constant, varied in model.varied.items()}
    return replace(fit, result=replace(result, tipping=points, diagnostics=tuple(notes.items)))


def _model_result(model: AnalysedModel) -> ModelResult:
    notes = Notes()
    prior, arms = prior_results(model.trial, notes)
    fits = {name: scenario_fit(model, name) for name in model.trial.analysis.scenarios}
    diagnose_model(model.trial, fits, notes)
    influence = None
    if model.influence:
        influence = model.influence.before_data(notes)
        ask_for_roles(model.influence, notes)
    return ModelResult(
        prior=prior,
        arms=arms,
        results={name: fit.result for name, fit in fits.items()},
        influence=influence,
        inputs=model_inputs(model.trial),
        diagnostics=tuple(notes.items),
        is_main=model.influence is not None,
    )


def _abbreviations(trials: Sequence[Trial]) -> Abbreviations:
    """Those of the derivation, for the main model. A prior of brief formulas is spared loading the printer."""
    main = trials[0]
    formulas = chain.from_iterable(map(expressions_in, main.reduced))
    if main.analysis.scenarios and not all(map(is_brief, formulas)):
        from borrowspec.analysis.derivation import notation_of

        return notation_of(trials).abbreviations
    return {}


def analyse(plan: Plan, main: Trial, alternatives: Mapping[str, Trial]) -> AnalysisResult:
    """The results of a spec, from the trials of its main model and of its alternatives."""
    influence = Influence(main, comparator_of(main, alternatives))
    abbreviations = _abbreviations([main, *alternatives.values()])
    return AnalysisResult(
        fingerprint=plan.fingerprint,
        level=main.level,
        main=_model_result(AnalysedModel(main, abbreviations, influence, plan.sensitivity)),
        sensitivity={constant: sensitivity(main, constant, varied) for constant, varied in plan.sensitivity.items()},
        sensitivity_map=sensitivity_map(main, plan.sensitivity_map) if plan.sensitivity_map else None,
        alternatives={name: _model_result(AnalysedModel(trial)) for name, trial in alternatives.items()},
    )
