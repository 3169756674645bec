"""Finds where the parameter is a sum of two independent terms, whose hyperparameters can be integrated apart."""

from dataclasses import dataclass

import sympy as sp

from borrowspec.distributions.families import CAUCHY, LAPLACE, NORMAL, STUDENT_T, m
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.graph.arrangements import Linked
from borrowspec.graph.cases import Block
from borrowspec.graph.nodes import Member, Node, is_normal
from borrowspec.spec.tree import UNBOUNDED


@dataclass(frozen=True)
class Summand:
    """A distribution, with the hyperparameters that are to be integrated out of it, and its working scale."""

    distribution: Node
    block: Block
    scale: Scale


@dataclass(frozen=True)
class IndependentSum:
    """On the working scale: a centre, plus a drift that is symmetric about zero."""

    centre: Summand
    drift: Summand
    location: sp.Symbol | None = None
    """The hyperparameter that is the centre, if one is."""


def symmetric(distribution: Node, scale: Scale) -> tuple[sp.Expr, Member] | None:
    """Its location and the same distribution around zero, if it is symmetric on the working scale."""
    if not isinstance(distribution, Member) or distribution.cut != UNBOUNDED:
        return None
    family = NORMAL if is_normal(distribution, scale) else distribution.family
    if family not in (NORMAL, STUDENT_T, CAUCHY, LAPLACE):
        return None
    values = dict(zip(family.parameters, distribution.parameters, strict=True))
    return values[m], Member(family, tuple((values | {m: sp.S.Zero}).values()))


def _link_as_sum(link: Linked, block: Block, scale: Scale) -> IndependentSum | None:
    """A historical effect plus a normal drift, unless a hyperparameter bears on both."""
    drift = Member(NORMAL, (sp.S.Zero, link.variance))
    halves = block.split(link.historical.symbols, drift.symbols) if block.variables else (block, block)
    if halves is None:
        return None
    return IndependentSum(Summand(link.historical, halves[0], scale), Summand(drift, halves[1], IDENTITY))


def _location_as_sum(distribution: Node, block: Block, scale: Scale) -> IndependentSum | None:
    """A location that is a hyperparameter, plus the spread around it."""
    parts = symmetric(distribution, scale)
    if parts is None or not block.variables:
        return None
    location, drift = parts
    if len(block.variables) == 1 and drift.family.smooth and block.variables[0][1].family.log_concave:
        # A sum over the hyperparameter's nodes is quicker, unless a corner moves with it or its tails are heavy.
        return None
    halves = block.split({location}, drift.symbols)
    if halves is None or halves[0].symbols != (location,) or halves[0].weight != 1:
        return None
    ((_, hyperprior),) = halves[0].variables
    return IndependentSum(Summand(hyperprior, Block(), IDENTITY), Summand(drift, halves[1], IDENTITY), location)


def as_sum(distribution: Node, block: Block, scale: Scale) -> IndependentSum | None:
    """The distribution with the block's hyperparameters as a sum of two independent terms, where that is quicker."""
    if isinstance(distribution, Linked):
        return _link_as_sum(distribution, block, scale)
    return _location_as_sum(distribution, block, scale)
