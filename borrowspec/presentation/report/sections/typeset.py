"""Words, messages, the steps of a derivation and its formulas, as the report's markup."""

import math as floats
import re
from collections.abc import Callable, Iterable
from typing import Any

import sympy as sp

from borrowspec.expressions.symbols import named
from borrowspec.graph.derivation.forms import Notated, notated, probability
from borrowspec.graph.derivation.names import latex_of
from borrowspec.graph.derivation.notation import Notation
from borrowspec.graph.derivation.steps import Block, Display, Math, Prose, Step
from borrowspec.graph.derivation.terms import DATA
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Number, Numbers, given
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.markup import Markup, emphasis, joined, markup, math
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Analysis, DeclaredCriterion, Event

_COMPARISONS = {">": ">", "<": "<", ">=": r"\ge", "<=": r"\le"}


def typeset(text: str) -> Markup:
    """Marked words, with each symbol as math and each label in italics."""
    parts = re.split(f"([{words.SYMBOL}{words.LABEL}])(.*?)\\1", text, flags=re.DOTALL)
    marked = (
        math(latex_of(name)) if mark == words.SYMBOL else emphasis(name)
        for mark, name in zip(parts[1::3], parts[2::3], strict=True)
    )
    return joined(part for pair in zip(parts[::3], [*marked, ""], strict=True) for part in pair)


def unquoted(message: str) -> Markup:
    """A message of the analysis, with its quoted names set as the report sets names."""
    message = message.replace("protective component 'protective'", "protective component")
    message = re.sub(r"(?<!\w)'(.+?)'(?!\w)", lambda name: words.LABEL + words.label(name[1]) + words.LABEL, message)
    return typeset(re.sub(r"\b(arm|parameter|prior)'s", r"\1’s", message))


def messages(output: Json, wanted: Callable[[str], bool]) -> list[Markup]:
    """Of the diagnostics with the wanted codes."""
    return [unquoted(own["message"]) for own in output["diagnostics"] if wanted(own["code"])]


def claims(trial: Trial) -> list[Markup]:
    """The event of each criterion of success."""
    with words.names_marked():
        return [typeset(words.event_words(criterion.event, trial)) for criterion in trial.analysis.success]


def criterion_sentence(trial: Trial, index: int, event: Markup) -> Markup:
    """What a criterion of success is about. One that asks for a low probability does not claim its event."""
    alone = len(trial.success) == 1
    if trial.success[index].sign < 0:
        return markup(
            "{} asks for a low probability that {}.", "The rule" if alone else f"Criterion {index + 1}", event
        )
    if alone:
        return markup("The claim is that {}.", event)
    return markup("Criterion {} concerns the claim that {}.", index + 1, event)


def first_probability(trial: Trial) -> str:
    """What to call the probability in the first criterion of success."""
    if len(trial.success) > 1:
        return "probability in criterion 1"
    return "probability of the claim" if trial.success[0].sign > 0 else "probability in the rule"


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
