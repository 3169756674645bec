"""Resolves survival data that are listed for each interval of a baseline hazard."""

from collections.abc import Sequence

import sympy as sp

from borrowspec.expressions.domains import COUNT, NON_NEGATIVE
from borrowspec.likelihoods.groups import Group
from borrowspec.spec.planned_arms import Baseline, Values
from borrowspec.spec.schema.base import Expression
from borrowspec.spec.schema.data import IntervalKeys, OutcomeKeys
from borrowspec.spec.scope import Scope


def intervals_words(count: int) -> str:
    if count == 1:
        return "without 'cuts' there is 1 interval"
    return f"'cuts' make {count} intervals"


def _listed(scope: Scope, node: IntervalKeys | OutcomeKeys, key: str, count: int) -> list[Expression] | None:
    """The entries under a key, of which there must be one for each interval. None after a mistake."""
    typed = getattr(node, key)
    if typed is None:
        scope.refuse(node.at, f"'{key}' is missing; add it, with an entry for each interval")
        return None
    entries = typed if isinstance(typed, list) else [typed]
    if len(entries) != count:
        found = "1 entry" if len(entries) == 1 else f"{len(entries)} entries"
        scope.refuse(node.line_of(key), f"'{key}' has {found}, but {intervals_words(count)}; list one for each")
        return None
    return entries


def _in_interval(scope: Scope, group: Group, events: Expression, exposure: Expression) -> Values:
    count, time = scope.value(events, "events", COUNT), scope.value(exposure, "exposure", NON_NEGATIVE)
    data = {group.outcome: count, group.size: time}
    most = group.likelihood.count_limit.xreplace(group.data_in(data))
    message = f"{events.text} events cannot occur without exposure; correct 'events' or 'exposure'"
    scope.require(most - count, NON_NEGATIVE, events.at, message, plain=True)
    return data


def _patient_count(scope: Scope, node: IntervalKeys | OutcomeKeys, key: str, events: sp.Expr) -> sp.Expr:
    patients = scope.value(getattr(node, key), key, COUNT)
    message = f"there are more events than patients; correct 'events' or '{key}'"
    scope.require(patients - events, NON_NEGATIVE, node.line_of(key), message, plain=True)
    return patients


def resolve_lists(scope: Scope, nodes: Sequence[IntervalKeys | OutcomeKeys], baseline: Baseline) -> Values:
    """Each arm's events and exposure in each interval, with their totals, and its patients if it states them."""
    data: dict[sp.Symbol, sp.Expr] = {}
    for arm, (whole, node) in enumerate(zip(baseline.regression.groups, nodes, strict=True)):
        data |= {whole.outcome: sp.nan, whole.size: sp.nan}
        if node.broken:
            scope.skip()
            continue
        for key in node.given(*(key for key in node.known() if key not in IntervalKeys.known())):
            scope.refuse(node.line_of(key), f"'{key}' is no part of {baseline.regression.key} data; remove it")
        events, exposure = (_listed(scope, node, key, len(baseline.hazards)) for key in ("events", "exposure"))
        if events is None or exposure is None:
            continue
        groups = [pair[arm] for pair in baseline.groups]
        for group, count, time in zip(groups, events, exposure, strict=True):
            data |= _in_interval(scope, group, count, time)
        data[whole.outcome] = sp.Add(*(data[group.outcome] for group in groups))
        data[whole.size] = sp.Add(*(data[group.size] for group in groups))
        if node.given("n"):
            data[whole.planned_amount] = _patient_count(scope, node, "n", data[whole.outcome])
    return data
