"""One reported value against the same value on the audit's two grids."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from borrowspec.audit.direct.integration.effort import BREAKDOWN, Exhausted, Unchecked
from borrowspec.audit.direct.results.numbers import RecomputedNumber
from borrowspec.audit.findings import RecomputedValue, Reported
from borrowspec.audit.paths import Path, children, dotted
from borrowspec.audit.route import NO_ROUTE, Route

SAFETY = 10
"""A value differs if it is off by more than its tolerance plus this many times the gap between the grids."""
LEEWAY = 1e-5
"""The most that the gap adds to what counts as agreement, in the number's own unit."""
USEFUL = 1e-4
"""With a gap larger than this and than the tolerance, in the number's own unit, the audit claims nothing."""
_UNIT_OF_LARGE = 1e-5
"""A plain number is judged in units of 1, or of this share of itself if that is more."""
_DISAGREE = "the audit's two grids disagree, so neither is accurate enough to judge by"
_TOO_CLOSE = "it is off by more than agreement allows, but by no more than the audit's own error"
_MAY_DIVERGE = "the audit cannot tell whether it is finite"


def _finding(path: Path, reported: Reported, recomputed: Reported, agrees: bool, note: str = "") -> RecomputedValue:
    """A finding without a difference or a tolerance. The note is kept only if the values differ."""
    if isinstance(reported, float) and not math.isfinite(reported):
        # JSON has no NaN and no infinity.
        reported = str(reported)
    return RecomputedValue(
        quantity=dotted(path),
        reported=reported,
        recomputed=recomputed,
        verdict="agrees" if agrees else "differs",
        note=note if note and not agrees else None,
    )


def _number_on(route: Route, path: Path) -> RecomputedNumber | None:
    """The number on one grid, or None if it does not exist or lies beyond the floats. Raises Unchecked."""
    node = route.node(path)
    if node is None:
        return None
    if isinstance(node, dict | list | str):
        raise Unchecked(NO_ROUTE)
    if isinstance(node, RecomputedNumber):
        number = node
    else:
        number = RecomputedNumber(float(node), max(1, _UNIT_OF_LARGE * abs(node)))
    if math.isnan(number.value):
        raise Unchecked(BREAKDOWN)
    return number if math.isfinite(number.value) else None


def _settled(path: Path, routes: Sequence[Route], allowed: float = 0.0) -> tuple[RecomputedNumber | None, float]:
    """The finest grid's number, or None if there is none, and its error. Raises Unchecked if the grids disagree."""
    coarse = _number_on(routes[0], path)
    if coarse and coarse.is_simulated:
        return coarse, 0.0
    fine = _number_on(routes[-1], path)
    if coarse is None and fine is None:
        return None, 0.0
    if coarse is None or fine is None:
        raise Unchecked(_DISAGREE)
    error = abs(fine.value - coarse.value) + fine.error
    if not (math.isfinite(fine.unit) and error <= max(USEFUL, allowed) * fine.unit + fine.play):
        raise Unchecked(_DISAGREE)
    return fine, error


def _compared_number(path: Path, reported: float, routes: Sequence[Route], allowed: float) -> RecomputedValue:
    """The finding for a reported number, or for a verdict, which counts as 0 or 1."""
    fine, error = _settled(path, routes, allowed)
    if fine is None:
        note = getattr(routes[-1].node(path), "note", "") or "The audit finds that there is no such number."
        return _finding(path, reported, None, False, note)
    recomputed = bool(fine.value) if isinstance(reported, bool) else float(fine.value)
    if not math.isfinite(reported):
        return _finding(path, reported, recomputed, False)

    difference = float(reported - fine.value)
    least_tolerance = max(allowed * fine.unit, fine.play)
    tolerance = float(least_tolerance + min(SAFETY * error, LEEWAY * fine.unit))
    if tolerance < abs(difference) <= least_tolerance + SAFETY * error:
        raise Unchecked(_TOO_CLOSE)
    finding = _finding(path, reported, recomputed, abs(difference) <= tolerance, fine.note)
    return replace(finding, difference=difference, tolerance=tolerance)


def _hidden_by_null(path: Path, routes: Sequence[Route]) -> RecomputedValue | None:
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


def _hidden_inside(path: Path, keys: Sequence[str | int], routes: Sequence[Route]) -> RecomputedValue | None:
    """The same for a null in place of a whole part. It is right only if null is right for each of the part's keys."""
    is_open = not keys
    for key in keys:
        try:
            hidden = _hidden_by_null((*path, key), routes)
        except Exhausted:
            raise
        except Unchecked:
            is_open = True
            continue
        if hidden:
            return replace(hidden, quantity=dotted(path), note=f"The audit can compute {hidden.quantity}.")
    if is_open:
        raise Unchecked(NO_ROUTE)
    return None


def compared(path: Path, reported: Any, routes: Sequence[Route], allowed: float) -> RecomputedValue:
    """The finding for the value reported at a path. Raises Unchecked.

    `routes` are the coarse and the fine one. `allowed` is the tolerance, in the number's own unit.
    """
    if reported is None:
        return _hidden_by_null(path, routes) or _finding(path, None, None, True)
    if isinstance(reported, str):
        coarse, fine = (route.node(path) for route in routes)
        if coarse != fine:
            raise Unchecked(_DISAGREE)
        return _finding(path, reported, fine, reported == fine)
    if path[-1] in ("length", "complete", "maximum"):
        # These need a costly search, which is repeated on the fine grid only to be sure of a difference.
        with suppress(Unchecked):
            finding = _compared_number(path, reported, routes[:1], allowed)
            if finding.verdict == "agrees":
                return finding
    return _compared_number(path, reported, routes, allowed)
