"""The tables that set the main model beside no borrowing."""

from collections.abc import Callable
from functools import partial

from borrowspec.errors import listing
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Number, given, size
from borrowspec.presentation.tables.borrowing import (
    HISTORY_WEIGHT,
    INFORMATION,
    SPIKE_WEIGHT,
    LikelyRange,
    estimate_cells,
    estimate_meaning,
    gain_number,
    influenced_arms,
    is_off_the_grid,
    link_cells,
    outcome_cell,
    span_of_means,
    weight_cells,
)
from borrowspec.presentation.tables.summaries import verdict
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.analysis.looks import show_look_without_borrowing
from borrowspec.presentation.terminal.analysis.view import NUMBERS, ModelView
from borrowspec.results.borrowing import BorrowingMeasures, Extremes, PlausibleBorrowing
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Arm

_SIZE = "Size borrowed"
"""Its unit may differ between the arms, which share a column."""


def _measure_cells(
    measures: BorrowingMeasures, span: LikelyRange, told: words.Telling, states_size: bool = True
) -> Cells:
    """Data that state no size borrow none."""
    return [
        *estimate_cells(measures, span, NUMBERS, told),
        *weight_cells(measures, NUMBERS),
        (INFORMATION, gain_number(measures.gain, NUMBERS)),
        (_SIZE, size(measures.patients if states_size else None)),
    ]


def _show_amounts(main: ModelView) -> None:
    analysis = main.trial.analysis
    told = words.arm_telling(analysis)
    rows = []
    for row in main.arm_rows():
        if row.result.borrowing:
            n_is_implied = analysis.scenarios[row.scenario].n_is_implied[analysis.arms.index(row.arm)]
            span = row.result.posterior.lower, row.result.posterior.upper
            rows.append(row.names + _measure_cells(row.result.borrowing, span, told, states_size=not n_is_implied))
    console.show(Table.of(rows).without_empty_columns(), "Borrowing")
    if rows and told.ratio:
        console.remark(estimate_meaning(told))
    influence = main.result.influence
    if rows and influence and influence.comparator:
        console.remark(f"Without borrowing means {influence.comparator}.")


def _show_decisions(main: ModelView) -> None:
    rows = []
    for name, scenario in main.scenarios.items():
        plain = scenario.without_borrowing
        if plain and (plain.criteria_without_borrowing or plain.futility_without_borrowing):
            cells = [
                ("Scenario", name),
                ("Verdict", verdict(plain.success_without_borrowing, plain.decision_without_borrowing)),
                *main.success_cells(plain.criteria_without_borrowing),
                *main.futility_cells(plain.futility_without_borrowing),
            ]
            rows.append(cells)
    console.show(Table.of(rows), "Decision without borrowing")


def _show_links(main: ModelView) -> None:
    rows = []
    for row in main.arm_rows():
        for link in row.result.borrowing.links if row.result.borrowing else ():
            cells = [(title.replace("’", "'"), cell) for title, cell in link_cells(link, NUMBERS)]
            rows.append([*row.names, ("Component", link.component), *cells])
    console.show(Table.of(rows).without_empty_columns(), "Links, at the median of any hyperparameter")


def _plausible_title(arm: Arm, plausible: PlausibleBorrowing, told: words.Telling) -> str:
    noun = f"observed {told.ratio}" if told.ratio else words.outcome_noun(arm.sampling.group_likelihood)
    subject = f"{arm.name} {noun}".strip()
    if plausible.control_events is not None:
        subject = f"treatment {noun}, with {given(plausible.control_events)} on control,"
    if plausible.exposure is not None:
        subject = f"{subject}, in a time at risk of {given(plausible.exposure)},"
    first, last = (outcome_cell(plausible.grid[key], told, NUMBERS) for key in ("from", "to"))
    step = given(plausible.grid["step"]) + (" on the log scale" if told.ratio else "")
    title = f"Borrowing over the plausible outcomes: {subject} from {first} to {last} in steps of {step}"
    beside = [
        outcome_cell(point.outcome, told, NUMBERS)
        for point in plausible.outcomes
        if is_off_the_grid(point.outcome, plausible)
    ]
    return f"{title}, and {listing(beside, 'and')}" if beside else title


def _extremes_table(plausible: PlausibleBorrowing, told: words.Telling) -> Table:
    measures: list[tuple[str, Extremes | None, Callable[[float], Number]]] = [
        (HISTORY_WEIGHT, plausible.historical_weight, NUMBERS.prob),
        (SPIKE_WEIGHT, plausible.spike_weight, NUMBERS.prob),
        (INFORMATION, plausible.gain, partial(gain_number, numbers=NUMBERS)),
        (_SIZE, plausible.patients, size),
    ]
    return Table.of(
        [
            ("", title),
            ("Smallest", rounded(extremes.smallest)),
            ("At", outcome_cell(extremes.smallest_at, told, NUMBERS)),
            ("Largest", rounded(extremes.largest)),
            ("At", outcome_cell(extremes.largest_at, told, NUMBERS)),
            ("Mean", rounded(extremes.mean)),
        ]
        for title, extremes, rounded in measures
        if extremes
    )


def _show_plausible(arm: Arm, plausible: PlausibleBorrowing, analysis: Analysis, everything: bool) -> None:
    of_outcomes, told = words.outcome_telling(analysis), words.arm_telling(analysis)
    extremes = _extremes_table(plausible, of_outcomes)
    console.show(extremes, _plausible_title(arm, plausible, of_outcomes))
    if extremes.rows and analysis.looks:
        console.remark("These are outcomes at the planned final size. At a look's size the borrowing may differ.")
    if everything:
        span = span_of_means(plausible)
        rows = [
            [
                ("Outcome", outcome_cell(point.outcome, of_outcomes, NUMBERS)),
                *_measure_cells(point.measures, span, told),
            ]
            for point in plausible.outcomes
        ]
        console.show(Table.of(rows).without_empty_columns(), "Borrowing at each outcome")


def show_borrowing(main: ModelView, everything: bool) -> None:
    """With `everything`, also the borrowing at each plausible outcome."""
    _show_amounts(main)
    final, *looks = main.by_look()
    _show_decisions(final)
    for look in looks:
        show_look_without_borrowing(look)
    _show_links(main)
    for arm, influence in influenced_arms(main.trial, main.result):
        if influence.plausible:
            _show_plausible(arm, influence.plausible, main.trial.analysis, everything)
    if main.result.influence and main.result.influence.held:
        held = listing((f"{name} = {NUMBERS.num(value)}" for name, value in main.result.influence.held.items()), "and")
        console.remark(f"Borrowing before the data holds each nuisance parameter at its prior median: {held}.")
