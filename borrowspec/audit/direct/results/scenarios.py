"""The results of one scenario, again."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.audit.direct.design.interim import predictive_success
from borrowspec.audit.direct.integration.effort import Absent
from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.likelihoods.observations import Observation
from borrowspec.audit.direct.model.looks import DirectLook, look_judging
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution, TabulatedMixture
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.priors.terms import LOG_ZERO
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.common import asked, data_of
from borrowspec.audit.direct.results.influence import borrowing_in, borrows
from borrowspec.audit.direct.results.numbers import Nullable, RecomputedNumber, RecomputedPart, relative
from borrowspec.audit.direct.results.sizes import sizes
from borrowspec.audit.direct.results.summaries import mean_of, summary
from borrowspec.audit.direct.results.verdicts import DirectJudge, look_named_by
from borrowspec.audit.direct.results.workings import ratio, workings
from borrowspec.expressions.symbols import datum_name
from borrowspec.spec.plan import Scenario

_FLAT_MAXIMUM = 10
"""A maximum is flat, so its place is known to fewer digits than its height. It is judged in this many ranges."""


def _predictive_tails(distribution: TabulatedMixture, observation: Observation | None) -> RecomputedPart:
    """The probabilities of an outcome at most, and at least, as high as the observed one."""
    if observation is None:
        raise Absent
    x, masses = distribution.nodes(1e-16)
    below, above = observation.tails(x)
    return {"below": float(masses @ below), "above": float(masses @ above)}


def _component(
    trial: DirectTrial,
    posterior: DirectPosterior,
    members: list[int],
    conflict: Callable[[Sequence[int]], RecomputedPart],
) -> RecomputedPart:
    """The result for the component whose terms have these positions."""
    log_predictive = posterior.log_predictive(members)
    result = summary(trial, partial(posterior.of, members)) | {
        "prior_weight": np.exp(posterior.log_prior_weight(members)),
        "posterior_weight": posterior.weight(members),
        "predictive": relative(np.exp(log_predictive)),
        "log_predictive": log_predictive,
        "conflict": partial(conflict, members),
    }
    rest = [i for i in posterior.everything if i not in members]
    if not rest:
        return result | dict.fromkeys(("log_bayes_factor", "bayes_factor", "posterior_odds"))
    log_factor = log_predictive - posterior.log_predictive(rest)
    log_odds = posterior.log_joint(members) - posterior.log_joint(rest)
    # Where data are impossible under one side, or it has no weight, the audit's logs are only huge.
    return result | {
        "log_predictive": Nullable(log_predictive) if log_predictive < LOG_ZERO / 2 else log_predictive,
        "log_bayes_factor": log_factor if abs(log_factor) < -LOG_ZERO / 2 else Nullable(log_factor),
        "bayes_factor": relative(np.exp(log_factor)),
        "posterior_odds": relative(np.exp(log_odds)),
    }


def _hyperparameter(
    trial: DirectTrial, arm: DirectArm, posterior: DirectPosterior, symbol: sp.Symbol
) -> RecomputedPart:
    distribution = posterior.hyperparameter(symbol)
    result = summary(trial, lambda: distribution)
    if symbol in arm.graph.maximised:
        lower, upper = arm.graph.maximised[symbol]
        best = RecomputedNumber(distribution.atoms[0], _FLAT_MAXIMUM * trial.value(upper - lower))
        result |= dict.fromkeys(("mean", "median", "lower", "upper"), best)
    threshold = arm.arm.hyperparameters[symbol].threshold
    if threshold is not None:
        value = float(value_of(threshold, posterior.priors[0].fixed))
        tail = 1 - distribution.below(value, closed=False)
        joint = tail * posterior.weight(posterior.users(symbol))
        result["threshold"] = {"value": value, "conditional": tail, "joint": joint}
    return result


def _arm_result(
    trial: DirectTrial, look: DirectLook, arm: DirectArm, data: Values, posterior: DirectPosterior
) -> RecomputedPart:
    observation = arm.observation(data)
    prior = cache(partial(arm.prior_near, posterior.likelihood.peaks))

    def conflict(members: Sequence[int]) -> RecomputedPart:
        return _predictive_tails(prior().of(members), observation)

    statistics = {datum_name(symbol): value for symbol, value in arm.statistics(data).items()}
    components = arm.named_components.items()
    return {
        "data": statistics | data_of(data),
        "posterior": summary(trial, lambda: posterior.whole) | {"ess": partial(sizes, arm, posterior)},
        "log_predictive": posterior.log_joint(posterior.everything) if posterior.has_proper_prior else None,
        "conflict": partial(conflict, posterior.everything),
        "components": {name: partial(_component, trial, posterior, members, conflict) for name, members in components},
        "hyperparameters": {
            symbol.name: partial(_hyperparameter, trial, arm, posterior, symbol) for symbol in arm.arm.hyperparameters
        },
        "posterior_predictive": lambda: _predictive_tails(posterior.whole, observation),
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
        self._without = cache(self._posterior_without)

    def _posterior_without(self, index: int) -> DirectPosterior | None:
        if self.comparator is None:
            return None
        arm, data = self.comparator.arms[index], self.data[index]
        return arm.posterior(data if arm.planned.keys() <= data.keys() else {**arm.planned, **data})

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
        return found if arm.historical or self._borrows(index) else Nullable(found)

    def _forecast_without(self, scenario: Scenario) -> RecomputedNumber:
        """The predictive probability of the main model's final success, under the comparator's priors."""
        if self.comparator is None:
            raise Absent
        trial = DirectTrial(self.trial.analysis, self.trial.reader)
        trial.arms = self.comparator.arms
        return predictive_success(trial, scenario, self._posteriors_without)

    def of_result(self, scenario: Scenario) -> Any:
        """The `borrowing` of the whole result."""
        trial = self.trial
        judge = DirectJudge(trial, lambda: self._combined_without, partial(self._forecast_without, scenario))
        verdict = {f"{key}_without_borrowing": part for key, part in judge.verdict(scenario).items()}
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
    posteriors = [arm.posterior(given, exact) for arm, given in zip(trial.arms, data, strict=True)]
    borrowing = _ScenarioBorrowing(trial, data, posteriors, comparator)
    arms = {}
    for i, arm in enumerate(trial.arms):
        arms[arm.arm.name] = _arm_result(trial, look, arm, data[i], posteriors[i])
        arms[arm.arm.name]["borrowing"] = partial(borrowing.of_arm, i)
    combined = trial.combined(posteriors)
    result: RecomputedPart = arms.get("") or {"posterior": summary(trial, lambda: combined), "arms": arms}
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
