"""What `analyze` says about the nuisance parameters after the data, again."""

from collections.abc import Callable, Sequence
from functools import partial

import sympy as sp

from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.nuisance.posteriors import MixedPosterior
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedPart
from borrowspec.audit.direct.results.summaries import summary


def shared_summary(trial: DirectTrial, distribution: TabulatedMixture, threshold: sp.Expr | None) -> RecomputedPart:
    """Of a hyperparameter whose posterior is the same whatever the components."""
    result = summary(trial, lambda: distribution)
    if threshold is not None:
        value = trial.value(threshold)
        tail = 1 - distribution.below(value, closed=False)
        result["threshold"] = {"value": value, "conditional": tail, "joint": tail}
    return result


def _posterior_of(
    trial: DirectTrial, marginal: Callable[[sp.Symbol], TabulatedMixture], symbol: sp.Symbol
) -> RecomputedPart:
    return shared_summary(trial, marginal(symbol), trial.analysis.nuisance[symbol].threshold)


def nuisance_posteriors(
    trial: DirectTrial, data: Sequence[Values], posteriors: Sequence[DirectPosterior]
) -> RecomputedPart:
    """Each nuisance parameter's posterior, by its name."""
    found = {}
    for arm, given, posterior in zip(trial.arms, data, posteriors, strict=True):
        if isinstance(posterior, MixedPosterior):
            for symbol in arm.nuisance:
                found[symbol.name] = partial(_posterior_of, trial, posterior.joint.nuisance, symbol)
        elif arm.graph.baseline and arm.graph.shared:
            marginal = partial(arm.shared_baseline(given).hyperparameter, posterior.whole)
            found |= {symbol.name: partial(_posterior_of, trial, marginal, symbol) for symbol in arm.graph.shared}
    return found


def shares_nuisance(posterior: DirectPosterior) -> bool:
    """Whether the arm shares a nuisance parameter with the other, so that its predictives are of both arms' data."""
    return isinstance(posterior, MixedPosterior) and posterior.is_shared


def joint_log_predictive(posteriors: Sequence[DirectPosterior]) -> float | None:
    """Of all the arms' data together. None if a prior is improper."""
    if not all(posterior.has_proper_prior for posterior in posteriors):
        return None
    independent = posteriors[:1] if shares_nuisance(posteriors[0]) else posteriors
    return sum(posterior.log_joint(posterior.everything) for posterior in independent)
