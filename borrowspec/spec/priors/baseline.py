"""Resolves a baseline hazard: its cuts, and the prior in each interval."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp

from borrowspec.expressions.domains import POSITIVE
from borrowspec.expressions.scales import LOG
from borrowspec.likelihoods.proportional_hazards import HazardRegression
from borrowspec.spec.intervals import intervals_words
from borrowspec.spec.plan import Arm, Baseline, Sampling
from borrowspec.spec.priors.resolve import resolve_prior, with_hyperparameters
from borrowspec.spec.schema.base import Expression
from borrowspec.spec.schema.likelihoods import HazardKeys
from borrowspec.spec.schema.priors import PriorKeys
from borrowspec.spec.scope import Place, Scope

MAX_INTERVALS = 100
_NO_DATA = {"data.": "the prior of a baseline hazard cannot depend on the current data"}


def _cuts(scope: Scope, typed: Sequence[Expression]) -> tuple[sp.Expr, ...]:
    """The ends of all the intervals but the last, which must rise."""
    cuts = tuple(scope.value(cut, "cuts", POSITIVE) for cut in typed)
    for index in range(1, len(cuts)):
        order = f"'cuts' must rise, but {typed[index].text} follows {typed[index - 1].text}"
        message = f"{order}; list each once, from the earliest to the latest"
        scope.require(cuts[index] - cuts[index - 1], POSITIVE, typed[index].at, message, plain=True)
    return cuts


def _hazard(
    scope: Scope, node: PriorKeys, name: str, sampling: Sampling, hyperparameters: Mapping[str, PriorKeys]
) -> Arm:
    """One interval's hazard with its prior. `name` tells its structure's hyperparameters from other intervals'."""
    workspace = replace(scope.workspace, arm=name or "baseline", sampling=sampling, hyperparameters={}, moments={})
    inner = with_hyperparameters(replace(scope, workspace=workspace, elsewhere=_NO_DATA), hyperparameters)
    place = Place("a hazard", LOG, is_parameter=True, path=(name,) if name else (), is_whole=True)
    prior = resolve_prior(inner, node, place)
    for symbol, hyperparameter in workspace.hyperparameters.items():
        if hyperparameter.maximize:
            message = f"'{symbol}' is in the baseline, where 'maximize' is not supported; give it a prior"
            scope.refuse(hyperparameter.at, message)
    return Arm(name or "baseline", sampling, prior, workspace.hyperparameters, workspace.moments)


def _hazards(
    scope: Scope, nodes: Sequence[PriorKeys], sampling: Sampling, hyperparameters: Mapping[str, PriorKeys]
) -> tuple[Arm, ...]:
    """One for each of these priors. Intervals that take one prior without hyperparameters share its resolution."""
    likelihood = sampling.group_likelihood
    of_hazard = Sampling(likelihood.in_repeat, {}, None, None, sampling.at)
    hazards: list[Arm] = []
    for index, node in enumerate(nodes):
        if hazards and node is nodes[0] and not hazards[0].hyperparameters:
            hazards.append(hazards[0])
        else:
            name = f"interval_{index + 1}" if len(nodes) > 1 else ""
            hazards.append(_hazard(scope, node, name, of_hazard, hyperparameters))
    return tuple(hazards)


def resolve_baseline(
    scope: Scope, node: HazardKeys, sampling: Sampling, hyperparameters: Mapping[str, PriorKeys]
) -> Baseline | None:
    """The baseline, whose priors may use these hyperparameters. None after a mistake."""
    declared = sampling.declared
    assert isinstance(declared, HazardRegression)
    at = node.line_of("baseline")
    if node.baseline == declared.partial:
        if node.cuts:
            scope.refuse(node.line_of("cuts"), f"'cuts' has no effect with 'baseline: {declared.partial}'; remove it")
        return Baseline(declared, (), (), at)
    count = len(node.cuts or ()) + 1
    if count > MAX_INTERVALS:
        scope.refuse(node.line_of("cuts"), f"{intervals_words(count)}: the limit is {MAX_INTERVALS}")
        return None
    assert not isinstance(node.baseline, str)
    priors = node.baseline if isinstance(node.baseline, list) else [node.baseline] * count
    if len(priors) != count:
        advice = "list a prior for each interval, or give one prior without a list"
        scope.refuse(at, f"'baseline' lists {len(priors)}, but {intervals_words(count)}; {advice}")
        return None
    return Baseline(declared, _cuts(scope, node.cuts or ()), _hazards(scope, priors, sampling, hyperparameters), at)


def refuse_shared(scope: Scope, arm: Arm) -> None:
    """Refuses a hyperparameter that two intervals use, or an interval and the parameter's prior."""
    seen = set(arm.hyperparameters)
    for hazard in arm.hazards:
        for symbol in seen & hazard.hyperparameters.keys():
            message = f"sharing '{symbol}' between an interval and another prior is not supported; give each its own"
            scope.refuse(hazard.hyperparameters[symbol].at, message)
        seen |= hazard.hyperparameters.keys()
