"""One reported value against the same value on the audit's two grids."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from borrowspec.audit.direct.integration.effort import Exhausted, Unchecked
from borrowspec.audit.direct.results.numbers import Number
from borrowspec.audit.paths import Path, children, dotted
from borrowspec.audit.route import BREAKDOWN, NO_ROUTE, Route
from borrowspec.results.serialise import Json

SAFETY, LEEWAY, USEFUL = 10, 1e-5, 1e-4
"""A value differs if it is off by more than its tolerance plus SAFETY times the gap between the grids.

But that gap adds at most LEEWAY to what counts as agreement, and above USEFUL nothing is claimed. Both are in the
number's own unit."""
_DISAGREE = "the audit's two grids disagree, so neither is accurate enough to judge by"
_TOO_CLOSE = "it is off by more than agreement allows, but by no more than the audit's own error"
_MAY_DIVERGE = "the audit cannot tell whether it is finite"


def _finding(path: Path, reported: Any, recomputed: Any, agrees: bool, note: str = "") -> Json:
    """For what has no difference to measure: a null, a word, or a number against either."""
    if isinstance(reported, float) and not math.isfinite(reported):
        reported = str(reported)
    found = {"quantity": dotted(path), "reported": reported, "recomputed": recomputed}
    found |= {"difference": None, "tolerance": None, "verdict": "agrees" if agrees else "differs"}
    return found if agrees or not note else found | {"note": note}


def _as_number(node: Any) -> Number:
    if isinstance(node, Number):
        return node
    if isinstance(node, dict | list | str):
        raise Unchecked(NO_ROUTE)
    return Number(float(node), max(1, 1e-5 * abs(node)))


def _settled(path: Path, routes: Sequence[Route]) -> tuple[Number | None, float]:
    """The finest grid's number and its error. It is None if it does not exist, or lies beyond the floats."""
    nodes = [route.node(path) for route in routes]
    numbers = [None if node is None else _as_number(node) for node in nodes]
    if any(number and math.isnan(number.value) for number in numbers):
        raise Unchecked(BREAKDOWN)
    coarse, fine = (number if number and math.isfinite(number.value) else None for number in (numbers[0], numbers[-1]))
    if coarse is None and fine is None:
        return None, 0.0
    if coarse is None or fine is None:
        raise Unchecked(_DISAGREE)
    error = abs(fine.value - coarse.value) + fine.error
    if not (math.isfinite(fine.unit) and error <= USEFUL * fine.unit + fine.play):
        raise Unchecked(_DISAGREE)
    return fine, error


def _number(path: Path, reported: float, routes: Sequence[Route], allowed: float) -> Json:
    fine, error = _settled(path, routes)
    if fine is None:
        note = getattr(routes[-1].node(path), "note", "") or "The audit finds that there is no such number."
        return _finding(path, reported, None, False, note)
    recomputed = bool(fine.value) if isinstance(reported, bool) else float(fine.value)
    if not math.isfinite(reported):
        return _finding(path, reported, recomputed, False)
    difference, least = float(reported - fine.value), max(allowed * fine.unit, fine.play)
    tolerance = float(least + min(SAFETY * error, LEEWAY * fine.unit))
    if tolerance < abs(difference) <= least + SAFETY * error:
        raise Unchecked(_TOO_CLOSE)
    found = _finding(path, reported, recomputed, abs(difference) <= tolerance, fine.note)
    return found | {"difference": difference, "tolerance": tolerance}


def _hidden(path: Path, routes: Sequence[Route]) -> Json | None:
    """The finding if a null at this path hides a number, and None if it is right. Raises Unchecked if that is open."""
    if all(route.allows_null(path) for route in routes):
        return None
    node = routes[-1].node(path)
    if isinstance(node, dict | list):
        return _hidden_inside(path, [key for key, _ in children(node)], routes)
    if isinstance(node, str):
        return _finding(path, None, node, False)
    fine, _ = _settled(path, routes)
    if fine is None:
        return None
    if fine.may_diverge:
        raise Unchecked(_MAY_DIVERGE)
    return _finding(path, None, float(fine.value), False, fine.note or "The audit can compute it.")


def _hidden_inside(path: Path, keys: Sequence[str | int], routes: Sequence[Route]) -> Json | None:
    confirmed = 0
    for key in keys:
        try:
            if found := _hidden((*path, key), routes):
                return found | {"quantity": dotted(path), "note": f"The audit can compute {found['quantity']}."}
            confirmed += 1
        except Exhausted:
            raise
        except Unchecked:
            continue
    if not keys or confirmed < len(keys):
        raise Unchecked(NO_ROUTE)
    return None


def compared(path: Path, reported: Any, routes: Sequence[Route], allowed: float) -> Json:
    """An entry of `recomputed`. `allowed` is the tolerance, in the number's own unit. Raises Unchecked."""
    if reported is None:
        return _hidden(path, routes) or _finding(path, None, None, True)
    if isinstance(reported, str):
        coarse, fine = (route.node(path) for route in routes)
        if coarse != fine:
            raise Unchecked(_DISAGREE)
        return _finding(path, reported, fine, reported == fine)
    if path[-1] == "length":
        # A search is costly, and the fine grid is needed only to be sure of a difference.
        with suppress(Unchecked):
            if (found := _number(path, reported, routes[:1], allowed))["verdict"] == "agrees":
                return found
    return _number(path, reported, routes, allowed)
