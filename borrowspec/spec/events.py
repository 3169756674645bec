"""Resolves what only a survival design has: the number of events that ends it, and true hazards by interval."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from borrowspec.errors import Location, listing
from borrowspec.expressions.domains import COUNT, NON_NEGATIVE, POSITIVE, Domain
from borrowspec.likelihoods.survival import ACCRUAL, LAST_FOLLOW_UP
from borrowspec.spec.plan import Grid
from borrowspec.spec.planned_arms import Sampling
from borrowspec.spec.schema.spec import SpecKeys
from borrowspec.spec.scope import Scope

EVENT_COUNT = Domain("a whole number from 1 to 10,000,000", 1, COUNT.upper, closed=True, whole=True)


def asks_for_design(spec: SpecKeys) -> bool:
    """False if `design` is missing, or only gives the looks the number of events that they lead up to."""
    node = spec.design
    return node is not None and not (spec.looks and not node.broken and node.typed().keys() == {"events"})


def require_calendar(scope: Scope, spec: SpecKeys, samplings: Sequence[Sampling]) -> None:
    """Refuses a survival design whose likelihood does not say when the patients enter and are analysed."""
    for sampling in samplings:
        missing = [f"'{key.name}'" for key in (ACCRUAL, LAST_FOLLOW_UP) if key.symbol not in sampling.settings]
        if sampling.group_likelihood.is_survival and missing:
            fault = f"a survival design needs the trial's calendar (see {spec.line_of('design')})"
            scope.refuse(sampling.at, f"{fault}; add {listing(missing, 'and')} to the likelihood")


def resolve_events(scope: Scope, spec: SpecKeys, samplings: Sequence[Sampling]) -> sp.Expr | None:
    """`design.events`, if the spec gives it. It is NaN after a mistake. `samplings` are empty after one of theirs."""
    node = spec.design
    if node is None or not samplings:
        return None
    if node.broken:
        return scope.skip()
    if node.events is None:
        return None
    at = node.line_of("events")
    if not samplings[0].group_likelihood.is_survival:
        return scope.refuse(
            at, f"only a survival trial ends at a number of events, and this is '{samplings[0].key}'; remove this"
        )
    events = scope.value(node.events, "events", EVENT_COUNT)
    if scope.substudy is None:
        require_patients(scope, events, samplings, at)
    return events


def require_patients(scope: Scope, events: sp.Expr, samplings: Sequence[Sampling], at: Location) -> None:
    """Refuses more events than these arms, which are all those of the trial, have patients."""
    patients = sum(sampling.planned[group.planned_amount] for sampling in samplings for group in sampling.groups)
    message = "there are more events than patients, who have at most one each; lower 'events', or plan more patients"
    scope.require(patients - events, NON_NEGATIVE, at, message, plain=True)


def _by_interval(scope: Scope, typed: Sequence[Any], intervals: int, at: Location) -> sp.Expr:
    if len(typed) != intervals:
        fault = f"a list under 'control' has a hazard for each of the {intervals} intervals, and this has {len(typed)}"
        advice = "for several constant hazards, write {from, to, steps}, a list of truths, or [[0.05], [0.08]]"
        return scope.refuse(at, f"{fault}; {advice}")
    hazards = [scope.value(value, "control", NON_NEGATIVE) for value in typed]
    scope.require(sp.Add(*hazards), POSITIVE, at, "every hazard of this list is 0; make one positive", plain=True)
    return sp.Tuple(*hazards)


def control_hazards(scope: Scope, typed: list[Any], intervals: int, at: Location) -> Grid:
    """The true controls that a list stands for, under a baseline of several intervals. Each is a hazard or a Tuple.

    A plain list is one control, with a hazard for each interval. A list that holds lists has several controls.
    """
    controls = typed if any(isinstance(entry, list) for entry in typed) else [typed]
    grid = []
    for entry in controls:
        hazards = entry if isinstance(entry, list) else [entry]
        is_constant = len(hazards) == 1
        grid.append(scope.value(hazards[0], "control") if is_constant else _by_interval(scope, hazards, intervals, at))
    return tuple(grid)
