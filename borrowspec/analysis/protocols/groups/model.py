"""One model of groups, before the data and after each set."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

from borrowspec.analysis.diagnostics import diagnose_model, run_checks, sizes
from borrowspec.analysis.diagnostics.data import history_outweighs_data, tail_under_every_component
from borrowspec.analysis.diagnostics.fits import ScenarioFit
from borrowspec.analysis.inputs import model_inputs
from borrowspec.analysis.priors import prior_results
from borrowspec.analysis.protocols.common import Asked, gathered, overall
from borrowspec.analysis.protocols.groups.borrowing import with_borrowing
from borrowspec.analysis.protocols.groups.group import group_result
from borrowspec.analysis.protocols.groups.shared import shared_priors, shared_results, warn_of_boundary
from borrowspec.analysis.sensitivity import tipping
from borrowspec.analysis.summaries import median_and_interval
from borrowspec.inference.comparator import GROUPS_ALONE, NO_BORROWING
from borrowspec.inference.densities.density import Density
from borrowspec.inference.looks import look_of
from borrowspec.inference.protocols.groups.pooled import pooled_posterior
from borrowspec.inference.protocols.groups.posterior import GroupsPosterior
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Posteriors
from borrowspec.results.borrowing import InfluenceResult
from borrowspec.results.diagnostics import Notes
from borrowspec.results.priors import PriorResult, StudyEstimate
from borrowspec.results.protocols.analysis import ProtocolModel, ProtocolScenario, SharedPriors, SubstudyBeforeData
from borrowspec.results.scenarios import HyperparameterResult, ScenarioResult

_WHY_NO_TIPPING = "the search has no bound on how a group's posterior changes between the values that it tries"


def _whole_result(
    posterior: GroupsPosterior,
    groups: Mapping[str, ScenarioResult],
    shared: Mapping[str, HyperparameterResult],
    of_groups: Mapping[str, Notes],
    of_whole: Notes,
) -> ProtocolScenario:
    success, decision = overall(groups.values())
    return ProtocolScenario(
        groups=groups,
        hyperparameters=shared,
        log_predictive=posterior.log_predictive,
        success=success,
        decision=decision,
        diagnostics=(*gathered({name: notes.items for name, notes in of_groups.items()}), *of_whole.items),
    )


def brief_results(trial: ProtocolTrial) -> dict[str, ProtocolScenario]:
    """Of each scenario, as a sensitivity analysis gives them."""
    results = {}
    for scenario in trial.first.analysis.scenarios:
        posterior, of_whole = trial.groups.posterior_of(scenario), Notes()
        notes = {name: Notes() for name in trial.substudies}
        groups = {
            name: group_result(own, own.analysis.scenarios[scenario], posterior.groups[name], None, notes[name])
            for name, own in trial.substudies.items()
        }
        shared = shared_results(trial.first, posterior, of_whole)
        results[scenario] = _whole_result(posterior, groups, shared, notes, of_whole)
    return results


@dataclass(frozen=True)
class _Fit:
    """The main model or an alternative, after the scenario with this name."""

    trial: ProtocolTrial
    asked: Asked
    scenario: str

    @property
    def posterior(self) -> GroupsPosterior:
        return self.trial.groups.posterior_of(self.scenario)

    def _without(self, name: str) -> Density | None:
        """A group's posterior under the comparator. None if the alternative that is that lacks it."""
        other = self.asked.alternatives.get(NO_BORROWING)
        if other is None:
            return self.posterior.alone(name).density
        if name not in other.substudies or other.first.scale != self.trial.first.scale:
            return None
        return other.groups.posterior_of(self.scenario).groups[name].density

    def _tipping(self, name: str, notes: Notes) -> dict[str, tuple[float, ...] | None]:
        own = self.trial.substudies[name]
        scenario = own.analysis.scenarios[self.scenario]
        points: dict[str, tuple[float, ...] | None] = {}
        for constant, varied in self.asked.varied.items():
            is_own = constant in self.trial.protocol.own_constants[name]
            if self.posterior.hyperparameters:
                points[constant] = tipping(own, scenario, constant, varied, notes, why_not=_WHY_NO_TIPPING)
            else:
                points[constant] = () if is_own else tipping(own, scenario, constant, varied, notes)
        return points

    def _group(
        self, name: str, shared: Mapping[str, HyperparameterResult], notes: Notes
    ) -> tuple[ScenarioResult, StudyEstimate | None]:
        """Its result, and in the main model its estimate under the comparator."""
        own, posterior = self.trial.substudies[name], self.posterior.groups[name]
        scenario, before = own.analysis.scenarios[self.scenario], self.posterior.observed[name].alone
        result = group_result(own, scenario, posterior, before, notes)
        estimate = None
        if self.asked.is_main:
            result = replace(result, is_main=True, tipping=self._tipping(name, notes))
            with notes.optional("borrowing"):
                if without := self._without(name):
                    result = with_borrowing(own, scenario, result, posterior, without, shared, notes)
                    estimate = median_and_interval(without, own.level)
        fit = ScenarioFit(own, scenario, look_of(own, scenario), Posteriors((posterior,), posterior.density), result)
        run_checks((*sizes.CHECKS, tail_under_every_component, history_outweighs_data), fit, notes)
        return result, estimate

    def result(self) -> ProtocolScenario:
        first, posterior, of_whole = self.trial.first, self.posterior, Notes()
        notes = {name: Notes() for name in self.trial.substudies}
        shared = shared_results(first, posterior, of_whole)
        found = {name: self._group(name, shared, notes[name]) for name in notes}
        for symbol in posterior.hyperparameters:
            if (median := shared[symbol.name].median) is not None:
                warn_of_boundary(first, posterior, symbol, median, of_whole)
        pooled = None
        if self.asked.is_main:
            with of_whole.optional("pooled"):
                density = pooled_posterior(list(posterior.observed.values()))
                pooled = median_and_interval(density, first.level) if density else None
        whole = _whole_result(posterior, {name: each[0] for name, each in found.items()}, shared, notes, of_whole)
        return replace(whole, alone={name: each[1] for name, each in found.items() if each[1]}, pooled=pooled)


def model_result(trial: ProtocolTrial, asked: Asked) -> ProtocolModel:
    """Of the main model or of an alternative, before the data and after each set."""
    for scenario in trial.first.analysis.scenarios:
        # A model that is past a limit is refused here, before its prior is summarised at length.
        trial.groups.posterior_of(scenario)
    known: dict[Hashable, tuple[PriorResult | None, Notes]] = {}
    groups, diagnostics = {}, {}
    for name, own in trial.substudies.items():
        key = frozenset((symbol, float(value)) for symbol, value in own.constants.items())
        if key not in known:
            notes = Notes()
            known[key] = prior_results(own, notes)[0], notes
            diagnose_model(own, {}, notes)
        groups[name] = SubstudyBeforeData(prior=known[key][0], inputs=model_inputs(own))
        diagnostics[name] = known[key][1].items
    of_whole = Notes()
    comparator = trial.comparator(asked.alternatives)
    influence = InfluenceResult(comparator=comparator.description if comparator else GROUPS_ALONE, arms={})
    return ProtocolModel(
        prior=SharedPriors(hyperparameters=shared_priors(trial.first, of_whole)),
        groups=groups,
        results={scenario: _Fit(trial, asked, scenario).result() for scenario in trial.first.analysis.scenarios},
        influence=influence if asked.is_main else None,
        diagnostics=(*gathered(diagnostics), *of_whole.items),
    )
