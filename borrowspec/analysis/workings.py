"""The numbers on the way to a posterior, which a report shows where it works through a scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from borrowspec.analysis.hyperpriors import hyperprior, is_top_level
from borrowspec.analysis.verdicts import criteria_results
from borrowspec.expressions.arrays import Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import key_of
from borrowspec.graph import mixture as formulas
from borrowspec.graph.information import data_share
from borrowspec.graph.nodes import Node
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.likelihoods import highest_outcome
from borrowspec.inference.looks import Look
from borrowspec.inference.trial import Posteriors
from borrowspec.likelihoods.conjugate import MEAN, ConjugateRule
from borrowspec.results.diagnostics import Notes
from borrowspec.results.scenarios import (
    ArmResult,
    ArmWorkings,
    ComponentWorkings,
    ConjugateUpdate,
    ScenarioResult,
    VarianceParts,
)
from borrowspec.results.serialise import number

Abbreviations = Mapping[sp.Basic, sp.Symbol]


def _by_name(values: Values) -> dict[str, float | None]:
    return {key_of(symbol): number(value) for symbol, value in values.items()}


def _mean_after(rule: ConjugateRule, values: Values) -> float | None:
    """The posterior mean, from the prior's parameters and the data."""
    updated = [evaluate(formula, values) for formula in rule.posterior]
    return number(evaluate(rule.family.mean, dict(zip(rule.family.parameters, updated, strict=True))))


def _depends_on_outcome(arm: ReducedArm, distribution: Node) -> bool:
    """Whether a component's distribution does, directly or through a definition. Its weight is no matter."""
    used = set(distribution.symbols)
    for symbol, definition in reversed(list(arm.definitions.items())):
        if symbol in used:
            used |= definition.symbols
    return bool(used & {arm.arm.sampling.likelihood.outcome, *arm.maximised})


def _conjugate_update(posterior: ArmPosterior, members: Sequence[int]) -> ConjugateUpdate | None:
    """None unless the members are one component, which has a conjugate rule and no random hyperparameter."""
    arm, index = posterior.reduced, members[0]
    component = arm.components[index]
    rule = None if arm.shared else arm.rule_for(component.distribution)
    if len(members) > 1 or rule is None or not component.distribution.symbols <= posterior.prior.values.keys():
        return None
    # Hyperparameters can only weigh it, so all its cases have the same prior and the same posterior.
    before = posterior.prior.components[index][0].density
    after = posterior.components[index][0].density
    assert isinstance(before, FamilyDensity) and isinstance(after, FamilyDensity)
    likelihood = arm.arm.sampling.likelihood
    values = {**posterior.data, **before.parameters}
    highest = highest_outcome(likelihood, posterior.data)
    lowest_mean = highest_mean = None
    if np.isfinite(highest) and not _depends_on_outcome(arm, component.distribution):
        lowest_mean = _mean_after(rule, {**values, likelihood.outcome: np.float64(0)})
        highest_mean = _mean_after(rule, {**values, likelihood.outcome: np.float64(highest)})
    is_empty = posterior.log_likelihood.is_empty
    return ConjugateUpdate(
        prior=_by_name(before.parameters),
        posterior=_by_name(after.parameters),
        prior_mean=None if posterior.prior.is_improper else number(evaluate(rule.family.mean, values)),
        data_estimate=None if is_empty else number(evaluate(likelihood.estimate, values)),
        data_share=number(evaluate(data_share(likelihood, rule), values)),
        lowest_mean=lowest_mean,
        highest_mean=highest_mean,
    )


def _component_workings(look: Look, posterior: ArmPosterior, members: Sequence[int], notes: Notes) -> ComponentWorkings:
    density = posterior.component(members)
    workings = ComponentWorkings(conjugate=_conjugate_update(posterior, members), error_estimate=density.error)
    # With two arms the criteria are about their contrast, which no one component settles.
    if len(look.sizes) == 1:
        with notes.optional("component_probabilities"):
            criteria = criteria_results(look.success, density)
            return replace(workings, criteria=criteria, futility=criteria_results(look.futility, density))
    return workings


def _variance_parts(posterior: ArmPosterior, result: ArmResult) -> VarianceParts | None:
    """Over the innermost named components. None if there are not several, or if the variance is not given."""
    names = dict.fromkeys(component.name for component in posterior.reduced.components)
    if len(names) < 2 or "" in names or result.posterior.variance is None:
        return None
    # A component without weight is absent, even if it has no moments.
    present = [result.components[name] for name in names if result.components[name].posterior_weight]
    values = {
        formulas.WEIGHT: np.array([component.posterior_weight for component in present], float),
        formulas.COMPONENT_MEAN: np.array([component.mean for component in present], float),
        formulas.COMPONENT_VARIANCE: np.array([component.variance for component in present], float),
        MEAN: np.float64(result.posterior.mean),
    }
    return VarianceParts(
        within=number(evaluate(formulas.WITHIN, values)), between=number(evaluate(formulas.BETWEEN, values))
    )


def _hyperprior_means(posterior: ArmPosterior) -> dict[str, float | None]:
    """Of each hyperparameter that is used, and whose prior has no further hyperparameter in it."""
    return {
        symbol.name: number(hyperprior(posterior.prior, symbol).moments[0])
        for symbol in posterior.reduced.hyperpriors
        if posterior.users(symbol) and is_top_level(posterior.prior, symbol)
    }


def _abbreviation_values(posterior: ArmPosterior, abbreviations: Abbreviations) -> Values:
    """Of those that stand for a part of this arm's prior without a random hyperparameter."""
    values = {**posterior.prior.values, **posterior.data}
    return {
        symbol: evaluate(formula, values)
        for formula, symbol in abbreviations.items()
        if formula.free_symbols <= posterior.reduced.used_symbols & values.keys()
    }


def _reported(posterior: ArmPosterior) -> dict[str, float | None]:
    """Those without a random hyperparameter."""
    values = {**posterior.prior.values, **posterior.data}
    formulas = posterior.reduced.arm.reported.items()
    return {words: number(evaluate(each, values)) for words, each in formulas if each.free_symbols <= values.keys()}


def _arm_workings(
    look: Look, posterior: ArmPosterior, result: ArmResult, abbreviations: Abbreviations, notes: Notes
) -> ArmWorkings:
    arm, known = posterior.reduced, posterior.prior.values
    prior_means = {}
    with notes.optional("hyperprior_means"):
        prior_means = _hyperprior_means(posterior)
    return ArmWorkings(
        conjugate=_conjugate_update(posterior, posterior.everything),
        components={
            name: _component_workings(look, posterior, members, notes) for name, members in arm.by_name.items()
        },
        variance=_variance_parts(posterior, result),
        hyperprior_means=prior_means,
        definitions=_by_name({symbol: known[symbol] for symbol in arm.definitions if symbol in known}),
        abbreviations=_by_name(_abbreviation_values(posterior, abbreviations)),
        reported=_reported(posterior),
        error_estimate=posterior.density.error,
    )


def with_workings(
    look: Look, result: ScenarioResult, posteriors: Posteriors, abbreviations: Abbreviations, notes: Notes
) -> ScenarioResult:
    """A copy of a scenario's result, in which each arm has its `workings`. `look` judges the scenario."""
    arms = {
        name: replace(arm, workings=arm.workings or _arm_workings(look, posterior, arm, abbreviations, notes))
        for (name, arm), posterior in zip(result.arms.items(), posteriors.arms, strict=True)
    }
    return replace(result, arms=arms)
