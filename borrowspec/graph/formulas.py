"""Lists the formulas that a spec gives for an arm's prior."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.graph.nodes import Member
from borrowspec.graph.reduction import ReducedArm


def formulas_of(reduced: ReducedArm) -> Iterator[sp.Expr]:
    """Every weight, argument and bound, of the components and of the priors behind them."""
    graph = reduced.graph
    priors = [graph.prior, *graph.hyperpriors.values(), *graph.nuisance.values()]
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
