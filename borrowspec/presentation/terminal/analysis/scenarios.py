"""The tables of one model's scenarios."""

from collections.abc import Iterator

from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING, given
from borrowspec.presentation.tables.baseline import hazard_rows, weight_rows
from borrowspec.presentation.tables.summaries import (
    posterior_weight_cell,
    predictive_cell,
    prior_weight_cell,
    tail_cells,
    verdict,
)
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.analysis.looks import show_look
from borrowspec.presentation.terminal.analysis.view import NUMBERS, PRIOR_ALONE, ModelView, data_cell, parameter_title
from borrowspec.presentation.words.rules import event_text
from borrowspec.results.priors import PriorResult
from borrowspec.results.scenarios import ComponentResult, ScenarioResult
from borrowspec.results.summaries import PredictiveTails


def _data(scenario: ScenarioResult, trial: Trial) -> str:
    cells = []
    told = words.outcome_telling(trial.analysis)
    for arm in trial.analysis.arms:
        cells += [data_cell(scenario.arms[arm.name].data, group, told) for group in arm.sampling.groups]
    return " v ".join(cells)


def _posterior(model: ModelView) -> None:
    table = Table.of(
        [("Scenario", name), ("Data", _data(scenario, model.trial)), *model.summary(scenario.posterior, model.told)]
        for name, scenario in model.scenarios.items()
    )
    console.show(table, f"Posterior of {parameter_title(model.trial.analysis)}")


def _answers(model: ModelView) -> list[tuple[str, PriorResult | ScenarioResult]]:
    """Each scenario's result, after what the prior alone says if it is a distribution."""
    if model.result.prior is None or model.trial.prior is None:
        return list(model.scenarios.items())
    return [(PRIOR_ALONE, model.result.prior), *model.scenarios.items()]


def _decision(model: ModelView) -> None:
    if not model.trial.success:
        return
    has_interim = any(scenario.is_interim for scenario in model.scenarios.values())
    rows = []
    for name, answer in _answers(model):
        scenario = answer if isinstance(answer, ScenarioResult) else None
        cells: Cells = [
            ("Scenario", name),
            ("Verdict", verdict(scenario.success, scenario.decision) if scenario else ""),
        ]
        cells += model.success_cells(answer.criteria)
        cells += model.futility_cells(scenario.futility if scenario else ())
        if has_interim:
            cells.append(("P(success at the end)", NUMBERS.prob(scenario.predictive_success if scenario else None)))
        rows.append(cells)
    console.section("Decision", words.rule_words(model.trial))
    console.show(Table.of(rows))


def _questions(model: ModelView) -> None:
    events = model.trial.analysis.probabilities
    probabilities: list[Cells] = []
    derived: list[Cells] = []
    for scenario, answer in _answers(model):
        for name, value in answer.probabilities.items():
            names = [("Scenario", scenario), ("Name", name), ("Event", event_text(events[name], model.trial.analysis))]
            probabilities.append([*names, ("Probability", NUMBERS.prob(value))])
        for name, summary in answer.derived.items():
            derived.append([("Scenario", scenario), ("Quantity", name), *model.summary(summary)])
    console.show(Table.of(probabilities), "Probabilities")
    console.show(Table.of(derived), "Derived quantities")


def _arm_posteriors(model: ModelView) -> None:
    rows = [row.names + model.summary(row.result.posterior) for row in model.arm_rows() if row.arm.name]
    console.show(Table.of(rows), "Posterior of each arm")


def _weight_cells(component: ComponentResult, depends_on_data: bool, has_predictive: bool) -> Cells:
    return [
        ("Prior weight", prior_weight_cell(component.prior_weight, depends_on_data, NUMBERS)),
        ("Posterior weight", posterior_weight_cell(component.prior_weight, component.posterior_weight, NUMBERS)),
        ("Predictive", predictive_cell(component.log_predictive, NUMBERS) if has_predictive else MISSING),
        ("Bayes factor", NUMBERS.from_log(component.log_bayes_factor)),
        ("Odds", NUMBERS.num(component.posterior_odds)),
    ]


def _components(model: ModelView) -> None:
    depends_on_data = {reduced.arm.name: reduced.depends_on_data for reduced in model.trial.reduced}
    weights = []
    posteriors = []
    for row in model.arm_rows():
        for name, component in row.result.components.items():
            names = [*row.names, ("Component", name)]
            has_predictive = row.result.log_predictive is not None
            weights.append(names + _weight_cells(component, depends_on_data[row.arm.name], has_predictive))
            posteriors.append(names + model.summary(component, words.arm_telling(model.trial.analysis)))
    console.show(Table.of(weights), "Weights of the components")
    console.show(Table.of(posteriors), "Posterior of each component")


def _baseline(model: ModelView) -> None:
    hazards = []
    weights = []
    for row in model.arm_rows():
        hazards += [row.names + cells for cells in hazard_rows(row.result.baseline, model.trial.level, NUMBERS)]
        weights += [row.names + cells for cells in weight_rows(row.result.baseline, NUMBERS)]
    console.show(Table.of(hazards).without_empty_columns(), "Events in time at risk, and the baseline hazard")
    console.show(Table.of(weights), "Weights of the baseline's components")


def _hyperparameter_remarks(trial: Trial) -> Iterator[str]:
    """Where a row of their table is not a plain posterior."""
    for arm in (*trial.reduced, *trial.reduced[0].hazards):
        for symbol in arm.arm.hyperparameters:
            if symbol in arm.maximised:
                yield f"{symbol} has no prior: its row is its estimate, which is taken as known."
            elif not all(symbol in arm.uses(component) for component in arm.components):
                yield f"The posterior of {symbol} is given a component that uses it."


def _hyperparameters(model: ModelView) -> None:
    posteriors = []
    thresholds = []
    for row in model.arm_rows():
        for name, posterior in row.result.hyperparameters.items():
            posteriors.append([*row.names, ("Name", name), *model.summary(posterior)])
            if threshold := posterior.threshold:
                cells = [
                    ("Event", f"{name} >= {given(threshold.value)}"),
                    ("Given its components", NUMBERS.prob(threshold.conditional)),
                    ("Joint with them", NUMBERS.prob(threshold.joint)),
                ]
                thresholds.append(row.names + cells)
    if not posteriors:
        return
    console.show(Table.of(posteriors), "Posterior of each hyperparameter")
    for remark in _hyperparameter_remarks(model.trial):
        console.remark(remark)
    console.show(Table.of(thresholds), "Threshold probabilities")


def _nuisance(model: ModelView) -> None:
    posteriors: list[Cells] = []
    thresholds: list[Cells] = []
    for scenario, result in model.scenarios.items():
        for name, posterior in result.nuisance.items():
            posteriors.append([("Scenario", scenario), ("Name", name), *model.summary(posterior)])
            if threshold := posterior.threshold:
                event = f"{name} >= {given(threshold.value)}"
                thresholds.append(
                    [("Scenario", scenario), ("Event", event), ("Probability", NUMBERS.prob(threshold.joint))]
                )
    console.show(Table.of(posteriors), "Posterior of each nuisance parameter")
    console.show(Table.of(thresholds), "Threshold probabilities of the nuisance parameters")


def _tail_cells(stage: str, tails: PredictiveTails | None) -> Cells:
    below, above = tail_cells(tails, NUMBERS) if tails else (MISSING, MISSING)
    return [(f"{stage} P(Y <= y)", below), (f"{stage} P(Y >= y)", above)]


def _checks(model: ModelView) -> None:
    table = Table.of(
        [
            *row.names,
            ("Log predictive", NUMBERS.num(row.result.log_predictive)),
            *_tail_cells("Prior", row.result.conflict),
            *_tail_cells("Posterior", row.result.posterior_predictive),
        ]
        for row in model.arm_rows()
    )
    console.show(table.without_empty_columns(), "Predictive checks")
    together = Table.of(
        [("Scenario", name), ("Log predictive", NUMBERS.num(result.log_predictive))]
        for name, result in model.scenarios.items()
        if result.log_predictive is not None
    )
    console.show(together, "Both arms' data together")


def show_scenarios(model: ModelView) -> None:
    final, *looks = model.by_look()
    if final.scenarios or not looks:
        _decision(final)
    for look in looks:
        show_look(look)
    _posterior(model)
    _questions(model)
    _arm_posteriors(model)
    _components(model)
    _baseline(model)
    _hyperparameters(model)
    _nuisance(model)
    _checks(model)
