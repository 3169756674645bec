"""Checks that a prior's support lies inside the range of what it is the prior of."""

import sympy as sp

from borrowspec.errors import Location
from borrowspec.expressions.domains import FRACTION, Domain
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT
from borrowspec.spec.schema import priors as schema
from borrowspec.spec.scope import Place, Scope
from borrowspec.spec.tree import Atoms, Bounds, DeclaredDistribution, intersection

_RANGES = {LOGIT: "between 0 and 1", LOG: "positive"}
_FITTING = {
    LOGIT: "write 'beta' or 'logit_normal', or add 'truncate: [0, 1]'",
    LOG: "write 'gamma', 'log_normal' or 'half_normal', or add 'truncate: [0, inf]'",
}


def _support(body: DeclaredDistribution, place: Place) -> Bounds:
    values = dict(zip(body.family.parameters, body.parameters, strict=True))
    support = body.family.support
    return intersection((support.lower.xreplace(values), support.upper.xreplace(values)), place.cut)


def _check_values(scope: Scope, body: Atoms, place: Place, key: str, at: Location) -> None:
    for value in body.values:
        if scope.within_limits(value, place.limits, at, f"each value of '{key}'") and place.scale != IDENTITY:
            # The logit or log of an end of the range is infinite, so no link can be normal around it.
            words = FRACTION.words if place.linked and place.scale == LOGIT else _RANGES[place.scale]
            inside = Domain(words, 0, float(place.scale.upper), closed=not place.linked)
            scope.require(value, inside, at, f"a value of {place.subject}")


def check_support(scope: Scope, body: DeclaredDistribution | Atoms, place: Place, node: schema.PriorKeys) -> None:
    """Requires that the prior keeps to the range of its place, and to any limits that a structure sets."""
    key = node.given(*schema.KINDS)[0]
    at = node.line_of(key)
    if isinstance(body, Atoms):
        _check_values(scope, body, place, key, at)
        return
    if (place.scale == IDENTITY and not place.limits) or any(value.has(sp.nan) for value in body.parameters):
        return
    ends = _support(body, place)
    if (ends[1] - ends[0]).is_nonpositive:
        scope.refuse(at, f"'truncate' leaves nothing of this '{key}'; widen it to overlap the support")
        return
    fits = all(scope.within_limits(end, place.limits, at, f"the support of '{key}'") for end in ends)
    if fits and place.scale != IDENTITY:
        _check_ends(scope, ends, place, key, at)


def _check_ends(scope: Scope, ends: Bounds, place: Place, key: str, at: Location) -> None:
    """Requires that both ends of a support lie in the range of a probability or a rate."""
    words = _RANGES[place.scale]
    for end, limit in zip(ends, (place.scale.lower, place.scale.upper), strict=True):
        if end.is_infinite and end != limit:
            message = f"'{key}' reaches beyond the range of {place.subject}, which is {words}"
            scope.refuse(at, f"{message}; {_FITTING[place.scale]}")
            return
        if not end.is_infinite:
            inside = Domain(words, 0, float(place.scale.upper), closed=True)
            scope.require(end, inside, at, f"an end of the support of '{key}'", f"that is the range of {place.subject}")
