"""The nuisance parameters in the report: their priors in the section Model, and their update in a scenario."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.derivation.forms import at_least
from borrowspec.graph.nodes import Mixture
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.markup import markup, math
from borrowspec.presentation.report.sections.origins import origins_among
from borrowspec.presentation.report.sections.studies import findings
from borrowspec.presentation.report.sections.summaries import lacks_moments, quantity_table
from borrowspec.presentation.report.sections.typeset import step_of
from borrowspec.results.priors import NuisancePriorResult
from borrowspec.results.scenarios import ScenarioResult


def _studies(symbol: sp.Symbol, result: NuisancePriorResult, context: Context) -> Iterator[Variables]:
    """One entry for each meta-analysis of earlier sds in a parameter's prior."""
    arm = next(arm for arm in context.trial.arms if symbol in arm.reduced.shared)
    nodes = (node for node in Mixture(arm.reduced.shared_priors[symbol]).walk() if isinstance(node, MetaAnalytic))
    for node, found in zip(dict.fromkeys(nodes), result.meta_analyses, strict=True):
        yield findings(node, found, arm, "Standard deviation of one observation", context)


def _parameter(symbol: sp.Symbol, result: NuisancePriorResult, context: Context) -> Variables:
    prior = context.plan.main.nuisance[symbol].prior
    assert prior is not None
    name = math(context.derivation.notation.latex(symbol))
    subjects = [(markup("the prior of {}", name), part) for part in prior.walk()]
    return {
        "symbol": name,
        "improper": context.trial.nuisance_priors[symbol] is None,
        "studies": list(_studies(symbol, result, context)),
        **origins_among(subjects, context.trial, context),
    }


def nuisance_priors(context: Context) -> Variables | None:
    """None if the main model has no nuisance parameter."""
    prior = context.results.main.prior
    if prior is None or not prior.hyperparameters:
        return None
    results = {symbol: prior.hyperparameters[symbol.name] for symbol in context.plan.main.nuisance}
    parameters = [_parameter(symbol, result, context) for symbol, result in results.items()]
    proper = [
        (part["symbol"], result)
        for part, result in zip(parameters, results.values(), strict=True)
        if not part["improper"]
    ]
    statement, *of_studies = (step for step in context.derivation.model if step.name.startswith("nuisance"))
    return {
        "statement": step_of(statement),
        "studies_steps": list(map(step_of, of_studies)),
        "parameters": parameters,
        **vars(quantity_table(proper, context)),
        "lacking": lacks_moments(result for _, result in proper),
    }


def nuisance_update(result: ScenarioResult, context: Context) -> Variables | None:
    """What one scenario says of them. None if there are none."""
    latex = context.derivation.notation.latex
    prior = context.results.main.prior
    parameters = []
    for symbol, declared in context.plan.main.nuisance.items():
        assert prior is not None
        posterior = result.nuisance[symbol.name]
        parameters.append(
            {
                "symbol": math(latex(symbol)),
                "prior": worded_json(prior.hyperparameters[symbol.name]),
                "posterior": worded_json(posterior),
                "event": math(latex(at_least(symbol, declared.threshold))) if posterior.threshold else None,
            }
        )
    if not parameters:
        return None
    return {"parameters": parameters, "shared": context.trial.shares_nuisance, "log_predictive": result.log_predictive}
