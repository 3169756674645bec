"""Where the formulas of a spec turn, as a constant or an arm's outcome varies. A scan's cells end there."""

import sympy as sp

from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.symbols import X, named
from borrowspec.graph.formulas import formulas_of
from borrowspec.inference.arms import ArmModel, with_definitions
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.turns import turning_points


def _fixed_values(arm: ArmModel, values: Values, varying: set[sp.Symbol]) -> Values:
    """Those of the values that do not vary, with every moment and mass that follows from them."""
    fixed = {symbol: value for symbol, value in values.items() if symbol not in varying}
    return with_definitions(arm.derived, fixed, 1, arm.prior.values if arm.prior else None)


def turns_in_outcome(arm: ArmModel, within: tuple[float, float]) -> Array:
    """For a prior that depends on the data, at the planned size."""
    outcome = arm.sampling.likelihood.outcome
    fixed = _fixed_values(arm, {**arm.constants, **arm.planned}, {outcome})
    return turning_points(formulas_of(arm.derived), outcome, within, fixed, {})


def dependents(trial: Trial, name: str) -> dict[sp.Symbol, sp.Expr]:
    """The constants that follow from this one, with their formulas."""
    found: dict[sp.Symbol, sp.Expr] = {}
    for symbol, formula in trial.analysis.constants.items():
        if formula.free_symbols & {named(name), *found}:
            found[symbol] = formula
    return found


def turns_in_constant(
    trial: Trial, name: str, within: tuple[float, float], arm: ArmModel, data: Values, estimate: float
) -> Array:
    """For one arm's prior, its data as formulas, and the criteria. A `density` formula is read at `estimate`."""
    dependent = dependents(trial, name)
    formulas = [*formulas_of(arm.derived), *data.values()]
    for criterion in trial.analysis.success:
        formulas += [criterion.threshold, criterion.event.lower, criterion.event.upper]
    formulas += [derived.formula for derived in trial.analysis.derived.values()]
    varying = {named(name), *dependent}
    dependent |= {symbol: formula for symbol, formula in data.items() if formula.free_symbols & varying}
    fixed = _fixed_values(arm, {**trial.constants, **arm.numbers(data), X: estimate}, varying | dependent.keys())
    formulas = [formula for formula in formulas if formula is not None]
    return turning_points(formulas, named(name), within, fixed, dependent)
