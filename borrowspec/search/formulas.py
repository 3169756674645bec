"""Where the formulas of a spec turn, as a constant or an arm's outcome varies. A scan's cells end there."""

from collections.abc import Sequence

import sympy as sp

from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.symbols import LOOK_FRACTION, X, named
from borrowspec.graph.formulas import formulas_of
from borrowspec.inference.arm_prior import with_definitions
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.looks import fraction_formula
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.turns import turning_points
from borrowspec.spec.planned_arms import Scenario
from borrowspec.spec.planned_rules import DeclaredForecast, LookRule


def _fixed_values(arm: ArmModel, values: Values, varying: set[sp.Symbol]) -> Values:
    """Those of the values that do not vary, with every moment and mass that follows from them."""
    fixed = {symbol: value for symbol, value in values.items() if symbol not in varying}
    return with_definitions(arm.reduced, fixed, 1, arm.evaluator, arm.prior.values if arm.prior else None)


def turns_in_outcome(arm: ArmModel, sizes: Values, within: tuple[float, float]) -> Array:
    """The outcomes at which a formula of the arm's prior turns, for data of these sizes."""
    outcome = arm.sampling.likelihood.outcome
    fixed = _fixed_values(arm, {**arm.constants, **sizes}, {outcome})
    return turning_points(formulas_of(arm.reduced), outcome, within, fixed, {})


def dependent_constants(trial: Trial, name: str) -> dict[sp.Symbol, sp.Expr]:
    """The constants that follow from this one, with their formulas."""
    found: dict[sp.Symbol, sp.Expr] = {}
    for symbol, formula in trial.analysis.constants.items():
        if formula.free_symbols & {named(name), *found}:
            found[symbol] = formula
    return found


def formulas_of_criteria(trial: Trial, scenario: Scenario | None) -> list[sp.Expr]:
    """The thresholds and bounds of the final success, or of both lists of a scenario's look; and derived quantities."""
    analysis = trial.analysis
    rules: Sequence[LookRule] = analysis.success
    fraction = sp.S.One
    if scenario and scenario.look is not None:
        look = analysis.looks[scenario.look]
        rules = look.success + look.futility
        fraction = fraction_formula(trial, scenario.look, scenario)
    formulas = []
    for rule in rules:
        assert not isinstance(rule, DeclaredForecast)
        formulas += [rule.threshold, rule.event.lower, rule.event.upper]
    formulas += [derived.formula for derived in analysis.derived.values()]
    return [formula.xreplace({LOOK_FRACTION: fraction}) for formula in formulas if formula is not None]


def turns_in_constant(
    trial: Trial,
    name: str,
    within: tuple[float, float],
    arm: ArmModel,
    data: Values,
    estimate: float,
    rules: Sequence[sp.Expr],
) -> Array:
    """The values of a constant at which a formula turns: of one arm's prior, of its `data`, or among `rules`.

    A `density` formula is read at `estimate`.
    """
    dependent = dependent_constants(trial, name)
    varying = {named(name), *dependent}
    dependent |= {symbol: formula for symbol, formula in data.items() if formula.free_symbols & varying}
    fixed = _fixed_values(arm, {**trial.constants, **arm.numbers(data), X: estimate}, varying | dependent.keys())
    formulas = [*formulas_of(arm.reduced), *data.values(), *arm.sampling.settings.values(), *rules]
    return turning_points(formulas, named(name), within, fixed, dependent)
