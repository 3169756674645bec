"""The moments of a family, reduced to the integrals of Gauss and Euler. SymPy's `integrate` is too slow for that."""

import sympy as sp

from borrowspec.distributions.families import NORMAL_ON, m
from borrowspec.distributions.family import Family
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT
from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import V, X, positive

_T = positive("t")


def gaussian(integrand: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """The integral over the whole line of a constant times exponentials of a quadratic."""
    factor, rest = integrand.as_independent(variable, as_Add=False)
    exponent = sp.Add(*(part.exp for part in sp.Mul.make_args(rest) if isinstance(part, sp.exp)))
    slope = exponent.diff(variable)
    precision = -slope.diff(variable)
    if precision.has(variable) or not all(isinstance(part, sp.exp) for part in sp.Mul.make_args(rest)):
        raise NotImplementedError
    height = exponent.subs(variable, 0) + slope.subs(variable, 0) ** 2 / (2 * precision)
    return factor * sp.sqrt(2 * sp.pi / precision) * sp.exp(height)


def _monomial(term: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The c and the r of c t^r."""
    factor, rest = sp.expand_power_base(term).as_independent(_T, as_Add=False)
    base, power = rest.as_base_exp()
    if base != _T:
        raise NotImplementedError
    return factor, power


def _euler(integrand: sp.Expr, upper: sp.Expr) -> sp.Expr:
    """The integral from 0 of t^(p - 1) times one of exp(-c t^r), (1 + c t^r)^q or, up to 1, (1 - t)^q."""
    factor, rest = sp.expand_power_base(integrand).as_independent(_T, as_Add=False)
    powers = [part for part in sp.Mul.make_args(rest) if part.as_base_exp()[0] == _T]
    others = [part for part in sp.Mul.make_args(rest) if part not in powers]
    if len(others) != 1:
        raise NotImplementedError
    p = 1 + sum(part.as_base_exp()[1] for part in powers)
    base, q = others[0].as_base_exp()
    if upper == 1 and base == 1 - _T:
        return factor * sp.gamma(p) * sp.gamma(q + 1) / sp.gamma(p + q + 1)
    if upper != sp.oo:
        raise NotImplementedError
    c, r = _monomial(-q if base == sp.E else base - 1)
    tail = 1 if base == sp.E else sp.gamma(sp.expand(-q - p / r)) / sp.gamma(sp.expand(-q))
    return factor * sp.gamma(sp.expand(p / r)) * tail / (abs(r) * c ** (p / r))


def on_working_scale(family: Family) -> sp.Expr:
    """The density of V, for a family that is written in its scale's coordinate."""
    coordinate = family.support.coordinate
    factor, rest = family.density.xreplace({coordinate: V}).as_independent(X, as_Add=False)
    return factor * sp.cancel(rest / coordinate.diff(X))


def _around_location(density: sp.Expr, order: int) -> sp.Expr:
    """A raw moment on the whole line: each half as an integral over the distance t, by the binomial theorem."""
    moment = sp.S.Zero
    for sign in (1, -1):
        half = density.xreplace({X: m + sign * _T})
        for power in range(order + 1):
            coefficient = sp.binomial(order, power) * m ** (order - power) * sign**power
            moment += coefficient * _euler(half * _T**power, sp.oo)
    return moment


def raw_moment(family: Family, order: int) -> sp.Expr:
    """The integral of X^order times the density. Raises NotImplementedError if it is none of the classical ones."""
    support, density = family.support, defined(family.density)
    if support != IDENTITY and family in NORMAL_ON.values():
        return gaussian(on_working_scale(family) * support.value**order, V)
    if support in (LOG, LOGIT):
        return _euler(density.xreplace({X: _T}) * _T**order, support.upper)
    if support != IDENTITY:
        if density.has(X):
            raise NotImplementedError
        return density * (support.upper ** (order + 1) - support.lower ** (order + 1)) / (order + 1)
    return _around_location(density, order)
