"""Finds where the parameter is a sum of two independent terms, whose hyperparameters can be integrated apart."""

from dataclasses import dataclass

import sympy as sp

from borrowspec.distributions.families import CAUCHY, LAPLACE, NORMAL, STUDENT_T, m
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.graph.cases import Block
from borrowspec.graph.nodes import Linked, Member, Node, is_normal
from borrowspec.spec.tree import UNBOUNDED


@dataclass(frozen=True)
class Term:
    distribution: Node
    block: Block
    scale: Scale


@dataclass(frozen=True)
class Sum:
    """On the working scale: a centre, plus a drift that is symmetric about zero."""

    centre: Term
    drift: Term
    location: sp.Symbol | None = None
    """The hyperparameter that is the centre, if one is."""


def symmetric(distribution: Node, scale: Scale) -> tuple[sp.Expr, Member] | None:
    """Its location and the same law around zero, if it is symmetric on the working scale."""
    if not isinstance(distribution, Member) or distribution.cut != UNBOUNDED:
        return None
    family = NORMAL if is_normal(distribution, scale) else distribution.family
    if family not in (NORMAL, STUDENT_T, CAUCHY, LAPLACE):
        return None
    values = dict(zip(family.parameters, distribution.parameters, strict=True))
    return values[m], Member(family, tuple((values | {m: sp.S.Zero}).values()))


def as_sum(distribution: Node, block: Block, scale: Scale) -> Sum | None:
    if isinstance(distribution, Linked):
        drift = Member(NORMAL, (sp.S.Zero, distribution.variance))
        halves = block.split(distribution.historical.symbols, drift.symbols) if block.variables else (block, block)
        return halves and Sum(Term(distribution.historical, halves[0], scale), Term(drift, halves[1], IDENTITY))
    if not block.variables or not (parts := symmetric(distribution, scale)):
        return None
    location, drift = parts
    if len(block.variables) == 1 and drift.family.smooth and block.variables[0][1].family.log_concave:
        # A sum over the hyperparameter's nodes is quicker, unless a corner moves with it or its tails are heavy.
        return None
    halves = block.split({location}, drift.symbols)
    if not halves or halves[0].symbols != (location,) or halves[0].weight != 1:
        return None
    return Sum(Term(halves[0].variables[0][1], Block(), IDENTITY), Term(drift, halves[1], IDENTITY), location)
