"""What several sections say of a prior or a posterior, and of a verdict."""

from collections.abc import Iterable, Iterator, Mapping

from borrowspec.expressions.symbols import named
from borrowspec.graph.derivation import Notation
from borrowspec.graph.reduction import ReducedArm
from borrowspec.presentation.courses import COURSES
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.markup import Markup, emphasis, markup, math
from borrowspec.presentation.report.sections.typeset import chance_title, quantity_of
from borrowspec.presentation.tables.summaries import mean_cell, median_cell, summary_cells
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.words import telling
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.results.summaries import RatioSummary, Summary
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_rules import DeclaredMean, PosteriorRule

NO_NUMBER = ("no_moment", "beyond_float", "remote_tails")
"""Diagnostics that only say why a summary is absent."""
SAID_ELSEWHERE = ("no_ess", "no_conflict", "improper_prior")
"""Diagnostics that a scenario repeats from its prior, where the report has them already."""

NamedSummary = tuple[str, Summary | RatioSummary]
"""A name, as markup, and its summary."""


def lacks_moments(summaries: Iterable[Summary | RatioSummary]) -> bool:
    return any(isinstance(summary, Summary) and None in (summary.mean, summary.variance) for summary in summaries)


def _own_quantities(
    analysis: Analysis, notation: Notation, parameter: Summary, derived: Mapping[str, Summary]
) -> Iterator[NamedSummary]:
    """The parameter, after any ratio that it is the log of. That has moments only if it is a derived quantity."""
    told, symbol = telling(analysis), math(notation.latex(notation.parameter))
    if told.ratio:
        name = markup("{}, the {}", math(notation.latex(named(told.symbol))), told.ratio)
        yield name, derived.get(told.symbol) or told.quantiles(parameter)
    yield markup("{}, its logarithm", symbol) if told.ratio else symbol, parameter


def derived_quantities(analysis: Analysis, notation: Notation, derived: Mapping[str, Summary]) -> list[NamedSummary]:
    return [(math(notation.latex(quantity_of(key, analysis, notation))), summary) for key, summary in derived.items()]


def quantities(
    analysis: Analysis, notation: Notation, parameter: Summary, derived: Mapping[str, Summary]
) -> list[NamedSummary]:
    """Both of those, with the ratio once."""
    others = {key: summary for key, summary in derived.items() if key != telling(analysis).symbol}
    return [*_own_quantities(analysis, notation, parameter, derived), *derived_quantities(analysis, notation, others)]


def quantity_table(rows: Iterable[NamedSummary], context: Context) -> Table:
    level = context.trial.level
    return Table.of([("Quantity", name), *summary_cells(summary, level, context.numbers)] for name, summary in rows)


def criterion_title(rule: PosteriorRule, context: Context) -> Markup:
    """The heading of a column of the probabilities or the means in a criterion."""
    if not isinstance(rule, DeclaredMean):
        return chance_title(rule.event, context)
    notation = context.derivation.notation
    return markup(
        "Mean of {} in the rule", math(notation.latex(quantity_of(rule.event.quantity, context.plan.main, notation)))
    )


def centre_cell(summary: Summary | RatioSummary, centre: str, numbers: Numbers) -> tuple[str, str]:
    """The posterior mean or median, as `centre_name` chose."""
    if centre == "mean" and isinstance(summary, Summary):
        return "Posterior mean", mean_cell(summary, numbers)
    return "Posterior median", median_cell(summary, numbers)


def centre_name(posteriors: Iterable[Summary | RatioSummary]) -> str:
    """What a column can show for all of them: the mean, or else the median."""
    return "mean" if all(isinstance(each, Summary) and each.mean is not None for each in posteriors) else "median"


def number_of(arm: ReducedArm, name: str) -> str:
    """A component's number in the derivation; for a group, the range of its members'."""
    first = arm.by_name[name][0] + 1
    last = arm.by_name[name][-1] + 1
    return str(first) if first == last else f"{first}–{last}"


def verdict_without_borrowing(result: ScenarioResult) -> Markup | None:
    """Words that follow "without it", if borrowing changes the verdict. None if it does not, or if that is unknown."""
    plain = result.without_borrowing
    if plain is None:
        return None
    decision = plain.decision_without_borrowing
    if decision and result.decision and decision != result.decision:
        if result.look:
            courses = emphasis(COURSES[decision]), emphasis(COURSES[result.decision])
            return markup("the rule would say {} in place of {}", *courses)
        return markup("the outcome would be {} in place of {}", emphasis(decision), emphasis(result.decision))
    if result.look is None and plain.success_without_borrowing not in (None, result.success):
        return markup("the trial would {}", "not succeed" if result.success else "succeed")
    return None
