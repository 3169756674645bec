"""Checks a worked formula, in which every symbol has a number, against the result that is printed after it."""

from collections.abc import Mapping

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.direct.integration.spans import Points
from borrowspec.audit.steps import arithmetic
from borrowspec.expressions.special import BetaCdf, GammaCdf, GammaSf, NormalCdf
from borrowspec.graph.derivation.forms import OrderedProduct, OrderedSum, PrintedForm

_RELATIVE = 1e-4
_ABSOLUTE = 1e-7
"""As a share of the largest number in a sum or a probability: a weight or a tail within 1e-8 of 0 or 1 is put there."""


def value_with(formula: sp.Basic, numbers: Mapping[sp.Basic, float | None]) -> Points:
    """The value of a formula that is only arithmetic, given that of its parts. Raises Unchecked for any other."""
    if formula in numbers:
        number = numbers[formula]
        if number is None or not np.isfinite(number):
            raise Unchecked("one of its numbers is beyond the floats")
        return Points(np.float64(number))
    if formula.is_Atom:
        return Points(value_of(formula, {}))
    is_sum, is_product = isinstance(formula, sp.Add | OrderedSum), isinstance(formula, sp.Mul | OrderedProduct)
    if isinstance(formula, PrintedForm | sp.Integral | sp.Subs | sp.Piecewise) and not (is_sum or is_product):
        raise Unchecked("it is more than arithmetic")
    arguments = [value_with(argument, numbers) for argument in formula.args]
    if is_sum:
        return arithmetic.total(arguments)
    return arithmetic.product(arguments) if is_product else arithmetic.call(type(formula), arguments)


def contradicts(formula: sp.Expr, numbers: Mapping[sp.Basic, float | None], result: float | None) -> bool:
    """Whether the formula, at these unrounded numbers, comes to something else than the result.

    It is False too for a formula that is more than arithmetic, whose equation the audit evaluates.
    """
    try:
        value = value_with(formula, numbers).x
    except Unchecked:
        return False
    if result is None or not np.isfinite([value, result]).all():
        return False
    slack = _RELATIVE * abs(result) + np.finfo(float).tiny
    if isinstance(formula, sp.Add | OrderedSum) or formula.has(NormalCdf, BetaCdf, GammaCdf, GammaSf) or result == 0:
        used = [abs(numbers[part] or 0) for part in sp.preorder_traversal(formula) if part in numbers]
        slack += _ABSOLUTE * max([1, *used])
    return bool(abs(value - result) > slack)
