"""The section Worked scenarios; with real data, Results."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, product

from borrowspec.analysis.diagnostics import WARNINGS
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.trial import Trial
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.updates import hyperparameter_figure, update_figure
from borrowspec.presentation.report.markup import Markup, markup, math
from borrowspec.presentation.report.prose import messages
from borrowspec.presentation.report.sections.looks import (
    CRITERIA_NOTE,
    analysis_cell,
    any_at_a_look,
)
from borrowspec.presentation.report.sections.results.arms import users_of
from borrowspec.presentation.report.sections.results.scenarios import worked_scenario
from borrowspec.presentation.report.sections.summaries import criterion_title
from borrowspec.presentation.report.sections.survival import survival_curves
from borrowspec.presentation.report.sections.typeset import chance_title, criteria_of
from borrowspec.presentation.tables.summaries import (
    criterion_cells,
    interval_cell,
    interval_title,
    look_criteria_cells,
    mean_cell,
    median_cell,
    shared_interval_title,
    verdict_of,
)
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words import data_words, label
from borrowspec.results.diagnostics import Diagnostic
from borrowspec.results.scenarios import ScenarioResult

MOST_WORKED = 4
"""Further scenarios are in the overview only."""
_MOST_CRITERIA = 3


def _is_crowded(context: Context) -> bool:
    """Whether the criteria are too many for a column each, so that each list shares one."""
    return len(context.trial.success + context.trial.futility) > _MOST_CRITERIA


def _answer_cells(
    result: ScenarioResult, trial: Trial, title_of_interval: str, with_looks: bool, context: Context
) -> Cells:
    """The posterior in brief, and every criterion with the verdict; without a rule, the first named probability.

    In a table `with_looks` each row has the criteria of its own analysis. Several criteria leave no room for the sd.
    """
    analysis = context.plan.main
    numbers = context.numbers
    told = context.told
    posterior = told.summary(result.posterior)
    mean = ("Median", median_cell(posterior, numbers)) if told.ratio else ("Mean", mean_cell(result.posterior, numbers))
    interval = (title_of_interval, interval_cell(posterior, numbers))
    decision = ("Decision", verdict_of(result))
    if with_looks:
        return [analysis_cell(result), mean, interval, *look_criteria_cells(result, trial, numbers), decision]
    # The sd of a log would stand between two ratios.
    cells: Cells = [mean, interval] if told.ratio else [mean, ("SD", numbers.num(result.posterior.sd)), interval]
    if _is_crowded(context):
        return [mean, interval, *look_criteria_cells(result, trial, numbers), decision]
    if rules := analysis.success + analysis.futility:
        titles = [criterion_title(rule, context) for rule in rules]
        for index in range(len(analysis.success), len(rules)):
            titles[index] = markup("{} (futility)", titles[index])
        values = criterion_cells(result.criteria + result.futility, trial.success + trial.futility, numbers)
        cells = [*([mean, interval] if rules[1:] else cells), *zip(titles, values, strict=True), decision]
    elif analysis.probabilities:
        name, event = next(iter(analysis.probabilities.items()))
        cells.append((chance_title(event, context), numbers.prob(result.probabilities[name])))
    return cells


def _has_looks(names: list[str], context: Context) -> bool:
    return any_at_a_look(context.results.main.results[name] for name in names)


def _overview(names: list[str], context: Context) -> Table:
    """A row for each of these scenarios."""
    results = context.results.main.results
    title = interval_title(context.trial.level)
    with_looks = _has_looks(names, context)
    return Table.of(
        [("Scenario", label(name)), *_answer_cells(results[name], context.trial, title, with_looks, context)]
        for name in names
    )


def _side_by_side(names: list[str], context: Context) -> Table:
    """A row for each of these scenarios under each model."""
    models = [("main model", context.trial, context.results.main)]
    models += [(label(name), trial, context.results.alternatives[name]) for name, trial in context.alternatives.items()]
    title = shared_interval_title(context.trial, context.alternatives.values())
    with_looks = _has_looks(names, context)
    rows = []
    for name, (model, trial, result) in product(names, models):
        answer = _answer_cells(result.results[name], trial, title, with_looks, context)
        rows.append([("Scenario", label(name)), ("Model", model), *answer])
    return Table.of(rows)


def _warnings(diagnostics: Sequence[Diagnostic], besides: Sequence[Diagnostic] = ()) -> list[Markup]:
    """The messages of those that are warnings, but for any whose code is among `besides`."""
    wanted = WARNINGS - {diagnostic.code for diagnostic in besides}
    return messages(diagnostics, lambda code: code in wanted)


def _raised_by_alternatives(names: list[str], context: Context) -> Iterator[tuple[str, str | None, Markup]]:
    """The warnings that the main model does not raise too, each with its alternative and any scenario."""
    main = context.results.main
    for model, result in context.results.alternatives.items():
        for text in _warnings(result.diagnostics, besides=main.diagnostics):
            yield model, None, text
        for name in names:
            for text in _warnings(result.results[name].diagnostics, besides=main.results[name].diagnostics):
                yield model, name, text


def _has_conditional_hyperparameter(arm: ReducedArm) -> bool:
    return any(users_of(arm, symbol) for symbol in arm.hyperpriors)


def build(context: Context) -> Variables | None:
    trial = context.trial
    main = context.results.main
    scenarios = trial.analysis.scenarios
    warnings = _warnings(main.diagnostics)
    if not scenarios and not warnings:
        return None
    shown = context.worked(MOST_WORKED)
    others = [name for name in scenarios if name not in shown]
    posteriors = {name: trial.scenario_posteriors[name] for name in shown}
    arm_posteriors = chain.from_iterable(scenario.arms for scenario in posteriors.values())
    notation = context.derivation.notation
    return {
        "scenarios": [worked_scenario(name, context, full=name == shown[0]) for name in shown],
        "others": _overview(others, context) if others else None,
        "others_note": CRITERIA_NOTE if _has_looks(others, context) or _is_crowded(context) else None,
        "alternatives_note": CRITERIA_NOTE if _has_looks(shown, context) or _is_crowded(context) else None,
        "other_data": [
            (name, data_words(scenarios[name], trial), _warnings(main.results[name].diagnostics)) for name in others
        ],
        "raised": list(_raised_by_alternatives(shown, context)),
        "alternatives": _side_by_side(shown, context) if context.alternatives and shown else None,
        "improper": any(arm.prior.is_improper for arm in arm_posteriors),
        "data_dependent": any(arm.depends_on_data for arm in trial.reduced),
        "update_figure": partial(update_figure, trial, posteriors),
        "hyperparameter_figure": partial(hyperparameter_figure, trial, posteriors),
        "survival": survival_curves(shown, context),
        "conditional": any(map(_has_conditional_hyperparameter, trial.reduced)),
        "nuisance": [math(notation.latex(symbol)) for symbol in trial.analysis.nuisance],
        "only_nuisance": not any(arm.hyperpriors or arm.hazards for arm in trial.reduced) and trial.analysis.nuisance,
        "improper_nuisance": None in trial.nuisance_priors.values(),
        "symbol": math(notation.latex(notation.parameter)),
        "rule": criteria_of(trial.analysis.success, context),
        "warnings": warnings,
    }
