"""The section Sensitivity."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from borrowspec.analysis.outcome_sweep import with_role
from borrowspec.expressions.symbols import named
from borrowspec.graph.derivation.names import latex_of
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import OWN_LEVEL
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.figures.canvas import glyph, parameter_label
from borrowspec.presentation.report.figures.lines import MAX_LINES, Panel, line_figure
from borrowspec.presentation.report.figures.regions import MAX_MAPS, map_figure
from borrowspec.presentation.report.markup import Markup, markup, math
from borrowspec.presentation.report.prose import claims, criterion_sentence
from borrowspec.presentation.report.sections.layout import observed_first, thinned
from borrowspec.presentation.report.sections.summaries import posterior_weight
from borrowspec.presentation.report.sections.typeset import event_formula
from borrowspec.presentation.words import first_probability
from borrowspec.results.serialise import Json

_MOST_ROWS = 15


def _history(trial: Trial) -> tuple[str, str] | None:
    """The arm and the component that hold all of history, if one does."""
    found = [
        (arm.arm.name, name)
        for arm in trial.derived
        for name, components in arm.groups.items()
        if list(components) == with_role(arm, "historical") and len(components) < len(arm.components)
    ]
    return found[0] if len({arm for arm, _ in found}) == 1 else None


def _fields(result: Json, history: tuple[str, str] | None) -> Json:
    owner = result["arms"][history[0]] if history and history[0] else result
    component = owner["components"][history[1]] if history else {}
    return {
        **result["posterior"],
        "weight": component.get("posterior_weight"),
        "component": component,
        "probabilities": [own["probability"] for own in result["criteria"]],
        "success": result["success"],
        "decision": result.get("decision"),
    }


def _tipping(name: str, points: list[Json], roots: list[float] | None) -> Json:
    """`first` is the verdict at the lowest value; it alternates at each root. The roots are None if withheld."""
    return {"name": name, "first": points[0]["results"][name]["success"], "roots": roots}


def _at_ends(trial: Trial, constant: str, values: Sequence[float]) -> list[Trial]:
    """The trial with the constant at its least value, and at its greatest."""
    return [trial.with_constants({constant: value}) for value in (min(values), max(values))]


def _interval_title(context: Context, ends: list[Trial]) -> str:
    if any(trial.level != context.trial.level for trial in ends):
        return OWN_LEVEL
    return f"{context.numbers.percent(context.trial.level)} interval"


def _probability_titles(trial: Trial) -> list[str]:
    """Of the first two criteria, which are all that a table has room for."""
    if len(trial.success) > 1:
        return ["Probability, criterion 1", "Probability, criterion 2"]
    return [words.capital(first_probability(trial))] if trial.success else []


def _constant(context: Context, constant: str, points: list[Json]) -> Json:
    trial, numbers, results = context.trial, context.numbers, context.analysis["results"]
    points, history = sorted(points, key=lambda point: point["value"]), _history(trial)
    values, planned = [point["value"] for point in points], float(trial.constants[named(constant)])
    names, ends = observed_first(results), _at_ends(trial, constant, values)
    fields = {name: [_fields(point["results"][name], history) for point in points] for name in names}
    centre = "median" if any(found["mean"] is None for line in fields.values() for found in line) else "mean"
    listed = names[:1] if context.is_results else names
    keep = [i for i, value in enumerate(values) if abs(value - planned) <= 1e-12 * abs(planned)]
    shown = thinned(range(len(values)), min(max(_MOST_ROWS // len(listed), 5), 11), keep)
    tests = trial.success[:2]
    # A threshold may itself be the constant that varies.
    fixed = all(a.threshold == b.threshold for end in ends for a, b in zip(end.success, tests, strict=False))
    weight_title = f"Weight on history, {history[0]}" if history and history[0] else "Weight on history"
    weighed = bool(history) and len(tests) < 2

    def panel(title: str, label: str, of: Any, **options: Any) -> Panel:
        lines = {words.label(name): [of(found) for found in fields[name]] for name in names}
        return Panel(title, glyph(constant), label, values, lines, marks=[(planned, "planned")], **options)

    panels = [
        panel(
            f"Criterion {i + 1}" if tests[1:] else "The criterion",
            "Posterior probability",
            lambda found, i=i: found["probabilities"][i],
            levels=[test.threshold] if fixed else [],
        )
        for i, test in enumerate(tests)
    ]
    panels += [panel(f"Posterior {centre}", parameter_label(trial.analysis, brief=True), lambda found: found[centre])]
    panels += [panel(weight_title, "Posterior weight", lambda found: found["weight"], probability=True)]

    def row(name: str, i: int) -> list[object]:
        found = fields[name][i]
        cells: list[object] = [] if context.is_results else [words.label(name)]
        cells.append(numbers.num(values[i], 6))
        if weighed:
            cells.append(posterior_weight(found["component"], numbers))
        cells += [found[centre], numbers.interval(found)]
        cells += [numbers.prob(p, against=t.threshold) for p, t in zip(found["probabilities"], tests, strict=False)]
        if tests:
            cells.append(found["decision"] if trial.futility else found["success"])
        return cells

    header: list[object] = [] if context.is_results else ["Scenario"]
    header.append(math(latex_of(constant)))
    if weighed:
        header.append(weight_title)
    header += [f"Posterior {centre}", _interval_title(context, ends), *_probability_titles(trial)]
    if tests:
        header.append("Decision" if trial.futility else "Success")
    return {
        "symbol": math(latex_of(constant)),
        "constant": constant,
        "planned": planned,
        "values": values,
        "fixed": fixed,
        "whole": trial.must_be_whole(constant),
        "tipping": [
            _tipping(name, points, results[name]["tipping"][constant])
            for name in names
            if results[name]["success"] is not None
        ],
        "header": header,
        "rows": [row(name, i) for name in listed for i in shown],
        "thinned": len(shown) < len(values),
        "cut": len(names) > MAX_LINES,
        "figure": partial(line_figure, panels if len(values) > 2 else []),
    }


def _claim_sentences(context: Context) -> Iterator[Markup]:
    """A bound that moves with a varied constant is given by its formula, and not by its planned value."""
    trial, plan = context.trial, context.plan
    ends = [
        end
        for constant, varied in (*plan.sensitivity.items(), *plan.sensitivity_map.items())
        for end in _at_ends(trial, constant, [trial.value(value) for value in varied.values])
    ]
    for index, (criterion, event) in enumerate(zip(plan.main.success, claims(trial), strict=True)):
        if any(words.event_words(criterion.event, end) != words.event_words(criterion.event, trial) for end in ends):
            notation = context.derivation.notation
            event = math(notation.latex(event_formula(criterion.event, plan.main, notation)))
        yield criterion_sentence(trial, index, event)


def _map(context: Context, content: Json) -> Json:
    numbers, trial, (first, second) = context.numbers, context.trial, content["values"]
    names, field = observed_first(content["results"]), "probability" if trial.success else "mean"
    maps = {words.label(name): content["results"][name] for name in names[: 1 if context.is_results else MAX_MAPS]}
    symbols = [math(latex_of(name)) for name in content["constants"]]
    rows, columns = thinned(range(len(first)), 7), thinned(range(len(second)), 5)
    style = partial(numbers.prob, against=trial.success[0].threshold) if trial.success else numbers.num
    cells = content["results"][names[0]]
    return {
        "symbols": symbols,
        "field": field,
        "names": list(maps),
        "counts": {
            name: sum(map(sum, own["success"])) for name, own in maps.items() if own["success"][0][0] is not None
        },
        "total": len(first) * len(second),
        "header": [symbols[0], *(markup("{} = {}", symbols[1], numbers.num(second[j], 6)) for j in columns)],
        "rows": [[numbers.num(first[i], 6), *(style(cells[field][i][j]) for j in columns)] for i in rows],
        "figure": partial(map_figure, content["values"], maps, field, [glyph(name) for name in content["constants"]]),
    }


def build(context: Context) -> dict[str, Any] | None:
    plan, trial = context.plan, context.trial
    if not (plan.sensitivity or plan.sensitivity_map):
        return None
    analysis = context.analysis if plan.main.scenarios else {}
    return {
        "claims": claims(trial),
        "claim_sentences": list(_claim_sentences(context)),
        "first_probability": first_probability(trial) if trial.success else None,
        "symbol": math(latex_of(trial.analysis.parameter.name)),
        "promised": [
            {"symbol": math(latex_of(name)), "values": [trial.value(value) for value in varied.values]}
            for name, varied in ({**plan.sensitivity_map, **plan.sensitivity} if not analysis else {}).items()
        ],
        "constants": [_constant(context, name, points) for name, points in analysis.get("sensitivity", {}).items()],
        "map": _map(context, analysis["sensitivity_map"]) if "sensitivity_map" in analysis else None,
    }
