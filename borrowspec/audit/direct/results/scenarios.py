"""The results of one scenario, again."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.audit.direct.design.interim import predictive_success
from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.integration.spans import POSITIVE
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.likelihoods.hazards import DirectInterval
from borrowspec.audit.direct.model.looks import DirectLook, look_judging
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.priors.terms import LOG_ZERO
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.common import asked, data_of, ends_of
from borrowspec.audit.direct.results.conflict import PredictiveCheck
from borrowspec.audit.direct.results.influence import borrowing_in, borrows
from borrowspec.audit.direct.results.nuisance import joint_log_predictive, nuisance_posteriors, shares_nuisance
from borrowspec.audit.direct.results.numbers import Nullable, RecomputedNumber, RecomputedPart, relative
from borrowspec.audit.direct.results.sizes import sizes
from borrowspec.audit.direct.results.summaries import mean_of, summary
from borrowspec.audit.direct.results.verdicts import DirectJudge, look_named_by
from borrowspec.audit.direct.results.workings import ratio, workings
from borrowspec.expressions.symbols import datum_name
from borrowspec.likelihoods.groups import ARMS
from borrowspec.spec.planned_arms import Scenario

_SLIGHTEST_NODE = 1e-40
"""Of the log hazard ratio, for the posterior of a baseline hazard."""
_FLAT_MAXIMUM = 10
"""A maximum is flat, so its place is known to fewer digits than its height. It is judged in this many ranges."""


def _weights(posterior: DirectPosterior, members: Sequence[int]) -> RecomputedPart:
    return {"prior_weight": np.exp(posterior.log_prior_weight(members)), "posterior_weight": posterior.weight(members)}


def _component(
    trial: DirectTrial,
    posterior: DirectPosterior,
    has_predictive: bool,
    conflict: Callable[[Sequence[int]], RecomputedPart],
    members: list[int],
) -> RecomputedPart:
    """The result for the component whose terms have these positions."""
    log_predictive = posterior.log_predictive(members)
    result = summary(trial, partial(posterior.of, members)) | _weights(posterior, members)
    result |= {"predictive": None, "log_predictive": None, "conflict": partial(conflict, members)}
    # Where data are impossible under one side, or it has no weight, the audit's logs are only huge.
    if has_predictive:
        result["predictive"] = relative(np.exp(log_predictive))
        result["log_predictive"] = Nullable(log_predictive) if log_predictive < LOG_ZERO / 2 else log_predictive
    rest = [i for i in posterior.everything if i not in members]
    if not rest:
        return result | dict.fromkeys(("log_bayes_factor", "bayes_factor", "posterior_odds"))
    log_factor = log_predictive - posterior.log_predictive(rest)
    log_odds = posterior.log_joint(members) - posterior.log_joint(rest)
    return result | {
        "log_bayes_factor": log_factor if abs(log_factor) < -LOG_ZERO / 2 else Nullable(log_factor),
        "bayes_factor": relative(np.exp(log_factor)),
        "posterior_odds": relative(np.exp(log_odds)),
    }


def maximised_summary(trial: DirectTrial, arm: DirectArm, symbol: sp.Symbol, estimate: float) -> RecomputedPart:
    """The summaries of a hyperparameter with `maximize` that are its estimate."""
    lower, upper = arm.graph.maximised[symbol]
    best = RecomputedNumber(estimate, _FLAT_MAXIMUM * trial.value(upper - lower))
    return dict.fromkeys(("mean", "median", "lower", "upper"), best)


def _hyperparameter(
    trial: DirectTrial, arm: DirectArm, fit: Callable[[], DirectPosterior], symbol: sp.Symbol
) -> RecomputedPart:
    posterior = fit()
    distribution = posterior.hyperparameter(symbol)
    result = summary(trial, lambda: distribution)
    if symbol in arm.graph.maximised:
        result |= maximised_summary(trial, arm, symbol, distribution.atoms[0])
    threshold = arm.arm.hyperparameters[symbol].threshold
    if threshold is not None:
        value = float(value_of(threshold, posterior.priors[0].fixed))
        tail = 1 - distribution.below(value, closed=False)
        joint = tail * posterior.weight(posterior.users(symbol))
        result["threshold"] = {"value": value, "conditional": tail, "joint": joint}
    return result


def _hazard_posterior(arm: DirectArm, interval: DirectInterval, effect: DirectPosterior) -> DirectPosterior:
    """The posterior of the control's hazard in one interval, from that of the log hazard ratio."""
    if arm.graph.coefficients or arm.graph.shared:
        raise Unchecked("the audit has no second route to a baseline with covariates or a shared hyperparameter")
    likelihood = interval.hazard_likelihood(*effect.whole.nodes(_SLIGHTEST_NODE))
    return DirectPosterior(interval.prior, likelihood, POSITIVE)


def _interval(
    trial: DirectTrial, interval: DirectInterval, hazard: DirectArm, fit: Callable[[], DirectPosterior]
) -> RecomputedPart:
    """An entry of a result's `baseline`."""

    def weights(members: Sequence[int]) -> RecomputedPart:
        return _weights(fit(), members)

    found = ends_of(trial, interval.graph)
    for name, group in zip(ARMS, interval.graph.groups, strict=True):
        found[name] = data_of({symbol: interval.data[in_group] for symbol, in_group in group.symbols.items()})
    return found | {
        "posterior": summary(trial, lambda: fit().whole),
        "components": {name: partial(weights, members) for name, members in hazard.named_components.items()},
    }


def _arm_result(
    trial: DirectTrial, look: DirectLook, arm: DirectArm, data: Values, posterior: DirectPosterior
) -> RecomputedPart:
    tails = PredictiveCheck(arm, data, posterior)
    has_predictive = posterior.has_proper_prior and arm.has_predictive
    is_alone = not shares_nuisance(posterior)
    component = partial(_component, trial, posterior, has_predictive, tails.before)
    hazards = [cache(partial(_hazard_posterior, arm, interval, posterior)) for interval in arm.intervals(data)]
    hyperparameters = {}
    fits: list[Callable[[], DirectPosterior]] = [lambda: posterior, *hazards]
    for owner, fit in zip((arm, *arm.hazards), fits, strict=True):
        for symbol in owner.arm.hyperparameters:
            hyperparameters[symbol.name] = partial(_hyperparameter, trial, owner, fit, symbol)
    statistics = {datum_name(symbol): value for symbol, value in arm.statistics(data).items()}
    components = arm.named_components.items()
    return {
        "data": statistics | data_of({**arm.settings, **data}),
        "posterior": summary(trial, lambda: posterior.whole) | {"ess": partial(sizes, arm, posterior)},
        "log_predictive": posterior.log_joint(posterior.everything) if has_predictive and is_alone else None,
        "conflict": partial(tails.before, posterior.everything),
        "components": {name: partial(component, members) for name, members in components},
        "hyperparameters": hyperparameters,
        "baseline": [_interval(trial, *parts) for parts in zip(arm.intervals(data), arm.hazards, hazards, strict=True)],
        "posterior_predictive": tails.after,
        "workings": partial(workings, trial, look, arm, data, posterior),
    }


class _ScenarioBorrowing:
    """One scenario's posteriors against those of the comparator, which borrows nothing."""

    def __init__(
        self,
        trial: DirectTrial,
        data: Sequence[Values],
        posteriors: Sequence[DirectPosterior],
        comparator: DirectTrial | None,
    ) -> None:
        self.trial, self.data, self.posteriors, self.comparator = trial, data, posteriors, comparator

    @cached_property
    def _comparator_fits(self) -> list[DirectPosterior]:
        if self.comparator is None:
            return []
        completed = []
        for arm, data in zip(self.comparator.arms, self.data, strict=True):
            completed.append(data if arm.planned.keys() <= data.keys() else {**arm.planned, **data})
        return self.comparator.fits(completed)

    def _without(self, index: int) -> DirectPosterior | None:
        return self._comparator_fits[index] if self.comparator else None

    def _borrows(self, index: int) -> bool:
        return borrows(self.posteriors[index], self._without(index))

    @property
    def _posteriors_without(self) -> list[DirectPosterior]:
        return [self._without(i) or posterior for i, posterior in enumerate(self.posteriors)]

    @cached_property
    def _combined_without(self) -> TabulatedDistribution:
        return self.trial.combined(self._posteriors_without)

    def of_arm(self, index: int, more: RecomputedPart | None = None) -> Any:
        """An arm's `borrowing`, with `more` entries. Null is right too for an arm that borrows nothing."""
        arm = self.trial.arms[index]
        found = borrowing_in(arm, self.data[index], self.posteriors[index], self._without(index)) | (more or {})
        # Through a shared nuisance parameter, the other arm's borrowing changes this arm's posterior too.
        by_itself = self._borrows(index) and not shares_nuisance(self.posteriors[index])
        return found if arm.historical or by_itself else Nullable(found)

    def _forecast_without(self, scenario: Scenario) -> RecomputedNumber:
        """The predictive probability of the main model's final success, under the comparator's priors."""
        if self.comparator is None or self.trial.analysis.nuisance or self.comparator.analysis.nuisance:
            raise Absent
        trial = DirectTrial(self.trial.analysis, self.trial.reader)
        trial.arms = self.comparator.arms
        return predictive_success(trial, scenario, self._posteriors_without)

    def of_result(self, scenario: Scenario) -> Any:
        """The `borrowing` of the whole result."""
        trial = self.trial
        judge = DirectJudge(trial, lambda: self._combined_without, partial(self._forecast_without, scenario))
        verdict = {f"{key}_without_borrowing": part for key, part in judge.verdict(scenario).items()}
        verdict["posterior_without_borrowing"] = summary(trial, lambda: self._combined_without)
        if len(self.posteriors) == 1:
            return self.of_arm(0, verdict)
        found = verdict | {
            "estimate": lambda: mean_of(trial.combined(self.posteriors)),
            "estimate_without_borrowing": lambda: mean_of(self._combined_without),
        }
        return found if any(map(self._borrows, range(len(self.posteriors)))) else Nullable(found)


def result_of(
    trial: DirectTrial, scenario: Scenario, exact: bool, comparator: DirectTrial | None = None
) -> RecomputedPart:
    """An entry of `results`. With `exact`, single integrals are left to mpmath."""
    data = trial.data(scenario)
    look = look_judging(trial, scenario)
    posteriors = trial.fits(data, exact)
    borrowing = _ScenarioBorrowing(trial, data, posteriors, comparator)
    arms = {}
    for i, arm in enumerate(trial.arms):
        arms[arm.arm.name] = _arm_result(trial, look, arm, data[i], posteriors[i])
        arms[arm.arm.name]["borrowing"] = partial(borrowing.of_arm, i)
    combined = trial.combined(posteriors)
    result: RecomputedPart = arms.get("") or {"posterior": summary(trial, lambda: combined), "arms": arms}
    result["hyperparameters"] = result.get("hyperparameters", {}) | nuisance_posteriors(trial, data, posteriors)
    result.setdefault("log_predictive", partial(joint_log_predictive, posteriors))
    judge = DirectJudge(trial, lambda: combined, partial(predictive_success, trial, scenario, posteriors))
    verdict = judge.verdict(scenario) | {
        "look": partial(look_named_by, trial, scenario),
        "borrowing": partial(borrowing.of_result, scenario),
        "predictive_success": judge.forecast,
    }
    return result | asked(trial, lambda: combined) | verdict | {"ratio": ratio(result["posterior"])}


def results(trial: DirectTrial) -> RecomputedPart:
    """The result of each scenario, without a comparator."""
    return {name: partial(result_of, trial, scenario, False) for name, scenario in trial.analysis.scenarios.items()}
