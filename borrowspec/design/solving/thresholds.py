"""Proves from the formulas that the type I error only rises, or only falls, with a constant that sets thresholds."""

from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from borrowspec.design.solving.substudies import AnyTrial, has_groups, varied_by
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import LOOK_FRACTION, named
from borrowspec.graph.formulas import formulas_of
from borrowspec.inference.looks import interim_looks
from borrowspec.inference.trial import Trial, constant_values
from borrowspec.quadrature.turns import turning_points
from borrowspec.search.formulas import dependent_constants
from borrowspec.spec.plan import Analysis, Solve
from borrowspec.spec.planned_rules import DeclaredCriterion, DeclaredForecast, LookRule

_RAISES, _LOWERS = 1, -1
"""What can happen to the type I error as the constant grows."""


def _formulas_of_data(trial: Trial) -> Iterator[sp.Expr]:
    """All that decides the posterior after an outcome, or how large an analysis is."""
    for arm in trial.reduced:
        yield from formulas_of(arm)
        yield from arm.used_symbols
        yield from arm.arm.sampling.planned.values()
        yield from arm.arm.sampling.settings.values()
    for look in trial.analysis.looks:
        for sizes in look.sizes:
            yield from sizes.values()
        yield from (resize.formula for resize in look.resize)


def _formulas_of_questions(analysis: Analysis) -> Iterator[sp.Expr | None]:
    """All that says what a criterion is about, and at which truths it is judged."""
    rules: list[LookRule] = list(analysis.success)
    for look in analysis.looks:
        rules += look.success + look.futility
    for rule in rules:
        if isinstance(rule, DeclaredCriterion):
            yield from (rule.event.lower, rule.event.upper)
    yield from (derived.formula for derived in analysis.derived.values())
    yield analysis.parameter.null_value
    assert analysis.design is not None
    yield from analysis.design.control_range or ()
    yield from (analysis.design.trials, analysis.events, *analysis.design.cuts)
    for truths in (analysis.design.truth, *(solve.truth for solve in analysis.design.solve.values())):
        for grids in truths:
            yield from sum(grids.values(), ())


class _Thresholds:
    """How the criteria change as one constant grows from `low` to `high`."""

    def __init__(self, trial: Trial, name: str, low: float, high: float) -> None:
        self.trial = trial
        self.symbol = named(name)
        self.within = (low, high)
        self.dependent = dependent_constants(trial, name)
        self.at_ends = constant_values(trial.analysis, {self.symbol: np.array([low, high])})

    def varies(self, formula: sp.Expr | None) -> bool:
        return formula is not None and not formula.free_symbols.isdisjoint({self.symbol, *self.dependent})

    def _moves(self, threshold: sp.Expr, fraction: float) -> set[int]:
        """Holds 1 if the threshold rises anywhere in the range, and -1 if it falls anywhere."""
        if not self.varies(threshold):
            return set()
        at_look = {LOOK_FRACTION: np.float64(fraction)}
        fixed = {**self.trial.constants, **at_look}
        if len(turning_points([threshold], self.symbol, self.within, fixed, self.dependent)):
            return {1, -1}
        first, last = evaluate(threshold, self.at_ends | at_look)
        return {int(np.sign(last - first))} - {0}

    def effects(self, rules: Sequence[LookRule], fraction: float, on_final: set[int]) -> set[int]:
        """On the chance that the rules are met. `on_final` are those on the final success, which a forecast is of."""
        effects = set()
        for rule in rules:
            side = _RAISES if ">" in rule.comparison else _LOWERS
            effects |= {-side * move for move in self._moves(rule.threshold, fraction)}
            if isinstance(rule, DeclaredForecast):
                effects |= {side * effect for effect in on_final}
        return effects


def _effects(trial: Trial, solve: Solve, within: tuple[float, float], informs_others: bool) -> set[int]:
    """On one analysis's chance of success. Both are possible if the constant stands in more than thresholds."""
    analysis = trial.analysis
    assert analysis.design is not None
    thresholds = _Thresholds(trial, solve.vary, *within)
    if solve.given or any(map(thresholds.varies, [*_formulas_of_data(trial), *_formulas_of_questions(analysis)])):
        return {_RAISES, _LOWERS}
    on_final = thresholds.effects(analysis.success, 1.0, set())
    at_looks = set()
    for declared, look in zip(analysis.looks, interim_looks(trial), strict=True):
        at_looks |= thresholds.effects(declared.success, look.fraction, on_final)
        if analysis.design.binding_futility:
            at_looks |= {-effect for effect in thresholds.effects(declared.futility, look.fraction, on_final)}
    if at_looks and informs_others:
        # Where a group stops changes what the others learn from it, for better or worse.
        return {_RAISES, _LOWERS}
    return on_final | at_looks


def error_is_monotone(trial: AnyTrial, solve: Solve, low: float, high: float) -> bool:
    """Whether the constant stands only in thresholds, and moves all that count towards success or all away from it.

    Every trial that succeeds at one end of the range then succeeds at the other, and at each value between.
    """
    effects: set[int] = set()
    for own in varied_by(trial, solve).values():
        effects |= _effects(own, solve, (low, high), has_groups(trial))
    return effects != {_RAISES, _LOWERS}
