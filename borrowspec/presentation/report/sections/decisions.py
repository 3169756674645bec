"""The probabilities that a scenario is asked for, and how each criterion judges them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import sympy as sp

from borrowspec.expressions.symbols import real
from borrowspec.graph.derivation.forms import indexed, ordered_sum
from borrowspec.graph.derivation.layout import arranged
from borrowspec.graph.derivation.steps.contrast import contrast_cdf
from borrowspec.graph.derivation.terms import WHOLE_CDF
from borrowspec.graph.nodes import Point
from borrowspec.presentation.numbers import Number, given
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.sections.typeset import measure_of
from borrowspec.presentation.report.sections.worked import Substitutions, Worked, last_side, term_of_cdf
from borrowspec.presentation.tables.summaries import criterion_cell
from borrowspec.results.inputs import CriterionInputs
from borrowspec.results.scenarios import ArmResult, ScenarioResult
from borrowspec.results.summaries import Judgement
from borrowspec.spec.planned_rules import DeclaredCriterion, LookRule

Purpose = Literal["success", "futility"]

_LOWER, _UPPER = real("l"), real("u")
_WITHIN = real("P_{k}")
"""The probability of an event within component k."""
_NEGLIGIBLE = 1e-8


def _between(cdfs: dict[sp.Symbol, list[sp.Expr]]) -> sp.Expr:
    """The probability between the ends, from the terms of the distribution function at each."""
    below_lower = [-term for term in cdfs.get(_LOWER, [])]
    return ordered_sum(*cdfs.get(_UPPER, [sp.S.One]), *below_lower)


def _by_component(worked: Worked, within: Mapping[str, float], result: Number) -> str:
    """Each posterior weight times the probability within that component, for the components that `within` has."""
    names = dict.fromkeys(component.name for component in worked.arm.components)
    terms = []
    chances = {}
    for name, label in zip(names, worked.parts, strict=True):
        if name in within:
            symbol = indexed(_WITHIN, label)
            chances[symbol] = worked.numbers.share(within[name]) if within[name] > _NEGLIGIBLE else given(0)
            terms.append(term_of_cdf(symbol, label))
    sign = r"\approx" if any(shown in ("0", "1") for shown in chances.values()) else "="
    return f"{sign} {worked.filled(ordered_sum(*terms), {**worked.figures, **chances}, result)}"


def _in_closed_form(worked: Worked, ends: Substitutions, result: Number) -> str | None:
    """The components' distribution functions with their numbers in, if all are closed forms."""
    # An upper tail is summed as such: 1 minus rounded terms would lose a small one.
    is_upper_tail = _UPPER not in ends
    terms = {}
    figures = dict(ends)
    for end in ends:
        closed = worked.cdf(end, is_upper_tail)
        if closed is None:
            return None
        terms[end] = closed[0]
        figures |= closed[1]
    formula = ordered_sum(*terms[_LOWER]) if is_upper_tail else _between(terms)
    return f"= {worked.filled(formula, figures, result, '')}"


def _has_atom(worked: Worked) -> bool:
    return any(isinstance(component.distribution, Point) for component in worked.arm.components)


def _sides(
    arms: Sequence[Worked], contrast: str | None, ends: Substitutions, within: Mapping[str, float], result: Number
) -> list[str]:
    """A probability from the distribution function, and then from each component's: its formula, or else its number."""
    worked = arms[0]
    if not ends or any(map(_has_atom, arms)):
        return []
    if contrast and not set(arms[0].arm.shared).isdisjoint(arms[1].arm.shared):
        # The formula below holds only given what the arms share.
        return []
    if contrast:
        # An end of 0 or 1 is put in exactly, so that the formula simplifies.
        values = {symbol: sp.Integer(end.value) if end.value in (0, 1) else symbol for symbol, end in ends.items()}
        cdfs = {symbol: [contrast_cdf(contrast, worked.arm.graph.scale, value)] for symbol, value in values.items()}
        return [f"= {worked.filled(_between(cdfs), ends, result, '')}"]
    whole = _between({symbol: [WHOLE_CDF(symbol)] for symbol in ends})
    sides = [f"= {worked.filled(whole, ends, result, '')}"]
    if closed := _in_closed_form(worked, ends, result):
        sides.append(closed)
    elif worked.is_written_out and within:
        sides.append(_by_component(worked, within, result))
    return sides


def _within_components(arm: ArmResult, purpose: Purpose, index: int) -> dict[str, float]:
    """One criterion's probability under each component that has any weight. Empty unless all of those are known."""
    within = {}
    for name, workings in arm.workings.components.items() if arm.workings else ():
        if arm.components[name].posterior_weight:
            results = workings.criteria if purpose == "success" else workings.futility
            probability = results[index].value if results else None
            if probability is None:
                return {}
            within[name] = probability
    return within


def _criteria(
    purpose: Purpose, scenario: ScenarioResult, context: Context
) -> Iterator[tuple[LookRule, CriterionInputs, Judgement]]:
    """Each criterion as declared, its numbers and its result: at the data's look, or else at the final analysis."""
    analysis = context.plan.main
    declared = analysis.looks[scenario.look.number - 1] if scenario.look else analysis
    inputs = scenario.look or context.results.main.inputs
    if purpose == "success":
        return zip(declared.success, inputs.criteria, scenario.criteria, strict=True)
    return zip(declared.futility, inputs.futility, scenario.futility, strict=True)


def judged(purpose: Purpose, scenario: ScenarioResult, arms: Sequence[Worked], context: Context) -> Iterator[Variables]:
    """Each criterion of success, or of futility: its value, its threshold, and whether it is met.

    A posterior probability is worked out. A criterion without a value is left out.
    """
    analysis = context.plan.main
    numbers = context.numbers
    notation = context.derivation.notation
    for index, (declared, values, result) in enumerate(_criteria(purpose, scenario, context)):
        if result.value is None:
            continue
        shown = criterion_cell(result, values.threshold, numbers)
        sides = []
        if isinstance(declared, DeclaredCriterion):
            bounds = {_LOWER: values.lower, _UPPER: values.upper}
            ends: Substitutions = {symbol: numbers.typed(end) for symbol, end in bounds.items() if end is not None}
            within = _within_components(scenario.arms[analysis.arms[0].name], purpose, index)
            sides = _sides(arms, analysis.parameter.contrast, ends, within, shown)
        name = notation.printer("").latex(measure_of(declared, analysis, notation))
        yield {
            "latex": arranged([[name, *sides, last_side(shown)]]),
            "comparison": declared.comparison,
            "threshold": numbers.typed(values.threshold),
            "met": result.met,
        }
