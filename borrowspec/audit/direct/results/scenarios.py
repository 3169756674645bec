"""The results of one scenario, again."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.audit.direct.design.interim import predictive_success
from borrowspec.audit.direct.integration.effort import Absent
from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.model.arms import DirectArm, Fit
from borrowspec.audit.direct.model.densities import Observation
from borrowspec.audit.direct.model.mixtures import Distribution, Mixture
from borrowspec.audit.direct.model.pieces import LOG_ZERO
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.common import asked, criteria_of, data_of
from borrowspec.audit.direct.results.influence import borrowing_in, borrows
from borrowspec.audit.direct.results.numbers import Mirror, Nullable, Number, relative
from borrowspec.audit.direct.results.sizes import sizes
from borrowspec.audit.direct.results.summaries import mean_of, summary
from borrowspec.spec.plan import Scenario


def _tails(distribution: Mixture, observation: Observation | None) -> Mirror:
    if observation is None:
        raise Absent
    return {
        side: distribution.expectation(partial(observation.tail, above=side == "above")) for side in ("below", "above")
    }


def _component(trial: DirectTrial, fit: Fit, members: list[int], conflict: Callable[[Sequence[int]], Mirror]) -> Mirror:
    log_predictive, rest = fit.log_predictive(members), [i for i in fit.everything if i not in members]
    result = summary(trial, partial(fit.of, members)) | {
        "prior_weight": np.exp(fit.log_prior_weight(members)),
        "posterior_weight": fit.weight(members),
        "predictive": relative(np.exp(log_predictive)),
        "log_predictive": log_predictive,
        "conflict": partial(conflict, members),
    }
    if not rest:
        return result | dict.fromkeys(("log_bayes_factor", "bayes_factor", "posterior_odds"))
    factor, odds = log_predictive - fit.log_predictive(rest), fit.log_joint(members) - fit.log_joint(rest)
    # Where data are impossible under one side, or it has no weight, the audit's logs are only huge.
    return result | {
        "log_predictive": Nullable(log_predictive) if log_predictive < LOG_ZERO / 2 else log_predictive,
        "log_bayes_factor": factor if abs(factor) < -LOG_ZERO / 2 else Nullable(factor),
        "bayes_factor": relative(np.exp(factor)),
        "posterior_odds": relative(np.exp(odds)),
    }


def _hyperparameter(trial: DirectTrial, arm: DirectArm, fit: Fit, symbol: sp.Symbol) -> Mirror:
    distribution = fit.hyperparameter(symbol)
    result = summary(trial, lambda: distribution)
    if bounds := arm.maximised.get(symbol):
        # A maximum is flat, so its place is known to fewer digits than its height.
        best = Number(distribution.atoms[0], 10 * trial.value(bounds[1] - bounds[0]))
        result |= dict.fromkeys(("mean", "median", "lower", "upper"), best)
    if (threshold := arm.arm.hyperparameters[symbol].threshold) is not None:
        value = float(value_of(threshold, fit.cells[0].fixed))
        tail = 1 - distribution.below(value, closed=False)
        result["threshold"] = {"value": value, "conditional": tail, "joint": tail * fit.weight(fit.users(symbol))}
    return result


def _arm_result(trial: DirectTrial, arm: DirectArm, data: Values, fit: Fit) -> Mirror:
    observation, prior = arm.observation(data), cache(partial(arm.prior_near, fit.evidence.bumps))

    def conflict(members: Sequence[int]) -> Mirror:
        return _tails(prior().of(members), observation)

    estimated = {"estimate": observation.outcome, "se": observation.size} if observation else {}
    return {
        "data": estimated | data_of(data),
        "posterior": summary(trial, lambda: fit.whole) | {"ess": partial(sizes, arm, fit)},
        "log_predictive": fit.log_joint(fit.everything) if fit.has_proper_prior else None,
        "conflict": partial(conflict, fit.everything),
        "components": {
            name: partial(_component, trial, fit, own, conflict) for name, own in arm.named_components.items()
        },
        "hyperparameters": {
            symbol.name: partial(_hyperparameter, trial, arm, fit, symbol) for symbol in arm.arm.hyperparameters
        },
        "posterior_predictive": lambda: _tails(fit.whole, observation),
    }


def _borrowing(
    trial: DirectTrial, data: Sequence[Values], fits: Sequence[Fit], comparator: DirectTrial | None, is_decided: bool
) -> tuple[list[Any], Any]:
    """Each arm's `borrowing`, and that of the whole result."""

    @cache
    def without(i: int) -> Fit | None:
        if comparator is None:
            return None
        arm = comparator.arms[i]
        return arm.posterior(data[i] if arm.planned.keys() <= data[i].keys() else {**arm.planned, **data[i]})

    def of_arm(i: int) -> Any:
        found = borrowing_in(trial.arms[i], data[i], fits[i], without(i))
        return found if trial.arms[i].historical or borrows(fits[i], without(i)) else Nullable(found)

    @cache
    def plain() -> Distribution:
        return trial.combined([without(i) or fit for i, fit in enumerate(fits)])

    def whole() -> Any:
        success = trial.analysis.success
        verdict = {
            "criteria_without_borrowing": criteria_of(trial, success, plain),
            "success_without_borrowing": (lambda: trial.holds(success, plain())) if is_decided else None,
        }
        is_compared = any(borrows(fit, without(i)) for i, fit in enumerate(fits))
        if len(fits) == 1:
            found = borrowing_in(trial.arms[0], data[0], fits[0], without(0)) | verdict
            return found if is_compared or trial.arms[0].historical else Nullable(found)
        found = verdict | {
            "estimate": lambda: mean_of(trial.combined(fits)),
            "estimate_without_borrowing": lambda: mean_of(plain()),
        }
        return found if is_compared else Nullable(found)

    return [partial(of_arm, i) for i in range(len(fits))], whole


def _decision(trial: DirectTrial, posterior: Distribution) -> str:
    if trial.holds(trial.analysis.success, posterior):
        return "go"
    return "stop" if trial.holds(trial.analysis.futility, posterior) else "consider"


def result_of(trial: DirectTrial, scenario: Scenario, exact: bool, comparator: DirectTrial | None = None) -> Mirror:
    data, is_decided = trial.data(scenario), bool(trial.analysis.success) and not scenario.interim
    fits = [arm.posterior(given, exact) for arm, given in zip(trial.arms, data, strict=True)]
    of_arms, borrowing = _borrowing(trial, data, fits, comparator, is_decided)
    arms = {
        arm.arm.name: _arm_result(trial, arm, data[i], fits[i]) | {"borrowing": of_arms[i]}
        for i, arm in enumerate(trial.arms)
    }
    posterior = trial.combined(fits)
    result = arms.get("") or {"posterior": summary(trial, lambda: posterior), "arms": arms}
    verdict = {
        "success": partial(trial.holds, trial.analysis.success, posterior) if is_decided else None,
        "decision": partial(_decision, trial, posterior) if is_decided else None,
        "borrowing": borrowing,
        "predictive_success": partial(predictive_success, trial, scenario, fits),
    }
    return result | asked(trial, lambda: posterior) | verdict


def results(trial: DirectTrial) -> Mirror:
    return {name: partial(result_of, trial, scenario, False) for name, scenario in trial.analysis.scenarios.items()}
