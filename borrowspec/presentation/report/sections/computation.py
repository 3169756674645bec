"""The section Computation: how each number was reached, how well, and from what."""

import platform
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy
import scipy
import sympy

from borrowspec.audit.identities import check_identities
from borrowspec.design.simulated.samplers import is_simulated
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.arrangements import Linked, MetaAnalytic
from borrowspec.graph.derivation.terms import has_conjugate_mean, is_discrete
from borrowspec.graph.nodes import Node, Point, Truncated, is_normal, parts_of
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.regression.likelihood import PROMISED
from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import AnyContext, Context, Variables
from borrowspec.presentation.report.markup import Markup, joined, listing, markup
from borrowspec.presentation.report.prose import symbol_of
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.words import label
from borrowspec.presentation.words.readings import reading_words, source_words
from borrowspec.results.analysis import ModelResult

_MOST_NAMED = 4
_CLOSED = "closed form"


@dataclass(frozen=True)
class RouteRow:
    """How the posterior of some part of a model is reached, and its largest estimated error over the scenarios."""

    model: str
    part: str
    words: Markup
    error: float | None


def _meta_analytic_latents(distribution: MetaAnalytic) -> Iterator[str]:
    if not distribution.analysis.likelihood.is_normal:
        yield "each study’s true value"
    has_discrete_mean = distribution.mean_parts and is_discrete(distribution.mean_parts)
    if not (has_conjugate_mean(distribution) or has_discrete_mean):
        yield "the studies’ mean"
    if distribution.coefficients and not has_conjugate_mean(distribution):
        yield "the coefficients of the studies’ covariates"
    if not all(is_discrete(parts_of(prior)) for prior in distribution.stratum_priors.values()):
        yield "each stratum’s between-study sd" if distribution.strata else "the between-study sd"


def _latents(distribution: Node) -> list[str]:
    """The variables inside a distribution that are integrated out numerically."""
    match distribution:
        case Linked():
            return ["the historical effect", *_latents(distribution.historical)]
        case Truncated():
            return _latents(distribution.whole)
        case MetaAnalytic():
            return list(_meta_analytic_latents(distribution))
    return []


def _inner_integrals(arm: ReducedArm, distribution: Node) -> Iterator[str]:
    """What a component with no closed form is integrated over, given its hyperparameters."""
    if not isinstance(distribution, Point):
        yield "the parameter"
    if arm.intercept:
        yield "the intercept"
    if not all(hazard.route(part) == "conjugate" for hazard in arm.hazards for part in hazard.components):
        yield "each baseline hazard"
    if arm.arm.sampling.covariates:
        yield "the coefficients"
    yield from _latents(distribution)


def _route_words(arm: ReducedArm, index: int) -> Markup:
    """What is a closed form for this component, and over what the rest is integrated, summed or maximised."""
    component = arm.components[index]
    continuous: set[sympy.Symbol] = set()
    discrete: set[sympy.Symbol] = set()
    for case in arm.cases[index]:
        discrete.update(symbol for symbol, _ in case.fixed)
        for block in (case.reduced[0], *case.outer):
            continuous.update(block.symbols)

    def named(symbols: set[sympy.Symbol]) -> list[str]:
        return [symbol_of(symbol.name) for symbol in arm.uses(component) if symbol in symbols]

    is_closed = arm.route(component) != "integral"
    inner = [] if is_closed else _inner_integrals(arm, component.distribution)
    operations = {
        "integrated over": list(dict.fromkeys([*inner, *named(continuous)])),
        "summed over": named(discrete),
        "maximised over": named(set(arm.maximised)),
    }
    steps = [markup("{} {}", operation, listing(over)) for operation, over in operations.items() if over]
    if arm.shared:
        steps.append(markup("averaged over {}", listing(symbol_of(symbol.name) for symbol in arm.shared)))
    return joined([_CLOSED, *steps] if is_closed else steps, ", then ")


def _part_name(arm: ReducedArm, components: list[int]) -> str:
    names = list(dict.fromkeys(label(arm.components[index].name) for index in components))
    part = f"{len(names)} components" if len(names) > _MOST_NAMED else ", ".join(names)
    if not arm.arm.name:
        return part or "whole prior"
    return f"{arm.arm.name} arm: {part}" if part else f"{arm.arm.name} arm"


def _errors(arm: ReducedArm, components: list[int], result: ModelResult) -> Iterator[float]:
    """The estimated error of each of these components' posteriors, in each scenario."""
    for scenario in result.results.values():
        workings = scenario.arms[arm.arm.name].workings
        if workings is None:  # a group has none
            yield scenario.error_estimate
            continue
        for index in components:
            name = arm.components[index].name
            # The rule over the coefficients errs in the likelihood, which only the whole posterior accounts for.
            if name and not arm.arm.sampling.covariates:
                yield workings.components[name].error_estimate
            else:
                yield workings.error_estimate


def arm_routes(model: str, arm: ReducedArm, result: ModelResult) -> Iterator[RouteRow]:
    """Components that take the same route share one."""
    by_words: dict[Markup, list[int]] = {}
    for index in range(len(arm.components)):
        by_words.setdefault(_route_words(arm, index), []).append(index)
    for words, components in by_words.items():
        yield RouteRow(model, _part_name(arm, components), words, max(_errors(arm, components, result), default=None))


def _is_mixture_of_normals(arm: ReducedArm) -> bool:
    """Whether its posterior is, with no hyperparameter to average over."""
    return all(
        is_normal(component.distribution, IDENTITY) and arm.route(component) == "conjugate"
        for component in arm.components
    )


def routes_of(model: str, trial: Trial, result: ModelResult) -> Iterator[RouteRow]:
    for arm in trial.reduced:
        yield from arm_routes(model, arm, result)
    if trial.analysis.parameter.contrast:
        error = max((scenario.error_estimate for scenario in result.results.values()), default=None)
        is_closed = all(map(_is_mixture_of_normals, trial.reduced)) and not (error or trial.analysis.nuisance)
        words = _CLOSED if is_closed else "computed numerically from the arms"
        yield RouteRow(model, "contrast of the arms", Markup(words), error)


def _route_table(routes: list[RouteRow], has_alternatives: bool, numbers: Numbers) -> Table:
    table = Table.of(
        [
            ("Model", route.model if has_alternatives else ""),
            ("Component", route.part),
            ("Posterior", route.words),
            ("Error", numbers.num(route.error or None, digits=1)),
        ]
        for route in routes
    )
    return table.without_empty_columns()


def computation_of(context: AnyContext, routes: list[RouteRow], simulates: bool) -> Variables:
    """The template's variables, given the routes of every model and whether any design is simulated."""
    plan = context.plan
    analyses = [plan.main, *plan.alternatives.values()]
    table = _route_table(routes, bool(context.alternatives), context.numbers)
    libraries = {"SymPy": sympy, "NumPy": numpy, "SciPy": scipy}
    versions = [f"{name} {library.__version__}" for name, library in libraries.items()]
    return {
        "header": table.header,
        "routes": table.rows,
        "is_simulated": simulates,
        "closed": all(route.words == _CLOSED for route in routes),
        "adjusted": PROMISED if any(analysis.arms[0].sampling.covariates for analysis in analyses) else None,
        "has_rough_history": any(analysis.has_rough_history for analysis in analyses),
        "estimated": any(route.error for route in routes),
        "identities": check_identities([context.trial, *context.alternatives.values()]),
        "version": version("borrowspec"),
        "versions": [f"Python {platform.python_version()}", *versions],
        "readings": [(source_words(reading), reading_words(reading)) for reading in plan.tables],
        "files": list(dict.fromkeys(Path(file).name for file in plan.files if file not in plan.data_files)),
    }


def build(context: Context) -> Variables:
    routes = list(routes_of("main", context.trial, context.results.main))
    for name, trial in context.alternatives.items():
        routes += routes_of(label(name), trial, context.results.alternatives[name])
    trials = [context.trial, *context.alternatives.values()]
    return computation_of(context, routes, any(trial.analysis.design and is_simulated(trial) for trial in trials))
