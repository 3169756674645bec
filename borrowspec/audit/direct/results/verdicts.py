"""The verdict on one set of data, again: each criterion, the decision, and the look that they are judged by."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from borrowspec.audit.direct.design.chances import DirectDesign
from borrowspec.audit.direct.integration.effort import Absent
from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.looks.resizing import DirectResizing
from borrowspec.audit.direct.model.looks import DirectLook, amounts_in, fraction_at, look_judging
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart, relative
from borrowspec.audit.direct.results.summaries import DirectSummary
from borrowspec.likelihoods.groups import ARMS
from borrowspec.spec.planned_arms import Scenario
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredMean, LookRule


def _no_forecast() -> RecomputedNumber:
    raise Absent


class DirectJudge:
    """Judges criteria by one distribution. That, and the predictive success, are computed only if they are needed."""

    def __init__(
        self,
        trial: DirectTrial,
        distribution: Callable[[], TabulatedDistribution],
        forecast: Callable[[], RecomputedNumber] = _no_forecast,
    ) -> None:
        self._trial = trial
        self._distribution = cache(distribution)
        self.forecast = cache(forecast)
        self.value = cache(self._value)

    def _value(self, criterion: LookRule) -> RecomputedNumber:
        """What the criterion compares with its threshold. Raises Absent if there is no such number."""
        if isinstance(criterion, DeclaredForecast):
            return self.forecast()
        if isinstance(criterion, DeclaredMean):
            quantity = criterion.event.quantity
            derived = quantity if quantity in self._trial.analysis.derived else None
            return DirectSummary(self._trial, self._distribution(), derived).mean()
        return RecomputedNumber(self._trial.probability(criterion.event, self._distribution()), 1)

    def _excess(self, criterion: LookRule) -> float:
        value = self.value(criterion).value
        if isinstance(criterion, DeclaredMean):
            return self._trial.excess(criterion, self._distribution())
        return self._trial.probability_excess(criterion, value)

    def all_met(self, criteria: Sequence[LookRule]) -> bool:
        """An empty list is never met. Raises Absent if the verdict turns on a criterion that has no value."""
        excesses = []
        for criterion in criteria:
            try:
                excesses.append((self._excess(criterion), criterion))
            except Absent:
                continue
        # One that clearly fails decides, even if another is too near to call.
        excesses.sort(key=lambda pair: pair[0])
        if not all(self._trial.untied(criterion, excess) > 0 for excess, criterion in excesses):
            return False
        if len(excesses) < len(criteria):
            raise Absent
        return bool(criteria)

    def results(self, criteria: Sequence[LookRule]) -> list[RecomputedPart]:
        """Each criterion's probability or mean, and whether it is met."""
        results = []
        for criterion in criteria:
            key = "mean" if isinstance(criterion, DeclaredMean) else "probability"
            results.append({key: partial(self.value, criterion), "met": partial(self.all_met, [criterion])})
        return results

    def _decision(self, look: DirectLook, otherwise: str) -> str:
        if self.all_met(look.success):
            return "go"
        return "stop" if self.all_met(look.futility) else otherwise

    def verdict(self, scenario: Scenario) -> RecomputedPart:
        """`criteria`, `futility`, `success` and `decision`, by the analysis that judges these data."""
        look = look_judging(self._trial, scenario)
        found: RecomputedPart = {"criteria": self.results(look.success), "futility": self.results(look.futility)}
        if scenario.stopped:
            # A substudy that ended at an earlier look is not judged again.
            is_final, has_succeeded = scenario.look is None and not scenario.interim, scenario.stopped == "success"
            return {key: list(map(dict.fromkeys, results)) for key, results in found.items()} | {
                "success": has_succeeded if has_succeeded or is_final else None,
                "decision": "go" if has_succeeded else "stop",
            }
        if scenario.look is not None:
            return found | {
                "success": lambda: self.all_met(look.success) or None,
                "decision": partial(self._decision, look, "continue"),
            }
        if scenario.interim or not look.success:
            return found | {"success": None, "decision": None}
        return found | {
            "success": partial(self.all_met, look.success),
            "decision": partial(self._decision, look, "consider"),
        }


def size_of_trial(amounts: Sequence[float]) -> RecomputedPart:
    """The `size` of all groups together, and with a control the `sizes` of each."""
    return {"size": relative(sum(amounts)), "sizes": dict(zip(ARMS, map(relative, amounts), strict=False))}


def thresholds_of(trial: DirectTrial, criteria: Sequence[LookRule]) -> list[float]:
    return [trial.value(criterion.threshold) for criterion in criteria]


def inputs_of_look(trial: DirectTrial, look: DirectLook) -> RecomputedPart:
    """Its sizes and thresholds. The ends of an event are checked only through the probability between them."""
    return size_of_trial(amounts_in(trial, look.sizes)) | {
        "fraction": fraction_at(trial, look.sizes),
        "criteria": [{"threshold": threshold} for threshold in thresholds_of(trial, look.success)],
        "futility": [{"threshold": threshold} for threshold in thresholds_of(trial, look.futility)],
    }


def _final_size(trial: DirectTrial, look: DirectLook, data: Sequence[Values]) -> RecomputedPart:
    """What `resize` makes of the data. Raises Absent unless each size is whole, and at least that of the data."""
    resizing = DirectResizing(look, DirectDesign.at_sizes(trial, look.sizes))
    outcomes = [float(of_arm[arm.groups[0].outcome]) for arm, of_arm in zip(trial.arms, data, strict=True)]
    amounts = resizing.amounts_after(outcomes)
    resized = sorted(resizing.arms)
    is_whole = np.array_equal(amounts[resized], np.round(amounts[resized]))
    if not (is_whole and np.all(amounts[resized] >= np.array(amounts_in(trial, look.sizes))[resized])):
        raise Absent
    return size_of_trial(amounts.tolist())


def look_named_by(trial: DirectTrial, scenario: Scenario) -> RecomputedPart | None:
    """The `look` of a scenario's result."""
    if scenario.look is None:
        return None
    look = look_judging(trial, scenario)
    final = partial(_final_size, trial, look, trial.data(scenario))
    return inputs_of_look(trial, look) | {"number": scenario.look + 1, "final": final}
