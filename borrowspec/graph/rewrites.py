"""Rewrites that replace a node by an equal one that is quicker to evaluate."""

import sympy as sp

from borrowspec.distributions.families import BETA, EXPONENTIAL, GAMMA, NORMAL_ON, UNIFORM
from borrowspec.expressions.scales import LOG, LOGIT, Scale
from borrowspec.expressions.symbols import X
from borrowspec.graph.arrangements import Linked
from borrowspec.graph.nodes import Member, Node, Point, Truncated, is_normal
from borrowspec.spec.tree import Bounds, intersection


def linked(historical: Node, variance: sp.Expr, scale: Scale) -> Node:
    """The current effect behind a link, with the historical one integrated out wherever variances simply add."""
    if isinstance(historical, Point):
        return Member(NORMAL_ON[scale], (scale.coordinate.xreplace({X: historical.value}), variance))
    if isinstance(historical, Member) and is_normal(historical, scale):
        mean, historical_variance = historical.parameters
        return Member(historical.family, (mean, historical_variance + variance))
    if isinstance(historical, Linked):
        return Linked(historical.historical, historical.variance + variance, scale)
    return Linked(historical, variance, scale)


def truncated(whole: Node, cut: Bounds) -> Node:
    """One component within bounds. Bounds that cut nothing off are dropped, and two sets become one."""
    match whole:
        case Point():
            return whole
        case Member():
            narrower = Member(whole.family, whole.parameters, intersection(whole.cut, cut))
            return whole if narrower.support == whole.support else narrower
        case Truncated():
            return Truncated(whole.whole, intersection(whole.cut, cut))
    return Truncated(whole, cut)


def recognised(member: Member, scale: Scale) -> Member:
    """A conjugate prior that was written under another name, under its own."""
    if member.family is UNIFORM and scale == LOGIT and member.support == (0, 1):
        return Member(BETA, (sp.S.One, sp.S.One))
    if member.family is EXPONENTIAL and scale == LOG:
        return Member(GAMMA, (sp.S.One, *member.parameters), member.cut)
    return member
