"""The probabilities that a scenario is asked for, and how each criterion judges them."""

from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from borrowspec.expressions.symbols import real
from borrowspec.graph.derivation.forms import applied, listed
from borrowspec.graph.derivation.layout import arranged
from borrowspec.graph.derivation.sampling import contrast_cdf
from borrowspec.graph.nodes import Point
from borrowspec.inference.arms import ArmPosterior
from borrowspec.inference.quantities import Region
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.presentation.numbers import Number, given
from borrowspec.presentation.report.sections.typeset import chance_of, share, typed
from borrowspec.presentation.report.sections.worked import Worked, line
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import DeclaredCriterion, Event

_LOWER, _UPPER = real("l"), real("u")


def _between(cdfs: dict[sp.Symbol, list[sp.Expr]]) -> sp.Expr:
    """The probability between the ends, from the terms of the distribution function at each."""
    upper = listed(*cdfs.get(_UPPER, [sp.S.One]), between=" + ")
    return listed(upper, *cdfs.get(_LOWER, []), between=" - ")


def _by_component(worked: Worked, region: Region, posterior: ArmPosterior) -> str:
    """Each posterior weight times the probability within that component."""
    terms, sign = [], "="
    for name in dict.fromkeys(component.name for component in worked.arm.components):
        part = worked.result["components"][name]
        if part["posterior_weight"] > 0:
            chance = float(region.probability(posterior.component(worked.arm.groups[name])).value[0])
            shown = share(chance, worked.numbers) if chance > 1e-8 else given(0)
            sign = r"\approx" if shown in ("0", "1") else sign
            terms.append(rf"{worked.weight(part, 'posterior').tex} \times {shown.tex}")
    return f"{sign} {' + '.join(terms)}"


def worked_probability(event: Event, result: Number, trial: Trial, arms: Sequence[Worked], outcome: Posteriors) -> str:
    """From the distribution function, and then from each component's: its formula, or else its number."""
    worked, region = arms[0], trial.region(event)
    notation, chance = worked.notation, chance_of(event, trial.analysis, worked.notation)
    ends = {
        symbol: typed(float(to_natural(trial.scale, np.float64(end))), worked.numbers)
        for symbol, end in ((_LOWER, region.lower), (_UPPER, region.upper))
        if end is not None
    }
    name, *_, last = line(notation, chance, chance, {}, result, "")
    if any(isinstance(component.distribution, Point) for arm in arms for component in arm.arm.components):
        return arranged([[name, last]])

    def side(cdfs: dict[sp.Symbol, list[sp.Expr]], figures: dict[sp.Basic, Number]) -> str:
        values = {symbol: figure.tex for symbol, figure in (figures | ends).items()}
        return f"= {notation.printer('', values)._print(_between(cdfs))}"

    if len(arms) == 2:
        values = {symbol: sp.Integer(end.value) if end.value in (0, 1) else symbol for symbol, end in ends.items()}
        return arranged(
            [[name, side({symbol: [contrast_cdf(trial.analysis, at)] for symbol, at in values.items()}, {}), last]]
        )
    sides = [side({symbol: [applied("F", symbol)] for symbol in ends}, {})]
    # An upper tail is summed as such: 1 minus rounded terms would lose a small one.
    if closed := {symbol: own for symbol in ends if (own := worked.cdf(symbol, upper=_UPPER not in ends))}:
        figures = {part: figure for _, own in closed.values() for part, figure in own.items()}
        terms = {symbol if _UPPER in ends else _UPPER: own for symbol, (own, _) in closed.items()}
        sides.append(side(terms, figures))
    elif worked.is_written_out:
        sides.append(_by_component(worked, region, outcome.arms[0]))
    return arranged([[name, *sides, last]])


def judged(
    criteria: Sequence[DeclaredCriterion],
    results: Sequence[Json],
    trial: Trial,
    arms: Sequence[Worked],
    outcome: Posteriors,
) -> Iterator[Json]:
    numbers = arms[0].numbers
    for criterion, result in zip(criteria, results, strict=True):
        threshold = trial.value(criterion.threshold)
        probability = numbers.prob(result["probability"], against=threshold)
        yield {
            "latex": worked_probability(criterion.event, probability, trial, arms, outcome),
            "comparison": criterion.comparison,
            "threshold": typed(threshold, numbers),
            "met": result["met"],
        }
