"""What `analyze` says of the hyperparameters that groups share."""

from dataclasses import replace

import numpy as np
import sympy as sp

from borrowspec.analysis.diagnostics.data import on_bound, pressed_against_prior
from borrowspec.analysis.hyperpriors import hyperprior
from borrowspec.analysis.nuisance import shared_result
from borrowspec.analysis.summaries import summarise_if_possible
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.protocols.groups.posterior import GroupsPosterior
from borrowspec.inference.trial import Trial
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.priors import NuisancePriorResult
from borrowspec.results.scenarios import HyperparameterResult, ThresholdResult


def shared_priors(trial: Trial, notes: Notes) -> dict[str, NuisancePriorResult]:
    """Of each that has a prior. `trial` is any group's."""
    (arm,) = trial.arms
    results = {}
    for symbol in arm.reduced.hyperpriors:
        if symbol in arm.reduced.used_symbols:
            label = DistributionLabel("prior", "hyperparameter", symbol.name)
            results[symbol.name] = NuisancePriorResult()
            with notes.optional("summary", distribution=label):
                density = hyperprior(arm.prior or _with_any_data(trial), symbol)
                results[symbol.name] = NuisancePriorResult(
                    **vars(summarise_if_possible(density, trial.level, label, notes))
                )
    return results


def _with_any_data(trial: Trial) -> ArmPrior:
    """A prior that depends on the data still has hyperpriors that do not."""
    (arm,) = trial.arms
    reduced = replace(arm.reduced, components=(), cases=())
    return ArmPrior(reduced, arm.constants, 1, arm.evaluator)


def _with_tails_of_prior(
    result: HyperparameterResult, posterior: GroupsPosterior, symbol: sp.Symbol, label: DistributionLabel, notes: Notes
) -> HyperparameterResult:
    """If all the groups can be in components that do not use it, a trace of its prior is left, tails and all."""
    group = next(iter(posterior.observed.values()))
    reduced = group.arm.reduced
    others = [k for k, component in enumerate(reduced.components) if symbol not in reduced.uses(component)]
    if symbol in posterior.estimated or not others or result.mean is None:
        return result
    if any(each.log_weight(others)[0] == -np.inf for each in posterior.groups.values()):
        return result
    mean, variance = hyperprior(group.prior, symbol).moments
    if np.isnan(mean[0]):
        notes.add("no_moment", kind="summary", distribution=label, moments=("mean", "variance"))
        return replace(result, mean=None, variance=None, sd=None)
    if np.isnan(variance[0]):
        notes.add("no_moment", kind="summary", distribution=label, moments=("variance",))
        return replace(result, variance=None, sd=None)
    return result


def shared_results(trial: Trial, posterior: GroupsPosterior, notes: Notes) -> dict[str, HyperparameterResult]:
    """Given all the data. `trial` is any group's."""
    results = {}
    for symbol in posterior.hyperparameters:
        declared = trial.analysis.arms[0].hyperparameters[symbol]
        threshold = None
        if declared.threshold is not None:
            threshold = ThresholdResult(value=trial.value(declared.threshold), conditional=None, joint=None)
        results[symbol.name] = HyperparameterResult(threshold=threshold)
        label = DistributionLabel("posterior", "hyperparameter", symbol.name)
        with notes.optional("summary", distribution=label):
            result = shared_result(trial, declared, posterior.hyperparameter(symbol), notes)
            results[symbol.name] = _with_tails_of_prior(result, posterior, symbol, label, notes)
    return results


def warn_of_boundary(trial: Trial, posterior: GroupsPosterior, symbol: sp.Symbol, median: float, notes: Notes) -> None:
    """Where a hyperparameter's posterior, which has this median, piles up at an end of its prior."""
    code = "hyperparameter_at_boundary"
    with notes.optional("diagnostic", check=code):
        if symbol in posterior.estimated:
            found = on_bound(trial, trial.reduced[0].maximised[symbol], median)
        else:
            prior = hyperprior(next(iter(posterior.observed.values())).prior, symbol)
            found = pressed_against_prior(prior, posterior.hyperparameter(symbol), median)
        for fields in found:
            notes.add(code, arm="", name=symbol.name, **fields)
