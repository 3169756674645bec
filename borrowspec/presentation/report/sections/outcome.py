"""The table of the results' first page: the decision and the estimate, with and without borrowing."""

from collections.abc import Iterator

from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING, Numbers
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.markup import Markup
from borrowspec.presentation.report.prose import typeset, unquoted
from borrowspec.presentation.report.sections.glance import BORROWING_METHOD, NONE_BORROWED
from borrowspec.presentation.tables.borrowing import HISTORY_WEIGHT, amount_cell
from borrowspec.presentation.tables.glance import PLAIN
from borrowspec.presentation.tables.summaries import (
    course,
    criterion_cell,
    interval_cell,
    interval_title,
    mean_cell,
    median_cell,
    thresholds_of,
    verdict,
    verdict_of,
)
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.words.phrases import Phrase, capital, phrase
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.results.summaries import Summary

SIGNS = {">": ">", ">=": "≥", "<": "<", "<=": "≤"}
Row = list[str]
"""A title, the cell under the planned analysis, and any without borrowing."""


def _decisions(result: ScenarioResult) -> Iterator[Row]:
    plain = result.without_borrowing
    if result.look:
        yield ["The rule says", verdict_of(result), *([course(plain.decision_without_borrowing)] if plain else [])]
    elif result.success is not None:
        row = ["Decision", verdict_of(result)]
        if plain and plain.success_without_borrowing is not None:
            row.append(verdict(plain.success_without_borrowing, plain.decision_without_borrowing))
        yield row


def _estimates(posteriors: list[Summary], context: Context) -> Iterator[Row]:
    """Of a ratio the median, and else the mean where each posterior has one."""
    told, numbers = context.told, context.numbers
    quantiles = [told.quantiles(posterior) for posterior in posteriors]
    unit = None if told.ratio else context.plan.main.parameter.unit
    subject = phrase("{} ({})", told.subject, unit) if unit else told.subject
    if told.has_log_axis or any(posterior.mean is None for posterior in posteriors):
        yield [phrase("Posterior median of {}", subject), *(median_cell(each, numbers) for each in quantiles)]
    else:
        yield [phrase("Posterior mean of {}", subject), *(mean_cell(each, numbers) for each in posteriors)]
    yield [interval_title(context.trial.level), *(interval_cell(each, numbers) for each in quantiles)]


def _criteria(result: ScenarioResult, context: Context) -> Iterator[Row]:
    trial, numbers, plain = context.trial, context.numbers, result.without_borrowing
    declared = trial.analysis.looks[result.look.number - 1] if result.look else trial.analysis
    judged = [result.criteria + result.futility]
    judged += [plain.criteria_without_borrowing + plain.futility_without_borrowing] if plain else []
    rules = zip(declared.success + declared.futility, thresholds_of(result, trial), strict=True)
    for index, (rule, threshold) in enumerate(rules):
        measure = words.measure_words(rule, trial, [result.look.fraction if result.look else 1.0])
        purpose = "success" if index < len(declared.success) else "futility"
        bound = f"{SIGNS[rule.comparison]}\u00a0{numbers.typed(threshold)}"
        first, *rest = measure.parts
        name = Phrase(capital(str(first).removeprefix("the ")), *rest)
        title = phrase("{} (for {}: {})", name, purpose, bound)
        yield [title, *(criterion_cell(each[index], threshold, numbers) for each in judged if each[index:])]


def _borrowed(result: ScenarioResult, context: Context, numbers: Numbers) -> Iterator[Row]:
    implied = context.plan.main.scenarios["observed"].n_is_implied
    for arm, n_is_implied in zip(context.plan.main.arms, implied, strict=False):
        measures = result.arms[arm.name].borrowing
        where = f", {arm.name}" if arm.name else ""
        if measures and measures.historical_weight is not None:
            yield [HISTORY_WEIGHT + where, numbers.prob(measures.historical_weight)]
        elif measures and measures.spike_weight is not None:
            yield [f"Weight on the spike{where}", numbers.prob(measures.spike_weight)]
        if measures and measures.gain is not None:
            title, amount = amount_cell(measures, arm, bool(measures.patients) and not n_is_implied, numbers)
            yield [title + where, amount, NONE_BORROWED]


def outcome_table(context: Context, with_criteria: bool = True) -> Variables:
    """What `outcome.md.j2` prints of the real data."""
    result = context.results.main.results["observed"]
    plain = result.without_borrowing
    posteriors = [result.posterior]
    if plain and plain.posterior_without_borrowing:
        posteriors.append(plain.posterior_without_borrowing)
    rows = [*_decisions(result), *_estimates(posteriors, context)]
    rows += _criteria(result, context) if with_criteria else []
    borrowed = list(_borrowed(result, context, context.numbers))
    header = ["", "As planned", PLAIN] if plain else ["", "As planned"]
    cells = [[typeset(title), *[*values, MISSING][: len(header) - 1]] for title, *values in rows + borrowed]
    influence = context.results.main.influence
    return {
        "outcome_table": Table(header, cells),
        "outcome_comparator": unquoted(influence.comparator) if plain and influence and influence.comparator else None,
        "outcome_method": Markup(BORROWING_METHOD) if any(row[2:] for row in borrowed) else None,
        "lacks_comparator": plain is None and influence is not None,
    }
