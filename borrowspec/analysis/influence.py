"""How much the prior contributes: in each scenario, and across the outcomes that are plausible."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.analysis.hyperpriors import hyperprior
from borrowspec.analysis.link_weights import link_hyperparameters, link_results
from borrowspec.analysis.nuisance import held_comparator
from borrowspec.analysis.outcome_sweep import OutcomeSweep
from borrowspec.analysis.roles import borrows, not_historical, spikes, with_role
from borrowspec.analysis.samples import standard_error, total_amount
from borrowspec.analysis.summaries import summarise_if_possible
from borrowspec.analysis.verdicts import Verdict, verdict_on
from borrowspec.errors import ImpossibleDataError, SpecError
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import datum_name, positive
from borrowspec.graph.nodes import is_normal
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.comparator import Comparator, differing_arms
from borrowspec.inference.criteria import NoMeanError
from borrowspec.inference.densities.density import Density
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.looks import look_of
from borrowspec.inference.nuisance.medians import at_prior_medians
from borrowspec.inference.nuisance.posteriors import MixedArmPosterior, at_medians
from borrowspec.inference.sizes.methods import effective_sizes
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.rows import ROWS
from borrowspec.results.borrowing import (
    ArmBorrowing,
    ArmInfluence,
    BorrowingMeasures,
    Extremes,
    InfluenceResult,
    LinkResult,
    PlausibleBorrowing,
    PlausibleOutcome,
    ScenarioBorrowing,
    WithoutBorrowing,
)
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.scenarios import ArmResult, ScenarioResult
from borrowspec.results.serialise import number
from borrowspec.spec.planned_arms import Scenario

SIZE, WITHOUT, WITH = positive("n"), positive(r"V_{\mathrm{without}}"), positive(r"V_{\mathrm{with}}")
GAIN = WITHOUT / WITH - 1
PATIENTS = SIZE * GAIN
"""From the posterior variances without and with borrowing, as the FDA's 2010 guidance on device trials has it."""

_AFFORDABLE_OUTCOMES = (41, 33, 17, 9)
"""How many outcomes are gone through, by the dimension of the integral behind each."""
_COSTED_COMPONENTS = 50
"""That dimension is judged from the first so many components."""


def _dimension(arm: ReducedArm) -> int:
    """Of the integral behind a posterior.

    Each hyperparameter adds one, as do a parameter without a conjugate rule and an intercept that is not normal.
    """
    deepest = 0
    for component, cases in zip(arm.components[:_COSTED_COMPONENTS], arm.cases, strict=False):
        deepest = max(deepest, *(len(case.reduced[0].variables) for case in cases))
        if arm.route(component) == "integral":
            deepest = max(deepest, 1)
    if any(not is_normal(part.distribution, IDENTITY) for part in arm.intercept):
        deepest += 1
    return deepest + len(arm.maximised)


def _after_same_data(other: ArmModel, posterior: ArmPosterior) -> ArmPosterior:
    """Another model of the same arm, after the data of this posterior."""
    data = posterior.data
    if not other.baseline and not other.planned.keys() <= data.keys():
        data = {**other.planned, **data}
    return other.posterior(data, posterior.size)


def borrowing_measures(posterior: ArmPosterior, without: Density | None) -> list[BorrowingMeasures]:
    """For each set of data in a batch. `without` is the comparator's posterior after the same data, if there is one."""
    arm = posterior.reduced
    historical = with_role(arm, "historical")
    has_contrast = historical and not_historical(arm)
    mean, variance = posterior.density.moments
    plain_mean, plain_variance = (np.nan, np.nan) if without is None else without.moments
    values = {SIZE: np.float64(total_amount(arm.arm.sampling, posterior.data)), WITH: variance, WITHOUT: plain_variance}
    columns = {
        "historical_weight": np.exp(posterior.log_weight(historical)) if has_contrast else np.nan,
        "spike_weight": np.exp(posterior.log_weight(spikes(arm))) if spikes(arm) else np.nan,
        "estimate": mean,
        "estimate_without_borrowing": plain_mean,
        "variance": variance,
        "variance_without_borrowing": plain_variance,
        "gain": evaluate(GAIN, values),
        "patients": evaluate(PATIENTS, values),
    }
    if arm.arm.sampling.group_likelihood.is_survival:
        events = sum(posterior.data[group.outcome] for group in arm.arm.sampling.groups)
        columns["events"] = evaluate(PATIENTS, {**values, SIZE: events})
    table = {name: np.broadcast_to(column, posterior.size) for name, column in columns.items()}
    return [
        BorrowingMeasures(**{name: number(column[i]) for name, column in table.items()}) for i in range(posterior.size)
    ]


def without_borrowing(result: ScenarioResult, density: Density, verdict: Verdict) -> WithoutBorrowing:
    """A result beside the comparator's posterior of the parameter, and the verdict on that."""
    return WithoutBorrowing(
        estimate=result.posterior.mean,
        estimate_without_borrowing=number(density.moments[0]),
        criteria_without_borrowing=verdict.criteria,
        success_without_borrowing=verdict.success,
        futility_without_borrowing=verdict.futility,
        decision_without_borrowing=verdict.decision,
        has_decision=result.has_decision,
    )


def lacks_a_value(verdict: WithoutBorrowing) -> bool:
    """Whether a criterion needs a mean, or a predictive success, that the comparator does not have."""
    return any(result.met is None for result in verdict.criteria_without_borrowing + verdict.futility_without_borrowing)


def _extremes(outcomes: Array, shares: Array, measure: Sequence[float | None]) -> Extremes | None:
    """Of a measure that has one value for each outcome. None if any is missing."""
    if None in measure:
        return None
    column = np.array(measure)

    def first_at(value: float) -> int:
        # Outcomes that tie, as those to either side of history do, must not be told apart by rounding.
        return int(np.argmax(np.isclose(column, value, rtol=1e-9, atol=1e-12)))

    high, low = first_at(column.max()), first_at(column.min())
    return Extremes(
        largest=float(column[high]),
        largest_at=float(outcomes[high]),
        smallest=float(column[low]),
        smallest_at=float(outcomes[low]),
        mean=float(shares @ column),
    )


def _log_chances(sweep: OutcomeSweep, posterior: ArmPosterior) -> Array:
    """The prior predictive of each outcome. That of survival times lacks a factor of their count's, which is put in."""
    likelihood = sweep.likelihood
    factor = likelihood.in_repeat.density / likelihood.density if likelihood.is_survival else sp.S.One
    return np.asarray(posterior.log_predictive() + evaluate(log_of(factor), posterior.data))


def _links_before_data(sweep: OutcomeSweep) -> tuple[LinkResult, ...]:
    """At the hyperparameters' prior medians, and at the outcome that history predicts."""
    arm = sweep.arm
    if arm.prior is None or not any(component.links for component in arm.reduced.components):
        return ()
    medians = {
        symbol: number(Distribution(hyperprior(arm.prior, symbol)).median())
        for symbol in link_hyperparameters(arm.reduced)
    }
    return link_results(arm, arm.prior.values, medians, sweep.standard_error(sweep.agreement))


@dataclass(frozen=True, eq=False)
class Influence:
    """The main model beside the same trial without borrowing, if the spec says what that is."""

    trial: Trial
    comparator: Comparator | None
    differs_elsewhere: bool = False
    """For one of several comparisons: whether the comparator gives a further arm another prior."""

    @property
    def _has_nuisance(self) -> bool:
        """Whether either model has a nuisance parameter, so that one arm's prior may bear on the other's posterior."""
        return bool(self.trial.analysis.nuisance or (self.comparator and self.comparator.trial.analysis.nuisance))

    @cached_property
    def compared(self) -> list[int]:
        """The arms to which the comparator gives another prior, under the same kind of likelihood."""
        return differing_arms(self.trial, self.comparator.trial) if self.comparator else []

    @cached_property
    def borrowers(self) -> list[int]:
        """The arms that are compared, or have a historical component."""
        return [i for i, arm in enumerate(self.trial.reduced) if borrows(arm) or i in self.compared]

    @property
    def has_verdict(self) -> bool:
        """Whether the comparator is applied. Where only a further arm differs, its verdict may well be the same."""
        return bool(self.compared) or self.differs_elsewhere

    @cached_property
    def _keeps_quantities(self) -> bool:
        """Whether each derived quantity is monotone under the comparator too, whose prior may have a wider range."""
        quantities = self.comparator.trial.quantities.values() if self.comparator else ()
        try:
            return all(quantity.increasing is not None for quantity in quantities)
        except SpecError:
            return False

    def _without(self, index: int, posterior: ArmPosterior) -> Density | None:
        """The comparator's posterior in this arm after the same data. None if the arm is not compared."""
        if self.comparator is None or index not in self.compared:
            return None
        other = self.comparator.trial.arms[index]
        is_same_model = (
            other.reduced.arm is posterior.reduced.arm and other.reduced.hazards == posterior.reduced.hazards
        )
        if is_same_model and not other.reduced.maximised:
            # The comparator is the protective components, whose posteriors are already there.
            return posterior.component(with_role(posterior.reduced, "protective"))
        return _after_same_data(other, posterior).density

    def _all_without(self, posteriors: Posteriors) -> tuple[list[Density], Density]:
        """Each arm's posterior without borrowing, and the parameter's, after the data of these posteriors."""
        if self.comparator and self.has_verdict and self._has_nuisance:
            plain = self.comparator.trial.after_same_data(posteriors)
            return [posterior.density for posterior in plain.arms], plain.density
        densities = [self._without(i, posterior) or posterior.density for i, posterior in enumerate(posteriors.arms)]
        return densities, self.trial.combined(densities) if self.compared else posteriors.density

    def posterior_without(self, posteriors: Posteriors) -> Density:
        """The parameter's posterior without borrowing, after the data of these posteriors."""
        return self._all_without(posteriors)[1]

    def _arm_borrowing(
        self, index: int, posterior: ArmPosterior, without: Density | None, result: ArmResult
    ) -> ArmBorrowing:
        arm = self.trial.arms[index]
        (measures,) = borrowing_measures(posterior, without)
        medians = {symbol: result.hyperparameters[symbol.name].median for symbol in link_hyperparameters(arm.reduced)}
        if not any(component.links for component in arm.reduced.components):
            return ArmBorrowing(**vars(measures), links=())
        given = at_medians(posterior)
        error = given.log_likelihood.focus.width[0] if ROWS in given.data else standard_error(arm.sampling, given.data)
        links = link_results(arm, given.prior.values, medians, error)
        if isinstance(posterior, MixedArmPosterior):
            held = {symbol.name: float(median) for symbol, median in posterior.medians.items()}
            links = tuple(replace(link, at={**link.at, **held}, exact=False) for link in links)
        return ArmBorrowing(**vars(measures), links=links)

    def _forecast_without(self, scenario: Scenario, posteriors: Posteriors) -> float | None:
        """The predictive probability of the main model's final success, under the comparator's priors."""
        from borrowspec.design.interim import final_analysis, predictive_success

        assert self.comparator is not None
        if self._has_nuisance:
            return None
        other = self.comparator.trial
        interim = [_after_same_data(arm, posterior) for arm, posterior in zip(other.arms, posteriors.arms, strict=True)]
        try:
            return predictive_success(other, final_analysis(self.trial, scenario), interim, Notes())
        except NoMeanError:
            return None

    def _verdict(
        self, scenario: Scenario, result: ScenarioResult, posteriors: Posteriors, density: Density
    ) -> WithoutBorrowing:
        """`posteriors` are the main model's, and `density` is the parameter's posterior without borrowing."""
        look = look_of(self.trial, scenario)
        forecast = self._forecast_without(scenario, posteriors) if result.has_forecast and look.has_forecast else None
        plain = without_borrowing(result, density, verdict_on(scenario, look, density, forecast))
        if scenario is not self.trial.analysis.scenarios.get("observed"):
            return plain
        summary = summarise_if_possible(density, self.trial.level, DistributionLabel("posterior"), Notes())
        return replace(plain, posterior_without_borrowing=summary)

    def with_borrowing(
        self, scenario: Scenario, result: ScenarioResult, posteriors: Posteriors, notes: Notes
    ) -> ScenarioResult:
        """A copy of a scenario's result, in which it and each of its arms have their `borrowing`."""
        if not self._keeps_quantities:
            notes.add("no_value_without_borrowing", kind="range")
            return Influence(self.trial, None).with_borrowing(scenario, result, posteriors, notes)
        names = list(result.arms)
        measured: dict[str, ArmBorrowing] = {}
        verdict = None
        with notes.optional("borrowing"):
            try:
                densities, density = self._all_without(posteriors)
            except ImpossibleDataError:
                notes.add("no_value_without_borrowing", kind="posterior")
                return Influence(self.trial, None).with_borrowing(scenario, result, posteriors, notes)
            for i in self.borrowers:
                without = densities[i] if i in self.compared else None
                measured[names[i]] = self._arm_borrowing(i, posteriors.arms[i], without, result.arms[names[i]])
            if self.has_verdict:
                verdict = self._verdict(scenario, result, posteriors, density)
        if self.comparator and len(measured) < len(self.borrowers):
            # The comparator missed its accuracy. The measures of the main model alone still stand.
            return Influence(self.trial, None).with_borrowing(scenario, result, posteriors, notes)
        if verdict and not scenario.stopped and lacks_a_value(verdict):
            notes.add("no_value_without_borrowing")
        arms = {
            name: replace(arm, borrowing=measured.get(name), writes_borrowing=result.has_contrast)
            for name, arm in result.arms.items()
        }
        only_arm = measured.get("")
        borrowing = ScenarioBorrowing(only_arm=only_arm, verdict=verdict) if only_arm or verdict else None
        return replace(result, arms=arms, borrowing=borrowing, is_main=True)

    def _affordable_outcomes(self, index: int) -> int:
        dimension = _dimension(self.trial.reduced[index])
        if self.comparator:
            dimension = max(dimension, _dimension(self.comparator.trial.reduced[index]))
        return _AFFORDABLE_OUTCOMES[min(dimension, len(_AFFORDABLE_OUTCOMES) - 1)]

    def _across(self, sweep: OutcomeSweep, notes: Notes) -> PlausibleBorrowing:
        """The measures on a grid of outcomes, and at those that history and the null value predict."""
        arm = sweep.arm
        grid, step = sweep.grid(self._affordable_outcomes(sweep.index))
        outcomes = np.union1d(grid, [mark for mark in (sweep.agreement, sweep.no_effect) if mark is not None])
        posterior = arm.posterior(sweep.data(outcomes), len(outcomes))
        try:
            without = self._without(sweep.index, posterior)
        except ImpossibleDataError:
            without = None
            notes.add("no_value_without_borrowing", kind="outcomes")
        measures = borrowing_measures(posterior, without)
        # Under a regression's approximation, the predictive is that of the estimate and not of the counts.
        has_predictive = arm.prior is not None and not arm.sampling.is_approximate
        logs = np.where(np.isin(outcomes, grid), _log_chances(sweep, posterior) if has_predictive else 0.0, -np.inf)
        shares = np.exp(logs - logs.max())
        shares /= shares.sum()
        return PlausibleBorrowing(
            outcome=datum_name(sweep.likelihood.outcome),
            control_events=sweep.control_outcome,
            exposure=sweep.size if sweep.likelihood.is_survival else None,
            grid={"from": float(grid[0]), "to": float(grid[-1]), "step": step},
            agreement=sweep.agreement,
            no_effect=sweep.no_effect,
            weighting="prior_predictive" if has_predictive else "equal",
            outcomes=tuple(
                PlausibleOutcome(outcome=float(outcome), share=float(share), measures=row)
                for outcome, share, row in zip(outcomes, shares, measures, strict=True)
            ),
            historical_weight=_extremes(outcomes, shares, [row.historical_weight for row in measures]),
            spike_weight=_extremes(outcomes, shares, [row.spike_weight for row in measures]),
            gain=_extremes(outcomes, shares, [row.gain for row in measures]),
            patients=_extremes(outcomes, shares, [row.patients for row in measures]),
        )

    def _arm_influence(self, index: int, notes: Notes) -> ArmInfluence:
        sweep = OutcomeSweep(self.trial, index)
        result = ArmInfluence(plausible=None, links=(), is_compared=index in self.compared)
        if sweep.arm.baseline or sweep.is_empty:
            return result
        if sweep.prior.is_improper:
            notes.add("improper_prior", kind="plausible")
            return result
        with notes.optional("links"):
            result = replace(result, links=_links_before_data(sweep))
        if not sweep.arm.sampling.covariates:
            with notes.optional("plausible"):
                result = replace(result, plausible=self._across(sweep, notes))
        return result

    def _held(self) -> "Influence | None":
        """The same with each nuisance parameter known to be at its prior median. None if one has no median."""
        if not self._has_nuisance:
            return self
        trial = at_prior_medians(self.trial)
        if trial is None:
            return None
        return Influence(trial, held_comparator(self.comparator, self.trial, trial) if self.compared else None)

    def before_data(self, notes: Notes, leaving_out: Collection[str] = ()) -> InfluenceResult | None:
        """How much each arm would borrow at its planned size. None if no arm is known to borrow."""
        every = {i: self.trial.reduced[i].arm.name for i in self.borrowers}
        names = {i: name for i, name in every.items() if name not in leaving_out}
        if not names:
            return None
        held = self._held()
        description = self.comparator.description if self.comparator else None
        if held is None:
            with notes.about(*names.values(), among_several=bool(self.trial.others)):
                notes.add("improper_prior", kind="plausible")
            empty = {
                name: ArmInfluence(plausible=None, links=(), is_compared=i in self.compared)
                for i, name in names.items()
            }
            return InfluenceResult(comparator=description, arms=empty)
        arms = {}
        for i, name in names.items():
            with notes.about(name, among_several=bool(self.trial.others)):
                arms[name] = held._arm_influence(i, notes)
            arm = held.trial.arms[i]
            if self.trial.reduced[i].shared and arms[name].plausible and arm.prior:
                sizes = effective_sizes(arm.prior.density, arm, DistributionLabel("prior", arm=name), Notes())
                arms[name] = replace(arms[name], ess=sizes)
        return InfluenceResult(
            comparator=description,
            held={symbol.name: float(held.trial.constants[symbol]) for symbol in self.trial.analysis.nuisance},
            arms=arms,
        )
