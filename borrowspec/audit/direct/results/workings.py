"""A scenario's `workings` and a model's `inputs`, again.

A conjugate update is not repeated. Its parameters are matched to the moments that direct integration gives.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.looks import DirectLook, final_analysis, planned_looks, planned_sizes
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.common import data_of
from borrowspec.audit.direct.results.elicited import elicited_fits
from borrowspec.audit.direct.results.numbers import SMALLEST_UNIT, Nullable, RecomputedNumber, RecomputedPart, relative
from borrowspec.audit.direct.results.summaries import mean_of, variance_of
from borrowspec.audit.direct.results.verdicts import DirectJudge, inputs_of_look, thresholds_of
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE

_NUDGE = 1e-6
"""The share of its unit by which a moment is moved, to see how much a formula of it moves."""
_LARGEST_LOG = 690
_PRIOR_MEAN, _PRIOR_VARIANCE = sp.symbols("prior_mean prior_variance", real=True)

Moments = Callable[[], dict[sp.Symbol, RecomputedNumber]]


def _of_moments(formula: sp.Expr, *sources: Moments) -> RecomputedNumber:
    """A formula of some moments. Its unit is what their units come to in it."""
    moments: dict[sp.Symbol, RecomputedNumber] = {}
    for source in sources:
        moments |= source()
    values = {symbol: np.float64(moment.value) for symbol, moment in moments.items()}
    value = float(value_of(formula, values))
    unit = SMALLEST_UNIT + _NUDGE * abs(value)
    for symbol, moment in moments.items():
        nudged = value_of(formula, {**values, symbol: values[symbol] + _NUDGE * moment.unit})
        unit += abs(nudged - value) / _NUDGE
    return RecomputedNumber(value, unit)


def _conjugate(arm: DirectArm, data: Values, posterior: DirectPosterior, members: Sequence[int]) -> RecomputedPart:
    """For a component that is reported to have a conjugate update."""
    likelihood, observation = arm.likelihood, arm.observation(data)
    rule = likelihood.conjugate
    if rule is None or observation is None:
        return {}

    @cache
    def after() -> dict[sp.Symbol, RecomputedNumber]:
        distribution = posterior.of(members)
        return {MEAN: mean_of(distribution), VARIANCE: variance_of(distribution)}

    @cache
    def before() -> dict[sp.Symbol, RecomputedNumber]:
        if arm.depends_on_data or not posterior.has_proper_prior:
            raise Unchecked("the audit takes it from the prior's moments, and this prior has none before the data")
        distribution = arm.prior.of(members)
        return {_PRIOR_MEAN: mean_of(distribution), _PRIOR_VARIANCE: variance_of(distribution)}

    as_prior = {MEAN: _PRIOR_MEAN, VARIANCE: _PRIOR_VARIANCE}
    matched = dict(zip(rule.family.parameters, rule.matched, strict=True))
    found: RecomputedPart = {
        "prior": {s.name: partial(_of_moments, formula.xreplace(as_prior), before) for s, formula in matched.items()},
        "posterior": {s.name: partial(_of_moments, formula, after) for s, formula in matched.items()},
        "prior_mean": partial(_of_moments, _PRIOR_MEAN, before),
    }
    if observation.size == likelihood.empty_size:
        return found | {"data_estimate": None}

    # The prior's share of the posterior mean is its share of the posterior's size.
    size = rule.size.xreplace(matched)
    prior_share = size.xreplace(as_prior) / size
    sizes = {likelihood.size: sp.Float(observation.size)}
    estimate = value_of(
        likelihood.estimate, {likelihood.outcome: observation.outcome, likelihood.size: observation.size}
    )
    found["data_estimate"] = relative(estimate)
    found["data_share"] = partial(_of_moments, 1 - prior_share, before, after)
    if likelihood.outcomes.is_bounded:
        for key, count in (("lowest_mean", sp.S.Zero), ("highest_mean", likelihood.outcomes.most)):
            extreme = likelihood.estimate.xreplace({likelihood.outcome: count}).xreplace(sizes)
            found[key] = partial(_of_moments, prior_share * _PRIOR_MEAN + (1 - prior_share) * extreme, before, after)
    return found


def _variance_parts(arm: DirectArm, posterior: DirectPosterior) -> RecomputedPart:
    """Both are judged against the whole variance."""
    whole = variance_of(posterior.whole)
    within = 0.0
    for name in dict.fromkeys("/".join(term.path) for term in arm.terms):
        members = arm.named_components[name]
        weight = posterior.weight(members)
        if weight > 0:
            within += weight * posterior.of(members).moments[1]
    return {
        "within": RecomputedNumber(within, whole.unit),
        "between": RecomputedNumber(whole.value - within, whole.unit),
    }


def workings(
    trial: DirectTrial, look: DirectLook, arm: DirectArm, data: Values, posterior: DirectPosterior
) -> RecomputedPart:
    """The `workings` of one arm after one set of data, which `look` judges."""

    def component(members: list[int]) -> RecomputedPart:
        judge = DirectJudge(trial, partial(posterior.of, members))
        return {
            "conjugate": partial(_conjugate, arm, data, posterior, members),
            "criteria": judge.results(look.success),
            "futility": judge.results(look.futility),
        }

    return {
        "conjugate": partial(_conjugate, arm, data, posterior, posterior.everything),
        "components": {name: partial(component, members) for name, members in arm.named_components.items()},
        "variance": partial(_variance_parts, arm, posterior),
    }


def ratio(log_summary: RecomputedPart) -> RecomputedPart:
    """The quantiles of a ratio, from the summary of its log."""

    def quantile(key: str) -> RecomputedNumber | Nullable:
        log = log_summary[key]()
        value = float(np.exp(log.value))
        found = RecomputedNumber(value, max(value * log.unit, SMALLEST_UNIT), play=value * log.play)
        return found if abs(log.value) < _LARGEST_LOG else Nullable(found)

    return {key: partial(quantile, key) for key in ("median", "lower", "upper")}


def inputs(trial: DirectTrial) -> RecomputedPart:
    """The `inputs` of one model. The ends of an event are checked only through the probability between them."""
    final = final_analysis(trial, planned_sizes(trial))
    arms = {}
    for arm in trial.arms:
        sd = arm.arm.sampling.sd
        arms[arm.arm.name] = {
            "planned": data_of(arm.planned | arm.settings),
            "sd": None if sd is None else relative(trial.value(sd)),
        }
    return {
        "constants": {symbol.name: relative(value) for symbol, value in trial.constants.items()},
        "criteria": [{"threshold": threshold} for threshold in thresholds_of(trial, final.success)],
        "futility": [{"threshold": threshold} for threshold in thresholds_of(trial, final.futility)],
        "looks": lambda: [inputs_of_look(trial, look) for look in (*planned_looks(trial), final)],
        "elicited": elicited_fits(trial),
        **arms.get("", {"arms": arms}),
    }
