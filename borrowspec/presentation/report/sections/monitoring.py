"""The short report for a data monitoring committee, on real data at an interim look."""

from collections.abc import Callable, Iterator
from functools import partial

from borrowspec.analysis.diagnostics import WARNINGS
from borrowspec.analysis.influence import Influence
from borrowspec.inference.comparator import comparator_of
from borrowspec.inference.criteria import ForecastCriterion
from borrowspec.inference.looks import Look, look_of, plans_information
from borrowspec.presentation import words
from borrowspec.presentation.courses import COURSES
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.presentation.numbers import Number, percent, size
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.monitoring import posterior_figure
from borrowspec.presentation.report.markup import markup
from borrowspec.presentation.report.prose import messages, typeset
from borrowspec.presentation.report.sections.glance import outcome_at_a_glance
from borrowspec.presentation.report.sections.summaries import centre_cell, centre_name
from borrowspec.presentation.tables.looks import amounts_at, futility_binds, size_title
from borrowspec.presentation.tables.summaries import criterion_cell, interval_cell, interval_title
from borrowspec.presentation.tables.table import Cells, Table, yes_or_no
from borrowspec.results.inputs import TrialSize
from borrowspec.results.scenarios import LookReached, ScenarioResult

_SIGNS = {">": "above", ">=": "at least", "<": "below", "<=": "at most"}
WHY_MISSING = ("no_predictive_success", "no_final_size", "no_value_without_borrowing")
"""The diagnostics that say why a number of this report is not given."""


def _course(decision: str | None) -> str:
    return COURSES[decision] if decision else "nothing"


def _size_table(context: Context, reached: LookReached, goes_on: bool) -> Table:
    """The data's size beside those that are planned, with a column for each arm."""
    planned = context.results.main.inputs.looks
    sizes: dict[str, TrialSize | None] = {
        "In these data": reached,
        "Planned for this look": planned[reached.number - 1],
        "Planned for the final analysis": planned[-1],
        "For the final analysis, after resizing": reached.final if goes_on else None,
    }
    by_information = plans_information(context.trial)
    unit = "Share of the information" if by_information else size_title(context.trial)

    def cell(amount: float) -> Number:
        return percent(amount) if by_information else size(amount)

    rows = []
    for name, of_trial in sizes.items():
        if of_trial:
            by_arm = [(arm.capitalize(), cell(amount)) for arm, amount in of_trial.sizes.items()]
            rows.append([(unit, name), *by_arm, ("In all" if by_arm else "Size", cell(of_trial.size))])
    return Table.of(rows)


def criteria_rows(context: Context, result: ScenarioResult, look: Look) -> Iterator[Cells]:
    """Those of success and then those of futility, each with its value, its threshold and its verdict."""
    assert result.look is not None
    declared = context.plan.main.looks[result.look.number - 1]
    plain = result.without_borrowing
    without = plain.criteria_without_borrowing + plain.futility_without_borrowing if plain else ()
    listed = zip(declared.success + declared.futility, look.success + look.futility, strict=True)
    results = result.criteria + result.futility
    numbers = context.numbers
    for index, (rule, criterion) in enumerate(listed):
        measure = words.measure_words(rule, context.trial, [look.fraction])
        yield [
            ("Stop for", "success" if index < len(look.success) else "futility"),
            ("If", typeset(measure)),
            ("Is", markup("{}\u00a0{}", _SIGNS[rule.comparison], numbers.typed(criterion.threshold))),
            ("Value", criterion_cell(results[index], criterion.threshold, numbers)),
            ("Met", yes_or_no(results[index].met)),
            (
                "Without borrowing",
                criterion_cell(without[index], criterion.threshold, numbers) if without else "",
            ),
        ]


def _criteria_table(context: Context, result: ScenarioResult, look: Look) -> Table:
    table = Table.of(criteria_rows(context, result, look))
    if result.without_borrowing:
        return table
    return Table(table.header[:-1], [row[:-1] for row in table.rows])


def _bounds(context: Context, look: Look) -> list[float]:
    """The ends of the events in the look's criteria. For predictive success, they are those of the final success."""
    criteria = [*look.success, *look.futility]
    if look.has_forecast:
        criteria += context.trial.success
    ends = []
    for criterion in criteria:
        if not isinstance(criterion, ForecastCriterion):
            ends += [criterion.region.lower, criterion.region.upper]
    return [end for end in dict.fromkeys(ends) if end is not None]


def _figure(context: Context, result: ScenarioResult, look: Look) -> Callable[[], object]:
    """The function that draws it, so that a template without it costs nothing."""
    trial = context.trial
    posteriors = trial.scenario_posteriors["observed"]
    without = None
    if result.without_borrowing:
        without = Influence(trial, comparator_of(trial, context.alternatives)).posterior_without(posteriors)
    return partial(posterior_figure, trial, posteriors.density, without, _bounds(context, look))


def _alternatives_table(context: Context) -> Table:
    results = {name: model.results["observed"] for name, model in context.results.alternatives.items()}
    posteriors = {name: context.told.summary(result.posterior) for name, result in results.items()}
    centre = centre_name(posteriors.values())
    levels = {trial.level for trial in context.alternatives.values()}
    interval = interval_title(*levels) if len(levels) == 1 else "Interval at the model’s own level"
    return Table.of(
        [
            ("Model", words.label(name)),
            centre_cell(posteriors[name], centre, context.numbers),
            (interval, interval_cell(posteriors[name], context.numbers)),
            ("Its rule says", _course(result.decision)),
        ]
        for name, result in results.items()
    )


def _size_words(context: Context, of_trial: TrialSize) -> str:
    return words.trial_size_words(amounts_at(of_trial), context.trial)


def _next_analysis(context: Context, reached: LookReached) -> Variables:
    """Its number if it is a look, its size in words if that is known, and its rule."""
    trial = context.trial
    planned = context.results.main.inputs.looks[reached.number]
    if reached.number < len(trial.analysis.looks):
        declared = trial.analysis.looks[reached.number]
        rule = words.look_rule_words(declared, trial, [planned.fraction], "There the trial")
        return {"look": reached.number + 1, "size": _size_words(context, planned), "rule": list(map(typeset, rule))}
    final = reached.final if reached.resizes else planned
    return {"look": None, "size": _size_words(context, final) if final else None, "rule": []}


def _warnings(context: Context, result: ScenarioResult) -> list[str]:
    """Those about the data, and then those about the model."""
    of_data = messages(result.diagnostics, lambda code: code in WARNINGS or code in WHY_MISSING)
    return [*of_data, *messages(context.results.main.diagnostics, WARNINGS.__contains__)]


def build(context: Context) -> Variables | None:
    result = context.results.main.results.get("observed")
    if result is None or result.look is None:
        return None
    trial = context.trial
    analysis = trial.analysis
    observed = analysis.scenarios["observed"]
    look = look_of(trial, observed)
    plain = result.without_borrowing
    resizes = analysis.looks[result.look.number - 1].resize
    binds = futility_binds(trial)
    goes_on = result.decision != "go" and not (result.decision == "stop" and binds)
    return {
        **outcome_at_a_glance(context, with_criteria=False),
        "result": worded_json(result),
        "look_count": len(analysis.looks),
        "course": _course(result.decision),
        "course_without_borrowing": _course(plain.decision_without_borrowing) if plain else None,
        "has_futility": any(declared.futility for declared in analysis.looks),
        "futility_binds": binds,
        "goes_on": goes_on,
        "next": _next_analysis(context, result.look),
        "resizing": [typeset(words.resize_words(resize, trial)) for resize in resizes],
        "warnings": _warnings(context, result),
        "data": typeset(words.data_words(observed, trial)),
        "by_information": plans_information(trial),
        "size_is_implied": any(observed.n_is_implied) and not plans_information(trial),
        "sizes": _size_table(context, result.look, goes_on),
        "criteria": _criteria_table(context, result, look),
        "forecast_meaning": words.FORECAST_MEANING if look.has_forecast else None,
        "alternatives": _alternatives_table(context),
        "model": [typeset(sentence) for sentence in words.model_words(trial)],
        "benefit": typeset(words.benefit_words(trial)),
        "final_rule": [typeset(sentence) for sentence in words.rule_words(trial)],
        "posterior_figure": _figure(context, result, look),
    }
