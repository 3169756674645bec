"""The probabilities that a scenario is asked for, and how each criterion judges them."""

from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from borrowspec.expressions.symbols import real
from borrowspec.graph.derivation.forms import indexed, ordered_sum
from borrowspec.graph.derivation.layout import arranged
from borrowspec.graph.derivation.steps.contrast import contrast_cdf
from borrowspec.graph.derivation.terms import WHOLE_CDF
from borrowspec.graph.nodes import Point
from borrowspec.inference.arms import ArmPosterior
from borrowspec.inference.quantities import Region
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.presentation.numbers import Number, given
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.sections.typeset import chance_of, share, typed
from borrowspec.presentation.report.sections.worked import Figures, Worked, last_side, term_of_cdf
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.summaries import CriterionResult
from borrowspec.spec.plan import DeclaredCriterion, Event

_LOWER, _UPPER = real("l"), real("u")
_WITHIN = real("P_{k}")
"""The probability of an event within component k."""
_NEGLIGIBLE = 1e-8


def _between(cdfs: dict[sp.Symbol, list[sp.Expr]]) -> sp.Expr:
    """The probability between the ends, from the terms of the distribution function at each."""
    below_lower = [-term for term in cdfs.get(_LOWER, [])]
    return ordered_sum(*cdfs.get(_UPPER, [sp.S.One]), *below_lower)


def _by_component(worked: Worked, region: Region, posterior: ArmPosterior, result: Number) -> str:
    """Each posterior weight times the probability within that component."""
    names = dict.fromkeys(component.name for component in worked.arm.components)
    terms, chances = [], {}
    for name, (label, part) in zip(names, worked.parts.items(), strict=True):
        if part["posterior_weight"] > 0:
            chance = float(region.probability(posterior.component(worked.arm.groups[name])).value[0])
            chances[indexed(_WITHIN, label)] = share(chance, worked.numbers) if chance > _NEGLIGIBLE else given(0)
            terms.append(term_of_cdf(indexed(_WITHIN, label), label))
    sign = r"\approx" if any(shown in ("0", "1") for shown in chances.values()) else "="
    return f"{sign} {worked.filled(ordered_sum(*terms), {**worked.figures, **chances}, result)}"


def _in_closed_form(worked: Worked, ends: Figures, result: Number) -> str | None:
    """The components' distribution functions with their numbers in, if all are closed forms."""
    # An upper tail is summed as such: 1 minus rounded terms would lose a small one.
    is_upper_tail = _UPPER not in ends
    terms, figures = {}, dict(ends)
    for end in ends:
        closed = worked.cdf(end, is_upper_tail)
        if closed is None:
            return None
        terms[end] = closed[0]
        figures |= closed[1]
    formula = ordered_sum(*terms[_LOWER]) if is_upper_tail else _between(terms)
    return f"= {worked.filled(formula, figures, result, '')}"


def worked_probability(event: Event, result: Number, trial: Trial, arms: Sequence[Worked], outcome: Posteriors) -> str:
    """From the distribution function, and then from each component's: its formula, or else its number."""
    worked, region = arms[0], trial.region(event)
    name = worked.notation.printer("").latex(chance_of(event, trial.analysis, worked.notation))
    ends = {
        symbol: typed(float(to_natural(trial.scale, np.float64(end))), worked.numbers)
        for symbol, end in ((_LOWER, region.lower), (_UPPER, region.upper))
        if end is not None
    }
    if not ends or any(isinstance(component.distribution, Point) for arm in arms for component in arm.arm.components):
        return arranged([[name, last_side(result)]])
    if contrast := trial.analysis.parameter.contrast:
        values = {symbol: sp.Integer(end.value) if end.value in (0, 1) else symbol for symbol, end in ends.items()}
        cdfs = {symbol: [contrast_cdf(contrast, worked.arm.graph.scale, value)] for symbol, value in values.items()}
        return arranged([[name, f"= {worked.filled(_between(cdfs), ends, result, '')}", last_side(result)]])
    sides = [f"= {worked.filled(_between({symbol: [WHOLE_CDF(symbol)] for symbol in ends}), ends, result, '')}"]
    if closed := _in_closed_form(worked, ends, result):
        sides.append(closed)
    elif worked.is_written_out:
        sides.append(_by_component(worked, region, outcome.arms[0], result))
    return arranged([[name, *sides, last_side(result)]])


def judged(
    criteria: Sequence[DeclaredCriterion],
    results: Sequence[CriterionResult],
    trial: Trial,
    arms: Sequence[Worked],
    outcome: Posteriors,
) -> Iterator[Variables]:
    numbers = arms[0].numbers
    for criterion, result in zip(criteria, results, strict=True):
        threshold = trial.value(criterion.threshold)
        probability = numbers.prob(result.probability, against=threshold)
        yield {
            "latex": worked_probability(criterion.event, probability, trial, arms, outcome),
            "comparison": criterion.comparison,
            "threshold": typed(threshold, numbers),
            "met": result.met,
        }
