"""The section Computation."""

from collections.abc import Iterator

from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.markup import Markup, listing, markup
from borrowspec.presentation.report.prose import symbol_of
from borrowspec.presentation.report.sections.computation import RouteRow, computation_of, routes_of
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext, seen_by
from borrowspec.presentation.words import label
from borrowspec.results.protocols.analysis import ProtocolModel


def _substudy_routes(model: str, trial: ProtocolTrial, result: ProtocolModel) -> Iterator[RouteRow]:
    """Each arm's and each contrast's. Those of like parts are given once, with the largest error."""
    errors: dict[tuple[str, Markup], list[float]] = {}
    for name, substudy in trial.substudies.items():
        for route in routes_of(model, substudy, seen_by(name, trial, result)):
            part = route.part.replace("contrast of the arms", "each contrast", 1)
            if trial.protocol.has_control and part.startswith("treatment arm"):
                part = label(name) + part.removeprefix("treatment")
            errors.setdefault((part, route.words), []).extend(filter(None, [route.error]))
    for (part, words), found in sorted(errors.items(), key=lambda item: item[0][0] == "each contrast"):
        yield RouteRow(model, part, words, max(found, default=None))


def _routes(model: str, trial: ProtocolTrial, result: ProtocolModel) -> Iterator[RouteRow]:
    arm = trial.first.analysis.arms[0]
    shared = [symbol_of(symbol.name) for symbol in (*arm.hyperparameters, *arm.nuisance)]
    if shared and not trial.protocol.has_control:
        errors = (own.error_estimate for scenario in result.results.values() for own in scenario.groups.values())
        words = markup("averaged numerically over {}, given the data of all the groups", listing(shared))
        yield RouteRow(model, "each group", words, max(errors, default=None))
        return
    yield from _substudy_routes(model, trial, result)
    if trial.protocol.has_control and trial.first.direction:
        yield RouteRow(model, "the best arm", Markup("integrated over each arm’s value"), None)


def build(context: ProtocolContext) -> Variables:
    routes = list(_routes("main", context.trial, context.results.main))
    for name, trial in context.alternatives.items():
        routes += _routes(label(name), trial, context.results.alternatives[name])
    design = context.design_results
    designs = [design.main, *design.alternatives.values()] if design else []
    return computation_of(context, routes, any(result.trials for result in designs))
