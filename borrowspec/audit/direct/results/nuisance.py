"""What `analyze` says about the nuisance parameters after the data, again."""

from collections.abc import Sequence
from functools import partial

import sympy as sp

from borrowspec.audit.direct.model.nuisance.posteriors import JointPosterior, MixedPosterior
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedPart
from borrowspec.audit.direct.results.summaries import summary


def _posterior_of(trial: DirectTrial, joint: JointPosterior, symbol: sp.Symbol) -> RecomputedPart:
    distribution = joint.nuisance(symbol)
    result = summary(trial, lambda: distribution)
    threshold = trial.analysis.nuisance[symbol].threshold
    if threshold is not None:
        value = trial.value(threshold)
        tail = 1 - distribution.below(value, closed=False)
        result["threshold"] = {"value": value, "conditional": tail, "joint": tail}
    return result


def nuisance_posteriors(trial: DirectTrial, posteriors: Sequence[DirectPosterior]) -> RecomputedPart:
    """Each nuisance parameter's posterior, by its name."""
    found = {}
    for posterior in posteriors:
        if isinstance(posterior, MixedPosterior):
            for symbol in posterior.arm.arm.nuisance:
                found[symbol.name] = partial(_posterior_of, trial, posterior.joint, symbol)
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
