"""The result of one group, after all the groups' data."""

from dataclasses import replace

from borrowspec.analysis.arms import component_result, data_shown, prior_tails_under
from borrowspec.analysis.conflict import tails_by_counts
from borrowspec.analysis.looks import look_reached
from borrowspec.analysis.questions import derived_summaries, named_probabilities, ratio_summary
from borrowspec.analysis.samples import data_by_name
from borrowspec.analysis.scenarios import error_estimate
from borrowspec.analysis.summaries import summarise
from borrowspec.analysis.verdicts import verdict_on
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.looks import look_of
from borrowspec.inference.trial import Trial
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.scenarios import ArmResult, PosteriorSummary, ScenarioResult
from borrowspec.results.serialise import number
from borrowspec.spec.planned_arms import Scenario


def _own_result(trial: Trial, posterior: ArmPosterior, alone: ArmPosterior | None, notes: Notes) -> ArmResult:
    """The tails under the prior need `alone`, the posterior without the other groups' data."""
    if posterior.prior.is_improper:
        notes.add("improper_prior", kind="summary", arm="")
    tails = prior_tails_under(alone, notes, tails_by_counts(alone)) if alone else lambda _: None
    summary = summarise(posterior.density, trial.level, DistributionLabel("posterior"), notes)
    return ArmResult(
        data=data_by_name(data_shown(trial.arms[0], posterior.data)),
        posterior=PosteriorSummary(**vars(summary)),
        log_predictive=number(posterior.log_predictive()) if posterior.has_predictive else None,
        conflict=tails(posterior.everything),
        components={
            name: component_result(posterior, name, tails, trial.level, notes, is_optional=True)
            for name in posterior.reduced.by_name
        },
        hyperparameters={},
        posterior_predictive=None,
    )


def group_result(
    trial: Trial, scenario: Scenario, posterior: ArmPosterior, alone: ArmPosterior | None, notes: Notes
) -> ScenarioResult:
    """All that follows from its posterior: no borrowing or warnings. `trial` and `scenario` are the group's."""
    density, look = posterior.density, look_of(trial, scenario)
    own = _own_result(trial, posterior, alone, notes)
    result = ScenarioResult(
        posterior=own.posterior,
        arms={"": own},
        nuisance={},
        probabilities=named_probabilities(trial, density),
        derived=derived_summaries(trial, density, "posterior", notes),
        ratio=ratio_summary(trial, own.posterior),
        look=look_reached(trial, scenario, look, [posterior], notes),
        stopped=scenario.stopped,
        **vars(verdict_on(scenario, look, density)),
        predictive_success=None,
        error_estimate=error_estimate(density, trial.level),
        is_interim=scenario.interim,
        has_forecast=False,
    )
    if scenario.interim and not scenario.stopped and look.success:
        notes.add("no_predictive_success", kind="groups")
        return replace(result, has_forecast=True)
    return result
