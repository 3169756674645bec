"""The chance of final success, given the data of an interim look."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.stats import hypergeom

from borrowspec.audit.direct.design.averages import nodes_cut_at
from borrowspec.audit.direct.design.characteristics import Design
from borrowspec.audit.direct.design.outcomes import Axis, Counts, Estimates, Truth, known
from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.model.arms import SIZES, DirectArm, Fit
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import Number
from borrowspec.expressions.symbols import ESTIMATE, EVENTS, SE, N, datum
from borrowspec.spec.plan import Scenario

_MAX_PAIRS = 10_000
Rest = tuple[Values, Axis, Truth]
"""An arm's final sizes, its final outcomes, and the truth that they are drawn around."""


def _posterior_nodes(fit: Fit, parts: int) -> Truth:
    values, masses = np.array(nodes_cut_at(fit.whole, np.zeros(0), parts)).T
    return Truth(values, masses)


def _rest_of_counts(arm: DirectArm, data: Values, fit: Fit) -> Rest:
    size = datum(SIZES[arm.key])
    if (to_come := arm.planned[size] - data[size]) < -1e-12 * arm.planned[size]:
        raise Absent
    return arm.planned, Counts(arm.key, max(to_come, 0), data[EVENTS]), _posterior_nodes(fit, 6)


def _rest_of_estimates(arm: DirectArm, data: Values, fit: Fit, n_is_stated: bool) -> Rest:
    """Patients to come have the sd of those seen. Data that state no number of patients count by information."""
    if n_is_stated and N in arm.planned and data[N] > 0:
        seen = data[N] / arm.planned[N]
        se = data[SE] * np.sqrt(seen)
    else:
        se = arm.planned[SE]
        seen = (se / data[SE]) ** 2 if data[SE] < np.inf else 0.0
    if seen > 1 + 1e-12:
        raise Absent
    sizes = {**arm.planned, SE: se}
    if seen > 1 - 1e-12 or se == np.inf:
        return sizes, Counts("normal", 0, data[ESTIMATE]), known(0.0)
    # The final estimate weighs the interim one by `seen`, and that of the rest by 1 - seen.
    posterior = _posterior_nodes(fit, 4)
    centres = Truth(seen * data[ESTIMATE] + (1 - seen) * posterior.values, posterior.masses)
    return sizes, Estimates(se * np.sqrt(1 - seen), arm.effort), centres


def _logistic(trial: DirectTrial, data: Values, fit: Fit) -> Number:
    """By Bayes' rule, final counts have their predictive, times the chance of the interim ones among them, over its."""
    sampling, planned = trial.analysis.arms[0].sampling, trial.arms[0].planned
    arms = [
        (data[datum(f"{arm}.events")], data[datum(f"{arm}.n")], planned[datum(f"{arm}.n")])
        for arm in ("treatment", "control")
    ]
    if not sampling.intercept or sampling.covariates or any(used > size for _, used, size in arms):
        raise Absent
    finals = [seen + np.arange(size - used + 1) for seen, used, size in arms]
    if len(finals[0]) * len(finals[1]) > _MAX_PAIRS:
        raise Unchecked("there are too many outcomes to analyse one by one")
    verdicts, total = Design(trial).verdicts, 0.0
    for outcome in product(*(counts.tolist() for counts in finals)):
        if all(verdicts.margin(criterion, outcome) > 0 for criterion in trial.analysis.success):
            final = verdicts.fits(outcome)[0]
            ways = sum(
                hypergeom.logpmf(seen, size, events, used)
                for (seen, used, size), events in zip(arms, outcome, strict=True)
                if size
            )
            total += np.exp(ways + final.log_joint(final.everything) - fit.log_joint(fit.everything))
    return Number(total, 1)


def predictive_success(trial: DirectTrial, scenario: Scenario, fits: Sequence[Fit]) -> Number:
    """Raises Absent without criteria, and for data beyond the plan."""
    if not trial.analysis.success:
        raise Absent
    data, rests = trial.data(scenario), []
    if trial.arms[0].key == "logistic":
        return _logistic(trial, data[0], fits[0])
    for arm, seen, stated, fit in zip(trial.arms, data, scenario.stated, fits, strict=True):
        if arm.key == "normal":
            rests.append(_rest_of_estimates(arm, seen, fit, N in stated))
        else:
            rests.append(_rest_of_counts(arm, seen, fit))
    sizes, axes, truths = zip(*rests, strict=True)
    return Design(trial, sizes, axes).chance(trial.analysis.success, truths)
