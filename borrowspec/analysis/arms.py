"""The results of one arm after one set of data: its posterior, its components and its hyperparameters."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np
import sympy as sp

from borrowspec.analysis.conflict import KnownTails, component_tails, mixed_tails, predictive_tails
from borrowspec.analysis.nuisance import chance_of_at_least, posterior_tails, prior_tails
from borrowspec.analysis.samples import data_by_name
from borrowspec.analysis.summaries import summarise
from borrowspec.analysis.survival.baseline import interval_result
from borrowspec.expressions.arrays import Values
from borrowspec.expressions.compiler import evaluate, evaluate_in_logs
from borrowspec.expressions.symbols import is_datum
from borrowspec.graph import mixture as formulas
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.nuisance.posteriors import MixedArmPosterior
from borrowspec.inference.sizes.methods import effective_sizes, has_light_tails, has_unit_of_size
from borrowspec.inference.survival.posteriors import hazard_posterior
from borrowspec.likelihoods.rows import ROWS
from borrowspec.results.baseline import IntervalResult
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.scenarios import (
    ArmResult,
    ComponentResult,
    ComponentWeights,
    HyperparameterResult,
    PosteriorSummary,
    ThresholdResult,
)
from borrowspec.results.serialise import number
from borrowspec.results.summaries import EffectiveSizes, PredictiveTails, Summary

TailsUnder = Callable[[Sequence[int]], PredictiveTails | None]
"""Gives the prior predictive tails of the data under some components together."""


def _weights(posterior: ArmPosterior, members: Sequence[int]) -> ComponentWeights:
    """How the data reweigh these components, taken as one. There are no odds if they are the whole prior."""
    logs = {
        formulas.WEIGHT: posterior.prior.log_weight(members),
        formulas.PREDICTIVE: posterior.log_predictive(members),
    }
    rest = [i for i in posterior.everything if i not in members]
    log_factor = log_odds = np.nan
    if rest:
        logs[formulas.REST_WEIGHT] = posterior.prior.log_weight(rest)
        logs[formulas.REST_PREDICTIVE] = posterior.log_predictive(rest)
        log_factor = evaluate_in_logs(formulas.BAYES_FACTOR, logs)
        log_odds = evaluate_in_logs(formulas.POSTERIOR_ODDS, logs)
    log_predictive = logs[formulas.PREDICTIVE] if posterior.has_predictive else np.nan
    return ComponentWeights(
        prior_weight=number(np.exp(logs[formulas.WEIGHT])),
        posterior_weight=number(np.exp(posterior.log_weight(members))),
        predictive=number(np.exp(log_predictive)),
        log_predictive=number(log_predictive),
        bayes_factor=number(np.exp(log_factor)),
        log_bayes_factor=number(log_factor),
        posterior_odds=number(np.exp(log_odds)),
    )


def component_result(
    posterior: ArmPosterior, name: str, tails: TailsUnder, level: float, notes: Notes, is_optional: bool = False
) -> ComponentResult:
    """Of the component, or the inner mixture, of that name. An optional summary is empty if it cannot be given."""
    members = posterior.reduced.by_name[name]
    weights = _weights(posterior, members)
    if None in (weights.bayes_factor, weights.log_bayes_factor, weights.posterior_odds):
        notes.add("beyond_float", kind="odds", component=name)
    label, summary = DistributionLabel("posterior", "component", name), Summary()
    with notes.optional("summary", distribution=label) if is_optional else nullcontext():
        summary = summarise(posterior.component(members), level, label, notes)
    return ComponentResult(**vars(weights), **vars(summary), conflict=tails(members))


def _threshold(posterior: ArmPosterior, symbol: sp.Symbol) -> ThresholdResult | None:
    """The probability that a hyperparameter is at least its threshold. None if it has none."""
    threshold = posterior.reduced.arm.hyperparameters[symbol].threshold
    if threshold is None:
        return None
    value = evaluate(threshold, posterior.prior.values)
    conditional = chance_of_at_least(posterior.hyperparameter(symbol), value)
    joint = conditional * np.exp(posterior.log_weight(posterior.users(symbol)))
    return ThresholdResult(value=number(value), conditional=number(conditional), joint=number(joint))


def _hyperparameter(posterior: ArmPosterior, symbol: sp.Symbol, level: float, notes: Notes) -> HyperparameterResult:
    label = DistributionLabel("posterior", "hyperparameter", symbol.name)
    summary = summarise(posterior.hyperparameter(symbol), level, label, notes)
    return HyperparameterResult(**vars(summary), threshold=_threshold(posterior, symbol))


def _hyperparameters(posterior: ArmPosterior, level: float, notes: Notes) -> dict[str, HyperparameterResult]:
    used = [symbol for symbol in posterior.reduced.arm.hyperparameters if posterior.users(symbol)]
    return {symbol.name: _hyperparameter(posterior, symbol, level, notes) for symbol in used}


def _baseline(
    arm: ArmModel, posterior: ArmPosterior, level: float, notes: Notes, full: bool
) -> tuple[tuple[IntervalResult, ...], dict[str, HyperparameterResult]]:
    """The intervals of any baseline hazard, which need `full`, and the hyperparameters of their priors."""
    if arm.baseline is None:
        return (), {}
    if arm.baseline.declared.is_partial:
        notes.add("no_predictive", kind="partial")
    elif any(hazard.is_improper for hazard in arm.hazards.values()):
        notes.add("no_predictive", kind="baseline")
    intervals = []
    hyperparameters: dict[str, HyperparameterResult] = {}
    for index in range(len(arm.reduced.hazards)):
        hazard = hazard_posterior(posterior, index)
        if hazard is None:
            notes.add("no_baseline_posterior", kind="covariates" if arm.reduced.covariates else "shared")
        else:
            hyperparameters |= _hyperparameters(hazard, level, notes)
        if full:
            intervals.append(interval_result(arm, index, posterior, hazard, level, notes))
    return tuple(intervals), hyperparameters


def _posterior_sizes(arm: ArmModel, posterior: ArmPosterior, label: DistributionLabel, notes: Notes) -> EffectiveSizes:
    if arm.reduced.shared or not has_unit_of_size(arm.sampling):
        # The prior's diagnostic says so, once for the whole model.
        return EffectiveSizes()
    return effective_sizes(posterior.density, arm, label, notes, has_light_tails(posterior))


def _has_only_rows(posterior: ArmPosterior) -> bool:
    """Whether the data are taken row by row, so that they have no one outcome with predictive tails."""
    return ROWS in posterior.data or posterior.reduced.arm.sampling.needs_rows


def _posterior_predictive(posterior: ArmPosterior, notes: Notes) -> PredictiveTails | None:
    """Where the data would lie in a repeat of the trial. An exact regression has no single outcome to place."""
    if _has_only_rows(posterior):
        return None
    if isinstance(posterior, MixedArmPosterior):
        return posterior_tails(posterior, notes)
    if isinstance(posterior.log_likelihood, Sample):
        with notes.optional("posterior_predictive"):
            return predictive_tails(posterior.density, posterior.log_likelihood)
    return None


def prior_tails_under(posterior: ArmPosterior, notes: Notes, known: KnownTails) -> TailsUnder:
    if _has_only_rows(posterior):
        notes.add("no_conflict", kind="rows")
        return partial(mixed_tails, posterior, [])
    if isinstance(posterior, MixedArmPosterior):
        return partial(prior_tails, posterior, notes=notes)
    return partial(mixed_tails, posterior, component_tails(posterior, notes, known))


def _log_predictive(posterior: ArmPosterior) -> float | None:
    """Of the arm's data alone. There is none if it shares a nuisance parameter with the other arm."""
    is_shared = isinstance(posterior, MixedArmPosterior) and len(posterior.joint.arms) > 1
    return number(posterior.log_predictive()) if posterior.has_predictive and not is_shared else None


def data_shown(arm: ArmModel, data: Values) -> Values:
    """Without the settings that the density of these data does not use."""
    likelihood = arm.sampling.likelihood
    density = likelihood.rows.density if likelihood.rows and ROWS in data else likelihood.density
    unused = {symbol for symbol in arm.settings if not (is_datum(symbol) and density.has(symbol))}
    return {symbol: value for symbol, value in data.items() if symbol not in unused}


def arm_result(
    arm: ArmModel, posterior: ArmPosterior, level: float, notes: Notes, full: bool, known_tails: KnownTails
) -> ArmResult:
    """Without `full`, effective sample sizes and the posterior predictive check are left out."""
    label = DistributionLabel("posterior", arm=arm.reduced.arm.name)
    tails = prior_tails_under(posterior, notes, known_tails)
    if posterior.prior.is_improper:
        notes.add("improper_prior", kind="summary", arm=label.arm)
    summary = summarise(posterior.density, level, label, notes)
    components = {name: component_result(posterior, name, tails, level, notes) for name in arm.reduced.by_name}
    intervals, of_baseline = _baseline(arm, posterior, level, notes, full)
    hyperparameters = _hyperparameters(posterior, level, notes) | of_baseline
    sizes = _posterior_sizes(arm, posterior, label, notes) if full else None
    return ArmResult(
        data=data_by_name(data_shown(arm, posterior.data)),
        posterior=PosteriorSummary(**vars(summary), ess=sizes),
        log_predictive=_log_predictive(posterior),
        conflict=tails(posterior.everything),
        components=components,
        hyperparameters=hyperparameters,
        baseline=intervals,
        posterior_predictive=_posterior_predictive(posterior, notes) if full else None,
    )
