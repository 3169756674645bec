"""Refuses the uses of a nuisance parameter that the outermost integral cannot compute."""

from collections.abc import Iterable
from math import prod
from typing import TYPE_CHECKING

import sympy as sp

from borrowspec.errors import Location, listing, refusal
from borrowspec.graph.cases import MAX_CASES, MAX_DIMENSIONS
from borrowspec.graph.nodes import Member, Node, Point, Truncated, Weighted

if TYPE_CHECKING:
    from borrowspec.graph.reduction import ReducedArm


def _is_continuous(parts: Iterable[Weighted]) -> bool:
    return not all(isinstance(part.distribution, Point) for part in parts)


def _ends(node: Node) -> sp.Tuple:
    """The formulas at which a distribution has a step."""
    if isinstance(node, Point | Member):
        return sp.Tuple(*node.support)
    return sp.Tuple(*node.cut) if isinstance(node, Truncated) else sp.Tuple()


def _refuse_moving_ends(arm: "ReducedArm", node: Node, at: Location) -> None:
    """A probability would then have a corner in the nuisance parameter, at a place that no rule of nodes knows."""
    found = set(_ends(node).free_symbols)
    for symbol, definition in reversed(list(arm.definitions.items())):
        if symbol in found:
            found |= definition.symbols
    moving = sorted(map(str, found & arm.shared_priors.keys()))
    if moving:
        fault = f"a single value, or an end of a prior's range, that moves with the nuisance parameter '{moving[0]}'"
        raise refusal(at, f"{fault} is not supported; write a number or a constant")


def _check_size(arm: "ReducedArm") -> None:
    at = next(iter(arm.arm.nuisance.values())).at
    continuous = [str(symbol) for symbol, parts in arm.shared_priors.items() if _is_continuous(parts)]
    if len(continuous) > MAX_DIMENSIONS:
        names = listing(continuous, "and")
        raise refusal(at, f"too many continuous nuisance parameters ({names}): the limit is {MAX_DIMENSIONS}")
    routes = {hazard.route(part) for hazard in arm.hazards if hazard.shared_in_prior for part in hazard.components}
    if len(continuous) > 1 and routes - {"conjugate"}:
        fault = f"the intervals share {listing(continuous, 'and')}, and only gamma priors may share more than one"
        raise refusal(at, f"{fault}; make all but one 'discrete', or give each interval its own")
    if prod(map(len, arm.shared_priors.values())) > MAX_CASES:
        raise refusal(at, f"the nuisance parameters have too many combinations of values: the limit is {MAX_CASES}")


def check_shared(arm: "ReducedArm") -> None:
    """For an arm whose likelihood or prior depends on a nuisance parameter."""
    _check_size(arm)
    for symbol in arm.maximised:
        message = f"'maximize' is not supported beside the nuisance parameter '{arm.shared[0]}'"
        raise refusal(arm.arm.hyperparameters[symbol].at, f"{message}; give '{symbol}' a prior or a value")
    for component in arm.components:
        _refuse_moving_ends(arm, component.distribution, component.at)
    for symbol, parts in arm.hyperpriors.items():
        for part in parts:
            _refuse_moving_ends(arm, part.distribution, arm.arm.hyperparameters[symbol].at)
    for symbol, parts in arm.shared_priors.items():
        for part in parts:
            if isinstance(part.distribution, Point):
                _refuse_moving_ends(arm, part.distribution, arm.arm.nuisance[symbol].at)
    if arm.has_uncertain_weights and arm.has_improper_nuisance(arm.shared_in_prior):
        message = "a weight that depends on a nuisance parameter has no prior value if that is 'reference'"
        raise refusal(arm.arm.prior.at, f"{message}; give the parameter a proper prior")
