"""One scenario, worked through."""

from collections.abc import Iterator
from dataclasses import replace
from math import isclose

import sympy as sp

from borrowspec.graph.model import ARM_PARAMETERS
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.presentation import words
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.markup import Markup, joined, listing, markup, math
from borrowspec.presentation.report.prose import messages, typeset
from borrowspec.presentation.report.sections.decisions import judged
from borrowspec.presentation.report.sections.looks import planned_for
from borrowspec.presentation.report.sections.nuisance import nuisance_update
from borrowspec.presentation.report.sections.results.arms import arm_update, stated, users_of
from borrowspec.presentation.report.sections.summaries import SAID_ELSEWHERE, NamedSummary, quantities, quantity_table
from borrowspec.presentation.report.sections.survival import baseline_update
from borrowspec.presentation.report.sections.typeset import chance_of
from borrowspec.presentation.report.sections.worked import Worked
from borrowspec.presentation.tables.looks import amounts_at
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.spec.planned_arms import Scenario

_MOST_USERS_NAMED = 2


def worked_arm(posterior: ArmPosterior, scenario: ScenarioResult, context: Context) -> Worked:
    result = scenario.arms[posterior.reduced.arm.name]
    if context.trial.shares_nuisance and result.components:
        # The components' predictives are of both arms' data, so that is what they add up to.
        result = replace(result, log_predictive=scenario.log_predictive)
    return Worked(
        posterior.reduced,
        result,
        context.results.main.inputs.constants,
        context.derivation.notation,
        context.numbers,
        posterior.prior.is_improper and not posterior.reduced.shared_in_prior,
    )


def _hyperparameter_name(worked: Worked, owner: ReducedArm, symbol: sp.Symbol) -> Markup:
    """Its symbol, then any arm, then any components that its posterior is conditional on."""
    parts: list[str] = [math(worked.notation.latex(symbol))]
    if worked.arm.arm.name:
        parts.append(worked.arm.arm.name)
    users = users_of(owner, symbol)
    if len(users) > _MOST_USERS_NAMED or "" in users:
        parts.append("where used")
    elif users:
        parts.append(markup("given {}", listing(map(words.label, users), "or")))
    return joined(parts, ", ")


def _posteriors(result: ScenarioResult, arms: list[Worked], context: Context) -> Iterator[NamedSummary]:
    notation = context.derivation.notation
    yield from quantities(context.plan.main, notation, result.posterior, result.derived)
    for worked in arms:
        name = worked.arm.arm.name
        arm = result.arms[name]
        if name:
            yield markup("{}, {}", math(notation.latex(ARM_PARAMETERS[name])), name), arm.posterior
        for owner in (worked.arm, *worked.arm.hazards):
            for symbol in owner.hyperpriors:
                if symbol.name in arm.hyperparameters:
                    yield _hyperparameter_name(worked, owner, symbol), arm.hyperparameters[symbol.name]
    for symbol in context.plan.main.nuisance:
        yield math(notation.latex(symbol)), result.nuisance[symbol.name]


def _departures(arms: list[Worked], scenario: Scenario, context: Context) -> Iterator[Markup]:
    """Each size that the data state, where it is not the one planned for their analysis."""
    trial = context.trial
    for worked, model, data, sizes in zip(arms, trial.arms, scenario.stated, planned_for(scenario, trial), strict=True):
        where = f" in the {worked.arm.arm.name} arm" if worked.arm.arm.name else ""
        for symbol, planned in model.numbers(sizes).items():
            if symbol in data and not isclose(worked.values[symbol], planned):
                expected = context.numbers.typed(float(planned))
                yield markup("{}{} against a planned {}", stated(worked, symbol), where, expected)


def _probabilities(result: ScenarioResult, context: Context) -> Iterator[Variables]:
    analysis = context.plan.main
    notation = context.derivation.notation
    for name, event in analysis.probabilities.items():
        chance = math(notation.latex(chance_of(event, analysis, notation)))
        yield {"name": name, "chance": chance, "value": result.probabilities[name]}


def _final_size(result: ScenarioResult, context: Context) -> Markup | None:
    """Words for the size that `resize` makes of data at the last look. None for other data, or without a size."""
    if result.look is None or result.look.final is None:
        return None
    return typeset(words.trial_size_words(amounts_at(result.look.final), context.trial))


def worked_scenario(name: str, context: Context, full: bool) -> Variables:
    """Without `full`, it is told in brief."""
    trial = context.trial
    scenario = trial.analysis.scenarios[name]
    result = context.results.main.results[name]
    posteriors = trial.scenario_posteriors[name]
    arms = [worked_arm(posterior, result, context) for posterior in posteriors.arms]
    implied = scenario.n_is_implied[: len(arms)]
    # A declared likelihood need not plan a size, and survival data need not state the one that is planned.
    is_planned = all(
        arm.sampling.planned.keys() & data.keys() for arm, data in zip(trial.analysis.arms, scenario.data, strict=True)
    )
    return {
        "name": name,
        "full": full,
        "words": words.data_words(scenario, trial),
        "interim": scenario.interim,
        "covariates": list(trial.analysis.arms[0].sampling.covariates),
        "result": worded_json(result),
        "cautions": messages(result.diagnostics, lambda code: code not in SAID_ELSEWHERE),
        "departures": list(_departures(arms, scenario, context)),
        "is_resized": is_planned and not all(planned_for(scenario, trial)),
        "is_planned": is_planned,
        "final_size": _final_size(result, context),
        "is_sized": all(map(words.has_planned_count, trial.analysis.arms)) and not any(implied),
        "arms": [
            arm_update(worked, n_is_implied, context, full) for worked, n_is_implied in zip(arms, implied, strict=True)
        ],
        "baseline": baseline_update(result, context),
        "nuisance": nuisance_update(result, context),
        "posteriors": quantity_table(_posteriors(result, arms, context), context),
        "probabilities": list(_probabilities(result, context)),
        "criteria": list(judged("success", result, arms, context)),
        "futility": list(judged("futility", result, arms, context)),
    }
