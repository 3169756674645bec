"""Resolves a likelihood's settings, such as its follow-up or its accrual."""

from collections.abc import Mapping, Sequence
from functools import partial

import sympy as sp

from borrowspec.expressions.domains import NON_NEGATIVE, POSITIVE
from borrowspec.expressions.symbols import datum_name
from borrowspec.likelihoods.settings import SettingKey, periods_in
from borrowspec.likelihoods.survival import ACCRUAL, LAST_FOLLOW_UP
from borrowspec.spec.schema.base import Keys
from borrowspec.spec.schema.likelihoods import PeriodKeys
from borrowspec.spec.scope import Meaning, Scope


def _period_meanings(scope: Scope, key: SettingKey, periods: Sequence[PeriodKeys]) -> dict[str, Meaning]:
    """The total duration under the key's own name, and each period's duration and rate under theirs."""
    if any(period.broken for period in periods):
        return {key.name: scope.skip}
    meanings: dict[str, Meaning] = {}
    durations: list[Meaning] = []
    for number, period in enumerate(periods, 1):
        duration, rate = map(datum_name, key.period_symbols(number))
        meanings[duration] = scope.once(
            duration, period.at, partial(scope.fixed, period.duration, "duration", POSITIVE)
        )
        meanings[rate] = partial(scope.fixed, period.relative_rate, "relative_rate", NON_NEGATIVE)
        durations.append(meanings[duration])
    return {key.name: lambda: sp.Add(*(duration() for duration in durations)), **meanings}


def setting_meanings(scope: Scope, node: Keys, keys: Sequence[SettingKey]) -> dict[str, Meaning]:
    """Each setting that `node` gives, by its name. They are worked out on first use."""
    meanings: dict[str, Meaning] = {}
    for key in keys:
        typed = getattr(node, key.name, None)
        if isinstance(typed, list):
            meanings |= _period_meanings(scope, key, typed)
        elif typed is not None:
            resolve = partial(scope.fixed, typed, key.name, key.domain)
            meanings[key.name] = scope.once(f"likelihood.{key.name}", node.line_of(key.name), resolve)
    return meanings


def check_timing(scope: Scope, node: Keys, settings: Mapping[sp.Symbol, sp.Expr]) -> None:
    """Refuses a survival trial that nobody enters, or in which nobody is followed."""
    if not {ACCRUAL.symbol, LAST_FOLLOW_UP.symbol} <= settings.keys():
        return
    at = node.line_of(ACCRUAL.name)
    message = "'accrual' and 'follow_up' are both 0, so nobody is followed; make one of them positive"
    scope.require(settings[ACCRUAL.symbol] + settings[LAST_FOLLOW_UP.symbol], POSITIVE, at, message, plain=True)
    rates = [rate for _, rate in periods_in(ACCRUAL, settings)]
    if rates:
        message = "every 'relative_rate' is 0, so nobody enters; make one of them positive"
        scope.require(sp.Add(*rates), POSITIVE, at, message, plain=True)
