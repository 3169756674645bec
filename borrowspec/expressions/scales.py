"""Maps from the whole real line onto a range: the working scales, and the same for any other support."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from borrowspec.expressions.logs import log_of
from borrowspec.expressions.special import Expit, LogExpit, LogExpits, Logit, Times
from borrowspec.expressions.symbols import V, X, real

LOWER, UPPER = real("l"), real("h")


@dataclass(frozen=True)
class Scale:
    """The range (lower, upper) of X, as the image of a variable V without bounds."""

    lower: sp.Expr
    upper: sp.Expr

    @cached_property
    def bounded(self) -> tuple[bool, bool]:
        """Whether it has a lower bound, and whether it has an upper one."""
        return self.lower != -sp.oo, self.upper != sp.oo

    @cached_property
    def ends(self) -> tuple[np.float64, np.float64]:
        """As numbers, which they must be."""
        return np.float64(self.lower), np.float64(self.upper)

    @cached_property
    def name(self) -> str:
        """That of the function from X to V."""
        return ("identity", "log", "logit")[sum(self.bounded)]

    @cached_property
    def value(self) -> sp.Expr:
        """X in terms of V."""
        match self.bounded:
            case True, True:
                return self.lower + (self.upper - self.lower) * Expit(V)
            case True, False:
                return self.lower + sp.exp(V)
            case False, True:
                return self.upper - sp.exp(-V)
        return V

    @cached_property
    def coordinate(self) -> sp.Expr:
        """V in terms of X."""
        if self == LOGIT:
            return Logit(X)
        match self.bounded:
            case True, True:
                return sp.log(X - self.lower) - sp.log(self.upper - X)
            case True, False:
                return sp.log(X - self.lower)
            case False, True:
                return -sp.log(self.upper - X)
        return X

    @cached_property
    def slope(self) -> sp.Expr:
        """dV/dX, in terms of X."""
        return sp.diff(self.coordinate, X)

    @cached_property
    def log_slope(self) -> sp.Expr:
        """log dX/dV."""
        if not all(self.bounded):
            return log_of(sp.diff(self.value, V))
        return sp.log(self.upper - self.lower) + LogExpit(V) + LogExpit(-V)

    @cached_property
    def log_gaps(self) -> dict[sp.Expr, sp.Expr]:
        """For X's distance from each bound, its log in terms of V, which is exact however small the distance."""
        below = X - self.lower
        above = self.upper - X
        match self.bounded:
            case True, True:
                log_width = sp.log(self.upper - self.lower)
                return {below: LogExpit(V) + log_width, above: LogExpit(-V) + log_width}
            case True, False:
                return {below: V}
            case False, True:
                return {above: -V}
        return {}


IDENTITY = Scale(-sp.oo, sp.oo)
LOG = Scale(sp.S.Zero, sp.oo)
LOGIT = Scale(sp.S.Zero, sp.S.One)


@lru_cache(maxsize=4096)
def on_scale(formula: sp.Expr, scale: Scale) -> sp.Expr:
    """A formula in X, rewritten in V so that no digits are lost next to the bounds."""
    exact: dict[sp.Expr, sp.Expr] = {}
    for gap, log_gap in scale.log_gaps.items():
        for log in formula.atoms(sp.log):
            argument = log.args[0]
            if argument == gap or (isinstance(argument, sp.Abs) and argument.args[0] in (gap, -gap)):
                exact[log] = log_gap
    if scale == LOGIT:
        exact |= {1 - X: Expit(-V), X - 1: -Expit(-V)}
    if formula.has(Logit(X)):
        exact[Logit(X)] = V if scale == LOGIT else on_scale(Logit(X).definition(), scale)
    return formula.xreplace(exact | {X: scale.value})


@lru_cache(maxsize=1024)
def split_log(log: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """A log density on a scale, as the terms without V, which need evaluating only once, and the rest."""
    constant: list[sp.Expr] = []
    rest: list[sp.Expr] = []
    # These two are gathered into one call, because they share their costly part.
    exponents = {LogExpit(V): sp.S.Zero, LogExpit(-V): sp.S.Zero}
    for term in sp.Add.make_args(log):
        exponent, base = term.args if isinstance(term, Times) else term.as_coeff_Mul()
        if base in exponents and not exponent.has(V):
            exponents[base] += exponent
        elif term.has(V):
            rest.append(term)
        else:
            constant.append(term)
    if any(exponent != 0 for exponent in exponents.values()):
        rest.append(LogExpits(*exponents.values(), V))
    return sp.Add(*constant), sp.Add(*rest)


def scale_for(lower: sp.Expr, upper: sp.Expr) -> Scale:
    """The scale of a support, with LOWER and UPPER standing for any bounds but the usual ones."""
    return Scale(lower if lower in (0, -sp.oo) else LOWER, upper if upper in (1, sp.oo) else UPPER)
