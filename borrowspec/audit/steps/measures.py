"""The numbered formulas of the report's section on influence: the amount borrowed, and a link's weight."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from borrowspec.analysis.derivation import LINK_WEIGHT
from borrowspec.analysis.influence import GAIN, PATIENTS, SIZE, WITH, WITHOUT
from borrowspec.analysis.samples import total_amount
from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.findings import IdentityFailure
from borrowspec.audit.proofs import decide
from borrowspec.audit.steps.finding import Verdict
from borrowspec.expressions.symbols import SE
from borrowspec.graph.derivation.terms import HISTORICAL_VARIANCE, LINK_VARIANCE
from borrowspec.inference.trial import Trial
from borrowspec.results.analysis import ModelResult
from borrowspec.results.borrowing import BorrowingMeasures, LinkResult

_TOLERANCE = 1e-9
_ROUNDING = 1e-14
"""What rounding may leave of a gain of 0. The size multiplies it."""
_SHARE_OF_PRECISION = SE**-2 / (SE**-2 + 1 / (HISTORICAL_VARIANCE + LINK_VARIANCE))
"""The weight of an estimate in a normal posterior mean is its share of the posterior precision."""

Instance = tuple[Mapping[sp.Symbol, float | None], float | None]
"""The reported value of each symbol of a formula, and that of the formula."""


@dataclass(frozen=True)
class PrintedMeasure:
    """A formula that the report prints, with each place where the output gives its value."""

    name: str
    formula: sp.Expr
    instances: Sequence[Instance]
    meaning: sp.Expr | None = None
    """What it must equal, where nothing else in the audit recomputes its values."""

    def verdict(self) -> Verdict:
        """The output's values come from this very formula, so they alone would not show it to be wrong."""
        if self.meaning is not None:
            decision = decide(self.meaning, self.formula)
            if decision.verdict == "failed":
                return Verdict("failed", IdentityFailure(decision.counterexample, decision.sides))
        # Under heavy tails the output may have no value for it, and the formula then only says what the measure is.
        verdict = Verdict("definition" if self.meaning is None else decision.verdict)
        for values, reported in self.instances:
            if reported is None or any(values[symbol] is None for symbol in self.formula.free_symbols):
                continue
            computed = float(value_of(self.formula, values))
            rounding = _ROUNDING * max(values[SIZE] or 1, 1) if self.formula.has(SIZE) else _ROUNDING
            if not math.isclose(computed, reported, rel_tol=_TOLERANCE, abs_tol=rounding):
                where = {symbol.name: values[symbol] or 0.0 for symbol in self.formula.free_symbols}
                return Verdict("failed", IdentityFailure(where, (reported, computed)))
            verdict = Verdict("evaluated")
        return verdict


def _borrowings(trial: Trial, result: ModelResult) -> Iterator[tuple[float, BorrowingMeasures]]:
    """What each arm borrows after each plausible outcome and in each scenario, with the size of those data."""
    assert result.influence is not None
    for index, model in enumerate(trial.arms):
        name = model.reduced.arm.name
        influence = result.influence.arms.get(name)
        for outcome in influence.plausible.outcomes if influence and influence.plausible else ():
            yield total_amount(model.sampling, model.planned), outcome.measures
        for scenario, posteriors in trial.scenario_posteriors.items():
            if borrowing := result.results[scenario].arms[name].borrowing:
                yield total_amount(model.sampling, posteriors.arms[index].data), borrowing


def _has_comparison(result: ModelResult) -> bool:
    """Whether the report has a table of borrowing: across plausible outcomes, or in some scenario."""
    if result.influence and any(arm.plausible for arm in result.influence.arms.values()):
        return True
    return any(scenario.is_compared for scenario in result.results.values())


def _amount_borrowed(trial: Trial, result: ModelResult) -> Iterator[PrintedMeasure]:
    """In patients or exposure if the plan counts them in every arm that is compared, and otherwise as information."""
    influences = result.influence.arms if result.influence else {}
    compared = [model for model in trial.arms if getattr(influences.get(model.reduced.arm.name), "is_compared", False)]
    if not compared or not _has_comparison(result):
        return
    is_counted = not any(math.isnan(total_amount(model.sampling, model.planned)) for model in compared)
    instances = []
    for size, measures in _borrowings(trial, result):
        values = {SIZE: size, WITH: measures.variance, WITHOUT: measures.variance_without_borrowing}
        instances.append((values, measures.patients if is_counted else measures.gain))
    yield PrintedMeasure("borrowed", PATIENTS if is_counted else GAIN, instances)


def _links(result: ModelResult) -> Iterator[LinkResult]:
    for influence in result.influence.arms.values() if result.influence else ():
        yield from influence.links
    for scenario in result.results.values():
        for arm in scenario.arms.values():
            yield from arm.borrowing.links if arm.borrowing else ()


def _link_instance(link: LinkResult) -> Instance:
    values = {
        HISTORICAL_VARIANCE: link.historical_variance,
        LINK_VARIANCE: 1 / link.precision if link.precision else None,
        SE: link.likelihood_precision**-0.5 if link.likelihood_precision else None,
    }
    return values, link.current_weight


def measures_of(trial: Trial, result: ModelResult) -> Iterator[PrintedMeasure]:
    """Those that the full report prints for the main model, in its order."""
    yield from _amount_borrowed(trial, result)
    if links := list(_links(result)):
        yield PrintedMeasure("link_weight", LINK_WEIGHT, [_link_instance(link) for link in links], _SHARE_OF_PRECISION)
