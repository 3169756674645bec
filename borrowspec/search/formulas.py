"""Where the formulas of a spec turn, as a constant or an arm's outcome varies. A scan's cells end there."""

import sympy as sp

from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.symbols import X, named
from borrowspec.graph.formulas import formulas_of
from borrowspec.inference.arm_prior import with_definitions
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.turns import turning_points


def _fixed_values(arm: ArmModel, values: Values, varying: set[sp.Symbol]) -> Values:
    """Those of the values that do not vary, with every moment and mass that follows from them."""
    fixed = {symbol: value for symbol, value in values.items() if symbol not in varying}
    return with_definitions(arm.reduced, fixed, 1, arm.evaluator, arm.prior.values if arm.prior else None)


def turns_in_outcome(arm: ArmModel, sizes: Values, within: tuple[float, float]) -> Array:
    """The outcomes at which a formula of the arm's prior turns, for data of these sizes."""
    outcome = arm.sampling.likelihood.outcome
    fixed = _fixed_values(arm, {**arm.constants, **sizes}, {outcome})
    return turning_points(formulas_of(arm.reduced), outcome, within, fixed, {})


def _dependent_constants(trial: Trial, name: str) -> dict[sp.Symbol, sp.Expr]:
    """The constants that follow from this one, with their formulas."""
    found: dict[sp.Symbol, sp.Expr] = {}
    for symbol, formula in trial.analysis.constants.items():
        if formula.free_symbols & {named(name), *found}:
            found[symbol] = formula
    return found


def _formulas_of_criteria(trial: Trial) -> list[sp.Expr]:
    """The thresholds and bounds of success, and the derived quantities that they may be about."""
    formulas = []
    for criterion in trial.analysis.success:
        formulas += [criterion.threshold, criterion.event.lower, criterion.event.upper]
    formulas += [derived.formula for derived in trial.analysis.derived.values()]
    return [formula for formula in formulas if formula is not None]


def turns_in_constant(
    trial: Trial, name: str, within: tuple[float, float], arm: ArmModel, data: Values, estimate: float
) -> Array:
    """The values of a constant at which a formula turns: of one arm's prior, of its `data`, or of the criteria.

    A `density` formula is read at `estimate`.
    """
    dependent = _dependent_constants(trial, name)
    varying = {named(name), *dependent}
    dependent |= {symbol: formula for symbol, formula in data.items() if formula.free_symbols & varying}
    fixed = _fixed_values(arm, {**trial.constants, **arm.numbers(data), X: estimate}, varying | dependent.keys())
    formulas = [*formulas_of(arm.reduced), *data.values(), *_formulas_of_criteria(trial)]
    return turning_points(formulas, named(name), within, fixed, dependent)
