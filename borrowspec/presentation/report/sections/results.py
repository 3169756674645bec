"""The section Worked scenarios; with real data, Results."""

from collections.abc import Iterator
from functools import partial
from math import isclose
from typing import Any

import sympy as sp

from borrowspec.analysis.diagnostics import WARNINGS
from borrowspec.expressions.symbols import SE, N, datum, named
from borrowspec.graph.derivation.forms import K, at_least
from borrowspec.graph.derivation.terms import UPDATED_WEIGHT, components_of
from borrowspec.graph.mixture import COMPONENT_MEAN, PREDICTIVE, WEIGHT
from borrowspec.graph.model import ARM_PARAMETERS
from borrowspec.graph.reduction import ReducedArm
from borrowspec.presentation.numbers import OWN_LEVEL, Numbers
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.figures.updates import hyperparameter_figure, update_figure
from borrowspec.presentation.report.markup import Markup, joined, listing, markup, math
from borrowspec.presentation.report.prose import messages
from borrowspec.presentation.report.sections import summaries
from borrowspec.presentation.report.sections.borrowing import explanation, focus_of
from borrowspec.presentation.report.sections.decisions import judged
from borrowspec.presentation.report.sections.typeset import chance_of, chance_title, criteria_of, typed
from borrowspec.presentation.report.sections.worked import Worked, from_log, predictive_of
from borrowspec.presentation.words import data_words, label
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Scenario

MOST_WORKED = 4
"""Further scenarios are in the overview only."""


def _component_table(worked: Worked) -> Json | None:
    numbers, arm = worked.numbers, worked.arm
    if not arm.groups:
        return None
    rows = [
        [
            markup("{}\u00a0{}", summaries.number_of(arm, name), label(name)),
            worked.weight(part, "prior"),
            predictive_of(part, numbers),
            from_log(part["log_bayes_factor"], numbers),
            summaries.posterior_weight(part, numbers),
            summaries.located(part, "mean", numbers),
            numbers.num(part["sd"]),
        ]
        for name, part in worked.result["components"].items()
    ]
    titles = {"Prior weight": WEIGHT, "Prior predictive": PREDICTIVE, "Bayes factor": None}
    titles |= {"Posterior weight": UPDATED_WEIGHT, "Posterior mean": COMPONENT_MEAN, "Posterior SD": None}
    header = [
        markup("{} {}", title, math(worked.notation.latex(symbol))) if symbol else title
        for title, symbol in titles.items()
    ]
    return {"header": [markup("Component {}", math(worked.notation.latex(K))), *header], "rows": rows}


def _weights(worked: Worked, full: bool) -> Json | None:
    if not worked.is_written_out:
        return None
    focus = worked.arm.groups[focus_of(worked.arm) or ""][0]
    names = list(dict.fromkeys(component.name for component in worked.arm.components))
    name = worked.arm.components[focus].name
    k = list(worked.parts)[names.index(name)]
    return {
        "name": name,
        "weight": worked.posterior_weight(k),
        "odds": worked.odds(k) if full else None,
        "mean": worked.moment("mean"),
        "variance": worked.moment("variance") if full else None,
    }


def _users(arm: ReducedArm, symbol: sp.Symbol) -> list[str]:
    """The components on which a hyperparameter's posterior is conditional: none, if all use it."""
    users = [component.name for component in arm.components if symbol in arm.uses(component)]
    return [] if len(users) == len(arm.components) else list(dict.fromkeys(users))


def _check(result: Json, numbers: Numbers) -> Json | None:
    """The predictive tails under the posterior and the prior, both on the side where the smallest lies."""
    if not (tails := [own for own in (result["posterior_predictive"], result["conflict"]) if own]):
        return None
    side = min(("above", "below"), key=lambda side: round(min(own[side] for own in tails), 8))
    return {
        "side": "high" if side == "above" else "low",
        "tails": {
            name: numbers.prob(own[side], exact=own["below"] == own["above"] == 1)
            for name, own in (("posterior", result["posterior_predictive"]), ("prior", result["conflict"]))
            if own
        },
    }


def _thresholds(worked: Worked) -> Iterator[Json]:
    for name, summary in worked.result["hyperparameters"].items():
        if "threshold" in summary:
            event = at_least(named(name), worked.arm.arm.hyperparameters[named(name)].threshold)
            given = _users(worked.arm, named(name))
            yield {"event": math(worked.notation.latex(event)), "given": given, **summary["threshold"]}


def _implied_size(worked: Worked) -> Markup | None:
    """The n that a prior takes from data that state none. None if the prior uses no n."""
    if not any(N in worked.arm.symbols(component) for component in worked.arm.components):
        return None
    return math(f"{worked.notation.latex(N)} = {worked.figure(N).tex}")


def _arm(worked: Worked, n_is_implied: bool, context: Context, full: bool) -> Json:
    arm, latex = worked.arm, worked.notation.latex
    single, prior = len(arm.components) == 1, summaries.arm_part(context.analysis, arm.arm)["prior"]
    borrows = not (arm.arm.name and single and arm.components[0].role != "historical" and not arm.arm.hyperparameters)
    integrated = [own for own in components_of(arm) if (not own.rule or own.shaping) and own not in worked.conditional]
    counts_only = arm.arm.sampling.key == "logistic"
    data = [datum(field) for field in worked.result["data"] if "." in field or not counts_only]
    data = [symbol for symbol in data if not (symbol == N and n_is_implied)]
    data.sort(
        key=lambda symbol: ("control" in symbol.name, symbol.name.rpartition(".")[2] not in ("events", "estimate"))
    )
    return {
        "name": arm.arm.name,
        "empty": worked.is_empty,
        "data": listing(math(f"{latex(symbol)} = {worked.figure(symbol).tex}") for symbol in data),
        "implied_size": _implied_size(worked) if n_is_implied else None,
        "improper": worked.is_improper,
        "approximation": worked.approximation(),
        "definitions": list(worked.definitions()) if full or arm.depends_on_data else [],
        "closed": [
            {"name": own.component.name, "number": own.label, "lines": list(worked.component(own, full))}
            for own in (worked.closed if full or single else ())
        ],
        "conditional": [
            {
                "name": own.component.name,
                "number": own.label,
                "given": listing(math(latex(symbol)) for symbol in own.shaping),
                "lines": list(worked.averaged(own)),
            }
            for own in (worked.conditional if full or single else ())
        ],
        "integrated": list(dict.fromkeys(own.component.name for own in integrated)),
        "predictive": math(f"{latex(PREDICTIVE, '')} = {predictive_of(worked.result, worked.numbers).tex}"),
        "components": _component_table(worked),
        "weights": _weights(worked, full),
        "thresholds": list(_thresholds(worked)),
        "explanation": list(explanation(worked, prior)) if borrows and not worked.is_improper else [],
        "check": _check(worked.result, worked.numbers),
    }


def _posteriors(result: Json, arms: list[Worked], context: Context) -> Json:
    notation, numbers = context.derivation.notation, context.numbers
    found = list(summaries.quantities(context.plan.main, notation, result["posterior"], result["derived"]))
    for worked in arms:
        if name := worked.arm.arm.name:
            found.append(
                (markup("{}, {}", math(notation.latex(ARM_PARAMETERS[name])), name), worked.result["posterior"])
            )
        for symbol in worked.arm.hyperpriors:
            if summary := worked.result["hyperparameters"].get(symbol.name):
                users = [label(own) for own in _users(worked.arm, symbol)]
                given = "where used" if users[2:] or "" in users else users and markup("given {}", listing(users, "or"))
                found.append((joined(filter(None, (math(notation.latex(symbol)), name, given)), ", "), summary))
    return {
        "header": ["Quantity", *summaries.summary_header(context.trial.level, numbers)],
        "rows": [[name, *summaries.summary_cells(summary, numbers)] for name, summary in found],
    }


def _departures(arms: list[Worked], scenario: Scenario, context: Context) -> Iterator[Markup]:
    for worked, model, stated in zip(arms, context.trial.arms, scenario.stated, strict=True):
        for symbol, planned in model.planned.items():
            if symbol in stated and not isclose(worked.value(symbol), planned, rel_tol=1e-9):
                actual = math(f"{worked.notation.latex(symbol)} = {worked.figure(symbol).tex}")
                where = f" in the {worked.arm.arm.name} arm" if worked.arm.arm.name else ""
                yield markup("{}{} against a planned {}", actual, where, typed(float(planned), context.numbers))


def _scenario(name: str, context: Context, full: bool) -> Json:
    trial, notation, result = context.trial, context.derivation.notation, context.analysis["results"][name]
    scenario, outcome = trial.analysis.scenarios[name], trial.scenario_posteriors[name]
    arms = [
        Worked(
            own.derived,
            summaries.arm_part(result, own.derived.arm),
            {**own.prior.values, **own.data},
            notation,
            context.numbers,
            own.prior.is_improper,
        )
        for own in outcome.arms
    ]
    return {
        "name": name,
        "full": full,
        "words": data_words(scenario, trial),
        "interim": scenario.interim,
        "covariates": list(trial.analysis.arms[0].sampling.covariates),
        "result": result,
        "cautions": messages(result, lambda code: code not in ("no_ess", "improper_prior")),
        "departures": list(_departures(arms, scenario, context)),
        "is_sized": all(
            arm.sampling.planned.keys() - {SE} and not implied
            for arm, implied in zip(trial.analysis.arms, scenario.n_is_implied, strict=False)
        ),
        "arms": [
            _arm(worked, implied, context, full) for worked, implied in zip(arms, scenario.n_is_implied, strict=False)
        ],
        "posteriors": _posteriors(result, arms, context),
        "probabilities": [
            {"name": own, "chance": math(notation.latex(chance_of(event, trial.analysis, notation))), "value": value}
            for (own, event), value in zip(
                trial.analysis.probabilities.items(), result["probabilities"].values(), strict=True
            )
        ],
        "criteria": list(judged(trial.analysis.success, result["criteria"], trial, arms, outcome)),
        "futility": list(judged(trial.analysis.futility, result.get("futility", []), trial, arms, outcome)),
    }


def _comparison(names: list[str], context: Context, alternatives: bool) -> Json:
    """A row for each scenario, or for each scenario under each model."""
    analysis, numbers = context.plan.main, context.numbers
    models = {"main model": context.analysis}
    models |= {f"{label(name)} ": own for name, own in context.analysis["alternatives"].items() if alternatives}
    events = [criterion.event for criterion in analysis.success[:1]] or list(analysis.probabilities.values())[:1]
    threshold = context.trial.success[0].threshold if analysis.success else None

    def cells(result: Json) -> list[str | None]:
        chances = [own["probability"] for own in result["criteria"]] or list(result["probabilities"].values())
        return [
            *(numbers.num(result["posterior"][key]) for key in ("mean", "sd")),
            numbers.interval(result["posterior"]),
            *(numbers.prob(chance, against=threshold) for chance in chances[:1]),
            *[summaries.verdict(result)] * bool(analysis.success),
        ]

    interval = f"{numbers.percent(context.trial.level)} interval"
    if alternatives and any(trial.level != context.trial.level for trial in context.alternatives.values()):
        interval = OWN_LEVEL
    header = ["Scenario", *["Model"] * alternatives, "Mean", "SD", interval]
    header += [chance_title(event, context) for event in events]
    rows = [
        [label(name), *[model.strip()] * alternatives, *cells(output["results"][name])]
        for name in names
        for model, output in models.items()
    ]
    return {"header": [*header, *["Decision"] * bool(analysis.success)], "rows": rows}


def _warnings(output: Json) -> list[Markup]:
    return messages(output, lambda code: code in WARNINGS)


def _raised_by_alternatives(names: list[str], context: Context) -> Iterator[tuple[str, str | None, Markup]]:
    """The warnings that the main model does not raise too, each with its alternative and any scenario."""
    for model, output in context.analysis["alternatives"].items():
        parts = [(name, output["results"][name], context.analysis["results"][name]) for name in names]
        for name, own, main in [(None, output, context.analysis), *parts]:
            codes = WARNINGS - {diagnostic["code"] for diagnostic in main["diagnostics"]}
            yield from ((model, name, message) for message in messages(own, codes.__contains__))


def build(context: Context) -> dict[str, Any] | None:
    scenarios = context.plan.main.scenarios
    names = list(scenarios)
    warnings = _warnings(context.analysis)
    if not names and not warnings:
        return None
    shown = ["observed"] if context.is_results else names[:MOST_WORKED]
    others = [name for name in names if name not in shown]
    return {
        "scenarios": [_scenario(name, context, full=name == shown[0]) for name in shown],
        "others": _comparison(others, context, False) if others else None,
        "other_data": [
            (name, data_words(scenarios[name], context.trial), _warnings(context.analysis["results"][name]))
            for name in others
        ],
        "raised": list(_raised_by_alternatives(shown, context)),
        "alternatives": _comparison(shown, context, True) if context.alternatives and shown else None,
        "improper": any(
            arm.prior.is_improper for name in shown for arm in context.trial.scenario_posteriors[name].arms
        ),
        "data_dependent": any(arm.depends_on_data for arm in context.trial.derived),
        "update_figure": partial(update_figure, context.trial, shown),
        "hyperparameter_figure": partial(hyperparameter_figure, context.trial, shown),
        "conditional": any(_users(arm, symbol) for arm in context.trial.derived for symbol in arm.hyperpriors),
        "symbol": math(context.derivation.notation.latex(context.derivation.notation.parameter)),
        "rule": criteria_of(context.plan.main.success, context),
        "warnings": warnings,
    }
