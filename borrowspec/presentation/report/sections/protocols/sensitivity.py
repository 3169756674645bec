"""The section Sensitivity."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from borrowspec.expressions.symbols import named
from borrowspec.presentation import words
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.lines import LinePanel, line_figure
from borrowspec.presentation.report.markup import Markup, markup
from borrowspec.presentation.report.prose import symbol_of, typeset
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.report.sections.sensitivity import promised
from borrowspec.presentation.report.sections.sensitivity.tipping import TippingCase, tipping_figure
from borrowspec.presentation.tables.protocols.analysis import estimate_of, joined_table, name_cell
from borrowspec.presentation.tables.rows import observed_first, spread
from borrowspec.presentation.tables.sensitivity import at_ends, grid_value
from borrowspec.presentation.tables.summaries import thresholds_of, verdict_of
from borrowspec.presentation.tables.table import Cells
from borrowspec.presentation.words.protocols import measures_words, names_words, who_words
from borrowspec.results.protocols.analysis import ProtocolSensitivityPoint
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.results.summaries import MeanResult

_MOST_VALUES = 6
_MOST_SCENARIOS = 4
_MOST_PANELS = 12


def _first_criterion(result: ScenarioResult) -> float | None:
    return next((each.value for each in result.criteria + result.futility), None)


def _row(name: str, results: dict[str, ScenarioResult], context: ProtocolContext) -> Iterator[Cells]:
    """One substudy's median, the value in its first criterion and its decision, with a column for each value."""
    numbers, lead = context.numbers, name_cell(name, context.trial)
    estimates = {title: estimate_of(result) for title, result in results.items()}
    medians = [(title, numbers.located(found.estimate, found.lower, found.upper)) for title, found in estimates.items()]
    yield [lead, ("Result", f"median {context.told.ratio or ''}".strip()), *medians]
    first = next(iter(results.values()))
    if _first_criterion(first) is not None:
        is_mean = isinstance((first.criteria + first.futility)[0], MeanResult)
        cell = numbers.num if is_mean else numbers.prob
        values = [(title, cell(_first_criterion(result))) for title, result in results.items()]
        yield [lead, ("Result", "mean" if is_mean else "probability"), *values]
        if not first.is_interim:
            yield [lead, ("Result", "decision"), *((title, verdict_of(result)) for title, result in results.items())]


def _changes(name: str, scenario: str, points: Sequence[ProtocolSensitivityPoint]) -> Iterator[Variables]:
    """Each pair of neighbouring values at which a substudy's decisions differ."""
    for before, after in pairwise(points):
        was, becomes = (verdict_of(point.results[scenario].substudies[name]) for point in (before, after))
        if was != becomes:
            values = [grid_value(before.value), grid_value(after.value)]
            yield {"name": words.label(name), "was": was, "becomes": becomes, "between": values}


def _tipping(
    constant: str, scenario: str, points: Sequence[ProtocolSensitivityPoint], context: ProtocolContext
) -> Variables | None:
    """The substudies whose verdict tips, with the values; those of which that is unknown; and whether any is steady."""
    results, findings = context.results.main.results[scenario].substudies, context.findings(scenario)
    roots = {
        name: result.tipping[constant]
        for name, result in results.items()
        if constant in result.tipping and not findings.stopped(name)
    }
    unknown = [name for name, found in roots.items() if found is None]
    if not roots:
        return None
    return {
        "tips": [(words.label(name), found) for name, found in roots.items() if found],
        "unknown": typeset(who_words(unknown, results, context.vocabulary["noun"])) if unknown else None,
        "none_known": len(unknown) == len(roots),
        "changes": [change for name in unknown for change in _changes(name, scenario, points)],
        "steady": () in roots.values(),
    }


def _measure(scenario: str, context: ProtocolContext) -> Markup | None:
    """Words for the value in the first criterion of a scenario's own analysis."""
    analysis = context.plan.main
    look = analysis.scenarios[scenario].look
    criteria = analysis if look is None else analysis.looks[look]
    rules = [*criteria.success, *criteria.futility][:1]
    return typeset(measures_words(context.trial, rules)) if rules else None


def _fixed_threshold(
    constant: str, points: Sequence[ProtocolSensitivityPoint], scenarios: list[str], name: str, context: ProtocolContext
) -> list[float]:
    """That of a substudy's first criterion, if it is the same at every value and in every scenario."""
    ends = at_ends(context.trial.substudies[name], constant, [point.value for point in points])
    results = [points[0].results[scenario].substudies[name] for scenario in scenarios]
    thresholds = {tuple(thresholds_of(result, trial)[:1]) for result in results for trial in ends}
    return list(thresholds.pop()) if len(thresholds) == 1 and not any(result.look for result in results) else []


def _panels(
    constant: str, points: Sequence[ProtocolSensitivityPoint], scenarios: list[str], context: ProtocolContext
) -> Iterator[LinePanel]:
    values = [point.value for point in points]
    for name, trial in context.trial.substudies.items():
        lines = {
            words.label(scenario): [_first_criterion(point.results[scenario].substudies[name]) for point in points]
            for scenario in scenarios
        }
        yield LinePanel(
            words.label(name),
            words.glyph(constant),
            "Value in the criterion",
            values,
            lines,
            _fixed_threshold(constant, points, scenarios, name, context),
            marks=[(float(trial.constants[named(constant)]), "planned")],
        )


def _constant(constant: str, points: Sequence[ProtocolSensitivityPoint], context: ProtocolContext) -> Variables:
    points = sorted(points, key=lambda point: point.value)
    scenarios = observed_first(context.plan.main.scenarios)[: 1 if context.is_results else _MOST_SCENARIOS]
    symbol = symbol_of(constant)
    shown = {markup("{} = {}", symbol, grid_value(point.value)): point for point in spread(points, _MOST_VALUES)}
    cases: list[Variables] = []
    for scenario in scenarios:
        rows: list[Cells] = []
        for name in context.trial.substudies:
            rows += _row(
                name, {title: point.results[scenario].substudies[name] for title, point in shown.items()}, context
            )
        cases.append(
            {
                "name": scenario,
                "table": joined_table(rows),
                "measure": _measure(scenario, context),
                "has_stopped": any(map(context.findings(scenario).stopped, context.views)),
                "tipping": _tipping(constant, scenario, points, context),
            }
        )
    measures = {case["measure"] for case in cases}
    is_drawn = len(points) > 2 and len(context.trial.substudies) <= _MOST_PANELS
    own = [name for name, constants in context.trial.protocol.own_constants.items() if constant in constants]
    planned = {
        float(trial.constants[named(constant)]) for name, trial in context.trial.substudies.items() if name not in own
    }
    tipping = []
    for scenario in scenarios:
        for name, result in context.results.main.results[scenario].substudies.items():
            title = f"{words.label(name)}, {words.label(scenario)}" if scenarios[1:] else words.label(name)
            tipping.append(TippingCase(title, context.trial.substudies[name], scenario, result.tipping.get(constant)))
    return {
        **tipping_figure(tipping, constant, [point.value for point in points]),
        "symbol": symbol,
        "planned": planned.pop() if len(planned) == 1 else None,
        "values": [point.value for point in points],
        "thinned": len(shown) < len(points),
        "kept_by": typeset(names_words(own, context.views)) if own else None,
        "cases": cases,
        "measure": measures.pop() if len(measures) == 1 else None,
        "figure": partial(line_figure, list(_panels(constant, points, scenarios, context))) if is_drawn else None,
    }


def build(context: ProtocolContext) -> Variables | None:
    if not context.plan.sensitivity:
        return None
    if not context.plan.main.scenarios:
        return {**context.vocabulary, "promised": promised(context.first), "constants": []}
    constants = [_constant(*entry, context) for entry in context.results.sensitivity.items()]
    tippings = [case["tipping"] for constant in constants for case in constant["cases"] if case["tipping"]]
    return {
        **context.vocabulary,
        "promised": [],
        "constants": constants,
        "any_known": any(not each["none_known"] for each in tippings),
    }
