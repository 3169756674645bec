"""How much is borrowed, again."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from scipy.special import softmax

from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, log_size_of
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import Nullable, RecomputedNumber, RecomputedPart
from borrowspec.audit.direct.results.priors import nuisance_prior
from borrowspec.audit.direct.results.sizes import sizes
from borrowspec.audit.direct.results.summaries import mean_of, variance_of
from borrowspec.expressions.symbols import X
from borrowspec.spec.nuisance import with_known_nuisance

_COMPARED = ("estimate_without_borrowing", "variance_without_borrowing", "gain", "patients", "events")
"""The measures that need a comparator."""
_SUMMARISED = ("historical_weight", "spike_weight", "gain", "patients")
"""The measures that are summarised over the plausible outcomes."""


def borrows(posterior: DirectPosterior, without: DirectPosterior | None) -> bool:
    """Whether the comparator's posterior is plainly another. If not, there may be nothing to compare."""
    return without is not None and not np.allclose(posterior.whole.moments, without.whole.moments, rtol=1e-7, atol=0)


def _sample_size(arm: DirectArm, data: Values) -> float:
    """In patients, or the likelihood's own unit. Raises Absent for an estimate that does not state one."""
    sizes = [group.amount for group in arm.groups]
    if any(size not in data for size in sizes):
        raise Absent
    return float(sum(data[size] for size in sizes))


def _measures(
    arm: DirectArm, data: Values, posterior: DirectPosterior, without: DirectPosterior | None
) -> dict[str, Callable[[], RecomputedNumber]]:
    """The measures of borrowing by name. Each raises Absent where it is not defined."""
    spikes = [position for position, term in enumerate(arm.terms) if term.is_spike]

    def weight(members: list[int]) -> RecomputedNumber:
        if len(members) in (0, len(arm.terms)):
            raise Absent
        return RecomputedNumber(posterior.weight(members), 1)

    def comparator() -> DirectPosterior:
        if without is None:
            raise Absent
        return without

    def gain(size: float) -> RecomputedNumber:
        """The gain in precision, times a size."""
        unborrowed, borrowed = variance_of(comparator().whole), variance_of(posterior.whole)
        if borrowed.value == 0:
            raise Absent
        ratio = unborrowed.value / borrowed.value
        doubt = unborrowed.may_diverge or borrowed.may_diverge
        return RecomputedNumber(size * (ratio - 1), max(size, 1e-9) * (1 + ratio), may_diverge=doubt)

    return {
        "historical_weight": partial(weight, arm.historical),
        "spike_weight": partial(weight, spikes),
        "estimate": lambda: mean_of(posterior.whole),
        "estimate_without_borrowing": lambda: mean_of(comparator().whole),
        "variance": lambda: variance_of(posterior.whole),
        "variance_without_borrowing": lambda: variance_of(comparator().whole),
        "gain": partial(gain, 1.0),
        "patients": lambda: gain(_sample_size(arm, data)),
        "events": lambda: gain(float(sum(data[group.outcome] for group in arm.groups))),
    }


def _unless_alike(found: RecomputedPart, is_compared: bool) -> RecomputedPart:
    """Where the comparator's posterior is the same, null is right too for the measures that need it."""
    if is_compared:
        return found
    return {name: Nullable(part) if name in _COMPARED else part for name, part in found.items()}


def borrowing_in(
    arm: DirectArm, data: Values, posterior: DirectPosterior, without: DirectPosterior | None
) -> RecomputedPart:
    """The measures of borrowing in one arm's posterior. `without` is the comparator's posterior."""
    return _unless_alike(_measures(arm, data, posterior, without), borrows(posterior, without))


class _PlausibleOutcomes:
    """Borrowing over the outcomes that were reported: which are plausible is a choice, not a result."""

    def __init__(self, arm: DirectArm, comparator: DirectArm | None, reported: RecomputedPart) -> None:
        self.arm, self.comparator, self.reported = arm, comparator, reported
        self.rows = range(len(reported["outcomes"]))
        self._posteriors = cache(self._posteriors_at)

    def _data(self, row: int) -> Values:
        """The first group's outcome varies. That of a regression's control group is held."""
        varied, *held = self.arm.groups
        data = self.arm.planned | {group.outcome: np.float64(self.reported["control_events"]) for group in held}
        if varied.likelihood.is_survival:
            data[varied.size] = np.float64(self.reported["exposure"])
        return data | {varied.outcome: np.float64(self.reported["outcomes"][row]["outcome"])}

    def _posteriors_at(self, row: int) -> tuple[DirectPosterior, DirectPosterior | None]:
        """With borrowing, and without."""
        data, comparator = self._data(row), self.comparator
        return self.arm.posterior(data), comparator.posterior({**comparator.planned, **data}) if comparator else None

    def _log_factor(self, row: int) -> float:
        """What the density of a count has beyond that of the survival times that it counts."""
        likelihood = self.arm.likelihood
        if not likelihood.is_survival:
            return 0.0
        return float(log_size_of(likelihood.in_repeat.density / likelihood.density, {**self._data(row), X: 1.0}))

    @cached_property
    def _shares(self) -> Array:
        """The weight of each outcome. One that was reported with none is left out."""
        logs = np.where([bool(outcome["share"]) for outcome in self.reported["outcomes"]], 0.0, -np.inf)
        if self.reported["weighting"] == "prior_predictive":
            for row in self.rows:
                posterior = self._posteriors(row)[0]
                logs[row] += posterior.log_joint(posterior.everything) + self._log_factor(row)
        return softmax(logs)

    def _summarised(self, name: str) -> RecomputedPart:
        column = [_measures(self.arm, self._data(row), *self._posteriors(row))[name]() for row in self.rows]
        values, units = np.array([(number.value, number.unit) for number in column]).T
        doubt = any(number.may_diverge for number in column)
        return {
            "mean": RecomputedNumber(self._shares @ values, self._shares @ units, may_diverge=doubt),
            "largest": column[np.argmax(values)],
            "smallest": column[np.argmin(values)],
        }

    def _outcome(self, row: int) -> RecomputedPart:
        return borrowing_in(self.arm, self._data(row), *self._posteriors(row)) | {"share": lambda: self._shares[row]}

    def recomputed(self) -> RecomputedPart:
        is_compared = any(borrows(*self._posteriors(row)) for row in (0, len(self.rows) // 2))
        overall = _unless_alike({name: partial(self._summarised, name) for name in _SUMMARISED}, is_compared)
        return overall | {"outcomes": [partial(self._outcome, row) for row in self.rows]}


def _held_at(trial: DirectTrial, held: Mapping[str, float]) -> DirectTrial:
    """The trial with each nuisance parameter known to have the value under its name."""
    if not trial.analysis.nuisance:
        return trial
    if any(symbol.name not in held for symbol in trial.analysis.nuisance):
        raise Unchecked("the comparator has a nuisance parameter that the main model lacks")
    values = {symbol: held[symbol.name] for symbol in trial.analysis.nuisance}
    return DirectTrial(with_known_nuisance(trial.analysis, values), trial.reader, trial.protective)


def influence(trial: DirectTrial, comparator: DirectTrial | None, reported: RecomputedPart | None) -> Any:
    """The output's `influence`. A part that was not reported names no outcomes, and so cannot be recomputed."""
    if reported is None:
        return {} if any(arm.historical for arm in trial.arms) else None

    medians = {symbol.name: nuisance_prior(trial, symbol)["median"] for symbol in trial.analysis.nuisance}
    if trial.analysis.nuisance and not reported.get("held"):
        return {}
    held = reported.get("held", {})
    trial, comparator = _held_at(trial, held), comparator and _held_at(comparator, held)

    def of_arm(index: int, arm: DirectArm) -> RecomputedPart:
        own = reported.get("arms", {}).get(arm.arm.name, {}) if arm.arm.name else reported

        def plausible() -> RecomputedPart:
            if not own["plausible"]:
                return {}
            plain = comparator.arms[index] if comparator else None
            return _PlausibleOutcomes(arm, plain, own["plausible"]).recomputed()

        return {"plausible": plausible} | ({"ess": lambda: sizes(arm, arm.prior)} if "ess" in own else {})

    arms = {arm.arm.name: of_arm(index, arm) for index, arm in enumerate(trial.arms)}
    found: RecomputedPart = arms.get("") or {"arms": arms}
    return found | {"held": medians}
