"""The decisions on the scenarios at one look."""

from collections.abc import Iterator, Sequence

from borrowspec.inference.looks import plans_information
from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import MISSING, percent, size
from borrowspec.presentation.tables.summaries import course, criterion_cell
from borrowspec.presentation.tables.table import Cells, Table, yes_or_no
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.analysis.view import NUMBERS, ModelView, measure_title
from borrowspec.results.inputs import TrialSize
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.results.summaries import Judgement


def _size_cell(of_trial: TrialSize | None, trial: Trial) -> str:
    """Such as "20", or "20 v 15" with a control."""
    if of_trial is None or plans_information(trial):
        return MISSING
    if of_trial.sizes:
        return " v ".join(map(size, of_trial.sizes.values()))
    return size(of_trial.size)


def final_size_cells(scenario: ScenarioResult, trial: Trial) -> Cells:
    """None but at a look that resizes the trial."""
    if scenario.look and scenario.look.resizes:
        return [("Final size", _size_cell(scenario.look.final, trial))]
    return []


def _criteria_rows(
    model: ModelView, name: str, success: Sequence[Judgement], futility: Sequence[Judgement]
) -> Iterator[Cells]:
    """The look's criteria for one scenario, with the results of one analysis of it."""
    scenario = model.scenarios[name]
    assert scenario.look is not None
    lists = {
        "success": (model.rules.success, scenario.look.criteria, success),
        "futility": (model.rules.futility, scenario.look.futility, futility),
    }
    for purpose, columns in lists.items():
        for rule, inputs, result in zip(*columns, strict=True):
            measure = measure_title(rule, model.trial.analysis)
            yield [
                ("Scenario", name),
                ("For", purpose),
                ("Criterion", f"{measure} {rule.comparison} {NUMBERS.typed(inputs.threshold)}"),
                ("Value", criterion_cell(result, inputs.threshold, NUMBERS)),
                ("Met", yes_or_no(result.met)),
            ]


def show_look(model: ModelView) -> None:
    """For a view from `by_look`. Each threshold is that at the scenario's own size."""
    decisions = []
    criteria: list[Cells] = []
    for name, scenario in model.scenarios.items():
        assert scenario.look is not None
        cells: Cells = [
            ("Scenario", name),
            ("Size", _size_cell(scenario.look, model.trial)),
            ("Of the plan", percent(scenario.look.fraction)),
            ("Decision", course(scenario.decision)),
        ]
        decisions.append(cells + final_size_cells(scenario, model.trial))
        criteria += _criteria_rows(model, name, scenario.criteria, scenario.futility)
    console.show(Table.of(decisions).without_empty_columns(), model.titled("Decision"))
    console.show(Table.of(criteria), model.titled("Criteria"))


def show_look_without_borrowing(model: ModelView) -> None:
    """The same two tables, for the scenarios that are compared with no borrowing."""
    decisions: list[Cells] = []
    criteria: list[Cells] = []
    for name, scenario in model.scenarios.items():
        plain = scenario.without_borrowing
        if plain and (plain.criteria_without_borrowing or plain.futility_without_borrowing):
            decisions.append([("Scenario", name), ("Decision", course(plain.decision_without_borrowing))])
            criteria += _criteria_rows(model, name, plain.criteria_without_borrowing, plain.futility_without_borrowing)
    console.show(Table.of(decisions), model.titled("Decision without borrowing"))
    console.show(Table.of(criteria), model.titled("Criteria without borrowing"))
