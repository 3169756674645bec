"""The real data at a glance: the decision and the estimate, with and without borrowing."""

from collections.abc import Callable, Iterator

from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING, Number, Numbers
from borrowspec.presentation.tables.borrowing import HISTORY_WEIGHT, leading_amount
from borrowspec.presentation.tables.glance import NONE_BORROWED, PLAIN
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


def _estimates(posteriors: list[Summary], trial: Trial, numbers: Numbers) -> Iterator[Row]:
    """Of a ratio the median, and else the mean where each posterior has one."""
    told = words.telling(trial.analysis)
    quantiles = [told.quantiles(posterior) for posterior in posteriors]
    unit = None if told.ratio else trial.analysis.parameter.unit
    subject = phrase("{} ({})", told.subject, unit) if unit else told.subject
    if told.has_log_axis or any(posterior.mean is None for posterior in posteriors):
        yield [phrase("Posterior median of {}", subject), *(median_cell(each, numbers) for each in quantiles)]
    else:
        yield [phrase("Posterior mean of {}", subject), *(mean_cell(each, numbers) for each in posteriors)]
    # A spreadsheet would split the whole column for a pair of values, so they are kept as text.
    intervals = [interval_cell(each, numbers) for each in quantiles]
    yield [interval_title(trial.level), *(Number(cell, " to ".join(map(repr, cell.value))) for cell in intervals)]


def _criteria(result: ScenarioResult, trial: Trial, numbers: Numbers) -> Iterator[Row]:
    plain = result.without_borrowing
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


def _borrowed(result: ScenarioResult, trial: Trial, numbers: Numbers) -> Iterator[Row]:
    implied = trial.analysis.scenarios["observed"].n_is_implied
    for arm, n_is_implied in zip(trial.analysis.arms, implied, strict=False):
        measures = result.arms[arm.name].borrowing
        where = f", {arm.name}" if arm.name else ""
        if measures and measures.historical_weight is not None:
            yield [HISTORY_WEIGHT + where, numbers.prob(measures.historical_weight)]
        elif measures and measures.spike_weight is not None:
            yield [f"Weight on the spike{where}", numbers.prob(measures.spike_weight)]
        if measures and measures.gain is not None:
            title, amount = leading_amount(measures, arm, bool(measures.patients) and not n_is_implied, numbers)
            yield [title + where, amount, NONE_BORROWED]


def outcome_table(
    trial: Trial,
    result: ScenarioResult,
    numbers: Numbers,
    typeset: Callable[[str], str] = str,
    with_criteria: bool = True,
) -> Table:
    """`result` is that of the real data."""
    plain = result.without_borrowing
    posteriors: list[Summary] = [result.posterior]
    if plain and plain.posterior_without_borrowing:
        posteriors.append(plain.posterior_without_borrowing)
    rows = [*_decisions(result), *_estimates(posteriors, trial, numbers)]
    rows += _criteria(result, trial, numbers) if with_criteria else []
    rows += _borrowed(result, trial, numbers)
    header = ["", "As planned", PLAIN] if plain else ["", "As planned"]
    return Table(header, [[typeset(title), *[*cells, MISSING][: len(header) - 1]] for title, *cells in rows])
