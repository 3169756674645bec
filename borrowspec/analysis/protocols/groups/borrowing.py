"""How much each group borrows: its posterior beside that of the group alone, or another comparator's."""

from collections.abc import Mapping
from dataclasses import replace

from borrowspec.analysis.influence import borrowing_measures, lacks_a_value, without_borrowing
from borrowspec.analysis.link_weights import link_hyperparameters, link_results
from borrowspec.analysis.samples import standard_error
from borrowspec.analysis.verdicts import verdict_on
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.looks import look_of
from borrowspec.inference.trial import Trial
from borrowspec.results.borrowing import ArmBorrowing, LinkResult, ScenarioBorrowing
from borrowspec.results.diagnostics import Notes
from borrowspec.results.scenarios import HyperparameterResult, ScenarioResult
from borrowspec.spec.planned_arms import Scenario


def with_borrowing(
    trial: Trial,
    scenario: Scenario,
    result: ScenarioResult,
    posterior: ArmPosterior,
    without: Density,
    shared: Mapping[str, HyperparameterResult],
    notes: Notes,
) -> ScenarioResult:
    """A copy of a group's result with its `borrowing`. `without` is the comparator's posterior."""
    (arm,) = trial.arms
    (measures,) = borrowing_measures(posterior, without)
    links: tuple[LinkResult, ...] = ()
    if any(component.links for component in arm.reduced.components) and not posterior.log_likelihood.is_empty:
        medians = {symbol: shared[symbol.name].median for symbol in link_hyperparameters(arm.reduced)}
        links = link_results(arm, posterior.prior.values, medians, standard_error(arm.sampling, posterior.data))
    own = ArmBorrowing(**vars(measures), links=links)
    verdict = without_borrowing(result, without, verdict_on(scenario, look_of(trial, scenario), without))
    if not scenario.stopped and lacks_a_value(verdict):
        notes.add("no_value_without_borrowing")
    arms = {"": replace(result.arms[""], borrowing=own)}
    return replace(result, arms=arms, borrowing=ScenarioBorrowing(only_arm=own, verdict=verdict))
