"""The results of one model after one set of data."""

import numpy as np
from scipy.special import ndtri

from borrowspec.analysis.arms import arm_result
from borrowspec.analysis.conflict import KnownTails
from borrowspec.analysis.looks import forecast_for, look_reached
from borrowspec.analysis.nuisance import joint_log_predictive, nuisance_posteriors
from borrowspec.analysis.questions import derived_summaries, named_probabilities, ratio_summary
from borrowspec.analysis.summaries import summarise, summary_probabilities
from borrowspec.analysis.verdicts import verdict_on
from borrowspec.inference.densities.density import Density
from borrowspec.inference.looks import look_of
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.groups import CONTROL
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.scenarios import PosteriorSummary, ScenarioResult
from borrowspec.spec.planned_arms import Scenario


def error_estimate(density: Density, level: float) -> float:
    """The largest error of the distribution function, at about its centre and the ends of its interval."""
    z = density.hints.centre[0] + density.hints.width[0] * ndtri(np.sort(summary_probabilities(level)))
    return float(np.max(density.tail(np.zeros(len(z), np.intp), z).error))


def scenario_result(
    trial: Trial,
    scenario: Scenario,
    posteriors: Posteriors,
    notes: Notes,
    full: bool = True,
    known_tails: KnownTails | None = None,
    beside: ScenarioResult | None = None,
) -> ScenarioResult:
    """All that follows from the posteriors alone: no borrowing, warnings or tipping points.

    Without `full`, effective sample sizes and the posterior predictive check are left out too. `known_tails` is read
    and added to. `beside` is the result of another comparison, which has the same control and nuisance parameters.
    """
    density = posteriors.density
    if known_tails is None:
        known_tails = {}
    arms = {}
    for arm, of_arm in zip(trial.arms, posteriors.arms, strict=True):
        name = arm.reduced.arm.name
        if beside and name == CONTROL:
            arms[name] = beside.arms[name]
        else:
            with notes.about(name, among_several=bool(trial.others)):
                arms[name] = arm_result(arm, of_arm, trial.level, notes, full, known_tails)
    if len(arms) == 1:
        posterior = arms[""].posterior
    else:
        summary = summarise(density, trial.level, DistributionLabel("posterior", "contrast"), notes)
        posterior = PosteriorSummary(**vars(summary))
    probabilities = named_probabilities(trial, density)
    derived = derived_summaries(trial, density, "posterior", notes)
    look = look_of(trial, scenario)
    forecast = forecast_for(trial, scenario, look, posteriors.arms, notes)
    has_joint = posteriors.joints and len(arms) > 1
    return ScenarioResult(
        posterior=posterior,
        arms=arms,
        nuisance=beside.nuisance if beside else nuisance_posteriors(trial, posteriors, notes),
        log_predictive=joint_log_predictive(posteriors.arms, posteriors.joints) if has_joint else None,
        probabilities=probabilities,
        derived=derived,
        ratio=ratio_summary(trial, posterior),
        look=look_reached(trial, scenario, look, posteriors.arms, notes),
        stopped=scenario.stopped,
        **vars(verdict_on(scenario, look, density, forecast)),
        predictive_success=forecast,
        error_estimate=error_estimate(density, trial.level),
        diagnostics=tuple(notes.items),
        is_interim=scenario.interim,
        has_forecast=(scenario.interim or look.has_forecast) and not scenario.stopped,
    )
