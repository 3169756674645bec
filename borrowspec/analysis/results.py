"""The results of one analysis, as the JSON of `analyze`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import ndtri

from borrowspec.analysis.conflict import tail_probabilities
from borrowspec.analysis.ess import METHODS, effective_sizes
from borrowspec.analysis.history import meta_analysis_result
from borrowspec.analysis.summaries import FIELDS, summarise, summarise_if_possible
from borrowspec.design.interim import predictive_success
from borrowspec.expressions.compiler import evaluate, evaluate_in_logs
from borrowspec.graph import mixture as formulas
from borrowspec.inference.arms import ArmModel, ArmPosterior
from borrowspec.inference.cases import log_shares
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.priors import meta_analyses_of
from borrowspec.inference.trial import Criterion, Posteriors, Trial
from borrowspec.quadrature.transforms import to_working
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.serialise import Json, number
from borrowspec.spec.plan import Scenario


def _of(arm: ArmModel, noun: Any) -> DistributionLabel:
    return DistributionLabel(noun, arm=arm.derived.arm.name)


def _asked(trial: Trial, density: Density, noun: Any, notes: Notes) -> Json:
    """The probabilities and derived quantities that the spec names."""
    return {
        "probabilities": {
            name: number(trial.region(event).probability(density).value)
            for name, event in trial.analysis.probabilities.items()
        },
        "derived": {
            name: summarise(
                density, trial.level, DistributionLabel(noun, "derived", name), notes, trial.quantities[name]
            )
            for name in trial.analysis.derived
        },
    }


def criteria_results(tests: Sequence[Criterion], density: Density) -> list[Json]:
    judged = [test.judged(density) for test in tests]
    return [{"probability": number(probability.value), "met": bool(met[0])} for probability, met in judged]


def decision_of(success: bool | None, futility: list[Json]) -> str | None:
    """Go, stop or consider, from the verdict on success and the criteria of futility. None without a verdict."""
    if success is None:
        return None
    if success:
        return "go"
    return "stop" if all(criterion["met"] for criterion in futility) else "consider"


def _unanswered(trial: Trial) -> Json:
    """What `_asked` and the criteria give where the prior has no probabilities, or they cannot be computed."""
    return {
        "probabilities": dict.fromkeys(trial.analysis.probabilities),
        "derived": {name: dict.fromkeys(FIELDS) for name in trial.analysis.derived},
        "criteria": [{"probability": None, "met": None} for _ in trial.success],
    }


def _note_improper(arm: ArmModel, notes: Notes) -> None:
    notes.add("improper_prior", kind="summary", arm=arm.derived.arm.name)


def _arm_prior(arm: ArmModel, level: float, notes: Notes) -> Json | None:
    if arm.is_improper:
        _note_improper(arm, notes)
        return {**dict.fromkeys(FIELDS), "ess": dict.fromkeys(METHODS), "components": {}}
    if arm.prior is None:
        return None
    prior, subject = arm.prior, _of(arm, "prior")
    result = summarise_if_possible(prior.density, level, subject, notes)
    result["ess"] = effective_sizes(prior.density, arm, subject, notes)
    result["components"] = {
        name: {"weight": number(np.exp(prior.log_weight(components)))}
        | summarise_if_possible(
            prior.component(components), level, DistributionLabel("prior", "component", name, subject.arm), notes
        )
        for name, components in arm.derived.groups.items()
    }
    analyses = [
        meta_analysis_result(component, pooled, prior.values, level, notes)
        for component, pooled in meta_analyses_of(arm.derived.components, prior.values)
    ]
    if analyses:
        result |= {"heterogeneity": analyses[0]["heterogeneity"], "meta_analyses": analyses}
    return result


def prior_results(trial: Trial, notes: Notes) -> Json:
    """`prior`, and with two arms `arms`."""
    arms = {arm.derived.arm.name: _arm_prior(arm, trial.level, notes) for arm in trial.arms}
    prior = arms.get("")
    if trial.prior is not None:
        prior = prior or summarise_if_possible(trial.prior, trial.level, DistributionLabel("prior", "contrast"), notes)
        prior |= _unanswered(trial)
        with notes.optional("prior_probabilities"):
            prior |= _asked(trial, trial.prior, "prior", notes) | {
                "criteria": criteria_results(trial.success, trial.prior)
            }
    elif not any(arm.derived.depends_on_data for arm in trial.arms):
        prior = (prior or dict.fromkeys(FIELDS)) | _unanswered(trial)
    return {"prior": prior} | ({} if "" in arms else {"arms": {name: {"prior": own} for name, own in arms.items()}})


def _conflict(posterior: ArmPosterior, notes: Notes) -> dict[int, dict[str, float]]:
    """Each leaf's prior predictive tails."""
    has_predictive = not (posterior.derived.depends_on_data or posterior.prior.is_improper)
    if isinstance(posterior.log_likelihood, Sample) and has_predictive:
        with notes.optional("conflict"):
            return {
                i: tail_probabilities(posterior.prior.component([i]), posterior.log_likelihood)
                for i in posterior.everything
            }
    return {}


def _mixed_conflict(
    posterior: ArmPosterior, tails: dict[int, dict[str, float]], components: Sequence[int]
) -> Json | None:
    if not tails:
        return None
    shares = np.exp(log_shares(posterior.prior.cases(components), 1)[0])
    shares = np.bincount(np.repeat(range(len(components)), [len(posterior.components[i]) for i in components]), shares)
    values = {
        side: {formulas.WEIGHT: shares, formulas.TAIL: np.array([tails[i][side] for i in components])}
        for side in tails[0]
    }
    return {side: number(np.minimum(evaluate(formulas.MIXTURE_TAIL, own), 1)) for side, own in values.items()}


def _component(posterior: ArmPosterior, name: str, level: float, notes: Notes) -> Json:
    components = posterior.derived.groups[name]
    logs = {
        formulas.WEIGHT: posterior.prior.log_weight(components),
        formulas.PREDICTIVE: posterior.log_predictive(components),
    }
    rest = [i for i in posterior.everything if i not in components]
    odds: Json = {"bayes_factor": None, "log_bayes_factor": None, "posterior_odds": None}
    if rest:
        logs |= {
            formulas.REST_WEIGHT: posterior.prior.log_weight(rest),
            formulas.REST_PREDICTIVE: posterior.log_predictive(rest),
        }
        factor, ratio = (
            evaluate_in_logs(formula, logs) for formula in (formulas.BAYES_FACTOR, formulas.POSTERIOR_ODDS)
        )
        odds = dict(zip(odds, map(number, (np.exp(factor), factor, np.exp(ratio))), strict=True))
    if None in odds.values():
        notes.add("beyond_float", kind="odds", component=name)
    return {
        "prior_weight": number(np.exp(logs[formulas.WEIGHT])),
        "posterior_weight": number(np.exp(posterior.log_weight(components))),
        "predictive": number(np.exp(logs[formulas.PREDICTIVE])),
        "log_predictive": number(logs[formulas.PREDICTIVE]),
        **odds,
        **summarise(posterior.component(components), level, DistributionLabel("posterior", "component", name), notes),
    }


def _hyperparameter(posterior: ArmPosterior, symbol: sp.Symbol, level: float, notes: Notes) -> Json:
    density = posterior.hyperparameter(symbol)
    result = summarise(density, level, DistributionLabel("posterior", "hyperparameter", symbol.name), notes)
    if (threshold := posterior.derived.arm.hyperparameters[symbol].threshold) is not None:
        value = evaluate(threshold, posterior.prior.values)
        z = np.atleast_1d(to_working(density.scale, value))
        conditional = np.minimum(density.tail(density.rows, z, upper=True).value + density.mass_at(density.rows, z), 1)
        joint = conditional * np.exp(posterior.log_weight(posterior.users(symbol)))
        result["threshold"] = {"value": number(value), "conditional": number(conditional), "joint": number(joint)}
    return result


def _arm_result(arm: ArmModel, posterior: ArmPosterior, level: float, notes: Notes, full: bool) -> Json:
    subject, tails = _of(arm, "posterior"), _conflict(posterior, notes)
    if posterior.prior.is_improper:
        _note_improper(arm, notes)
    result: Json = {
        "data": {symbol.name.removeprefix("data."): number(value) for symbol, value in posterior.data.items()},
        "posterior": summarise(posterior.density, level, subject, notes),
        "log_predictive": number(posterior.log_predictive()),
        "conflict": _mixed_conflict(posterior, tails, posterior.everything),
        "components": {
            name: _component(posterior, name, level, notes)
            | {"conflict": _mixed_conflict(posterior, tails, components)}
            for name, components in arm.derived.groups.items()
        },
        "hyperparameters": {
            symbol.name: _hyperparameter(posterior, symbol, level, notes)
            for symbol in arm.derived.arm.hyperparameters
            if posterior.users(symbol)
        },
    }
    if full:
        known = arm.sampling.key in ("binomial", "poisson") or arm.sampling.sd is not None
        is_two_sided = isinstance(posterior.log_likelihood, Sample) and posterior.log_likelihood.is_two_sided
        # After one event, an improper prior leaves a density that does not vanish at the end of the range.
        light = is_two_sided and not posterior.prior.is_improper
        sizes = effective_sizes(posterior.density, arm, subject, notes if known else Notes(), light)
        result["posterior"]["ess"], result["posterior_predictive"] = sizes, None
        if isinstance(posterior.log_likelihood, Sample):
            with notes.optional("posterior_predictive"):
                result["posterior_predictive"] = tail_probabilities(posterior.density, posterior.log_likelihood)
    return result


def error_estimate(density: Density, level: float) -> float:
    """The largest error of its distribution function, at about its centre and the ends of its interval."""
    z = density.hints.centre[0] + density.hints.width[0] * ndtri([(1 - level) / 2, 0.5, (1 + level) / 2])
    return float(np.max(density.tail(np.zeros(len(z), np.intp), z).error))


def scenario_result(trial: Trial, scenario: Scenario, outcome: Posteriors, notes: Notes, full: bool = True) -> Json:
    """Without `full`, effective sample sizes and the posterior predictive check are left out."""
    arms = {
        arm.derived.arm.name: _arm_result(arm, posterior, trial.level, notes, full)
        for arm, posterior in zip(trial.arms, outcome.arms, strict=True)
    }
    result = arms.get("") or {
        "posterior": summarise(outcome.density, trial.level, DistributionLabel("posterior", "contrast"), notes),
        "arms": arms,
    }
    result |= _asked(trial, outcome.density, "posterior", notes)
    criteria, futility = (
        criteria_results(trial.success, outcome.density),
        criteria_results(trial.futility, outcome.density),
    )
    decided = bool(criteria) and not scenario.interim
    result |= {"criteria": criteria, "success": all(criterion["met"] for criterion in criteria) if decided else None}
    if scenario.interim:
        result["predictive_success"] = predictive_success(trial, scenario, outcome, notes)
    if futility:
        result |= {"futility": futility, "decision": decision_of(result["success"], futility)}
    return result | {"error_estimate": error_estimate(outcome.density, trial.level)}
