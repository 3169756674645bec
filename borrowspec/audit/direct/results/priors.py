"""What `analyze` says about the prior, again."""

from functools import cache, partial

import numpy as np
import sympy as sp

from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution
from borrowspec.audit.direct.model.priors.terms import hyperparameters_in, symbols_of_terms
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.common import asked, ends_of
from borrowspec.audit.direct.results.history import meta_analysis
from borrowspec.audit.direct.results.numbers import RecomputedPart
from borrowspec.audit.direct.results.sizes import sizes
from borrowspec.audit.direct.results.summaries import summary
from borrowspec.audit.direct.results.workings import inputs, ratio


def _arm_prior(trial: DirectTrial, arm: DirectArm) -> RecomputedPart | None:
    """None for a prior that depends on the data."""
    if arm.depends_on_data:
        return None

    def component(members: list[int]) -> RecomputedPart:
        weight = np.exp(arm.prior.log_prior_weight(members))
        return {"weight": weight} | summary(trial, partial(arm.prior.of, members))

    nodes = dict.fromkeys(term.meta_analysis for term in arm.terms if term.meta_analysis)
    meta_analyses = [cache(partial(meta_analysis, trial, arm, node)) for node in nodes]
    return summary(trial, lambda: arm.prior.whole) | {
        "ess": lambda: sizes(arm, arm.prior),
        "components": {name: partial(component, members) for name, members in arm.named_components.items()},
        "heterogeneity": lambda: meta_analyses[0]()["heterogeneity"],
        "meta_analyses": meta_analyses,
    }


def nuisance_prior(trial: DirectTrial, symbol: sp.Symbol) -> RecomputedPart:
    """The summaries of a nuisance parameter's prior, and any meta-analyses in it."""
    arm = trial.arms[0]
    nodes = dict.fromkeys(term.meta_analysis for term in arm.hyperpriors[symbol] if term.meta_analysis)
    meta_analyses = [partial(meta_analysis, trial, arm, node) for node in nodes]
    return summary(trial, cache(lambda: arm.plain(arm.graph.shared[symbol]).whole)) | {"meta_analyses": meta_analyses}


def _induced(trial: DirectTrial) -> TabulatedDistribution:
    """The prior of the parameter that is decided on."""
    used = [hyperparameters_in(symbols_of_terms(arm.terms), arm.hyperpriors) for arm in trial.arms]
    if len(used) > 1 and trial.analysis.nuisance.keys() & used[0] & set(used[1]):
        return trial.posterior([arm.no_data for arm in trial.arms])
    return trial.combined([arm.prior for arm in trial.arms])


def _baseline(trial: DirectTrial, arm: DirectArm) -> list[RecomputedPart]:
    """The ends of each interval, and the prior of its hazard."""
    pairs = zip(arm.graph.baseline.intervals if arm.graph.baseline else (), arm.hazards, strict=True)
    return [ends_of(trial, interval) | {"prior": partial(_arm_prior, trial, hazard)} for interval, hazard in pairs]


def priors(trial: DirectTrial) -> RecomputedPart:
    """The output's `inputs`, its `prior` and that of each arm. With two arms, `prior` is the one that they induce."""
    arms = {arm.arm.name: _arm_prior(trial, arm) for arm in trial.arms}
    induced = cache(partial(_induced, trial))
    prior = (arms.get("") or summary(trial, induced)) | asked(trial, induced)
    prior["ratio"] = ratio(prior)
    prior["hyperparameters"] = {symbol.name: nuisance_prior(trial, symbol) for symbol in trial.analysis.nuisance}
    is_fixed = not any(arm.depends_on_data for arm in trial.arms)
    return {
        "prior": prior if is_fixed else None,
        "arms": {name: {"prior": part} for name, part in arms.items()},
        "baseline": partial(_baseline, trial, trial.arms[0]),
        "inputs": partial(inputs, trial),
    }
