"""Everything that `analyze` reports: the main model, its alternatives and its sensitivity."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

from borrowspec.analysis.diagnostics import ask_for_roles, diagnose_case, diagnose_model
from borrowspec.analysis.influence import Influence
from borrowspec.analysis.results import prior_results, scenario_result
from borrowspec.analysis.scenario_diagnostics import Case
from borrowspec.analysis.sensitivity import sensitivity, sensitivity_map, tipping
from borrowspec.inference.comparator import comparator_of
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.results.diagnostics import Notes
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Plan

_OUTCOMES: WeakKeyDictionary[Trial, dict[str, Posteriors]] = WeakKeyDictionary()


def scenario_outcomes(trial: Trial) -> dict[str, Posteriors]:
    """Kept, so that a report draws the posteriors that it has already summarised."""
    if trial not in _OUTCOMES:
        _OUTCOMES[trial] = {name: trial.outcome_of(own) for name, own in trial.analysis.scenarios.items()}
    return _OUTCOMES[trial]


def analyse_trial(trial: Trial, influence: Influence | None = None) -> Json:
    """`influence` is given for the main model only."""
    notes, cases = Notes(), {}
    output = prior_results(trial, notes)
    for name, outcome in scenario_outcomes(trial).items():
        own = Notes()
        result = scenario_result(trial, trial.analysis.scenarios[name], outcome, own)
        cases[name] = Case(trial, trial.analysis.scenarios[name], outcome, result)
        if influence:
            influence.add_borrowing(result, outcome, own)
        diagnose_case(cases[name], own)
        result["diagnostics"] = own.items
    output["results"] = {name: case.result for name, case in cases.items()}
    diagnose_model(trial, cases, notes)
    if influence:
        output["influence"] = influence.results(notes)
        ask_for_roles(influence, notes)
    return output | {"diagnostics": notes.items}


def analyse(plan: Plan, main: Trial, alternatives: Mapping[str, Trial]) -> Json:
    influence = Influence(main, comparator_of(main, alternatives))
    output = {"fingerprint": plan.fingerprint, "level": main.level, **analyse_trial(main, influence)}
    for constant, varied in plan.sensitivity.items():
        for name, scenario in main.analysis.scenarios.items():
            result = output["results"][name]
            notes = Notes(result["diagnostics"])
            result.setdefault("tipping", {})[constant] = tipping(main, scenario, constant, varied, notes)
    output["sensitivity"] = {
        constant: sensitivity(main, constant, varied) for constant, varied in plan.sensitivity.items()
    }
    if plan.sensitivity_map:
        output["sensitivity_map"] = sensitivity_map(main, plan.sensitivity_map)
    return output | {"alternatives": {name: analyse_trial(trial) for name, trial in alternatives.items()}}
