"""The steps of a derivation and its formulas, as the report's markup."""

import math as floats
from collections.abc import Iterable
from typing import Any

import sympy as sp

from borrowspec.expressions.symbols import named
from borrowspec.graph.derivation.forms import Notated, notated, probability
from borrowspec.graph.derivation.notation import Notation
from borrowspec.graph.derivation.steps import Block, Display, Math, Prose, Step
from borrowspec.graph.derivation.terms import DATA
from borrowspec.presentation.numbers import Number, Numbers, given
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.markup import Markup, joined, markup, math
from borrowspec.spec.plan import Analysis, DeclaredCriterion, Event

_COMPARISONS = {">": ">", "<": "<", ">=": r"\ge", "<=": r"\le"}


def markup_of(prose: Prose) -> Markup:
    return joined(math(part.latex) if isinstance(part, Math) else part for part in prose.parts)


def _block(block: Block) -> dict[str, Any]:
    if isinstance(block, Prose):
        return {"kind": "prose", "text": markup_of(block)}
    if isinstance(block, Display):
        return {"kind": "equation", "latex": block.latex}
    rows = [[markup_of(cell) or "—" for cell in row] for row in block.rows]
    header = [markup_of(cell) for cell in block.header]
    return {"kind": "table", "caption": joined([markup_of(block.caption), "."]), "header": header, "rows": rows}


def step_of(step: Step) -> dict[str, Any]:
    return {"name": step.name, "title": markup_of(step.title), "blocks": [_block(block) for block in step.blocks]}


def unseen(steps: Iterable[Step], seen: list[Step]) -> list[Step]:
    """Those that would say something new. They join `seen`."""

    def repeats(step: Step, other: Step) -> bool:
        return step.name == other.name and (step.general or step.blocks == other.blocks)

    new = [step for step in steps if not any(repeats(step, other) for other in seen)]
    seen += new
    return new


def share(value: float, numbers: Numbers) -> Number:
    """A weight inside a formula, where a bound such as "> 0.9999" cannot stand."""
    digits = (digits for digits in range(numbers.digits, 9) if round(value, digits) < 1)
    return numbers.num(value, next(digits, None)) if round(value, 8) < 1 else given(1)


def typed(value: float, numbers: Numbers) -> Number:
    """A value that follows from the spec alone: with all its digits if it is a short decimal."""
    is_short = floats.isclose(float(f"{value:.10g}"), value, rel_tol=1e-14)
    if not is_short and 0 < value < 1:
        return share(value, Numbers(numbers.digits + 1))
    return given(value) if is_short else numbers.num(value, numbers.digits + 1)


def quantity_of(name: str, analysis: Analysis, notation: Notation) -> sp.Symbol:
    return notation.parameter if name == analysis.parameter.name else named(name)


def event_formula(event: Event, analysis: Analysis, notation: Notation) -> Notated:
    quantity = quantity_of(event.quantity, analysis, notation)
    first, second = (r"\le" if closed else "<" for closed in event.closed)
    if event.upper is None:
        return notated(r"#1 \ge #2" if event.closed[0] else "#1 > #2", quantity, event.lower)
    if event.lower is None:
        return notated(f"#1 {second} #2", quantity, event.upper)
    return notated(f"#1 {first} #2 {second} #3", event.lower, quantity, event.upper)


def chance_of(event: Event, analysis: Analysis, notation: Notation) -> Notated:
    """Its posterior probability."""
    return probability(event_formula(event, analysis, notation), DATA)


def chance_title(event: Event, context: Context) -> Markup:
    """Of a column of its posterior probabilities."""
    notation = context.derivation.notation
    return markup("Probability that {}", math(notation.latex(event_formula(event, context.plan.main, notation))))


def criteria_of(criteria: tuple[DeclaredCriterion, ...], context: Context) -> list[Markup]:
    notation = context.derivation.notation
    chances = (chance_of(criterion.event, context.plan.main, notation) for criterion in criteria)
    return [
        math(notation.latex(notated(f"#1 {_COMPARISONS[criterion.comparison]} #2", chance, criterion.threshold)))
        for criterion, chance in zip(criteria, chances, strict=True)
    ]
