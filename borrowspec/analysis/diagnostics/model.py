"""The checks of a model as a whole."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from borrowspec.analysis.diagnostics.elicited import poor_elicited_fit
from borrowspec.analysis.diagnostics.fits import ArmFit, ModelFit
from borrowspec.analysis.inputs import independent_priors
from borrowspec.analysis.outcome_sweep import OutcomeSweep
from borrowspec.analysis.roles import with_role
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import X, is_datum
from borrowspec.graph.information import moment_size
from borrowspec.graph.reduction import MomentOf
from borrowspec.inference.arm_prior import prior_behind
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.nuisance.medians import at_prior_medians
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE
from borrowspec.results.diagnostics import DistributionLabel, Fields
from borrowspec.results.serialise import number
from borrowspec.search.hypotheses import unstated_margin
from borrowspec.spec.tree import DeclaredMixture, Prior

INFORMATIVE_SHARE, INFORMATIVE_COUNT = 0.25, 3
"""A protective prior is informative if it is worth more than both: of the planned data, and in patients or events."""
WIDE, FAR = 50, 3.5
"""In predictive standard deviations under history: a protective prior that is suspect, and the data that test it."""
REMOTE_TAIL = 0.01
"""A mean is no centre if less of its prior than this lies beyond it."""
DISAGREEMENT, NEAR = 0.1, 0.25
"""The predictive tail of data that disagree with history, and the share of the way to them that is still near it."""
_RBEST_DECIMALS = 4
"""RBesT rounds to so many unless told otherwise."""


def prior_depends_on_data(fit: ModelFit) -> Iterator[Fields]:
    for arm in fit.trial.reduced:
        names = sorted(symbol.name for symbol in arm.used_symbols if is_datum(symbol) or symbol in arm.maximised)
        if names:
            yield {"arm": arm.arm.name, "through": tuple(names), "uses_outcome": arm.uses_data_twice}


def null_value_needed(fit: ModelFit) -> Iterator[Fields]:
    return unstated_margin(fit.trial)


def _protected_arms(trial: Trial) -> Iterator[tuple[OutcomeSweep, list[int]]]:
    """The plausible outcomes of each arm that sets protective components against history, and those components.

    Any nuisance parameter is held at its prior median.
    """
    for index, arm in enumerate(trial.reduced):
        protective = with_role(arm, "protective")
        # With covariates or a baseline hazard, the precision of the data is unknown until they are in.
        if protective and with_role(arm, "historical") and not (arm.covariates or arm.graph.baseline):
            held = at_prior_medians(trial)
            sweep = OutcomeSweep(held, index) if held else None
            if sweep and not sweep.is_empty:
                yield sweep, protective


def _share_and_count(sweep: OutcomeSweep, worth: float, mean: float) -> tuple[float, float]:
    """A prior's moment size as a share of the planned data, and in patients, or in events if no size bounds them."""
    sampling = sweep.arm.sampling
    outcomes = sampling.likelihood.outcomes
    if not sampling.likelihood.has_count:
        patients = np.inf if sampling.sd is None else worth * sweep.trial.value(sampling.sd) ** 2
        return worth * sweep.standard_error(sweep.agreement) ** 2, patients
    if outcomes.is_bounded:
        return worth / sweep.size, worth
    events = evaluate(outcomes.mean, {**sweep.arm.planned, sweep.group.size: np.float64(worth), X: np.float64(mean)})
    return worth / sweep.size, float(events)


def protective_informative(fit: ModelFit) -> Iterator[Fields]:
    """By the moment method, which needs a conjugate rule."""
    for sweep, protective in _protected_arms(fit.trial):
        rule = sweep.arm.sampling.likelihood.conjugate
        if rule is None:
            continue
        mean, variance = sweep.prior.component(protective).moments
        worth = float(evaluate(moment_size(rule), {MEAN: mean, VARIANCE: variance})[0])
        share, count = _share_and_count(sweep, worth, mean[0])
        if INFORMATIVE_SHARE < share < np.inf and count > INFORMATIVE_COUNT:
            yield {"arm": sweep.arm.reduced.arm.name, "share": share}


def _far_outcome_that_loses(sweep: OutcomeSweep, protective: list[int]) -> tuple[float, float] | None:
    """An outcome far from history after which the protective components still lose, and their posterior weight."""
    history = with_role(sweep.arm.reduced, "historical")
    outcomes = np.array([sweep.rounded(sweep.centre + side * FAR * sweep.spread) for side in (1, -1)])
    posterior = sweep.arm.posterior(sweep.data(outcomes), len(outcomes))
    weights = np.exp(posterior.log_weight(protective))
    favours_history = posterior.log_predictive(protective) < posterior.log_predictive(history)
    # The range of a count may end well short of that distance.
    is_far = np.abs(outcomes - sweep.centre) > (FAR - 0.5) * sweep.spread
    losing = np.flatnonzero(is_far & favours_history & (weights < 0.5))
    if not len(losing):
        return None
    return float(outcomes[losing[0]]), float(weights[losing[0]])


def protective_too_wide(fit: ModelFit) -> Iterator[Fields]:
    for sweep, protective in _protected_arms(fit.trial):
        predictive_width = np.hypot(sweep.history.width[0], sweep.standard_error(sweep.agreement))
        is_wide = sweep.prior.component(protective).hints.width[0] > WIDE * predictive_width
        losing = _far_outcome_that_loses(sweep, protective) if is_wide else None
        if losing:
            outcome, weight = losing
            yield {
                "arm": sweep.arm.reduced.arm.name,
                "outcome": outcome,
                "counted": None if sweep.likelihood.is_normal else sweep.likelihood.words.outcome[1],
                "control_outcome": sweep.control_outcome,
                "posterior_weight": weight,
            } | ({"is_log": True} if fit.trial.analysis.estimates_a_log else {})


def _cited_sources(whole: Prior) -> Iterator[str]:
    """Those of data. A protective prior, or one inside a structure, cites only a method."""
    for prior in whole.walk():
        if prior.source and prior.role != "protective" and prior.at.used_at is None:
            yield " ".join(prior.source.split())


def source_used_twice(fit: ModelFit) -> Iterator[Fields]:
    """The components of one mixture are alternatives, so they may share a source."""
    uses: dict[str, dict[DistributionLabel, str]] = defaultdict(dict)
    for arm in fit.trial.analysis.arms:
        for label, prior in independent_priors(arm):
            for source in _cited_sources(prior):
                uses[source.casefold().rstrip(".")].setdefault(label, source)
    for spellings in uses.values():
        if len(spellings) > 1 and any(label.of in ("parameter", "intercept") for label in spellings):
            yield {"source": next(iter(spellings.values())), "priors": tuple(spellings)}


def _share_moved(arm: ArmFit) -> float:
    """How far the estimate went from history's towards that of the data alone, as a share of the way."""
    history = Distribution(arm.posterior.prior.component(arm.history))
    start, estimate = number(history.mean()), arm.result.posterior.mean
    if start is None or estimate is None:
        start, estimate = history.median(), arm.result.posterior.median
    data_alone = evaluate(arm.sample.likelihood.estimate, arm.sample.data)
    return float((np.float64(estimate) - start) / (data_alone - start))


def estimate_stays_near_history(fit: ModelFit) -> Iterator[Fields]:
    for index, derived in enumerate(fit.trial.reduced):
        arms = {name: scenario.arms[index] for name, scenario in fit.scenarios.items()}
        moved = {name: _share_moved(arm) for name, arm in arms.items() if arm.history_tail < DISAGREEMENT}
        if moved and all(share < NEAR for share in moved.values()):
            yield {"arm": derived.arm.name, "scenarios": tuple(moved), "largest_move": max(*moved.values(), 0.0)}


def mean_in_remote_tail(fit: ModelFit) -> Iterator[Fields]:
    for arm in fit.trial.arms:
        for symbol, moment in arm.reduced.definitions.items():
            if arm.prior is None or not isinstance(moment, MomentOf) or moment.which != "mean":
                continue
            prior = Distribution(prior_behind(moment, arm.scale, arm.prior.values, 1, arm.evaluator))
            mean = float(arm.prior.values[symbol])
            tail = float(min(prior.cdf(mean), prior.sf(mean) + prior.pmf(mean)))
            if tail < REMOTE_TAIL:
                median = float(prior.median())
                yield {"arm": arm.reduced.arm.name, "symbol": symbol.name, "mean": mean, "median": median, "tail": tail}


def rbest_sigma_differs(fit: ModelFit) -> Iterator[Fields]:
    for arm in fit.trial.analysis.arms:
        if arm.sampling.sd is None:
            continue
        sd = fit.trial.value(arm.sampling.sd)
        for prior in arm.prior.walk():
            saved = prior.body.reference_scale if isinstance(prior.body, DeclaredMixture) else None
            if saved is None or saved.sigma == round(sd, _RBEST_DECIMALS):
                continue
            if not np.isclose(saved.sigma, sd, rtol=1e-4, atol=0):
                yield {"arm": arm.name, "file": saved.file, "sigma": saved.sigma, "sd": sd}


def conditional_effect(fit: ModelFit) -> Iterator[Fields]:
    sampling = fit.trial.analysis.arms[0].sampling
    if sampling.regression and sampling.covariates:
        yield {"ratio": sampling.regression.ratio, "covariates": tuple(sampling.covariates)}


CHECKS = (
    prior_depends_on_data,
    null_value_needed,
    protective_informative,
    protective_too_wide,
    source_used_twice,
    estimate_stays_near_history,
    mean_in_remote_tail,
    rbest_sigma_differs,
    conditional_effect,
    poor_elicited_fit,
)
