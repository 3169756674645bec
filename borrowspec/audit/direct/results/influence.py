"""How much is borrowed, again."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from borrowspec.audit.direct.integration.effort import Absent
from borrowspec.audit.direct.integration.formulas import Array, Values, log_sum
from borrowspec.audit.direct.model.arms import OUTCOMES, DirectArm, Fit
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import Mirror, Nullable, Number
from borrowspec.audit.direct.results.summaries import mean_of, variance_of
from borrowspec.expressions.symbols import datum

_COMPARED = ("estimate_without_borrowing", "variance_without_borrowing", "gain", "patients")
_EXTREMES = ("historical_weight", "spike_weight", "gain", "patients")


def borrows(fit: Fit, without: Fit | None) -> bool:
    """Whether the comparator's posterior is plainly another. If not, there may be nothing to compare."""
    return without is not None and not np.allclose(fit.whole.moments, without.whole.moments, rtol=1e-7, atol=0)


def _measures(arm: DirectArm, data: Values, fit: Fit, without: Fit | None) -> dict[str, Callable[[], Number]]:
    """Each raises Absent where it is not defined."""
    sizes = [value for symbol, value in data.items() if symbol.name.endswith((".n", ".exposure"))]
    spikes = [i for i, piece in enumerate(arm.pieces) if piece.is_spike]

    def weight(members: list[int]) -> Number:
        if len(members) in (0, len(arm.pieces)):
            raise Absent
        return Number(fit.weight(members), 1)

    def plain() -> Fit:
        if without is None:
            raise Absent
        return without

    def gain(factors: list[float]) -> Number:
        above, below = variance_of(plain().whole), variance_of(fit.whole)
        if not factors or below.value == 0:
            raise Absent
        size, ratio = sum(factors), above.value / below.value
        return Number(
            size * (ratio - 1), max(size, 1e-9) * (1 + ratio), may_diverge=above.may_diverge or below.may_diverge
        )

    return {
        "historical_weight": partial(weight, arm.historical),
        "spike_weight": partial(weight, spikes),
        "estimate": lambda: mean_of(fit.whole),
        "estimate_without_borrowing": lambda: mean_of(plain().whole),
        "variance": lambda: variance_of(fit.whole),
        "variance_without_borrowing": lambda: variance_of(plain().whole),
        "gain": partial(gain, [1.0]),
        "patients": partial(gain, sizes),
    }


def _unless_alike(found: Mirror, is_compared: bool) -> Mirror:
    if is_compared:
        return found
    return {name: Nullable(part) if name in _COMPARED else part for name, part in found.items()}


def borrowing_in(arm: DirectArm, data: Values, fit: Fit, without: Fit | None) -> Mirror:
    return _unless_alike(_measures(arm, data, fit, without), borrows(fit, without))


def _plausible(arm: DirectArm, plain: DirectArm | None, reported: Mirror) -> Mirror:
    """Over the outcomes that were reported: which are plausible is a choice, not a result."""
    rows, outcome = reported["outcomes"], ("treatment.events" if arm.key == "logistic" else OUTCOMES[arm.key])
    control = {datum("control.events"): np.float64(reported["control_events"])} if arm.key == "logistic" else {}
    data = [arm.planned | control | {datum(outcome): np.float64(row["outcome"])} for row in rows]
    fit = cache(lambda i: arm.posterior(data[i]))
    without = cache(lambda i: plain.posterior(plain.planned | data[i]) if plain else None)
    measures = cache(lambda i: _measures(arm, data[i], fit(i), without(i)))

    @cache
    def shares() -> Array:
        weighted = reported["weighting"] == "prior_predictive"
        logs = np.array(
            [fit(i).log_joint(fit(i).everything) * weighted if row["share"] else -np.inf for i, row in enumerate(rows)]
        )
        return np.exp(logs - log_sum(logs))

    def extremes(name: str) -> Mirror:
        column = [measures(i)[name]() for i in range(len(rows))]
        values, units = np.array([(number.value, number.unit) for number in column]).T
        doubt = any(number.may_diverge for number in column)
        return {
            "mean": Number(shares() @ values, shares() @ units, may_diverge=doubt),
            "largest": column[np.argmax(values)],
            "smallest": column[np.argmin(values)],
        }

    def row(i: int) -> Mirror:
        return borrowing_in(arm, data[i], fit(i), without(i)) | {"share": lambda: shares()[i]}

    is_compared = any(borrows(fit(i), without(i)) for i in (0, len(rows) // 2))
    overall = _unless_alike({name: partial(extremes, name) for name in _EXTREMES}, is_compared)
    return overall | {"outcomes": [partial(row, i) for i in range(len(rows))]}


def influence(trial: DirectTrial, comparator: DirectTrial | None, reported: Mirror | None) -> Any:
    """A part that was not reported names no outcomes, and so cannot be recomputed."""
    if reported is None:
        return {} if any(arm.historical for arm in trial.arms) else None

    def plausible(i: int) -> Mirror:
        arm = trial.arms[i]
        given = (reported["arms"][arm.arm.name] if arm.arm.name else reported)["plausible"]
        return _plausible(arm, comparator.arms[i] if comparator else None, given) if given else {}

    arms = {arm.arm.name: {"plausible": partial(plausible, i)} for i, arm in enumerate(trial.arms)}
    return arms.get("") or {"arms": arms}
