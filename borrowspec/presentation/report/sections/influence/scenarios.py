"""Each scenario with and without borrowing."""

from itertools import chain

from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.sections.summaries import verdict_without_borrowing
from borrowspec.presentation.tables.borrowing import amount_cell, estimate_cells
from borrowspec.presentation.tables.rows import observed_first
from borrowspec.presentation.tables.summaries import criterion_cells
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.results.borrowing import WithoutBorrowing
from borrowspec.results.scenarios import ScenarioResult


def _without_borrowing(result: ScenarioResult) -> WithoutBorrowing | None:
    return result.borrowing.verdict if result.borrowing else None


def _is_compared(result: ScenarioResult) -> bool:
    """Whether the analysis without borrowing gave it a mean or a probability."""
    plain = _without_borrowing(result)
    if plain is None:
        return False
    probabilities = [criterion.probability for criterion in plain.criteria_without_borrowing[:1]]
    return any(value is not None for value in (plain.estimate_without_borrowing, *probabilities))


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


def _probability_cells(context: Context, result: ScenarioResult) -> Cells:
    """In the first criterion of success, with borrowing and without. Dashes where there is no comparison."""
    trial = context.trial
    plain = _without_borrowing(result)
    with_it: str = MISSING
    without_it: str = MISSING
    if plain and plain.criteria_without_borrowing:
        with_it = criterion_cells(result.criteria, trial.success, context.numbers)[0]
        without_it = criterion_cells(plain.criteria_without_borrowing, trial.success, context.numbers)[0]
    return [(words.capital(words.first_probability(trial)), with_it), ("Probability without borrowing", without_it)]


def scenario_table(context: Context) -> Table:
    """Empty if no scenario can be compared."""
    results = context.results.main.results
    if not any(map(_is_compared, results.values())):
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
        cells += estimate_cells(_without_borrowing(result) or only_arm, span, context.numbers)
        if context.trial.success:
            cells += _probability_cells(context, result)
        rows.append(cells)
    return Table.of(rows).without_empty_columns()


def verdicts(context: Context) -> Variables:
    """The scenarios whose verdict rests on borrowing, and whether every verdict is known to stand without it."""
    decided = {name: result for name, result in context.results.main.results.items() if result.success is not None}
    changes = {name: verdict_without_borrowing(decided[name]) for name in observed_first(decided)}
    known = all(map(_without_borrowing, decided.values()))
    return {
        "changed": [{"name": name, "without": without} for name, without in changes.items() if without],
        "unchanged": bool(decided) and known and not any(changes.values()),
    }
