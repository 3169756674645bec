"""The steps of a derivation and its formulas, as the report's markup."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from borrowspec.analysis.derivation import StepOutline
from borrowspec.expressions.symbols import named, real
from borrowspec.graph.derivation import Notation, Step
from borrowspec.graph.derivation.blocks import Display, Math, Prose, StepBlock
from borrowspec.graph.derivation.forms import Applied, Between, Chance, FunctionName, probability
from borrowspec.graph.derivation.terms import DATA
from borrowspec.presentation.numbers import LARGEST_LOG, Numbers
from borrowspec.presentation.report.context import AnyContext, Context
from borrowspec.presentation.report.markup import Markup, joined, markup, math
from borrowspec.presentation.words.rules import is_about_log
from borrowspec.presentation.words.telling import telling
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredMean, Event, LookRule

_FORECAST = real(r"\text{predictive probability of success}")


def outline_in(context: AnyContext) -> StepOutline:
    """The steps that this report prints."""
    return StepOutline(context.trial, context.alternatives, context.derivation)


def markup_of(prose: Prose) -> Markup:
    return joined(math(part.latex) if isinstance(part, Math) else part for part in prose.parts)


def _block(block: StepBlock) -> dict[str, Any]:
    if isinstance(block, Prose):
        return {"kind": "prose", "text": markup_of(block)}
    if isinstance(block, Display):
        return {"kind": "equation", "latex": block.latex}
    rows = [[markup_of(cell) or "—" for cell in row] for row in block.rows]
    header = [markup_of(cell) for cell in block.header]
    return {"kind": "table", "caption": joined([markup_of(block.caption), "."]), "header": header, "rows": rows}


def step_of(step: Step) -> dict[str, Any]:
    """A step, as the template steps.md.j2 takes it."""
    return {"name": step.name, "title": markup_of(step.title), "blocks": [_block(block) for block in step.blocks]}


def quantity_of(name: str, analysis: Analysis, notation: Notation) -> sp.Symbol:
    """The symbol of the parameter, or of a derived quantity."""
    return notation.parameter if name == analysis.parameter.name else named(name)


def _compared(left: sp.Expr, comparison: str, right: sp.Expr) -> sp.Basic:
    return sp.Rel(left, right, comparison, evaluate=False)


def _as_ratio(log: sp.Expr | None) -> sp.Expr | None:
    """An end of an event. If it is a number that was not typed as the log of a ratio, that ratio is rounded."""
    if log is None:
        return None
    ratio = sp.exp(log)
    if ratio.is_number and not ratio.is_Rational and abs(log) < LARGEST_LOG:
        return sp.Rational(f"{float(ratio):.{Numbers().digits}g}")
    return ratio


def event_formula(event: Event, analysis: Analysis, notation: Notation) -> sp.Basic:
    """Such as θ > 0, -1 < θ <= 1 or HR < 0.8."""
    if is_about_log(event, analysis):
        symbol = telling(analysis).symbol
        event = replace(event, quantity=symbol, lower=_as_ratio(event.lower), upper=_as_ratio(event.upper))
    quantity = quantity_of(event.quantity, analysis, notation)
    if event.upper is None:
        return _compared(quantity, ">=" if event.closed[0] else ">", event.lower)
    below_upper = _compared(quantity, "<=" if event.closed[1] else "<", event.upper)
    if event.lower is None:
        return below_upper
    return Between(_compared(event.lower, "<=" if event.closed[0] else "<", quantity), below_upper)


def chance_of(event: Event, analysis: Analysis, notation: Notation) -> Chance:
    """Its posterior probability."""
    return probability(event_formula(event, analysis, notation), DATA)


def chance_title(event: Event, context: Context) -> Markup:
    """The heading of a column of its posterior probabilities."""
    notation = context.derivation.notation
    return markup("Probability that {}", math(notation.latex(event_formula(event, context.plan.main, notation))))


def mean_of(event: Event, analysis: Analysis, notation: Notation) -> Applied:
    """The posterior mean of the quantity that it is about."""
    return FunctionName(r"\mathrm{E}", [quantity_of(event.quantity, analysis, notation)], [DATA])()


def measure_of(criterion: LookRule, analysis: Analysis, notation: Notation) -> sp.Expr:
    """What a criterion compares with its threshold."""
    if isinstance(criterion, DeclaredForecast):
        return _FORECAST
    if isinstance(criterion, DeclaredMean):
        return mean_of(criterion.event, analysis, notation)
    return chance_of(criterion.event, analysis, notation)


def criteria_of(criteria: Sequence[LookRule], context: Context) -> list[Markup]:
    """Each criterion as a formula, such as Pr(θ > 0 | y) > 0.975 or E(θ | y) > 0.2."""
    notation = context.derivation.notation
    formulas = []
    for criterion in criteria:
        measure = measure_of(criterion, context.plan.main, notation)
        formulas.append(math(notation.latex(_compared(measure, criterion.comparison, criterion.threshold))))
    return formulas
