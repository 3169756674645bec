"""Maps from the whole real line onto a range: the working scales, and the same for any other support."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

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
        return self.lower != -sp.oo, self.upper != sp.oo

    @cached_property
    def name(self) -> str:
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
        below, above = self.bounded
        if not (below or above):
            return X
        return (sp.log(X - self.lower) if below else 0) - (sp.log(self.upper - X) if above else 0)

    @cached_property
    def slope(self) -> sp.Expr:
        """dV/dX, in terms of X."""
        return sp.diff(self.coordinate, X)

    @cached_property
    def log_slope(self) -> sp.Expr:
        """log dX/dV."""
        return log_of(sp.diff(self.value, V)) if self.bounded != (True, True) else self._log_gaps(1, 1, -1)

    def _log_gaps(self, below: int, above: int, width: int) -> sp.Expr:
        """A combination of log(X - lower), log(upper - X) and the log width, exact however small the gaps."""
        if self.bounded != (True, True):
            return (below - above) * V
        log_width = sp.log(self.upper - self.lower)
        return below * LogExpit(V) + above * LogExpit(-V) + (below + above + width) * log_width


IDENTITY = Scale(-sp.oo, sp.oo)
LOG = Scale(sp.S.Zero, sp.oo)
LOGIT = Scale(sp.S.Zero, sp.S.One)


@lru_cache(maxsize=4096)
def on_scale(formula: sp.Expr, scale: Scale) -> sp.Expr:
    """A formula in X, rewritten in V so that no digits are lost next to the bounds."""
    exact: dict[sp.Expr, sp.Expr] = {}
    for bounded, gap, log_gap in zip(scale.bounded, (X - scale.lower, scale.upper - X), ((1, 0), (0, 1)), strict=True):
        if bounded:
            for log in formula.atoms(sp.log):
                argument = log.args[0]
                if argument == gap or (isinstance(argument, sp.Abs) and argument.args[0] in (gap, -gap)):
                    exact[log] = scale._log_gaps(*log_gap, 0)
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
    exponents = {LogExpit(V): sp.S.Zero, LogExpit(-V): sp.S.Zero}
    for term in sp.Add.make_args(log):
        exponent, base = term.args if isinstance(term, Times) else term.as_coeff_Mul()
        if base in exponents and not exponent.has(V):
            exponents[base] += exponent
        else:
            (rest if term.has(V) else constant).append(term)
    if any(exponent != 0 for exponent in exponents.values()):
        rest.append(LogExpits(*exponents.values(), V))
    return sp.Add(*constant), sp.Add(*rest)


def scale_for(lower: sp.Expr, upper: sp.Expr) -> Scale:
    """The scale of a support, with LOWER and UPPER standing for any bounds but the usual ones."""
    return Scale(lower if lower in (0, -sp.oo) else LOWER, upper if upper in (1, sp.oo) else UPPER)
