"""The section Computation."""

from collections.abc import Iterator

from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.markup import Markup, listing, markup
from borrowspec.presentation.report.prose import symbol_of
from borrowspec.presentation.report.sections.computation import RouteRow, computation_of, routes_of
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext, seen_by
from borrowspec.presentation.report.sections.protocols.operation import designs_of, simulates_priors
from borrowspec.presentation.words import label
from borrowspec.presentation.words.protocols import names_words, who_words
from borrowspec.results.protocols.analysis import ProtocolModel


def _substudy_routes(model: str, trial: ProtocolTrial, result: ProtocolModel) -> Iterator[RouteRow]:
    """Each part's route is given once, with the substudies that take it and its largest error."""
    taken: dict[tuple[str, Markup], dict[str, float | None]] = {}
    for name, substudy in trial.substudies.items():
        for route in routes_of(model, substudy, seen_by(name, trial, result)):
            taken.setdefault((route.part, route.words), {})[name] = route.error
    for (part, words), errors in taken.items():
        if part.startswith("treatment arm") and trial.protocol.has_control:
            part = names_words(errors, trial.substudies) + part.removeprefix("treatment arm")
        elif part == "contrast of the arms":
            part = f"contrast in {who_words(errors, trial.substudies, 'comparison')}"
        yield RouteRow(model, part, words, max(filter(None, errors.values()), default=None))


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
    if design is None:
        return computation_of(context, routes, simulates=False)
    has_trials = any(each.result.trials for each in designs_of(context, design).values())
    return computation_of(context, routes, has_trials or simulates_priors(design))
