"""The section Computation: how each number was reached, how well, and from what."""

import platform
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy
import scipy
import sympy

from borrowspec.analysis.scenarios import error_estimate
from borrowspec.audit.identities import check_identities
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.derivation.names import latex_of
from borrowspec.graph.derivation.terms import has_conjugate_mean, is_discrete
from borrowspec.graph.nodes import Linked, MetaAnalytic, Node, Point, Truncated, is_normal
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.regression.likelihood import PROMISED
from borrowspec.inference.trial import Trial
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.markup import Markup, listing, markup, math
from borrowspec.presentation.words import label
from borrowspec.presentation.words.readings import reading_words, source_words

_MOST_NAMED = 4
_CLOSED = "closed form"


def _latent(distribution: Node) -> list[str]:
    match distribution:
        case Linked():
            return ["the historical effect", *_latent(distribution.historical)]
        case Truncated():
            return _latent(distribution.whole)
        case MetaAnalytic():
            integrated = {
                "each study’s true value": distribution.analysis.likelihood.key != "normal",
                "the studies’ mean": not (
                    has_conjugate_mean(distribution)
                    or (distribution.mean_parts and is_discrete(distribution.mean_parts))
                ),
                "the between-study sd": not is_discrete(distribution.heterogeneity_parts),
            }
            return [name for name, is_integrated in integrated.items() if is_integrated]
    return []


def _route(arm: ReducedArm, index: int) -> Markup:
    """In words: what is a closed form, and over what the rest is integrated, summed or maximised."""
    component, cases, sampling = arm.components[index], arm.cases[index], arm.arm.sampling

    def named(symbols: set[sympy.Symbol]) -> list[str]:
        return [math(latex_of(symbol.name)) for symbol in arm.uses(component) if symbol in symbols]

    integrated = named({s for own in cases for block in (own.reduced[0], *own.outer) for s in block.symbols})
    numerical = arm.route(component) == "integral"
    if numerical:
        nuisance = ["the intercept"] * bool(arm.intercept) + ["the coefficients"] * bool(sampling.covariates)
        parameter = ["the parameter"] * (not isinstance(component.distribution, Point))
        integrated = list(dict.fromkeys([*parameter, *nuisance, *_latent(component.distribution), *integrated]))
    steps = {
        "integrated over": integrated,
        "summed over": named({symbol for own in cases for symbol, _ in own.fixed}),
        "maximised over": named(set(arm.maximised)),
    }
    done = [markup("{} {}", step, listing(over)) for step, over in steps.items() if over]
    return Markup(", then ".join([_CLOSED] * (not numerical) + done))


def _is_mixture_of_normals(arm: ReducedArm) -> bool:
    """Whether its posterior is, with no hyperparameter to average over."""
    return all(
        is_normal(component.distribution, IDENTITY) and arm.route(component) == "conjugate"
        for component in arm.components
    )


def _rows(name: str, trial: Trial) -> Iterator[tuple[str, str, Markup, float | None]]:
    """Components that take the same route share a row."""
    outcomes = trial.scenario_posteriors.values()
    for a, arm in enumerate(trial.derived):
        by_route: dict[Markup, list[int]] = defaultdict(list)
        for i in range(len(arm.components)):
            by_route[_route(arm, i)].append(i)
        for route, components in by_route.items():
            names = list(dict.fromkeys(label(arm.components[i].name) for i in components))
            part = f"{len(names)} components" if len(names) > _MOST_NAMED else ", ".join(names)
            part = ": ".join(filter(None, (arm.arm.name and f"{arm.arm.name} arm", part))) or "whole prior"
            # The rule over the coefficients errs in the likelihood, which only the whole posterior accounts for.
            adjusted = arm.arm.sampling.covariates
            errors = ((own.density if adjusted else own.arms[a].component(components)).error for own in outcomes)
            yield name, part, route, max(errors, default=None)
    if len(trial.arms) == 2:
        error = max((error_estimate(outcome.density, trial.level) for outcome in outcomes), default=None)
        closed = all(map(_is_mixture_of_normals, trial.derived)) and not error
        yield name, "contrast of the arms", Markup(_CLOSED if closed else "computed numerically from the arms"), error


def build(context: Context) -> dict[str, Any]:
    trials = [("main", context.trial), *((label(name), trial) for name, trial in context.alternatives.items())]
    routes = [row for name, trial in trials for row in _rows(name, trial)]
    columns = slice(0 if context.alternatives else 1, 4 if any(row[3] for row in routes) else 3)
    header = ("Model", "Component", "Posterior", "Error")
    libraries = {"SymPy": sympy, "NumPy": numpy, "SciPy": scipy}
    return {
        "header": header[columns],
        "routes": [(*row[:3], context.numbers.num(row[3] or None, 1))[columns] for row in routes],
        "closed": all(row[2] == _CLOSED for row in routes),
        "adjusted": PROMISED if any(trial.analysis.arms[0].sampling.covariates for _, trial in trials) else None,
        "estimated": columns.stop == 4,
        "identities": check_identities([trial for _, trial in trials]),
        "version": version("borrowspec"),
        "versions": [f"Python {platform.python_version()}"]
        + [f"{name} {library.__version__}" for name, library in libraries.items()],
        "readings": [(source_words(reading), reading_words(reading)) for reading in context.plan.tables],
        "files": list(
            dict.fromkeys(Path(file).name for file in context.plan.files if file not in context.plan.data_files)
        ),
    }
