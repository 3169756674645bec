"""Computes both sides of one equation, and says whether they agree."""

from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.spans import Points
from borrowspec.audit.findings import IdentityFailure
from borrowspec.audit.steps import arithmetic
from borrowspec.audit.steps.context import Bindings, Trace
from borrowspec.audit.steps.definitions import right_side
from borrowspec.audit.steps.evaluation import evaluate
from borrowspec.expressions.special import BetaCdf
from borrowspec.expressions.symbols import is_datum
from borrowspec.graph.derivation.forms import Applied, Chance, Meaning
from borrowspec.graph.mixture import COMPONENT_MEAN, COMPONENT_VARIANCE
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE


@dataclass(frozen=True)
class Tolerance:
    """Relative differences. One between the two is too small to blame on the formula, and too large to pass."""

    agrees: float
    differs: float


QUADRATURE, SAMPLING = Tolerance(1e-5, 2e-4), Tolerance(3e-3, 2e-2)
_WIDEST_GAP = 3e-3
"""Between the results on the coarse and on the fine grids. With a wider one, agreement would say too little."""
_BEYOND_DOUBT = 5.0
"""A difference in the logs that no error of quadrature explains. A divergent integral has one on any grid."""
_LEAST_PROBABILITY = 1e-3
"""A smaller probability is compared in units of this one."""
_VARIANCES = {COMPONENT_MEAN: COMPONENT_VARIANCE, MEAN: VARIANCE}


@dataclass(frozen=True)
class Sides:
    """Both sides of an equation, at one value of its variables."""

    left: Points
    right: Points
    unit: float
    """The size below which differences are absolute. At 0 they are all relative."""
    record: Trace

    @property
    def is_comparable(self) -> bool:
        """False where the main computation has no number: a moment that does not exist, or infinite odds."""
        if not self.left.log_size < np.inf:
            return False
        return not (np.isnan(self.right.log_size) and (self.record.lacks_a_value or self.left.x == 0))

    @property
    def failure(self) -> IdentityFailure:
        """The two values and where they were taken, for when they differ."""
        where = {symbol.name: value for symbol, value in self.record.variables.items()}
        return IdentityFailure(where, (float(self.left.x), float(self.right.x)))

    def scaled_like(self, other: "Sides") -> "Sides":
        """For sides that are only proportional: the right one times the ratio of the sides at another value."""
        ratio = arithmetic.product([other.left, arithmetic.power(other.right, Points(np.float64(-1)))])
        return replace(self, right=arithmetic.product([self.right, ratio]))


def _distance(first: Points, second: Points, unit: float) -> float:
    """About their relative difference, and infinite if one of them is no number."""
    if unit:
        distance = abs(first.x - second.x) / max(abs(first.x), unit)
    elif first.log_size == -np.inf and second.x == 0:
        # The main computation keeps some numbers as plain floats, which underflow to 0.
        distance = 0.0
    elif arithmetic.is_negative(first) != arithmetic.is_negative(second):
        distance = np.inf
    else:
        distance = abs(first.log_size - second.log_size)
    return float(np.nan_to_num(distance, nan=np.inf, posinf=np.inf))


def _unit(left: sp.Basic, context: Bindings) -> float:
    """A mean is judged against the standard deviation, and a probability to so many decimals."""
    if left in _VARIANCES:
        return float(np.nan_to_num(np.sqrt(evaluate(_VARIANCES[left], replace(context, record=Trace())).x), nan=1.0))
    is_cdf = isinstance(left, Applied) and left.function.meaning in (Meaning.CDF, Meaning.WHOLE_CDF)
    is_statistic = left.is_Symbol and is_datum(left)
    return _LEAST_PROBABILITY if is_cdf or is_statistic or isinstance(left, Chance | BetaCdf) else 0.0


def sides_of(equation: sp.Basic, context: Bindings) -> Sides:
    """The left side comes first, so that the right one is spared where there is nothing to compare it with."""
    context = replace(context, record=Trace())
    left = evaluate(equation.lhs, context)
    right = evaluate(right_side(equation), context) if left.log_size < np.inf else left
    return Sides(left, right, _unit(equation.lhs, context), context.record)


def _tolerance(sides: Sides, context: Bindings) -> Tolerance:
    """With covariates, the main computation samples too."""
    return SAMPLING if sides.record.is_sampled or context.scope.arm.covariates else QUADRATURE


def agree(sides: Sides, context: Bindings) -> bool:
    return _distance(sides.left, sides.right, sides.unit) <= _tolerance(sides, context).agrees


def agree_on_fine_grids(coarse: Sides, fine: Sides, context: Bindings) -> bool | None:
    """For sides that disagree on the coarse grids. None if the integrals are too rough to tell."""
    tolerance = _tolerance(fine, context)
    distance = _distance(fine.left, fine.right, fine.unit)
    gap = _distance(fine.right, coarse.right, fine.unit) if np.isfinite(distance) else 0.0
    if distance <= tolerance.agrees + 3 * min(gap, _WIDEST_GAP):
        return True
    is_far_on_both = min(distance, _distance(coarse.left, coarse.right, coarse.unit)) > _BEYOND_DOUBT
    return False if distance > tolerance.differs + 10 * gap or is_far_on_both else None
