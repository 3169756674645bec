"""Borrowing across the plausible outcomes of one arm."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from borrowspec.analysis.outcome_sweep import round_step
from borrowspec.presentation import words
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.presentation.numbers import given
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.lines import LinePanel, has_values, line_figure
from borrowspec.presentation.tables.borrowing import (
    HISTORY_WEIGHT,
    SPIKE_WEIGHT,
    amount_cell,
    divides,
    estimate_cells,
    estimate_meaning,
    is_off_the_grid,
    outcome_cell,
    span_of_means,
    weight_cells,
)
from borrowspec.presentation.tables.rows import thinned
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.words.phrases import phrase
from borrowspec.results.borrowing import PlausibleBorrowing, PlausibleOutcome
from borrowspec.spec.planned_arms import Arm

_MOST_ROWS = 9
_FEWEST_ROUND_ROWS = 5
_WITH = "With borrowing"


def _null_name(context: Context) -> str:
    """A margin of non-inferiority is no absence of an effect."""
    return "no effect" if context.plan.main.parameter.null_value == 0 else "null value"


def _panels(context: Context, arm: Arm, plausible: PlausibleBorrowing) -> list[LinePanel]:
    analysis = context.plan.main
    group = arm.sampling.groups[0]
    x_label = words.told_outcome_label(analysis, arm.name or group.name)
    x_told, told = words.outcome_telling(analysis), words.arm_telling(analysis)
    outcomes = [point.outcome for point in plausible.outcomes]
    measures = [point.measures for point in plausible.outcomes]
    marks = [] if plausible.no_effect is None else [(plausible.no_effect, _null_name(context))]

    def panel(title: str, y_label: str, lines: Mapping[str, Sequence[float | None]], **style: Any) -> LinePanel:
        drawn = {name: line for name, line in lines.items() if has_values(line)}
        counts = not group.likelihood.is_normal
        return LinePanel(title, x_label, y_label, outcomes, drawn, marks=marks, whole=counts, x_told=x_told, **style)

    weights = {}
    if plausible.historical_weight:
        weights[_WITH] = [measure.historical_weight for measure in measures]
    if plausible.spike_weight:
        weights["The spike alone" if weights else _WITH] = [measure.spike_weight for measure in measures]
    means = {
        _WITH: [measure.estimate for measure in measures],
        "Without borrowing": [measure.estimate_without_borrowing for measure in measures],
    }
    amounts = [measure.patients if plausible.patients else measure.gain for measure in measures]
    amount_label = words.capital(words.unit_of(arm)) if plausible.patients else "Information (trial = 1)"
    mean_label = words.told_label(analysis, brief=True)
    if arm.name:
        mean_label = words.arm_label(arm.sampling.likelihood, analysis.parameter)
    weight_title = HISTORY_WEIGHT if plausible.historical_weight else SPIKE_WEIGHT
    return [
        panel(weight_title, "Posterior weight", weights, probability=True),
        panel("Estimate" if told.ratio else "Posterior mean", mean_label, means, y_told=told),
        panel("Amount borrowed", amount_label, {_WITH: amounts}, levels=[0]),
    ]


def _round_outcomes(plausible: PlausibleBorrowing) -> list[float]:
    """A few of the outcomes: the multiples of a round step, if enough are."""
    outcomes = [point.outcome for point in plausible.outcomes]
    if len(outcomes) <= _MOST_ROWS + 2:
        return outcomes
    grid = plausible.grid
    step = round_step((grid["to"] - grid["from"]) / _MOST_ROWS, whole=False)
    if not divides(grid["step"], step):
        step = grid["step"] * math.ceil(step / grid["step"])
    chosen = [outcome for outcome in outcomes if divides(step, outcome)]
    return chosen if len(chosen) >= _FEWEST_ROUND_ROWS else thinned(outcomes, _MOST_ROWS - 2)


def _shown(plausible: PlausibleBorrowing) -> list[PlausibleOutcome]:
    """The round outcomes, those that get a remark, and those after which most and least is borrowed."""
    wanted = {*_round_outcomes(plausible), plausible.agreement, plausible.no_effect}
    if amount := plausible.patients or plausible.gain:
        wanted |= {amount.largest_at, amount.smallest_at}
    return [point for point in plausible.outcomes if point.outcome in wanted]


def _table(context: Context, arm: Arm, plausible: PlausibleBorrowing) -> Table:
    numbers = context.numbers
    span = span_of_means(plausible)
    analysis = context.plan.main
    of_outcomes = words.outcome_telling(analysis)
    title = (
        words.told_outcome_label(analysis) if of_outcomes.ratio else words.outcome_label(arm.sampling.group_likelihood)
    )
    remarks = {"like history": plausible.agreement, _null_name(context): plausible.no_effect}
    table = Table.of(
        [
            (title, outcome_cell(point.outcome, of_outcomes, numbers)),
            *weight_cells(point.measures, numbers),
            *estimate_cells(point.measures, span, numbers, words.arm_telling(analysis)),
            amount_cell(point.measures, arm, plausible.patients is not None, numbers),
            ("Remark", ", ".join(remark for remark, outcome in remarks.items() if outcome == point.outcome)),
        ]
        for point in _shown(plausible)
    )
    return table.without_empty_columns()


def _size(context: Context, arm: Arm, plausible: PlausibleBorrowing) -> str:
    """The size at which the outcomes are gone through."""
    planned = words.size_words(arm, arm.sampling.planned, context.trial)
    if plausible.exposure is None:
        return planned
    exposure = words.amount_words(given(plausible.exposure), arm)
    return phrase("{}, with the {} that history leads one to expect of them", planned, exposure)


def sweep(context: Context, arm: Arm, plausible: PlausibleBorrowing) -> Variables:
    """The JSON of `plausible`, with the words, the table and the figure that tell of it."""
    likelihood = arm.sampling.group_likelihood
    table = _table(context, arm, plausible)
    amount = plausible.patients or plausible.gain
    at_no_effect = [point for point in plausible.outcomes if point.outcome == plausible.no_effect]
    return {
        **worded_json(plausible),
        "arm": arm.name,
        "told": words.arm_telling(context.plan.main),
        "printed": partial(outcome_cell, told=words.outcome_telling(context.plan.main), numbers=context.numbers),
        "meaning": estimate_meaning(words.arm_telling(context.plan.main)),
        "counts": not likelihood.is_normal,
        "nouns": likelihood.words.outcome,
        "unit": words.unit_of(arm),
        "size": _size(context, arm, plausible),
        "amount": worded_json(amount) if amount else None,
        "in_patients": plausible.patients is not None,
        "at_no_effect": worded_json(at_no_effect[0]) if at_no_effect else None,
        "span": span_of_means(plausible),
        "null_name": _null_name(context),
        **vars(table),
        "thinned": len(table.rows) < len(plausible.outcomes),
        "uneven": any(is_off_the_grid(point.outcome, plausible) for point in plausible.outcomes),
        "figure": partial(line_figure, _panels(context, arm, plausible)),
    }
