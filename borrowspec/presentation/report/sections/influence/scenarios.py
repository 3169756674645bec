"""Each scenario with and without borrowing."""

from itertools import chain

from borrowspec.inference.criteria import MeanCriterion
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.sections.looks import any_at_a_look
from borrowspec.presentation.report.sections.summaries import verdict_without_borrowing
from borrowspec.presentation.tables.borrowing import amount_cell, estimate_cells
from borrowspec.presentation.tables.rows import observed_first
from borrowspec.presentation.tables.summaries import criterion_cell, thresholds_of
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.results.scenarios import ScenarioResult


def _amounts(context: Context, name: str) -> dict[str, str]:
    """What each arm borrows in a scenario, by its title. Data that state no size borrow information, not patients."""
    amounts = {}
    implied = context.plan.main.scenarios[name].n_is_implied
    for arm, n_is_implied in zip(context.plan.main.arms, implied, strict=False):
        borrowing = context.results.main.results[name].arms[arm.name].borrowing
        in_units = borrowing is not None and borrowing.patients is not None and not n_is_implied
        title, amount = amount_cell(borrowing, arm, in_units, context.numbers)
        amounts[f"{title}, {arm.name}" if arm.name else title] = amount
    return amounts


def _criterion_titles(context: Context) -> tuple[str, str]:
    """Of the value in the first criterion, with borrowing and without."""
    if any_at_a_look(context.results.main.results.values()):
        return "Value in the first criterion", "Value without borrowing"
    title = words.capital(words.first_probability(context.trial))
    if isinstance(context.trial.success[0], MeanCriterion):
        return title, "That mean without borrowing"
    return title, "Probability without borrowing"


def _criterion_cells(context: Context, result: ScenarioResult) -> Cells:
    """In the first criterion of the data's analysis, with borrowing and without. Dashes without a comparison."""
    plain = result.without_borrowing
    without = plain.criteria_without_borrowing + plain.futility_without_borrowing if plain else ()
    values: list[str] = [MISSING, MISSING]
    if without:
        threshold = thresholds_of(result, context.trial)[0]
        firsts = (result.criteria + result.futility)[0], without[0]
        values = [criterion_cell(first, threshold, context.numbers) for first in firsts]
    return list(zip(_criterion_titles(context), values, strict=True))


def scenario_table(context: Context) -> Table:
    """Empty if no scenario can be compared."""
    results = context.results.main.results
    if not any(result.is_compared for result in results.values()):
        return Table([], [])
    amounts = {name: _amounts(context, name) for name in observed_first(results)}
    titles = dict.fromkeys(chain.from_iterable(amounts.values()))
    rows = []
    for name in amounts:
        result = results[name]
        only_arm = result.borrowing.only_arm if result.borrowing else None
        cells: Cells = [("Scenario", words.label(name))]
        cells += [(title, amounts[name].get(title, MISSING)) for title in titles]
        span = result.posterior.lower, result.posterior.upper
        cells += estimate_cells(result.without_borrowing or only_arm, span, context.numbers, context.told)
        if context.trial.success:
            cells += _criterion_cells(context, result)
        rows.append(cells)
    return Table.of(rows).without_empty_columns()


def _is_decided_without_borrowing(result: ScenarioResult) -> bool:
    plain = result.without_borrowing
    return plain is not None and (result.look is None or plain.decision_without_borrowing is not None)


def verdicts(context: Context) -> Variables:
    """The scenarios whose verdict rests on borrowing, and whether every verdict is known to stand without it."""
    results = context.results.main.results
    decided = {name: result for name, result in results.items() if result.success is not None or result.decision}
    changes = {name: verdict_without_borrowing(decided[name]) for name in observed_first(decided)}
    known = all(map(_is_decided_without_borrowing, decided.values()))
    return {
        "changed": [{"name": name, "without": without} for name, without in changes.items() if without],
        "unchanged": bool(decided) and known and not any(changes.values()),
    }
