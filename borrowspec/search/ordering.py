"""Whether a higher outcome always moves the posterior up. The quick searches for a boundary are right only then."""

from dataclasses import replace
from functools import cache

import sympy as sp

from borrowspec.expressions.domains import POSITIVE
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import X, positive
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.density import Continuous
from borrowspec.likelihoods.likelihood import Likelihood

_POSITIVE = positive("t")


def _any_value_inside(scale: Scale) -> sp.Expr:
    """A formula that ranges over the parameter's values, in a form whose sign SymPy can reason about."""
    if all(scale.bounded):
        return scale.lower + (scale.upper - scale.lower) * _POSITIVE / (1 + _POSITIVE)
    return scale.lower + _POSITIVE if scale.bounded[0] else X


def _plainly_rises(base: sp.Expr, slope: sp.Expr, scale: Scale) -> bool:
    """Whether slope * log(base) rises with X because the base is a line that is never negative: a quick proof."""
    rise = base.diff(X)
    if not rise.is_Number:
        return False
    lowest = base.xreplace({X: scale.lower if rise > 0 else scale.upper})
    return bool(lowest.is_nonnegative and (slope * rise).is_nonnegative)


@cache
def has_monotone_ratio(likelihood: Likelihood) -> bool:
    """Whether the declared density can be shown to have a monotone likelihood ratio.

    It has one if the mixed derivative of its log, by the outcome and by the parameter, is never negative.
    """
    if likelihood.is_normal:
        return True
    powers = []
    for factor in sp.Mul.make_args(likelihood.density):
        if not (factor.has(likelihood.outcome) and factor.has(X)):
            continue
        base, exponent = factor.as_base_exp()
        if base.has(likelihood.outcome) or exponent.has(X):
            return False
        powers.append((defined(base), exponent.diff(likelihood.outcome)))
    if all(_plainly_rises(base, slope, likelihood.scale) for base, slope in powers):
        return True
    derivative = sp.Add(*(slope * base.diff(X) / base for base, slope in powers))
    positive = {key.symbol: sp.Dummy(positive=True) for key in likelihood.settings if key.domain == POSITIVE}
    inside = derivative.xreplace({**positive, X: _any_value_inside(likelihood.scale)})
    return bool(inside.is_nonnegative or sp.cancel(inside).is_nonnegative)


def has_fixed_prior(arm: ArmModel) -> bool:
    """Whether the prior is the same whatever the data."""
    reduced = arm.reduced
    if reduced.depends_on_data and len(reduced.components) == 1 and not reduced.hyperpriors:
        # The weight of a component that stands alone has no effect, whatever it depends on.
        unweighted = replace(reduced.components[0], factors=(), mixed_by=frozenset())
        reduced = replace(reduced, components=(unweighted,))
    return not reduced.depends_on_data


def is_ordered(arm: ArmModel) -> bool:
    """Whether every upper tail of the posterior rises with the outcome of the arm's first group."""
    first, *others = arm.sampling.groups
    # With an unknown sd a remote outcome can be put down to that, and so move the posterior less than a near one.
    if arm.reduced.shared or not (has_fixed_prior(arm) and has_monotone_ratio(first.likelihood)):
        return False
    if not others:
        return True
    # In a regression the order outlasts the integral over the intercept, if the intercept's density is log-concave
    # given the other groups. The normal approximation has no such order, since its standard error moves too.
    if not arm.reduced.intercept:
        return False
    has_concave_prior = isinstance(arm.intercept, Continuous) and arm.intercept.log_concave
    return has_concave_prior and all(group.likelihood.log_concave for group in others)
