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
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.scenarios import PosteriorSummary, ScenarioResult
from borrowspec.spec.plan import Scenario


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
) -> ScenarioResult:
    """All that follows from the posteriors alone: no borrowing, warnings or tipping points.

    Without `full`, effective sample sizes and the posterior predictive check are left out too. `known_tails` is read
    and added to.
    """
    density = posteriors.density
    if known_tails is None:
        known_tails = {}
    arms = {
        arm.reduced.arm.name: arm_result(arm, posterior, trial.level, notes, full, known_tails)
        for arm, posterior in zip(trial.arms, posteriors.arms, strict=True)
    }
    if len(arms) == 1:
        posterior = arms[""].posterior
    else:
        summary = summarise(density, trial.level, DistributionLabel("posterior", "contrast"), notes)
        posterior = PosteriorSummary(**vars(summary))
    probabilities = named_probabilities(trial, density)
    derived = derived_summaries(trial, density, "posterior", notes)
    look = look_of(trial, scenario)
    forecast = forecast_for(trial, scenario, look, posteriors.arms, notes)
    return ScenarioResult(
        posterior=posterior,
        arms=arms,
        nuisance=nuisance_posteriors(trial, posteriors, notes),
        log_predictive=joint_log_predictive(posteriors) if posteriors.joints and len(arms) > 1 else None,
        probabilities=probabilities,
        derived=derived,
        ratio=ratio_summary(trial, posterior),
        look=look_reached(trial, scenario, look, posteriors.arms, notes),
        **vars(verdict_on(scenario, look, density, forecast)),
        predictive_success=forecast,
        error_estimate=error_estimate(density, trial.level),
        diagnostics=tuple(notes.items),
        is_interim=scenario.interim,
        has_forecast=scenario.interim or look.has_forecast,
    )
