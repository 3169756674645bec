"""Lists the formulas that a spec gives for an arm's prior."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.graph.arrangements import Linked
from borrowspec.graph.nodes import Member, Node, Point, Truncated
from borrowspec.graph.reduction import ReducedArm

_BRIEF = 16
"""In characters of plain text."""


def formulas_of(reduced: ReducedArm) -> Iterator[sp.Expr]:
    """Every weight, argument and bound, of the components and of the priors behind them."""
    graph = reduced.graph
    priors = [graph.prior, *graph.hyperpriors.values(), *graph.nuisance.values(), *graph.shared.values()]
    priors += [moment.prior for moment in graph.moments.values()]
    # A product of weights, or a sum of variances, can turn where none of its terms does.
    priors += [component.distribution for component in reduced.components]
    yield from (component.weight for component in reduced.components)
    for node in (node for prior in priors for node in prior.walk()):
        yield from node.formulas
        if isinstance(node, Member) and not node.family.normalised:
            yield node.family.density
    for bounds in graph.maximised.values():
        yield from bounds
    for hazard in dict.fromkeys(reduced.hazards):
        yield from formulas_of(hazard)
    if reduced.arm.sampling.baseline:
        yield from reduced.arm.sampling.baseline.cuts


def expressions_of(node: Node) -> Iterator[sp.Expr]:
    """The arguments that are printed for a component's distribution."""
    match node:
        case Point():
            yield node.value
        case Member():
            yield from node.parameters
        case Linked():
            yield from expressions_of(node.historical)
            yield node.variance
        case Truncated():
            yield from expressions_of(node.whole)


def expressions_in(arm: ReducedArm) -> Iterator[sp.Expr]:
    """The weights and the arguments that are printed for an arm's components."""
    for component in arm.components:
        yield component.weight
        yield from expressions_of(component.declared)
        yield from expressions_of(component.distribution)


def is_brief(expression: sp.Expr) -> bool:
    """Whether it is too short ever to be abbreviated. This can be told without typesetting it."""
    return bool(expression.is_Atom) or len(str(expression)) <= _BRIEF
